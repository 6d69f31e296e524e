"""What a way of cutting one feature must provide to a planned tree, and what it is given."""

import math
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rdbounds._core import Array

#: The spacing of the grid of rarities.
STEP = math.log(2) / 16
#: The cost of a cell that is not permissible.
_FORBIDDEN = 1e200


class Pieces(NamedTuple):
    """Splits that cut one feature into pieces."""

    threshold: Array
    #: Rows of left and right children. Each is a later split, or −1 − i for a piece of kind i.
    children: Array
    #: The rarity that a piece of each kind adds to its cell's.
    rarities: Array


#: No split at all: the feature stays in one piece.
WHOLE = Pieces(np.zeros(0), np.zeros((2, 0), dtype=int), np.zeros(1))


class Future:
    """The `cost` of finishing a cell, on a `grid` of rarities that ends at the greatest allowed."""

    def __init__(self, grid: Array, cost: Array) -> None:
        self.grid = grid
        self.cost = cost

    @cached_property
    def _shifted_by_steps(self) -> Array:
        """Row k is the cost at each grid point plus k steps."""
        padded = np.append(self.cost, np.full(len(self.cost) + 1, _FORBIDDEN))
        return sliding_window_view(padded, len(self.cost))

    def at(self, rarity: Array) -> Array:
        """The cost at each rarity, by interpolation. It is prohibitive past the end of the grid."""
        allowed = rarity <= self.grid[-1] + 5e-13
        return np.where(allowed, np.interp(rarity, self.grid, self.cost), _FORBIDDEN)

    def shifted(self, extra: Array, count: int) -> Array:
        """The cost of a piece that adds an `extra` rarity to a cell whose rarity is on the grid.

        There is a row for each extra rarity, and a column for each of the first `count` grid
        points.
        """
        steps = np.minimum(np.round(extra / STEP, 9), len(self.cost))
        whole = steps.astype(int)
        fraction = (steps - whole)[:, None]
        below = self._shifted_by_steps[whole, :count]
        above = self._shifted_by_steps[whole + 1, :count]
        return below * (1 - fraction) + above * fraction

    def neighbours(self, rarity: Array, count: int) -> Array:
        """Two rows: the grid points on either side of each rarity, among the first `count`."""
        below = np.floor((rarity - self.grid[0]) / STEP + 1e-9).astype(int)
        return np.stack([below, below + 1]).clip(0, count - 1)


class Cutter(Protocol):
    """A way to cut one feature. `plan` is called first, and remembers what `choose` needs."""

    #: Whether its thresholds are fractions of the cell's interval.
    relative: bool = False

    def plan(self, future: Future, count: int) -> Array:
        """The least cost of this feature and the `future`, at the first `count` grid points."""

    def choose(self, future: Future, rarity: Array) -> tuple[Array, list[Pieces]]:
        """The best pieces for cells of these rarities.

        It gives the number of the option that each cell takes, and the list of options.
        """


def balanced(cuts: Array, masses: Array) -> Pieces:
    """Splits at these cuts, each of which divides its cell's mass as evenly as it can.

    `masses` are those of the pieces, each of which is a kind of its own.
    """
    if not len(cuts):
        return WHOLE
    mass_below = np.append(0, np.cumsum(masses))
    thresholds = []
    children = []
    n_splits = 1
    # The splits at the current depth each hold the pieces from `start` to `stop`.
    start = np.array([0])
    stop = np.array([len(masses)])
    while start.size:
        half = (mass_below[start] + mass_below[stop]) / 2
        edge = np.rint(np.interp(half, mass_below, np.arange(len(mass_below)))).astype(int)
        edge = edge.clip(start + 1, stop - 1)
        child_start = np.stack([start, edge])
        child_stop = np.stack([edge, stop])
        is_split = child_stop - child_start > 1
        split_number = n_splits + np.cumsum(is_split).reshape(2, -1) - 1

        thresholds.append(cuts[edge - 1])
        children.append(np.where(is_split, split_number, -1 - child_start))
        n_splits += int(is_split.sum())
        start = child_start[is_split]
        stop = child_stop[is_split]
    return Pieces(np.concatenate(thresholds), np.concatenate(children, axis=1), -np.log(masses))
