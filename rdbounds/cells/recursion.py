"""The best tree on a lattice, by recursion from its smallest cells up to the whole space.

A tree's risk is a sum over its leaves and splits, so the best subtree on a cell does not depend on
the tree above it. See "Exhaustive search" in docs/proofs/floors.md.

The *lattice*, which is called `space` here, numbers all the cells that trees can make, and cell 0
is the whole space. It has an *axis* for each feature or class of identical bits. A split is known
by its cell, its axis and its *way*, which numbers the cuts on that axis.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, Array, down
from rdbounds.cells.lattice import TOO_MANY, Lattice, Splits, lattice
from rdbounds.laws import Moments
from rdbounds.models import MAX_CELLS
from rdbounds.risk import Question
from rdbounds.trees import LEAF

#: The most splits, and the most ranks on one axis, that the recursion takes.
_MAX_MOVES = 12 * MAX_CELLS
_MAX_RANK = 4000
#: The most cells in a lattice on which the recursion is to be run many times.
MAX_REPEATED = 3**9


class Solution(NamedTuple):
    """The least risk, and a tree that has it. Each array has an entry or a column for a split."""

    risk: float
    axis: Array
    way: Array
    #: The number, on its axis, of the cell that is split.
    cell: Array
    #: For each of the two children, the number of a later split, or LEAF.
    children: Array


class _Best(NamedTuple):
    """For each cell, the least cost per unit of mass so far, and the split that gives it."""

    cost: Array
    #: LEAF where no split has beaten leaving the cell whole.
    axis: Array
    way: Array
    on_axis: Array
    children: Array


@lru_cache(maxsize=3)
def searchable(question: Question, idle: bool, sort: bool) -> Lattice | str:
    """The lattice for a question, or the reason why it cannot be searched.

    With `idle`, it includes the features that have no effect. With `sort`, it cuts unordered levels
    only in the order of their effects.
    """
    if not sort and all(family.shape.ordered for family in question.model.families()):
        # Sorting changes nothing here, so both options share one cached lattice.
        return searchable(question, idle, True)
    space = lattice(question, idle=idle, sort=sort)
    if isinstance(space, str):
        return space
    if space.moves > _MAX_MOVES or any(axis.rank.max() > _MAX_RANK for axis in space.axes):
        return TOO_MANY
    return space


def complete(question: Question) -> Lattice | str:
    """The lattice of all cells, or the reason why it cannot be searched.

    It includes the features with no effect, because a cut on one of them can lower the risk.
    """
    return searchable(question, True, False)


@lru_cache(maxsize=3)
def best_on(question: Question, space: Lattice) -> Solution:
    """The best tree whose nodes are permissible cells of this lattice."""
    cells = space.cells(question.model.mean)
    permissible = np.flatnonzero(cells.mass >= question.least_mass)
    leaves = cells.take(permissible)
    cost = np.full(space.size, np.inf)
    cost[permissible] = question.leaf_cost(leaves.mass, leaves.mean**2, leaves.variance)
    best = _Best(
        cost,
        axis=np.full(space.size, LEAF),
        way=np.zeros(space.size, dtype=int),
        on_axis=np.zeros(space.size, dtype=int),
        children=np.zeros((2, space.size), dtype=int),
    )

    groups = space.by_rank(permissible)
    tables = [axis.children() for axis in space.axes]
    for group in reversed(groups):
        for k, table in enumerate(tables):
            splits = space.splits(group, k, table)
            costs = _split_costs(question, space, cells, best.cost, k, table, splits)
            _keep_improvements(best, k, splits, costs)
    return _tree_from_root(best, groups)


def _split_costs(
    question: Question,
    space: Lattice,
    cells: Moments,
    best_cost: Array,
    k: int,
    table: Array,
    splits: Splits,
) -> Array:
    """What each split along axis k costs, together with the best subtrees on its children.

    `best_cost` has each cell's least cost so far, and `table` is the axis's `children()`. All costs
    are for a unit of the cell's mass.

    A split's own cost is never negative and is slow to compute. It is left out where the subtrees
    alone cost no less than the best that is known for the cell.
    """
    axis = space.axes[k]
    children_on_axis = table[:, splits.way, splits.on_axis]
    shares = axis.mass[children_on_axis] / axis.mass[splits.on_axis]
    total = (shares * best_cost[splits.children]).sum(axis=0)

    hopeful = np.flatnonzero(total < best_cost[splits.cell])
    children = splits.children[:, hopeful]
    gap = space.gap(axis, children_on_axis[:, hopeful], cells.mean[children])
    total[hopeful] += question.split_cost(
        cells.mass[splits.cell[hopeful]], shares[:, hopeful], gap, cells.variance[children]
    )
    return total


def _keep_improvements(best: _Best, k: int, splits: Splits, costs: Array) -> None:
    """Record each cell's cheapest split along axis k, if it gains more than rounding could."""
    hopeful = np.flatnonzero(costs < best.cost[splits.cell])
    to_beat = down(best.cost[splits.cell[hopeful]], margin=FEW_STEPS)
    better = hopeful[costs[hopeful] < to_beat]
    by_cell_then_cost = better[np.lexsort((costs[better], splits.cell[better]))]
    first_of_cell = np.diff(splits.cell[by_cell_then_cost], prepend=-1) != 0
    chosen = by_cell_then_cost[first_of_cell]

    cell = splits.cell[chosen]
    best.cost[cell] = costs[chosen]
    best.axis[cell] = k
    best.way[cell] = splits.way[chosen]
    best.on_axis[cell] = splits.on_axis[chosen]
    best.children[:, cell] = splits.children[:, chosen]


def _tree_from_root(best: _Best, groups: list[Array]) -> Solution:
    """Follow the best splits down from the whole space, and number those that are reached.

    `groups` holds the cells in an order that puts every parent before its children.
    """
    reached = np.zeros(len(best.cost), dtype=bool)
    reached[0] = True
    split_by_group = []
    for group in groups:
        split_here = group[reached[group] & (best.axis[group] != LEAF)]
        reached[best.children[:, split_here]] = True
        split_by_group.append(split_here)

    split = np.concatenate(split_by_group)
    number = np.full(len(best.cost), LEAF)
    number[split] = np.arange(len(split))
    children = number[best.children[:, split]]
    return Solution(
        float(best.cost[0]), best.axis[split], best.way[split], best.on_axis[split], children
    )
