"""The best tree of depth 3 or 4 on a cell, by always narrowing the split with the least bound.

This follows "Undecided splits", "Levels" and "The limit on work" in docs/proofs/limited-depth.md.
A search's *slack* is how far its floor may stay under its best tree's error when it ends.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import NO_CUT, middle_cut, subcell
from rdbounds.trees.optimal.depth_two import NO_COLUMN, Goal, Root, solve_shallow
from rdbounds.trees.optimal.sketch import Sketch, split_of
from rdbounds.trees.optimal.table import FEW_LEVELS, Rows

#: The slack that a split's parts get in all, as a share of the bracket's expected final width.
PARTS_SLACK = 0.2
#: A split's parts are searched again if their brackets make up this much of its own.
TOO_LOOSE = 0.7
#: A first rough bound takes about this many parts for each column, and a bracket's width falls
#: about as this power of the work.
FIRST_PARTS = 4
NARROWING = 0.6
#: The work that Python does around one search of a part, and around one undecided split.
CALL_WORK = 45_000
SPLIT_WORK = 4_000


class Answer(NamedTuple):
    """What is known of a cell: a floor for each column as the first split, and a tree.

    The sketch may stop early, where the last split on a path is the greedy one. With an infinite
    error it only hints at a good first column.
    """

    floors: Array
    error: float
    sketch: Sketch | None
    work: float = 0


class Question(NamedTuple):
    """A cell, the depth of its trees, when to stop, and a flag that stops every search at once."""

    rows: Rows
    cell: Array
    depth: int
    goal: Goal
    stop: Array


def solve(question: Question, known: Answer, meter: Array | None = None) -> Answer:
    """Improve on what is known of a cell, until the goal is met or the allowance is spent.

    Up to depth 2, another thread may follow the work in `meter[0]`.
    """
    rows, cell, depth, goal, stop = question
    if depth > 2:
        search = Search(question, known)
        for _ in search.steps():
            pass
        return search.answer()
    floors = known.floors.copy()
    hint = NO_COLUMN if known.sketch is None else known.sketch.column
    to_beat = Root(known.error, hint, 0)
    if meter is None:
        meter = np.zeros(1, dtype=np.int64)
    error, column, rule = solve_shallow(rows, cell, depth, floors, to_beat, goal, stop, meter)
    sketch = known.sketch
    if error < known.error:
        sketch = None if column == NO_COLUMN else split_of(rows, column, rule)
    return Answer(floors, error, sketch, meter.item() + CALL_WORK)


@dataclass(slots=True, eq=False)
class Part:
    """Some of a cell's rows, and what is known of their best subtree.

    They are a range of positions in a column's order, or a set of its levels as bits. `pieces` are
    disjoint parts inside this one, so their floors add up to a floor for it. `waiting` holds the
    splits that wait for a search of this part, and is None if none is under way.
    """

    column: int
    extent: range | int
    pieces: tuple["Part", ...] = ()
    floor: float = 0.0
    answer: Answer | None = None
    waiting: list["Undecided"] | None = None

    def looseness(self) -> float:
        """The most that another search could add to the floor."""
        if self.answer is None:
            return math.inf
        if self.answer.error == math.inf:
            return 0.0
        return self.answer.error - self.floor


class Undecided(NamedTuple):
    """The splits on one column that send the part `left` to the left and `right` to the right.

    The other rows may go either way. On an unordered column, `levels` has a part for each level
    among them. `decided` is true if there are no other rows, so that this is a single split.
    """

    left: Part
    right: Part
    levels: tuple[Part, ...] = ()
    decided: bool = False

    def bound(self) -> float:
        """A floor for every tree that starts with one of these splits."""
        bound = self.left.floor + self.right.floor
        for level in self.levels:
            bound += level.floor
        return bound


class Search:
    """The state of a search of one cell.

    Up to `lanes` parts are searched at a time, by `executor` if there is one. Their answers are
    read in the order in which they were asked for, so the timing of threads changes nothing.
    """

    def __init__(
        self, question: Question, known: Answer, lanes: int = 1, executor: Executor | None = None
    ) -> None:
        self.question = question
        self.known = known
        self.lanes = lanes
        self.executor = executor
        self.error = known.error
        self.sketch = known.sketch
        self.work = 0.0
        self.queue: list[tuple[float, int, Undecided]] = []
        self.tickets = itertools.count()
        self.running: deque[tuple[Part, Callable[[], Answer]]] = deque()
        self.parts: dict[tuple[int, range | int], Part] = {}
        self.all_levels: dict[int, int] = {}

    def steps(self) -> Iterator[float]:
        """Run the search, and yield the work done so far after each part."""
        self._start()
        while True:
            while len(self.running) < self.lanes and self._unfinished():
                self._advance()
            if not self.running:
                return
            part, result = self.running.popleft()
            self._record(part, result())
            yield self.work

    def answer(self) -> Answer:
        """The floors and the best tree, once `steps` has ended."""
        floors = np.full(len(self.known.floors), math.inf)
        for _, _, split in self.queue:
            column = split.left.column
            floors[column] = min(floors[column], split.bound())
        floors = np.maximum(floors, self.known.floors)
        # A column that cannot split these rows is no better than the best of the others.
        floors[floors == math.inf] = min(floors.min(), self.error)
        return Answer(floors, self.error, self.sketch, self.work)

    def _start(self) -> None:
        """Queue a wholly undecided split for each column, after a stump has given a first tree."""
        stump = solve(self.question._replace(depth=1), self.known._replace(error=math.inf))
        self.work += stump.work
        if stump.error < self.error:
            self.error = stump.error
            self.sketch = None
        rows = self.question.rows
        for column, order in enumerate(self.question.cell):
            codes = rows.codes[column]
            if codes[order[0]] == codes[order[-1]] or stump.error == math.inf:
                continue
            if rows.kinds[column] == FEW_LEVELS:
                self._push(self._all_groupings(column))
            else:
                end = len(order)
                left = self._empty(column, range(0))
                self._push(Undecided(left, self._empty(column, range(end, end))))
        if not self.queue:
            self.known = stump

    def _all_groupings(self, column: int) -> Undecided:
        """The split of a column's levels in which only the commonest is decided."""
        counts = np.bincount(self.question.rows.codes[column].take(self.question.cell[column]))
        commonest_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        levels = [self._part(column, 1 << code) for code in commonest_first.tolist()]
        self.all_levels[column] = sum(1 << code for code in commonest_first.tolist())
        return Undecided(levels[0], self._empty(column, 0), tuple(levels[1:]))

    def _empty(self, column: int, extent: range | int) -> Part:
        """A part with no rows, which has no error and needs no search."""
        return Part(column, extent, answer=Answer(np.zeros(len(self.known.floors)), 0.0, None))

    def _part(self, column: int, extent: range | int, *pieces: Part) -> Part:
        """The one part with this extent, which starts from the floors of its pieces."""
        part = self.parts.get((column, extent))
        if part is None:
            part = Part(column, extent, pieces, sum(piece.floor for piece in pieces))
            self.parts[column, extent] = part
        return part

    def _bound(self, split: Undecided) -> float:
        """A split's own bound, or the floor known for its whole column if that is higher."""
        return max(split.bound(), self.known.floors.item(split.left.column))

    def _push(self, split: Undecided) -> None:
        heapq.heappush(self.queue, (self._bound(split), next(self.tickets), split))

    def _target(self) -> float:
        """The bound at which an undecided split needs no more work."""
        goal = self.question.goal
        return min(goal.cutoff, self.error * (1 - goal.tolerance) - goal.slack)

    def _aim(self) -> float:
        """The error from which a bound's distance is measured, in choosing how closely to search.

        It is the best tree's error, or the cutoff plus the slack if that is less.
        """
        return min(self.error, self.question.goal.cutoff + self.question.goal.slack)

    def _unfinished(self) -> bool:
        """Whether some split is still under the target, and work may go on."""
        if self.question.stop[0] or self.work >= self.question.goal.allowance:
            return False
        return bool(self.queue) and self.queue[0][0] < self._target()

    def _advance(self) -> None:
        """Take the split with the least bound, and either search its loosest part or narrow it."""
        queued_bound, _, split = heapq.heappop(self.queue)
        self.work += SPLIT_WORK
        bound = self._bound(split)
        if bound > queued_bound:
            # A part's floor has risen since this split was queued, so another may now be least.
            self._push(split)
            return
        distance = self._aim() - bound
        parts = (split.left, split.right, *split.levels)
        looseness = [part.looseness() for part in parts]
        loosest = parts[looseness.index(max(looseness))]
        if loosest.waiting is not None:
            loosest.waiting.append(split)
        elif sum(looseness) > TOO_LOOSE * distance:
            loosest.waiting = [split]
            cutoff = self._target() - (split.bound() - loosest.floor)
            self._ask(loosest, cutoff, self._parts_slack(distance) / len(parts))
        elif split.levels:
            self._decide_level(split)
        elif not split.decided:
            self._cut_in_two(split)
        elif self.question.rows.min_leaf == 0:
            # Only rounding holds this split under the target. It stays, to count in the floor.
            heapq.heappush(self.queue, (math.inf, next(self.tickets), split))

    def _parts_slack(self, distance: float) -> float:
        """The slack for a split's parts, when the least bound is `distance` under the best tree.

        Searching a part again costs more than searching it closely once. So parts are rough only
        if the allowance is likely to end the search while its bracket is still wide.
        """
        _, cell, depth, goal, _ = self.question
        first_round = (FIRST_PARTS * len(cell)) ** (depth - 2) * (cell.size * len(cell) + CALL_WORK)
        spent = min((self.work + first_round) / goal.allowance, 1.0)
        return PARTS_SLACK * max(self._aim() - self._target(), distance * spent**NARROWING)

    def _cut_in_two(self, split: Undecided) -> None:
        """Replace a range of cuts by its middle cut and the ranges on both sides of that."""
        column = split.left.column
        codes = self.question.rows.codes[column]
        order = self.question.cell[column]
        assert isinstance(split.left.extent, range) and isinstance(split.right.extent, range)
        low = split.left.extent.stop
        high = split.right.extent.start
        cut = middle_cut(codes, order, low, high)
        assert cut != NO_CUT
        left = self._part(column, range(cut), split.left)
        right = self._part(column, range(cut, len(order)), split.right)
        # A range whose rows all have one value holds no threshold.
        if codes[order[low]] != codes[order[cut - 1]]:
            self._push(Undecided(split.left, right))
        if codes[order[cut]] != codes[order[high - 1]]:
            self._push(Undecided(left, split.right))
        self._push(Undecided(left, right, decided=True))

    def _decide_level(self, split: Undecided) -> None:
        """Replace a split by the two that send its commonest undecided level each way."""
        level = split.levels[0]
        rest = split.levels[1:]
        # The last level cannot go left if that would leave the right side empty.
        if rest or split.right.extent:
            self._push(Undecided(self._joined(split.left, level), split.right, rest, not rest))
        self._push(Undecided(split.left, self._joined(split.right, level), rest, not rest))

    def _joined(self, group: Part, level: Part) -> Part:
        """The part that holds a set of levels and one level more."""
        assert isinstance(group.extent, int) and isinstance(level.extent, int)
        return self._part(group.column, group.extent | level.extent, group, level)

    def _ask(self, part: Part, cutoff: float, slack: float) -> None:
        """Start a search of a part, from all that is known of it and of its pieces."""
        floors = np.zeros(len(self.known.floors))
        hint = None
        for piece in reversed(part.pieces):
            if piece.answer is not None:
                floors += piece.answer.floors
                hint = piece.answer.sketch
        known = Answer(floors, math.inf, hint)
        if part.answer is not None:
            known = part.answer._replace(floors=np.maximum(floors, part.answer.floors))
        allowance = (self.question.goal.allowance - self.work) / self.lanes
        if self.question.depth > 3:
            # One deep part could use it all, but the floor is 0 until every column has had a turn.
            allowance /= len(floors)
        goal = Goal(cutoff, slack, 0.0, allowance)
        task = partial(self._solve_part, part, goal, known)
        if self.executor is None:
            self.running.append((part, task))
        else:
            self.running.append((part, self.executor.submit(task).result))

    def _solve_part(self, part: Part, goal: Goal, known: Answer) -> Answer:
        """Search a part. This may run on another thread, so it reads nothing that can change."""
        rows, cell, depth, _, stop = self.question
        order = cell[part.column]
        if isinstance(part.extent, range):
            members = order[part.extent.start : part.extent.stop]
        else:
            members = order[(part.extent >> rows.codes[part.column].take(order)) & 1 == 1]
        smaller = subcell(cell, members, len(rows.moments))
        answer = solve(Question(rows, smaller, depth - 1, goal, stop), known)
        return answer._replace(work=answer.work + cell.size)

    def _record(self, part: Part, answer: Answer) -> None:
        """Take in a part's answer, and see whether it completes a better tree."""
        self.work += answer.work
        part.answer = answer
        part.floor = max(part.floor, float(answer.floors.min()))
        for split in part.waiting or ():
            self._push(split)
        part.waiting = None

        other = self.parts.get((part.column, self._other_rows(part)))
        if other is None or other.answer is None or answer.error + other.answer.error >= self.error:
            return
        self.error = answer.error + other.answer.error
        if isinstance(part.extent, range) and part.extent.start > 0:
            root = self._split_sending_left(other)
            self.sketch = root._replace(left=other.answer.sketch, right=answer.sketch)
        else:
            root = self._split_sending_left(part)
            self.sketch = root._replace(left=answer.sketch, right=other.answer.sketch)

    def _split_sending_left(self, part: Part) -> Sketch:
        """The split whose left side is a set of levels, or a range from the first position."""
        rows = self.question.rows
        if isinstance(part.extent, int):
            return split_of(rows, part.column, part.extent)
        last_row = self.question.cell[part.column, part.extent.stop - 1]
        return split_of(rows, part.column, int(rows.codes[part.column, last_row]))

    def _other_rows(self, part: Part) -> range | int:
        """The extent of the cell's rows outside a part."""
        if isinstance(part.extent, int):
            return self.all_levels[part.column] ^ part.extent
        if part.extent.start > 0:
            return range(part.extent.start)
        return range(part.extent.stop, self.question.cell.shape[1])
