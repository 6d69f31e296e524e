"""Floats on the safe side of balls, for the parts of the local price that are too long for balls.

Only operations that IEEE 754 rounds correctly are used on them. No term is negative, so a sum or a
product of k of them errs by at most k·2⁻⁵³ of itself, which the factors `DOWN` and `UP` cover. Each
difference is taken between floats that are already on their safe sides.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from flint import arb

from .balls import below

Array = Any
DOWN = 1 - 1e-9
UP = 1 + 1e-9
#: Every factor of a charge is capped at this, so that nothing overflows.
CAP = 1e50
#: Rarities t = −log(mass) are tabled in steps of this size, from 0 to `MAX_RARITY`.
STEP = 2.0**-10
MAX_RARITY = 64
STEP_COUNT = int(MAX_RARITY / STEP) + 1
#: The work of rounding one ball in `lows`.
ROUNDING_WORK = 4


def lows(balls: Iterable[arb], low: float = 0.0, high: float = CAP) -> Array:
    """Floats that are at most the balls, once these are clipped to a range."""
    return np.maximum([below(ball.min(high).max(low)) for ball in balls], low)


@cache
def step_masses() -> Array:
    """The mass e^−t at the start of each step of rarity, rounded down."""
    return lows(arb(-step * STEP).exp() for step in range(STEP_COUNT))
