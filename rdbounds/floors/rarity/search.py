"""The search for the rarity program's certificate: a linear program over finitely many depths and shares."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from rdbounds._core import Array, SolverError
from rdbounds._core.solving import solve
from rdbounds.floors.prices.cut_costs import NEVER_FINE, cuttable
from rdbounds.floors.prices.search import best_interval
from rdbounds.floors.rarity.program import Certificate, program_of
from rdbounds.floors.rarity.terms import (
    BIT,
    HALVING,
    LINE,
    STEEP,
    DepthProgram,
    NodeSplits,
    Potential,
    counted,
)
from rdbounds.risk import UNRELATED, Question

#: The leaf sizes past which the other floors are as good: where the program is close, and where it is loose.
_MANY, _FEW = 200, 20
_ROUNDS = 20
_ADDED = 250
_TOLERANCE = 5e-5
#: Past this variance, in units of the risk, an error between points would be too dear, so the rows get a margin.
_LARGE = 30
_MARGIN = 0.05
_BOX = 1e3
_SMOOTHING = 1e-5
#: Where the grid puts nodes within a cell, and the shares that it always has.
_PLACES = np.array([0, 0.2, 0.4, 0.6, 0.8, 0.95, 0.9999, 1])
_SHARES = np.array([0.5, 0.49, 0.47, 0.44, 0.4, 0.35, 0.3, 0.2, 0.1, 0.03, 1e-2, 1e-3, 1e-6])


def search(question: Question, scale: float) -> Certificate:
    any_size = not question.min_leaf
    fine_above = (
        NEVER_FINE if any_size or cuttable(question).even else best_interval(question).fine_above
    )
    program = program_of(question, fine_above)
    close = program.root < STEEP if any_size else program.shapes.max() <= BIT
    most = _FEW if not close else math.inf if any_size else _MANY
    if program.deepest < HALVING or program.leaf_size >= most:
        raise SolverError(UNRELATED)
    return _solved(program, fine_above)


def _solved(program: DepthProgram, fine_above: float) -> Certificate:
    """Start with a few splits, and add those that the solution violates most."""
    basis = np.eye(4 * len(program.knots) + 1)
    ends = [_row(*family) for family in _ends(program, _unpacked(basis), basis[:, -1:])]
    matrix, cost = (
        scipy.sparse.vstack([rows for rows, _ in ends], "csr"),
        np.concatenate([limit for _, limit in ends]),
    )
    active, price, splits = np.arange(len(cost)) % 6 == 0, _prices(program), _splits(program)
    active |= len(cost) < _ADDED
    variance, u = np.swapaxes(list(program.corners(splits)), 0, 1)
    per_variance, per_u = program.split_costs(splits)
    spared = _spared(variance) * np.minimum(program.n * np.exp(-splits.t), 1)
    price_of_split = (per_variance * (variance + program.noise) + per_u * u) * (1 - spared)
    unused = np.ones(variance.shape, dtype=bool)
    chosen = np.random.default_rng(0).random(variance.shape) < _ADDED / variance.size
    chosen[[0, 3, 4]] |= (splits.p > 0.499) & (splits.t == program.knots[splits.cell])

    def gains(point: Array, at: Any, corner: Any) -> Array:
        some, potential = NodeSplits(*(field[at] for field in splits)), _unpacked(point)
        terms = program.split_gains(potential, some, program.rises(potential, some))
        return terms[0] + terms[1] * variance[corner, at] + terms[2] * u[corner, at]

    for _ in range(_ROUNDS):
        corner, at = np.nonzero(chosen)
        rows, limit = _row(gains(basis, at, corner), price_of_split[chosen], variance[chosen])
        matrix, cost = scipy.sparse.vstack([matrix, rows], "csr"), np.append(cost, limit)
        active, unused = np.append(active, np.ones(len(at), dtype=bool)), unused & ~chosen
        point, weight = _maximise(program, price, matrix[active], cost[active])
        slack = (gains(point, np.s_[:], np.s_[:]) + price_of_split) / np.maximum(
            variance / _LARGE, 1
        )
        chosen = _violated(np.where(unused & (slack == slack.min(axis=0)), slack, 0))
        missed = _violated(np.where(active, 0, matrix @ point + cost))
        if not (chosen.any() or missed.any()):
            break
        active |= missed
    potential = _unpacked(point)
    knot, column = np.nonzero(weight > 0)
    cuts = knot, price[column], weight[knot, column]
    return Certificate(potential.a, potential.b, *cuts, program.knots, program.unit, fine_above)


def _violated(slack: Array) -> Array:
    """The worst rows, and a spread of the other violated ones, since neighbours fail together."""
    chosen = np.zeros(slack.size, dtype=bool)
    if slack.min(initial=0) < -_TOLERANCE:
        rows = np.flatnonzero(slack < -_TOLERANCE / 8)
        rows = rows[np.argsort(slack.flat[rows])]
        chosen[rows[: _ADDED // 4]] = chosen[rows[:: len(rows) // _ADDED + 1]] = True
    return chosen.reshape(slack.shape)


def _row(gains: Array, cost: Array, variance: Array) -> tuple[Any, Array]:
    """Rows of matrix @ unknowns + cost ≥ 0, scaled for the solver."""
    unit = np.maximum(variance / _LARGE, 1)
    return scipy.sparse.csr_array(gains.T / unit[:, None]), np.minimum(cost / unit, _BOX)


def _spared(variance: Array) -> Array:
    return _MARGIN * (variance > _LARGE)


def _unpacked(point: Any) -> Potential:
    """The unknowns are a, b, M and Λ, and last the least value at the opening of the window."""
    size = point.shape[-1] // 4
    return Potential(*(point[..., k * size : (k + 1) * size] for k in range(4)))


def _maximise(program: DepthProgram, price: Array, matrix: Any, cost: Array) -> tuple[Array, Array]:
    import cvxpy as cp

    size = len(program.knots)
    point = cp.Variable(4 * size + 1, bounds=[-_BOX, _BOX])
    weight = cp.Variable((size, len(price)), nonneg=True)
    potential, own = _unpacked(point), np.eye(size) - np.eye(size, k=1)
    constraints = [matrix @ point + cost >= 0, own @ potential.weight == cp.sum(weight, axis=1)]
    constraints.append(own @ potential.price == weight @ price)
    if program.any_size:
        late = np.searchsorted(program.knots, program.sliver, "right")
        constraints += [potential.a[-1] <= 0, potential.b[-1] <= 1, potential.weight[late] == 0]
    # Much of W is left free by the optimum. Keeping it smooth there keeps it near the rows that are not yet posed.
    roughness = cp.sum_squares(cp.diff(potential.a)) + cp.sum_squares(cp.diff(potential.b))
    bound = point[-1] + cp.sum(weight @ program.partition(price))
    if not solve(cp.Problem(cp.Maximize(bound - _SMOOTHING * roughness), constraints), cp.CLARABEL):
        raise SolverError("the program that prices empty leaves was not solved")
    return np.asarray(point.value), np.asarray(weight.value)


def _prices(program: DepthProgram) -> Array:
    """The prices at which the best partitions have depths near the window. J has corners, so each is found closely."""
    depth = np.arange(program.knots[0] - 1.5, min(program.knots[-1], program.sliver) + 0.5, 0.15)[
        :, None
    ]
    price = np.maximum(program.tangent(depth)[0], 1e-9)
    for reach in (1.5, 0.15, 0.015, 0.0015):
        near = price * np.exp(np.linspace(-reach, reach, 21))
        gain = program.partition(near.ravel()).reshape(near.shape) - near * depth
        price = np.take_along_axis(near, gain.argmax(axis=1)[:, None], axis=1)
    return np.exp(np.unique(np.log(price[price < _BOX]).round(4)))


def _ends(
    program: DepthProgram, basis: Potential, level: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """The gain, the cost and the size of the rows for leaves, and for the opening of the window."""
    knots = program.knots
    inside = _subdivided(knots, 8)
    for t, variance, cost in list(program.leaves(inside, inside))[::2]:
        yield (
            -program.worth(basis, t, variance),
            cost - _spared(variance) * (cost - variance),
            variance,
        )
    if not (program.shift or knots[0]):
        t, variance = knots[:1], np.array([program.root])
        yield (
            program.worth(basis, t, variance) - counted(basis, t, variance) - level,
            0 * t,
            variance,
        )
        return
    above = np.append(
        (knots[0] - np.geomspace(1e-3, knots[0] + 1e-3, 300)).clip(0), [-1e-9, -program.shift]
    )
    for t, variance, cost in list(program.leaves(above, above))[::2]:
        spared = _spared(variance) * (cost - variance * (1 - 1e-5))
        yield -counted(basis, t, variance) - level, cost - spared, variance
    for t, variance, cost, *seen in list(program.entries(inside, inside))[::2]:
        size = np.maximum(variance, cost)
        gains = program.worth(basis, t, variance) - counted(basis, *seen) - level
        yield gains, cost - _spared(size) * (cost + 4e-5 * variance), size


def _subdivided(knots: Array, parts: int) -> Array:
    return np.interp(np.arange(parts * (len(knots) - 1) + 1) / parts, np.arange(len(knots)), knots)


def _splits(program: DepthProgram) -> NodeSplits:
    """A fine grid of splits, with those that put one child or both on a knot: the slack has its corners there."""
    knots, targets, found = program.knots, _subdivided(program.knots, 4), []
    small, large = np.meshgrid(np.exp(-knots), np.exp(-knots))
    both = -np.log(small + large), small / (small + large)
    for cell in range(len(knots) - 1):
        start, stop = knots[cell], min(knots[cell + 1], program.deepest - HALVING)
        t = (start + (stop - start) * _PLACES)[:, None]
        p = np.hstack([np.exp(t - targets), -np.expm1(t - knots), _SHARES + 0 * t])
        t, p = np.append(t + 0 * p, both[0]), np.append(p, both[1])
        s = t - np.log(p.clip(1e-300))
        allowed = (
            (start <= t)
            & (t <= stop + 1e-12)
            & (p > 1e-9)
            & (p <= 0.5)
            & (s <= program.deepest + 1e-12)
        )
        kinds = [
            (shape, False, p == 0.5 if shape == BIT else s < program.sliver + 1e-9)
            for shape in program.shapes
        ]
        for shape, sliver, keep in (*kinds, (LINE, True, s > program.sliver - 1e-9)):
            keep &= allowed
            found.append(np.broadcast_arrays(cell, t[keep], p[keep], s[keep], shape, sliver))
    return NodeSplits(*(np.concatenate(field) for field in zip(*found, strict=True)))
