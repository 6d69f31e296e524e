"""The leaf budget against every tree on small models, known quantisers, and CART."""

import numpy as np
import pytest
from exhaustive import as_bits, as_model, least_bias, quick, random_bits, random_levels
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd


@pytest.mark.parametrize("seed", quick(6, range(24)))
def test_small_models_against_every_tree(seed):
    rng = np.random.default_rng(seed)
    features = random_levels(rng)[0] if seed % 2 else as_bits(*random_bits(rng, most=4)[:2])
    model, truth = as_model(features), least_bias(features, 9)
    for leaves in (1, 2, 3, 5, 9):
        found = rd.leaf_budget(model, leaves=leaves)
        assert found.lower <= truth[leaves - 1] * (1 + 1e-9) and found.tree.n_leaves <= leaves
        assert (
            truth[leaves - 1] * (1 - 1e-9) - 1e-25 <= found.upper <= 1.5 * truth[leaves - 1] + 1e-25
        )


def test_a_rare_bit_costs_two_leaves_and_no_more():
    model = rd.BooleanModel([1.0], 1e-9)
    assert rd.leaf_budget(model, leaves=1).lower == pytest.approx(1e-9, rel=1e-6)
    assert (rd.leaf_budget(model, leaves=2).lower, rd.leaf_budget(model, leaves=2).upper) == (0, 0)


@pytest.mark.parametrize(
    ("leaves", "error"), quick(1, [(2, 1 - 2 / np.pi), (4, 0.11748), (8, 0.034548)])
)
def test_one_normal_feature_against_the_best_quantisers(leaves, error):
    found = rd.leaf_budget(rd.LinearModel([1.0], stats.norm()), leaves=leaves)
    assert (
        0.98 * error < found.lower <= error * (1 + 1e-4)
        and error * (1 - 1e-4) <= found.upper < 1.02 * error
    )


@pytest.mark.parametrize("seed", quick(1, range(12)))
def test_lines_and_fair_bits_are_bracketed_within_a_tenth(seed):
    rng = np.random.default_rng(seed)
    beta = rng.normal(size=rng.integers(1, 40)) ** rng.integers(0, 3)
    for model in (rd.LinearModel(beta), rd.BooleanModel(beta)):
        for leaves in (2 ** rng.uniform(0, min(1.5 * len(beta), 45), 3)).astype(int):
            found = rd.leaf_budget(model, leaves=leaves)
            assert found.tree.n_leaves <= leaves and (
                found.ratio < 1.1 or found.lower < model.variance / 10
            )


@pytest.mark.slow
@pytest.mark.parametrize("leaves", [3, 20, 150])
@pytest.mark.parametrize(
    "model",
    [
        rd.LinearModel([1, 1, 0.5]),
        rd.LinearModel([1, -0.7], stats.expon()),
        rd.BooleanModel(rd.profiles.power(16, 0.5), 0.15),
        rd.AdditiveModel(
            [rd.Component(np.sin, stats.norm(0, 2)), rd.Component(0.3, stats.poisson(3))]
        ),
    ],
)
def test_the_ceiling_is_as_good_as_cart_on_noise_free_rows(model, leaves):
    X = model.sample(40_000, seed=0)
    cart = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(X, model.evaluate(X))
    found = rd.leaf_budget(model, leaves=leaves)
    assert found.upper == pytest.approx(rd.tree_risk(model, found.tree, n=1).bias, rel=1e-9)
    assert found.lower <= found.upper <= rd.tree_risk(model, cart, n=1).bias * (1 + 1e-9)


@pytest.mark.slow
def test_the_necessary_leaves_are_necessary():
    features = as_bits([1, 0.7, 0.5, 0.2], 0.3)
    truth = least_bias(features, 16)
    for risk in (0.3, 0.05, 0.011):
        first = 1 + int(np.argmax(truth <= risk))
        assert first - 1 <= rd.sample_size(as_model(features), risk=risk).necessary_leaves <= first


@pytest.mark.parametrize("leaves", [0, 2.5, -1, np.nan, "8", 1e19])
def test_bad_budgets(leaves):
    with pytest.raises(ValueError, match="^leaves"):
        rd.leaf_budget(rd.LinearModel([1.0]), leaves=leaves)
