"""From a table's typed columns to the values that a model is fitted on.

Codes become gaps, rare levels are merged, and columns that cannot help are turned down. Each of
these steps gets a note. docs/reference/tables.md states the rules.
"""

import re
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, listing
from rdbounds.data.codes import find_codes, range_of, sorted_values, wild_values
from rdbounds.data.levels import MIN_ROWS_PER_LEVEL, has_variants
from rdbounds.data.notes import Note, NoteKind, rows
from rdbounds.data.reading import GAP, OTHER, Reading
from rdbounds.data.spelling import looks_numeric
from rdbounds.data.table import Table
from rdbounds.data.two_labels import (
    Outcomes,
    outcomes_of_levels,
    outcomes_of_numbers,
    with_yes_chosen,
)

#: The text columns share this many levels, but each may keep between the least and the most.
_SHARED_LEVELS = 1000
_LEAST_LEVELS = 100
_MOST_LEVELS = 256
#: A column remembers at most this many rare levels, and this many other spellings.
_MOST_ALIASES = 10_000
#: If rare levels fill this share of the rows, then new rows are expected to bring many more.
_OPEN_SHARE = 0.2
_LARGEST_VALUE = 1e100
#: A positive target in more than this share of the rows is a real value, even if it is all nines.
_LARGEST_CODE_SHARE = 0.2
ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|index|key|row)$|^id[^a-z]|^unnamed|^level_\d)|[a-z](Id|ID)$"
)
_TIME_NAME = re.compile(
    r"(^|[^a-z])(year|quarter|month|week|day|hour|date|time|period|age)s?($|[^a-z])", re.IGNORECASE
)


class Unusable(Exception):
    """A column cannot be a feature. The message says why."""


class Treatment(NamedTuple):
    """What the caller allows to be done to a column."""

    #: Take the column as it is: it holds no codes, and it is no identifier.
    keep: bool = False
    #: Use the column even if it only numbers the rows.
    serial: bool = False
    #: Take numbers such as -999 for gaps.
    codes: bool = True


class Cleaned(NamedTuple):
    """A column's values, the way to read new cells alike, and the notes on what was done."""

    values: Array
    reading: Reading
    notes: list[Note]


def clean_feature(series: Any, table: Table, treatment: Treatment) -> Cleaned:
    """Clean a column of the table, or raise `Unusable`.

    Gaps are NaN, except among unordered levels, where they are a level of their own.
    """
    reading = table.readings[series.name]
    if series.name in table.row_names and not (treatment.keep or treatment.serial):
        raise Unusable(
            "it has no name, so it is taken for an identifier of the rows (--keep keeps it)"
        )
    if series.dtype != "category":
        return _clean_numbers(series, reading, treatment)
    if series.cat.ordered:
        return _clean_ordered_levels(series, reading)
    return _clean_unordered_levels(series, table, treatment)


def clean_target(table: Table, name: str, treatment: Treatment, positive: Any = None) -> Cleaned:
    """Clean the target, whose values are then NaN in the rows to drop.

    Two labels become 0 and 1, and `positive` may name the one that is yes.
    """
    series = table.frame[name]
    reading = table.readings[name]
    _check_target_kind(series, reading)
    if reading.kind == "levels":
        values, reading = outcomes_of_levels(series, reading)
    else:
        values = _finite_values(series)
    notes = []
    is_gap = np.isnan(values)
    if is_gap.any():
        text = f"Dropped {rows(series.index[is_gap])} with no finite value of {name!r}."
        notes.append(Note(NoteKind.DROPPED_ROWS, name, text))
    values, reading, extreme_notes = _screen(series, values, reading, treatment, is_target=True)
    notes += extreme_notes

    if reading.kind == "number" and np.isin(values[~np.isnan(values)], (0, 1)).all():
        reading = Reading("yes/no", ("0", "1"), missing=reading.missing)
    elif reading.kind == "number" and positive is not None:
        values, reading = outcomes_of_numbers(name, values, reading)
    if reading.kind == "yes/no":
        values, reading = with_yes_chosen(name, Outcomes(values, reading), positive, notes)
    return Cleaned(values, replace(reading, fill=None), notes)


def _check_target_kind(series: Any, reading: Reading) -> None:
    """Raise an error unless the target holds numbers, or two labels."""
    if reading.kind in ("number", "yes/no"):
        return
    held = f"{reading.kind}s"
    if reading.kind == "levels":
        classes = series.dropna().unique()
        if len(classes) == 2:
            return
        if len(classes) == 1:
            complaint = f"must vary; column {series.name!r} is always {classes[0]!r:.40}"
            raise InputError("target", complaint)
        held = "no values"
        if len(classes) > 2:
            held = (
                f"{listing(classes, 3, repr):.100}; a tree predicts at most two classes, "
                "and --missing can name a text that means no value"
            )
    raise InputError(
        "target", f"must hold numbers or two labels; column {series.name!r} holds {held}"
    )


