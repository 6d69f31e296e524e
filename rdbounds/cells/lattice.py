"""The lattice of all the cells that trees can make on finite or binned features.

It is a product of axes, with one for each class of identical bits and one for each other feature.
Its cells are numbered as the entries of an array with a dimension for each axis, so cell 0 is the
whole space.

An *axis* lists the cells on its own features, and a *way* is the number of one of its cuts. A
feature's `shape` is its law and its function, apart from a factor. Only a uniform line has a
`span`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.axes import NO_CELL, Axis, BitAxis, RunAxis, SubsetAxis, WidthAxis
from rdbounds.cells.classes import splittable
from rdbounds.laws import Moments
from rdbounds.models import MAX_CELLS, FullModel
from rdbounds.risk import Question

TOO_MANY = "this model has too many trees to try them all"
#: The most levels that an axis takes, when they are ordered and when they are not.
MAX_LEVELS = 100
MAX_UNORDERED = 12
#: A model is refused at once if its first `_BITS_GLANCED_AT` bits form more classes than this.
_MAX_BIT_CLASSES = 12
_BITS_GLANCED_AT = 1000


class Splits(NamedTuple):
    """Some splits along one axis. Each array has an entry, or a column, for each split."""

    #: The cell of the lattice that is split.
    cell: Array
    way: Array
    #: The same cell's number on the axis.
    on_axis: Array
    #: The two cells of the lattice that result.
    children: Array


@dataclass(frozen=True, eq=False)
class Lattice:
    """The product of some axes, for an additive model."""

    axes: list[Axis]
    #: The variance of the features that no cell cuts.
    uncut_variance: float

    @property
    def size(self) -> int:
        """The number of cells."""
        return math.prod(len(axis.mass) for axis in self.axes)

    @property
    def moves(self) -> int:
        """An upper bound on the number of splits, which measures the work of a recursion."""
        return self.size * sum(axis.ways for axis in self.axes)

    def masses(self) -> Array:
        """The mass of every cell."""
        return _over_cells(np.multiply, 1.0, [axis.mass for axis in self.axes])

    def cells(self, mean: float) -> Moments:
        """Every cell's mass and its mean and variance of f, where f has this overall `mean`.

        Some of the cells may be too rare to be permissible.
        """
        means = _over_cells(np.add, mean, [axis.shift for axis in self.axes])
        variances = _over_cells(np.add, self.uncut_variance, [axis.variance for axis in self.axes])
        return Moments(self.masses(), means, variances)

    def by_rank(self, cells: Array) -> list[Array]:
        """These cells in groups, such that a cell's children are in later groups than its own."""
        rank = _over_cells(np.add, 0, [axis.rank for axis in self.axes])[cells]
        group_ends = np.cumsum(np.bincount(rank))
        return np.split(cells[np.argsort(rank, kind="stable")], group_ends[:-1])

    def splits(self, cells: Array, k: int, table: Array) -> Splits:
        """Every split of these cells along axis k, whose `children()` are given as `table`."""
        # Moving to the next cell on axis k adds `stride` to a cell's number in the lattice.
        stride = math.prod(len(axis.mass) for axis in self.axes[k + 1 :])
        on_axis = cells // stride % len(self.axes[k].mass)
        possible = (table[:, :, on_axis] != NO_CELL).all(axis=0)
        position, way = np.nonzero(possible.T)
        parent = cells[position]
        parent_on_axis = on_axis[position]
        children = parent + (table[:, way, parent_on_axis] - parent_on_axis) * stride
        return Splits(parent, way, parent_on_axis, children)

    def gap(self, axis: Axis, children: Array, means: Array) -> Array:
        """The difference between the `means` of f on each pair of `children` on this axis.

        In an additive model the axis knows it, with no digits lost to a large intercept.
        """
        return axis.gap(children)


def _over_cells(combine: np.ufunc, start: float, by_axis: list[Array]) -> Array:
    """For every cell of the lattice, `start` combined with the cell's value on each axis."""
    return reduce(combine.outer, by_axis, np.array([start])).ravel()


