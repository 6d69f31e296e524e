"""From typed columns to values without gaps: what is dropped, filled or merged. Each step leaves a note."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.listing import listing
from rdbounds.data.cells import rows
from rdbounds.data.outliers import wild_values
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import looks_numeric
from rdbounds.data.table import Table

MIN_ROWS = 30
MAX_TEXT_LEVELS = 100
MIN_ROWS_PER_LEVEL = 5
GAP, OTHER = "(missing)", "(other)"
_MAX_VALUE = 1e100
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index|key|row)$|^id[^a-z]|^unnamed|^level_\d)|[a-z](Id|ID)$")
_TIME_NAME = re.compile(r"(^|[^a-z])(year|quarter|month|week|day|hour|date|time|period|age)s?($|[^a-z])", re.IGNORECASE)


class Unusable(Exception):
    """Why a column is dropped."""


def clean_feature(series: Any, table: Table, keep: bool, notes: list[str]) -> tuple[Array, Reading]:
    """One of the table's columns without gaps, and how to read new cells in the same way."""
    reading = table.readings[series.name]
    if series.name in table.row_names and not keep:
        raise Unusable("it has no name, so it is taken for an identifier of the rows (--keep keeps it)")
    if series.dtype != "category":
        return _numeric(series, reading, keep, notes)
    if series.cat.ordered:
        return _ordered(series, reading, notes)
    return _text(series, reading, keep, series.name in table.declared, notes)


def clean_target(table: Table, name: str, keep: bool, notes: list[str]) -> tuple[Array, Reading]:
    """The target, with NaN in the rows to drop."""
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
    if not keep and len(wild := wild_values(_sorted(y))):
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


def _sorted(values: Array) -> Array:
    """Without the gaps."""
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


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


def _numeric(series: Any, reading: Reading, keep: bool, notes: list[str]) -> tuple[Array, Reading]:
    values, name = _floats(series), series.name
    gaps, ordered = np.isnan(values), _sorted(values)
    if len(ordered) == 0:
        raise Unusable("it has no values")
    levels = np.unique(ordered[[0, -1]])
    # A box that is ticked or left blank, or yes, no and N/A: the gap is an answer of its own.
    if (len(levels) == 1 or reading.kind == "yes/no") and min(len(ordered), gaps.sum()) >= MIN_ROWS_PER_LEVEL:
        labels = series.where(~gaps).map({level: reading.show(level) for level in levels}).astype("category")
        return _text(labels, Reading(missing=reading.missing), keep, True, notes)
    if len(levels) == 1:
        raise Unusable(f"it is always {reading.show(levels[0])}" + (" or missing" if gaps.any() else ""))
    if not keep and gaps.mean() > 0.5:
        raise Unusable(f"{gaps.mean():.0%} of it is missing (--keep keeps it)")
    if not keep and reading.kind == "number" and not any(reading.unit) and _is_serial(name, ordered, len(gaps)):
        raise Unusable("it looks like an identifier, with another whole number in every row (--keep keeps it)")
    if not keep and len(wild := wild_values(ordered)):
        notes.append(_blank(values, wild, series, reading, "put the median in"))
        ordered = _sorted(values)
        if reading.kind == "number":
            reading = replace(reading, missing=(*reading.missing, *map(repr, wild.tolist())))
    values[np.isnan(values)] = median = float(ordered[(len(ordered) - 1) // 2])
    if reading.kind in ("date", "time"):
        scale = "dates, as days since 1970" if reading.kind == "date" else "times, as hours"
        notes.append(f"Column {name!r}: read as {scale}.")
    if gaps.any():
        shown = reading.show(median, 6)
        notes.append(f"Column {name!r}: put the median, {shown}, in {rows(series.index[gaps])} with no value.")
    return values, replace(reading, fill=median)


def _is_serial(name: str, ordered: Array, n: int) -> bool:
    counter = ordered[-1] - ordered[0] < 1.5 * n and not _TIME_NAME.search(name)
    whole = (counter or _ID_NAME.search(name)) and (ordered == np.round(ordered)).all()
    return bool(whole and (ordered[1:] > ordered[:-1]).all())


def _ordered(series: Any, reading: Reading, notes: list[str]) -> tuple[Array, Reading]:
    """Levels in the user's order. One that no row holds counts as the next that some row does."""
    codes, declared = series.cat.codes.to_numpy(), list(series.cat.categories)
    gaps = codes < 0
    used = np.unique(codes[~gaps])
    if len(used) < 2:
        raise Unusable(f"it is always {declared[used[0]]!r:.40}" if len(used) else "it has no values")
    position = np.searchsorted(used, np.arange(len(declared))).clip(max=len(used) - 1).astype(float)
    labels, values = tuple(declared[k] for k in used), position[codes]
    values[gaps] = median = float(np.quantile(values[~gaps], 0.5, method="lower"))
    if gaps.any():
        where = rows(series.index[gaps])
        notes.append(f"Column {series.name!r}: put the median, {labels[int(median)]!r}, in {where} with no value.")
    aliases = {declared[k]: float(position[k]) for k in np.setdiff1d(np.arange(len(declared)), used)}
    reading = replace(reading, labels=labels, aliases=aliases, fill=median, unseen=median)
    return values, reading


def _text(series: Any, reading: Reading, keep: bool, declared: bool, notes: list[str]) -> tuple[Array, Reading]:
    name, gaps = series.name, series.isna().to_numpy()
    if gaps.any():
        series = (series if GAP in series.cat.categories else series.cat.add_categories(GAP)).fillna(GAP)
    texts, codes = np.array(series.cat.categories, dtype=object), series.cat.codes.to_numpy()
    counts = np.bincount(codes, minlength=len(texts))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(order) == 1:
        raise Unusable("it has no values" if gaps.all() else f"it is always {texts[order[0]]!r:.40}")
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
        raise Unusable(f"it looks like an identifier, with {len(order):,} different texts")
    if common == 0:
        raise Unusable(f"none of its {len(order):,} texts occurs {MIN_ROWS_PER_LEVEL} times")
    if gaps.any():
        notes.append(f"Column {name!r}: gave the level {GAP!r} to {rows(series.index[gaps])}.")
    aliases: list[str] = []
    if len(rare) > 1:
        merged = listing(texts[rare].tolist(), name=lambda level: f"{level!r:.40}")
        notes.append(f"Column {name!r}: merged the rare levels {merged} into {OTHER!r}.")
        aliases, texts[rare] = texts[rare[:MAX_TEXT_LEVELS]].tolist(), OTHER
    labels = tuple(sorted(set(texts[order])))
    if len(labels) == 1:
        raise Unusable("it has one level once the rare ones are merged")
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
    return values, reading
