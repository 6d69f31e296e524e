"""Keeping numerical libraries to one thread, in a way that several threads can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rdbounds._core.errors import require


class _SharedLimit:
    """A limit of one thread on libraries whose setting belongs to the whole process.

    The limit lasts from the first `hold` to the last `release`, whichever threads make them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        #: For each library's path, its controller and the number of threads that it had.
        self._before: dict[str, tuple[Any, int]] = {}

    def hold(self, libraries: list[Any]) -> None:
        """Limit the libraries, among which may be some that were loaded since the first hold."""
        with self._lock:
            self._holders += 1
            for library in libraries:
                self._before.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)

    def release(self) -> None:
        """Give the libraries their threads back, unless someone else still holds the limit."""
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                for library, threads in self._before.values():
                    library.set_num_threads(threads)
                self._before.clear()


_BLAS_LIMIT = _SharedLimit()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread within the block.

    Several threads may enter and leave in any order. OpenMP keeps a limit for each thread, so
    each restores its own. BLAS keeps one for the process, so the last to leave restores it.
    """
    controller = require("threadpoolctl", "lab").ThreadpoolController()
    blas = controller.select(user_api="blas").lib_controllers
    # A BLAS that is built on OpenMP changes OpenMP's limit too, so that one is noted first.
    openmp = controller.select(user_api="openmp").lib_controllers
    openmp_threads = [library.num_threads for library in openmp]
    _BLAS_LIMIT.hold(blas)
    try:
        for library in openmp:
            library.set_num_threads(1)
        yield
    finally:
        _BLAS_LIMIT.release()
        for library, threads in zip(openmp, openmp_threads, strict=True):
            library.set_num_threads(threads)
