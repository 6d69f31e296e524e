"""J and G for a curved feature at prices so low that the best intervals are smaller than its bins.

Let b(x) be at most v + λt for every interval that holds x. Then J ≥ E b and G ≥ min b. An interval that touches
only a few bins has v ≥ (slope·mass)²/12, and a longer one has at least the squared error of the bins inside it.
"""

from functools import lru_cache

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.features.feature import Bins, Feature
from rdbounds.laws.moments import pool_ranges

#: An interval is short if it touches at most this many bins.
_SHORT = 4
PRICES = np.concatenate([np.geomspace(1e-40, 1e-14, 60)[:-1], np.geomspace(1e-14, 1e-2, 100)])


@lru_cache(maxsize=256)
def fine_prices(shape: Feature) -> tuple[Array, Array]:
    """J and G at PRICES, for the feature scaled to variance 1."""
    partition, single = np.max([_on_bins(shape.bins(count), shape.variance) for count in (160, 1280)], axis=0)
    return partition, single


def _on_bins(bins: Bins, variance: float) -> tuple[Array, Array]:
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    size, reach = len(bins), 2 * _SHORT - 1
    rising, falling = minimum_filter1d(bins.slope, reach), -maximum_filter1d(bins.slope, reach)
    square = np.maximum(np.maximum(rising, falling), 0)[:, None] ** 2 / (12 * variance)
    mass = np.sqrt(np.minimum(PRICES / 2 / np.maximum(square, 1e-200), 1))
    toll = square * mass**2 - PRICES * np.log(mass)

    length, start = _SHORT + 1, np.arange(size)
    while length <= size:
        # An interval that touches `length` to `longest` bins, bin i among them, holds a window of `length` bins
        # around bin i except for that window's two ends, and lies within `longest` bins of it.
        longest = length + length // 4
        window = start[: size - length + 1]
        core = pool_ranges(bins.moments, window + 1, window + length - 1)
        errors = np.pad(core.mass * core.variance / variance, length - 1, constant_values=np.inf)
        error = minimum_filter1d(errors, length, origin=-(length // 2))[:size]
        spans = pool_ranges(bins.moments, start, np.minimum(start + longest, size)).mass
        most = np.minimum(maximum_filter1d(spans, longest, origin=(longest - 1) // 2, mode="nearest"), 1)
        toll = np.minimum(toll, (error / most)[:, None] - PRICES * np.log(most)[:, None])
        length = longest + 1
    return down(bins.moments.mass @ toll, margin=QUADRATURE), down(toll.min(axis=0), margin=QUADRATURE)
