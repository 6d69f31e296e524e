"""A covering function for more cells than the linear program can take, found by multiplicative updates.

Points and cells are products over the axes, so E[g | C] for every cell takes one small matrix product per axis.
"""

import numpy as np

from rdbounds._core.checks import Array

#: The powers of the soft maximum, in the order used.
_POWERS = np.geomspace(4, 150, 90)
_MOMENTUM = 0.8


def _along_axes(matrices: list[Array], values: Array) -> Array:
    """The Kronecker product of the matrices, times the values."""
    for matrix in matrices:
        values = values.reshape(matrix.shape[1], -1).T @ matrix.T
    return values.ravel()


def _largest_over_cells(laws: list[Array], values: Array) -> Array:
    """For each point, the largest value among the cells that hold it."""
    for law in laws:
        rows = values.reshape(len(law), -1)
        values = np.column_stack([rows[holds].max(axis=0) for holds in law.T > 0])
    return values.ravel()


def searched_cover(laws: list[Array], mass: Array, cost: Array) -> float:
    """E g for a g with E[g | C] ≤ cost(C) on every cell. Costs are positive, and infinite for a cell that is ruled out.

    Row C of each law gives the chance of each point within C, and cell 0 is the whole space.
    """
    transposed, inverse = [law.T for law in laws], 1 / cost

    def loads(g: Array) -> Array:
        return _along_axes(laws, g) * inverse

    def tightened(g: Array) -> Array:
        """Dividing each point by the heaviest load on a cell that holds it leaves every load at most 1."""
        return g / np.maximum(_largest_over_cells(laws, loads(g)), 1e-100)

    chance = _along_axes([law[:1].T for law in laws], np.ones(1))
    g, step = tightened(np.ones(len(chance))), np.zeros(len(chance))
    for power in _POWERS:
        load = loads(g)
        pressure = mass * np.exp(np.maximum((power - 1) * np.log(np.maximum(load / load.max(), 1e-300)), -200))
        demand = np.maximum(_along_axes(transposed, pressure), 1e-300)
        # At the smoothed optimum, the demand on each point is proportional to its probability.
        wanted = np.maximum(chance * (demand @ g) / (chance @ g), 1e-300)
        step = _MOMENTUM * step + np.clip(np.log(wanted) - np.log(demand), -3, 3) / power
        g = g * np.exp(step)
    for _ in range(4):
        g = tightened(g)
    return float(chance @ g / loads(g).max()) * (1 - 1e-12)
