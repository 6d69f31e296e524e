"""The coordinates of a rate-distortion problem, which are bits or lines, and their closed forms.

At a slope α, each coordinate minimises D_j + α·R_j on its own ("Methods" in
docs/proofs/published-bounds.md, where α is called the multiplier). A *bit* is a feature with two
levels, and a *line* is a continuous feature with a straight component. A coordinate's *cap* is its
distortion at rate 0, and a bit's *strength* is β²/α. Slopes are passed as log α, since α spans
more than the range of a float. Rates are in nats.
"""

import math
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import entr, xlog1py

from rdbounds._core import Array

#: The exponential of anything up to this is safely a float.
MAX_EXPONENT = 700
#: A fair bit with β²/α below this is summed by a series, which is then accurate to 1e-10.
_SERIES = 0.01
#: Sums over very many bits go by blocks that are small enough to stay in the processor's cache.
_BLOCK = 2**15


class Point(NamedTuple):
    """The total distortion and rate at a slope."""

    distortion: float
    rate: float
    #: The rate's rounding error, roughly, in units of the last place of 1.
    work: float

    def plus(self, other: "Point") -> "Point":
        """The totals for the coordinates of both."""
        distortion = self.distortion + other.distortion
        return Point(distortion, self.rate + other.rate, self.work + other.work)


def entropy(pi: Array) -> Array:
    """The entropy H(π) of a bit, in nats."""
    return entr(pi) - xlog1py(1 - pi, -pi)


def _strength(weight: Array, log_slope: float) -> Array:
    """β²/α, limited to a value at which a bit's distortion has underflowed to 0."""
    root = math.exp(min(-log_slope / 2, MAX_EXPONENT))
    with np.errstate(over="ignore"):
        return np.minimum(weight * root * root, 1e4)


def _flip_chance(strength: Array) -> tuple[Array, Array]:
    """The optimal δ = 1/(1 + e^strength), before it is limited to π, and its entropy."""
    odds = np.exp(-strength)
    delta = odds / (1 + odds)
    return delta, np.log1p(odds) + strength * delta


def _weak_below(pi: Array) -> Array:
    """The strength below which a bit is *weak*.

    A weak bit stays at its cap if it is skewed, and is summed by the series if it is fair.
    """
    near_half = np.log1p((1 - 2 * pi) / np.maximum(pi, 0.25))
    log_odds = np.where(pi > 0.25, near_half, np.log1p(-pi) - np.log(pi))
    return np.where(pi == 0.5, _SERIES, log_odds)


@dataclass(frozen=True)
class BitCurve:
    """The distortion and rate of some bits, at any log α of at least `lowest`.

    The bits that are weak at `lowest` stay weak above it, so three sums stand for them all.
    """

    lowest: float
    #: The strong bits' β², π and H(π).
    weight: Array
    pi: Array
    full_rate: Array
    #: The total cap of the weak bits.
    weak_cap: float
    #: Σx² and Σx⁴ over the weak fair bits, where x is the strength at `lowest`.
    squares: float
    fourths: float

    def at(self, log_slope: float) -> Point:
        """The totals at this slope: the strong bits one by one, and the weak from their sums."""
        delta, entropy_left = _flip_chance(_strength(self.weight, log_slope))
        active = delta < self.pi
        rate = float(((self.full_rate - entropy_left) * active).sum())
        distortion = self.weak_cap + float((self.weight * np.minimum(delta, self.pi)).sum())
        # A weak fair bit has the rate x²/8 − x⁴/64, and is α(x²/4 − x⁴/48) below its cap.
        shrink = math.exp(2 * (self.lowest - log_slope))
        squares = self.squares * shrink
        fourths = self.fourths * shrink * shrink
        rate += squares / 8 - fourths / 64
        distortion -= math.exp(log_slope) * (squares / 4 - fourths / 48)
        return Point(distortion, rate, float(np.count_nonzero(active)) + rate)


@dataclass(frozen=True)
class BitSource:
    """Bits of weight β² > 0. `pi` is in (0, ½], with one shared entry or one for each bit."""

    weight: Array
    pi: Array

    @cached_property
    def _sorted(self) -> tuple[Array, ...]:
        """The weights, probabilities and `_weak_below`, from the weakest bit to the strongest."""
        threshold = _weak_below(self.pi)
        if len(self.pi) == 1:
            return np.broadcast_arrays(np.sort(self.weight), self.pi, threshold)
        order = np.argsort(self.weight / threshold)
        return self.weight[order], self.pi[order], threshold[order]

    def strongest(self, count: int) -> "BitSource":
        """The source of the `count` strongest bits, whose rate is no higher at any slope."""
        weight, pi, _ = self._sorted
        return BitSource(weight[-count:], pi[-count:])

    def above(self, lowest: float) -> BitCurve:
        """The distortion and rate for log α ≥ `lowest`."""
        weight, pi, threshold = self._sorted

        def weak_above(i: int) -> float:
            """The log α above which bit i is weak."""
            return math.log(weight[i]) - math.log(threshold[i])

        weak = bisect(range(len(weight)), lowest, key=weak_above)
        if len(self.pi) == 1:
            cap = weight[:weak].sum() * self.pi[0]
        else:
            cap = (weight[:weak] * pi[:weak]).sum()
        fair = weight[:weak]
        if (self.pi != 0.5).any():
            fair = fair[pi[:weak] == 0.5]
        squares, fourths = _power_sums(fair, lowest)
        strong_pi = pi[weak:]
        return BitCurve(
            lowest, weight[weak:], strong_pi, entropy(strong_pi), float(cap), squares, fourths
        )

    def allocation(self, log_slope: float) -> Array:
        """Each bit's distortion at this slope."""
        delta, _ = _flip_chance(_strength(self.weight, log_slope))
        return self.weight * np.minimum(self.pi, delta)


def _power_sums(weight: Array, log_slope: float) -> tuple[float, float]:
    """The sums of the squares and of the fourth powers of the strengths."""
    squares = 0.0
    fourths = 0.0
    for start in range(0, len(weight), _BLOCK):
        square = _strength(weight[start : start + _BLOCK], log_slope) ** 2
        squares += float(square.sum())
        fourths += float(np.einsum("i,i", square, square))
    return squares, fourths


@dataclass(frozen=True)
class LineSource:
    """Continuous coordinates with R_j = ½ log(w_j / D_j) for D_j ≤ w_j, given by log w_j.

    At a slope α, each has the distortion α/2, which is called the level, or its cap if lower.
    """

    log_cap: Array

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.log_cap)

    @cached_property
    def _caps(self) -> Array:
        return np.exp(self._sorted)

    def at(self, log_slope: float) -> Point:
        """The totals at this slope. A line whose cap is below the level adds no rate."""
        log_level = log_slope - math.log(2)
        idle = int(np.searchsorted(self._sorted, log_level))
        active = len(self._sorted) - idle
        rate = float((self._sorted[idle:] - log_level).sum()) / 2
        distortion = float(self._caps[:idle].sum())
        if active:
            distortion += active * math.exp(log_level)
        return Point(distortion, rate, active * (abs(log_level) + 1) + rate)

    @cached_property
    def _prices_at_caps(self) -> Array:
        """The −log A for which each cap, from the largest down, is the optimal level."""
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
        """Each line's distortion at this slope."""
        return np.exp(np.minimum(self.log_cap, log_slope - math.log(2)))
