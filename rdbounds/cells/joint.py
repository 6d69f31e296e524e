"""The best tree on finite features that interact, for n samples and for a number of leaves."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import FEW_STEPS, UNDERFLOW, up
from rdbounds.cells.lattice import TOO_MANY, Axis, Lattice, RunAxis, SubsetAxis
from rdbounds.cells.recursion import Solution, best_on
from rdbounds.laws.moments import Moments
from rdbounds.models.interacting import InteractionModel
from rdbounds.risk.question import UNRELATED, Budget, Question
from rdbounds.risk.sampled_cells import listed

#: The most that the lattice's moves times the square of a number of leaves may be.
_MAX_WORK = 7e9


@dataclass(frozen=True, eq=False)
class JointLattice(Lattice):
    #: f less its mean at every point, with one dimension for each axis.
    values: Array

    def cells(self, mean: float) -> Moments:
        shift, variance = self.values, np.zeros(self.values.shape)
        for law in (axis.law() for axis in self.axes):
            pooled, variance = np.tensordot(shift, law, (0, 1)), np.tensordot(variance, law, (0, 1))
            for values, chance in zip(shift, law.T, strict=True):
                variance += chance * (values[..., None] - pooled) ** 2
            shift = pooled
        return Moments(self.over_cells("mass", np.multiply, 1.0), mean + shift.ravel(), variance.ravel())

    def gap(self, axis: Axis, halves: Array, means: Array) -> Array:
        return means[1] - means[0]


@lru_cache(maxsize=2)
def _lattice(model: InteractionModel, features: tuple[int, ...]) -> JointLattice:
    parts = [model.feature(j).in_cutting_order() for j in features]
    axes: list[Axis] = [
        (RunAxis if model.feature(j).ordered else SubsetAxis)(j, part, part.levels or 0, UNDERFLOW)
        for j, part in zip(features, parts, strict=True)
    ]
    return JointLattice(axes, 0.0, listed(model, features).f.reshape([axis.points for axis in axes]))


def joint_lattice(question: Question) -> JointLattice | str:
    """The lattice, or why there is none. It has the features with no effect if they fit and a cut on one can pay."""
    model = question.model
    if not isinstance(model, InteractionModel) or not model.terms or not model.few_cells(model.active):
        return UNRELATED
    leaves = question.leaves if isinstance(question, Budget) else 0
    space = _lattice(model, tuple(range(model.d) if not leaves and model.few_cells(range(model.d)) else model.active))
    return TOO_MANY if leaves < space.values.size and space.moves * leaves**2 > _MAX_WORK else space


@lru_cache(maxsize=2)
def best_joint(question: Question, space: JointLattice) -> Solution:
    if not isinstance(question, Budget) or question.leaves >= space.values.size:
        return best_on(question, space)
    (mass, _, variance), tables = space.cells(0.0), [axis.children() for axis in space.axes]
    # Entry [i, cell] is the cell's least error with up to i + 1 leaves.
    errors, found = np.tile(mass * variance, (question.leaves, 1)), list[list[int]]()
    for level in reversed(space.by_rank(np.arange(len(mass)))):
        for k, table in enumerate(tables):
            cells, _, _, below = space.splits(level, k, table)
            left, right = errors[:-1, below[0]], errors[:-1, below[1]]
            for i in range(len(left)):
                np.minimum.at(errors[i + 1], cells, (left[: i + 1] + right[i::-1]).min(axis=0))

    def build(cell: int, most: int) -> int:
        """The number of the cell's best split with up to this many leaves, or −1 if it needs none."""
        least = up(errors[most - 1, cell]) + FEW_STEPS**2 * errors[0, cell]
        if not (i := int(np.argmax(errors[:, cell] <= least))):
            return -1
        options: list[tuple[Any, ...]] = []
        for k, table in enumerate(tables):
            _, way, own, below = space.splits(np.array([cell]), k, table)
            total = errors[:i, below[0]] + errors[i - 1 :: -1, below[1]]
            options += zip(total.min(axis=0), [k] * len(way), way, own, *below, total.argmin(axis=0) + 1, strict=True)
        _, *split, first, second, leaves = min(options)
        number = len(found)
        found.append(split)
        split += [build(first, leaves), build(second, i + 1 - leaves)]
        return number

    build(0, question.leaves)
    axis, way, cell, *children = np.array(found, dtype=int).reshape(-1, 5).T
    return Solution(float(errors[-1, 0]), axis, way, cell, np.array(children))
