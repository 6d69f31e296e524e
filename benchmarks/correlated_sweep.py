"""Correlated models on which draws and series go wrong, against quadrature that uses none of the package's engines.

Each row gives the range of an end over the truth. The exit status is 1 if any end is on the wrong side.
"""

import itertools
import math
import sys
from functools import cache

import numpy as np
from scipy import stats

import rdbounds as rd
from rdbounds.models.correlation import patterned

RHOS = (0.3, 0.9, 0.999)


def squared_error(mass, f):
    return float(mass @ (f - mass @ f / max(mass.sum(), 1e-300)) ** 2)


def bias(tree, rows, mass, f):
    leaf = tree.apply(rows)
    return sum(squared_error(mass[leaf == k], f[leaf == k]) for k in np.unique(leaf))


def rare_levels():
    """Three bits, which are independent given a common factor. Every tree is tried."""
    rows, factor = np.array(list(itertools.product([0, 1], repeat=3))), np.linspace(-10, 10, 40_001)
    for rare, rho in itertools.product((1e-3, 1e-5, 1e-7, 1e-9), RHOS):
        for beta, pi, leaves in (
            ([1, 1, 1e-3], [0.5, rare, 0.5], 2),
            ([1, -3, 2], [0.4, rare, 1 - 3 * rare], 3),
        ):
            above = (math.sqrt(rho) * factor + stats.norm.ppf(pi)[:, None]) / math.sqrt(1 - rho)
            given = stats.norm.cdf((2 * rows[..., None] - 1) * above).prod(axis=1)
            mass, f = np.average(given, 1, stats.norm.pdf(factor)), rows @ beta

            @cache
            def best(cell, count, mass=mass, f=f):
                at = np.array(cell)
                sides = ([tuple(at[rows[at, j] == side]) for side in (0, 1)] for j in range(3))
                splits = [
                    best(a, k) + best(b, count - k)
                    for a, b in sides
                    if a and b
                    for k in range(1, count)
                ]
                return min([squared_error(mass[at], f[at]), *splits])

            found = rd.leaf_budget(
                rd.BooleanModel(beta, pi, correlation=patterned("equal", rho, 3)), leaves=leaves
            )
            yield (
                found.lower / best(tuple(range(8)), leaves),
                found.upper / bias(found.tree, rows, mass, f),
            )


def tails():
    """One line and an idle feature. A tree on the line has the bias that it has without the correlation."""
    for law, rho in itertools.product((stats.pareto(2.3), stats.t(2.5), stats.lognorm(2)), RHOS):
        model = rd.LinearModel([1, 0], law, correlation=patterned("equal", rho, 2))
        exact = rd.leaf_budget(model.independent, leaves=16)
        drawn = rd.tree_risk(model, exact.tree, n=1).bias
        yield rd.leaf_budget(model, leaves=16).lower / exact.upper, drawn / exact.upper


def wiggles():
    """Two waves that cancel, on a grid of the scores' sum and difference. Var f is the bias of one leaf."""
    common, apart = (
        axis.ravel() for axis in np.meshgrid(np.linspace(-6, 6, 3001), np.linspace(-6, 6, 1201))
    )
    mass = np.exp(-(common**2 + apart**2) / 2)
    for periods, rho in itertools.product((3, 60), (*RHOS, 0.99999)):

        def wave(x, sign=1, periods=periods):
            return sign * np.sin(2 * np.pi * periods * x)

        scores = [
            common * math.sqrt((1 + rho) / 2) + side * apart * math.sqrt((1 - rho) / 2)
            for side in (1, -1)
        ]
        rows = stats.norm.cdf(scores).T
        parts = [rd.Component(wave), rd.Component(lambda x, wave=wave: wave(x, -1))]
        model = rd.AdditiveModel(parts, correlation=patterned("equal", rho, 2))
        for leaves in (1, 8):
            found = rd.leaf_budget(model, leaves=leaves)
            truth = bias(found.tree, rows, mass / mass.sum(), wave(rows[:, 0]) - wave(rows[:, 1]))
            yield found.lower / truth, found.upper / truth


def near_one():
    """Normal features that add or cancel. Halving the first has a closed form, and leaves room for a better tree."""
    for gap, sign in itertools.product((1e-2, 1e-4, 1e-6, 1e-9), (1, -1)):
        model = rd.LinearModel([1, sign], stats.norm(), correlation=patterned("equal", 1 - gap, 2))
        shared = 1 + sign * (1 - gap)
        truth, halves = (
            2 * shared - 2 * shared**2 / math.pi,
            rd.Tree([0], [0.0], [-1], [-1], n_features=2),
        )
        yield (
            rd.leaf_budget(model, leaves=2).lower / truth,
            rd.tree_risk(model, halves, n=1).bias / truth,
        )


if __name__ == "__main__":
    print(
        "| Family | Cases | Floor over the truth | Ceiling over its tree's true risk |\n"
        + "|---" * 4
        + "|"
    )
    wrong = False
    for family in (rare_levels, tails, wiggles, near_one):
        low, high = np.array(list(family())).T
        ranges = " | ".join(f"{end.min():.4f} to {end.max():.4f}" for end in (low, high))
        print(
            f"| {family.__name__.replace('_', ' ').capitalize()} | {len(low)} | {ranges} |",
            flush=True,
        )
        wrong |= low.max() > 1 + 1e-6 or high.min() < 1 - 1e-6
    sys.exit(int(wrong))
