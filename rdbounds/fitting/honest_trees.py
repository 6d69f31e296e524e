"""The best honest tree that can be found for a table: its ceiling, now and with more rows.

Such a tree is grown on the best model's predictions, which have no noise. What it would cost to
average n noisy rows in its leaves is then computed, and not measured.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.distilling import Training
from rdbounds.distilling.synthetic import more_rows
from rdbounds.fitting.validation import Validation
from rdbounds.learners.cart import Cart
from rdbounds.risk import Honest

#: The multiples of n at which the best honest tree is bracketed.
GROWTH = (1, 2, 10)
#: The splits of an honest tree are found on 20 times the table's rows, within these limits.
_LEAST_ROWS = 6000
_MOST_SYNTHETIC = 24_000
_MOST_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class HonestTrees:
    """Held-out figures, with one for each unit, as shares of Var y."""

    #: By multiple of n, the excess risk of the best honest tree found over the best model.
    excess: Mapping[int, Array]
    #: The best model's squared error when it has only half the rows.
    halved: Array


def score_honest_trees(models: Validation, question: Honest) -> HonestTrees:
    """The held-out excess risk of the best honest tree found, at each multiple of the rows.

    Each fold grows a tree on the best model's values, and prunes it by the costs in `question`. The
    best model is also scored here with half its rows.
    """
    rows = models.rows
    halved = []
    excess: dict[int, list[Array]] = {times: [] for times in GROWTH}
    for k in tracked(range(len(models.folds)), "Growing honest trees"):
        training = models.trainings[k]
        X = rows.X[models.folds[k].test]
        halved.append(training.halves.first.predict(models.reference, X))
        if rows.dependent:
            continue
        tree = _noise_free_tree(training, models.reference)
        values = models.predictions[models.reference][k]
        coded = training.coder(X)
        for times in GROWTH:
            larger = replace(question, n=times * question.n)
            excess[times].append(excess_on_rows(tree, larger, coded, values))

    held_out = models.held_out
    if rows.dependent:
        # The cost of averaging dependent rows can only be measured, so honest CART is the ceiling.
        by_unit = dict.fromkeys(GROWTH, models.errors["honest_cart"] - models.noise)
    else:
        by_unit = {times: held_out.by_unit(excess[times]) for times in GROWTH}
    return HonestTrees(by_unit, held_out.squared(halved))


def _noise_free_tree(training: Training, model: str) -> Cart:
    """A deep tree for a model's predictions, on the training rows and on synthetic ones."""
    real = len(training.y)
    size = max(int(np.clip(20 * real, _LEAST_ROWS, _MOST_SYNTHETIC)), min(real, _MOST_ROWS))
    X, weights = more_rows(training, size)
    values = training.predict(model, X)
    return Cart(training.coder(X), values, training.rows.seed, min_leaf=3, weights=weights)


def excess_on_rows(tree: Cart, question: Honest, X: Array, values: Array) -> Array:
    """Row by row, the excess risk of the best pruning of a tree grown on f's noise-free values.

    The bias is taken on the new rows X, where f has these `values`. The cost of averaging n noisy
    samples follows docs/proofs/exact-risk.md, and is exact for the rows that grew the tree.
    """
    mass = tree.count / tree.count[0]
    variance = np.maximum(tree.error / tree.count, 0)
    as_leaf = question.leaf_cost(mass, tree.mean**2, variance)

    splits = np.flatnonzero(tree.left >= 0)
    children = np.array([tree.left[splits], tree.right[splits]])
    shares = mass[children] / mass[splits]
    gap = tree.mean[children[0]] - tree.mean[children[1]]
    as_split = np.zeros(len(mass))
    as_split[splits] = question.split_cost(mass[splits], shares, gap, variance[children])

    # With the nodes' own numbers as values, each node learns the leaf that it lies in once pruned.
    leaf_of, risk = tree.cheapest(np.arange(len(mass)), mass * as_leaf, mass * as_split)
    leaves = np.unique(leaf_of[tree.left < 0])
    averaging = max(risk - mass[leaves] @ variance[leaves], 0)
    return (tree.predict(tree.mean[leaf_of], X) - values) ** 2 + averaging
