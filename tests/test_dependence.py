"""Rows that are not independent are noticed, and tables that only look so are left alone."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from rdbounds.distilling import HeldOut, Rows, Training, read_dataset
from rdbounds.fitting.dependence import find_dependence
from rdbounds.fitting.row_order import looks_like_time

ROWS = 480


def suspected(frame, **roles):
    """The confirmed suspicions, from a validation of only the two models that they need."""
    rows = Rows.of(read_dataset(frame, "y", roles), 0)
    folds = rows.folds()[:5]
    predictions = {"linear": [], "forest": []}
    for fold in folds:
        training = Training(rows, fold.train)
        for name, values in predictions.items():
            values.append(training.predict(name, rows.X[fold.test]))
    held_out = HeldOut(rows, folds)
    return find_dependence(
        SimpleNamespace(rows=rows, held_out=held_out, predictions=predictions, reference="forest")
    )


def visits(attributes):
    """Shuffled visits of 40 subjects, and the subject of each."""
    rng = np.random.default_rng(0)
    everyone = pd.DataFrame(
        {
            "height": rng.normal(170, 10, 40),
            "age": rng.integers(20, 60, 40),
            "region": rng.choice(list("ABCDE"), 40),
            "grade": rng.integers(1, 6, 40),
            "sex": rng.choice(["f", "m"], 40),
            "floor": rng.integers(4, size=40),
        }
    )
    who = rng.integers(40, size=ROWS)
    frame = everyone[attributes].iloc[who].reset_index(drop=True)
    frame["dose"] = rng.random(ROWS)
    frame["y"] = frame["dose"] + 2 * rng.normal(size=40)[who] + rng.normal(0, 0.5, ROWS)
    return frame, who


@pytest.mark.slow
@pytest.mark.parametrize(
    "attributes", [["height"], ["age", "sex"], ["region", "grade", "sex", "floor"]]
)
def test_shuffled_subjects_are_known_by_their_attributes(attributes):
    frame, who = visits(attributes)
    (dependence,) = suspected(frame)
    assert dependence.role == "group"
    assert dependence.column is None
    assert all(repr(name) in dependence.where for name in attributes)
    subject = who[dependence.rows.source]
    for train, test in dependence.folds:
        assert not set(subject[train]) & set(subject[test])


@pytest.mark.slow
def test_subjects_that_were_declared_raise_no_suspicion():
    frame, who = visits(["height"])
    assert not suspected(frame.assign(person=who), group="person")


@pytest.mark.slow
def test_a_series_is_known_by_its_order_alone():
    walks = np.random.default_rng(1).normal(size=(ROWS, 4)).cumsum(axis=0)
    frame = pd.DataFrame(walks, columns=["price", "stock", "rate", "y"])
    (dependence,) = suspected(frame)
    assert dependence.where == "on later rows"
    for train, test in dependence.folds:
        assert dependence.rows.source[train].max() < dependence.rows.source[test].min()
    assert not suspected(frame.sample(frac=1, random_state=0))


@pytest.mark.slow
@pytest.mark.parametrize("by", [["y"], ["size"], ["age"], ["shop", "y"], ["shop", "size"]])
def test_sorting_independent_rows_raises_no_suspicion(by):
    rng = np.random.default_rng(2)
    shop = rng.integers(12, size=ROWS)
    frame = pd.DataFrame({"size": rng.random(ROWS), "age": rng.integers(18, 70, ROWS)})
    frame["shop"] = [f"shop {k}" for k in shop]
    signal = 4 * np.sin(9 * frame["size"]) + 3 * (frame["age"] > 40) + rng.normal(size=12)[shop]
    assert not suspected(frame.assign(y=signal + rng.normal(0, 0.1, ROWS)).sort_values(by))


def wandering_rows(rng, rows=ROWS):
    """Three features and a target, each of which is a random walk."""
    return pd.DataFrame(rng.normal(size=(rows, 4)).cumsum(axis=0), columns=[*"abc", "y"])


def with_a_meter(rng):
    return wandering_rows(rng).assign(odometer=rng.exponential(size=ROWS).cumsum())


def shops_in_turn(rng):
    shops = [wandering_rows(rng, ROWS // 4).assign(shop=name) for name in "ABCD"]
    return pd.concat(shops).sort_index(kind="stable").reset_index(drop=True)


def own_lags(rng):
    price = rng.normal(0.3, 1, ROWS).cumsum()
    return pd.DataFrame({"before": price[1:-1], "earlier": price[:-2], "y": price[2:]})


def steady_trend(rng):
    x = rng.normal(size=ROWS)
    return pd.DataFrame({"x": x, "y": x + np.linspace(0, 5, ROWS) + rng.normal(0, 0.5, ROWS)})


@pytest.mark.slow
@pytest.mark.parametrize("series", [with_a_meter, shops_in_turn, own_lags, steady_trend])
def test_other_kinds_of_series_are_known(series):
    (dependence,) = suspected(series(np.random.default_rng(4)))
    assert dependence.where == "on later rows"


@pytest.mark.slow
def test_rows_that_are_roughly_sorted_raise_no_suspicion():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=["a", "b"])
    frame["y"] = 2 * frame["a"] + frame["b"] ** 2 + rng.normal(size=ROWS)
    by_grade = frame.iloc[frame["y"].round().argsort(kind="stable")]
    with_late_rows = pd.concat([frame[:-20].sort_values("y"), frame[-20:]])
    assert not suspected(by_grade)
    assert not suspected(with_late_rows)


@pytest.mark.slow
def test_a_smooth_curve_on_a_grid_is_no_series():
    x = np.linspace(0, 10, 200)
    y = np.sin(x) + np.random.default_rng(6).normal(0, 0.03, 200)
    assert not suspected(pd.DataFrame({"x": x, "square": (x - 5) ** 2, "y": y}))


@pytest.mark.slow
def test_correlated_ratings_are_no_subjects():
    rng = np.random.default_rng(3)
    latent = rng.normal(3, 1, (ROWS, 1)) + rng.normal(0, 0.4, (ROWS, 3))
    frame = pd.DataFrame(latent.round().clip(1, 5), columns=["a", "b", "c"])
    assert not suspected(frame.assign(y=frame["a"] * frame["b"] + rng.normal(0, 0.3, ROWS)))


@pytest.mark.parametrize(
    "name", ["year", "t", "Time", "fiscal_year", "orderDate", "Year_Sold", "week_no", "day_of_year"]
)
def test_names_of_times(name):
    assert looks_like_time(name, np.arange(9.0), "number")


@pytest.mark.parametrize(
    "name",
    ["total_day_minutes", "delivery_time", "Year_Built", "birth_year", "cost_per_day", "years"],
)
def test_names_of_amounts(name):
    assert not looks_like_time(name, np.arange(9.0), "number")
