"""Ways to part rows into those that train a model and those that test it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array

FOLDS = 5
#: In time, the folds train on the rows up to shares between these two.
_FIRST_ORIGIN = 0.35
_LAST_ORIGIN = 0.75
#: Each fold in time tests on this share of all the rows.
_HORIZON = 0.25
#: A choice between models is made on the first folds, until they have tested this many rows.
_ENOUGH_TO_JUDGE = 2000


class Fold(NamedTuple):
    """The positions of the rows to train on, and of those to test on."""

    train: Array
    test: Array

    def among(self, index: Array) -> "Fold":
        """The same fold as positions in the table, given that its own are within `index`."""
        return Fold(index[self.train], index[self.test])


def dealt_folds(units: Array, count: int) -> list[Fold]:
    """Deal numbered units out like cards, so that all the rows of a unit are tested together."""
    hand = units % count
    return [Fold(np.flatnonzero(hand != k), np.flatnonzero(hand == k)) for k in np.unique(hand)]


def folds_in_time(time: Array, subjects: Array | None, count: int) -> list[Fold]:
    """Folds that test only on rows later than those they train on. The latest comes first.

    With `subjects`, a fold tests the later rows of subjects that it did not train on.
    """
    ordered = np.sort(time)
    origins = np.linspace(_LAST_ORIGIN, _FIRST_ORIGIN, count)
    starts = ordered[(origins * len(time)).astype(int)]
    folds = []
    for k, start in enumerate(dict.fromkeys(starts.tolist())):
        last = min(ordered.searchsorted(start) + int(_HORIZON * len(time)), len(time) - 1)
        train = time < start
        test = (start <= time) & (time <= ordered[last])
        if subjects is not None:
            held = np.isin(subjects, np.unique(subjects[test])[k % count :: count])
            train &= ~held
            test &= held
        if test.any():
            folds.append(Fold(np.flatnonzero(train), np.flatnonzero(test)))
    return folds


def first_folds(folds: Sequence[Fold], rows: int) -> list[Fold]:
    """The first folds, until they have tested this many rows."""
    tested = np.cumsum([len(fold.test) for fold in folds])
    return list(folds[: 1 + int(np.searchsorted(tested, rows))])


def judging(folds: Sequence[Fold]) -> list[Fold]:
    """The few folds that are enough to choose between models."""
    return first_folds(folds[:FOLDS], _ENOUGH_TO_JUDGE)
