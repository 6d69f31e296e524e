"""The numeric columns of a table that make up a design."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rdbounds._core.checks import MAX_MAGNITUDE
from rdbounds._core.errors import InputError
from rdbounds._core.listing import listing
from rdbounds.data.names import find_column
from rdbounds.data.table import Table


def design_columns(table: Table, features: Sequence[str], target: str | None) -> Table:
    """The named columns, else every numeric one but the target, on the rows that have a value in each."""
    frame, notes = table.frame, list(table.notes)
    response = None if target is None else find_column(frame.columns, target, "target")
    words = [name for name in frame.columns if frame[name].dtype.kind != "f"]
    if features:
        asked = [part for text in features for part in ([text] if text in frame.columns else text.split(","))]
        names = [find_column(frame.columns, name, "features") for name in asked]
        for name in names:
            if name in words:
                raise InputError("features", f"must be numeric, since cells are measured by distance; {name!r} is text")
            if name == response:
                raise InputError("features", f"must not include the target, {name!r}")
            if names.count(name) > 1:
                raise InputError("features", f"must not repeat a column; got {name!r} {names.count(name)} times")
    else:
        others = [name for name in frame.columns if name != response and name not in table.row_names]
        words += [name for name in others if table.readings[name].kind in ("date", "time")]
        unfit = [name for name in others if name in words or frame[name].isna().all()]
        names = [name for name in others if name not in unfit]
        if table.row_names:
            notes.append(f"Left out {listing(table.row_names)}: it has no name, so it holds the names of the rows.")
        if not names:
            raise InputError("the table", f"has no numeric feature; its columns are {listing(list(frame.columns))}")
        if unfit:
            notes.append(f"Left out the columns without numbers: {listing(unfit)}.")
        if response is None:
            notes.append("Every numeric column is a feature. If one is the response, name it with --target.")

    for name in names:
        if len(huge := frame[name][np.abs(frame[name]) > MAX_MAGNITUDE]):
            complaint = f"must lie within ±{MAX_MAGNITUDE:g}; row {huge.index[0]} has {huge.iloc[0]}"
            raise InputError(f"column {name!r}", complaint)
    gaps = frame[names].isna()
    incomplete, where = gaps.any(axis=1), listing([name for name in names if gaps[name].any()])
    if incomplete.all():
        raise InputError("the table", f"has no row with a value for every feature; the gaps are in {where}")
    if incomplete.any():
        notes.append(f"Left out row {listing(list(frame.index[incomplete]))}, with no value in {where}.")
    return replace(table, frame=frame.loc[~incomplete, names], notes=tuple(notes))
