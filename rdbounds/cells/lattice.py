"""The lattice of cells on finite features: a product of axes, one for each class of identical bits or other feature."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import bit_cut, splittable
from rdbounds.features import Feature
from rdbounds.laws import Moments, pool, pool_ranges
from rdbounds.models import MAX_CELLS, FullModel
from rdbounds.risk import Question

TOO_MANY = "this model has too many trees to try them all"
_MAX_AXES = 12
MAX_LEVELS = 100
MAX_UNORDERED = 12


class Axis(Protocol):
    """The permissible cells of some features, the whole support first. A child has a higher `rank` than its parent."""

    members: Array
    rank: Array
    mass: Array
    #: A cell's mean of f less the overall mean, and its variance, as far as these features decide them.
    shift: Array
    variance: Array
    #: The number of ways to split a cell, and of points that `law` tells apart.
    ways: int
    points: int

    def law(self) -> Array:
        """Row C gives the chance of each point within cell C."""

    def children(self) -> Array:
        """By child, way and cell: the child's number, or −1 if there is no such permissible child."""

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The feature and the threshold of each of these splits."""

    def gap(self, children: Array) -> Array:
        """The mean of f on each second child less that on the first."""
        return self.shift[children[1]] - self.shift[children[0]]


class BitAxis(Axis):
    """Bits with one signed coefficient and one probability. A cell is its numbers of fixed zeros and ones."""

    ways = 1

    def __init__(
        self, members: Array, beta: float, pi: float, zeros: Array, ones: Array, least: float
    ) -> None:
        mass = (1 - pi) ** zeros * pi**ones
        self.members, self.pi, self.points = members, pi, len(members) + 1
        keep = mass >= least
        self.mass, self.zeros, self.ones = mass[keep], zeros[keep], ones[keep]
        self.rank, self.shift = (
            self.zeros + self.ones,
            beta * (self.ones * (1 - pi) - self.zeros * pi),
        )
        self.variance = (len(members) - self.rank) * (beta * beta * pi * (1 - pi))

    def law(self) -> Array:
        """A point is the number of ones among all these bits."""
        from scipy.stats import binom

        return binom.pmf(
            np.arange(self.points) - self.ones[:, None],
            self.points - 1 - self.rank[:, None],
            self.pi,
        )

    def children(self) -> Array:
        number = np.full((self.zeros.max() + 2, self.ones.max() + 2), -1)
        number[self.zeros, self.ones] = np.arange(len(self.mass))
        return np.stack([number[self.zeros + 1, self.ones], number[self.zeros, self.ones + 1]])[
            :, None
        ]

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        used, which = np.unique(self.members[self.rank[cell]], return_inverse=True)
        cuts = np.array([bit_cut(model, j) for j in used.tolist()])
        return used[which], cuts[which]


class RunAxis(Axis):
    """One feature in consecutive bins, which are its levels if it has few. A cell is a run of them."""

    def __init__(self, j: int, feature: Feature, count: int, least: float) -> None:
        self.members, self.bins = np.array([j]), feature.bins(count)
        self.points, self.ways = len(self.bins), len(self.bins) - 1
        start, stop = np.triu_indices(self.points + 1, 1)
        order = np.argsort(start - stop, kind="stable")
        found = pool_ranges(self.bins.moments, start[order], stop[order])
        keep = found.mass >= least * found.mass[0]
        self.start, self.stop = start[order[keep]], stop[order[keep]]
        self.rank = self.points - (self.stop - self.start)
        self.mass, self.shift, self.variance = _relative(found.take(keep))

    def law(self) -> Array:
        point = np.arange(self.points)
        return ((self.start[:, None] <= point) & (point < self.stop[:, None])) * _within(
            self.bins.moments, self.mass
        )

    def children(self) -> Array:
        number, cut = np.full((self.points + 1,) * 2, -1), np.arange(1, self.points)[:, None]
        number[self.start, self.stop] = np.arange(len(self.mass))
        return np.stack([number[self.start, cut], number[cut, self.stop]])

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        return self.members.repeat(len(way)), self.bins.cuts[way]


def _relative(cells: Moments) -> Moments:
    return Moments(cells.mass / cells.mass[0], cells.mean - cells.mean[0], cells.variance)


def _within(levels: Moments, mass: Array) -> Array:
    return levels.mass / levels.mass.sum() / mass[:, None]


class SubsetAxis(Axis):
    """One feature with unordered levels. A cell is any set of them, held as the bits of a number."""

    def __init__(self, j: int, feature: Feature, count: int, least: float) -> None:
        self.members, self.levels = np.array([j]), feature.bins(count).moments
        self.points, self.ways = count, 2 ** (count - 1) - 1
        found = Moments(*np.zeros((3, 1)))
        for level in range(count):
            found = Moments(
                *np.hstack([found, pool(found, self.levels.take(np.full(2**level, level)))])
            )
        self.sets = np.flatnonzero(found.mass >= least * found.mass[-1])[::-1]
        self.rank = count - np.bitwise_count(self.sets).astype(int)
        self.mass, self.shift, self.variance = _relative(found.take(self.sets))

    def law(self) -> Array:
        return (self.sets[:, None] >> np.arange(self.points) & 1) * _within(self.levels, self.mass)

    def children(self) -> Array:
        number = np.full(2**self.points, -1)
        number[self.sets] = np.arange(len(self.sets))
        part = np.arange(1, self.ways + 1)[:, None]
        return np.where(
            part & ~self.sets,
            -1,
            np.stack(np.broadcast_arrays(number[part], number[self.sets ^ part])),
        )

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        """The threshold holds the set that goes left."""
        return self.members.repeat(len(way)), way + 1.0


class WidthAxis(Axis):
    """A uniform line in equal bins, where no cost depends on a cell's place. A cell is its number of bins."""

    def __init__(self, j: int, feature: Feature, count: int, least: float) -> None:
        assert feature.span
        self.members, self.span, self.points, self.ways = (
            np.array([j]),
            feature.span,
            count,
            count // 2,
        )
        self.rank = np.arange(count - max(math.ceil(least * count), 1) + 1)
        self.mass = (count - self.rank) / count
        self.shift, self.variance = np.zeros(len(self.mass)), feature.variance * self.mass**2

    def law(self) -> Array:
        raise TypeError("a width holds no particular points")

    def children(self) -> Array:
        small = np.arange(1, self.ways + 1)[:, None]
        both = np.stack(np.broadcast_arrays(self.points - small, self.rank + small))
        return np.where((both < len(self.mass)) & (both[0] >= both[1]), both, -1)

    def split(self, model: FullModel, way: Array, cell: Array) -> tuple[Array, Array]:
        return self.members.repeat(len(way)), (way + 1) / (self.points - cell)

    def gap(self, children: Array) -> Array:
        return math.sqrt(3 * self.variance[0]) * self.mass[children].sum(axis=0)


