"""The subtree that gains most for each number of splits, by dynamic programming from the leaves."""

from collections.abc import Sequence

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.skeleton import Skeleton


def best_subtrees(tree: Skeleton, gains: Array, sizes: Sequence[int]) -> list[Array]:
    """For each size, which nodes are splits in the best subtree of at most that many leaves.

    Node i's split gains `gains[i]`. Of subtrees that gain the same, the smallest is taken.
    """
    most = max(sizes)
    # With k splits at and under node i, the most gain is best[i][k], and its left child then has
    # on_left[i][k] of them.
    best: dict[int, Array] = {}
    on_left: dict[int, Array] = {}
    no_split = np.zeros(1)
    for layer in reversed(tree.layers):
        for node in layer.tolist():
            left = best.pop(tree.left[node], no_split)
            right = best.pop(tree.right[node], no_split)
            table = _combinations(gains[node], left, right)[:, :most]
            best[node] = table.max(axis=0)
            on_left[node] = table.argmax(axis=0)
    at_root = best.get(0, no_split)
    return [_traced(tree, on_left, int(at_root[:size].argmax())) for size in sizes]


def _combinations(gain: float, left: Array, right: Array) -> Array:
    """A node's total gain, with a row for each number of splits under its left child.

    There is a column for each number of splits in all, with the node's own, which gains `gain`.
    `left[k]` and `right[k]` are what its children gain with k splits. What cannot occur gains −∞.
    """
    table = np.full((len(left), len(left) + len(right)), -np.inf)
    left_splits = np.arange(len(left))[:, None]
    table[left_splits, 1 + left_splits + np.arange(len(right))] = gain + left[:, None] + right
    table[0, 0] = 0
    return table


def _traced(tree: Skeleton, on_left: dict[int, Array], splits: int) -> Array:
    """Which nodes are splits, when this many are shared out from the root as `on_left` says."""
    is_split = np.zeros(len(tree.left), dtype=bool)
    waiting = [(0, splits)]
    while waiting:
        node, count = waiting.pop()
        if count:
            is_split[node] = True
            left_count = on_left[node][count]
            waiting.append((tree.left[node], left_count))
            waiting.append((tree.right[node], count - 1 - left_count))
    return is_split
