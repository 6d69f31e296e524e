"""Every tree on a tiny data set, by brute force."""

from functools import cache
from itertools import product

import numpy as np


def all_trees(X, min_count=1):
    """A leaf is a frozenset of rows; a split is (feature, left, right)."""

    @cache
    def grow(rows):
        trees = [rows]
        for j in range(X.shape[1]):
            for value in sorted({X[i, j] for i in rows})[:-1]:
                left = frozenset(i for i in rows if X[i, j] <= value)
                if min(len(left), len(rows - left)) >= min_count:
                    trees += product([j], grow(left), grow(rows - left))
        return trees

    return grow(frozenset(range(len(X))))


def leaves_of(tree):
    return [tree] if isinstance(tree, frozenset) else leaves_of(tree[1]) + leaves_of(tree[2])


def features_of(tree):
    if isinstance(tree, frozenset):
        return set()
    feature, left, right = tree
    return {feature} | features_of(left) | features_of(right)


def nested(tree, X, node=0, rows=None):
    """An rdbounds Tree in the form above."""
    rows = np.arange(len(X)) if rows is None else rows
    if node == -1 or tree.n_leaves == 1:
        return frozenset(rows.tolist())
    j = int(tree.feature[node])
    left = X[rows, j] <= tree.threshold[node]
    return (
        j,
        nested(tree, X, tree.left[node], rows[left]),
        nested(tree, X, tree.right[node], rows[~left]),
    )