@dataclass(frozen=True, eq=False)
class Lattice:
    axes: list[Axis]
    #: The variance of the features that no cell cuts.
    fixed: float

    @property
    def size(self) -> int:
        return math.prod(len(axis.mass) for axis in self.axes)

    @property
    def moves(self) -> int:
        return self.size * sum(axis.ways for axis in self.axes)

    def over_cells(self, field: str, combine: np.ufunc, start: float) -> Array:
        return reduce(
            combine.outer, [getattr(axis, field) for axis in self.axes], np.array([start])
        ).ravel()

    def cells(self, mean: float) -> Moments:
        """Every cell's mass, with the mean and the variance of f on it. Not all of them are permissible."""
        fields = (
            ("mass", np.multiply, 1.0),
            ("shift", np.add, mean),
            ("variance", np.add, self.fixed),
        )
        return Moments(*(self.over_cells(*field) for field in fields))

    def by_rank(self, cells: Array) -> list[Array]:
        """These cells in groups, each before those that hold its children."""
        rank = self.over_cells("rank", np.add, 0)[cells]
        return np.split(cells[np.argsort(rank, kind="stable")], np.cumsum(np.bincount(rank))[:-1])

    def splits(self, cells: Array, k: int, children: Array) -> tuple[Array, Array, Array, Array]:
        """Each split of these cells on axis k, with those `children`: its cell, way, cell on the axis, and halves."""
        stride = math.prod(len(axis.mass) for axis in self.axes[k + 1 :])
        own = cells // stride % len(self.axes[k].mass)
        at, way = np.nonzero((children[:, :, own] >= 0).all(axis=0).T)
        return cells[at], way, own[at], cells[at] + (children[:, way, own[at]] - own[at]) * stride

    def gap(self, axis: Axis, halves: Array, means: Array) -> Array:
        """The difference of f's `means` on these cells of the axis, with no digits lost to a large intercept."""
        return axis.gap(halves)


