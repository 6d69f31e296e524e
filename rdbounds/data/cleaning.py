"""From typed columns to a model's values, in which a gap stays a gap. Whatever is dropped or merged gets a note."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, listing
from rdbounds.data.cells import rows
from rdbounds.data.reading import GAP, OTHER, Reading
from rdbounds.data.spelling import looks_numeric
from rdbounds.data.table import Table

#: The text columns share this many levels, but each may keep the least number and none more than the most.
_LEVELS, _LEAST_LEVELS, _MOST_LEVELS = 1000, 100, 256
MIN_ROWS_PER_LEVEL = 5
_MAX_VALUE, _MOST_CODES = 1e100, 0.2
ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|index|key|row)$|^id[^a-z]|^unnamed|^level_\d)|[a-z](Id|ID)$"
)
_TIME_NAME = re.compile(
    r"(^|[^a-z])(year|quarter|month|week|day|hour|date|time|period|age)s?($|[^a-z])", re.IGNORECASE
)
#: A wild value is at least this many times as far from the centre as every other.
LEAST_JUMP = 5
#: The chance of so large a jump under a power-law tail like the column's own.
CHANCE = 1e-4
_TAIL_ROWS = 20
_MOST_VALUES = 10
_CODE = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")


class Unusable(Exception):
    """Why a column is dropped."""


def clean_feature(
    series: Any, table: Table, keep: bool, serial: bool, notes: list[str]
) -> tuple[Array, Reading]:
    """One of the table's columns, with NaN or a level of their own for gaps, and how to read new cells alike.

    With `serial`, a column that numbers the rows is a feature too.
    """
    reading = table.readings[series.name]
    if series.name in table.row_names and not (keep or serial):
        raise Unusable(
            "it has no name, so it is taken for an identifier of the rows (--keep keeps it)"
        )
    if series.dtype != "category":
        return _numeric(series, reading, keep, serial, notes)
    if series.cat.ordered:
        return _ordered(series, reading)
    most = np.clip(
        _LEVELS // sum(x.kind == "levels" for x in table.readings.values()),
        _LEAST_LEVELS,
        _MOST_LEVELS,
    )
    return _text(series, reading, keep, series.name in table.declared, most, notes)


def clean_target(table: Table, name: str, keep: bool, notes: list[str]) -> tuple[Array, Reading]:
    """The target, with NaN in the rows to drop."""
    series, reading = table.frame[name], table.readings[name]
    if reading.kind not in ("number", "yes/no"):
        classes = series.dropna().unique()
        held = listing(classes, 3, repr) if reading.kind == "levels" else f"{reading.kind}s"
        advice = (
            "a tree predicts at most two classes"
            if len(classes) > 2
            else "write two classes as 0 and 1"
        )
        advice = f"; {advice}" * (reading.kind == "levels")
        found_there = f"column {name!r} holds {held:.100}{advice}"
        raise InputError("target", f"must hold numbers, true/false or yes/no; {found_there}")
    y = _floats(series)
    if (gaps := np.isnan(y)).any():
        notes.append(f"Dropped {rows(series.index[gaps])} with no finite value of {name!r}.")
    if not keep:
        _extremes(y, series, reading, "dropped", notes, most=_MOST_CODES)
    known = y[~np.isnan(y)]
    if reading.kind == "number" and np.isin(known, (0, 1)).all():
        return y, Reading("yes/no", ("0", "1"))
    return y, Reading(reading.kind, reading.labels, reading.unit)


def _floats(series: Any) -> Array:
    values = series.to_numpy(copy=True)
    values[np.isinf(values)] = np.nan
    if (huge := np.abs(values) > _MAX_VALUE).any():
        found = f"row {series.index[huge][0]} has {values[huge][0]:g}"
        raise InputError(f"column {series.name!r}", f"must stay below {_MAX_VALUE:g}; {found}")
    return values


def _sorted(values: Array) -> Array:
    """Without the gaps."""
    return np.sort(values)[: np.count_nonzero(~np.isnan(values))]


def _extremes(
    values: Array, series: Any, reading: Reading, outcome: str, notes: list[str], most: float = 1
) -> list[float]:
    """Turn codes for "no value" into gaps, in place, and return them. Other extreme cells stay, with a note.

    A positive value in more than the share `most` of the rows is no code.
    """

    def note(found: Array, done: str, advice: str) -> Array:
        cells = np.isin(values, found)
        if cells.any():
            low, high = (reading.show(end(values[~cells]), 6) for end in (np.nanmin, np.nanmax))
            held = (
                f"{rows(series.index[cells])} holding {listing(found.tolist(), name=reading.show)}"
            )
            others = f"far outside the other values, which run from {low} to {high}"
            notes.append(f"Column {series.name!r}: {done} {held}, {others} ({advice}).")
        return cells

    found = _gap_codes(_sorted(values)) if reading.kind == "number" else values[:0]
    found = found[[code < 0 or np.mean(values == code) <= most for code in found]]
    values[note(found, outcome, 'a code for "no value"; --keep takes the column as it is')] = np.nan
    note(wild_values(_sorted(values)), "kept", "if that is a slip, correct it or pass --missing")
    return found.tolist()


def _numeric(
    series: Any, reading: Reading, keep: bool, serial: bool, notes: list[str]
) -> tuple[Array, Reading]:
    values, name = _floats(series), series.name
    ordered = _sorted(values)
    if len(ordered) == 0:
        raise Unusable("it has no values")
    if len(ordered) == len(values) and ordered[0] == ordered[-1]:
        raise Unusable(f"it is always {reading.show(ordered[0])}")
    plain = reading.kind == "number" and not any(reading.unit)
    if plain and not (keep or serial) and _is_serial(name, values, ordered):
        raise Unusable(
            "it looks like an identifier, with another whole number in every row (--keep keeps it)"
        )
    found = [] if keep else _extremes(values, series, reading, "took for gaps", notes)
    if reading.kind in ("date", "time"):
        scale = "dates, as days since 1970" if reading.kind == "date" else "times, as hours"
        notes.append(f"Column {name!r}: read as {scale}.")
    return values, replace(reading, missing=(*reading.missing, *map(repr, found)), fill=None)


def _is_serial(name: str, values: Array, ordered: Array) -> bool:
    n, steps = len(values), np.sign(np.diff(values))
    counter = (
        ordered[-1] - ordered[0] < 1.5 * n
        and abs(np.nansum(steps)) > 0.8 * n
        and not _TIME_NAME.search(name)
    )
    whole = (counter or ID_NAME.search(name)) and (ordered == np.round(ordered)).all()
    return bool(whole and len(ordered) > 0.9 * n and (ordered[1:] > ordered[:-1]).all())


def _ordered(series: Any, reading: Reading) -> tuple[Array, Reading]:
    """Levels in the user's order. One that no row holds counts as the next that some row does."""
    places, declared = series.cat.codes.to_numpy(), list(series.cat.categories)
    used = np.unique(places[places >= 0])
    if len(used) == 0 or places.min() == places.max():
        raise Unusable(
            f"it is always {declared[used[0]]!r:.40}" if len(used) else "it has no values"
        )
    position = np.searchsorted(used, np.arange(len(declared))).clip(max=len(used) - 1).astype(float)
    labels, values = tuple(declared[k] for k in used), np.append(position, np.nan)[places]
    aliases = {
        declared[k]: float(position[k]) for k in np.setdiff1d(np.arange(len(declared)), used)
    }
    median = float(np.nanquantile(values, 0.5, method="lower"))
    return values, replace(reading, labels=labels, aliases=aliases, fill=None, unseen=median)


