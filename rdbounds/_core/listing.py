"""Long lists in messages."""

from collections.abc import Callable, Sequence
from typing import Any


def listing(items: Sequence[Any], most: int = 5, name: Callable[[Any], str] = str) -> str:
    """The first few items, and how many more there are."""
    return ", ".join(map(name, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")
