"""A feature as a non-decreasing function of a standard normal score u, and covariances under a Gaussian copula."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri, owens_t

from rdbounds._core import Array, InputError
from rdbounds.features.curve import Curve
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature, Scaled

#: Past this score a probability can no longer be told from 1.
REACH = 8.0
_TERMS = 256
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
#: The cells of the lattice of scores, and the strongest correlation that it resolves.
_CELLS, _RESOLVED = 2**15, 1 - 2e-6
#: The largest share of Var f that may be in doubt.
_DOUBT = 0.01


class Steps(NamedTuple):
    """Consecutive intervals of the score, with their masses and the component's exact moments about its mean."""

    edges: Array
    mass: Array
    mean: Array
    variance: Array


def value_at(feature: Feature, score: Array) -> Array:
    """The feature's value at each score. Levels go by their edges, as a share near 1 cannot tell rare ones apart."""
    if isinstance(shape := unscaled(feature)[0], Discrete):
        return shape.x[np.searchsorted(steps(shape, len(shape.x)).edges[1:-1], score, "right")]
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


def nodes(shape: Feature, count: int) -> tuple[Array, Array, Array]:
    """The scores and weights of a quadrature rule, and φ less its mean there.

    Its panels are `count` equal ones, parted at the levels' edges or wherever the curve's own quadrature parts its own.
    """
    if isinstance(shape, Curve):
        own = -np.sign(shape.edges) * ndtri(expit(-np.abs(shape.edges)))
    else:
        table = steps(shape, shape.levels or 1)
        own = table.edges
    edges = np.union1d(np.linspace(-REACH, REACH, count + 1), own.clip(-REACH, REACH))
    half = np.diff(edges)[:, None] / 2
    score = (edges[:-1, None] + half * (1 + _NODES)).ravel()
    weight = (half * _WEIGHTS).ravel() * density(score)
    if shape.levels:
        return score, weight, table.mean[np.searchsorted(own[1:-1], score)]
    x = (
        shape.law.locate(ndtr(-np.abs(score)), score > 0)
        if isinstance(shape, Curve)
        else value_at(shape, score)
    )
    return score, weight, shape.evaluate(x) - shape.mean


def slope(shape: Feature) -> float:
    """Cov(φ, u)."""
    return float(_coefficients(shape)[0][0])


def variance_of_sum(features: Sequence[Feature], correlation: Array) -> tuple[float, float]:
    """Var Σφ with all that is in doubt added, and the doubt.

    A pair's covariance is Mehler's series in the components' Hermite coefficients, if what remains of that is
    negligible. It is not for jumps, kinks or wiggles at a strong correlation, and those are integrated directly.
    """
    shapes, factor = zip(*map(unscaled, features), strict=True)
    series, beyond = map(np.array, zip(*map(_coefficients, shapes), strict=True))
    variance = np.array([shape.variance for shape in shapes])
    rest = np.sqrt(np.maximum(variance - (series**2).sum(axis=1), 0))
    i, j = np.nonzero(np.triu(correlation * np.outer(np.sign(factor), np.sign(factor)), 1))
    rho, both = correlation[i, j], 2 * np.take(factor, i) * np.take(factor, j)
    # What lies beyond the reach of the nodes has no weight on the first 16 terms.
    total, doubt, power = np.zeros(len(rho)), rho**16 * beyond[i] * beyond[j], rho.copy()
    for term in series.T:
        if np.abs(power).max(initial=0) < 1e-17:
            break
        total += term[i] * term[j] * power
        power *= rho
    for k in np.flatnonzero(
        np.abs(power) * rest[i] * rest[j] > 1e-9 * np.sqrt(variance[i]) * np.sqrt(variance[j])
    ):
        total[k], error = _covariance(shapes[i[k]], shapes[j[k]], float(rho[k]))
        doubt[k] += error
    doubted = float(np.abs(both) @ doubt)
    return max(float(np.square(factor) @ variance + both @ total), 0.0) + doubted, doubted


