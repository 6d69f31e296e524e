"""More rows like the table's own, on which a tree can study a model without noise."""

from functools import reduce

import numpy as np
from scipy.special import ndtri

from rdbounds._core.checks import Array
from rdbounds._core.errors import require

_NEIGHBOURS = 30
#: A new row keeps this share of its row's deviation from the neighbours' mean, and mixes in this many of theirs.
_KEPT, _MIXED = 0.5, 6
#: The chance that a column with few values takes a neighbour's.
_SWAP = 0.4
_FEW_VALUES = 32
_TAIL_ROWS = 5


def more_rows(X: Array, unordered: Array, size: int, rng: np.random.Generator) -> Array:
    """X, and after it new rows up to this size. Each lies near a row of X, and each column keeps its own law."""
    rows, wanted = len(X), size - len(X)
    if wanted <= 0:
        return X
    ranks = require("scipy.stats", "lab").rankdata(X, axis=0) / (rows + 1)
    # On this scale another level is about as far away as another value picked at random.
    levels = [(x[:, None] == np.unique(x)) / 3 for x in X.T[unordered]]
    places = np.column_stack([ranks[:, ~unordered], *levels])
    finder = require("sklearn.neighbors", "lab").NearestNeighbors(algorithm="brute").fit(places)
    count = min(_NEIGHBOURS, rows // 3)
    near = finder.kneighbors(places[:wanted], count, return_distance=False)
    own, scores = np.arange(wanted) % rows, ndtri(ranks)

    def neighbours() -> Array:
        return near[own, rng.integers(count, size=wanted)]

    # Random multiples of the neighbours' deviations have their covariance, and so stay where the rows lie.
    centre = (reduce(np.add, (scores[column] for column in near.T)) / count)[own]
    moved = centre + _KEPT * (scores[own] - centre)
    for _ in range(_MIXED):
        moved += rng.normal(0, _MIXED**-0.5, (wanted, 1)) * (scores[neighbours()] - centre)
    new = np.empty((wanted, X.shape[1]))
    for j, x in enumerate(X.T):
        if unordered[j] or len(np.unique(x)) <= min(_FEW_VALUES, rows / 2):
            new[:, j] = x[np.where(rng.random(wanted) < _SWAP, neighbours(), own)]
        else:
            new[moved[:, j].argsort(), j] = _quantiles(np.sort(x), (np.arange(wanted) + 0.5) / wanted)
    return np.vstack([X, new])


def _quantiles(x: Array, shares: Array) -> Array:
    """The broken line through the sorted values, with an exponential tail past each end, as new rows have."""
    place = shares * (len(x) + 1)
    low, high = x[_TAIL_ROWS] - x[:_TAIL_ROWS].mean(), x[-_TAIL_ROWS:].mean() - x[-_TAIL_ROWS - 1]
    values = np.interp(place - 1, np.arange(len(x)), x)
    values += low * np.log(place.clip(max=1)) - high * np.log((len(x) + 1 - place).clip(max=1))
    return values.round() if (x == x.round()).all() else values
