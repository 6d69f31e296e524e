"""Learners are measured fairly.

Units do not matter, every learner is seeded, and each answers only for its own warnings and
failures.
"""

import threading
import warnings

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.simulation.registry import DEFAULT

LINE = rd.LinearModel([1.0, 0.5])
SMALL = {"n": 60, "runs": 2, "bracket": False}


def risks(result):
    return {name: row[0].risk for name, row in result.measurements.items()}


def in_units(x_unit=1.0, x_offset=0.0, y_unit=1.0, intercept=0.0, learners=DEFAULT):
    law = stats.uniform(x_offset, x_unit)
    model = rd.AdditiveModel(
        [rd.Component(beta * y_unit / x_unit, law) for beta in (1, 0.5)], intercept
    )
    result = rd.simulate(model, sigma2=0.01 * y_unit**2, learners=learners, **SMALL)
    return {name: risk / y_unit**2 for name, risk in risks(result).items()}, result.warnings


UNITS = [
    {"x_unit": 1e-9},
    {"x_unit": 1e35},
    {"x_offset": 1e7},
    {"y_unit": 1e-12},
    {"y_unit": 1e12},
    {"intercept": 1e20},
]


@pytest.mark.slow
@pytest.mark.parametrize("units", UNITS, ids=str)
def test_built_in_learners_do_not_depend_on_units(units):
    measured, warned = in_units(**units)
    assert measured == pytest.approx(in_units()[0], rel=1e-4) and not warned


@pytest.mark.parametrize("name", ["bart", "spike_tree"])
@pytest.mark.slow
def test_the_bayesian_learners_do_not_depend_on_units(name, monkeypatch):
    pytest.importorskip("stochtree")
    monkeypatch.setitem(SMALL, "runs", 1)
    odd = in_units(x_unit=1e-9, y_unit=1e-12, intercept=1e8, learners=name)[0]
    assert odd == pytest.approx(in_units(learners=name)[0], rel=1e-4)


@pytest.mark.parametrize(
    "units", [{"x_unit": 1e-9}, {"x_offset": 1e7}, {"y_unit": 1e-12}, {"intercept": 1e9}], ids=str
)
def test_a_users_tree_is_rescued_from_bad_units_and_other_regressors_are_warned(units):
    chosen = {"tree": make_pipeline(DecisionTreeRegressor(max_depth=2)), "ridge": Ridge()}
    measured, warned = in_units(**units, learners=chosen)
    usual, usual_warnings = in_units(learners=chosen)
    assert measured["tree"] == pytest.approx(usual["tree"], rel=1e-4) and not usual_warnings
    assert "standard units" in warned[0] and "as they are" in warned[1]


def test_a_users_regressor_sees_the_models_own_units():
    model = rd.AdditiveModel([rd.Component(0.0, stats.uniform(5, 3))], intercept=7)
    result = rd.simulate(
        model, learners={"ten": DummyRegressor(strategy="constant", constant=10)}, **SMALL
    )
    assert risks(result) == {"ten": pytest.approx(9)}


def test_trees_tell_apart_levels_that_single_precision_would_merge():
    model = rd.AdditiveModel([rd.Component([0, 1, 0, 1, 0], rd.Levels([0, 1, 1e12, 2e12, 3e12]))])
    assert risks(rd.simulate(model, n=200, sigma2=0, runs=2, learners="cart", bracket=False)) == {
        "cart": 0
    }


def test_an_offset_that_rounds_the_data_away_is_refused():
    with pytest.raises(ValueError, match="rounding hides its spread"):
        rd.simulate(rd.LinearModel([1], stats.uniform(1e15, 1)), **SMALL)


def test_bart_runs_on_the_smallest_sample_and_a_users_own_is_seeded():
    own = pytest.importorskip("stochtree").StochTreeBARTRegressor(num_gfr=2, num_mcmc=5)
    assert (
        risks(rd.simulate(LINE, n=10, sigma2=0.01, runs=1, learners="bart", bracket=False))["bart"]
        < 1
    )
    first, again = (
        risks(rd.simulate(LINE, learners=[own, make_pipeline(own)], **SMALL)) for _ in range(2)
    )
    assert first == again and own.general_params is None


def test_shuffled_folds_are_seeded():
    search = GridSearchCV(Ridge(), {"alpha": np.geomspace(0.1, 100, 10)}, cv=KFold(2, shuffle=True))
    first, again = (risks(rd.simulate(LINE, learners=search, **SMALL)) for _ in range(2))
    assert first == again


class Fussy(LinearRegression):
    def fit(self, X, y):
        if len(y) < 50:
            X[:] = 0
            raise RuntimeError("too few\nrows")
        return super().fit(X, y)


def test_a_learner_that_fails_costs_only_its_own_results():
    settings = {**SMALL, "n": [20, 60]}
    result = rd.simulate(LINE, learners=[Fussy(), "cart"], **settings)
    assert [point.runs for point in result.measurements["Fussy"]] == [0, 2]
    assert (
        result.measurements["cart"]
        == rd.simulate(LINE, learners="cart", **settings).measurements["cart"]
    )
    (warning,) = result.warnings
    assert (
        "Fussy failed in 2 of 4 runs" in warning and "n = 20: RuntimeError: too few rows" in warning
    )
    with pytest.raises(ValueError, match="failed in every run. Fussy: RuntimeError"):
        rd.simulate(LINE, learners=Fussy(), **{**SMALL, "n": 20})


def test_threads_do_not_swap_warnings():
    """One thread's quiet learner is at work just while the other's loud one warns."""
    meeting = threading.Barrier(2, timeout=30)
    ahead = threading.Semaphore(1)

    class Loud(LinearRegression):
        def fit(self, X, y):
            if not ahead.acquire(blocking=False):
                meeting.wait()
                warnings.warn("loud", stacklevel=1)
                meeting.wait()
            return super().fit(X, y)

    last = threading.Semaphore(1)

    class Quiet(LinearRegression):
        def fit(self, X, y):
            if last.acquire(blocking=False):
                meeting.wait()
                meeting.wait()
            return super().fit(X, y)

    before = warnings.showwarning, list(warnings.filters)
    with joblib.parallel_config(backend="threading"):
        result = rd.simulate(LINE, learners=[Loud(), Quiet()], jobs=2, **SMALL)
    assert result.warnings == ("Loud warned in 1 of 2 runs: loud",)
    assert (warnings.showwarning, warnings.filters) == before
