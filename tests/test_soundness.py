"""L ≤ R* ≤ U, for the bracket and for each floor on its own."""

import json
from collections import Counter
from contextlib import suppress
from functools import cache, partial
from itertools import product
from pathlib import Path

import joint_truth
import numpy as np
import pytest
from exhaustive import (
    as_bits,
    as_model,
    best_intervals,
    best_partition,
    best_tree,
    cell_cost,
    least_bias,
    optimum,
    quick,
    random_bits,
    random_levels,
)
from scipy import stats
from scipy.special import entr
from test_correlated_soundness import LEVELS

import rdbounds as rd
from rdbounds.ceilings.methods import ceiling
from rdbounds.floors import methods
from rdbounds.floors.prices.shape_costs import (
    FINE_PRICES,
    fine_prices,
    shape_prices,
    uniform_line_costs,
)
from rdbounds.floors.prices.toll import Tolled
from rdbounds.floors.values.square_law import square_law
from rdbounds.risk import RULES, Budget, DepthLimit, Honest

SMALL = json.loads((Path(__file__).parent / "data" / "small_boolean.json").read_text())
CURVES = {
    "square": (np.square, stats.uniform()),
    "sine": (lambda x: np.sin(2 * np.pi * x), stats.uniform()),
    "step": (lambda x: (x > 0.37) + 0.1 * x, stats.uniform()),
    "normal": (lambda x: x, stats.norm()),
    "root of a U shape": (np.sqrt, stats.beta(0.5, 0.5)),
}


def certificates(question, but=()):
    """Each listed method that takes the question, with what its search bracket."""
    scale = methods.quick_floor(question).value or 1e-35
    for method in methods.methods_for(question):
        if method not in but and not method.proof.declines(question):
            with suppress(rd.SolverError):
                yield method, method.search(question, scale)


def every_floor(question):
    """What each listed method proves."""
    floors = {}
    for method, certificate in certificates(question):
        floors[method] = methods.proved(method, question, certificate).value
    return floors


def corrupted(field, rng):
    """A certificate, or a field of one, with some numbers nudged, rescaled, shifted or spoilt."""
    if isinstance(field, tuple):
        parts = [corrupted(part, rng) for part in field]
        return field._make(parts) if hasattr(field, "_make") else tuple(parts)
    if isinstance(field, str | None) or rng.random() < 0.7:
        return field
    if isinstance(field, bool):
        return not field
    if np.asarray(field).dtype.kind != "f":
        return field + rng.integers(-1, 2, np.shape(field) or None)
    noise = rng.normal(size=np.shape(field))
    spoilt = np.where(noise > 1, np.nan, 1.0)
    factors = (1 + 0.01 * noise, 1.05, 3.0, 1e6, 0.0, -1.0, np.exp(noise), spoilt)
    field = field * factors[rng.integers(len(factors))]
    return field + noise if rng.random() < 0.2 else field


def assert_brackets(model, n, sigma2, rule, truth):
    """Check the bracket and every floor against the true optimum, and return the bracket."""
    bracket = rd.bracket(model, n=n, sigma2=sigma2, empty_leaf=rule)
    assert bracket.lower <= truth * (1 + 1e-9)
    assert bracket.upper >= truth * (1 - 1e-9) - 1e-28
    assert bracket.risk.permissible
    for method, value in every_floor(Honest(model, n, sigma2, rule)).items():
        assert value <= truth * (1 + 1e-9), method.name
    return bracket


@pytest.mark.parametrize("row", SMALL)
def test_reference_oracle_risks_are_bracketed(row):
    model = rd.BooleanModel(row["beta"], row["pi"])
    setting = (row["n"], row["sigma2"], row["empty_leaf"])
    searched = best_partition(as_bits(row["beta"], row["pi"]), *setting)
    assert searched == pytest.approx(row["oracle_risk"], rel=1e-9)
    assert assert_brackets(model, *setting, row["oracle_risk"]).ratio < 1.05


@pytest.mark.parametrize("seed", quick(2, range(60)))
def test_random_bits_against_all_partitions(seed):
    beta, pi, n, sigma2 = random_bits(np.random.default_rng(seed))
    for rule in RULES:
        truth = optimum(as_bits(beta, pi), n, sigma2, rule)
        assert_brackets(rd.BooleanModel(beta, pi), n, sigma2, rule, truth)


@pytest.mark.parametrize("seed", quick(9, range(30)))
def test_random_mixed_levels_against_all_partitions(seed):
    features, intercept, n, sigma2 = random_levels(np.random.default_rng(seed))
    rule = RULES[seed % 3]
    truth = optimum(features, n, sigma2, rule, intercept)
    assert_brackets(as_model(features, intercept), n, sigma2, rule, truth)