def _finite_values(series: Any) -> Array:
    """A copy of the column's numbers, in which infinite ones are gaps."""
    values = series.to_numpy(copy=True)
    values[np.isinf(values)] = np.nan
    is_huge = np.abs(values) > _LARGEST_VALUE
    if is_huge.any():
        example = f"row {series.index[is_huge][0]} has {values[is_huge][0]:g}"
        raise InputError(
            f"column {series.name!r}", f"must stay below {_LARGEST_VALUE:g}; {example}"
        )
    return values


def _clean_numbers(series: Any, reading: Reading, treatment: Treatment) -> Cleaned:
    """Clean a feature of numbers, dates, times, or yes and no."""
    values = _finite_values(series)
    ordered = sorted_values(values)
    if len(ordered) == 0:
        raise Unusable("it has no values")
    if len(ordered) == len(values) and ordered[0] == ordered[-1]:
        raise Unusable(f"it is always {reading.show(ordered[0])}")
    is_plain = reading.kind == "number" and not any(reading.unit)
    is_wanted = treatment.keep or treatment.serial
    if is_plain and not is_wanted and _is_identifier(series.name, values, ordered):
        raise Unusable(
            "it looks like an identifier, with another whole number in every row (--keep keeps it)"
        )
    values, reading, notes = _screen(series, values, reading, treatment, is_target=False)
    if reading.kind in ("date", "time"):
        scale = "dates, as days since 1970" if reading.kind == "date" else "times, as hours"
        notes.append(Note.on_column(NoteKind.CELLS, series.name, f"read as {scale}"))
    return Cleaned(values, replace(reading, fill=None), notes)


def _is_identifier(name: str, values: Array, ordered: Array) -> bool:
    """Whether the values are distinct whole numbers that count the rows or are named as ids."""
    n_rows = len(values)
    is_dense = ordered[-1] - ordered[0] < 1.5 * n_rows
    is_in_order = abs(np.nansum(np.sign(np.diff(values)))) > 0.8 * n_rows
    counts_rows = is_dense and is_in_order and not _TIME_NAME.search(name)
    if not (counts_rows or ID_NAME.search(name)):
        return False
    is_whole = (ordered == np.round(ordered)).all()
    is_distinct = (ordered[1:] > ordered[:-1]).all()
    return bool(is_whole and is_distinct and len(ordered) > 0.9 * n_rows)


def _screen(
    series: Any, values: Array, reading: Reading, treatment: Treatment, *, is_target: bool
) -> Cleaned:
    """Turn codes into gaps, note other extreme values, and record the range of what is left."""
    notes = []
    ordered = sorted_values(values)
    has_codes = reading.kind == "number" and treatment.codes and not treatment.keep
    codes = find_codes(ordered).tolist() if has_codes else []
    if is_target:
        codes = [
            code for code in codes if code < 0 or np.mean(values == code) <= _LARGEST_CODE_SHARE
        ]
    if codes:
        action = "dropped" if is_target else "took for gaps"
        advice = 'a code for "no value"; --keep takes the column as it is'
        clause = f"{action} {_far_cells(series, values, reading, codes)} ({advice})"
        notes.append(Note.on_column(NoteKind.CODES, series.name, clause))
        values = np.where(np.isin(values, codes), np.nan, values)
        ordered = sorted_values(values)
        reading = replace(reading, missing=(*reading.missing, *map(repr, codes)))

    wild = [] if treatment.keep else wild_values(ordered).tolist()
    if wild:
        advice = "if that is a slip, correct it or pass --missing"
        clause = f"kept {_far_cells(series, values, reading, wild)} ({advice})"
        notes.append(Note.on_column(NoteKind.EXTREME_VALUES, series.name, clause))
    if reading.kind == "number" and len(ordered):
        reading = replace(reading, fitted_range=range_of(ordered), codes=has_codes)
    return Cleaned(values, reading, notes)


def _far_cells(series: Any, values: Array, reading: Reading, far_values: list[float]) -> str:
    """Name the rows that hold these values, and the range of the other rows."""
    is_far = np.isin(values, far_values)
    low = reading.show(np.nanmin(values[~is_far]), 6)
    high = reading.show(np.nanmax(values[~is_far]), 6)
    held = f"{rows(series.index[is_far])} holding {listing(far_values, name=reading.show)}"
    return f"{held}, far outside the other values, which run from {low} to {high}"


def _clean_ordered_levels(series: Any, reading: Reading) -> Cleaned:
    """Number the levels in the user's order. An unused level counts as the next that is used."""
    codes = series.cat.codes.to_numpy()
    declared = list(series.cat.categories)
    used = np.unique(codes[codes >= 0])
    if len(used) == 0:
        raise Unusable("it has no values")
    if codes.min() == codes.max():
        raise Unusable(f"it is always {declared[used[0]]!r:.40}")
    every_level = np.arange(len(declared))
    position = np.searchsorted(used, every_level).clip(max=len(used) - 1).astype(float)
    values = np.append(position, np.nan)[codes]
    unused = {declared[k]: float(position[k]) for k in np.setdiff1d(every_level, used)}
    reading = replace(
        reading,
        labels=tuple(declared[k] for k in used),
        aliases=unused | _other_spellings(reading, position.tolist()),
        fill=None,
        unseen=float(np.nanquantile(values, 0.5, method="lower")),
        exact=has_variants(declared),
        closed=True,
    )
    return Cleaned(values, reading, [])


