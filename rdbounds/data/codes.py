"""Numbers that are no measurements: codes for "no value", such as -999, and likely slips.

docs/reference/tables.md states the rules.
"""

import re
from collections.abc import Iterable

import numpy as np

from rdbounds._core import Array
from rdbounds.data import spelling
from rdbounds.data.reading import FittedRange, Reading

#: A code or a wild value is at least this many times as far from the median as every other value.
LEAST_JUMP = 5
#: A wild value makes a jump that is less likely than this under the column's own tail.
CHANCE = 1e-4
#: The tail's weight is estimated from this many rows.
_TAIL_ROWS = 20
#: A column has at most this many distinct wild values.
_MOST_WILD = 10
_ALL_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")


def _usual_codes() -> Array:
    """The codes that are looked for in new rows. They are few enough to be listed in SQL."""
    whole = ["9" * digits for digits in range(2, 11)]
    with_decimals = [nines + decimals for nines in whole[:4] for decimals in (".9", ".99")]
    signed = [sign + nines for sign in ("", "-") for nines in whole + with_decimals]
    return np.array([float(text) for text in signed if _ALL_NINES.fullmatch(text)])


_USUAL_CODES = _usual_codes()


def gap_numbers(reading: Reading) -> list[float]:
    """The numbers that count as gaps in new cells of a column, in rising order.

    They are those that were gaps in the fitted table and, if codes apply, the usual codes that lie
    far from the fitted range. Both `predict` and the SQL go by this list.
    """
    numbers = set(named_numbers(reading.missing))
    if reading.codes and reading.fitted_range:
        numbers.update(_USUAL_CODES[_stand_apart(_USUAL_CODES, reading.fitted_range)].tolist())
    return sorted(numbers)


def named_numbers(texts: Iterable[str]) -> list[float]:
    """The values of those texts that are numbers."""
    values = map(spelling.number_value, texts)
    return [value for value in values if value is not None]


def sorted_values(values: Array) -> Array:
    """The values in rising order, without the gaps."""
    return np.sort(values)[: np.count_nonzero(~np.isnan(values))]


def range_of(ordered: Array) -> FittedRange:
    """The range of a sorted column that has at least one value."""
    median = ordered[(len(ordered) - 1) // 2]
    return FittedRange(float(ordered[0]), float(median), float(ordered[-1]))


def find_codes(ordered: Array) -> Array:
    """The codes in a sorted column: values that are all nines, and stand apart from the rest."""
    ends = _distinct_ends(ordered)
    is_nines = np.array([bool(_ALL_NINES.fullmatch(f"{value:.15g}")) for value in ends], dtype=bool)
    ordinary = ends[~is_nines]
    if len(ordinary) < 2:
        # Without a spread of other values, nothing shows that the nines are out of place.
        return ordinary[:0]
    start = np.searchsorted(ordered, ordinary[0])
    stop = np.searchsorted(ordered, ordinary[-1], "right")
    return ends[is_nines & _stand_apart(ends, range_of(ordered[start:stop]))]


def _stand_apart(candidates: Array, others: FittedRange) -> Array:
    """Whether each candidate lies so far from the range of the other values as to be a code."""
    reach = max(others.high - others.median, others.median - others.low)
    distance = np.abs(candidates - others.median)
    is_far = (distance > 0) & (distance >= LEAST_JUMP * reach)
    # A negative code stands out in a column without negative values, however wide that is.
    return is_far | ((candidates < 0) & (others.low >= 0))


def wild_values(ordered: Array) -> Array:
    """The distinct values of a sorted column that few rows hold, and that its tail cannot reach."""
    ends = _distinct_ends(ordered)
    if len(ends) < 3:
        return ends[:0]
    median = range_of(ordered).median
    farthest = ends[np.argsort(-np.abs(ends - median), kind="stable")]
    distance = np.abs(farthest - median)
    counts = np.searchsorted(ordered, farthest, "right") - np.searchsorted(ordered, farthest)
    most_rows = max(3, len(ordered) // 200)
    n_wild = 0
    for k in range(1, min(_MOST_WILD, len(ends) - 2) + 1):
        if distance[k - 1] < LEAST_JUMP * distance[k] or counts[:k].sum() > most_rows:
            continue
        jump = np.log(distance[k - 1] / distance[k])
        if jump > _largest_likely_jump(distance[k:], counts[k:], len(ordered)):
            n_wild = k
    return farthest[:n_wild]


def _distinct_ends(ordered: Array) -> Array:
    """The least and the greatest distinct values, as many as can be wild or in the tail."""
    ends: list[float] = []
    start = 0
    stop = len(ordered)
    while start < stop and len(ends) <= 2 * (_MOST_WILD + _TAIL_ROWS):
        least = ordered[start]
        greatest = ordered[stop - 1]
        ends += [least, greatest]
        start = int(np.searchsorted(ordered, least, "right"))
        stop = int(np.searchsorted(ordered, greatest))
    return np.unique(ends)


def _largest_likely_jump(distance: Array, counts: Array, n_rows: int) -> float:
    """The log ratio of neighbouring extremes that is exceeded with probability `CHANCE`.

    The tail's values lie at each `distance` from the median, in `counts` rows. Its weight is taken
    from Hill's estimate. Under a power law the log ratio is exponential, so when it is divided by
    the mean of k others like it, it has the law F(2, 2k).
    """
    tail = np.repeat(distance, np.minimum(counts, _TAIL_ROWS + 1))
    tail = tail[: min(_TAIL_ROWS, n_rows // 4) + 1]
    if len(tail) < 3 or tail[-1] == 0:
        # Nearly every row is at the median, so nothing is known of the tail.
        return np.inf
    log_excess = np.log(tail[:-1] / tail[-1]).sum()
    return float(log_excess * (CHANCE ** (-1 / (len(tail) - 1)) - 1))
