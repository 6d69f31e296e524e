"""From a table to features and a target without gaps: what is dropped, filled or merged, and each feature's law."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.listing import listing
from rdbounds.data.cells import rows
from rdbounds.data.names import as_list, find_column
from rdbounds.data.outliers import median_of, wild_values
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import looks_numeric
from rdbounds.data.table import Table, read_table
from rdbounds.learners.smoother import MAX_FEATURES
from rdbounds.models.component import Component, PiecewiseLinear
from rdbounds.models.feature import Coding
from rdbounds.models.marginals import Levels
from rdbounds.models.model_file import histogram
from rdbounds.trees.tree import LEAF, Tree

MIN_ROWS = 30
MAX_TEXT_LEVELS = 100
MAX_NUMERIC_LEVELS = 256
MIN_ROWS_PER_LEVEL = 5
GAP, OTHER = "(missing)", "(other)"
_MAX_VALUE = 1e100
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index|key|row)$|^id[^a-z]|^unnamed|^level_\d)|[a-z](Id|ID)$")
_TIME_NAME = re.compile(r"(^|[^a-z])(year|quarter|month|week|day|hour|date|time|period|age)s?($|[^a-z])", re.IGNORECASE)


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


class _Unusable(Exception):
    """Why a column is dropped."""


def read_dataset(data: Any, target: str, *, keep: Iterable[str] = (), **options: Any) -> Dataset:
    """Read a path or a DataFrame with the `options` of `read_table`. Columns in `keep` are used as they are."""
    table = read_table(data, target=target, **options)
    frame, notes = table.frame, list(table.notes)
    target = find_column(frame.columns, target, "target")
    keep = {find_column(frame.columns, name, "keep") for name in as_list(keep)}
    y, reading = _target(table, target, target in keep, notes)
    if frame.shape[1] - 1 > MAX_FEATURES:
        raise InputError("the data", f"must have at most {MAX_FEATURES} features; got {frame.shape[1] - 1:,}")
    known, columns = ~np.isnan(y), []
    for name in frame.columns.drop(target):
        series = frame.pop(name) if known.all() else frame.pop(name)[known]
        try:
            if name in table.row_names and name not in keep:
                raise _Unusable("it has no name, so it is taken for an identifier of the rows (--keep keeps it)")
            if series.dtype != "category":
                columns.append(_numeric(series, table.readings[name], name in keep, notes))
            elif series.cat.ordered:
                columns.append(_ordered(series, table.readings[name], notes))
            else:
                columns.append(_text(series, table.readings[name], name in keep, name in table.declared, notes))
        except _Unusable as reason:
            notes.append(f"Dropped column {name!r}: {reason}.")
    if not columns:
        raise InputError("the data", f"must have a usable column besides {target!r}. {' '.join(notes[-3:])}".rstrip())
    return Dataset(columns, y[known], target, tuple(notes), reading, data, options, known)


class Prepared(NamedTuple):
    columns: list[Column]
    y: Array
    notes: list[str]


def prepare(frame: Any, target: str, keep: Collection[str]) -> Prepared:
    data = read_dataset(frame, target, keep=keep)
    return Prepared(data.columns, data.y, list(data.notes))


def _target(table: Table, name: str, keep: bool, notes: list[str]) -> tuple[Array, Reading]:
    series, reading = table.frame[name], table.readings[name]
    if reading.kind not in ("number", "yes/no"):
        held = listing(series.dropna().unique()[:3], name=repr) if reading.kind == "levels" else f"{reading.kind}s"
        raise InputError("target", f"must hold numbers, true/false or yes/no; column {name!r} holds {held:.100}")
    y = _floats(series)
    gaps = np.isnan(y)
    if gaps.any():
        notes.append(f"Dropped {rows(series.index[gaps])} with no finite value of {name!r}.")
    if (~gaps).sum() < MIN_ROWS:
        raise InputError(
            "the data", f"must have at least {MIN_ROWS} rows with a value of {name!r}; got {(~gaps).sum()}"
        )
    if not keep and len(wild := wild_values(*_distinct(y))):
        notes.append(_blank(y, wild, series, reading, "dropped"))
    known = y[~np.isnan(y)]
    if np.ptp(known) < 1 / _MAX_VALUE:
        raise InputError("target", f"must vary; column {name!r} is {known[0]:g} in every row")
    if reading.kind == "number" and np.isin(known, (0, 1)).all():
        return y, Reading("yes/no", ("0", "1"))
    return y, Reading(reading.kind, reading.labels, reading.unit)


def _floats(series: Any) -> Array:
    values = series.to_numpy(copy=True)
    values[np.isinf(values)] = np.nan
    huge = (values > _MAX_VALUE) | (values < -_MAX_VALUE)
    if huge.any():
        found = f"row {series.index[huge][0]} has {values[huge][0]:g}"
        raise InputError(f"column {series.name!r}", f"must stay below {_MAX_VALUE:g}; {found}")
    return values


def _distinct(values: Array) -> tuple[Array, Array]:
    """As `np.unique` with counts, without the gaps, and in half the time where no value repeats."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if (ordered[1:] > ordered[:-1]).all():
        return ordered, np.ones(len(ordered), dtype=int)
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    return ordered[starts], np.diff(starts, append=len(ordered))


