"""A continuous law rebuilt from its density, for when scipy's quantiles are slow or lose a tail.

The log density is interpolated on panels (see `density_panels`), which are then cut into narrow
strips. On each strip the log density is taken to be straight, so the table's probabilities and
quantiles are exact inverses of each other. Panels and strips are intervals of u, which is x after
the change of variable of `density_axis`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from rdbounds._core import Array, Function
from rdbounds.laws.density_axis import Axis
from rdbounds.laws.density_panels import (
    EMPTY,
    MIDDLE,
    TO_SERIES,
    Panels,
    Quality,
    settled_panels,
)

#: A tail is trusted as far as its probability has this relative accuracy.
TAIL_ACCURACY = 1e-5
_MOST_STRIPS = 2e5


class Side:
    """The probabilities and quantiles of one tail, from strips in order from the outside in.

    `edges` are values of `sign`·u, where the sign is −1 for the upper tail. `rise` is the change
    in the log density across each strip, and `outside` is the mass before the first strip.
    """

    def __init__(
        self, axis: Axis, sign: int, edges: Array, mass: Array, rise: Array, outside: float
    ) -> None:
        self.axis = axis
        self.sign = sign
        self.edges = edges
        self.mass = mass
        self.before = np.cumsum(np.append(outside, mass))
        # The formulas below divide by the rise.
        self.rise = np.where(np.abs(rise) < 1e-12, 1e-12, rise.clip(-20, 20))

    def tail(self, x: Array) -> Array:
        """The probability beyond each x."""
        u = self.sign * self.axis.u(x)
        i = (np.searchsorted(self.edges, u) - 1).clip(0, len(self.mass) - 1)
        of_width = np.clip((u - self.edges[i]) / (self.edges[i + 1] - self.edges[i]), 0, 1)
        of_mass = np.expm1(self.rise[i] * of_width) / np.expm1(self.rise[i])
        return np.where(u == -np.inf, 0.0, self.before[i] + self.mass[i] * of_mass)

    def quantile(self, share: Array) -> Array:
        """The x that has each share of the probability beyond it."""
        i = (np.searchsorted(self.before, share) - 1).clip(0, len(self.mass) - 1)
        of_mass = np.clip((share - self.before[i]) / self.mass[i], 0, 1)
        of_width = np.log1p(of_mass * np.expm1(self.rise[i])) / self.rise[i]
        u = self.edges[i] + of_width * (self.edges[i + 1] - self.edges[i])
        return self.axis.x(self.sign * u)


@dataclass(frozen=True, eq=False)
class DensityTable:
    """A law as a table, with estimates of how accurate the table is."""

    lower: Side
    upper: Side
    #: The integral of the density, which should be 1. The two sides are divided by it.
    total: float
    #: The estimated error in any probability.
    error: float
    #: The smallest tail probability that is accurate, on the lower and on the upper side.
    trusted: tuple[float, float]
    entropy: float
    entropy_error: float


class _Strips(NamedTuple):
    """Each array has a column for each strip, and rows for its start, its middle and its end."""

    u: Array
    logs: Array
    #: The terms of Simpson's rule for the strip's mass.
    weights: Array


def tabulate(
    logpdf: Function, support: tuple[float, float], bulks: Array, budget: int, rarity: float
) -> DensityTable:
    """The law with this log density, out to tails of mass exp(−rarity).

    `logpdf` is evaluated at about `budget` points at most. Each row of `bulks` holds three
    increasing values of x around some of the mass.
    """
    axis = Axis(support, bulks[0])
    panels, quality = settled_panels(logpdf, axis, bulks, budget, rarity)
    error = float(quality.error.sum())

    strips = _strips(panels, quality.mass)
    outside, decay = _beyond_the_panels(panels)
    mass = strips.weights.sum(axis=0)
    total = float(mass.sum() + outside.sum())
    rise = strips.logs[2] - strips.logs[0]
    edges = np.append(strips.u[0], strips.u[2, -1])
    entropy = _entropy(axis, strips, outside, total)
    mass_in_doubt = error + abs(total - 1) + outside @ (1 + 1 / decay)

    return DensityTable(
        lower=Side(axis, 1, edges, mass / total, rise, outside[0] / total),
        upper=Side(axis, -1, -edges[::-1], mass[::-1] / total, -rise[::-1], outside[1] / total),
        total=total,
        error=error,
        trusted=(
            _smallest_accurate_tail(panels, quality, 1, axis.has_low, rarity),
            _smallest_accurate_tail(panels, quality, -1, axis.has_high, rarity),
        ),
        entropy=entropy,
        entropy_error=float(mass_in_doubt * (40 + abs(entropy))),
    )


def _entropy(axis: Axis, strips: _Strips, outside: Array, total: float) -> float:
    """The mean of −log density of x, over the strips and the mass `outside` their two ends."""
    surprise = axis.log_stretch(strips.u) - strips.logs + math.log(total)
    surprise_at_ends = np.array([surprise[0, 0], surprise[-1, -1]])
    return float(((strips.weights * surprise).sum() + outside @ surprise_at_ends) / total)


def _strip_counts(panels: Panels, mass: Array) -> Array:
    """How many strips each panel gets: more if it is heavy, steep or wide."""
    start, width, logs = panels
    steepness = np.ptp(logs, axis=1).clip(max=30)
    counts = np.where(mass > 1e-9, 200, 20) * (2 + steepness + width.clip(max=30))
    # A strip must span at least a thousand floats.
    counts = np.minimum(counts, 1 + 1e-3 * width / np.spacing(np.abs(start) + width))
    return np.ceil(counts * min(1, _MOST_STRIPS / counts.sum())).astype(int)


def _strips(panels: Panels, mass: Array) -> _Strips:
    """Cut the panels into strips, and evaluate each panel's series at three points of each."""
    counts = _strip_counts(panels, mass)
    panel = np.repeat(np.arange(len(counts)), counts)
    rank_in_panel = np.arange(len(panel)) - np.repeat(np.cumsum(counts) - counts, counts)
    of_width = (rank_in_panel + np.array([[0], [0.5], [1]])) / counts[panel]
    u = panels.start[panel] + panels.width[panel] * of_width
    series = (panels.logs @ TO_SERIES).T[:, None, panel]
    logs = chebyshev.chebval(2 * of_width - 1, series, tensor=False)
    # A series may overshoot where the density jumps.
    logs = logs.clip(EMPTY, panels.logs.max(axis=1)[panel] + 0.5)
    weights = np.exp(logs) * np.array([[1], [4], [1]]) / 6 * (panels.width / counts)[panel]
    return _Strips(u, logs, weights)


