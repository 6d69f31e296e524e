"""Pruning a tree by its exact risk."""

import numpy as np

from rdbounds.risk.question import Question
from rdbounds.risk.walk import walk
from rdbounds.trees.reshape import pruned
from rdbounds.trees.tree import Tree


def best_subtree(question: Question, tree: Tree) -> Tree:
    """The best subtree of a tree without shared splits, by exact risk."""
    if tree.n_leaves == 1:
        return tree
    parents, children, shares, gap, _ = walk(question.model, tree)
    row = np.argsort(parents.node)
    stop = question.leaf_cost(parents.mass, parents.square, parents.variance)[row]
    as_leaves = question.leaf_cost(children.mass, children.square, children.variance)[:, row]
    cost = question.split_cost(parents.mass, shares, gap, children.variance)[row]
    keep = np.zeros(len(row), dtype=bool)
    for layer in reversed(tree.layers):
        below = children.node[:, row[layer]]
        total = cost[layer] + (shares[:, row[layer]] * np.where(below < 0, as_leaves[:, layer], cost[below])).sum(
            axis=0
        )
        keep[layer], cost[layer] = total < stop[layer], np.minimum(total, stop[layer])
    return pruned(tree, keep)
