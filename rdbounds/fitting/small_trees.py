"""The held-out predictions of the returned tree and of CART, at several numbers of leaves.

`models` holds the folds, each with its training rows and its fitted models. `choice` is the tree
that was chosen on all the rows, with its *lesson*, which is what it was fitted to: an average of
the models, or the target itself.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rdbounds._core import Array, tracked
from rdbounds.distilling import Choice, HeldOut, Limits, Training, distil, lesson_in_fold
from rdbounds.fitting.dependence import Dependence
from rdbounds.fitting.result import Doubt
from rdbounds.fitting.validation import Validation
from rdbounds.learners.cart import Cart


@dataclass(frozen=True, eq=False)
class SmallTrees:
    """Predictions, with an array for each fold."""

    #: Those of the tree that the user asked for.
    returned: Sequence[Array]
    #: By the most leaves, those of a tree that is made in the same way, and of CART.
    distilled: Mapping[int, Sequence[Array]]
    cart: Mapping[int, Sequence[Array]]


def cross_validate_trees(
    models: Validation, choice: Choice, limits: Limits, sizes: Sequence[int]
) -> SmallTrees:
    """Make the tree afresh in each fold, which chooses its own teacher and any size left open.

    With only one fold, the chosen tree is that fold's.
    """
    returned = []
    distilled: dict[int, list[Array]] = {size: [] for size in sizes}
    cart: dict[int, list[Array]] = {size: [] for size in sizes}
    for k in tracked(range(len(models.folds)), "Growing trees"):
        fold = models.folds[k]
        training = models.trainings[k]
        tree = choice.tree
        if len(models.folds) > 1:
            tree = distil(training, lesson_in_fold(models, choice.duel, fold.train), limits)
        X = models.rows.X[fold.test]
        returned.append(tree.predict(X))
        for size, predictions in zip(sizes, tree.predict_at_sizes(X, sizes), strict=True):
            distilled[size].append(predictions)
        greedy = _cart_within(training, limits)
        leaf = greedy.fitted.apply(training.coder(X))
        for size, means in zip(sizes, greedy.at_sizes(sizes), strict=True):
            cart[size].append(means[leaf])
    return SmallTrees(returned, distilled, cart)


def _cart_within(training: Training, limits: Limits) -> Cart:
    """CART, held to the same depth as the returned tree."""
    if limits.depth is None:
        return training.grown
    seed = training.rows.seed
    return Cart(training.coded, training.y, seed, weights=training.weights, max_depth=limits.depth)


def error_despite(
    dependence: Dependence, models: Validation, choice: Choice, limits: Limits
) -> Doubt:
    """The error of a tree made like the returned one, on rows that are held out properly."""
    rows = models.rows
    limits = replace(limits, leaves=choice.tree.leaves)
    predictions = []
    for train, test in tracked(dependence.folds, "Holding out related rows"):
        tree = distil(Training(rows, train), choice.lesson, limits)
        predictions.append(tree.predict(rows.X[test]))
    held_out = HeldOut(rows, dependence.folds)
    mse = float(held_out.squared(predictions).mean())
    rmse = rows.scale * math.sqrt(mse)
    r2 = 1 - mse / held_out.baseline
    return Doubt(dependence.role, dependence.column, dependence.where, rmse, r2)
