"""Affine arithmetic, which bounds a function of two variables on many boxes at once.

It keeps track of how each quantity varies across a box, so its error falls with the square of the
box's size. The functions here also take plain arrays, so that one formula serves both the search,
which works at points, and the check, which works on boxes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import Array


@dataclass(eq=False, slots=True)
class Enclosure:
    """A function that is within `error` of centre + first·e₁ + second·e₂ on each box.

    The coordinates e₁ and e₂ each run from −1 to 1 across a box. Each field is a number, or an
    array with an entry for each box.
    """

    centre: Any
    first: Any = 0.0
    second: Any = 0.0
    error: Any = 0.0

    # This makes an array on the left of an operator defer to the operators below.
    __array_ufunc__ = None

    @property
    def radius(self) -> Array:
        """The furthest that the function can be from `centre`."""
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
        return Enclosure(
            self.centre + other.centre,
            self.first + other.first,
            self.second + other.second,
            self.error + other.error,
        )

    def __mul__(self, other: Any) -> "Enclosure":
        """The product, in which all that is not linear in e₁ and e₂ goes into the error."""
        if not isinstance(other, Enclosure):
            return Enclosure(
                self.centre * other,
                self.first * other,
                self.second * other,
                self.error * np.abs(other),
            )
        scaled_errors = np.abs(self.centre) * other.error + np.abs(other.centre) * self.error
        return Enclosure(
            self.centre * other.centre,
            self.centre * other.first + other.centre * self.first,
            self.centre * other.second + other.centre * self.second,
            scaled_errors + self.radius * other.radius,
        )

    def __sub__(self, other: Any) -> "Enclosure":
        return self + other * -1.0

    def __rsub__(self, other: Any) -> "Enclosure":
        return self * -1.0 + other

    __radd__ = __add__
    __rmul__ = __mul__

    def about_chord(self, at_low: Array, at_high: Array, least: Array, most: Array) -> "Enclosure":
        """An enclosure of f(self), given f at `low` and at `high`.

        In between, f less its chord must lie between `least` and `most`.
        """
        radius = self.radius
        slope = (at_high - at_low) / 2 / np.where(radius > 0, radius, 1)
        return Enclosure(
            (at_low + at_high + least + most) / 2,
            slope * self.first,
            slope * self.second,
            np.abs(slope) * self.error + (most - least) / 2,
        )


def enclosed(x: Any) -> Enclosure:
    """x itself if it is an enclosure, and otherwise the enclosure of the constant x."""
    return x if isinstance(x, Enclosure) else Enclosure(x)


def bent(f: Callable[[Array], Array], x: Any) -> Any:
    """f(x), for a function f that is convex or concave.

    Such a function is never further from a chord than twice its distance at the chord's middle.
    """
    if not isinstance(x, Enclosure):
        return f(x)
    at_low = f(x.low)
    at_high = f(x.high)
    furthest = 2 * f(x.centre) - at_low - at_high
    return x.about_chord(at_low, at_high, np.minimum(furthest, 0), np.maximum(furthest, 0))


def piecewise(knots: Array, values: Array, x: Any) -> Any:
    """At x, the function that is linear between these values at the knots, and constant beyond.

    Unless x is an enclosure, `values` may have a row for each of several functions.
    """
    if isinstance(x, Enclosure):
        return _piecewise_on_boxes(knots, values, x)
    segment = (np.searchsorted(knots, x) - 1).clip(0, len(knots) - 2)
    share = ((x - knots[segment]) / np.diff(knots)[segment]).clip(0, 1)
    return values[..., segment] * (1 - share) + values[..., segment + 1] * share


def _piecewise_on_boxes(knots: Array, values: Array, x: Enclosure) -> Enclosure:
    """An enclosure of a piecewise linear function of x.

    Such a function is furthest from a chord at one of the knots that the chord spans.
    """
    low = x.low
    high = x.high
    at_low = np.interp(low, knots, values)
    at_high = np.interp(high, knots, values)
    slope = (at_high - at_low) / np.where(high > low, high - low, 1)

    least = np.zeros(len(low))
    most = np.zeros(len(low))
    first_knot = np.searchsorted(knots, low, "right")
    knots_spanned = np.searchsorted(knots, high) - first_knot
    for k in range(knots_spanned.max(initial=0)):
        boxes = np.flatnonzero(k < knots_spanned)
        knot = first_knot[boxes] + k
        above_chord = values[knot] - at_low[boxes] - slope[boxes] * (knots[knot] - low[boxes])
        least[boxes] = np.minimum(least[boxes], above_chord)
        most[boxes] = np.maximum(most[boxes], above_chord)
    return x.about_chord(at_low, at_high, least, most)


def inverse(x: Any) -> Any:
    """1/x. Where x may not be positive the result is NaN, which proves nothing."""
    return bent(lambda y: 1 / np.where(y > 0, y, np.nan), x)


def where(condition: Array, this: Any, that: Any) -> Any:
    """`np.where` for arrays or enclosures. A NaN on either side gives a NaN."""
    return this * condition + that * ~condition
