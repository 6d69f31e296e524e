"""The best tree of depth 2 on a cell, by narrowing undecided splits over histograms.

This follows "Undecided splits" and "Levels" in docs/proofs/limited-depth.md.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import (
    add_histogram,
    add_rows,
    clear,
    code_of,
    combine,
    make_bins,
    middle_cut,
)
from rdbounds.trees.optimal.compiling import entry_point, inlined, kernel
from rdbounds.trees.optimal.stumps import (
    EVERY_LEVEL,
    LAST_CODE,
    Bracket,
    Side,
    Workspace,
    best_stump,
    sort_by,
)
from rdbounds.trees.optimal.table import FEW_LEVELS, MAX_FREE_LEVELS, Rows

#: The share of a search's slack that each of its two stumps may use.
STUMP_SLACK = 0.25
#: The work of sorting one value of a cell into its bin.
BINNING_WORK = 6

#: The places of a search's histograms: no rows, all rows, a spare, and then those in use.
EMPTY, WHOLE, SPARE, FIRST_FREE = range(4)
NO_COLUMN = -1


class Goal(NamedTuple):
    """When a search may stop: at a floor of `cutoff`, or close enough to its best tree's error.

    Close enough is within `slack` plus the share `tolerance` of that error. It must stop when its
    work reaches `allowance`.
    """

    cutoff: float
    slack: float
    tolerance: float
    allowance: float


class Root(NamedTuple):
    """A tree's error and its first split: the last code that goes left, or a bit for each level."""

    error: float
    column: int
    rule: int


class Cut(NamedTuple):
    """A position in a column's order, floors for the rows on each side, and its best tree's error.

    `place` is the index, in `Room.histograms`, of the histogram of the rows before the position. An
    undecided split lies between two cuts.
    """

    position: int
    place: int
    left_floor: float
    right_floor: float
    error: float


class Room(NamedTuple):
    """Memory for the search on one column: histograms, and the stack of undecided splits.

    For levels, `level_bins` lists the bins from the commonest, `brackets` holds the floor and
    the error of each set of them, and `groupings` is the stack.
    """

    histograms: Array
    intervals: Array
    level_bins: Array
    brackets: Array
    groupings: Array


@entry_point
def solve_shallow(
    rows: Rows,
    cell: Array,
    depth: int,
    floors: Array,
    known: Root,
    goal: Goal,
    stop: Array,
    work: Array,
) -> tuple[float, int, int]:
    """Search a cell at depth 1 or 2, count the work in `work[0]`, and return the best `Root`.

    `floors` holds a floor for the trees whose first split is on each column, and is raised in
    place. The column of `known` is tried first, and its error is the one to beat. A column of
    NO_COLUMN in the result means one split at most. Setting `stop[0]` ends the search early.
    """
    columns, size = cell.shape
    bins = make_bins(rows, cell)
    count = bins.first[columns]
    space = Workspace(
        rows,
        cell,
        bins,
        np.empty(count, dtype=np.float64),
        np.empty(count, dtype=np.int64),
        np.empty(columns, dtype=np.float64),
        work,
        stop,
    )
    # Any two nested cuts halve the undecided rows.
    places = FIRST_FREE + max(2 * int(np.log2(size)) + 4, MAX_FREE_LEVELS)
    room = Room(
        np.empty((places, count, 4), dtype=np.float64),
        np.empty((places, 2, 5), dtype=np.float64),
        np.empty(MAX_FREE_LEVELS, dtype=np.int64),
        np.empty((2**MAX_FREE_LEVELS, 2), dtype=np.float64),
        np.empty((MAX_FREE_LEVELS + 1, 2), dtype=np.int64),
    )
    space.work[0] = BINNING_WORK * columns * size
    best = _search_columns(space, room, depth, floors, known, goal)
    return best.error, best.column, best.rule


