"""Reading the file. Each value has its type and its range tested as it is taken, and nothing is evaluated."""

import json
from collections.abc import Collection
from typing import Any

MAX_BYTES, LARGEST = 16_000_000, 1e300


class Unreadable(ValueError):
    """The file is not a certificate that this checker can read."""


class Fields:
    """A JSON object, and its place in the file."""

    def __init__(self, content: Any, place: str = "") -> None:
        if not isinstance(content, dict):
            raise Unreadable(f"{place.rstrip('.') or 'the file'} must be a JSON object")
        self.content, self.place = content, place

    @staticmethod
    def parse(data: bytes) -> "Fields":
        if len(data) > MAX_BYTES:
            raise Unreadable(f"it must have at most {MAX_BYTES:,} bytes")
        try:
            content = json.loads(data, object_pairs_hook=_object)
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"it is not valid JSON: {error}") from None
        return Fields(content)

    def expect(self, condition: bool, key: str, wanted: str) -> None:
        if not condition:
            raise Unreadable(f"{self.place}{key} must be {wanted}")

    def only(self, *keys: str) -> None:
        """A key that was passed over might seem to be part of what is proved."""
        for key in self.content:
            self.expect(
                key in keys, f"{key!r:.40}", f"left out: the keys here are {', '.join(keys)}"
            )

    def typed(self, key: str, kind: type) -> Any:
        wanted = {str: "text", bool: "true or false", list: "a list"}[kind]
        self.expect(isinstance(self.content.get(key), kind), key, wanted)
        return self.content[key]

    def choice(self, key: str, options: Collection[str]) -> str:
        self.expect(self.typed(key, str) in options, key, f"one of {', '.join(options)}")
        return self.content[key]

    def part(self, key: str) -> "Fields":
        return Fields(self.content.get(key), f"{self.place}{key}.")

    def parts(self, key: str) -> list["Fields"]:
        return [
            Fields(item, f"{self.place}{key}[{i}].") for i, item in enumerate(self.typed(key, list))
        ]

    def items(self, key: str, count: int) -> "Fields":
        """A list, with its positions for keys."""
        return Fields(
            {f"[{i}]": item for i, item in enumerate(self.sized(key, count))}, self.place + key
        )

    def number(self, key: str, low: float = -LARGEST, high: float = LARGEST) -> float:
        self.expect(
            _within(self.content.get(key), low, high), key, f"a number from {low:g} to {high:g}"
        )
        return float(self.content[key])

    def whole(self, key: str, low: int, high: int) -> int:
        self.expect(
            _within(self.content.get(key), low, high, int),
            key,
            f"a whole number from {low} to {high:,}",
        )
        return self.content[key]

    def numbers(self, key: str, low: float = -LARGEST, count: int | None = None) -> list[float]:
        wanted = f"numbers from {low:g} to {LARGEST:g}"
        self.expect(
            all(_within(item, low, LARGEST) for item in self.sized(key, count)), key, wanted
        )
        return [float(item) for item in self.content[key]]

    def wholes(self, key: str, low: int, high: int, count: int | None = None) -> list[int]:
        wanted = f"whole numbers from {low} to {high:,}"
        self.expect(
            all(_within(item, low, high, int) for item in self.sized(key, count)), key, wanted
        )
        return self.content[key]

    def rising(self, key: str, fewest: int = 0) -> list[float]:
        found = self.numbers(key)
        self.expect(
            len(found) >= fewest and found == sorted(set(found)),
            key,
            f"{fewest} or more increasing numbers",
        )
        return found

    def sized(self, key: str, count: int | None) -> list[Any]:
        self.expect(count in (None, len(self.typed(key, list))), key, f"of length {count}")
        return self.content[key]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A reader and the checker must not see different values for one key."""
    if len(content := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return content


def _within(value: Any, low: float, high: float, kind: type = float) -> bool:
    """NaN is within no range, and true is no number."""
    return type(value) in (int, kind) and low <= value <= high
