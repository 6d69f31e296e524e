"""The rows of an xlsx sheet, as the texts that a CSV file would hold."""

import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from rdbounds._core import InputError, PathLike, caught_warnings, listing, require
from rdbounds.data import limits
from rdbounds.data.cells import Style, as_text
from rdbounds.data.grid import Fitted, Grid
from rdbounds.data.layout import SUMMARIES, find_decimal_mark, find_layout
from rdbounds.data.names import fold

#: No spreadsheet has more rows.
_MAX_ROWS = 1_048_576
#: The layout is found from this many filled rows.
_HEAD_ROWS = 1000
#: This many rows show whether a sheet holds a table.
_GLANCE_ROWS = 200
#: A row's filled cells, by their columns from 0. They are openpyxl's cells.
_Row = dict[int, Any]


@contextmanager
def _damage_reported(source: str) -> Iterator[None]:
    """Turn an error within the block into an InputError that says the workbook is damaged.

    openpyxl has no error of its own for a damaged file, and lets those of its parsers out.
    """
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        complaint = f"is not an xlsx workbook, or is damaged or has a password: {error}"
        raise InputError(source, complaint) from None


def read_workbook(path: PathLike, style: Style, fitted: Fitted | None) -> Grid:
    """Read the sheet that the style names, or else the only one that holds a table."""
    openpyxl = require("openpyxl", "files")
    packed_size = limits.file_size(path)
    # openpyxl warns of each part that it could not write again, such as a chart.
    with caught_warnings(action="ignore", category=UserWarning), ExitStack() as stack:
        with _damage_reported(style.source):
            stream = stack.enter_context(open(path, "rb"))
            # The zipfile module never unpacks more of a part than its stated size.
            size = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            limits.check_unpacked(style.source, size, packed_size)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheet = _choose_sheet(book.worksheets, style)
        rows = stack.enter_context(closing(_filled_cells(sheet, stream, style.source, packed_size)))
        return _read_rows(rows, style, fitted)


def _choose_sheet(sheets: list[Any], style: Style) -> Any:
    """The sheet to read. If there are others, a note and every later error name it."""
    for sheet in sheets:
        # Some programs state a sheet's extent wrongly.
        sheet.reset_dimensions()
    if style.sheet is None:
        chosen = _only_table(sheets, style.source)
    else:
        chosen = _named_sheet(sheets, str(style.sheet))
    if len(sheets) > 1:
        style.source += f" (sheet {chosen.title!r})"
        if style.sheet is None:
            style.note(f"Read the sheet {chosen.title!r}; --sheet names another.")
    return chosen


def _named_sheet(sheets: list[Any], name: str) -> Any:
    for sheet in sheets:
        if fold(sheet.title) == fold(name):
            return sheet
    raise InputError("sheet", f"must be one of {_titles(sheets)}; got {name!r}")


def _only_table(sheets: list[Any], source: str) -> Any:
    """The one visible sheet that has several columns, or failing that, the one that has a cell."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if len(visible) == 1:
        return visible[0]
    widths = [(sheet, _first_widths(sheet)) for sheet in visible]
    filled = [sheet for sheet, counts in widths if any(counts)]
    tables = [sheet for sheet, counts in widths if sum(count > 1 for count in counts) > 1]
    candidates = tables or filled or visible
    if not candidates:
        raise InputError(source, "has no visible sheet of cells")
    if len(candidates) > 1:
        raise InputError(source, f"has the sheets {_titles(candidates)}; name one with --sheet")
    return candidates[0]


def _first_widths(sheet: Any) -> list[int]:
    """The number of filled cells in each of the sheet's first rows."""
    rows = islice(sheet.iter_rows(values_only=True), _GLANCE_ROWS)
    return [len(row) - row.count(None) for row in rows]


def _titles(sheets: list[Any]) -> str:
    return listing([sheet.title for sheet in sheets], 20, repr)


