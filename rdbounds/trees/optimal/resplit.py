"""The best split of a cell between two given subtrees, whose leaves take new values.

With a leaf for each subtree, this is the greedy split of CART. It reads the unrounded targets about
the cell's own mean, so it sees differences that are tiny beside the whole table's variance.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import row_ahead
from rdbounds.trees.optimal.compiling import entry_point, kernel, prefetch
from rdbounds.trees.optimal.sketch import Sketch, leaves
from rdbounds.trees.optimal.table import COUNT, ORDERED, Rows, Table

MAX_LEAVES = 8


class Routed(NamedTuple):
    """By row of the table: its weight, its centred target, and its leaf in each subtree."""

    weights: Array
    targets: Array
    left_leaves: Array
    right_leaves: Array


def best_split(table: Table, cell: Array, tree: Sketch | None = None) -> Sketch | None:
    """The best split above a tree's two subtrees, or None. Levels are grouped freely."""
    left = None if tree is None else tree.left
    right = None if tree is None else tree.right
    members = cell[0]
    weights = table.weights[members]
    if not weights.any():
        return None
    size = len(table.weights)
    routed = Routed(
        table.weights, np.empty(size), np.empty(size, np.uint8), np.empty(size, np.uint8)
    )
    targets = table.targets[members]
    routed.targets[members] = targets - np.sum(weights * targets) / weights.sum()
    routed.left_leaves[members] = leaves(left, table.rows, members)
    routed.right_leaves[members] = leaves(right, table.rows, members)

    unordered = np.flatnonzero(table.rows.kinds != ORDERED)
    if len(unordered):
        cell = cell.copy()
        costs = routed.targets[members]
        if tree is not None:
            costs = _costs_of_going_left(table, members, routed, tree)
        for column in unordered:
            codes = table.rows.codes[column].take(members)
            cell[column] = members[_levels_by_mean(codes, weights, costs)]
    column, cut = _best_cut(table.rows, cell, routed)
    if cut == 0:
        return None
    codes = table.rows.codes[column].take(cell[column, :cut])
    if table.rows.kinds[column] == ORDERED:
        return Sketch(column, int(codes[-1]), left, right)
    return Sketch(column, tuple(np.unique(codes).tolist()), left, right)


def _costs_of_going_left(table: Table, members: Array, routed: Routed, tree: Sketch) -> Array:
    """How much more error each row has on the left than on the right, at the leaves' values now."""
    targets = routed.targets[members]
    weights = table.weights[members]
    goes_left = tree.goes_left(table.rows, members)

    def errors(labels: Array, present: Array) -> Array:
        totals = np.bincount(labels, weights * present)
        means = np.bincount(labels, weights * present * targets) / np.where(totals, totals, 1)
        return (targets - means[labels]) ** 2

    left = errors(routed.left_leaves[members], goes_left)
    return left - errors(routed.right_leaves[members], ~goes_left)


def _levels_by_mean(codes: Array, weights: Array, costs: Array) -> Array:
    """The order of rows that keeps each level together, with the levels by their mean cost."""
    totals = np.bincount(codes, weights)
    means = np.bincount(codes, weights * costs) / np.where(totals, totals, 1)
    ranks = np.argsort(np.argsort(means, kind="stable")).astype(np.min_scalar_type(len(means)))
    return np.argsort(ranks[codes], kind="stable")


@entry_point
def _best_cut(rows: Rows, cell: Array, routed: Routed) -> tuple[int, int]:
    """The column and position of the cut with the largest gain. Position 0 means that none fits."""
    columns, size = cell.shape
    left_gains = np.empty(size)
    right_gains = np.empty(size)
    sums = np.empty((4, MAX_LEAVES))
    best_gain = -np.inf
    best_column = 0
    best_cut = 0
    for column in range(columns):
        order = cell[column]
        _running_gains(rows, order, routed, routed.left_leaves, sums, left_gains)
        _running_gains(rows, order[::-1], routed, routed.right_leaves, sums, right_gains)
        for cut in range(1, size):
            gain = left_gains[cut - 1] + right_gains[size - cut - 1]
            if (
                gain > best_gain
                and rows.codes[column, order[cut - 1]] != rows.codes[column, order[cut]]
            ):
                best_gain = gain
                best_column = column
                best_cut = cut
    return best_column, best_cut


@kernel
def _running_gains(
    rows: Rows, order: Array, routed: Routed, labels: Array, sums: Array, gains: Array
) -> None:
    """Set `gains[k]` to a subtree's gain on the first k + 1 rows of `order`.

    `labels` gives each row's leaf, and `sums` is room to work in. The gain is −∞ while a leaf that
    some row has reached is too small.
    """
    weights = sums[0]
    totals = sums[1]
    counts = sums[2]
    leaf_gains = sums[3]
    for leaf in range(MAX_LEAVES):
        weights[leaf] = 0.0
        totals[leaf] = 0.0
        counts[leaf] = 0.0
        leaf_gains[leaf] = 0.0
    gain = 0.0
    reached = 0
    filled = 0
    for position, row in enumerate(order):
        coming = row_ahead(order, position)
        prefetch(routed.weights, coming)
        prefetch(routed.targets, coming)
        leaf = labels[row]
        weights[leaf] += routed.weights[row]
        totals[leaf] += routed.weights[row] * routed.targets[row]
        if counts[leaf] < rows.min_leaf:
            counts[leaf] += rows.moments[row, COUNT]
        if weights[leaf] > 0:
            leaf_gain = totals[leaf] ** 2 / weights[leaf]
            gain = (gain - leaf_gains[leaf]) + leaf_gain
            leaf_gains[leaf] = leaf_gain
        reached |= 1 << leaf
        if counts[leaf] >= rows.min_leaf:
            filled |= 1 << leaf
        gains[position] = gain if filled == reached else -np.inf
