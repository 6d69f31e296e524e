"""The variance of a sum of components whose features are joined by a Gaussian copula.

This follows "Var f" in docs/proofs/copula.md. A *doubt* is an estimate of a numerical error.

A *score* is the standard normal variable behind a feature, and a *shape* is a feature of which
others are multiples. A *staircase* is a φ that is constant between its jumps. The *lattice* here
divides the range of a score into cells of equal width.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, owens_t

from rdbounds._core import Array, InputError
from rdbounds.features.feature import Feature
from rdbounds.features.latent.scores import (
    REACH,
    TERMS,
    Steps,
    hermite_series,
    nodes,
    steps,
    unscaled,
)

#: The number of cells in the lattice of scores, and the strongest correlation that it resolves.
_CELLS = 2**15
_RESOLVED = 1 - 2e-6
#: The largest share of Var f that may be in doubt.
_MOST_DOUBT = 0.01


def variance_of_sum(features: Sequence[Feature], correlation: Array) -> tuple[float, float]:
    """Var Σφ with its doubt added, and the doubt."""
    shapes, factors = zip(*map(unscaled, features), strict=True)
    variances = np.array([shape.variance for shape in shapes])
    signs = np.sign(factors)
    first, second = np.nonzero(np.triu(correlation * np.outer(signs, signs), 1))
    covariances, doubts = _covariances(shapes, first, second, correlation[first, second])
    weights = 2 * np.take(factors, first) * np.take(factors, second)
    variance = float(np.square(factors) @ variances + weights @ covariances)
    doubt = float(np.abs(weights) @ doubts)
    return max(variance, 0.0) + doubt, doubt


def checked_variance(features: Sequence[Feature], correlation: Array) -> float:
    """Var Σφ with its doubt added, or an error if the doubt is too large."""
    variance, doubt = variance_of_sum(features, correlation)
    if doubt > _MOST_DOUBT * variance:
        causes = "components that nearly cancel, wiggle very fast or have very heavy tails"
        raise InputError(
            "correlation",
            f"is too strong for Var f to be found to {_MOST_DOUBT:.0%}, as it joins {causes}",
        )
    return variance


def _covariances(
    shapes: Sequence[Feature], first: Array, second: Array, rho: Array
) -> tuple[Array, Array]:
    """The covariance of each pair of shapes whose scores have the correlation ρ, and its doubt.

    It is Mehler's series Σ a_k·b_k·ρ^k in the Hermite coefficients, if the rest of that series is
    negligible. Jumps, kinks and wiggles at a strong correlation are integrated directly.
    """
    coefficients, beyond = map(np.array, zip(*map(hermite_series, shapes), strict=True))
    # What lies beyond the reach of the nodes has no weight on the first 16 terms.
    doubts = rho**16 * beyond[first] * beyond[second]
    covariances = np.zeros(len(rho))
    power = rho.copy()
    for term in coefficients.T:
        if np.abs(power).max(initial=0) < 1e-17:
            break
        covariances += term[first] * term[second] * power
        power *= rho

    # The Cauchy–Schwarz inequality bounds the rest of the series.
    variances = np.array([shape.variance for shape in shapes])
    unexplained = np.sqrt(np.maximum(variances - (coefficients**2).sum(axis=1), 0))
    rest = np.abs(power) * unexplained[first] * unexplained[second]
    negligible = 1e-9 * np.sqrt(variances[first]) * np.sqrt(variances[second])
    for k in np.flatnonzero(rest > negligible):
        covariances[k], doubt = _directly(shapes[first[k]], shapes[second[k]], float(rho[k]))
        doubts[k] += doubt
    return covariances, doubts


@lru_cache(maxsize=4096)
def _directly(first: Feature, second: Feature, rho: float) -> tuple[float, float]:
    """The covariance without a series, and its doubt."""
    first_steps = steps(first, TERMS)
    second_steps = steps(second, TERMS)
    if _is_staircase(first_steps) and _is_staircase(second_steps):
        return _of_staircases(first_steps, second_steps, rho), 0.0
    if abs(rho) > _RESOLVED:
        # No term of the series can gain more than it does on the way to a correlation of 1.
        covariance, doubt = _directly(first, second, math.copysign(_RESOLVED, rho))
        return covariance, doubt + _unresolved(first) * _unresolved(second)
    # A negative correlation is a positive one with the second score reversed.
    direction = 1 if rho > 0 else -1
    pair = np.array([_lattice(first), _lattice(second)[::direction]])

    def with_cells_merged(count: int) -> float:
        return _on_lattice(pair.reshape(2, -1, count).sum(axis=2), abs(rho))

    fine = with_cells_merged(1)
    middle = with_cells_merged(2)
    coarse = with_cells_merged(4)
    # The error falls with the square of the cells' width. So two lattices give an estimate, and
    # the third gives its doubt.
    return (4 * fine - middle) / 3, abs(4 * fine - 5 * middle + coarse) / 3


def _is_staircase(table: Steps) -> bool:
    """Whether φ is constant on each step."""
    return bool(table.variance @ table.mass <= 1e-15 * table.mean**2 @ table.mass)


def _unresolved(shape: Feature) -> float:
    """The root of the covariance that the lattice cannot resolve, of a shape with itself.

    That is what Cov(φ(u), φ(v)) gains as the correlation of u and v goes from `_RESOLVED` to 1.
    """
    covariance, _ = _directly(shape, shape, _RESOLVED)
    return math.sqrt(abs(shape.variance - covariance))


def _of_staircases(first: Steps, second: Steps, rho: float) -> float:
    """The covariance of two staircases: a sum over pairs of jumps, by Owen's formula."""
    first_jumps = _nonzero(first.edges[1:-1])
    second_jumps = _nonzero(second.edges[1:-1])
    # Each jump is mirrored into the lower tail, where probabilities keep their digits.
    flip = np.outer(np.sign(first_jumps), np.sign(second_jumps))
    h = -np.abs(first_jumps)[:, None]
    k = -np.abs(second_jumps)
    mirrored_rho = rho * flip
    root = math.sqrt((1 - rho) * (1 + rho))
    both_below = (
        (ndtr(h) + ndtr(k)) / 2
        - owens_t(h, (k / h - mirrored_rho) / root)
        - owens_t(k, (h / k - mirrored_rho) / root)
    )
    of_indicators = flip * (both_below - ndtr(h) * ndtr(k))
    return float(np.diff(first.mean) @ of_indicators @ np.diff(second.mean))


