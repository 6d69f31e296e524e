"""A correlation matrix as people hold it: whole or a triangle, and perhaps with names."""

import io
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, NoReturn

import numpy as np

from rdbounds._core import Array, InputError, PathLike, read_text
from rdbounds.data.layout import SEPARATORS, find_separator, split
from rdbounds.data.names import Labelled, is_count, positions

MAX_BYTES = 50_000_000
MAX_SIZE = 1000
_NAME = "correlation"
_TOO_LARGE = f"must be a matrix of at most {MAX_SIZE:,} rows and columns; the file has more"
#: What Python and R print around a matrix. R's numbers of rows and columns are kept.
_BRACKETS = re.compile(r"\[,(\d+)\]|\[(\d+),\]|\],?$|[\[\]]")
#: A number, perhaps with stars for its significance.
_NUMBER = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?) ?\**", re.IGNORECASE)
_BLANK = re.compile(r"|[-—.]|--|<?na>?|nan|#?n/a|null", re.IGNORECASE)


class _Line(NamedTuple):
    """A line of the file that holds something."""

    number: int
    cells: list[str]


def read_matrix(path: PathLike) -> Labelled:
    """The whole matrix, with its rows in the order of its columns.

    A comma within an entry is a decimal mark.
    """
    text = read_text(path, MAX_BYTES, _NAME).replace("−", "-").replace("–", "-")
    header, body = _header_and_body(_lines(text.rstrip(SEPARATORS + " \r\n")))
    size = len(body)
    firsts = [line.cells[0] for line in body]
    row_names = firsts if _has_row_names(body, header) else []
    skipped = 1 if row_names else 0
    cells = _square([line.cells[skipped:] for line in body], body[0].number)
    names_columns = size <= len(header) <= size + skipped and " ".join(header) != " ".join(firsts)

    def entry(i: int, j: int) -> str:
        held = f"{cells[i][j]!r:.40}" if cells[i][j] else "empty"
        return f"(line {body[i].number}) is {held}"

    matrix = np.array([list(map(_number, row)) for row in cells])
    whole = completed(matrix, row_names, header[-size:] if names_columns else [], entry)
    whole.heading = " ".join(text.splitlines()[: body[0].number - 1])
    return whole


def _header_and_body(lines: list[_Line]) -> tuple[list[str], list[_Line]]:
    """The cells of the line above the matrix, and the matrix's lines without the remarks below."""
    start = _first_row(lines)
    header = lines[start - 1].cells if start else []
    body = lines[start:]
    while len(body) > 1 and not _is_data(body[-1].cells) and body[-1].cells[0] not in header:
        body.pop()
    if len(body) > MAX_SIZE:
        _refuse(_TOO_LARGE)
    return header, body


def _first_row(lines: list[_Line]) -> int:
    """The place among the lines at which the matrix's own rows start."""
    start = next((k for k, line in enumerate(lines) if _is_data(line.cells)), None)
    if start is None:
        _refuse("must hold a matrix of numbers; the file has no row of them")
    firsts_below = [line.cells[0] for line in lines[start + 1 :]]
    if firsts_below and _is_header(lines[start].cells, firsts_below):
        return start + 1
    if start > 1:
        # A triangle's first row may hold no number, but only a name from the header.
        previous = lines[start - 1].cells
        if len(previous) <= 2 and previous[0] in lines[start - 2].cells:
            return start - 1
    return start


def _has_row_names(body: list[_Line], header: list[str]) -> bool:
    """Whether the rows start with words, or with numbers that count them or repeat the header."""
    firsts = [line.cells[0] for line in body]
    if not any(map(_is_entry, firsts)):
        return True
    has_spare_column = max(len(line.cells) for line in body) > len(body)
    return has_spare_column and (is_count(firsts) or set(firsts) == set(header[-len(body) :]))


def _square(rows: list[list[str]], first_line: int) -> list[list[str]]:
    """The rows as a square, with "" for the entries that a triangle leaves out."""
    size = len(rows)
    is_full = all(map(all, rows))
    shrinks = all(len(row) == len(rows[0]) - i for i, row in enumerate(rows))
    if size > 1 and is_full and shrinks:
        # An upper triangle without its indents.
        rows = [[""] * (size - len(row)) + row for row in rows]
    width = max(map(len, rows))
    is_narrow_rectangle = width < size and is_full and len(rows[0]) == len(rows[-1])
    if width > size or is_narrow_rectangle:
        shape = f"{size} rows (from line {first_line}) of up to {width} entries"
        _refuse(f"must be a square matrix; the file has {shape}")
    return [row + [""] * (size - len(row)) for row in rows]


