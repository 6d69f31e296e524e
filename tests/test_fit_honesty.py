"""Tables on which scores can mislead, checked against fresh rows or the known noise."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

import rdbounds as rd
from rdbounds.distilling.columns import read_dataset
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.training import Training


def rmse(tree, frame, weights=None):
    return np.average((tree.predict(frame) - frame["y"]) ** 2, weights=weights) ** 0.5


def gappy(kind, rows, rng):
    a = rng.integers(1, 6, rows).astype(float)
    b = rng.random(rows)
    chance = rng.random(rows)
    noise = b + rng.normal(0, 0.3, rows)
    if kind == "rare":
        return pd.DataFrame({"a": 1.0 * (np.arange(rows) % 200 == 0), "b": b}).eval(
            "y = 10 * a + @noise"
        )
    gaps = chance < (0.6 if kind == "most" else 0.2)
    y = np.where(gaps, 2.9, 0.3 * a) + noise
    return pd.DataFrame({"a": np.where(gaps, -99 if kind == "code" else np.nan, a), "b": b, "y": y})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["some", "code", "most", "rare"])
def test_gaps_and_rare_rows_are_scored_as_they_are(kind):
    rng = np.random.default_rng(0)
    result = rd.fit(gappy(kind, 2000, rng), "y", leaves=16)
    fresh = gappy(kind, 20_000, rng)
    true = rmse(result.tree, fresh)
    assert result.rows == 2000
    assert true < 0.34
    assert result.scores["distilled"].rmse == pytest.approx(true, rel=0.06)
    assert result.scores["forest"].rmse < 0.4
    assert kind == "rare" or "a is missing" in result.tree.rules()


def patients(count, rng):
    who = np.repeat(np.arange(count), 10)
    height = rng.normal(170, 10, count)[who]
    dose = rng.random(len(who))
    y = 3 * rng.normal(size=count)[who] + 2 * dose + rng.normal(0, 0.3, len(who))
    return pd.DataFrame({"patient": [f"P{k}" for k in who], "height": height, "dose": dose, "y": y})


@pytest.mark.slow
def test_subjects_get_a_warning_and_with_group_the_error_on_new_ones():
    rng = np.random.default_rng(1)
    frame = patients(70, rng)
    fresh = patients(3000, rng)
    plain = rd.fit(frame, "y", leaves=8)
    grouped = rd.fit(frame, "y", leaves=8, group="Patient")
    assert len(plain.warnings) == 1
    assert "'patient'" in plain.warnings[0]
    assert "--group" in repr(plain)
    assert plain.scores["distilled"].rmse_high < 1
    assert not grouped.warnings
    assert "new subjects" in repr(grouped)
    assert (
        grouped.scores["distilled"].rmse_low
        < rmse(grouped.tree, fresh)
        < grouped.scores["distilled"].rmse_high
    )
    assert grouped.model.names == ("height", "dose")
    assert grouped.to_dict()["group"] == "patient"
    # A leaf's rows come from 70 subjects at most, whose effects have a standard deviation of 3.
    assert (grouped.tree.leaf_table().eval("high - low") > 2 * 3 / 70**0.5).all()


@pytest.mark.slow
def test_days_get_a_warning_and_with_time_the_error_on_later_ones():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=900), "x": rng.random(900)})
    frame["y"] = np.arange(900) / 100 + frame["x"] + rng.normal(0, 0.3, 900)
    past = frame[:720].sample(frac=1, random_state=0)
    plain = rd.fit(past, "y", leaves=16)
    timed = rd.fit(past, "y", leaves=16, time="when")
    assert len(plain.warnings) == 1
    assert "'when'" in plain.warnings[0]
    assert "--time" in plain.warnings[0]
    assert plain.scores["distilled"].rmse_high < timed.scores["distilled"].rmse_low
    assert not timed.warnings
    assert timed.scores["distilled"].rmse == pytest.approx(rmse(timed.tree, frame[720:]), rel=0.15)


@pytest.mark.parametrize(
    "roles", [{"group": "patient"}, {"time": "day"}, {"group": "patient", "time": "day"}]
)
def test_no_fold_of_a_fold_tests_a_known_subject_or_an_earlier_day(roles):
    frame = patients(40, np.random.default_rng(3)).assign(day=np.arange(400) % 37)
    rows = Rows.of(read_dataset(frame, "y", roles), 0)
    folds = rows.folds()
    folds += [(train[a], train[b]) for train, _ in folds for a, b in rows.inner(train, 3)]
    for train, test in ([frame.iloc[rows.source[part]] for part in fold] for fold in folds):
        assert "group" not in roles or not set(train["patient"]) & set(test["patient"])
        assert "time" not in roles or train["day"].max() < test["day"].min()


@pytest.mark.slow
def test_weights_decide_the_tree_the_scores_and_the_floors():
    rng = np.random.default_rng(4)
    heavy = np.arange(1500) % 3 == 0
    (a, b) = rng.random((2, 1500))
    y = np.where(heavy, a > 0.5, 5 * (b > 0.5)) + rng.normal(0, 0.1, 1500)
    frame = pd.DataFrame(
        {"a": a, "b": b, "w": np.where(heavy, 1e5, 1) * (np.arange(1500) != 1), "y": y}
    )
    result = rd.fit(frame, "y", leaves=2, weight="w")
    assert result.tree.features == (0,)
    assert result.tree.values == pytest.approx([0, 1], abs=0.03)
    assert result.scores["distilled"].rmse == pytest.approx(0.1, rel=0.3)
    assert "weight of 0" in str(result.notes[0])
    assert rmse(result.tree, frame, frame["w"]) < 0.13
    assert result.tree.evidence.mean == pytest.approx([0, 1], abs=0.03)


@pytest.mark.slow
def test_auto_finds_the_true_size_and_a_column_that_gives_the_target_away_is_named():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.integers(4, size=(900, 2)), columns=["a", "b"])
    frame["y"] = (frame["a"] > 0) * (1.0 + (frame["b"] > 1)) + rng.normal(0, 0.2, 900)
    result = rd.fit(frame, "y", leaves="auto")
    assert result.leaves == result.tree.n_leaves == 3
    assert not result.warnings
    assert result.scores["distilled"].rmse == pytest.approx(0.2, rel=0.08)
    assert (
        "'gross' alone gives"
        in rd.fit(frame.assign(gross=np.exp(frame["y"])), "y", leaves=2).warnings[0]
    )


@pytest.mark.slow
def test_real_tables():
    diabetes, wine, cancer = (
        load(as_frame=True).frame for load in (load_diabetes, load_wine, load_breast_cancer)
    )
    assert not rd.fit(diabetes, "target", leaves=2).warnings
    assert not rd.fit(sm.datasets.engel.load_pandas().data, "foodexp", leaves=2).warnings
    assert any("class codes" in warning for warning in rd.fit(wine, "target", leaves=2).warnings)
    assert rd.fit(cancer, "target", leaves=2).scores["best_model"].rmse < 0.15


@pytest.mark.slow
def test_boosting_corrects_residuals_however_small():
    rng = np.random.default_rng(6)
    a, b, c = rng.uniform(-1, 1, (3, 3000))
    rows = Rows.of(
        read_dataset(
            pd.DataFrame({"a": a, "b": b, "c": c, "y": 1e4 * a + b * c + abs(b + c)}), "y"
        ),
        0,
    )
    training = Training(rows, np.arange(2500))
    additive, boosted = (
        np.std(training.predict(x, rows.X[2500:]) - rows.y[2500:]) for x in ("additive", "boosted")
    )
    assert boosted < 0.2 * additive


@pytest.mark.slow
def test_merged_levels_that_predict_the_errors_get_a_warning():
    rng = np.random.default_rng(7)
    zips = rng.integers(600, size=2400)
    frame = pd.DataFrame(
        {"zip": [f"z{k}" for k in zips], "y": 2 * (zips % 2) + rng.normal(0, 0.3, 2400)}
    )
    result = rd.fit(frame, "y", leaves=2)
    assert "'zip' has more levels" in result.warnings[-1]


def test_a_common_price_of_999_and_a_shuffled_rank_are_data():
    rng = np.random.default_rng(8)
    data = read_dataset(pd.DataFrame({"rank": rng.permutation(90), "y": [49, 99, 999] * 30}), "y")
    assert len(data.y) == 90
    assert len(data.columns) == 1
    assert not data.notes


@pytest.mark.slow
def test_one_row_with_nearly_all_the_weight_gives_no_narrow_interval():
    rng = np.random.default_rng(9)
    frame = pd.DataFrame(
        {"x": rng.integers(3, size=700), "w": [1e8, *[1] * 699], "y": rng.normal(size=700)}
    )
    score = rd.fit(frame, "y", leaves=2, weight="w").scores["distilled"]
    assert score.rmse_low < 1 < score.rmse_high
