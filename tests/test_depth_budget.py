"""`depth_budget` against exhaustive searches and closed forms."""

import itertools
import pickle
import sys
from functools import cache, reduce

import exhaustive
import joint_truth
import numpy as np
import pytest
from scipy import optimize, stats

import rdbounds as rd
from rdbounds.cells import depth_search
from rdbounds.floors.depth import on_draws, on_levels
from rdbounds.floors.depth.on_draws import lower_confidence_bound
from rdbounds.floors.depth.searched import Certificate
from rdbounds.risk import DepthLimit


def least_bias(mass, f, ordered, depth):
    """The least bias at this depth, from the mass and the value of f at each combination."""

    @cache
    def best(box, depth):
        cell = np.ix_(*box)
        values = f[cell] - f[cell].flat[mass[cell].argmax()]
        mean = np.average(values, weights=mass[cell])
        least = float(np.sum(mass[cell] * (values - mean) ** 2))
        if depth:
            for left, right in exhaustive.halves([(None, None, kind) for kind in ordered], box):
                least = min(least, best(left, depth - 1) + best(right, depth - 1))
        return least

    return best(tuple(tuple(range(size)) for size in mass.shape), depth)


def tabulated(chances, f, ordered):
    """A model in which f is one interaction, given as a table; and the masses of its entries."""
    features = []
    for own, is_ordered in zip(chances, ordered, strict=True):
        features.append(rd.Component(0, rd.Levels(range(len(own)), own, ordered=is_ordered)))

    def look_up(*levels):
        return f[tuple(np.asarray(level).astype(int) for level in levels)]

    term = rd.Interaction(look_up, features=tuple(range(f.ndim)))
    return rd.InteractionModel(features, [term]), reduce(np.multiply.outer, chances)


def additive(features):
    """The model for features as `exhaustive` gives them, and the arguments of `least_bias`."""
    chances, effects, ordered = zip(*features, strict=True)
    mass = reduce(np.multiply.outer, map(np.array, chances))
    f = reduce(np.add.outer, map(np.array, effects))
    return exhaustive.as_model(features), (mass, f, ordered)


def on_the_square(term):
    return rd.InteractionModel([rd.Component(0)] * 2, [rd.Interaction(term, features=(0, 1))])


def checked(model, depth, optimum, width):
    """The bracket, which must hold the optimum and have at most this width."""
    result = rd.depth_budget(model, depth=depth)
    rounding = 1e-12 * model.variance
    assert result.lower <= optimum * (1 + 1e-9) + 1e-9 * rounding
    assert optimum <= result.upper * (1 + 1e-9) + rounding
    assert result.upper <= width * result.lower + rounding
    assert result.tree.depth <= depth
    return result


@pytest.mark.parametrize("depth", [0, 1, 2, 3, 4, 5, 6, 1000])
def test_it_is_exact_on_independent_bits(depth):
    beta = [1, -2, 0.5, 30, 0, 1]
    pi = [0.5, 0.1, 0.3, 1e-4, 0.5, 0.9]
    model, table = additive(exhaustive.as_bits(beta, pi))
    optimum = least_bias(*table, min(depth, 6))
    for same_model in (model, rd.BooleanModel(beta, pi)):
        assert checked(same_model, depth, optimum, 1 + 1e-9).rigour == "exact"


@pytest.mark.parametrize("seed", exhaustive.quick(4, range(30)))
def test_it_is_exact_on_a_few_additive_levels(seed):
    features, *_ = exhaustive.random_levels(np.random.default_rng(seed))
    model, table = additive(features)
    for depth in (1, 2, 3):
        assert checked(model, depth, least_bias(*table, depth), 1 + 1e-6).rigour == "exact"


@pytest.mark.parametrize("seed", exhaustive.quick(1, range(20)))
def test_it_is_exact_on_a_table_of_interactions_with_rare_levels(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 5, 3)
    chances = [10 ** rng.uniform(-4, 0, size) for size in sizes]
    chances = [own / own.sum() for own in chances]
    f = rng.standard_cauchy(sizes)
    ordered = rng.integers(2, size=3).astype(bool).tolist()
    model, mass = tabulated(chances, f, ordered)
    for depth in (1, 2, 3, 4):
        checked(model, depth, least_bias(mass, f, ordered, depth), 1.001)


