"""A table's column as a feature of the additive model, with the law that its values suggest."""

from dataclasses import replace
from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.data.reading import GAP
from rdbounds.distilling import Column
from rdbounds.features import Component, Levels, PiecewiseLinear, histogram
from rdbounds.learners.smoother import interpolated

MAX_NUMERIC_LEVELS = 256
_RANGES = 48
#: Gaps rarer than this share of the rows are left out of the law.
_FEW_GAPS = 0.01


def without_gaps(column: Column) -> tuple[Column, Array | None]:
    """The column as a law can hold it and, if it had to become levels, the value that stands for each.

    A split sends gaps either way, which no place on a line allows. So the gaps, and ranges of the values, become
    levels that may be grouped freely.
    """
    gaps = np.isnan(column.values)
    known = column.values[~gaps]
    if gaps.mean() < _FEW_GAPS and np.ptp(known) > 0:
        return column, None
    tops = np.unique(known)
    if len(tops) > _RANGES:
        tops = np.unique(np.quantile(known, np.linspace(0, 1, _RANGES + 1)[1:], method="higher"))
    codes = np.searchsorted(tops, column.values)
    parts = [known[codes[~gaps] == k] for k in range(len(tops))]
    ends = ([column.reading.show(end(part), 17) for end in (np.min, np.max)] for part in parts)
    labels = [" to ".join(dict.fromkeys(pair)) for pair in ends]
    levels = replace(column, values=codes.astype(float), labels=(*labels, GAP), ordered=False)
    return levels, np.array([*(np.quantile(part, 0.5, method="lower") for part in parts), np.nan])


def component(
    column: Column, knots: Array, effects: Array, weights: Array | None = None
) -> Component:
    """The broken line through these points, on the law of the column's values. Weights should average 1."""
    known = ~np.isnan(column.values)
    levels, place = np.unique(column.values[known], return_inverse=True)
    counts = (
        np.bincount(place) if weights is None else np.ceil(100 * np.bincount(place, weights[known]))
    )
    if column.labels is None and len(levels) > np.clip(len(place) / 20, 6, MAX_NUMERIC_LEVELS):
        line = PiecewiseLinear(knots[~np.isnan(knots)], effects[~np.isnan(knots)])
        return Component(line, _continuous_law(levels, counts), column.name)
    law = Levels(column.labels or levels, counts / counts.sum(), ordered=column.ordered)
    return Component(interpolated(levels, knots, effects), law, column.name)


def _continuous_law(levels: Array, counts: Array) -> Any:
    """A histogram on 64 quantiles, with finer ones in the tails and a very narrow bin for each common value."""
    last = np.cumsum(counts) - 1
    tail = np.round(2 ** np.arange(0, np.log2(last[-1] / 64), 0.5))
    common = counts > max(2, last[-1] / 64)
    first = last - counts + 1
    around = [first[common] - 1, first[common], last[common], last[common] + 1]
    ranks = np.concatenate([np.linspace(0, last[-1], 65).round(), tail, last[-1] - tail, *around])
    ranks = np.unique(ranks.clip(0, last[-1]))
    edges = levels[np.searchsorted(last, ranks)]
    needed = np.concatenate([[True], edges[2:] > edges[:-2], [True]])
    ranks, edges = ranks[needed], edges[needed]
    sliver = 1e-3 * np.diff(np.unique(edges)).min()
    for i in range(1, len(edges)):
        if edges[i] <= edges[i - 1]:
            edges[i] = max(edges[i - 1] + sliver, np.nextafter(edges[i - 1], np.inf))
    return histogram(edges, np.diff(ranks) / last[-1])
