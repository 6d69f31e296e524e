"""A correlation matrix as people hold it: whole or as a triangle, with or without names along its edges."""

import io
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NoReturn

import numpy as np

from rdbounds._core import Array, InputError, PathLike, read_text
from rdbounds.data.layout import SEPARATORS, find_separator, split
from rdbounds.data.names import Labelled, is_count, positions

MAX_BYTES, MAX_SIZE = 50_000_000, 1000
_NAME, _TOO_LARGE = (
    "correlation",
    f"must be a matrix of at most {MAX_SIZE:,} rows and columns; the file has more",
)
_NUMBER = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?) ?\**", re.IGNORECASE)
_BLANK = re.compile(r"|[-—.]|--|<?na>?|nan|#?n/a|null", re.IGNORECASE)
Line = tuple[int, list[str]]


def read_matrix(path: PathLike) -> Labelled:
    """The whole matrix, with its rows in the order of its columns. A comma within an entry is a decimal mark."""
    text = read_text(path, MAX_BYTES, _NAME).replace("−", "-").replace("–", "-")
    lines = _lines(text.rstrip(SEPARATORS + " \r\n"))
    start = next((k for k, (_, cells) in enumerate(lines) if _is_data(cells)), None)
    if start is None:
        _refuse("must hold a matrix of numbers; the file has no row of them")
    if len(lines) > start + 1 and _is_header(
        lines[start][1], [cells[0] for _, cells in lines[start + 1 :]]
    ):
        start += 1
    elif (
        start > 1
        and len(lines[start - 1][1]) <= 2
        and lines[start - 1][1][0] in lines[start - 2][1]
    ):
        start -= 1  # A triangle's first row may hold no number.
    header, body = lines[start - 1][1] if start else [], lines[start:]
    while len(body) > 1 and not _is_data(body[-1][1]) and body[-1][1][0] not in header:
        body.pop()  # A remark below the matrix.
    size, names = len(body), [cells[0] for _, cells in body]
    if size > MAX_SIZE:
        _refuse(_TOO_LARGE)
    numbered = max(len(cells) for _, cells in body) > size and (
        is_count(names) or set(names) == set(header[-size:])
    )
    named = numbered or not any(map(_is_entry, names))
    rows = [cells[named:] for _, cells in body]
    if size > 1 and all(all(row) and len(row) == len(rows[0]) - i for i, row in enumerate(rows)):
        rows = [
            [""] * (size - len(row)) + row for row in rows
        ]  # An upper triangle without its indents.
    if (width := max(map(len, rows))) > size or (
        width < size and all(map(all, rows)) and len(rows[0]) == len(rows[-1])
    ):
        _refuse(
            f"must be a square matrix; the file has {size} rows (from line {body[0][0]}) of up to {width} entries"
        )
    cells = [row + [""] * (size - len(row)) for row in rows]

    def entry(i: int, j: int) -> str:
        return f"(line {body[i][0]}) is " + (f"{cells[i][j]!r:.40}" if cells[i][j] else "empty")

    matrix = np.array([list(map(_number, row)) for row in cells])
    above = (
        header[-size:]
        if size <= len(header) <= size + named and " ".join(header) != " ".join(names)
        else []
    )
    whole = completed(matrix, names if named else [], above, entry)
    whole.heading = " ".join(text.splitlines()[: body[0][0] - 1])
    return whole


