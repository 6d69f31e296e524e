"""The best tree on a lattice, by recursion over its cells: those of finite features, or those of a grid."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.pruning import can_prune
from rdbounds.cells.classes import tree_on
from rdbounds.cells.lattice import Lattice, WidthAxis, lattice
from rdbounds.cells.recursion import (
    Solution,
    best_joint,
    best_on,
    complete,
    joint_lattice,
    searchable,
)
from rdbounds.risk import Question
from rdbounds.trees import Tree, unshared

#: Bins for each feature, finest first. They have many divisors, so that equal pieces lie on the grid.
_BINS = (360, 120, 60, 36, 24, 18, 12, 8, 6, 4)
_MAX_MOVES = 1_200_000


def on_levels(question: Question, floor: float) -> Iterator[Candidate]:
    """First the tree that cuts unordered levels in the order of their effects, which is simpler and seldom worse."""
    if isinstance(reason := searchable(question, False, True), str):
        raise Declined(reason)
    every = complete(question)
    space = next(
        s for idle in (True, False) if not isinstance(s := searchable(question, idle, True), str)
    )
    whole = not isinstance(every, str) and every
    best = bool(whole) and (
        space is whole or best_on(question, whole).risk >= best_on(question, space).risk
    )
    yield Candidate(best_tree(question, space), "best_tree" if best else "recursion", final=True)
    if not (best or isinstance(every, str)) and can_prune(tree := best_tree(question, every)):
        yield Candidate(with_subsets(question, unshared(tree)), "best_tree", final=True)


def on_grid(question: Question, floor: float) -> Iterator[Candidate]:
    """For a few features. Unlike a planned tree, it sees what empty leaves cost."""
    few = question.model.families() and (question.model.variances > 0).sum() <= 8
    for bins in _BINS if few else ():
        space = lattice(question, idle=False, sort=True, bins=bins)
        if not isinstance(space, str) and space.moves <= _MAX_MOVES:
            yield Candidate(best_tree(question, space), "grid")
            return


def on_joint_levels(question: Question, floor: float) -> Iterator[Candidate]:
    """For finite features that interact."""
    if isinstance(space := joint_lattice(question), str):
        raise Declined(space)
    tree = best_tree(question, space, best_joint(question, space))
    yield Candidate(with_subsets(question, unshared(tree)), "best_tree", final=True)


def best_tree(question: Question, space: Lattice, best: Solution | None = None) -> Tree:
    model, best = question.model, best or best_on(question, space)
    feature, threshold, spans = np.zeros(len(best.axis)), np.zeros(len(best.axis)), {}
    for k in np.unique(best.axis).tolist():
        axis, at = space.axes[k], best.axis == k
        feature[at], threshold[at] = axis.split(model, best.way[at], best.cell[at])
        if isinstance(axis, WidthAxis):
            spans[int(axis.members[0])] = axis.span
    return tree_on(model, feature, threshold, *best.children, spans=spans)


def with_subsets(question: Question, tree: Tree) -> Tree:
    """The tree in which each threshold on unordered levels is read as the set of levels that go left."""
    subsets = {}
    for j in (j for j in tree.features if not question.model.feature(j).ordered):
        feature = question.model.feature(j).in_cutting_order()
        mass = feature.bins(feature.levels or 0).moments.mass
        ranks = feature.quantile(np.cumsum(mass) - mass / 2).astype(int).tolist()
        for i in np.flatnonzero(tree.feature == j).tolist():
            subsets[i] = [rank for k, rank in enumerate(ranks) if int(tree.threshold[i]) >> k & 1]
    return tree.with_splits(tree.feature, tree.threshold, tree.left, tree.right, subsets=subsets)
