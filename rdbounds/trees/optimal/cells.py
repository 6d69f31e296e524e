"""Sets of rows sorted along every column, their bins, and histograms of their moments.

A *cell* is an array with one line of row numbers for each column, sorted by that column's codes.
"""

from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.optimal.compiling import (
    add_to_bin,
    allocating_kernel,
    entry_point,
    inlined,
    kernel,
    prefetch,
)
from rdbounds.trees.optimal.table import COUNT, ORDERED, SQUARES, SUM, WEIGHT, Rows

#: An ordered column of n rows gets about this many times √n bins, up to the most.
BINS_PER_ROOT = 0.9
MOST_BINS = 64
#: The outermost bins are this many times smaller, as bounds are loosest there.
END_BIN_SHRINK = 4
SMALLEST_BIN = 3
#: Rows are fetched from memory this far ahead of their use.
ROWS_AHEAD = 16

NO_CUT = -1


class Bins(NamedTuple):
    """A cell's bins, numbered through all columns. Rows of equal value share a bin.

    A column has the bins from `first[column]` up to `first[column + 1]`. A bin holds the positions
    from `start` up to `stop` in its column's order. `mixed` is 1 if a threshold can pass through
    it, and otherwise 0. `of_row[row, column]` is a row's bin.
    """

    first: Array
    start: Array
    stop: Array
    mixed: Array
    of_row: Array


def whole_cell(rows: Rows) -> Array:
    """The cell of all rows."""
    cell = np.empty_like(rows.codes)
    # Sorting each code with its row's number in the low bits is much quicker than a stable argsort.
    numbers = np.arange(cell.shape[1], dtype=np.uint64)
    for column, codes in enumerate(rows.codes):
        cell[column] = np.sort(codes.astype(np.uint64) << 32 | numbers).astype(np.uint32)
    return cell


@entry_point
def subcell(cell: Array, members: Array, table_size: int) -> Array:
    """The cell of some of a cell's rows."""
    inside = np.zeros(table_size, dtype=np.uint8)
    for row in members:
        inside[row] = 1
    columns, size = cell.shape
    # Every row is written, and the next overwrites it unless it is inside. That avoids a branch.
    kept = np.empty(columns * len(members) + 1, dtype=np.uint32)
    filled = np.uint64(0)
    for column in range(columns):
        for position in range(size):
            row = cell[column, position]
            kept[filled] = row
            filled += inside[row]
    return kept[:-1].reshape(columns, len(members))


@inlined
def code_of(codes: Array, row: int) -> Any:
    """A row's code as a signed number, on which numba's arithmetic stays whole."""
    return np.int64(codes[row])


@inlined
def row_ahead(members: Array, position: int) -> int:
    """The row to fetch from memory now, so that it has come by the time that it is read."""
    return members[np.uint64(min(position + ROWS_AHEAD, len(members) - 1))]


@kernel
def first_above(codes: Array, order: Array, low: int, high: int, code: int) -> int:
    """The first position from `low` whose code exceeds `code`, or `high` if none before it does."""
    while low < high:
        middle = (low + high) // 2
        if codes[order[middle]] > code:
            high = middle
        else:
            low = middle + 1
    return low


@entry_point
def middle_cut(codes: Array, order: Array, low: int, high: int) -> int:
    """The change of value strictly between two positions that is nearest halfway, or NO_CUT."""
    if high - low < 2:
        return NO_CUT
    middle = (low + high) // 2
    code = code_of(codes, order[middle])
    before = first_above(codes, order, low, middle, code - 1)
    after = first_above(codes, order, middle, high, code)
    if before > low and (after == high or middle - before <= after - middle):
        return before
    if after < high:
        return after
    return NO_CUT


@allocating_kernel
def make_bins(rows: Rows, cell: Array) -> Bins:
    """Give each level a bin, and cut each ordered column into bins of about equal size."""
    columns, size = cell.shape
    usual_size = size / min(BINS_PER_ROOT * np.sqrt(size), MOST_BINS)
    room = 0
    for column in range(columns):
        if rows.kinds[column] == ORDERED:
            room += min(size, 4 * (MOST_BINS + END_BIN_SHRINK))
        else:
            room += min(size, code_of(rows.codes[column], cell[column, size - 1]) + 1)
    bins = Bins(
        np.empty(columns + 1, dtype=np.int64),
        np.empty(room, dtype=np.int64),
        np.empty(room, dtype=np.int64),
        np.empty(room, dtype=np.float64),
        np.empty((len(rows.moments), columns), dtype=np.uint32),
    )
    bins.first[0] = 0
    for column in range(columns):
        _bin_column(rows, cell, column, usual_size, bins)
    return bins


@kernel
def _bin_column(rows: Rows, cell: Array, column: int, usual_size: float, bins: Bins) -> None:
    """Append one column's bins. A value too common to fit in a bin has one to itself."""
    codes = rows.codes[column]
    order = cell[column]
    size = len(order)
    number = bins.first[column]
    start = 0
    while start < size:
        code = code_of(codes, order[start])
        stop = start
        if rows.kinds[column] == ORDERED:
            tapered = max(min(start, (size - start) / 2), usual_size / END_BIN_SHRINK, SMALLEST_BIN)
            stop = min(start + int(min(tapered, usual_size)), size)
        if stop < size:
            next_code = code_of(codes, order[stop])
            if next_code == code:
                stop = first_above(codes, order, stop, size, code)
            else:
                stop = first_above(codes, order, start, stop, next_code - 1)
        bins.start[number] = start
        bins.stop[number] = stop
        bins.mixed[number] = codes[order[stop - 1]] != code
        for position in range(start, stop):
            prefetch(bins.of_row, len(cell) * row_ahead(order, position) + column)
            bins.of_row[order[np.uint64(position)], column] = number
        number += 1
        start = stop
    bins.first[column + 1] = number


@inlined
def add_rows(histogram: Array, rows: Rows, bins: Bins, members: Array, sign: float) -> None:
    """Add some rows' moments to their bins in every column, or take them away."""
    columns = bins.of_row.shape[1]
    for position, row in enumerate(members):
        coming = row_ahead(members, position)
        prefetch(rows.moments, 4 * coming)
        prefetch(bins.of_row, columns * coming)
        prefetch(bins.of_row, columns * (coming + 1) - 1)
        moments = rows.moments[row]
        change = (
            sign * moments[WEIGHT],
            sign * moments[SUM],
            sign * moments[SQUARES],
            sign * moments[COUNT],
        )
        numbers = bins.of_row[row]
        for four in range(columns // 4):
            for offset in range(4):
                add_to_bin(histogram, numbers[np.uint64(4 * four + offset)], change)
        for column in range(columns - columns % 4, columns):
            add_to_bin(histogram, numbers[np.uint64(column)], change)


@kernel
def combine(out: Array, first: Array, second: Array, sign: float) -> None:
    """Set the histogram `out` to `first + sign * second`. This is quickest if it is neither."""
    for index in range(out.size):
        out.flat[index] = first.flat[index] + sign * second.flat[index]


@kernel
def add_histogram(out: Array, other: Array, sign: float) -> None:
    """Add one histogram to another, or take it away."""
    for index in range(out.size):
        out.flat[index] += sign * other.flat[index]


@kernel
def clear(histogram: Array) -> None:
    """Empty a histogram."""
    for index in range(histogram.size):
        histogram.flat[index] = 0.0
