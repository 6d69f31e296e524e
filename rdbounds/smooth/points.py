"""The points that the tools for smooth functions work on: columns of an array, frame or table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import MAX_MAGNITUDE, Array, InputError, checks, listing
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.names import find_column
from rdbounds.data.notes import Note, NoteKind
from rdbounds.data.table import Table

Features = Sequence[int | str] | None


class Points(NamedTuple):
    """Some columns of a table, as numbers."""

    values: Array
    #: The positions of those columns in the table, and their names.
    columns: tuple[int, ...]
    names: tuple[str, ...]
    #: The number of columns in the whole table.
    width: int


def as_rows(X: Any) -> Array:
    """X as an array with at least one row and one column."""
    try:
        rows = np.asarray(X)
    except ValueError as error:
        raise InputError("X", f"must be a table with rows of one length; {error}") from None
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(
            "X",
            f"must be a dense table with at least one row and one column; got shape {rows.shape}",
        )
    return rows


def as_points(X: Any, features: Features = None) -> Points:
    """The columns of X that `features` gives by name or by position from 0, or else all of them."""
    if is_frame(X):
        frame = as_pandas(X)
        rows = as_rows(frame)
        names = [str(name) for name in frame.columns]
    else:
        rows = as_rows(X)
        names = [f"x{j + 1}" for j in range(rows.shape[1])]
    columns = list(range(len(names))) if features is None else _positions(features, names)
    values = np.column_stack([checks.vector(f"X column {names[j]!r}", rows[:, j]) for j in columns])
    return Points(values, tuple(columns), tuple(names[j] for j in columns), len(names))


def _positions(features: Any, names: list[str]) -> list[int]:
    """The position of each feature, which is given by its name or by that position."""
    if np.ndim(features) != 1 or len(features) == 0:
        raise InputError(
            "features", f"must be a non-empty list of column names or positions; got {features!r}"
        )
    columns = []
    for feature in features:
        if not isinstance(feature, str):
            columns.append(checks.whole("features", feature, 0, len(names) - 1))
        elif names.count(feature) == 1:
            columns.append(names.index(feature))
        else:
            raise InputError(
                "features",
                f"must each name one column of X; {feature!r} names {names.count(feature)}",
            )
    if len(set(columns)) < len(columns):
        raise InputError("features", f"must not repeat a column; got {list(features)!r}")
    return columns


def midpoints(low: Array, high: Array) -> Array:
    """Thresholds t with low ≤ t < high, halfway unless the two are neighbouring floats."""
    middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)


def design_columns(table: Table, features: Sequence[str], target: str | None) -> Table:
    """The part of a table that the `design` command works on.

    It has the named `features`, or else every numeric column but the `target`. It has the rows with
    a value in each of those columns.
    """
    if target is not None:
        target = find_column(table.frame.columns, target, "target")
    if features:
        names = _named_features(table.frame, features, target)
        table = table._replace(frame=table.frame[names])
    else:
        table = _numeric_columns(table, target)
    _check_magnitudes(table.frame)
    return _complete_rows(table)


def _named_features(frame: Any, features: Sequence[str], target: str | None) -> list[str]:
    """The columns that the user named. Each text is a column's name, or a list with commas."""
    asked = []
    for text in features:
        asked += [text] if text in frame.columns else text.split(",")
    names = [find_column(frame.columns, name, "features") for name in asked]
    for name in names:
        if frame[name].dtype.kind != "f":
            raise InputError(
                "features",
                f"must be numeric, since cells are measured by distance; {name!r} is text",
            )
        if name == target:
            raise InputError("features", f"must not include the target, {name!r}")
        if names.count(name) > 1:
            raise InputError(
                "features", f"must not repeat a column; got {name!r} {names.count(name)} times"
            )
    return names


def _numeric_columns(table: Table, target: str | None) -> Table:
    """The table without its target, its row names, and its columns of text, dates and times."""
    frame = table.frame
    candidates = [name for name in frame.columns if name != target and name not in table.row_names]
    unfit = [
        name
        for name in candidates
        if table.readings[name].kind not in ("number", "yes/no") or frame[name].isna().all()
    ]
    names = [name for name in candidates if name not in unfit]
    if not names:
        raise InputError(
            "the table", f"has no numeric feature; its columns are {listing(list(frame.columns))}"
        )
    notes = list(table.notes)
    if table.row_names:
        reason = "it has no name, so it holds the names of the rows"
        text = f"Left out {listing(table.row_names)}: {reason}."
        notes.append(Note(NoteKind.DROPPED_COLUMN, None, text))
    if unfit:
        text = f"Left out the columns without numbers: {listing(unfit)}."
        notes.append(Note(NoteKind.DROPPED_COLUMN, None, text))
    if target is None:
        text = "Every numeric column is a feature. If one is the response, name it with --target."
        notes.append(Note(NoteKind.LAYOUT, None, text))
    return table._replace(frame=frame[names], notes=tuple(notes))


def _check_magnitudes(frame: Any) -> None:
    for name, column in frame.items():
        huge = column[np.abs(column) > MAX_MAGNITUDE]
        if len(huge):
            example = f"row {huge.index[0]} has {huge.iloc[0]}"
            raise InputError(f"column {name!r}", f"must lie within ±{MAX_MAGNITUDE:g}; {example}")


def _complete_rows(table: Table) -> Table:
    """The table without the rows that have a gap."""
    is_gap = table.frame.isna()
    is_incomplete = is_gap.any(axis=1)
    if not is_incomplete.any():
        return table
    where = listing([name for name in is_gap.columns if is_gap[name].any()])
    if is_incomplete.all():
        raise InputError(
            "the table", f"has no row with a value for every feature; the gaps are in {where}"
        )
    left_out = listing(list(table.frame.index[is_incomplete]))
    note = Note(NoteKind.DROPPED_ROWS, None, f"Left out row {left_out}, with no value in {where}.")
    return table._replace(frame=table.frame.loc[~is_incomplete], notes=(*table.notes, note))
