"""Confidence limits on the mass of every combination of levels under a Gaussian copula.

The section "Features with few levels" of docs/proofs/copula.md describes them.

Each level of a feature is an interval of its normal score. A feature's `table` has the `edges` of
those intervals and the `mass` of each.
"""

import math
from functools import reduce

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from rdbounds._core import QUADRATURE, Array
from rdbounds.features import latent

#: Each mass is estimated from `_REPEATS` scrambled Sobol samples of `_POINTS` points.
_POINTS = 1024
_REPEATS = 16
#: The chance that any mass lies outside its Student interval.
_CHANCE = 0.002
#: The share of the unit cube that the points may all miss.
_MISSED = 10 / (_POINTS * _REPEATS)
#: A combination with a level rarer than this is integrated with its rarest level first.
_RARE = 0.01


def mass_limits(tables: list[latent.Steps], correlation: Array) -> tuple[Array, Array]:
    """The lower and the upper limits, with an axis for each feature. `tables` has their levels."""
    chances = np.array(np.meshgrid(*(table.mass for table in tables), indexing="ij"))
    # No combination has more mass than its rarest level.
    rarest = chances.min(axis=0)
    # A combination starts from the feature of its rarest level, or from feature 0 if none is rare.
    first_feature = chances.clip(max=_RARE).argmin(axis=0)
    estimates = np.zeros((_REPEATS, *rarest.shape))
    for j in np.unique(first_feature):
        estimates += (first_feature == j) * _estimates(tables, correlation, j)

    mass = estimates.mean(axis=0)
    standard_error = estimates.std(axis=0, ddof=1) / math.sqrt(_REPEATS)
    quantile = -stdtrit(_REPEATS - 1, _CHANCE / mass.size / 2)
    error = standard_error * quantile + rarest * _worst_misfit(tables, mass)
    low = (mass - error).clip(0) * (1 - _MISSED)
    high = np.minimum(mass + error + _MISSED * rarest, rarest)
    return low, high * (1 + QUADRATURE)


def _worst_misfit(tables: list[latent.Steps], mass: Array) -> Array:
    """For each combination, the largest relative error in any of its levels' estimated chances.

    The masses of a level's combinations should sum to its known chance. Each of them may be as far
    out as that sum is.
    """
    misfits = []
    for j, table in enumerate(tables):
        marginal = np.einsum(mass, range(len(tables)), [j])
        misfits.append(abs(marginal / table.mass - 1))
    return reduce(np.maximum.outer, misfits)


def _estimates(tables: list[latent.Steps], correlation: Array, first: int) -> Array:
    """Independent estimates of every combination's mass, stacked on a first axis.

    The score of the feature numbered `first` is drawn before the others.
    """
    from scipy.stats import qmc

    order = [first, *np.delete(np.arange(len(tables)), first)]
    in_order = [tables[j] for j in order]
    root = np.linalg.cholesky(correlation[np.ix_(order, order)])
    estimates = []
    for seed in range(_REPEATS):
        uniforms = qmc.Sobol(len(order), seed=seed).random(_POINTS)
        estimates.append(_estimate(in_order, root, uniforms))
    return np.moveaxis(np.array(estimates), 1, first + 1)


def _estimate(tables: list[latent.Steps], root: Array, uniforms: Array) -> Array:
    """One estimate of every mass, from the Cholesky `root` of the correlation matrix.

    Each score in turn is drawn within every one of its levels, given the scores before it. A
    combination's estimate is the mean product of its levels' conditional chances.
    """
    # For each point and each combination of the levels so far, these are the product of the
    # chances, and the conditional mean of each score that is still to be drawn.
    weight = np.ones((_POINTS, 1))
    later_means = np.zeros((len(tables), _POINTS, 1))
    for k, table in enumerate(tables):
        edges = (table.edges - later_means[0, ..., None]) / root[k, k]
        chance, innovation = _within_levels(edges, uniforms[:, k, None, None])
        weight = (weight[..., None] * chance).reshape(_POINTS, -1)
        later_means = later_means[1:, ..., None] + root[k + 1 :, k, None, None, None] * innovation
        later_means = later_means.reshape(-1, *weight.shape)
    return weight.mean(axis=0).reshape([len(table.mass) for table in tables])


def _within_levels(edges: Array, uniform: Array) -> tuple[Array, Array]:
    """The standard normal mass between neighbouring edges, and this quantile of the law there."""
    # An interval in the upper tail is mirrored, so that its mass keeps its digits.
    sign = np.where(edges[..., :-1] > 0, -1, 1)
    below, above = np.sort(ndtr([sign * edges[..., :-1], sign * edges[..., 1:]]), axis=0)
    share = np.where(sign > 0, uniform, 1 - uniform)
    quantile = sign * ndtri((below + share * (above - below)).clip(1e-300, 1 - 1e-16))
    return above - below, quantile
