"""The truth for small correlated models, by quadrature and exhaustive search, with none of the package's engines."""

import itertools

import numpy as np
from scipy import optimize, stats


def one_factor(loadings):
    return np.outer(loadings, loadings) + np.diag(1 - np.square(loadings))


def joint_masses(edges, loadings):
    """The mass of every combination of bins of the scores, which are independent given the common factor."""
    factor = np.linspace(-8, 8, 4001)
    operands = [stats.norm.pdf(factor) * (factor[1] - factor[0]), [0]]
    for j, (cuts, loading) in enumerate(zip(edges, loadings, strict=True)):
        below = stats.norm.cdf(
            (np.array(cuts)[:, None] - loading * factor) / np.sqrt(1 - loading**2)
        )
        operands += [np.diff(below, axis=0), [j + 1, 0]]
    return np.einsum(*operands, range(1, len(edges) + 1), optimize=True)


def leaf_cost(n, sigma2, rule):
    """A cell's mass times its cost, from its mass and its sums of f and f²."""
    grid = np.geomspace(1 / n, 1, 4000)
    h = stats.binom.pmf(np.arange(1, n + 1), n, grid[:, None]) @ (1 / np.arange(1, n + 1))

    def cost(mass, first, second):
        mass = np.clip(mass, 1e-300, 1)
        error = second - first**2 / mass
        total = error + (error + sigma2 * mass) * np.interp(mass, grid, h)
        return np.where(
            mass * n >= 1 - 1e-9,
            total + (rule == "zero") * (second - error) * (1 - mass) ** n,
            np.inf,
        )

    return cost


def bias(mass, first, second):
    return np.maximum(second - first**2 / np.maximum(mass, 1e-300), 0)


def with_depth(price):
    return lambda mass, first, second: (
        bias(mass, first, second) - price * mass * np.log(np.clip(mass, 1e-300, 1))
    )


def best_partition(mass, f, ordered, cost, most=np.inf):
    """The least total cost over all partitions into at most `most` boxes, as an integer program."""
    axes = [
        [
            row
            for row in itertools.product([0, 1], repeat=size)
            if any(row) and (not runs or _is_run(row))
        ]
        for size, runs in zip(mass.shape, ordered, strict=True)
    ]
    holds = np.ones((1, 1))
    for axis in axes:
        holds = np.kron(holds, axis)
    costs = cost(*(holds @ (mass * f**k).ravel() for k in range(3)))
    holds, costs = holds[np.isfinite(costs)], costs[np.isfinite(costs)]
    rules = [
        optimize.LinearConstraint(holds.T, 1, 1),
        optimize.LinearConstraint(np.ones(len(costs)), 0, most),
    ]
    found = optimize.milp(
        costs * 1e4, constraints=rules, integrality=1, options={"mip_rel_gap": 1e-7}
    )
    return float(costs @ found.x.round())


def _is_run(row):
    return "0" not in "".join(map(str, row)).strip("0")


def best_tree(mass, f, cost, cuts=20):
    """The least cost over all trees on two features that cut at about `cuts` quantiles of a fine grid."""
    totals = np.pad(
        np.array([mass * f**k for k in range(3)]).cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0))
    )
    for axis in (1, 2):
        pace = np.append(0, np.cumsum(mass.sum(axis=2 - axis).clip(0) ** 0.5))
        inner = np.searchsorted(pace, np.arange(1, cuts) / cuts * pace[-1])
        totals = totals.take(np.unique([0, *inner, len(pace) - 1]), axis)
    best = {}
    for a, b in itertools.product(range(1, totals.shape[1]), range(1, totals.shape[2])):
        least = cost(
            *(totals[:, a:, b:] - totals[:, :-a, b:] - totals[:, a:, :-b] + totals[:, :-a, :-b])
        )
        for k in range(1, a):
            least = np.minimum(least, best[k, b][: k - a] + best[a - k, b][k:])
        for k in range(1, b):
            least = np.minimum(least, best[a, k][:, : k - b] + best[a, b - k][:, k:])
        best[a, b] = least
    return float(least[0, 0])
