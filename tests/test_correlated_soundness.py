"""No floor for correlated features is above the truth, and no ceiling is below it."""

import cvxpy
import numpy as np
import pytest
from joint_truth import (
    best_partition,
    best_tree,
    bias,
    joint_masses,
    leaf_cost,
    one_factor,
    with_depth,
)
from scipy import stats

import rdbounds as rd
from rdbounds.ceilings.methods import ceiling
from rdbounds.floors.copula import feature_cost
from rdbounds.floors.copula.blocks import block_of
from rdbounds.floors.copula.floor import proved as proved_for_block
from rdbounds.floors.copula.slices import slices
from rdbounds.floors.methods import COPULA, COPULA_ENTROPY, DRAWN_VALUES, JOINT_COVERING, proved
from rdbounds.risk.question import Budget, Question, UpTo

METHODS = (COPULA, DRAWN_VALUES, COPULA_ENTROPY, JOINT_COVERING)


def floors(question, methods=METHODS):
    taken = [method for method in methods if not method.proof.declines(question)]
    return [
        proved(method, question, method.search(question, question.model.variance))
        for method in taken
    ]


def on_levels(effects, chances, loadings, ordered=None):
    """A model, with the mass and the value of f at each combination of its levels."""
    ordered = ordered or [True] * len(effects)
    laws = [
        rd.Levels(range(len(p)), p, ordered=runs) for p, runs in zip(chances, ordered, strict=True)
    ]
    model = rd.AdditiveModel(map(rd.Component, effects, laws), correlation=one_factor(loadings))
    edges = [stats.norm.ppf([0, *np.cumsum(p)[:-1], 1]) for p in chances]
    return model, joint_masses(edges, loadings), sum(np.meshgrid(*effects, indexing="ij")), ordered


def bits(beta, pi, loadings):
    return on_levels([[0, b] for b in beta], [[1 - p, p] for p in pi], loadings)


