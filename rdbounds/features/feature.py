"""What the engines may ask of one feature and its component."""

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
    """A feature's support in consecutive bins, each of positive mass.

    `cuts` separate the bins. If `divisible`, a tree may also cut inside a bin, where φ stays in [low, high].
    `slope` is the value nearest to 0 that dφ/dP takes in the bin, with P the probability below x; 0 if unknown.
    """

    cuts: Array
    moments: Moments
    low: Array
    high: Array
    slope: Array
    divisible: bool

    def __len__(self) -> int:
        return len(self.moments.mass)

    def merged(self, starts: Array) -> "Bins":
        """Wider bins, which begin at these ones. The first is 0."""
        moments = pool_ranges(self.moments, starts, np.append(starts[1:], len(self)))
        ends = np.minimum.reduceat(self.low, starts), np.maximum.reduceat(self.high, starts)
        return Bins(
            self.cuts[starts[1:] - 1],
            moments,
            *ends,
            0.0 * starts,
            self.divisible or len(starts) < len(self),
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
        """The slope of φ and the entropy of x in nats, if x is continuous and φ is known to be straight."""
        return None

    def coding(self) -> Coding | None:
        """The order in which a tree should cut the levels, if the values of x do not give it."""
        return None

    def recoded(self, coding: Coding) -> "Feature | None":
        """The feature with x replaced by its rank, or None if the coding does not fit it."""
        return None

    def in_cutting_order(self, coding: Coding | None = None) -> "Feature":
        coding = coding or self.coding()
        return (self.recoded(coding) if coding else None) or self


def cell_count(features: Iterable[Feature]) -> float:
    """How many cells trees can make: the product of each feature's runs of levels, or sets of unordered ones."""
    sizes = ((feature.levels or math.inf, feature.ordered) for feature in features)
    return math.prod(
        size * (size + 1) / 2 if ordered else 2.0 ** min(size, 100) - 1 for size, ordered in sizes
    )


class Scaled(Feature):
    """Another feature's component times a constant."""

    def __init__(self, shape: Feature, factor: float) -> None:
        self.shape, self.factor = shape, factor
        self.mean, self.variance = factor * shape.mean, factor * factor * shape.variance
        self.numerical, self.ordered, self.span = shape.numerical, shape.ordered, shape.span
        self.levels, self.rarest, self.bounded = shape.levels, shape.rarest, shape.bounded

    def _scaled(self, moments: Moments) -> Moments:
        return Moments(moments.mass, self.factor * moments.mean, self.factor**2 * moments.variance)

    def moments(self, low: Array, high: Array) -> Moments:
        return self._scaled(self.shape.moments(low, high))

    def bins(self, count: int) -> Bins:
        bins = self.shape.bins(count)
        ends = (
            np.sort(self.factor * np.stack([bins.low, bins.high]), 0)
            if self.factor
            else np.zeros((2, len(bins)))
        )
        moments = self._scaled(bins.moments)
        return replace(
            bins, moments=moments, low=ends[0], high=ends[1], slope=self.factor * bins.slope
        )

    def quantile(self, share: Array) -> Array:
        return self.shape.quantile(share)

    def evaluate(self, x: Array) -> Array:
        return self.factor * self.shape.evaluate(x)


class Line(Feature):
    """φ(x) = offset + slope·x for x uniform on [low, high]. Every moment is a closed form."""

    def __init__(
        self, low: float = 0.0, high: float = 1.0, slope: float = 1.0, offset: float = 0.0
    ) -> None:
        self.low, self.high, self.slope, self.offset = low, high, slope, offset
        self.span, self.bounded = (low, high), True
        self.mean = offset + slope * (low + high) / 2
        self.variance = (slope * (high - low)) ** 2 / 12

    def moments(self, low: Array, high: Array) -> Moments:
        low, high = np.clip(low, self.low, self.high), np.clip(high, self.low, self.high)
        width = np.maximum(high - low, 0)
        return Moments(
            width / (self.high - self.low),
            self.evaluate((low + high) / 2),
            (self.slope * width) ** 2 / 12,
        )

    def bins(self, count: int) -> Bins:
        edges = np.linspace(self.low, self.high, count + 1)
        ends = np.sort(self.evaluate(np.stack([edges[:-1], edges[1:]])), axis=0)
        slope = np.full(count, self.slope * (self.high - self.low))
        return Bins(
            edges[1:-1],
            self.moments(edges[:-1], edges[1:]),
            ends[0],
            ends[1],
            slope,
            divisible=True,
        )

    def quantile(self, share: Array) -> Array:
        return self.low + (self.high - self.low) * share

    def evaluate(self, x: Array) -> Array:
        return self.offset + self.slope * x

    def line(self) -> tuple[float, float]:
        return self.slope, math.log(self.high - self.low)
