"""No ceiling is below its own tree's true risk, which closed forms and quadrature give here."""

import math

import numpy as np
import pytest
from scipy import special, stats

import rdbounds as rd
from rdbounds.ceilings.methods import ceiling
from rdbounds.risk import Budget, Honest

IDLE = rd.Component(0)
SIGN = rd.Component(0, {-1: 0.5, 1: 0.5})
RHO = 0.6
N = 12


def pair(phi, first=IDLE, second=IDLE):
    return rd.InteractionModel([first, second], [rd.Interaction(phi, (0, 1))])


def chain_of_cuts(feature, cuts, n_features=2):
    """The tree that takes these cuts in turn, always going on in the right child."""
    right = [*range(1, len(cuts)), -1]
    return rd.Tree(feature, cuts, [-1] * len(cuts), right, n_features=n_features)


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def midpoints(count):
    return (np.arange(count) + 0.5) / count


def independent_points(first, second):
    return np.column_stack([axis.ravel() for axis in np.meshgrid(first, second)])


def correlated_points():
    """Equally likely points of two uniform features whose normal scores are correlated."""
    u, v = independent_points(*[stats.norm.ppf(midpoints(300))] * 2).T
    return special.ndtr(np.column_stack([u, RHO * u + math.sqrt(1 - RHO**2) * v]))


UNIFORM_POINTS = independent_points(midpoints(300), midpoints(300))
BIT_POINTS = independent_points([0, 1, 1, 1], [0, 1])
BITS = [rd.Component(1, {0: 0.25, 1: 0.75}), rd.Component(2, {0: 0.5, 1: 0.5})]
#: For each way of measuring a tree: a model, equally likely points of it, and its f.
KINDS = {
    "closed form": (lambda: rd.LinearModel([1, 2]), UNIFORM_POINTS, lambda a, b: a + 2 * b),
    "levels": (lambda: rd.AdditiveModel(BITS), BIT_POINTS, lambda a, b: a + 2 * b),
    "quadrature": (
        lambda: rd.AdditiveModel([rd.Component(np.exp), rd.Component(np.square)]),
        UNIFORM_POINTS,
        lambda a, b: np.exp(a) + b**2,
    ),
    "listed interactions": (lambda: pair(3, *BITS), BIT_POINTS, lambda a, b: a + 2 * b + 3 * a * b),
    "draws with correlation": (
        lambda: rd.LinearModel([1, 2], correlation=[[1, RHO], [RHO, 1]]),
        correlated_points(),
        lambda a, b: a + 2 * b,
    ),
    "draws with interactions": (lambda: pair(3), UNIFORM_POINTS, lambda a, b: 3 * a * b),
}


def true_bias(leaf, f):
    return sum(np.mean(leaf == i) * f[leaf == i].var() for i in np.unique(leaf))


def simulated_risk(tree, points, f, rule, sigma2, runs=20_000):
    """The mean excess risk, and its standard error, of honest leaf means from N samples."""
    rng = np.random.default_rng(0)
    leaf = tree.apply(points)
    rows = rng.integers(len(f), size=(runs, N))
    y = f[rows] + math.sqrt(sigma2) * rng.standard_normal(rows.shape)
    errors = np.full(runs, true_bias(leaf, f))

    def descend(node, first_leaf, inherited):
        n_leaves = tree.leaf_counts[node]
        inside = (first_leaf <= leaf) & (leaf < first_leaf + n_leaves)
        count = inside[rows].sum(axis=1)
        if_empty = {"ancestor": inherited, "zero": 0.0, "cell_mean": f[inside].mean()}[rule]
        value = np.where(count > 0, (y * inside[rows]).sum(axis=1) / count.clip(1), if_empty)
        if n_leaves == 1:
            errors[:] += inside.mean() * (value - f[inside].mean()) ** 2
            return
        descend(tree.left[node], first_leaf, value)
        descend(tree.right[node], first_leaf + tree.leaf_counts[tree.left[node]], value)

    descend(0, 0, 0.0)
    return errors.mean(), stats.sem(errors)


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    build, points, f = KINDS[request.param]
    return build(), points, f(*points.T)


def test_a_budgets_ceiling_is_the_bias_of_its_tree(kind):
    model, points, f = kind
    best = ceiling(Budget(model, 3), 0.0)
    assert best.tree.n_leaves == 3
    assert 0.998 <= best.risk.total / true_bias(best.tree.apply(points), f) <= 1.02


@pytest.mark.parametrize("rule", ["ancestor", slow("zero"), slow("cell_mean")])
def test_an_honest_ceiling_is_the_risk_of_its_tree(kind, rule):
    model, points, f = kind
    best = ceiling(Honest(model, N, 0.2, rule), 0.0, slow=False)
    risk, error = simulated_risk(best.tree, points, f, rule, 0.2)
    assert error < 0.03 * risk
    assert risk - 4 * error <= best.risk.total <= 1.02 * risk + 4 * error


