"""The search for a covering function by multiplicative updates. Nothing here is trusted.

It serves more cells than the linear program can take, since E[g | C] on all cells needs only one
small matrix product for each axis. A cell's *load* is E[g | C]/cost(C). The search maximises E g
over a soft maximum of the loads, which it sharpens step by step.

The covering function g has a value at each *point*, which is a combination of the features' levels.
It proves the floor E g if no load is above 1. `laws` has a matrix for each axis, with the chance of
each point within each cell. See "The covering program" in docs/proofs/floors.md.
"""

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.floors.finite.covering import Costs, along_axes, relative

#: The powers of the soft maximum, in the order in which they are used.
_POWERS = np.geomspace(4, 150, 90)
_MOMENTUM = 0.8
_FINAL_TIGHTENINGS = 4
_TINY = 1e-300


def updated_cover(costs: Costs, scale: float) -> Array:
    """A positive g, in units of `scale`, that loads no permissible cell by more than 1."""
    if costs.cost.min() < 1e-60 * scale:
        raise SolverError("the cells' costs differ too much to search for a floor")
    permissible = np.isfinite(costs.cost)
    mass = costs.mass * permissible
    inverse_cost = permissible / relative(costs.cost, scale)
    # Row 0 of each law is for the whole space, so this is each point's probability.
    chance = along_axes([law[:1].T for law in costs.laws], np.ones(1))

    def loads(g: Array) -> Array:
        return along_axes(costs.laws, g) * inverse_cost

    def tightened(g: Array) -> Array:
        """g divided, at each point, by the heaviest load on a cell that holds the point."""
        return g / np.maximum(_largest_over_cells(costs.laws, loads(g)), 1e-100)

    g = tightened(np.ones(len(chance)))
    step = np.zeros(len(chance))
    for power in _POWERS:
        demand = _demand(costs.laws, mass, loads(g), power)
        # At the smoothed optimum, the demand on each point is proportional to its probability.
        wanted = np.maximum(chance * (demand @ g) / (chance @ g), _TINY)
        step = _MOMENTUM * step + np.clip(np.log(wanted) - np.log(demand), -3, 3) / power
        g = g * np.exp(step)
    for _ in range(_FINAL_TIGHTENINGS):
        g = tightened(g)
    return g / loads(g).max()


def _demand(laws: list[Array], mass: Array, loads: Array, power: float) -> Array:
    """How hard the cells press on each point. Each presses with a high power of its load."""
    log_loads = np.log(np.maximum(loads / loads.max(), _TINY))
    pressure = mass * np.exp(np.maximum((power - 1) * log_loads, -200))
    return np.maximum(along_axes([law.T for law in laws], pressure), _TINY)


def _largest_over_cells(laws: list[Array], values: Array) -> Array:
    """For each point, the largest value among the cells that hold it."""
    for law in laws:
        rows = values.reshape(len(law), -1)
        values = np.column_stack([rows[holds].max(axis=0) for holds in law.T > 0])
    return values.ravel()
