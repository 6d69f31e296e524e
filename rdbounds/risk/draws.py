"""Weighted noise-free draws from a model. The same model always gives the same draws.

Some are led to each feature's rare levels and tails, and what they still miss is known from quadrature.
Only `_joined` knows of the copula.
"""

from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdbounds._core import Array
from rdbounds.features import latent
from rdbounds.models import FullModel, InteractionModel

#: Draws for growing a tree are never used to measure one.
GROWING, MEASURING = 1, 2
#: The shares of the draws that are led by the components' squares, and evenly to every step of every component.
_BY_SQUARE, _EVENLY = 0.2, 0.1
MOST_WEIGHT = 1 / (1 - _BY_SQUARE - _EVENLY)
_MOST_DRAWS = 2**21
_MOST_VALUES = 2**25
_BATCH_VALUES = 2**21


class Draws(NamedTuple):
    #: A row of values for each feature.
    columns: Array
    #: f less its mean, and the weight of each draw, whose expectation is 1.
    f: Array
    weight: Array
    #: The variance of f that the draws miss, charged to those that lie nearest to it.
    unmet: Array


class Lead(NamedTuple):
    """One term's cells: their edges in each of its features' scores, their masses, and the chance of a lead to each."""

    edges: dict[int, Array]
    mass: Array
    chance: Array


def affordable(model: FullModel, wanted: float) -> int:
    """The power of two that is at least `wanted`, within the limits on time and memory."""
    most = min(_MOST_DRAWS, _MOST_VALUES // model.d)
    return 2 ** min(int(np.ceil(np.log2(wanted))), most.bit_length() - 1)


@lru_cache(maxsize=2)
def draws(model: FullModel, count: int, purpose: int) -> Draws:
    rng, steps, correlation = np.random.default_rng([purpose, count]), _steps(model), _joined(model)
    columns, root = np.empty((model.d, count)), np.linalg.cholesky(correlation)
    for part in np.array_split(columns, model.d * count // _BATCH_VALUES + 1, axis=1):
        part[:] = root @ rng.standard_normal(part.shape)
    weight = _lead(list(_leads(model, steps)), correlation, columns, rng)
    f, near, anywhere = np.zeros(count), np.zeros(count), 0.0
    for j, score in enumerate(columns):
        feature = model.feature(j)
        step = np.searchsorted(steps[j].edges[1:-1], score) if j in steps else None
        columns[j] = latent.value_at(feature, score)
        if step is not None:
            value = feature.evaluate(columns[j]) - feature.mean
            missed, rest = _missed(steps[j], step, value, weight)
            # Deviations add, in case the components' tails come together.
            f, near, anywhere = f + value, near + np.sqrt(missed)[step], anywhere + rest
    if isinstance(model, InteractionModel):
        f += sum(term.evaluate(columns) - mean for term, mean in zip(model.terms, model.grid.means, strict=False))
    return Draws(columns, f, weight, near**2 + anywhere)


def _joined(model: FullModel) -> Array:
    """The correlation of the scores."""
    return np.eye(model.d) if model.correlation is None else model.correlation


def _steps(model: FullModel) -> dict[int, latent.Steps]:
    steps, tables = {}, cache(lambda shape: latent.steps(shape, 64))
    for j in np.flatnonzero(model.variances).tolist():
        shape, factor = latent.unscaled(model.feature(j))
        table = tables(shape)
        steps[j] = table._replace(mean=factor * table.mean, variance=factor**2 * table.variance)
    return steps


def _leads(model: FullModel, steps: dict[int, latent.Steps]) -> Iterator[Lead]:
    parts = [({j: table.edges}, table.mass, table.mean**2 + table.variance) for j, table in steps.items()]
    if isinstance(model, InteractionModel):
        rules = model.grid.rules
        for term, mean in zip(model.terms, model.grid.means, strict=False):
            square = (term.on_grid({j: rules[j].x for j in term.features}) - mean) ** 2
            edges = {j: rules[j].edges for j in term.features}
            parts.append((edges, reduce(np.multiply.outer, map(latent.mass_between, edges.values())), square))
    total = sum(np.vdot(mass, square) for _, mass, square in parts) or 1.0
    for edges, mass, square in parts:
        wide = reduce(np.multiply.outer, map(_wide, edges.values()))
        yield Lead(edges, mass, wide * (_BY_SQUARE * mass * square / total + _EVENLY / wide.sum() / len(parts)))


def _wide(edges: Array) -> Array:
    """A draw cannot be placed in a step that is lost in the rounding of its scores."""
    return latent.mass_between(edges) > 1e-10 * ndtr(-np.minimum(abs(edges[:-1]), abs(edges[1:]))) + 1e-40


def _lead(leads: list[Lead], correlation: Array, scores: Array, rng: np.random.Generator) -> Array:
    """Redraw one term's scores in some draws, and move the others with them. Gives the weights that undo this."""
    chances = [lead.chance.sum() for lead in leads]
    chosen = rng.choice(len(leads) + 1, scores.shape[1], p=[*chances, 1 - sum(chances)])
    for k, (sides, _, chance) in enumerate(leads):
        at = np.flatnonzero(chosen == k)
        cell = np.unravel_index(rng.choice(chance.size, len(at), p=chance.ravel() / chances[k]), chance.shape)
        for (j, edges), step in zip(sides.items(), cell, strict=True):
            low, high, mass = edges[step], edges[step + 1], latent.mass_between(edges)[step]
            side = np.where(low > 0, -1, 1)
            share = ndtr(np.minimum(side * low, side * high)) + (1 - rng.random(len(at))) * mass
            scores[:, at] += np.outer(correlation[j], side * ndtri(share.clip(1e-300, 1 - 1e-16)) - scores[j, at])
    density = np.full(scores.shape[1], 1 - sum(chances), dtype=float)
    for sides, mass, chance in leads:
        cell = tuple(np.searchsorted(edges[1:-1], scores[j]) for j, edges in sides.items())
        density += (chance / mass.clip(1e-300))[cell]
    return 1 / density


def _missed(table: latent.Steps, step: Array, value: Array, weight: Array) -> tuple[Array, float]:
    """What a component's draws lack of its known moments.

    That is a variance within each step that they misjudge by five standard errors, and one for those they hardly meet.
    """
    apart, size = (value - table.mean[step]) ** 2, len(table.mass)
    mass, within, square = (np.bincount(step, weight * term, size) for term in (1, apart, value**2))
    few, whole = np.bincount(step, minlength=size) < 8, table.mean**2 + table.variance
    rest = (table.mass * whole - square / len(step)).clip(0) @ few
    within, square = np.array([within, square]) / mass.clip(1e-300)
    # In units of each step's own size, so that fourth powers stay finite.
    unit = (whole + within).clip(1e-300)
    error = np.sqrt(np.bincount(step, (weight / mass[step] * (apart - within[step]) / unit[step]) ** 2, size))
    wrong = ~few & (np.abs(table.variance - within) > (5 * error + 1e-12) * unit)
    return wrong * np.maximum(table.variance - within, whole - square).clip(0), float(rest)
