"""A file that holds a square matrix, with or without names along its edges."""

import os
import re

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.files import PathLike, read_text
from rdbounds.data.layout import split_rows
from rdbounds.data.names import fold
from rdbounds.data.spelling import MISSING, is_number

MAX_BYTES = 50_000_000
_NAME = "correlation"
Line = tuple[int, list[str]]


def read_matrix(path: PathLike) -> Array:
    """The numbers, with the rows in the order of the columns. A comma within an entry is a decimal mark."""
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(_NAME, f"must be a file of at most {MAX_BYTES // 10**6} MB")
    lines = _lines(read_text(path))
    start = next((k for k, (_, cells) in enumerate(lines) if _is_data(cells)), None)
    if start is None:
        raise InputError(_NAME, f"must hold a matrix of numbers; {os.fspath(path)} has no row of them")
    if len(lines) > start + 1 and _counts_columns(lines[start][1], lines[start + 1 :]):
        start += 1
    body, size = lines[start:], len(lines) - start
    width = max(len(cells) for _, cells in body)
    names = [cells[0] for _, cells in body]
    header = lines[start - 1][1][-size:] if start else []
    numbered = width == size + 1 and (_is_count(names) or _same_names(names, header))
    named = numbered or not any(map(_is_entry, names))
    if width - named != size:
        shape = f"{size} rows (lines {body[0][0]} to {body[-1][0]}) of up to {width - named} entries"
        raise InputError(_NAME, f"must be a square matrix; {os.fspath(path)} has {shape}")
    matrix = np.empty((size, size))
    for i, (number, cells) in enumerate(body):
        for j, cell in enumerate((cells + [""] * width)[named:width]):
            try:
                matrix[i, j] = _number(cell)
            except ValueError:
                found = f"{cell!r:.40}" if cell else "empty"
                raise InputError(
                    _NAME, f"must have a number in every entry; row {i + 1}, column {j + 1} (line {number}) is {found}"
                ) from None
    return matrix[_order(names, header)] if named else matrix


def _lines(text: str) -> list[Line]:
    """The numbered lines that hold something, without the empty columns at either side."""
    written = ["" if line.startswith("# ") else line for line in text.splitlines()]
    # Python and R print a matrix with brackets.
    written = [re.sub(r"\[,(\d+)\]|\[(\d+),\]|\],?\s*$|[\[\]]", r"\1\2", line) for line in written]
    lines = [(k, cells) for k, cells in enumerate(split_rows(written, _NAME)[1], 1) if any(cells)]
    for _, cells in lines:
        while not cells[-1]:
            cells.pop()
    indent = min((next(j for j, cell in enumerate(cells) if cell) for _, cells in lines if _is_data(cells)), default=0)
    return [(k, cells if any(cells[:indent]) else cells[indent:]) for k, cells in lines]


def _number(cell: str) -> float:
    value = float(re.sub("[−–]", "-", cell).replace(",", "."))
    if not np.isfinite(value):
        raise ValueError(cell)
    return value


def _is_entry(cell: str) -> bool:
    return is_number(cell) or (cell != "" and cell in MISSING)


def _is_data(cells: list[str]) -> bool:
    """A row of the matrix has numbers after its first cell; a title or a header has words there."""
    first, *rest = (_is_entry(cell) for cell in cells if cell)
    return 2 * sum(rest) >= len(rest) + (not first)


def _is_count(cells: list[str]) -> bool:
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))


def _counts_columns(cells: list[str], below: list[Line]) -> bool:
    """Whether this row of numbers is a header: the names of the rows below, or 0, 1, 2, … above as many rows."""
    size = len(below)
    counted = len(cells) - (not is_number(cells[0])) == size and _is_count(cells[-size:])
    return counted or (not cells[0] and _same_names([row[0] for _, row in below], cells[1:]))


def _same_names(down: list[str], across: list[str]) -> bool:
    """Whether these are names such as years, the same along both edges."""
    return all(map(str.isdigit, down)) and sorted(set(down)) == sorted(across)


def _order(rows: list[str], columns: list[str]) -> list[int]:
    """Rows are put in the columns' order where both have the same names."""
    down, across = ([fold(name) for name in names] for names in (rows, columns))
    if len(set(down)) == len(down) and sorted(down) == sorted(across):
        return [down.index(name) for name in across]
    for i, name in enumerate(down):
        if len(across) == len(down) and name in across and across[i] != name:
            raise InputError(
                _NAME, f"must name its rows as its columns; row {i + 1} is {rows[i]!r}, column {i + 1} {columns[i]!r}"
            )
    return list(range(len(rows)))