def lattice(question: Question, *, idle: bool, sort: bool = False, bins: int = 0) -> Lattice | str:
    """The lattice, or why there is none. `idle` keeps the features with no effect.

    With `sort`, unordered levels are cut in the order of their effects, and with `bins` a feature is cut only at the
    edges of about that many. Both leave out some cells.
    """
    model, axes, size = question.model, [], 1
    continuous = (index for shape, index, _ in model.families() if shape.levels is None)
    if not bins and any(idle or model.variances[index].any() for index in continuous):
        return "trees on a continuous feature cannot all be tried"
    for axis in _axes(question, idle, sort, bins):
        size *= len(axis.mass) if axis else MAX_CELLS + 1
        if axis is None or size > MAX_CELLS:
            return TOO_MANY
        axes.append(axis)
    cut = np.concatenate([np.zeros(0, dtype=int), *(axis.members for axis in axes)])
    return Lattice(axes, float(np.delete(model.variances, cut).sum()))


def _axes(question: Question, idle: bool, sort: bool, bins: int) -> Iterator[Axis | None]:
    """The classes of bits, strongest first, and then the other features. None stands for too many cells."""
    model, least = question.model, question.least_mass
    bits = model.bits()
    bits = bits.take(splittable(bits.pi, least) & (idle | (bits.beta != 0)))
    if len(np.unique(bits.beta[:1000] + 1j * bits.pi[:1000])) > _MAX_AXES:
        yield None
    index, beta, pi = bits.take(np.lexsort((bits.beta, bits.pi, -model.variances[bits.index])))
    starts = np.flatnonzero(
        (np.diff(beta, prepend=np.nan) != 0) | (np.diff(pi, prepend=np.nan) != 0)
    )
    for i, stop in zip(starts, [*starts[1:], len(index)], strict=False):
        costs, depth = (-math.log1p(-pi[i]), -math.log(pi[i])), question.most_rarity + 1e-9
        ones = np.arange(int(min(stop - i, depth / costs[1])) + 1)
        room = np.minimum(stop - i - ones, (depth - ones * costs[1]) / costs[0]).astype(int) + 1
        if room.sum() > MAX_CELLS:
            yield None
        zeros = np.arange(room.sum()) - np.repeat(np.cumsum(room) - room, room)
        yield BitAxis(index[i:stop], beta[i], pi[i], zeros, np.repeat(ones, room), least)
    for shape, index, _ in model.families():
        for j in index[idle | (model.variances[index] > 0)].tolist():
            feature, runs = model.feature(j).in_cutting_order(), shape.ordered or sort
            if bins:
                yield (WidthAxis if shape.span and question.rule != "zero" else RunAxis)(
                    j, feature, bins, least
                )
            elif not shape.levels or shape.levels > (MAX_LEVELS if runs else MAX_UNORDERED):
                yield None
            else:
                yield (RunAxis if runs else SubsetAxis)(j, feature, shape.levels, least)
