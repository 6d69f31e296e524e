"""Dates and times as people spell them. Each field is read from its place in a stated format, and none is guessed."""

import datetime
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from rdbounds._core import Array

_MONTHS = "january february march april may june july august september october november december"
_TIME = re.compile(
    r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])m)?", re.IGNORECASE
)
_ZONE = r"(?: ?(?:Z|UTC|GMT|([-+]\d\d?(?::?[0-5]\d)?)))?"
_CLOCK = re.compile(rf"(?:,? |T)(\d\d?:\d\d[\d:.]*(?: ?[ap]m)?){_ZONE}$", re.IGNORECASE)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<month>(?:{'|'.join(name[:3] for name in _MONTHS.split())})[a-z]*)\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d\d|\d{4})"
_FORMATS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>[12]\d{3})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        # 1.2.10 and 10.2.10 are likelier to be versions.
        rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<day>\d\d?)(?P<either>[-/.])(?P<month>\d\d?)\2{_YEAR}",
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}(?: {_DAY},?)?[- ](?P<year>\d{{4}})",
        r"(?P<year>[12]\d{3})(?:-(?P<month>0\d|1[0-2])|-?Q(?P<quarter>[1-4]))",
    )
]


def hours(text: str) -> float | None:
    """A time of day or a duration."""
    if not (found := _TIME.fullmatch(text.strip())):
        return None
    day, hour, minute, second = (float(part or 0) for part in found.groups()[:4])
    if found[5]:
        if hour > (23 if found[5] in "pP" else 12):
            return None
        hour = hour % 12 + 12 * (found[5] in "pP")
    return (((24 * day + hour) * 60 + minute) * 60 + second) / 3600


def _fields(day: str) -> dict[str, Any]:
    return next(
        (found.groupdict() for pattern in _FORMATS if (found := pattern.fullmatch(day))), {}
    )


def is_date(text: str) -> bool:
    return bool(_fields(_CLOCK.sub("", text)))


def date_order(texts: Iterable[str]) -> tuple[str | None, str | None]:
    """Whether days or months come first, if a date shows it, and the first date that could be read both ways."""
    doubtful = None
    for text in texts:
        if _FORMATS[1].match(text) and (found := _FORMATS[1].fullmatch(_CLOCK.sub("", text))):
            first, second = int(found["day"]), int(found["month"])
            if max(first, second) > 12 or found["either"] == ".":
                return "mdy" if second > 12 else "dmy", None
            doubtful = doubtful or (text if first != second else None)
    return None, doubtful


def days(moments: Any) -> Array:
    """pandas' dates as days since 1970. Those with a time zone are taken in UTC."""
    stamps = moments.to_numpy(dtype="datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 86_400e6)


def dates(texts: Sequence[str], order: str | None) -> Array:
    """Days since 1970, and NaN for a text that is no date in this order. A time with no zone is taken as UTC."""

    @cache
    def midnight(text: str) -> float:
        if not (fields := _fields(text)):
            return np.nan
        day, year = fields.get("day") or "1", int(fields["year"])
        month = fields["month"] or str(3 * int(fields["quarter"]) - 2)
        if "either" in fields and order != "dmy":
            day, month = month, day
        if month.isalpha():
            month = next(
                (k for k, name in enumerate(_MONTHS.split(), 1) if name.startswith(month.lower())),
                0,
            )
        if len(fields["year"]) == 2:
            year += 1900 if year >= 69 else 2000
        try:
            return (
                datetime.date(year, int(month), int(day)) - datetime.date(1970, 1, 1)
            ).days * 86_400e6
        except ValueError:
            return np.nan

    @cache
    def since_midnight(clock: str, zone: str | None) -> float:
        time = hours(clock)
        ahead = int(zone.replace(":", "")) * (100 if len(zone) < 4 else 1) if zone else 0
        offset = np.sign(ahead) * (abs(ahead) // 100 * 60 + abs(ahead) % 100)
        return (
            np.nan
            if time is None or time >= 24 or abs(ahead) >= 2400
            else round(time * 3.6e9) - offset * 6e7
        )

    def microseconds(text: str) -> float:
        found = _CLOCK.search(text)
        return (
            midnight(text[: found.start()]) + since_midnight(*found.groups())
            if found
            else midnight(text)
        )

    return np.array([microseconds(text) for text in texts], dtype=float) / 86_400e6