@pytest.mark.parametrize("seed", quick(1, range(30)))
def test_under_ancestor_small_models_are_solved_for_any_min_leaf(seed):
    rng = np.random.default_rng(seed)
    features, _, n, sigma2 = random_levels(rng)
    if seed % 2:
        features = [*features[:2], *as_bits([rng.normal()], 0.3 / n)]
    model = as_model(features)
    for min_leaf in (0, 1, min(n, 3.5)):
        truth = best_tree(features, n, sigma2, min_leaf)
        bracket = rd.bracket(model, n=n, sigma2=sigma2, min_leaf=min_leaf)
        assert bracket.lower <= truth
        assert [bracket.lower, bracket.upper] == pytest.approx([truth] * 2, rel=1e-8, abs=1e-200)
        floors = every_floor(Honest(model, n, sigma2, "ancestor", min_leaf))
        assert max(floors.values()) <= truth


@pytest.mark.parametrize("seed", range(10))
def test_one_ordered_feature_is_solved_exactly(seed):
    rng = np.random.default_rng(seed)
    features = [(rng.dirichlet(np.ones(9)), rng.normal(size=9), True)]
    n = int(rng.integers(5, 200))
    bracket = rd.bracket(as_model(features), n=n, sigma2=0.1, empty_leaf="zero")
    truth = best_partition(features, n, 0.1, "zero")
    assert [bracket.lower, bracket.upper] == pytest.approx([truth] * 2, rel=1e-6)


@pytest.mark.parametrize("seed", quick(1, range(12)))
def test_monotone_floors_hold_at_every_smaller_size(seed):
    rng = np.random.default_rng(seed)
    beta, pi, _, sigma2 = random_bits(rng, most=3)
    n = int(rng.integers(2, 14))
    rule = RULES[seed % 3]
    least = min(optimum(as_bits(beta, pi), k, sigma2, rule) for k in range(1, n + 1))
    floors = every_floor(Honest(rd.BooleanModel(beta, pi), n, sigma2, rule).capped())
    assert max(floors.values()) <= least * (1 + 1e-9)


