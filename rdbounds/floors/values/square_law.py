"""A law for f(x)² that is too small in distribution, for the floor under the `zero` rule."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from rdbounds._core import TRANSFORM, Array, up
from rdbounds.laws import Moments
from rdbounds.models import FullModel

_POINTS = 2**16
_REACH = 48  # The lattice spans this many standard deviations of f on each side.
_CLASSES = 96


@lru_cache(maxsize=4)
def square_law(model: FullModel) -> tuple[Array, Array]:
    """Values and probabilities of a variable U with P(U ≥ u) ≤ P(f² ≥ u) for every u.

    The strongest components are rounded to a lattice and convolved. All that this leaves out is a sum of
    independent terms of known mean and variance, which Chebyshev's inequality bounds.
    """
    if model.variance == 0:
        return np.array([model.mean**2]), np.ones(1)
    step = 2 * _REACH * np.sqrt(model.variance) / _POINTS
    spectrum = np.ones(_POINTS // 2 + 1, dtype=complex)
    centre, error, left_out = model.mean, 0.0, np.ones(model.d, dtype=bool)
    drift = spread = reach = 0.0
    for members, (mass, mean, variance) in _strongest(model):
        count = len(members)
        offset = (mean - mass @ mean) / step
        site = np.round(offset).clip(-1e15, 1e15)
        residual = (offset - site) * step
        spectrum *= (
            np.fft.rfft(np.bincount(site.astype(np.int64) % _POINTS, mass, _POINTS)) ** count
        )
        centre += count * (mass @ residual)
        error += count * (mass @ (variance + (residual - mass @ residual) ** 2))
        drift += count * (mass @ site)
        spread += count * (mass @ (site - mass @ site) ** 2)
        reach += count * np.abs(site).max()
        left_out[members] = False
    deviation = up(np.sqrt(error + model.variances[left_out].sum()), abs(centre) + step)
    middle = round(drift)
    chance = np.roll(np.fft.irfft(spectrum, _POINTS), _POINTS // 2 - middle).clip(0)
    wrapped = 0.0 if reach + abs(middle) < _POINTS // 2 else spread / (_POINTS // 2 - 2) ** 2
    size = np.abs(centre + step * (np.arange(_POINTS) - _POINTS // 2 + middle))
    order = np.argsort(size)
    size, below = size[order], np.append(0, np.cumsum(chance[order]))

    shares = np.append(np.arange(0.5, 96) / 96, [1e-4, 1e-3])
    quantiles = size[np.searchsorted(below[1:], shares * below[-1]).clip(max=_POINTS - 1)]
    levels = np.unique(
        np.maximum(np.concatenate([[0], quantiles - 4 * deviation, quantiles - 40 * deviation]), 0)
    )
    k = np.geomspace(1.5, 3000, 60)[:, None]
    above = (
        1 - below[np.searchsorted(size, levels + k * deviation)] - 1 / k**2 - wrapped - TRANSFORM
    )
    above = np.append(1, np.minimum.accumulate(above.max(axis=0).clip(0, 1))[1:])
    mass = -np.diff(above, append=0)
    return levels[mass > 0] ** 2, mass[mass > 0]


def _strongest(model: FullModel) -> Iterator[tuple[Array, Moments]]:
    """The classes of identical features that hold the most variance: their members, and one member's bins."""
    bits, key = model.bits(), np.zeros(model.d, dtype=complex)
    key[bits.index] = bits.pi + 1j * bits.beta
    for k, family in enumerate(model.families()):
        key[family.index] = 2 + k + 1j * family.factor
    _, first, kind, count = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    totals = count * model.variances[first]
    for i in np.argsort(-totals)[: min(_CLASSES, np.count_nonzero(totals))]:
        yield np.flatnonzero(kind == i), model.feature(int(first[i])).bins(384).moments
