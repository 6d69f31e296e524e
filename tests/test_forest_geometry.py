"""Global partitions and stretching matrices."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor

import rdbounds as rd
from rdbounds.smooth import forest

GRID = np.array(list(product(range(4), repeat=3)))


def slices(feature, leaves):
    right = [*range(1, leaves - 1), -1]
    return rd.Tree(
        [feature] * len(right), np.arange(len(right)) + 0.5, [-1] * len(right), right, n_features=3
    )


def test_trees_on_their_own_features_multiply():
    result = rd.forest_geometry([slices(0, 2), slices(1, 3), slices(2, 4)], GRID)
    assert result.stretching.shape == (24, 9)
    assert result.gram.diagonal().tolist() == [12] * 2 + [8] * 3 + [6] * 4
    # A full factorial: the constant has eigenvalue Σ 24/K, and each tree's contrasts have 24/K.
    assert result.largest_singular_value == pytest.approx(math.sqrt(12 + 8 + 6))
    assert result.smallest_singular_value == pytest.approx(math.sqrt(6))
    assert result.to_dict()["condition_number"] == pytest.approx(math.sqrt(26 / 6))


def test_two_trees_of_three_leaves_can_give_seven_cells():
    other = rd.Tree([1, 0], [1.5, 2.5], [-1, -1], [1, -1], n_features=3)
    assert rd.forest_geometry([slices(0, 3), other], GRID).n_cells == 7


def test_a_repeated_tree_adds_no_cell_and_leaves_the_condition_number_at_one():
    result = rd.forest_geometry([slices(0, 4)] * 5, GRID[GRID[:, 0] < 3])
    assert (result.n_cells, result.condition_number) == (3, pytest.approx(1))


@pytest.mark.parametrize(
    "ensemble",
    [
        RandomForestRegressor(6, max_depth=3, random_state=0),
        RandomForestRegressor(4, random_state=0),
        GradientBoostingRegressor(n_estimators=8, max_depth=2, random_state=0),
        BaggingRegressor(n_estimators=5, bootstrap_features=True, max_samples=8, random_state=0),
    ],
)
def test_ensembles_agree_with_scikit_learn_and_a_dense_svd(ensemble):
    X = np.random.default_rng(0).random((150, 4))
    trees = np.ravel(ensemble.fit(X, X.sum(axis=1)).estimators_)
    subsets = getattr(ensemble, "estimators_features_", [slice(None)] * len(trees))
    leaves = [tree.apply(X[:, subset]) for tree, subset in zip(trees, subsets, strict=True)]
    dense = np.hstack([leaf[:, None] == np.unique(leaf) for leaf in leaves]).astype(float)
    result = rd.forest_geometry(ensemble, X)
    assert (result.stretching.sum(axis=1) == len(trees)).all()
    assert (result.stretching.toarray()[result.cell] == dense).all()
    distinct = np.unique(dense, axis=0)
    values = np.linalg.svd(distinct, compute_uv=False)[: np.linalg.matrix_rank(distinct)]
    assert (result.gram.toarray() == distinct.T @ distinct).all()
    assert (result.largest_singular_value, result.smallest_singular_value) == pytest.approx(
        (values[0], values[-1])
    )


def test_past_the_limit_only_the_largest_singular_value_is_given(monkeypatch):
    monkeypatch.setattr(forest, "MAX_DENSE", 5)
    document = rd.forest_geometry([slices(0, 2), slices(1, 3), slices(2, 4)], GRID).to_dict()
    assert document["largest_singular_value"] == pytest.approx(math.sqrt(26))
    assert document["condition_number"] is None and "at most 5" in document["reason"]


@pytest.mark.parametrize("bad", [[], [1], RandomForestRegressor(), slices(0, 2)])
def test_what_is_not_a_forest_is_refused(bad):
    with pytest.raises(ValueError, match="^forest "):
        rd.forest_geometry(bad, GRID)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_frames_columns_are_matched_by_name(library):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    X = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "c"])
    ensemble = RandomForestRegressor(3, max_depth=2, random_state=0).fit(X, X.a + 2 * X.c)
    _, expected = np.unique(ensemble.apply(X), axis=0, return_inverse=True)
    reordered = make({name: X[name].to_numpy() for name in ("c", "a", "b")})
    assert rd.forest_geometry(ensemble, reordered).cell.tolist() == expected.ravel().tolist()

    stump = rd.Tree([0], [0.5], [-1], [-1], n_features=3, names={0: "a", 1: "b", 2: "c"})
    assert rd.forest_geometry([stump], reordered).cell.tolist() == (X.a > 0.5).tolist()
