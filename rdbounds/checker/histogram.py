"""The shapes on uniform and histogram laws, whose φ is a polynomial or a table of points."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from flint import arb, fmpq

from .balls import ZERO, exact, hull, total
from .moments import Moments, Runs, pooled
from .polynomials import Polynomial
from .shapes import Continuous
from .work import spend

#: Theorem C.1 looks for steep runs among this many parts of equal probability.
PARTS = 64


class Piece(NamedTuple):
    """An interval on which the density is constant and φ is one polynomial."""

    low: float
    high: float
    density: arb
    phi: Polynomial

    def moments(self, low: float, high: float) -> Moments:
        """The moments of φ on the part of an interval that lies in this piece."""
        spend(20 + 8 * len(self.phi.terms))
        start = arb(max(low, self.low))
        width = min(high, self.high) - start
        return self.phi.moments(self.density * width, start, width)


class Histogram(Continuous):
    """x is uniform within each bin, and a bin's chance is its share of the weights.

    φ is `curves[i]` up to `knots[i]`, and is the last curve beyond the last knot.
    """

    def __init__(
        self, edges: list[float], weights: list[float], knots: list[float], curves: list[Polynomial]
    ) -> None:
        spend(20 * (len(edges) + len(knots)))
        self.ends = (edges[0], edges[-1])
        self._edges = edges
        self._weights = weights
        weight_sum = arb(sum(map(exact, weights)))
        self._chances = [weight / weight_sum for weight in weights]
        self._widths = [arb(high) - low for low, high in pairwise(edges)]

        inner_knots = [knot for knot in knots if edges[0] < knot < edges[-1]]
        self._points = sorted({*edges, *inner_knots})
        self._pieces = []
        for low, high in pairwise(self._points):
            own_bin = bisect_right(edges, low) - 1
            density = self._chances[own_bin] / self._widths[own_bin]
            self._pieces.append(Piece(low, high, density, curves[bisect_right(knots, low)]))
        self._runs = Runs([piece.moments(*self.ends) for piece in self._pieces])

        if not knots and curves[0].terms.degree() <= 1:
            self.slope = curves[0].terms[1]
            if len(weights) == 1:
                self.rise = self.slope * self._widths[0]

    def _touched(self, low: float, high: float) -> range:
        """The positions of the pieces that an interval meets."""
        return range(bisect_right(self._points, low) - 1, bisect_left(self._points, high))

    def _moments(self, low: float, high: float) -> Moments:
        touched = self._touched(low, high)
        first = self._pieces[touched[0]].moments(low, high)
        if len(touched) == 1:
            return first
        last = self._pieces[touched[-1]].moments(low, high)
        inner = self._runs.between(touched[0] + 1, touched[-1])
        return pooled(pooled(first, inner), last)

    def extremes(self, low: float, high: float) -> list[arb]:
        values = []
        for position in self._touched(low, high):
            spend(2)
            piece = self._pieces[position]
            if not piece.density.is_zero():
                values += piece.phi.extremes(arb(max(low, piece.low)), arb(min(high, piece.high)))
        return values

    @cached_property
    def entropy(self) -> arb:
        spend(8 * len(self._widths))
        bins = zip(self._chances, self._widths, strict=True)
        return total(mass * (width / mass).log() for mass, width in bins if not mass.is_zero())

    @cached_property
    def whole_pace(self) -> arb:
        """A ball that holds the pace dφ/dP everywhere, where P is the probability below x."""
        return self._pace(exact(self.ends[0]), exact(self.ends[1]))

    @cached_property
    def part_paces(self) -> list[arb]:
        """The same on each of the `PARTS` intervals of equal probability."""
        spend(12 * len(self._weights) + 100 * PARTS)
        weight_below = list(accumulate(map(exact, self._weights), initial=fmpq(0)))
        quantiles = [exact(self.ends[0])]
        for part in range(1, PARTS + 1):
            # This is the least x that has so much weight below it.
            wanted = weight_below[-1] * part / PARTS
            own_bin = bisect_left(weight_below, wanted) - 1
            low, high = map(exact, self._edges[own_bin : own_bin + 2])
            share = (wanted - weight_below[own_bin]) / exact(self._weights[own_bin])
            quantiles.append(low + share * (high - low))
        return [self._pace(low, high) for low, high in pairwise(quantiles)]

    def _pace(self, low: fmpq, high: fmpq) -> arb:
        """A ball that holds dφ/dP all over an interval. An empty bin counts as a pace of 0."""
        start = bisect_right(self._points, low, key=exact) - 1
        stop = bisect_left(self._points, high, key=exact)
        spend(30 * (stop - start))
        paces = []
        for piece in self._pieces[start:stop]:
            if piece.density.is_zero():
                paces.append(ZERO)
                continue
            slopes = piece.phi.derivative.extremes(
                arb(low).max(piece.low), arb(high).min(piece.high)
            )
            paces.append(hull(slopes) / piece.density)
        return hull(paces)
