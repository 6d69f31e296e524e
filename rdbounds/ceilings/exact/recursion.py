"""The best tree on finite features, by recursion over all cells."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.pruning import can_prune
from rdbounds.cells.classes import tree_on
from rdbounds.cells.lattice import Lattice, WidthAxis
from rdbounds.cells.recursion import Solution, best_on, complete, searchable
from rdbounds.risk.question import Question
from rdbounds.trees.reshape import unshared
from rdbounds.trees.tree import Tree


def declines(question: Question) -> str | None:
    space = searchable(question, False, True)
    return space if isinstance(space, str) else None


def search(question: Question, floor: float) -> Iterator[Candidate]:
    """First the tree that cuts unordered levels in the order of their effects, which is simpler and seldom worse."""
    every = complete(question)
    space = next(s for idle in (True, False) if not isinstance(s := searchable(question, idle, True), str))
    whole = not isinstance(every, str) and every
    best = bool(whole) and (space is whole or best_on(question, whole).risk >= best_on(question, space).risk)
    yield Candidate(best_tree(question, space), "best_tree" if best else "recursion", final=True)
    if not (best or isinstance(every, str)) and can_prune(tree := best_tree(question, every)):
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
