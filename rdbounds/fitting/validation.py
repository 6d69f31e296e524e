"""Held-out errors of the models and the trees that `fit` compares, all on the same rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.distilling import (
    ADDITIVE,
    FOLDS,
    Contest,
    Distilled,
    Fold,
    HeldOut,
    Recipe,
    Rows,
    Training,
    teachers,
)
from rdbounds.distilling.synthetic import more_rows
from rdbounds.learners.cart import Cart
from rdbounds.risk import Question

#: The multiples of n at which the best honest tree is bracketed.
GROWTH = (1, 2, 10)
_MOST_ROWS = 200_000


class Validation(Contest):
    """The models' held-out errors. The one with the least is the `reference`, and its errors are the `noise`."""

    def __init__(self, rows: Rows, folds: Sequence[Fold]) -> None:
        super().__init__(rows, folds, (*teachers(rows), "honest_cart"))
        #: The rows that a learner trains on in a fold.
        self.n, self.held_out = (
            sum(len(fold.train) for fold in folds) // len(folds),
            HeldOut(rows, folds),
        )
        #: Squared errors, unit by unit.
        self.errors = {
            name: self.held_out.squared(found) for name, found in self.predictions.items()
        }
        self.reference = min(self.errors, key=lambda name: self.errors[name].mean())
        self.noise = self.errors[self.reference]
        #: The errors of the best model that is additive, and of the best that is not.
        self.additive = min((self.errors[name] for name in ADDITIVE), key=np.mean)
        self.flexible = min(
            (errors for name, errors in self.errors.items() if name not in ADDITIVE), key=np.mean
        )
        #: The variance of the reference's part that is not additive.
        self.interactions = float(self.additive.mean() - self.noise.mean())

    def leaves(self, name: str) -> int:
        """The most leaves of this tree that the held-out rows reached in any fold."""
        return max(len(np.unique(values)) for values in self.predictions[name])

    def fitted(self, final: Training) -> tuple[Array, Array | None]:
        """The reference's values and their weights. Dependent rows are held out, as new ones will be unlike the old."""
        rows, index = self.rows, final.index[:_MOST_ROWS]
        if not rows.dependent:
            return final.predict(self.reference, rows.X[index]), rows.weights(index)
        values = np.concatenate(
            self.predictions[self.reference][: FOLDS if rows.time is None else 1]
        )
        return values, rows.weights(self.held_out.tested[: len(values)])


class Trees:
    """The trees' errors, unit by unit. Each fold chooses its own teacher and, if the recipe leaves it open, its size.

    `own` holds those of the recipe's tree, and `cart` and `distilled` those at each number of leaves. `excess` is the
    honest ceiling's excess risk at each multiple of n, and `halved` the reference's squared error from half the rows.
    """

    def __init__(
        self,
        found: Validation,
        final: Distilled,
        recipe: Recipe,
        question: Question,
        sizes: Sequence[int],
    ) -> None:
        rows, reference, held_out = found.rows, found.reference, found.held_out
        cart, distilled, excess = (defaultdict[int, list[Array]](list) for _ in range(3))
        own, halved = [], []
        for k, fold in enumerate(tracked(found.folds, "Growing trees")):
            training, X = found.trainings.pop(0), rows.X[fold.test]
            small = (
                Distilled(training, *found.teacher(fold.train), recipe)
                if len(found.folds) > 1
                else final
            )
            *copies, chosen = small.predict(X, [*sizes, small.leaves])
            coded, grown = training.coder(X), training.grown
            leaf = grown.fitted.apply(coded)
            for size, means, copy in zip(sizes, grown.at_sizes(sizes), copies, strict=True):
                cart[size].append(means[leaf])
                distilled[size].append(copy)
            own.append(chosen)
            halved.append(training.halves[0].predict(reference, X))
            if not rows.dependent:
                tree, values = _noise_free(training, reference), found.predictions[reference][k]
                for times in GROWTH:
                    excess[times].append(
                        excess_on_rows(tree, replace(question, n=times * question.n), coded, values)
                    )
        self.own, self.halved = held_out.squared(own), held_out.squared(halved)
        self.cart, self.distilled = (
            {k: held_out.squared(v) for k, v in kind.items()} for kind in (cart, distilled)
        )
        # What it costs to average dependent rows can only be measured, so there the ceiling is honest CART itself.
        measured = found.errors["honest_cart"] - found.noise
        self.excess = {
            times: held_out.by_unit(excess[times]) if excess else measured for times in GROWTH
        }


def _noise_free(training: Training, reference: str) -> Cart:
    """A deep tree for the reference's values, on the training rows and new ones."""
    real = len(training.y)
    X, weights = more_rows(
        training, max(int(np.clip(20 * real, 6000, 24_000)), min(real, _MOST_ROWS))
    )
    return Cart(
        training.coder(X),
        training.predict(reference, X),
        training.rows.seed,
        min_leaf=3,
        weights=weights,
    )


def excess_on_rows(tree: Cart, question: Question, X: Array, values: Array) -> Array:
    """Row by row, the excess risk of the best pruning of a tree grown on f's noise-free values.

    The cost of averaging n noisy samples is exact for the growing rows. The bias is taken on X, where f has `values`.
    """
    mass, variance = tree.count / tree.count[0], np.maximum(tree.error / tree.count, 0)
    splits = np.flatnonzero(tree.left >= 0)
    children = np.array([tree.left[splits], tree.right[splits]])
    gap, as_split = tree.mean[children[0]] - tree.mean[children[1]], np.zeros(len(mass))
    as_split[splits] = question.split_cost(
        mass[splits], mass[children] / mass[splits], gap, variance[children]
    )
    as_leaf = question.leaf_cost(mass, tree.mean**2, variance)
    kept, risk = tree.cheapest(np.arange(len(mass)), mass * as_leaf, mass * as_split)
    leaves = np.unique(kept[tree.left < 0])
    return (tree.predict(tree.mean[kept], X) - values) ** 2 + max(
        risk - mass[leaves] @ variance[leaves], 0
    )
