"""Correlated models with what draws and series miss: rare levels, heavy tails and wiggles."""

import math

import numpy as np
import pytest
from joint_truth import bias, joint_masses, one_factor
from scipy import integrate, stats

import rdbounds as rd
from rdbounds.floors.methods import DRAWN_VALUES, JOINT_COVERING, proved
from rdbounds.models.correlation import patterned
from rdbounds.risk import Budget, Honest


def floor_by(method, question, scale):
    return proved(method, question, method.search(question, scale)).value


def pair(first, second, rho, law=None):
    return rd.AdditiveModel(
        [rd.Component(first, law), rd.Component(second, law)], correlation=[[1, rho], [rho, 1]]
    )


def bias_alone(model, tree):
    """The bias by quadrature, which is right if the tree and f use no correlated pair."""
    return rd.tree_risk(model.independent, tree, n=1).bias


@pytest.mark.parametrize("rarer", [False, True])
def test_a_level_that_is_only_just_permissible_is_not_barred(rarer):
    matrix = np.eye(4)
    matrix[np.triu_indices(4, 1)] = -0.58, -0.12, 0.53, 0.67, -0.27, -0.08
    chances = [1e-9 if rarer else 0.1, 0.5, 0.99, 1e-8]
    model = rd.BooleanModel([0, 0, 0, 1], chances, correlation=matrix + matrix.T - np.eye(4))
    stump = rd.tree_risk(
        rd.BooleanModel([1], 1e-8),
        rd.Tree([0], [0.5], [-1], [-1], n_features=1),
        n=101_000_000,
        sigma2=0.01,
        empty_leaf="cell_mean",
    )
    assert stump.permissible and stump.total == pytest.approx(1.48e-10, rel=0.01)
    found = floor_by(JOINT_COVERING, Honest(model, 101_000_000, 0.01, "cell_mean"), 1e-10)
    assert (0.3 if rarer else 0.95) * stump.total <= found <= stump.total


@pytest.mark.parametrize("first", [0.3, 0.41, 0.5, 0.62])
def test_rare_values_do_not_lift_the_value_floor(first):
    levels = rd.Levels(range(4), [first, 1e-6, 1e-6, 1 - first - 2e-6])
    parts = [rd.Component([-1, -0.1, 0.1, 1], levels), rd.Component(0.0)]
    model = rd.AdditiveModel(parts, correlation=patterned("equal", 0.5, 2))
    assert 1e-8 <= floor_by(DRAWN_VALUES, Budget(model, 3), 1.0) <= 2e-8


def wave_gap(rho, frequency):
    """E (sin ωx₁ − sin ωx₂)², over the scores' sum and difference, which are independent."""
    common, apart = np.linspace(-7, 7, 4001)[:, None], np.linspace(-7, 7, 601)
    x1, x2 = (
        stats.norm.cdf(common * math.sqrt((1 + rho) / 2) + s * apart * math.sqrt((1 - rho) / 2))
        for s in (1, -1)
    )
    weight = np.exp(-(common**2 + apart**2) / 2)
    return np.average((np.sin(frequency * x1) - np.sin(frequency * x2)) ** 2, weights=weight)


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0.999, -0.9999, 0.99999])
def test_the_variance_of_wiggles_that_cancel(rho):
    def wave(x):
        return np.sin(120 * np.pi * x)

    model = pair(wave, lambda x: -np.sign(rho) * wave(x), rho)
    assert model.variance == pytest.approx(wave_gap(abs(rho), 120 * np.pi), rel=1e-4)


def test_the_covariance_of_a_wiggle_and_a_line():
    """Cov(φ(u), v) = ρ·E φ′(u), and the derivative of sin ωu averages to next to nothing."""
    model = pair(lambda u: np.sin(400 * u) * np.exp(-(u**2)), 1.0, 0.5, stats.norm())
    assert model.variance == pytest.approx(1 + 0.5 / math.sqrt(5), rel=1e-7)


