"""The values of a feature at which f jumps. A cut there leaves no sliver on the wrong side."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array, InputError
from rdbounds.features import latent
from rdbounds.models import FullModel
from rdbounds.risk.sampling import Draws, first_growing_draws, part_along, partners

#: f is scanned on this many fibres, each in this many intervals.
_FIBRES = 256
_INTERVALS = 512
#: The fibres are ranked by how much f changes across an interval, and it is narrowed on those with
#: these ranks. The steepest alone would not do, since it may be crossing an oblique step there.
_RANKS_FOLLOWED = (0, 16)
#: A scan finds about one jump in each interval, so it is repeated for their close neighbours.
_SCANS = 3
_HALVINGS = 64
#: After this many halvings, a smooth f has lost nearly all of its change across an interval.
_SMOOTH_AFTER = 12
_MOST_JUMPS = 128


class _Suspects(NamedTuple):
    """Narrow intervals of a feature in which f still changes sharply, each on one fibre."""

    #: The other features' values on each interval's fibre.
    others: dict[int, Array]
    low: Array
    high: Array
    #: The least change across each interval that counts as a jump.
    least_jump: Array


def spread_values(model: FullModel, j: int, shares: Array) -> Array:
    """Values of feature j at these quantiles of a law with longer tails than its own."""
    return np.unique(latent.value_at(model.feature(j), math.sqrt(3) * ndtri(shares)))


@lru_cache(maxsize=64)
def jumps_along(model: FullModel, j: int) -> Array:
    """The thresholds on feature j, in order, just above which f jumps.

    f is scanned along fibres through some draws, and each interval of the scan is halved towards
    its larger change. A jump counts only if two fibres share it, which leaves out oblique steps.
    """
    if model.feature(j).levels:
        return np.zeros(0)
    fibres = _fibres(first_growing_draws(model), partners(model, j))
    low = np.zeros(0)
    high = np.zeros(0)
    size = np.zeros(0)
    for _ in range(_SCANS):
        suspects = _suspects(model, j, fibres, low, high)
        if not len(suspects.low):
            break
        found = _shared_jumps(model, j, fibres, suspects)
        low, high, size = np.hstack([[low, high, size], found])
        if not found.size or len(np.unique(low)) >= _MOST_JUMPS:
            break

    # Floats are so dense near 0 that halving never reaches a jump there.
    low = np.where((low <= 0) & (high >= 0), 0.0, low)
    jumps, first = np.unique(low, return_index=True)
    largest_first = np.argsort(-size[first], kind="stable")
    return np.sort(jumps[largest_first[:_MOST_JUMPS]])


def _shared_jumps(model: FullModel, j: int, fibres: dict[int, Array], suspects: _Suspects) -> Array:
    """The suspects that are jumps on two fibres, as three rows: both ends, and the summed size."""
    low, high = _narrowed(model, j, suspects.others, suspects.low, suspects.high, _HALVINGS)
    # The change across each narrowed interval, with a row for each fibre.
    change = np.atleast_2d(_change(model, j, fibres, low, high))
    is_shared = (change > suspects.least_jump / 100).sum(axis=0) >= min(2, len(change))
    return np.array([low, high, change.sum(axis=0)])[:, is_shared]


def _suspects(
    model: FullModel, j: int, fibres: dict[int, Array], known_low: Array, known_high: Array
) -> _Suspects:
    """Scan f along feature j, and keep the intervals whose change survives a few halvings.

    The scan steps over the jumps that are known to lie between `known_low` and `known_high`.
    """
    # The odd offset keeps the scan off round numbers, where a user's formula may be undefined.
    scan = spread_values(model, j, (np.arange(_INTERVALS + 1) + 0.618) / (_INTERVALS + 1.5))
    scan = np.union1d(scan, [known_low, known_high])
    unknown = np.flatnonzero(~np.isin(scan[:-1], known_low))
    on_scan = np.atleast_2d(part_along(model, j, fibres | {j: scan}))
    change = np.abs(np.diff(on_scan))

    ranks = [rank for rank in _RANKS_FOLLOWED if rank < len(change)]
    fibre = np.argsort(-change[:, unknown], axis=0, kind="stable")[ranks].ravel()
    interval = np.tile(unknown, len(ranks))
    steepest = {k: values[fibre, 0] for k, values in fibres.items()}
    low, high = _narrowed(model, j, steepest, scan[interval], scan[interval + 1], _SMOOTH_AFTER)
    remaining = _change(model, j, steepest, low, high)
    least_jump = np.maximum(0.01 * change[fibre, interval], 1e-9 * np.abs(on_scan).mean())
    sharp = remaining > least_jump
    others = {k: values[sharp] for k, values in steepest.items()}
    return _Suspects(others, low[sharp], high[sharp], least_jump[sharp])


def _fibres(sample: Draws, others: set[int]) -> dict[int, Array]:
    """The other features' values on each fibre, as columns that broadcast against a scan."""
    return {k: sample.columns[k][:_FIBRES, None] for k in others}


def _change(model: FullModel, j: int, others: dict[int, Array], low: Array, high: Array) -> Array:
    """How much f changes as feature j goes from `low` to `high`, with the `others` held."""
    return np.abs(
        part_along(model, j, others | {j: high}) - part_along(model, j, others | {j: low})
    )


def _narrowed(
    model: FullModel, j: int, others: dict[int, Array], low: Array, high: Array, halvings: int
) -> tuple[Array, Array]:
    """Halve each interval again and again, keeping the half in which f changes more."""
    at_low = part_along(model, j, others | {j: low})
    at_high = part_along(model, j, others | {j: high})
    for _ in range(halvings):
        middle = low / 2 + high / 2
        try:
            at_middle = part_along(model, j, others | {j: middle})
        except InputError:
            # A formula such as x/|x| is undefined at its own jump, which has thus been reached.
            break
        go_left = np.abs(at_middle - at_low) > np.abs(at_high - at_middle)
        low = np.where(go_left, low, middle)
        at_low = np.where(go_left, at_low, at_middle)
        high = np.where(go_left, middle, high)
        at_high = np.where(go_left, at_middle, at_high)
    return low, high
