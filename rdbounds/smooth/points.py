"""The points that the tools for smooth functions work on: chosen columns of an array, a frame or a table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import MAX_MAGNITUDE, Array, InputError, checks, listing
from rdbounds.data.names import find_column
from rdbounds.data.table import Table

Features = Sequence[int | str] | None


class Points(NamedTuple):
    """`values` holds the `columns`, called `names`, of a table that has `width` columns in all."""

    values: Array
    columns: tuple[int, ...]
    names: tuple[str, ...]
    width: int


def as_rows(X: Any) -> Array:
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
    """The chosen columns of X, by position from 0 or by a data frame's names; all of them by default."""
    rows = as_rows(X)
    names = [
        str(name) for name in getattr(X, "columns", [f"x{j + 1}" for j in range(rows.shape[1])])
    ]
    columns = list(range(len(names))) if features is None else _positions(features, names)
    values = np.column_stack([checks.vector(f"X column {names[j]!r}", rows[:, j]) for j in columns])
    return Points(values, tuple(columns), tuple(names[j] for j in columns), len(names))


def _positions(features: Any, names: list[str]) -> list[int]:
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
    """The named columns, else every numeric one but the target, on the rows that have a value in each."""
    frame, notes = table.frame, list(table.notes)
    response = None if target is None else find_column(frame.columns, target, "target")
    words = [name for name in frame.columns if frame[name].dtype.kind != "f"]
    if features:
        asked = [
            part
            for text in features
            for part in ([text] if text in frame.columns else text.split(","))
        ]
        names = [find_column(frame.columns, name, "features") for name in asked]
        for name in names:
            if name in words:
                raise InputError(
                    "features",
                    f"must be numeric, since cells are measured by distance; {name!r} is text",
                )
            if name == response:
                raise InputError("features", f"must not include the target, {name!r}")
            if names.count(name) > 1:
                raise InputError(
                    "features", f"must not repeat a column; got {name!r} {names.count(name)} times"
                )
    else:
        others = [
            name for name in frame.columns if name != response and name not in table.row_names
        ]
        words += [name for name in others if table.readings[name].kind in ("date", "time")]
        unfit = [name for name in others if name in words or frame[name].isna().all()]
        names = [name for name in others if name not in unfit]
        if table.row_names:
            notes.append(
                f"Left out {listing(table.row_names)}: it has no name, so it holds the names of the rows."
            )
        if not names:
            raise InputError(
                "the table",
                f"has no numeric feature; its columns are {listing(list(frame.columns))}",
            )
        if unfit:
            notes.append(f"Left out the columns without numbers: {listing(unfit)}.")
        if response is None:
            notes.append(
                "Every numeric column is a feature. If one is the response, name it with --target."
            )

    for name in names:
        if len(huge := frame[name][np.abs(frame[name]) > MAX_MAGNITUDE]):
            complaint = (
                f"must lie within ±{MAX_MAGNITUDE:g}; row {huge.index[0]} has {huge.iloc[0]}"
            )
            raise InputError(f"column {name!r}", complaint)
    gaps = frame[names].isna()
    incomplete, where = gaps.any(axis=1), listing([name for name in names if gaps[name].any()])
    if incomplete.all():
        raise InputError(
            "the table", f"has no row with a value for every feature; the gaps are in {where}"
        )
    if incomplete.any():
        notes.append(
            f"Left out row {listing(list(frame.index[incomplete]))}, with no value in {where}."
        )
    return table._replace(frame=frame.loc[~incomplete, names], notes=tuple(notes))