@pytest.mark.parametrize("seed", quick(1, range(4)))
def test_knapsack_floor_is_below_the_best_tree_on_more_bits(seed, monkeypatch):
    """With few strong bits allowed, this also reaches the bits that g leaves out."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("rdbounds.floors.finite.knapsack._MAX_BITS", [72, 6][seed % 2])
    model = rd.BooleanModel(rng.normal(size=10) / np.arange(1, 11), 0.15)
    n = int(10 ** rng.uniform(2, 4))
    ceiling = rd.bracket(model, n=n, empty_leaf="cell_mean").upper
    floor = every_floor(Honest(model, n, 1.0, "cell_mean"))[methods.KNAPSACK]
    assert 0.6 * ceiling < floor <= ceiling


@pytest.mark.parametrize("rule", quick(1, ["zero", "cell_mean"]))
@pytest.mark.parametrize(("n", "sigma2"), [(1, 1.0), (7, 0.0), (30, 0.01), (100, 1.0), (1000, 0.3)])
def test_one_uniform_feature_against_a_fine_search(n, sigma2, rule):
    points = (np.arange(2100) + 0.5) / 2100
    searched = best_intervals(points, n, sigma2, rule)
    bracket = rd.bracket(rd.LinearModel([1.0]), n=n, sigma2=sigma2, empty_leaf=rule)
    assert bracket.lower <= searched * (1 + 3e-4)
    # The tree search is a heuristic, and is at its weakest with a handful of samples.
    assert searched * (1 - 2e-3) <= bracket.upper <= searched * (1.06 if n > 20 else 1.3)


def best_tree_on_a_grid(beta, n, sigma2, rule, size=12):
    """The least risk on two uniform lines, over all trees that cut at multiples of 1/`size`."""

    @cache
    def best(left, right, bottom, top):
        mass = (right - left) * (top - bottom) / size**2
        if mass * n < 1 - 1e-12:
            return np.inf
        mean = (beta[0] * (left + right) + beta[1] * (bottom + top)) / (2 * size)
        diagonal = np.hypot(beta[0] * (right - left), beta[1] * (top - bottom)) / size
        costs = [cell_cost(mass, mean, diagonal**2 / 12, n, sigma2, rule)]
        for cut in range(left + 1, right):
            costs.append(best(left, cut, bottom, top) + best(cut, right, bottom, top))
        for cut in range(bottom + 1, top):
            costs.append(best(left, right, bottom, cut) + best(left, right, cut, top))
        return min(costs)

    return best(0, size, 0, size)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "sigma2", "rule"), [(12, 0.01, "cell_mean"), (60, 0.05, "zero"), (400, 1.0, "zero")]
)
def test_two_uniform_features_against_every_tree_on_a_grid(n, sigma2, rule):
    beta = (1.0, -0.6)
    bracket = rd.bracket(rd.LinearModel(beta), n=n, sigma2=sigma2, empty_leaf=rule)
    searched = best_tree_on_a_grid(beta, n, sigma2, rule)
    assert bracket.lower <= searched
    assert bracket.upper == pytest.approx(searched, rel=0.06 if n > 20 else 0.3)


@pytest.mark.parametrize("name", quick(1, CURVES))
@pytest.mark.parametrize(
    ("n", "sigma2", "rule"), quick(1, [(40, 0.05, "zero"), (500, 1.0, "cell_mean")])
)
def test_one_curved_feature_against_a_fine_search(name, n, sigma2, rule):
    phi, law = CURVES[name]
    searched = best_intervals(phi(law.ppf((np.arange(4000) + 0.5) / 4000)), n, sigma2, rule)
    bracket = rd.bracket(
        rd.AdditiveModel([rd.Component(phi, law)]), n=n, sigma2=sigma2, empty_leaf=rule
    )
    # The midpoints miss a little of the variance in an unbounded tail.
    assert bracket.lower <= searched * 1.006
    assert searched * 0.998 <= bracket.upper <= searched * 1.08


@pytest.mark.parametrize("name", quick(1, CURVES))
def test_prices_hold_at_eight_bins_as_at_a_thousand(name):
    """Cuts inside the bins must never beat the binned J and G."""
    phi, law = CURVES[name]
    shape = rd.AdditiveModel([rd.Component(phi, law)]).feature(0)
    edges = law.ppf(np.linspace(0, 1, 301))
    start, stop = np.triu_indices(len(edges), 1)
    mass, _, variance = shape.moments(edges[start], edges[stop])
    for bins in (8, 1000):
        table = shape_prices(shape, 1e-9, bins)
        for i in np.searchsorted(table.price, np.geomspace(5e-3, 22, 6)):
            cost = variance / shape.variance - table.price[i] * np.log(mass)
            path = np.zeros(len(edges))
            for end in range(1, len(edges)):
                path[end] = (path[:end] + (mass * cost)[stop == end]).min()
            assert table.single[i] <= cost.min() * (1 + 1e-9)
            least = 0.95 * path[-1] if bins == 1000 else 0
            assert least <= table.partition[i] <= path[-1] * (1 + 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_tolls_hold_for_partitions_that_cut_inside_bins(name):
    phi, law = CURVES[name]
    shape = rd.AdditiveModel([rd.Component(phi, law)]).feature(0)
    rng = np.random.default_rng(0)
    tolled = Tolled(shape, shape.variance, 1, 8, 1e-3)
    price = shape.variance * np.array([0.02, 0.2, 1.0])
    tolls = tolled.distances(tolled.variance + price[1] * tolled.rarity)[0]
    floors = tolled.floor(tolls, np.array([1.0]), price)[0]
    for pieces in (1, 2, 3, 4, 6) * 12:
        edges = law.ppf(np.cumsum(np.append(0, rng.dirichlet(np.full(pieces, 20)))).clip(max=1))
        mass, _, variance = shape.moments(edges[:-1], edges[1:])
        assert (floors <= mass @ variance - price * (mass @ np.log(mass)) + 1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["square", "sine", "step", "normal"])
def test_fine_prices_are_just_below_a_real_partition_into_many_pieces(name):
    """At a low price the best partition has equal steps of φ, and the floor should be close."""
    phi, law = CURVES[name]
    shape = rd.AdditiveModel([rd.Component(phi, law)]).feature(0)
    x = np.linspace(*law.ppf([1e-12, 1 - 1e-12]), 400_001)
    travelled = np.append(0, np.cumsum(np.abs(np.diff(phi(x)))))
    for price, floor in list(zip(FINE_PRICES, fine_prices(shape)[0], strict=True))[105:130:6]:
        steps = np.arange(0, travelled[-1], np.sqrt(6 * price * shape.variance))[1:]
        edges = np.concatenate([[-np.inf], np.interp(steps, travelled, x), [np.inf]])
        mass, _, variance = shape.moments(edges[:-1], edges[1:])
        real = mass @ variance / shape.variance + price * entr(mass).sum()
        assert 0.85 * real < floor <= real


def test_one_smaller_piece_never_helps_a_uniform_line():
    price = np.geomspace(1e-3, 10, 200)
    count = np.arange(1, 60)[:, None, None]
    small = np.linspace(0, 0.5, 400)[:, None]
    width = (1 - small) / count
    searched = (count * (width**3 + price * entr(width)) + small**3 + price * entr(small)).min(
        axis=(0, 1)
    )
    assert uniform_line_costs(price)[0] == pytest.approx(searched, rel=1e-12)


@pytest.mark.slow
def test_a_heavy_tail_that_no_leaf_can_isolate_stays_in_the_floor():
    law = stats.lognorm(1)
    values = law.ppf((np.arange(3000) + 0.5) / 3000)
    values[-1] = law.expect(lb=law.ppf(1 - 1 / 3000), conditional=True)
    model = rd.LinearModel([1.0], law)
    last = model.feature(0).moments(law.ppf([1 - 1 / 3000]), np.array([np.inf]))
    # The search leaves out the variance within the last point, which costs at most twice its share.
    searched = best_intervals(values, 30, 0.01, "cell_mean") + 2 * last.variance[0] / 3000
    floor = rd.bracket(model, n=30, sigma2=0.01, empty_leaf="cell_mean").lower
    assert 0.3 * searched < floor <= searched


@pytest.mark.slow
def test_a_line_given_as_a_callable_overlaps_the_linear_model():
    line = rd.Component(lambda x: 2 * x, stats.uniform())
    for rule in ("zero", "ancestor"):
        exact = rd.bracket(rd.LinearModel([2.0] * 3), n=2000, empty_leaf=rule)
        numeric = rd.bracket(rd.AdditiveModel([line] * 3), n=2000, empty_leaf=rule)
        assert exact.rigour == "exact" != numeric.rigour
        assert max(exact.lower, numeric.lower) <= min(exact.upper, numeric.upper)
        assert numeric.ratio < 1.06


@pytest.mark.parametrize("seed", range(6))
def test_the_law_of_the_square_is_never_too_large(seed):
    rng = np.random.default_rng(seed)
    beta = rng.normal(size=9) * 10 ** rng.uniform(-3, 1, 9)
    pi = rng.uniform(0.01, 0.99, 9)
    x = np.arange(512)[:, None] >> np.arange(9) & 1
    square = (x @ beta) ** 2
    chance = np.where(x, pi, 1 - pi).prod(axis=1)
    values, mass = square_law(rd.BooleanModel(beta, pi))
    assert all(mass[values >= u].sum() <= chance[square >= u].sum() + 1e-12 for u in values)
    assert values @ mass > 0.8 * square @ chance


def test_rounding_in_a_cells_mean_or_variance_is_not_a_cost():
    """Without noise the risk is tiny, and the rarest cell's mean is exactly 0."""
    beta = [0.3, 0.7, 0.1]
    pi = [0.7, 0.8, 0.9]
    truth = best_partition(as_bits(beta, pi), 20_000, 0.0, "zero")
    assert 0 < truth < 1e-100
    assert (
        rd.bracket(rd.BooleanModel(beta, pi), n=20_000, sigma2=0, empty_leaf="zero").lower <= truth
    )
    tied = as_model([([0.001, 0.299, 0.7], [0.1, 0.1, 0.7], True)])
    assert max(every_floor(Honest(tied, 100, 0.0, "cell_mean")).values()) == 0


