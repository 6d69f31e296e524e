"""One question, and the price that it puts on a leaf and on a split."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds.models.base import FullModel, full_model
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance, filled_chance, inverse_count

RULES = ("ancestor", "zero", "cell_mean")


@dataclass(frozen=True)
class Question:
    model: FullModel
    n: int
    sigma2: float
    rule: str
    #: Cap h at κ. A floor computed this way holds for every smaller n too.
    monotone: bool = False
    #: False hands the covering program straight to scipy, for callers who asked not to load cvxpy.
    use_cvxpy: bool = True

    @staticmethod
    def checked(model: Any, n: Any, sigma2: Any, empty_leaf: Any) -> "Question":
        model = full_model(model)
        rule = checks.choice("empty_leaf", empty_leaf, RULES)
        return Question(model, checks.whole("n", n), checks.noise(sigma2, model.sigma2), rule)

    @property
    def depth(self) -> float:
        """The largest t = −log ν of a permissible cell."""
        return math.log(self.n) - math.log1p(-SLACK)

    def h(self, mass: Array) -> Array:
        h = inverse_count(mass, self.n)
        return np.minimum(h, KAPPA) if self.monotone else h

    def leaf_terms(self, mass: Array, square: Array, variance: Array) -> tuple[Array, Array, Array]:
        """A leaf's bias, variance and empty-leaf cost per unit of mass. `square` is the squared mean of f on it.

        Under `ancestor` the empty-leaf cost is charged to the splits instead.
        """
        empty = square * empty_chance(mass, self.n) if self.rule == "zero" else np.zeros(np.shape(mass))
        return variance, (variance + self.sigma2) * self.h(mass), empty

    def leaf_cost(self, mass: Array, square: Array, variance: Array) -> Array:
        bias, spread, empty = self.leaf_terms(mass, square, variance)
        return bias + spread + empty

    def split_cost(self, mass: Array, shares: Array, gap: Array, variances: Array) -> Array:
        """A split's part of the empty-leaf term per unit of mass; docs/exact-risk.md derives it.

        `shares` and `variances` have a row per child, and `gap` is the difference of the children's means.
        """
        cost = np.zeros(len(mass))
        if self.rule != "ancestor":
            return cost
        cost += empty_chance(mass, self.n) * shares[0] * shares[1] * gap**2
        for side in (0, 1):
            empty = empty_chance(mass * shares[side], self.n) * shares[side]
            at = np.flatnonzero(empty)
            sibling = mass[at] * shares[1 - side, at]
            given_empty = sibling / np.maximum(np.maximum(1 - mass[at], 0) + sibling, np.finfo(float).tiny)
            noise = (variances[1 - side, at] + self.sigma2) * inverse_count(given_empty, self.n)
            cost[at] += empty[at] * (gap[at] ** 2 * filled_chance(given_empty, self.n) + noise)
        return cost
