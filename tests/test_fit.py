import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.distilling.columns import Column, read_dataset
from rdbounds.distilling.rows import Rows
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.column_laws import component
from rdbounds.fitting.copula import estimate_copula
from rdbounds.report.figure import new_figure
from rdbounds.report.fit_details import model_checks


def failed(result):
    return {check.name for check in result.checks if not check.passed}


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def fitted(frame, target="y", **options):
    """A fit that passes what must hold on every table."""
    result = rd.fit(frame, target, **options)
    scores = result.scores
    assert all(0 <= score.rmse_low <= score.rmse <= score.rmse_high for score in scores.values())
    assert result.tree.n_leaves <= result.leaves and result.n == 4 * result.rows // 5
    assert "Your tree predicts" in repr(result)
    return result


@pytest.mark.slow
def test_many_rows_recover_the_true_bracket(tmp_path):
    truth = rd.AdditiveModel(
        [
            rd.Component(2.0),
            rd.Component(lambda x: np.sin(2 * np.pi * x)),
            rd.Component(lambda x: 0.4 * x * x, stats.norm()),
            rd.Component(np.log1p, stats.lognorm(1)),
            rd.Component([0, 1, -0.5], {"a": 0.5, "b": 0.3, "c": 0.2}),
            rd.Component(0.7, {0: 0.7, 1: 0.3}),
            rd.Component(0.0),
        ],
        intercept=3,
    )
    rng = np.random.default_rng(0)
    X = truth.sample(6000, rng)
    frame = frame_of(X, truth.evaluate(X) + rng.normal(0, 0.5, len(X)))
    result = fitted(frame.assign(x4=np.array(list("abc"))[X[:, 4].astype(int)]), leaves=8)
    assert result.trusted and result.model.correlation is None
    assert result.sigma2 == pytest.approx(0.25, rel=0.06)
    assert [result.model.feature(j).levels for j in range(7)] == [
        None,
        None,
        None,
        None,
        3,
        2,
        None,
    ]

    rd.save_model(result.model, tmp_path / "m.toml")
    ours, true = (
        rd.bracket(rd.load_model(tmp_path / "m.toml"), n=4800),
        rd.bracket(truth, n=4800, sigma2=0.25),
    )
    assert (ours.lower, ours.upper) == pytest.approx((true.lower, true.upper), rel=0.15)
    scores, budget = result.scores, rd.leaf_budget(truth, leaves=8)
    assert scores["floor"].rmse_low ** 2 < 0.25 + true.lower
    assert (
        0.7 * true.lower < scores["floor"].excess < true.upper
        and true.lower < scores["best_tree"].excess
    )
    assert 0.7 * budget.lower < scores["leaf_floor"].excess < budget.upper
    assert scores["distilled"].excess == pytest.approx(budget.upper, rel=0.15)
    assert scores["floor"].r2 == pytest.approx(
        1 - scores["floor"].rmse ** 2 / frame["y"].var(ddof=0)
    )
    twice, tenfold = result.more_rows
    assert (twice.n, tenfold.n) == (9600, 48_000)
    assert tenfold.at_least < twice.at_least < twice.at_most and tenfold.at_most < twice.at_most


@pytest.fixture(scope="module")
def interaction():
    rng = np.random.default_rng(3)
    X = rng.uniform(-1, 1, (1000, 2))
    return fitted(
        frame_of(X, X.sum(axis=1) + 2 * X.prod(axis=1) + rng.normal(0, 0.2, 1000)), leaves=8
    )


