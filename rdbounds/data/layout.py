"""Splitting text into rows, and finding a table's separator, header row and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from rdbounds._core import InputError, SharedChange, listing
from rdbounds.data.cells import Style
from rdbounds.data.spelling import DOUBT, decimal_mark, is_number

#: In order of preference. A comma that fits no better than another is likelier to mark decimals.
SEPARATORS = "\t;|,"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
MAX_CELL = 50_000_000
#: Above this many rows, whole numbers in the first column are not all different by chance.
_ROWS_BEYOND_CHANCE = 50
Rows = list[list[str]]


class Header(NamedTuple):
    """A table's header: its row, counted from 1, and its names, with "" for a nameless column."""

    row: int
    names: list[str]


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """Raise the csv module's limit on a cell's length, within the block."""
    before = csv.field_size_limit(MAX_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


_LONG_CELLS = SharedChange(_long_cells_allowed)


def split(
    lines: Iterable[str], sep: str, source: str, *, trial: bool = False
) -> Generator[list[str]]:
    """Each row's cells, and one more row that is blank.

    A stray quote would swallow the rows below it. So unless this is a `trial`, a row of several
    lines must be quoted strictly.
    """
    lines_of_row: list[str] = []

    def cleaned_lines() -> Iterator[str]:
        for line in chain(lines, ["\n"]):
            lines_of_row.append(line)
            line = line.replace("\0", " ")  # Fixed-width exports pad with NUL.
            yield line.rstrip() + "\n" if sep == " " else line

    number = 1
    try:
        with _LONG_CELLS.held():
            for row in csv.reader(cleaned_lines(), delimiter=sep, skipinitialspace=True):
                if len(lines_of_row) > 1 and not trial:
                    _check_quotes(lines_of_row, sep)
                lines_of_row.clear()
                number += 1
                yield row
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"a cell of over {MAX_CELL:,} characters"
        else:
            cause = "a quote that is never closed"
        raise InputError(source, f"is not a table: row {number} has {cause}") from None


def _check_quotes(lines: list[str], sep: str) -> None:
    """Raise `csv.Error` unless the row is quoted strictly. Spaces may follow a closing quote."""
    unpadded = [re.sub(rf'" +(?={re.escape(sep)}|$)', '"', line) for line in lines]
    next(csv.reader(unpadded, delimiter=sep, skipinitialspace=True, strict=True))


def usual_width(rows: Rows) -> int:
    """The usual number of fields; the larger where two are as common."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _regular_rows(rows: Rows) -> int:
    """The number of rows that have the usual width, or 0 if that is a single field."""
    width = usual_width(rows)
    if width <= 1:
        return 0
    return sum(len(row) == width for row in rows if any(row))


def find_separator(
    lines: Sequence[str],
    source: str,
    score: Callable[[Rows], int] = _regular_rows,
    marks: str = SEPARATORS,
) -> str | None:
    """The mark under which the rows score most, if any scores.

    Of marks with equal scores, the one that leaves the fewest quotes in the cells wins.
    """
    merits = {}
    for mark in marks:
        rows = list(split(lines, mark, source, trial=True))
        quotes = "".join(chain(*rows)).count('"')
        merits[mark] = (score(rows), -quotes)
    best = max(marks, key=merits.__getitem__)
    best_score, _ = merits[best]
    return best if best_score else None


def table_separator(lines: Sequence[str], source: str, given: str | None) -> str:
    """The separator given, or else the one that gives the most rows of one length."""
    if given is None:
        return (
            find_separator(lines, source)
            or find_separator(lines, source, _holds_several_numbers, " ")
            or "\t"
        )
    sep = SEPARATOR_NAMES.get(given.lower(), given)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise InputError("sep", f"must be one ASCII character, 'tab' or 'space'; got {sep!r}")
    return sep


def _holds_several_numbers(rows: Rows) -> bool:
    """Whether at least half of the filled rows hold several numbers.

    Only then are spaces taken for separators, as a single value may hold spaces too.
    """
    several = sum(sum(map(is_number, row)) > 1 and not is_number(" ".join(row)) for row in rows)
    return 2 * several >= sum(map(any, rows))


def find_layout(rows: Rows, style: Style, suspect: str, usual: str | None) -> Header:
    """The header among a table's first rows. The decimal mark goes into `style`, if they show it.

    A number with a `suspect` mark, such as 1,234, leaves a doubt, which the `usual` decimal mark
    settles.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(style.source, "is empty")
    place = _find_header(rows, style.source) if style.header_row is None else style.header_row - 1
    if place >= len(rows) or not any(rows[place]):
        complaint = f"must be the row that holds the column names; row {place + 1} is empty"
        raise InputError("header_row", complaint)
    names = _column_names(rows, place, style)
    if style.decimal is None:
        style.decimal = find_decimal_mark(rows[place + 1 :], style.source, suspect, usual)
    titles = [k + 1 for k in range(place) if any(rows[k])]
    if titles:
        style.note(f"Skipped row {listing(titles)}, above the header.")
    return Header(place + 1, names)


def _column_names(rows: Rows, place: int, style: Style) -> list[str]:
    """A name, or "", for each column, from the header at this place among the rows."""
    names = [" ".join(name.split()) for name in rows[place]]
    body = rows[place + 1 :]
    if _has_row_names(names, body):
        names.insert(0, "")
        style.note(
            "The header is one name short, so the first field of each row was taken for its name."
        )
    width = max(len(names), usual_width(rows[place:]))
    if any(any(row[len(names) :]) for row in body if len(row) == width):
        complaint = f"has {width} columns but {len(names)} names in row {place + 1}"
        raise InputError(style.source, f"{complaint}; name every column")
    return names + [""] * (width - len(names))


def find_decimal_mark(body: Rows, source: str, suspect: str, usual: str | None) -> str | None:
    """The mark that the cells show, or the `usual` one if they leave a doubt."""
    shown, doubtful_cell = decimal_mark(chain.from_iterable(body), suspect)
    if shown or not doubtful_cell:
        return shown
    if not usual:
        raise InputError(source, f"holds {doubtful_cell}, {DOUBT}")
    return usual


def _has_row_names(names: list[str], body: Rows) -> bool:
    """Whether the first column holds the rows' names, which R leaves out of the header.

    Such names are all different, and each is a word or a whole number. In a short table, whole
    numbers may all differ by chance, so there they must also rise.
    """
    if not all(names) or usual_width(body) != len(names) + 1:
        return False
    full_rows = [row for row in body if len(row) == len(names) + 1 and any(row)]
    firsts = [row[0] for row in full_rows]
    counters = [cell.zfill(20) for cell in firsts if cell.isdigit()]
    if len(full_rows) <= _ROWS_BEYOND_CHANCE and counters != sorted(counters):
        return False
    row_names = {cell for cell in firsts if cell.isdigit() or (cell and not is_number(cell))}
    return len(row_names) == len(full_rows) and any(row[-1] for row in full_rows)


def _find_header(rows: Rows, source: str) -> int:
    """The place of the first row that reaches across the table and fills most of it."""
    width = usual_width(rows)
    used = {j for row in rows if len(row) == width for j, cell in enumerate(row) if cell}
    for place, row in enumerate(rows):
        below = next((other for other in rows[place + 1 :] if any(other)), [])
        if any(row) and _may_be_header(row, below, width, used):
            _refuse_numbers_as_names(row, place, source)
            return place
    raise InputError(
        source, "has no row that names most of its columns; give its row with --header-row"
    )


def _may_be_header(row: list[str], below: list[str], width: int, used: set[int]) -> bool:
    """Whether the row spans the `used` columns, as a title does not. `below` is the next row."""
    # A header that is one name short stands above data, and a title of that length above a header.
    is_one_short = len(row) == max(used)
    if is_one_short and any(map(is_number, below[1:])) and not any(map(is_number, row)):
        return True
    is_title_of_one_column = width == 1 < len(row) and not any(map(is_number, below))
    fills_most = 2 * sum(map(bool, row)) > len(used)
    return len(row) > max(used) and fills_most and not is_title_of_one_column


def _refuse_numbers_as_names(row: list[str], place: int, source: str) -> None:
    """Raise an error if half or more of a supposed header's cells are numbers.

    Such a row holds data, unless its numbers count the columns as 0, 1, 2 and so on.
    """
    names = [cell for cell in row if cell]
    numbers = [name for name in names if is_number(name)]
    counts_columns = len(numbers) > 2 and numbers == [str(k) for k in range(len(numbers))]
    if 2 * len(numbers) >= len(names) and not counts_columns:
        problem = f"its first full row, row {place + 1}, holds numbers such as {numbers[0]}"
        advice = "add one, or give its row with --header-row"
        raise InputError(source, f"needs a header that names every column, but {problem}; {advice}")
