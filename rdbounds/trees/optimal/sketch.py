"""A tree as the search holds it: nested splits on the table's codes, with None for a leaf."""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.compiling import entry_point
from rdbounds.trees.optimal.table import COUNT, EPSILON, FEW_LEVELS, Rows, Table

#: A split is useless if it lowers its rows' error by less than this share.
USELESS = 1e-12


class Sketch(NamedTuple):
    """A split and its subtrees. `rule` is the last code that goes left, or all that do."""

    column: int
    rule: int | tuple[int, ...]
    left: "Sketch | None" = None
    right: "Sketch | None" = None

    def goes_left(self, rows: Rows, members: Array) -> Array:
        """Whether each of some rows goes left."""
        codes = rows.codes[self.column].take(members)
        if isinstance(self.rule, int):
            return codes <= self.rule
        chosen = np.zeros(max(self.rule, default=0) + 2, dtype=bool)
        chosen[list(self.rule)] = True
        return chosen.take(codes, mode="clip")


def split_of(rows: Rows, column: int, rule: int) -> Sketch:
    """The split that a number stands for: a bit for each of a few levels, or else the last code."""
    if rows.kinds[column] != FEW_LEVELS:
        return Sketch(column, rule)
    return Sketch(column, tuple(code for code in range(rule.bit_length()) if rule >> code & 1))


def leaves(sketch: Sketch | None, rows: Rows, members: Array) -> Array:
    """A label for each row's leaf: the turns on its path as bits, from the lowest."""
    if sketch is None:
        return np.zeros(len(members), dtype=np.uint8)
    goes_left = sketch.goes_left(rows, members)
    if sketch.left is None and sketch.right is None:
        return (~goes_left).view(np.uint8)
    left = 2 * leaves(sketch.left, rows, members)
    right = 2 * leaves(sketch.right, rows, members) + 1
    return np.where(goes_left, left, right)


def error_of(sketch: Sketch | None, table: Table, members: Array) -> float:
    """The squared error on some rows. It is infinite if a leaf that they reach is too small."""
    labels = leaves(sketch, table.rows, members)
    return float(_error(table.rows, table.weights, table.targets, members, labels))


@entry_point
def _error(rows: Rows, weights: Array, targets: Array, members: Array, labels: Array) -> float:
    """The weighted squared error of rows in the leaves `labels`, or ∞ if a leaf is too small.

    Squares are summed about each leaf's running mean, which loses no digits to a large mean.
    """
    leaf_weights = np.zeros(16)
    means = np.zeros(16)
    counts = np.zeros(16)
    error = 0.0
    for position, row in enumerate(members):
        leaf = labels[position]
        counts[leaf] += rows.moments[row, COUNT]
        if weights[row] > 0:
            earlier = leaf_weights[leaf]
            leaf_weights[leaf] += weights[row]
            share = weights[row] / leaf_weights[leaf]
            deviation = targets[row] - means[leaf]
            means[leaf] += share * deviation
            error += earlier * share * deviation**2
    for leaf in labels:
        if counts[leaf] < rows.min_leaf:
            return np.inf
    return error


def pruned(sketch: Sketch | None, table: Table, members: Array) -> Sketch | None:
    """The tree without splits that leave a leaf too small, or that one subtree can do without."""
    if sketch is None:
        return None
    goes_left = sketch.goes_left(table.rows, members)
    if not table.weights[members[goes_left]].any():
        return pruned(sketch.right, table, members)
    if not table.weights[members[~goes_left]].any():
        return pruned(sketch.left, table, members)
    left = pruned(sketch.left, table, members[goes_left])
    right = pruned(sketch.right, table, members[~goes_left])
    sketch = sketch._replace(left=left, right=right)

    rounding = (4 * EPSILON) ** 2 * np.sum(table.weights[members] * table.targets[members] ** 2)
    no_worse = error_of(sketch, table, members) * (1 + USELESS) + rounding
    for subtree in dict.fromkeys([left, right]):
        if error_of(subtree, table, members) <= no_worse:
            return pruned(subtree, table, members)
    return sketch
