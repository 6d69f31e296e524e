"""The best tree on a lattice, by recursion from its smallest cells to the whole space.

Where finite features interact, it is found for a number of leaves too.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, Array, down, up
from rdbounds._core.rounding import UNDERFLOW
from rdbounds.cells.lattice import MAX_CELLS, TOO_MANY, Axis, Lattice, RunAxis, SubsetAxis, lattice
from rdbounds.laws import Moments
from rdbounds.models import InteractionModel
from rdbounds.risk import UNRELATED, Budget, Question, listed

_MAX_MOVES = 12 * MAX_CELLS
_MAX_DEPTH = 4000
#: The largest lattice on which the recursion is run again and again.
MAX_REPEATED = 3**9


class Solution(NamedTuple):
    """The least risk, and the splits of a tree that has it. A child is the number of a later split, or −1."""

    risk: float
    axis: Array
    way: Array
    cell: Array
    children: Array


@lru_cache(maxsize=3)
def searchable(question: Question, idle: bool, sort: bool) -> Lattice | str:
    """The lattice, or why the recursion cannot take it."""
    if not sort and all(family.shape.ordered for family in question.model.families()):
        return searchable(question, idle, True)
    space = lattice(question, idle=idle, sort=sort)
    if isinstance(space, str) or (
        space.moves <= _MAX_MOVES and all(a.rank.max() <= _MAX_DEPTH for a in space.axes)
    ):
        return space
    return TOO_MANY


def complete(question: Question) -> Lattice | str:
    """The lattice of all cells. Features with no effect are in it, since a cut on one can lower the risk."""
    return searchable(question, True, False)


@lru_cache(maxsize=3)
def best_on(question: Question, space: Lattice) -> Solution:
    mass, mean, variance = space.cells(question.model.mean)
    allowed, cost = np.flatnonzero(mass >= question.least_mass), np.full(len(mass), np.inf)
    cost[allowed] = question.leaf_cost(mass[allowed], mean[allowed] ** 2, variance[allowed])
    # For each cell: the axis, the way and the axis's own cell of its best split, and its two children.
    choice, levels, tables = (
        np.full((5, len(mass)), -1),
        space.by_rank(allowed),
        [a.children() for a in space.axes],
    )
    for level in reversed(levels):
        for k, axis in enumerate(space.axes):
            state, way, own, below = space.splits(level, k, tables[k])
            halves = tables[k][:, way, own]
            shares = axis.mass[halves] / axis.mass[own]
            total = (shares * cost[below]).sum(axis=0)
            # A split's own cost is never negative, and dear to work out.
            hope = np.flatnonzero(total < cost[state])
            gap = space.gap(axis, halves[:, hope], mean[below[:, hope]])
            total[hope] += question.split_cost(
                mass[state[hope]], shares[:, hope], gap, variance[below[:, hope]]
            )
            better = hope[total[hope] < down(cost[state[hope]], margin=FEW_STEPS)]
            better = better[np.lexsort((total[better], state[better]))]
            better = better[np.diff(state[better], prepend=-1) != 0]
            cost[state[better]], choice[0, state[better]] = total[better], k
            choice[1:, state[better]] = way[better], own[better], *below[:, better]

    reached = np.arange(len(mass)) == 0
    for level in levels:
        reached[choice[3:, level[reached[level] & (choice[0, level] >= 0)]]] = True
    splits = np.concatenate([level[reached[level] & (choice[0, level] >= 0)] for level in levels])
    number = np.full(len(mass), -1)
    number[splits] = np.arange(len(splits))
    which, way, cell = choice[:3, splits]
    return Solution(float(cost[0]), which, way, cell, number[choice[3:, splits]])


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
        return Moments(
            self.over_cells("mass", np.multiply, 1.0), mean + shift.ravel(), variance.ravel()
        )

    def gap(self, axis: Axis, halves: Array, means: Array) -> Array:
        return means[1] - means[0]


@lru_cache(maxsize=2)
def _lattice(model: InteractionModel, features: tuple[int, ...]) -> JointLattice:
    parts = [model.feature(j).in_cutting_order() for j in features]
    axes: list[Axis] = [
        (RunAxis if model.feature(j).ordered else SubsetAxis)(j, part, part.levels or 0, UNDERFLOW)
        for j, part in zip(features, parts, strict=True)
    ]
    return JointLattice(
        axes, 0.0, listed(model, features).f.reshape([axis.points for axis in axes])
    )


def joint_lattice(question: Question) -> JointLattice | str:
    """The lattice, or why there is none. It has the features with no effect if they fit and a cut on one can pay."""
    model = question.model
    if (
        not isinstance(model, InteractionModel)
        or not model.terms
        or not model.few_cells(model.active)
    ):
        return UNRELATED
    leaves = question.leaves if isinstance(question, Budget) else 0
    space = _lattice(
        model,
        tuple(range(model.d) if not leaves and model.few_cells(range(model.d)) else model.active),
    )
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
            options += zip(
                total.min(axis=0),
                [k] * len(way),
                way,
                own,
                *below,
                total.argmin(axis=0) + 1,
                strict=True,
            )
        _, *split, first, second, leaves = min(options)
        number = len(found)
        found.append(split)
        split += [build(first, leaves), build(second, i + 1 - leaves)]
        return number

    build(0, question.leaves)
    axis, way, cell, *children = np.array(found, dtype=int).reshape(-1, 5).T
    return Solution(float(errors[-1, 0]), axis, way, cell, np.array(children))
