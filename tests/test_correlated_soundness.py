"""No floor for correlated features is above the truth, and no ceiling is below it."""

import cvxpy
import numpy as np
import pytest
from joint_truth import (
    best_partition,
    best_tree,
    bias,
    leaf_cost,
    on_bits,
    on_levels,
    one_factor,
    with_rarity,
)
from scipy import stats

import rdbounds as rd
from rdbounds.ceilings.methods import ceiling
from rdbounds.floors.copula.blocks import block_of
from rdbounds.floors.copula.floor import proved as proved_for_block
from rdbounds.floors.methods import COPULA, COPULA_ENTROPY, DRAWN_VALUES, JOINT_COVERING, proved
from rdbounds.risk import Budget, Honest, UpTo

METHODS = (COPULA, DRAWN_VALUES, COPULA_ENTROPY, JOINT_COVERING)


def floors(question, methods=METHODS):
    """What each of these methods proves, if it takes the question."""
    taken = [method for method in methods if not method.proof.declines(question)]
    scale = question.model.variance
    return [proved(method, question, method.search(question, scale)) for method in taken]


def best_floor(question):
    return max(floor.value for floor in floors(question))


LEVELS = {
    "three bits": lambda: on_bits([1, 0.5, 0.25], [0.5] * 3, [0.7] * 3),
    "negative": lambda: on_bits([1, 1, -1, 0.5], [0.5, 0.2, 0.7, 0.4], [0.8, -0.8, 0.5, -0.3]),
    "near perfect": lambda: on_bits([1, -1, 1], [0.5, 0.5, 0.1], [0.9995, 0.9995, -0.99]),
    "idle proxy": lambda: on_bits([1, 1, 0], [0.5] * 3, [0.7, 0.7, 0.99]),
    "one apart": lambda: on_bits([1, 2, 1, 0.7], [0.3, 0.5, 0.5, 0.01], [0.6, 0, -0.6, 0.6]),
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
        question = Honest(model, n, sigma2, rule)
        assert 0.85 * truth <= best_floor(question) <= truth * (1 + 1e-6)
    assert best_floor(Honest(model, 2000, sigma2, rule).capped()) <= truth
    assert truth * (1 - 1e-6) <= ceiling(question, truth).risk.total <= 1.1 * truth
    for leaves in (1, 3):
        truth = best_partition(mass, f, ordered, bias, leaves)
        assert 0.6 * truth <= best_floor(Budget(model, leaves)) <= truth * (1 + 1e-6)


@pytest.mark.slow
def test_a_combination_too_rare_to_be_drawn_stays_in_the_ceiling():
    model, mass, f, ordered = on_bits([1, 2], [0.5, 0.1], [0.981, 0.981])
    assert 1e-9 < mass[0, 1] < 1e-6
    three = rd.leaf_budget(model, leaves=3)
    four = rd.leaf_budget(model, leaves=4)
    assert three.lower <= mass[0, 1] <= three.upper < 1e-4
    assert four.upper <= three.upper


def on_grid(phis, law, rho):
    """A model of two continuous features, with the mass and the value of f on a fine grid."""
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
    "hinges": lambda: on_grid([lambda x: np.maximum(x - 0.3, 0), np.abs], stats.norm(), 0.6),
    "idle proxy": lambda: on_grid([np.positive, np.zeros_like], stats.expon(), 0.9),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GRIDS)
def test_two_continuous_features_against_a_fine_search(name):
    model, mass, f = GRIDS[name]()
    for n, noise, rule in [(40, 1.0, "zero"), (200, 0.5, "cell_mean")]:
        question = Honest(model, n, noise * model.variance, rule)
        proven = floors(question)
        truth = best_tree(mass, f, leaf_cost(n, question.sigma2, rule))
        assert max(floor.value for floor in proven) <= truth

    # The bound on E[V + λt] is much closer to its truth than the floor is, so an error would show
    # here first.
    block = block_of(model, np.arange(2))
    (proof,) = proven[0].certificate.proofs
    price = proven[0].certificate.outer.price
    closeness = proved_for_block(block, proof, price) / best_tree(mass, f, with_rarity(price))
    assert (0.4 if name == "near perfect" else 0.7) <= closeness <= 1
    assert proved_for_block(block, proof, 1e20) <= model.variance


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
    (floor,) = floors(Honest(model, 100, 1.0, "ancestor"), [method])
    assert floor.value > 0
    for other in (
        Honest(model.independent, 100, 1.0, "ancestor"),
        Honest(model, 100, 1.0, "ancestor", 0),
    ):
        assert method.proof.declines(other)
        assert method.proof.check(other, floor.certificate) == 0


@pytest.mark.parametrize("leaves", [10**4, 10**16])
def test_very_many_leaves_against_a_grid(leaves):
    """On lines of slopes 1 and 2, a square grid has a bias of about 5/(12K) at any correlation."""
    question = Budget(rd.LinearModel([1, 2], correlation=[[1, -0.5], [-0.5, 1]]), leaves)
    assert 0.25 <= floors(question, [COPULA_ENTROPY])[0].value / (5 / 12 / leaves) <= 1


@pytest.mark.slow
def test_a_failed_solve_leaves_a_valid_floor_and_a_note(monkeypatch):
    def fail(*args, **kwargs):
        raise cvxpy.SolverError("no")

    monkeypatch.setattr(cvxpy.Problem, "get_problem_data", fail)
    model, mass, f = GRIDS["negative"]()
    bracket = rd.bracket(model, n=100, sigma2=0.05, empty_leaf="cell_mean")
    assert 0.6 <= bracket.lower / best_tree(mass, f, leaf_cost(100, 0.05, "cell_mean")) <= 1
    assert "not solved" in bracket.notes[0]