def test_a_variance_that_cannot_be_found_is_refused():
    with pytest.raises(ValueError, match="too strong for Var f.*nearly cancel"):
        rd.bracket(pair(lambda x: x + (x > 0.5), lambda x: -x - (x > 0.5), 1 - 1e-10), n=100)


@pytest.mark.parametrize(
    "law", [stats.pareto(2.3), stats.t(2.2), stats.lognorm(3)], ids=["pareto", "t", "lognormal"]
)
def test_a_tail_beyond_every_draw_stays_in_the_risk(law):
    model, cuts = pair(1.0, 0.0, 0.5, law), law.isf([1e-2, 1e-6, 1e-12])
    tree = rd.Tree([0, 0, 0], cuts, [-1] * 3, [1, 2, -1], n_features=2)
    exact, drawn = (rd.tree_risk(one, tree, n=10**12) for one in (model.independent, model))
    assert exact.bias <= drawn.bias <= 1.1 * exact.bias and exact.total <= drawn.total


@pytest.mark.slow
def test_the_ceiling_on_a_pareto_tail():
    model = rd.LinearModel([1, 0], stats.pareto(2.3), correlation=patterned("equal", 0.5, 2))
    found = rd.leaf_budget(model, leaves=32)
    assert found.tree.features == (0,) and 1 <= found.upper / bias_alone(model, found.tree) <= 1.1


@pytest.mark.slow
@pytest.mark.parametrize("chance, beta", [(1e-6, 0.5), (1e-9, 30.0), (1e-20, 1e7)])
def test_a_weak_rare_level_stays_in_the_risk(chance, beta):
    parts = [
        rd.Component([0, 1], {0: 0.5, 1: 0.5}),
        rd.Component(0.001),
        rd.Component([0, beta], {0: 1 - chance, 1: chance}),
    ]
    model = rd.AdditiveModel(parts, correlation=one_factor([0.6, 0.5, 0]))
    tree = rd.Tree([0], [0.5], [-1], [-1], n_features=3)
    # Given the bit, the line keeps its variance less that of its two means.
    shift = integrate.quad(
        lambda u: (
            (stats.norm.cdf(u) - 0.5) * 2 * stats.norm.cdf(0.3 * u / 0.91**0.5) * stats.norm.pdf(u)
        ),
        -9,
        9,
    )[0]
    truth = beta**2 * chance + 1e-6 * (1 / 12 - shift**2)
    assert truth <= rd.tree_risk(model, tree, n=1).bias <= 1.05 * truth


def test_a_rare_combination_stays_in_the_risk_beside_a_weak_line():
    bits = [rd.Component([0, 1], {0: 0.5, 1: 0.5}), rd.Component([0, 2], {0: 0.9, 1: 0.1})]
    model = rd.AdditiveModel([*bits, rd.Component(1e-3)], correlation=one_factor([0.981, 0.981, 0]))
    hidden = joint_masses([stats.norm.ppf([0, p, 1]) for p in (0.5, 0.9)], [0.981, 0.981])[0, 1]
    tree = rd.Tree([0, 1], [0.5, 0.5], [-1, -1], [1, -1], n_features=3)
    assert 4 * hidden + 1e-6 / 12 <= rd.tree_risk(model, tree, n=1).bias <= 2e-4


def test_a_rare_bit_between_common_ones_gets_a_bracket():
    chances, beta = [0.5, 1e-7, 0.5], [1, 1, 0.001]
    mass = joint_masses([-stats.norm.ppf([1, p, 0]) for p in chances], [0.3**0.5] * 3)
    truth = np.sum(
        [
            bias(*(np.sum(mass[k] * np.add.outer([0, 1], [0, 0.001]) ** p) for p in range(3)))
            for k in (0, 1)
        ]
    )
    found = rd.leaf_budget(
        rd.BooleanModel(beta, chances, correlation=patterned("equal", 0.3, 3)), leaves=2
    )
    assert 0.95 * truth <= found.lower <= truth <= found.upper <= 1.05 * truth
