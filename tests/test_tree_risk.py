"""Exact risk against mpmath, Monte Carlo and a leaf-by-leaf recomputation."""

import itertools

import mpmath
import numpy as np
import pytest
from exhaustive import cell_cost, inverse_count
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.ceilings.planned.staged import Estimate, staged_tree
from rdbounds.ceilings.stages import stages
from rdbounds.risk import Honest, occupancy
from rdbounds.trees.reshape import unshared

RULES = ("ancestor", "zero", "cell_mean")
MIXED = rd.AdditiveModel(
    [
        rd.Component(lambda x: np.sin(2 * x), stats.norm()),
        rd.Component({"a": 1.0, "b": -1.0, "c": 0.4}, {"a": 0.2, "b": 0.5, "c": 0.3}),
        rd.Component(0.3, stats.poisson(2)),
        rd.Component(-1.0),
    ],
    intercept=0.7,
)


def grid(cuts):
    """A chain of splits on one feature."""
    k = len(cuts)
    return rd.Tree([0] * k, cuts, [-1] * k, [*range(1, k), -1], n_features=1)


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 2, 14, 100, 101, 1000, 10**6, 10**12, 10**18])
def test_inverse_count_against_mpmath(n):
    mpmath.mp.dps = 50
    for expected in (1e-6, 0.3, 1, 1.5, 9, 49.9, 50.1, 100, 400):
        mass = min(expected / n, 1.0)
        nu = mpmath.mpf(mass)
        exact = sum(
            mpmath.binomial(n, k) * nu**k * (1 - nu) ** (n - k) / k
            for k in range(1, min(n, 700) + 1)
        )
        assert occupancy.inverse_count(np.array([mass]), n)[0] == pytest.approx(
            float(exact), rel=1e-12, abs=0
        )


@pytest.mark.parametrize("n", [1, 2, 3, 15, 1000, 10**18])
def test_shape_of_the_inverse_count(n):
    """The floors rely on these: h has one peak, h ≥ P₀, nν·h ≥ κ, and min(h, κ) falls with n."""
    mass = np.geomspace(1 / n, 1, 3000)
    h = occupancy.inverse_count(mass, n)
    assert (np.diff(h[: h.argmax() + 1]) >= 0).all() and (np.diff(h[h.argmax() :]) <= 0).all()
    assert (h >= occupancy.empty_chance(mass, n)).all()
    assert (n * mass * h >= occupancy.KAPPA).all()
    for larger in (n + 1, 2 * n):
        assert (
            h >= np.minimum(occupancy.inverse_count(mass, larger), occupancy.KAPPA) * (1 - 1e-14)
        ).all()


def test_h_is_above_kappa_where_a_leaf_expects_one_over_kappa_samples():
    assert all(inverse_count(1 / (occupancy.KAPPA * n), n) > occupancy.KAPPA for n in range(1, 250))


def monte_carlo(model, tree, n, sigma2, rule, runs=6000):
    tree, rng = unshared(tree), np.random.default_rng(1)
    test = model.sample(400_000, rng)
    leaf, f = tree.apply(test), model.evaluate(test)
    count = np.maximum(np.bincount(leaf, minlength=tree.n_leaves), 1)
    weight, mean = count / len(f), np.bincount(leaf, f, tree.n_leaves) / count
    X = model.sample(runs * n, rng)
    y = model.evaluate(X) + np.sqrt(sigma2) * rng.standard_normal(len(X))
    slot = np.repeat(np.arange(runs), n) * tree.n_leaves + tree.apply(X)
    sums, counts = (np.bincount(slot, w, runs * tree.n_leaves).reshape(runs, -1) for w in (y, None))
    predicted = np.tile(mean * (rule == "cell_mean"), (runs, 1))

    def fill(node, first):
        last = first + tree.leaf_counts[node]
        seen = counts[:, first:last].sum(axis=1)
        if rule == "ancestor" or node == -1:
            predicted[seen > 0, first:last] = (
                sums[seen > 0, first:last].sum(axis=1) / seen[seen > 0]
            )[:, None]
        if node != -1:
            fill(tree.left[node], first)
            fill(tree.right[node], first + tree.leaf_counts[tree.left[node]])

    fill(0, 0)
    risks = np.mean((f - mean[leaf]) ** 2) + (predicted - mean) ** 2 @ weight
    return risks.mean(), risks.std() / np.sqrt(runs)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "model",
    [rd.BooleanModel([1, -2, 0.5, 0.5], [0.3, 0.5, 0.8, 0.8]), rd.LinearModel([2, -1]), MIXED],
)
def test_exact_risk_against_monte_carlo(model, rule):
    tree = rd.bracket(model, n=60, sigma2=0.2).tree
    n = tree.n_leaves  # About one sample per leaf, so that empty leaves matter.
    mean, error = monte_carlo(model, tree, n, 0.2, rule)
    exact = rd.tree_risk(model, tree, n=n, sigma2=0.2, empty_leaf=rule)
    assert abs(exact.total - mean) < 4 * error + 0.004 * mean < 0.05 * mean
    assert exact.total == pytest.approx(exact.bias + exact.variance + exact.empty, rel=1e-14)
    assert (exact.empty > 0.05 * exact.total) == (rule != "cell_mean")