@pytest.mark.slow
def test_an_interaction_gets_an_answer_and_a_warning_on_the_model(interaction):
    assert "additivity" in failed(interaction) and "dependence" not in failed(interaction)
    assert interaction.scores["best_model"].rmse == pytest.approx(0.2, rel=0.25)
    assert 0 < interaction.verdict["loss_at_least"] < interaction.verdict["loss_at_most"]
    assert set(interaction.reasons) < set(
        interaction.model.warnings
    ) and "does not describe" in model_checks(interaction)
    ax = rd.plot_fit(interaction, ax=new_figure().add_subplot())
    assert (
        "does not describe" not in repr(interaction) and not ax.texts and len(ax.collections) == 3
    )
    assert repr(interaction).startswith("Your tree") and interaction.tree.rules() in repr(
        interaction
    )
    assert "at least" not in repr(interaction) and "closest copy" in interaction.details()
    drawn = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert interaction.scores["cart_at_leaves"].rmse in drawn["CART"]
    assert drawn["best model"][0] == interaction.scores["best_model"].rmse


@pytest.mark.parametrize("value", [0.847, 0.84996, 0.850004, 1.1500002])
def test_a_checks_value_never_rounds_onto_its_limit(interaction, value):
    result = replace(
        interaction, checks=(Check("ratio", "the ratio", value, 0.85, 1.15, "It failed."),)
    )
    shown, low, _, high, state = next(
        x for x in model_checks(result).splitlines() if x.startswith("the ratio")
    ).split()[2:]
    assert shown not in (low, high) and (float(low) < float(shown) < float(high)) == (state == "ok")


@pytest.mark.slow
def test_the_closest_copy_on_engel_stays_put():
    engel = sm.datasets.engel.load_pandas().data
    one, other = (fitted(engel, "foodexp", leaves=2, seed=seed).scores["floor"] for seed in (1, 2))
    assert (one.rmse, one.rmse_low) == pytest.approx((other.rmse, other.rmse_low), rel=0.1)


@pytest.mark.slow
def test_a_table_without_noise_gets_its_own_tree_in_any_units():
    levels = np.random.default_rng(4).integers(4, size=(900, 2))
    frame = frame_of(levels * 1e-60, 1e80 * (np.isin(levels[:, 0], (0, 2)) ^ (levels[:, 1] > 2)))
    frame["x0"] = np.array(list("abcd"))[levels[:, 0]]
    result = fitted(frame, leaves=4)
    assert result.scores["distilled"].rmse == result.scores["floor"].rmse == 0
    assert result.tree.predict(frame) == pytest.approx(frame["y"], abs=1e70)
    assert (
        json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"]["loss_at_most"] is None
    )


@pytest.mark.slow
def test_pure_noise_costs_a_tree_nothing_and_a_yes_no_target_gives_probabilities():
    rng = np.random.default_rng(5)
    frame = frame_of(rng.random((900, 3)), np.where(rng.random(900) < 0.2, "yes", "no"))
    result = fitted(frame)
    assert json.loads(json.dumps(result.to_dict()))["checks"]["additivity"]["passed"]
    assert result.verdict["loss_at_most"] < 0.01 and not result.learning.still_improving
    assert result.scores["distilled"].mse == pytest.approx((frame["y"] == "yes").var(), rel=0.01)
    assert "Brier score" in repr(result)
    assert 0 <= result.tree.values.min() <= result.tree.values.max() <= 1


def test_copied_rows_are_not_tested_on_themselves_and_chance_repeats_stay():
    rng = np.random.default_rng(6)
    bits = rng.integers(2, size=(2000, 8))
    tables = {
        200: pd.concat([frame_of(rng.random((200, 2)), rng.random(200))] * 3, ignore_index=True),
        2000: frame_of(bits, bits @ rng.random(8)),
        1999: frame_of(rng.integers(150, size=(1999, 1)), rng.random(1999) < 0.05),
    }
    for rows, frame in tables.items():
        found = Rows.of(read_dataset(frame, "y"), 0)
        assert len(found.y) == len(frame) and rows == len(
            found.y if found.group is None else set(found.group)
        )


