"""The question, and the one definition of what a leaf and a split cost. docs/proofs/exact-risk.md derives both."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, checks
from rdbounds.models import FullModel, Structure, full_model
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance, filled_chance, inverse_count

RULES = ("ancestor", "zero", "cell_mean")
#: A method's reason for declining a question that is not of its kind. Unlike other reasons, it makes no note.
UNRELATED = "it answers another kind of question"


class Kind(Enum):
    HONEST = "honest trees whose leaves each expect a sample or more"
    ANY_LEAF = "honest trees with leaves of any size"
    PRICED = "trees that pay a price for each leaf"
    BUDGET = "trees of at most some number of leaves"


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
    #: A tree is permissible if each leaf expects this many samples: 0, or at least 1.
    min_leaf: float = 1.0

    @staticmethod
    def checked(model: Any, n: Any, sigma2: Any, empty_leaf: Any, min_leaf: Any = 1) -> "Question":
        model = full_model(model)
        rule = checks.choice("empty_leaf", empty_leaf, RULES)
        n, least = checks.whole("n", n), checks.number("min_leaf", min_leaf, 0)
        if 0 < least < 1:
            raise InputError(
                "min_leaf", f"must be 0, for leaves of any size, or at least 1; got {min_leaf}"
            )
        if least > n:
            raise InputError("min_leaf", f"must be at most the sample size, {n:,}; got {least:g}")
        if least == 0 and rule != "ancestor":
            raise InputError(
                "min_leaf",
                f"may be 0 only where empty leaves predict an ancestor's mean; got {rule}",
            )
        return Question(model, n, checks.noise(sigma2, model.sigma2), rule, least)

    @property
    def least_mass(self) -> float:
        """A cell is permissible if its mass is at least this."""
        return max(self.min_leaf * (1 - SLACK) / self.n, 1e-300)

    @property
    def most_rarity(self) -> float:
        """The largest t = −log ν of a permissible cell."""
        return -math.log(self.least_mass) if self.min_leaf else math.inf

    @property
    def asks(self) -> Kind:
        return Kind.HONEST if self.min_leaf else Kind.ANY_LEAF

    def outside(
        self, *kinds: Kind, structures: tuple[Structure, ...] = (Structure.INDEPENDENT,)
    ) -> str | None:
        """UNRELATED, unless the question is of one of these kinds and its model has one of these structures."""
        return None if self.asks in kinds and self.model.structure in structures else UNRELATED

    def permits(self, leaves: int, least_mass: float) -> bool:
        return not self.min_leaf or least_mass >= self.least_mass

    def h(self, mass: Array) -> Array:
        return inverse_count(mass, self.n)

    def capped(self) -> "Question":
        """The question with leaf costs that never fall as a cell shrinks, so that a floor may ignore idle features."""
        return UpTo(self.model, self.n, self.sigma2, self.rule, self.min_leaf)

    def weights(self, mass: Array) -> Weights:
        """Under `ancestor`, empty leaves are charged to the splits instead."""
        h = self.h(mass)
        return Weights(
            h,
            self.sigma2 * h,
            empty_chance(mass, self.n) if self.rule == "zero" else np.zeros_like(h),
        )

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
            given_empty = sibling / np.maximum(
                np.maximum(1 - mass[at], 0) + sibling, np.finfo(float).tiny
            )
            noise = (variances[1 - side, at] + self.sigma2) * self.h(given_empty)
            cost[at] += empty[at] * (gap[at] ** 2 * self.filled(given_empty) + noise)
        return cost

    def filled(self, mass: Array) -> Array:
        return filled_chance(mass, self.n)


@dataclass(frozen=True)
class UpTo(Question):
    """The same question over every size from `smallest` to n. No cost is above its value at any of them.

    P₀ falls with n and h has a single peak, so each is least at an end. A permissible cell also has h ≥ min(h_n, κ).
    """

    smallest: int = 1

    def h(self, mass: Array) -> Array:
        ranged = self.smallest > 1 or not self.min_leaf
        least = (
            np.maximum(inverse_count(mass, self.smallest), KAPPA if self.min_leaf else 0)
            if ranged
            else KAPPA
        )
        return np.minimum(super().h(mass), least)

    def filled(self, mass: Array) -> Array:
        least = np.maximum(
            filled_chance(mass, self.smallest), -math.expm1(-self.min_leaf * (1 - SLACK))
        )
        return np.minimum(super().filled(mass), least)


@dataclass(frozen=True)
class Priced(Question):
    """What is the least bias plus σ²/n for each leaf? Leaves may have any size, and predict their true means."""

    rule: str = "cell_mean"
    min_leaf: float = 0.0

    @property
    def asks(self) -> Kind:
        return Kind.PRICED

    def weights(self, mass: Array) -> Weights:
        with np.errstate(over="ignore"):
            noise = self.sigma2 / self.n / np.maximum(mass, self.least_mass)
        return Weights(np.zeros_like(mass), noise, np.zeros_like(mass))


@dataclass(frozen=True, init=False)
class Budget(Priced):
    """What is the least bias of a tree with at most this many `leaves`? No choice of leaf values has a lower risk."""

    leaves: int = 1

    def __init__(self, model: FullModel, leaves: int) -> None:
        # The leaves know their true means, as if from endless samples without noise.
        super().__init__(model, n=10**18, sigma2=0.0)
        object.__setattr__(self, "leaves", leaves)

    @property
    def asks(self) -> Kind:
        return Kind.BUDGET

    def permits(self, leaves: int, least_mass: float) -> bool:
        return leaves <= self.leaves

    def priced(self, total: float) -> Priced:
        """The relaxation in which the whole budget costs `total`. Any floor for it, less `total`, is one for this."""
        return Priced(self.model, self.leaves, total)
