"""The k-d tree of a set of points: median splits that cycle through the features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.smooth.points import Points, midpoints
from rdbounds.trees.skeleton import level_by_level
from rdbounds.trees.tree import Tree


@dataclass(frozen=True, eq=False)
class Level:
    """The splits made at one depth, left to right.

    Of the cells that the level above made, some are `split`. Their children, two each, hold `counts`
    points, which `rows` lists child by child.
    """

    split: Array
    feature: Array
    threshold: Array
    counts: Array
    rows: Array


def kd_levels(values: Array, min_count: int) -> Iterator[Level]:
    """Split every cell until none can be split.

    A cell is cut between two distinct values of the feature after its parent's, as near its median as ties allow. If
    that would leave fewer than `min_count` points on a side, the next feature is tried.
    """
    n, q = values.shape
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values.T])
    rows, counts, feature = np.arange(n), np.array([n]), np.array([0])
    while True:
        cell, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
        left = np.zeros(len(counts), dtype=np.int64)
        pending = counts >= 2 * min_count
        for _ in range(q):
            at = np.flatnonzero(pending[cell])
            if not at.size:
                break
            owner = cell[at]
            key = owner * n + ranks[feature[owner], rows[at]]
            order = np.argsort(key)
            rows[at], key = rows[at][order], key[order]
            # Cutting before a position leaves `before` points on the left; the most even cut has the top score.
            before = at - starts[owner]
            smaller = np.minimum(before, counts[owner] - before) * (np.diff(key, prepend=-1) > 0)
            score = np.where(smaller >= min_count, smaller * n + before, 0)
            left[pending] = np.maximum.reduceat(score, np.flatnonzero(before == 0)) % n
            pending &= left == 0
            feature = (feature + pending) % q
        parents = np.flatnonzero(left)
        if not parents.size:
            return
        edge, feature = (starts + left)[parents], feature[parents]
        threshold = midpoints(values[rows[edge - 1], feature], values[rows[edge], feature])
        counts, rows = np.column_stack([left, counts - left])[parents].ravel(), rows[left[cell] > 0]
        yield Level(left > 0, feature, threshold, counts, rows.copy())
        feature = np.repeat((feature + 1) % q, 2)


def kd_tree(points: Points, levels: list[Level]) -> Tree:
    """The tree that these first levels make, on the table's own columns."""
    made = [(level.split, np.array(points.columns)[level.feature], level.threshold) for level in levels]
    split, feature, threshold = map(np.concatenate, zip(np.zeros((3, 0), dtype=bool), *made, strict=True))
    names = dict(zip(points.columns, points.names, strict=True))
    return Tree(feature, threshold, *level_by_level(split), n_features=points.width, names=names)