@pytest.mark.slow
def test_your_own_model_is_scored_on_the_same_folds():
    rng = np.random.default_rng(7)
    frame = pd.DataFrame({"soil": rng.choice(list("abc"), 700), "rain": rng.integers(9, size=700)})
    frame["y"] = 100 + 5 * (frame["soil"] == "b") + frame["rain"] + rng.normal(0, 2, 700)
    by_name = make_column_transformer((OneHotEncoder(), ["soil"]), remainder="passthrough")
    results = [
        fitted(frame, leaves=2, compare=mine)
        for mine in (make_pipeline(by_name, LinearRegression()), LinearRegression())
    ]
    for result in results:
        assert result.scores["yours"].rmse == pytest.approx(result.scores["linear"].rmse, rel=0.002)
    assert not results[0].notes and "given numbers" in results[1].notes[0]
    broken = make_pipeline(make_column_transformer((OneHotEncoder(), ["sun"])), LinearRegression())
    for mine, message in (
        (broken, "failed on this table"),
        (LinearRegression, "instance"),
        (LogisticRegression(), "must be a regressor"),
        (
            make_pipeline(FrozenEstimator(LinearRegression().fit(frame[["rain"]], frame["y"]))),
            "may have seen",
        ),
    ):
        with pytest.raises(ValueError, match=f"compare .*{message}"):
            rd.fit(frame, "y", compare=mine)


def test_a_law_with_an_atom_and_a_heavy_tail_keeps_its_moments():
    rng = np.random.default_rng(5)
    x = np.where(rng.random(5000) < 0.4, 0, 3 + rng.lognormal(0, 1.2, 5000))
    ends = np.array([0, x.max()])
    model = rd.AdditiveModel([component(Column("x", x), ends, ends)])
    assert (model.mean, model.variance) == pytest.approx((x.mean(), x.var()), rel=0.2)
    assert model.components[0].marginal.cdf(0.01) == pytest.approx((x == 0).mean(), rel=0.01)


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(6)
    frame = frame_of(rng.integers(3, size=(700, 2)) / 2, rng.normal(0, 0.3, 700).round(4))
    frame["y"] += frame["x0"] + frame["x1"]
    frame.rename(columns={"x0": "<b>"}).to_csv(tmp_path / "data.csv", sep=";", decimal=",")
    return tmp_path / "data.csv"


def test_the_command_writes_a_model_a_tree_and_a_plot(data, monkeypatch):
    monkeypatch.chdir(data.parent)
    options = "--target Y -o m.toml --tree-out t.json --plot p.svg --leaves 9 --rules 2 --json"
    run = CliRunner().invoke(cli, ["fit", "data.csv", *options.split()])
    assert run.exit_code == 0, run.output
    printed, model = json.loads(run.stdout), rd.load_model("m.toml")
    assert (
        "identifier" in run.stderr
        and model.names == ("<b>", "x1")
        and "plug-in" in model.warnings[0]
    )
    assert rd.bracket(model, n=560).lower == pytest.approx(
        printed["brackets"]["ancestor"]["lower"], rel=1e-6
    )
    assert printed["scores"]["floor"]["rmse"] == pytest.approx(
        math.sqrt(model.sigma2 * (1 + 9 / 560)), rel=0.01
    )
    assert "<b>" in printed["rules"] and "your tree" in data.with_name("p.svg").read_text()
    new = pd.DataFrame({"x1": [0, 1, 0.5], "<b>": [0, 0.5, 0.5]})
    assert rd.Tree.load("t.json").predict(new) == pytest.approx([0, 1.5, 1], abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target y -o data.csv", "must not overwrite the data file"),
        ("--target y --tree-out data.csv", "--tree-out must not overwrite the data file"),
        ("--target y -o old.toml --tree-out old.toml", "another output"),
        ("--target z -o old.toml", "--target must name"),
        ("--target y -o no/m", "folder"),
        ("--target y --plot p.bmp", "--plot must end in"),
        ("--target y --leaves 5000", "--leaves must be at most"),
        ("--target y --leaves many", "--leaves must be a whole number or 'auto'"),
        ("--target y --min-samples-leaf 701", "--min-samples-leaf must be at most"),
        ("--target y --group x2", "--group must name a column"),
        ("--target y --group x1", "--group must have at least 5 groups"),
        ("--target y --time y", "--time must name a column that has no other role"),
        ("--target x1 --weight y", "--weight must not be negative"),
    ],
)
def test_a_failed_command_changes_no_file(data, monkeypatch, options, message):
    monkeypatch.chdir(data.parent)
    data.with_name("old.toml").write_text("old")
    before = {path: path.read_bytes() for path in data.parent.iterdir()}
    run = CliRunner().invoke(cli, ["fit", "data.csv", *options.split()])
    assert run.exit_code == 2 and message in run.stderr and run.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in data.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": np.linspace(0, 1, 10), "y": range(10)}, "at least 30 rows"),
        ({"x": np.linspace(0, 1, 40), "y": 1.0}, "must vary"),
        ({"x": np.linspace(0, 1, 40), "y": ["a", "b", "c", "d"] * 10}, "at most two classes"),
        ({"x": 1.0, "y": range(40)}, "usable column"),
    ],
)
def test_unusable_data_is_refused_by_cause(columns, message):
    with pytest.raises(ValueError, match=message):
        rd.fit(pd.DataFrame(columns), "y")


