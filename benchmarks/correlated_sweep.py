"""Correlated models on which draws and series go wrong, against independent quadrature.

Each family yields pairs: the floor over the truth, and the ceiling over its tree's true risk. A row
gives the range of each. The exit status is 1 if any end is on the wrong side.
"""

import itertools
import math
import sys
from functools import cache, partial

import numpy as np
from scipy import stats

import rdbounds as rd
from rdbounds.models.correlation import patterned

RHOS = (0.3, 0.9, 0.999)
#: The eight rows that three bits can have.
BIT_ROWS = np.array(list(itertools.product([0, 1], repeat=3)))


def squared_error(mass, f):
    """The squared error of the best constant, on points with these masses and values of f."""
    mean = mass @ f / max(mass.sum(), 1e-300)
    return float(mass @ (f - mean) ** 2)


def bias(tree, rows, mass, f):
    """The squared error of the tree's leaves, on rows with these masses and values of f."""
    leaf = tree.apply(rows)
    return sum(squared_error(mass[leaf == k], f[leaf == k]) for k in np.unique(leaf))


def bit_masses(pi, rho):
    """The probability of each of `BIT_ROWS`. The bits are independent given a common factor."""
    factor = np.linspace(-10, 10, 40_001)
    above = (math.sqrt(rho) * factor + stats.norm.ppf(pi)[:, None]) / math.sqrt(1 - rho)
    given_factor = stats.norm.cdf((2 * BIT_ROWS[..., None] - 1) * above).prod(axis=1)
    return np.average(given_factor, axis=1, weights=stats.norm.pdf(factor))


def least_bias(mass, f, leaves):
    """The least squared error of any tree on `BIT_ROWS` with at most this many leaves."""

    @cache
    def best(cell, count):
        inside = np.array(cell)
        least = squared_error(mass[inside], f[inside])
        for j in range(3):
            left = tuple(inside[BIT_ROWS[inside, j] == 0])
            right = tuple(inside[BIT_ROWS[inside, j] == 1])
            if left and right:
                for on_left in range(1, count):
                    least = min(least, best(left, on_left) + best(right, count - on_left))
        return least

    return best(tuple(range(len(BIT_ROWS))), leaves)


def rare_levels():
    """Three bits, some of them very rare. Every tree is tried."""
    for rare, rho in itertools.product((1e-3, 1e-5, 1e-7, 1e-9), RHOS):
        for beta, pi, leaves in (
            ([1, 1, 1e-3], [0.5, rare, 0.5], 2),
            ([1, -3, 2], [0.4, rare, 1 - 3 * rare], 3),
        ):
            mass = bit_masses(pi, rho)
            f = BIT_ROWS @ beta
            model = rd.BooleanModel(beta, pi, correlation=patterned("equal", rho, 3))
            budget = rd.leaf_budget(model, leaves=leaves)
            true_risk = bias(budget.tree, BIT_ROWS, mass, f)
            yield budget.lower / least_bias(mass, f, leaves), budget.upper / true_risk


def tails():
    """One line and an idle feature. The correlation leaves the bias of a tree on the line alone."""
    for law, rho in itertools.product((stats.pareto(2.3), stats.t(2.5), stats.lognorm(2)), RHOS):
        model = rd.LinearModel([1, 0], law, correlation=patterned("equal", rho, 2))
        exact = rd.leaf_budget(model.independent, leaves=16)
        drawn = rd.tree_risk(model, exact.tree, n=1).bias
        yield rd.leaf_budget(model, leaves=16).lower / exact.upper, drawn / exact.upper


def wave(x, periods, sign=1):
    return sign * np.sin(2 * np.pi * periods * x)


def uniform_pairs(rho):
    """Rows of two correlated uniform features, and their masses.

    They lie on a grid of the sum and the difference of the normal scores, which are independent.
    """
    total, difference = np.meshgrid(np.linspace(-6, 6, 3001), np.linspace(-6, 6, 1201))
    mass = np.exp(-(total**2 + difference**2) / 2).ravel()
    common = total.ravel() * math.sqrt((1 + rho) / 2)
    apart = difference.ravel() * math.sqrt((1 - rho) / 2)
    return stats.norm.cdf([common + apart, common - apart]).T, mass / mass.sum()


def wiggles():
    """Two waves that cancel. Var f is the bias of one leaf."""
    for periods, rho in itertools.product((3, 60), (*RHOS, 0.99999)):
        rows, mass = uniform_pairs(rho)
        f = wave(rows[:, 0], periods) - wave(rows[:, 1], periods)
        parts = [rd.Component(partial(wave, periods=periods, sign=sign)) for sign in (1, -1)]
        model = rd.AdditiveModel(parts, correlation=patterned("equal", rho, 2))
        for leaves in (1, 8):
            budget = rd.leaf_budget(model, leaves=leaves)
            truth = bias(budget.tree, rows, mass, f)
            yield budget.lower / truth, budget.upper / truth


def near_one():
    """Normal features that add or cancel.

    The tree that halves the first has a closed form, and leaves room for a better tree.
    """
    halves = rd.Tree([0], [0.0], [-1], [-1], n_features=2)
    for gap, sign in itertools.product((1e-2, 1e-4, 1e-6, 1e-9), (1, -1)):
        model = rd.LinearModel([1, sign], stats.norm(), correlation=patterned("equal", 1 - gap, 2))
        shared = 1 + sign * (1 - gap)
        truth = 2 * shared - 2 * shared**2 / math.pi
        floor = rd.leaf_budget(model, leaves=2).lower
        ceiling = rd.tree_risk(model, halves, n=1).bias
        yield floor / truth, ceiling / truth


if __name__ == "__main__":
    print("| Family | Cases | Floor over the truth | Ceiling over its tree's true risk |")
    print("|---|---|---|---|")
    wrong = False
    for family in (rare_levels, tails, wiggles, near_one):
        low, high = np.array(list(family())).T
        name = family.__name__.replace("_", " ").capitalize()
        ranges = " | ".join(f"{end.min():.4f} to {end.max():.4f}" for end in (low, high))
        print(f"| {name} | {len(low)} | {ranges} |", flush=True)
        wrong |= low.max() > 1 + 1e-6 or high.min() < 1 - 1e-6
    sys.exit(int(wrong))
