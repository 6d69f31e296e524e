"""The table as the learners see it: shuffled, with a target of mean 0 and variance 1, and cut into folds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.data.cleaning import MIN_ROWS
from rdbounds.distilling.columns import Dataset
from rdbounds.learners.smoother import Basis

FOLDS = 5
#: Small tables are shuffled again until about this many rows have been held out, and large ones stop at the second.
_FEW_HELD_OUT, _ENOUGH_HELD_OUT = 900, 40_000
_MOST_REPEATS = 4
_MANY_COEFFICIENTS = 400


class Fold(NamedTuple):
    train: Array
    test: Array


@dataclass(frozen=True)
class Rows:
    """Row i is row `source[i]` of the table. The user's target is `centre + scale * y`."""

    X: Array
    y: Array
    source: Array
    centre: float
    scale: float
    unordered: Array
    binary: bool
    basis: Basis
    seed: int

    @staticmethod
    def of(data: Dataset, seed: int) -> "Rows":
        source = np.random.default_rng(seed).permutation(_originals(data))
        X, y = np.array([column.values[source] for column in data.columns]).T, data.y[source]
        centre, scale = float(y.mean()), float(y.std())
        unordered = np.array([not column.ordered for column in data.columns])
        basis = Basis(X, np.flatnonzero(unordered).tolist())
        return Rows(X, (y - centre) / scale, source, centre, scale, unordered, data.binary, basis, seed)

    @property
    def n(self) -> int:
        """The rows that a learner trains on in each fold."""
        return (FOLDS - 1) * len(self.y) // FOLDS

    def folds(self) -> list[Fold]:
        size, rng = len(self.y), np.random.default_rng([self.seed, 1])
        most = _MOST_REPEATS if len(self.basis.groups) < _MANY_COEFFICIENTS else 1
        repeats = np.clip(round(_FEW_HELD_OUT / size), 1, most)
        orders, part = [np.arange(size), *(rng.permutation(size) for _ in range(1, repeats))], np.arange(size) % FOLDS
        held_out = range(min(FOLDS, math.ceil(FOLDS * _ENOUGH_HELD_OUT / size)))
        return [Fold(order[part != k], order[part == k]) for order in orders for k in held_out]


def _originals(data: Dataset) -> Array:
    """The rows, less exact copies if there are many that chance cannot explain: a copy would be tested on itself."""
    every, rng = np.arange(len(data.y)), np.random.default_rng(0)
    key, levels = np.zeros(len(every), dtype=np.uint64), []
    for column in data.columns:
        distinct, codes = np.unique(column.values, return_inverse=True)
        if len(distinct) > 0.95 * len(every):
            return every
        key += rng.integers(2**64, size=len(distinct), dtype=np.uint64)[codes]
        levels.append(len(distinct))
    _, first, group, counts = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    # Features with few values repeat by chance. Then the target differs between the repeats, unless it has no noise.
    fine = max(levels) > 100 or (max(levels) > 10 and np.log(levels).sum() > math.log(1000 * len(first)))
    same = data.y == data.y[first][group]
    copies = same.sum() - len(first)
    spread = ((data.y - data.y[first][group]) ** 2).sum() / max(len(every) - len(first), 1)
    if not fine or len(first) < MIN_ROWS or copies < 0.05 * len(every) or spread > 0.04 * data.y.var():
        return every
    return np.union1d(first, every[~same])
