"""A binary partition into axis-aligned cells, stored with equal subtrees shared.

`Tree` explains spans, codings, ranks, subsets and readings.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.data.reading import Reading
from rdbounds.features import Coding
from rdbounds.trees.skeleton import LEAF, Skeleton

MAX_LEAVES = 2**62
#: No value exceeds this threshold, and every value exceeds its negative. So a split at either one
#: parts the gaps from the values.
EVERY_VALUE = float(np.finfo(float).max)


class Evidence(NamedTuple):
    """For each leaf: its rows in the fitted table, their mean target, and a 95% interval for it."""

    rows: Array
    mean: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Origin:
    """How a tree was fitted: by which release, with which seed, and on how many rows.

    `rmse` is its cross-validated error, with an interval from `rmse_low` to `rmse_high`. All three
    are None for an estimator's tree, which is not cross-validated.
    """

    release: str
    seed: int
    rows: int
    rmse: float | None = None
    rmse_low: float | None = None
    rmse_high: float | None = None


class Splits(Skeleton):
    """What a `Tree` holds, and the checks on it. `Tree` describes the arguments.

    The tree's rules, its SQL and its file are made from this alone.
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
        subsets: Mapping[int, Iterable[int]] | None = None,
        values: ArrayLike | None = None,
        readings: Mapping[int, Reading] | None = None,
        target: tuple[str, Reading] | None = None,
        gaps: Mapping[int, str] | None = None,
        evidence: Iterable[ArrayLike] | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.n_features = checks.whole("n_features", n_features, 1, checks.MAX_FEATURES)
        self.threshold = _frozen_floats("threshold", threshold)
        self.feature = _frozen_integers("feature", feature)
        self.left = _frozen_integers("left", left)
        self.right = _frozen_integers("right", right)
        self.names = dict(names or {})
        self.spans = dict(spans or {})
        self.codings = dict(codings or {})
        self.single_precision = single_precision
        self.subsets = {
            i: tuple(sorted(set(map(int, ranks)))) for i, ranks in (subsets or {}).items()
        }
        self.values = None if values is None else _frozen_floats("values", values)
        self.readings = dict(readings or {})
        self.target = target
        self.gaps = {
            i: checks.choice("gaps", side, ("left", "right")) for i, side in (gaps or {}).items()
        }
        self.evidence = None if evidence is None else _frozen_evidence(evidence)
        self.origin = origin
        self._check_shape()
        self._check_tests()
        self._check_leaves()

    def _check_shape(self) -> None:
        """Check that each split leads to later ones or to leaves, and that each is reached."""
        n_splits = len(self.threshold)
        for name in ("feature", "left", "right"):
            length = len(getattr(self, name))
            if length != n_splits:
                complaint = f"must have one entry per threshold ({n_splits}); got {length}"
                raise InputError(name, complaint)
        for name, child in (("left", self.left), ("right", self.right)):
            is_later = (np.arange(n_splits) < child) & (child < n_splits)
            is_bad = (child != LEAF) & ~is_later
            if is_bad.any():
                i = np.argmax(is_bad)
                raise InputError(name, f"must be -1 or a later split; split {i} has {child[i]}")
        orphans = np.setdiff1d(np.arange(1, n_splits), np.concatenate([self.left, self.right]))
        if orphans.size:
            raise InputError(
                "left and right", f"must reach every split; nothing leads to split {orphans[0]}"
            )

    def _check_tests(self) -> None:
        """Check what the splits ask of a row: their features, thresholds, gaps and subsets."""
        n_splits = len(self.threshold)
        unknown = self.feature[(self.feature < 0) | (self.feature >= self.n_features)]
        if unknown.size:
            raise InputError("feature", f"must lie in 0…{self.n_features - 1}; got {unknown[0]}")
        fractions = self.threshold[np.isin(self.feature, list(self.spans))]
        if ((fractions <= 0) | (fractions >= 1)).any():
            raise InputError(
                "threshold", "must lie strictly between 0 and 1 for a feature that has a span"
            )
        if not all(0 <= i < n_splits for i in self.gaps):
            raise InputError(
                "gaps",
                f"must name splits, of which there are {n_splits}; got {sorted(self.gaps)!r:.60}",
            )
        ranks_of = {j: set(coding.ranks) for j, coding in self.codings.items()}
        for i, ranks in self.subsets.items():
            is_on_levels = 0 <= i < n_splits and self.feature[i] in ranks_of
            if not is_on_levels or not set(ranks) <= ranks_of[self.feature[i]]:
                raise InputError(
                    "subsets",
                    f"must give ranks of levels, for splits on levels; split {i} has {ranks}",
                )
        if self.subsets and (self._shares_splits or self.spans):
            raise InputError("subsets", "must not be used in a tree with spans or shared splits")

    def _check_leaves(self) -> None:
        """Check the leaves' values and evidence."""
        if self.values is not None:
            self._check_one_per_leaf("values", self.values)
        if self.evidence is None:
            return
        for column in self.evidence:
            self._check_one_per_leaf("evidence", column)
        if self.values is None or self._shares_splits or self.evidence.rows.min() < 0:
            raise InputError(
                "evidence", "must count rows, in a tree that has leaf values and shares no splits"
            )

    def _check_one_per_leaf(self, name: str, column: Array) -> None:
        if len(column) != self.n_leaves:
            raise InputError(
                name, f"must have one entry per leaf ({self.n_leaves:,}); got {len(column):,}"
            )

    @property
    def _shares_splits(self) -> bool:
        return self.n_leaves != len(self.threshold) + 1

    @cached_property
    def leaf_counts(self) -> Array:
        """The number of leaves under each split. An extra last entry of 1 is for `LEAF`."""
        left = self.left.tolist()
        right = self.right.tolist()
        counts = [1] * (len(left) + 1)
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
        ends = np.cumsum(np.bincount(depths))
        return np.split(np.argsort(depths, kind="stable"), ends)[:-1]

    @cached_property
    def gaps_right(self) -> Array:
        """Whether each split sends a gap to the right.

        If the column has a value that fills its gaps, they go with that value. Otherwise they go to
        the side that the split learned for them or, failing that, to the side with more rows.
        """
        goes_right = self._more_rows_right()
        for i, side in self.gaps.items():
            goes_right[i] = side == "right"
        for j, reading in self.readings.items():
            if reading.fill is None:
                continue
            for i in np.flatnonzero(self.feature == j).tolist():
                if i in self.subsets:
                    goes_right[i] = reading.fill not in self.subsets[i]
                else:
                    goes_right[i] = reading.fill > self.threshold[i]
        return goes_right

    def _more_rows_right(self) -> Array:
        """Whether each split sent more fitted rows right than left. Without evidence, none did."""
        more_right = np.zeros(len(self.left), dtype=bool)
        if self.evidence is None:
            return more_right
        rows_before = np.append(0, np.cumsum(self.evidence.rows))
        first_leaf = np.zeros(len(self.left) + 1, dtype=int)
        for i, (left, right) in enumerate(zip(self.left, self.right, strict=True)):
            start = first_leaf[i]
            middle = start + self.leaf_counts[left]
            stop = start + self.leaf_counts[i]
            rows_left = rows_before[middle] - rows_before[start]
            rows_right = rows_before[stop] - rows_before[middle]
            more_right[i] = rows_right > rows_left
            first_leaf[left] = start
            first_leaf[right] = middle
        return more_right

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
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
        """The name of feature j, which by default is one of x1, x2, …"""
        return self.names.get(j, f"x{j + 1}")

    def ranks_left(self, i: int) -> set[int]:
        """The ranks of the levels that split i sends left."""
        if i in self.subsets:
            return set(self.subsets[i])
        ranks = self.codings[int(self.feature[i])].ranks
        return {rank for rank in ranks if rank <= self.threshold[i]}

    def level_sets(self) -> dict[int, tuple[list[int], list[int]]]:
        """For each split on a feature that is cut by subsets, the ranks that reach each child."""
        subset_features = {int(self.feature[i]) for i in self.subsets}
        if not subset_features:
            return {}
        ranks_reaching = {0: {j: set(self.codings[j].ranks) for j in subset_features}}
        sides = {}
        for i, j in enumerate(self.feature.tolist()):
            cell = ranks_reaching.pop(i)
            left_cell = right_cell = cell
            if j in subset_features:
                left_cell = {**cell, j: cell[j] & self.ranks_left(i)}
                right_cell = {**cell, j: cell[j] - self.ranks_left(i)}
                sides[i] = (sorted(left_cell[j]), sorted(right_cell[j]))
            ranks_reaching[int(self.left[i])] = left_cell
            ranks_reaching[int(self.right[i])] = right_cell
        return sides


def _frozen_floats(name: str, values: ArrayLike) -> Array:
    """A read-only copy of an argument that must be a flat list of finite numbers."""
    try:
        floats = np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(name, f"must be a list of numbers; {error}") from None
    if floats.ndim != 1 or not np.isfinite(floats).all():
        raise InputError(name, "must be a flat list of finite numbers")
    floats.flags.writeable = False
    return floats


def _frozen_integers(name: str, values: ArrayLike) -> Array:
    """A read-only copy of an argument that must be a flat list of whole numbers."""
    floats = _frozen_floats(name, values)
    if ((floats != np.round(floats)) | (np.abs(floats) > 2**53)).any():
        raise InputError(name, "must be a list of whole numbers below 2^53")
    integers = floats.astype(np.int64)
    integers.flags.writeable = False
    return integers


def _frozen_evidence(columns: Iterable[ArrayLike]) -> Evidence:
    rows, mean, low, high = columns
    return Evidence(
        _frozen_integers("rows", rows),
        _frozen_floats("mean", mean),
        _frozen_floats("low", low),
        _frozen_floats("high", high),
    )
