"""Sending rows down a tree, all at once and one depth at a time."""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.skeleton import LEAF
from rdbounds.trees.splits import Splits


class _Subsets(NamedTuple):
    """The levels that a tree's splits send left, in a form that many rows can be looked up in."""

    #: Whether each split has a subset of levels in place of a threshold.
    is_subset: Array
    #: A number above every rank.
    stride: int
    #: The sorted keys `split * stride + rank` of the levels that go left, after a first key of -1.
    left_keys: Array

    @classmethod
    def of(cls, tree: Splits) -> "_Subsets":
        is_subset = np.isin(np.arange(len(tree.feature)), list(tree.subsets))
        stride = max((len(coding.ranks) for coding in tree.codings.values()), default=0)
        keys = [i * stride + rank for i, ranks in tree.subsets.items() for rank in ranks]
        return cls(is_subset, stride, np.sort([-1.0, *keys]))

    def go_right(self, splits: Array, ranks: Array) -> Array:
        """Whether each of these splits sends the matching rank to the right."""
        keys = splits * self.stride + ranks
        return self.left_keys[self.left_keys.searchsorted(keys, "right") - 1] != keys


def route(tree: Splits, values: Array) -> Array:
    """The leaf of each row of `values`, which has a column for each of `tree.features`.

    The values of a feature with a span are fractions of the row's current cell, and they are
    overwritten as that cell narrows.
    """
    column_of = np.unique(tree.feature, return_inverse=True)[1]
    has_span = np.isin(tree.feature, list(tree.spans))
    subsets = _Subsets.of(tree)
    # Entry 2i is the left child of split i, and entry 2i + 1 is its right child.
    children = np.ravel([tree.left, tree.right], "F")
    leaves_on_left = tree.leaf_counts[tree.left]

    leaves = np.zeros(len(values), dtype=np.int64)
    # These are the rows that have not reached a leaf, and the split that each has reached.
    rows = np.arange(len(values) if len(tree.feature) else 0)
    splits = np.zeros(len(rows), dtype=np.int64)
    while rows.size:
        value = values[rows, column_of[splits]]
        goes_right = _go_right(tree, subsets, splits, value)
        # A leaf's number is the count of the leaves that lie to its left.
        leaves[rows] += leaves_on_left[splits] * goes_right
        narrows = has_span[splits]
        if narrows.any():
            values[rows[narrows], column_of[splits[narrows]]] = _fraction_of_child(
                value[narrows], tree.threshold[splits[narrows]], goes_right[narrows]
            )
        splits = children[2 * splits + goes_right]
        rows = rows[splits != LEAF]
        splits = splits[splits != LEAF]
    return leaves


def _go_right(tree: Splits, subsets: _Subsets, splits: Array, value: Array) -> Array:
    """Whether each of these splits sends the matching value to the right."""
    goes_right = value > tree.threshold[splits]
    if tree.subsets:
        by_subset = subsets.is_subset[splits]
        goes_right[by_subset] = subsets.go_right(splits[by_subset], value[by_subset])
    is_gap = np.isnan(value)
    if is_gap.any():
        goes_right[is_gap] = tree.gaps_right[splits[is_gap]]
    return goes_right


def _fraction_of_child(fraction: Array, cut: Array, goes_right: Array) -> Array:
    """Turn a fraction of a cell into a fraction of the side of the cut that it lies on."""
    start = np.where(goes_right, cut, 0)
    size = np.where(goes_right, 1 - cut, cut)
    return (fraction - start) / size
