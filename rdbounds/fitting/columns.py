"""From a table's columns to features: what is dropped, filled or merged, and each feature's estimated law."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.listing import listing
from rdbounds.learners.smoother import MAX_FEATURES
from rdbounds.models.component import Component, PiecewiseLinear
from rdbounds.models.marginals import Levels
from rdbounds.models.model_file import histogram

MIN_ROWS = 30
MAX_TEXT_LEVELS = 100
MAX_NUMERIC_LEVELS = 256
MIN_ROWS_PER_LEVEL = 5
_MAX_VALUE = 1e100
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index|key|row)$|^id[^a-z]|^unnamed)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Column:
    """A feature. Text is coded by position in `labels`."""

    name: str
    values: Array
    labels: tuple[str, ...] | None = None

    def component(self, knots: Array, effects: Array) -> Component:
        """The broken line through these points, on the law that the column's values suggest."""
        levels, counts = np.unique(self.values, return_counts=True)
        if self.labels is None and len(levels) > np.clip(len(self.values) / 20, 6, MAX_NUMERIC_LEVELS):
            return Component(PiecewiseLinear(knots, effects), _continuous_law(levels, counts), self.name)
        law = Levels(self.labels or levels, counts / counts.sum())
        return Component(np.interp(levels, knots, effects), law, self.name)


class Prepared(NamedTuple):
    columns: list[Column]
    y: Array
    notes: list[str]


class _Unusable(Exception):
    """Why a column is dropped."""


def prepare(frame: Any, target: str, keep: Collection[str]) -> Prepared:
    """Features and response without gaps. Columns in `keep` are not dropped for looking like identifiers."""
    if frame[target].dtype.kind not in "fiub":
        words = listing([repr(value) for value in frame[target].dropna().unique()[:3]])
        raise InputError("target", f"must hold numbers or true/false; column {target!r} holds {words:.100}")
    y = _floats(frame[target])
    known, notes = ~np.isnan(y), []
    if not known.all():
        notes.append(f"Dropped {_rows(frame.index[~known])} with no finite value of {target!r}.")
    if known.sum() < MIN_ROWS:
        raise InputError(
            "the data", f"must have at least {MIN_ROWS} rows with a value of {target!r}; got {known.sum()}"
        )
    if np.ptp(y[known]) < 1 / _MAX_VALUE:
        raise InputError("target", f"must vary; column {target!r} is {y[known][0]:g} in every row")
    if frame.shape[1] - 1 > MAX_FEATURES:
        raise InputError("the data", f"must have at most {MAX_FEATURES} features; got {frame.shape[1] - 1:,}")

    columns = []
    for name in frame.columns.drop(target):
        series = frame[name][known]
        try:
            columns.append((_numeric if series.dtype.kind in "fiub" else _text)(series, name in keep, notes))
        except _Unusable as reason:
            notes.append(f"Dropped column {name!r}: {reason}.")
    if not columns:
        raise InputError("the data", f"must have a usable column besides {target!r}. {' '.join(notes[-3:])}".rstrip())
    return Prepared(columns, y[known], notes)


def _rows(index: Any) -> str:
    return f"row {index[0]}" if len(index) == 1 else f"{len(index):,} rows ({listing(index)})"


def _floats(series: Any) -> Array:
    values = series.to_numpy(dtype=float, na_value=np.nan)
    values = np.where(np.isfinite(values), values, np.nan)
    huge = np.abs(values) > _MAX_VALUE
    if huge.any():
        found = f"row {series.index[huge][0]} has {values[huge][0]:g}"
        raise InputError(f"column {series.name!r}", f"must stay below {_MAX_VALUE:g}; {found}")
    return values


def _numeric(series: Any, keep: bool, notes: list[str]) -> Column:
    values = _floats(series)
    gaps = np.isnan(values)
    if gaps.all():
        raise _Unusable("it has no values")
    distinct = np.unique(values[~gaps])
    if len(distinct) == 1:
        raise _Unusable(f"it is always {distinct[0]:g}" + (" or missing" if gaps.any() else ""))
    if not keep and gaps.mean() > 0.5:
        raise _Unusable(f"{gaps.mean():.0%} of it is missing (--keep keeps it)")
    serial = len(distinct) == (~gaps).sum() and (distinct == np.round(distinct)).all()
    if not keep and serial and (np.ptp(distinct) < 1.5 * len(values) or _ID_NAME.search(series.name)):
        raise _Unusable("it looks like an identifier, with another whole number in every row (--keep keeps it)")
    if gaps.any():
        values[gaps] = median = np.quantile(values[~gaps], 0.5, method="lower")
        notes.append(
            f"Column {series.name!r}: put the median, {median:g}, in {_rows(series.index[gaps])} with no value."
        )
    return Column(series.name, values)


def _text(series: Any, keep: bool, notes: list[str]) -> Column:
    gaps = series.isna()
    text = series.astype(object).map(str).where(~gaps, "(missing)")
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) == 1:
        raise _Unusable("it has no values" if gaps.all() else f"it is always {counts.index[0]!r:.40}")
    if not keep and len(counts) > len(text) / 2:
        raise _Unusable(f"it looks like an identifier, with {len(counts):,} different texts")
    common = min(MAX_TEXT_LEVELS - 1, (counts >= MIN_ROWS_PER_LEVEL).sum())
    if common == 0:
        raise _Unusable(f"none of its {len(counts):,} texts occurs {MIN_ROWS_PER_LEVEL} times")
    if gaps.any():
        notes.append(f"Column {series.name!r}: gave the level '(missing)' to {_rows(series.index[gaps])}.")
    rare = counts.index[common:]
    if len(rare) > 1:
        text = text.where(~text.isin(rare), "(other)")
        merged = listing([f"{level!r:.40}" for level in rare])
        notes.append(f"Column {series.name!r}: merged the rare levels {merged} into '(other)'.")
    codes, labels = text.factorize(sort=True)
    if len(labels) == 1:
        raise _Unusable("it has one level once the rare ones are merged")
    return Column(series.name, codes.astype(float), tuple(labels))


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