@pytest.mark.parametrize("rare", exhaustive.quick(2, [0.01, 1e-4, 0.99 / 2**14, 1e-9]))
def test_the_floor_on_draws_allows_for_a_rare_level(rare):
    """Batches that all give the rare level one draw too many would have no margin."""
    model = rd.BooleanModel([1, 1, 0.4 / rare**0.5], [0.5, 0.5, rare])
    optimum = 0.4**2 * (1 - rare)
    for seed in range(5):
        batches = depth_search.on_draws(DepthLimit(model, 2), seed)
        assert lower_confidence_bound(batches) <= optimum


@pytest.mark.parametrize("expected_draws", exhaustive.quick(1, [0.9, 0.6, 0.97, 2.8]))
def test_the_floor_on_draws_allows_for_a_rare_level_that_the_tree_sets_apart(expected_draws):
    """With its draws rounded up, the rare bit seems to be worth more than the fair one."""
    rare = expected_draws / 2**15
    effect = (0.25 * 1.01 * 2**15 / np.ceil(expected_draws)) ** 0.5
    model = rd.BooleanModel([1, effect], [0.5, rare])
    optimum = effect**2 * rare * (1 - rare)
    assert optimum < 0.25
    for seed in range(5):
        batches = depth_search.on_draws(DepthLimit(model, 1), seed)
        assert lower_confidence_bound(batches) <= optimum


@pytest.mark.parametrize("rare", exhaustive.quick(0, [0.01, 1e-4]))
def test_correlated_bits(rare):
    levels = joint_truth.on_bits([1, 1, 0.4 / rare**0.5], [0.5, 0.5, rare], [0.6] * 3)
    optimum = least_bias(levels.mass, levels.f, levels.ordered, 2)
    width = 1.1 if rare == 0.01 else np.inf
    assert checked(levels.model, 2, optimum, width).rigour == "statistical"


def test_a_correlated_feature_without_an_effect_may_be_cut():
    """The bit that follows the common factor most closely makes the best single split."""
    levels = joint_truth.on_bits([1, 1, 1, 0], [0.5] * 4, [0.7, 0.7, 0.7, 0.99])
    optimum = least_bias(levels.mass, levels.f, levels.ordered, 1)
    floor = on_draws.check(DepthLimit(levels.model, 1), Certificate())
    assert optimum / 1.02 < floor <= optimum


def test_many_unordered_levels_get_no_floor_from_one_order_of_them():
    """The order of the levels' means hides the grouping that a tree of depth 2 needs."""
    parity = np.add.outer(np.arange(14), np.arange(2)) % 2
    f = parity + 0.001 * np.arange(14)[:, None]
    model, _ = tabulated([np.full(14, 1 / 14), np.full(2, 0.5)], f, [False, True])
    result = rd.depth_budget(model, depth=2)
    by_parity = np.var(0.001 * np.arange(0, 14, 2))
    assert result.lower <= by_parity * (1 + 1e-9)
    assert result.lower_method != "listed_search"


@pytest.mark.slow
def test_a_wide_bracket_names_the_feature_with_too_many_unordered_levels():
    f = np.random.default_rng(0).normal(size=(14, 3, 3))
    chances = [np.full(size, 1 / size) for size in f.shape]
    model, mass = tabulated(chances, f, [False, True, True])
    assert (
        "over 12 unordered levels, which is true of x1" in rd.depth_budget(model, depth=2).notes[0]
    )
    checked(model, 1, least_bias(mass, f, [False, True, True], 1), 1 + 1e-6)


def test_many_ordered_levels_are_searched_exactly():
    f = np.random.default_rng(0).normal(size=(20, 3))
    model, mass = tabulated([np.full(size, 1 / size) for size in f.shape], f, [True, True])
    checked(model, 3, least_bias(mass, f, [True, True], 3), 1 + 1e-6)


def test_features_left_out_of_the_search_keep_their_variance():
    """Two splits settle the product of two signs, and leave 30 weak bits untouched."""
    sign = rd.Component(0, {-1: 0.5, 1: 0.5})
    weak = rd.Component(0.1, {0: 0.5, 1: 0.5})
    model = rd.InteractionModel([sign, sign] + [weak] * 30, [rd.Interaction(1, features=(0, 1))])
    floor = on_levels.check(DepthLimit(model, 2), Certificate())
    # The floor allows for two of the bits outside the search to be cut as well.
    assert floor == pytest.approx(28 * 0.1**2 / 4)


