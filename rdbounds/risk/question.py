"""The questions that a bracket answers, each of which says which trees compete and what they cost.

A tree's risk is a sum of costs over its leaves and its splits. This module holds the only
definition of those costs, which docs/proofs/exact-risk.md derives.

For a cell that gets N of the n samples, h is the mean of 1/N, where an empty cell counts as 0. The
constant κ = 0.4848… is the limit of h for a cell that expects one sample.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from rdbounds._core import Array, InputError, checks
from rdbounds.models import FullModel, full_model
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance, filled_chance, inverse_count
from rdbounds.trees import Tree

#: What a leaf without samples may predict.
RULES = ("ancestor", "zero", "cell_mean")
#: Where leaves may have any size, this stands for the least mass, so that its logarithm is finite.
_TINY_MASS = 1e-300
#: No `Tree` can hold every leaf of a greater depth.
MOST_FULL_DEPTH = 62


class Weights(NamedTuple):
    """What a leaf costs beyond its bias.

    If f has the mean m and the variance V on the leaf, then each unit of its mass costs
    V + `variance`·V + `noise` + `square`·m².
    """

    variance: Array
    noise: Array
    square: Array


class Question(ABC):
    """Which of some trees has the least risk under a model, and what is that risk?

    The defaults here describe the plainest question: every tree competes, each leaf predicts the
    true mean of f on it, and so the risk is the bias. A subclass adds a limit or a cost.
    """

    model: FullModel
    #: The samples that each leaf must expect. At 0, a leaf may have any size.
    min_leaf: float = 0.0

    # Which trees compete.

    @property
    def leaf_limit(self) -> float:
        """The most leaves that a tree may have."""
        return math.inf

    @property
    def depth_limit(self) -> float:
        """The most splits that a path from the root to a leaf may have."""
        return math.inf

    @property
    def least_mass(self) -> float:
        """A cell is permissible if its mass is at least this."""
        return _TINY_MASS

    @property
    def most_rarity(self) -> float:
        """The largest rarity, −log(mass), of a permissible cell."""
        return -math.log(self.least_mass) if self.min_leaf else math.inf

    def permits(self, tree: Tree, smallest_mass: float) -> bool:
        """Whether a tree competes, given the mass of its smallest leaf."""
        if tree.n_leaves > self.leaf_limit or tree.depth > self.depth_limit:
            return False
        return not self.min_leaf or smallest_mass >= self.least_mass

    # What a tree costs.

    @property
    def averages_samples(self) -> bool:
        """Whether a leaf predicts the mean of its samples, and not the true mean of f."""
        return False

    @property
    def empty_predicts_zero(self) -> bool:
        """Whether a leaf's cost depends on the mean of f on it, as well as on the variance."""
        return False

    def h(self, mass: Array) -> Array:
        """The share of the variance of one sample that a leaf of this mass has as its error."""
        return np.zeros_like(mass)

    def empty_chance(self, mass: Array) -> Array:
        """The chance that a leaf of this mass has no samples to take its value from."""
        return np.zeros_like(mass)

    def weights(self, mass: Array) -> Weights:
        """What leaves of these masses cost beyond their bias."""
        return Weights(np.zeros_like(mass), np.zeros_like(mass), np.zeros_like(mass))

    def leaf_terms(self, mass: Array, square: Array, variance: Array) -> tuple[Array, Array, Array]:
        """A leaf's bias, its variance and its cost of being empty, for each unit of its mass.

        On the leaf, f has this `variance` and this squared mean.
        """
        weights = self.weights(mass)
        return variance, variance * weights.variance + weights.noise, square * weights.square

    def leaf_cost(self, mass: Array, square: Array, variance: Array) -> Array:
        """The sum of the `leaf_terms`."""
        bias, sampling, empty = self.leaf_terms(mass, square, variance)
        return bias + sampling + empty

    def split_cost(self, mass: Array, shares: Array, gap: Array, variances: Array) -> Array:
        """A split's part of the cost of empty leaves, for each unit of its mass.

        `shares` of the mass and `variances` of f have a row for each child, and `gap` is the
        difference of the children's means.
        """
        return np.zeros(len(mass))

    def capped(self) -> "Question":
        """The question with costs lowered so that they never fall as a cell shrinks.

        Cutting a feature that has no effect cannot then help, so a floor may ignore such features.
        """
        return self

    # The sizes from which searches start.

    @property
    @abstractmethod
    def most_leaves(self) -> int:
        """A finite number of leaves, beyond which no search needs to look."""

    @property
    def noise(self) -> float:
        """About what `most_leaves` leaves cost beyond their bias. For honest trees it is σ²."""
        return 0.0

    def typical_h(self, price: Array) -> Array:
        """About the h of a good leaf, when a unit of rarity has this price."""
        return np.zeros_like(price)


