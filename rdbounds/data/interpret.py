"""From one column's cells to values, for a table to fit or for rows to predict.

The cells come as a pandas series, whether they were in a file or in a frame.
docs/reference/tables.md lists what is read.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, listing
from rdbounds.data import dates, spelling
from rdbounds.data.amounts import read_amounts, without_numbers
from rdbounds.data.cells import NO_NUMBER, NOTHING, Style, Texts, advice
from rdbounds.data.codes import gap_numbers
from rdbounds.data.levels import reread_levels, tidy
from rdbounds.data.notes import Note, NoteKind, rows
from rdbounds.data.reading import Reading

#: Every text that new cells may hold for yes or no, in lower case, with its value.
YES_NO = (
    spelling.TRUTH
    | dict.fromkeys(("y", "t", "1", "1.0"), 1.0)
    | dict.fromkeys(("n", "f", "0", "0.0"), 0.0)
)
_GAP_MARKS = NO_NUMBER | NOTHING
#: A column with more distinct texts is not one of yes and no.
_MOST_YES_NO_SPELLINGS = 100
#: About this many texts are tried to see whether a column holds dates or times.
_SAMPLE = 500
#: What pandas calls a column of objects that are all numbers.
_NUMERIC_OBJECTS = ("floating", "integer", "decimal", "mixed-integer-float")


def read_typed(series: Any, style: Style) -> tuple[Array, Reading] | None:
    """The values and the reading of a column whose type says what it holds, and otherwise None."""
    import pandas as pd

    kind = series.dtype.kind
    if kind == "c":
        complaint = f"has complex numbers in column {series.name!r}; pass --drop to leave it out"
        raise InputError(style.source, complaint)
    if kind == "M":
        return dates.days(pd.to_datetime(series, utc=True)), Reading("date")
    if kind == "m":
        seconds = series.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
        return seconds / 3600, Reading("time")
    is_numeric = kind in "fiub"
    if series.dtype == object:
        is_numeric = pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS
    if not is_numeric:
        return None
    try:
        values = series.to_numpy(dtype=float, na_value=np.nan)
    except OverflowError:
        complaint = f"has a number past the range of a float in column {series.name!r}"
        raise InputError(style.source, complaint) from None
    if kind == "b":
        return values, Reading("yes/no", ("False", "True"))
    return without_numbers(values, style.missing), Reading()


def read_texts(cells: Texts) -> tuple[Array, Reading] | None:
    """The rows' values and the reading, if the texts are yes and no, dates, times or numbers."""
    for reader in (_read_yes_no, _read_moments, read_amounts):
        result = reader(cells)
        if result:
            values, reading = result
            return cells.spread(values), reading
    return None


def reread(series: Any, reading: Reading, style: Style, *, coded: bool = False) -> Array:
    """The values of new cells in a column that a fitted table gave this reading.

    With `coded`, a number may stand for a date, a time or the position of a level. Gaps, codes and
    new levels add notes to the style.
    """
    style = replace(style, decimal=style.decimal or reading.decimal)
    values = _reread_typed(series, reading, style, coded)
    if values is None:
        cells = Texts.of(series, style, reading.missing)
        values = cells.spread(_reread_texts(cells, reading))

    is_gap = ~np.isfinite(values)
    if reading.kind == "number":
        is_code = np.isin(values, gap_numbers(reading))
        if is_code.any():
            style.notes.append(_note_on_codes(series, reading, values, is_code))
        is_gap |= is_code
    if is_gap.any():
        style.notes.append(_note_on_gaps(series, reading, is_gap))
    return np.where(is_gap, np.nan if reading.fill is None else reading.fill, values)


def _note_on_codes(series: Any, reading: Reading, values: Array, is_code: Array) -> Note:
    codes = listing(np.unique(values[is_code]).tolist(), name=reading.show)
    clause = f'took {codes} for "no value" in {rows(series.index[is_code])}'
    if reading.fitted_range:
        low = reading.show(reading.fitted_range.low, 6)
        high = reading.show(reading.fitted_range.high, 6)
        clause += f", as the fitted values run from {low} to {high}"
    return Note.on_column(NoteKind.CODES, series.name, clause)


def _note_on_gaps(series: Any, reading: Reading, is_gap: Array) -> Note:
    if reading.fill is None:
        action = "followed the tree's rules for gaps"
    elif reading.kind == "levels":
        action = f"used the level {reading.show(reading.fill)!r}"
    else:
        action = f"used {reading.show(reading.fill)}"
    clause = f"{action} in {rows(series.index[is_gap])} with no value"
    return Note.on_column(NoteKind.GAPS, series.name, clause)