def _filled_cells(sheet: Any, stream: Any, source: str, packed_size: int) -> Generator[_Row]:
    """Yield each row of the sheet, once its size and its formulas are checked."""
    from openpyxl.cell.read_only import EMPTY_CELL

    formulas = _formula_rows(stream, sheet.title)
    size = 0
    with _damage_reported(source), closing(formulas):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > _MAX_ROWS:
                raise InputError(source, f"must have at most {_MAX_ROWS:,} rows")
            stored = {j: cell for j, cell in enumerate(cells) if cell is not EMPTY_CELL}
            row = {j: cell for j, cell in stored.items() if cell.value not in (None, "")}
            limits.check_columns(source, max(row, default=0) + 1)
            # A workbook stores a repeated text only once, so the texts have to be measured.
            size += len(cells) + sum(map(len, _texts(row)))
            limits.check_unpacked(source, size, packed_size)
            # A formula without a saved value looks like a blank cell that has a format.
            blanks = [j for j, cell in stored.items() if j not in row and cell.data_type == "n"]
            if blanks and not _is_summary(row):
                written = next(cells for other, cells in formulas if other == number)
                _refuse_formulas([written[j] for j in blanks], source)
            yield row


def _formula_rows(stream: Any, title: str) -> Generator[tuple[int, Any]]:
    """Yield each row's number and cells, with formulas for values. Nothing is read until asked."""
    import openpyxl

    sheet = openpyxl.load_workbook(stream, read_only=True, keep_links=False)[title]
    sheet.reset_dimensions()
    yield from enumerate(sheet.iter_rows(), 1)


def _refuse_formulas(cells: list[Any], source: str) -> None:
    for cell in cells:
        if cell.data_type == "f":
            problem = f"has a formula with no saved value in cell {cell.coordinate}"
            raise InputError(source, f"{problem}; open it in a spreadsheet program and save it")


def _texts(row: _Row) -> list[str]:
    """What the row holds as text, and not as numbers or dates."""
    return [cell.value for cell in row.values() if isinstance(cell.value, str)]


def _is_summary(row: _Row) -> bool:
    """Whether the row's first text is a word such as Total."""
    return any(fold(text).rstrip(":") in SUMMARIES for text in _texts(row)[:1])


def _read_rows(rows: Iterator[_Row], style: Style, fitted: Fitted | None) -> Grid:
    """Spell the cells, and find the layout from the first rows as for a CSV file."""
    head = _head(rows, style.header_row or 1)
    if style.decimal is None:
        # Only numbers that are stored as text have a decimal mark. The others are given the same.
        usual_mark = fitted.decimal if fitted else None
        suspect = ",." if usual_mark == "," else ","
        texts = [_texts(row) for row in head]
        style.decimal = find_decimal_mark(texts, style.source, suspect, usual_mark) or "."
    width = max(chain.from_iterable(head), default=0) + 1
    in_percent = fitted is not None and fitted.has_percentages

    def spelled(row: _Row) -> list[str]:
        """A row's cells as the texts that a CSV file would hold."""
        if not row:
            return []
        cells = [""] * max(width, max(row) + 1)
        for j, cell in row.items():
            cells[j] = _cell_text(cell, style.decimal, in_percent)
        return cells

    first_rows = [spelled(row) for row in head]
    grid = Grid(find_layout(first_rows, style, "", None), style, fitted)
    grid.fill(first_rows, map(spelled, rows))
    return grid


def _head(rows: Iterator[_Row], header_row: int) -> list[_Row]:
    """Take the first rows, until enough of them are filled, from the header on."""
    head = []
    filled = 0
    for row in rows:
        head.append(row)
        if row and len(head) >= header_row:
            filled += 1
        if filled == _HEAD_ROWS:
            break
    return head


def _cell_text(cell: Any, decimal: str | None, in_percent: bool) -> str:
    """The cell's value as text. With `in_percent`, 0.12 is 12% if the sheet shows it so."""
    is_number = cell.data_type == "n"
    if in_percent and is_number and "%" in cell.number_format and '"%' not in cell.number_format:
        return as_text(float(100 * Decimal(repr(cell.value))), decimal) + "%"
    return as_text(cell.value, decimal).lstrip(" ")
