"""One path from a CSV file or a DataFrame to typed columns. Whatever is skipped or reinterpreted gets a note."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from rdbounds._core import InputError, require
from rdbounds.data.cells import Style
from rdbounds.data.csv_file import CsvFile
from rdbounds.data.interpret import as_levels, interpret
from rdbounds.data.names import as_list, find_column
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import decimal_mark

# What pandas and R call a nameless column when they read a file.
_NAMELESS = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+")


class Table(NamedTuple):
    """A pandas DataFrame, indexed for a file by row number, with how each column was read.

    Each column is float64 with NaN for gaps, or a pandas category of text.
    """

    frame: Any
    notes: tuple[str, ...]
    readings: dict[str, Reading]
    #: The nameless first columns, in which pandas and R save the names of the rows.
    row_names: tuple[str, ...] = ()
    #: The columns that are labels because the user said so.
    declared: frozenset[str] = frozenset()


def read_table(
    data: Any,
    *,
    categorical: Iterable[str] = (),
    drop: Iterable[str] = (),
    target: str | None = None,
    **spelling: Any,
) -> Table:
    """Read a path or a DataFrame, whose `spelling` is as for `Style`.

    `categorical` names columns to read as text exactly as written, and `drop` names columns to leave out. The `target`
    is read by its cells even if its type is a pandas category.
    """
    pd = require("pandas", "lab")
    style = Style(**spelling)
    file = CsvFile(data, style) if isinstance(data, str | os.PathLike) else None
    names = file.names if file else _frame_names(data, sep=style.sep, header_row=style.header_row)
    verbatim = {find_column(names, name, "categorical") for name in as_list(categorical)}
    dropped = {find_column(names, name, "drop") for name in as_list(drop)}
    target = None if target is None else find_column(names, target, "target")
    if file:
        cells = file.filled_rows(verbatim)
        if cells.empty:
            raise InputError(file.source, f"has no data below its header in row {file.header_row}")
    else:
        cells = data.set_axis(names, axis=1)
        head = cells.head(1000).select_dtypes(exclude="number").to_numpy().flat
        style.decimal = (
            style.decimal or decimal_mark(cell for cell in head if isinstance(cell, str))[0]
        )

    columns: dict[str, Any] = {}
    row_names: list[str] = []
    readings, declared = {}, set()
    for name, written in zip(names, file.header if file else names, strict=True):
        series, nameless = cells.pop(name), _NAMELESS.fullmatch(written)
        if name in dropped or (nameless and series.isna().all()):
            continue
        if nameless and len(row_names) == len(columns) and name != target:
            row_names.append(name)
        if name in verbatim or (name != target and _declares_levels(series)):
            columns[name], reading = as_levels(series, style, verbatim=name in verbatim)
            declared.add(name)
        elif name in row_names and series.dtype.kind not in "fiu":
            columns[name], reading = as_levels(series, style, verbatim=True)
        else:
            columns[name], reading = interpret(series, style)
        mark = (style.decimal or reading.decimal) if reading.kind == "number" else None
        readings[name] = replace(reading, decimal=mark, missing=(*style.missing, *reading.missing))
    frame = pd.DataFrame(columns, index=cells.index, copy=False)
    return Table(frame, tuple(style.notes), readings, tuple(row_names), frozenset(declared))


def _declares_levels(series: Any) -> bool:
    """A pandas category does, unless it only saves memory: it holds dates, or a new value every few rows."""
    if series.dtype != "category":
        return False
    return bool(
        series.cat.ordered
        or (series.cat.categories.dtype.kind != "M" and 5 * series.nunique() <= len(series))
    )


def _frame_names(data: Any, **file_options: Any) -> list[str]:
    if not isinstance(data, require("pandas", "lab").DataFrame):
        raise InputError(
            "data",
            f"must be a pandas DataFrame or the path of a CSV file; got {type(data).__name__}",
        )
    for option, value in file_options.items():
        if value is not None:
            raise InputError(option, "is not an option for a DataFrame")
    names = [str(name) for name in data.columns]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError("data", f"must have distinct column names; got {name!r} {count} times")
    return names
