"""The question, and the one definition of what a leaf and a split cost. docs/exact-risk.md derives both."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds.models.base import FullModel, full_model
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance, filled_chance, inverse_count

RULES = ("ancestor", "zero", "cell_mean")
#: A method's reason for declining a question that is not of its kind. Unlike other reasons, it makes no note.
UNRELATED = "it answers another kind of question"


class Weights(NamedTuple):
    """Per unit of mass, a leaf costs V + `variance`·V + `noise` + `square`·m², where f has mean m and variance V."""

    variance: Array
    noise: Array
    square: Array


@dataclass(frozen=True)
class Question:
    """What is the least risk of a permissible honest tree whose leaves average n samples?"""

    model: FullModel
    n: int
    sigma2: float
    rule: str

    @staticmethod
    def checked(model: Any, n: Any, sigma2: Any, empty_leaf: Any) -> "Question":
        model = full_model(model)
        rule = checks.choice("empty_leaf", empty_leaf, RULES)
        return Question(model, checks.whole("n", n), checks.noise(sigma2, model.sigma2), rule)

    @property
    def least_mass(self) -> float:
        """A cell is permissible if its mass is at least this."""
        return (1 - SLACK) / self.n

    @property
    def depth(self) -> float:
        """The largest t = −log ν of a permissible cell."""
        return -math.log(self.least_mass)

    def h(self, mass: Array) -> Array:
        return inverse_count(mass, self.n)

    def capped(self) -> "Question":
        """The question with leaf costs that never fall as a cell shrinks, so that a floor may ignore idle features."""
        return UpTo(self.model, self.n, self.sigma2, self.rule)

    def weights(self, mass: Array) -> Weights:
        """Under `ancestor`, empty leaves are charged to the splits instead."""
        h = self.h(mass)
        return Weights(h, self.sigma2 * h, empty_chance(mass, self.n) if self.rule == "zero" else np.zeros_like(h))

    def leaf_terms(self, mass: Array, square: Array, variance: Array) -> tuple[Array, Array, Array]:
        """A leaf's bias, variance and empty-leaf cost per unit of mass. `square` is the squared mean of f on it."""
        weights = self.weights(mass)
        return variance, variance * weights.variance + weights.noise, square * weights.square

    def leaf_cost(self, mass: Array, square: Array, variance: Array) -> Array:
        bias, spread, empty = self.leaf_terms(mass, square, variance)
        return bias + spread + empty

    def split_cost(self, mass: Array, shares: Array, gap: Array, variances: Array) -> Array:
        """A split's part of the empty-leaf term per unit of mass.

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
            noise = (variances[1 - side, at] + self.sigma2) * self.h(given_empty)
            cost[at] += empty[at] * (gap[at] ** 2 * self.filled(given_empty) + noise)
        return cost

    def filled(self, mass: Array) -> Array:
        return filled_chance(mass, self.n)


@dataclass(frozen=True)
class UpTo(Question):
    """The same question over every size up to n. No cost is above its value at any of them, so neither is a floor."""

    def h(self, mass: Array) -> Array:
        return np.minimum(super().h(mass), KAPPA)

    def filled(self, mass: Array) -> Array:
        return np.minimum(super().filled(mass), 1 - 1 / math.e)