@kernel
def _search_columns(
    space: Workspace, room: Room, depth: int, floors: Array, best: Root, goal: Goal
) -> Root:
    """Try each column as the first split, unless its floor already meets the goal."""
    columns = len(space.cell)
    first_column = max(best.column, 0)
    clear(room.histograms[EMPTY])
    clear(room.histograms[WHOLE])
    add_rows(room.histograms[WHOLE], space.rows, space.bins, space.cell[0], 1.0)
    every_row = Side(0, 0, LAST_CODE, EVERY_LEVEL)
    stump = best_stump(space, room.histograms[WHOLE], every_row, np.inf, 0.0)
    if stump.error < best.error:
        best = Root(stump.error, NO_COLUMN, 0)

    for turn in range(columns):
        column = (first_column + turn) % columns
        codes = space.rows.codes[column]
        order = space.cell[column]
        if depth == 1 or stump.error == np.inf or codes[order[0]] == codes[order[-1]]:
            floors[column] = max(floors[column], stump.floor)
            continue
        if floors[column] >= _target(goal, best) or _must_stop(space, goal):
            continue
        if space.rows.kinds[column] == FEW_LEVELS:
            floor, best = _search_groupings(space, room, column, best, goal)
        else:
            floor, best = _search_cuts(space, room, column, best, goal)
        floors[column] = max(floors[column], min(floor, stump.error))
    return best


@kernel
def _target(goal: Goal, best: Root) -> float:
    """The floor at which an undecided split needs no more work."""
    return min(goal.cutoff, best.error * (1 - goal.tolerance) - goal.slack)


@inlined
def _must_stop(space: Workspace, goal: Goal) -> bool:
    """Whether the allowance is spent, or the search has been told to stop."""
    return space.work[0] >= goal.allowance or space.stop[0]


@kernel
def _search_cuts(
    space: Workspace, room: Room, column: int, best: Root, goal: Goal
) -> tuple[float, Root]:
    """A floor for the trees that first cut an ordered column, and the best tree so far."""
    codes = space.rows.codes[column]
    order = space.cell[column]
    stack = room.intervals
    start = Cut(0, EMPTY, 0.0, 0.0, np.inf)
    end = Cut(len(order), WHOLE, 0.0, 0.0, np.inf)
    _put(stack[0], start, end)
    height = 1
    floor = np.inf
    while height > 0:
        height -= 1
        low = _get(stack[height, 0])
        high = _get(stack[height, 1])
        if codes[order[low.position]] == codes[order[high.position - 1]]:
            continue
        target = _target(goal, best)
        if low.left_floor + high.right_floor >= target or _must_stop(space, goal):
            floor = min(floor, low.left_floor + high.right_floor)
            continue

        slack = STUMP_SLACK * goal.slack
        cut = _score_middle(space, room.histograms, column, low, high, target, slack)
        if cut.error < best.error:
            best = Root(cut.error, column, code_of(codes, order[cut.position - 1]))
        if cut.error < np.inf:
            floor = min(floor, cut.left_floor + cut.right_floor)

        # The half with the lower bound goes on top, as it is likelier to hold a better tree.
        lower_first = low.left_floor + cut.right_floor < cut.left_floor + high.right_floor
        _put(stack[height + lower_first], low, cut)
        _put(stack[height + 1 - lower_first], cut, high)
        height += 2
    return floor, best


@inlined
def _score_middle(
    space: Workspace,
    histograms: Array,
    column: int,
    low: Cut,
    high: Cut,
    target: float,
    slack: float,
) -> Cut:
    """The cut midway between two others, with floors for its two sides."""
    codes = space.rows.codes[column]
    order = space.cell[column]
    position = middle_cut(codes, order, low.position, high.position)

    # The histogram of the rows before the cut is reached from the nearer end.
    place = max(low.place, high.place, SPARE) + 1
    if position - low.position <= high.position - position:
        _move_rows(space, histograms, low.place, place, order[low.position : position], 1.0)
    else:
        _move_rows(space, histograms, high.place, place, order[position : high.position], -1.0)
    combine(histograms[SPARE], histograms[WHOLE], histograms[place], -1.0)

    code = code_of(codes, order[position - 1])
    left_side = Side(column, 0, code, EVERY_LEVEL)
    right_side = Side(column, code + 1, LAST_CODE, EVERY_LEVEL)
    left = best_stump(space, histograms[place], left_side, target - high.right_floor, slack)
    right = best_stump(space, histograms[SPARE], right_side, target - low.left_floor, slack)
    left_floor = max(left.floor, low.left_floor)
    right_floor = max(right.floor, high.right_floor)
    return Cut(position, place, left_floor, right_floor, left.error + right.error)


@kernel
def _put(interval: Array, low: Cut, high: Cut) -> None:
    """Store an interval's two ends in a line of the stack."""
    for end, cut in enumerate((low, high)):
        interval[end, 0] = cut.position
        interval[end, 1] = cut.place
        interval[end, 2] = cut.left_floor
        interval[end, 3] = cut.right_floor
        interval[end, 4] = cut.error


