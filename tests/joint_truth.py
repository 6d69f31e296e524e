"""The truth for small correlated models, by quadrature and by exhaustive search.

None of the package's engines is used. A *cost* here is a function that gives a cell's part of the
total from the cell's mass and its integrals of f and of f².
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

import rdbounds as rd


class OnLevels(NamedTuple):
    """A model, with the mass and the value of f at each combination of its levels."""

    model: rd.AdditiveModel
    mass: np.ndarray
    f: np.ndarray
    ordered: list[bool]


def one_factor(loadings):
    """The correlation matrix of scores that share one common factor, with these loadings."""
    return np.outer(loadings, loadings) + np.diag(1 - np.square(loadings))


def on_levels(effects, chances, loadings, ordered=None):
    """An additive model on features with these levels, whose scores share one factor."""
    ordered = ordered or [True] * len(effects)
    laws = []
    edges = []
    for own_chances, is_ordered in zip(chances, ordered, strict=True):
        laws.append(rd.Levels(range(len(own_chances)), own_chances, ordered=is_ordered))
        edges.append(stats.norm.ppf([0, *np.cumsum(own_chances)[:-1], 1]))
    model = rd.AdditiveModel(map(rd.Component, effects, laws), correlation=one_factor(loadings))
    f = sum(np.meshgrid(*effects, indexing="ij"))
    return OnLevels(model, joint_masses(edges, loadings), f, ordered)


def on_bits(beta, pi, loadings):
    return on_levels([[0, effect] for effect in beta], [[1 - p, p] for p in pi], loadings)


def joint_masses(edges, loadings):
    """The mass of every combination of bins of the scores, by integrating over their factor."""
    factor = np.linspace(-8, 8, 4001)
    operands = [stats.norm.pdf(factor) * (factor[1] - factor[0]), [0]]
    for j, (own_edges, loading) in enumerate(zip(edges, loadings, strict=True)):
        standardised = (np.array(own_edges)[:, None] - loading * factor) / np.sqrt(1 - loading**2)
        operands += [np.diff(stats.norm.cdf(standardised), axis=0), [j + 1, 0]]
    return np.einsum(*operands, range(1, len(edges) + 1), optimize=True)


def leaf_cost(n, sigma2, rule):
    """The cost of an honest leaf. It is infinite if the leaf expects less than one sample."""
    masses = np.geomspace(1 / n, 1, 4000)
    counts = np.arange(1, n + 1)
    h = stats.binom.pmf(counts, n, masses[:, None]) @ (1 / counts)

    def cost(mass, sums, squares):
        mass = np.clip(mass, 1e-300, 1)
        error = squares - sums**2 / mass
        total = error + (error + sigma2 * mass) * np.interp(mass, masses, h)
        if rule == "zero":
            total = total + (squares - error) * (1 - mass) ** n
        return np.where(mass * n >= 1 - 1e-9, total, np.inf)

    return cost


def bias(mass, sums, squares):
    """The cost of a leaf that knows its mean."""
    return np.maximum(squares - sums**2 / np.maximum(mass, 1e-300), 0)


def with_rarity(price):
    """The cost whose total is E[V + price·t]."""

    def cost(mass, sums, squares):
        return bias(mass, sums, squares) - price * mass * np.log(np.clip(mass, 1e-300, 1))

    return cost


def best_partition(mass, f, ordered, cost, most=np.inf):
    """The least total cost over all partitions into at most `most` boxes, as an integer program."""
    # Each row says which combinations of levels one box holds.
    holds = np.ones((1, 1))
    for size, is_ordered in zip(mass.shape, ordered, strict=True):
        holds = np.kron(holds, _sides(size, is_ordered))
    costs = cost(*(holds @ (mass * f**power).ravel() for power in range(3)))
    holds = holds[np.isfinite(costs)]
    costs = costs[np.isfinite(costs)]
    constraints = [
        optimize.LinearConstraint(holds.T, 1, 1),
        optimize.LinearConstraint(np.ones(len(costs)), 0, most),
    ]
    options = {"mip_rel_gap": 1e-7}
    chosen = optimize.milp(costs * 1e4, constraints=constraints, integrality=1, options=options).x
    return float(costs @ chosen.round())


def _sides(size, ordered):
    """Every side that a box can have on a feature, as a row that marks its levels."""
    rows = [row for row in itertools.product([0, 1], repeat=size) if any(row)]
    if ordered:
        return [row for row in rows if np.trim_zeros(np.array(row)).all()]
    return rows


def best_tree(mass, f, cost, cuts=20):
    """The least cost over all trees on two features that cut at about `cuts` places of a grid."""
    moments = np.array([mass * f**power for power in range(3)])
    totals = np.pad(moments.cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0)))
    for axis in (1, 2):
        # The places are evenly spaced in the root of the marginal mass, to reach into the tails.
        progress = np.append(0, np.cumsum(mass.sum(axis=2 - axis).clip(0) ** 0.5))
        inner = np.searchsorted(progress, np.arange(1, cuts) / cuts * progress[-1])
        totals = totals.take(np.unique([0, *inner, len(progress) - 1]), axis)

    # For each height and width, the least cost of the box at every position.
    best = {}
    for rows, columns in itertools.product(range(1, totals.shape[1]), range(1, totals.shape[2])):
        strips = totals[:, rows:] - totals[:, :-rows]
        least = cost(*(strips[:, :, columns:] - strips[:, :, :-columns]))
        for k in range(1, rows):
            least = np.minimum(least, best[k, columns][: k - rows] + best[rows - k, columns][k:])
        for k in range(1, columns):
            left = best[rows, k][:, : k - columns]
            least = np.minimum(least, left + best[rows, columns - k][:, k:])
        best[rows, columns] = least
    return float(least[0, 0])
