"""The covering program: if E[g | C] ≤ cost(C) on every permissible cell C, then R* ≥ E g."""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import SolverError
from rdbounds._core.rounding import FEW_STEPS, PRODUCT, down, up
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.risk.question import Question

NAME = "covering"
_MAX_CELLS = 7000
_MAX_ENTRIES = 600_000
_MAX_ITERATIONS = 200_000
_BOX = 1e3


class Certificate(NamedTuple):
    """g at each point of the lattice, in units of `scale`. `idle` says whether that has the features with no effect."""

    g: Array
    scale: float
    idle: bool


class Program(NamedTuple):
    """Each axis's law, and each cell's mass and cost. A cell that is not permissible costs infinity."""

    laws: list[Array]
    mass: Array
    cost: Array


@lru_cache(maxsize=1)
def program(question: Question, idle: bool) -> Program | None:
    space = lattice(question, idle=idle)
    if isinstance(space, str) or any(len(axis.mass) * axis.points > 2 * _MAX_ENTRIES for axis in space.axes):
        return None
    mass, mean, variance = space.cells(question.model.mean)
    keep, cost = mass >= question.least_mass, np.full(len(mass), np.inf)
    # A mean that should cancel to 0 is left with rounding error, which must not count as a cost.
    reach = abs(question.model.mean) + sum(np.abs(axis.shift).max() for axis in space.axes)
    square = np.maximum(down(np.abs(mean[keep]), reach, FEW_STEPS), 0) ** 2
    # An idle feature can shrink a cell to where its cost is falling.
    priced = question if idle or question.model.variances.all() else question.capped()
    cost[keep] = priced.leaf_cost(mass[keep], square, variance[keep])
    return Program([axis.law() for axis in space.axes], mass, cost)


def along_axes(matrices: list[Array], values: Array) -> Array:
    """The Kronecker product of the matrices, times the values."""
    for matrix in matrices:
        values = values.reshape(matrix.shape[1], -1).T @ matrix.T
    return values.ravel()


def check(question: Question, certificate: Certificate) -> float:
    return covered(program(question, bool(certificate.idle)), certificate.g, certificate.scale)


def covered(found: Program | None, g: Array, scale: float) -> float:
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


def _idle(question: Question) -> bool | str:
    """Whether the program can keep the idle features, or why it is too large even without them."""
    for idle in (True, False):
        space = lattice(question, idle=idle)
        found = None if isinstance(space, str) or space.size > _MAX_CELLS else program(question, idle)
        if found and math.prod([int(np.count_nonzero(law)) for law in found.laws]) <= _MAX_ENTRIES:
            return idle
    return space if isinstance(space, str) else TOO_MANY


def declines(question: Question) -> str | None:
    found = _idle(question)
    return found if isinstance(found, str) else None


def search(question: Question, scale: float) -> Certificate:
    idle = _idle(question) is True
    return Certificate(*best_cover(program(question, idle), scale), idle)  # type: ignore[arg-type]


def best_cover(found: Program, scale: float, leaves: int = 0) -> tuple[Array, float]:
    """g and its unit. With `leaves`, a last entry is a surcharge on every cell, which that many cells must repay."""
    from scipy import optimize, sparse

    laws, mass, cost = found
    law = reduce(lambda a, b: sparse.kron(a, b, "csr"), laws, sparse.csr_array([[1.0]]))[np.isfinite(cost)]
    gains = np.append(law[[0]].toarray(), [-leaves] * bool(leaves))
    law = sparse.hstack([law, -1 / mass[:, None]], "csr") if leaves else law
    for _ in range(4):
        # A dear cell tolerates a large violation and a rare point may need a large g, so both get their own units.
        limit = relative(cost[np.isfinite(cost)], scale)
        matrix = sparse.diags_array(1 / np.maximum(limit, 1)) @ law
        unit = sparse.diags_array(1 / np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1e-200))
        gain = unit @ gains
        options = {"maxiter": _MAX_ITERATIONS}
        g = optimize.linprog(-gain, matrix @ unit, np.minimum(limit, 1), bounds=(-_BOX, _BOX), options=options).x
        if g is None:
            raise SolverError("the solver for the best floor failed")
        cover = unit @ g, scale
        if gain @ g < 4:
            break
        scale *= gain @ g
    return cover
