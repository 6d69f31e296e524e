"""Numbers as people spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "NaT")
DOUBT = "whose mark may be for decimals or for thousands; pass --decimal , or --decimal ."
CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
_GROUPING = {".": ", '’", ",": ". '’"}
# Digits are grouped in threes, or as in India: 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{others}]\d{{3}})+|[1-9]\d?(?:[{others[0]}]\d\d)+[{others[0]}]\d{{3}})"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, others in _GROUPING.items()
}
_PLAIN = str.maketrans(
    dict.fromkeys("−–—‒‐‑－", "-") | dict.fromkeys("\u00a0\u2009\u202f", " ") | {"．": "."}
)
_AMOUNT = re.compile(
    r"(\D*?)((?:(?<![^\W\d])[.,])?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?)(\D*(?:(?<=m)[23])?)"
)
_CURRENCY = re.compile(
    r"USD|EUR|GBP|INR|JPY|CNY|CHF|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|Rp\.?|kr\.?|zł"
)
_INFINITE = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


class Amount(NamedTuple):
    """A number's digits, its sign, and what stands before and after it, such as a currency."""

    digits: str
    sign: int
    unit: tuple[str, str]

    def value(self, decimal: str) -> float | None:
        if decimal == "." and self.digits.replace(".", "", 1).isdecimal():
            return self.sign * float(self.digits)
        if _DIGITS[decimal].fullmatch(self.digits):
            return self.sign * float(
                re.sub(f"[{_GROUPING[decimal]}]", "", self.digits).replace(",", ".")
            )
        return self.sign * np.inf if self.digits == "inf" else None

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which the digits are a number."""
        return [
            mark
            for mark, pattern in _DIGITS.items()
            if pattern.fullmatch(self.digits) or self.digits == "inf"
        ]


def amount(text: str) -> Amount | None:
    """The parts of a cell that holds one number."""
    text = (text if text.isascii() else text.translate(_PLAIN)).strip() if len(text) < 400 else ""
    if not (found := _AMOUNT.fullmatch(text)):
        return (
            Amount("inf", -1 if text[0] == "-" else 1, ("", ""))
            if _INFINITE.fullmatch(text)
            else None
        )
    before, digits, after = found.groups()
    sign = 1
    if "(" in before and ")" in after:  # Accountants put losses in brackets.
        sign, before, after = -1, before.replace("(", "", 1), after.replace(")", "", 1)
    elif "-" in before:
        sign, before = -1, before.replace("-", "", 1)
    elif (
        after.strip() == "-" and not digits.isdigit()
    ):  # So do ledgers that print 27.16-; 2- is a grade.
        sign, after = -1, ""
    return Amount(digits, sign, (before.replace("+", "", 1).strip(), after.strip()))


def is_currency(sign: str) -> bool:
    symbol = len(sign) <= 4 and any(unicodedata.category(c) == "Sc" for c in sign)
    lettered = symbol and all(c.isalpha() or unicodedata.category(c) == "Sc" for c in sign)
    return bool(_CURRENCY.fullmatch(sign)) or lettered


def is_sign(unit: tuple[str, str]) -> bool:
    """Whether this is nothing, a currency or a percent sign, which leave no doubt that the cell is a number."""
    return not all(unit) and ((sign := "".join(unit)) in ("", "%", "‰") or is_currency(sign))


def is_number(text: str) -> bool:
    found = amount(text)
    return found is not None and found.digits != "inf" and is_sign(found.unit) and bool(found.marks)


def looks_numeric(text: str) -> bool:
    """True of 1.2k, <5, 3/4 and ZAR 120, but not of a code such as P0017."""
    found = amount(text)
    if found is None or not found.marks:
        return bool(re.fullmatch(r"\d+ ?[/'] ?\d+\"?", text.strip()))
    before, after = found.unit
    code = (
        re.search(r"[\w#]", before) and found.digits.isdigit() and not re.match(r"[A-Z]{3} ", text)
    )
    return len(before) <= 4 and len(after) <= 10 and (not code or is_currency(before))


def decimal_mark(cells: Iterable[str], suspect: str = ",") -> tuple[str | None, str | None]:
    """The mark that most cells call for, if any does, and the first cell with a `suspect` mark that could be either."""
    votes: Counter[str] = Counter()
    doubtful = None
    for cell in cells:
        if (
            ("," in cell or "." in cell)
            and (found := amount(cell))
            and (is_sign(found.unit) or not found.unit[0])
        ):
            if len(marks := found.marks) == 1:
                votes[marks[0]] += 1
            elif marks and any(mark in found.digits for mark in suspect):
                doubtful = doubtful or cell
    return ("," if votes[","] > votes["."] else ".") if votes else None, doubtful
