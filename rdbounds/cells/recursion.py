"""The best tree on a lattice, by recursion from its smallest cells to the whole space."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, Array, down
from rdbounds.cells.lattice import MAX_CELLS, TOO_MANY, Lattice, lattice
from rdbounds.risk.question import Question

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
    if isinstance(space, str) or (space.moves <= _MAX_MOVES and all(a.rank.max() <= _MAX_DEPTH for a in space.axes)):
        return space
    return TOO_MANY


def complete(question: Question) -> Lattice | str:
    """The lattice of all cells. Features with no effect are in it, since a cut on one can lower the risk."""
    return searchable(question, True, False)


@lru_cache(maxsize=3)
def best_on(question: Question, space: Lattice) -> Solution:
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
            gap = axis.gap(halves[:, hope])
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
