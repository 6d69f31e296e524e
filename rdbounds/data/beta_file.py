"""A file of coefficients: one row or one column of numbers, under an optional title and header."""

import re
from typing import BinaryIO

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds._core.files import decode

MAX_BYTES = 400_000_000
_NAME = "beta_file"
_SEPARATOR = re.compile(r"[ ]*[,;\t|][ ]*|[ ]+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
# A cell like this is a value, sound or not, so its line is never skipped as a header.
_VALUE = re.compile(r"[-+=]?\.?\d.*|[-+]?(nan|inf|infinity)|na|n/a|null|none|#.*[!?]|#n/a", re.IGNORECASE)


def read_beta(stream: BinaryIO) -> Array:
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(_NAME, f"must be smaller than {MAX_BYTES // 10**6} MB")
    text = decode(data, _NAME).replace("−", "-").replace("\xa0", " ")
    if "\0" in text:
        raise InputError(_NAME, "is not UTF-8 text; save it as UTF-8")
    if max(text.count(separator) for separator in "\n,;\t") > checks.MAX_FEATURES + 100:
        raise InputError(_NAME, f"must hold at most {checks.MAX_FEATURES:,} values")

    header: list[str] = []
    words: list[str] = []
    lines: list[int] = []
    wide = None
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.strip(" \t,;|[]")
        cells = [cell.strip("\"'") for cell in _SEPARATOR.split(line)]
        # A blank line is skipped, but a lone "" is how pandas writes a missing value.
        if (not any(cells) and line != '""') or (line.startswith("#") and not _VALUE.fullmatch(cells[0])):
            continue
        if not words and not _is_data(cells, after_header=bool(header)):
            header = [cell for cell in re.split(r"[,;\t|]", line) if cell.strip()]
            continue
        if len(cells) > 1:
            _refuse_decimal_commas(number, line, len(header))
            wide = wide or (number, line)
        words += cells
        lines.append(number)
        if wide and len(lines) > 1:
            raise InputError(
                _NAME, f"must hold one row or one column; line {wide[0]} has several values: {wide[1][:40]!r}"
            )
    if not words:
        raise InputError(_NAME, "holds no numbers")
    if wide and len(header) > 1 and len(header) != len(words):
        raise InputError(_NAME, f"has {len(header)} names in its header but {len(words)} values on line {wide[0]}")
    values = []
    for k, word in enumerate(words):
        try:
            values.append(float(word))
        except ValueError:
            raise InputError(_NAME, f"must hold numbers; line {lines[0 if wide else k]} has {word[:40]!r}") from None
    return checks.vector(_NAME, values)


def _is_data(cells: list[str], *, after_header: bool) -> bool:
    """A title may mention a year, but a word and then numbers may be a damaged value, which is never skipped."""
    values = [bool(_VALUE.fullmatch(cell)) for cell in cells]
    labelled = len(cells) > 1 and all(values[1:]) and (len(cells) > 2 or after_header or "." in cells[1])
    return values[0] or labelled or cells == [""]


def _refuse_decimal_commas(number: int, line: str, names: int) -> None:
    fields = re.split(r'[;\t|"]|(?<!,) ', line)
    suspect = next((field for field in fields if _DECIMAL_COMMA.fullmatch(field)), None)
    if suspect and (len(fields) > 1 or names != 2):
        raise InputError(
            _NAME,
            f"has {suspect!r} on line {number}, which may be one number with a decimal comma or two numbers; "
            "write decimal points, in one row or one column",
        )
