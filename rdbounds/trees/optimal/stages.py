"""One search from start to end: a good first tree, the proof, and a last polish of the tree."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.trees.optimal.cells import whole_cell
from rdbounds.trees.optimal.depth_two import Goal
from rdbounds.trees.optimal.local_search import LocalSearch
from rdbounds.trees.optimal.sketch import Sketch, pruned
from rdbounds.trees.optimal.table import SQUARES, SUM, WEIGHT, Table
from rdbounds.trees.optimal.undecided import Answer, Question, Search, solve

Result = TypeVar("Result")

THREADS = 2
#: The parts that are asked for at a time. Results depend on this, and not on the threads.
LANES = 4
#: Threads pay only if one search of depth 2 reads about this many pairs of values.
THREADED_SIZE = 200_000
#: The shares of the work for the first tree, and for the last polish.
FIRST_TREE_SHARE = 0.4
POLISH_SHARE = 0.05
#: The search aims this much inside its tolerance, so that rounding cannot take it outside.
AIM = 0.999


class Outcome(NamedTuple):
    """A floor in the search's units, a tree, whether the goal was met, and the work done."""

    floor: float
    sketch: Sketch | None
    settled: bool
    work: float


def run(
    table: Table, depth: int, tolerance: float, limit: float, start: Sketch | None, shown: bool
) -> Outcome:
    """Search a table until the error is within `tolerance` of the floor, or the work runs out."""
    if depth == 0 or len(table.features) == 0:
        totals = table.rows.moments.sum(axis=0)
        return Outcome(totals[SQUARES] - totals[SUM] ** 2 / totals[WEIGHT], None, True, 0)
    cell = whole_cell(table.rows)
    local = LocalSearch(table, np.zeros(1, dtype=np.bool_), FIRST_TREE_SHARE * limit)
    with _workers(cell, local.stop) as executor:
        sketch = _call(executor, _first_tree, local, cell, depth, pruned(start, table, cell[0]))

        goal = _goal(table, tolerance, limit * (1 - POLISH_SHARE) - local.work)
        question = Question(table.rows, cell, depth, goal, local.stop)
        known = Answer(np.zeros(len(cell)), local.error(sketch, cell), sketch)
        if depth <= 2:
            answer = _call(executor, solve, question, known)
        else:
            answer = _watched(Search(question, known, LANES, executor), shown)

        if answer.sketch != sketch:
            local.allowance = limit - answer.work
            polished = _call(executor, _polished, local, answer.sketch, cell, depth)
            sketch = local.better(sketch, polished, cell)

    floor = float(answer.floors.min())
    error = min(answer.error, local.error(sketch, cell))
    close = floor >= error * (1 - goal.tolerance) - goal.slack - table.rounding.resolution
    settled = close or answer.work < goal.allowance
    return Outcome(floor, pruned(sketch, table, cell[0]), settled, local.work + answer.work)


def _goal(table: Table, tolerance: float, allowance: float) -> Goal:
    """The goal for the whole table. Its tolerance also applies to the error within merged rows."""
    share = AIM * tolerance / (1 + tolerance)
    slack = max(share * table.rounding.constant, 0.0) + table.rounding.resolution
    return Goal(math.inf, slack, share, allowance)


def _first_tree(local: LocalSearch, cell: Array, depth: int, start: Sketch | None) -> Sketch | None:
    """The best of the greedy tree, `start` and at depth 4 the best of depth 3, each improved."""
    best = local.grown(None, cell, depth)
    if start is not None:
        best = local.better(best, local.grown(start, cell, depth), cell)
    if depth <= 2:
        return best
    best = local.improved(best, cell, depth, reach=2)
    if depth == 4 and not local.spent():
        deepened = local.grown(local.searched(None, cell, 3), cell, depth)
        best = local.better(best, local.improved(deepened, cell, depth, reach=2), cell)
        best = local.rotated(best, cell, depth)
        best = local.improved(best, cell, depth, reach=3)
    return best


def _polished(local: LocalSearch, sketch: Sketch | None, cell: Array, depth: int) -> Sketch | None:
    """The search's tree with its last splits filled in, and improved if work remains."""
    return local.improved(local.grown(sketch, cell, depth), cell, depth, reach=2)


@contextmanager
def _workers(cell: Array, stop: Array) -> Iterator[Executor | None]:
    """Threads for a large table, or None. Leaving the block, as on Ctrl-C, stops their searches."""
    if cell.size * len(cell) < THREADED_SIZE:
        yield None
        return
    with ThreadPoolExecutor(THREADS) as executor:
        try:
            yield executor
        finally:
            stop[0] = True


def _call(executor: Executor | None, function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function on a worker if there is one, so that this thread stays free for Ctrl-C."""
    if executor is None:
        return function(*arguments)
    return executor.submit(function, *arguments).result()


def _watched(search: Search, shown: bool) -> Answer:
    """Run a search to its end under a progress bar."""
    percents = _percents(search.steps(), search.question.goal.allowance)
    label = f"Searching trees of depth {search.question.depth}"
    for _ in tracked(percents, label, 100, shown=shown):
        pass
    return search.answer()


def _percents(work_done: Iterable[float], allowance: float) -> Iterator[int]:
    """Yield once for each hundredth of the allowance that is spent."""
    shown = 0
    for work in work_done:
        while shown < min(100 * work / allowance - 1, 100):
            shown += 1
            yield shown
