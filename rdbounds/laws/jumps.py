"""Finding the spikes and jumps of a function φ. `probe` is φ with NaN where it fails.

A *position* is the log-odds of a value of x, and a *panel* is an interval of positions.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, Function, taken
from rdbounds.laws.law import Law
from rdbounds.laws.quadrature import panel_edges

#: An edge whose position is nearer than this to a jump gives way to the jump.
_NEAR = 1e-10
#: The points in each panel, and the farthest position, of the first scan and of the finer one.
_SCANS = ((256, 12), (8192, 40))


class Jumps(NamedTuple):
    """The jumps of φ, in increasing order."""

    position: Array
    #: The last x before each jump.
    x: Array
    #: φ just before and just after it.
    before: Array
    after: Array

    def apart(self, z: Array) -> Array:
        """Whether each position is clear of all the jumps."""
        jumps_below = np.searchsorted(self.position, z - _NEAR)
        return jumps_below == np.searchsorted(self.position, z + _NEAR)

    def snap(self, z: Array) -> Array:
        """The positions, with those that are near a jump moved onto it."""
        next_jump = np.append(self.position, 0)[np.searchsorted(self.position, z - _NEAR)]
        return np.where(self.apart(z), z, next_jump)


def scan(law: Law, probe: Function, variance: float) -> Array:
    """The positions at which φ bends abruptly, on a grid far finer than the nodes of quadrature.

    A φ that looks constant on the first grid is scanned again on a finer one.
    """
    positions = panel_edges()
    for points, farthest in _SCANS:
        edges = law.at(positions[np.abs(positions) < farthest])
        x = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(0, 1, points + 1)
        values = probe(x)
        bend = np.nan_to_num(np.abs(np.diff(values, 2)), copy=False)
        # A bend counts if it stands out from its panel's other bends, and from rounding.
        least = 8 * bend.mean(axis=1) + 1e-6 * variance**0.5 + 1e-13 * np.abs(values[:, 0])
        abrupt = x[:, 1:-1][bend > least[:, None]]
        if len(abrupt):
            return law.position(abrupt)
        if (values != values.flat[0]).any():
            break
    return np.zeros(0)


class _Suspects(NamedTuple):
    """Intervals that may each hold a jump of about this `size`, with φ at their two ends."""

    low: Array
    high: Array
    before: Array
    after: Array
    size: Array


def find_jumps(law: Law, probe: Function, edges: Array, values: Array, least: float) -> Jumps:
    """The jumps larger than `least`, located to rounding.

    `values` has a row for each panel between the edges, with φ at its ends and its nodes. A panel
    is suspected if most of its change lies between two neighbouring points.
    """
    steps = np.abs(np.diff(values))
    size = steps.max(axis=1)
    abrupt = (size > least) & (size > 0.8 * steps.sum(axis=1))
    not_too_rare = np.abs(edges[:-1] + edges[1:]) < 60
    panels = _Suspects(edges[:-1], edges[1:], values[:, 0], values[:, -1], size)
    low, _, before, after, _ = _narrowed(law, probe, taken(panels, abrupt & not_too_rare))
    # The median must stay an edge.
    position = np.where(np.abs(low) < 1e-13, 0.0, low)
    jumps = Jumps(position, law.at(low), before, after)
    return taken(jumps, np.diff(position, prepend=-np.inf) > _NEAR)


def _narrowed(law: Law, probe: Function, suspects: _Suspects) -> _Suspects:
    """Bisect each interval down to rounding, and keep those whose change stays about the same."""
    while True:
        low, high, before, after, size = suspects
        wide = np.flatnonzero(high - low > 1e-15 * np.maximum(np.abs(low), 0.25))
        if not len(wide):
            return suspects
        middle = (low[wide] + high[wide]) / 2
        value = probe(law.at(middle))
        in_left = np.abs(value - before[wide]) > np.abs(after[wide] - value)
        high[wide[in_left]] = middle[in_left]
        after[wide[in_left]] = value[in_left]
        low[wide[~in_left]] = middle[~in_left]
        before[wide[~in_left]] = value[~in_left]
        # A steep stretch flattens as its interval shrinks, and a pole grows.
        suspects = taken(suspects, np.abs(np.abs(after - before) - size) < size / 2)
