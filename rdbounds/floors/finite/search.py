"""The searches for a covering function, on cells or on counts of bits, and for the price of a leaf."""

import math
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.floors.finite import knapsack, leaf_charge
from rdbounds.floors.finite.covering import (
    MAX_ENTRIES,
    Certificate,
    Costs,
    along_axes,
    costs,
    relative,
)
from rdbounds.floors.finite.knapsack import IMPOSSIBLE, MAX_STATES, WEIGHT
from rdbounds.risk import Budget, Question

_MAX_CELLS = 7000
_MAX_ITERATIONS = 200_000
_BOX = 1e3
#: The powers of the soft maximum, in the order used.
_POWERS = np.geomspace(4, 150, 90)
_MOMENTUM = 0.8
#: The knapsack's temperatures, and the steps at each.
_SCHEDULE = ((0.03, 30), (0.01, 50), (0.003, 60))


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
    laws, mass, cost = found
    law = reduce(
        lambda a, b: scipy.sparse.kron(a, b, "csr"), laws, scipy.sparse.csr_array([[1.0]])
    )[np.isfinite(cost)]
    gains = np.append(law[[0]].toarray(), [-leaves] * bool(leaves))
    law = scipy.sparse.hstack([law, -1 / mass[:, None]], "csr") if leaves else law
    for _ in range(4):
        # A dear cell tolerates a large violation and a rare point may need a large g, so both get their own units.
        limit = relative(cost[np.isfinite(cost)], scale)
        matrix = scipy.sparse.diags_array(1 / np.maximum(limit, 1)) @ law
        unit = scipy.sparse.diags_array(
            1 / np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1e-200)
        )
        gain = unit @ gains
        options = {"maxiter": _MAX_ITERATIONS}
        g = scipy.optimize.linprog(
            -gain, matrix @ unit, np.minimum(limit, 1), bounds=(-_BOX, _BOX), options=options
        ).x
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
        pressure = mass * np.exp(
            np.maximum((power - 1) * np.log(np.maximum(load / load.max(), 1e-300)), -200)
        )
        demand = np.maximum(along_axes(transposed, pressure), 1e-300)
        # At the smoothed optimum, the demand on each point is proportional to its probability.
        wanted = np.maximum(chance * (demand @ g) / (chance @ g), 1e-300)
        step = _MOMENTUM * step + np.clip(np.log(wanted) - np.log(demand), -3, 3) / power
        g = g * np.exp(step)
    for _ in range(4):
        g = tightened(g)
    return Certificate(g / loads(g).max(), scale, False)


def leaf_price(question: Budget, scale: float) -> float:
    def loss(step: float) -> float:
        return -leaf_charge.check(question, scale * math.exp(step)) / scale

    found = scipy.optimize.minimize_scalar(
        loss, bounds=(-5, 7), options={"maxiter": 24, "xatol": 1e-4}
    )
    return scale * math.exp(found.x)


def for_knapsack(question: Question, scale: float) -> knapsack.Certificate:
    if not knapsack.in_range(question, scale):
        raise SolverError("the risk is too small beside Var f or the noise to search for a floor")
    # One search serves every rule, if the scale is rounded.
    return _smoothed(replace(question, rule="cell_mean"), 2 ** (round(4 * math.log2(scale)) / 4))


@lru_cache(maxsize=2)
def _smoothed(question: Question, scale: float) -> knapsack.Certificate:
    """Minimise a soft maximum that is sharpened in steps."""
    cells = knapsack.counted(question, scale)
    size, pi = len(cells.variance), cells.pi
    # Cells whose noise alone is far above the risk never bind, so the search skips them.
    near = cells.allowed & (cells.noise < 40)
    near[0, 0] = True
    rows = int(near.any(axis=1).sum())
    window = np.s_[:rows, : min(int(near.any(axis=0).sum()), MAX_STATES // rows)]
    rest, allowed, h, noise = (table[window] for table in cells[2:])
    slope, intercept = knapsack.chords(
        np.array([-3, -1.6, -1.1, -0.75, -0.45, -0.15, 0.15, 0.45, 0.75, 1.1, 1.5, 2.5])
    )
    bias, surcharge = 0.6, min(0.4 / (question.sigma2 / scale + 0.6), 0.4)

    def soft_maximum(point: Array, temperature: float) -> tuple[float, Array]:
        toll, tilt = point[:size], point[size:] / WEIGHT
        best = ((intercept[:, None, None] - (1 + surcharge) * rest) / temperature).astype(
            np.float32
        )
        chances = []
        for gain in (
            knapsack.gains_of(cells, toll, tilt, slope, 1 + surcharge) / temperature
        ).astype(np.float32):
            options = knapsack.ways_in(best, gain)
            top = options.max(axis=0)
            options -= top
            np.exp(np.maximum(options, -30, out=options), out=options)
            total = options.sum(axis=0)
            best = top + np.log(total)
            chances.append(np.divide(options, total, out=options))
        best = np.where(allowed, best - (noise + (h - surcharge) * bias) / temperature, IMPOSSIBLE)
        weight = np.exp(best - best.max())
        value, weight = temperature * (best.max() + math.log(weight.sum())), weight / weight.sum()
        used = np.zeros((size, 2, len(slope)))
        for j in reversed(range(size)):
            flow = chances[j] * weight
            used[j] = flow[1:].sum(axis=(2, 3))
            weight = flow[0]
            weight[:, :, :-1] += flow[1, :, :, 1:]
            weight[:, :-1] += flow[2, :, 1:]
        rare = pi * np.exp(knapsack.log_factors(pi, tilt)[1])
        by_tilt = (used[:, 1] @ slope) * (1 - rare) - (used[:, 0] @ slope) * rare
        return value, np.append(used.sum(axis=2) @ [-pi, 1 - pi], by_tilt / WEIGHT)

    strength = np.minimum(
        cells.variance / (0.3 / max(int(np.count_nonzero(cells.variance > 0.01)), 1)), 1
    )
    point = np.append(-0.6 * strength, 0.3 * WEIGHT * strength)
    bounds = [(-1e4, 1e4)] * size + [(-WEIGHT, 3 * WEIGHT)] * size
    for temperature, steps in _SCHEDULE:
        options = {"maxfun": steps, "maxiter": steps, "maxcor": 30}
        point = scipy.optimize.minimize(
            soft_maximum, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options
        ).x
    return knapsack.Certificate(point[:size], point[size:] / WEIGHT, surcharge, scale)
