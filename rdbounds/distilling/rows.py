"""The table as the learners see it: shuffled, with a target of mean 0 and variance 1, and cut into folds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.distilling.columns import Dataset
from rdbounds.learners.scoring import EXACT
from rdbounds.learners.smoother import Basis

FOLDS = 5
MIN_ROWS = 30
#: Small tables are shuffled again until about this many rows have been held out, and large ones stop at the second.
_FEW_HELD_OUT, _ENOUGH_HELD_OUT = 900, 40_000
_MOST_REPEATS = 4
_MANY_COEFFICIENTS = 400
#: The least rows to train on, in a fold and in a fold of a fold.
_LEAST_TRAINING, _LEAST_INNER = 20, 8
#: In time, the folds train on the rows up to these shares, and each tests on the next quarter of all the rows.
_LAST_ORIGIN, _FIRST_ORIGIN, _HORIZON = 0.75, 0.35, 0.25


class Fold(NamedTuple):
    train: Array
    test: Array


class Rows:
    """Row i is row `source[i]` of the table. The user's target is `centre + scale * y`.

    Each row has a `weight`, of mean 1; a subject in `group`; and a `time`. Each is None where the rows are alike in it.
    """

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data, self.seed = data, seed
        self.source = source = np.random.default_rng(seed).permutation(len(data.y))
        self.X, y = np.array([column.values[source] for column in data.columns]).T, data.y[source]
        given = {role: values[source] for role, values in data.by_role.items()}
        if (weight := given.pop("weight", None)) is not None:
            weight = weight / weight.max()
            weight = weight / weight.mean() if weight.min() < 1 else None
        self.weight = weight
        self.centre = float(np.clip(np.average(y, weights=weight), y.min(), y.max()))
        self.scale = math.sqrt(np.average((y - self.centre) ** 2, weights=weight)) or 1.0
        self.y = (y - self.centre) / self.scale
        self.unordered = np.array([not column.ordered for column in data.columns])
        self.basis = Basis(self.X, np.flatnonzero(self.unordered).tolist())
        self.group, self.time = (
            given.get("group") if given else _copies(self.X, y),
            given.get("time"),
        )

    @property
    def dependent(self) -> bool:
        return self.group is not None or self.time is not None

    @property
    def units(self) -> Array:
        """Each row's subject, numbered from 0."""
        return (
            np.arange(len(self.y))
            if self.group is None
            else np.unique(self.group, return_inverse=True)[1]
        )

    def weights(self, index: Array | slice) -> Array | None:
        return None if self.weight is None else self.weight[index]

    def gram(self, index: Array) -> Array:
        return self.basis.gram(self.X[index], self.y[index], self.weights(index))

    def folds(self) -> list[Fold]:
        """The folds on which everything is scored. The first five test each row at most once, unless in time."""
        every, rng = np.arange(len(self.y)), np.random.default_rng([self.seed, 1])
        most = (
            _MOST_REPEATS
            if len(self.basis.groups) < _MANY_COEFFICIENTS and self.time is None
            else 1
        )
        repeats = np.clip(round(_FEW_HELD_OUT / len(every)), 1, most)
        orders = [every, *(rng.permutation(every) for _ in range(1, repeats))]
        folds = [
            Fold(order[train], order[test])
            for order in orders
            for train, test in self._cut(order, FOLDS)
        ]
        folds = [fold for fold in folds if len(fold.train) >= _LEAST_TRAINING]
        if self.group is not None and (
            self.units.max() < FOLDS - 1 or (self.time is None and len(folds) < FOLDS * len(orders))
        ):
            wanted = f"at least {FOLDS} groups, and leave {_LEAST_TRAINING} rows when a fifth of them is held out"
            raise InputError(
                "group", f"must have {wanted}; got {self.units.max() + 1} in {len(every)} rows"
            )
        if self.time is not None and len(folds) < 2:
            wanted = f"at least two times to test on, with {_LEAST_TRAINING} rows before each"
            raise InputError(
                "time", f"must leave {wanted}; got {len(np.unique(self.time))} in {len(every)} rows"
            )
        return folds if self.dependent else first(folds, _ENOUGH_HELD_OUT)

    def inner(self, index: Array, count: int, *, in_time: bool = True) -> list[Fold]:
        """Folds of these rows, as positions among them. Where the groups or times are too few, rows are dealt out."""
        folds = [
            fold for fold in self._cut(index, count, in_time) if len(fold.train) >= _LEAST_INNER
        ]
        return folds or _dealt(np.arange(len(index)), count)

    def _cut(self, index: Array, count: int, in_time: bool = True) -> list[Fold]:
        """With both groups and times, a fold tests the later rows of subjects that it did not train on."""
        units = np.arange(len(index))
        if self.group is not None:
            # In the order in which they first appear, so that shuffling the rows shuffles the groups.
            _, firsts, units = np.unique(self.group[index], return_index=True, return_inverse=True)
            units = firsts.argsort().argsort()[units]
        if self.time is None or not in_time:
            return _dealt(units, count)
        time, folds = self.time[index], []
        ordered = np.sort(time)
        starts = ordered[(np.linspace(_LAST_ORIGIN, _FIRST_ORIGIN, count) * len(time)).astype(int)]
        for k, start in enumerate(dict.fromkeys(starts.tolist())):
            end = ordered[
                min(ordered.searchsorted(start) + int(_HORIZON * len(time)), len(time) - 1)
            ]
            train, test = time < start, (start <= time) & (time <= end)
            if self.group is not None:
                held = np.isin(units, np.unique(units[test])[k % count :: count])
                train, test = train & ~held, test & held
            folds.append(Fold(np.flatnonzero(train), np.flatnonzero(test)))
        return [fold for fold in folds if len(fold.test)]


