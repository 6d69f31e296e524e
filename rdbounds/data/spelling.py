"""Numbers as people spell them: with grouped digits, a decimal comma, a currency or a unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

#: These texts always mean "no value".
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "NaT")
#: The words for yes and no, in lower case, with their values.
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
#: The end of the error for a cell such as 1,234 that nothing settles.
DOUBT = "whose mark may be for decimals or for thousands; pass --decimal , or --decimal ."
#: The values that the options for spelling may take.
CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
#: What stands before and after a number.
Unit = tuple[str, str]

_LONGEST_AMOUNT = 400
#: For each decimal mark, the characters that may group digits. The usual one is first.
_GROUPING = {".": ", '’", ",": ". '’"}


def _digits_pattern(mark: str) -> re.Pattern[str]:
    """The pattern of a number without a sign, under this decimal mark."""
    grouping = _GROUPING[mark]
    in_threes = rf"[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+"
    as_in_india = rf"[1-9]\d?(?:[{grouping[0]}]\d\d)+[{grouping[0]}]\d{{3}}"
    whole_part = rf"(?:\d+|{in_threes}|{as_in_india})"
    return re.compile(rf"(?:{whole_part}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_DIGITS = {mark: _digits_pattern(mark) for mark in _GROUPING}
_TO_ASCII = str.maketrans(
    dict.fromkeys("−–—‒‐‑－", "-") | dict.fromkeys("\u00a0\u2009\u202f", " ") | {"．": "."}
)
_AMOUNT = re.compile(
    r"""
    (?P<before>\D*?)
    (?P<digits>
        (?:(?<![^\W\d])[.,])?       # A leading mark, unless it ends a word, as in Rs.5
        \d(?:[\d.,'’ ]*\d)?\.?
        (?:[eE][-+]?\d+)?
    )
    (?P<after>\D*(?:(?<=m)[23])?)   # The only units with a digit are those like m2 and cm3
    """,
    re.VERBOSE,
)
_CURRENCY = re.compile(
    r"USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|Rp\.?|kr\.?|zł"
)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_FRACTION_OR_HEIGHT = re.compile(r"\d+ ?[/'] ?\d+\"?")


class Amount(NamedTuple):
    """A number's digits, its sign, and what stands before and after it, such as a currency."""

    digits: str
    sign: int
    unit: Unit

    def value(self, decimal: str) -> float | None:
        """The number under this decimal mark, or None if the digits do not fit the mark."""
        if decimal == "." and self.digits.replace(".", "", 1).isdecimal():
            return self.sign * float(self.digits)
        if _DIGITS[decimal].fullmatch(self.digits):
            ungrouped = re.sub(f"[{_GROUPING[decimal]}]", "", self.digits)
            return self.sign * float(ungrouped.replace(",", "."))
        if self.digits == "inf":
            return self.sign * np.inf
        return None

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which the digits are a number."""
        if self.digits == "inf":
            return list(_DIGITS)
        return [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(self.digits)]

    @property
    def may_be_measured(self) -> bool:
        """Whether the unit is a sign or follows the digits. In P0017 it does neither."""
        return is_sign(self.unit) or not self.unit[0]


def amount(text: str) -> Amount | None:
    """The parts of a cell that holds one number, or None for any other cell."""
    if len(text) >= _LONGEST_AMOUNT:
        return None
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    text = text.strip()
    match = _AMOUNT.fullmatch(text)
    if not match:
        if _INFINITE.fullmatch(text):
            return Amount("inf", -1 if text[0] == "-" else 1, ("", ""))
        return None
    before, digits, after = match.groups()
    sign = -1
    if "(" in before and ")" in after:
        # Accountants put losses in brackets.
        before = before.replace("(", "", 1)
        after = after.replace(")", "", 1)
    elif "-" in before:
        before = before.replace("-", "", 1)
    elif after.strip() == "-" and not digits.isdigit():
        # Ledgers print a loss as 27.16-, whereas 2- is a grade.
        after = ""
    else:
        sign = 1
    return Amount(digits, sign, (before.replace("+", "", 1).strip(), after.strip()))


def is_currency(sign: str) -> bool:
    """Whether this is a currency's abbreviation, or its symbol with a few letters, as in R$."""
    if _CURRENCY.fullmatch(sign):
        return True
    not_letters = {unicodedata.category(character) for character in sign if not character.isalpha()}
    return len(sign) <= 4 and not_letters == {"Sc"}


def is_sign(unit: Unit) -> bool:
    """Whether the unit is nothing, a currency or a percent sign, so the cell is surely a number."""
    if all(unit):
        return False
    sign = "".join(unit)
    return sign in ("", "%", "‰") or is_currency(sign)


def number_value(text: str) -> float | None:
    """The value of a text that is surely a number. In doubt, a point is the decimal mark."""
    parts = amount(text)
    if parts is None or parts.digits == "inf" or not is_sign(parts.unit):
        return None
    marks = parts.marks
    return parts.value(marks[0]) if marks else None


def is_number(text: str) -> bool:
    """Whether the text is surely a number, such as 12, $1,200 or 5%."""
    return number_value(text) is not None


def looks_numeric(text: str) -> bool:
    """Whether the text resembles a number. 1.2k, <5, 3/4 and ZAR 120 do, and P0017 does not."""
    parts = amount(text)
    if parts is None or not parts.marks:
        return bool(_FRACTION_OR_HEIGHT.fullmatch(text.strip()))
    before, after = parts.unit
    if len(before) > 4 or len(after) > 10:
        return False
    if is_currency(before) or re.match(r"[A-Z]{3} ", text):
        return True
    is_identifier = re.search(r"[\w#]", before) and parts.digits.isdigit()
    return not is_identifier


class DecimalMark(NamedTuple):
    """What some cells show about their decimal mark."""

    #: The mark that most of the cells call for, or None if none calls for one.
    mark: str | None
    #: The first cell that is a different number under each mark.
    doubtful: str | None


def decimal_mark(cells: Iterable[str], suspect: str = ",") -> DecimalMark:
    """Find the cells' decimal mark. Only a cell with a `suspect` mark counts as doubtful."""
    votes: Counter[str] = Counter()
    doubtful = None
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        parts = amount(cell)
        if parts is None or not parts.may_be_measured:
            continue
        marks = parts.marks
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and doubtful is None and any(mark in parts.digits for mark in suspect):
            doubtful = cell
    if not votes:
        return DecimalMark(None, doubtful)
    return DecimalMark("," if votes[","] > votes["."] else ".", doubtful)
