"""A small tree that copies a teacher's predictions, on the table's rows and on others like them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, checks
from rdbounds.distilling.contest import Contest, Teacher, judging
from rdbounds.distilling.export import Cuts, exported
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.rows import Fold, Rows
from rdbounds.distilling.synthetic import more_rows
from rdbounds.distilling.training import Training
from rdbounds.learners.cart import MIN_LEAF, Cart
from rdbounds.learners.scoring import standard_error
from rdbounds.trees import EVERY_VALUE, Search, Tree

LEAVES, MAX_LEAVES = 32, 1024
#: The sizes among which `leaves="auto"` chooses.
AUTO_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
_MOST_FEATURES = 24
_BINS = 64
#: The search sees no more of a large table than this many times the least leaf.
_ROWS_PER_LEAST_ROW = 6000
#: The splits tried at each node, times rows times features^1.5, stay under this. The power keeps wide tables quick.
_EFFORT = 7_500_000
#: A leaf must gain this share of σ²/n, which is about the least that n rows could show.
_WORTH = 0.05


class Recipe(NamedTuple):
    """At most this many `leaves`, each with `min_leaf` real rows. With None, cross-validation chooses how many."""

    leaves: int | None = LEAVES
    min_leaf: int = MIN_LEAF

    @staticmethod
    def checked(argument: str, leaves: Any, min_samples_leaf: Any) -> "Recipe":
        if isinstance(leaves, str) and leaves != "auto":
            raise InputError(argument, f"must be a whole number or 'auto'; got {leaves!r}")
        most = None if leaves == "auto" else checks.whole(argument, leaves, 1, MAX_LEAVES)
        return Recipe(most, checks.whole("min_samples_leaf", min_samples_leaf))


def final_training(rows: Rows, contest: Contest | None = None) -> Training:
    """All the rows, unless the table is so large that one fold was enough, whose models then serve."""
    return (
        contest.trainings[0]
        if contest and len(rows.folds()) == 1
        else Training(rows, np.arange(len(rows.y)))
    )


def _smallest_good_size(
    training: Training, teacher: Teacher | None, noise: float | None, recipe: Recipe
) -> int:
    """The smallest size within one standard error of the best, on folds of the training rows alone."""
    rows, index = training.rows, training.index
    if len(index) < 2 * recipe.min_leaf:
        return 1
    folds = [Fold(index[train], index[test]) for train, test in rows.inner(index, 3)]
    folds = folds if rows.dependent else judging(folds)
    found = []
    for train, test in folds:
        tree = Distilled(
            Training(rows, train), teacher, noise, recipe._replace(leaves=LEAVES), tries=4
        )
        found.append(list(tree.predict(rows.X[test], AUTO_SIZES)))
    errors = list(map(HeldOut(rows, folds).squared, zip(*found, strict=True)))
    best = min(errors, key=np.mean)
    limit = best.mean() + (standard_error(best) if len(best) > 1 else 0)
    return next(
        size for size, error in zip(AUTO_SIZES, errors, strict=True) if error.mean() <= limit
    )


class Distilled:
    """The best tree found for the teacher's values, in a fold or on all the rows. With no teacher, for the target's.

    `noise` is about the teacher's squared error on new rows. If it is unknown, that on the training rows serves.
    """

    def __init__(
        self,
        training: Training,
        teacher: Teacher | None,
        noise: float | None,
        recipe: Recipe,
        tries: int = 24,
    ) -> None:
        self.rows, real = training.rows, len(training.y)
        self.leaves = recipe.leaves or _smallest_good_size(training, teacher, noise, recipe)
        most_real = _ROWS_PER_LEAST_ROW * max(recipe.min_leaf, MIN_LEAF)
        size = max(np.clip(3 * real, 5000, 8000), min(real, most_real), 40 * self.leaves)
        X, weights = more_rows(training, size if teacher else real)
        target = (
            teacher(training)(X).clip(training.y.min(), training.y.max()) if teacher else training.y
        )
        self.seen = training.index[:size]
        noise = float(np.mean((target[:real] - training.y[:size]) ** 2)) if noise is None else noise
        self.cuts = self._choose_cuts(
            training, X, Cart(training.coder(X), target, self.rows.seed, 3, weights=weights)
        )
        unordered, least = (
            self.rows.unordered[[cuts.feature for cuts in self.cuts]],
            _WORTH * noise / real,
        )
        bins = np.column_stack([cuts.bins(X[:, cuts.feature]) for cuts in self.cuts])
        self.search = Search(
            bins, target, unordered, least, weights=weights, real=real, min_leaf=recipe.min_leaf
        )
        # A model from few rows is too rough for a longer search to pay.
        tries = int(np.clip(min(real / 250, _EFFORT / len(X) / len(self.cuts) ** 1.5), 4, tries))
        self.nodes = self.search.best(self.leaves, tries)

    def _choose_cuts(self, training: Training, X: Array, deep: Cart) -> list[Cuts]:
        """The features that a deep tree finds most useful, in bins that keep its strongest cuts."""
        feature, gains = deep.fitted.tree_.feature, deep.gains.clip(0)
        worth = np.bincount(feature.clip(0), gains, X.shape[1])
        # A feature whose splits all together gain less than one of the weaker splits needed cannot earn a place.
        useful = (worth >= np.sort(gains)[-4 * self.leaves :][0]).sum()
        columns = []
        for j in np.argsort(-worth, kind="stable")[: np.clip(useful, 2, _MOST_FEATURES)]:
            count = int(np.clip(8 * self.leaves * worth[j] / (worth.sum() or 1), _BINS, 4 * _BINS))
            splits = np.flatnonzero(feature == j)
            strongest = deep.fitted.tree_.threshold[
                splits[np.argsort(-gains[splits])[: count // 4]]
            ]
            knots, ranks, gaps = training.coder.knots[j], training.coder.ranks[j], np.isnan(X[:, j])
            if self.rows.unordered[j]:
                edges = np.arange(knots[-1]) + 0.5
            else:
                edges = _edges(X[~gaps, j], np.interp(strongest, ranks, knots), count)
            columns.append(Cuts(j, np.append(edges, [EVERY_VALUE] * int(gaps.any())), False))
            columns += [Cuts(j, np.append(-EVERY_VALUE, edges), True)] * int(gaps.any())
        return columns

    def predict(self, X: Array, sizes: Sequence[int]) -> Iterator[Array]:
        """Predictions of the tree, and at the other sizes of a quickly found one."""
        rows, others = self.rows, self.search.resized(self.nodes, sizes)
        for size, other in zip(sizes, others, strict=True):
            nodes = self.nodes if size == self.leaves else other
            tree = exported(rows, self.cuts, nodes, self.search.values(nodes), self.seen)
            yield (
                tree.leaf_values("the tree")[tree.route(X[:, list(tree.features)])] - rows.centre
            ) / rows.scale

    def tree(self, names: Sequence[str] = ()) -> Tree:
        """The tree for users, with the evidence of all the rows. Its features are numbered as in `names`."""
        return exported(
            self.rows, self.cuts, self.nodes, self.search.values(self.nodes), None, names
        )


def _edges(x: Array, wanted: Array, count: int) -> Array:
    """At most `count` − 1 cuts between the values: those `wanted`, and others spread over the bulk and the tails."""
    values, counts = np.unique(x, return_counts=True)
    above = np.arange(1, len(values))
    if len(values) > count:
        progress = 3 * np.cumsum(counts) / len(x) + (values - values[0]) / np.ptp(values)
        spread = np.searchsorted(
            progress, np.linspace(progress[0], progress[-1], count - len(wanted))
        )[1:]
        above = np.union1d(spread, np.searchsorted(values, wanted, "right"))
        above = np.unique(above.clip(1, len(values) - 1))
    middle = (values[above - 1] + values[above]) / 2
    return np.where(middle < values[above], middle, values[above - 1])
