"""A real honest tree for a fitted function, scored on rows that it has not seen."""

import numpy as np

from rdbounds._core import Array
from rdbounds.learners.cart import Cart
from rdbounds.risk.question import Question


def excess_on_rows(tree: Cart, question: Question, X: Array, values: Array) -> Array:
    """Row by row, the excess risk of the best pruning of a tree grown on f's noise-free values.

    The cost of averaging n noisy samples is exact for the growing rows. The bias is taken on X, where f has `values`.
    """
    mass, variance = tree.count / tree.count[0], np.maximum(tree.error / tree.count, 0)
    splits = np.flatnonzero(tree.left >= 0)
    children = np.array([tree.left[splits], tree.right[splits]])
    gap, as_split = tree.mean[children[0]] - tree.mean[children[1]], np.zeros(len(mass))
    as_split[splits] = question.split_cost(mass[splits], mass[children] / mass[splits], gap, variance[children])
    as_leaf = question.leaf_cost(mass, tree.mean**2, variance)
    kept, risk = tree.cheapest(np.arange(len(mass)), mass * as_leaf, mass * as_split)
    leaves = np.unique(kept[tree.left < 0])
    return (tree.predict(tree.mean[kept], X) - values) ** 2 + max(risk - mass[leaves] @ variance[leaves], 0)
