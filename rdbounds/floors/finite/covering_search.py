"""A covering function for more cells than the linear program can take, found by multiplicative updates.

Points and cells are products over the axes, so E[g | C] for every cell takes one small matrix product per axis.
"""

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import SolverError
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.floors.finite.covering import NAME, Certificate, along_axes, check, program, relative
from rdbounds.risk.question import Question

__all__ = ["NAME", "check", "declines", "search"]

#: The powers of the soft maximum, in the order used.
_POWERS = np.geomspace(4, 150, 90)
_MOMENTUM = 0.8


def _largest_over_cells(laws: list[Array], values: Array) -> Array:
    """For each point, the largest value among the cells that hold it."""
    for law in laws:
        rows = values.reshape(len(law), -1)
        values = np.column_stack([rows[holds].max(axis=0) for holds in law.T > 0])
    return values.ravel()


def declines(question: Question) -> str | None:
    space = lattice(question, idle=False)
    return space if isinstance(space, str) else None if program(question, False) else TOO_MANY


def search(question: Question, scale: float) -> Certificate:
    laws, mass, cost = program(question, False)  # type: ignore[misc]
    if cost.min() < 1e-60 * scale:
        raise SolverError("the cells' costs differ too much to search for a floor")
    transposed, allowed = [law.T for law in laws], np.isfinite(cost)
    mass, inverse = mass * allowed, allowed / relative(cost, scale)

    def loads(g: Array) -> Array:
        return along_axes(laws, g) * inverse

    def tightened(g: Array) -> Array:
        """Dividing each point by the heaviest load on a cell that holds it leaves every load at most 1."""
        return g / np.maximum(_largest_over_cells(laws, loads(g)), 1e-100)

    chance = along_axes([law[:1].T for law in laws], np.ones(1))
    g, step = tightened(np.ones(len(chance))), np.zeros(len(chance))
    for power in _POWERS:
        load = loads(g)
        pressure = mass * np.exp(np.maximum((power - 1) * np.log(np.maximum(load / load.max(), 1e-300)), -200))
        demand = np.maximum(along_axes(transposed, pressure), 1e-300)
        # At the smoothed optimum, the demand on each point is proportional to its probability.
        wanted = np.maximum(chance * (demand @ g) / (chance @ g), 1e-300)
        step = _MOMENTUM * step + np.clip(np.log(wanted) - np.log(demand), -3, 3) / power
        g = g * np.exp(step)
    for _ in range(4):
        g = tightened(g)
    return Certificate(g / loads(g).max(), scale, False)
