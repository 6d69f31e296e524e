"""Telling a wild cell, such as a typing slip or the code −999, from the honest tail of a column."""

import re

import numpy as np

from rdbounds._core.checks import Array

#: A wild value is at least this many times as far from the centre as every other.
LEAST_JUMP = 5
#: The chance of so large a jump under a power-law tail like the column's own.
CHANCE = 1e-4
_TAIL_ROWS = 20
_MOST_VALUES = 10
_CODE = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")


def median_of(levels: Array, counts: Array) -> float:
    """The lower median of sorted distinct values, held by `counts` rows each."""
    middle = (int(counts.sum()) - 1) // 2
    return float(levels[middle if counts.max() == 1 else np.searchsorted(np.cumsum(counts), middle, "right")])


def wild_values(levels: Array, counts: Array) -> Array:
    """Those of a column's sorted distinct values, held by `counts` rows each, that cannot belong with the rest."""
    n = int(counts.sum())
    if len(levels) < 3:
        return levels[:0]
    centre = median_of(levels, counts)
    ends = np.unique(np.r_[: _MOST_VALUES + _TAIL_ROWS, -_MOST_VALUES - _TAIL_ROWS : 0] % len(levels))
    ends = ends[np.argsort(-np.abs(levels[ends] - centre), kind="stable")]
    distance, rows = np.abs(levels[ends] - centre), counts[ends]
    code = [bool(_CODE.fullmatch(f"{value:.15g}")) for value in levels[ends]]
    wild = 0
    for k in range(1, min(_MOST_VALUES, len(levels) - 2) + 1):
        if distance[k - 1] < LEAST_JUMP * distance[k]:
            continue
        if all(code[:k]) and rows[:k].sum() <= 0.3 * n:
            wild = k
        elif rows[:k][~np.array(code[:k])].sum() <= max(3, n // 200) and rows[:k].sum() <= 0.3 * n:
            wild = k if np.log(distance[k - 1] / distance[k]) > _honest_jump(distance[k:], rows[k:], n) else wild
    found = levels[ends[:wild]]
    # A negative code stands out in a column without negative values, however wide that is.
    if levels[0] < 0 <= levels[1] and _CODE.fullmatch(f"{levels[0]:.15g}"):
        found = np.union1d(found, levels[:1])
    return found


def _honest_jump(distance: Array, rows: Array, n: int) -> float:
    """The log ratio of neighbouring extremes that has probability CHANCE, by Hill's estimate of the tail's weight.

    Under a power law that log ratio is exponential, so over the mean of k others like it, it is F(2, 2k).
    """
    tail = np.repeat(distance, np.minimum(rows, _TAIL_ROWS + 1))[: min(_TAIL_ROWS, n // 4) + 1]
    if len(tail) < 3 or tail[-1] == 0:  # Nearly every row is at the centre, so the tail is unknown.
        return np.inf
    return float(np.log(tail[:-1] / tail[-1]).sum() * (CHANCE ** (-1 / (len(tail) - 1)) - 1))