def test_a_copula_is_recovered_through_ties_and_levels():
    true = 0.7 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5))) * np.outer(
        *[[1, 1, -1, 1, 0]] * 2
    )
    np.fill_diagonal(true, 1)
    U = np.random.default_rng(8).multivariate_normal(np.zeros(5), true, 20_000)
    shuffled = np.array([2, 0, 3, 1])[np.searchsorted([-1, 0, 0.5], U[:, 1])]
    X = np.column_stack([np.exp(U[:, 0]), shuffled, U[:, 2] > 0.8, U[:, 3].clip(0), U[:, 4]])
    found = estimate_copula(X, None, np.arange(5) == 1, dependent=False)
    sign = 1 if found.orders[1][0] == 2 else -1
    assert found.orders[1][::sign].tolist() == [2, 0, 3, 1]
    assert found.correlation * np.outer(*[[1, sign, 1, 1, 1]] * 2) == pytest.approx(true, abs=0.025)
    assert not found.correlation[4, :4].any()
    apart = np.random.default_rng(9).permuted(X[:300], axis=0)
    assert estimate_copula(apart, None, np.arange(5) == 1, dependent=False).correlation is None
    wide = np.random.default_rng(10).random((50, 100))
    assert (
        estimate_copula(wide, None, np.zeros(100, dtype=bool), dependent=True).correlation is None
    )


@pytest.mark.slow
def test_correlated_features_get_the_copulas_floor(tmp_path):
    truth = rd.LinearModel([1, 1, 1], stats.norm(), correlation=0.6 + 0.4 * np.eye(3))
    X = truth.sample(1500, 1)
    result = fitted(
        frame_of(X, truth.evaluate(X) + np.random.default_rng(2).normal(0, 0.5, 1500)), leaves=8
    )
    rd.save_model(result.model, tmp_path / "m.toml")
    assert rd.load_model(tmp_path / "m.toml").correlation == pytest.approx(
        truth.correlation, abs=0.05
    )
    floor, true = result.scores["floor"], rd.bracket(truth, n=1200, sigma2=0.25)
    assert result.trusted and result.floors["floor"]["model"] > 3 * result.floors["floor"]["values"]
    assert floor.rmse_low**2 < 0.25 + true.lower and 0.7 * true.lower < floor.excess < true.upper


@pytest.mark.slow
def test_rows_on_a_curve_are_not_given_a_copulas_floor():
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, 900)
    square = x * x + rng.normal(0, 0.02, 900)
    result = fitted(
        frame_of(np.column_stack([x, square]), x + 2 * square + rng.normal(0, 0.1, 900)), leaves=2
    )
    assert {"dependence", "trees"} <= failed(result) and "variance_ratio" not in failed(result)
    assert result.floors["floor"]["model"] is None and result.scores["floor"].excess > 0
