"""The search for the interval bound's price, and a simplex search that other floors share.

The bound is J(λ) plus a term for the leaves, where J is the cost of cutting the features when a
unit of rarity has the price λ. See "The interval bound" in docs/proofs/floors.md. Two more numbers
say how closely J is computed. A curve with more variance than `fine_above` is also priced for
intervals smaller than its bins, and each feature gets the bins that it needs near the price
`focus`.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from rdbounds._core import Array
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cut_costs import (
    NEVER_FINE,
    costs_on_grid,
    cuttable,
    fine_threshold,
    ladder,
)
from rdbounds.floors.prices.rarities import shares_to_try
from rdbounds.floors.prices.shape_costs import BINS, estimated_partition
from rdbounds.risk import Budget, Honest

#: The number of prices in each scan.
_SCAN = 7
#: More bins are not tried once another floor is this many times the estimate of what they give.
_OUT_OF_REACH = 1.02
#: That estimate tries these multiples of the usual price.
_NEARBY = np.geomspace(0.5, 16, 16)
_RUNGS = 12


@lru_cache(maxsize=2)
def best_interval(question: Honest | Budget) -> interval.Certificate:
    """The best certificate on the usual bins.

    If its price shows that some curves are cut more finely than their bins, the search is repeated
    with those curves priced for smaller intervals.
    """
    coarse = _best(question, NEVER_FINE, focus=0.0)
    fine_above = fine_threshold(question, coarse.price)
    if fine_above == NEVER_FINE:
        return coarse
    return _best(question, fine_above, focus=0.0)


def on_usual_bins(question: Honest | Budget, scale: float) -> interval.Certificate:
    """`best_interval` as a method's search. It has no use for the scale."""
    return best_interval(question)


def on_more_bins(question: Honest | Budget, best_floor: float) -> interval.Certificate:
    """The best certificate when each feature has as many bins as its best cuts need.

    That is slower, so the usual certificate is returned if this one could not pass `best_floor`.
    """
    usual = best_interval(question)
    needs_more_bins = cuttable(question).focused_on(usual.price).focus > 0
    if not needs_more_bins:
        return usual
    if best_floor > _OUT_OF_REACH * _estimate_on_more_bins(question, usual):
        return usual
    return _best(question, usual.fine_above, focus=usual.price)


def _estimate_on_more_bins(question: Honest | Budget, usual: interval.Certificate) -> float:
    """A generous estimate of the floor on more bins, from what the usual ones lose of J."""
    features = cuttable(question)._replace(fine_above=usual.fine_above)
    focused = features.focused_on(usual.price)
    prices = usual.price * _NEARBY
    lost = np.zeros(len(prices))
    for shape, weights in features.families:
        if focused.bins(shape, weights) == BINS:
            continue
        table = features.table(shape, weights, question.least_mass)
        # A few variances, each with a count, stand for all the features of this shape.
        variances, counts = ladder(weights * shape.variance, _RUNGS)
        relative = (prices[:, None] / np.maximum(variances, 1e-100 * usual.price)).ravel()
        estimate = estimated_partition(shape, question.least_mass, relative)
        shortfall = estimate - np.interp(relative, table.price, table.partition)
        lost += shortfall.reshape(len(prices), -1) @ (variances * counts)

    # A leaf pays 1 + h for each unit of its variance.
    lost *= 1 + question.typical_h(prices)
    floors = [interval.check(question, usual._replace(price=price)) for price in prices]
    return float(np.max(floors + lost))


def _best(question: Honest | Budget, fine_above: float, focus: float) -> interval.Certificate:
    """The best price on the question's grid, with the best share of the empty-leaf term."""
    curves = costs_on_grid(question, fine_above, focus)
    if isinstance(question, Budget):
        floors = curves.partition - curves.price * interval.mean_rarity(question)
        return interval.Certificate(float(curves.price[floors.argmax()]), 0.0, fine_above, focus)

    peaks = []
    for share in shares_to_try(question):
        unpriced = interval.Certificate(0.0, share, fine_above, focus)
        peaks.append(_at_best_price(question, unpriced, curves.price))
    return max(peaks, key=partial(interval.check, question))


def _at_best_price(
    question: Honest, certificate: interval.Certificate, prices: Array
) -> interval.Certificate:
    """The certificate with the best of these prices, found by scans that narrow around it.

    The floor is concave in the price, but it has flat stretches that would mislead a bisection.
    """
    while True:
        scanned = np.unique(np.linspace(0, len(prices) - 1, _SCAN).round().astype(int))
        trials = [certificate._replace(price=float(price)) for price in prices[scanned]]
        floors = np.array([interval.check(question, trial) for trial in trials])
        # Of the prices that tie but for rounding, take the highest.
        best = int(np.flatnonzero(floors >= floors.max() - 1e-13 * abs(floors.max()))[-1])
        if len(prices) <= _SCAN:
            return trials[best]
        first = scanned[max(best - 1, 0)]
        last = scanned[min(best + 1, _SCAN - 1)]
        prices = prices[first : last + 1]


def simplex_search(
    loss: Callable[[Array], float],
    first: Array,
    steps: ArrayLike,
    tries: int,
    tolerance: float = 0.0,
) -> Array:
    """The point of least loss that Nelder and Mead's search finds in about `tries` evaluations.

    It starts at `first`, with these `steps` along the axes, and stops early once the losses on its
    simplex differ by no more than `tolerance`.
    """
    simplex = first + np.eye(len(first) + 1, len(first), -1) * np.asarray(steps)
    options = {"initial_simplex": simplex, "maxfev": tries, "fatol": tolerance, "xatol": 10}
    return scipy.optimize.minimize(loss, first, method="Nelder-Mead", options=options).x
