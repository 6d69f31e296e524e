"""Telling the code −999, and a wild cell such as a typing slip, from the honest tail of a column."""

import re

import numpy as np

from rdbounds._core import Array

#: A wild value is at least this many times as far from the centre as every other.
LEAST_JUMP = 5
#: The chance of so large a jump under a power-law tail like the column's own.
CHANCE = 1e-4
_TAIL_ROWS = 20
_MOST_VALUES = 10
_CODE = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")


def gap_codes(ordered: Array) -> Array:
    """The values at the ends of a sorted column that are all nines and stand apart, however many rows hold them."""
    levels = _ends(ordered)
    nines = np.array([bool(_CODE.fullmatch(f"{value:.15g}")) for value in levels], dtype=bool)
    if len(others := levels[~nines]) == 0:
        return others
    low, high = others[0], others[-1]
    rest = ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, "right")]
    centre = rest[(len(rest) - 1) // 2]
    far = np.abs(levels - centre) >= LEAST_JUMP * (max(high - centre, centre - low) or np.inf)
    # A negative code stands out in a column without negative values, however wide that is.
    return levels[nines & (far | ((levels < 0) & (low >= 0) & (high > low)))]


def wild_values(ordered: Array) -> Array:
    """The distinct values of a sorted column that are few, and too far out for its tail."""
    n, levels = len(ordered), _ends(ordered)
    if len(levels) < 3:
        return levels[:0]
    centre = ordered[(n - 1) // 2]
    ends = levels[np.argsort(-np.abs(levels - centre), kind="stable")]
    distance = np.abs(ends - centre)
    rows = np.searchsorted(ordered, ends, "right") - np.searchsorted(ordered, ends)
    wild = 0
    for k in range(1, min(_MOST_VALUES, len(levels) - 2) + 1):
        apart = distance[k - 1] >= LEAST_JUMP * distance[k] and rows[:k].sum() <= max(3, n // 200)
        if apart and np.log(distance[k - 1] / distance[k]) > _honest_jump(distance[k:], rows[k:], n):
            wild = k
    return ends[:wild]


def _ends(ordered: Array) -> Array:
    """The least and the greatest distinct values, as many as can be wild or in the tail."""
    found: list[float] = []
    low, high = 0, len(ordered)
    while low < high and len(found) <= 2 * (_MOST_VALUES + _TAIL_ROWS):
        found += [ordered[low], ordered[high - 1]]
        low, high = int(np.searchsorted(ordered, found[-2], "right")), int(np.searchsorted(ordered, found[-1]))
    return np.unique(found)


def _honest_jump(distance: Array, rows: Array, n: int) -> float:
    """The log ratio of neighbouring extremes that has probability CHANCE, by Hill's estimate of the tail's weight.

    Under a power law that log ratio is exponential, so over the mean of k others like it, it is F(2, 2k).
    """
    tail = np.repeat(distance, np.minimum(rows, _TAIL_ROWS + 1))[: min(_TAIL_ROWS, n // 4) + 1]
    if len(tail) < 3 or tail[-1] == 0:  # Nearly every row is at the centre, so the tail is unknown.
        return np.inf
    return float(np.log(tail[:-1] / tail[-1]).sum() * (CHANCE ** (-1 / (len(tail) - 1)) - 1))
