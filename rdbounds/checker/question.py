"""The two questions, and what a leaf and a split cost in each. See docs/proofs/exact-risk.md.

A tree's risk is the sum over its leaves and splits of each one's mass times its cost.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from flint import arb, fmpq

from .balls import ZERO, exact
from .counts import SampleCounts
from .fields import Fields
from .model import Model
from .moments import Moments
from .shapes import Shape
from .work import spend

#: What an empty leaf predicts under each rule.
RULES = {
    "ancestor": "the mean of its nearest non-empty ancestor",
    "zero": "zero",
    "cell_mean": "its true mean",
}
#: A leaf may fall short of `min_leaf` by the share 10^−SLACK_DIGITS, so that a level of chance 0.1
#: at n = 10 is not lost to rounding.
SLACK_DIGITS = 12
#: A cost that is under this share of another cannot show in their sum as a float.
_ROUNDING = 1e-16
_MAX_COUNT = 10**18
#: Passes on some steps, perhaps under a progress bar with the given label.
Track = Callable[[Iterable[Any], str], Iterable[Any]]


@dataclass(frozen=True)
class Question:
    """A model, and the trees that compete on it. The costs here are those of the bias alone."""

    #: The keys of the file that state the question.
    KEYS: ClassVar[tuple[str, ...]]

    model: Model
    track: Track
    #: No leaf of a competing tree has less mass.
    least_mass: arb

    def leaf_cost(self, mass: arb, squared_mean: arb, variance: arb) -> arb:
        """The cost of a leaf on which f has this squared mean and variance."""
        return variance

    def split_cost(
        self, mass: arb, shares: Sequence[arb], gap: arb, variances: Sequence[arb]
    ) -> arb:
        """The cost of a split, which is never negative.

        The two children have these shares of its mass and these variances of f. Their means of f
        differ by `gap`.
        """
        return ZERO

    def split_matters(self, cell: Moments, shares: Sequence[arb], beside: arb) -> bool:
        """Whether the cost of a split may be more than a rounding error in the cost `beside` it.

        This only saves work. A floor may leave out that cost, so it is valid for either answer.
        """
        return False

    def uncuttable(self, shape: Shape) -> bool:
        """Whether the shape has one level, or two of which one is too rare for a leaf."""
        if shape.levels == 2:
            return self.least_mass > shape.rarest
        return shape.levels == 1


@dataclass(frozen=True)
class Budget(Question):
    """What is the least bias of a tree that has at most this many leaves?"""

    KEYS = ("leaves",)

    leaves: int


@dataclass(frozen=True)
class Honest(Question):
    """What is the least risk of a permissible tree whose leaves average n fresh samples?"""

    KEYS = ("n", "sigma2", "empty_leaf", "min_leaf")

    counts: SampleCounts
    sigma2: arb
    rule: str
    min_leaf: float

    def leaf_cost(self, mass: arb, squared_mean: arb, variance: arb) -> arb:
        """V + (V + σ²)·h, and m²·P₀ too under the rule `zero`. See "A leaf"."""
        cost = variance + (variance + self.sigma2) * self.counts.h(mass)
        if self.rule == "zero":
            cost += squared_mean * self.counts.empty(mass)
        return cost

    def split_cost(
        self, mass: arb, shares: Sequence[arb], gap: arb, variances: Sequence[arb]
    ) -> arb:
        """What empty leaves cost under the rule `ancestor`. See "The ancestor rule"."""
        if self.rule != "ancestor":
            return ZERO
        spend(14)
        empty = self.counts.empty
        squared_gap = gap * gap
        cost = empty(mass) * shares[0] * shares[1] * squared_gap
        for child, sibling in ((0, 1), (1, 0)):
            # This is ν′, the sibling's chance of each sample given that the child is empty.
            sibling_mass = mass * shares[sibling]
            sibling_chance = sibling_mass / (1 - mass + sibling_mass)
            bias = squared_gap * (1 - empty(sibling_chance))
            noise = (variances[sibling] + self.sigma2) * self.counts.h(sibling_chance)
            cost += shares[child] * empty(mass * shares[child]) * (bias + noise)
        return cost

    def split_matters(self, cell: Moments, shares: Sequence[arb], beside: arb) -> bool:
        """A split matters unless its smaller child is nearly sure to hold a sample."""
        if self.rule != "ancestor":
            return False
        spend(3)
        smaller = min(float(shares[0]), float(shares[1]))
        chance_of_empty = math.exp(-self.counts.n * float(cell.mass) * smaller)
        # What the empty child then costs, times its share, is at most about (V + σ²)/share.
        most = chance_of_empty * float(cell.variance + self.sigma2)
        return most > _ROUNDING * smaller * float(beside)


def read_budget(file: Fields, model: Model, track: Track) -> Budget:
    """The question of a file that gives `leaves`."""
    return Budget(model, track, ZERO, file.whole("leaves", 1, _MAX_COUNT))


def read_honest(file: Fields, model: Model, track: Track) -> Honest:
    """The question of a file that gives `n`."""
    n = file.whole("n", 1, _MAX_COUNT)
    sigma2 = arb(file.number("sigma2", 0))
    rule = file.choice("empty_leaf", RULES)
    min_leaf = file.number("min_leaf", 0, n)
    slack = fmpq(1, 10**SLACK_DIGITS)
    least_mass = arb(exact(min_leaf) * (1 - slack) / n)
    return Honest(model, track, least_mass, SampleCounts(n), sigma2, rule, min_leaf)
