"""The search for one price of depth, which the other searches start from."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from rdbounds.floors.prices import interval, leaf_count
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import NEVER_FINE, curves_of, fine_threshold
from rdbounds.risk.question import Budget, Question


def for_leaves(question: Budget, scale: float) -> leaf_count.Certificate:
    def best(fine_above: float) -> float:
        price, partition, _ = curves_of(question, fine_above)
        return float(price[np.argmax(partition - price * leaf_count.mean_depth(question))])

    threshold = fine_threshold(question, best(NEVER_FINE))
    return leaf_count.Certificate(best(threshold), threshold)


def for_samples(question: Question, scale: float) -> interval.Certificate:
    return best_interval(question)


@lru_cache(maxsize=2)
def best_interval(question: Question) -> interval.Certificate:
    def best(fine_above: float) -> interval.Certificate:
        prices = curves_of(question, fine_above).price

        def at(share: float, i: int) -> interval.Certificate:
            return interval.Certificate(float(prices[i]), share, fine_above)

        value = partial(interval.check, question)
        return max((_peak(partial(at, share), value, len(prices)) for share in depths_of(question).shares), key=value)

    found = best(NEVER_FINE)
    threshold = fine_threshold(question, found.price)
    return found if threshold == NEVER_FINE else best(threshold)


def _peak(
    at: Callable[[int], interval.Certificate], concave: Callable[[interval.Certificate], float], count: int
) -> interval.Certificate:
    """The best, by scans that narrow around it. Unlike bisection, they are not misled by flat stretches."""
    low, high = 0, count - 1
    while True:
        points = np.unique(np.linspace(low, high, 7).round().astype(int))
        values = np.array([concave(at(i)) for i in points])
        best = int(np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))[-1])
        if high - low < 7:
            return at(int(points[best]))
        low, high = points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)]
