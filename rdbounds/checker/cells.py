"""Every permissible cell of a model with finite features, as a product of axes.

An axis is one finite feature, or several bits that are taken as alike. Its cells are listed with
the whole first and each child after its parent, and one is left out only if it is certainly too
rare. On an axis, a cell's mean is measured from the mean of the whole.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from flint import arb

from .balls import ONE, ZERO, hull, need
from .fields import Fields
from .model import Feature, variance_of
from .moments import Moments
from .question import Question
from .shapes import Finite
from .work import spend

MAX_CELLS = 3**12
_MAX_AXES = 1000
_MAX_ORDERED = 100
_MAX_UNORDERED = 12
_TOO_MANY = "there are too many cells to try them all"
#: A cell of one axis. Each kind of axis says what the numbers mean.
AxisCell = tuple[int, ...]


class Bits:
    """Bits taken as alike. A cell is its numbers of fixed zeros and ones.

    A point is the number of bits that are 1. π and β are balls that hold the values of every
    member, so what is proved holds even if the members differ.
    """

    def __init__(self, members: list[Feature], least_mass: arb) -> None:
        spend(3 * len(members))
        self._size = len(members)
        self.points = self._size + 1
        distinct = dict.fromkeys(members)
        self._pi = hull(arb(_finite(bit).chances[1]) for bit in distinct)
        self._beta = hull(bit.step for bit in distinct)
        need(0 < self._pi < 1, "the bits of an axis differ too much")
        self.cells = self._permissible_cells(least_mass)

    def _permissible_cells(self, least_mass: arb) -> dict[AxisCell, Moments]:
        """The moments of each cell. Fixing one more bit only makes a cell rarer."""
        pi = self._pi
        beta = self._beta
        cells: dict[AxisCell, Moments] = {}
        for ones in range(self._size + 1):
            if pi**ones < least_mass:
                break
            for zeros in range(self._size - ones + 1):
                spend(16)
                mass = pi**ones * (1 - pi) ** zeros
                if mass < least_mass:
                    break
                mean = beta * ones * (1 - pi) - beta * zeros * pi
                variance = (self._size - zeros - ones) * beta * beta * pi * (1 - pi)
                cells[zeros, ones] = Moments(mass, mean, variance)
                need(len(cells) <= MAX_CELLS, _TOO_MANY)
        return cells

    def halves(self, cell: AxisCell) -> Iterator[tuple[AxisCell, AxisCell]]:
        """The one way to split a cell, which fixes another bit."""
        zeros, ones = cell
        yield (zeros + 1, ones), (zeros, ones + 1)

    def law(self, cell: AxisCell) -> list[arb]:
        """The chance of each point within the cell."""
        zeros, ones = cell
        free = self._size - zeros - ones
        chances = [ZERO] * self.points
        binomial = ONE
        for k in range(free + 1):
            chances[ones + k] = binomial * self._pi**k * (1 - self._pi) ** (free - k)
            binomial = binomial * (free - k) / (k + 1)
        return chances


class Levels:
    """One feature. A cell is a run of its levels, or any set of them if they are unordered.

    A point is a level.
    """

    def __init__(self, feature: Feature, least_mass: arb) -> None:
        self._feature = feature
        self._shape = _finite(feature)
        self.points = self._shape.levels
        need(self.points <= (_MAX_ORDERED if self._shape.ordered else _MAX_UNORDERED), _TOO_MANY)
        self.cells = self._permissible_cells(least_mass)

    def _permissible_cells(self, least_mass: arb) -> dict[AxisCell, Moments]:
        """The moments of each cell. If all those of one size are too rare, so are smaller ones."""
        cells: dict[AxisCell, Moments] = {}
        for size in range(self.points, 0, -1):
            count_before = len(cells)
            for cell in self._cells_of_size(size):
                spend(20)
                mass, mean, variance = self._feature.scaled(self._moments(cell))
                if not mass < least_mass:
                    cells[cell] = Moments(mass, mean - self._feature.whole.mean, variance)
            if len(cells) == count_before:
                break
        return cells

    def _cells_of_size(self, size: int) -> Iterator[AxisCell]:
        """Each run of this many levels, or each set of them if they are unordered."""
        levels = tuple(range(self.points))
        if self._shape.ordered:
            return (levels[start : start + size] for start in range(self.points - size + 1))
        return combinations(levels, size)

    def _moments(self, cell: AxisCell) -> Moments:
        """The moments of φ on a cell's levels."""
        if len(cell) == self.points:
            return self._shape.whole
        if self._shape.ordered:
            return self._shape.moments(cell[0] - 1, cell[-1])
        return self._shape.on_levels(cell)

    def halves(self, cell: AxisCell) -> Iterator[tuple[AxisCell, AxisCell]]:
        """Each way to split a cell in two."""
        for size in range(1, len(cell)):
            if self._shape.ordered:
                yield cell[:size], cell[size:]
                continue
            # Keeping the first level out of `part` lists each split once.
            for part in combinations(cell[1:], size):
                yield part, tuple(level for level in cell if level not in part)

    def law(self, cell: AxisCell) -> list[arb]:
        """The chance of each point within the cell."""
        chances = [ZERO] * self.points
        for level in cell:
            chances[level] = self._shape.chances[level] / self.cells[cell].mass
        return chances


Axis = Bits | Levels


class Lattice(NamedTuple):
    """The axes of a proof, and the cells that they span."""

    axes: list[Axis]
    #: The moments of f on each combination of the axes' cells, with the last axis running fastest.
    cells: list[Moments]
    #: The features that are on no axis, and stay whole in every cell.
    others: Counter[Feature]


def read_lattice(question: Question, proof: Fields) -> Lattice:
    """The lattice that the proof's `axes` describe."""
    model = question.model
    axes = []
    used: list[int] = []
    for item in proof.parts("axes"):
        item.only("members")
        members = item.wholes("members", 0, len(model.features) - 1)
        used += members
        axes.append(_axis([model.features[j] for j in members], question.least_mass))
        need(len(axes) <= _MAX_AXES, _TOO_MANY)
        need(math.prod(len(axis.cells) for axis in axes) <= MAX_CELLS, _TOO_MANY)
    need(len(set(used)) == len(used), "a feature is on an axis twice")

    others = model.others(used)
    cells = [Moments(ONE, model.mean, variance_of(others))]
    for axis in axes:
        spend(3 * len(cells) * len(axis.cells))
        cells = [_product(cell, side) for cell in cells for side in axis.cells.values()]
    return Lattice(axes, cells, others)


def _axis(members: list[Feature], least_mass: arb) -> Axis:
    """The axis for these features, which must be some bits or one other finite feature."""
    levels = {member.shape.levels for member in members}
    need(len(members) > 0 and 0 not in levels, "an axis must have features, and only finite ones")
    if levels == {2}:
        return Bits(members, least_mass)
    need(len(members) == 1, "only bits may share an axis")
    return Levels(members[0], least_mass)


def _product(cell: Moments, side: Moments) -> Moments:
    """The moments of a sum of independent terms on a product of sets."""
    return Moments(cell.mass * side.mass, cell.mean + side.mean, cell.variance + side.variance)


def _finite(feature: Feature) -> Finite:
    assert isinstance(feature.shape, Finite)
    return feature.shape
