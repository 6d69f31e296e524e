"""Keeping numerical libraries to one thread, in a way that several threads can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rdbounds._core.errors import require
from rdbounds._core.quiet import SharedChange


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


@contextmanager
def _kept_to_one_thread(libraries: Any) -> Iterator[None]:
    """Limit these libraries within the block. Any thread may leave it."""
    keeper = _Keeper(libraries)
    keeper.start()
    try:
        keeper.limited.wait()
        yield
    finally:
        keeper.dismissed.set()
        keeper.join()


_BLAS_LIMIT = SharedChange(_kept_to_one_thread)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread within the block.

    Several threads may enter and leave in any order. BLAS has one limit for the process, which they
    share. OpenMP has a limit for each thread, which each sets and restores for itself.
    """
    libraries = require("threadpoolctl", "lab").ThreadpoolController()
    with _BLAS_LIMIT.held(libraries.select(user_api="blas")), libraries.limit(limits=1):
        yield
