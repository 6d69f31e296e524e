"""The best tree on a lattice, by recursion from its smallest cells to the whole space."""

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
    mass, mean, variance = space.cells(question.model.mean)
    allowed, cost = np.flatnonzero(mass >= question.least_mass), np.full(len(mass), np.inf)
    cost[allowed] = question.leaf_cost(mass[allowed], mean[allowed] ** 2, variance[allowed])
    # For each cell: the axis, the way and the axis's own cell of its best split, and its two children.
    choice, levels, tables = np.full((5, len(mass)), -1), space.by_rank(allowed), [a.children() for a in space.axes]
    for level in reversed(levels):
        for k, axis in enumerate(space.axes):
            state, way, own, below = space.splits(level, k, tables[k])
            halves = tables[k][:, way, own]
            shares = axis.mass[halves] / axis.mass[own]
            total = (shares * cost[below]).sum(axis=0)
            # A split's own cost is never negative, and dear to work out.
            hope = np.flatnonzero(total < cost[state])
            gap = space.gap(axis, halves[:, hope], mean[below[:, hope]])
            total[hope] += question.split_cost(mass[state[hope]], shares[:, hope], gap, variance[below[:, hope]])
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
