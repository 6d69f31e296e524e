"""A shape is a law of x and a function φ. This module has the interface, and the finite shapes.

Throughout the checker, the interval from `low` to `high` is low < x ≤ high.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cached_property, reduce

from flint import arb, fmpq

from .balls import ONE, ZERO, exact, need
from .moments import NOTHING, POOLING_WORK, Moments, Runs, pooled
from .work import spend


class Shape(ABC):
    """A law and a function, whose moments and range on any interval come from closed forms."""

    #: The interval that holds all the probability.
    ends: tuple[float, float]
    #: The number of levels, which is 0 for a continuous law.
    levels = 0
    #: Whether a cell holds an interval of x. Otherwise it may hold any set of levels.
    ordered = True
    #: The least probability of a level, which is 0 for a continuous law.
    rarest = fmpq(0)
    #: For a straight line on a uniform law, φ at the upper end less φ at the lower.
    rise: arb | None = None

    @abstractmethod
    def _moments(self, low: float, high: float) -> Moments:
        """The moments of φ on an interval within `ends`, which may have no probability."""

    @abstractmethod
    def extremes(self, low: float, high: float) -> list[arb]:
        """Values among which are the least and the greatest φ on an interval."""

    def moments(self, low: float, high: float) -> Moments:
        """The moments of φ on an interval within `ends`, which must have some probability."""
        return _not_empty(self._moments(low, high))

    @cached_property
    def whole(self) -> Moments:
        """The moments of φ under the whole law."""
        return self.moments(*self.ends)._replace(mass=ONE)


class Continuous(Shape):
    """A shape whose law has a density."""

    #: The slope of φ, if it is a straight line.
    slope: arb | None = None

    @property
    @abstractmethod
    def entropy(self) -> arb:
        """The differential entropy of the law, in nats."""


class Finite(Shape):
    """Level i sits at x = i, and has φ = effects[i]. Its chance is its share of the weights."""

    def __init__(self, weights: list[float], effects: list[float], ordered: bool) -> None:
        spend(40 * len(effects))
        weight_sum = sum(map(exact, weights))
        self.chances = [exact(weight) / weight_sum for weight in weights]
        self.effects = effects
        self.levels = len(effects)
        self.ends = (-1, self.levels - 1)
        self.rarest = self.chances[weights.index(min(weights))]
        # Every set of two levels or fewer is a run.
        self.ordered = ordered or self.levels <= 2
        self._each_level = [
            Moments(arb(chance), arb(effect), ZERO)
            for chance, effect in zip(self.chances, effects, strict=True)
        ]
        self._runs = Runs(self._each_level)

    def _moments(self, low: float, high: float) -> Moments:
        return self._runs.between(math.floor(low) + 1, math.floor(high) + 1)

    def extremes(self, low: float, high: float) -> list[arb]:
        effects = self.effects[math.floor(low) + 1 : math.floor(high) + 1]
        spend(len(effects) / 4)
        return [arb(min(effects)), arb(max(effects))]

    def on_levels(self, levels: Collection[int]) -> Moments:
        """The moments of φ on a set of levels, which must not be empty."""
        spend(POOLING_WORK * len(levels))
        return _not_empty(reduce(pooled, (self._each_level[i] for i in levels), NOTHING))


def _not_empty(moments: Moments) -> Moments:
    """The same moments, after a check that their set certainly has some probability."""
    need(moments.mass > 0, "a cut leaves no probability on one of its sides")
    return moments
