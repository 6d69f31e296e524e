"""The best tree of depth 1 on part of a cell, from that part's histogram.

A partition's squared error is Σwy² less its *gain*, the sum of (Σwy)²/Σw over its leaves. Cuts
between bins are scored exactly. The gain of cuts inside a bin is bounded, and the bin's rows are
read only if the bound matters. This follows "Bins" in docs/proofs/limited-depth.md.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.cells import Bins, row_ahead
from rdbounds.trees.optimal.compiling import inlined, kernel, prefetch
from rdbounds.trees.optimal.table import COUNT, EPSILON, ORDERED, SQUARES, SUM, WEIGHT, Rows

#: Weights are whole numbers, so adding this changes only a weight of 0, whose gain becomes 0.
TINY = 1e-30

#: The work of scoring one bin, of reading one row, and of placing one level in order.
BIN_WORK = 4
ROW_WORK = 5
LEVEL_WORK = 30
#: The work of starting on one column or one bin's rows, and of bounding one bin closely.
START_WORK = 20
SWING_WORK = 30

EVERY_LEVEL = -1
LAST_CODE = 2**32


class Workspace(NamedTuple):
    """A cell with its bins, room for intermediate results, and the work done so far in `work[0]`.

    `bin_values` holds a number for each bin, and `column_bounds` one for each column. Another
    thread sets `stop[0]` to end the search.
    """

    rows: Rows
    cell: Array
    bins: Bins
    bin_values: Array
    bin_order: Array
    column_bounds: Array
    work: Array
    stop: Array


class Side(NamedTuple):
    """The rows whose code in a column is from `low` to `high`, and has its bit set in `levels`."""

    column: int
    low: int
    high: int
    levels: int


class Sums(NamedTuple):
    """The moments of a set of rows, without the squares."""

    weight: float
    sum: float
    rows: float


class Bracket(NamedTuple):
    """A floor, and the error of a real tree. That is infinite if there are too few rows."""

    floor: float
    error: float


@kernel
def best_stump(
    space: Workspace, histogram: Array, side: Side, cutoff: float, slack: float
) -> Bracket:
    """A floor for trees of depth 1 on the rows of `side`, and the error of the best one found.

    `histogram` holds those rows' moments. Bins are read only until the floor reaches `cutoff`, or
    comes within `slack` of that error.
    """
    first = space.bins.first
    total = Sums(0.0, 0.0, 0.0)
    squares = 0.0
    for number in range(first[1]):
        total = _plus(total, histogram, number)
        squares += histogram[number, SQUARES]
    best = _gain(total.weight, total.sum)
    if total.rows < space.rows.min_leaf:
        return Bracket(0.0, np.inf)

    columns = len(space.cell)
    space.work[0] += BIN_WORK * len(histogram) + START_WORK * columns
    for column in range(columns):
        if space.rows.kinds[column] == ORDERED:
            best = max(best, _score_bin_edges(space, histogram, column, total))
        else:
            space.column_bounds[column] = _gain_of_all_levels(space, histogram, column)

    bound = best
    for column in range(columns):
        harmless = max(best + slack, squares - cutoff)
        if space.column_bounds[column] <= harmless:
            bound = max(bound, space.column_bounds[column])
        elif space.rows.kinds[column] == ORDERED:
            gain, unread = _look_inside_bins(space, histogram, side, column, total, harmless)
            best = max(best, gain)
            bound = max(bound, unread)
        else:
            best = max(best, _best_grouping(space, histogram, column, total))
    return Bracket(max(squares - max(best, bound), 0.0), squares - best)


@inlined
def _gain(weight: float, total: float) -> float:
    """One leaf's gain (Σwy)²/Σw, where `weight` is Σw and `total` is Σwy."""
    return total * total / (weight + TINY)


@inlined
def _plus(sums: Sums, moments: Array, index: int) -> Sums:
    """The sums, with the moments of the bin at this index added."""
    line = np.uint64(index)
    return Sums(
        sums.weight + moments[line, WEIGHT],
        sums.sum + moments[line, SUM],
        sums.rows + moments[line, COUNT],
    )


@inlined
def _split_gain(left: Sums, total: Sums, min_leaf: int) -> float:
    """The gain of parting `left` from the rest, or 0 if that leaves a leaf too small."""
    if min(left.rows, total.rows - left.rows) < min_leaf:
        return 0.0
    return _gain(left.weight, left.sum) + _gain(total.weight - left.weight, total.sum - left.sum)


@inlined
def _score_bin_edges(space: Workspace, histogram: Array, column: int, total: Sums) -> float:
    """The best gain of a cut between two bins of a column.

    It also bounds the gain of a cut inside each bin, by leaving that bin's rows out. Those bounds
    go into `space.bin_values`, and the largest of them into `space.column_bounds`.
    """
    left = Sums(0.0, 0.0, 0.0)
    left_gain = 0.0
    best = 0.0
    column_bound = 0.0
    min_leaf = space.rows.min_leaf
    first = space.bins.first
    for number in range(np.uint64(first[column]), np.uint64(first[column + 1])):
        left = _plus(left, histogram, number)
        right_gain = _gain(total.weight - left.weight, total.sum - left.sum)
        bound = (left_gain + right_gain + histogram[number, SQUARES]) * space.bins.mixed[number]
        space.bin_values[number] = bound
        column_bound = max(column_bound, bound)
        left_gain = _gain(left.weight, left.sum)
        if min_leaf == 0 or min(left.rows, total.rows - left.rows) >= min_leaf:
            best = max(best, left_gain + right_gain)
    space.column_bounds[column] = column_bound
    return best


