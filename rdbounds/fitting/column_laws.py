"""A table's column as a feature of the additive model, with the law that its values suggest."""

from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.data.reading import GAP
from rdbounds.distilling import Column
from rdbounds.features import Component, Levels, PiecewiseLinear, histogram
from rdbounds.learners.smoother import interpolated

#: Numbers are levels if there are few, or if each has enough rows and there are not too many.
MAX_NUMERIC_LEVELS = 256
_ALWAYS_LEVELS = 6
_ROWS_PER_LEVEL = 20
#: A column with gaps is cut into at most this many ranges.
_RANGES = 48
#: Gaps rarer than this share of the rows are left out of the law.
_FEW_GAPS = 0.01
#: The bulk of a continuous law has this many bins of equal mass.
_BINS = 64
#: A weight of 1 counts as this many rows, as a histogram is built from whole counts.
_COUNTS_PER_WEIGHT = 100
#: The bin of a common value is this share of the narrowest other bin.
_SLIVER = 1e-3
_EXACT_DIGITS = 17


def without_gaps(column: Column) -> tuple[Column, Array | None]:
    """The column in a form that a law can describe, which has few gaps or none.

    A split can send gaps either way, which no place on the number line allows. So unless they are
    rare, the gaps and ranges of the values become levels that may be grouped freely. The second
    result then has a typical value for each level, and is otherwise None.
    """
    gaps = np.isnan(column.values)
    known = column.values[~gaps]
    if gaps.mean() < _FEW_GAPS and np.ptp(known) > 0:
        return column, None

    tops = np.unique(known)
    if len(tops) > _RANGES:
        tops = np.unique(np.quantile(known, np.linspace(0, 1, _RANGES + 1)[1:], method="higher"))
    # A gap sorts after every number, and so gets the last code.
    codes = np.searchsorted(tops, column.values)
    ranges = [known[codes[~gaps] == code] for code in range(len(tops))]
    labels = [_range_label(column, values) for values in ranges]
    medians = [np.quantile(values, 0.5, method="lower") for values in ranges]
    levels = replace(column, values=codes.astype(float), labels=(*labels, GAP), ordered=False)
    return levels, np.array([*medians, np.nan])


def _range_label(column: Column, values: Array) -> str:
    """The name of the level that stands for this range of a column's values."""
    low = column.reading.show(values.min(), _EXACT_DIGITS)
    high = column.reading.show(values.max(), _EXACT_DIGITS)
    return low if low == high else f"{low} to {high}"


def component(
    column: Column, knots: Array, effects: Array, weights: Array | None = None
) -> Component:
    """The function that interpolates these effects, on the law of the column's values.

    The rows' weights should average 1.
    """
    known = ~np.isnan(column.values)
    levels, level = np.unique(column.values[known], return_inverse=True)
    if weights is None:
        counts = np.bincount(level)
    else:
        counts = np.ceil(_COUNTS_PER_WEIGHT * np.bincount(level, weights[known]))

    most_levels = np.clip(len(level) / _ROWS_PER_LEVEL, _ALWAYS_LEVELS, MAX_NUMERIC_LEVELS)
    if column.labels is None and len(levels) > most_levels:
        at_numbers = ~np.isnan(knots)
        function = PiecewiseLinear(knots[at_numbers], effects[at_numbers])
        return Component(function, _continuous_law(levels, counts), column.name)
    law = Levels(column.labels or levels, counts / counts.sum(), ordered=column.ordered)
    return Component(interpolated(levels, knots, effects), law, column.name)


def _continuous_law(levels: Array, counts: Array) -> Any:
    """A histogram of these sorted values, with a very narrow bin for each common one."""
    last_rank = np.cumsum(counts) - 1
    ranks = _edge_ranks(counts, last_rank)
    edges = levels[np.searchsorted(last_rank, ranks)]

    # Of a run of equal edges only the first and the last are needed, and they are moved apart.
    needed = np.concatenate([[True], edges[2:] > edges[:-2], [True]])
    ranks = ranks[needed]
    edges = edges[needed]
    sliver = _SLIVER * np.diff(np.unique(edges)).min()
    for i in range(1, len(edges)):
        if edges[i] <= edges[i - 1]:
            edges[i] = max(edges[i - 1] + sliver, np.nextafter(edges[i - 1], np.inf))
    return histogram(edges, np.diff(ranks) / last_rank[-1])


def _edge_ranks(counts: Array, last_rank: Array) -> Array:
    """The ranks of the rows at which bins end, from each value's count and its last row's rank.

    They are even in the bulk, closer in the tails, and on both sides of each common value.
    """
    top = last_rank[-1]
    bulk = np.linspace(0, top, _BINS + 1).round()
    tail = np.round(2 ** np.arange(0, np.log2(top / _BINS), 0.5))
    common = counts > max(2, top / _BINS)
    last = last_rank[common]
    first = last - counts[common] + 1
    ranks = np.concatenate([bulk, tail, top - tail, first - 1, first, last, last + 1])
    return np.unique(ranks.clip(0, top))
