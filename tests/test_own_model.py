"""A user's own model, as a teacher or to be compared: it gets the weights, and may classify."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import rdbounds as rd
from rdbounds.distilling import Rows, read_dataset
from rdbounds.distilling.own_model import check_compared, compared
from rdbounds.learners.seeding import fit_copy, is_estimator
from rdbounds.learners.weighting import unweighted_parts

X = np.random.default_rng(0).random((200, 2))
HEAVY = np.arange(200) % 2 == 0
#: The heavy rows rise with the first column and the light rows fall, so unweighted they cancel.
Y = np.where(HEAVY, 10, -10) * X[:, 0]
WEIGHTS = np.where(HEAVY, 100.0, 1.0)


def scaled(model):
    return Pipeline([("scale", StandardScaler()), ("model", model)])


LINE = scaled(LinearRegression())
NESTED = {
    "pipeline": LINE,
    "voting": VotingRegressor([("a", LINE), ("b", Ridge()), ("c", "drop")]),
    "stacking": StackingRegressor([("a", LINE)]),
    "stacking into a pipeline": StackingRegressor([("a", Ridge())], final_estimator=LINE),
    "pipeline of a stack": scaled(StackingRegressor([("a", LINE)])),
    "transformed target": TransformedTargetRegressor(LINE, transformer=StandardScaler()),
    "default transformed target": scaled(TransformedTargetRegressor()),
    "search": GridSearchCV(scaled(Ridge()), {"model": [KNeighborsRegressor(), LINE]}, cv=2),
    "search of a stack": GridSearchCV(
        StackingRegressor([("a", scaled(Ridge()))], cv=2), {"a__model__alpha": [0.1, 1]}, cv=2
    ),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", NESTED)
def test_nested_models_give_weighted_least_squares(name, routing):
    expected = LinearRegression().fit(X, Y, WEIGHTS).predict(X)
    with config_context(enable_metadata_routing=routing):
        assert is_estimator(NESTED[name])
        predictions = fit_copy(NESTED[name], 0, X, Y, WEIGHTS).predict(X)
    assert predictions == pytest.approx(expected, abs=0.3)
    assert type(LINE) is Pipeline


def test_a_model_that_refuses_routing_gets_its_weights():
    theirs = AdaBoostRegressor(n_estimators=5, random_state=0)
    ours = fit_copy(make_pipeline(theirs), 0, X, Y, WEIGHTS)
    assert ours.predict(X) == pytest.approx(theirs.fit(X, Y, WEIGHTS).predict(X))


def test_a_step_that_requests_the_weights_gets_them():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        line = LinearRegression().set_fit_request(sample_weight=True)
        fitted = fit_copy(make_pipeline(scaler, line), 0, X, Y, WEIGHTS)
    assert fitted[0].mean_ == pytest.approx(np.average(X, axis=0, weights=WEIGHTS))


def test_a_member_that_takes_no_weights_leaves_them_to_the_others():
    model = VotingRegressor([("line", LINE), ("near", scaled(KNeighborsRegressor()))])
    line = LinearRegression().fit(X, Y, WEIGHTS).predict(X)
    near = scaled(KNeighborsRegressor()).fit(X, Y).predict(X)
    assert fit_copy(model, 0, X, Y, WEIGHTS).predict(X) == pytest.approx((line + near) / 2)
    assert unweighted_parts(model) == ["KNeighborsRegressor"]


def test_a_stack_teaches_with_its_weights():
    model = rd.DistilledTreeRegressor(4, teacher=NESTED["stacking"])
    assert model.fit(X, Y, sample_weight=WEIGHTS).predict([[0.95, 0.5]])[0] > 7


def test_a_classifier_is_compared_by_its_chances():
    yes = np.random.default_rng(1).random(200) < X[:, 0]
    frame = pd.DataFrame(X, columns=["a", "b"])
    rows = Rows.of(read_dataset(frame.assign(y=np.where(yes, "yes", "no")), "y"), 0)
    fold = rows.folds()[0]
    train = rows.source[fold.train]
    expected = LogisticRegression().fit(X[train], yes[train]).predict_proba(X)[:, 1]

    check_compared(LogisticRegression(), binary=True)
    predictions, notes = compared(LogisticRegression(), rows, [fold])
    chances = rows.centre + rows.scale * predictions[0]
    assert chances == pytest.approx(expected[rows.source[fold.test]])
    assert not notes
    assert "no predict_proba" in compared(RidgeClassifier(), rows, [fold])[1][0]
    with pytest.raises(ValueError, match="compare must be a regressor unless the target is yes/no"):
        check_compared(LogisticRegression(), binary=False)
