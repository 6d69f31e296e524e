"""Finding where a component jumps or has a narrow spike. The best trees cut there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.laws.law import Law
from rdbounds.laws.quadrature import panel_edges

#: Edges nearer than this to a jump give way to it.
NEAR = 1e-10


class Jumps(NamedTuple):
    """Increasing positions, the last x before each, and φ just before and after."""

    position: Array
    x: Array
    before: Array
    after: Array

    def take(self, index: Array) -> "Jumps":
        return Jumps(*(field[index] for field in self))

    def apart(self, z: Array) -> Array:
        """Whether each position is clear of all the jumps."""
        return np.searchsorted(self.position, z - NEAR) == np.searchsorted(self.position, z + NEAR)

    def snap(self, z: Array) -> Array:
        """The positions, with those that are near a jump moved onto it."""
        return np.where(self.apart(z), z, np.append(self.position, 0)[np.searchsorted(self.position, z - NEAR)])


def scan(law: Law, probe: Callable[[Array], Array], variance: float) -> Array:
    """The positions at which φ bends abruptly, on a grid far finer than the nodes of quadrature."""
    # A component that still looks constant gets a second, finer look.
    for points, reach in ((256, 12), (8192, 40)):
        edges = panel_edges()
        edges = law.at(edges[np.abs(edges) < reach])
        x = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(0, 1, points + 1)
        values = probe(x)
        bend = np.nan_to_num(np.abs(np.diff(values, 2)), copy=False)
        least = 8 * bend.mean(axis=1) + 1e-6 * variance**0.5 + 1e-13 * np.abs(values[:, 0])
        found = x[:, 1:-1][bend > least[:, None]]
        if len(found) or (values != values.flat[0]).any():
            break
    return law.position(found) if len(found) else found


def find_jumps(law: Law, probe: Callable[[Array], Array], edges: Array, values: Array, least: float) -> Jumps:
    """The jumps of at least this size. `values` has φ at the ends and the nodes of each panel between the edges."""
    steps = np.abs(np.diff(values))
    size = steps.max(axis=1)
    at = np.flatnonzero((size > least) & (size > 0.8 * steps.sum(axis=1)) & (np.abs(edges[:-1] + edges[1:]) < 60))
    low, high, before, after, size = edges[at], edges[at + 1], values[at, 0], values[at, -1], size[at]
    while (wide := np.flatnonzero(high - low > 1e-15 * np.maximum(np.abs(low), 0.25))).size:
        middle = (low[wide] + high[wide]) / 2
        value = probe(law.at(middle))
        left = np.abs(value - before[wide]) > np.abs(after[wide] - value)
        high[wide[left]], after[wide[left]] = middle[left], value[left]
        low[wide[~left]], before[wide[~left]] = middle[~left], value[~left]
        # A steep stretch flattens as its panel shrinks, and a pole grows.
        real = np.abs(np.abs(after - before) - size) < size / 2
        low, high, before, after, size = (field[real] for field in (low, high, before, after, size))
    # The median must stay an edge.
    jumps = Jumps(np.where(np.abs(low) < 1e-13, 0.0, low), law.at(low), before, after)
    return jumps.take(np.diff(jumps.position, prepend=-np.inf) > NEAR)