def _beyond_the_panels(panels: Panels) -> tuple[Array, Array]:
    """The mass beyond each end, and the rate at which the density is taken to decay there.

    That mass matters where a pole sits at an end of the support.
    """
    at_ends = np.array([panels.logs[0, 0], panels.logs[-1, -1]])
    at_middles = panels.logs[[0, -1], MIDDLE]
    decay = np.maximum((at_middles - at_ends) / (panels.width[[0, -1]] / 2), 1e-3)
    return np.exp(at_ends) / decay, decay


def _smallest_accurate_tail(
    panels: Panels, quality: Quality, step: int, has_end: bool, rarity: float
) -> float:
    """The smallest tail probability that the table gives to within `TAIL_ACCURACY`.

    It is for the lower side if `step` is 1, and for the upper if it is −1. `has_end` says whether
    the support is finite on that side, and the panels stop at a tail of exp(−rarity).
    """
    unsettled = (quality.roughness > 1e-7) & ~quality.noisy
    error = np.where(unsettled, quality.error, 0.0)[::step]
    mass = quality.mass[::step]
    least_accurate_mass = np.cumsum(error) / TAIL_ACCURACY
    outside = np.cumsum(mass) - mass
    inaccurate = (least_accurate_mass > outside) & (outside < 0.01)
    smallest = max(
        least_accurate_mass[inaccurate].max(initial=0), math.exp(-rarity) / TAIL_ACCURACY
    )

    # A faint density that stops dead where the support goes on has been lost to scipy's rounding.
    logs = panels.logs.ravel()[::step]
    outermost = logs[np.argmax(logs > EMPTY)]
    if not has_end and logs[0] == EMPTY and outermost < -15:
        return max(smallest, math.exp(outermost) / TAIL_ACCURACY)
    return smallest
