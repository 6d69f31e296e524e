"""Models: their moments against closed forms, and what they refuse."""

import numpy as np
import pytest
from scipy import stats

import rdbounds as rd


def one(phi, marginal=None):
    return rd.AdditiveModel([rd.Component(phi, marginal, name="dose")])


@pytest.mark.parametrize(
    ("phi", "marginal", "mean", "variance"),
    [
        (np.square, stats.uniform(), 1 / 3, 4 / 45),
        (np.log, None, -1, 1),
        (np.exp, stats.norm(), np.exp(0.5), np.e * (np.e - 1)),
        (lambda x: x > 0.3, stats.uniform(), 0.7, 0.21),
        (lambda x: x + 1e9, stats.norm(), 1e9, 1),
        (2.0, stats.beta(0.5, 0.5), 1, 0.5),
        (1.0, stats.t(5, loc=1), 1, 5 / 3),
        (np.square, stats.poisson(3), 12, 165),
        (1.0, stats.geom(0.001), 1000, 999_000),
        (1.0, stats.rv_discrete(values=([1, 5], [0.75, 0.25]))(loc=2), 4, 3),
        ({"a": 0, "b": 4}, {"a": 0.75, "b": 0.25}, 1, 3),
        ([5, 1, 3], rd.Levels([9, 2, 4]), 3, 8 / 3),
    ],
)
def test_moments(phi, marginal, mean, variance):
    model = one(phi, marginal)
    assert (model.mean, model.variance) == pytest.approx((mean, variance), rel=1e-6)
    assert model.evaluate(model.sample(40_000, 0)).mean() == pytest.approx(
        mean, abs=4 * np.sqrt(variance / 40_000)
    )


def test_interval_moments_of_a_normal_feature():
    low = np.array([-np.inf, -1.0, 4.0, 0.3])
    high = np.array([0.0, 2.0, np.inf, 0.31])
    mass, mean, variance = one(1.0, stats.norm()).feature(0).moments(low, high)
    assert mass == pytest.approx(stats.norm.sf(low) - stats.norm.sf(high), rel=1e-10)
    assert mean == pytest.approx(stats.truncnorm.mean(low, high), rel=1e-8)
    assert variance == pytest.approx(stats.truncnorm.var(low, high), rel=1e-6)


@pytest.mark.parametrize(
    ("phi", "marginal", "word"),
    [
        (np.sqrt, stats.norm(), "nan"),
        (1.0, stats.cauchy(), "converge"),
        (1.0, stats.t(2), "converge"),
        (lambda x: 1 / np.sqrt(x), None, "converge"),
        (lambda x: 1 / (x - 0.3), None, "converge"),
        (1.0, stats.zipf(2.9), "converge"),
        (lambda x: 2.0**x, stats.geom(0.5), "converge"),
        (lambda x: x[:3], None, "as many numbers"),
        (lambda x: max(x, 0), None, "as many numbers"),
        ([1, 2], rd.Levels(list("abc")), "one effect per level"),
    ],
)
def test_a_bad_component_is_refused_by_name(phi, marginal, word):
    with pytest.raises(ValueError, match=f"'dose'.*{word}"):
        one(phi, marginal)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rd.BooleanModel([]), "beta must not be empty"),
        (lambda: rd.BooleanModel([1, np.nan]), "beta must be finite; got nan as entry 2"),
        (lambda: rd.BooleanModel([[1, 2]]), "beta must be a flat list"),
        (lambda: rd.BooleanModel([1j]), "beta must be a list of real numbers"),
        (lambda: rd.BooleanModel(range(10**9)), "beta must have at most 10,000,000"),
        (lambda: rd.BooleanModel([1, 2], [0.5]), "pi must be one number, or one per coefficient"),
        (lambda: rd.LinearModel([1], stats.poisson(1)), "marginal must be continuous"),
        (lambda: rd.LinearModel([1], stats.norm(0, -1)), "marginal must have valid"),
        (lambda: rd.LinearModel([1], "norm"), "marginal must be a frozen"),
        (lambda: rd.SlopeModel([1], 3, 0.5), "q_min times the volume"),
        (lambda: rd.Levels([1, 1]), "values must be distinct"),
        (lambda: rd.Levels([1, 2], [0.5, 0.6]), "probabilities must sum to 1"),
        (lambda: rd.profiles.power(10**12, 1), "d must be at most 10,000,000"),
        (lambda: rd.profiles.sparse(3, 4), "s must be at most 3"),
        (lambda: rd.bracket(rd.SlopeModel([1]), n=10), "model must be a BooleanModel"),
        (lambda: rd.bracket(rd.LinearModel([1]), n=[10, 20]), "n must be a number"),
        (
            lambda: rd.bracket(rd.LinearModel([1]), n=10, empty_leaf="mean"),
            "empty_leaf must be one of",
        ),
        (lambda: rd.rate_distortion_bound(one(np.square), n=10), "model must be linear"),
        (
            lambda: rd.rate_distortion_bound(rd.LinearModel([1]), n=[10, 2.5]),
            "n must be a whole number; got 2.5",
        ),
        (lambda: rd.slope_bound(rd.BooleanModel([1]), n=10), "model does not fit Theorem C.1"),
    ],
)
def test_errors_name_the_argument_and_the_rule(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_profiles():
    assert rd.profiles.sparse(4, 2).tolist() == [1, 1, 0, 0]
    assert rd.profiles.power(3, 2) == pytest.approx([1, 1 / 4, 1 / 9], rel=1e-15)
    assert rd.profiles.geometric(2, 0.75, norm=10) == pytest.approx([8, 6], rel=1e-15)


def test_a_model_keeps_its_own_copy():
    beta = np.ones(3)
    model = rd.BooleanModel(beta)
    beta[0] = 9
    assert model.variance == 0.75


def test_lemma_4_1_holds_without_a_variance():
    found = rd.analyze(rd.LinearModel([1], stats.cauchy()), n=100)
    assert found.results[0].bounds["lemma_4_1"].value > 0 and not found.results[0].brackets
    assert "does not converge" in found.warnings[0]
