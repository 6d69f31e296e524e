"""The k-d tree of a set of points, whose splits are medians of each feature in turn.

All the cells of one depth are split together. Their points are kept in one array of row numbers,
cell after cell, so that each depth takes only a few operations on whole arrays.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.smooth.points import Points, midpoints
from rdbounds.trees import Tree, level_by_level


class Level(NamedTuple):
    """The splits that are made at one depth, from left to right."""

    #: Whether each of the cells that the level above made is split.
    split: Array
    #: The feature and the threshold of each split.
    feature: Array
    threshold: Array
    #: The number of points in each of the new cells, of which each split makes two.
    counts: Array
    #: The row numbers of the points in the new cells, cell after cell.
    rows: Array


class _Cuts(NamedTuple):
    """Where each cell of one depth is cut."""

    feature: Array
    #: The number of points that go to the left, or 0 if the cell cannot be cut.
    left_counts: Array
    #: The row numbers, cell after cell. Each cell that is cut is sorted by its feature.
    rows: Array


def kd_levels(values: Array, min_count: int) -> Iterator[Level]:
    """Yield the splits of one depth after another, until no cell can be split.

    A cell is cut on the feature after its parent's, between two distinct values, and as near its
    median as ties allow. If that would leave fewer than `min_count` points on a side, the next
    feature is tried.
    """
    n, n_features = values.shape
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values.T])
    rows = np.arange(n)
    counts = np.array([n])
    first_feature = np.array([0])
    while True:
        cuts = _cut_cells(ranks, rows, counts, first_feature, min_count)
        if not cuts.left_counts.any():
            return
        level = _level(values, counts, cuts)
        yield level
        rows = level.rows
        counts = level.counts
        first_feature = np.repeat((level.feature + 1) % n_features, 2)


def kd_tree(points: Points, levels: Sequence[Level]) -> Tree:
    """The tree that these levels make. Its features are numbered as the whole table's columns."""
    names = dict(zip(points.columns, points.names, strict=True))
    if not levels:
        return Tree([], [], [], [], n_features=points.width, names=names)
    feature = np.concatenate([level.feature for level in levels])
    threshold = np.concatenate([level.threshold for level in levels])
    left, right = level_by_level(np.concatenate([level.split for level in levels]))
    column = np.array(points.columns)[feature]
    return Tree(column, threshold, left, right, n_features=points.width, names=names)


def _cut_cells(
    ranks: Array, rows: Array, counts: Array, first_feature: Array, min_count: int
) -> _Cuts:
    """Cut each cell on the first feature that allows it, starting from its `first_feature`.

    `ranks[j]` holds each point's place among the distinct values of feature j.
    """
    n_features, n = ranks.shape
    rows = rows.copy()
    feature = first_feature.copy()
    cell_at = np.repeat(np.arange(len(counts)), counts)
    left_counts = np.zeros(len(counts), dtype=np.int64)
    pending = counts >= 2 * min_count
    for _ in range(n_features):
        if not pending.any():
            break
        # One sort orders the points of every pending cell, as the key is the cell, then the rank.
        positions = np.flatnonzero(pending[cell_at])
        cell = cell_at[positions]
        key = cell * n + ranks[feature[cell], rows[positions]]
        order = np.argsort(key)
        rows[positions] = rows[positions][order]

        left_counts[pending] = _most_even_cuts(key[order], counts[pending], min_count)
        pending &= left_counts == 0
        feature[pending] = (feature[pending] + 1) % n_features
    return _Cuts(feature, left_counts, rows)


def _most_even_cuts(sorted_keys: Array, counts: Array, min_count: int) -> Array:
    """How many points the most even cut of each cell sends to the left, or 0 if none is allowed.

    Cell k has the next `counts[k]` keys. A cut must fall between two different keys, and leave
    `min_count` points on each side.
    """
    starts = np.cumsum(counts) - counts
    # These describe the cut just before each point.
    on_left = np.arange(len(sorted_keys)) - np.repeat(starts, counts)
    smaller_side = np.minimum(on_left, np.repeat(counts, counts) - on_left)
    allowed = (np.diff(sorted_keys, prepend=-1) > 0) & (smaller_side >= min_count)
    # The score is a number of two digits in this base. So the top score of a cell belongs to its
    # most even cut, and the last digit says where that is.
    base = len(sorted_keys)
    score = np.where(allowed, smaller_side * base + on_left, 0)
    return np.maximum.reduceat(score, starts) % base


def _level(values: Array, counts: Array, cuts: _Cuts) -> Level:
    """The splits that the cuts make of cells that hold `counts` points."""
    split = cuts.left_counts > 0
    feature = cuts.feature[split]
    starts = np.cumsum(counts) - counts
    first_on_right = (starts + cuts.left_counts)[split]
    below = values[cuts.rows[first_on_right - 1], feature]
    above = values[cuts.rows[first_on_right], feature]
    child_counts = np.column_stack([cuts.left_counts, counts - cuts.left_counts])[split]
    return Level(
        split=split,
        feature=feature,
        threshold=midpoints(below, above),
        counts=child_counts.ravel(),
        rows=cuts.rows[np.repeat(split, counts)],
    )