@dataclass(frozen=True)
class Honest(Question):
    """What is the least risk of a permissible tree whose leaves average n fresh samples?"""

    model: FullModel
    n: int
    sigma2: float
    #: What a leaf without samples predicts. It is one of RULES.
    rule: str
    #: A tree is permissible if each leaf expects this many samples. It is 0, or at least 1.
    min_leaf: float = 1.0

    @classmethod
    def checked(cls, model: Any, n: Any, sigma2: Any, empty_leaf: Any, min_leaf: Any = 1) -> Self:
        """The question that a user's arguments ask, or an error that names the one at fault."""
        model = full_model(model)
        rule = checks.choice("empty_leaf", empty_leaf, RULES)
        n = checks.whole("n", n)
        least = checks.number("min_leaf", min_leaf, 0)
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
        return cls(model, n, checks.noise(sigma2, model.sigma2), rule, least)

    @property
    def smallest_size(self) -> int:
        """The smallest sample size for which a floor must hold."""
        return self.n

    @property
    def least_mass(self) -> float:
        return max(self.min_leaf * (1 - SLACK) / self.n, _TINY_MASS)

    @property
    def averages_samples(self) -> bool:
        return True

    @property
    def empty_predicts_zero(self) -> bool:
        return self.rule == "zero"

    def h(self, mass: Array) -> Array:
        return inverse_count(mass, self.n)

    def empty_chance(self, mass: Array) -> Array:
        return empty_chance(mass, self.n)

    def filled_chance(self, mass: Array) -> Array:
        """The chance that a cell of this mass has a sample."""
        return filled_chance(mass, self.n)

    def weights(self, mass: Array) -> Weights:
        """Under `ancestor`, empty leaves are charged to the splits and not here."""
        h = self.h(mass)
        empty = self.empty_chance(mass) if self.empty_predicts_zero else np.zeros_like(h)
        return Weights(h, self.sigma2 * h, empty)

    def split_cost(self, mass: Array, shares: Array, gap: Array, variances: Array) -> Array:
        """Under `ancestor`, what empty children add by predicting the mean of a larger cell."""
        cost = np.zeros(len(mass))
        if self.rule != "ancestor":
            return cost
        # If the whole cell is empty, both children get one prediction although their means differ.
        cost += self.empty_chance(mass) * shares[0] * shares[1] * gap**2

        # If only one child is empty, it predicts the mean of its sibling's samples.
        for side in (0, 1):
            empty_share = self.empty_chance(mass * shares[side]) * shares[side]
            risky = np.flatnonzero(empty_share)
            sibling = mass[risky] * shares[1 - side, risky]
            outside_child = np.maximum(1 - mass[risky], 0) + sibling
            sibling_given_empty = sibling / np.maximum(outside_child, np.finfo(float).tiny)
            bias = gap[risky] ** 2 * self.filled_chance(sibling_given_empty)
            sampling = (variances[1 - side, risky] + self.sigma2) * self.h(sibling_given_empty)
            cost[risky] += empty_share[risky] * (bias + sampling)
        return cost

    def capped(self) -> "UpTo":
        return self.from_size(1)

    def from_size(self, smallest: int) -> "UpTo":
        """The question whose floors hold at every sample size from `smallest` to n."""
        return UpTo(self.model, self.n, self.sigma2, self.rule, self.min_leaf, smallest)

    @property
    def most_leaves(self) -> int:
        return self.n

    @property
    def noise(self) -> float:
        return self.sigma2

    def typical_h(self, price: Array) -> Array:
        """About the h of a good leaf at the price λ of rarity, which is min(λ/σ², κ)."""
        return price / np.maximum(self.sigma2, price / KAPPA)


@dataclass(frozen=True)
class UpTo(Honest):
    """The question about honest trees, for every sample size from `smallest` to n at once.

    No cost is above its value at any of those sizes. The chance of an empty leaf falls with the
    size and h has a single peak, so each is least at an end of the range. A permissible cell also
    has an h of at least min(h at n, κ).
    """

    smallest: int = 1

    @property
    def smallest_size(self) -> int:
        return self.smallest

    def h(self, mass: Array) -> Array:
        """At most the h of a permissible cell of this mass, at every size in the range."""
        if not self.min_leaf:
            return np.minimum(super().h(mass), inverse_count(mass, self.smallest))
        if self.smallest == 1:
            return np.minimum(super().h(mass), KAPPA)
        at_smallest = np.maximum(inverse_count(mass, self.smallest), KAPPA)
        return np.minimum(super().h(mass), at_smallest)

    def filled_chance(self, mass: Array) -> Array:
        """At most the chance that a permissible cell has a sample, at every size in the range."""
        if_permissible = -math.expm1(-self.min_leaf * (1 - SLACK))
        at_smallest = np.maximum(filled_chance(mass, self.smallest), if_permissible)
        return np.minimum(super().filled_chance(mass), at_smallest)


@dataclass(frozen=True)
class Budget(Question):
    """What is the least bias of a tree with at most this many leaves?

    No choice of the leaves' values gives a tree less risk than its bias.
    """

    model: FullModel
    leaves: int

    @property
    def leaf_limit(self) -> int:
        return self.leaves

    @property
    def most_leaves(self) -> int:
        return self.leaves

    def priced(self, total: float) -> "Priced":
        """The relaxation in which the whole budget costs `total`.

        Any floor for it, less `total`, is a floor for the budget.
        """
        return Priced(self.model, self.leaves, total)


@dataclass(frozen=True)
class Priced(Question):
    """What is the least bias plus a charge for each leaf, when so many `leaves` cost `total`?"""

    model: FullModel
    leaves: int
    total: float

    def weights(self, mass: Array) -> Weights:
        """Each leaf's charge, divided by its mass, takes the place of the cost of noise."""
        with np.errstate(over="ignore"):
            charge = self.total / self.leaves / np.maximum(mass, self.least_mass)
        return Weights(np.zeros_like(mass), charge, np.zeros_like(mass))

    @property
    def most_leaves(self) -> int:
        return self.leaves

    @property
    def noise(self) -> float:
        return self.total


@dataclass(frozen=True)
class DepthLimit(Question):
    """What is the least bias of a tree of at most this depth?"""

    model: FullModel
    depth: int
    #: A multiple of the usual limit on the work of searching all trees of that depth.
    effort: float = 1.0
    #: Whether that search shows a bar on a terminal.
    progress: bool = field(default=False, compare=False)

    @property
    def depth_limit(self) -> int:
        return self.depth

    @property
    def most_leaves(self) -> int:
        return 2 ** min(self.depth, MOST_FULL_DEPTH)
