"""Reading JSON. Each value's type and range are tested as it is taken, and nothing is evaluated."""

import json
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

MAX_BYTES = 16_000_000
LARGEST = 1e300
SMALLEST_POSITIVE = 5e-324
_TYPE_NAMES = {str: "text", bool: "true or false", list: "a list"}


class Unreadable(ValueError):
    """The file is not a certificate that this checker can read."""


class Fields:
    """A JSON object, with its place in the file, such as "model.features[0].", for messages."""

    def __init__(self, content: Any, place: str = "") -> None:
        if not isinstance(content, dict):
            raise Unreadable(f"{place.rstrip('.') or 'the file'} must be a JSON object")
        self._content = content
        self._place = place

    @staticmethod
    def parse(data: bytes) -> "Fields":
        """The object that the bytes of a file hold."""
        if len(data) > MAX_BYTES:
            raise Unreadable(f"it must have at most {MAX_BYTES:,} bytes")
        try:
            content = json.loads(data, object_pairs_hook=_without_repeated_keys)
        except RecursionError:
            raise Unreadable("it is not valid JSON: it is nested too deeply") from None
        except ValueError as error:
            raise Unreadable(f"it is not valid JSON: {error}") from None
        return Fields(content)

    def __contains__(self, key: str) -> bool:
        return key in self._content

    def __getitem__(self, key: str) -> Any:
        """The value as the file has it, with no test."""
        return self._content[key]

    def error(self, key: str, wanted: str) -> Unreadable:
        """The error that says what the value at this key must be."""
        return Unreadable(f"{self._place}{key} must be {wanted}")

    def only(self, *keys: str) -> None:
        """Refuse every other key, since one that was passed over might seem to have been proved."""
        for key in self._content:
            if key not in keys:
                raise self.error(f"{key!r:.40}", f"left out: the keys here are {', '.join(keys)}")

    def typed(self, key: str, kind: type) -> Any:
        """A value that is text, a truth value or a list."""
        value = self._content.get(key)
        if not isinstance(value, kind):
            raise self.error(key, _TYPE_NAMES[kind])
        return value

    def choice(self, key: str, options: Collection[str]) -> str:
        """Text that is one of the options."""
        value = self.typed(key, str)
        if value not in options:
            raise self.error(key, f"one of {', '.join(options)}")
        return value

    def number(self, key: str, low: float = -LARGEST, high: float = LARGEST) -> float:
        """A number from `low` to `high`, as the nearest float."""
        value = self._content.get(key)
        if not _is_number(value, low, high):
            raise self.error(key, f"a number from {low:g} to {high:g}")
        return float(self[key])

    def whole(self, key: str, low: int, high: int) -> int:
        """A whole number from `low` to `high`."""
        if not _is_whole(self._content.get(key), low, high):
            raise self.error(key, f"a whole number from {low} to {high:,}")
        return self[key]

    def sized(self, key: str, count: int | None) -> list[Any]:
        """A list of this length, or of any length if `count` is None."""
        values = self.typed(key, list)
        if count is not None and len(values) != count:
            raise self.error(key, f"of length {count}")
        return values

    def numbers(self, key: str, low: float = -LARGEST, count: int | None = None) -> list[float]:
        """A list of numbers that are at least `low`, as the nearest floats."""
        values = self.sized(key, count)
        if not all(_is_number(value, low, LARGEST) for value in values):
            raise self.error(key, f"numbers from {low:g} to {LARGEST:g}")
        return [float(value) for value in values]

    def wholes(self, key: str, low: int, high: int, count: int | None = None) -> list[int]:
        """A list of whole numbers from `low` to `high`."""
        values = self.sized(key, count)
        if not all(_is_whole(value, low, high) for value in values):
            raise self.error(key, f"whole numbers from {low} to {high:,}")
        return values

    def rising(self, key: str, fewest: int = 0) -> list[float]:
        """A list of at least `fewest` strictly increasing numbers."""
        values = self.numbers(key)
        if len(values) < fewest or not increasing(values):
            raise self.error(key, f"{fewest} or more increasing numbers")
        return values

    def labels(self, key: str, count: int) -> list[str | float]:
        """A list of distinct labels, each of which is text, a truth value or a number."""
        values = self.sized(key, count)
        texts = [value for value in values if isinstance(value, str)]
        others = [value for value in values if not isinstance(value, str)]
        for value in others:
            if not (isinstance(value, bool) or _is_number(value, -LARGEST, LARGEST)):
                raise self.error(key, f"text, true, false, or numbers of size {LARGEST:g} at most")
        if not (increasing(sorted(texts)) and increasing(sorted(others))):
            raise self.error(key, "distinct")
        return values

    def part(self, key: str) -> "Fields":
        """An object within this one."""
        return Fields(self._content.get(key), f"{self._place}{key}.")

    def parts(self, key: str) -> Iterator["Fields"]:
        """Each object of a list."""
        for position, item in enumerate(self.typed(key, list)):
            yield Fields(item, f"{self._place}{key}[{position}].")

    def items(self, key: str, count: int) -> Iterator["Fields"]:
        """Each item of a list, wrapped so that the methods above read it at the key ""."""
        for position, item in enumerate(self.sized(key, count)):
            yield Fields({"": item}, f"{self._place}{key}[{position}]")


def increasing(values: list[Any]) -> bool:
    """Whether each value is less than the next."""
    return all(earlier < later for earlier, later in pairwise(values))


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object's pairs as a dict, or a ValueError if a key is repeated.

    Otherwise a person who reads the file and the checker might take different values for that key.
    """
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("a key is given twice")
    return content


def _is_number(value: Any, low: float, high: float) -> bool:
    """Whether the value is a number from `low` to `high`. NaN, true and false are not."""
    return type(value) in (int, float) and low <= value <= high


def _is_whole(value: Any, low: int, high: int) -> bool:
    """Whether the value is a whole number from `low` to `high`, written without a point."""
    return type(value) is int and low <= value <= high