def lattice(question: Question, *, idle: bool, sort: bool = False, bins: int = 0) -> Lattice | str:
    """The lattice for a question, or the reason why there is none.

    With `idle`, the features that have no effect get axes too. With `sort`, unordered levels are
    cut only in the order of their effects. With `bins`, each feature other than a bit is cut only
    at the edges of about that many bins. The last two leave out some cells.
    """
    model = question.model
    if not bins and _needs_continuous_axis(model, idle):
        return "trees on a continuous feature cannot all be tried"

    axes = []
    size = 1
    for axis in _axes(question, idle, sort, bins):
        if axis is None:
            return TOO_MANY
        size *= len(axis.mass)
        if size > MAX_CELLS:
            return TOO_MANY
        axes.append(axis)
    on_axes = np.concatenate([np.zeros(0, dtype=int), *(axis.members for axis in axes)])
    return Lattice(axes, float(np.delete(model.variances, on_axes).sum()))


def _needs_continuous_axis(model: FullModel, idle: bool) -> bool:
    """Whether a continuous feature has an effect, or with `idle` whether there is any at all."""
    continuous = [family for family in model.families() if family.shape.levels is None]
    return any(idle or model.variances[family.index].any() for family in continuous)


def _axes(question: Question, idle: bool, sort: bool, bins: int) -> Iterator[Axis | None]:
    """The axes for the bits and then for the other features, under the options of `lattice`.

    None stands for an axis that would have too many cells.
    """
    yield from _bit_axes(question, idle)
    model = question.model
    for family in model.families():
        wanted = idle | (model.variances[family.index] > 0)
        for j in family.index[wanted].tolist():
            feature = model.feature(j).in_cutting_order()
            shape = family.shape
            in_order = shape.ordered or sort
            most_levels = MAX_LEVELS if in_order else MAX_UNORDERED
            if bins and shape.span and not question.empty_predicts_zero:
                yield WidthAxis(j, feature, bins, question.least_mass)
            elif bins:
                yield RunAxis(j, feature, bins, question.least_mass)
            elif not shape.levels or shape.levels > most_levels:
                yield None
            elif in_order:
                yield RunAxis(j, feature, shape.levels, question.least_mass)
            else:
                yield SubsetAxis(j, feature, shape.levels, question.least_mass)


def _bit_axes(question: Question, idle: bool) -> Iterator[Axis | None]:
    """An axis for each class of bits with one coefficient and one probability, strongest first."""
    model = question.model
    bits = model.bits()
    bits = bits.take(splittable(bits.pi, question.least_mass) & (idle | (bits.beta != 0)))
    glanced_at = bits.take(np.arange(min(len(bits.index), _BITS_GLANCED_AT)))
    if len(set(zip(glanced_at.beta, glanced_at.pi, strict=True))) > _MAX_BIT_CLASSES:
        yield None
        return

    # Sorting by variance, then by π and then by β puts the members of each class side by side.
    order = np.lexsort((bits.beta, bits.pi, -model.variances[bits.index]))
    index, beta, pi = bits.take(order)
    opens_class = (np.diff(beta, prepend=np.nan) != 0) | (np.diff(pi, prepend=np.nan) != 0)
    starts = np.flatnonzero(opens_class)
    for start, stop in zip(starts, [*starts[1:], len(index)], strict=False):
        yield _bit_axis(question, index[start:stop], beta[start], pi[start])


def _bit_axis(question: Question, members: Array, beta: float, pi: float) -> BitAxis | None:
    """The axis for one class of bits, or None if it would have too many cells."""
    rarity_of_zero = -math.log1p(-pi)
    rarity_of_one = -math.log(pi)
    # Rounding must not lose a cell here. The axis makes the exact test of each mass.
    most_rarity = question.most_rarity + 1e-9

    ones = np.arange(int(min(len(members), most_rarity / rarity_of_one)) + 1)
    affordable_zeros = (most_rarity - ones * rarity_of_one) / rarity_of_zero
    # With each number of ones, the zeros run from 0 up to what the bits and the rarity allow.
    counts = np.minimum(len(members) - ones, affordable_zeros).astype(int) + 1
    if counts.sum() > MAX_CELLS:
        return None
    first_cell = np.cumsum(counts) - counts
    zeros = np.arange(counts.sum()) - np.repeat(first_cell, counts)
    return BitAxis(members, beta, pi, zeros, np.repeat(ones, counts), question.least_mass)
