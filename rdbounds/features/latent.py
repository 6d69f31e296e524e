"""A feature as a non-decreasing function of a standard normal score u, and covariances under a Gaussian copula."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from rdbounds._core.checks import Array
from rdbounds.features.feature import Feature, Scaled

#: Past this score a probability can no longer be told from 1.
REACH = 8.0
_TERMS = 256
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Steps(NamedTuple):
    """Consecutive intervals of the score, with their masses and the component's exact moments about its mean."""

    edges: Array
    mass: Array
    mean: Array
    variance: Array


def value_at(feature: Feature, score: Array) -> Array:
    """The feature's value at each score."""
    return feature.quantile(ndtr(score))


def density(score: Array) -> Array:
    return np.exp(-score * score / 2) / math.sqrt(2 * math.pi)


def mass_between(edges: Array) -> Array:
    """The normal probabilities between neighbours along the first axis, accurate in both tails."""
    return np.where(edges[:-1] >= 0, -np.diff(ndtr(-edges), axis=0), np.diff(ndtr(edges), axis=0))


def unscaled(feature: Feature) -> tuple[Feature, float]:
    return (feature.shape, feature.factor) if isinstance(feature, Scaled) else (feature, 1.0)


def steps(feature: Feature, count: int) -> Steps:
    """The feature in about `count` steps of equal width, parted at its jumps; levels are steps of their own."""
    cuts = feature.bins(count if feature.levels else 64).cuts
    if not feature.levels:
        cuts = np.union1d(cuts, value_at(feature, np.linspace(-REACH, REACH, count + 1)[1:-1]))
    mass, mean, variance = feature.moments(np.append(-np.inf, cuts), np.append(cuts, np.inf))
    mass, mean, variance = mass[mass > 0], mean[mass > 0], variance[mass > 0]
    below, above = np.cumsum(mass)[:-1], np.cumsum(mass[::-1])[-2::-1]
    inner = np.maximum.accumulate(np.where(below < above, ndtri(below), -ndtri(above)))
    return Steps(np.concatenate([[-np.inf], inner, [np.inf]]), mass, mean - feature.mean, variance)


def slope(shape: Feature) -> float:
    """Cov(φ, u)."""
    return float(_coefficients(shape)[0])


def covariances(features: Sequence[Feature], correlation: Array) -> Array:
    """Cov(φ_i, φ_j) for every pair, by Mehler's series in the components' Hermite coefficients.

    The series is slow only for two components with jumps and a correlation near ±1. There the rest of it is taken
    from their steps, whose covariance has a closed form.
    """
    shapes, factor = zip(*map(unscaled, features), strict=True)
    series = np.array([_coefficients(shape) for shape in shapes])
    variance = np.array([shape.variance for shape in shapes])
    rest = np.sqrt(np.maximum(variance - (series**2).sum(axis=1), 0))
    i, j = np.nonzero(np.triu(correlation, 1))
    rho, upper = correlation[i, j], np.zeros(correlation.shape)
    total, power = np.zeros(len(rho)), rho.copy()
    for term in series.T:
        if np.abs(power).max(initial=0) < 1e-17:
            break
        total += term[i] * term[j] * power
        power *= rho
    for k in np.flatnonzero(np.abs(power) * rest[i] * rest[j] > 1e-9 * np.sqrt(variance[i]) * np.sqrt(variance[j])):
        total[k] += rest[i[k]] * rest[j[k]] * _correlation_of_rests(shapes[i[k]], shapes[j[k]], float(rho[k]))
    upper[i, j] = total
    return (upper + upper.T + np.diag(variance)) * np.outer(factor, factor)


def hermite_sums(score: Array, weight: Array, count: int) -> Array:
    """Σ weight·He_k(score)/√k! for k below `count`."""
    before, now, sums = np.zeros(len(score)), weight, np.empty(count)
    for k in range(count):
        sums[k] = now.sum()
        before, now = now, (score * now - math.sqrt(k) * before) / math.sqrt(k + 1)
    return sums


def _jump_coefficients(table: Steps) -> Array:
    at = table.edges[1:-1]
    return hermite_sums(at, np.diff(table.mean) * density(at), _TERMS) / np.sqrt(np.arange(1, _TERMS + 1))


@lru_cache(maxsize=2048)
def _coefficients(shape: Feature) -> Array:
    """E[φ·He_k(u)/√k!] for k = 1, 2, …"""
    if shape.levels:
        return _jump_coefficients(steps(shape, 20_000))
    edges = steps(shape, 640).edges.clip(-REACH, REACH)
    half = np.diff(edges)[:, None] / 2
    score = (edges[:-1, None] + half * (1 + _NODES)).ravel()
    weight = (half * _WEIGHTS).ravel() * density(score)
    return hermite_sums(score, weight * (shape.evaluate(value_at(shape, score)) - shape.mean), _TERMS + 1)[1:]


@lru_cache(maxsize=2048)
def _jumps(shape: Feature) -> tuple[Array, Array, Array, float]:
    """Where the steps rise and by how much, their coefficients, and the deviation that those leave."""
    table = steps(shape, 256)
    at, series = table.edges[1:-1], _jump_coefficients(table)
    rest = math.sqrt(max(table.mass @ table.mean**2 - series @ series, 0))
    # Owen's formula divides by the scores.
    return np.where(np.abs(at) < 1e-150, 1e-150, at), np.diff(table.mean), series, rest


@lru_cache(maxsize=4096)
def _correlation_of_rests(first: Feature, second: Feature, rho: float) -> float:
    (a, rise_a, series_a, rest_a), (b, rise_b, series_b, rest_b) = _jumps(first), _jumps(second)
    # Each jump is moved to the lower tail, where small probabilities keep their digits.
    flip = np.outer(np.sign(a), np.sign(b))
    h, k, r, root = -np.abs(a)[:, None], -np.abs(b), rho * flip, math.sqrt((1 - rho) * (1 + rho))
    both = (ndtr(h) + ndtr(k)) / 2 - owens_t(h, (k / h - r) / root) - owens_t(k, (h / k - r) / root)
    whole = rise_a @ (flip * (both - ndtr(h) * ndtr(k))) @ rise_b
    return float(whole - (series_a * series_b) @ rho ** np.arange(1, _TERMS + 1)) / (rest_a * rest_b or math.inf)
