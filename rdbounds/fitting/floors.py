"""Floors on a tree's excess risk against the reference, as shares of Var y. Each is the better of two."""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.floors.values.grouping import value_floor
from rdbounds.models import FullModel
from rdbounds.risk import KAPPA, Budget, Question, inverse_count

#: The honest floor holds for leaves whose rows outweigh the lightest, which have this share of all the weight.
_LIGHT = 0.05


class Floors(NamedTuple):
    """The floor from the reference's `values`, and the one from the additive `model`, where that applies."""

    values: float
    model: float | None

    @property
    def best(self) -> float:
        return max(self.values, self.model or 0.0)


class FloorFinder(NamedTuple):
    """`fitted` holds the reference's values on rows of these `weights`.

    Its part outside `model` has the variance `interactions`.
    `model` is in the user's units, where y has this `variance`. It `applies` if its features are like the table's.
    Given the `ceiling` that a real tree attains, the model's floor is sought harder.
    """

    fitted: Array
    weights: Array | None
    noise: float
    model: FullModel
    applies: bool
    interactions: float
    variance: float

    def honest(self, n: int, ceiling: float | None = None) -> Floors:
        """For honest trees whose leaves each expect one of n rows."""
        if self.weights is not None:
            # A leaf of light rows averages more of them than its weight suggests.
            n = math.ceil(
                n
                / min(
                    np.quantile(self.weights, _LIGHT, weights=self.weights, method="inverted_cdf"),
                    1,
                )
            )
        # An honest tree's risk on the interactions alone is their variance times at most 1 + h.
        peak = inverse_count(np.linspace(1, 2, 101) / n, n).max() + 1e-4
        question = Question(
            self.model,
            n,
            self.noise * self.variance,
            "cell_mean" if self.interactions else "ancestor",
        )
        values = value_floor(
            self.fitted, self.weights, price=self.noise / n, cap=KAPPA * self.noise
        )
        return Floors(values, self._of_model(question, self.interactions * (1 + peak), ceiling))

    def at_leaves(self, leaves: int, ceiling: float | None = None) -> Floors:
        """For any tree with at most this many leaves."""
        values = value_floor(self.fitted, self.weights, leaves=leaves)
        return Floors(
            values, self._of_model(Budget(self.model, leaves), self.interactions, ceiling)
        )

    def _of_model(
        self, question: Question, allowance: float, ceiling: float | None
    ) -> float | None:
        """The root of a tree's risk is a seminorm of f, so the interactions take at most their own root from it."""
        if not self.applies:
            return None
        proven = quick_floor(question).value / self.variance
        if ceiling is not None and 2 * proven > allowance:
            proven = floor(question, ceiling * self.variance, slow=False).value / self.variance
        return max(math.sqrt(proven) - math.sqrt(allowance), 0) ** 2

    def relative_error(self, units: int) -> float:
        """The standard error of the log of Var f, to which a floor is about proportional, from so many units."""
        weights = (
            np.ones(len(self.fitted))
            if self.weights is None
            else self.weights / self.weights.mean()
        )
        squares = (self.fitted - np.average(self.fitted, weights=weights)) ** 2
        signal = float(np.mean(weights * squares))
        spread = np.mean(weights**2 * ((squares - signal) ** 2 + 4 * squares * self.noise))
        return min(math.sqrt(spread / units) / signal, 1) if signal else 1.0
