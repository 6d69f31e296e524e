"""How a column's cells stand for the numbers that models and trees see."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

KINDS = ("number", "date", "time", "yes/no", "levels")
#: The label of a text column's gaps.
GAP = "(missing)"
#: The label of a text column's rare levels, taken together.
OTHER = "(other)"
_SECONDS_PER_UNIT = {"date": 86_400, "time": 3600}
#: So many days or hours are no longer written as a date or a time.
_LARGEST_MOMENT = 1e6
#: Any decimal number with this many digits is the same after a trip through a float.
_FLOAT_DIGITS = 15


class FittedRange(NamedTuple):
    """The least, the median and the greatest number in a fitted column, without its codes."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class Reading:
    """How one column was read, which is all that is needed to read new cells in the same way.

    Dates become days since 1970, and times become hours. No and yes become 0 and 1. A level
    becomes its position in `labels`.
    """

    kind: str = "number"
    #: The levels, or the user's words for 0 and 1.
    labels: tuple[str, ...] = ()
    #: What stands before and after a number.
    unit: tuple[str, str] = ("", "")
    #: How the fitted table settled 1,234 and 01/02/2024, if it did.
    decimal: str | None = None
    date_order: str | None = None
    #: Texts that mean "no value", beyond the usual ones.
    missing: tuple[str, ...] = ()
    #: The other spellings that the fitted table had, exactly as written, each with its value.
    aliases: dict[str, float] = field(default_factory=dict)
    #: The value of a gap, or None if it stays a gap.
    fill: float | None = 0.0
    #: The value of a level that was never seen.
    unseen: float = 0.0
    #: Where the fitted numbers lay.
    fitted_range: FittedRange | None = None
    #: Whether a number such as -999 is a gap if it lies far outside that range.
    codes: bool = False
    #: Whether some levels differ only in spelling, so that letter case counts in new cells.
    exact: bool = False
    #: Whether few fitted rows had a rare level, so that mostly new levels point to a mistake.
    closed: bool = False

    def show(self, value: float, digits: int = _FLOAT_DIGITS) -> str:
        """Write a value in the user's own terms: as a label, a date, a time or an amount."""
        value = float(value)
        if self.labels:
            return self.labels[int(value)]
        if self.kind in _SECONDS_PER_UNIT and abs(value) < _LARGEST_MOMENT:
            seconds = round(value * _SECONDS_PER_UNIT[self.kind])
            return _date_text(seconds) if self.kind == "date" else _time_text(seconds)
        return _amount_text(value, digits, *self.unit)

    def roundings(self, value: float) -> list[float]:
        """Values near this one that are shorter to write, the shortest first."""
        if self.kind not in _SECONDS_PER_UNIT:
            return [float(f"{value:.{digits}g}") for digits in range(4, _FLOAT_DIGITS + 1)]
        per_unit = _SECONDS_PER_UNIT[self.kind]
        seconds = value * per_unit
        candidates: list[float] = [math.floor(seconds / step) * step for step in (per_unit, 60, 1)]
        # This lies between two neighbouring seconds, and is written as the first of them.
        candidates.append(math.floor(seconds) + 0.25)
        return [candidate / per_unit for candidate in candidates]


def _date_text(seconds: int) -> str:
    return str(np.datetime64(seconds, "s")).replace("T", " ").removesuffix(" 00:00:00")


def _time_text(seconds: int) -> str:
    sign = "-" if seconds < 0 else ""
    minutes, second = divmod(abs(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{sign}{hours}:{minute:02}:{second:02}"


def _amount_text(value: float, digits: int, before: str, after: str) -> str:
    """A number with its unit. A space parts the digits from a unit that is a word."""
    if digits <= _FLOAT_DIGITS:
        rounded = float(f"{abs(value):.{digits}g}")
        size = f"{rounded:.{_FLOAT_DIGITS}g}"
    else:
        size = repr(abs(value))
    if before[-1:].isalpha():
        before += " "
    if after[:1].isalpha():
        after = " " + after
    sign = "-" if value < 0 else ""
    return f"{sign}{before}{size}{after}"
