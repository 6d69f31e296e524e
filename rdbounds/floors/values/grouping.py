"""The value floor: the leaves of any tree group the values of f, so they leave at least the best grouping's error.

It needs neither additivity nor independence. docs/proofs/floors.md has the proof.
"""

import numpy as np

from rdbounds._core import FEW_STEPS, RECURSION, Array, down, flushed
from rdbounds.cells.runs import path, shortest

_POINTS = 1024


def value_floor(
    values: Array,
    weights: Array | None = None,
    *,
    price: float = 0.0,
    leaves: float = np.inf,
    cap: float = np.inf,
) -> float:
    """At most the least squared error plus `price` per group, over groupings of the values into at most `leaves`.

    With `cap`, a group of mass m pays min(`price`, `cap`·m).
    """
    # Centring comes first, as its rounding can make two values equal.
    x, index = np.unique(values - np.average(values, weights=weights), return_inverse=True)
    mass = np.bincount(index, weights).astype(float)
    x, mass, added = _spread(x[mass > 0], mass[mass > 0] / mass.sum())
    totals = [np.append(0, np.cumsum(mass * x**k)) for k in range(3)]
    count, first, second = (total[:, None] - total for total in totals)
    # Entry [e, s] is the squared error of the points s…e−1. A run too light to register in the sums gets 0.
    error = np.where(count > 1e-9, np.maximum(second - first**2 / np.maximum(count, 1e-9), 0), 0)
    size = totals[2][-1] + np.abs(x).max() ** 2
    if cap < np.inf:
        error += np.minimum(price, cap * down(count, 1, FEW_STEPS).clip(0)) - price
        size += price

    def best(charge: float) -> tuple[float, int]:
        """The least error plus charges, and the number of groups that has it."""
        cost, start = shortest(
            len(x), (error[stop, :stop] + charge for stop in range(1, len(error)))
        )
        return cost[-1], len(path(start)) - 1

    floor, groups = best(price)
    fine, coarse = (floor - price * groups, groups), (error[-1, 0], 1)
    # Any surcharge per group, less its total for `leaves`, gives a floor. Chords of the error curve find the best.
    while coarse[1] <= leaves < fine[1]:
        charge = max((coarse[0] - fine[0]) / (fine[1] - coarse[1]), price)
        cost, groups = best(charge)
        floor = max(floor, cost - (charge - price) * leaves)
        if not coarse[1] < groups < fine[1]:
            break
        point = (cost - charge * groups, groups)
        fine, coarse = (point, coarse) if groups > leaves else (fine, point)
    return flushed(down(floor - added, size + floor, RECURSION))


def _spread(x: Array, mass: Array) -> tuple[Array, Array, float]:
    """The law on few enough points, each value shared between its two neighbours, and the variance that this adds.

    The squared distance to the nearest centre, less x², is concave. So spreading adds at most that much to any error.
    """
    if len(x) <= _POINTS:
        return x, mass, 0.0
    pace = np.cbrt(mass * np.gradient(x) ** 2)
    progress = np.cumsum(pace / pace.sum() + mass / 4)
    grid = x[np.unique(np.searchsorted(progress, np.linspace(progress[0], progress[-1], _POINTS)))]
    below = (np.searchsorted(grid, x, "right") - 1).clip(max=len(grid) - 2)
    near, far = x - grid[below], grid[below + 1] - x
    upper = mass * near / (near + far)
    spread = np.bincount(below, mass - upper, len(grid)) + np.bincount(below + 1, upper, len(grid))
    return grid, spread, float(mass @ (near * far))
