"""Every permissible cell of a model with finite features, as a product of axes."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, count, takewhile
from typing import Any

from flint import arb

from .balls import ONE, ZERO, hull, need, total
from .fields import Fields
from .model import Feature
from .question import Question
from .shapes import Moments

MAX_CELLS = 3**12
_MAX_AXES, _MAX_ORDERED, _MAX_UNORDERED = 1000, 100, 12
TOO_MANY = "there are too many cells to try them all"


class Bits:
    """Bits taken as alike: a cell is its numbers of fixed zeros and ones, and a point is its number of ones.

    π and β are balls that hold those of every member, so what is proved holds even if the members differ.
    """

    def __init__(self, members: list[Feature], least: arb) -> None:
        self.size, self.pi = len(members), hull(arb(bit.shape.chances[1]) for bit in set(members))
        self.points, self.cells, pi = self.size + 1, {}, self.pi
        need(0 < pi < 1, "the bits of an axis differ too much")
        beta = hull(bit.step for bit in set(members))
        for ones in takewhile(lambda ones: ones <= self.size and not pi**ones < least, count()):
            for zeros in range(self.size - ones + 1):
                if (mass := pi**ones * (1 - pi) ** zeros) < least:
                    break
                free = (self.size - zeros - ones) * beta * beta * pi * (1 - pi)
                self.cells[zeros, ones] = Moments(
                    mass, beta * ones * (1 - pi) - beta * zeros * pi, free
                )
                need(len(self.cells) <= MAX_CELLS, TOO_MANY)

    def halves(self, cell: Any) -> Iterator[tuple[Any, Any]]:
        yield (cell[0] + 1, cell[1]), (cell[0], cell[1] + 1)

    def law(self, cell: Any) -> list[arb]:
        """The chance of each point within the cell."""
        free = self.size - sum(cell)
        chances = [
            arb.bin_uiui(free, k) * self.pi**k * (1 - self.pi) ** (free - k)
            for k in range(free + 1)
        ]
        return [ZERO] * cell[1] + chances + [ZERO] * cell[0]


class Levels:
    """One feature: a cell is a run of its levels, or any set if they are unordered, and a point is a level."""

    def __init__(self, feature: Feature, least: arb) -> None:
        self.shape, self.points, self.cells = feature.shape, feature.shape.size, {}
        need(self.points <= (_MAX_ORDERED if self.shape.ordered else _MAX_UNORDERED), TOO_MANY)
        levels = tuple(range(self.points))
        for size in range(self.points, 0, -1):
            runs = (levels[start : start + size] for start in range(self.points - size + 1))
            for cell in runs if self.shape.ordered else combinations(levels, size):
                if not (found := feature.scaled(self.shape.on_levels(cell))).mass < least:
                    self.cells[cell] = found._replace(mean=found.mean - feature.whole.mean)
            if size not in map(len, self.cells):  # Fewer levels are rarer still.
                break

    def halves(self, cell: Any) -> Iterator[tuple[Any, Any]]:
        for size in range(1, len(cell)):
            if self.shape.ordered:
                yield cell[:size], cell[size:]
            else:
                yield from (
                    (part, tuple(i for i in cell if i not in part))
                    for part in combinations(cell[1:], size)
                )

    def law(self, cell: Any) -> list[arb]:
        return [
            self.shape.chances[i] / self.cells[cell].mass if i in cell else ZERO
            for i in range(self.points)
        ]


def lattice(
    question: Question, proof: Fields
) -> tuple[list[Bits | Levels], list[Moments], Counter[Feature]]:
    """The axes; the cells, with the last axis running fastest; and the features on no axis, which stay whole.

    On an axis, a cell's mean is measured from that of the whole. The whole comes first, and a child after its parent.
    A cell is left out of its axis only if it is certainly too rare.
    """
    model, used = question.model, list[int]()
    axes: list[Bits | Levels] = []
    for axis in proof.parts("axes"):
        axis.only("members")
        used += (numbers := axis.wholes("members", 0, len(model.features) - 1))
        members = [model.features[j] for j in numbers if model.features[j].shape.chances]
        need(0 < len(members) == len(numbers), "an axis must have features, and only finite ones")
        bits = all(member.shape.size == 2 for member in members)
        need(bits or len(members) == 1, "only bits may share an axis")
        axes.append(Bits(members, question.least) if bits else Levels(members[0], question.least))
        need(
            len(axes) <= _MAX_AXES and math.prod(len(axis.cells) for axis in axes) <= MAX_CELLS,
            TOO_MANY,
        )
    need(len(set(used)) == len(used), "a feature is on an axis twice")
    others = model.others(used)
    cells = [
        Moments(
            ONE,
            model.mean,
            total(times * feature.whole.variance for feature, times in others.items()),
        )
    ]
    for one in axes:
        sides = one.cells.values()
        cells = [
            Moments(mass * p, mean + shift, variance + v)
            for mass, mean, variance in cells
            for p, shift, v in sides
        ]
    return axes, cells, others
