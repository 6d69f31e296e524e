"""A law of x and a function φ: the mass, mean and variance of any interval, from closed forms.

An interval is low < x ≤ high. On finite features and histograms the sums are rational, so a variance of 0 is exactly 0.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from flint import arb, arb_poly, fmpq, fmpq_poly

from .balls import ONE, ZERO, exact, hull, need, total

#: It stands for infinity. A polynomial with float coefficients has no turn beyond it, and is past every cap there.
_FAR = fmpq(2**8000)


class Moments(NamedTuple):
    mass: arb
    mean: arb
    variance: arb


def from_sums(mass: Any, first: Any, second: Any) -> Moments:
    """From the integrals of 1, φ and φ² over a set."""
    need(mass > 0, "a cut leaves no probability on one of its sides")
    mean = first / mass
    return Moments(arb(mass), arb(mean), arb(second / mass - mean * mean))


class Shape:
    #: The ends of the support, and what the statement calls the law and φ.
    ends: tuple[float, float]
    words: str
    #: The slope of φ, if x is continuous and φ is a straight line.
    slope: arb | None = None
    #: If the law is also uniform, φ at the upper end less φ at the lower.
    rise: arb | None = None
    #: The probabilities of the levels, if x has levels, and whether a cell may hold only runs of them.
    chances: Sequence[fmpq] = ()
    ordered = True
    #: For an interval: the integrals of 1, φ and φ² over it, and values among which are the least and the greatest φ.
    sums: Callable[..., Sequence[Any]]
    reach: Callable[..., list[arb]]

    def moments(self, low: float, high: float) -> Moments:
        return from_sums(*self.sums(low, high))

    @cached_property
    def whole(self) -> Moments:
        return self.moments(*self.ends)


class Finite(Shape):
    """Level i sits at x = i. Its probability is its share of the weights."""

    def __init__(self, weights: list[float], effects: list[float], ordered: bool) -> None:
        everything = sum(map(exact, weights))
        self.chances, self.effects = [exact(weight) / everything for weight in weights], effects
        self.size, self.ordered, self.ends = (
            len(effects),
            ordered or len(effects) <= 2,
            (-1, len(effects) - 1),
        )
        terms = [
            (p, p * y, p * y * y) for p, y in zip(self.chances, map(exact, effects), strict=True)
        ]
        self._running = [list(accumulate(column, initial=0)) for column in zip(*terms, strict=True)]

    def sums(self, low: float, high: float) -> Sequence[Any]:
        return [
            column[math.floor(high) + 1] - column[math.floor(low) + 1] for column in self._running
        ]

    def on_levels(self, levels: Iterable[int]) -> Moments:
        return from_sums(
            *map(sum, zip((0, 0, 0), *(self.sums(i - 1, i) for i in levels), strict=True))
        )

    def reach(self, low: float, high: float) -> list[arb]:
        return list(map(arb, self.effects[math.floor(low) + 1 : math.floor(high) + 1]))


@lru_cache(maxsize=4)
def _turns(*terms: fmpq) -> list[arb]:
    """Every bin of a polynomial asks for these, and they can be slow to find."""
    return [
        z.real for z, _ in fmpq_poly(list(terms)).derivative().complex_roots() if z.imag.contains(0)
    ]  # type: ignore


def extremes(curve: Any, low: Any, high: Any) -> list[arb]:
    """The values at the ends and at the turning points, among which are the least and the greatest."""
    turns = (
        [x for x in _turns(*curve.coeffs()) if not (x < low or x > high)]
        if curve.degree() > 1
        else []
    )
    return [arb(curve(low)), arb(curve(high)), *(arb(arb_poly(curve)(x)) for x in turns)]


class Histogram(Shape):
    """x is uniform within each bin. φ is `curves[i]` up to `knots[i]`, and the last curve beyond."""

    def __init__(
        self, edges: list[float], weights: list[float], knots: list[float], curves: list[fmpq_poly]
    ) -> None:
        everything, self.ends = sum(map(exact, weights)), (edges[0], edges[-1])
        bins = zip(weights, pairwise(map(exact, edges)), strict=True)
        self._bins = [(exact(weight) / everything, high - low) for weight, (low, high) in bins]
        points = sorted({*edges, *(x for x in knots if edges[0] < x < edges[-1])})
        # Between two neighbouring points, the density is constant and φ is one polynomial.
        self._points, self._curves = (
            list(map(exact, points)),
            [curves[bisect_right(knots, x)] for x in points[:-1]],
        )
        self._density = [
            mass / width
            for mass, width in (self._bins[bisect_right(edges, x) - 1] for x in points[:-1])
        ]
        self._integrals, so_far = [], [fmpq(0)] * 3
        for (low, high), density, curve in zip(
            pairwise(self._points), self._density, self._curves, strict=True
        ):
            fresh = [(density * curve**power).integral() for power in range(3)]
            self._integrals.append(
                [one - one(low) + start for one, start in zip(fresh, so_far, strict=True)]
            )
            so_far = [one(high) for one in self._integrals[-1]]
        if not knots and curves[0].degree() <= 1:
            self.slope = arb(curves[0][1])
            self.rise = self.slope * self._bins[0][1] if len(weights) == 1 else None

    def sums(self, low: float, high: float) -> Sequence[Any]:
        return [
            stop - start for start, stop in zip(self._up_to(low), self._up_to(high), strict=True)
        ]

    def _up_to(self, x: float) -> list[fmpq]:
        point = exact(x)
        return [one(point) for one in self._integrals[max(bisect_left(self._points, point) - 1, 0)]]

    def _pieces(self, low: fmpq, high: fmpq) -> Iterator[tuple[fmpq, fmpq_poly, fmpq, fmpq]]:
        for i in range(bisect_right(self._points, low) - 1, bisect_left(self._points, high)):
            yield (
                self._density[i],
                self._curves[i],
                max(low, self._points[i]),
                min(high, self._points[i + 1]),
            )

    def reach(self, low: float, high: float) -> list[arb]:
        return [
            y for p, *piece in self._pieces(exact(low), exact(high)) if p for y in extremes(*piece)
        ]

    def pace(self, low: float | fmpq, high: float | fmpq) -> arb:
        """A ball that holds dφ/dP all over an interval, where P is the probability below x. A gap gives it 0."""
        pieces = self._pieces(exact(low), exact(high))
        return hull(
            y / p if p else ZERO
            for p, curve, *ends in pieces
            for y in extremes(curve.derivative(), *ends)
        )

    def quantile(self, share: fmpq) -> fmpq:
        """The least x that has this share of the mass below it, for a share above 0."""
        i = bisect_left(
            range(len(self._curves)),
            share,
            key=lambda i: self._integrals[i][0](self._points[i + 1]),
        )
        return (share - self._integrals[i][0][0]) / self._density[i]

    def entropy(self) -> arb:
        return total(mass * arb(width / mass).log() for mass, width in self._bins if mass)


class Named(Shape):
    """x = loc + scale·y, where y is standard normal, standard exponential, or exp(s·z) for a standard normal z."""

    def __init__(self, law: str, loc: float, scale: float, s: float, curve: fmpq_poly) -> None:
        self.law, self.loc, self.scale, self.s, self._curve = law, loc, scale, arb(s), curve
        self.ends = (-math.inf if law == "norm" else loc, math.inf)
        self.slope = arb(curve[1]) if curve.degree() <= 1 else None
        in_y = curve(fmpq_poly([exact(loc), exact(scale)]))
        # With its constant set aside, a constant φ has a variance of exactly 0.
        self._constant, self._powers = (
            in_y[0],
            [((in_y - in_y[0]) ** power).coeffs() for power in range(3)],
        )
        self._known: dict[float, list[arb]] = {math.inf: [ZERO] * 3}

    def _tail(self, y: arb | None, count: int) -> list[arb]:
        """E[Y^k; Y > y] for k from 0. None is the lower end of the support."""
        if self.law == "lognorm":
            shifts = [k * self.s for k in range(count)]
            return [
                (m * m / 2).exp() * (ONE if y is None else _normal_tail(y.log() / self.s - m))
                for m in shifts
            ]
        # By parts, each moment is a term at the edge plus a multiple of an earlier moment.
        if self.law == "expon":
            edge = ONE if y is None else (-y).exp()
            found, gap = [edge], 1
        else:
            edge = ZERO if y is None else (-y * y / 2).exp() / (2 * arb.pi()).sqrt()
            found, gap = [ONE if y is None else _normal_tail(y), edge], 2
        for k in range(gap, count):
            edge *= ZERO if y is None else y
            found.append(edge + (k + 1 - gap) * found[k - gap])
        return found

    def _beyond(self, x: float) -> list[arb]:
        if x not in self._known:
            y = None if x == self.ends[0] else arb((exact(x) - exact(self.loc)) / exact(self.scale))
            tail = self._tail(y, max(map(len, self._powers)))
            self._known[x] = [
                total(c * m for c, m in zip(power, tail, strict=False)) for power in self._powers
            ]
        return self._known[x]

    def sums(self, low: float, high: float) -> Sequence[Any]:
        """These are of φ less its constant."""
        return [
            start - stop for start, stop in zip(self._beyond(low), self._beyond(high), strict=True)
        ]

    def moments(self, low: float, high: float) -> Moments:
        found = super().moments(low, high)
        return found._replace(mean=found.mean + self._constant)

    def reach(self, low: float, high: float) -> list[arb]:
        return extremes(
            self._curve,
            *(exact(x) if math.isfinite(x) else _FAR if x > 0 else -_FAR for x in (low, high)),
        )

    def entropy(self) -> arb:
        normal = (2 * arb.pi() * arb.const_e()).log() / 2
        return (
            arb(self.scale).log()
            + {"norm": normal, "expon": ONE, "lognorm": normal + self.s.log()}[self.law]
        )


def _normal_tail(z: arb) -> arb:
    return (z / arb(2).sqrt()).erfc() / 2
