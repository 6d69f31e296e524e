"""`fit` at a limited depth: the floor against known trees, and the tree that it returns."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.distilling import Rows, read_dataset
from rdbounds.fitting.depth_floor import depth_floor, share_on_new_rows


def words(result):
    return " ".join(str(result).split())


def floor_of(frame, depth, roles=None):
    """The floor alone, beside a tree of one leaf whose held-out errors do not vary."""
    rows = Rows.of(read_dataset(frame, "y", roles), 0)
    stump = rd.Tree([], [], [], [], n_features=rows.X.shape[1], values=[rows.centre])
    return depth_floor(rows, depth, 1.0, stump, np.ones(2))


def best_stump(x, y, weights):
    """The least weighted squared errors, row by row, over all thresholds on x."""
    errors = []
    for cut in np.unique(x)[:-1]:
        means = [np.average(y[side], weights=weights[side]) for side in (x <= cut, x > cut)]
        errors.append((y - np.where(x <= cut, *means)) ** 2)
    return min(errors, key=lambda squared: weights @ squared)


def test_both_floors_follow_their_formulas_with_weights_and_subjects():
    rng = np.random.default_rng(0)
    x, weights, subject = rng.random(200), rng.lognormal(size=200), np.arange(200) // 5
    y = 1e6 + (x > 0.4) + rng.exponential(size=200)
    frame = pd.DataFrame({"x": x, "w": weights, "g": subject, "y": y})
    floor = floor_of(frame, 1, {"weight": "w", "group": "g"})

    errors = best_stump(x, y, weights)
    mean = np.average(errors, weights=weights)
    assert 0.98 * mean <= floor.mse <= mean * (1 + 1e-9)
    totals = np.bincount(subject, weights * (errors - mean))
    shape = (mean * weights.sum()) ** 2 / (40 / 39 * totals @ totals)
    subjects = weights.sum() ** 2 / np.sum(np.bincount(subject, weights) ** 2)
    expected = floor.mse * stats.gamma.ppf(0.05, shape) / shape * stats.beta.ppf(0.05, subjects, 1)
    assert floor.rmse_low**2 == pytest.approx(expected, rel=1e-6)


def test_the_share_for_new_rows_falls_from_one_to_zero():
    shares = [share_on_new_rows(error, np.inf) for error in (0, 1e-9, 0.1, 1, 100)]
    assert shares == pytest.approx([1, 1, 0.8414, -np.log(0.95), 0], abs=1e-4)


@pytest.mark.parametrize("subjects", [5, 10, 30, 200])
def test_the_share_for_new_rows_holds_when_some_subjects_have_no_error(subjects):
    """Each subject's error is 0 or 1, so the chance of a limit that is too high is binomial."""
    noisy = np.arange(1, subjects + 1)
    relative_errors = np.sqrt((subjects / noisy - 1) / (subjects - 1))
    limits = noisy / subjects * [share_on_new_rows(error, subjects) for error in relative_errors]
    for truth in np.linspace(0.001, 0.999, 500):
        assert stats.binom.pmf(noisy[limits > truth], subjects, truth).sum() <= 0.05


@pytest.mark.parametrize("odd", [(-999, np.nan), (-999, -99), (-np.inf, np.inf), (9999, np.inf)])
def test_the_floor_covers_trees_that_part_codes_gaps_and_infinities(odd):
    rng = np.random.default_rng(6)
    kind = rng.integers(4, size=200)
    x = np.select([kind == 0, kind == 1], odd, rng.random(200))
    y = 5.0 * (kind == 0) - 5 * (kind == 1) + rng.normal(0, 0.1, 200)
    X = x.clip(-1e6, 1e6)[:, None]
    cart = np.mean((y - DecisionTreeRegressor(max_depth=2).fit(X, y).predict(X)) ** 2)
    assert 0.9 * cart <= floor_of(pd.DataFrame({"x": x, "y": y}), 2).mse <= cart


@pytest.mark.slow
def test_the_claim_names_the_weights_and_the_trees_that_it_leaves_out():
    rng = np.random.default_rng(7)
    frame = pd.DataFrame({"id": range(100), "same": 1, "w": 1 + rng.random(100)})
    frame["city"] = ["Oslo", "Rome"] * 49 + ["oslo"] * 2
    result = rd.fit(frame.assign(y=rng.normal(size=100)), "y", depth=1, weight="w")
    floor = result.scores["depth_floor"]
    assert (floor.unused_columns, floor.respelled_columns) == (("id", "w"), ("city",))
    assert "Proven: on these 100 rows, weighted by 'w', no tree" in words(result)
    assert "split on 'id', 'w', or that part the merged spellings in 'city'." in words(result)


def test_the_floor_covers_trees_that_part_rare_levels():
    rng = np.random.default_rng(1)
    kind = np.array(["a", "b"] * 60 + ["up", "down"] * 3)
    y = 50.0 * (kind == "up") - 50 * (kind == "down") + rng.normal(size=len(kind))
    floor = floor_of(pd.DataFrame({"kind": kind, "y": y}), 2)
    by_level = (y - pd.Series(y).groupby(kind).transform("mean")).pow(2).mean() ** 0.5
    assert 0.98 * by_level <= floor.rmse <= by_level * (1 + 1e-9) and not floor.ordered_columns


