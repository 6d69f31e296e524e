"""A law for f(x)² that is too small in distribution, for the floor under the `zero` rule.

The strongest components are rounded to a lattice and convolved. All that this leaves out is a sum
of independent terms of known mean and variance, which Chebyshev's inequality bounds.

The lattice here is an evenly spaced grid of values, each of which is a *site*. See "Every rounding
goes down" in docs/proofs/floors.md.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import TRANSFORM, Array, up
from rdbounds.laws import Moments
from rdbounds.models import FullModel

_POINTS = 2**16
#: The lattice spans this many standard deviations of f on each side.
_REACH = 48
#: The most classes of identical features that are convolved.
_CLASSES = 96
#: The law has its values a little below these quantiles of f².
_QUANTILES = np.append(np.arange(0.5, 96) / 96, [1e-4, 1e-3])
#: The numbers of deviations at which Chebyshev's inequality is tried, as a column.
_DEVIATIONS = np.geomspace(1.5, 3000, 60)[:, None]


class _RoundedLaw(NamedTuple):
    """The law of the sum of the rounded components, which stands for that of f."""

    values: Array
    chance: Array
    #: At least the standard deviation of f less that sum. Its mean is 0.
    deviation: float
    #: At least the chance that the sum falls off the lattice, and so wraps round to a wrong value.
    wrapped: float


@lru_cache(maxsize=4)
def square_law(model: FullModel) -> tuple[Array, Array]:
    """The values and probabilities of a variable U that has P(U ≥ u) ≤ P(f² ≥ u) for every u."""
    if model.variance == 0:
        return np.array([model.mean**2]), np.ones(1)
    law = _rounded_law(model)
    order = np.argsort(np.abs(law.values))
    sizes = np.abs(law.values)[order]
    below = np.append(0, np.cumsum(law.chance[order]))

    # The levels are the values that √U may take. They lie at 0, and a little below some quantiles.
    at_quantiles = np.searchsorted(below[1:], _QUANTILES * below[-1]).clip(max=_POINTS - 1)
    quantiles = sizes[at_quantiles]
    candidates = [[0], quantiles - 4 * law.deviation, quantiles - 40 * law.deviation]
    levels = np.unique(np.maximum(np.concatenate(candidates), 0))

    # |f| reaches a level if the rounded sum is k deviations above it, but for a chance of 1/k².
    rounded_above = 1 - below[np.searchsorted(sizes, levels + _DEVIATIONS * law.deviation)]
    surely_above = rounded_above - 1 / _DEVIATIONS**2 - law.wrapped - TRANSFORM
    at_least = np.minimum.accumulate(surely_above.max(axis=0).clip(0, 1))
    at_least[0] = 1
    mass = -np.diff(at_least, append=0)
    return levels[mass > 0] ** 2, mass[mass > 0]


def _rounded_law(model: FullModel) -> _RoundedLaw:
    """Round the strongest components to the lattice, and convolve them by a Fourier transform."""
    step = 2 * _REACH * np.sqrt(model.variance) / _POINTS
    spectrum = np.ones(_POINTS // 2 + 1, dtype=complex)
    left_out = np.ones(model.d, dtype=bool)
    # The mean and the variance of f less the rounded sum, in the units of f.
    centre = model.mean
    error_variance = 0.0
    # The mean, the variance and the largest size of the rounded sum, in steps.
    sum_mean = 0.0
    sum_variance = 0.0
    sum_reach = 0.0
    for members, bins in _strongest(model):
        count = len(members)
        site, mean_error, variance_of_error = _rounded_component(bins, step)
        on_lattice = np.bincount(site.astype(np.int64) % _POINTS, bins.mass, _POINTS)
        spectrum *= np.fft.rfft(on_lattice) ** count
        centre += count * mean_error
        error_variance += count * variance_of_error
        sum_mean += count * (bins.mass @ site)
        sum_variance += count * (bins.mass @ (site - bins.mass @ site) ** 2)
        sum_reach += count * np.abs(site).max()
        left_out[members] = False

    # The transform's lattice is a circle, which is cut open opposite the sum's mean.
    first_site = round(sum_mean) - _POINTS // 2
    stays_on = sum_reach + abs(round(sum_mean)) < _POINTS // 2
    return _RoundedLaw(
        values=centre + step * (np.arange(_POINTS) + first_site),
        chance=np.roll(np.fft.irfft(spectrum, _POINTS), -first_site).clip(0),
        deviation=up(np.sqrt(error_variance + model.variances[left_out].sum()), abs(centre) + step),
        wrapped=0.0 if stays_on else sum_variance / (_POINTS // 2 - 2) ** 2,
    )


def _rounded_component(bins: Moments, step: float) -> tuple[Array, float, float]:
    """Move each bin of a centred component to the nearest multiple of `step`.

    The results are each bin's site, and the mean and the variance of the component less its
    rounded value.
    """
    position = (bins.mean - bins.mass @ bins.mean) / step
    site = np.round(position).clip(-1e15, 1e15)
    residual = (position - site) * step
    mean_error = bins.mass @ residual
    return site, mean_error, bins.mass @ (bins.variance + (residual - mean_error) ** 2)


def _strongest(model: FullModel) -> Iterator[tuple[Array, Moments]]:
    """The classes of identical features that hold the most variance, with one member's bins."""
    # Two features are identical if they have the same law and the same factor. A complex key holds
    # both: a bit's law is its π, which is at most 1, and any other is its family's number plus 2.
    key = np.zeros(model.d, dtype=complex)
    bits = model.bits()
    key[bits.index] = bits.pi + 1j * bits.beta
    for k, family in enumerate(model.families()):
        key[family.index] = 2 + k + 1j * family.factor
    classes = np.unique_all(key)
    totals = classes.counts * model.variances[classes.indices]
    for i in np.argsort(-totals)[: min(_CLASSES, np.count_nonzero(totals))]:
        members = np.flatnonzero(classes.inverse_indices == i)
        yield members, model.feature(int(members[0])).bins(384).moments