LEVELS = {
    "three bits": lambda: bits([1, 0.5, 0.25], [0.5] * 3, [0.7] * 3),
    "negative": lambda: bits([1, 1, -1, 0.5], [0.5, 0.2, 0.7, 0.4], [0.8, -0.8, 0.5, -0.3]),
    "near perfect": lambda: bits([1, -1, 1], [0.5, 0.5, 0.1], [0.9995, 0.9995, -0.99]),
    "idle proxy": lambda: bits([1, 1, 0], [0.5] * 3, [0.7, 0.7, 0.99]),
    "one apart": lambda: bits([1, 2, 1, 0.7], [0.3, 0.5, 0.5, 0.01], [0.6, 0, -0.6, 0.6]),
    "unordered": lambda: on_levels(
        [[1, -1, 1.1, -0.8], [0, 1, 0]],
        [[0.3, 0.2, 0.3, 0.2], [0.3, 0.3, 0.4]],
        [0.9, -0.7],
        [False, True],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LEVELS)
def test_levels_against_every_partition(name):
    model, mass, f, ordered = LEVELS[name]()
    for n, sigma2, rule in [(6, 0.1, "zero"), (30, 2.0, "cell_mean"), (400, 1.0, "zero")]:
        truth = best_partition(mass, f, ordered, leaf_cost(n, sigma2, rule))
        question = Question(model, n, sigma2, rule)
        assert 0.85 * truth <= max(found.value for found in floors(question)) <= truth * (1 + 1e-6)
    assert all(
        found.value <= truth for found in floors(Question(model, 2000, sigma2, rule).capped())
    )
    assert truth * (1 - 1e-6) <= ceiling(question, truth).risk.total <= 1.1 * truth
    for leaves in (1, 3):
        truth = best_partition(mass, f, ordered, bias, leaves)
        assert (
            0.6 * truth
            <= max(found.value for found in floors(Budget(model, leaves)))
            <= truth * (1 + 1e-6)
        )


@pytest.mark.slow
def test_a_combination_too_rare_to_be_drawn_stays_in_the_ceiling():
    model, mass, f, ordered = bits([1, 2], [0.5, 0.1], [0.981, 0.981])
    assert 1e-9 < mass[0, 1] < 1e-6
    three, four = (rd.leaf_budget(model, leaves=leaves) for leaves in (3, 4))
    assert three.lower <= mass[0, 1] <= three.upper < 1e-4 and four.upper <= three.upper


def on_grid(phis, law, rho):
    """A model of two continuous features, with the mass and the value of f at the points of a fine grid."""
    slopes = {np.positive: 1.0, np.negative: -1.0}
    model = rd.AdditiveModel(
        [rd.Component(slopes.get(phi, phi), law) for phi in phis], correlation=[[1, rho], [rho, 1]]
    )
    u = np.linspace(-6, 6, 1200)
    mass = np.exp(-(u[:, None] ** 2) / 2 - (u - rho * u[:, None]) ** 2 / (2 * (1 - rho**2)))
    x = law.ppf(stats.norm.cdf(u))
    return model, mass / mass.sum(), np.add.outer(phis[0](x), phis[1](x))


GRIDS = {
    "normal": lambda: on_grid([np.positive, np.positive], stats.norm(), 0.5),
    "negative": lambda: on_grid([np.positive, np.positive], stats.uniform(), -0.8),
    "cancelling": lambda: on_grid([np.positive, np.negative], stats.norm(), 0.999),
    "near perfect": lambda: on_grid([np.positive, np.square], stats.uniform(), 0.999),
    "weak": lambda: on_grid([np.square, np.positive], stats.uniform(), 0.05),
    "wave and jump": lambda: on_grid(
        [lambda x: np.sin(7 * x), lambda x: 1.0 * (x > 0.3)], stats.uniform(), -0.6
    ),
    "idle proxy": lambda: on_grid([np.positive, np.zeros_like], stats.expon(), 0.9),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GRIDS)
def test_two_continuous_features_against_a_fine_search(name):
    model, mass, f = GRIDS[name]()
    for n, noise, rule in [(40, 1.0, "zero"), (200, 0.5, "cell_mean")]:
        question = Question(model, n, noise * model.variance, rule)
        found = floors(question)
        assert max(one.value for one in found) <= best_tree(
            mass, f, leaf_cost(n, question.sigma2, rule)
        )
    # The bound on E[V + λt] is much closer to the truth than the floor is, so an error would show here first.
    certificate = found[0].certificate
    price = certificate.outer.price
    least = proved_for_block(block_of(model, np.arange(2)), certificate.proofs[0], price)
    assert (
        proved_for_block(block_of(model, np.arange(2)), certificate.proofs[0], 1e20)
        <= model.variance
    )
    assert (
        (0.4 if name == "near perfect" else 0.7)
        <= least / best_tree(mass, f, with_depth(price))
        <= 1
    )


@pytest.mark.slow
@pytest.mark.parametrize("phi", [np.positive, lambda x: np.sin(9 * x), lambda x: 1.0 * (x > 0.6)])
@pytest.mark.parametrize("spread, pivot", [(0.8, 0.0), (0.3, 0.02), (0.02, 0.02)])
def test_the_lattice_errs_low_against_direct_integration(phi, spread, pivot):
    shape, price, q = rd.AdditiveModel([rd.Component(phi)]).feature(0), 0.02, 0.6
    z = np.linspace(-5, 5, 201)
    weight, (stop, start) = stats.norm.pdf(z) / stats.norm.pdf(z).sum(), np.tril_indices(202, -1)
    means = np.sqrt(1 - spread) * stats.norm.ppf((np.arange(150) + 0.5) / 150)
    u = means + np.sqrt(spread) * z[:, None]
    g = 0.3 * u + phi(stats.norm.cdf(u)) / np.sqrt(shape.variance)

    def sums(values):
        totals = np.cumsum(np.vstack([0 * values[:1], weight[:, None] * values]), axis=0)
        return totals[stop] - totals[start]

    mass = sums(np.ones((201, 1)))
    x = bias(mass, sums(z[:, None]), sums(z[:, None] ** 2)) / mass
    runs = with_depth(price)(mass, sums(g), sums(g * g)) + mass * pivot / 2 * np.log(
        (1 - q * x) / (1 - q)
    )
    best = np.zeros((202, len(means)))
    for end in range(1, 202):
        best[end] = (best[:end] + runs[stop == end]).min(axis=0)
    terms = feature_cost.Terms(np.array([0.3, 1]), 0.0, price, pivot, np.array([q]))
    fine, coarse = (
        feature_cost.least_cost(slices(shape, spread, *s), terms)
        for s in [(160, 200), (12, 8)]
    )
    assert 0.9 * best[-1].mean() <= fine <= best[-1].mean()
    assert coarse <= best[-1].mean()


@pytest.mark.parametrize("between", [0.003, 0.1, 0.5])
@pytest.mark.parametrize("q", [0.3, 0.999])
def test_the_lattice_never_overstates_what_an_interval_reveals(between, q):
    rng, deviation = np.random.default_rng(0), np.sqrt(1 - between)
    ends = np.sort(rng.uniform(-7, 7, (2, 500)), axis=0)
    step = 1.4 * np.sqrt(between * (1 - between))
    means = step * (np.arange(-20, 21)[:, None] + rng.random(500))
    start, stop = (ends[:, None] - means) / deviation
    weight = (
        step
        * stats.norm.pdf(means, scale=np.sqrt(between))
        * (stats.norm.cdf(stop) - stats.norm.cdf(start))
    )
    found = (weight * feature_cost.revealed(between, np.array([q]), start, stop)).sum(axis=0)
    truth = (
        np.diff(stats.norm.cdf(ends), axis=0)[0]
        * np.log((1 - q * stats.truncnorm.var(*ends)) / (1 - q))
        / 2
    )
    assert (found * (1 - 1e-3) <= truth + 1e-12).all() and found.sum() > 0.3 * truth.sum()


@pytest.mark.parametrize("smallest", [1, 2, 3, 4, 7, 60, 1000])
def test_a_cells_noise_is_least_at_an_end_of_any_range_of_masses(smallest):
    mass = np.geomspace(1e-3, 1, 2000)
    noise = mass * UpTo(LEVELS["three bits"]()[0], 1000, 1.0, "zero", 1.0, smallest).h(mass)
    ends = np.minimum(np.maximum.accumulate(noise), np.maximum.accumulate(noise[::-1])[::-1])
    assert (noise >= ends * (1 - 1e-9)).all()


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_a_check_proves_nothing_where_its_method_declines(method):
    model = rd.LinearModel([1, 2], correlation=one_factor([0.7] * 2))
    model = LEVELS["three bits"]()[0] if method is JOINT_COVERING else model
    (found,) = floors(Question(model, 100, 1.0, "ancestor"), [method])
    assert found.value > 0
    for other in (
        Question(model.independent, 100, 1.0, "ancestor"),
        Question(model, 100, 1.0, "ancestor", 0),
    ):
        assert method.proof.declines(other) and method.proof.check(other, found.certificate) == 0


@pytest.mark.parametrize("leaves", [10**4, 10**16])
def test_very_many_leaves_against_a_grid(leaves):
    """A square grid has a bias of about 5/(12K) on two uniform lines of slopes 1 and 2, whatever their correlation."""
    question = Budget(rd.LinearModel([1, 2], correlation=[[1, -0.5], [-0.5, 1]]), leaves)
    assert 0.25 <= floors(question, [COPULA_ENTROPY])[0].value / (5 / 12 / leaves) <= 1


@pytest.mark.slow
def test_a_failed_solve_leaves_a_valid_floor_and_a_note(monkeypatch):
    def fail(*args, **kwargs):
        raise cvxpy.SolverError("no")

    monkeypatch.setattr(cvxpy.Problem, "get_problem_data", fail)
    model, mass, f = GRIDS["negative"]()
    found = rd.bracket(model, n=100, sigma2=0.05, empty_leaf="cell_mean")
    assert 0.6 <= found.lower / best_tree(mass, f, leaf_cost(100, 0.05, "cell_mean")) <= 1
    assert "not solved" in found.notes[0]
