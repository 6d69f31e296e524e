"""The searches for a covering function, and for the price of a leaf."""

import math
from functools import reduce

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.floors.finite import leaf_charge
from rdbounds.floors.finite.covering import MAX_ENTRIES, Certificate, Costs, along_axes, costs, relative
from rdbounds.risk.question import Budget, Question

_MAX_CELLS = 7000
_MAX_ITERATIONS = 200_000
_BOX = 1e3
#: The powers of the soft maximum, in the order used.
_POWERS = np.geomspace(4, 150, 90)
_MOMENTUM = 0.8


def _idle(question: Question) -> bool:
    """Whether the linear program can keep the idle features."""
    for idle in (True, False):
        space = lattice(question, idle=idle)
        found = None if isinstance(space, str) or space.size > _MAX_CELLS else costs(question, idle)
        if found and math.prod([int(np.count_nonzero(law)) for law in found.laws]) <= MAX_ENTRIES:
            return idle
    raise SolverError(TOO_MANY)


def by_program(question: Question, scale: float) -> Certificate:
    idle = _idle(question)
    return Certificate(*best_cover(costs(question, idle), scale), idle)  # type: ignore[arg-type]


def best_cover(found: Costs, scale: float, leaves: int = 0) -> tuple[Array, float]:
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


def _largest_over_cells(laws: list[Array], values: Array) -> Array:
    """For each point, the largest value among the cells that hold it."""
    for law in laws:
        rows = values.reshape(len(law), -1)
        values = np.column_stack([rows[holds].max(axis=0) for holds in law.T > 0])
    return values.ravel()


def by_updates(question: Question, scale: float) -> Certificate:
    """For more cells than the linear program can take. E[g | C] takes one small matrix product per axis."""
    laws, mass, cost = costs(question, False)  # type: ignore[misc]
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


def leaf_price(question: Budget, scale: float) -> leaf_charge.Certificate:
    from scipy.optimize import minimize_scalar

    def loss(step: float) -> float:
        return -leaf_charge.check(question, leaf_charge.Certificate(scale * math.exp(step))) / scale

    found = minimize_scalar(loss, bounds=(-5, 7), method="bounded", options={"maxiter": 24, "xatol": 1e-4})
    return leaf_charge.Certificate(scale * math.exp(found.x))
