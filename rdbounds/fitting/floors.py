"""How closely a tree can copy the best model: estimated floors on its excess over that model.

They are no limits on a tree's error, as a tree may find what the best model missed.
docs/reference/fit-method.md describes them. Every figure here is a share of Var y.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import Training
from rdbounds.fitting.description import Description
from rdbounds.fitting.validation import Validation
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.floors.values.grouping import value_floor
from rdbounds.risk import KAPPA, Budget, Honest, Question, inverse_count

#: The honest floor holds for leaves whose rows outweigh the lightest rows, which together have
#: this share of all the weight.
_LIGHT = 0.05
_MOST_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class BestModel:
    """The best model, as the floors see it."""

    #: Its predictions, on the rows X that have these weights.
    X: Array
    values: Array
    weights: Array | None
    #: Its squared error, and the variance of its part that is not additive.
    noise: float
    interactions: float
    #: Its additive part, in the user's units, in which y has this variance.
    description: Description
    variance: float


class Trees(NamedTuple):
    """The trees that a floor is sought for."""

    #: The same trees, for the additive model.
    question: Question
    #: How they limit a grouping of the best model's values, as arguments of `value_floor`.
    grouping: Mapping[str, float]
    #: The most that the interactions alone can cost such a tree.
    interaction_risk: float
    #: An excess that one of them attains. Given that, the slower methods are tried too.
    ceiling: float | None


def _by_values(best: BestModel, trees: Trees) -> float:
    """Leaves can do no better than the best grouping of the best model's predictions."""
    return value_floor(best.values, best.weights, **trees.grouping)


def _by_additive_model(best: BestModel, trees: Trees) -> float | None:
    """The additive model's own floor, less what the interactions could take off it.

    The root of a tree's risk obeys the triangle inequality in f. So the interactions lower it by at
    most the root of the risk that they would have alone.
    """
    if not best.description.applies:
        return None
    proven = quick_floor(trees.question).value / best.variance
    if trees.ceiling is not None and 2 * proven > trees.interaction_risk:
        ceiling = trees.ceiling * best.variance
        proven = floor(trees.question, ceiling, slow=False).value / best.variance
    return max(math.sqrt(proven) - math.sqrt(trees.interaction_risk), 0) ** 2


#: Each method gives a floor, or None where it does not apply.
METHODS: Mapping[str, Callable[[BestModel, Trees], float | None]] = {
    "values": _by_values,
    "model": _by_additive_model,
}


class Floors(NamedTuple):
    """The floor from each of the `METHODS`."""

    by_method: Mapping[str, float | None]

    @property
    def best(self) -> float:
        return max(value or 0.0 for value in self.by_method.values())


def _floors(best: BestModel, trees: Trees) -> Floors:
    return Floors({name: method(best, trees) for name, method in METHODS.items()})


def floors_for_honest_trees(best: BestModel, n: int, ceiling: float | None = None) -> Floors:
    """The floors for honest trees whose leaves each expect one of n rows."""
    if best.weights is not None:
        # A leaf of light rows averages more of them than its weight suggests.
        light = np.quantile(best.weights, _LIGHT, weights=best.weights, method="inverted_cdf")
        n = math.ceil(n / min(light, 1))
    rule = "cell_mean" if best.interactions else "ancestor"
    question = Honest(best.description.model, n, best.noise * best.variance, rule)
    # Averaging noise costs a leaf about σ²/n. KAPPA allows for leaves with only a row or two.
    grouping = {"price": best.noise / n, "cap": KAPPA * best.noise}
    # An honest tree's risk on the interactions alone is their variance times at most 1 + h. Here h
    # is the mean of 1/N for a leaf with N rows, which peaks where it expects one to two of them.
    peak_of_h = inverse_count(np.linspace(1, 2, 101) / n, n).max() + 1e-4
    return _floors(best, Trees(question, grouping, best.interactions * (1 + peak_of_h), ceiling))


def floors_for_leaves(best: BestModel, leaves: int, ceiling: float | None = None) -> Floors:
    """The floors for any tree with at most this many leaves."""
    question = Budget(best.description.model, leaves)
    return _floors(best, Trees(question, {"leaves": leaves}, best.interactions, ceiling))


def best_model(models: Validation, final: Training, description: Description) -> BestModel:
    """Gather what the floors need.

    For dependent rows the predictions are held-out ones, as new rows will be unlike the old.
    """
    rows = models.rows
    if rows.dependent:
        index, values = models.unseen_values()
    else:
        index = final.index[:_MOST_ROWS]
        values = final.predict(models.reference, rows.X[index])
    noise = float(models.noise.mean())
    weights = rows.weights(index)
    return BestModel(
        rows.X[index], values, weights, noise, models.interactions, description, rows.scale**2
    )


def relative_error(best: BestModel, units: int) -> float:
    """The relative standard error of the variance of the best model's predictions.

    That variance is estimated from this many independent rows or subjects. A floor is about in
    proportion to it, and so has about the same relative error.
    """
    weights = np.ones(len(best.values))
    if best.weights is not None:
        weights = best.weights / best.weights.mean()
    squares = (best.values - np.average(best.values, weights=weights)) ** 2
    signal = float(np.mean(weights * squares))
    spread = np.mean(weights**2 * ((squares - signal) ** 2 + 4 * squares * best.noise))
    return min(math.sqrt(spread / units) / signal, 1) if signal else 1.0
