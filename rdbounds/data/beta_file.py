"""A file of coefficients: one row or one column of numbers, under an optional title and header.

Whatever could be read in two ways is refused, and nothing that could be a value is skipped.
"""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import BinaryIO, NoReturn

from rdbounds._core import InputError, checks, read_text
from rdbounds.data.layout import SEPARATORS, SUMMARIES, find_separator, split
from rdbounds.data.names import Labelled, fold
from rdbounds.data.spelling import amount

MAX_BYTES = 400_000_000
_MAX_HEADINGS = 1000
_NAME = "beta_file"
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_LEADING_GROUP, _LATER_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}"), re.compile(r"\d{3}(\.\d*)?")
_NO_VALUE = re.compile(
    r"[-+]?(nan|inf|infinity)|<?na>?|n[./][ad]\.?|null|none|nil|missing|tbd|#.*[!?]|#n/a", re.I
)
_ROW_NAMES = re.compile(r"|id|index|row|unnamed: 0", re.IGNORECASE)
_TERMS = re.compile(
    r"(term|name|feature|variable|predictor|parameter|covariate)s?\b", re.IGNORECASE
)


def read_beta(stream: BinaryIO, warn: Callable[[str], None] = lambda warning: None) -> Labelled:
    """The coefficients, with their names if each has one."""
    text = read_text(stream, MAX_BYTES, _NAME).replace("−", "-").replace("–", "-")
    if max(map(text.count, "\n\r" + SEPARATORS)) > checks.MAX_FEATURES + _MAX_HEADINGS:
        _refuse(f"must hold at most {checks.MAX_FEATURES:,} values")
    lines = ((k, line) for k, line in enumerate(text.splitlines(), 1) if _has_content(line))
    header, body = "", []
    for _, (number, line) in zip(range(_MAX_HEADINGS), lines, strict=False):
        if not _is_heading(line):
            # Right above the values, a lone "" is how pandas writes a missing one.
            body = [(number - 1, header)] * (header.strip() == '""') + [(number, line), *lines]
            break
        header = line
    if not body:
        _refuse("holds no numbers" + f" in its first {_MAX_HEADINGS:,} lines" * any(lines))
    if (
        len(body) > 1
        and re.fullmatch(r'("")?[,;\t]"?0"?', body[0][1])
        and body[1][1][0] not in ",;\t"
    ):
        header = body.pop(0)[1]  # pandas writes this above a Series with no name.

    values: list[float] = []
    names: list[str] = []
    above = _split(header) if header.strip(" []") else ("", [])
    for number, line in body:
        try:
            values.append(float(line))
        except ValueError:
            cells, own = _values(number, line, header, *above, alone=len(body) == 1)
            if len(cells) > 1 and len(body) > 1:
                found = (
                    f"{line.strip()[:40]!r}"
                    + f", under the header {header.strip()[:40]!r}" * bool(header)
                )
                _refuse(
                    f"must hold one row or one column; line {number} has several values: {found}"
                )
            if len(cells) > 1 and not own and line.rstrip(" ").endswith(tuple(SEPARATORS)):
                warn(
                    f"line {number} of the coefficient file ends with an empty cell, which is not taken for a value."
                )
            values += [_number(number, cell) for cell in cells]
            names += own
    floats = (
        line.strip() == repr(value) for (_, line), value in zip(body[1:], values[1:], strict=True)
    )
    if not header and len(body) > 1 and body[0][1].strip() == "0" and all(floats):
        _refuse(
            f"has 0 on line {body[0][0]}, which may be the header that pandas writes; remove it, or write 0.0"
        )
    if (
        len(body) > 2
        and names
        and fold(names[-1]) in SUMMARIES
        and math.isclose(values[-1], sum(values[:-1]))
    ):
        _refuse(
            f"ends with {names[-1]!r}, the sum of the values above it; remove or rename that line"
        )
    return Labelled.of(checks.vector(_NAME, values), names if len(names) == len(values) > 1 else [])


def _refuse(complaint: str) -> NoReturn:
    raise InputError(_NAME, complaint)


def _has_content(line: str) -> bool:
    line = line.strip()
    comment = line.startswith("#") and not _NO_VALUE.fullmatch(re.split(r"[,;\t| ]", line)[0])
    return not comment and (line == '""' or bool(line.strip(" \t,;|[]\"'`")))


def _split(line: str) -> tuple[str, list[str]]:
    """A line's separator and cells, without the empty ones at its end."""
    line = line.strip(" ").strip("[]").strip(" ")
    sep = find_separator([line.rstrip()[:1000]], _NAME) or " "
    cells = [cell.strip().strip("'") for cell in next(split([line.rstrip()], sep, _NAME))] or [""]
    while len(cells) > 1 and not cells[-1]:
        cells.pop()
    return sep, cells


