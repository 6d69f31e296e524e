"""A file of coefficients: one row or one column of numbers, under an optional title and header.

Whatever could be read in two ways is refused, and nothing that could be a value is skipped.
"""

import math
import re
from collections.abc import Callable
from itertools import islice, pairwise
from typing import BinaryIO, NamedTuple, NoReturn

from rdbounds._core import InputError, checks, read_text
from rdbounds.data.layout import SEPARATORS, SUMMARIES, find_separator, split
from rdbounds.data.names import Labelled, fold
from rdbounds.data.spelling import amount

MAX_BYTES = 400_000_000
_MAX_HEADINGS = 1000
_NAME = "beta_file"
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
#: The parts of a number on either side of a separator of thousands.
_LEADING_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}")
_LATER_GROUP = re.compile(r"\d{3}(\.\d*)?")
#: What pandas writes above a Series that has no name.
_SERIES_HEADER = re.compile(r'("")?[,;\t]"?0"?')
#: A number among other marks, or one in which a letter stands for a 0 or a 1.
_LIKE_A_NUMBER = re.compile(r"\W*\d[\d.e+-]*\W*|\W*[OlI]\.?\d[\d.]*")
_ENDS_IN_A_COUNT = re.compile(r"[A-Z].*\w \(?\d+\W*")
_HOLDS_A_VALUE = re.compile(r"\d\.\d|\W\.\d|= ?-?\d")
_QUOTED_NAME_FIRST = re.compile(r'\s*"[^"]*"[^"]+')
_NO_VALUE = re.compile(
    r"[-+]?(nan|inf|infinity)|<?na>?|n[./][ad]\.?|null|none|nil|missing|tbd|#.*[!?]|#n/a", re.I
)
#: Headings of a column of row numbers, and of a column of the coefficients' names.
_ROW_NAMES = re.compile(r"|id|index|row|unnamed: 0", re.IGNORECASE)
_TERMS = re.compile(
    r"(term|name|feature|variable|predictor|parameter|covariate)s?\b", re.IGNORECASE
)


class _Row(NamedTuple):
    """A line as it is written, with its separator and its cells."""

    text: str
    sep: str
    cells: list[str]


class _Entries(NamedTuple):
    """The cells of a line that hold values, and the names of those values if they have any."""

    cells: list[str]
    names: list[str]


#: A line's number and its text. There may be millions, so each is a plain tuple.
_Line = tuple[int, str]


def read_beta(stream: BinaryIO, warn: Callable[[str], None] = lambda warning: None) -> Labelled:
    """The coefficients, with their names if each has one."""
    text = read_text(stream, MAX_BYTES, _NAME).replace("−", "-").replace("–", "-")
    if max(map(text.count, "\n\r" + SEPARATORS)) > checks.MAX_FEATURES + _MAX_HEADINGS:
        _refuse(f"must hold at most {checks.MAX_FEATURES:,} values")
    heading, body = _heading_and_body(text)
    header = _split(heading) if heading.strip(" []") else _Row(heading, "", [])

    values: list[float] = []
    names: list[str] = []
    for number, line in body:
        try:
            values.append(float(line))
        except ValueError:
            entries = _entries(number, _split(line), header, alone=len(body) == 1)
            if len(entries.cells) > 1 and len(body) > 1:
                _refuse_table(number, line, heading)
            ends_empty = line.rstrip(" ").endswith(tuple(SEPARATORS))
            if len(entries.cells) > 1 and not entries.names and ends_empty:
                where = f"line {number} of the coefficient file"
                warn(f"{where} ends with an empty cell, which is not taken for a value.")
            values += [_number(number, cell) for cell in entries.cells]
            names += entries.names

    if not heading:
        _refuse_zero_as_header(body, values)
    if len(body) > 2 and names:
        _refuse_total(names[-1], values)
    all_named = len(names) == len(values) > 1
    return Labelled.of(checks.vector(_NAME, values), names if all_named else [])


