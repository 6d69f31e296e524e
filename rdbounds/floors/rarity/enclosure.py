"""Affine arithmetic on boxes in the plane. Its error falls with the square of a box's size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rdbounds._core import Array


class Enclosure:
    """A function that is within `error` of centre + first·e₁ + second·e₂, where e₁ and e₂ span [−1, 1] on each box."""

    __array_ufunc__ = None  # So that an array on the left defers to these operators.

    def __init__(self, centre: Any, first: Any = 0.0, second: Any = 0.0, error: Any = 0.0) -> None:
        self.centre, self.first, self.second, self.error = centre, first, second, error

    @property
    def radius(self) -> Array:
        return np.abs(self.first) + np.abs(self.second) + self.error

    @property
    def low(self) -> Array:
        return self.centre - self.radius

    @property
    def high(self) -> Array:
        return self.centre + self.radius

    def __add__(self, other: Any) -> "Enclosure":
        if not isinstance(other, Enclosure):
            return Enclosure(self.centre + other, self.first, self.second, self.error)
        slopes = self.first + other.first, self.second + other.second
        return Enclosure(self.centre + other.centre, *slopes, self.error + other.error)

    def __mul__(self, other: Any) -> "Enclosure":
        if not isinstance(other, Enclosure):
            return Enclosure(
                self.centre * other,
                self.first * other,
                self.second * other,
                self.error * np.abs(other),
            )
        return Enclosure(
            self.centre * other.centre,
            self.centre * other.first + other.centre * self.first,
            self.centre * other.second + other.centre * self.second,
            np.abs(self.centre) * other.error
            + np.abs(other.centre) * self.error
            + self.radius * other.radius,
        )

    def __sub__(self, other: Any) -> "Enclosure":
        return self + other * -1.0

    def __rsub__(self, other: Any) -> "Enclosure":
        return self * -1.0 + other

    __radd__, __rmul__ = __add__, __mul__

    def about_chord(self, ends: tuple[Array, Array], least: Array, most: Array) -> "Enclosure":
        """f(self), given f at `low` and `high`, and the range of f less the chord between them."""
        radius = self.radius
        rise = (ends[1] - ends[0]) / 2 / np.where(radius > 0, radius, 1)
        centre = (ends[0] + ends[1] + least + most) / 2
        return Enclosure(
            centre,
            rise * self.first,
            rise * self.second,
            np.abs(rise) * self.error + (most - least) / 2,
        )


def bent(f: Callable[[Array], Array], x: Any) -> Any:
    """f(x) for a convex or concave f, which strays from its chord by at most twice what it does at the middle."""
    if not isinstance(x, Enclosure):
        return f(x)
    ends = f(x.low), f(x.high)
    reach = 2 * f(x.centre) - ends[0] - ends[1]
    return x.about_chord(ends, np.minimum(reach, 0), np.maximum(reach, 0))


def piecewise(knots: Array, values: Array, x: Any) -> Any:
    """The linear interpolant at x, constant beyond its knots. Unless x is an enclosure, `values` may have rows."""
    if not isinstance(x, Enclosure):
        cell = (np.searchsorted(knots, x) - 1).clip(0, len(knots) - 2)
        share = ((x - knots[cell]) / np.diff(knots)[cell]).clip(0, 1)
        return values[..., cell] * (1 - share) + values[..., cell + 1] * share
    low, high = x.low, x.high
    ends = np.interp(low, knots, values), np.interp(high, knots, values)
    slope = (ends[1] - ends[0]) / np.where(high > low, high - low, 1)
    least, most = np.zeros((2, len(low)))
    first, stop = np.searchsorted(knots, low, "right"), np.searchsorted(knots, high)
    for k in range((stop - first).max(initial=0)):
        at = np.flatnonzero(first + k < stop)
        stray = values[first[at] + k] - ends[0][at] - slope[at] * (knots[first[at] + k] - low[at])
        least[at], most[at] = np.minimum(least[at], stray), np.maximum(most[at], stray)
    return x.about_chord(ends, least, most)


def enclosed(x: Any) -> Enclosure:
    return x if isinstance(x, Enclosure) else Enclosure(x)


def inverse(x: Any) -> Any:
    """1/x. It is NaN, which proves nothing, if x may not be positive."""
    return bent(lambda y: 1 / np.where(y > 0, y, np.nan), x)


def where(condition: Array, this: Any, that: Any) -> Any:
    return this * condition + that * ~condition
