"""A binary partition into axis-aligned cells, stored with equal subtrees shared."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.files import PathLike
from rdbounds.models.feature import Coding

LEAF = -1
MAX_LEAVES = 2**62


class Tree:
    """A regression tree's partition, without leaf values.

    Split i sends a row to `left[i]` if its value of `feature[i]` is at most `threshold[i]`, else to `right[i]`.
    A child is the number of a later split, or −1 for a leaf. Split 0 is the root; a tree with no splits has one leaf.
    Several splits may share a child, so a few hundred splits can describe a billion leaves.

    For a feature in `spans`, a threshold is a fraction of the cell's current interval, which starts as that span.
    For a feature in `codings`, it is compared with the rank of the row's level.
    """

    def __init__(
        self,
        feature: ArrayLike,
        threshold: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        *,
        n_features: int,
        names: Mapping[int, str] | None = None,
        spans: Mapping[int, tuple[float, float]] | None = None,
        codings: Mapping[int, Coding] | None = None,
        single_precision: bool = False,
    ) -> None:
        self.n_features = checks.whole("n_features", n_features, 1, checks.MAX_FEATURES)
        self.threshold = _column("threshold", threshold, float)
        self.feature, self.left, self.right = (
            _column(name, values, np.int64) for name, values in (("feature", feature), ("left", left), ("right", right))
        )
        self.names, self.spans, self.codings = dict(names or {}), dict(spans or {}), dict(codings or {})
        #: scikit-learn rounds rows to float32 before it compares them; `apply` then does the same.
        self.single_precision = single_precision
        self._validate()

    def _validate(self) -> None:
        size = len(self.threshold)
        for name in ("feature", "left", "right"):
            if len(getattr(self, name)) != size:
                raise InputError(name, f"must have one entry per threshold ({size}); got {len(getattr(self, name))}")
        outside = (self.feature < 0) | (self.feature >= self.n_features)
        if outside.any():
            raise InputError("feature", f"must lie in 0…{self.n_features - 1}; got {self.feature[outside][0]}")
        for name, child in (("left", self.left), ("right", self.right)):
            bad = (child != LEAF) & ((child <= np.arange(size)) | (child >= size))
            if bad.any():
                raise InputError(name, f"must be -1 or a later split; split {np.argmax(bad)} has {child[bad][0]}")
        orphans = 1 + np.flatnonzero(
            np.bincount(np.concatenate([self.left, self.right]) + 1, minlength=size + 1)[2:] == 0
        )
        if orphans.size:
            raise InputError("left and right", f"must reach every split; nothing leads to split {orphans[0]}")
        fractions = self.threshold[np.isin(self.feature, list(self.spans))]
        if ((fractions <= 0) | (fractions >= 1)).any():
            raise InputError("threshold", "must lie strictly between 0 and 1 for a feature that has a span")

    @cached_property
    def leaf_counts(self) -> Array:
        """The number of leaves under each split. The extra last entry is 1, so that index −1 counts a leaf."""
        counts = [1] * (len(self.left) + 1)
        left, right = self.left.tolist(), self.right.tolist()
        for i in reversed(range(len(left))):
            counts[i] = counts[left[i]] + counts[right[i]]
            if counts[i] > MAX_LEAVES:
                raise InputError("tree", f"must have at most {MAX_LEAVES:.3g} leaves")
        return np.array(counts, dtype=np.int64)

    @cached_property
    def layers(self) -> list[Array]:
        """The splits, grouped so that each comes in a later group than all its parents."""
        depth = [0] * (len(self.left) + 1)
        for i, children in enumerate(zip(self.left.tolist(), self.right.tolist(), strict=True)):
            for child in children:
                depth[child] = max(depth[child], depth[i] + 1)
        depths = np.array(depth[:-1], dtype=int)
        return np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths)))[:-1]

    @property
    def n_leaves(self) -> int:
        return int(self.leaf_counts[0])

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        return len(self.layers)

    @property
    def features(self) -> tuple[int, ...]:
        """The features that the tree splits on, counted from 0."""
        return tuple(np.unique(self.feature).tolist())

    def name(self, j: int) -> str:
        return self.names.get(j, f"x{j + 1}")

    def apply(self, X: ArrayLike) -> Array:
        """The leaf of each row of X, numbered from 0 to n_leaves − 1, left to right."""
        rows = np.asarray(X, dtype=object if self.codings else None)
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise InputError("X", f"must have one column per feature ({self.n_features}); got shape {rows.shape}")
        used, column = np.unique(self.feature, return_inverse=True)
        values = np.empty((len(rows), len(used)))
        for k, j in enumerate(used.tolist()):
            values[:, k] = self._coordinates(j, rows[:, j])
        relative = np.isin(self.feature, list(self.spans))
        leaves = np.zeros(len(rows), dtype=np.int64)
        row = np.arange(len(rows) if len(used) else 0)
        node = np.zeros(len(row), dtype=np.int64)
        while row.size:
            x, cut = values[row, column[node]], self.threshold[node]
            right = x > cut
            leaves[row[right]] += self.leaf_counts[self.left[node[right]]]
            zoom = relative[node]
            start, width = np.where(right, cut, 0)[zoom], np.where(right, 1 - cut, cut)[zoom]
            values[row[zoom], column[node[zoom]]] = (x[zoom] - start) / width
            node = np.where(right, self.right[node], self.left[node])
            row, node = row[node != LEAF], node[node != LEAF]
        return leaves

    def _coordinates(self, j: int, column: Array) -> Array:
        """A column as the thresholds see it."""
        if j in self.codings:
            labels, ranks = self.codings[j]
            rank: dict[Any, int] = dict(enumerate(ranks)) if isinstance(labels[0], str) else {}
            rank.update(zip(labels, ranks, strict=True))
            try:
                return np.array([rank[value] for value in column.tolist()], dtype=float)
            except KeyError as error:
                raise InputError("X", f"holds {error.args[0]!r}, which is not a level of {self.name(j)}") from None
        try:
            x = column.astype(np.float32 if self.single_precision else float).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError("X", f"must hold numbers for {self.name(j)}; {error}") from None
        if np.isnan(x).any():
            raise InputError("X", f"must not hold NaN; row {np.argmax(np.isnan(x))} does for {self.name(j)}")
        if j in self.spans:
            low, high = self.spans[j]
            return np.clip((x - low) / (high - low), 0, 1)
        return x

    def with_splits(self, feature: Array, threshold: Array, left: Array, right: Array, **changes: Any) -> "Tree":
        """A tree on the same features with other splits."""
        settings = {key: getattr(self, key) for key in ("n_features", "names", "spans", "codings", "single_precision")}
        return Tree(feature, threshold, left, right, **{**settings, **changes})

    def rules(self, max_depth: int = 3, names: Sequence[str] | None = None) -> str:
        """The top levels as indented rules."""
        from rdbounds.trees.rules import rules

        return rules(self, checks.whole("max_depth", max_depth, 0, 200), names)

    def save(self, path: PathLike) -> None:
        """Write the tree as versioned JSON."""
        from rdbounds.trees.tree_file import save

        save(self, path)

    @staticmethod
    def load(path: PathLike) -> "Tree":
        """Read a tree that `save` wrote."""
        from rdbounds.trees.tree_file import load

        return load(path)

    @staticmethod
    def from_sklearn(fitted: Any) -> "Tree":
        """The partition of a fitted scikit-learn tree."""
        structure = getattr(fitted, "tree_", None)
        if structure is None:
            raise InputError(
                "fitted", f"must be one fitted scikit-learn tree; got {type(fitted).__name__} without tree_"
            )
        split = structure.children_left >= 0
        number = np.where(split, np.cumsum(split) - 1, LEAF)
        return Tree(
            structure.feature[split],
            # scikit-learn isolates missing values with an infinite threshold.
            np.minimum(structure.threshold[split], np.finfo(float).max),
            number[structure.children_left[split]],
            number[structure.children_right[split]],
            n_features=structure.n_features,
            names=dict(enumerate(map(str, getattr(fitted, "feature_names_in_", ())))),
            single_precision=True,
        )

    def __repr__(self) -> str:
        return (
            f"Tree({self.n_leaves:,} leaves, depth {self.depth}, on {len(self.features)} of {self.n_features} features)"
        )


def _column(name: str, values: ArrayLike, kind: type) -> Array:
    try:
        given = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(name, f"must be a list of numbers; {error}") from None
    if given.ndim != 1 or not np.isfinite(given).all():
        raise InputError(name, "must be a flat list of finite numbers")
    if kind is not float and ((given != np.round(given)) | (np.abs(given) > 2**53)).any():
        raise InputError(name, "must be a list of whole numbers below 2^53")
    result: Array = given.astype(kind)
    result.flags.writeable = False
    return result
