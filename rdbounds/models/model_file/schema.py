"""What reading and writing share: the format's version, keys and limits, and checks on values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rdbounds._core import Array, InputError, checks, typed

#: The version that is written. Every earlier one is read too.
VERSION = 3
#: The version that introduced each key that version 1 lacks.
INTRODUCED = {"correlation": 2, "interaction": 3}
MAX_BYTES = 16_000_000

#: The keys above the first feature that are arguments of the model.
SETTINGS = ("intercept", "sigma2", "warnings", "correlation")

#: A TOML table.
Entry = dict[str, Any]


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Say where in the file an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}:", str(error)) from None


def numbers(name: str, values: Any) -> Array:
    """A list of finite numbers. Texts and booleans are refused, not converted."""
    for value in typed(name, values, list):
        if type(value) not in (int, float):
            raise InputError(name, f"must hold only numbers; got {value!r:.60}")
    return checks.vector(name, values)