@inlined
def _look_inside_bins(
    space: Workspace, histogram: Array, side: Side, column: int, total: Sums, harmless: float
) -> tuple[float, float]:
    """The best gain in the bins that might exceed `harmless`, and a bound for the other bins."""
    best = 0.0
    unread = 0.0
    space.work[0] += BIN_WORK * (space.bins.first[column + 1] - space.bins.first[column])
    after = Sums(0.0, 0.0, 0.0)
    for number in range(space.bins.first[column], space.bins.first[column + 1]):
        before = after
        after = _plus(before, histogram, number)
        bound = space.bin_values[number]
        if bound > harmless:
            space.work[0] += SWING_WORK
            swing = _largest_swing(histogram, number)
            corner = max(_swung_gain(before, total, swing), _swung_gain(after, total, swing))
            bound = min(bound, corner)
        if bound > max(harmless, best):
            best = max(best, _read_bin(space, side, column, number, before, total))
        else:
            unread = max(unread, bound)
    return best, unread


@inlined
def _largest_swing(histogram: Array, number: int) -> float:
    """The most that Σw(y − the bin's mean) can be, in magnitude, on any subset of a bin's rows."""
    weight = histogram[number, WEIGHT]
    squares = histogram[number, SQUARES] * (1 + 8 * EPSILON)
    return 0.5 * np.sqrt(weight * (squares - _gain(weight, histogram[number, SUM])))


@inlined
def _swung_gain(left: Sums, total: Sums, swing: float) -> float:
    """The largest gain of a split if up to `swing` of Σwy moves from one leaf to the other."""
    left_inverse = 1 / (left.weight + TINY)
    right_inverse = 1 / (total.weight - left.weight + TINY)
    right_sum = total.sum - left.sum
    if left.sum * left_inverse < right_sum * right_inverse:
        swing = -swing
    return (left.sum + swing) ** 2 * left_inverse + (right_sum - swing) ** 2 * right_inverse


@inlined
def _read_bin(
    space: Workspace, side: Side, column: int, number: int, left: Sums, total: Sums
) -> float:
    """The best gain of a cut inside a bin, given the sums of the bins before it."""
    rows = space.rows
    members = space.cell[column, space.bins.start[number] : space.bins.stop[number]]
    space.work[0] += START_WORK + ROW_WORK * len(members)
    best = 0.0
    codes = rows.codes[column]
    side_codes = rows.codes[side.column]
    previous = codes[members[0]]
    for position, row in enumerate(members):
        coming = row_ahead(members, position)
        prefetch(rows.moments, 4 * coming)
        prefetch(codes, coming)
        prefetch(side_codes, coming)
        if codes[row] != previous:
            best = max(best, _split_gain(left, total, rows.min_leaf))
        previous = codes[row]
        # Rows of the other side are added with a factor of 0, as a branch here is unpredictable.
        code = np.int64(side_codes[row])
        inside = (side.low <= code) & (code <= side.high) & (side.levels >> (code & 63))
        left = Sums(
            left.weight + inside * rows.moments[row, WEIGHT],
            left.sum + inside * rows.moments[row, SUM],
            left.rows + inside * rows.moments[row, COUNT],
        )
    return best


@inlined
def _gain_of_all_levels(space: Workspace, histogram: Array, column: int) -> float:
    """The gain with a leaf for each level, which no grouping exceeds."""
    gain = 0.0
    first = space.bins.first
    for number in range(np.uint64(first[column]), np.uint64(first[column + 1])):
        gain += _gain(histogram[number, WEIGHT], histogram[number, SUM])
    # A long sum may round down.
    return gain * (1 + EPSILON * (first[column + 1] - first[column]))


@inlined
def _best_grouping(space: Workspace, histogram: Array, column: int, total: Sums) -> float:
    """The best gain of any two groups of levels: that of a cut in the order of their means."""
    means = space.bin_values
    order = space.bin_order
    present = 0
    for number in range(space.bins.first[column], space.bins.first[column + 1]):
        if histogram[number, WEIGHT] > 0:
            means[number] = histogram[number, SUM] / histogram[number, WEIGHT]
            order[present] = number
            present += 1
    sort_by(order[:present], means)
    space.work[0] += LEVEL_WORK * present
    best = 0.0
    left = Sums(0.0, 0.0, 0.0)
    for place in range(present - 1):
        left = _plus(left, histogram, order[place])
        best = max(best, _split_gain(left, total, space.rows.min_leaf))
    return best


@kernel
def sort_by(items: Array, keys: Array) -> None:
    """Sort indices in place by their keys. Shell's method needs no memory, and compiles quickly."""
    step = 1
    while 9 * step < len(items):
        step = 3 * step + 1
    while step > 0:
        for end in range(step, len(items)):
            item = items[end]
            place = end
            while place >= step and keys[items[place - step]] > keys[item]:
                items[place] = items[place - step]
                place -= step
            items[place] = item
        step //= 3
