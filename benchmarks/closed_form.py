"""The closed form for Theorem B.5 against cvxpy and against a plain root search."""

import tracemalloc

import numpy as np
from common import seconds
from scipy.optimize import brentq
from scipy.special import entr, expit

import rdbounds as rd


def baseline(beta, pi, n):
    """brentq on log α, with expit and entr on the whole array at each step."""
    weight = beta**2
    log_price = -np.log(n)
    full = entr(pi) + entr(1 - pi)

    def solve(log_slope):
        delta = np.minimum(pi, expit(-weight / np.exp(log_slope)))
        return delta, (full - entr(delta) - entr(1 - delta)).sum()

    root = brentq(
        lambda s: s - log_price - solve(s)[1], log_price, log_price + min(solve(log_price)[1], 600)
    )
    return (weight @ solve(root)[0] + np.exp(root)) / 2


def ours(beta, pi, n, method="kkt"):
    return rd.rate_distortion_bound(rd.BooleanModel(beta, pi), n=n, method=method).value


def shuffled(d):
    return np.random.default_rng(0).permutation(1 / np.arange(1, d + 1))


def peak_megabytes(beta, pi):
    tracemalloc.start()
    ours(beta, pi, 1000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def report(pi):
    """Print the closed form's speed and memory for bits of this probability, beside the targets."""
    small, medium, large, huge = (shuffled(d) for d in (1000, 10**5, 10**6, 10**7))
    assert abs(ours(large, pi, 1000) / baseline(large, pi, 1000) - 1) < 1e-8
    print(f"pi = {pi}")

    by_cvxpy = seconds(lambda: ours(small, pi, 1000, "cvxpy"), 3)
    gain = by_cvxpy / seconds(lambda: ours(small, pi, 1000), 20)
    print(f"  d = 1e3: {gain:.0f} times as fast as cvxpy (target 50)")

    on_medium = seconds(lambda: ours(medium, pi, 1000), 7)
    on_large = seconds(lambda: ours(large, pi, 1000), 7)
    on_huge = seconds(lambda: ours(huge, pi, 1000), 7)
    gain = seconds(lambda: baseline(large, pi, 1000), 3) / on_large
    memory = f"{peak_megabytes(large, pi):.0f} MB (target 300)"
    print(f"  d = 1e6: {gain:.0f} times as fast as the baseline (target 3), {memory}")
    growth = f"{on_large / on_medium:.1f} from 1e5, {on_huge / on_large:.1f} from 1e6"
    print(f"  ten times d: {growth} (target 12)")

    sizes = np.geomspace(100, 1e9, 200).round()
    one_by_one = seconds(lambda: [baseline(medium, pi, n) for n in sizes])
    gain = one_by_one / seconds(lambda: ours(medium, pi, sizes), 3)
    print(f"  200 sizes at d = 1e5: {gain:.0f} times as fast as 200 baselines (target 20)")


if __name__ == "__main__":
    for probability in (0.3, 0.5):
        report(probability)
