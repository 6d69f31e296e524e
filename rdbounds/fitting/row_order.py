"""Signs that a table's rows follow each other in time: a column's name, or errors in runs.

These are cheap screens. `dependence.py` confirms a suspect by holding the later rows out.
"""

import re

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import Dataset

_UNIT = "(year|yr|quarter|month|week|day|date|datetime|timestamp|period|wave)"
_SUFFIX = "( (id|no|num|number|index|idx|sold|of sale|of year|recorded|observed))?"
#: A time's name ends in its unit, as `fiscal_year` does and `total_day_minutes` does not. The word
#: "time" must stand alone, since `delivery_time` is a duration.
_TIME_NAME = re.compile(rf"(^| ){_UNIT}{_SUFFIX}$|^(t|time){_SUFFIX}$|^time ?(stamp|step)$")
#: These words mark an amount, a cycle or a thing's age, and not when the row was observed.
_OTHER_NAME = re.compile(
    r"\b(per|a|each|total|last|this|next|same|birth|born|dob|built|build|construction|founded)\b"
    r"|\bof (the )?(day|week|month)$"
)
#: A column is sorted if no more than this share of its steps go the wrong way.
_MISPLACED = 0.02
#: Errors follow their neighbours if their correlation is this large, and this many standard errors.
_LEAST_CORRELATION = 0.1
_SIGNIFICANT = 4


def looks_like_time(name: str, values: Array, kind: str | None) -> bool:
    """Whether a column with this name, values and kind of reading says when rows were observed."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = " ".join(re.findall(r"[^\W_]+", spaced))
    if values.dtype.kind == "i" or _OTHER_NAME.search(words):
        return False
    if kind == "date":
        return True
    if not _TIME_NAME.search(words):
        return False
    # With a word before it, a unit can also end an amount's name, as in `rain_day`.
    return " " not in words or np.array_equal(values, values.round(), equal_nan=True)


def sorted_blocks(data: Dataset) -> Array | None:
    """For each row of the table, its block of rows that tie in all the columns it is sorted by.

    It is None if the target is one of those columns. Sorting makes neighbours alike without making
    them dependent, so only the order within a block can show a series.
    """
    keys = [(column.values, column.labels is not None) for column in data.columns]
    keys = [(values, text) for values, text in keys if text or not _is_counter(values)]
    starts = np.arange(len(data.y)) == 0
    while not _is_sorted(data.y, starts):
        key = next((values for values, text in keys if _is_key(values, text, starts)), None)
        if key is None:
            return starts.cumsum() - 1
        starts[1:] |= _changes(key)
    return None


def follow_neighbours(errors: Array, blocks: Array) -> bool:
    """Whether each error is clearly correlated with the next one in its block.

    The errors are in the order to be tested, with NaN for rows that have none. Their ranks are
    used, so that two outliers side by side prove nothing.
    """
    known = np.isfinite(errors)
    ranks = np.full(len(errors), np.nan)
    ranks[known] = np.searchsorted(np.sort(errors[known]), errors[known])
    size = blocks[-1] + 1
    counts = np.bincount(blocks[known], minlength=size)
    ranks -= (np.bincount(blocks[known], ranks[known], size) / counts.clip(1))[blocks]

    paired = known[1:] & known[:-1] & (np.diff(blocks) == 0)
    earlier = ranks[:-1][paired]
    later = ranks[1:][paired]
    spread = np.sqrt((earlier @ earlier) * (later @ later))
    if spread == 0:
        return False
    correlation = earlier @ later / spread
    return bool(correlation > max(_LEAST_CORRELATION, _SIGNIFICANT / np.sqrt(paired.sum())))


def _is_counter(values: Array) -> bool:
    """Whether the values count the rows, and so say no more than the rows' order does."""
    return bool((np.diff(values) == 1).all())


def _changes(values: Array) -> Array:
    """Whether each row after the first differs from the row before it. Gaps are alike."""
    gaps = np.isnan(values)
    return (values[1:] != values[:-1]) & ~(gaps[1:] & gaps[:-1])


def _is_key(values: Array, text: bool, starts: Array) -> bool:
    """Whether the blocks that begin at `starts` are sorted by this column, and it divides them."""
    if not text:
        return _is_sorted(values, starts)
    # Text can be sorted in any order, so it is enough that no level returns within a block.
    changes = _changes(values) & ~starts[1:]
    run_starts = np.flatnonzero(starts | np.append(False, changes))
    runs = starts.cumsum()[run_starts] * (np.nanmax(values) + 1) + values[run_starts]
    return bool(changes.any()) and len(np.unique(runs)) == len(runs)


def _is_sorted(values: Array, starts: Array) -> bool:
    """Whether the values change within the blocks that begin at `starts`, and all in one way."""
    steps = np.diff(values)[~starts[1:]]
    rises = np.count_nonzero(steps > 0)
    falls = np.count_nonzero(steps < 0)
    return bool(rises + falls > 0 and min(rises, falls) <= _MISPLACED * (rises + falls))
