"""What the searches for prices share: the best single price of depth, and the tuning of a few numbers."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy

from rdbounds._core import Array
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import NEVER_FINE, curves_of, fine_threshold
from rdbounds.floors.prices.interval import Certificate, check, mean_depth
from rdbounds.risk import Budget, Question


@lru_cache(maxsize=2)
def best_interval(question: Question) -> Certificate:
    found = _best(question, NEVER_FINE)
    threshold = fine_threshold(question, found.price)
    return found if threshold == NEVER_FINE else _best(question, threshold)


def _best(question: Question, fine_above: float) -> Certificate:
    prices, partition, _ = curves_of(question, fine_above)
    if isinstance(question, Budget):
        return Certificate(float(prices[np.argmax(partition - prices * mean_depth(question))]), 0.0, fine_above)
    peaks = (_peak(question, prices, share, fine_above) for share in depths_of(question).shares)
    return max(peaks, key=partial(check, question))


def _peak(question: Question, prices: Array, share: float, fine_above: float) -> Certificate:
    """The best price, by scans that narrow around it. Unlike bisection, they are not misled by flat stretches."""
    points = np.unique(np.linspace(0, len(prices) - 1, 7).round().astype(int))
    values = np.array([check(question, Certificate(price, share, fine_above)) for price in prices[points]])
    best = int(np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))[-1])
    if len(prices) <= 7:
        return Certificate(float(prices[points[best]]), share, fine_above)
    return _peak(question, prices[points[max(best - 1, 0)] : points[min(best + 1, 6)] + 1], share, fine_above)


def tuned(loss: Callable[[Array], float], first: Array, steps: Any, tries: int, tolerance: float = 0.0) -> Array:
    """The best point that a simplex finds, with this first step along each axis."""
    simplex = first + np.eye(len(first) + 1, len(first), -1) * steps
    options = {"initial_simplex": simplex, "maxfev": tries, "fatol": tolerance, "xatol": 10}
    return scipy.optimize.minimize(loss, first, method="Nelder-Mead", options=options).x
