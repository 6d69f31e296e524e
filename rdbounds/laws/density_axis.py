"""A change of variable x = x(u) that stretches a law's support over all real numbers u.

It is chosen so that a power tail, or a pole at an end of the support, makes the log density of u
straight, and so easy to interpolate.
"""

import math

import numpy as np
from scipy.special import expit

from rdbounds._core import Array


class Axis:
    """The map between x and u: a logit for two finite ends, a logarithm for one, else arcsinh.

    The `quartiles` centre and scale the map if the support has no finite end.
    """

    def __init__(self, support: tuple[float, float], quartiles: Array) -> None:
        self.low, self.high = support
        self.has_low = math.isfinite(self.low)
        self.has_high = math.isfinite(self.high)
        self.centre = quartiles[1]
        self.scale = quartiles[2] - quartiles[0]

    def u(self, x: Array) -> Array:
        """The u that belongs to each x. It is infinite at a finite end, and beyond it."""
        if not self.has_low and not self.has_high:
            return np.arcsinh((x - self.centre) / self.scale)
        x = np.clip(x, self.low, self.high)
        if self.has_low and self.has_high:
            return np.log(x - self.low) - np.log(self.high - x)
        if self.has_low:
            return np.log(x - self.low)
        return -np.log(self.high - x)

    def x(self, u: Array) -> Array:
        """The x that belongs to each u."""
        if self.has_low and self.has_high:
            gap = (self.high - self.low) * expit(-np.abs(u))
            return np.where(u < 0, self.low + gap, self.high - gap)
        if self.has_low:
            return self.low + np.exp(u)
        if self.has_high:
            return self.high - np.exp(-u)
        return self.centre + self.scale * np.sinh(u)

    def log_stretch(self, u: Array) -> Array:
        """log dx/du, which turns the log density of x into that of u."""
        if self.has_low and self.has_high:
            return math.log(self.high - self.low) - np.logaddexp(0, u) - np.logaddexp(0, -u)
        if self.has_low:
            return u
        if self.has_high:
            return -u
        return math.log(self.scale / 2) + np.logaddexp(u, -u)

    def limits(self) -> Array:
        """The least and the greatest u at which floats still tell x from the support's ends."""
        lowest = self.low + _least_gap(self.low) if self.has_low else -1e150
        highest = self.high - _least_gap(self.high) if self.has_high else 1e150
        return self.u(np.array([lowest, highest]))


def _least_gap(end: float) -> float:
    """How far x must stay from this end of the support for their distance to keep some digits."""
    return max(1e-13 * abs(end), 1e-290)
