"""The shapes whose φ is a polynomial on a normal, exponential or lognormal law."""

import math
from functools import cached_property
from typing import NamedTuple

from flint import arb

from .balls import ONE, ZERO, total
from .moments import NOTHING, Moments
from .polynomials import FAR, Polynomial
from .shapes import Continuous
from .work import spend

#: The work of one value of the normal law's tail, at its slowest.
_TAIL_WORK = 120


class Integrals(NamedTuple):
    """The integrals of 1, r and r² over a set, where r is φ less its value at x = loc."""

    mass: arb
    first: arb
    second: arb


class Named(Continuous):
    """x = loc + scale·Y, where Y is standard normal, standard exponential, or exp(s·Z).

    Z is standard normal. The three laws are named "norm", "expon" and "lognorm".
    """

    def __init__(self, law: str, loc: float, scale: float, s: float, phi: Polynomial) -> None:
        spend(20 + len(phi.terms) ** 2)
        self._law = law
        self._loc = arb(loc)
        self._scale = arb(scale)
        self._s = arb(s)
        self._phi = phi
        self.ends = (-math.inf if law == "norm" else loc, math.inf)
        if phi.terms.degree() <= 1:
            self.slope = phi.terms[1]
        # With its constant set aside, a constant φ has a variance of exactly 0.
        self._constant, rest = phi.shifted(self._loc, self._scale)
        #: The coefficients of 1, r and r², as polynomials in Y.
        self._powers = [[ONE], rest.coeffs(), (rest * rest).coeffs()]
        self._known_tails = {math.inf: Integrals(ZERO, ZERO, ZERO)}

    def _moments(self, low: float, high: float) -> Moments:
        from_low = self._tail(low)
        from_high = self._tail(high)
        mass = from_low.mass - from_high.mass
        if not mass > 0:
            return NOTHING
        mean = (from_low.first - from_high.first) / mass
        mean_square = (from_low.second - from_high.second) / mass
        return Moments(mass, self._constant + mean, mean_square - mean * mean)

    def _tail(self, x: float) -> Integrals:
        """The integrals over all values above x."""
        if x not in self._known_tails:
            count = max(map(len, self._powers))
            spend(10 * count + _TAIL_WORK * (count if self._law == "lognorm" else 1))
            y = None if x == self.ends[0] else (x - self._loc) / self._scale
            if self._law == "norm":
                tail_moments = _normal_moments(y, count)
            elif self._law == "expon":
                tail_moments = _exponential_moments(y, count)
            else:
                tail_moments = _lognormal_moments(y, count, self._s)
            integrals = (total(map(arb.__mul__, terms, tail_moments)) for terms in self._powers)
            self._known_tails[x] = Integrals(*integrals)
        return self._known_tails[x]

    def extremes(self, low: float, high: float) -> list[arb]:
        start = -FAR if low == -math.inf else arb(low)
        stop = FAR if high == math.inf else arb(high)
        return self._phi.extremes(start, stop)

    @cached_property
    def entropy(self) -> arb:
        if self._law == "expon":
            return self._scale.log() + 1
        normal = self._scale.log() + (2 * arb.pi() * arb.const_e()).log() / 2
        return normal if self._law == "norm" else normal + self._s.log()


# Each function below gives M_k = E[Y^k; Y > y] for k from 0 to at least `count` − 1. Where y is
# None, the mean is over the whole law.


def _normal_moments(y: arb | None, count: int) -> list[arb]:
    """By parts, M_k = y^(k−1)·density(y) + (k − 1)·M_(k−2)."""
    if y is None:
        y = ZERO
        edge_term = ZERO
        moments = [ONE, ZERO]
    else:
        edge_term = (-y * y / 2).exp() / (2 * arb.pi()).sqrt()
        moments = [_normal_tail(y), edge_term]
    for k in range(2, count):
        edge_term *= y
        moments.append(edge_term + (k - 1) * moments[k - 2])
    return moments


def _exponential_moments(y: arb | None, count: int) -> list[arb]:
    """By parts, M_k = y^k·e^−y + k·M_(k−1)."""
    if y is None:
        y = ZERO
    edge_term = (-y).exp()
    moments = [edge_term]
    for k in range(1, count):
        edge_term *= y
        moments.append(edge_term + k * moments[k - 1])
    return moments


def _lognormal_moments(y: arb | None, count: int, s: arb) -> list[arb]:
    """M_k = exp(k²s²/2)·P(Z > log(y)/s − ks)."""
    moments = []
    for k in range(count):
        shift = k * s
        tail = ONE if y is None else _normal_tail(y.log() / s - shift)
        moments.append((shift * shift / 2).exp() * tail)
    return moments


def _normal_tail(z: arb) -> arb:
    """P(Z > z)."""
    return (z / arb(2).sqrt()).erfc() / 2
