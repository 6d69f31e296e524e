"""The axes of a lattice of cells.

An axis lists the cells that cuts on one feature, or on one class of identical bits, can make. A
cell of the lattice takes one cell from each axis.

A *way* is the number of one of the cuts that an axis allows, so a cell and a way together make a
split. A *point* is one of the smallest things that the axis tells apart: a level, a bin, or a
number of ones among identical bits. Every axis drops the cells whose mass is under `least_mass`.
"""

import math
from typing import Protocol

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import bit_cut
from rdbounds.features import Feature
from rdbounds.laws import Moments, pool, pool_ranges
from rdbounds.models import FullModel

#: The number that stands in a table of children where there is no such permissible child.
NO_CELL = -1


class Axis(Protocol):
    """The permissible cells of some features. Cell 0 is their whole support."""

    #: The numbers of the features.
    members: Array
    #: For each cell, a whole number that is larger for a child than for its parent.
    rank: Array
    mass: Array
    #: What these features add to a cell's mean of f, relative to the overall mean.
    shift: Array
    #: What these features add to a cell's variance of f.
    variance: Array
    #: The most ways in which a cell can be split.
    ways: int
    #: The number of points that `law` tells apart.
    points: int

    def law(self) -> Array:
        """The chance of each point within each cell, with a row for each cell."""

    def children(self) -> Array:
        """The number of each child, or NO_CELL, indexed by side, way of splitting and parent."""

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The feature and the threshold that split each of these cells in these ways."""

    def gap(self, children: Array) -> Array:
        """For each pair of children, the mean of f on the second less that on the first."""
        return self.shift[children[1]] - self.shift[children[0]]


class BitAxis(Axis):
    """Bits that share a signed coefficient `beta` and a probability `pi`.

    A cell is described by how many of them are fixed at 0 and at 1. Of the pairs of counts given in
    `zeros` and `ones`, those with a mass of at least `least_mass` are kept.
    """

    ways = 1

    def __init__(
        self, members: Array, beta: float, pi: float, zeros: Array, ones: Array, least_mass: float
    ) -> None:
        mass = (1 - pi) ** zeros * pi**ones
        permissible = mass >= least_mass
        self.members = members
        self.pi = pi
        self.points = len(members) + 1
        self.mass = mass[permissible]
        self.zeros = zeros[permissible]
        self.ones = ones[permissible]
        self.rank = self.zeros + self.ones
        self.shift = beta * (self.ones * (1 - pi) - self.zeros * pi)
        self.variance = (len(members) - self.rank) * (beta * beta * pi * (1 - pi))

    def law(self) -> Array:
        """A point is a number of ones among all these bits, so its law in a cell is binomial."""
        from scipy.stats import binom

        further_ones = np.arange(self.points) - self.ones[:, None]
        free_bits = len(self.members) - self.rank[:, None]
        return binom.pmf(further_ones, free_bits, self.pi)

    def children(self) -> Array:
        """A split fixes one more bit, at 0 in the left child and at 1 in the right."""
        number = np.full((self.zeros.max() + 2, self.ones.max() + 2), NO_CELL)
        number[self.zeros, self.ones] = np.arange(len(self.mass))
        with_zero = number[self.zeros + 1, self.ones]
        with_one = number[self.zeros, self.ones + 1]
        return np.stack([with_zero, with_one])[:, None]

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The bits are cut in order, so a cell with k fixed bits cuts the next member."""
        used, position = np.unique(self.members[self.rank[cell]], return_inverse=True)
        cuts = np.array([bit_cut(model, j) for j in used.tolist()])
        return used[position], cuts[position]


class RunAxis(Axis):
    """Feature j in about `count` consecutive bins. A cell is a run of bins.

    The bins are the feature's levels if it has no more than `count`.
    """

    def __init__(self, j: int, feature: Feature, count: int, least_mass: float) -> None:
        self.members = np.array([j])
        self.bins = feature.bins(count)
        self.points = len(self.bins)
        self.ways = len(self.bins) - 1

        start, stop = np.triu_indices(self.points + 1, 1)
        longest_first = np.argsort(start - stop, kind="stable")
        cells = pool_ranges(self.bins.moments, start[longest_first], stop[longest_first])
        permissible = cells.mass >= least_mass * cells.mass[0]
        # A cell holds the bins from its `start` to its `stop` − 1.
        self.start = start[longest_first[permissible]]
        self.stop = stop[longest_first[permissible]]
        self.rank = self.points - (self.stop - self.start)
        self.mass, self.shift, self.variance = _relative_to_first(cells.take(permissible))

    def law(self) -> Array:
        point = np.arange(self.points)
        holds = (self.start[:, None] <= point) & (point < self.stop[:, None])
        return _conditional_law(holds, self.bins.moments, self.mass)

    def children(self) -> Array:
        """Way w cuts at the edge after bin w, which must lie inside the cell's run."""
        number = np.full((self.points + 1, self.points + 1), NO_CELL)
        number[self.start, self.stop] = np.arange(len(self.mass))
        cut = np.arange(1, self.points)[:, None]
        return np.stack([number[self.start, cut], number[cut, self.stop]])

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        return self.members.repeat(len(way)), self.bins.cuts[way]