def _text(
    series: Any, reading: Reading, keep: bool, declared: bool, most: int, notes: list[str]
) -> tuple[Array, Reading]:
    name, gaps = series.name, series.isna().to_numpy()
    if gaps.any():
        series = (
            series if GAP in series.cat.categories else series.cat.add_categories(GAP)
        ).fillna(GAP)
    texts, codes = np.array(series.cat.categories, dtype=object), series.cat.codes.to_numpy()
    counts = np.bincount(codes, minlength=len(texts))
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(order) == 1:
        raise Unusable(
            "it has no values" if gaps.all() else f"it is always {texts[order[0]]!r:.40}"
        )
    common = min(most - 1, int((counts >= MIN_ROWS_PER_LEVEL).sum()))
    rare = order[common:][texts[order[common:]] != GAP]
    sample = texts[rare[:: len(rare) // 200 + 1]]
    numeric = [text for text in sample if looks_numeric(text)]
    if (
        not declared
        and 10 * counts[rare].sum() > len(codes)
        and 2 * len(numeric) > max(len(sample), 10)
    ):
        held = listing(
            list(dict.fromkeys([texts[order[0]], *numeric[:: len(numeric) // 3]])), name=repr
        )
        advice = "correct it, or pass --missing, --categorical or --drop"
        complaint = f"looks numeric, but is not all numbers in one unit: it holds {held}; {advice}"
        raise InputError(f"column {name!r}", complaint)
    if not keep and len(order) > len(codes) / 2:
        raise Unusable(f"it looks like an identifier, with {len(order):,} different texts")
    if common == 0:
        raise Unusable(f"none of its {len(order):,} texts occurs {MIN_ROWS_PER_LEVEL} times")
    aliases: list[str] = []
    if len(rare) > 1:
        merged = listing(texts[rare].tolist(), name=lambda level: f"{level!r:.40}")
        notes.append(f"Column {name!r}: merged the rare levels {merged} into {OTHER!r}.")
        aliases, texts[rare] = texts[rare[:most]].tolist(), OTHER
    labels = tuple(sorted(set(texts[order])))
    if len(labels) == 1:
        raise Unusable("it has one level once the rare ones are merged")
    position = {label: float(k) for k, label in enumerate(labels)}
    unseen = position.get(OTHER, position[next(text for text in texts[order] if text != GAP)])
    places = [position.get(text, unseen) for text in texts]
    spellings = {text: places[int(k)] for text, k in islice(reading.aliases.items(), _LEVELS)}
    known = dict.fromkeys(aliases, unseen) | spellings
    reading = replace(reading, labels=labels, aliases=known, fill=position.get(GAP), unseen=unseen)
    return np.array(places)[codes], reading


def _gap_codes(ordered: Array) -> Array:
    """The values at the ends of a sorted column that are all nines and stand apart, however many rows hold them."""
    levels = _ends(ordered)
    nines = np.array([bool(_CODE.fullmatch(f"{value:.15g}")) for value in levels], dtype=bool)
    if len(others := levels[~nines]) == 0:
        return others
    low, high = others[0], others[-1]
    rest = ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, "right")]
    centre = rest[(len(rest) - 1) // 2]
    far = np.abs(levels - centre) >= LEAST_JUMP * (max(high - centre, centre - low) or np.inf)
    # A negative code stands out in a column without negative values, however wide that is.
    return levels[nines & (far | ((levels < 0) & (low >= 0) & (high > low)))]


def wild_values(ordered: Array) -> Array:
    """The distinct values of a sorted column that are few, and too far out for its tail."""
    n, levels = len(ordered), _ends(ordered)
    if len(levels) < 3:
        return levels[:0]
    centre = ordered[(n - 1) // 2]
    ends = levels[np.argsort(-np.abs(levels - centre), kind="stable")]
    distance = np.abs(ends - centre)
    rows = np.searchsorted(ordered, ends, "right") - np.searchsorted(ordered, ends)
    wild = 0
    for k in range(1, min(_MOST_VALUES, len(levels) - 2) + 1):
        apart = distance[k - 1] >= LEAST_JUMP * distance[k] and rows[:k].sum() <= max(3, n // 200)
        if apart and np.log(distance[k - 1] / distance[k]) > _honest_jump(
            distance[k:], rows[k:], n
        ):
            wild = k
    return ends[:wild]


def _ends(ordered: Array) -> Array:
    """The least and the greatest distinct values, as many as can be wild or in the tail."""
    found: list[float] = []
    low, high = 0, len(ordered)
    while low < high and len(found) <= 2 * (_MOST_VALUES + _TAIL_ROWS):
        found += [ordered[low], ordered[high - 1]]
        low, high = (
            int(np.searchsorted(ordered, found[-2], "right")),
            int(np.searchsorted(ordered, found[-1])),
        )
    return np.unique(found)


def _honest_jump(distance: Array, rows: Array, n: int) -> float:
    """The log ratio of neighbouring extremes that has probability CHANCE, by Hill's estimate of the tail's weight.

    Under a power law that log ratio is exponential, so over the mean of k others like it, it is F(2, 2k).
    """
    tail = np.repeat(distance, np.minimum(rows, _TAIL_ROWS + 1))[: min(_TAIL_ROWS, n // 4) + 1]
    if len(tail) < 3 or tail[-1] == 0:  # Nearly every row is at the centre, so the tail is unknown.
        return np.inf
    return float(np.log(tail[:-1] / tail[-1]).sum() * (CHANCE ** (-1 / (len(tail) - 1)) - 1))
