"""From a file or a data frame to typed columns. Whatever is skipped or changed gets a note."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, require
from rdbounds.data import levels
from rdbounds.data.cells import Style, Texts
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.grid import Grid
from rdbounds.data.interpret import read_texts, read_typed
from rdbounds.data.names import as_list, find_column
from rdbounds.data.notes import Note
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import decimal_mark
from rdbounds.data.table_file import read_file

#: The options that only a file can take.
FILE_OPTIONS = ("sep", "header_row", "encoding", "sheet")
#: The options of `read_table` that users may give.
TABLE_OPTIONS = ("categorical", "drop", "decimal", "date_order", "missing", *FILE_OPTIONS)
#: What pandas and R call a nameless column when they read a file.
_NAMELESS = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+")
#: A frame's decimal mark is looked for in this many rows.
_ROWS_FOR_MARK = 1000


class Table(NamedTuple):
    """A table's typed columns, and how each was read."""

    #: A pandas DataFrame, indexed for a file by row number. Each column is float64 with NaN for
    #: gaps, or a category of text.
    frame: Any
    notes: tuple[Note, ...]
    readings: dict[str, Reading]
    #: The nameless first columns, in which pandas and R save the names of the rows.
    row_names: tuple[str, ...] = ()
    #: The columns that are levels because the user said so.
    declared: frozenset[str] = frozenset()


class _Plan(NamedTuple):
    """What the user asked of the columns, under the names that the table gives them."""

    verbatim: set[str]
    dropped: set[str]
    target: str | None

    @classmethod
    def of(
        cls, names: list[str], categorical: Iterable[str], drop: Iterable[str], target: str | None
    ) -> "_Plan":
        return cls(
            verbatim={find_column(names, name, "categorical") for name in as_list(categorical)},
            dropped={find_column(names, name, "drop") for name in as_list(drop)},
            target=None if target is None else find_column(names, target, "target"),
        )


def read_table(
    data: Any,
    *,
    categorical: Iterable[str] = (),
    drop: Iterable[str] = (),
    target: str | None = None,
    **spelling: Any,
) -> Table:
    """Read a path or a data frame, whose `spelling` is given by the fields of `Style`.

    `categorical` names columns to read as text exactly as written, and `drop` names columns to
    leave out. The `target` is read by its cells, unless it is a category of two levels. It also
    decides whether spellings such as AA and Aa are one level.
    """
    require("pandas", "lab")
    style = Style(**spelling)
    if isinstance(data, str | os.PathLike):
        data = read_file(data, style)
    if isinstance(data, Grid):
        plan = _Plan.of(data.names, categorical, drop, target)
        cells = data.filled_rows(plan.verbatim)
        if cells.empty:
            raise InputError(data.source, f"has no data below its header in row {data.header_row}")
        return _typed_table(cells, data.header, plan, style)

    cells = _frame_cells(data, style)
    names = list(cells.columns)
    plan = _Plan.of(names, categorical, drop, target)
    if style.decimal is None:
        head = cells.head(_ROWS_FOR_MARK).select_dtypes(exclude="number").to_numpy().flat
        style.decimal = decimal_mark(cell for cell in head if isinstance(cell, str)).mark
    return _typed_table(cells, names, plan, style)


def _frame_cells(data: Any, style: Style) -> Any:
    """The user's frame as a new pandas frame, whose columns have distinct texts as their names."""
    if not is_frame(data):
        got = type(data).__name__
        raise InputError("data", f"must be a DataFrame or the path of a table; got {got}")
    style.refuse_options("a DataFrame", *FILE_OPTIONS)
    frame = as_pandas(data)
    names = [str(name) for name in frame.columns]
    for name, count in Counter(names).items():
        if count > 1:
            complaint = f"must have distinct column names; got {name!r} {count} times"
            raise InputError(style.source, complaint)
    return frame.set_axis(names, axis=1)


def _typed_table(cells: Any, header: list[str], plan: _Plan, style: Style) -> Table:
    """Type each column. The columns are taken out of `cells` one by one, to save memory."""
    import pandas as pd

    names, row_names = _columns_to_read(cells, header, plan)
    declared = plan.verbatim | {
        name for name in names if _declares_levels(cells[name], is_target=name == plan.target)
    }
    columns = {}
    readings = {}
    target_values = None
    # The target comes first, as the other columns' levels depend on it.
    for name in sorted(names, key=lambda name: name != plan.target):
        series = cells.pop(name)
        if name in plan.verbatim:
            values, reading = levels.verbatim_levels(Texts.of(series, style))
        elif name in declared:
            values, reading = _category_levels(series, style)
        elif name in row_names and series.dtype.kind not in "fiu":
            values, reading = levels.verbatim_levels(Texts.of(series, style))
        else:
            values, reading = _interpret(series, style, target_values)
        if name == plan.target and reading.kind != "levels":
            target_values = values
        elif name == plan.target:
            target_values = np.where(values.codes < 0, np.nan, values.codes)
        mark = (style.decimal or reading.decimal) if reading.kind == "number" else None
        columns[name] = values
        readings[name] = replace(reading, decimal=mark, missing=(*style.missing, *reading.missing))

    frame = pd.DataFrame({name: columns[name] for name in names}, index=cells.index, copy=False)
    return Table(frame, tuple(style.notes), readings, tuple(row_names), frozenset(declared))


def _columns_to_read(cells: Any, header: list[str], plan: _Plan) -> tuple[list[str], list[str]]:
    """The columns that are neither dropped nor wholly blank, and those of them that name rows."""
    names: list[str] = []
    row_names: list[str] = []
    for name, written in zip(cells.columns, header, strict=True):
        is_nameless = _NAMELESS.fullmatch(written)
        if name in plan.dropped or (is_nameless and cells[name].isna().all()):
            continue
        if is_nameless and len(row_names) == len(names) and name != plan.target:
            row_names.append(name)
        names.append(name)
    return names, row_names


def _declares_levels(series: Any, *, is_target: bool) -> bool:
    """Whether the column is a category that stands for levels.

    An unordered category may only be there to save memory. That is assumed if it holds dates, or a
    new value every few rows. A target stands for levels only if it has two.
    """
    if series.dtype != "category":
        return False
    if is_target:
        return bool(series.nunique() == 2)
    if series.cat.ordered:
        return True
    holds_dates = series.cat.categories.dtype.kind == "M"
    return not holds_dates and levels.MIN_ROWS_PER_LEVEL * series.nunique() <= len(series)


def _category_levels(series: Any, style: Style) -> levels.Levelled:
    """The levels of a category. An ordered one keeps its order, and the levels that no row has."""
    order = None
    if series.cat.ordered:
        order = Texts.of(series.cat.categories.to_series(), style).texts
    return levels.category_levels(Texts.of(series, style), order)


def _interpret(series: Any, style: Style, target: Array | None) -> tuple[Any, Reading]:
    """The column as floats with NaN for gaps if it can be read so, and otherwise as levels."""
    typed = read_typed(series, style)
    if typed:
        return typed
    cells = Texts.of(series, style)
    parsed = read_texts(cells)
    if parsed:
        return parsed
    if series.dtype == "category":
        return levels.category_levels(cells)
    return levels.merged_levels(cells, target)
