"""What the table shows in each leaf: its rows, their mean, and a 95% interval for that mean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array
from rdbounds.distilling.rows import Rows

#: Rows in time count as independent only if they lie in different ones of this many periods.
_PERIODS = 20
_NORMAL_QUANTILE = 1.96


class LeafEvidence(NamedTuple):
    rows: int
    mean: float
    low: float
    high: float


def evidence_of(rows: Rows, leaves: Sequence[Array]) -> list[LeafEvidence]:
    """The evidence in each leaf, given the positions of its rows."""
    units = _independent_units(rows)
    return [
        mean_with_interval(
            rows.data.y[rows.source[members]],
            rows.weights(members),
            None if units is None else units[members],
            rows.data.limits,
            binary=rows.data.binary,
        )
        for members in leaves
    ]


def _independent_units(rows: Rows) -> Array | None:
    """The subject or the period of each row, or None if the rows themselves are independent."""
    if rows.group is not None or rows.time is None:
        return rows.group
    return np.quantile(rows.time, np.linspace(0, 1, _PERIODS + 1)[1:]).searchsorted(rows.time)


def mean_with_interval(
    y: Array,
    weights: Array | None,
    units: Array | None,
    limits: tuple[float, float],
    *,
    binary: bool,
) -> LeafEvidence:
    """The weighted mean of y, with Student's interval, or Wilson's for a share.

    Rows with the same one of the `units` count as one observation. The interval stays within the
    `limits` of the target, and is all of that range if there is only one unit.
    """
    least, most = limits
    weights = np.ones(len(y)) if weights is None else weights
    mean = float(np.clip(np.average(y, weights=weights), y.min(), y.max()))
    shares = weights / weights.sum()
    unit = np.arange(len(y)) if units is None else np.unique(units, return_inverse=True)[1]
    # Units of unequal weight count as fewer.
    count = 1 / float(np.sum(np.bincount(unit, shares) ** 2))
    if count < 1.5:
        return LeafEvidence(len(y), mean, least, most)

    variance = np.sum(np.bincount(unit, shares * (y - mean)) ** 2) * count / (count - 1)
    centre = mean
    if binary:
        clustered = units is not None and variance > 0 and 0 < mean < 1
        centre, reach = _wilson(mean, mean * (1 - mean) / variance if clustered else count)
    elif np.ptp(y):
        reach = math.sqrt(variance) * stdtrit(count - 1, 0.975)
    else:
        # Though no row differs, a share of 3/count of such rows still may.
        reach = 3 * (most - least) / count
    low = float(np.clip(centre - reach, least, mean))
    high = float(np.clip(centre + reach, mean, most))
    return LeafEvidence(len(y), mean, low, high)


def _wilson(share: float, count: float) -> tuple[float, float]:
    """The centre and the half-width of Wilson's interval for a share of `count` trials."""
    spread = _NORMAL_QUANTILE**2 / count
    centre = (share + spread / 2) / (1 + spread)
    reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return centre, reach
