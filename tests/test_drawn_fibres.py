"""The conditions of the floor along drawn fibres, and its allowance for fibres that no draw met."""

import numpy as np
import pytest

import rdbounds as rd
from rdbounds.floors.interactions import drawn_fibres, drawn_search, fibre_costs, fibres
from rdbounds.floors.prices import local
from rdbounds.risk import Budget, Honest

IDLE = rd.Component(0)


def with_term(term):
    return rd.InteractionModel([IDLE, IDLE], [rd.Interaction(term, features=(0, 1))])


def uniform_side(j, slope, bins=32):
    """Feature j on equal bins, with no scores and with an offset of this slope."""
    middles = (np.arange(bins) + 0.5) / bins
    return fibres.Side(j, np.full(bins, 1 / bins), np.zeros(bins), slope * middles, 1.0)


@pytest.mark.parametrize("weight", [1e-9, 0.5, 10.0])
def test_a_budgets_certificate_with_a_weight_proves_nothing(weight):
    question = Budget(with_term(np.add), 4)
    certificate = drawn_search.search(question)
    assert drawn_fibres.check(question, certificate) > 0
    weighted = certificate._replace(prices=certificate.prices._replace(weight=weight))
    assert drawn_fibres.check(question, weighted) == 0


def test_a_feature_cannot_be_counted_twice_under_a_negative_number():
    question = Budget(with_term(np.add), 4)
    certificate = drawn_search.search(question)
    twice = (*certificate.sides, certificate.sides[1]._replace(feature=-1))
    assert drawn_fibres.check(question, certificate._replace(sides=twice)) == 0


@pytest.mark.parametrize("price", [1e-9, 1e-4, 1.0])
@pytest.mark.parametrize("weight", [0.0, 0.4])
def test_no_fibre_costs_less_than_its_deficits_allow(price, weight):
    """The slope of f along the fibres runs through −ρ times the offset's, which is the worst."""
    question = Honest(with_term(lambda x, y: x * (8 * y - 5)), 10**9, 1e-9, "cell_mean")
    sides = [uniform_side(0, slope=2.0), uniform_side(1, slope=0.0)]
    drawn = fibres.drawn(question.model, sides, 0.0, fibres.spread_evenly(3, 256, seed=0))
    prices = local.Certificate(price, 0.0, weight, 0.0, 1e-12, 0.0, ())
    bundle = fibre_costs.bundle_of(question, sides[0], drawn, 0)
    costs = fibre_costs.least_costs(question, bundle, prices)

    deficits = fibre_costs.deficits(question, sides[0], drawn.values[0], weight)
    assert (costs + deficits + fibre_costs.deficit_of_bins(question, sides[0], weight) >= 0).all()
    # With w = ½ and Var a = 1/3, the worst fibre costs −(1 + η)/3.
    largest = fibre_costs.largest_deficit(question, sides[0], weight)
    assert [-costs.min(), largest] == pytest.approx([(1 + weight) / 3] * 2, rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_deficits_hold_on_fibres_that_rise_and_fall(seed):
    """Rough offsets and rough fibres, which range from following the offset to opposing it."""
    rng = np.random.default_rng(seed)
    question = Budget(with_term(np.add), 1)
    side = uniform_side(0, slope=0.0, bins=12)._replace(offset=rng.normal(0.5, 1, 12).cumsum())
    values = np.outer(side.offset, rng.uniform(-2, 3, 400)) + rng.normal(0, 0.3, (12, 400))
    # The least total of q·u over all partitions into runs, with w = ½.
    least = np.zeros((13, 400))
    for stop in range(1, 13):
        totals = []
        for start in range(stop):
            run = values[start:stop]
            u = run.var(axis=0) - (run - side.offset[start:stop, None]).var(axis=0) / 2
            totals.append(least[start] + (stop - start) / 12 * u)
        least[stop] = np.min(totals, axis=0)
    deficits = fibre_costs.deficits(question, side, values, 0.0)
    assert (least[-1] >= -deficits - 1e-12).all()
    assert least[-1].min() < -0.9 * deficits.max()


@pytest.mark.slow
def test_offsets_are_given_up_where_their_deficits_would_cost_more_than_they_gain(monkeypatch):
    """With a far larger allowance, a coarse tree stands for a very fine one."""
    question = Budget(with_term(np.add), 16)
    monkeypatch.setattr(drawn_fibres, "_UNMET_DEFICITS", 1e5)
    certificate = drawn_search.search(question)
    assert not any(side.offset.any() for side in certificate.sides)
    # The best leaves are squares, and without offsets each feature keeps half of its variance.
    assert 0.45 / 96 < drawn_fibres.check(question, certificate) <= 1 / 96


def test_the_fibres_that_no_draw_met_are_given_the_least_cost_that_they_could_have():
    """Every fibre along x costs 1/12, and one on which f were −x would cost −1/12.

    Its deficit shows without a shortest path, so the refined bound looks for it with more draws.
    """
    question = Budget(with_term(lambda x, y: x + 0 * y), 1)
    sides = (uniform_side(0, slope=1.0, bins=48), uniform_side(1, slope=0.0, bins=1))
    prices = local.Certificate(1.0, 0.0, 0.0, 0.0, 1.0, 100.0, ())
    unmet = 5.3 / 1024
    plain = 12 * drawn_fibres._cost_of_drawn_fibres(question, prices, sides, scale=np.inf)
    refined = 12 * drawn_fibres._cost_of_drawn_fibres(question, prices, sides, scale=0.0)
    assert 0.98 < plain <= (1 - unmet) - unmet
    assert refined - plain == pytest.approx(unmet - 7 / (8 * 1024), rel=0.02)
