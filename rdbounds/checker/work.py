"""The limit on a check's time and memory.

Each step whose cost depends on the file calls `spend` with an estimate before it starts, and is
refused if too little of the allowance is left. A unit stands for about a microsecond of computing,
or for 40 bytes that are kept, whichever is more. Estimates come from sizes and never from a clock,
so a file gets the same verdict on every machine. A refusal cannot make a false claim pass.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .balls import Unproved

#: A file is allowed `UNITS` for each `BYTES` of its length, rounded up.
UNITS = 36_000_000
BYTES = 6_000_000
TOO_MUCH = (
    "checking it would take more work than a file of this size is allowed; "
    "a higher --effort allows more"
)

_units_left = ContextVar("units_left", default=math.inf)


@contextmanager
def allowance(file_bytes: int, effort: float) -> Iterator[None]:
    """Limit the work within the block to `effort` times what a file of this length is allowed."""
    token = _units_left.set(effort * UNITS * math.ceil(file_bytes / BYTES))
    try:
        yield
    finally:
        _units_left.reset(token)


def spend(units: float) -> None:
    """Pay for a step that is about to start, or raise `Unproved` if it costs more than is left."""
    remaining = _units_left.get() - units
    if remaining < 0:
        raise Unproved(TOO_MUCH)
    _units_left.set(remaining)