def test_a_ceiling_for_leaves_of_any_size_is_the_risk_of_its_tree():
    best = ceiling(Honest(rd.LinearModel([1, 2]), N, 0.01, "ancestor", 0), 0.0, slow=False)
    f = UNIFORM_POINTS @ [1, 2]
    risk, error = simulated_risk(best.tree, UNIFORM_POINTS, f, "ancestor", 0.01, runs=5000)
    assert best.risk.total == pytest.approx(risk, abs=4 * error)


def power_bias(exponent, edges):
    """The bias of cutting a Pareto variable at these edges."""
    mass, first, second = (
        -np.diff(exponent / (exponent - k) * edges ** (k - exponent)) for k in range(3)
    )
    return (second - first**2 / mass).sum()


@pytest.mark.parametrize(
    ("law", "phi", "exponent", "to_feature"),
    [
        (stats.pareto(2.4), lambda x, s: x * s, 2.4, lambda y: y),
        (stats.pareto(4.8), lambda x, s: x**2 * s, 2.4, np.sqrt),
        (stats.expon(), lambda x, s: np.exp(x / 2.4) * s, 2.4, lambda y: 2.4 * np.log(y)),
        (stats.uniform(), lambda x, s: x ** (-1 / 2.4) * s, 2.4, lambda y: y[::-1] ** -2.4),
    ],
    ids=["pareto", "square", "exponential", "pole"],
)
def test_the_tail_of_a_term_is_charged(law, phi, exponent, to_feature):
    # In each case the term is a Pareto variable times a sign.
    cuts = np.geomspace(1.3, 1e4, 40)
    tree = chain_of_cuts([1] + [0] * 40, [0, *to_feature(cuts)])
    model = pair(phi, rd.Component(0, law), rd.Component(0, {-1: 1e-9, 1: 1 - 1e-9}))
    truth = power_bias(exponent, np.array([1, *cuts, np.inf]))
    assert truth <= rd.tree_risk(model, tree, n=1000).bias <= 1.5 * truth


@pytest.mark.slow
def test_the_tail_of_a_discrete_feature_in_a_term_is_charged():
    law = stats.zipf(3.4)
    model = pair(1, rd.Component(0, law), SIGN)
    truth = special.zeta(1.4) / special.zeta(3.4)
    assert truth <= rd.tree_risk(model, chain_of_cuts([0], [1.5]), n=1000).bias <= 1.1 * truth


@pytest.fixture(scope="module")
def corner():
    return pair(lambda a, b: 5.0 * (a > 0.71) * (b > 0.9))


@pytest.mark.parametrize("offset", [slow(1e-4), 1e-6, -1e-6, slow(1e-8), slow(-1e-11)])
def test_a_sliver_beside_a_terms_step_is_charged(corner, offset):
    tree = chain_of_cuts([0, 1], [0.71 + offset, 0.9])
    truth = 25 * 0.1 * abs(offset) * (1 - abs(offset) / 0.29)
    assert truth <= rd.tree_risk(corner, tree, n=1000).bias <= 2 * truth + 1e-3


def test_a_cut_on_a_step_is_not_charged(corner):
    assert rd.tree_risk(corner, chain_of_cuts([0, 1], [0.71, 0.9]), n=1000).bias < 1e-12


@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.parametrize("offset", [3e-7, -1e-9])
def test_a_sliver_beside_a_components_step_is_charged(rho, offset):
    parts = [rd.Component(lambda x: 2.0 * (x > 1.2), stats.norm()), IDLE]
    model = rd.AdditiveModel(parts, correlation=[[1, rho], [rho, 1]])
    truth = 4 * stats.norm.pdf(1.2) * abs(offset)
    assert (
        0.999 * truth <= rd.tree_risk(model, chain_of_cuts([0], [1.2 + offset]), n=10).bias < 1e-4
    )


@pytest.mark.parametrize("width", [0.003, 0.01])
@pytest.mark.parametrize("centre", [(0.3137, 0.7219), (0.52, 0.468)])
def test_a_spike_is_in_var_f_or_is_refused(width, centre):
    def spike(a, b):
        return (abs(a - centre[0]) < width / 2) * (abs(b - centre[1]) < width / 2) / width

    try:
        variance = pair(spike, rd.Component(1), rd.Component(1)).variance
    except ValueError as error:
        assert "spike" in str(error)
    else:
        assert variance == pytest.approx(1 + 1 / 6, rel=0.15)


@pytest.mark.slow
def test_a_band_that_few_draws_meet_is_charged():
    model = pair(lambda a, b: 1.0 * (b > 0.5) + 1.0 * (abs(a - 0.4) < 5e-6))
    assert 0.999e-5 <= rd.tree_risk(model, chain_of_cuts([1], [0.5]), n=1000).bias < 1e-4
