"""The best tree on a lattice of cells: those of finite features, or those of a grid.

The recursions themselves are in `rdbounds.cells`, since the floors use them too. A *move* is one
way to split one cell, so a lattice's number of moves measures the work of searching it. Where a
lattice cannot be searched, the function that would make it gives the reason as a string.
"""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.pruning import can_prune
from rdbounds.cells.axes import WidthAxis
from rdbounds.cells.classes import tree_on
from rdbounds.cells.joint import best_joint, joint_lattice
from rdbounds.cells.lattice import Lattice, lattice
from rdbounds.cells.recursion import Solution, best_on, complete, searchable
from rdbounds.risk import Question
from rdbounds.trees import Tree, unshared

#: Bins for each feature, finest first. They have many divisors, so equal pieces lie on the grid.
_BINS = (360, 120, 60, 36, 24, 18, 12, 8, 6, 4)
_MAX_MOVES = 1_200_000
_MAX_GRID_FEATURES = 8


def on_levels(question: Question, floor: float) -> Iterator[Candidate]:
    """The best tree on finite features.

    First comes the tree that cuts unordered levels in the order of their effects, which is simpler
    and seldom worse. If a tree that groups them freely is better, it follows.
    """
    in_order = searchable(question, idle=False, sort=True)
    if isinstance(in_order, str):
        raise Declined(in_order)
    with_idle_features = searchable(question, idle=True, sort=True)
    if not isinstance(with_idle_features, str):
        in_order = with_idle_features
    simple_tree = _tree_of(question, in_order, best_on(question, in_order))

    every_cell = complete(question)
    if isinstance(every_cell, str):
        yield Candidate(simple_tree, "recursion", final=True)
        return
    best = best_on(question, every_cell)
    if best.risk >= best_on(question, in_order).risk:
        yield Candidate(simple_tree, "best_tree", final=True)
        return
    yield Candidate(simple_tree, "recursion", final=True)
    tree = _tree_of(question, every_cell, best)
    if can_prune(tree):
        yield Candidate(_with_subsets(question, unshared(tree)), "best_tree", final=True)


def on_grid(question: Question, floor: float) -> Iterator[Candidate]:
    """The best tree that cuts only on a grid, which is the finest that can be afforded.

    Unlike the search for planned trees, this one counts the exact cost of empty leaves.
    """
    model = question.model
    if not model.families() or (model.variances > 0).sum() > _MAX_GRID_FEATURES:
        return
    for bins in _BINS:
        space = lattice(question, idle=False, sort=True, bins=bins)
        if not isinstance(space, str) and space.moves <= _MAX_MOVES:
            yield Candidate(_tree_of(question, space, best_on(question, space)), "grid")
            return


def on_joint_levels(question: Question, floor: float) -> Iterator[Candidate]:
    """The best tree on finite features that interact."""
    space = joint_lattice(question)
    if isinstance(space, str):
        raise Declined(space)
    tree = _tree_of(question, space, best_joint(question, space))
    yield Candidate(_with_subsets(question, unshared(tree)), "best_tree", final=True)


def _tree_of(question: Question, space: Lattice, solution: Solution) -> Tree:
    """The tree that a recursion found.

    The `solution` gives each split as an axis, the cell on that axis, and the number of the `way`
    in which that cell is cut. The axis turns those into a feature and a threshold.
    """
    feature = np.zeros(len(solution.axis))
    threshold = np.zeros(len(solution.axis))
    spans = {}
    for k in np.unique(solution.axis).tolist():
        axis = space.axes[k]
        own = solution.axis == k
        feature[own], threshold[own] = axis.split(
            question.model, solution.way[own], solution.cell[own]
        )
        if isinstance(axis, WidthAxis):
            spans[int(axis.members[0])] = axis.span
    return tree_on(question.model, feature, threshold, *solution.children, spans=spans)


def _with_subsets(question: Question, tree: Tree) -> Tree:
    """The tree with a subset of levels at each split on unordered levels.

    The recursion leaves such a subset in the threshold, as a bit mask of the levels that go left.
    """
    subsets = {}
    for j in tree.features:
        if question.model.feature(j).ordered:
            continue
        feature = question.model.feature(j).in_cutting_order()
        mass = feature.bins(feature.levels or 0).moments.mass
        # The quantile in the middle of a level's mass is that level's rank.
        ranks = feature.quantile(np.cumsum(mass) - mass / 2).astype(int).tolist()
        for split in np.flatnonzero(tree.feature == j).tolist():
            mask = int(tree.threshold[split])
            subsets[split] = [rank for bit, rank in enumerate(ranks) if mask >> bit & 1]
    return tree.with_splits(tree.feature, tree.threshold, tree.left, tree.right, subsets=subsets)
