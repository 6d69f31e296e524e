"""The two questions, and what a leaf and a split cost in each: docs/proofs/exact-risk.md."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from flint import arb, arb_poly, fmpq

from .balls import ZERO, exact, total
from .fields import Fields
from .model import Model, written
from .shapes import Shape

_RULES = {
    "ancestor": "the mean of its nearest non-empty ancestor",
    "zero": "zero",
    "cell_mean": "its true mean",
}
#: A leaf may fall this share short of `min_leaf`, so that π = 0.1 at n = 10 is not lost to rounding.
_SLACK = fmpq(1, 10**12)
#: h is summed directly while a cell expects up to this many samples, and otherwise has a series of this many terms.
_FEW, _TERMS = 100, 12
#: Passes on some steps, perhaps under a progress bar with the given label.
Track = Callable[[Iterable[Any], str], Iterable[Any]]


class Question:
    """The trees that compete, and the cost of their parts for each unit of mass."""

    words: str
    model: Model
    track: Track
    #: No cell has less mass.
    least = ZERO

    def leaf_cost(self, mass: arb, square: arb, variance: arb) -> arb:
        """`square` is the squared mean of f on the leaf."""
        return variance

    def split_cost(
        self, mass: arb, shares: Sequence[arb], gap: arb, variances: Sequence[arb]
    ) -> arb:
        """`gap` is the difference of the children's means. This cost is never negative."""
        return ZERO

    def uncuttable(self, shape: Shape) -> bool:
        return len(shape.chances) == 1 or (
            len(shape.chances) == 2 and self.least > min(shape.chances)
        )


class Budget(Question):
    """What is the least bias of at most K leaves?"""

    KEYS = ("leaves",)

    def __init__(self, fields: Fields) -> None:
        self.leaves = fields.whole("leaves", 1, 10**18)
        self.words = f"trees whose leaves number at most {self.leaves:,}, whatever they predict"


class Honest(Question):
    """What is the least risk of a permissible tree whose leaves average n fresh samples?"""

    KEYS = ("n", "sigma2", "empty_leaf", "min_leaf")

    def __init__(self, fields: Fields) -> None:
        self.n, self.sigma2 = fields.whole("n", 1, 10**18), arb(fields.number("sigma2", 0))
        self.rule, self.min_leaf = (
            fields.choice("empty_leaf", _RULES),
            fields.number("min_leaf", 0, self.n),
        )
        self.least = arb(exact(self.min_leaf) * (1 - _SLACK) / self.n)
        self.words = (
            f"honest trees whose leaves average n = {self.n:,} fresh samples, with noise of mean 0 and variance "
            f"{written(float(self.sigma2))} at every x, where each leaf expects at least {written(self.min_leaf)} of "
            f"the samples and an empty leaf predicts {_RULES[self.rule]}"
        )

    def empty(self, mass: arb) -> arb:
        """P₀ = (1 − ν)ⁿ."""
        rest = 1 - mass
        return rest**self.n if rest > 0 else ZERO.union(rest.abs_upper() ** self.n)

    def h(self, mass: arb) -> arb:
        """E[1{N > 0}/N]. docs/reference/certificate.md derives the two remainders."""
        n, expected = self.n, self.n * mass
        if n <= 2 * _FEW:
            return _in_rest(n)(1 - mass)
        if not expected > _FEW:
            count = 32 + 4 * int(min(_FEW, float(expected)))
            beyond = expected.abs_upper() ** count / arb.fac_ui(count)
            return self.empty(mass) * _in_odds(n, count)(mass / (1 - mass)) + ZERO.union(beyond)
        series, remainder = _in_inverse(n)
        inverse, few = 1 / mass, (-7 * expected / 8).exp() * 8**_TERMS
        value = series(inverse)
        return (value * (1 - few)).union(value + remainder * inverse ** (_TERMS + 1))

    def leaf_cost(self, mass: arb, square: arb, variance: arb) -> arb:
        cost = variance + (variance + self.sigma2) * self.h(mass)
        return cost + square * self.empty(mass) if self.rule == "zero" else cost

    def split_cost(
        self, mass: arb, shares: Sequence[arb], gap: arb, variances: Sequence[arb]
    ) -> arb:
        if self.rule != "ancestor":
            return ZERO
        cost = self.empty(mass) * shares[0] * shares[1] * gap * gap
        for own, other in ((0, 1), (1, 0)):
            sibling = mass * shares[other] / (1 - mass + mass * shares[other])
            error = gap * gap * (1 - self.empty(sibling)) + (
                variances[other] + self.sigma2
            ) * self.h(sibling)
            cost += shares[own] * self.empty(mass * shares[own]) * error
        return cost


@lru_cache(maxsize=1)
def _in_rest(n: int) -> arb_poly:
    """h = Σ_k (q^(n−k) − qⁿ)/k, as a polynomial in q = 1 − ν."""
    terms = [1 / arb(k) for k in range(n, 0, -1)]
    return arb_poly([*terms, -total(terms)])


@lru_cache(maxsize=2 * _FEW)
def _in_odds(n: int, count: int) -> arb_poly:
    """The first terms of h/P₀ = Σ_k C(n, k)·r^k/k, as a polynomial in r = ν/q."""
    return arb_poly([ZERO, *(arb(math.comb(n, k)) / k for k in range(1, count))])


@lru_cache(maxsize=1)
def _in_inverse(n: int) -> tuple[arb_poly, arb]:
    """Σ_r (r − 1)!/((n + 1)…(n + r)·ν^r) as a polynomial in 1/ν, and the coefficient of its remainder."""
    *terms, last = (arb.fac_ui(r - 1) / math.perm(n + r, r) for r in range(1, _TERMS + 2))
    return arb_poly([ZERO, *terms]), (_TERMS + 2) * last
