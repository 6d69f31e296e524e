"""What a reviewer looks for in a tree and in its report, and scikit-learn's habits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression

import rdbounds as rd
from rdbounds.distilling import Rows, Training, read_dataset


def words(text):
    return " ".join(str(text).split())


@pytest.mark.slow
def test_auto_finds_a_clear_split_for_a_rare_outcome():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    y = rng.random(6000) < 0.02 + 0.07 * (X[:, 0] > 0.6)
    tree = rd.DistilledTreeClassifier("auto").fit(X, y).tree_
    assert tree.feature[0] == 0 and tree.threshold[0] == pytest.approx(0.6, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("absent", "like"), [("dump", "docks"), ("hill", "park")])
def test_a_level_with_no_rows_at_a_split_goes_with_its_like(absent, like):
    rng = np.random.default_rng(0)
    prices = {"dump": 0, "docks": 1, "centre": 2, "park": 6, "hill": 40 if absent == "hill" else 7}
    X = pd.DataFrame({"area": rng.choice(list(prices), 1500, p=[0.1, 0.1, 0.3, 0.4, 0.1])})
    X["large"] = (rng.random(1500) < 0.5) & (X["area"] != absent)
    y = X["area"].map(prices) * (1 + X["large"]) + 60 * X["large"] + rng.normal(size=1500)
    tree = rd.DistilledTreeRegressor(5).fit(X, y).tree_
    new = pd.DataFrame({"area": list(prices), "large": True})
    predicted = dict(zip(prices, tree.predict(new), strict=True))
    assert predicted[absent] == predicted[like] and predicted["docks"] < predicted["park"]


@pytest.mark.slow
def test_each_prediction_lies_in_its_own_interval():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    y = np.exp(0.6 * X[:, 0] + 0.5 * X[:, 1]) + 0.3 * rng.normal(size=500)
    leaves = rd.DistilledTreeRegressor(32).fit(X, y).tree_.leaf_table()
    assert len(leaves) > 20 and leaves["prediction"].between(leaves["low"], leaves["high"]).all()


@pytest.mark.slow
def test_boosting_takes_columns_that_its_sample_finds_empty():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(2, size=400_000)})
    for k in range(6):
        frame[f"rare{k}"] = pd.Series([1.0, 2.0], index=rng.choice(400_000, 2))
    rows = Rows.of(read_dataset(frame.assign(y=2.5 * frame["x"]), "y"), 0)
    predictions = Training(rows, np.arange(400_000)).predict("boosting", rows.X[:50])
    assert predictions == pytest.approx(rows.y[:50], abs=0.01)


@pytest.mark.slow
def test_the_first_sentence_gives_the_error_on_new_subjects_too():
    rng = np.random.default_rng(0)
    subject = np.arange(32).repeat(20)
    frame = pd.DataFrame({"height": rng.normal(170, 10, 32)[subject], "dose": rng.random(640)})
    frame["y"] = frame["dose"] + 2 * rng.normal(size=32)[subject] + 0.5 * rng.normal(size=640)
    result = rd.fit(frame, "y", depth=4, effort=0.02)
    sentence = words(result).split(". ")[0]
    assert result.scores["distilled"].rmse < 1.5 and result.doubt.rmse > 1.8
    assert f"{result.scores['distilled'].rmse:.4g}" in sentence
    assert f"{result.doubt.rmse:.4g}" in sentence
    assert result.scores["depth_floor"].rmse_low is None


@pytest.mark.slow
def test_a_yes_no_target_is_reported_in_its_own_terms():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"late": rng.integers(2, size=4000), "age": rng.random(4000)})
    frame["bad"] = np.where(rng.random(4000) < 0.1 + 0.4 * frame["late"], "yes", "no")
    result = rd.fit(frame, "bad", leaves=2, compare=LogisticRegression())
    # Five in six bad rows are late, and five in fourteen good ones.
    auc = 0.5 + (5 / 6 - 5 / 14) / 2
    log_loss = (np.log(2) - 0.1 * np.log(0.1) - 0.9 * np.log(0.9)) / 2
    for key in ("distilled", "yours"):
        score = result.scores[key]
        assert (score.auc, score.log_loss) == pytest.approx((auc, log_loss), rel=0.03)
    report = words(result)
    assert "base rate" in report.split(". ")[0] and "honest" not in report and "RMSE" not in report
    assert report.endswith("prove a limit that none of them beats.")
    assert "honest CART" in result.details() and "More rows" in result.details()


def test_importances_are_shares_of_the_explained_variance():
    X = np.array([[a, 7, b] for a in (0, 1) for b in (0, 1)] * 20)
    model = rd.DistilledTreeRegressor(4, teacher=LinearRegression()).fit(X, 2 * X[:, 0] + X[:, 2])
    assert model.feature_importances_ == pytest.approx([0.8, 0, 0.2], abs=0.01)


def test_sparse_and_polars_input_give_the_tree_of_a_dense_frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((80, 3)).round(), columns=["x1", "x2", "x3"])
    y = 4 * X["x2"] + rng.normal(size=80)
    kinds = [X, sparse.csr_array(X), pl.DataFrame(X.to_dict("list"))]
    models = [rd.DistilledTreeRegressor(2, teacher=LinearRegression()).fit(x, y) for x in kinds]
    assert len({model.tree_.rules() for model in models}) == 1
    assert models[1].predict(kinds[1]).tolist() == models[0].predict(X).tolist()
    with pytest.raises(ValueError, match="same order"):
        models[2].predict(kinds[2].select("x2", "x1", "x3"))


def test_an_estimator_takes_a_price_of_999_as_it_is():
    prices = np.random.default_rng(0).choice([19.0, 49, 99, 999], (200, 1), p=[0.4, 0.3, 0.2, 0.1])
    model = rd.DistilledTreeRegressor(4, teacher=LinearRegression()).fit(prices, prices[:, 0])
    assert model.predict([[999], [1000]]) == pytest.approx(999)


def test_class_weight_balances_the_chances_and_groups_widen_the_intervals():
    subject = np.arange(200) // 10
    X, y = np.arange(200)[:, None] % 2, subject < 4
    model = rd.DistilledTreeClassifier(1, teacher=LogisticRegression())
    by_row = model.fit(X, y).tree_.evidence
    by_subject = model.fit(X, y, groups=subject).tree_.evidence
    assert by_subject.high - by_subject.low > 2.5 * (by_row.high - by_row.low)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.2, abs=0.01)
    model.set_params(class_weight="balanced").fit(X, y)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.01)
