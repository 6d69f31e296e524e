"""Working out a CSV file's separator, header row and decimal mark from its first rows."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rdbounds._core.errors import InputError
from rdbounds.data.spelling import DOUBT, decimal_mark, is_number

# In order of preference: a comma that fits as well as another separator is likelier to be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
Rows = list[list[str]]


class Layout(NamedTuple):
    """`header_row` counts from 1; `titles` are the non-empty rows above it. A nameless column has the name ""."""

    sep: str
    #: None if the first rows do not show it.
    decimal: str | None
    header_row: int
    names: list[str]
    titles: list[int]


def split_rows(lines: Sequence[str], source: str, sep: str | None = None, start: int = 0) -> tuple[str, Rows]:
    """The separator that gives the most rows of one length from `start` on, and the rows' cells."""

    def split(mark: str) -> Rows:
        return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]

    if sep is not None:
        sep = SEPARATOR_NAMES.get(sep.lower(), sep)
        if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
            raise InputError("sep", f"must be one ASCII character, 'tab' or 'space'; got {sep!r}")
    try:
        parsed = {mark: split(mark) for mark in ((sep,) if sep else SEPARATORS)}
        best = max(parsed, key=lambda mark: _regular_rows(parsed[mark][start:]))
        if not sep and not _regular_rows(parsed[best][start:]):
            # Spaces also stand within one value, so they count only between a row's several numbers.
            spaced = split(" ")
            if 2 * sum(sum(map(is_number, row)) > 1 and not is_number(" ".join(row)) for row in spaced) >= len(spaced):
                return " ", spaced
    except csv.Error as error:
        raise InputError(source, f"is not a table, or has a quote that is never closed: {error}") from None
    return best, parsed[best]


def find_layout(
    lines: Sequence[str], source: str, sep: str | None, decimal: str | None, header: int | None, usual: str | None
) -> Layout:
    """Settle whatever the caller left open, or name the option to pass. The `usual` decimal mark settles a doubt."""
    sep, rows = split_rows(lines, source, sep, (header or 1) - 1)
    if not any(map(any, rows)):
        raise InputError(source, "is empty")
    at = _find_header(rows, source) if header is None else header - 1
    if at >= len(rows) or not any(rows[at]):
        raise InputError("header_row", f"must be the row that holds the column names; row {at + 1} is empty")
    names, body = [" ".join(name.split()) for name in rows[at]], rows[at + 1 :]
    if _has_row_names(names, body):
        names.insert(0, "")
    width = max(len(names), _width(rows[at:]))
    if any(any(row[len(names) :]) for row in body if len(row) == width):
        raise InputError(source, f"has {width} columns but {len(names)} names in row {at + 1}; name every column")
    if decimal is None:
        decimal, doubtful = decimal_mark((cell for row in body for cell in row), ",." if sep == ";" else ",")
        if doubtful and not (decimal := decimal or usual):
            raise InputError(source, f"holds {doubtful}, {DOUBT}")
    titles = [k + 1 for k in range(at) if any(rows[k])]
    return Layout(sep, decimal, at + 1, names + [""] * (width - len(names)), titles)


def _has_row_names(names: list[str], body: Rows) -> bool:
    """R leaves the column of row names out of the header. They are all different, and are no measurements."""
    full = [row for row in body if len(row) == len(names) + 1 and any(row)]
    first = {row[0] for row in full if row[0].isdigit() or (row[0] and not is_number(row[0]))}
    return all(names) and _width(body) == len(names) + 1 and len(first) == len(full) and any(row[-1] for row in full)


def _width(rows: Rows) -> int:
    """The usual number of fields; the larger where two are as common."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _regular_rows(rows: Rows) -> int:
    width = _width(rows)
    return sum(len(row) == width for row in rows if any(row)) if width > 1 else 0


def _find_header(rows: Rows, source: str) -> int:
    """The first row that reaches across the table and fills most of it."""
    width = _width(rows)
    used = {j for row in rows if len(row) == width for j, cell in enumerate(row) if cell}
    for at, row in enumerate(rows):
        names = [cell for cell in row if cell]
        # A header one name short stands above data; a title of that length stands above a header.
        below = next((other for other in rows[at + 1 :] if any(other)), [])
        short = len(row) == max(used) and any(map(is_number, below[1:])) and not any(map(is_number, row))
        if not short and (len(row) <= max(used) or 2 * len(names) <= len(used) or (width == 1 and len(row) > 1)):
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
