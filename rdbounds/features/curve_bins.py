"""Dividing a continuous feature into bins, with the range and least slope of φ in each.

Floors rest on these ranges and slopes, so each is given a margin on the safe side.

Cuts are chosen as *positions*, which are log-odds. A *panel* is an interval of positions on which φ
was integrated. In `values`, each panel has a row, with φ at its ends and at its quadrature nodes.
`starts` has the first panel of each bin.
"""

import numpy as np

from rdbounds._core import Array
from rdbounds.features.curve_panels import CurvePanels, integrate_with_ends
from rdbounds.features.feature import Bins
from rdbounds.laws import pool_all, pool_ranges
from rdbounds.laws.quadrature import NODES
from rdbounds.laws.tails import LEAST_HALVINGS

#: A tail gets further bins while it holds more than this share of the variance.
_HEAVY_TAIL = 2e-5


def curve_bins(panels: CurvePanels, count: int) -> Bins:
    """About `count` bins. Each is a run of panels, once the cuts have been added to the edges."""
    jumps = panels.jumps
    positions = _cut_positions(panels, count)
    edges = np.union1d(panels.edges, positions)
    parts, values = integrate_with_ends(panels.quadrature, edges)
    # Each panel beside a jump gets the value on its own side.
    after_jump = np.searchsorted(edges, jumps.position)
    values[after_jump - 1, -1] = jumps.before
    values[after_jump, 0] = jumps.after

    starts = np.searchsorted(edges, np.append(-np.inf, positions))
    moments = pool_ranges(parts, starts, np.append(starts[1:], len(edges) - 1))
    low, high = _ranges(values, starts)
    _, variance = pool_all(panels.moments)
    slope = _least_slopes(values, parts.mass, starts, variance**0.5)
    # Slopes of one sign promise that φ is monotone across bins, which a jump may undo.
    beside_jump = np.append(after_jump - 1, after_jump)
    slope[np.searchsorted(starts, beside_jump, "right") - 1] = 0

    cuts = panels.quadrature.law.at(positions)
    cuts[np.isin(positions, jumps.position)] = jumps.x[np.isin(jumps.position, positions)]
    return Bins(cuts, moments, low, high, slope, divisible=True)


def _cut_positions(panels: CurvePanels, count: int) -> Array:
    """A cut at every jump, or at the largest ones if they are too many, and others between.

    The first count/4 jumps come on top of the count, and any further ones are taken from it.
    """
    jumps = panels.jumps
    allowance = count // 4
    at_jumps = jumps.position
    if len(at_jumps) >= count:
        largest_first = np.argsort(-np.abs(jumps.after - jumps.before), kind="stable")
        at_jumps = at_jumps[largest_first[:allowance]]
    between = _smooth_positions(panels, count - max(len(at_jumps) - allowance, 0))
    return np.union1d(jumps.snap(between), at_jumps)


def _smooth_positions(panels: CurvePanels, count: int) -> Array:
    """The cuts for `count` bins in the body, and for more in heavy tails, ignoring jumps."""
    law = panels.quadrature.law
    body = _body_positions(panels, max(count, 2))
    positions = np.concatenate([body, _tail_positions(panels, body[0], body[-1])])
    # Cuts stay where the law is accurate, and far enough apart for each bin to have some mass.
    lower, upper = np.log(2) * np.where(np.isinf(law.support), law.reach, LEAST_HALVINGS)
    positions = np.sort(positions.clip(-lower, upper))
    return positions[np.diff(positions, prepend=-np.inf) > 1e-12]


def _body_positions(panels: CurvePanels, count: int) -> Array:
    """The positions of the cuts for `count` bins, leaving aside jumps and heavy tails.

    The cuts are spread one part by mass, and two parts by how densely the partition with the least
    squared error would cut. On a panel, that goes with the cube root of mass times variance.
    """
    edges = panels.edges
    mass, _, variance = panels.moments
    best_density = np.cbrt(mass * variance)
    beyond_50_halvings = np.abs(edges[:-1] + edges[1:]) > 100 * np.log(2)
    best_density[beyond_50_halvings] = 0
    progress = np.cumsum(mass + 2 * best_density / (best_density.sum() or 1.0))
    targets = np.arange(1, count) / count * progress[-1]
    return np.interp(targets, progress[:-1], edges[1:-1])


def _tail_positions(panels: CurvePanels, first: float, last: float) -> Array:
    """Further cuts below `first` and above `last`, for as long as the tail beyond them is heavy.

    Each cuts off about a third of the mass that the one before it did.
    """
    parts = panels.moments
    mean, variance = pool_all(parts)
    spread = parts.mass * (parts.variance + (parts.mean - mean) ** 2)
    inner = panels.edges[1:-1]
    steps = np.log(3) * np.arange(1, 32)
    lower = first - steps
    upper = last + steps
    spread_below = np.interp(lower, inner, np.cumsum(spread)[:-1], left=0)
    spread_above = np.interp(upper, inner, np.cumsum(spread[::-1])[-2::-1], right=0)
    least = _HEAVY_TAIL * variance
    return np.append(lower[spread_below > least], upper[spread_above > least])


def _ranges(values: Array, starts: Array) -> tuple[Array, Array]:
    """The least and the greatest φ in each bin. Nothing is claimed for the two outermost bins."""
    # φ may turn between two nodes, so each panel's range is widened a little.
    margin = 0.05 * np.ptp(values, axis=1)
    low = np.minimum.reduceat(values.min(axis=1) - margin, starts)
    high = np.maximum.reduceat(values.max(axis=1) + margin, starts)
    low[[0, -1]] = -np.inf
    high[[0, -1]] = np.inf
    return low, high


def _least_slopes(values: Array, mass: Array, starts: Array, deviation: float) -> Array:
    """For each bin, the dφ/dP nearest to 0, from the secants between the points of its panels.

    Each panel's secants are widened by a quarter of their range. The two outermost bins get 0.
    """
    secants = np.diff(values) / (np.maximum(mass, 1e-300)[:, None] * np.diff([0, *NODES, 1]))
    margin = 0.25 * np.ptp(secants, axis=1)
    # A panel that is tiny and flat is passed over, since its secants are rounding noise.
    mass_of_bin = np.repeat(np.add.reduceat(mass, starts), np.diff(starts, append=len(mass)))
    flat = np.ptp(values, axis=1) <= 1e-11 * (np.abs(values).max(axis=1) + deviation)
    is_noise = flat & (mass < 1e-6 * mass_of_bin)
    least = np.minimum.reduceat(np.where(is_noise, np.inf, secants.min(axis=1) - margin), starts)
    greatest = np.maximum.reduceat(
        np.where(is_noise, -np.inf, secants.max(axis=1) + margin), starts
    )
    slope = np.where(least > 0, least, np.minimum(greatest, 0))
    slope[[0, -1]] = 0
    slope[np.logical_and.reduceat(is_noise, starts)] = 0
    return slope
