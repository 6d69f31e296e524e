"""The cheapest way to cut one feature along a line, with cuts anywhere: docs/proofs/local-price.md.

Balls give each bin's mass, mean, variance and range. The paths over bins are too many for balls, and are found in
floats. No term is negative, so a sum or a product of k of them errs by at most k·2⁻⁵³ of itself, which `DOWN` and `UP`
cover. Each difference is taken between floats that are already on their safe sides.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from .balls import below, need
from .shapes import Shape

Array = Any
DOWN, UP = 1 - 1e-9, 1 + 1e-9
#: Depths are tabled in steps of this size, up to this one.
STEP, DEEPEST = 2.0**-10, 64
_STEPS = int(DEEPEST / STEP) + 1
MAX_BINS, _MAX_BINS_TIMES_LINES = 1500, 5_000_000
#: Every factor is capped at this, so nothing overflows, and what underflow can add to a charge is below `_UNDERFLOW`.
CAP, _UNDERFLOW = 1e50, 1e-200


def lows(balls: Iterable[arb], low: float = 0.0, high: float = CAP) -> Array:
    """Floats that are at most the balls, once these are clipped to a range."""
    return np.maximum([below(ball.min(high).max(low)) for ball in balls], low)


@cache
def masses() -> Array:
    """e^−t at each step."""
    return lows(arb(-k * STEP).exp() for k in range(_STEPS))


def over_runs(terms: Array) -> Array:
    """Entry (a, b) is the sum of the terms from a to b − 1."""
    size = len(terms)
    return np.pad(np.triu(np.broadcast_to(terms, (size, size))).cumsum(axis=1), ((0, 1), (1, 0)))


class Terms(NamedTuple):
    """What a line charges. λ and η are each a factor for the bin, or `_own`, times a factor for the line."""

    price: Array
    weight: Array = 0.0
    price_own: Array = 1.0
    weight_own: Array = 1.0
    clip: Array = 0.0
    #: On each step of depth: the ramp p, and the least h of a cell that is as deep or deeper.
    ramp: Array = np.zeros(_STEPS)
    h: Array = np.zeros(1)


class Bins:
    """A shape in bins, scaled to variance 1. Each table has a row and a column for each edge, and so a run of bins."""

    def __init__(self, shape: Shape, cuts: list[float]) -> None:
        edges, size = [shape.ends[0], *cuts, shape.ends[1]], len(cuts) + 1
        need(
            size <= MAX_BINS and edges == sorted(set(edges)),
            f"a feature needs up to {MAX_BINS} bins, all within it",
        )
        self.divisible, unit = size != len(shape.chances), shape.whole.variance.sqrt()
        bins = [shape.moments(*ends) for ends in pairwise(edges)]
        need(
            all(one.mass > 1e-300 and one.mass.rel_accuracy_bits() > 53 for one in bins),
            "a bin is too rare",
        )
        self.chances, self.own = [one.mass for one in bins], lows(one.mass for one in bins)
        self.mass = over_runs(self.own)

        def span(values: list[arb]) -> tuple[float, float]:
            values = [(value - shape.whole.mean) / unit for value in values]
            return lows(values, -CAP).min(), -lows((-value for value in values), -CAP).min()

        def apart(rows: Array, columns: Array) -> Array:
            gap = np.maximum(rows[:, :1] - columns[:, 1], columns[:, 0] - rows[:, 1:]).clip(0)
            return np.triu(gap * gap * self.own * self.own[:, None], 1)

        # A run's squared error is that within its bins, plus w·w′·gap²/mass for each two of them. An end bin may be
        # cut, so it has no error of its own, and its mean is anywhere in its range.
        inner = np.array([span([one.mean]) for one in bins])
        outer = (
            np.array([span(shape.reach(*ends)) for ends in pairwise(edges)])
            if self.divisible
            else inner
        )
        pairs = apart(outer, outer)
        pairs[:, 1:] += apart(outer, inner).cumsum(axis=1)[:, :-1]
        last = apart(inner, outer)
        last[:, 1:] += apart(inner, inner).cumsum(axis=1)[:, :-1]
        pairs[:-1] += last[:0:-1].cumsum(axis=0)[::-1]
        self.error = np.pad(pairs - _UNDERFLOW, ((0, 1), (1, 0))).clip(0) / np.where(
            self.mass, self.mass, 1
        )
        self.error[:-1, 1:] += over_runs(lows(one.mass * one.variance / unit**2 for one in bins))[
            1:, :-1
        ]

    def cheapest(self, least: arb, terms: Terms) -> tuple[Array, Array]:
        """On each line, the least mean charge of a partition into intervals, and the least charge of one interval.

        For each pair of end bins the charge is concave in each end's mass, so each end is wholly in or wholly out.
        """
        size, mass, lines = len(self.own), self.mass[..., None], len(terms.price)
        need(
            size * lines <= _MAX_BINS_TIMES_LINES,
            "there are too many bins for so many sums of scores",
        )
        priced, ramp = over_runs(self.own * terms.price_own)[..., None], terms.ramp
        table, climb = masses(), np.append(0, ramp.cumsum()) * STEP
        weight = np.where(self.mass, over_runs(self.own * terms.weight_own) / self.mass, math.inf)
        if self.divisible:
            weight[:-1, 1:] = np.minimum.reduce(
                [weight[:-1, 1:], weight[1:, 1:], weight[:-1, :-1], weight[1:, :-1]]
            )
        path, single = np.full((size + 1, lines), math.inf), np.full(lines, math.inf)
        path[0] = 0
        for last in range(size):
            # A pair is skipped only if it is too rare with both ends in. That mass gives the step `k` of its depth.
            outer = (
                slice(np.count_nonzero(self.mass[: last + 1, last + 1] * UP >= below(least))),
                last + 1,
            )
            k = (np.searchsorted(-table, -mass[outer] * UP, "right") - 1).clip(0)
            # Q(t, λ) ≥ λτ + ∫ p from τ to t, for any τ ≤ t. This takes the τ at which p reaches the mean price.
            turn = np.searchsorted(ramp, priced[outer] / mass[outer] * terms.price)
            flat, turn = turn > k, turn.clip(max=k)
            per_price = terms.price * turn * STEP
            per_mass = (climb[k] * DOWN - climb[turn]).clip(0)
            h = terms.h[k.clip(max=len(terms.h) - 1)]
            extra = (weight[outer][:, None] * terms.weight * DOWN - h).clip(0)
            further = terms.price * flat, ramp[k] * ~flat
            # A corner skips the first bin or not, and stops before the last or after it.
            for skip, stop in [(1, last), (0, last), (1, last + 1)] * self.divisible + [
                (0, last + 1)
            ]:
                count = max(min(len(k), stop - skip), 0)
                run, pair = (slice(skip, skip + count), stop), slice(count)
                q, error = mass[run], self.error[run][:, None]
                # A corner's depth is more than the step's by at least this, and q·deeper is concave.
                deeper = (1 - q * UP / table[k[pair]]).clip(0)
                charge = (1 + h[pair]) * error + extra[pair] * np.minimum(error, q * terms.clip)
                charge = charge + priced[run] * (per_price[pair] + deeper * further[0][pair])
                charge += q * (per_mass[pair] + deeper * further[1][pair]) - _UNDERFLOW
                path[stop] = np.minimum(
                    path[stop], (path[run[0]] + charge).min(axis=0, initial=math.inf)
                )
                single = np.minimum(single, (charge / q).min(axis=0, initial=math.inf))
        return path[-1].clip(0) * DOWN, single.clip(0) * DOWN
