"""Collecting the warnings of one thread, while other threads collect theirs.

Python has one handler of warnings for the whole process, and several runs may share a process, as
they do in a Dask worker. So one handler is installed for all of them, and it sorts the warnings by
thread.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rdbounds._core import SHARED

#: The messages so far of each thread that is inside `collected_warnings`.
_messages_by_thread: dict[int, list[str]] = {}
#: The first of those threads changes the handler and the filters, and the last restores them.
_restore = ExitStack()


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Give a list that collects this thread's user warnings. Its other warnings are dropped."""
    thread = threading.get_ident()
    with SHARED:
        if not _messages_by_thread:
            _restore.enter_context(warnings.catch_warnings())
            _install_handler()
        warnings.simplefilter("always", UserWarning)
        _messages_by_thread[thread] = []
    try:
        yield _messages_by_thread[thread]
    finally:
        with SHARED:
            _messages_by_thread.pop(thread, None)
            if not _messages_by_thread:
                _restore.close()


def _install_handler() -> None:
    """Send each warning to its thread's list, or to the usual handler if the thread has none."""
    usual_handler = warnings.showwarning

    def handle(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        messages = _messages_by_thread.get(threading.get_ident())
        if messages is None:
            usual_handler(message, category, *where, **more)
        elif issubclass(category, UserWarning):
            messages.append(str(message))

    warnings.showwarning = handle
