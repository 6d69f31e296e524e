"""Changes to what a whole process shares, made so that threads cannot undo them out of order."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

#: Held by whoever swaps the warning filters, the standard output or the handler of Ctrl-C, until
#: it is put back.
SHARED = threading.RLock()


@contextmanager
def caught_warnings(**settings: Any) -> Iterator[Any]:
    """`warnings.catch_warnings`, for one thread at a time."""
    with SHARED, warnings.catch_warnings(**settings) as caught:
        yield caught


class SharedChange:
    """A change to the whole process that several threads may need at once.

    `change` gives a context manager that makes the change and undoes it. The first thread that
    needs the change enters it, and the last one leaves it.
    """

    def __init__(self, change: Callable[..., AbstractContextManager[Any]]) -> None:
        self._change = change
        self._undo = ExitStack()
        self._lock = threading.RLock()
        self._users = 0

    @contextmanager
    def held(self, *arguments: Any) -> Iterator[None]:
        """Keep the change in force within the block. The first user's arguments go to `change`."""
        with self._lock:
            if self._users == 0:
                self._undo.enter_context(self._change(*arguments))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._undo.close()