def _blank(values: Array, wild: Array, series: Any, reading: Reading, outcome: str) -> str:
    """Turn the wild cells into gaps, in place, and say so."""
    cells = np.isin(values, wild)
    values[cells] = np.nan
    low, high = (reading.show(end(values), 6) for end in (np.nanmin, np.nanmax))
    return (
        f"Column {series.name!r}: {outcome} {rows(series.index[cells])} for holding "
        f"{listing(wild.tolist(), name=reading.show)}, far outside the other values, which run from {low} to {high} "
        "(--keep takes the column as it is)."
    )


def _numeric(series: Any, reading: Reading, keep: bool, notes: list[str]) -> Column:
    values, name = _floats(series), series.name
    gaps, (levels, counts) = np.isnan(values), _distinct(values)
    if len(levels) == 0:
        raise _Unusable("it has no values")
    # A box that is ticked or left blank, or yes, no and N/A: the gap is an answer of its own.
    if (len(levels) == 1 or reading.kind == "yes/no") and min(counts.max(), gaps.sum()) >= MIN_ROWS_PER_LEVEL:
        labels = series.where(~gaps).map({level: reading.show(level) for level in levels}).astype("category")
        return _text(labels, Reading(missing=reading.missing), keep, True, notes)
    if len(levels) == 1:
        raise _Unusable(f"it is always {reading.show(levels[0])}" + (" or missing" if gaps.any() else ""))
    if not keep and gaps.mean() > 0.5:
        raise _Unusable(f"{gaps.mean():.0%} of it is missing (--keep keeps it)")
    if not keep and reading.kind == "number" and not any(reading.unit) and _is_serial(name, levels, counts, len(gaps)):
        raise _Unusable("it looks like an identifier, with another whole number in every row (--keep keeps it)")
    if not keep and len(wild := wild_values(levels, counts)):
        notes.append(_blank(values, wild, series, reading, "put the median in"))
        levels, counts = _distinct(values)
        if reading.kind == "number":
            reading = replace(reading, missing=(*reading.missing, *map(repr, wild.tolist())))
    values[np.isnan(values)] = median = median_of(levels, counts)
    if reading.kind in ("date", "time"):
        scale = "dates, as days since 1970" if reading.kind == "date" else "times, as hours"
        notes.append(f"Column {name!r}: read as {scale}.")
    if gaps.any():
        shown = reading.show(median, 6)
        notes.append(f"Column {name!r}: put the median, {shown}, in {rows(series.index[gaps])} with no value.")
    return Column(name, values, reading=replace(reading, fill=median))


