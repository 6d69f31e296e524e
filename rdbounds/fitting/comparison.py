"""The scores of the models and the trees, and how closely a tree can copy the best model.

See "The closest copy" and "More rows" in docs/reference/fit-method.md. Until a `Scorer` puts them
in the user's units, errors are shares of Var y, with one for each independent unit of held-out
rows. `models.noise` is the best model's error, which stands for the noise variance.
`honest.excess[k]` is what the best honest tree found adds to it, with k times the rows.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.fitting.floors import (
    BestModel,
    Floors,
    floors_for_honest_trees,
    floors_for_leaves,
    relative_error,
)
from rdbounds.fitting.honest_trees import GROWTH, HonestTrees
from rdbounds.fitting.result import AVERAGING, AtLeaves, Learning, Loss
from rdbounds.fitting.scores import Score, Scorer
from rdbounds.fitting.small_trees import SmallTrees
from rdbounds.fitting.validation import Validation
from rdbounds.learners.scoring import standard_error
from rdbounds.trees.optimal import search_depth

#: The best model is still improving if half the rows raise its MSE by at least this share.
_LEAST_IMPROVEMENT = 0.01
#: An estimate at a limited depth gets this share of the floor's work, on at most this many rows.
_SHARE_OF_EFFORT = 0.05
_MOST_SEARCHED = 20_000


@dataclass(frozen=True)
class Scores:
    """The cross-validated scores."""

    #: By the keys of `Fit.scores`.
    named: Mapping[str, Score]
    #: By the most leaves.
    distilled: Mapping[int, Score]
    cart: Mapping[int, Score]


@dataclass(frozen=True)
class Copies:
    """Estimates of the least error of a tree that copies the best model."""

    #: For an honest tree of any size.
    honest: Score
    #: For any tree, by the most leaves.
    by_leaves: Mapping[int, Score]
    #: What each method gave for honest trees, and for the returned tree's number of leaves.
    honest_floors: Floors
    leaf_floors: Floors
    more_rows: tuple[Loss, ...]


def scorer_of(models: Validation) -> Scorer:
    """The scorer that measures errors on these models' held-out rows, against the best of them."""
    return Scorer(models.rows, models.held_out, models.noise)


def score_all(
    models: Validation, small: SmallTrees, honest: HonestTrees, yours: Sequence[Array] | None
) -> Scores:
    """Score the models, the trees, and any predictions of the user's own model.

    The key "best_tree" is the best honest tree of any size, and "distilled" is the returned tree.
    """
    scorer = scorer_of(models)
    named = {name: scorer.of_predictions(values) for name, values in models.predictions.items()}
    named["best_model"] = named[models.reference]
    named["best_tree"] = scorer.of_errors(models.noise + honest.excess[1])
    named["distilled"] = scorer.of_predictions(small.returned)
    if yours:
        named["yours"] = scorer.of_predictions(yours)
    return Scores(
        named,
        distilled={size: scorer.of_predictions(values) for size, values in small.distilled.items()},
        cart={size: scorer.of_predictions(values) for size, values in small.cart.items()},
    )


def estimate_copies(
    models: Validation, best: BestModel, honest: HonestTrees, scores: Scores, leaves: int
) -> Copies:
    """Estimate how closely honest trees, and trees of each size, can copy the best model.

    Each estimate is the best model's error plus a floor on the excess over it. It is lowered to the
    score of any measured tree of its kind that did better. The returned tree has `leaves`.
    """
    scorer = scorer_of(models)
    relative = relative_error(best, len(np.unique(models.rows.units)))

    def score_of(floors: Floors, trees: Sequence[Score]) -> Score:
        """The best floor as a score, which is no worse than that of any of these trees."""
        return scorer.above_noise(floors.best, floors.best * relative, trees)

    honest_floors = floors_for_honest_trees(best, models.n, float(honest.excess[1].mean()))
    floors = {}
    by_leaves = {}
    for size in tracked(list(scores.cart), "Finding floors"):
        # The slower methods are tried only at the size that the user asked for.
        # Any ceiling calls for them, and an infinite one never stops them early.
        ceiling = math.inf if size == leaves else None
        floors[size] = floors_for_leaves(best, size, ceiling)
        by_leaves[size] = score_of(floors[size], _trees_within(models, scores, size, leaves))
    return Copies(
        honest=score_of(honest_floors, [scores.named[name] for name in AVERAGING]),
        by_leaves=by_leaves,
        honest_floors=honest_floors,
        leaf_floors=floors[leaves],
        more_rows=tuple(_loss_at(times, models, best, honest, scores) for times in GROWTH[1:]),
    )


def _trees_within(models: Validation, scores: Scores, size: int, leaves: int) -> list[Score]:
    """The scores of all trees with at most `size` leaves. The returned tree has `leaves`."""
    trees = []
    for smaller in scores.cart:
        if smaller <= size:
            trees += [scores.cart[smaller], scores.distilled[smaller]]
    trees += [scores.named[name] for name in ("cart", "honest_cart") if models.leaves(name) <= size]
    if leaves <= size:
        trees.append(scores.named["distilled"])
    return trees


def _loss_at(
    times: int, models: Validation, best: BestModel, honest: HonestTrees, scores: Scores
) -> Loss:
    """The bracket on the best honest tree's excess risk, with this many times the rows."""
    n = times * models.n
    measured = min(scores.named[name].excess for name in AVERAGING)
    at_most = min(float(honest.excess[times].mean()) * best.variance, measured)
    at_least = floors_for_honest_trees(best, n).best * best.variance
    return Loss(n, min(at_least, at_most), at_most)


def curve(scores: Scores, copies: Copies) -> tuple[list[AtLeaves], list[dict[str, list[float]]]]:
    """The RMSEs at each number of leaves, and their intervals."""
    points = []
    intervals = []
    for size, floor in copies.by_leaves.items():
        cart = scores.cart[size]
        distilled = scores.distilled[size]
        points.append(AtLeaves(size, floor.rmse, cart.rmse, distilled.rmse))
        intervals.append(
            {"floor": floor.interval, "cart": cart.interval, "distilled": distilled.interval}
        )
    return points, intervals


def copy_at_depth(
    models: Validation, best: BestModel, scores: Scores, depth: int, effort: float
) -> Score:
    """An estimate of the error of the best tree of this depth, if the best model is right.

    It is that model's error, plus the least error of such a tree on the model's values. Those are
    its held-out values, as on its own rows a forest repeats much of the noise. The estimate is
    lowered to the score of the returned tree, or of CART, if that did better.
    """
    rows = models.rows
    index, values = models.unseen_values()
    index = index[:_MOST_SEARCHED]
    search = search_depth(
        rows.X[index],
        values[:_MOST_SEARCHED],
        depth,
        weights=rows.weights(index),
        unordered=rows.unordered,
        effort=_SHARE_OF_EFFORT * effort,
    )
    relative = relative_error(best, len(np.unique(rows.units)))
    trees = [scores.named["distilled"], *scores.cart.values()]
    return scorer_of(models).above_noise(search.error, search.error * relative, trees)


def learning(models: Validation, honest: HonestTrees) -> Learning:
    """The best model's RMSE with half the rows, and whether all the rows clearly lower it."""
    noise = float(models.noise.mean())
    gain = honest.halved - models.noise
    clear = gain.mean() > max(2 * standard_error(gain), _LEAST_IMPROVEMENT * noise)
    return Learning(scorer_of(models).of_errors(honest.halved).rmse, bool(clear and noise > 0))
