"""Good trees without a proof: greedy growth, and steps that each improve one part of a tree."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import subcell
from rdbounds.trees.optimal.depth_two import Goal
from rdbounds.trees.optimal.resplit import best_split
from rdbounds.trees.optimal.sketch import Sketch, error_of
from rdbounds.trees.optimal.table import MANY_LEVELS, Table
from rdbounds.trees.optimal.undecided import Answer, Question, solve

#: The most times that one split is moved, and the share of the error that a move must save.
MAX_MOVES = 6
WORTHWHILE = 1e-5
#: By depth, how close to the best a subtree is searched for.
SUBTREE_TOLERANCE = {2: 0.002, 3: 0.02}
#: The work of one greedy or moved split: for each value of the cell, and in Python.
VALUE_WORK = 12
CALL_WORK = 150_000


@dataclass
class LocalSearch:
    """Improves trees on a table. Past `allowance` of work, it only grows them greedily."""

    table: Table
    stop: Array
    allowance: float
    work: float = 0.0

    def spent(self) -> bool:
        """Whether the allowance is used up, or the search has been told to stop."""
        return self.work >= self.allowance or bool(self.stop[0])

    def grown(self, sketch: Sketch | None, cell: Array, depth: int) -> Sketch | None:
        """The tree with greedy splits in place of its leaves, down to a depth."""
        if depth == 0 or cell.shape[1] < 2 or self.stop[0]:
            return sketch
        if sketch is None:
            sketch = self._best_split(cell, None)
        if sketch is None or depth == 1:
            return sketch
        left_cell, right_cell = self._children(sketch, cell)
        left = self.grown(sketch.left, left_cell, depth - 1)
        right = self.grown(sketch.right, right_cell, depth - 1)
        return sketch._replace(left=left, right=right)

    def improved(self, sketch: Sketch | None, cell: Array, depth: int, reach: int) -> Sketch | None:
        """A tree that is no worse. Subtrees as deep as `reach` are searched for anew.

        The first split is moved to suit its subtrees, and the subtrees to suit it, in turn.
        """
        if cell.shape[1] < 2 or self.spent():
            return sketch
        if depth == 1:
            return self.better(sketch, self._best_split(cell, None), cell)
        if depth <= reach:
            sketch = self.searched(sketch, cell, depth)
            if depth == 2 and MANY_LEVELS not in self.table.rows.kinds:
                # The search has covered every move.
                return sketch
        for move in range(MAX_MOVES):
            if sketch is None:
                break
            if move > 0 or depth > reach:
                left_cell, right_cell = self._children(sketch, cell)
                left = self.improved(sketch.left, left_cell, depth - 1, reach)
                right = self.improved(sketch.right, right_cell, depth - 1, reach)
                sketch = sketch._replace(left=left, right=right)
            if self.spent():
                break
            moved = self._best_split(cell, sketch)
            if self.error(moved, cell) >= self.error(sketch, cell) * (1 - WORTHWHILE):
                break
            sketch = moved
        return sketch

    def rotated(self, sketch: Sketch | None, cell: Array, depth: int) -> Sketch | None:
        """A tree that is no worse, after trying each of its lower splits as the first."""
        tried = set()
        waiting = deque([sketch])
        while waiting and not self.spent():
            split = waiting.popleft()
            if split is None:
                continue
            waiting.extend([split.left, split.right])
            if split.column in tried:
                continue
            tried.add(split.column)
            if split is not sketch:
                rival = self.grown(Sketch(split.column, split.rule), cell, depth)
                sketch = self.better(sketch, self.improved(rival, cell, depth, reach=2), cell)
        return sketch

    def searched(self, sketch: Sketch | None, cell: Array, depth: int) -> Sketch | None:
        """The better of this tree and the one from a search of all trees of the depth.

        That search may use a third of the work that remains.
        """
        allowance = (self.allowance - self.work) / 3
        slack = self.table.rounding.resolution
        goal = Goal(math.inf, slack, SUBTREE_TOLERANCE[depth], allowance)
        question = Question(self.table.rows, cell, depth, goal, self.stop)
        to_beat = self.error(sketch, cell) * (1 - WORTHWHILE)
        answer = solve(question, Answer(np.zeros(len(cell)), to_beat, sketch))
        self.work += answer.work
        if answer.error >= to_beat:
            return sketch
        return self.better(sketch, self.grown(answer.sketch, cell, depth), cell)

    def better(self, first: Sketch | None, second: Sketch | None, cell: Array) -> Sketch | None:
        """The tree with less error, or the first if they tie."""
        if first != second and self.error(second, cell) < self.error(first, cell):
            return second
        return first

    def error(self, sketch: Sketch | None, cell: Array) -> float:
        return error_of(sketch, self.table, cell[0])

    def _best_split(self, cell: Array, tree: Sketch | None) -> Sketch | None:
        self.work += CALL_WORK + VALUE_WORK * cell.size
        return best_split(self.table, cell, tree)

    def _children(self, sketch: Sketch, cell: Array) -> tuple[Array, Array]:
        goes_left = sketch.goes_left(self.table.rows, cell[0])
        size = len(self.table.weights)
        return subcell(cell, cell[0][goes_left], size), subcell(cell, cell[0][~goes_left], size)