def _heading_and_body(text: str) -> tuple[str, list[_Line]]:
    """The last line of words above the values, or "", and the numbered lines of the values."""
    numbered = enumerate(text.splitlines(), 1)
    lines = ((number, line) for number, line in numbered if _has_content(line))
    heading = ""
    for number, line in islice(lines, _MAX_HEADINGS):
        if _is_heading(line):
            heading = line
            continue
        body = [(number, line), *lines]
        if heading.strip() == '""':
            # Right above the values, this is how pandas writes a missing one.
            body.insert(0, (number - 1, heading))
        elif len(body) > 1 and _SERIES_HEADER.fullmatch(line) and body[1][1][0] not in ",;\t":
            return line, body[1:]
        return heading, body
    if any(lines):
        _refuse(f"holds no numbers in its first {_MAX_HEADINGS:,} lines")
    _refuse("holds no numbers")


def _has_content(line: str) -> bool:
    """False for a comment, and for a line of nothing but separators, brackets and quotes."""
    line = line.strip()
    if line.startswith("#") and not _NO_VALUE.fullmatch(re.split(r"[,;\t| ]", line)[0]):
        return False
    return line == '""' or bool(line.strip(" \t,;|[]\"'`"))


def _is_heading(line: str) -> bool:
    """Whether the line holds words, and nothing that may be a damaged value.

    A title may end in a year or a count, and one of several words may also mention a version.
    """
    words = [word for word in re.split(r"[\s,;|\"'\[\]]+", line) if word]
    if not words:
        return True
    numbers = [word for word in words if _LIKE_A_NUMBER.fullmatch(word)]
    first = words[0]
    starts_with_letter = re.sub(r"^[\W_]*", "", first)[:1].isalpha()
    if first in numbers or not starts_with_letter or _NO_VALUE.fullmatch(first):
        return False
    plain_words = len(words) - len(numbers)
    if plain_words > max(2, len(numbers)):
        return True
    if _HOLDS_A_VALUE.search(line) or len(numbers) > 1:
        return False
    return not numbers or bool(_ENDS_IN_A_COUNT.fullmatch(line.strip(' \t,;|"')))


def _split(line: str) -> _Row:
    """The line with its separator and its cells, less the empty ones at its end."""
    bare = line.strip(" ").strip("[]").strip(" ").rstrip()
    sep = find_separator([bare[:1000]], _NAME) or " "
    cells = [cell.strip().strip("'") for cell in next(split([bare], sep, _NAME))] or [""]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return _Row(line, sep, cells)


def _entries(number: int, row: _Row, header: _Row, *, alone: bool) -> _Entries:
    """The values in the line with this number, which is `alone` if no other line has values."""
    cells = row.cells
    names = header.cells
    # Empty columns may stand before a column, or before a row whose header leaves them empty too.
    while len(cells) > 1 and not cells[0] and (names[:1] == [""] or not alone):
        cells = cells[1:]
        if names[:1] == [""]:
            names = names[1:]
    # Without quotes, words between spaces may be a title, and then they count no columns.
    columns = len(names) if header.sep != " " or '"' in header.text else 0
    if len(cells) == 1:
        if columns > 1 and header.sep != " " and header.sep in row.sep + row.text:
            _refuse(f"has {columns} names in its header but 1 value on line {number}")
        return _Entries(cells, [])

    has_quoted_name = bool(_QUOTED_NAME_FIRST.fullmatch(row.text))
    has_term = not alone and row.sep != " " and _is_term(cells[0], names)
    has_index = columns == len(cells) and _ROW_NAMES.fullmatch(names[0])
    if has_term or has_index or (has_quoted_name and columns == len(cells) - 1):
        return _Entries(cells[1:], names[1 - len(cells) :] if alone else cells[:1])

    if columns != len(cells):
        _refuse_split_numbers(number, row.text, row.sep, cells)
        if columns > 1:
            _refuse(f"has {columns} names in its header but {len(cells)} values on line {number}")
    is_one_longer = row.sep == header.sep and len(names) == len(cells) - 1
    if not columns and cells[0] in ("0", "1") and (has_quoted_name or is_one_longer):
        doubt = f"starts line {number} with {cells[0]}, which may be the row's name"
        _refuse(f"{doubt}; remove it, or write {cells[0]}.0")
    return _Entries(cells, names if len(names) == len(cells) else [])


