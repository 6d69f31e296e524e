"""Two means over the number N ~ Binomial(n, ν) of samples in a cell of mass ν.

They are P₀ = P(N = 0) and h = E[1{N > 0}/N]. docs/reference/certificate.md derives the three
enclosures of h under "Enclosing h".
"""

import math
from functools import cached_property

from flint import arb, arb_poly

from .balls import ONE, ZERO, total
from .work import spend

#: Up to this n, h is a finite sum.
_SMALL_N = 200
#: For a larger n, the binomial sum serves cells that expect up to this many samples.
_FEW_EXPECTED = 100
#: For the other cells, a series in 1/ν is taken to this many terms.
_SERIES_TERMS = 12


def _term_count(expected: float) -> int:
    """Where the binomial sum stops. Any count is valid, and this one makes the rest negligible."""
    return 32 + 4 * int(expected)


class SampleCounts:
    """P₀ and h for a fixed sample size n."""

    def __init__(self, n: int) -> None:
        self.n = n
        self._binomial_sums: dict[int, arb_poly] = {}
        self._power_work = 1 + n.bit_length() / 6

    def empty(self, mass: arb) -> arb:
        """P₀ = (1 − ν)ⁿ."""
        spend(self._power_work)
        rest = 1 - mass
        if rest > 0:
            return rest**self.n
        return ZERO.union(rest.abs_upper() ** self.n)

    def h(self, mass: arb) -> arb:
        """E[1{N > 0}/N]."""
        if self.n <= _SMALL_N:
            spend(3 + self.n / 10)
            return self._finite_sum(1 - mass)
        expected = self.n * mass
        if expected > _FEW_EXPECTED:
            return self._by_series(mass, expected)
        return self._by_binomial_sum(mass, expected)

    @cached_property
    def _finite_sum(self) -> arb_poly:
        """h = Σ_k (q^(n−k) − qⁿ)/k, as a polynomial in q = 1 − ν."""
        terms = [ONE / k for k in range(self.n, 0, -1)]
        return arb_poly([*terms, -total(terms)])

    def _by_binomial_sum(self, mass: arb, expected: arb) -> arb:
        """h is P₀·Σ_{0<k<c} C(n, k)·(ν/q)^k/k, plus a rest from 0 to P(N ≥ c) ≤ (nν)^c/c!."""
        count = _term_count(max(0, min(_FEW_EXPECTED, float(expected))))
        spend(8 + count / 9)
        if count not in self._binomial_sums:
            spend(3 * count)
            self._binomial_sums[count] = arb_poly(self._binomial_terms[:count])
        odds = mass / (1 - mass)
        rest = expected.abs_upper() ** count / arb.fac_ui(count)
        return self.empty(mass) * self._binomial_sums[count](odds) + ZERO.union(rest)

    @cached_property
    def _binomial_terms(self) -> list[arb]:
        """0, and then C(n, k)/k for each k from 1 that a cell may need."""
        counts = range(1, _term_count(_FEW_EXPECTED))
        return [ZERO, *(arb.bin_uiui(self.n, k) / k for k in counts)]

    def _by_series(self, mass: arb, expected: arb) -> arb:
        """h is at least the series less a Chernoff bound, and at most the series plus its rest."""
        spend(12)
        inverse = 1 / mass
        series = self._series(inverse)
        chance_of_few = (-7 * expected / 8).exp() * 8**_SERIES_TERMS
        rest = self._rest_coefficient * inverse ** (_SERIES_TERMS + 1)
        return (series * (1 - chance_of_few)).union(series + rest)

    @cached_property
    def _series(self) -> arb_poly:
        """Σ_r (r − 1)!/((n + 1)…(n + r)·ν^r), as a polynomial in 1/ν."""
        return arb_poly([ZERO, *map(self._coefficient, range(1, _SERIES_TERMS + 1))])

    @cached_property
    def _rest_coefficient(self) -> arb:
        """The number that, divided by ν^(R + 1), bounds what the series of R terms leaves out."""
        return (_SERIES_TERMS + 2) * self._coefficient(_SERIES_TERMS + 1)

    def _coefficient(self, r: int) -> arb:
        """(r − 1)!/((n + 1)…(n + r)), which is the series' coefficient of 1/ν^r."""
        return arb.fac_ui(r - 1) / math.perm(self.n + r, r)
