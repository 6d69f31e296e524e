"""One search from start to end: a good first tree, the proof, and a last polish of the tree."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.trees.optimal.cells import whole_cell
from rdbounds.trees.optimal.depth_two import Goal
from rdbounds.trees.optimal.local_search import LocalSearch
from rdbounds.trees.optimal.sketch import Sketch, pruned
from rdbounds.trees.optimal.table import SQUARES, SUM, WEIGHT, Table
from rdbounds.trees.optimal.undecided import Answer, Question, Search, solve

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
    sketch = _first_tree(local, cell, depth, pruned(start, table, cell[0]))

    share = AIM * tolerance / (1 + tolerance)
    slack = max(share * table.rounding.constant, 0.0) + table.rounding.resolution
    allowance = limit * (1 - POLISH_SHARE) - local.work
    goal = Goal(math.inf, slack, share, allowance)
    if depth == 1:
        goal = goal._replace(allowance=math.inf)
    known = Answer(np.zeros(len(cell)), local.error(sketch, cell), sketch)
    answer = _prove(Question(table.rows, cell, depth, goal, local.stop), known, shown)

    if answer.sketch != sketch:
        local.allowance = limit - answer.work
        found = local.improved(local.grown(answer.sketch, cell, depth), cell, depth, reach=2)
        sketch = local.better(sketch, found, cell)
    floor = float(answer.floors.min())
    error = min(answer.error, local.error(sketch, cell))
    settled = answer.work < allowance or floor >= error * (1 - share) - 2 * slack
    return Outcome(floor, pruned(sketch, table, cell[0]), settled, local.work + answer.work)


def _first_tree(local: LocalSearch, cell: Array, depth: int, start: Sketch | None) -> Sketch | None:
    """The best of the greedy tree, `start` and at depth 4 the best of depth 3, each improved."""
    best = local.grown(None, cell, depth)
    if start is not None:
        best = local.better(best, local.grown(start, cell, depth), cell)
    if depth <= 2:
        return best
    best = local.improved(best, cell, depth, reach=2)
    if depth == 4 and local.work < local.allowance:
        deepened = local.grown(local.searched(None, cell, 3), cell, depth)
        best = local.better(best, local.improved(deepened, cell, depth, reach=2), cell)
        best = local.improved(best, cell, depth, reach=3)
    return best


def _prove(question: Question, known: Answer, shown: bool) -> Answer:
    """Run the search on threads, while this one stays free to draw the bar and to take Ctrl-C."""
    threaded = question.cell.size * len(question.cell) >= THREADED_SIZE
    with ThreadPoolExecutor(THREADS) as executor:
        try:
            if question.depth <= 2:
                return executor.submit(solve, question, known).result()
            search = Search(question, known, LANES, executor if threaded else None)
            percents = _percents(search.steps(), question.goal.allowance)
            for _ in tracked(
                percents, f"Searching trees of depth {question.depth}", 100, shown=shown
            ):
                pass
            return search.answer()
        except BaseException:
            question.stop[0] = True
            raise


def _percents(work_done: Iterable[float], allowance: float) -> Iterator[int]:
    """Yield once for each hundredth of the allowance that is spent."""
    shown = 0
    for work in work_done:
        while shown < min(100 * work / allowance - 1, 100):
            shown += 1
            yield shown
