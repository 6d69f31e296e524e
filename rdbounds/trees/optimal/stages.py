"""One search from start to end: a good first tree, the proof, and a last polish of the tree."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import whole_cell
from rdbounds.trees.optimal.depth_two import Goal
from rdbounds.trees.optimal.local_search import LocalSearch
from rdbounds.trees.optimal.running import Runner, running
from rdbounds.trees.optimal.sketch import Sketch, pruned
from rdbounds.trees.optimal.table import SQUARES, SUM, WEIGHT, Table
from rdbounds.trees.optimal.undecided import Answer, Question, Search, solve

#: The parts that are asked for at a time. Results depend on this, and not on the threads.
LANES = 4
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
    with running(cell, depth, limit, local.stop, shown) as runner:
        first_tree = partial(_first_tree, local, cell, depth, pruned(start, table, cell[0]))
        sketch = runner.call(first_tree, lambda: local.work)

        goal = _goal(table, tolerance, limit * (1 - POLISH_SHARE) - local.work)
        question = Question(table.rows, cell, depth, goal, local.stop)
        known = Answer(np.zeros(len(cell)), local.error(sketch, cell), sketch)
        answer = _proved(runner, question, known, local.work)

        if answer.sketch != sketch:
            local.allowance = limit - answer.work
            polish = partial(_polished, local, answer.sketch, cell, depth)
            polished = runner.call(polish, lambda: answer.work + local.work)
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
    """A good tree from which to start the proof, found by local search.

    It is the better of the greedy tree and of `start` grown to full depth, and is then improved. At
    depth 4, the best tree found of depth 3 is grown by a level and competes too.
    """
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


def _proved(runner: Runner, question: Question, known: Answer, earlier_work: float) -> Answer:
    """The floors for the whole table, and the best tree that their proof meets."""
    if question.depth <= 2:
        meter = np.zeros(1, dtype=np.int64)
        return runner.call(partial(solve, question, known, meter), lambda: earlier_work + meter[0])
    search = Search(question, known, LANES, runner.executor)
    for work in search.steps():
        runner.show(earlier_work + work)
    return search.answer()


def _polished(local: LocalSearch, sketch: Sketch | None, cell: Array, depth: int) -> Sketch | None:
    """The search's tree with its last splits filled in, and improved if work remains."""
    return local.improved(local.grown(sketch, cell, depth), cell, depth, reach=2)
