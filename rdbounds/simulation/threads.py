"""Runs side by side in one process, as in a Dask worker, where warnings and thread limits are shared."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rdbounds._core.quiet import SHARED

#: The warnings of each thread that is inside `contained`.
_heard: dict[int, list[str]] = {}
#: What the first of those threads changed, for the last to undo.
_changes = ExitStack()


@contextmanager
def contained(controller: Any) -> Iterator[list[str]]:
    """Collect this thread's user warnings, and have a threadpoolctl controller keep numerical libraries to one thread.

    Sums that are split over threads round differently.
    """
    thread = threading.get_ident()
    with SHARED:
        if not _heard:
            _changes.enter_context(controller.limit(limits=1, user_api="blas"))
            _changes.enter_context(warnings.catch_warnings())
            _divert_warnings()
        warnings.simplefilter("always", UserWarning)
        _heard[thread] = []
    try:
        # OpenMP's limit is each thread's own.
        with controller.limit(limits=1, user_api="openmp"):
            yield _heard[thread]
    finally:
        with SHARED:
            _heard.pop(thread, None)
            if not _heard:
                _changes.close()


def _divert_warnings() -> None:
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        heard = _heard.get(threading.get_ident())
        if heard is None:
            usual(message, category, *where, **more)
        elif issubclass(category, UserWarning):
            heard.append(str(message))

    warnings.showwarning = show
