"""Working out a CSV file's separator, header row and decimal mark from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rdbounds._core.errors import InputError

# In order of preference: a comma that fits as well as another separator is likelier to be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
GROUPING = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}
NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{others}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"(?:[eE][-+−]?[0-9]+)?"
    )
    for mark, others in GROUPING.items()
}
UNITS = "$€£¥% \u00a0\u202f"
Rows = list[list[str]]


class Layout(NamedTuple):
    """`header_row` counts from 1; `titles` are the non-empty rows above it. A nameless column has the name ""."""

    sep: str
    decimal: str
    header_row: int
    names: list[str]
    titles: list[int]


def find_layout(lines: Sequence[str], source: str, sep: str | None, decimal: str | None, header: int | None) -> Layout:
    """Settle whatever the caller left open, or raise an error that names the option to pass."""
    if sep is not None:
        sep = SEPARATOR_NAMES.get(sep.lower(), sep)
        if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
            raise InputError("sep", f"must be one ASCII character, 'tab' or 'space'; got {sep!r}")
    try:
        parsed = {
            mark: [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]
            for mark in ((sep,) if sep else SEPARATORS)
        }
    except csv.Error as error:
        raise InputError(source, f"is not a table, or has a quote that is never closed: {error}") from None
    sep = max(parsed, key=lambda mark: _regular_rows(parsed[mark][(header or 1) - 1 :]))
    rows = parsed[sep]
    if not any(map(any, rows)):
        raise InputError(source, "is empty")
    at = _find_header(rows, source) if header is None else header - 1
    if at >= len(rows) or not any(rows[at]):
        raise InputError("header_row", f"must be the row that holds the column names; row {at + 1} is empty")
    width = max(len(rows[at]), _width(rows[at:]))
    if any(any(row[len(rows[at]) :]) for row in rows[at:] if len(row) == width):
        raise InputError(source, f"has {width} columns but {len(rows[at])} names in row {at + 1}; name every column")
    names = [" ".join(name.split()) for name in rows[at]] + [""] * (width - len(rows[at]))
    titles = [k + 1 for k in range(at) if any(rows[k])]
    return Layout(sep, decimal or _find_decimal(rows[at + 1 :], sep, source), at + 1, names, titles)


def _width(rows: Rows) -> int:
    """The usual number of fields; the larger where two are as common."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _regular_rows(rows: Rows) -> int:
    width = _width(rows)
    return sum(len(row) == width for row in rows if any(row)) if width > 1 else 0


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in NUMBER.values())


def _find_header(rows: Rows, source: str) -> int:
    """The first row that reaches across the table and fills most of it."""
    width = _width(rows)
    used = {j for row in rows if len(row) == width for j, cell in enumerate(row) if cell}
    for at, row in enumerate(rows):
        names = [cell for cell in row if cell]
        if len(row) <= max(used) or 2 * len(names) <= len(used) or (width == 1 and len(row) > 1):
            continue
        numeric = [name for name in names if is_number(name)]
        counted = len(numeric) > 1 and numeric == [str(k) for k in range(len(numeric))]
        if 2 * len(numeric) >= len(names) and not (counted and len(numeric) > 2):
            raise InputError(
                source,
                f"needs a header that names every column, but its first full row, row {at + 1}, holds numbers such as "
                f"{numeric[0]}; add one, or give its row with --header-row",
            )
        return at
    raise InputError(source, "has no row that names most of its columns; give its row with --header-row")


def _find_decimal(rows: Rows, sep: str, source: str) -> str:
    votes: Counter[str] = Counter()
    doubtful = None
    for row in rows:
        for cell in row:
            marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell.strip(UNITS))]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or ("." in cell and sep == ";")):
                doubtful = doubtful or cell
    if doubtful and not votes:
        raise InputError(
            source,
            f"holds {doubtful}, whose mark may be for decimals or for thousands; pass --decimal , or --decimal .",
        )
    return "," if votes[","] > votes["."] else "."
