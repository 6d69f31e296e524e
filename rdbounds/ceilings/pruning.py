"""Pruning a tree that shares no splits: by its risk, or down to a budget of leaves."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from rdbounds._core import Array
from rdbounds.risk import Budget, Question
from rdbounds.risk.walk import Walk, walk
from rdbounds.trees import Tree, pruned

_BISECTIONS = 20


def can_prune(tree: Tree) -> bool:
    """Whether the tree is small enough to write out split by split."""
    return tree.n_leaves <= 250_000 and tree.n_leaves * len(tree.features) <= 10**7


def best_subtree(question: Question, tree: Tree, cells: Walk | None = None) -> Tree:
    """The pruning with the least risk. That is exact, unless estimated `cells` are given."""
    if tree.n_leaves == 1:
        return tree
    parents, children, shares, gap, _ = cells or walk(question.model, tree)
    as_one_leaf = question.leaf_cost(parents.mass, parents.square, parents.variance)
    child_costs = question.leaf_cost(children.mass, children.square, children.variance)
    as_two_leaves = (shares * child_costs).sum(axis=0)
    split_cost = question.split_cost(parents.mass, shares, gap, children.variance)
    gain = parents.mass * (as_one_leaf - as_two_leaves - split_cost)
    return pruned(tree, tree.profits(gain[np.argsort(parents.node)]) > 0)


def within_budget(question: Budget, tree: Tree, cells: Walk | None = None) -> Iterator[Tree]:
    """Prunings that use up the budget.

    One is grown from the root, always by the split that gains most. The other is the best pruning
    at the least price for a leaf at which that fits, filled up in the same way.
    """
    if tree.n_leaves <= question.leaves:
        yield tree
        return
    parents, _, shares, gap, _ = cells or walk(question.model, tree)
    gain = (parents.mass * shares[0] * shares[1] * gap**2)[np.argsort(parents.node)]

    def kept_at(price: float) -> Array:
        pays = tree.profits(gain - price) > 0
        return pays & tree.reached(pays)

    def filled_up(keep: Array) -> Tree:
        spare = question.leaves - 1 - keep.sum()
        keep[list(islice(tree.best_first(gain, keep), spare))] = True
        return pruned(tree, keep)

    yield filled_up(np.zeros(len(gain), dtype=bool))

    too_cheap = max(gain.min(), 1e-30 * gain.max())
    dear_enough = gain.max()
    for _ in range(_BISECTIONS):
        price = math.sqrt(too_cheap) * math.sqrt(dear_enough)
        if kept_at(price).sum() >= question.leaves:
            too_cheap = price
        else:
            dear_enough = price
    yield filled_up(kept_at(dear_enough))
