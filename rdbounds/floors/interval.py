"""The interval bound: a floor for every permissible partition into boxes, at any size.

R* ≥ J(λ) + E_x min_t [ (h − θP₀)·V_min(t) + σ²h + θP₀·f(x)² − λt ]     for all λ ≥ 0 and θ in [0, 1].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdbounds.floors.depths import Depths
from rdbounds.floors.prices import Prices, conjugate


class IntervalFloor(NamedTuple):
    value: float
    price: float
    share: float


def interval_floor(depths: Depths, curves: Prices, fixed: float) -> IntervalFloor:
    least_variance = fixed + np.maximum(conjugate(curves.price, curves.single, depths.deep), 0)

    def best_for(share: float) -> IntervalFloor:
        base = depths.surcharge(share) * least_variance

        def bound(i: int) -> float:
            price, cuts = curves.price[i], fixed + curves.partition[i]
            rest = depths.average(base - price * depths.deep, share)
            return float(cuts + rest - 1e-12 * (cuts + abs(rest)))

        i = _peak(bound, len(curves.price))
        return IntervalFloor(bound(i), float(curves.price[i]), share)

    return max(best_for(share) for share in depths.shares)


def _peak(concave: Callable[[int], float], count: int) -> int:
    """The best index, by scans that narrow around it. Unlike bisection, they are not misled by flat stretches."""
    low, high = 0, count - 1
    while True:
        points = np.unique(np.linspace(low, high, 7).round().astype(int))
        values = np.array([concave(i) for i in points])
        best = int(np.flatnonzero(values >= values.max() - 1e-13 * abs(values.max()))[-1])
        if high - low < 7:
            return int(points[best])
        low, high = points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)]
