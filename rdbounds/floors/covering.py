"""The covering program: if E[g | C] ≤ cost(C) on every permissible cell C, then R* ≥ E g."""

import math
import warnings
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.cells.classes import BitClass, bit_classes, bit_counts, non_bits, splittable_bits, uncut_variance
from rdbounds.floors.covering_search import searched_cover
from rdbounds.models.feature import Feature
from rdbounds.risk.occupancy import permissible
from rdbounds.risk.question import Question

_MAX_CELLS = 7000
_MAX_SEARCHED_CELLS = 3**12
_MAX_CLASS = 1500
_MAX_ENTRIES = 600_000
_BOX = 1e3


class _Axis(NamedTuple):
    """The cells of one feature or one class of bits. Row C of `law` is the law of g's argument given C.

    The first cell is the whole support.
    """

    law: Array
    mass: Array
    shift: Array
    variance: Array


def covering_floor(question: Question, scale: float) -> float | None:
    """The floor, or None if the program is too large or its solver fails. `scale` is a rough size of the risk."""
    for with_idle in (True, False):
        found = _axes(question, with_idle, _MAX_CELLS)
        if found is not None and math.prod(int(np.count_nonzero(axis.law)) for axis in found[0]) <= _MAX_ENTRIES:
            # An idle feature can shrink a cell to where h is falling; capping h at κ allows for that.
            return _solve(question if with_idle else replace(question, monotone=True), *found, scale)
    return None


def searched_covering_floor(question: Question, scale: float) -> float | None:
    """The same bound from a search, which takes far more cells than the program but may stop short of the best g."""
    found = _axes(question, False, _MAX_SEARCHED_CELLS)
    if found is None:
        return None
    mass, keep, cost = _cells(
        replace(question, monotone=question.monotone or not question.model.variances.all()), *found
    )
    relative = np.full(len(mass), np.inf)
    with np.errstate(over="ignore"):
        relative[keep] = np.minimum(cost / scale, 1e60)
    if relative.min() < 1e-60:
        return None
    return scale * searched_cover([axis.law for axis in found[0]], np.where(np.isinf(relative), 0, mass), relative)


def _axes(question: Question, with_idle: bool, most: int) -> tuple[list[_Axis], float] | None:
    """The axes of a program of at most `most` cells, and the variance of the features that no cell cuts."""
    model, n = question.model, question.n
    bits = splittable_bits(model, n)
    fixed = uncut_variance(model, n)
    groups = bit_classes(bits if with_idle else bits.take(bits.beta != 0), 12)
    others = non_bits(model)
    others = others if with_idle else others[model.variances[others] > 0]
    if groups is None or len(others) > 6:
        return None
    found = [_bit_axis(group, n) for group in groups] + [_level_axis(model.feature(j), n) for j in others.tolist()]
    axes = [axis for axis in found if axis is not None]
    return (axes, fixed) if len(axes) == len(found) and math.prod(len(axis.mass) for axis in axes) <= most else None


