"""A feature as a non-decreasing function of a standard normal *score* u.

A Gaussian copula joins features through their scores (docs/proofs/copula.md, "Notation").
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from rdbounds._core import Array
from rdbounds.features.curve import Curve
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature, Scaled

#: Past this score a probability can no longer be told from 1.
REACH = 8.0
#: How many Hermite coefficients of a component are computed.
TERMS = 256
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


class Steps(NamedTuple):
    """Consecutive intervals of the score, with the exact moments of φ − E φ on each."""

    edges: Array
    mass: Array
    mean: Array
    variance: Array


class Hermite(NamedTuple):
    """A component as a series in the Hermite polynomials of its score."""

    #: E[φ·He_k(u)/√k!] for k = 1, 2, …
    coefficients: Array
    #: The root of the variance that lies beyond `REACH`, which the coefficients miss.
    beyond: float


def value_at(feature: Feature, score: Array) -> Array:
    """The feature's value at each score."""
    shape, _ = unscaled(feature)
    if isinstance(shape, Discrete):
        # A share near 1 cannot tell rare levels apart, but the scores at their edges can.
        edges = steps(shape, len(shape.x)).edges
        return shape.x[np.searchsorted(edges[1:-1], score, "right")]
    return feature.quantile(ndtr(score))


def density(score: Array) -> Array:
    """The standard normal density."""
    return np.exp(-score * score / 2) / math.sqrt(2 * math.pi)


def mass_between(edges: Array) -> Array:
    """The normal probabilities between neighbours along the first axis, accurate in both tails."""
    from_above = -np.diff(ndtr(-edges), axis=0)
    from_below = np.diff(ndtr(edges), axis=0)
    return np.where(edges[:-1] >= 0, from_above, from_below)


def unscaled(feature: Feature) -> tuple[Feature, float]:
    """A shape and the factor that turns its component into this feature's."""
    if isinstance(feature, Scaled):
        return feature.shape, feature.factor
    return feature, 1.0


def steps(feature: Feature, count: int) -> Steps:
    """The feature in about `count` steps.

    Each level is a step, if the count allows. A continuous feature gets steps of equal width in
    the score, which are also cut at the edges of its bins, and so at its jumps.
    """
    if feature.levels:
        cuts = feature.bins(count).cuts
    else:
        scores = np.linspace(-REACH, REACH, count + 1)[1:-1]
        cuts = np.union1d(feature.bins(64).cuts, value_at(feature, scores))
    parts = feature.moments(np.append(-np.inf, cuts), np.append(cuts, np.inf))
    mass, mean, variance = parts.take(parts.mass > 0)
    # Each edge's score comes from the smaller of the masses on its two sides, which keeps digits.
    below = np.cumsum(mass)[:-1]
    above = np.cumsum(mass[::-1])[-2::-1]
    inner = np.maximum.accumulate(np.where(below < above, ndtri(below), -ndtri(above)))
    return Steps(np.concatenate([[-np.inf], inner, [np.inf]]), mass, mean - feature.mean, variance)


def nodes(shape: Feature, count: int) -> tuple[Array, Array, Array]:
    """The scores and the weights of a quadrature rule, and φ − E φ at those scores.

    The rule has `count` equal panels, which are also cut at the edges of the levels, or of a
    curve's own panels.
    """
    if isinstance(shape, Curve):
        # A curve's edges are log-odds, which are turned into scores.
        own_edges = -np.sign(shape.edges) * ndtri(expit(-np.abs(shape.edges)))
        score, weight = _normal_rule(count, own_edges)
        x = shape.law.locate(ndtr(-np.abs(score)), score > 0)
        return score, weight, shape.evaluate(x) - shape.mean
    table = steps(shape, shape.levels or 1)
    score, weight = _normal_rule(count, table.edges)
    if shape.levels:
        return score, weight, table.mean[np.searchsorted(table.edges[1:-1], score)]
    return score, weight, shape.evaluate(value_at(shape, score)) - shape.mean


def _normal_rule(count: int, further_edges: Array) -> tuple[Array, Array]:
    """Gauss–Legendre nodes within `REACH`, and their weights under the normal density."""
    edges = np.union1d(np.linspace(-REACH, REACH, count + 1), further_edges.clip(-REACH, REACH))
    half_width = np.diff(edges)[:, None] / 2
    score = (edges[:-1, None] + half_width * (1 + _NODES)).ravel()
    return score, (half_width * _WEIGHTS).ravel() * density(score)


def slope(shape: Feature) -> float:
    """Cov(φ, u), which is the slope of the best straight fit to φ in the score."""
    return float(hermite_series(shape).coefficients[0])


def hermite_sums(score: Array, weight: Array, count: int) -> Array:
    """Σ weight·He_k(score)/√k! for each k below `count`, by the three-term recurrence."""
    sums = np.empty(count)
    previous = np.zeros(len(score))
    current = weight
    for k in range(count):
        sums[k] = current.sum()
        following = (score * current - math.sqrt(k) * previous) / math.sqrt(k + 1)
        previous = current
        current = following
    return sums


@lru_cache(maxsize=2048)
def hermite_series(shape: Feature) -> Hermite:
    """The first `TERMS` Hermite coefficients of a component."""
    score, weight, value = nodes(shape, TERMS)
    missed = max(shape.variance * (1 - 1e-9) - weight @ value**2, 0)
    return Hermite(hermite_sums(score, weight * value, TERMS + 1)[1:], math.sqrt(missed))
