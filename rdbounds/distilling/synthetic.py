"""More rows like the table's own, on which a tree can study a model without noise."""

from functools import reduce

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array, require
from rdbounds.distilling.training import Training

_NEIGHBOURS = 30
#: A new row keeps this share of its row's deviation from the neighbours' mean, and mixes in this many of theirs.
_KEPT, _MIXED = 0.8, 6
#: The chance that a column with few values takes a neighbour's.
_SWAP = 0.4
_FEW_VALUES = 32
_TAIL_ROWS = 5


def more_rows(training: Training, size: int) -> tuple[Array, Array | None]:
    """This many rows and their weights: the n training rows, then new ones. Row i lies near row i mod n."""
    rows, index = training.rows, training.index[:size]
    X = rows.X[index]
    if size > len(X):
        X = np.vstack(
            [X, _near(X, rows.unordered, size - len(X), np.random.default_rng([rows.seed, 2]))]
        )
    return X, rows.weights(np.resize(index, size))


def _near(X: Array, unordered: Array, wanted: int, rng: np.random.Generator) -> Array:
    """Each new row has the gaps of its own row, and each column keeps its own law."""
    rows, gaps = len(X), np.isnan(X)
    ranks = require("scipy.stats", "lab").rankdata(X, axis=0, nan_policy="omit") / (
        rows + 1 - gaps.sum(axis=0)
    )
    ranks[gaps] = 0.5
    # On this scale another level, or a gap, is about as far away as another value picked at random.
    levels = [(x[:, None] == np.unique(x)) / 3 for x in X.T[unordered]]
    places = np.column_stack([ranks[:, ~unordered], *levels, gaps[:, gaps.any(axis=0)] / 2])
    finder = require("sklearn.neighbors", "lab").NearestNeighbors(algorithm="brute").fit(places)
    count = np.clip(rows // 3, 1, _NEIGHBOURS)
    near = finder.kneighbors(places[:wanted], count, return_distance=False)
    own, scores = np.arange(wanted) % rows, ndtri(ranks)

    def neighbours() -> Array:
        return near[own, rng.integers(count, size=wanted)]

    # Random multiples of the neighbours' deviations have their covariance, and so stay where the rows lie.
    centre = (reduce(np.add, (scores[column] for column in near.T)) / count)[own]
    moved = centre + _KEPT * (scores[own] - centre)
    for _ in range(_MIXED):
        moved += rng.normal(0, _MIXED**-0.5, (wanted, 1)) * (scores[neighbours()] - centre)
    new = X[own]
    for j, x in enumerate(X.T):
        known, filled = np.sort(x[~gaps[:, j]]), np.flatnonzero(~gaps[own, j])
        if (
            unordered[j]
            or len(np.unique(known)) <= min(_FEW_VALUES, len(known) / 2)
            or len(known) <= _TAIL_ROWS
        ):
            other = neighbours()
            swapped = (rng.random(wanted) < _SWAP) & ~gaps[own, j] & ~gaps[other, j]
            new[swapped, j] = x[other[swapped]]
        else:
            new[filled[moved[filled, j].argsort()], j] = _quantiles(
                known, (np.arange(len(filled)) + 0.5) / len(filled)
            )
    return new


def _quantiles(x: Array, shares: Array) -> Array:
    """The broken line through the sorted values, with an exponential tail past each end, as new rows have."""
    place = shares * (len(x) + 1)
    low, high = x[_TAIL_ROWS] - x[:_TAIL_ROWS].mean(), x[-_TAIL_ROWS:].mean() - x[-_TAIL_ROWS - 1]
    values = np.interp(place - 1, np.arange(len(x)), x)
    values += low * np.log(place.clip(max=1)) - high * np.log((len(x) + 1 - place).clip(max=1))
    return values.round() if (x == x.round()).all() else values
