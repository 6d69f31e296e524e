"""Changes to what a whole process shares, made so that threads cannot undo them out of order."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

#: Held by whoever swaps the warning filters, the standard output or the handler of Ctrl-C, until it is put back.
SHARED = threading.RLock()


@contextmanager
def caught_warnings(**settings: Any) -> Iterator[Any]:
    """`warnings.catch_warnings`, for one thread at a time."""
    with SHARED, warnings.catch_warnings(**settings) as heard:
        yield heard