@pytest.mark.parametrize("shape", exhaustive.quick(0, [1.0, 1.5]))
def test_a_heavy_tail(shape):
    """The best stump for a sum of two lognormal features comes from their partial moments."""
    law = stats.lognorm(shape)

    def stump(score):
        mass = stats.norm.cdf(score)
        partial_mean = law.mean() * stats.norm.cdf(score - shape)
        return 2 * law.var() - (partial_mean - mass * law.mean()) ** 2 / (mass * (1 - mass))

    optimum = optimize.minimize_scalar(stump, bounds=(0, 6), method="bounded").fun
    model = rd.LinearModel([1, 1], law)
    checked(model, 1, optimum, 1.3)
    for seed in range(5):
        assert lower_confidence_bound(depth_search.on_draws(DepthLimit(model, 1), seed)) <= optimum


@pytest.mark.slow
def test_the_saddle_at_depth_two():
    """Its four quadrants leave 1/9 − 1/16, and no greedy search finds them."""
    result = rd.depth_budget(on_the_square(lambda a, b: (2 * a - 1) * (2 * b - 1)), depth=2)
    assert result.lower <= 1 / 9 - 1 / 16
    assert result.ratio < 1.03
    assert (result.lower_method, result.rigour) == ("drawn_search", "statistical")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["friedman1", "friedman2", "friedman3"])
def test_friedmans_functions_at_depth_three(name):
    model = rd.benchmark_model(name)
    result = rd.depth_budget(model, depth=3)
    assert result.ratio < 1.07
    assert result.tree.depth == 3

    X = model.sample(400_000, seed=1)
    f = model.evaluate(X)
    leaf = result.tree.route(X[:, list(result.tree.features)])
    means = np.bincount(leaf, f) / np.bincount(leaf)
    assert result.lower < np.mean((f - means[leaf]) ** 2) < 1.01 * result.upper


@pytest.mark.parametrize("depth", [0, 2, 5, 12, 59])
def test_the_floor_is_never_below_that_for_as_many_leaves(depth):
    model = rd.LinearModel([1, 0.4, 0.1])
    result = rd.depth_budget(model, depth=depth)
    assert result.lower >= rd.leaf_budget(model, leaves=2**depth).lower > 0
    assert result.ratio < 1.3
    assert result.tree.depth <= depth


def test_a_depth_beyond_any_tree_says_why_the_floor_is_zero():
    result = rd.depth_budget(rd.LinearModel([1] * 100), depth=10**6)
    assert result.lower == 0
    assert "2^62 leaves" in result.notes[0]


def test_a_search_that_meets_its_limit_says_what_narrows_the_bracket():
    model = exhaustive.as_model([([0.9, 0.05, 0.05], [0, 3, -3], True)] * 6)
    hasty = rd.depth_budget(model, depth=3, effort=1e-9)
    usual = rd.depth_budget(model, depth=3)
    assert "--effort" in hasty.notes[0]
    assert hasty.lower < usual.lower
    assert not usual.notes


def test_without_numba_only_additive_models_on_independent_features_are_answered(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert rd.depth_budget(rd.BooleanModel([1] * 10, 0.1), depth=4).lower == pytest.approx(0.54)
    skewed = rd.depth_budget(rd.LinearModel([1, 1], stats.lognorm(1)), depth=2)
    assert skewed.rigour == "quadrature"
    assert "'lab' extra" in skewed.notes[0]
    with pytest.raises(ImportError, match="'lab' extra"):
        rd.depth_budget(on_the_square(np.multiply), depth=2)


def test_the_result_pickles_and_has_no_certificate(tmp_path):
    result = rd.depth_budget(rd.BooleanModel([2, 1]), depth=1)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    with pytest.raises(ValueError, match="limit on depth"):
        result.save_certificate(tmp_path / "proof.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "value"),
    [*itertools.product(["depth"], [-1, 2.5, "3"]), *itertools.product(["effort"], [0, np.nan])],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        rd.depth_budget(rd.BooleanModel([1]), **{"depth": 1, name: value})
