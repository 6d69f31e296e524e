"""The width N2/N1 of the sample size, and its cost in brackets at N2."""

import time

import numpy as np
from common import seconds

import rdbounds as rd

CASES = {
    "10 equal uniform features, sigma2 = 0.01, risk 0.1": (
        lambda: rd.LinearModel(np.ones(10)),
        0.01,
        0.1,
    ),
    "10 equal uniform features, sigma2 = 0.01, risk 0.45": (
        lambda: rd.LinearModel(np.ones(10)),
        0.01,
        0.45,
    ),
    "2 equal uniform features, sigma2 = 0.0001, risk 0.001": (
        lambda: rd.LinearModel(np.ones(2)),
        1e-4,
        1e-3,
    ),
    "10 fair bits, sigma2 = 0.01, risk 0.1": (lambda: rd.BooleanModel(np.ones(10), 0.5), 0.01, 0.1),
    "20 identical bits, pi = 0.1, sigma2 = 1, risk 0.1": (
        lambda: rd.BooleanModel(np.ones(20), 0.1),
        1,
        0.1,
    ),
    "30 bits, power, pi = 0.2, sigma2 = 1, risk 0.02": (
        lambda: rd.BooleanModel(rd.profiles.power(30, 1), 0.2),
        1,
        0.02,
    ),
    "3 squares, sigma2 = 1, risk 0.01": (
        lambda: rd.AdditiveModel([rd.Component(np.square)] * 3),
        1,
        0.01,
    ),
}


def report(name, rule):
    build, sigma2, risk = CASES[name]
    start = time.process_time()
    found = rd.sample_size(build(), risk=risk, sigma2=sigma2, empty_leaf=rule)
    cost = time.process_time() - start
    one = seconds(
        lambda: rd.bracket(build(), n=found.sufficient, sigma2=sigma2, empty_leaf=rule),
        2,
        time.process_time,
    )
    sizes = f"{found.necessary:,} | {found.sufficient:,} | {found.sufficient / found.necessary:.2f}"
    print(f"| {name} | `{rule}` | {sizes} | {cost / one:.1f} |", flush=True)


if __name__ == "__main__":
    rd.bracket(
        rd.BooleanModel([1, 1], 0.1), n=200
    )  # Loads the solvers, which no case should pay for.
    print("| Model | Rule | N1 | N2 | N2/N1 | Brackets |\n|---|---|---|---|---|---|")
    for case in CASES:
        for empty_leaf in ("zero", "ancestor"):
            report(case, empty_leaf)