def by_leaves(beta, pi, tree, n, sigma2, rule):
    """The risk from each leaf's own points, and for `ancestor` from the nodes above each leaf."""
    X = np.array(list(itertools.product([0, 1], repeat=len(beta))))
    chance, f = np.where(X, pi, 1 - np.asarray(pi)).prod(axis=1), X @ beta

    def moments(rows):
        mean = np.average(f[rows], weights=chance[rows])
        return chance[rows].sum(), mean, np.average((f[rows] - mean) ** 2, weights=chance[rows])

    def visit(node, rows, above):
        if node != -1:
            left = X[:, tree.feature[node]] <= tree.threshold[node]
            sides = (
                (tree.left[node], rows & left, rows & ~left),
                (tree.right[node], rows & ~left, rows & left),
            )
            return sum(
                visit(child, own, [*above, (chance[own].sum(), moments(other))])
                for child, own, other in sides
            )
        mass, mean, variance = moments(rows)
        total = cell_cost(mass, mean, variance, n, sigma2, rule)
        for own, (sibling, centre, spread) in above if rule == "ancestor" else ():
            given = min(sibling / (1 - own), 1.0)
            miss = (mean - centre) ** 2 * (1 - (1 - given) ** n) + (
                spread + sigma2
            ) * inverse_count(given, n)
            total += mass * (1 - own) ** n * miss
        return total

    return visit(0 if tree.n_leaves > 1 else -1, np.ones(len(X), dtype=bool), [])


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("beta", "pi", "n"),
    [
        ([1, 1, 1, 1, -1, -1, 0.3], 0.3, 90),
        ([3, 2, 1, 1, 0], [0.5, 0.2, 0.9, 0.5, 0.5], 40),
        (0.8 ** np.arange(13), 0.4, 300),
    ],
)
def test_the_upper_end_is_the_risk_of_its_trees_leaves(beta, pi, n, rule):
    found = rd.bracket(rd.BooleanModel(beta, pi), n=n, sigma2=0.05, empty_leaf=rule)
    assert found.tree.n_leaves > 4
    assert found.upper == pytest.approx(
        by_leaves(np.array(beta), pi, found.tree, n, 0.05, rule), rel=1e-10
    )


def all_trees(free):
    yield None
    for j in free:
        for left, right in itertools.product(list(all_trees(free - {j})), repeat=2):
            yield j, left, right


def as_tree(nested, d):
    splits = []

    def add(node):
        if node is None:
            return -1
        splits.append(row := [node[0], 0.5])
        index = len(splits) - 1
        row += [add(node[1]), add(node[2])]
        return index

    add(nested)
    return rd.Tree(*np.reshape(splits, (-1, 4)).T, n_features=d)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_the_tree_on_bits_is_the_best_of_all_trees(rule):
    model, setting = (
        rd.BooleanModel([1.0, -0.7, 0.0], [0.4, 0.7, 0.5]),
        {"n": 17, "sigma2": 0.05, "empty_leaf": rule},
    )
    risks = [rd.tree_risk(model, as_tree(nested, 3), **setting) for nested in all_trees({0, 1, 2})]
    assert rd.bracket(model, **setting).upper == pytest.approx(
        min(r.total for r in risks if r.permissible), rel=1e-12
    )


@pytest.mark.parametrize("rule", RULES)
def test_shared_and_relative_splits_change_nothing(rule):
    model = rd.LinearModel([1, -2, 0.5], stats.uniform(-1, 3))
    tree = rd.bracket(model, n=3000, sigma2=1.0, empty_leaf="cell_mean").tree
    tree = tree if tree.spans else rd.bracket(model, n=10**6, sigma2=100.0).tree
    plain = unshared(tree, absolute=True)
    assert tree.spans and len(tree.left) < len(plain.left) == tree.n_leaves - 1
    X = model.sample(5000, 0)
    assert (tree.apply(X) == plain.apply(X)).all()
    for other in (model, rd.LinearModel([1, -2, 0.5], stats.norm())):
        shared, explicit = (
            rd.tree_risk(other, t, n=500, empty_leaf=rule).total for t in (tree, plain)
        )
        assert shared == pytest.approx(explicit, rel=1e-11)


def test_a_tree_of_halvings_has_the_risk_of_its_explicit_copy():
    model = rd.LinearModel([1.0, 0.5], stats.expon())
    setting = Honest(model, 10**5, 1.0, "zero")
    tree, _ = staged_tree(setting, stages(setting), Estimate(0.01, 0.005, 0.0, 1.0), "halving")
    shared, explicit = (
        rd.tree_risk(model, t, n=10**5, empty_leaf="zero") for t in (tree, unshared(tree))
    )
    assert len(tree.left) < tree.n_leaves - 1 and shared.permissible
    assert shared.total == pytest.approx(explicit.total, rel=1e-8) and shared.total < 0.02


