"""Pruning a tree that shares no splits: by its risk, or down to a budget of leaves.

Both need the mass and the moments of f in each of the tree's nodes. They are computed exactly from
the model, unless the argument `cells` gives estimates of them.
"""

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
    """Whether the tree is small enough to prune, which needs a copy of each shared split."""
    return tree.n_leaves <= 250_000 and tree.n_leaves * len(tree.features) <= 10**7


def best_subtree(question: Question, tree: Tree, cells: Walk | None = None) -> Tree:
    """The pruning with the least risk.

    A split gains what its node would cost as a leaf, less the costs of the split and of its two
    children as leaves. It is kept if it and the best splits below it gain something together.
    """
    if tree.n_leaves == 1:
        return tree
    # For each split: its children's shares of its mass, and the difference of their means.
    parents, children, shares, mean_difference, _ = cells or walk(question.model, tree)
    as_one_leaf = question.leaf_cost(parents.mass, parents.square, parents.variance)
    child_costs = question.leaf_cost(children.mass, children.square, children.variance)
    as_two_leaves = (shares * child_costs).sum(axis=0)
    split_cost = question.split_cost(parents.mass, shares, mean_difference, children.variance)
    gain = parents.mass * (as_one_leaf - as_two_leaves - split_cost)
    return pruned(tree, tree.profits(gain[np.argsort(parents.node)]) > 0)


def within_budget(question: Budget, tree: Tree, cells: Walk | None = None) -> Iterator[Tree]:
    """Two prunings with as many leaves as the budget allows, or the tree itself if it fits.

    The first is grown from the root, always by the split that removes the most bias. The second
    charges a price for each leaf. It takes the best pruning at the least price at which that fits
    the budget, and grows it in the same way.
    """
    if tree.n_leaves <= question.leaves:
        yield tree
        return
    parents, _, shares, mean_difference, _ = cells or walk(question.model, tree)
    gain = (parents.mass * shares[0] * shares[1] * mean_difference**2)[np.argsort(parents.node)]

    def kept_at(price: float) -> Array:
        """Which splits the best pruning keeps, if each leaf costs this price."""
        pays = tree.profits(gain - price) > 0
        return pays & tree.reached(pays)

    def filled_up(keep: Array) -> Tree:
        """The tree of the splits in `keep`, grown by the best others until it fills the budget."""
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