def _is_term(cell: str, header_names: list[str]) -> bool:
    """Whether a line's first cell is the name of its coefficient.

    A header must say so. Any other line above a column of names may be that column's first row,
    with a damaged value.
    """
    if header_names and not _TERMS.match(header_names[0]):
        return False
    return bool(re.match(r"\W*[^\W\d]", cell)) and not _NO_VALUE.fullmatch(cell)


def _number(number: int, cell: str) -> float:
    """The value of a cell in the line with this number. It may group thousands, as in 1,234.5."""
    try:
        return float(cell)
    except ValueError:
        parts = amount(cell)
    if parts and not any(parts.unit) and "." in parts.digits and parts.marks == ["."]:
        return parts.value(".") or 0.0
    if parts and "," in parts.digits and "," in parts.marks:
        _refuse_decimal_comma(number, cell)
    held = repr(cell[:40]) if cell else "an empty value; fill or remove it"
    _refuse(f"must hold numbers; line {number} has {held}")


def _refuse(complaint: str) -> NoReturn:
    raise InputError(_NAME, complaint)


def _refuse_table(number: int, line: str, heading: str) -> NoReturn:
    shown = repr(line.strip()[:40])
    if heading:
        shown += f", under the header {heading.strip()[:40]!r}"
    _refuse(f"must hold one row or one column; line {number} has several values: {shown}")


def _refuse_zero_as_header(body: list[_Line], values: list[float]) -> None:
    """Raise an error if the first value is a bare 0 that may be the header which pandas writes.

    That is suspected if every value below it is written exactly as Python writes a float.
    """
    number, first = body[0]
    if len(body) == 1 or first.strip() != "0":
        return
    below = zip(body[1:], values[1:], strict=True)
    if all(line.strip() == repr(value) for (_, line), value in below):
        doubt = f"has 0 on line {number}, which may be the header that pandas writes"
        _refuse(f"{doubt}; remove it, or write 0.0")


def _refuse_total(last_name: str, values: list[float]) -> None:
    """Refuse a column whose last value is named as a total and is the sum of the others."""
    if fold(last_name) in SUMMARIES and math.isclose(values[-1], sum(values[:-1])):
        doubt = f"ends with {last_name!r}, the sum of the values above it"
        _refuse(f"{doubt}; remove or rename that line")


def _refuse_split_numbers(number: int, line: str, sep: str, cells: list[str]) -> None:
    """Refuse a line in which a comma or a space may stand within a number."""
    if sep == ",":
        for field in re.split(r'"|(?<!,) ', line.strip().strip(",[]")):
            if _DECIMAL_COMMA.fullmatch(field):
                _refuse_decimal_comma(number, field)
    has_ungrouped_thousands = any(re.match(r"[-+]?[1-9]\d{3}", cell) for cell in cells)
    if sep not in ", " or has_ungrouped_thousands:
        return
    for first, second in pairwise(cells):
        joined = first + sep + second
        if _LEADING_GROUP.fullmatch(first) and _LATER_GROUP.fullmatch(second) and joined in line:
            doubt = "which may be one number with a thousands separator or two numbers"
            advice = "write one value on each line, without thousands separators"
            _refuse(f"has {joined!r} on line {number}, {doubt}; {advice}")


def _refuse_decimal_comma(number: int, text: str) -> NoReturn:
    doubt = "which may have a decimal comma, a thousands separator or two numbers"
    advice = "write decimal points, in one row or one column"
    _refuse(f"has {text!r} on line {number}, {doubt}; {advice}")
