"""Pruning a tree by its exact risk, or down to a budget of leaves."""

import heapq
import math
from collections.abc import Iterator

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import Question
from rdbounds.risk.walk import Walk, walk
from rdbounds.trees.reshape import pruned
from rdbounds.trees.tree import LEAF, Tree


def can_prune(tree: Tree) -> bool:
    """Whether the tree is small enough to write out split by split."""
    return tree.n_leaves <= 250_000 and tree.n_leaves * len(tree.features) <= 10**7


def best_subtree(question: Question, tree: Tree, cells: Walk | None = None) -> Tree:
    """The best subtree of a tree without shared splits, by exact risk unless its `cells` are given."""
    if tree.n_leaves == 1:
        return tree
    parents, children, shares, gap, _ = cells or walk(question.model, tree)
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


def within_budget(question: Budget, tree: Tree, cells: Walk | None = None) -> Iterator[Tree]:
    """Subtrees that use up the budget: the one grown best split first, and one pruned by a price and then filled up."""
    if tree.n_leaves <= question.leaves:
        yield tree
        return
    parents, _, shares, gap, _ = cells or walk(question.model, tree)
    gain = (parents.mass * shares[0] * shares[1] * gap**2)[np.argsort(parents.node)]

    def reached(wanted: Array) -> Array:
        kept = np.append(wanted, False)
        for layer in tree.layers:
            kept[tree.left[layer]] &= kept[layer]
            kept[tree.right[layer]] &= kept[layer]
        return kept[:-1]

    def worth(price: float) -> Array:
        profit = np.zeros(len(gain) + 1)
        for layer in reversed(tree.layers):
            profit[layer] = np.maximum(gain[layer] - price + profit[tree.left[layer]] + profit[tree.right[layer]], 0)
        return reached(profit[:-1] > 0)

    def filled(keep: Array) -> Tree:
        below = np.concatenate([[0], tree.left[keep], tree.right[keep]])
        waiting = sorted((-gain[i], i) for i in below[(below >= 0) & ~keep[below]].tolist())
        for _ in range(question.leaves - 1 - int(keep.sum())):
            i = heapq.heappop(waiting)[1]
            keep[i] = True
            for child in {int(tree.left[i]), int(tree.right[i])} - {LEAF}:
                heapq.heappush(waiting, (-gain[child], child))
        return pruned(tree, keep)

    yield filled(np.zeros(len(gain), dtype=bool))
    low, high = max(gain.min(), 1e-30 * gain.max()), gain.max()
    for _ in range(20):
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if worth(middle).sum() >= question.leaves else (low, middle)
    yield filled(worth(high))
