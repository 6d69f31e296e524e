"""Keeping numerical libraries to one thread, in a way that several threads can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rdbounds._core.errors import require


class _Keeper(threading.Thread):
    """A thread that keeps some libraries to one thread, until it is dismissed.

    threadpoolctl lets only the thread that set a limit on BLAS lift it. The first user of the limit
    need not be the last, so the limit gets a thread of its own.
    """

    def __init__(self, libraries: Any) -> None:
        super().__init__(daemon=True)
        self.libraries = libraries
        self.limited = threading.Event()
        self.dismissed = threading.Event()

    def run(self) -> None:
        try:
            with self.libraries.limit(limits=1):
                self.limited.set()
                self.dismissed.wait()
        finally:
            self.limited.set()


class _SharedLimit:
    """A limit on libraries whose setting belongs to the whole process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @contextmanager
    def held(self, libraries: Any) -> Iterator[None]:
        """The first thread to enter sets the limit, and the last to leave lifts it."""
        with self._lock:
            if self._users == 0:
                self._keeper = _Keeper(libraries)
                self._keeper.start()
            self._users += 1
        try:
            self._keeper.limited.wait()
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._keeper.dismissed.set()
                    self._keeper.join()


_BLAS_LIMIT = _SharedLimit()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread within the block.

    Several threads may enter and leave in any order. BLAS has one limit for the process, which they
    share. OpenMP has a limit for each thread, which each sets and restores for itself.
    """
    libraries = require("threadpoolctl", "lab").ThreadpoolController()
    with _BLAS_LIMIT.held(libraries.select(user_api="blas")), libraries.limit(limits=1):
        yield
