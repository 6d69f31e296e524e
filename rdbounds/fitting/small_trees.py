"""The held-out predictions of the returned tree and of CART, at several numbers of leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rdbounds._core import Array, tracked
from rdbounds.distilling import Distilled, Limits, best_lesson, distil
from rdbounds.fitting.validation import Validation


@dataclass(frozen=True, eq=False)
class SmallTrees:
    """Predictions, with an array for each fold."""

    #: Those of the tree that the user asked for.
    returned: Sequence[Array]
    #: By the most leaves, those of a tree that is made in the same way, and of CART.
    distilled: Mapping[int, Sequence[Array]]
    cart: Mapping[int, Sequence[Array]]


def cross_validate_trees(
    models: Validation, final: Distilled, limits: Limits, sizes: Sequence[int]
) -> SmallTrees:
    """Make the tree afresh in each fold, which chooses its own teacher and any size left open.

    With only one fold, the `final` tree is that fold's.
    """
    returned = []
    distilled: dict[int, list[Array]] = {size: [] for size in sizes}
    cart: dict[int, list[Array]] = {size: [] for size in sizes}
    for k in tracked(range(len(models.folds)), "Growing trees"):
        fold = models.folds[k]
        training = models.trainings[k]
        tree = final
        if len(models.folds) > 1:
            tree = distil(training, best_lesson(models, fold.train), limits)
        X = models.rows.X[fold.test]
        returned.append(tree.predict(X))
        for size, predictions in zip(sizes, tree.predict_at_sizes(X, sizes), strict=True):
            distilled[size].append(predictions)
        leaf = training.grown.fitted.apply(training.coder(X))
        for size, means in zip(sizes, training.grown.at_sizes(sizes), strict=True):
            cart[size].append(means[leaf])
    return SmallTrees(returned, distilled, cart)
