"""Weighted noise-free draws from a correlated model. The same model always gives the same draws.

A quarter of them are led to where one component is far from its mean, so that rare levels and heavy tails are seen.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdbounds._core.checks import Array
from rdbounds.features import latent
from rdbounds.models.base import FullModel

#: Draws for growing a tree are never used to measure one.
GROWING, MEASURING = 1, 2
_LED = 0.25
_MOST_DRAWS = 2**21
_MOST_VALUES = 2**25
_BATCH_VALUES = 2**21


class Draws(NamedTuple):
    #: A row of values for each feature.
    columns: Array
    #: f less its mean, and the weight of each draw, whose expectation is 1.
    f: Array
    weight: Array


def affordable(model: FullModel, wanted: float) -> int:
    """The power of two that is at least `wanted`, within the limits on time and memory."""
    most = min(_MOST_DRAWS, _MOST_VALUES // model.d)
    return 2 ** min(int(np.ceil(np.log2(wanted))), most.bit_length() - 1)


@lru_cache(maxsize=2)
def draws(model: FullModel, count: int, purpose: int) -> Draws:
    assert model.correlation is not None
    rng, root = np.random.default_rng([purpose, count]), np.linalg.cholesky(model.correlation)
    result = Draws(np.empty((model.d, count)), np.zeros(count), np.ones(count))
    size, leads = _BATCH_VALUES // model.d, _leads(model)
    for start in range(0, count, size):
        part = slice(start, min(start + size, count))
        scores = root @ rng.standard_normal((model.d, part.stop - start))
        if leads:
            result.weight[part] = _lead(model, leads, scores, rng)
        for j, score in enumerate(scores):
            feature = model.feature(j)
            result.columns[j, part] = latent.value_at(feature, score)
            result.f[part] += feature.evaluate(result.columns[j, part]) - feature.mean
    return result


def _leads(model: FullModel) -> dict[int, tuple[latent.Steps, Array]]:
    """Each component's steps, and the factor by which leading it multiplies their chances."""
    leads = {}
    for j in np.flatnonzero(model.variances).tolist():
        table = latent.steps(latent.unscaled(model.feature(j))[0], 64)
        square = table.mean**2 + table.variance
        leads[j] = table, square / (table.mass @ square)
    return leads


def _lead(
    model: FullModel, leads: dict[int, tuple[latent.Steps, Array]], scores: Array, rng: np.random.Generator
) -> Array:
    """Redraw one score of some draws, and move the others with it. Gives the weights that undo this."""
    assert model.correlation is not None
    shares = _LED * model.variances / model.variances.sum()
    chosen = rng.choice(model.d + 1, scores.shape[1], p=np.append(shares, 1 - _LED))
    for j, (table, factor) in leads.items():
        at = np.flatnonzero(chosen == j)
        step = rng.choice(len(factor), len(at), p=table.mass * factor)
        low, high = table.edges[step], table.edges[step + 1]
        side = np.where(low > 0, -1, 1)
        share = ndtr(np.minimum(side * low, side * high)) + (1 - rng.random(len(at))) * table.mass[step]
        scores[:, at] += np.outer(model.correlation[j], side * ndtri(share.clip(1e-300, 1 - 1e-16)) - scores[j, at])
    chance = np.full(scores.shape[1], 1 - _LED)
    for j, (table, factor) in leads.items():
        chance += shares[j] * factor[np.searchsorted(table.edges[1:-1], scores[j])]
    return 1 / chance