def test_a_floor_above_the_tree_is_raised_not_clipped(monkeypatch):
    monkeypatch.setattr(methods, "flushed", lambda value: 2 * value)
    with pytest.raises(rd.SolverError, match="above .* real tree"):
        rd.bracket(rd.LinearModel([1.0]), n=1000)


def finite_settings(rng):
    """Some features with an intercept, a sample size and a noise variance."""
    on_bits = [(as_bits([1.0, 1.0, -0.5], pi), 0.0, n, 0.1) for pi in (0.5, 0.2) for n in (9, 200)]
    return on_bits + [random_levels(rng) for _ in range(2)]


def honest_questions(rng):
    for i, (features, intercept, n, sigma2) in enumerate(finite_settings(rng)):
        rule = RULES[i % 3]
        question = Honest(as_model(features, intercept), n, sigma2, rule)
        yield question, optimum(features, n, sigma2, rule, intercept)
    points = (np.arange(600) + 0.5) / 600
    square = rd.AdditiveModel([rd.Component(np.square)])
    yield Honest(square, 40, 0.05, "zero"), best_intervals(points**2, 40, 0.05, "zero") * 1.001


def any_leaf_questions(rng):
    for features, intercept, n, sigma2 in finite_settings(rng):
        question = Honest(as_model(features, intercept), n, sigma2, "ancestor", 0)
        yield question, best_tree(features, n, sigma2, 0)


