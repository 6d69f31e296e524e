"""What floors and ceilings may ask of one feature, and the two simplest kinds of feature."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.laws import Moments, pool_ranges

Label = str | float


class Coding(NamedTuple):
    """The levels of a feature, and the rank by which a tree's thresholds see each."""

    labels: tuple[Label, ...]
    ranks: tuple[int, ...]


@dataclass(frozen=True)
class Bins:
    """A feature's support in consecutive bins, each of positive mass."""

    #: The values of x that separate the bins.
    cuts: Array
    moments: Moments
    #: The least and the greatest φ in each bin.
    low: Array
    high: Array
    #: The value of dφ/dP nearest to 0 in each bin, or 0 if unknown. P is the probability below x.
    slope: Array
    #: Whether a tree may also cut inside a bin.
    divisible: bool

    def __len__(self) -> int:
        return len(self.moments.mass)

    def merged(self, starts: Array) -> "Bins":
        """Wider bins, which begin at the bins with these indices. The first index is 0."""
        return Bins(
            cuts=self.cuts[starts[1:] - 1],
            moments=pool_ranges(self.moments, starts, np.append(starts[1:], len(self))),
            low=np.minimum.reduceat(self.low, starts),
            high=np.maximum.reduceat(self.high, starts),
            slope=np.zeros(len(starts)),
            divisible=self.divisible or len(starts) < len(self),
        )


class Feature(ABC):
    """The law of one feature x, with the component φ(x) that it adds to f."""

    mean: float
    variance: float
    #: Whether its moments come from quadrature or a truncated series.
    numerical: bool = False
    #: False if a cell may hold any subset of the levels.
    ordered: bool = True
    #: The number of levels, and the probability of the rarest; None for a continuous feature.
    levels: int | None = None
    rarest: float | None = None
    #: The ends of the support if x is uniform and φ is a straight line.
    span: tuple[float, float] | None = None
    #: Whether x is continuous on a bounded support.
    bounded: bool = False

    @abstractmethod
    def moments(self, low: Array, high: Array) -> Moments:
        """The moments of φ on each interval low < x ≤ high."""

    @abstractmethod
    def bins(self, count: int) -> Bins:
        """The support in about `count` bins, finer where φ moves faster."""

    @abstractmethod
    def quantile(self, share: Array) -> Array:
        """The value of x below which each share of the mass lies."""

    @abstractmethod
    def evaluate(self, x: Array) -> Array:
        """φ(x)."""

    def line(self) -> tuple[float, float] | None:
        """The slope of φ and the entropy of x in nats, if φ is straight and x is continuous."""
        return None

    def coding(self) -> Coding | None:
        """The rank of each labelled level, with which a tree's thresholds are compared.

        It is None if the feature has no labels, so that thresholds are compared with x itself.
        """
        return None

    def recoded(self, coding: Coding) -> "Feature | None":
        """The feature with x replaced by each level's rank, or None if the coding lacks a level.

        A feature without levels always gives None.
        """
        return None

    def in_cutting_order(self, coding: Coding | None = None) -> "Feature":
        """The feature as a tree's thresholds see it, under this coding or else under its own."""
        coding = coding or self.coding()
        if coding is None:
            return self
        return self.recoded(coding) or self


def cell_count(features: Iterable[Feature]) -> float:
    """How many different cells trees can make on these features. It may be infinite."""
    return math.prod(map(_side_count, features))


def _side_count(feature: Feature) -> float:
    """How many different sides a cell can have in this feature.

    They are the runs of its levels if those are ordered, and otherwise all the nonempty sets.
    """
    size = feature.levels or math.inf
    if feature.ordered:
        return size * (size + 1) / 2
    return 2.0 ** min(size, 100) - 1


class Scaled(Feature):
    """Another feature's component times a constant."""

    def __init__(self, shape: Feature, factor: float) -> None:
        self.shape = shape
        self.factor = factor
        self.mean = factor * shape.mean
        self.variance = factor * factor * shape.variance
        self.numerical = shape.numerical
        self.ordered = shape.ordered
        self.span = shape.span
        self.levels = shape.levels
        self.rarest = shape.rarest
        self.bounded = shape.bounded

    def _scaled(self, moments: Moments) -> Moments:
        return Moments(moments.mass, self.factor * moments.mean, self.factor**2 * moments.variance)

    def moments(self, low: Array, high: Array) -> Moments:
        return self._scaled(self.shape.moments(low, high))

    def bins(self, count: int) -> Bins:
        bins = self.shape.bins(count)
        if self.factor:
            low, high = np.sort(self.factor * np.stack([bins.low, bins.high]), axis=0)
        else:
            # The shape's range may be infinite, and 0 times that would be NaN.
            low, high = np.zeros((2, len(bins)))
        moments = self._scaled(bins.moments)
        return replace(bins, moments=moments, low=low, high=high, slope=self.factor * bins.slope)

    def quantile(self, share: Array) -> Array:
        return self.shape.quantile(share)

    def evaluate(self, x: Array) -> Array:
        return self.factor * self.shape.evaluate(x)


class Line(Feature):
    """φ(x) = offset + slope·x for x uniform on [low, high]. Every moment is a closed form."""

    def __init__(
        self, low: float = 0.0, high: float = 1.0, slope: float = 1.0, offset: float = 0.0
    ) -> None:
        self.low = low
        self.high = high
        self.slope = slope
        self.offset = offset
        self.span = (low, high)
        self.bounded = True
        self.mean = offset + slope * (low + high) / 2
        self.variance = (slope * (high - low)) ** 2 / 12

    def moments(self, low: Array, high: Array) -> Moments:
        low = np.clip(low, self.low, self.high)
        high = np.clip(high, self.low, self.high)
        width = np.maximum(high - low, 0)
        return Moments(
            width / (self.high - self.low),
            self.evaluate((low + high) / 2),
            (self.slope * width) ** 2 / 12,
        )

    def bins(self, count: int) -> Bins:
        edges = np.linspace(self.low, self.high, count + 1)
        low, high = np.sort(self.evaluate(np.stack([edges[:-1], edges[1:]])), axis=0)
        slope = np.full(count, self.slope * (self.high - self.low))
        moments = self.moments(edges[:-1], edges[1:])
        return Bins(edges[1:-1], moments, low, high, slope, divisible=True)

    def quantile(self, share: Array) -> Array:
        return self.low + (self.high - self.low) * share

    def evaluate(self, x: Array) -> Array:
        return self.offset + self.slope * x

    def line(self) -> tuple[float, float]:
        return self.slope, math.log(self.high - self.low)
