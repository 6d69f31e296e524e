"""Rewriting a tree's splits: copying shared subtrees apart, and pruning."""

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.skeleton import LEAF, numbers
from rdbounds.trees.tree import Tree


def unshared(tree: Tree, *, absolute: bool = False) -> Tree:
    """The same partition, in which no split has two parents. It is built one depth at a time.

    With `absolute`, the thresholds that were fractions of a span become values of their features.
    """
    if tree.n_leaves == 1:
        return tree
    with_spans = sorted(tree.spans) if absolute else []
    axis_of = np.full(tree.n_features, -1)
    axis_of[with_spans] = np.arange(len(with_spans))

    # These are the old splits at the current depth, once for each path that leads to them.
    splits = np.zeros(1, dtype=int)
    # Each has a box, with its cell's interval in each of the features `with_spans`.
    boxes = np.array([tree.spans[j] for j in with_spans]).reshape(1, -1, 2)
    n_numbered = 1
    layers = []
    while splits.size:
        features = tree.feature[splits]
        cuts, child_boxes = _cut_boxes(boxes, axis_of[features], tree.threshold[splits])
        children = np.stack([tree.left[splits], tree.right[splits]])
        is_split = children != LEAF
        new_numbers = n_numbered + np.cumsum(is_split).reshape(is_split.shape) - 1
        left, right = np.where(is_split, new_numbers, LEAF)
        layers.append((features, cuts, left, right))
        splits = children[is_split]
        boxes = child_boxes[is_split]
        n_numbered += len(splits)
    columns = (np.concatenate(column) for column in zip(*layers, strict=True))
    return tree.with_splits(*columns, spans={} if absolute else tree.spans)


def _cut_boxes(boxes: Array, axes: Array, thresholds: Array) -> tuple[Array, Array]:
    """Cut each box along its axis, at the fraction that its threshold gives.

    A box has a low and a high end on each axis. Where the axis is −1, the threshold is the cut
    itself, and the box stays whole. The result is the cuts, and the left and the right boxes.
    """
    cut_boxes = np.flatnonzero(axes >= 0)
    axes = axes[cut_boxes]
    low, high = boxes[cut_boxes, axes].T
    cuts = thresholds.copy()
    cuts[cut_boxes] = low + thresholds[cut_boxes] * (high - low)
    sides = np.stack([boxes, boxes])
    left, right = sides
    left[cut_boxes, axes, 1] = cuts[cut_boxes]
    right[cut_boxes, axes, 0] = cuts[cut_boxes]
    return cuts, sides


def pruned(tree: Tree, keep: Array) -> Tree:
    """The tree in which each split that is not kept becomes a leaf."""
    kept, left, right = tree.cut_to(keep)
    number = numbers(kept)
    subsets = {int(number[i]): ranks for i, ranks in tree.subsets.items() if kept[i]}
    return tree.with_splits(tree.feature[kept], tree.threshold[kept], left, right, subsets=subsets)
