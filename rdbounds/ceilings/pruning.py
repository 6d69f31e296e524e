"""Pruning a tree by its exact risk, or down to a budget of leaves."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from rdbounds._core import Array
from rdbounds.risk import Budget, Question
from rdbounds.risk.walk import Walk, walk
from rdbounds.trees import Tree, pruned


def can_prune(tree: Tree) -> bool:
    """Whether the tree is small enough to write out split by split."""
    return tree.n_leaves <= 250_000 and tree.n_leaves * len(tree.features) <= 10**7


def best_subtree(question: Question, tree: Tree, cells: Walk | None = None) -> Tree:
    """The best subtree of a tree without shared splits, by exact risk unless its `cells` are given."""
    if tree.n_leaves == 1:
        return tree
    parents, children, shares, gap, _ = cells or walk(question.model, tree)
    stop = question.leaf_cost(parents.mass, parents.square, parents.variance)
    as_leaves = (
        shares * question.leaf_cost(children.mass, children.square, children.variance)
    ).sum(axis=0)
    gain = parents.mass * (
        stop - as_leaves - question.split_cost(parents.mass, shares, gap, children.variance)
    )
    return pruned(tree, tree.profits(gain[np.argsort(parents.node)]) > 0)


def within_budget(question: Budget, tree: Tree, cells: Walk | None = None) -> Iterator[Tree]:
    """Subtrees that use up the budget: the one grown best split first, and one pruned by a price and then filled up."""
    if tree.n_leaves <= question.leaves:
        yield tree
        return
    parents, _, shares, gap, _ = cells or walk(question.model, tree)
    gain = (parents.mass * shares[0] * shares[1] * gap**2)[np.argsort(parents.node)]

    def worth(price: float) -> Array:
        keep = tree.profits(gain - price) > 0
        return keep & tree.reached(keep)

    def filled(keep: Array) -> Tree:
        keep[list(islice(tree.best_first(gain, keep), question.leaves - 1 - keep.sum()))] = True
        return pruned(tree, keep)

    yield filled(np.zeros(len(gain), dtype=bool))
    low, high = max(gain.min(), 1e-30 * gain.max()), gain.max()
    for _ in range(20):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if worth(middle).sum() >= question.leaves else (low, middle)
    yield filled(worth(high))
