"""The correlation of a Gaussian copula, from the ranks of a table's columns."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array
from rdbounds.features.latent import density, hermite_sums

_MOST_ROWS = 50_000
_TERMS = 48
#: A pair joins two groups of columns if its correlation is this large, and more than chance would give any pair.
_MATTERS, _CHANCE = 0.1, 0.005
_MOSTLY_NOISE = 0.8
_LEAST_EIGENVALUE = 2e-3


class Copula(NamedTuple):
    #: None if the columns are taken as independent.
    correlation: Array | None
    #: For each unordered column, its levels in the order of their normal scores.
    orders: dict[int, Array]


def estimate_copula(
    X: Array, weights: Array | None, unordered: Array, *, dependent: bool
) -> Copula:
    """Groups of columns with no clear correlation between them are kept apart, unless known to be `dependent`."""
    from scipy.sparse.csgraph import connected_components

    orders = {j: np.arange(int(X[:, j].max()) + 1) for j in np.flatnonzero(unordered).tolist()}
    X = X[:_MOST_ROWS]
    rows, d = X.shape
    if weights is not None:
        # Each row is repeated about as often as it weighs, and then they count as fewer.
        weights = weights[:rows] / weights[:rows].mean()
        X, rows = (
            X[np.cumsum(weights).searchsorted(np.arange(rows) + 0.5)],
            rows / np.mean(weights**2),
        )
    scores, series = (np.array(part) for part in zip(*map(_scores, X.T), strict=True))
    freedom = np.ones(d)
    for j in [*orders, *orders] if d > 1 else ():
        codes = X[:, j].astype(int)
        orders[j] = _order(codes, np.delete(scores, j, axis=0), len(orders[j]))
        scores[j], series[j] = _scores(np.argsort(orders[j])[codes])
        freedom[j] = len(orders[j]) - 1
    covariance = scores @ scores.T / len(X)
    spread = np.sqrt(np.diag(covariance)) + 1e-100
    plain = covariance / np.outer(spread, spread) * (1 - np.eye(d))
    # Each choice of an order for levels is one more way to find a correlation by chance.
    chance = (-ndtri(_CHANCE / d**2) + np.add.outer(*[np.sqrt(freedom) - 1] * 2) * 1.5) / math.sqrt(
        rows
    )
    linked = np.abs(plain) > np.maximum(chance, _MATTERS)
    if d == 1 or not (linked.any() or dependent):
        return Copula(None, {})
    group = connected_components(linked)[1] if linked.any() else np.zeros(d)
    together = (group[:, None] == group) & ~np.eye(d, dtype=bool)
    # Ledoit and Wolf's rule: shrink by the share of the correlations' squares that is sampling noise.
    shrinkage = (
        ((1 - plain[together] ** 2) ** 2).sum() / rows / ((plain[together] ** 2).sum() + 1e-100)
    )
    if shrinkage > (1 if linked.any() else _MOSTLY_NOISE):
        return Copula(None, {})
    shrunk = np.eye(d) + (1 - shrinkage) * _latent(covariance, series) * together
    return Copula(_positive(shrunk) * (together + np.eye(d)), orders)


def _scores(x: Array) -> tuple[Array, Array]:
    """Each row's mean normal score given its value, and that step function's Hermite coefficients."""
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    cuts = ndtri(np.cumsum(counts)[:-1] / len(x))
    means = -np.diff(density(cuts), prepend=0, append=0) * len(x) / counts
    return means[level], hermite_sums(cuts, np.diff(means) * density(cuts), _TERMS) / np.sqrt(
        np.arange(1, _TERMS + 1)
    )


def _order(codes: Array, others: Array, levels: int) -> Array:
    """The levels along the direction in which the other columns' mean scores differ most between them."""
    counts = np.bincount(codes, minlength=levels) + 1e-9
    sums = np.array([np.bincount(codes, scores, levels) for scores in others]).T
    direction = np.linalg.svd(sums / np.sqrt(counts)[:, None], full_matrices=False)[0][
        :, 0
    ] / np.sqrt(counts)
    return np.argsort(
        direction * math.copysign(1, direction[np.abs(direction).argmax()]), kind="stable"
    )


def _latent(covariance: Array, series: Array) -> Array:
    """Ties weaken the scores' covariance. It rises with the copula's correlation by Mehler's series, inverted here."""
    found = np.zeros(covariance.shape)
    for step in 0.5 ** np.arange(1, 15):
        implied = np.zeros(covariance.shape)
        for term in series.T[::-1]:
            implied = (implied + np.outer(term, term)) * found
        found += step * np.sign(covariance - implied)
    return found


def _positive(matrix: Array) -> Array:
    """A positive definite correlation matrix near this one, with six decimals."""
    values, vectors = np.linalg.eigh(matrix)
    matrix = (vectors * values.clip(_LEAST_EIGENVALUE)) @ vectors.T
    matrix = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    return ((matrix + matrix.T) / 2).round(6) + 0.0