def completed(
    matrix: Array, rows: Sequence[str], columns: Sequence[str], entry: Callable[[int, int], str]
) -> Labelled:
    """The matrix with its rows in the columns' order, and a missing triangle or diagonal filled in.

    Gaps are NaN. `entry` says, for an error, what stands at a place in the matrix as it was given.
    """
    order = list(range(len(matrix)))
    place = positions(rows, columns)
    if len(set(place.values())) == len(matrix):
        order, rows = [place[name] for name in columns], columns
    elif moved := [place[name] for j, name in enumerate(columns) if place.get(name, j) != j]:
        i = moved[0]
        _refuse(
            f"must name its rows as its columns; row {i + 1} is {rows[i]!r}, column {i + 1} {columns[i]!r}"
        )
    matrix, diagonal = matrix[order], np.eye(len(matrix), dtype=bool)
    gaps, texts = np.isnan(matrix), np.isinf(matrix)
    if (gaps != gaps.T)[~diagonal].all():
        matrix = np.where(gaps, matrix.T, matrix)
    if gaps[diagonal].all():
        matrix = np.where(diagonal, 1.0, matrix)
    for i, j in np.argwhere(texts if texts.any() else np.isnan(matrix))[:1]:
        rule = "must have a number in every entry, but for a whole triangle or the whole diagonal"
        _refuse(f"{rule}; row {order[i] + 1}, column {j + 1} {entry(order[i], j)}")
    return Labelled.of(matrix, rows, columns)


def _refuse(complaint: str) -> NoReturn:
    raise InputError(_NAME, complaint)


def _lines(text: str) -> list[Line]:
    """The numbered lines that hold something, without the empty columns at either side."""
    if max(text.count("\n"), text.count("\r")) > 3 * MAX_SIZE:
        _refuse(_TOO_LARGE)
    written = ["\n" if line.startswith("# ") else line for line in io.StringIO(text, newline=None)]
    if any(
        len(line) > 100 * MAX_SIZE or max(map(line.count, SEPARATORS)) > 3 * MAX_SIZE
        for line in written
    ):
        _refuse(_TOO_LARGE)
    # Python and R print a matrix with brackets.
    brackets = re.compile(r"\[,(\d+)\]|\[(\d+),\]|\],?$|[\[\]]")
    written = [brackets.sub(r"\1\2", line) if "[" in line else line for line in written]
    sample = [line[:1000] for line in written if line.strip()][:100]
    sep = find_separator(
        sample, _NAME, lambda rows: sum(sum(map(_is_entry, row)) for row in rows), SEPARATORS + " "
    )
    lines: list[Line] = []
    for number, row in enumerate(split(written, sep or ",", _NAME), 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > 1.1 * MAX_SIZE or len(lines) > 1.1 * MAX_SIZE:
            _refuse(_TOO_LARGE)
        name = list(takewhile(lambda cell: not _is_entry(cell), cells))
        if sep == " " and name and "." in "".join(cells[len(name) :]):
            cells[: len(name)] = [" ".join(name)]
        lines += [(number, cells)] * bool(cells)
    indent = min(
        (next(j for j, cell in enumerate(cells) if cell) for _, cells in lines if _is_data(cells)),
        default=0,
    )
    return [(number, cells if any(cells[:indent]) else cells[indent:]) for number, cells in lines]


def _number(cell: str) -> float:
    """NaN for a gap, and infinity for any other text. Significance stars are ignored."""
    found = _NUMBER.fullmatch(cell)
    return (
        float(found[1].replace(",", ".")) if found else np.nan if _BLANK.fullmatch(cell) else np.inf
    )


def _is_entry(cell: str) -> bool:
    return bool(cell) and _number(cell.strip()) != np.inf


def _is_data(cells: list[str]) -> bool:
    """A row of the matrix has numbers after its first cell; a title or a header has words there."""
    first, *rest = [_is_entry(cell) for cell in cells if cell][:20]
    return 2 * sum(rest) >= len(rest) + (not first)


def _is_header(cells: list[str], down: list[str]) -> bool:
    """Whether a row of numbers is a header: 0, 1, 2, … above as many rows, or their names, such as years."""
    counted = len(cells) - (not _is_entry(cells[0])) == len(down) and is_count(cells[-len(down) :])
    return counted or (
        not cells[0] and all(map(str.isdigit, down)) and sorted(set(down)) == sorted(cells[1:])
    )
