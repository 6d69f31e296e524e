"""The best tree on a lattice, by recursion from its smallest cells to the whole space."""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import FEW_STEPS, down
from rdbounds.cells.lattice import MAX_CELLS, Lattice
from rdbounds.risk.question import Question

_MAX_MOVES = 12 * MAX_CELLS
_MAX_DEPTH = 1000


class Solution(NamedTuple):
    """The least risk, and the splits of a tree that has it. A child is the number of a later split, or −1."""

    risk: float
    axis: Array
    way: Array
    cell: Array
    children: Array


def fits(space: Lattice) -> bool:
    moves = space.size * sum(axis.ways for axis in space.axes)
    return moves <= _MAX_MOVES and all(axis.rank.max() <= _MAX_DEPTH for axis in space.axes)


def solve(question: Question, space: Lattice) -> Solution:
    (mass, mean, variance), rank = space.cells(question.model.mean), space.over_cells("rank", np.add, 0)
    strides = [math.prod(len(axis.mass) for axis in space.axes[k + 1 :]) for k in range(len(space.axes))]
    allowed = np.flatnonzero(mass >= question.least_mass)
    allowed = allowed[np.argsort(rank[allowed], kind="stable")]
    levels = np.split(allowed, np.cumsum(np.bincount(rank[allowed]))[:-1])

    cost, tables = np.full(len(mass), np.inf), [axis.children() for axis in space.axes]
    cost[allowed] = question.leaf_cost(mass[allowed], mean[allowed] ** 2, variance[allowed])
    # For each cell: the axis, the way and the axis's own cell of its best split, and its two children.
    choice = np.full((5, len(mass)), -1)
    for level in reversed(levels):
        for k, (axis, stride, table) in enumerate(zip(space.axes, strides, tables, strict=True)):
            cell = level // stride % len(axis.mass)
            at, way = np.nonzero((table[:, :, cell] >= 0).all(axis=0).T)
            state, own = level[at], cell[at]
            halves = table[:, way, own]
            below, shares = state + (halves - own) * stride, axis.mass[halves] / axis.mass[own]
            total = (shares * cost[below]).sum(axis=0)
            # A split's own cost is never negative, and dear to work out.
            hope = np.flatnonzero(total < cost[state])
            gap = axis.shift[halves[1, hope]] - axis.shift[halves[0, hope]]
            total[hope] += question.split_cost(mass[state[hope]], shares[:, hope], gap, variance[below[:, hope]])
            better = hope[total[hope] < down(cost[state[hope]], margin=FEW_STEPS)]
            better = better[np.lexsort((total[better], state[better]))]
            better = better[np.diff(state[better], prepend=-1) != 0]
            cost[state[better]], choice[0, state[better]] = total[better], k
            choice[1:, state[better]] = way[better], own[better], *below[:, better]

    reached = np.arange(len(mass)) == 0
    for level in levels:
        reached[choice[3:, level[reached[level] & (choice[0, level] >= 0)]]] = True
    splits = allowed[reached[allowed] & (choice[0, allowed] >= 0)]
    number = np.full(len(mass), -1)
    number[splits] = np.arange(len(splits))
    which, way, cell = choice[:3, splits]
    return Solution(float(cost[0]), which, way, cell, number[choice[3:, splits]])
