"""The value floor: a tree's leaves group the values of f, so it errs as much as the best grouping.

It needs neither additivity nor independence. The section "The value floor" of docs/proofs/floors.md
has the proof.

The best groups are *runs* of consecutive values, so a shortest path finds them.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, RECURSION, Array, down, flushed
from rdbounds.cells.runs import path, shortest

#: The most distinct values that are grouped. A law with more is moved onto this many.
_POINTS = 1024
#: A run that is lighter than this does not register in the cumulative sums, and is given no error.
_LEAST_MASS = 1e-9


class _Law(NamedTuple):
    """Increasing values and their probabilities, with the variance that thinning them has added."""

    values: Array
    mass: Array
    added_variance: float = 0.0


class _Grouping(NamedTuple):
    """A best grouping: its number of groups, and its cost without and with the charge for them."""

    groups: int
    error: float
    cost: float


def value_floor(
    values: Array,
    weights: Array | None = None,
    *,
    price: float = 0.0,
    leaves: float = np.inf,
    cap: float = np.inf,
) -> float:
    """A floor on the cost of sorting these weighted values into at most `leaves` groups.

    The cost is the mean squared error about the groups' means, plus `price` for each group. With a
    `cap`, a group of mass m pays min(`price`, `cap`·m).
    """
    law = _thinned(_centred_law(values, weights))
    mass, errors = _runs(law)
    size = law.mass @ law.values**2 + np.abs(law.values).max() ** 2
    if cap < np.inf:
        # Every group is charged the full price below, so a light one gets the difference back.
        errors += np.minimum(price, cap * down(mass, 1, FEW_STEPS).clip(0)) - price
        size += price
    floor = _least_cost(errors, price, leaves)
    return flushed(down(floor - law.added_variance, size + floor, RECURSION))


def _centred_law(values: Array, weights: Array | None) -> _Law:
    """The distinct values, less their mean, that have any weight."""
    # Centring comes first, as its rounding can make two values equal.
    distinct, index = np.unique(values - np.average(values, weights=weights), return_inverse=True)
    mass = np.bincount(index, weights).astype(float)
    return _Law(distinct[mass > 0], mass[mass > 0] / mass.sum())


def _thinned(law: _Law) -> _Law:
    """The law on at most `_POINTS` values, with each old value shared between its two neighbours.

    The squared distance from x to the nearest centre, less x², is concave in x. So sharing adds no
    more to any grouping's error than it adds to the variance.
    """
    values, mass, _ = law
    if len(values) <= _POINTS:
        return law
    # The new values are spaced as a best quantiser's would be, with a fifth following the mass.
    density = np.cbrt(mass * np.gradient(values) ** 2)
    progress = np.cumsum(density / density.sum() + mass / 4)
    stops = np.linspace(progress[0], progress[-1], _POINTS)
    grid = values[np.unique(np.searchsorted(progress, stops))]

    below = (np.searchsorted(grid, values, "right") - 1).clip(max=len(grid) - 2)
    to_lower = values - grid[below]
    to_upper = grid[below + 1] - values
    moved_up = mass * to_lower / (to_lower + to_upper)
    new_mass = np.bincount(below, mass - moved_up, len(grid))
    new_mass += np.bincount(below + 1, moved_up, len(grid))
    return _Law(grid, new_mass, float(mass @ (to_lower * to_upper)))


def _runs(law: _Law) -> tuple[Array, Array]:
    """The mass and the squared error of each run. Entry [e, s] is for the values s to e − 1."""

    def over_runs(power: int) -> Array:
        """For each run, the sum of the masses times this power of the values."""
        totals = np.append(0, np.cumsum(law.mass * law.values**power))
        return totals[:, None] - totals

    mass = over_runs(0)
    errors = over_runs(2) - over_runs(1) ** 2 / np.maximum(mass, _LEAST_MASS)
    return mass, np.where(mass > _LEAST_MASS, np.maximum(errors, 0), 0)


def _best_grouping(errors: Array, charge: float) -> _Grouping:
    """The grouping into runs with the least error plus `charge` for each group."""
    columns = (errors[stop, :stop] + charge for stop in range(1, len(errors)))
    cost, start = shortest(len(errors) - 1, columns)
    groups = len(path(start)) - 1
    return _Grouping(groups, cost[-1] - charge * groups, cost[-1])


def _least_cost(errors: Array, price: float, leaves: float) -> float:
    """At most the least error plus `price` a group, over groupings into at most `leaves` runs.

    Any surcharge on each group, less its total for `leaves` groups, gives a floor. The best is the
    slope of the least error against the number of groups. It is found by narrowing the chord
    between a `coarse` grouping, which is within the limit, and a `fine` one, which is not.
    """
    fine = _best_grouping(errors, price)
    coarse = _Grouping(1, errors[-1, 0], errors[-1, 0] + price)
    floor = fine.cost
    while coarse.groups <= leaves < fine.groups:
        charge = max((coarse.error - fine.error) / (fine.groups - coarse.groups), price)
        middle = _best_grouping(errors, charge)
        floor = max(floor, middle.cost - (charge - price) * leaves)
        if not coarse.groups < middle.groups < fine.groups:
            break
        if middle.groups > leaves:
            fine = middle
        else:
            coarse = middle
    return floor
