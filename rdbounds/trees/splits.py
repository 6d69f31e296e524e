"""A binary partition into axis-aligned cells, stored with equal subtrees shared."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.data.reading import Reading
from rdbounds.features import Coding
from rdbounds.trees.skeleton import LEAF, Skeleton

MAX_LEAVES = 2**62
#: No value exceeds this threshold, and each exceeds its negative, so a split there parts the gaps from the values.
EVERY_VALUE = float(np.finfo(float).max)


class Evidence(NamedTuple):
    """For each leaf, the fitted table's rows in it, their mean target, and a 95% interval for that mean."""

    rows: Array
    mean: Array
    low: Array
    high: Array


class Splits(Skeleton):
    """What a `Tree` holds, and the checks on it. The tree's text and its file are made from this alone."""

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
        subsets: Mapping[int, Iterable[int]] | None = None,
        values: ArrayLike | None = None,
        readings: Mapping[int, Reading] | None = None,
        target: tuple[str, Reading] | None = None,
        gaps: Mapping[int, str] | None = None,
        evidence: Iterable[ArrayLike] | None = None,
    ) -> None:
        self.n_features = checks.whole("n_features", n_features, 1, checks.MAX_FEATURES)
        self.threshold = _column("threshold", threshold, float)
        self.feature = _column("feature", feature, np.int64)
        self.left, self.right = _column("left", left, np.int64), _column("right", right, np.int64)
        self.names, self.spans, self.codings = (
            dict(names or {}),
            dict(spans or {}),
            dict(codings or {}),
        )
        #: scikit-learn rounds rows to float32 before it compares them; `apply` then does the same.
        self.single_precision = single_precision
        self.subsets = {
            i: tuple(sorted(set(map(int, ranks)))) for i, ranks in (subsets or {}).items()
        }
        self.values = None if values is None else _column("values", values, float)
        #: How the cells of a fitted table became the values that the splits see, and what the leaves predict.
        self.readings, self.target = dict(readings or {}), target
        self.gaps = {
            i: checks.choice("gaps", side, ("left", "right")) for i, side in (gaps or {}).items()
        }
        self.evidence = None
        if evidence is not None:
            kinds = zip(Evidence._fields, evidence, (np.int64, float, float, float), strict=True)
            self.evidence = Evidence(*(_column(*kind) for kind in kinds))
        self._validate()

    def _validate(self) -> None:
        size = len(self.threshold)
        for name in ("feature", "left", "right"):
            if len(getattr(self, name)) != size:
                raise InputError(
                    name,
                    f"must have one entry per threshold ({size}); got {len(getattr(self, name))}",
                )
        outside = (self.feature < 0) | (self.feature >= self.n_features)
        if outside.any():
            raise InputError(
                "feature", f"must lie in 0…{self.n_features - 1}; got {self.feature[outside][0]}"
            )
        for name, child in (("left", self.left), ("right", self.right)):
            bad = (child != LEAF) & ((child <= np.arange(size)) | (child >= size))
            if bad.any():
                raise InputError(
                    name, f"must be -1 or a later split; split {np.argmax(bad)} has {child[bad][0]}"
                )
        orphans = np.setdiff1d(np.arange(1, size), np.concatenate([self.left, self.right]))
        if orphans.size:
            raise InputError(
                "left and right", f"must reach every split; nothing leads to split {orphans[0]}"
            )
        fractions = self.threshold[np.isin(self.feature, list(self.spans))]
        if ((fractions <= 0) | (fractions >= 1)).any():
            raise InputError(
                "threshold", "must lie strictly between 0 and 1 for a feature that has a span"
            )
        for name, column in (
            ("values", self.values),
            *(("evidence", column) for column in self.evidence or ()),
        ):
            if column is not None and len(column) != self.n_leaves:
                raise InputError(
                    name, f"must have one entry per leaf ({self.n_leaves:,}); got {len(column):,}"
                )
        if self.evidence and (
            self.values is None or self.n_leaves != size + 1 or self.evidence.rows.min() < 0
        ):
            raise InputError(
                "evidence", "must count rows, in a tree that has leaf values and shares no splits"
            )
        if not all(0 <= i < size for i in self.gaps):
            raise InputError(
                "gaps",
                f"must name splits, of which there are {size}; got {sorted(self.gaps)!r:.60}",
            )
        known = {j: set(coding.ranks) for j, coding in self.codings.items()}
        for i, ranks in self.subsets.items():
            if not (
                0 <= i < size and self.feature[i] in known and set(ranks) <= known[self.feature[i]]
            ):
                raise InputError(
                    "subsets",
                    f"must give ranks of levels, for splits on levels; split {i} has {ranks}",
                )
        if self.subsets and (self.n_leaves != size + 1 or self.spans):
            raise InputError("subsets", "must not be used in a tree with spans or shared splits")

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

    @cached_property
    def gaps_right(self) -> Array:
        """Whether each split sends a gap right: with the value that fills it, as learned, or where more rows went."""
        right = np.zeros(len(self.left), dtype=bool)
        if self.evidence:
            first, before = (
                np.zeros(len(right) + 1, dtype=int),
                np.append(0, np.cumsum(self.evidence.rows)),
            )
            for i, (left, other) in enumerate(
                zip(self.left.tolist(), self.right.tolist(), strict=True)
            ):
                start, middle = first[i], first[i] + self.leaf_counts[left]
                right[i] = before[start + self.leaf_counts[i]] + before[start] > 2 * before[middle]
                first[left], first[other] = start, middle
        for i, j in enumerate(self.feature.tolist() if self.readings or self.gaps else ()):
            if j in self.readings and (fill := self.readings[j].fill) is not None:
                right[i] = (
                    fill not in self.subsets[i] if i in self.subsets else fill > self.threshold[i]
                )
            elif i in self.gaps:
                right[i] = self.gaps[i] == "right"
        return right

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

    def ranks_left(self, i: int) -> set[int]:
        """The ranks of the levels that split i sends left."""
        ranks = self.codings[int(self.feature[i])].ranks
        return (
            set(self.subsets[i])
            if i in self.subsets
            else {rank for rank in ranks if rank <= self.threshold[i]}
        )

    def level_sets(self) -> dict[int, tuple[list[int], list[int]]]:
        """For each split on a feature that is cut by subsets, the ranks of the levels in its two children."""
        grouped = {int(self.feature[i]) for i in self.subsets}
        cells, found = {0: {j: set(self.codings[j].ranks) for j in grouped}}, {}
        for i, j in enumerate(self.feature.tolist() if grouped else ()):
            left = right = cell = cells.pop(i)
            if j in grouped:
                left, right = (
                    {**cell, j: cell[j] & self.ranks_left(i)},
                    {**cell, j: cell[j] - self.ranks_left(i)},
                )
                found[i] = sorted(left[j]), sorted(right[j])
            cells[int(self.left[i])], cells[int(self.right[i])] = left, right
        return found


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