def first(folds: Sequence[Fold], rows: int) -> list[Fold]:
    """The first folds, until they have tested this many rows."""
    return list(
        folds[: 1 + int(np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), rows))]
    )


def _dealt(units: Array, count: int) -> list[Fold]:
    part = units % count
    return [Fold(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in np.unique(part)]


class HeldOut:
    """Turns a number for each row that the folds test into one for each independent unit: a row, a subject or a fold.

    The units' plain mean is the rows' weighted mean, and their standard error is that mean's.
    """

    def __init__(self, rows: Rows, folds: Sequence[Fold]) -> None:
        self.tested = np.concatenate([fold.test for fold in folds])
        units = rows.units[self.tested]
        if rows.time is not None:
            units = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        self.units, self.truth = np.unique(units, return_inverse=True)[1], rows.y[self.tested]
        self.weights = np.ones(len(units)) if rows.weight is None else rows.weight[self.tested]

    def by_unit(self, parts: Sequence[Array]) -> Array:
        values = np.concatenate(parts)
        mean = np.average(values, weights=self.weights)
        totals = np.bincount(self.units, self.weights * (values - mean))
        return mean + totals * len(totals) / self.weights.sum()

    def squared(self, predictions: Sequence[Array]) -> Array:
        errors = self.by_unit([(np.concatenate(predictions) - self.truth) ** 2])
        return errors * (errors.mean() > EXACT)


def _copies(X: Array, y: Array) -> Array | None:
    """Groups of exact copies, if there are many that chance cannot explain: a copy must not be tested on itself."""
    rng, key, levels = np.random.default_rng(0), np.zeros(len(y), dtype=np.uint64), []
    for x in X.T:
        distinct, codes = np.unique(x, return_inverse=True)
        if len(distinct) > 0.95 * len(y):
            return None
        key += rng.integers(2**64, size=len(distinct), dtype=np.uint64)[codes]
        levels.append(len(distinct))
    _, firsts, group = np.unique(key, return_index=True, return_inverse=True)
    # Features with few values repeat by chance. Then the target differs between the repeats, unless it has no noise.
    fine = max(levels) > 100 or (
        max(levels) > 10 and np.log(levels).sum() > math.log(1000 * len(firsts))
    )
    copies = (y == y[firsts][group]).sum() - len(firsts)
    spread = ((y - y[firsts][group]) ** 2).sum() / max(len(y) - len(firsts), 1)
    return (
        group
        if fine and len(firsts) >= MIN_ROWS and copies >= 0.05 * len(y) and spread <= 0.04 * y.var()
        else None
    )
