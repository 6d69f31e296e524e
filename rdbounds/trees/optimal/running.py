"""Where a search runs and how it is watched: its threads, its progress bar, and Ctrl-C."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from rdbounds._core import Array, tracked

Result = TypeVar("Result")

THREADS = 2
#: Threads pay only if one search of depth 2 reads about this many pairs of values.
THREADED_SIZE = 200_000
#: The bar is brought up to date this often while a thread works.
REFRESH_SECONDS = 0.2


@dataclass
class Runner:
    """Runs the stages of a search, and shows how much of the limit on work they have spent.

    `executor` is None on a small table. Each item taken from `bar` moves it on by one percent.
    """

    executor: Executor | None
    bar: Iterator[int]
    limit: float
    percent: int = -1

    def show(self, work: float) -> None:
        """Move the bar on to this much work."""
        while self.percent < 99 and 100 * work >= (self.percent + 1) * self.limit:
            self.percent = next(self.bar)

    def call(self, stage: Callable[[], Result], work_so_far: Callable[[], float]) -> Result:
        """Run a stage on a thread if there is one, so that this one stays free for Ctrl-C."""
        if self.executor is None:
            return stage()
        future = self.executor.submit(stage)
        while not wait([future], timeout=REFRESH_SECONDS).done:
            self.show(work_so_far())
        return future.result()


@contextmanager
def running(cell: Array, depth: int, limit: float, stop: Array, shown: bool) -> Iterator[Runner]:
    """A runner for a cell. Leaving the block, as on Ctrl-C, stops its threads and its bar."""
    with ExitStack() as stack:
        executor = None
        if cell.size * len(cell) >= THREADED_SIZE:
            executor = stack.enter_context(ThreadPoolExecutor(THREADS))
        # The stack unwinds in reverse, so the threads are told to stop before they are waited for.
        stack.callback(stop.fill, True)
        bar = tracked(range(100), f"Searching trees of depth {depth}", shown=shown)
        assert isinstance(bar, Generator)
        stack.enter_context(closing(bar))
        runner = Runner(executor, bar, limit)
        runner.show(0)
        yield runner
