"""Ball arithmetic, in which an `arb` is an interval that holds the true value.

A comparison of balls is true only if it holds at all their points, so `not a < b` does not give
`a >= b`. Python's own `min` and `max` are therefore safe only on exact numbers. A ball that is
undefined stays so, and proves nothing.
"""

import math
from collections.abc import Iterable
from functools import reduce

from flint import arb, fmpq

#: The bits of a ball's midpoint. A variance is a difference of moments, which may agree to dozens
#: of digits.
PRECISION = 256
ZERO = arb(0)
ONE = arb(1)


class Unproved(Exception):
    """A hypothesis of a proof fails, or checking it would take too much work."""


def need(hypothesis: bool, otherwise: str) -> None:
    """Give up the present proof, with the reason `otherwise`, unless the hypothesis holds."""
    if not hypothesis:
        raise Unproved(otherwise)


def exact(number: float) -> fmpq:
    """The fraction that a float equals."""
    return fmpq(*number.as_integer_ratio())


def total(balls: Iterable[arb]) -> arb:
    """A ball that holds the sum of the values."""
    return sum(balls, ZERO)


def least(balls: Iterable[arb]) -> arb:
    """A ball that holds the least of the values."""
    return reduce(arb.min, balls)


def hull(balls: Iterable[arb]) -> arb:
    """A ball that holds all the values."""
    return reduce(arb.union, balls)


def below(ball: arb) -> float:
    """A float that is at most every point of the ball."""
    need(ball.is_finite(), "the arithmetic gave no finite number")
    lower_end = ball.lower()
    nearest = float(lower_end)
    if nearest <= lower_end:
        return nearest
    return math.nextafter(nearest, -math.inf)


def above(ball: arb) -> float:
    """A float that is at least every point of the ball, and is never a negative zero."""
    return 0.0 - below(-ball)
