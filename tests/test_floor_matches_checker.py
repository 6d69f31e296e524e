"""The bracket's floor is as high as what the checker can prove from the same certificate."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy import optimize, stats

import rdbounds as rd
from rdbounds.floors import methods
from rdbounds.floors.prices.search import on_more_bins
from rdbounds.floors.prices.shape_costs import shape_prices
from rdbounds.risk import Budget, Honest


def on_levels(effects, chances, copies=1):
    levels = rd.Levels(list(range(len(effects))), list(chances))
    return rd.AdditiveModel([rd.Component(list(effects), levels)] * copies)


def every_partition(effects, chances):
    """The mean variance and the mean rarity of each partition of some levels into runs."""
    rows = []
    for cuts in range(2 ** (len(effects) - 1)):
        piece = np.cumsum([0] + [cuts >> k & 1 for k in range(len(effects) - 1)])
        mass = np.bincount(piece, chances)
        mean = np.bincount(piece, chances * effects) / mass
        rows.append((chances @ (effects - mean[piece]) ** 2, -mass @ np.log(mass)))
    return np.transpose(rows)


def best_mixture(variance, rarity, most_rarity):
    """The least mean variance of a mixture of partitions, which by duality is max J(λ) − λt."""
    total = np.ones((1, len(variance)))
    return optimize.linprog(variance, [rarity], [most_rarity], total, [1]).fun


@pytest.mark.parametrize("seed", range(8))
def test_the_table_of_costs_is_tight_between_its_prices(seed):
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=7)
    chances = rng.dirichlet(np.full(7, 0.7))
    shape = on_levels(effects, chances).feature(0)
    variance, rarity = every_partition(effects, chances)

    price = np.geomspace(1e-3, 30, 3000)
    truth = (variance / shape.variance + price[:, None] * rarity).min(axis=1)
    table = shape_prices(shape, 1e-300)
    share = np.interp(price, table.price, table.partition) / truth
    assert 1 - 2e-4 < share.min() <= share.max() < 1 + 1e-9


@pytest.mark.parametrize(("copies", "leaves"), [(1, 2), (3, 7), (12, 16), (40, 1000)])
@pytest.mark.parametrize("seed", range(3))
def test_the_leaf_count_has_the_best_price(seed, copies, leaves):
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=6)
    chances = rng.dirichlet(np.full(6, 3.0))
    partitions = every_partition(effects, chances)
    truth = copies * best_mixture(*partitions, np.log(leaves) / copies)
    floor = methods.quick_floor(Budget(on_levels(effects, chances, copies), leaves)).value
    assert (1 - 5e-4) * truth < floor < (1 + 1e-7) * truth


@pytest.mark.parametrize(("d", "leaves"), [(7, 20), (3, 50), (2, 500)])
def test_the_leaf_count_has_the_best_price_on_uniform_lines(d, leaves):
    pieces = np.arange(1, 60)
    truth = d * best_mixture(1 / (12 * pieces**2), np.log(pieces), np.log(leaves) / d)
    floor = methods.quick_floor(Budget(rd.LinearModel(np.ones(d)), leaves)).value
    assert floor == pytest.approx(truth, rel=1e-6)


def test_more_bins_follow_a_curve_that_is_cut_into_many_pieces():
    """The curve is really a line, so 8 equal pieces of each feature are best."""
    question = Budget(rd.AdditiveModel([rd.Component(lambda x: x + 1e-9 * x * x)] * 2), 64)
    optimum = 2 / (12 * 8**2)
    floor = methods.proved(methods.CLOSE_LEAF_COUNT, question, on_more_bins(question, 0.0)).value
    assert methods.quick_floor(question).value < 0.96 * optimum
    assert 0.98 * optimum < floor < optimum


SQUARES = rd.AdditiveModel([rd.Component(np.square)] * 10)
NEARLY_STRAIGHT = rd.AdditiveModel([rd.Component(Polynomial([0, 1, 0.1]))] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "question",
    [
        Budget(SQUARES, 16),
        Budget(on_levels(np.arange(5) ** 1.5, np.full(5, 0.2), copies=12), 16),
        Budget(rd.LinearModel(np.ones(12), stats.expon()), 6),
        Budget(NEARLY_STRAIGHT, 50),
        Honest(NEARLY_STRAIGHT, 3000, 0.1, "cell_mean"),
    ],
    ids=["squares", "levels", "exponential", "many pieces", "honest"],
)
def test_the_checker_proves_no_more_than_was_reported(question, tmp_path):
    pytest.importorskip("flint")
    if isinstance(question, Budget):
        result = rd.leaf_budget(question.model, leaves=question.leaves)
    else:
        result = rd.bracket(
            question.model, n=question.n, sigma2=question.sigma2, empty_leaf=question.rule
        )
    result.save_certificate(tmp_path / "proof.json")
    assert rd.verify(tmp_path / "proof.json").lower <= 1.001 * result.lower