def _other_spellings(reading: Reading, position: list[float]) -> dict[str, float]:
    """The table's other spellings of levels, once each category has moved to its `position`."""
    aliases = islice(reading.aliases.items(), _MOST_ALIASES)
    return {text: position[int(category)] for text, category in aliases}


class _Census(NamedTuple):
    """The levels of a text column, with its gaps as one of them, and how often each occurs."""

    texts: Array
    #: Each row's position in `texts`.
    codes: Array
    counts: Array
    #: The positions of the texts that occur, the commonest first.
    ranking: Array
    #: The part of the ranking that is too rare to stand alone. The gaps always stand alone.
    rare: Array


def _census(series: Any, most_levels: int) -> _Census:
    """Count the levels of a text column, of which at most `most_levels` may be left in the end."""
    if series.isna().any():
        if GAP not in series.cat.categories:
            series = series.cat.add_categories(GAP)
        series = series.fillna(GAP)
    texts = np.array(series.cat.categories, dtype=object)
    codes = series.cat.codes.to_numpy()
    counts = np.bincount(codes, minlength=len(texts))
    ranking = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    n_common = min(most_levels - 1, int((counts >= MIN_ROWS_PER_LEVEL).sum()))
    uncommon = ranking[n_common:]
    return _Census(texts, codes, counts, ranking, uncommon[texts[uncommon] != GAP])


def _clean_unordered_levels(series: Any, table: Table, treatment: Treatment) -> Cleaned:
    """Number the levels alphabetically, with the gaps as one and the rare ones as another."""
    name = series.name
    n_text_columns = sum(reading.kind == "levels" for reading in table.readings.values())
    most_levels = int(np.clip(_SHARED_LEVELS // n_text_columns, _LEAST_LEVELS, _MOST_LEVELS))
    census = _census(series, most_levels)
    n_texts = len(census.ranking)
    if series.isna().all():
        raise Unusable("it has no values")
    if n_texts == 1:
        raise Unusable(f"it is always {census.texts[census.ranking[0]]!r:.40}")
    if name not in table.declared:
        _refuse_mixed_numbers(name, census)
    if not treatment.keep and n_texts > len(series) / 2:
        raise Unusable(f"it looks like an identifier, with {n_texts:,} different texts")
    if census.counts.max() < MIN_ROWS_PER_LEVEL:
        raise Unusable(f"none of its {n_texts:,} texts occurs {MIN_ROWS_PER_LEVEL} times")
    return _merge_rare_levels(name, census, table.readings[name])


def _refuse_mixed_numbers(name: str, census: _Census) -> None:
    """Raise an error if rare texts fill over a tenth of the rows, and most resemble numbers."""
    if 10 * census.counts[census.rare].sum() <= len(census.codes):
        return
    sample = census.texts[census.rare[:: len(census.rare) // 200 + 1]]
    numeric = [text for text in sample if looks_numeric(text)]
    if 2 * len(numeric) <= max(len(sample), 10):
        return
    commonest = census.texts[census.ranking[0]]
    examples = list(dict.fromkeys([commonest, *numeric[:: len(numeric) // 3]]))
    raise InputError(
        f"column {name!r}",
        "looks numeric, but is not all numbers in one unit: "
        f"it holds {listing(examples, name=repr)}; "
        "correct it, or pass --missing, --categorical or --drop",
    )


def _merge_rare_levels(name: str, census: _Census, reading: Reading) -> Cleaned:
    """Merge the rare levels, if there are several, and number the levels that are left.

    A new level will count as a rare one if any were merged, and otherwise as the commonest.
    """
    levels = census.texts.copy()
    merged = []
    notes = []
    if len(census.rare) > 1:
        merged = census.texts[census.rare].tolist()
        levels[census.rare] = OTHER
        listed = listing(merged, name=lambda level: f"{level!r:.40}")
        clause = f"merged the rare levels {listed} into {OTHER!r}"
        notes.append(Note.on_column(NoteKind.RARE_LEVELS, name, clause))
    labels = tuple(sorted(set(levels[census.ranking])))
    if len(labels) == 1:
        raise Unusable("it has one level once the rare ones are merged")

    value_of = {label: float(k) for k, label in enumerate(labels)}
    commonest = next(level for level in levels[census.ranking] if level != GAP)
    unseen = value_of.get(OTHER, value_of[commonest])
    position = [value_of.get(level, unseen) for level in levels]
    rare_aliases = dict.fromkeys(merged[:_MOST_ALIASES], unseen)
    reading = replace(
        reading,
        labels=labels,
        aliases=rare_aliases | _other_spellings(reading, position),
        fill=value_of.get(GAP),
        unseen=unseen,
        exact=has_variants(labels),
        closed=bool(census.counts[census.rare].sum() < _OPEN_SHARE * len(census.codes)),
    )
    return Cleaned(np.array(position)[census.codes], reading, notes)
