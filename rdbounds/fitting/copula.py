"""The correlation of a Gaussian copula, from the ranks of a table's columns.

Each column is replaced by its normal scores. Columns that are clearly correlated form groups.
Within a group the correlations are corrected for ties, and shrunk for sampling noise.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array
from rdbounds.features.latent import density, hermite_sums

_MOST_ROWS = 50_000
#: The terms of Mehler's series that are kept, and the halvings by which it is inverted.
_TERMS = 48
_HALVINGS = 14
#: A pair joins two groups of columns if its correlation is at least `_MATTERS`, and so large that
#: any pair at all would reach it by luck only with the chance `_CHANCE`.
_MATTERS = 0.1
_CHANCE = 0.005
#: With no clear pair, the columns count as independent if this share of the correlation is noise.
_MOSTLY_NOISE = 0.8
_LEAST_EIGENVALUE = 2e-3
#: Each unordered column is ordered this many times, as its order depends on the others'.
_ORDERING_PASSES = 2
_TINY = 1e-100


class Copula(NamedTuple):
    """How the columns depend on each other."""

    #: None if the columns are taken as independent.
    correlation: Array | None
    #: For each unordered column, its levels in the order of their normal scores.
    orders: dict[int, Array]


class _Scores(NamedTuple):
    """The normal scores of a table. Each array has one entry, or one row, for each column."""

    #: The mean normal score of each row, given its value.
    values: Array
    #: The Hermite coefficients of that score, as a step function of the latent normal variable.
    series: Array
    #: The degrees of freedom that went into choosing the column's order.
    freedom: Array
    orders: dict[int, Array]


def estimate_copula(
    X: Array, weights: Array | None, unordered: Array, *, dependent: bool
) -> Copula:
    """The copula of the columns of X, which has no gaps and holds codes where it is `unordered`.

    Groups of columns with no clear correlation between them are kept apart. If no pair is clear but
    the columns are known to be `dependent`, they form one group.
    """
    from scipy.sparse.csgraph import connected_components

    d = X.shape[1]
    if d == 1:
        return Copula(None, {})
    levels = {j: int(X[:, j].max()) + 1 for j in np.flatnonzero(unordered).tolist()}
    sample, rows = _unweighted(X[:_MOST_ROWS], weights)
    scores = _table_scores(sample, levels)
    covariance = scores.values @ scores.values.T / len(sample)
    spread = np.sqrt(np.diag(covariance)) + _TINY
    plain = covariance / np.outer(spread, spread) * (1 - np.eye(d))

    linked = np.abs(plain) > np.maximum(_by_chance(scores.freedom, rows), _MATTERS)
    if not (linked.any() or dependent):
        return Copula(None, {})
    group = connected_components(linked)[1] if linked.any() else np.zeros(d)
    together = (group[:, None] == group) & ~np.eye(d, dtype=bool)

    shrinkage = _noise_share(plain[together], rows)
    if shrinkage > (1 if linked.any() else _MOSTLY_NOISE):
        return Copula(None, {})
    shrunk = np.eye(d) + (1 - shrinkage) * _latent(covariance, scores.series) * together
    return Copula(_positive(shrunk) * (together + np.eye(d)), scores.orders)


def _unweighted(X: Array, weights: Array | None) -> tuple[Array, float]:
    """The rows, each repeated about as often as it weighs, and how many rows they are worth."""
    if weights is None:
        return X, len(X)
    weights = weights[: len(X)] / weights[: len(X)].mean()
    chosen = np.cumsum(weights).searchsorted(np.arange(len(X)) + 0.5)
    return X[chosen], len(X) / float(np.mean(weights**2))


def _table_scores(X: Array, levels: dict[int, int]) -> _Scores:
    """The scores of every column, once each unordered one, with so many `levels`, has an order."""
    by_column = [_column_scores(values) for values in X.T]
    scores = np.array([score for score, _ in by_column])
    series = np.array([terms for _, terms in by_column])
    freedom = np.ones(X.shape[1])
    orders = {}
    for _ in range(_ORDERING_PASSES):
        for j, count in levels.items():
            codes = X[:, j].astype(int)
            orders[j] = _order(codes, np.delete(scores, j, axis=0), count)
            scores[j], series[j] = _column_scores(np.argsort(orders[j])[codes])
            freedom[j] = count - 1
    return _Scores(scores, series, freedom, orders)


def _column_scores(values: Array) -> tuple[Array, Array]:
    """Each row's mean normal score given its value, and that function's Hermite coefficients.

    Each distinct value stands for the interval of a standard normal variable that has the same
    ranks, and its score is the mean over that interval.
    """
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    cuts = ndtri(np.cumsum(counts)[:-1] / len(values))
    means = -np.diff(density(cuts), prepend=0, append=0) * len(values) / counts
    sums = hermite_sums(cuts, np.diff(means) * density(cuts), _TERMS)
    return means[level], sums / np.sqrt(np.arange(1, _TERMS + 1))


def _order(codes: Array, others: Array, levels: int) -> Array:
    """The levels, sorted along the direction in which the others' mean scores differ most."""
    root_counts = np.sqrt(np.bincount(codes, minlength=levels) + 1e-9)
    sums = np.array([np.bincount(codes, scores, levels) for scores in others]).T
    vectors = np.linalg.svd(sums / root_counts[:, None], full_matrices=False)[0]
    position = vectors[:, 0] / root_counts
    # A singular vector's sign is arbitrary, so the level furthest out is put at the top.
    sign = math.copysign(1, position[np.abs(position).argmax()])
    return np.argsort(position * sign, kind="stable")


def _by_chance(freedom: Array, rows: float) -> Array:
    """For each pair of independent columns, a correlation that it is very unlikely to exceed."""
    for_any_pair = -ndtri(_CHANCE / len(freedom) ** 2)
    # Each choice of an order for levels is one more way to find a correlation by chance.
    for_orders = np.sqrt(freedom) - 1
    return (for_any_pair + 1.5 * np.add.outer(for_orders, for_orders)) / math.sqrt(rows)


def _noise_share(correlations: Array, rows: float) -> float:
    """The share of the correlations' squares that is sampling noise, after Ledoit and Wolf."""
    noise = ((1 - correlations**2) ** 2).sum() / rows
    return float(noise / ((correlations**2).sum() + _TINY))


def _latent(covariance: Array, series: Array) -> Array:
    """The copula's correlations that give the scores this covariance.

    Ties weaken the covariance. Mehler's series gives it as a rising function of the correlation,
    which is inverted by bisection.
    """
    correlation = np.zeros(covariance.shape)
    for step in 0.5 ** np.arange(1, _HALVINGS + 1):
        implied = np.zeros(covariance.shape)
        for term in series.T[::-1]:
            implied = (implied + np.outer(term, term)) * correlation
        correlation += step * np.sign(covariance - implied)
    return correlation


def _positive(matrix: Array) -> Array:
    """A positive definite correlation matrix near this one, with six decimals."""
    values, vectors = np.linalg.eigh(matrix)
    matrix = (vectors * values.clip(_LEAST_EIGENVALUE)) @ vectors.T
    matrix = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    # Adding 0 turns −0.0 into 0.0.
    return ((matrix + matrix.T) / 2).round(6) + 0.0
