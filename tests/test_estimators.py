import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import rdbounds as rd

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"same": 1, "soil": RNG.choice(["clay", "sand", "loam"], 300), "rain": RNG.random(300)}
)
Y = pd.Series(3 * (X["soil"] == "sand") + 2 * X["rain"] + RNG.normal(0, 0.3, 300), name="crop")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["DistilledTreeRegressor", "DistilledTreeClassifier"])
def test_scikit_learns_checks(name):
    why = "a repeated row counts twice towards min_samples_leaf, and a row of weight 2 once"
    check_estimator(
        getattr(rd, name)(4),
        expected_failed_checks={
            f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")
        },
    )


@pytest.mark.slow
@pytest.mark.parametrize("leaves", [6, "auto"])
def test_the_tree_is_that_of_fit(leaves):
    gappy, weights = X.assign(rain=X["rain"].where(X.index % 7 > 0)), 1 + X.index % 3
    model = rd.DistilledTreeRegressor(leaves, random_state=3).fit(gappy, Y, weights)
    result = rd.fit(gappy.assign(crop=Y, w=weights), "crop", leaves=leaves, weight="w", seed=3)
    assert model.tree_.rules() == result.tree.rules() and model.tree_.n_features == 3
    assert model.predict(gappy).tolist() == model.tree_.predict(gappy.to_numpy()).tolist()


def test_every_leaf_holds_real_rows_and_its_evidence_is_theirs():
    frame = sm.datasets.grunfeld.load_pandas().data
    features, y = frame.drop(columns="invest"), frame["invest"]
    for least in (5, 40):
        model = rd.DistilledTreeRegressor(min_samples_leaf=least).fit(features, y)
        table, seen = model.tree_.leaf_table(), y.groupby(model.apply(features))
        assert (
            table["rows"].tolist() == seen.size().tolist()
            and table["rows"].min() >= least < len(table) * least
        )
        low, high = stats.t.interval(0.95, seen.size() - 1, seen.mean(), seen.sem())
        expected = np.array([seen.mean(), low.clip(y.min()), high.clip(max=y.max())]).T
        assert table[["mean", "low", "high"]].to_numpy() == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
def test_claims_that_are_never_negative_get_no_negative_prediction():
    claims = (Y - 3.5).clip(0)
    for teacher in (None, LinearRegression()):
        values = (
            rd.DistilledTreeRegressor(teacher=teacher)
            .fit(X[["rain"]].assign(sand=Y > 2.7), claims)
            .tree_.values
        )
        assert 0 <= values.min() < values.max() <= claims.max()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_parity_gets_a_tree(seed):
    bits = np.random.default_rng(seed).integers(2, size=(2000, 12))
    y = 2 * (bits[:, :4].sum(axis=1) % 2)
    assert (
        rd.DistilledTreeRegressor(16, random_state=seed).fit(bits, y).tree_.evidence.rows.min() >= 5
    )


def test_the_teacher_is_what_is_copied():
    by_name = make_column_transformer((OneHotEncoder(), ["soil"]), remainder="passthrough")
    model = rd.DistilledTreeRegressor(16, teacher=make_pipeline(by_name, LinearRegression())).fit(
        X, Y
    )
    assert np.std(model.predict(X) - 3 * (X["soil"] == "sand") - 2 * X["rain"]) < 0.15
    backwards = FrozenEstimator(LinearRegression().fit([[0], [1]], [4, 1]))
    model = rd.DistilledTreeRegressor(2, teacher=backwards).fit(X[["rain"]].to_numpy(), Y)
    assert model.predict([[0], [1]]) == pytest.approx([3.25, 1.75], abs=0.1)
    with pytest.raises(ValueError, match="teacher must be a regressor"):
        rd.DistilledTreeRegressor(teacher=LogisticRegression()).fit(X, Y)


@pytest.mark.parametrize("teacher", [None, LogisticRegression(C=100), LinearRegression()])
def test_the_classifier_gives_chances_and_wilsons_interval(teacher):
    x = np.random.default_rng(1).integers(2, size=(1000, 1))
    y = np.where(np.random.default_rng(2).random(1000) < 0.2 + 0.5 * x[:, 0], "well", "ill")
    model = rd.DistilledTreeClassifier(teacher=teacher).fit(x, y)
    assert (
        model.predict([[0], [1]]).tolist() == ["ill", "well"]
        and "P(y = well)" in model.tree_.rules()
    )
    assert model.predict_proba([[0], [1]]) == pytest.approx(
        np.array([[0.8, 0.2], [0.3, 0.7]]), abs=0.04
    )
    rows, mean, *ends = (column[0] for column in model.tree_.evidence)
    assert ends == pytest.approx(
        stats.binomtest(round(rows * mean), rows).proportion_ci(method="wilson"), rel=1e-4
    )
    with pytest.raises(ValueError, match="two classes; got 3"):
        model.fit(x, np.arange(1000) % 3)


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(
        StandardScaler(), rd.DistilledTreeRegressor(teacher=LinearRegression())
    )
    grid = {"distilledtreeregressor__max_leaf_nodes": [1, 8]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X[["rain"]], 5 * X["rain"])
    assert search.best_score_ == pytest.approx(1 - 1 / 8**2, abs=0.01)


def test_no_limit_on_leaves_allows_all_that_the_depth_does():
    X = np.arange(640.0)[:, None]
    teacher = LinearRegression()
    model = rd.DistilledTreeRegressor(None, max_depth=6, teacher=teacher).fit(X, X[:, 0])
    assert 32 < model.tree_.n_leaves <= 64


def test_fit_sends_those_who_pass_x_and_y_to_the_estimators():
    with pytest.raises(ValueError, match="use DistilledTreeRegressor"):
        rd.fit(pd.DataFrame({"x": range(40)}), pd.Series(range(40)))
