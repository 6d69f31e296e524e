"""The covering program for a few correlated features with few levels, on masses that are known within limits."""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.cells.lattice import TOO_MANY, RunAxis, SubsetAxis
from rdbounds.features import cell_count, latent
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.finite.covering import Costs, along_axes, covered
from rdbounds.models import FullModel
from rdbounds.risk import UNRELATED, Budget, Question

_MAX_CELLS = 7000
_POINTS, _REPEATS = 1024, 16
#: The chance that any mass lies outside its standard errors, and the share of the cube that the points may all miss.
_CHANCE, _MISSED = 0.002, 10 / (_POINTS * _REPEATS)


class Certificate(NamedTuple):
    """g in units of `scale`, and the price of a leaf under a budget."""

    g: Array
    scale: float
    price: float


class Joint(NamedTuple):
    #: The program's points and cells have the chances that independent features would give them.
    laws: list[Array]
    mass: Array
    #: For each combination of levels: f less its mean, and the limits of its mass.
    f: Array
    low: Array
    high: Array


def declines(question: Question) -> str | None:
    model = question.model
    if copula.declines(question) or any(not shape.levels for shape, _, _ in model.families()):
        return UNRELATED
    return TOO_MANY if cell_count(map(model.feature, range(model.d))) > _MAX_CELLS else None


@lru_cache(maxsize=1)
def joint_law(model: FullModel) -> Joint:
    assert model.correlation is not None
    features = [model.feature(j) for j in range(model.d)]
    tables = [latent.steps(feature, feature.levels or 1) for feature in features]
    axes = [
        (RunAxis if f.ordered else SubsetAxis)(j, f, f.levels or 1, 1e-300)
        for j, f in enumerate(features)
    ]
    chances = np.array(np.meshgrid(*(table.mass for table in tables), indexing="ij"))
    # A combination with a rare level is integrated with that feature first.
    most, first = chances.min(axis=0), chances.clip(max=0.01).argmin(axis=0)
    found = sum((first == j) * _masses(tables, model.correlation, j) for j in np.unique(first))
    mass, errors = np.mean(found, axis=0), np.std(found, axis=0, ddof=1) / math.sqrt(_REPEATS)
    # The masses of a level's combinations should sum to its known chance. Each may be as far out as any such sum.
    misfits = [
        abs(np.einsum(mass, range(model.d), [j]) / table.mass - 1) for j, table in enumerate(tables)
    ]
    errors = errors * -stdtrit(_REPEATS - 1, _CHANCE / mass.size / 2) + most * reduce(
        np.maximum.outer, misfits
    )
    low, high = (
        (mass - errors).clip(0) * (1 - _MISSED),
        np.minimum(mass + errors + _MISSED * most, most),
    )
    f = reduce(np.add.outer, [table.mean for table in tables])
    independent = reduce(np.kron, [axis.mass for axis in axes]).clip(1e-300)
    return Joint(
        [axis.law() for axis in axes],
        independent,
        f.ravel(),
        low.ravel(),
        high.ravel() * (1 + QUADRATURE),
    )


def _masses(tables: list[latent.Steps], correlation: Array, first: int) -> Array:
    """Several estimates of each mass. Each score in turn is drawn within every level, given the scores before it."""
    from scipy.stats import qmc

    order, found = [first, *np.delete(np.arange(len(tables)), first)], []
    root = np.linalg.cholesky(correlation[np.ix_(order, order)])
    for points in (qmc.Sobol(len(order), seed=seed).random(_POINTS) for seed in range(_REPEATS)):
        weight, means = np.ones((_POINTS, 1)), np.zeros((len(order), _POINTS, 1))
        for k, j in enumerate(order):
            edges = (tables[j].edges - means[0, ..., None]) / root[k, k]
            side = np.where(edges[..., :-1] > 0, -1, 1)
            ends = np.sort(ndtr([side * edges[..., :-1], side * edges[..., 1:]]), axis=0)
            share = np.where(side > 0, points[:, k, None, None], 1 - points[:, k, None, None])
            score = side * ndtri((ends[0] + share * (ends[1] - ends[0])).clip(1e-300, 1 - 1e-16))
            weight = (weight[..., None] * (ends[1] - ends[0])).reshape(_POINTS, -1)
            means = (means[1:, ..., None] + root[k + 1 :, k, None, None, None] * score).reshape(
                -1, *weight.shape
            )
        found.append(weight.mean(axis=0).reshape([len(tables[j].mass) for j in order]))
    return np.moveaxis(np.array(found), 1, first + 1)


def costs(question: Question, price: float) -> Costs:
    """Each cell at the worse end of its limits. It is barred only if it is too rare at the upper one."""
    laws, independent, f, low, high = joint_law(question.model)
    terms = (low, high, low * f, low * f * f, low * (f + question.model.mean) ** 2)
    mass, most, first, second, square = (
        along_axes([1.0 * (law > 0) for law in laws], term) for term in terms
    )
    error = down(second - first * (first / np.maximum(mass, 1e-300)), second).clip(0)
    least = np.maximum(mass, question.least_mass)
    rare, common = question.weights(least), question.weights(most := most.clip(max=1))
    # h and ν·h each have one peak, and P₀ falls, so each is worst at an end. P₀·m² is P₀·(E f² − V).
    cost = np.minimum(least * rare.noise, most * common.noise) + price + square * common.square
    cost += error * (1 + np.minimum(rare.variance, common.variance) - rare.square)
    allowed = (most >= question.least_mass) | isinstance(question, Budget)
    return Costs(
        laws, independent, np.where(allowed, cost / np.maximum(independent, 1e-300 * cost), np.inf)
    )


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    price, leaves = (
        (max(certificate.price, 0), question.leaves) if isinstance(question, Budget) else (0.0, 0)
    )
    return down(covered(costs(question, price), certificate.g, certificate.scale)) - price * leaves
