"""Rewriting a tree's splits: copying shared subtrees apart, and dropping splits that nothing reaches."""

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.skeleton import LEAF
from rdbounds.trees.tree import Tree


def unshared(tree: Tree, *, absolute: bool = False) -> Tree:
    """The same partition with one split per branching. With `absolute`, no threshold is a fraction of a span."""
    if tree.n_leaves == 1:
        return tree
    spanned = sorted(tree.spans) if absolute else []
    column = np.full(tree.n_features, -1)
    column[spanned] = np.arange(len(spanned))
    node, count, layers = np.zeros(1, dtype=int), 1, []
    box = np.array([tree.spans[j] for j in spanned]).reshape(1, -1, 2)
    while node.size:
        cut, k = tree.threshold[node], column[tree.feature[node]]
        at = np.flatnonzero(k >= 0)
        low, high = box[at, k[at]].T
        cut[at] = low + cut[at] * (high - low)
        box = np.stack([box, box])
        box[0, at, k[at], 1] = box[1, at, k[at], 0] = cut[at]
        children = np.stack([tree.left[node], tree.right[node]])
        inner = children != LEAF
        left, right = np.where(inner, count + np.cumsum(inner).reshape(inner.shape) - 1, LEAF)
        layers.append((tree.feature[node], cut, left, right))
        node, box, count = children[inner], box[inner], count + int(inner.sum())
    splits = (np.concatenate(field) for field in zip(*layers, strict=True))
    return tree.with_splits(*splits, spans={} if absolute else tree.spans)


def pruned(tree: Tree, keep: Array) -> Tree:
    """The tree in which each split that is not kept becomes a leaf."""
    kept, left, right = tree.cut_to(keep)
    return tree.with_splits(tree.feature[kept], tree.threshold[kept], left, right)