class SubsetAxis(Axis):
    """Feature j with `count` unordered levels. A cell is any set of levels.

    A set is stored as a number, whose k-th binary digit says whether it holds level k.
    """

    def __init__(self, j: int, feature: Feature, count: int, least_mass: float) -> None:
        self.members = np.array([j])
        self.levels = feature.bins(count).moments
        self.points = count
        self.ways = 2 ** (count - 1) - 1

        cells = _subset_moments(self.levels, count)
        # The set of all levels has the largest number, so reversing the order makes it cell 0.
        self.sets = np.flatnonzero(cells.mass >= least_mass * cells.mass[-1])[::-1]
        self.rank = count - np.bitwise_count(self.sets).astype(int)
        self.mass, self.shift, self.variance = _relative_to_first(cells.take(self.sets))

    def law(self) -> Array:
        holds = (self.sets[:, None] >> np.arange(self.points)) & 1
        return _conditional_law(holds, self.levels, self.mass)

    def children(self) -> Array:
        """Way w sends the set w + 1 to the left, if the cell holds all of it."""
        number = np.full(2**self.points, NO_CELL)
        number[self.sets] = np.arange(len(self.sets))
        left = np.arange(1, self.ways + 1)[:, None]
        both = np.stack(np.broadcast_arrays(number[left], number[self.sets ^ left]))
        outside_cell = left & ~self.sets
        return np.where(outside_cell, NO_CELL, both)

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The threshold is the number of the set that goes left."""
        return self.members.repeat(len(way)), way + 1.0


class WidthAxis(Axis):
    """Feature j, a uniform line, in `count` equal bins. A cell is described by its number of bins.

    This serves only for questions in which no cost depends on where a cell lies.
    """

    def __init__(self, j: int, feature: Feature, count: int, least_mass: float) -> None:
        assert feature.span
        self.members = np.array([j])
        self.span = feature.span
        self.points = count
        self.ways = count // 2

        fewest_bins = max(math.ceil(least_mass * count), 1)
        # Cell k is k bins narrower than the whole support.
        self.rank = np.arange(count - fewest_bins + 1)
        self.mass = (count - self.rank) / count
        self.shift = np.zeros(len(self.mass))
        self.variance = feature.variance * self.mass**2

    def law(self) -> Array:
        raise TypeError("a cell that is known only by its width holds no particular points")

    def children(self) -> Array:
        """Way w gives w + 1 bins to the first child, which may not be the larger one."""
        bins_in_first = np.arange(1, self.ways + 1)[:, None]
        first = self.points - bins_in_first
        second = self.rank + bins_in_first
        both = np.stack(np.broadcast_arrays(first, second))
        return np.where((both < len(self.mass)) & (first >= second), both, NO_CELL)

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The threshold is the share of the cell's width that goes left."""
        return self.members.repeat(len(way)), (way + 1) / (self.points - cell)

    def gap(self, children: Array) -> Array:
        """The children's means differ by half of the line's rise across their parent."""
        return math.sqrt(3 * self.variance[0]) * self.mass[children].sum(axis=0)


def _subset_moments(levels: Moments, count: int) -> Moments:
    """The moments of every set of `count` levels, in the order of the sets' numbers."""
    sets = Moments(*np.zeros((3, 1)))
    for level in range(count):
        with_level = pool(sets, levels.take(np.full(2**level, level)))
        sets = Moments(*np.hstack([sets, with_level]))
    return sets


def _relative_to_first(cells: Moments) -> Moments:
    """The cells' masses as shares of the first cell's, and their means less the first cell's."""
    return Moments(cells.mass / cells.mass[0], cells.mean - cells.mean[0], cells.variance)


def _conditional_law(holds: Array, points: Moments, cell_mass: Array) -> Array:
    """The chance of each point within each cell, given which cells hold which points."""
    return np.where(holds, points.mass / points.mass.sum() / cell_mass[:, None], 0.0)