def _bit_axis(group: BitClass, n: int) -> _Axis | None:
    """Among identical bits g depends only on the number of ones, and a cell on its numbers of fixed zeros and ones."""
    size, pi = len(group.members), group.pi
    counts = bit_counts(group, n, min(_MAX_CELLS, 2 * _MAX_ENTRIES // (size + 1)))
    if counts is None or size > _MAX_CLASS:
        return None
    zeros, ones, mass = counts
    binomial = np.zeros((size + 1, size + 1))
    binomial[0, 0] = 1
    for free in range(size):
        binomial[free + 1] = binomial[free] * (1 - pi) + np.roll(binomial[free], 1) * pi
    free = size - zeros - ones
    law = binomial[free[:, None], (np.arange(size + 1) - ones[:, None]) % (size + 1)]
    return _Axis(law, mass, *group.moments(zeros, ones))


def _level_axis(feature: Feature, n: int) -> _Axis | None:
    size = feature.levels
    if size is None or size > (100 if feature.ordered else 12):
        return None
    level, index = feature.bins(size).moments, np.arange(size)
    if feature.ordered:
        start, stop = np.triu_indices(size + 1, 1)
        member = (start[:, None] <= index) & (index < stop[:, None])
    else:
        member = np.arange(1, 2**size)[:, None] >> index & 1 == 1
    member = member[np.argsort(-member.sum(axis=1), kind="stable")]
    member = member[permissible(member @ level.mass, n)]
    mass = member @ level.mass
    law = member * level.mass / mass[:, None]
    mean = law @ level.mean
    rounding = 1e-14 * (law @ np.abs(level.mean))
    variance = np.maximum((law * (level.mean - mean[:, None]) ** 2).sum(axis=1) - rounding**2, 0)
    return _Axis(law, mass, mean - feature.mean, variance)


def _cells(question: Question, axes: list[_Axis], fixed: float) -> tuple[Array, Array, Array]:
    """Every cell's mass, which cells are permissible, and their costs."""
    mass = reduce(np.multiply.outer, [axis.mass for axis in axes], np.ones(1)).ravel()
    mean = reduce(np.add.outer, [axis.shift for axis in axes], np.array([question.model.mean])).ravel()
    variance = reduce(np.add.outer, [axis.variance for axis in axes], np.array([fixed])).ravel()
    keep = np.flatnonzero(permissible(mass, question.n))
    # A mean that should cancel to 0 is left with rounding error, which must not count as a cost.
    reach = abs(question.model.mean) + sum(np.abs(axis.shift).max() for axis in axes)
    square = np.maximum(np.abs(mean[keep]) - 1e-14 * reach, 0) ** 2
    return mass, keep, question.leaf_cost(mass[keep], square, variance[keep])


def _solve(question: Question, axes: list[_Axis], fixed: float, scale: float) -> float | None:
    from scipy import sparse

    _, keep, cost = _cells(question, axes, fixed)
    law = reduce(lambda a, b: sparse.kron(a, b, "csr"), [axis.law for axis in axes], sparse.csr_array([[1.0]]))
    best = None
    for _ in range(4):
        with np.errstate(over="ignore"):
            found = _certified(law[keep], np.minimum(cost / scale, 1e100), question.use_cvxpy)
        if found is None:
            break
        best = max(best or 0.0, found * scale)
        if found < 4:
            break
        scale = best
    return best


def _certified(law: Any, cost: Array, use_cvxpy: bool) -> float | None:
    """E g for the solver's g, less whatever it violates. Row 0 is the whole space."""
    from scipy import sparse

    # A dear cell tolerates a large violation and a rare point may need a large g, so both get their own units.
    row = np.maximum(cost, 1)
    matrix = sparse.diags_array(1 / row) @ law
    unit = sparse.diags_array(1 / np.maximum(matrix.max(axis=0).toarray().ravel(), 1e-200))
    matrix, chance, limit = matrix @ unit, (law[[0]] @ unit).toarray().ravel(), cost / row
    g = (_maximise if use_cvxpy else _maximise_without_cvxpy)(chance, matrix, limit)
    if g is None:
        return None
    violation = max(float((matrix @ g - limit + 1e-13 * (matrix @ np.abs(g) + limit)).max()), 0)
    # Every cell now has E[g | C] ≤ (1 + violation)·cost + violation.
    return float(chance @ g - 1e-13 * (chance @ np.abs(g)) - violation) / (1 + violation) * (1 - 1e-12)


def _maximise_without_cvxpy(gain: Array, matrix: Any, limit: Array) -> Array | None:
    from scipy.optimize import linprog

    return linprog(-gain, matrix, limit, bounds=(-_BOX, _BOX), options={"time_limit": 20}).x


def _maximise(gain: Array, matrix: Any, limit: Array) -> Array | None:
    import cvxpy as cp

    g = cp.Variable(len(gain), bounds=[-_BOX, _BOX])
    problem = cp.Problem(cp.Maximize(gain @ g), [matrix @ g <= limit])
    for options in (
        {"solver": cp.SCIPY, "scipy_options": {"method": "highs", "time_limit": 20}},
        {"solver": cp.CLARABEL},
    ):
        try:
            with warnings.catch_warnings(action="ignore"):
                problem.solve(**options)
        except cp.SolverError:
            continue
        if g.value is not None and np.isfinite(g.value).all():
            return np.asarray(g.value)
    return None
