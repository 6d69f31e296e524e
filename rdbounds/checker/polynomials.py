"""A polynomial's mean, variance and range on an interval, in a bounded number of steps."""

from functools import cached_property
from itertools import pairwise

from flint import arb, arb_poly

from .balls import ONE, ZERO
from .moments import Moments
from .work import spend

#: This stands for infinity. A polynomial with float coefficients, and each of its derivatives, has
#: no root beyond it. Unless it is constant, its value there is past every cap of the checker.
FAR = arb(2) ** 8000
#: Of these bisections, 14 find a root's exponent and the others find its leading bits.
_BISECTIONS = 128


class Polynomial:
    """A polynomial whose coefficients are balls."""

    def __init__(self, terms: arb_poly) -> None:
        self.terms = terms

    @cached_property
    def derivative(self) -> "Polynomial":
        return Polynomial(self.terms.derivative())

    def shifted(self, origin: arb, unit: arb) -> tuple[arb, arb_poly]:
        """The polynomial in u = (x − origin)/unit, as its constant and the rest."""
        rest = self.terms(arb_poly([origin, unit]))
        constant = rest[0]
        rest[0] = ZERO
        return constant, rest

    def moments(self, mass: arb, low: arb, width: arb) -> Moments:
        """The moments of an interval that has this mass, and within which x is uniform."""
        constant, rest = self.shifted(low, width)
        mean = rest.integral()(ONE)
        mean_square = (rest * rest).integral()(ONE)
        return Moments(mass, constant + mean, mean_square - mean * mean)

    def extremes(self, low: arb, high: arb) -> list[arb]:
        """Values among which are the least and the greatest from `low` to `high`."""
        spend(8 + len(self.terms))
        values = [self.terms(low), self.terms(high)]
        if self.terms.degree() > 1:
            spend(len(self._turning_values))
            for start, stop, value in self._turning_values:
                if not (stop < low or start > high):
                    values.append(value)
        return values

    @cached_property
    def _turning_values(self) -> list[tuple[arb, arb, arb]]:
        """Each interval in which the derivative may be 0, with the polynomial's values on it."""
        return [(*ends, self._values_on(*ends)) for ends in self.derivative._root_intervals]

    @cached_property
    def _root_intervals(self) -> list[tuple[arb, arb]]:
        """Increasing intervals, with exact ends, outside which the polynomial has no real root.

        The intervals of the derivative part the axis into stretches. Outside those intervals the
        polynomial is monotone, so bisection narrows a root down. Within one, its values are
        enclosed.
        """
        if self.terms.degree() < 1:
            return []
        turning_ends = [end for ends in self.derivative._root_intervals for end in ends]
        intervals: list[tuple[arb, arb]] = []
        for position, (start, stop) in enumerate(pairwise([-FAR, *turning_ends, FAR])):
            spend(20 + len(self.terms) ** 2 / 2)
            monotone = position % 2 == 0
            if monotone:
                if self.terms(start) * self.terms(stop) > 0:
                    continue
                ends = (self._sign_kept_until(start, stop), self._sign_kept_until(stop, start))
            elif self._values_on(start, stop).contains(ZERO):
                ends = (start, stop)
            else:
                continue
            if intervals and intervals[-1][1] >= ends[0]:
                ends = (intervals.pop()[0], ends[1])
            intervals.append(ends)
        return intervals

    def _sign_kept_until(self, start: arb, stop: arb) -> arb:
        """Go from `start` towards `stop` for as long as the sign is certainly that at `start`."""
        spend(_BISECTIONS * (6 + len(self.terms) / 4))
        first_value = self.terms(start)
        for _ in range(_BISECTIONS):
            middle = _geometric_middle(start, stop)
            if not (start < middle < stop or stop < middle < start):
                break
            if first_value * self.terms(middle) > 0:
                start = middle
            else:
                stop = middle
        return start

    def _values_on(self, start: arb, stop: arb) -> arb:
        """A ball that holds every value from `start` to `stop`."""
        constant, rest = self.shifted(start, stop - start)
        return constant + rest(ZERO.union(ONE))


def _geometric_middle(one: arb, other: arb) -> arb:
    """The point at which to bisect between two numbers, so that their exponents close in fast.

    It is about their geometric mean, with their sign, or 0 if their signs differ. It is exact.
    """
    if one * other < 0:
        return ZERO
    tiny = 1 / FAR
    size = (abs(one).max(tiny) * abs(other).max(tiny)).sqrt().mid()
    return size if one + other > 0 else -size
