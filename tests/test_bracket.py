"""How narrow the bracket is, what it says about itself, and that it survives extreme inputs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from exhaustive import quick
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.oracle import analysis
from rdbounds.oracle.bracket import bracket_of


@pytest.mark.parametrize(
    ("model", "n", "sigma2", "width"),
    quick(
        2,
        [
            (rd.LinearModel(rd.profiles.geometric(12, 0.7)), 3000, 0.1, 1.05),
            (rd.BooleanModel(rd.profiles.power(40, 0.7)), 5000, 0.5, 1.05),
            (rd.BooleanModel(np.ones(30), 0.15), 20_000, 0.05, 1.02),
            (
                rd.BooleanModel(rd.profiles.power(10, 1), np.linspace(0.1, 0.8, 10)),
                10**5,
                0.1,
                1.08,
            ),
            (rd.BooleanModel(np.ones(100), 0.02), 10**12, 0.01, 1.02),
            (rd.BooleanModel(rd.profiles.power(25, 1.2), 0.12), 3000, 1.0, 1.15),
            (rd.AdditiveModel([rd.Component(np.exp, stats.uniform())] * 6), 2000, 0.05, 1.25),
        ],
    ),
)
def test_widths(model, n, sigma2, width):
    found = rd.bracket(model, n=n, sigma2=sigma2, empty_leaf="zero")
    assert 1 <= found.ratio <= width


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        rd.BooleanModel(np.arange(1, 13), np.linspace(0.2, 0.7, 12)),
        rd.BooleanModel(np.ones(100), 0.3),
    ],
)
def test_twelve_bits_and_a_hundred_identical_are_bracketed_closely(model):
    assert rd.bracket(model, n=5000, empty_leaf="zero").ratio < 1.1


@pytest.mark.slow
def test_a_wide_bracket_gives_the_methods_reasons_and_a_narrow_one_none():
    wide = rd.bracket(rd.LinearModel([1.0], stats.norm()), n=10**12)
    assert wide.ratio < 1.5 and "more finely than" in wide.notes[0]
    assert not rd.bracket(rd.LinearModel([1.0]), n=10**6).notes


@pytest.mark.slow
def test_a_feature_cut_more_finely_than_its_bins_keeps_a_useful_floor():
    assert rd.bracket(rd.LinearModel([1.0], stats.norm()), n=10**7).ratio < 1.45


@pytest.mark.slow
def test_features_with_more_levels_than_the_bins_allow():
    first, second = (
        rd.Component(phi, stats.randint(0, 600)) for phi in (1.0, lambda x: 20 * np.sqrt(x))
    )
    found = rd.bracket(
        rd.AdditiveModel([first, second]), n=10**4, sigma2=1.0, empty_leaf="cell_mean"
    )
    assert 1 <= found.ratio < 3


@pytest.mark.parametrize(
    ("components", "n", "sigma2", "known"),
    quick(
        1,
        [
            ([rd.Component(1.0), rd.Component(0.6)], 100, 0.001, 0.00515),
            ([rd.Component(lambda x: np.floor(20 * x) % 2)], 20_000, 0.01, 1.01e-5),
            ([rd.Component(lambda x: x // 7 % 2, stats.randint(0, 2000))], 10**5, 0.01, 2.9e-5),
            (
                [
                    rd.Component(
                        [1, 0, 3, 3, 0], rd.Levels(list("abcde"), np.array([1, 7, 4, 6, 10]) / 28)
                    )
                ],
                56,
                0.01,
                7.8e-4,
            ),
        ],
    ),
)
def test_the_ceiling_is_as_good_as_a_plain_tree(components, n, sigma2, known):
    """The known risks are of trees on a grid, cut at the jumps, or found by exhaustive search."""
    assert rd.bracket(rd.AdditiveModel(components), n=n, sigma2=sigma2).upper <= known


@pytest.mark.slow
def test_on_heavy_tails_the_ceiling_is_as_good_as_cart_on_noise_free_rows():
    model, setting = rd.LinearModel([1, 1, 1], stats.lognorm(1)), {"n": 10**4, "sigma2": 14.0}
    X = model.sample(100_000, seed=0)
    cart = DecisionTreeRegressor(max_leaf_nodes=160, min_samples_leaf=50).fit(X, model.evaluate(X))
    assert rd.bracket(model, **setting).upper <= rd.tree_risk(model, cart, **setting).total


@pytest.mark.parametrize("min_leaf", quick(1, [1, 2.5, 40, 1000]))
@pytest.mark.parametrize(
    "model", quick(1, [rd.LinearModel([1, 1, 0.5]), rd.LinearModel([1, 2], stats.expon())])
)
def test_the_tree_keeps_to_min_leaf(model, min_leaf):
    found = rd.bracket(model, n=1000, sigma2=0.01, empty_leaf="cell_mean", min_leaf=min_leaf)
    assert (
        found.risk.min_samples_per_leaf >= min_leaf * (1 - 1e-9) and 0 < found.lower <= found.upper
    )


@pytest.mark.parametrize(
    "given",
    [{"min_leaf": -1}, {"min_leaf": 0.5}, {"min_leaf": 11}, {"min_leaf": 0, "empty_leaf": "zero"}],
)
def test_bad_min_leaf(given):
    with pytest.raises(ValueError, match="^min_leaf"):
        rd.bracket(rd.BooleanModel([1.0]), n=10, **given)


def test_many_identical_bits_at_a_small_n():
    assert rd.bracket(rd.BooleanModel(np.ones(100_000)), n=10, empty_leaf="zero").ratio < 1.05


def test_the_zero_rule_depends_on_signs_and_the_intercept():
    def risk(beta, **extra):
        return rd.bracket(
            rd.BooleanModel(beta, **extra), n=16, sigma2=0.01, empty_leaf="zero"
        ).upper

    assert risk([1, 1, -1, -1]) < 0.8 * risk([1, 1, 1, 1])
    assert risk([1, 1, -1, -1], intercept=2) == pytest.approx(risk([1, 1, 1, 1]), rel=1e-12)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("build", [rd.LinearModel, lambda beta: rd.BooleanModel(beta, 0.3)])
def test_the_bracket_scales(build, scale):
    beta = np.array([1, -0.5, 0.25])
    plain = rd.bracket(build(beta), n=300, empty_leaf="zero")
    scaled = rd.bracket(build(scale * beta), n=300, sigma2=scale**2, empty_leaf="zero")
    assert (scaled.lower / scale**2, scaled.upper / scale**2) == pytest.approx(
        (plain.lower, plain.upper), rel=1e-4
    )


@pytest.mark.parametrize("n", [1, 10**18])
@pytest.mark.parametrize("sigma2", [0, 1])
@pytest.mark.parametrize(
    "model",
    quick(
        3,
        [
            rd.BooleanModel([0, 0]),
            rd.BooleanModel([1, -1, 2], [0, 1, 0.9]),
            rd.BooleanModel([1e100, 1e-100], 0.2),
            rd.LinearModel([0.0]),
            rd.LinearModel([1e-100]),
            rd.LinearModel([1e100, 0, 1e-100]),
        ],
    ),
)
def test_extreme_inputs_are_answered(model, sigma2, n):
    document = json.loads(
        json.dumps(rd.analyze(model, n=n, sigma2=sigma2).to_dict(), allow_nan=False)
    )
    for found in document["results"][0]["brackets"].values():
        assert 0 <= found["lower"] <= found["upper"]
        if n == 1:
            assert (found["lower"], found["upper"]) == pytest.approx(
                [2 * model.variance + sigma2] * 2, rel=1e-3, abs=0
            )
    assert all(
        bound.get("status") != "refuted" for bound in document["results"][0]["bounds"].values()
    )


@pytest.mark.parametrize(
    ("ends", "status"), [((0.1, 0.2), "confirmed"), ((0, 0.2), "undecided"), ((0, 1e-5), "refuted")]
)
def test_statuses_are_judged_under_zero(monkeypatch, ends, status):
    def moved(setting):
        found = bracket_of(setting)
        return replace(found, lower=ends[0], upper=ends[1]) if found.empty_leaf == "zero" else found

    monkeypatch.setattr(analysis, "bracket_of", moved)
    found = rd.analyze(rd.BooleanModel([1.0]), n=100, method="kkt", empty_leaf="ancestor")
    assert found.results[0].statuses == {"theorem_b_5": status} and list(
        found.results[0].brackets
    ) == ["ancestor"]
    assert bool(found.warnings) == (status == "refuted")
