"""The table as the learners see it: shuffled, with a target of mean 0 and variance 1."""

import math
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.folds import FOLDS, Fold, dealt_folds, first_folds, folds_in_time
from rdbounds.learners.smoother import Basis

MIN_ROWS = 30
#: A small table is shuffled and cut again until about this many rows have been tested.
_FEW_HELD_OUT = 900
_MOST_REPEATS = 4
#: A table whose additive model has this many coefficients is too costly to cut again.
_MANY_COEFFICIENTS = 400
#: A large table gets no further folds once this many rows have been tested.
_ENOUGH_HELD_OUT = 40_000
#: The least rows to train on, in a fold and in a fold of a fold.
_LEAST_TRAINING = 20
_LEAST_INNER_TRAINING = 8


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a table in random order. Row i is row `source[i]` of `data`."""

    data: Dataset
    seed: int
    source: Array
    X: Array
    #: The user's target is `centre + scale * y`.
    y: Array
    centre: float
    scale: float
    #: Whether each column holds levels that have no order.
    unordered: Array
    #: The functions of the columns that the additive model combines.
    basis: Basis
    #: Each row's weight, of mean 1, its subject and its time. Each is None where rows have none.
    weight: Array | None
    group: Array | None
    time: Array | None

    @staticmethod
    def of(data: Dataset, seed: int) -> "Rows":
        """Shuffle a table's rows, and scale its target and its weights."""
        source = np.random.default_rng(seed).permutation(len(data.y))
        X = np.array([column.values[source] for column in data.columns]).T
        y = data.y[source]
        roles = {role: values[source] for role, values in data.by_role.items()}
        weight = _relative(roles.pop("weight", None))
        centre = float(np.clip(np.average(y, weights=weight), y.min(), y.max()))
        scale = math.sqrt(np.average((y - centre) ** 2, weights=weight)) or 1.0
        unordered = np.array([not column.ordered for column in data.columns])
        return Rows(
            data=data,
            seed=seed,
            source=source,
            X=X,
            y=(y - centre) / scale,
            centre=centre,
            scale=scale,
            unordered=unordered,
            basis=Basis(X, np.flatnonzero(unordered).tolist()),
            weight=weight,
            group=roles.get("group") if roles else _groups_of_copies(X, y),
            time=roles.get("time"),
        )

    @property
    def dependent(self) -> bool:
        """Whether the rows have subjects or times, and so are not independent."""
        return self.group is not None or self.time is not None

    @property
    def units(self) -> Array:
        """Each row's subject, numbered from 0. Without subjects, each row is its own."""
        if self.group is None:
            return np.arange(len(self.y))
        return np.unique(self.group, return_inverse=True)[1]

    def weights(self, index: Array | slice) -> Array | None:
        return None if self.weight is None else self.weight[index]

    def gram(self, index: Array) -> Array:
        """The weighted cross-products of the basis and the target, on these rows."""
        return self.basis.gram(self.X[index], self.y[index], self.weights(index))

    def folds(self) -> list[Fold]:
        """The folds on which everything is scored.

        The first five test each row at most once, unless the rows have times.
        """
        orders = self._orders()
        folds = [fold.among(order) for order in orders for fold in self._cut(order, FOLDS)]
        folds = [fold for fold in folds if len(fold.train) >= _LEAST_TRAINING]
        self._check_enough(len(folds), wanted=FOLDS * len(orders))
        return folds if self.dependent else first_folds(folds, _ENOUGH_HELD_OUT)

    def inner(self, index: Array, count: int, *, in_time: bool = True) -> list[Fold]:
        """Folds of these rows, as positions among them.

        Where the subjects or the times are too few, single rows are dealt out.
        """
        folds = self._cut(index, count, in_time=in_time)
        folds = [fold for fold in folds if len(fold.train) >= _LEAST_INNER_TRAINING]
        return folds or dealt_folds(np.arange(len(index)), count)

    def _orders(self) -> list[Array]:
        """The rows in their own order and, for a small table, in a few other orders."""
        every = np.arange(len(self.y))
        if self.time is not None or len(self.basis.groups) >= _MANY_COEFFICIENTS:
            return [every]
        repeats = np.clip(round(_FEW_HELD_OUT / len(every)), 1, _MOST_REPEATS)
        rng = np.random.default_rng([self.seed, 1])
        return [every, *(rng.permutation(every) for _ in range(1, repeats))]

    def _cut(self, index: Array, count: int, *, in_time: bool = True) -> list[Fold]:
        """Folds of these rows that keep each subject together, and that follow any time."""
        subjects = None if self.group is None else _by_first_appearance(self.group[index])
        if self.time is not None and in_time:
            return folds_in_time(self.time[index], subjects, count)
        return dealt_folds(np.arange(len(index)) if subjects is None else subjects, count)

    def _check_enough(self, folds: int, wanted: int) -> None:
        """Refuse subjects or times that leave too few usable folds."""
        if self.group is not None:
            subjects = self.units.max() + 1
            if subjects < FOLDS or (self.time is None and folds < wanted):
                raise InputError(
                    "group",
                    f"must have at least {FOLDS} groups, and leave {_LEAST_TRAINING} rows when a "
                    f"fifth of them is held out; got {subjects} in {len(self.y)} rows",
                )
        if self.time is not None and folds < 2:
            raise InputError(
                "time",
                f"must leave at least two times to test on, with {_LEAST_TRAINING} rows before "
                f"each; got {len(np.unique(self.time))} in {len(self.y)} rows",
            )


def _relative(weights: Array | None) -> Array | None:
    """The weights over their mean, or None if they are all equal."""
    if weights is None or weights.min() == weights.max():
        return None
    weights = weights / weights.max()
    return weights / weights.mean()


def _by_first_appearance(groups: Array) -> Array:
    """Number the groups as they first appear, so that shuffling the rows shuffles the groups."""
    _, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers]


def _groups_of_copies(X: Array, y: Array) -> Array | None:
    """Groups of rows that are exact copies, if there are many that chance cannot explain.

    A row must not be tested on a model that was trained on its copy.
    """
    rng = np.random.default_rng(0)
    hashes = np.zeros(len(y), dtype=np.uint64)
    value_counts = []
    for column in X.T:
        distinct, codes = np.unique(column, return_inverse=True)
        if len(distinct) > 0.95 * len(y):
            return None
        hashes += rng.integers(2**64, size=len(distinct), dtype=np.uint64)[codes]
        value_counts.append(len(distinct))
    _, firsts, group = np.unique(hashes, return_index=True, return_inverse=True)

    # Columns with few values repeat by chance.
    many_combinations = np.log(value_counts).sum() > math.log(1000 * len(firsts))
    finely_measured = max(value_counts) > 100 or (max(value_counts) > 10 and many_combinations)
    if not finely_measured or len(firsts) < MIN_ROWS:
        return None

    # Between rows that repeat by chance the target differs, unless it has no noise.
    differences = y - y[firsts][group]
    copies = (differences == 0).sum() - len(firsts)
    spread = (differences**2).sum() / max(len(y) - len(firsts), 1)
    if copies >= 0.05 * len(y) and spread <= 0.04 * y.var():
        return group
    return None