def _nonzero(scores: Array) -> Array:
    """The scores moved off 0, as Owen's formula divides by them."""
    return np.where(np.abs(scores) < 1e-150, 1e-150, scores)


@lru_cache(maxsize=64)
def _lattice(shape: Feature) -> Array:
    """The integral of φ − E φ over each cell of the lattice."""
    score, weight, value = nodes(shape, _CELLS)
    cell = ((score / REACH + 1) * _CELLS / 2).astype(int).clip(max=_CELLS - 1)
    return np.bincount(cell, weight * value)


def _on_lattice(pair: Array, rho: float) -> float:
    """The covariance from two rows of integrals over cells, for ρ > 0.

    The copula's density is a function of u − v, times one of u and one of v. So the double sum is
    a convolution, which a Fourier transform gives.
    """
    size = pair.shape[1]
    distances = np.fft.fftfreq(2 * size) * 4 * REACH
    centres = distances[:size] + REACH / size - REACH
    first, second = pair * np.exp(rho / (2 + 2 * rho) * centres**2)
    kernel = np.exp(-rho / (2 - 2 * rho**2) * distances**2) / math.sqrt(1 - rho**2)
    convolved = np.fft.irfft(np.fft.rfft(second, 2 * size) * np.fft.rfft(kernel))
    return float(first @ convolved[:size])
