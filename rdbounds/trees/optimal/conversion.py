"""From a sketch on the table's codes to a `Tree` on the user's values, and back."""

from dataclasses import dataclass, field

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Coding
from rdbounds.trees.optimal.sketch import Sketch
from rdbounds.trees.optimal.table import ORDERED, Table
from rdbounds.trees.skeleton import LEAF
from rdbounds.trees.splits import EVERY_VALUE
from rdbounds.trees.tree import Tree


@dataclass
class TreeWriter:
    """Collects the splits of a `Tree`, each before those below it."""

    table: Table
    X: Array
    unordered: Array
    feature: list[int] = field(default_factory=list)
    threshold: list[float] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    right: list[int] = field(default_factory=list)
    subsets: dict[int, list[int]] = field(default_factory=dict)
    gaps: dict[int, str] = field(default_factory=dict)

    def add(self, sketch: Sketch | None, members: Array) -> int:
        """Add a subtree with the rows that reach it, and return the number of its first split.

        Gaps and levels that none of those rows has are sent to the heavier side.
        """
        if sketch is None:
            return LEAF
        number = len(self.feature)
        feature = int(self.table.features[sketch.column])
        goes_left = sketch.goes_left(self.table.rows, members)
        values = self.X[self.table.originals[members], feature]
        weights = self.table.weights[members]
        left_is_heavier = weights[goes_left].sum() >= weights[~goes_left].sum()
        threshold = 0.0
        if not self.unordered[feature]:
            threshold = _threshold(values[goes_left], values[~goes_left])
            gap = np.isnan(values)
            if np.isnan(self.X[:, feature]).any():
                gaps_left = goes_left[gap].any() if gap.any() else left_is_heavier
                self.gaps[number] = "left" if gaps_left else "right"
        elif left_is_heavier:
            self.subsets[number] = np.setdiff1d(self._levels(feature), values[~goes_left]).tolist()
        else:
            self.subsets[number] = np.unique(values[goes_left]).tolist()

        self.feature.append(feature)
        self.threshold.append(threshold)
        self.left.append(LEAF)
        self.right.append(LEAF)
        self.left[number] = self.add(sketch.left, members[goes_left])
        self.right[number] = self.add(sketch.right, members[~goes_left])
        return number

    def tree(self, values: Array | None = None) -> Tree:
        """The tree of the splits so far. A level's label and its rank are both its code."""
        codings = {}
        for feature in np.flatnonzero(self.unordered).tolist():
            levels = tuple(self._levels(feature))
            codings[feature] = Coding(levels, levels)
        return Tree(
            self.feature,
            self.threshold,
            self.left,
            self.right,
            n_features=self.X.shape[1],
            codings=codings,
            subsets=self.subsets,
            gaps=self.gaps,
            values=values,
        )

    def _levels(self, feature: int) -> range:
        return range(int(self.X[:, feature].max()) + 1)


def _threshold(left_values: Array, right_values: Array) -> float:
    """The threshold midway between two sides, or beyond every value if one side has only gaps."""
    below = float(np.fmax.reduce(left_values))
    above = float(np.fmin.reduce(right_values))
    if np.isnan(below):
        return -EVERY_VALUE
    if np.isnan(above):
        return EVERY_VALUE
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


def sketch_of(tree: Tree, table: Table, X: Array, members: Array, split: int = 0) -> Sketch | None:
    """The sketch that parts some rows as a tree does from one of its splits down."""
    if split == LEAF or tree.n_leaves == 1:
        return None
    feature = int(tree.feature[split])
    values = X[table.originals[members], feature]
    if split in tree.subsets:
        goes_left = np.isin(values, tree.subsets[split])
    else:
        goes_left = values <= tree.threshold[split]
    goes_left[np.isnan(values)] = not tree.gaps_right[split]
    if goes_left.all():
        return sketch_of(tree, table, X, members, tree.left[split])
    if not goes_left.any():
        return sketch_of(tree, table, X, members, tree.right[split])

    left = sketch_of(tree, table, X, members[goes_left], tree.left[split])
    right = sketch_of(tree, table, X, members[~goes_left], tree.right[split])
    for column in np.flatnonzero(table.features == feature).tolist():
        left_codes = table.rows.codes[column, members[goes_left]]
        right_codes = table.rows.codes[column, members[~goes_left]]
        if table.rows.kinds[column] != ORDERED:
            return Sketch(column, tuple(np.unique(left_codes).tolist()), left, right)
        if left_codes.max() < right_codes.min():
            return Sketch(column, int(left_codes.max()), left, right)
        if right_codes.max() < left_codes.min():
            return Sketch(column, int(right_codes.max()), right, left)
    raise InputError("start", f"groups the values of column {feature}, which is ordered")
