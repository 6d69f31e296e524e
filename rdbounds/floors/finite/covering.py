"""The covering program: if E[g | C] ≤ cost(C) on every permissible cell C, then R* ≥ E g.

The section "The covering program" of docs/proofs/floors.md has the proof.

The function g has a value at each *point*, which is a combination of the features' levels. The
*lattice* is the set of all cells. It has an *axis* for each feature, or for each group of identical
bits, on which a point is only a number of ones. R* is the least risk.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, PRODUCT, Array, down, up
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.risk import Coverage, Honest

COVERS = Coverage((Honest,))

#: The most entries that are not 0 in the linear program's matrix.
MAX_ENTRIES = 600_000
_LARGEST_RELATIVE_COST = 1e60


class Certificate(NamedTuple):
    """The covering function g at each point of the lattice, in units of `scale`."""

    g: Array
    scale: float
    #: Whether the lattice has the features with no effect.
    idle: bool


class Costs(NamedTuple):
    """The cells of a lattice. One that is not permissible costs infinity."""

    #: For each axis, the chance of each of its points within each of its cells, which are the rows.
    laws: list[Array]
    mass: Array
    #: What a cell costs for each unit of its mass.
    cost: Array


def declines(question: Honest) -> str | None:
    """Why the program does not apply or has too many cells, if that is so."""
    space = COVERS.declines(question) or lattice(question, idle=False)
    if isinstance(space, str):
        return space
    return None if costs(question, False) else TOO_MANY


def check(question: Honest, certificate: Certificate) -> float:
    """The floor that the certificate proves."""
    if declines(question):
        return 0.0
    return covered(costs(question, bool(certificate.idle)), certificate.g, certificate.scale)


@lru_cache(maxsize=2)
def costs(question: Honest, idle: bool) -> Costs | None:
    """The cells' costs, with or without the `idle` features, or None if the cells are too many."""
    space = lattice(question, idle=idle)
    if isinstance(space, str):
        return None
    if any(len(axis.mass) * axis.points > 2 * MAX_ENTRIES for axis in space.axes):
        return None
    mass, mean, variance = space.cells(question.model.mean)
    permissible = mass >= question.least_mass
    # A mean that should cancel to 0 is left with rounding error, which must not count as a cost.
    reach = abs(question.model.mean) + sum(np.abs(axis.shift).max() for axis in space.axes)
    square = np.maximum(down(np.abs(mean[permissible]), reach, FEW_STEPS), 0) ** 2
    # A cut on an idle feature that is left out could shrink a cell to where its cost is falling.
    priced = question if idle or question.model.variances.all() else question.capped()
    cost = np.full(len(mass), np.inf)
    cost[permissible] = priced.leaf_cost(mass[permissible], square, variance[permissible])
    return Costs([axis.law() for axis in space.axes], mass, cost)


def covered(cells: Costs | None, g: Array, scale: float) -> float:
    """E g, lowered by as much as g exceeds any cell's cost."""
    if cells is None or scale <= 0 or len(g) != math.prod(law.shape[1] for law in cells.laws):
        return 0.0
    permissible = np.isfinite(cells.cost)
    means = along_axes(cells.laws, g)[permissible]
    sizes = along_axes(cells.laws, np.abs(g))[permissible]
    cost = relative(cells.cost[permissible], scale)
    excess = up(means - cost, sizes + cost, PRODUCT) / np.maximum(cost, 1)
    violation = max(excess.max(), 0)
    # Every cell now has E[g | C] ≤ (1 + violation)·cost + violation, and cell 0 is the whole space.
    mean = down(means[0], sizes[0], PRODUCT)
    return down((mean - violation) / (1 + violation)) * scale


def along_axes(matrices: list[Array], values: Array) -> Array:
    """The Kronecker product of the matrices, times the values, computed one axis at a time.

    With the axes' `laws` for matrices, this turns the values of g into E[g | C] for every cell.
    """
    for matrix in matrices:
        values = values.reshape(matrix.shape[1], -1).T @ matrix.T
    return values.ravel()


def relative(cost: Array, scale: float) -> Array:
    """The costs in units of `scale`, capped so that sums of them cannot overflow."""
    with np.errstate(over="ignore"):
        return np.minimum(cost / scale, _LARGEST_RELATIVE_COST)
