import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeRegressor

from rdbounds.learners.cart import Cart
from rdbounds.learners.seeding import fit_copy
from rdbounds.learners.smoother import Basis


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.random((400, 3))
    return X, X @ [2, 1, 0] + 0.3 * rng.standard_normal(400), rng.random((150, 3))


def paths(tree, X):
    return [np.flatnonzero(row) for row in tree.fitted.decision_path(X).toarray()]


def test_an_honest_leaf_is_the_mean_of_its_nearest_non_empty_ancestor(data):
    X, y, test = data
    tree = Cart(X[:360], y[:360], 0)
    fresh_X = X[360:]
    fresh_y = y[360:]
    inside = tree.fitted.decision_path(fresh_X).toarray().astype(bool)
    deepest = [max(node for node in path if inside[:, node].any()) for path in paths(tree, test)]
    assert (tree.left[deepest] >= 0).any(), "some leaves should be empty"
    expected = [fresh_y[inside[:, node]].mean() for node in deepest]
    assert tree.predict(tree.honest(fresh_X, fresh_y), test) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("price", [0.0, 0.2, 1.0, 10.0, 1e3])
def test_pruning_agrees_with_scikit_learn(data, price):
    X, y, test = data
    tree = Cart(X, y, 0)
    theirs = DecisionTreeRegressor(
        min_samples_leaf=5, ccp_alpha=price / len(y), random_state=0
    ).fit(X, y)
    assert tree.predict(tree.pruned(tree.mean, price), test) == pytest.approx(
        theirs.predict(test), rel=1e-12
    )


def test_shrinkage_is_the_damped_sum_along_the_path(data):
    X, y, test = data
    tree = Cart(X, y, 0)
    inside = tree.fitted.decision_path(X).toarray()
    count = inside.sum(axis=0)
    mean = y @ inside / count
    expected = [
        mean[0] + (np.diff(mean[path]) / (1 + 30 / count[path[:-1]])).sum()
        for path in paths(tree, test)
    ]
    assert tree.predict(tree.shrunk(30), test) == pytest.approx(expected, rel=1e-10)


def test_tuning_flattens_a_tree_grown_on_noise(data):
    X, _, test = data
    tree = Cart(X, np.random.default_rng(1).standard_normal(400), 0)
    wild = tree.predict(tree.mean, test).var()
    assert tree.predict(tree.pruned(tree.mean, tree.best_price), test).var() < wild / 10
    assert tree.predict(tree.shrunk(tree.best_strength), test).var() < wild / 10


def test_the_additive_fit_is_about_as_good_as_least_squares_on_the_true_terms():
    rng = np.random.default_rng(2)
    X = np.column_stack(
        [rng.random(4000), rng.normal(size=4000), rng.integers(3, size=4000), rng.random(4000)]
    )
    terms = np.column_stack([np.sin(6 * X[:, 0]), X[:, 1], X[:, 2] == 1, np.ones(4000)])
    truth = terms @ [1, 0.5, 1, 2]
    y = truth + 0.5 * rng.standard_normal(4000)
    basis = Basis(X, unordered=[2])
    fitted = basis.smooth(basis.gram(X, y))
    # Least squares with p coefficients has risk σ²p/n; allow for the 25 that a curve may take.
    assert np.mean((fitted.predict(X) - truth) ** 2) < 0.25 * 25 / 4000
    assert np.ptp(fitted.effects[3]) < 0.1


def test_estimators_hidden_in_a_grid_or_an_encoder_are_seeded(data):
    X, y, test = data
    grid = {"model": [DecisionTreeRegressor(splitter="random")]}
    model = GridSearchCV(
        Pipeline([("code", TargetEncoder()), ("model", DecisionTreeRegressor())]), grid, cv=2
    )
    first, second = (fit_copy(model, 3, X.round(1), y).predict(test.round(1)) for _ in range(2))
    assert first.tolist() == second.tolist() and grid["model"][0].random_state is None
