"""The covering program: if E[g | C] ≤ cost(C) on every permissible cell C, then R* ≥ E g."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, PRODUCT, Array, down, up
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.risk import Kind, Question

MAX_ENTRIES = 600_000


class Certificate(NamedTuple):
    """g at each point of the lattice, in units of `scale`. `idle` says whether that has the features with no effect."""

    g: Array
    scale: float
    idle: bool


class Costs(NamedTuple):
    """Each axis's law, and each cell's mass and cost. A cell that is not permissible costs infinity."""

    laws: list[Array]
    mass: Array
    cost: Array


@lru_cache(maxsize=2)
def costs(question: Question, idle: bool) -> Costs | None:
    space = lattice(question, idle=idle)
    if isinstance(space, str) or any(
        len(axis.mass) * axis.points > 2 * MAX_ENTRIES for axis in space.axes
    ):
        return None
    mass, mean, variance = space.cells(question.model.mean)
    keep, cost = mass >= question.least_mass, np.full(len(mass), np.inf)
    # A mean that should cancel to 0 is left with rounding error, which must not count as a cost.
    reach = abs(question.model.mean) + sum(np.abs(axis.shift).max() for axis in space.axes)
    square = np.maximum(down(np.abs(mean[keep]), reach, FEW_STEPS), 0) ** 2
    # An idle feature can shrink a cell to where its cost is falling.
    priced = question if idle or question.model.variances.all() else question.capped()
    cost[keep] = priced.leaf_cost(mass[keep], square, variance[keep])
    return Costs([axis.law() for axis in space.axes], mass, cost)


def along_axes(matrices: list[Array], values: Array) -> Array:
    """The Kronecker product of the matrices, times the values."""
    for matrix in matrices:
        values = values.reshape(matrix.shape[1], -1).T @ matrix.T
    return values.ravel()


def declines(question: Question) -> str | None:
    space = question.outside(Kind.HONEST) or lattice(question, idle=False)
    return space if isinstance(space, str) else None if costs(question, False) else TOO_MANY


def check(question: Question, certificate: Certificate) -> float:
    g, scale, idle = certificate
    return 0.0 if declines(question) else covered(costs(question, bool(idle)), g, scale)


def covered(found: Costs | None, g: Array, scale: float) -> float:
    """E g, less whatever g violates."""
    if found is None or scale <= 0 or len(g) != math.prod(law.shape[1] for law in found.laws):
        return 0.0
    keep = np.isfinite(found.cost)
    means, sizes = along_axes(found.laws, g)[keep], along_axes(found.laws, np.abs(g))[keep]
    cost = relative(found.cost[keep], scale)
    violation = max((up(means - cost, sizes + cost, PRODUCT) / np.maximum(cost, 1)).max(), 0)
    # Every cell now has E[g | C] ≤ (1 + violation)·cost + violation, and cell 0 is the whole space.
    return down((down(means[0], sizes[0], PRODUCT) - violation) / (1 + violation)) * scale


def relative(cost: Array, scale: float) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum(cost / scale, 1e60)
