"""The interval bound: a floor for every permissible partition into boxes, at any size.

R* ≥ J(λ) + E_x min_t [ (h − θP₀)·V_min(t) + σ²h + θP₀·f(x)² − λt ]     for all λ ≥ 0 and θ in [0, 1].
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import down
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import NEVER_FINE, conjugate, curves_of, cuttable, fine_threshold
from rdbounds.risk.question import Question

NAME = "interval"


class Certificate(NamedTuple):
    """λ and θ, and the variance above which a curved feature is priced finely."""

    price: float
    share: float
    fine_above: float


def declines(question: Question) -> None:
    return None


def check(question: Question, certificate: Certificate) -> float:
    depths, curves = depths_of(question), curves_of(question, certificate.fine_above)
    price, share = max(certificate.price, 0), float(np.clip(certificate.share, 0, 1))
    cuts = cuttable(question).fixed + np.interp(price, curves.price, curves.partition)
    surcharge = depths.surcharge(share) * least_variance(question, certificate.fine_above)
    rest = depths.average(surcharge - price * depths.deep, share)
    return down(cuts + rest, cuts + abs(rest))


@lru_cache(maxsize=2)
def least_variance(question: Question, fine_above: float) -> Array:
    """V_min at each of the question's depths."""
    curves = curves_of(question, fine_above)
    return cuttable(question).fixed + np.maximum(conjugate(curves.price, curves.single, depths_of(question).deep), 0)


def search(question: Question, scale: float) -> Certificate:
    return best_certificate(question)


@lru_cache(maxsize=2)
def best_certificate(question: Question) -> Certificate:
    def best(fine_above: float) -> Certificate:
        prices = curves_of(question, fine_above).price

        def at(share: float, i: int) -> Certificate:
            return Certificate(float(prices[i]), share, fine_above)

        value = partial(check, question)
        return max((_peak(partial(at, share), value, len(prices)) for share in depths_of(question).shares), key=value)

    found = best(NEVER_FINE)
    threshold = fine_threshold(question, found.price)
    return found if threshold == NEVER_FINE else best(threshold)


def _peak(at: Callable[[int], Certificate], concave: Callable[[Certificate], float], count: int) -> Certificate:
    """The best, by scans that narrow around it. Unlike bisection, they are not misled by flat stretches."""
    low, high = 0, count - 1
    while True:
        points = np.unique(np.linspace(low, high, 7).round().astype(int))
        values = np.array([concave(at(i)) for i in points])
        best = int(np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))[-1])
        if high - low < 7:
            return at(int(points[best]))
        low, high = points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)]
