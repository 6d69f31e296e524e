"""Signs that a table's rows follow each other in time: a column's name, or errors in runs.

These are cheap screens. `dependence.py` confirms a suspect by holding the later rows out. See
"Series that have no date" in docs/reference/fit-method.md.

A *key* is a column that the table is sorted by, and a *block* is a run of rows that tie in every
key. `starts` says whether each row begins a block. A column *wanders* if it moves like a random
walk, and a *clock* is one that rises because time passes, and not because of any sorting.
"""

import re
from collections.abc import Iterator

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
_MISPLACED = 0.05
#: Errors follow their neighbours if their correlation is this large, and this many standard errors.
_LEAST_CORRELATION = 0.1
_SIGNIFICANT = 4
#: A column wanders if it bends more over this many rows than over one. The share of rows where it
#: does, less the share where it bends less, is 0 for independent rows and 0.6 for a random walk.
_STRIDE = 10
_LEAST_WANDERING = 0.25
#: Wandering is judged on the first so many rows.
_MOST_ROWS = 5000
#: A sorted column is a clock if it changes in this share of the rows, and this many others wander.
#: One alone may be computed from it.
_TICKING = 0.9
_WANDERING_BESIDE_A_CLOCK = 2
#: A table is sorted by something like its target if the target's ranks have this correlation with
#: the rows' order, and its steps from row to row are under this share of the predictions' steps.
_IN_STEP = 0.8
_SMALLER_STEPS = 0.5


def looks_like_time(name: str, values: Array, kind: str | None) -> bool:
    """Whether a column with this name, values and kind of reading says when rows were observed."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = " ".join(re.findall(r"[^\W_]+", spaced))
    # Only the codes of a text column are integers.
    if values.dtype.kind == "i" or _OTHER_NAME.search(words):
        return False
    if kind == "date":
        return True
    if not _TIME_NAME.search(words):
        return False
    # With a word before it, a unit can also end an amount's name, as in `rain_day`.
    return " " not in words or np.array_equal(values, values.round(), equal_nan=True)


def count_wandering(data: Dataset) -> int:
    """How many of the features wander. Sorting makes only its own keys do that."""
    return sum(_wanders(column.values[:_MOST_ROWS]) for column in data.columns if column.ordered)


def sorted_near_target(y: Array, errors: Array) -> bool:
    """Whether the rows look sorted by something close to the target, given a model's errors.

    The target then rises or falls through the table, and neighbours are more alike in it than in
    their predictions. In a series, what moves the prediction from row to row moves the target too.
    """
    known = np.isfinite(errors)
    y = y[known]
    predictions = y + errors[known]
    if not 0 < np.abs(np.diff(y)).mean() < _SMALLER_STEPS * np.abs(np.diff(predictions)).mean():
        return False
    return bool(abs(np.corrcoef(_ranks(y), np.arange(len(y)))[0, 1]) > _IN_STEP)


def sorted_blocks(data: Dataset, wandering: int) -> Array | None:
    """For each row of the table, its block of rows that tie in all the columns it is sorted by.

    It is None if the target is one of those columns. Sorting makes neighbours alike without making
    them dependent, so only the order within a block can show a series. If several features are
    `wandering`, a column that keeps rising is a clock and no key, as a meter's reading is.
    """
    keys = [(column.values, column.labels is not None) for column in data.columns]
    is_clock = _keeps_moving if wandering >= _WANDERING_BESIDE_A_CLOCK else _is_counter
    keys = [(values, text) for values, text in keys if text or not is_clock(values)]
    starts = np.arange(len(data.y)) == 0
    # Each key that is found divides the blocks further, until none is left or the target is one.
    while is_clock(data.y) or not _is_sorted(data.y, starts):
        key = next((values for values, text in keys if _is_key(values, text, starts)), None)
        if key is None:
            return starts.cumsum() - 1
        starts[1:] |= _changes(key)
    return None


def possible_series(data: Dataset, blocks: Array) -> Iterator[tuple[Array, Array]]:
    """Orders of the table's rows, each with its blocks, in which neighbours may be a series.

    The first is the table's own. The others take the levels of a text column one at a time, as the
    series of several shops may take turns.
    """
    yield np.arange(len(blocks)), blocks
    for column in data.columns:
        if not column.ordered:
            order = np.lexsort((column.values, blocks))
            changes = _changes(column.values[order]) | _changes(blocks)
            yield order, np.append(0, changes.cumsum())


def follow_neighbours(errors: Array, blocks: Array) -> bool:
    """Whether each error is clearly correlated with the next one in its block.

    The errors are in the order to be tested, with NaN for rows that have none. Their ranks are
    used, so that two outliers side by side prove nothing.
    """
    known = np.isfinite(errors)
    ranks = np.full(len(errors), np.nan)
    ranks[known] = _ranks(errors[known])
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


def _keeps_moving(values: Array) -> bool:
    """Whether the whole column is sorted, and nearly every row differs from the row before."""
    return _is_sorted(values, np.arange(len(values)) == 0) and _changes(values).mean() > _TICKING


def _ranks(values: Array) -> Array:
    """For each value, the number of values under it."""
    return np.searchsorted(np.sort(values), values)


def _nearly_sorted(values: Array) -> bool:
    """Whether sorting, up or down, would move the values by less than a stride on average."""
    places = np.arange(len(values))
    moves = [np.abs(key.argsort(kind="stable") - places).mean() for key in (values, -values)]
    return bool(min(moves) < _STRIDE)


def _wanders(values: Array) -> bool:
    """Whether neighbours are more alike than a smooth trend explains, as in a random walk."""
    values = values[np.isfinite(values)]
    if len(values) <= 2 * _STRIDE or _keeps_moving(values) or _nearly_sorted(values):
        return False
    middle = np.arange(_STRIDE, len(values) - _STRIDE)
    near = np.abs(values[middle - 1] - 2 * values[middle] + values[middle + 1])
    far = np.abs(values[middle - _STRIDE] - 2 * values[middle] + values[middle + _STRIDE])
    lead = np.sign(far - near).mean()
    return bool(lead > max(_LEAST_WANDERING, _SIGNIFICANT / np.sqrt(len(middle))))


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
