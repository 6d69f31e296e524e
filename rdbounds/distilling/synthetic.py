"""More rows like the table's own, on which a tree can study a model without noise.

Each new row starts from one of the table's rows, keeps its gaps, and moves among that row's nearest
neighbours. Each column keeps its own law.
"""

from functools import reduce

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array, require
from rdbounds.distilling.training import Training

_NEIGHBOURS = 30
#: A new row keeps this share of its row's deviation from the neighbours' mean.
_KEPT = 0.8
#: It adds random multiples of this many neighbours' deviations.
_MIXED = 6
#: A column with at most `_FEW_VALUES` takes a neighbour's value with this chance.
_SWAP = 0.4
_FEW_VALUES = 32
#: The tail past each end of a column is fitted to this many rows.
_TAIL_ROWS = 5


def more_rows(training: Training, size: int) -> tuple[Array, Array | None]:
    """This many rows, and their weights: first the n training rows, and then new ones.

    Row i lies near row i mod n, and has its weight.
    """
    rows = training.rows
    index = training.index[:size]
    X = rows.X[index]
    if size > len(X):
        rng = np.random.default_rng([rows.seed, 2])
        X = np.vstack([X, _new_rows(X, rows.unordered, size - len(X), rng)])
    return X, rows.weights(np.resize(index, size))


def _new_rows(X: Array, unordered: Array, wanted: int, rng: np.random.Generator) -> Array:
    """This many new rows, which start from the rows of X in turn."""
    gaps = np.isnan(X)
    ranks = _ranks(X)
    own = np.arange(wanted) % len(X)
    near = _nearest_rows(X, ranks, unordered, wanted)
    moved = _moved(ndtri(ranks), own, near, rng)

    new = X[own]
    for j, values in enumerate(X.T):
        known = np.sort(values[~gaps[:, j]])
        if unordered[j] or _has_few_values(known):
            other = _random_neighbours(near, own, rng)
            swapped = (rng.random(wanted) < _SWAP) & ~gaps[own, j] & ~gaps[other, j]
            new[swapped, j] = values[other[swapped]]
        else:
            # The moved scores give only the order. The values are the column's own quantiles.
            filled = np.flatnonzero(~gaps[own, j])
            shares = (np.arange(len(filled)) + 0.5) / len(filled)
            new[filled[moved[filled, j].argsort()], j] = _quantiles(known, shares)
    return new


def _ranks(X: Array) -> Array:
    """Each cell's rank in its column, between 0 and 1. A gap is put in the middle."""
    gaps = np.isnan(X)
    ranks = require("scipy.stats", "lab").rankdata(X, axis=0, nan_policy="omit")
    ranks = ranks / (len(X) + 1 - gaps.sum(axis=0))
    ranks[gaps] = 0.5
    return ranks


def _nearest_rows(X: Array, ranks: Array, unordered: Array, wanted: int) -> Array:
    """For each of the first `wanted` rows, the numbers of its nearest rows."""
    gaps = np.isnan(X)
    # On this scale another level, or a gap, is about as far away as a value picked at random.
    levels = [(codes[:, None] == np.unique(codes)) / 3 for codes in X.T[unordered]]
    points = np.column_stack([ranks[:, ~unordered], *levels, gaps[:, gaps.any(axis=0)] / 2])
    finder = require("sklearn.neighbors", "lab").NearestNeighbors(algorithm="brute").fit(points)
    count = np.clip(len(X) // 3, 1, _NEIGHBOURS)
    return finder.kneighbors(points[:wanted], count, return_distance=False)


def _random_neighbours(near: Array, own: Array, rng: np.random.Generator) -> Array:
    """For each of the rows `own`, one of its `near` rows, chosen at random."""
    return near[own, rng.integers(near.shape[1], size=len(own))]


def _moved(scores: Array, own: Array, near: Array, rng: np.random.Generator) -> Array:
    """The normal scores of the rows `own`, each moved at random among its neighbours.

    Random multiples of the neighbours' deviations have the neighbours' covariance, so the new rows
    stay where the table's rows lie.
    """
    totals = reduce(np.add, (scores[neighbour] for neighbour in near.T))
    centre = (totals / near.shape[1])[own]
    moved = centre + _KEPT * (scores[own] - centre)
    for _ in range(_MIXED):
        multiple = rng.normal(0, _MIXED**-0.5, (len(own), 1))
        moved += multiple * (scores[_random_neighbours(near, own, rng)] - centre)
    return moved


def _has_few_values(known: Array) -> bool:
    """Whether a column's values are too few to draw a line through."""
    return len(np.unique(known)) <= min(_FEW_VALUES, len(known) / 2) or len(known) <= _TAIL_ROWS


def _quantiles(ordered: Array, shares: Array) -> Array:
    """The quantiles at these shares, by interpolation between the sorted values.

    New rows can fall past the table's ends, so each end has an exponential tail. Whole numbers stay
    whole.
    """
    count = len(ordered)
    place = shares * (count + 1)
    low_scale = ordered[_TAIL_ROWS] - ordered[:_TAIL_ROWS].mean()
    high_scale = ordered[-_TAIL_ROWS:].mean() - ordered[-_TAIL_ROWS - 1]
    below = low_scale * np.log(place.clip(max=1))
    above = -high_scale * np.log((count + 1 - place).clip(max=1))
    values = np.interp(place - 1, np.arange(count), ordered) + (below + above)
    return values.round() if (ordered == ordered.round()).all() else values
