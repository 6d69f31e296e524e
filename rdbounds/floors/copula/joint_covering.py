"""The covering program for a few correlated features with few levels, on masses that are known within limits."""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdbounds._core.checks import Array
from rdbounds._core.errors import SolverError
from rdbounds._core.rounding import QUADRATURE, down, up
from rdbounds.cells.lattice import TOO_MANY, RunAxis, SubsetAxis
from rdbounds.features import latent
from rdbounds.floors.finite.covering import along_axes
from rdbounds.models.base import FullModel
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import UNRELATED, Question

NAME = "joint_covering"
_MAX_CELLS = 7000
_POINTS, _REPEATS = 1024, 16
#: Each mass is taken to lie within this many standard errors of its estimate.
_ERRORS = 5


class Certificate(NamedTuple):
    """In units of `scale`: each point's mass times g, and the price of a leaf under a budget."""

    g: Array
    price: float
    scale: float


class Joint(NamedTuple):
    #: For each feature, which of its levels each of its cells holds.
    members: list[Array]
    #: For each combination of levels: f less its mean, and the limits of its mass.
    f: Array
    low: Array
    high: Array


def declines(question: Question) -> str | None:
    model, cells = question.model, 1
    if not (question.min_leaf or isinstance(question, Budget)) or any(not s.levels for s, _, _ in model.families()):
        return UNRELATED
    for feature in map(model.feature, range(model.d)):
        levels = feature.levels or 1
        cells *= levels * (levels + 1) // 2 if feature.ordered else 2 ** min(levels, 20) - 1
        if cells > _MAX_CELLS:
            return TOO_MANY
    return None


@lru_cache(maxsize=1)
def _joint(model: FullModel) -> Joint:
    from scipy.stats import qmc

    assert model.correlation is not None
    features = [model.feature(j) for j in range(model.d)]
    tables = [latent.steps(feature, feature.levels or 1) for feature in features]
    axes = [(RunAxis if f.ordered else SubsetAxis)(j, f, f.levels or 1, 1e-300) for j, f in enumerate(features)]
    root = np.linalg.cholesky(model.correlation)
    found = [_masses(tables, root, qmc.Sobol(model.d, seed=seed).random(_POINTS)) for seed in range(_REPEATS)]
    mass, error = np.mean(found, axis=0), _ERRORS * np.std(found, axis=0, ddof=1) / math.sqrt(_REPEATS)
    # Where the estimate is this unsteady, a mass may lie between the points.
    unseen = np.where(error < mass / 2, 0, 10 / (_POINTS * _REPEATS))
    most = reduce(np.minimum.outer, [table.mass for table in tables]).ravel()
    f = reduce(np.add.outer, [table.mean for table in tables]).ravel()
    low = down(mass - error, mass, QUADRATURE).clip(0)
    high = up(np.minimum(mass + error + unseen, most), margin=QUADRATURE)
    return Joint([(axis.law() > 0).astype(float) for axis in axes], f, low, high)


def _masses(tables: list[latent.Steps], root: Array, points: Array) -> Array:
    """Each score in turn is drawn within every one of its levels, given the scores before it."""
    weight, means = np.ones((len(points), 1)), np.zeros((len(tables), len(points), 1))
    for j, table in enumerate(tables):
        edges = (table.edges - means[0, ..., None]) / root[j, j]
        side = np.where(edges[..., :-1] > 0, -1, 1)
        ends = np.sort(ndtr([side * edges[..., :-1], side * edges[..., 1:]]), axis=0)
        share = np.where(side > 0, points[:, j, None, None], 1 - points[:, j, None, None])
        score = side * ndtri((ends[0] + share * (ends[1] - ends[0])).clip(1e-300, 1 - 1e-16))
        weight = (weight[..., None] * (ends[1] - ends[0])).reshape(len(points), -1)
        means = (means[1:, ..., None] + root[j + 1 :, j, None, None, None] * score).reshape(-1, *weight.shape)
    return weight.mean(axis=0)


def _costs(question: Question) -> tuple[Array, Array]:
    """For each cell: at most its mass, and at most its mass times its cost, which is infinite if it is too rare."""
    members, f, low, high = _joint(question.model)
    terms = (low, high, low * f, low * f * f, low * (f + question.model.mean) ** 2)
    mass, most, first, second, square = (along_axes(members, term) for term in terms)
    error = down(second - first * (first / np.maximum(mass, 1e-300)), second).clip(0)
    if isinstance(question, Budget):
        return mass, error
    least = np.maximum(mass, question.least_mass)
    rare, common = question.weights(least), question.weights(most.clip(least, 1))
    # h has one peak and P₀ falls, so each is worst at an end. The last two terms hold P₀·m² = P₀·(E f² − V).
    h, noise, _ = np.minimum(rare, common)
    cost = least * noise + error * (1 + h - rare.square) + square * common.square
    return mass, np.where(most >= question.least_mass, cost, np.inf)


def check(question: Question, certificate: Certificate) -> float:
    (g, price, scale), members = certificate, _joint(question.model).members
    price = max(price, 0) * isinstance(question, Budget)
    if scale <= 0:
        return 0.0
    mass, cost = _costs(question)
    keep = np.isfinite(cost)
    with np.errstate(over="ignore", invalid="ignore"):
        limit = np.minimum(cost[keep] / scale, 1e60) + price
        excess = up(along_axes(members, g), along_axes(members, np.abs(g)))[keep] - limit
        violation = max((excess / (limit + mass[keep] + 1 / len(g))).max(), 0)
        # Over a partition the masses sum to at most 1, and there are no more cells than points.
        return down((down(g.sum(), np.abs(g).sum()) - 2 * violation) / (1 + violation) - up(price * question.n)) * scale


def search(question: Question, scale: float) -> Certificate:
    from scipy import optimize, sparse

    cost = _costs(question)[1]
    keep = np.isfinite(cost)
    holds = reduce(lambda a, b: sparse.kron(a, b, "csr"), _joint(question.model).members, sparse.csr_array([[1.0]]))
    scale = max(scale, 1e-9 * cost[0]) or 1.0
    gain = np.append(np.ones(holds.shape[1]), -min(question.n, holds.shape[1]))
    bounds = [(None, None)] * holds.shape[1] + [(0, None if isinstance(question, Budget) else 0)]
    matrix = sparse.hstack([holds[keep], -np.ones((keep.sum(), 1))])
    found = optimize.linprog(-gain, matrix, cost[keep] / scale, bounds=bounds, options={"maxiter": 200_000}).x
    if found is None:
        raise SolverError("the solver for the best floor failed")
    return Certificate(found[:-1], float(found[-1]), scale)
