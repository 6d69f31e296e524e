"""The coordinates of a rate-distortion problem, and their KKT closed forms.

At a slope α each coordinate minimises D_j + α·R_j on its own. Slopes are passed as log α, since α spans more than
the range of a float. Rates are in nats.
"""

import math
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import entr, xlog1py

from rdbounds._core import Array

#: A fair bit with β²/α below this is summed by series; the first term left out is under 1e-10 of its rate.
_SERIES = 0.01
_BLOCK = 2**15  # Small enough to stay in cache.


class Point(NamedTuple):
    """The total distortion and rate at a slope. The rate's rounding error is about `work` units in the last place."""

    distortion: float
    rate: float
    work: float


def entropy(pi: Array) -> Array:
    return entr(pi) - xlog1py(1 - pi, -pi)


def _over(weight: Array, log_slope: float) -> Array:
    """weight / α, capped where a bit is as good as resolved."""
    half = math.exp(min(-log_slope / 2, 700))
    with np.errstate(over="ignore"):
        return np.minimum(weight * half * half, 1e4)


def _resolved(x: Array) -> tuple[Array, Array]:
    """δ = 1/(1 + e^x) and its entropy."""
    odds = np.exp(-x)
    delta = odds / (1 + odds)
    return delta, np.log1p(odds) + x * delta


@dataclass(frozen=True)
class BitSource:
    """Bits of weight β² > 0. `pi` is in (0, ½], as one shared entry or one per bit."""

    weight: Array
    pi: Array

    @cached_property
    def _fair(self) -> Array:
        """The weights of the fair bits, increasing."""
        if len(self.pi) == 1:
            return np.sort(self.weight) if self.pi[0] == 0.5 else np.zeros(0)
        return np.sort(self.weight[self.pi == 0.5])

    @cached_property
    def _skewed(self) -> tuple[Array, Array]:
        """The weights and probabilities of the other bits, by the slope below which each is resolved at all."""
        if len(self.pi) == 1:
            weight = np.sort(self.weight) if self.pi[0] != 0.5 else np.zeros(0)
            return weight, np.broadcast_to(self.pi, weight.shape)
        weight, pi = self.weight[self.pi != 0.5], self.pi[self.pi != 0.5]
        order = np.argsort(weight / _log_odds(pi))
        return weight[order], pi[order]

    def strongest(self, count: int) -> "BitSource":
        """A source with fewer bits, and so with a lower rate at every slope."""
        fair, (weight, pi) = self._fair[-count:], self._skewed
        return BitSource(np.append(fair, weight[-count:]), np.append(np.full(len(fair), 0.5), pi[-count:]))

    def above(self, log_slope: float) -> "BitsAbove":
        """The source for slopes of at least α, with the bits that then barely matter summed in advance."""
        weight, pi = self._skewed
        low = bisect(range(len(weight)), log_slope, key=lambda i: math.log(weight[i]) - math.log(_log_odds(pi[i])))
        cap = float(weight[:low].sum() * self.pi[0] if len(self.pi) == 1 else (weight[:low] * pi[:low]).sum())
        weak = int(np.searchsorted(self._fair, _SERIES * math.exp(min(log_slope, 700))))
        squares = fourths = 0.0
        for start in range(0, weak, _BLOCK):
            square = _over(self._fair[start : min(start + _BLOCK, weak)], log_slope) ** 2
            squares, fourths = squares + float(square.sum()), fourths + float(np.einsum("i,i", square, square))
        sums = float(self._fair[:weak].sum()), squares, fourths
        pi = np.append(np.full(len(self._fair) - weak, 0.5), pi[low:])
        return BitsAbove(np.append(self._fair[weak:], weight[low:]), pi, entropy(pi), cap, log_slope, sums)

    def allocation(self, log_slope: float) -> Array:
        return self.weight * np.minimum(self.pi, _resolved(_over(self.weight, log_slope))[0])

    @property
    def cap(self) -> float:
        return float((self.weight * self.pi).sum())

    @property
    def full_rate(self) -> float:
        return float(np.broadcast_to(entropy(self.pi), self.weight.shape).sum())


def _log_odds(pi: Array) -> Array:
    return np.where(pi > 0.25, np.log1p((1 - 2 * pi) / np.maximum(pi, 0.25)), np.log1p(-pi) - np.log(pi))


class BitsAbove(NamedTuple):
    weight: Array
    pi: Array
    entropy: Array
    #: The distortion of the skewed bits that stay at their caps.
    cap: float
    #: Σβ², Σx² and Σx⁴ over the weak fair bits, with x = β²/α at this slope.
    log_slope: float
    sums: tuple[float, float, float]

    def at(self, log_slope: float) -> Point:
        delta, left = _resolved(_over(self.weight, log_slope))
        active = delta < self.pi
        rate = float(((self.entropy - left) * active).sum())
        distortion = self.cap + float((self.weight * np.minimum(delta, self.pi)).sum())
        total, squares, fourths = self.sums
        if total:
            shrink = math.exp(2 * (self.log_slope - log_slope))
            squares, fourths = squares * shrink, fourths * shrink * shrink
            rate += squares / 8 - fourths / 64
            distortion += total / 2 - math.exp(log_slope) * (squares / 4 - fourths / 48)
        return Point(distortion, rate, float(np.count_nonzero(active)) + rate)


@dataclass(frozen=True)
class LineSource:
    """Continuous coordinates with R_j = ½ log(w_j / D_j) for D_j ≤ w_j, given by log w_j."""

    log_cap: Array

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.log_cap)

    @cached_property
    def _caps(self) -> Array:
        return np.exp(self._sorted)

    def at(self, log_slope: float) -> Point:
        level = log_slope - math.log(2)
        idle = int(np.searchsorted(self._sorted, level))
        active = len(self._sorted) - idle
        rate = float((self._sorted[idle:] - level).sum()) / 2
        distortion = float(self._caps[:idle].sum()) + (active * math.exp(level) if active else 0)
        return Point(distortion, rate, active * (abs(level) + 1) + rate)

    @cached_property
    def _rates_at_caps(self) -> Array:
        """The total rate when the level equals each cap, from the largest down."""
        falling = self._sorted[::-1]
        return np.append(0, np.cumsum(-np.diff(falling) * np.arange(1, len(falling)))) / 2

    @cached_property
    def _prices_at_caps(self) -> Array:
        """−log A for which each cap, from the largest down, is the optimal level."""
        return self._rates_at_caps - self._sorted[::-1] - math.log(2)

    def root(self, log_price: float) -> float:
        """The log α with log α = log A + R(α). R is piecewise linear in log α, so this is exact."""
        active = int(np.searchsorted(self._prices_at_caps, -log_price))
        if not active:
            return log_price
        excess = -log_price - self._prices_at_caps[active - 1]
        return float(self._sorted[-active] + math.log(2) - excess / (1 + active / 2))

    def allocation(self, log_slope: float) -> Array:
        return np.exp(np.minimum(self.log_cap, log_slope - math.log(2)))

    @property
    def cap(self) -> float:
        return float(self._caps.sum())
