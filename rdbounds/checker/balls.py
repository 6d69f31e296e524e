"""Ball arithmetic: an `arb` is an interval that holds the true value.

A comparison of balls is true only if it holds at all their points, so `not a < b` does not give `a >= b`. Python's own
`min` and `max` are therefore safe only on exact numbers. A ball that is undefined stays so, and proves nothing.
"""

import math
from collections.abc import Iterable
from functools import reduce

from flint import arb, fmpq

#: A variance is a difference of moments, which may agree to dozens of digits.
PRECISION = 256
ZERO, ONE = arb(0), arb(1)


class Unproved(Exception):
    """A hypothesis fails, or the work is past a limit."""


def need(hypothesis: bool, otherwise: str) -> None:
    if not hypothesis:
        raise Unproved(otherwise)


def exact(number: float | fmpq) -> fmpq:
    return number if isinstance(number, fmpq) else fmpq(*number.as_integer_ratio())


def total(balls: Iterable[arb]) -> arb:
    return sum(balls, ZERO)


def least(balls: Iterable[arb]) -> arb:
    return reduce(arb.min, balls)


def hull(balls: Iterable[arb]) -> arb:
    return reduce(arb.union, balls)


def below(ball: arb) -> float:
    """A float that is at most every point of the ball."""
    need(ball.is_finite(), "the arithmetic gave no finite number")
    near = float(ball.lower())
    return near if near <= ball.lower() else math.nextafter(near, -math.inf)


def above(ball: arb) -> float:
    return 0.0 - below(-ball)
