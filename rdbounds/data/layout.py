"""Splitting text into rows, and working out a table's separator, header row and decimal mark from the first ones."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain

from rdbounds._core import InputError, listing
from rdbounds.data.cells import Style
from rdbounds.data.spelling import DOUBT, decimal_mark, is_number

# In order of preference: a comma that fits as well as another separator is likelier to be a decimal mark.
SEPARATORS = "\t;|,"
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
MAX_CELL = 50_000_000
Rows = list[list[str]]


def split(
    lines: Iterable[str], sep: str, source: str, *, trial: bool = False
) -> Generator[list[str]]:
    """Each row's cells, and one more row that is blank. Unless this is a `trial`, a stray quote is an error.

    Such a quote would swallow the rows below it, so a row of several lines must be quoted by the book.
    """
    held: list[str] = []

    def feed() -> Iterator[str]:
        for line in chain(lines, ["\n"]):
            held.append(line)
            line = line.replace("\0", " ")  # Fixed-width exports pad with NUL.
            yield line.rstrip() + "\n" if sep == " " else line

    number, limit = 1, csv.field_size_limit(MAX_CELL)
    try:
        for row in csv.reader(feed(), delimiter=sep, skipinitialspace=True):
            if len(held) > 1 and not trial:
                tight = [re.sub(rf'" +(?={re.escape(sep)}|$)', '"', line) for line in held]
                next(csv.reader(tight, delimiter=sep, skipinitialspace=True, strict=True))
            held.clear()
            number += 1
            yield row
    except csv.Error as error:
        cause = (
            f"a cell of over {MAX_CELL:,} characters"
            if "limit" in str(error)
            else "a quote that is never closed"
        )
        raise InputError(source, f"is not a table: row {number} has {cause}") from None
    finally:
        csv.field_size_limit(limit)


def usual_width(rows: Rows) -> int:
    """The usual number of fields; the larger where two are as common."""
    counts = Counter(len(row) for row in rows if any(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _regular_rows(rows: Rows) -> int:
    width = usual_width(rows)
    return sum(len(row) == width for row in rows if any(row)) if width > 1 else 0


def find_separator(
    lines: Sequence[str],
    source: str,
    score: Callable[[Rows], int] = _regular_rows,
    marks: str = SEPARATORS,
) -> str | None:
    """The mark under which the rows score most, if any scores. Of equal ones, that which leaves the fewest quotes."""
    tried = {mark: list(split(lines, mark, source, trial=True)) for mark in marks}
    best = max(
        marks, key=lambda mark: (score(tried[mark]), -"".join(chain(*tried[mark])).count('"'))
    )
    return best if score(tried[best]) else None


def table_separator(lines: Sequence[str], source: str, given: str | None) -> str:
    """The separator given, or else the one that gives the most rows of one length."""

    def spaced(rows: Rows) -> bool:
        """Spaces also stand within one value, so they count only between a row's several numbers."""
        several = sum(sum(map(is_number, row)) > 1 and not is_number(" ".join(row)) for row in rows)
        return 2 * several >= sum(map(any, rows))

    if given is None:
        return find_separator(lines, source) or find_separator(lines, source, spaced, " ") or "\t"
    sep = SEPARATOR_NAMES.get(given.lower(), given)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise InputError("sep", f"must be one ASCII character, 'tab' or 'space'; got {sep!r}")
    return sep


def find_layout(rows: Rows, style: Style, suspect: str, usual: str | None) -> tuple[int, list[str]]:
    """The header's row, counted from 1, and its names, with "" for a nameless column.

    The decimal mark goes into `style`, if the rows show it. A number with a `suspect` mark, such as 1,234, leaves a
    doubt, which the `usual` decimal mark settles.
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(style.source, "is empty")
    at = _find_header(rows, style.source) if style.header_row is None else style.header_row - 1
    if at >= len(rows) or not any(rows[at]):
        raise InputError(
            "header_row", f"must be the row that holds the column names; row {at + 1} is empty"
        )
    names, body = [" ".join(name.split()) for name in rows[at]], rows[at + 1 :]
    if _has_row_names(names, body):
        names.insert(0, "")
        style.notes.append(
            "The header is one name short, so the first field of each row was taken for its name."
        )
    width = max(len(names), usual_width(rows[at:]))
    if any(any(row[len(names) :]) for row in body if len(row) == width):
        raise InputError(
            style.source,
            f"has {width} columns but {len(names)} names in row {at + 1}; name every column",
        )
    if style.decimal is None:
        shown, doubtful = decimal_mark((cell for row in body for cell in row), suspect)
        style.decimal = shown or (usual if doubtful else None)
        if doubtful and not style.decimal:
            raise InputError(style.source, f"holds {doubtful}, {DOUBT}")
    if titles := [k + 1 for k in range(at) if any(rows[k])]:
        style.notes.append(f"Skipped row {listing(titles)}, above the header.")
    return at + 1, names + [""] * (width - len(names))


def _has_row_names(names: list[str], body: Rows) -> bool:
    """R leaves the column of row names out of the header. They are all different, and are no measurements.

    A few whole numbers may differ by chance, so those must rise.
    """
    full = [row for row in body if len(row) == len(names) + 1 and any(row)]
    first = {row[0] for row in full if row[0].isdigit() or (row[0] and not is_number(row[0]))}
    counts = [row[0].zfill(20) for row in full if row[0].isdigit()]
    one_short = (
        all(names)
        and usual_width(body) == len(names) + 1
        and (len(full) > 50 or counts == sorted(counts))
    )
    return one_short and len(first) == len(full) and any(row[-1] for row in full)


def _find_header(rows: Rows, source: str) -> int:
    """The first row that reaches across the table and fills most of it."""
    width = usual_width(rows)
    used = {j for row in rows if len(row) == width for j, cell in enumerate(row) if cell}
    for at, row in enumerate(rows):
        names = [cell for cell in row if cell]
        # A header one name short stands above data; a title of that length stands above a header.
        below = next((other for other in rows[at + 1 :] if any(other)), [])
        short = (
            len(row) == max(used)
            and any(map(is_number, below[1:]))
            and not any(map(is_number, row))
        )
        title = width == 1 < len(row) and not any(map(is_number, below))
        if not short and (len(row) <= max(used) or 2 * len(names) <= len(used) or title):
            continue
        numeric = [name for name in names if is_number(name)]
        counted = len(numeric) > 1 and numeric == [str(k) for k in range(len(numeric))]
        if 2 * len(numeric) >= len(names) and not (counted and len(numeric) > 2):
            found = f"its first full row, row {at + 1}, holds numbers such as {numeric[0]}"
            advice = "add one, or give its row with --header-row"
            raise InputError(
                source, f"needs a header that names every column, but {found}; {advice}"
            )
        return at
    raise InputError(
        source, "has no row that names most of its columns; give its row with --header-row"
    )
