"""Monotone trees, checked on every combination of the values that their splits can tell apart."""

from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.distilling.monotone import in_order


def steps_along(tree, j):
    """The changes in prediction as feature j rises, for every cell of the other features."""
    axes = []
    for feature in tree.features:
        if feature in tree.codings:
            values = list(tree.codings[feature].ranks)
        else:
            cuts = np.unique(tree.threshold[tree.feature == feature]).clip(-1e6, 1e6)
            values = [*cuts, cuts[-1] + 1]
        axes.append(values if feature == j or feature in tree.codings else [*values, np.nan])
    predictions = tree.values[tree.route(np.array(list(product(*axes)), dtype=float))]
    return np.diff(predictions.reshape([len(axis) for axis in axes]), axis=tree.features.index(j))


def wavy_table(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"up": rng.random(rows), "down": rng.random(rows)})
    X["free"] = X["up"] + rng.normal(0, 0.3, rows)
    X["site"] = rng.choice(list("abc"), rows)
    y = X["up"] + 0.4 * np.sin(9 * X["up"]) - X["down"] * (X["site"] != "a") - X["free"]
    y += X["up"] * (X["site"] == "b") + rng.normal(0, 0.2, rows)
    return X.assign(down=X["down"].mask(rng.random(rows) < 0.1)), y


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (1, 2, 3))])
def test_no_prediction_moves_the_wrong_way(seed):
    X, y = wavy_table(seed)
    tree = rd.DistilledTreeRegressor(40, monotonic_cst={"up": 1, "Down": -1}).fit(X, y).tree_
    assert steps_along(tree, 0).min() >= 0 < steps_along(tree, 0).max()
    assert steps_along(tree, 1).max() <= 0 > steps_along(tree, 1).min()
    with pytest.warns(UserWarning, match="gaps"):
        assert tree.evidence.rows.tolist() == np.bincount(tree.apply(X)).tolist()


def test_an_effect_against_its_direction_leaves_one_leaf():
    x = np.linspace(0, 1, 200)[:, None]
    model = rd.DistilledTreeRegressor(8, monotonic_cst=[1], teacher=LinearRegression())
    tree = model.fit(x, -x[:, 0]).tree_
    assert tree.n_leaves == 1 and tree.values[0] == pytest.approx(-0.5, abs=0.01)


def test_values_in_a_chain_are_those_of_isotonic_regression():
    rng = np.random.default_rng(0)
    values, weights = 1e6 + rng.normal(size=30).cumsum(), rng.lognormal(0, 2, 30)
    chain = np.column_stack([np.arange(29), np.arange(1, 30)])
    expected = IsotonicRegression().fit_transform(np.arange(30), values, sample_weight=weights)
    assert in_order(values, weights, chain) - 1e6 == pytest.approx(expected - 1e6, abs=1e-7)


def test_values_in_any_order_are_those_of_the_convex_program():
    rng = np.random.default_rng(1)
    values, weights, pairs = rng.normal(size=25), rng.random(25), rng.integers(25, size=(30, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    best = cp.Variable(25)
    order = [best[pairs[:, 0]] <= best[pairs[:, 1]]]
    cp.Problem(cp.Minimize(weights @ cp.square(best - values)), order).solve(solver=cp.CLARABEL)
    ordered = in_order(values, weights, pairs)
    assert ordered == pytest.approx(best.value, abs=1e-4)
    assert (ordered[pairs[:, 0]] <= ordered[pairs[:, 1]]).all()


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        ({"site": 1}, "'site' holds text levels"),
        ({"up": 2}, "must be 1, -1 or 0"),
        ({"sideways": 1}, "must name a column"),
        ([1, 0], "each of the 4 features"),
    ],
)
def test_bad_directions_are_refused(directions, message):
    with pytest.raises(ValueError, match=message):
        rd.DistilledTreeRegressor(monotonic_cst=directions).fit(*wavy_table(0, 60))


@pytest.mark.slow
def test_the_command_takes_directions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = wavy_table(4, 700)
    X.assign(y=y).to_csv("t.csv", index=False)
    command = "fit t.csv --target y --depth 4 --effort 0.02 --tree-out t.json --increasing up"
    run = CliRunner().invoke(cli, command.split())
    assert "never falls as 'up' rises" in " ".join(run.stdout.split())
    assert steps_along(rd.Tree.load("t.json"), 0).min() >= 0
    run = CliRunner().invoke(cli, [*command.split(), "--decreasing", "site"])
    assert run.exit_code == 2 and "--decreasing must name columns" in run.stderr