def completed(
    matrix: Array, rows: Sequence[str], columns: Sequence[str], entry: Callable[[int, int], str]
) -> Labelled:
    """The matrix with its rows in the columns' order, and a missing triangle or diagonal filled in.

    Gaps are NaN, and texts are infinite. `entry` says, for an error, what stands at a place in the
    matrix as it was given.
    """
    place = positions(rows, columns)
    if len(set(place.values())) == len(matrix):
        order = [place[name] for name in columns]
        rows = columns
    else:
        _refuse_moved_names(rows, columns, place)
        order = list(range(len(matrix)))
    matrix = matrix[order]
    diagonal = np.eye(len(matrix), dtype=bool)
    gaps = np.isnan(matrix)
    texts = np.isinf(matrix)
    if (gaps != gaps.T)[~diagonal].all():
        matrix = np.where(gaps, matrix.T, matrix)
    if gaps[diagonal].all():
        matrix = np.where(diagonal, 1.0, matrix)
    faults = texts if texts.any() else np.isnan(matrix)
    if faults.any():
        i, j = np.argwhere(faults)[0]
        rule = "must have a number in every entry, but for a whole triangle or the whole diagonal"
        _refuse(f"{rule}; row {order[i] + 1}, column {j + 1} {entry(order[i], j)}")
    return Labelled.of(matrix, rows, columns)


def _refuse_moved_names(rows: Sequence[str], columns: Sequence[str], place: dict[str, int]) -> None:
    """Raise an error if a name is on both edges of the matrix, but in different positions.

    `place` gives the row of each column's name that some row has. Where only some names match, the
    rows go by position, which such a name would contradict.
    """
    for j, name in enumerate(columns):
        i = place.get(name, j)
        if i != j:
            clash = f"row {i + 1} is {rows[i]!r}, column {i + 1} {columns[i]!r}"
            _refuse(f"must name its rows as its columns; {clash}")


def _refuse(complaint: str) -> NoReturn:
    raise InputError(_NAME, complaint)


def _lines(text: str) -> list[_Line]:
    """The lines that hold something, without the empty columns at either side."""
    written = _bare_lines(text)
    sample = [line[:1000] for line in written if line.strip()][:100]
    sep = find_separator(sample, _NAME, _count_entries, SEPARATORS + " ")
    lines: list[_Line] = []
    for number, row in enumerate(split(written, sep or ",", _NAME), 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        # The tenth is room for names, titles and remarks.
        if max(len(cells), len(lines)) > 1.1 * MAX_SIZE:
            _refuse(_TOO_LARGE)
        if cells:
            lines.append(_Line(number, _with_name_joined(cells) if sep == " " else cells))
    return _without_indent(lines)


def _bare_lines(text: str) -> list[str]:
    """The lines with comments blanked and brackets removed. A huge file is refused first."""
    if max(text.count("\n"), text.count("\r")) > 3 * MAX_SIZE:
        _refuse(_TOO_LARGE)
    lines = []
    for line in io.StringIO(text, newline=None):
        if line.startswith("# "):
            line = "\n"
        if len(line) > 100 * MAX_SIZE or max(map(line.count, SEPARATORS)) > 3 * MAX_SIZE:
            _refuse(_TOO_LARGE)
        lines.append(_BRACKETS.sub(r"\1\2", line) if "[" in line else line)
    return lines


def _count_entries(rows: list[list[str]]) -> int:
    return sum(sum(map(_is_entry, row)) for row in rows)


def _with_name_joined(cells: list[str]) -> list[str]:
    """The cells of a row that was split at spaces, with the words before its numbers as one."""
    words = list(takewhile(lambda cell: not _is_entry(cell), cells))
    entries = cells[len(words) :]
    if words and "." in "".join(entries):
        return [" ".join(words), *entries]
    return cells


def _without_indent(lines: list[_Line]) -> list[_Line]:
    """The lines less the empty columns that all the rows of data start with."""
    data = [line.cells for line in lines if _is_data(line.cells)]
    indent = min((next(j for j, cell in enumerate(cells) if cell) for cells in data), default=0)
    return [
        line if any(line.cells[:indent]) else _Line(line.number, line.cells[indent:])
        for line in lines
    ]


def _number(cell: str) -> float:
    """The cell's number, without any significance stars. A gap is NaN, and other text infinite."""
    match = _NUMBER.fullmatch(cell)
    if match:
        return float(match[1].replace(",", "."))
    return np.nan if _BLANK.fullmatch(cell) else np.inf


def _is_entry(cell: str) -> bool:
    """Whether the cell is a number, or a mark for a gap such as a dash."""
    return bool(cell) and _number(cell.strip()) != np.inf


def _is_data(cells: list[str]) -> bool:
    """Whether the line has mostly numbers after its first cell, as a title or a header has not."""
    first_is_entry, *others = [_is_entry(cell) for cell in cells if cell][:20]
    if first_is_entry:
        return 2 * sum(others) >= len(others)
    return 2 * sum(others) > len(others)


def _is_header(cells: list[str], firsts_below: list[str]) -> bool:
    """Whether a row of numbers is a header: it counts the rows below, or names them as years do."""
    size = len(firsts_below)
    names = cells if _is_entry(cells[0]) else cells[1:]
    if len(names) == size and is_count(names):
        return True
    repeats_the_rows = sorted(set(firsts_below)) == sorted(cells[1:])
    return not cells[0] and all(map(str.isdigit, firsts_below)) and repeats_the_rows
