"""The search on binned rows: parities, which empty its deeper nodes, and limits on depth."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from rdbounds.learners.cart import Cart
from rdbounds.trees.search import Search


def depth(tree):
    return len(tree.layers)


@pytest.mark.parametrize(("seed", "weighted"), [(29, False), (51, False), (79, False), (7, True)])
def test_new_splits_that_empty_a_whole_level_do_not_stop_the_search(seed, weighted):
    rng = np.random.default_rng(seed)
    bins = rng.integers(2, size=(200, 6))
    y = bins[:, :3].sum(axis=1) % 2 + rng.normal(0, 0.1, 200)
    weights = rng.uniform(0.5, 1.5, 200) if weighted else None
    search = Search(bins, y, np.arange(6) < seed % 3, weights=weights, min_leaf=3)
    leaves = 4 + seed % 9
    sizes = np.unique(search.best(leaves, tries=2).descend(bins), return_counts=True)[1]
    assert len(sizes) <= leaves
    assert sizes.min() >= 3


def least_error(values, most_depth):
    """The least squared error of any tree of this depth on a grid of values."""

    @cache
    def best(box, room):
        cells = values[tuple(slice(*side) for side in box)]
        errors = [cells.var() * cells.size]
        for j, (low, high) in enumerate(box if room else ()):
            for cut in range(low + 1, high):
                halves = [(*box[:j], side, *box[j + 1 :]) for side in ((low, cut), (cut, high))]
                errors.append(sum(best(half, room - 1) for half in halves))
        return min(errors)

    return best(tuple((0, size) for size in values.shape), most_depth)


@pytest.mark.parametrize("seed", range(4))
def test_looking_ahead_finds_the_best_tree_of_depth_two(seed):
    bins = np.array(list(product(range(5), range(4), range(3))))
    y = np.random.default_rng(seed).normal(size=60)
    search = Search(bins, y, np.zeros(3, dtype=bool), max_depth=2)
    tree = search.best(32, tries=12)
    assert depth(tree) == 2
    assert search.error(tree) == pytest.approx(least_error(y.reshape(5, 4, 3), 2))


@pytest.mark.parametrize("most", [0, 1, 3])
def test_every_method_keeps_to_the_depth(most):
    rng = np.random.default_rng(0)
    bins = rng.integers(16, size=(600, 3))
    y = np.exp(bins[:, 0] / 4) / 10 + rng.normal(0, 0.1, 600)
    unordered = np.array([False, False, True])
    deep = Search(bins, y, unordered).best(16, tries=2)
    search = Search(bins, y, unordered, max_depth=most)
    trees = [search.best(16, tries=2, halves=2), search.extended(deep, 32)]
    trees += search.pruned(deep, [16]) + search.resized(deep, [8, 64])
    assert depth(deep) > 3
    assert [depth(tree) for tree in trees] == [most] * 5


def test_cart_keeps_to_a_depth():
    rng = np.random.default_rng(1)
    X = rng.random((300, 2))
    y = np.sin(6 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 300)
    tree = Cart(X, y, 0, max_depth=3)
    theirs = DecisionTreeRegressor(min_samples_leaf=5, random_state=0, max_depth=3).fit(X, y)
    assert tree.predict(tree.mean, X) == pytest.approx(theirs.predict(X))