def _is_serial(name: str, levels: Array, counts: Array, n: int) -> bool:
    counter = levels[-1] - levels[0] < 1.5 * n and not _TIME_NAME.search(name)
    return bool((counter or _ID_NAME.search(name)) and counts.max() == 1 and (levels == np.round(levels)).all())


def _ordered(series: Any, reading: Reading, notes: list[str]) -> Column:
    """Levels in the user's order. One that no row holds counts as the next that some row does."""
    codes, declared = series.cat.codes.to_numpy(), list(series.cat.categories)
    gaps = codes < 0
    used = np.unique(codes[~gaps])
    if len(used) < 2:
        raise _Unusable(f"it is always {declared[used[0]]!r:.40}" if len(used) else "it has no values")
    position = np.searchsorted(used, np.arange(len(declared))).clip(max=len(used) - 1).astype(float)
    labels, values = tuple(declared[k] for k in used), position[codes]
    values[gaps] = median = float(np.quantile(values[~gaps], 0.5, method="lower"))
    if gaps.any():
        where = rows(series.index[gaps])
        notes.append(f"Column {series.name!r}: put the median, {labels[int(median)]!r}, in {where} with no value.")
    aliases = {declared[k]: float(position[k]) for k in np.setdiff1d(np.arange(len(declared)), used)}
    reading = replace(reading, labels=labels, aliases=aliases, fill=median, unseen=median)
    return Column(series.name, values, labels, True, reading)


def _text(series: Any, reading: Reading, keep: bool, declared: bool, notes: list[str]) -> Column:
    name, gaps = series.name, series.isna().to_numpy()
    if gaps.any():
        series = (series if GAP in series.cat.categories else series.cat.add_categories(GAP)).fillna(GAP)
    texts, codes = np.array(series.cat.categories, dtype=object), series.cat.codes.to_numpy()
    counts = np.bincount(codes, minlength=len(texts))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(order) == 1:
        raise _Unusable("it has no values" if gaps.all() else f"it is always {texts[order[0]]!r:.40}")
    common = min(MAX_TEXT_LEVELS - 1, int((counts >= MIN_ROWS_PER_LEVEL).sum()))
    rare = order[common:]
    sample = texts[rare[:: len(rare) // 200 + 1]]
    numeric = [text for text in sample if looks_numeric(text)]
    if not declared and 10 * counts[rare].sum() > len(codes) and 2 * len(numeric) > max(len(sample), 10):
        held = listing(list(dict.fromkeys([texts[order[0]], *numeric[:: len(numeric) // 3]])), name=repr)
        raise InputError(
            f"column {name!r}",
            f"looks numeric, but is not all numbers in one unit: it holds {held}; "
            "correct it, or pass --missing, --categorical or --drop",
        )
    if not keep and len(order) > len(codes) / 2:
        raise _Unusable(f"it looks like an identifier, with {len(order):,} different texts")
    if common == 0:
        raise _Unusable(f"none of its {len(order):,} texts occurs {MIN_ROWS_PER_LEVEL} times")
    if gaps.any():
        notes.append(f"Column {name!r}: gave the level {GAP!r} to {rows(series.index[gaps])}.")
    aliases: list[str] = []
    if len(rare) > 1:
        merged = listing(texts[rare].tolist(), name=lambda level: f"{level!r:.40}")
        notes.append(f"Column {name!r}: merged the rare levels {merged} into {OTHER!r}.")
        aliases, texts[rare] = texts[rare[:MAX_TEXT_LEVELS]].tolist(), OTHER
    labels = tuple(sorted(set(texts[order])))
    if len(labels) == 1:
        raise _Unusable("it has one level once the rare ones are merged")
    position = {label: float(k) for k, label in enumerate(labels)}
    unseen = position.get(OTHER, position[texts[order[0]]])
    values = np.array([position.get(text, unseen) for text in texts])[codes]
    reading = Reading(
        "levels",
        labels,
        missing=reading.missing,
        aliases=dict.fromkeys(aliases, unseen),
        fill=position.get(GAP, unseen),
        unseen=unseen,
    )
    return Column(name, values, labels, False, reading)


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
