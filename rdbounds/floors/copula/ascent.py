"""The quick search under a copula: a gradient ascent in the price and in each block's gain.

Nothing here is trusted. The section "The search" of docs/proofs/copula.md describes it.

The floor is an *outer* part, which is the interval bound without the correlated features, plus a
part for each block. Both depend on the price λ of rarity. A block's *gain* is the vector with which
f is estimated from the side information T, and an *attempt* is a certificate for the block with an
estimate of what it proves. A curve with more variance than `fine_above` is also priced for
intervals smaller than its bins.
"""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import scipy

from rdbounds._core import Array
from rdbounds.floors.copula.block_search import Attempt, BlockSearch, block_search
from rdbounds.floors.copula.blocks import sound_blocks
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cut_costs import NEVER_FINE, fine_threshold
from rdbounds.floors.prices.rarities import shares_to_try
from rdbounds.models import FullModel
from rdbounds.risk import Budget, Honest

#: Past this many correlated features in all, the search is coarser and shorter.
MANY_FEATURES = 100
#: The relative step in the price over which the interval bound's slope is taken.
_NUDGE = 0.001


class Trial(NamedTuple):
    """An estimate of the whole floor at one price and one gain for each block."""

    value: float
    price: float
    #: The value's slope in the logarithm of the price, and then in each entry of the gains.
    slope: Array
    attempts: list[Attempt]


class Ascent(NamedTuple):
    """Every trial of the ascent with the best last, and the interval bound's `fine_above`."""

    trials: list[Trial]
    fine_above: float


def has_many_features(model: FullModel) -> bool:
    return sum(map(len, model.blocks)) > MANY_FEATURES


@lru_cache(maxsize=1)
def searches_of(model: FullModel) -> list[BlockSearch]:
    """A search for each block that adds to f and is not too nearly singular, strongest first."""
    bins = 24 if has_many_features(model) else 48
    return [block_search(block, bins) for block in sound_blocks(model)]


def outer_at(question: Honest | Budget, price: float, fine_above: float) -> interval.Certificate:
    """The interval bound's certificate at this price, with the best share for empty leaves."""
    shares = shares_to_try(question)
    choices = (interval.Certificate(price, share, fine_above) for share in shares)
    return max(choices, key=partial(interval.check, question))


def outer_value(question: Honest | Budget, price: float, fine_above: float) -> float:
    """The part of the floor that the interval bound gives. It is concave in the price."""
    return interval.check(question, outer_at(question, price, fine_above))


@lru_cache(maxsize=2)
def ascend(question: Honest | Budget) -> Ascent:
    """Maximise the estimate of the floor by L-BFGS, from a rough price and gains of 0."""
    size = sum(search.d for search in searches_of(question.model))
    first_price, first_value = _first_price(question, size)
    unit = max(first_value, first_price)
    fine_above = fine_threshold(question, first_price)
    trials = []

    def loss(point: Array) -> tuple[float, Array]:
        """Minus the floor and its gradient, at a log multiple of the price and scaled gains."""
        price = first_price * math.exp(point[0])
        trial = _trial(question, fine_above, price, point[1:] * math.sqrt(unit))
        trials.append(trial)
        slope = np.append(trial.slope[0] / unit, trial.slope[1:] / math.sqrt(unit))
        return -trial.value / unit, -slope

    scipy.optimize.minimize(
        loss,
        np.zeros(size + 1),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-8, 8)] + [(None, None)] * size,
        options={"maxfun": 25 if size <= MANY_FEATURES else 10, "maxls": 6, "ftol": 5e-4},
    )
    return Ascent(sorted(trials, key=lambda trial: trial.value), fine_above)


def _first_price(question: Honest | Budget, size: int) -> tuple[float, float]:
    """A price within a factor of 2 of the best one for gains of 0, and about the floor there.

    The price moves by factors of 4 until the floor's slope changes sign. `size` is the number of
    features in all the blocks.
    """
    unit = question.model.variances.max() + question.noise / question.most_leaves or 1.0
    price = unit / 4
    was_rising = None
    for _ in range(30):
        trial = _trial(question, NEVER_FINE, price, np.zeros(size))
        is_rising = trial.slope[0] > 0
        has_turned = was_rising is not None and is_rising != was_rising
        if has_turned or not 1e-280 < price < 1e3 * unit:
            break
        was_rising = is_rising
        price *= 4 if is_rising else 0.25
    return price * (0.5 if was_rising else 2), trial.value


def _trial(question: Honest | Budget, fine_above: float, price: float, gains: Array) -> Trial:
    """An estimate of the floor and of its slopes. `gains` has the blocks' gains end to end."""
    attempts = []
    gain_slopes = []
    used = 0
    for search in searches_of(question.model):
        attempt, slope = search.attempt_with_gain(price, gains[used : used + search.d])
        attempts.append(attempt)
        gain_slopes.append(slope)
        used += search.d
    outer = outer_value(question, price, fine_above)
    outer_slope = (outer_value(question, price * (1 + _NUDGE), fine_above) - outer) / _NUDGE
    price_slope = outer_slope + price * sum(attempt.rarity for attempt in attempts)
    value = outer + sum(attempt.value for attempt in attempts)
    return Trial(value, price, np.hstack([price_slope, *gain_slopes]), attempts)
