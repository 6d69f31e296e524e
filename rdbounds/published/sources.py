"""The coordinates of a rate-distortion problem, and their KKT closed forms.

At a slope α each coordinate minimises D_j + α·R_j on its own. Slopes are passed as log α, since α spans more than
the range of a float. Rates are in nats.
"""

import math
from bisect import bisect
from collections.abc import Callable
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
    def _sorted(self) -> tuple[Array, ...]:
        """The weights, probabilities and `_weak_below`, by the slope above which each bit is weak."""
        below = _weak_below(self.pi)
        if len(self.pi) == 1:
            return np.broadcast_arrays(np.sort(self.weight), self.pi, below)
        order = np.argsort(self.weight / below)
        return self.weight[order], self.pi[order], below[order]

    def strongest(self, count: int) -> "BitSource":
        """A source with fewer bits, and so with a lower rate at every slope."""
        return BitSource(*(values[-count:] for values in self._sorted[:2]))

    def above(self, lowest: float) -> Callable[[float], Point]:
        """The map from log α ≥ `lowest` to the distortion and rate. The bits that are then weak are summed once."""
        weight, pi, below = self._sorted
        weak = bisect(
            range(len(weight)), lowest, key=lambda i: math.log(weight[i]) - math.log(below[i])
        )
        cap = float(
            weight[:weak].sum() * self.pi[0]
            if len(self.pi) == 1
            else (weight[:weak] * pi[:weak]).sum()
        )
        fair = weight[:weak] if (self.pi == 0.5).all() else weight[:weak][pi[:weak] == 0.5]
        # Σx² and Σx⁴ over the weak fair bits, with x = β²/α at the lowest slope.
        squares = fourths = 0.0
        for start in range(0, len(fair), _BLOCK):
            square = _over(fair[start : start + _BLOCK], lowest) ** 2
            squares, fourths = (
                squares + float(square.sum()),
                fourths + float(np.einsum("i,i", square, square)),
            )
        weight, pi, full = weight[weak:], pi[weak:], entropy(pi[weak:])

        def at(log_slope: float) -> Point:
            delta, left = _resolved(_over(weight, log_slope))
            active, shrink = delta < pi, math.exp(2 * (lowest - log_slope))
            second, fourth = squares * shrink, fourths * shrink * shrink
            rate = float(((full - left) * active).sum()) + (second / 8 - fourth / 64)
            distortion = cap + float((weight * np.minimum(delta, pi)).sum())
            distortion -= math.exp(log_slope) * (second / 4 - fourth / 48)
            return Point(distortion, rate, float(np.count_nonzero(active)) + rate)

        return at

    def allocation(self, log_slope: float) -> Array:
        return self.weight * np.minimum(self.pi, _resolved(_over(self.weight, log_slope))[0])


def _weak_below(pi: Array) -> Array:
    """The β²/α below which a skewed bit stays at its cap, and a fair one is summed by series."""
    log_odds = np.where(
        pi > 0.25, np.log1p((1 - 2 * pi) / np.maximum(pi, 0.25)), np.log1p(-pi) - np.log(pi)
    )
    return np.where(pi == 0.5, _SERIES, log_odds)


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
    def _prices_at_caps(self) -> Array:
        """−log A for which each cap, from the largest down, is the optimal level."""
        falling = self._sorted[::-1]
        rates = np.append(0, np.cumsum(-np.diff(falling) * np.arange(1, len(falling)))) / 2
        return rates - falling - math.log(2)

    def root(self, log_price: float) -> float:
        """The log α with log α = log A + R(α). R is piecewise linear in log α, so this is exact."""
        active = int(np.searchsorted(self._prices_at_caps, -log_price))
        if not active:
            return log_price
        excess = -log_price - self._prices_at_caps[active - 1]
        return float(self._sorted[-active] + math.log(2) - excess / (1 + active / 2))

    def allocation(self, log_slope: float) -> Array:
        return np.exp(np.minimum(self.log_cap, log_slope - math.log(2)))