def test_a_scikit_learn_tree_is_taken_as_it_is():
    model, rng = rd.LinearModel([2, 1, 0.5]), np.random.default_rng(0)
    X = model.sample(400, rng)
    fitted = DecisionTreeRegressor(min_samples_leaf=20).fit(
        X, model.evaluate(X) + rng.standard_normal(400)
    )
    tree, fresh = rd.Tree.from_sklearn(fitted), model.sample(3000, rng).round(2)
    assert (np.unique(fitted.apply(fresh), return_inverse=True)[1] == tree.apply(fresh)).all()
    risk = rd.tree_risk(model, fitted, n=400)
    mean, error = monte_carlo(model, tree, 400, 1.0, "ancestor", runs=1500)
    assert risk.total == pytest.approx(mean, abs=4 * error + 0.004 * mean)
    assert risk.theorem_3_1_lower <= risk.total <= risk.theorem_3_1_upper
    assert risk.total > rd.bracket(model, n=400).lower


def test_a_tree_with_an_impossible_or_rare_leaf_is_not_permissible():
    outside = rd.tree_risk(rd.LinearModel([1]), grid([0.5, 7.0]), n=100)
    assert not outside.permissible and outside.theorem_3_1_lower is None
    assert outside.total == pytest.approx(
        rd.tree_risk(rd.LinearModel([1]), grid([0.5]), n=100).total, rel=1e-12
    )
    model = rd.BooleanModel([1.0], 0.009)
    rare, found = (
        rd.tree_risk(model, grid([0.5]), n=100, sigma2=0.01),
        rd.bracket(model, n=100, sigma2=0.01),
    )
    assert not rare.permissible and rare.total < found.lower / 2
    assert "rarer than 1/n" in found.warnings[0]
    assert rd.tree_risk(rd.BooleanModel([1.0], 0.1), grid([0.5]), n=10).permissible


def test_tiny_risks_keep_their_digits():
    found = rd.bracket(rd.BooleanModel([1e9, 1e-9]), n=10**18, sigma2=1e-12)
    assert found.upper == pytest.approx(4e-30, rel=1e-9, abs=0)
    assert found.lower == pytest.approx(4e-30, rel=1e-6, abs=0)


def test_paper_error_cauchy_schwarz_loses_a_square():
    h, filled = occupancy.inverse_count(np.array([1e-3]), 1000)[0], 1 - 0.999**1000
    assert filled**2 <= h < filled
    assert h == pytest.approx(0.4850, rel=2e-4)


def test_paper_error_the_variance_constant_is_kappa():
    def risk(n):
        return rd.tree_risk(
            rd.LinearModel([0.0]), grid(np.arange(1, n) / n), n=n, empty_leaf="zero"
        )

    assert (
        risk(15).permissible and risk(15).theorem_3_1_lower <= risk(15).total < 0.5 < risk(14).total
    )


def test_paper_error_theorem_b_5_fails_without_the_empty_leaf_term():
    model = rd.BooleanModel(np.ones(10))
    printed = rd.rate_distortion_bound(model, n=1024, sigma2=0.01).value
    attained = rd.bracket(model, n=1024, sigma2=0.01, empty_leaf="cell_mean").upper
    repaired = rd.rate_distortion_bound(model, n=1024, sigma2=0.01 * 2 * occupancy.KAPPA).value
    assert (
        repaired
        <= attained
        < printed
        <= rd.bracket(model, n=1024, sigma2=0.01, empty_leaf="zero").lower
    )


def test_paper_error_a_unit_slope_has_variance_one_twelfth():
    model = rd.AdditiveModel([rd.Component(lambda t: t, stats.uniform())])
    assert rd.tree_risk(model, rd.Tree([], [], [], [], n_features=1), n=10).bias == pytest.approx(
        1 / 12, rel=1e-12
    )


@pytest.mark.parametrize("offset", [0.0, 2.0**24, 1.7e9])
def test_levels_go_where_scikit_learn_sends_them(offset):
    """Its trees round rows to float32, which moves a level that lies on a threshold or near one."""
    levels = offset + (1 + offset / 3e7) * np.array(
        [0.1, 0.2, 0.3, 0.7, 1.1, 1.5, 2.9, 3.0, 3.1, 5.0, 7.0]
    )
    effects = np.random.default_rng(0).normal(size=len(levels))
    fitted = DecisionTreeRegressor().fit(levels[::2, None], effects[::2])
    leaf = fitted.apply(levels[:, None])
    bias = np.mean(
        [
            (effect - effects[leaf == own].mean()) ** 2
            for effect, own in zip(effects, leaf, strict=True)
        ]
    )
    model = rd.AdditiveModel([rd.Component(list(effects), rd.Levels(levels))])
    assert rd.tree_risk(model, fitted, n=100).bias == pytest.approx(bias, rel=1e-12)
