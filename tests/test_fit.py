import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.fitting.columns import Column, prepare


def failed(result):
    return {check.name for check in result.checks if not check.passed}


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def test_20000_rows_recover_the_true_bracket(tmp_path):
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
    X = truth.sample(20_000, rng)
    frame = frame_of(X, truth.evaluate(X) + rng.normal(0, 0.5, len(X)))
    result = rd.fit(frame.assign(x4=np.array(list("abc"))[X[:, 4].astype(int)]), "y")
    assert result.trusted and result.n == 8000
    assert result.sigma2 == pytest.approx(0.25, rel=0.04)
    assert [result.model.feature(j).levels for j in range(7)] == [None, None, None, None, 3, 2, None]

    rd.save_model(result.model, tmp_path / "m.toml")
    saved = rd.load_model(tmp_path / "m.toml")
    for n, ours in ((8000, result.bracket), (10**6, rd.bracket(saved, n=10**6))):
        true = rd.bracket(truth, n=n, sigma2=0.25)
        assert (ours.lower, ours.upper) == pytest.approx((true.lower, true.upper), rel=0.15)
    scores = result.scores
    assert scores["additive"].mse < scores["floor"].mse < scores["honest_cart"].mse
    assert scores["floor"].r2 == pytest.approx(1 - scores["floor"].rmse ** 2 / frame["y"].var(ddof=0))


def test_correlated_features_withhold_the_verdict():
    rng = np.random.default_rng(1)
    X = rng.multivariate_normal(np.zeros(5), 0.95 + 0.05 * np.eye(5), 3000)
    result = rd.fit(frame_of(X, X.sum(axis=1) + rng.normal(0, 0.5, 3000)), "y")
    assert failed(result) == {"variance_ratio", "dependence", "consistency"}
    assert result.checks[0].value == pytest.approx(1 + 4 * 0.95, rel=0.03)
    assert result.to_dict()["verdict"] is None and "No verdict" in repr(result)
    assert set(result.reasons) < set(result.model.warnings)


def test_dependence_is_seen_where_the_variances_add_up():
    rng = np.random.default_rng(2)
    x = rng.uniform(-1, 1, 2000)
    square = x * x + rng.normal(0, 0.05, 2000)
    result = rd.fit(frame_of(np.column_stack([x, square]), x + 2 * square + rng.normal(0, 0.3, 2000)), "y")
    assert "dependence" in failed(result) and "variance_ratio" not in failed(result)


def test_an_interaction_withholds_the_verdict():
    rng = np.random.default_rng(3)
    X = rng.uniform(-1, 1, (2000, 2))
    result = rd.fit(frame_of(X, X.sum(axis=1) + X.prod(axis=1) + rng.normal(0, 0.3, 2000)), "y")
    assert "additivity" in failed(result) and "dependence" not in failed(result)


def test_every_dropped_filled_or_merged_thing_is_reported():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(
        {
            "serial": np.arange(60),
            "name": [f"unit {k}" for k in range(60)],
            "same": 1.0,
            "sparse": [1.0, 2.0] + [np.nan] * 58,
            "x": [np.nan, np.inf, *rng.random(58)],
            "flag": rng.random(60) < 0.5,
            "site": ["p", "q", None] + ["a", "b", "c"] * 19,
            "y": [*rng.random(59), np.nan],
        }
    )
    columns, y, notes = prepare(frame, "y", keep=())
    assert [column.name for column in columns] == ["x", "flag", "site"] and len(y) == 59
    assert columns[0].values[:2].tolist() == [np.median(frame["x"][2:59])] * 2
    assert columns[2].labels == ("(other)", "a", "b", "c")
    for words in ("row 59", "'serial'", "'name'", "'same'", "'sparse'", "2 rows (0, 1)", "row 2", "'p', 'q'"):
        assert words in " ".join(notes)
    assert {"serial", "sparse"} < {column.name for column in prepare(frame, "y", {"serial", "sparse"}).columns}


def test_a_law_with_an_atom_and_a_heavy_tail_keeps_its_moments():
    rng = np.random.default_rng(5)
    x = np.where(rng.random(5000) < 0.4, 0, 3 + rng.lognormal(0, 1.2, 5000))
    ends = np.array([0, x.max()])
    model = rd.AdditiveModel([Column("x", x).component(ends, ends)])
    assert (model.mean, model.variance) == pytest.approx((x.mean(), x.var()), rel=0.2)
    assert model.components[0].marginal.cdf(0.01) == pytest.approx((x == 0).mean(), rel=0.01)


@pytest.fixture
def data(tmp_path):
    rng = np.random.default_rng(6)
    frame = frame_of(rng.integers(3, size=(200, 2)) / 2, rng.normal(0, 0.3, 200).round(4))
    frame["y"] += frame["x0"] + frame["x1"]
    frame.rename(columns={"x0": "<b>"}).to_csv(tmp_path / "data.csv", sep=";", decimal=",")
    return tmp_path / "data.csv"


def test_the_command_writes_a_model_that_gives_the_same_bracket(data):
    output = data.with_name("m.toml")
    run = CliRunner().invoke(cli, ["fit", str(data), "--target", "Y", "-o", str(output), "--json"])
    assert run.exit_code == 0, run.output
    printed, model = json.loads(run.stdout), rd.load_model(output)
    assert "identifier" in run.stderr and model.names == ("<b>", "x1") and "plug-in" in model.warnings[0]
    assert rd.bracket(model, n=80).lower == pytest.approx(printed["scores"]["floor"]["excess"], rel=1e-6)
    assert printed["verdict"]["rmse_at_least"] ** 2 == pytest.approx(
        model.sigma2 + printed["scores"]["floor"]["excess"]
    )


@pytest.mark.parametrize(
    ("target", "output", "message"),
    [("y", "data.csv", "must not be the data file"), ("z", "old.toml", "--target must name"), ("y", "no/m", "folder")],
)
def test_a_failed_command_changes_no_file(data, target, output, message):
    data.with_name("old.toml").write_text("old")
    before = {path: path.read_bytes() for path in data.parent.iterdir()}
    run = CliRunner().invoke(cli, ["fit", str(data), "--target", target, "-o", str(data.parent / output)])
    assert run.exit_code == 2 and message in run.stderr and run.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in data.parent.iterdir()} == before


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": np.linspace(0, 1, 10), "y": range(10)}, "at least 30 rows"),
        ({"x": np.linspace(0, 1, 40), "y": 1.0}, "must vary"),
        ({"x": np.linspace(0, 1, 40), "y": ["a", "b"] * 20}, "must hold numbers"),
        ({"x": 1.0, "y": range(40)}, "usable column"),
    ],
)
def test_unusable_data_is_refused_by_cause(columns, message):
    with pytest.raises(ValueError, match=message):
        rd.fit(pd.DataFrame(columns), "y")
