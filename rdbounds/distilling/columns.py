"""A table as `fit` sees it: features with their estimated laws, a target, and trees on them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds.data.cleaning import Unusable, clean_feature, clean_target
from rdbounds.data.names import as_list, find_column
from rdbounds.data.reading import Reading
from rdbounds.data.table import read_table
from rdbounds.features.component import Component, PiecewiseLinear
from rdbounds.features.feature import Coding
from rdbounds.features.marginals import Levels
from rdbounds.learners.smoother import MAX_FEATURES
from rdbounds.models.model_file import histogram
from rdbounds.trees.tree import LEAF, Tree

MAX_NUMERIC_LEVELS = 256


@dataclass(frozen=True)
class Column:
    """A feature. Text is coded by position in `labels`, and only text can be unordered."""

    name: str
    values: Array
    labels: tuple[str, ...] | None = None
    ordered: bool = True
    reading: Reading = field(default_factory=Reading)

    def component(self, knots: Array, effects: Array) -> Component:
        """The broken line through these points, on the law that the column's values suggest."""
        levels, counts = np.unique(self.values, return_counts=True)
        if self.labels is None and len(levels) > np.clip(len(self.values) / 20, 6, MAX_NUMERIC_LEVELS):
            return Component(PiecewiseLinear(knots, effects), _continuous_law(levels, counts), self.name)
        law = Levels(self.labels or levels, counts / counts.sum(), ordered=self.ordered)
        return Component(np.interp(levels, knots, effects), law, self.name)

    def shortened(self, threshold: float) -> float:
        """A threshold with few digits that parts the rows in the same way."""
        low = np.max(self.values, where=self.values <= threshold, initial=-np.inf)
        high = np.min(self.values, where=self.values > threshold, initial=np.inf)
        return next((short for short in self.reading.roundings(threshold) if low <= short < high), threshold)


@dataclass(frozen=True)
class Dataset:
    """The features and the target, on the rows that have a target."""

    columns: list[Column]
    y: Array
    target: str
    notes: tuple[str, ...]
    target_reading: Reading
    #: What was read and how, and which of its rows were kept.
    source: Any
    options: dict[str, Any]
    kept: Array

    @property
    def binary(self) -> bool:
        return self.target_reading.kind == "yes/no"

    def frame(self) -> Any:
        """The user's own columns on the kept rows, less the target, the names of the rows and what `drop` names."""
        table = read_table(self.source, target=self.target, **self.options)
        names = [name for name in table.frame.columns if name != self.target and name not in table.row_names]
        if not isinstance(self.source, str | os.PathLike):
            frame = self.source.loc[:, [str(name) in names for name in self.source.columns]]
            return frame.iloc[self.kept].reset_index(drop=True)
        frame = table.frame[names].iloc[self.kept].reset_index(drop=True)
        return frame.astype({name: object for name in names if table.readings[name].kind == "levels"})

    def tree(
        self,
        feature: ArrayLike,
        threshold: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        value: ArrayLike,
        subsets: Mapping[int, Iterable[int]] | None = None,
    ) -> Tree:
        """A tree that predicts from raw rows. The arrays have an entry per node, with `left` −1 at the leaves.

        Node 0 is the root. A split compares a column's `values` with its threshold, unless `subsets` gives the
        positions of the levels that it sends left.
        """
        feature, threshold, left, right, value = map(np.asarray, (feature, threshold, left, right, value))
        splits: list[int] = []
        leaves, waiting = [], [0]
        while waiting:
            node = waiting.pop()
            if left[node] == LEAF:
                leaves.append(node)
            else:
                splits.append(node)
                waiting += [int(right[node]), int(left[node])]
        number = np.full(len(left), LEAF)
        number[splits] = np.arange(len(splits))
        cuts, groups, subsets = np.zeros(len(splits)), {}, subsets or {}
        for i, node in enumerate(splits):
            column = self.columns[feature[node]]
            if column.ordered:
                cuts[i] = column.shortened(float(threshold[node]))
            else:
                groups[i] = subsets[node] if node in subsets else range(int(threshold[node]) + 1)
        labelled = {j: column.labels for j, column in enumerate(self.columns) if column.labels}
        return Tree(
            feature[splits],
            cuts,
            number[left[splits]],
            number[right[splits]],
            n_features=len(self.columns),
            names={j: column.name for j, column in enumerate(self.columns)},
            codings={j: Coding(labels, tuple(range(len(labels)))) for j, labels in labelled.items()},
            subsets=groups,
            values=value[leaves],
            readings={j: column.reading for j, column in enumerate(self.columns)},
            target=(self.target, self.target_reading),
        )


def read_dataset(data: Any, target: str, *, keep: Iterable[str] = (), **options: Any) -> Dataset:
    """Read a path or a DataFrame with the `options` of `read_table`. Columns in `keep` are used as they are."""
    table = read_table(data, target=target, **options)
    frame, notes = table.frame, list(table.notes)
    target = find_column(frame.columns, target, "target")
    keep = {find_column(frame.columns, name, "keep") for name in as_list(keep)}
    y, reading = clean_target(table, target, target in keep, notes)
    if frame.shape[1] - 1 > MAX_FEATURES:
        raise InputError("the data", f"must have at most {MAX_FEATURES} features; got {frame.shape[1] - 1:,}")
    known, columns = ~np.isnan(y), []
    for name in frame.columns.drop(target):
        series = frame.pop(name) if known.all() else frame.pop(name)[known]
        try:
            values, read = clean_feature(series, table, name in keep, notes)
        except Unusable as reason:
            notes.append(f"Dropped column {name!r}: {reason}.")
        else:
            ordered = series.cat.ordered if series.dtype == "category" else read.kind != "levels"
            columns.append(Column(name, values, read.labels if read.kind == "levels" else None, bool(ordered), read))
    if not columns:
        raise InputError("the data", f"must have a usable column besides {target!r}. {' '.join(notes[-3:])}".rstrip())
    return Dataset(columns, y[known], target, tuple(notes), reading, data, options, known)


def _continuous_law(levels: Array, counts: Array) -> Any:
    """A histogram on 64 quantiles, with finer ones in the tails and a very narrow bin for each common value."""
    last = np.cumsum(counts) - 1
    tail = np.round(2 ** np.arange(0, np.log2(last[-1] / 64), 0.5))
    common = counts > max(2, last[-1] / 64)
    first = last - counts + 1
    around = [first[common] - 1, first[common], last[common], last[common] + 1]
    ranks = np.concatenate([np.linspace(0, last[-1], 65).round(), tail, last[-1] - tail, *around])
    ranks = np.unique(ranks.clip(0, last[-1]))
    edges = levels[np.searchsorted(last, ranks)]
    needed = np.concatenate([[True], edges[2:] > edges[:-2], [True]])
    ranks, edges = ranks[needed], edges[needed]
    sliver = 1e-3 * np.diff(np.unique(edges)).min()
    for i in range(1, len(edges)):
        if edges[i] <= edges[i - 1]:
            edges[i] = max(edges[i - 1] + sliver, np.nextafter(edges[i - 1], np.inf))
    return histogram(edges, np.diff(ranks) / last[-1])