def test_no_floor_stands_above_a_tree_that_groups_many_levels_freely():
    rng = np.random.default_rng(2)
    level, bit = rng.integers(20, size=1200), rng.integers(2, size=1200)
    noise = rng.normal(0, 0.5, 1200)
    y = 2 * (level % 2 != bit) + noise
    frame = pd.DataFrame({"level": [f"L{k}" for k in level], "bit": bit, "y": y})
    assert floor_of(frame, 2).rmse <= noise.std()


@pytest.mark.slow
def test_a_parity_is_found_and_nothing_of_its_depth_is_better():
    rng = np.random.default_rng(3)
    bits = pd.DataFrame(rng.integers(0, 2, (600, 20))).add_prefix("b")
    noise = 0.5 * rng.normal(size=600)
    result = rd.fit(bits.assign(y=2 * (bits.iloc[:, 4:7].sum(axis=1) % 2) + noise), "y", depth=3)
    floor = result.scores["depth_floor"]
    assert result.tree.features == (4, 5, 6) and (result.tree.depth, result.leaves) == (3, 8)
    assert result.scores["distilled"].rmse == pytest.approx(0.5, rel=0.1)
    assert result.scores["cart_at_leaves"].rmse > 1
    assert 0.44 < floor.rmse_low < floor.rmse < noise.std()
    assert "Proven: on these 600 rows, no tree of depth 3" in words(result)
    assert result.tree.origin.rmse == result.scores["distilled"].rmse


@pytest.mark.slow
def test_the_estimate_for_the_best_tree_is_not_raised_by_noise_that_a_forest_repeats():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame(rng.random((700, 3)), columns=["a", "b", "c"])
    noise = rng.normal(size=700)
    frame["y"] = 3 * ((frame["a"] > 0.5) ^ (frame["b"] > 0.5)) + noise
    scores = rd.fit(frame, "y", depth=2).scores
    assert 0.95 * noise.std() < scores["depth_copy"].rmse <= scores["distilled"].rmse


@pytest.mark.slow
def test_rare_levels_of_unused_columns_share_one_note():
    rng = np.random.default_rng(7)
    levels = np.array(["a", "b"] * 349 + ["y", "z"])
    frame = pd.DataFrame({name: rng.permutation(levels) for name in ("roof", "wall", "door")})
    frame["y"] = (frame["roof"] == "a") + rng.normal(0, 0.1, 700)
    own, shared = rd.fit(frame, "y", leaves=2).notes[:2]
    assert own.startswith("Column 'roof': merged the rare levels")
    assert shared.endswith("that the tree does not use: 'wall', 'door'.")


@pytest.mark.slow
def test_rows_in_time_get_no_floor_for_new_rows_and_a_deep_tree_gets_none(tmp_path):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"day": np.arange(700) // 2, "x": rng.random(700)})
    frame["y"] = 10 * frame["x"] + rng.normal(0, 0.1, 700)
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = "--target y --time day --depth 2 --leaves 3 --json"
    run = CliRunner().invoke(cli, ["fit", str(tmp_path / "t.csv"), *options.split()])
    printed = json.loads(run.stdout)
    floor = printed["scores"]["depth_floor"]
    assert floor["rmse_low"] is None and printed["tree"]["leaves"] == 3
    assert floor["rmse"] == pytest.approx((100 / 12 / 16 + 0.01) ** 0.5, rel=0.08)

    deep = rd.fit(frame.drop(columns="day"), "y", depth=5)
    assert "depth_floor" not in deep.scores and deep.tree.depth == 5 and deep.tree.n_leaves > 16
    assert words(deep).endswith("would prove a limit that no such tree beats.")


@pytest.mark.slow
@pytest.mark.parametrize("limit", [{"max_depth": 3}, {"max_leaf_nodes": 12}])
def test_a_tree_for_a_models_own_predictions_is_as_faithful_as_cart(limit):
    rng = np.random.default_rng(5)
    X, fresh = rng.normal(size=(800, 6)), rng.normal(size=(5000, 6))
    model = DecisionTreeRegressor(max_depth=4).fit(X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]))
    ours = rd.DistilledTreeRegressor(**limit).fit(X, model.predict(X))
    cart = DecisionTreeRegressor(min_samples_leaf=5, **limit).fit(X, model.predict(X))
    assert ours.tree_.depth <= limit.get("max_depth", 12)
    assert ours.score(X, model.predict(X)) >= cart.score(X, model.predict(X)) - 0.005
    assert ours.score(fresh, model.predict(fresh)) >= cart.score(fresh, model.predict(fresh)) - 0.02


@pytest.mark.slow
def test_a_target_that_is_a_small_tree_is_recovered():
    X = np.random.default_rng(0).random((1000, 5))
    y = np.where(X[:, 0] > 0.4, 3.0 * (X[:, 1] > 0.7) + (X[:, 2] > 0.2), 2.0 * (X[:, 3] > 0.55))
    ours = rd.DistilledTreeRegressor(16).fit(X, y)
    assert ours.predict(X) == pytest.approx(y)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"depth": 0}, "depth must be at least 1"), ({"effort": 0}, "effort must be above 0")],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rd.fit(pd.DataFrame({"x": range(40), "y": range(40)}), "y", **options)