def budget_questions(rng):
    for features, intercept, n, _ in finite_settings(rng):
        leaves = 2 + n % 5
        yield Budget(as_model(features, intercept), leaves), least_bias(features, leaves)[-1]
    yield Budget(rd.LinearModel([1.0], stats.norm()), 2), 1 - 2 / np.pi


def correlated_questions(rng):
    model, *levels = LEVELS["three bits"]()
    yield Budget(model, 3), joint_truth.best_partition(*levels, joint_truth.bias, 3)
    cost = joint_truth.leaf_cost(30, 2.0, "cell_mean")
    yield Honest(model, 30, 2.0, "cell_mean"), joint_truth.best_partition(*levels, cost)
    lines = rd.LinearModel([1, 0.5], stats.norm(), correlation=[[1, 0.5], [0.5, 1]])
    question = Honest(lines, 100, 1.0, "cell_mean")
    yield question, ceiling(question, methods.quick_floor(question).value).risk.total


#: For each list of methods, questions that come with their least risk or with a real tree's risk.
QUESTIONS = {
    "HONEST": honest_questions,
    "BUDGET": budget_questions,
    "ANY_LEAF": any_leaf_questions,
    "CORRELATED": correlated_questions,
}


@pytest.mark.parametrize("list_name", quick(1, QUESTIONS))
def test_a_certificate_proves_much_and_no_corrupted_one_too_much(list_name):
    rng = np.random.default_rng(0)
    closest = Counter()
    responded = set()
    for question, truth in QUESTIONS[list_name](rng):
        # The search for this method is slow, so it runs only once.
        skipped = [methods.RARITY] if methods.RARITY in closest else []
        for method, certificate in certificates(question, but=skipped):
            tried = [certificate] + [corrupted(certificate, rng) for _ in range(8)]
            floors = [methods.proved(method, question, one).value for one in tried]
            assert max(floors) <= truth * (1 + 1e-9), method.name
            if len(set(floors)) > 1 or not certificate:
                responded.add(method)
            closest[method] = max(closest[method], floors[0] / (truth or 1))
    for method in getattr(methods, list_name):
        assert closest[method] > 0.4, method.name
        assert method in responded, method.name


def every_question():
    """Each kind of question on some small models, with independent and with correlated features."""
    builds = [partial(rd.BooleanModel, [1, -1], pi) for pi in (0.5, 0.3)]
    builds += [partial(rd.LinearModel, [1, -0.5], law) for law in (None, stats.expon())]
    for build, matrix in product(builds, [None, [[1, 0.99], [0.99, 1]]]):
        model = build(correlation=matrix)
        for rule in RULES:
            yield Honest(model, 5, 0.01, rule)
        yield Honest(model, 5, 0.01, "ancestor", 0)
        yield Budget(model, 2)
        yield Budget(model, 2).priced(0.1)
        yield DepthLimit(model, 1)


@pytest.mark.parametrize(
    "method",
    dict.fromkeys(methods.HONEST + methods.ANY_LEAF + methods.BUDGET),
    ids=lambda m: m.name,
)
def test_a_method_declines_what_its_proof_does_not_cover_and_then_proves_nothing(method):
    """It is handed a certificate that proves something elsewhere."""
    questions = list(every_question())
    taken = [question for question in questions if not method.proof.declines(question)]
    for question in taken:
        # These two charge correlated features nothing.
        assert question.model.correlation is None or method.name in ("interval", "leaf_count")
        assert method.proof.COVERS.includes(question)
    homes = taken
    if method is methods.TOLL:
        # Tolls prove something only on a feature that is neither a bit nor a uniform line.
        homes = [one for one in taken if one.model.families() and not one.model.feature(0).span]
    certificate = method.search(homes[0], 0.1)
    assert method.proof.check(homes[0], certificate) > 0
    for question in questions:
        if question not in taken:
            assert method.proof.check(question, certificate) == 0


@pytest.mark.parametrize("method", [methods.INTERVAL, methods.LEAF_COUNT])
def test_the_floors_that_take_correlated_features_hold_for_them(method):
    model = rd.BooleanModel([1, -1, 0.5], correlation=[[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]])
    if method is methods.INTERVAL:
        question = Honest(model, 5, 0.01, "cell_mean")
        one_leaf = model.variance + (model.variance + question.sigma2) / 5
    else:
        question = Budget(model, 1)
        one_leaf = model.variance
    assert 0 < method.proof.check(question, method.search(question, 0.1)) < 0.7 * one_leaf