def _is_heading(line: str) -> bool:
    """Words, and nothing that may be a damaged value. A title may mention a year or, among several words, a version."""
    words = [word for word in re.split(r"[\s,;|\"'\[\]]+", line) if word]
    if not words:
        return True
    numbers = [
        word for word in words if re.fullmatch(r"\W*\d[\d.e+-]*\W*|\W*[OlI]\.?\d[\d.]*", word)
    ]
    first, plain = words[0], len(words) - len(numbers)
    if (
        first in numbers
        or not re.sub(r"^[\W_]*", "", first)[:1].isalpha()
        or _NO_VALUE.fullmatch(first)
    ):
        return False
    if plain > 2 and len(numbers) < plain:
        return True
    year_or_count = len(numbers) == 1 and re.fullmatch(
        r"[A-Z].*\w \(?\d+\W*", line.strip(' \t,;|"')
    )
    return not re.search(r"\d\.\d|\W\.\d|= ?-?\d", line) and (not numbers or bool(year_or_count))


def _values(
    number: int, line: str, header: str, above: str, names: list[str], alone: bool
) -> tuple[list[str], list[str]]:
    """The values in a line, and their names. `above` and `names` are the header's separator and cells."""
    sep, cells = _split(line)
    # Empty columns may stand before a column, or before a row whose header leaves them empty too.
    while len(cells) > 1 and not cells[0] and (names[:1] == [""] or not alone):
        cells, names = cells[1:], names[1:] if names[:1] == [""] else names
    # Without quotes, words between spaces may be a title.
    counted = len(names) if above != " " or '"' in header else 0
    if len(cells) == 1:
        if counted > 1 and above != " " and (above == sep or above in line):
            _refuse(f"has {counted} names in its header but 1 value on line {number}")
        return cells, []
    quoted_name = re.fullmatch(r'\s*"[^"]*"[^"]+', line)
    # Any other line above a column of names may be its first row, with a damaged value.
    terms = (
        not alone
        and sep != " "
        and re.match(r"\W*[^\W\d]", cells[0])
        and (not names or _TERMS.match(names[0]))
    )
    indexed = counted == len(cells) and _ROW_NAMES.fullmatch(names[0])
    if (
        (terms and not _NO_VALUE.fullmatch(cells[0]))
        or indexed
        or (counted == len(cells) - 1 and quoted_name)
    ):
        return cells[1:], names[1 - len(cells) :] if alone else cells[:1]
    if counted != len(cells):
        _refuse_split_numbers(number, line, sep, cells)
    if counted > 1 and counted != len(cells):
        _refuse(f"has {counted} names in its header but {len(cells)} values on line {number}")
    if (
        not counted
        and cells[0] in ("0", "1")
        and (quoted_name or (sep == above and len(names) == len(cells) - 1))
    ):
        _refuse(
            f"starts line {number} with {cells[0]}, which may be the row's name; remove it, or write {cells[0]}.0"
        )
    return cells, names if len(names) == len(cells) else []


def _refuse_split_numbers(number: int, line: str, sep: str, cells: list[str]) -> None:
    """Commas and spaces also stand within numbers."""
    if sep == ",":
        fields = re.split(r'"|(?<!,) ', line.strip().strip(",[]"))
        if suspect := next((field for field in fields if _DECIMAL_COMMA.fullmatch(field)), None):
            _refuse_decimal_comma(number, suspect)
    if sep in ", " and not any(re.match(r"[-+]?[1-9]\d{3}", cell) for cell in cells):
        for first, second in pairwise(cells):
            if (
                _LEADING_GROUP.fullmatch(first)
                and _LATER_GROUP.fullmatch(second)
                and first + sep + second in line
            ):
                doubt = "which may be one number with a thousands separator or two numbers"
                advice = "write one value on each line, without thousands separators"
                _refuse(f"has {first + sep + second!r} on line {number}, {doubt}; {advice}")


def _refuse_decimal_comma(number: int, text: str) -> NoReturn:
    doubt = "which may have a decimal comma, a thousands separator or two numbers"
    _refuse(
        f"has {text!r} on line {number}, {doubt}; write decimal points, in one row or one column"
    )


def _number(number: int, cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        found = amount(cell)
    if found and not any(found.unit) and "." in found.digits and found.marks == ["."]:
        return found.value(".") or 0.0
    if found and "," in found.digits and "," in found.marks:
        _refuse_decimal_comma(number, cell)
    held = repr(cell[:40]) if cell else "an empty value; fill or remove it"
    _refuse(f"must hold numbers; line {number} has {held}")
