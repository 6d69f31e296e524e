from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from rdbounds.distilling.columns import read_dataset
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.synthetic import more_rows
from rdbounds.distilling.training import Training
from rdbounds.fitting.honest_trees import excess_on_rows
from rdbounds.learners.cart import Cart
from rdbounds.models.linear import LinearModel
from rdbounds.risk import Honest
from rdbounds.trees.search import Search


def least_error(values, leaves):
    """Over all trees on a grid of equally likely cells."""

    @cache
    def best(box, most):
        cells = values[tuple(slice(*side) for side in box)]
        errors = [cells.var() * cells.size]
        for j, (low, high) in enumerate(box):
            for cut, left in product(range(low + 1, high), range(1, most)):
                halves = [(*box[:j], side, *box[j + 1 :]) for side in ((low, cut), (cut, high))]
                errors.append(best(halves[0], left) + best(halves[1], most - left))
        return min(errors)

    return best(tuple((0, size) for size in values.shape), leaves)


@pytest.mark.slow
def test_the_search_beats_cart_and_comes_near_the_best_of_all_trees():
    bins, ours, greedy = np.array(list(product(range(5), range(4), range(3)))), [], []
    for seed in range(8):
        y = np.random.default_rng(seed).normal(size=60)
        search, least = Search(bins, y, np.zeros(3, dtype=bool)), least_error(y.reshape(5, 4, 3), 6)
        tree, cart = search.best(6, 24), DecisionTreeRegressor(max_leaf_nodes=6).fit(bins, y)
        assert len(np.unique(tree.descend(bins))) <= 6
        ours.append(search.error(tree) / least)
        greedy.append(((cart.predict(bins) - y) ** 2).sum() / least)
        assert 1 - 1e-9 <= ours[-1] <= greedy[-1] + 1e-9
    assert np.mean(ours) - 1 < (np.mean(greedy) - 1) / 2


def test_middle_cuts_find_a_parity_of_continuous_features():
    for seed in range(5):
        bins = np.random.default_rng(seed).integers(64, size=(4000, 3))
        search = Search(
            bins, 1.0 * ((bins[:, 1] < 32) != (bins[:, 2] < 32)), np.zeros(3, dtype=bool)
        )
        assert search.error(search.best(4, tries=1, halves=3)) == 0


def test_best_first_is_what_max_leaf_nodes_grows():
    rng = np.random.default_rng(0)
    X, y = rng.random((400, 3)), rng.normal(size=400)
    tree, sizes = Cart(X, y, 0), [1, 2, 7, 30, 500]
    for size, values in list(zip(sizes, tree.at_sizes(sizes), strict=True))[1:]:
        theirs = DecisionTreeRegressor(max_leaf_nodes=size, min_samples_leaf=5).fit(X, y)
        assert tree.predict(values, X) == pytest.approx(theirs.predict(X))


@pytest.mark.slow
def test_the_ceiling_on_rows_is_what_an_honest_tree_scores():
    rng, n = np.random.default_rng(1), 60
    X, test = rng.random((2, 20_000, 2))
    tree = Cart(X, X.sum(axis=1), 0, min_leaf=200)
    ceiling = excess_on_rows(
        tree, Honest(LinearModel([1, 1]), n, 0.1, "ancestor"), test, test.sum(axis=1)
    ).mean()
    risks = np.zeros(6)
    for fresh in rng.random((300, n, 2)):
        means = tree.honest(fresh, fresh.sum(axis=1) + rng.normal(0, 0.1**0.5, n))
        for k, price in enumerate(np.geomspace(4, 130, 6)):
            risks[k] += np.mean(
                (tree.predict(tree.pruned(means, price), test[:2000]) - test[:2000].sum(axis=1))
                ** 2
            )
    assert ceiling == pytest.approx(risks.min() / 300, rel=0.06)


def test_new_rows_keep_each_columns_law_and_their_dependence():
    rng = np.random.default_rng(2)
    u = rng.normal(size=500)
    X = np.column_stack(
        [np.exp(u), u + 0.3 * rng.normal(size=500), u > 0, (20 * u).round().clip(0)]
    )
    frame = pd.DataFrame(X).assign(gappy=np.where(u > 1, np.nan, u), y=u).astype({2: "category"})
    new = more_rows(Training(Rows.of(read_dataset(frame, "y"), 0), np.arange(500)), 6000)[0][500:]
    new, gaps = new[:, :4], np.isnan(new[:, 4])
    assert gaps.mean() == pytest.approx((u > 1).mean()) and np.mean(new[gaps, 0] > 2) > 0.95
    shares = [0.1, 0.3, 0.7, 0.9]
    assert np.quantile(new, shares, axis=0) == pytest.approx(
        np.quantile(X, shares, axis=0), rel=0.05, abs=0.02
    )
    assert np.corrcoef(np.log(new[:, 0].clip(0.01)), new[:, 1])[0, 1] == pytest.approx(
        0.96, abs=0.03
    )
    assert (
        set(new[:, 2]) == {0, 1} and (new[:, 3] == new[:, 3].round()).all() and new[:, 3].min() == 0
    )