@kernel
def _get(stored: Array) -> Cut:
    """The cut that `_put` stored in these five numbers."""
    return Cut(int(stored[0]), int(stored[1]), stored[2], stored[3], stored[4])


@kernel
def _move_rows(
    space: Workspace, histograms: Array, source: int, place: int, members: Array, sign: float
) -> None:
    """Fill a place with the histogram at `source`, with some rows added or taken away."""
    combine(histograms[place], histograms[source], histograms[EMPTY], 1.0)
    add_rows(histograms[place], space.rows, space.bins, members, sign)
    space.work[0] += len(members) * (len(space.cell) + 3) + 2 * histograms.shape[1]


@kernel
def _search_groupings(
    space: Workspace, room: Room, column: int, best: Root, goal: Goal
) -> tuple[float, Root]:
    """A floor for the trees that first group a column's levels, and the best tree so far.

    Levels are decided from the commonest, which goes left. Sets have a bit for each in that order.
    """
    count = _level_histograms(space, room, column)
    everything = (1 << count) - 1
    for group in range(everything + 1):
        room.brackets[group, 0] = np.nan
    stack = room.groupings
    stack[0, 0] = 1
    stack[0, 1] = 0
    height = 1
    floor = np.inf
    while height > 0:
        height -= 1
        left_group = stack[height, 0]
        right_group = stack[height, 1]
        if left_group == everything:
            continue
        slack = STUMP_SLACK * goal.slack
        left = _group_bracket(space, room, column, left_group, slack)
        right = _group_bracket(space, room, column, right_group, slack)
        bound = left.floor + right.floor
        next_level = (left_group | right_group) + 1
        level = next_level
        while level < everything:
            bound += _group_bracket(space, room, column, level, slack).floor
            level *= 2

        if next_level > everything:
            error = left.error + right.error
            if error < best.error:
                best = Root(error, column, _codes_of_group(space, room, column, left_group))
            if error < np.inf:
                floor = min(floor, bound)
        elif bound >= _target(goal, best) or _must_stop(space, goal):
            floor = min(floor, bound)
        else:
            stack[height, 0] = left_group | next_level
            stack[height + 1, 0] = left_group
            stack[height + 1, 1] = right_group | next_level
            height += 2
    return floor, best


@kernel
def _level_histograms(space: Workspace, room: Room, column: int) -> int:
    """Make a histogram for each of a column's levels, from the commonest. Return their number."""
    bins = space.bins
    count = bins.first[column + 1] - bins.first[column]
    for level in range(count):
        number = bins.first[column] + level
        room.level_bins[level] = number
        space.bin_values[number] = bins.start[number] - bins.stop[number]
    sort_by(room.level_bins[:count], space.bin_values)

    # The commonest level's histogram is what the others leave.
    commonest = room.histograms[FIRST_FREE]
    combine(commonest, room.histograms[WHOLE], room.histograms[EMPTY], 1.0)
    for level in range(1, count):
        number = room.level_bins[level]
        members = space.cell[column][bins.start[number] : bins.stop[number]]
        _move_rows(space, room.histograms, np.int64(EMPTY), FIRST_FREE + level, members, 1.0)
        add_histogram(commonest, room.histograms[FIRST_FREE + level], -1.0)
    return count


@kernel
def _group_bracket(space: Workspace, room: Room, column: int, group: int, slack: float) -> Bracket:
    """The bracket at depth 1 for the rows of a set of levels. Each is worked out once."""
    if group == 0:
        return Bracket(0.0, np.inf)
    if np.isnan(room.brackets[group, 0]):
        histogram = room.histograms[SPARE]
        clear(histogram)
        for level in range(MAX_FREE_LEVELS):
            if (group >> level) & 1:
                add_histogram(histogram, room.histograms[FIRST_FREE + level], 1.0)
                space.work[0] += len(histogram) // 2
        side = Side(column, 0, LAST_CODE, _codes_of_group(space, room, column, group))
        bracket = best_stump(space, histogram, side, np.inf, slack)
        room.brackets[group, 0] = bracket.floor
        room.brackets[group, 1] = bracket.error
    return Bracket(room.brackets[group, 0], room.brackets[group, 1])


@inlined
def _codes_of_group(space: Workspace, room: Room, column: int, group: int) -> int:
    """The same set of levels, with a bit for each level's code."""
    codes = 0
    for level in range(MAX_FREE_LEVELS):
        if (group >> level) & 1:
            row = space.cell[column, space.bins.start[room.level_bins[level]]]
            codes |= 1 << code_of(space.rows.codes[column], row)
    return codes
