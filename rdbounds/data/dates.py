"""Dates and times as people spell them.

Each field is read from its place in a stated format. A general parser is not used, since it would
guess at a text that is no date, and could read two cells of one column in different orders.
"""

import datetime
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array

_MICROSECONDS_PER_MINUTE = 60e6
_MICROSECONDS_PER_HOUR = 3600e6
_MICROSECONDS_PER_DAY = 86_400e6
_EPOCH = datetime.date(1970, 1, 1)
#: A year of two digits is in the 1900s from this one on, and otherwise in the 2000s.
_FIRST_SHORT_YEAR = 69
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_TIME = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?"
    r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[ap])m)?",
    re.IGNORECASE,
)
#: The time and the zone that may follow a date.
_CLOCK = re.compile(
    r"(?:,? |T)(?P<time>\d\d?:\d\d[\d:.]*(?: ?[ap]m)?)"
    r"(?: ?(?:Z|UTC|GMT|(?P<offset>[-+]\d\d?(?::?[0-5]\d)?)))?$",
    re.IGNORECASE,
)

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<month>(?:{'|'.join(name[:3] for name in _MONTH_NAMES)})[a-z]*)\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d\d|\d{4})"
#: A date such as 5/3/24, whose "day" and "month" may be the other way round. Texts such as 1.2.10
#: and 10.2.10 are left out, as they are likelier to be versions.
_EITHER_ORDER = re.compile(
    r"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)"
    rf"(?P<day>\d\d?)(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator){_YEAR}"
)
_FORMATS = (
    # 2024-03-05
    re.compile(r"(?P<year>[12]\d{3})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)"),
    _EITHER_ORDER,
    # 5-Mar-24
    re.compile(rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}", re.IGNORECASE),
    # Mar 5, 2024 or March 2024
    re.compile(rf"{_WEEKDAY}{_MONTH}(?: {_DAY},?)?[- ](?P<year>\d{{4}})", re.IGNORECASE),
    # 2024-03 or 2024Q1
    re.compile(r"(?P<year>[12]\d{3})(?:-(?P<month>0\d|1[0-2])|-?[Qq](?P<quarter>[1-4]))"),
)


class DateOrder(NamedTuple):
    """What some dates show about the order of day and month."""

    #: This is "dmy" or "mdy", or None if no date shows the order.
    order: str | None
    #: If none does, the first date that is a different day in each order.
    doubtful: str | None


def hours(text: str) -> float | None:
    """A time of day or a duration in hours, or None if the text is neither."""
    match = _TIME.fullmatch(text.strip())
    if not match:
        return None
    hour = float(match["hour"])
    if match["half"]:
        is_afternoon = match["half"] in "pP"
        if hour > (23 if is_afternoon else 12):
            return None
        hour %= 12
        if is_afternoon:
            hour += 12
    whole_hours = 24 * float(match["days"] or 0) + hour
    whole_minutes = 60 * whole_hours + float(match["minute"])
    return (60 * whole_minutes + float(match["second"] or 0)) / 3600


def is_date(text: str) -> bool:
    """Whether the text has the form of a date, perhaps with a time. The day need not exist."""
    return _match_date(_CLOCK.sub("", text)) is not None


def date_order(texts: Iterable[str]) -> DateOrder:
    """Find whether days or months come first. A number above 12 shows it, and so do full stops."""
    doubtful = None
    for text in texts:
        # The first test only saves time.
        match = _EITHER_ORDER.match(text) and _EITHER_ORDER.fullmatch(_CLOCK.sub("", text))
        if not match:
            continue
        first = int(match["day"])
        second = int(match["month"])
        if second > 12:
            return DateOrder("mdy", None)
        if first > 12 or match["separator"] == ".":
            return DateOrder("dmy", None)
        if doubtful is None and first != second:
            doubtful = text
    return DateOrder(None, doubtful)


def days(moments: Any) -> Array:
    """A pandas column of dates as days since 1970. Those with a time zone are taken in UTC."""
    stamps = moments.to_numpy(dtype="datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / _MICROSECONDS_PER_DAY)


def dates(texts: Sequence[str], order: str | None) -> Array:
    """Each text as days since 1970, or NaN if it is no date in this order.

    A time with no zone is taken to be in UTC.
    """
    # Many texts share a day or a time, so each of those is read once.
    midnight = cache(_midnight)
    since_midnight = cache(_since_midnight)
    microseconds = []
    for text in texts:
        clock = _CLOCK.search(text)
        if clock:
            day = midnight(text[: clock.start()], order)
            microseconds.append(day + since_midnight(clock["time"], clock["offset"]))
        else:
            microseconds.append(midnight(text, order))
    return np.array(microseconds, dtype=float) / _MICROSECONDS_PER_DAY


def _match_date(text: str) -> re.Match[str] | None:
    """The match of the first of `_FORMATS` that fits the whole text, or None if none does."""
    for pattern in _FORMATS:
        match = pattern.fullmatch(text)
        if match:
            return match
    return None


def _midnight(text: str, order: str | None) -> float:
    """The microseconds from 1970 to the start of a day, month or quarter, or NaN if it is none."""
    match = _match_date(text)
    if match is None:
        return np.nan
    day = int(match.groupdict().get("day") or 1)
    month = _month_number(match["month"]) if match["month"] else 3 * int(match["quarter"]) - 2
    if match.re is _EITHER_ORDER and order != "dmy":
        day, month = month, day
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    try:
        return (datetime.date(year, month, day) - _EPOCH).days * _MICROSECONDS_PER_DAY
    except ValueError:
        return np.nan


def _month_number(text: str) -> int:
    """The number of a month that is given in digits or by the start of its name, or else 0."""
    if not text.isalpha():
        return int(text)
    for number, name in enumerate(_MONTH_NAMES, 1):
        if name.startswith(text.lower()):
            return number
    return 0


def _since_midnight(time: str, offset: str | None) -> float:
    """The microseconds from midnight in UTC to a time of day, or NaN if there is no such time."""
    hour = hours(time)
    minutes_ahead = _offset_minutes(offset) if offset else 0
    if hour is None or hour >= 24 or abs(minutes_ahead) >= 24 * 60:
        return np.nan
    return round(hour * _MICROSECONDS_PER_HOUR) - minutes_ahead * _MICROSECONDS_PER_MINUTE


def _offset_minutes(offset: str) -> int:
    """A zone's offset from UTC, such as +05:30, -0800 or +1, in minutes."""
    digits = offset[1:].replace(":", "")
    if len(digits) <= 2:
        digits += "00"
    minutes = 60 * int(digits[:-2]) + int(digits[-2:])
    return -minutes if offset[0] == "-" else minutes