def _reread_typed(series: Any, reading: Reading, style: Style, coded: bool) -> Array | None:
    """The values of new cells whose type suits the reading, or None to read them as text."""
    typed = read_typed(series, replace(style, missing=(*style.missing, *reading.missing)))
    if typed is None:
        return None
    values, own_reading = typed
    if reading.kind == "levels":
        # If the labels are numbers themselves, then a number is a label and not a position.
        suits = coded and not any(map(spelling.is_number, reading.labels))
        suits = suits and bool(np.isin(values, np.arange(len(reading.labels))).all())
    elif reading.kind == "yes/no":
        suits = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    else:
        own_kind = "number" if own_reading.kind == "yes/no" else own_reading.kind
        suits = coded or own_kind == reading.kind
    return values if suits else None


def _reread_texts(cells: Texts, reading: Reading) -> Array:
    """The value of each text, in new cells of a column that has this reading."""
    if reading.kind == "levels":
        return reread_levels(cells, reading)
    if reading.kind == "yes/no":
        return _reread_yes_no(cells, reading)
    if reading.kind == "number":
        result = read_amounts(cells, reading)
    else:
        result = _read_moments(cells, reading)
    assert result is not None
    return result[0]


def _read_yes_no(cells: Texts) -> tuple[Array, Reading] | None:
    """The value of each text and the reading, if the column holds both yes and no, and no more."""
    if len(cells.folded) > _MOST_YES_NO_SPELLINGS:
        return None
    words = set(cells.folded)
    if not (words <= set(spelling.TRUTH) or words in ({"y", "n"}, {"t", "f"})):
        return None
    values = np.array([YES_NO[word] for word in cells.folded])
    if len(set(values)) < 2:
        return None
    commonest = [np.argmax(cells.counts * (values == value)) for value in (0, 1)]
    return values, Reading("yes/no", tuple(cells.texts[k].strip() for k in commonest))


def _reread_yes_no(cells: Texts, reading: Reading) -> Array:
    """1, 0 or NaN for each distinct text of a yes/no column. Any other word is an error."""
    meanings = YES_NO | dict.fromkeys(_GAP_MARKS, np.nan)
    is_stray = [word not in meanings for word in cells.folded]
    if any(is_stray):
        takes = f"column {cells.name!r} takes {' or '.join(reading.labels)}"
        cells.refuse(is_stray, f"but {takes}; correct it, or pass --missing")
    return np.array([meanings[word] for word in cells.folded])


def _read_moments(cells: Texts, known: Reading | None = None) -> tuple[Array, Reading] | None:
    """The texts' values and the reading, if most cells are dates or times. Then all must be."""
    is_gap = np.array([key in _GAP_MARKS for key in cells.folded], dtype=bool)
    kind = known.kind if known else _kind_of_moments(cells, is_gap)
    if kind is None:
        return None
    texts = [tidy(text) for text in cells.texts]
    if kind == "time":
        order = None
        values = np.array([dates.hours(text) for text in texts], dtype=float)
    else:
        order = _date_order(cells, texts, known)
        values = dates.dates(texts, order)
    is_stray = np.isnan(values) & ~is_gap
    if is_stray.any():
        if not known and not np.isfinite(values).any():
            return None
        remedy = advice("--missing", known)
        if spelling.is_number(texts[cells.codes[cells.first_row(is_stray)]]):
            remedy = f"if it is a spreadsheet's number for a {kind}, format it as one; or {remedy}"
        cells.refuse(is_stray, f"unlike the {kind}s in column {cells.name!r}; {remedy}")
    return values, Reading(kind, date_order=order)


def _kind_of_moments(cells: Texts, is_gap: Array) -> str | None:
    """Whether most rows in a sample hold a "time" or a "date". It is None if neither is so."""
    sample = np.flatnonzero(~is_gap)[:: len(is_gap) // _SAMPLE + 1]
    half = cells.counts[sample].sum() / 2
    if sum(cells.counts[k] for k in sample if dates.hours(cells.folded[k]) is not None) > half:
        return "time"
    if sum(cells.counts[k] for k in sample if dates.is_date(cells.folded[k])) > half:
        return "date"
    return None


def _date_order(cells: Texts, texts: list[str], known: Reading | None) -> str | None:
    """The order of day and month: as the user says, as the dates show, or as it was in fitting."""
    shown, doubtful = dates.date_order(texts)
    order = cells.style.date_order or shown
    if not order and known:
        order = known.date_order
    if doubtful and not order:
        cells.refuse(
            [text == doubtful for text in texts],
            f"and no date in column {cells.name!r} shows whether the day or the month comes first; "
            "pass --date-order dmy or --date-order mdy",
        )
    return order