def checked_variance(features: Sequence[Feature], correlation: Array) -> float:
    variance, doubt = variance_of_sum(features, correlation)
    if doubt > _DOUBT * variance:
        causes = "components that nearly cancel, wiggle very fast or have very heavy tails"
        raise InputError(
            "correlation",
            f"is too strong for Var f to be found to {_DOUBT:.0%}, as it joins {causes}",
        )
    return variance


def hermite_sums(score: Array, weight: Array, count: int) -> Array:
    """Σ weight·He_k(score)/√k! for k below `count`."""
    before, now, sums = np.zeros(len(score)), weight, np.empty(count)
    for k in range(count):
        sums[k] = now.sum()
        before, now = now, (score * now - math.sqrt(k) * before) / math.sqrt(k + 1)
    return sums


@lru_cache(maxsize=2048)
def _coefficients(shape: Feature) -> tuple[Array, float]:
    """E[φ·He_k(u)/√k!] for k = 1, 2, …, and the root of the variance that the nodes miss."""
    score, weight, value = nodes(shape, _TERMS)
    beyond = math.sqrt(max(shape.variance * (1 - 1e-9) - weight @ value**2, 0))
    return hermite_sums(score, weight * value, _TERMS + 1)[1:], beyond


@lru_cache(maxsize=4096)
def _covariance(first: Feature, second: Feature, rho: float) -> tuple[float, float]:
    """The covariance without a series, and its doubt."""
    tables = steps(first, _TERMS), steps(second, _TERMS)
    if all(table.variance @ table.mass <= 1e-15 * table.mean**2 @ table.mass for table in tables):
        return _of_steps(*tables, rho), 0.0
    if abs(rho) > _RESOLVED:
        # No term of the series can gain more than it does on the way to a correlation of 1.
        found, doubt = _covariance(first, second, math.copysign(_RESOLVED, rho))
        gains = [
            abs(shape.variance - _covariance(shape, shape, _RESOLVED)[0])
            for shape in (first, second)
        ]
        return found, doubt + math.sqrt(gains[0]) * math.sqrt(gains[1])
    pair = np.array([_lattice(first), _lattice(second)[:: 1 if rho > 0 else -1]])
    fine, middle, coarse = (
        _convolved(pair.reshape(2, -1, size).sum(axis=2), abs(rho)) for size in (1, 2, 4)
    )
    # The error falls with the square of the cells' width, so two lattices give an estimate and three its doubt.
    return (4 * fine - middle) / 3, abs(4 * fine - 5 * middle + coarse) / 3


def _of_steps(first: Steps, second: Steps, rho: float) -> float:
    """By Owen's formula, which divides by the scores. Each jump is moved to the lower tail, to keep its digits."""
    a, b = (
        np.where(np.abs(table.edges) < 1e-150, 1e-150, table.edges)[1:-1]
        for table in (first, second)
    )
    flip = np.outer(np.sign(a), np.sign(b))
    h, k, r, root = -np.abs(a)[:, None], -np.abs(b), rho * flip, math.sqrt((1 - rho) * (1 + rho))
    both = (ndtr(h) + ndtr(k)) / 2 - owens_t(h, (k / h - r) / root) - owens_t(k, (h / k - r) / root)
    return float(np.diff(first.mean) @ (flip * (both - ndtr(h) * ndtr(k))) @ np.diff(second.mean))


@lru_cache(maxsize=64)
def _lattice(shape: Feature) -> Array:
    """The integral of φ less its mean over each cell."""
    score, weight, value = nodes(shape, _CELLS)
    return np.bincount(
        ((score / REACH + 1) * _CELLS / 2).astype(int).clip(max=_CELLS - 1), weight * value
    )


def _convolved(pair: Array, rho: float) -> float:
    """The copula's density is a function of u − v, times one of u and one of v."""
    size = pair.shape[1]
    apart = np.fft.fftfreq(2 * size) * 4 * REACH
    a, b = pair * np.exp(rho / (2 + 2 * rho) * (apart[:size] + REACH / size - REACH) ** 2)
    kernel = np.exp(-rho / (2 - 2 * rho**2) * apart**2) / math.sqrt(1 - rho**2)
    return float(a @ np.fft.irfft(np.fft.rfft(b, 2 * size) * np.fft.rfft(kernel))[:size])
