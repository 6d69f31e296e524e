"""The local price against its own definition, searches over trees, and reference floors."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from exhaustive import as_model, inverse_count, least_bias, optimum, quick, random_levels
from scipy import integrate, stats

import rdbounds as rd
from rdbounds.cells.runs import runs_of
from rdbounds.features.discrete import Discrete
from rdbounds.floors.methods import LOCAL_PRICE, quick_floor
from rdbounds.floors.prices.fibres import Ramp, cheapest, rarity_charge, variance_charge
from rdbounds.floors.prices.local import Certificate, Scored
from rdbounds.risk import Budget, Honest

REFERENCE = json.loads((Path(__file__).parent / "data" / "local_price.json").read_text())
CURVES = {
    "square": (np.square, stats.uniform()),
    "sine": (lambda x: np.sin(2 * np.pi * x), stats.uniform()),
    "normal": (1.0, stats.norm()),
    "squared normal": (np.square, stats.norm()),
    "lognormal": (1.0, stats.lognorm(1)),
}


def local_floor(question):
    return LOCAL_PRICE.proof.check(
        question, LOCAL_PRICE.search(question, quick_floor(question).value or 1.0)
    )


@pytest.mark.parametrize(
    ("price", "rate", "bend"), [(3, 0.1, 9), (3, 0.1, 1), (0.1, 3, 1), (1, 0.2, 2), (1, 1, 0)]
)
def test_the_cost_of_rarity_is_its_integral(price, rate, bend):
    for t in (0.0, 0.7, 2.5, 6.0):
        total = integrate.quad(lambda s: max(price, rate * np.exp(min(s, bend))), 0, t, limit=200)[
            0
        ]
        assert Ramp(rate, bend).cost(np.array(t), np.array(price)) == pytest.approx(total, rel=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_no_cut_inside_a_bin_beats_the_shortest_path(seed):
    """The fibre has 24 levels, and is priced once level by level and once in a few bins."""
    rng = np.random.default_rng(seed)
    mass, starts = (
        rng.dirichlet(np.full(24, 2.0)),
        np.union1d(0, rng.integers(1, 24, rng.integers(1, 12))),
    )
    bin_of = np.searchsorted(starts, np.arange(24), "right") - 1
    phi = np.cumsum(rng.normal(size=24))[bin_of] + rng.choice([0, 0.3]) * rng.normal(size=24)
    price, eta = np.exp(rng.normal(size=(2, 24)) * [[2], [1]] - 1.5)
    ramp, clip, least = (
        Ramp(np.exp(rng.normal() - 3), 4 * rng.random()),
        rng.exponential(),
        rng.choice([0, 0.1, 0.3]),
    )

    best = np.zeros(25)
    for stop in range(1, 25):
        options = [np.inf]
        for run in (slice(start, stop) for start in range(stop) if mass[start:stop].sum() >= least):
            q = mass[run].sum()
            mean, own, weight = (
                mass[run] @ values[run] / q for values in (phi, price[bin_of], eta[bin_of])
            )
            v, h = mass[run] @ (phi[run] - mean) ** 2 / q, min(0.1 / q, 0.5)
            cost = (
                (1 + h) * v + max(weight - h, 0) * min(v, clip) + ramp.cost(max(-np.log(q), 0), own)
            )
            options.append(best[run.start] + q * cost)
        best[stop] = min(options)

    def shortest(bins, index):
        table, one = runs_of(bins), np.ones(1)
        h = np.minimum(0.1 / np.maximum(table.mass, 1e-9), 0.5)
        charges = (
            variance_charge(table, h, clip, eta[index], one),
            rarity_charge(table, ramp, price[index], one),
        )
        return cheapest(table, least, *charges)[0][-1, 0]

    levels = Discrete(np.arange(24.0), mass, phi).bins(24)
    assert shortest(levels, bin_of) == pytest.approx(best[-1], rel=1e-9)
    assert 0 <= shortest(levels.merged(starts), np.arange(len(starts))) <= best[-1] * (1 + 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_climb_on_the_check_itself_never_passes_the_optimum(seed):
    """Every number and score moves at random, and a move is kept if the check gives more."""
    rng = np.random.default_rng(seed)
    features, _, n, sigma2 = random_levels(rng)
    features = [(p, effect + 0.1 * rng.normal(size=len(p)), True) for p, effect, _ in features]
    model, leaves = as_model(features), 2 + n % 4
    question = Budget(model, leaves) if seed % 2 else Honest(model, n, sigma2 + 0.01, "cell_mean")
    truth = (
        least_bias(features, leaves)[-1]
        if seed % 2
        else optimum(features, n, sigma2 + 0.01, "cell_mean")
    )
    best = LOCAL_PRICE.search(question, truth or 1.0)
    floor = LOCAL_PRICE.proof.check(question, best)
    for _ in range(25):
        *numbers, classes = best
        classes = tuple(
            one._replace(scores=one.scores + rng.integers(-1, 2, len(one.scores)))
            for one in classes
        )
        moved = Certificate(*(numbers * np.exp(0.05 * rng.normal(size=6))), classes)
        floor, best = max(
            (floor, best),
            (LOCAL_PRICE.proof.check(question, moved), moved),
            key=lambda pair: pair[0],
        )
    assert 0.3 * truth - 1e-20 <= floor <= truth * (1 + 1e-9)


def test_a_feature_may_not_be_counted_twice_or_stand_for_another_kind():
    question = Budget(rd.BooleanModel([1, 1, 1], [0.2, 0.2, 0.4]), 2)

    def floor(*groups, scores=(0, 3)):
        classes = tuple(
            Scored(np.array(group), np.array([0.5]), np.array(scores), 0.0) for group in groups
        )
        return LOCAL_PRICE.proof.check(
            question, Certificate(0.3, 0.1, 0.0, 0.0, 0.17, 100.0, classes)
        )

    assert floor([0, 1]) == pytest.approx(floor([0], [1]), rel=1e-9) and floor([0, 1]) > 0.25
    assert floor([0, 0]) == floor([0], [0]) == floor([0, 2]) == floor([3]) == floor([-1]) == 0
    assert floor([0], scores=(0, 1, 2)) == floor([0], scores=(0, 10**9)) == 0


@pytest.mark.parametrize(
    ("names", "n", "sigma2", "share"),
    quick(
        1, [(("square", "sine"), 150, 0.3, 0.85), (("lognormal", "squared normal"), 300, 3.0, 0.65)]
    ),
)
def test_two_curves_against_every_tree_on_a_grid(names, n, sigma2, share):
    model, size = rd.AdditiveModel([rd.Component(*CURVES[name]) for name in names]), 12
    low, high = np.triu_indices(size + 1, 1)
    sides = []
    for j, name in enumerate(names):
        spread = np.linspace(-2.6, 2.6, size - 1)
        shares = np.arange(1, size) / size if name in ("square", "sine") else stats.norm.cdf(spread)
        edges = np.concatenate([[-np.inf], CURVES[name][1].ppf(shares), [np.inf]])
        mass, _, variance = model.feature(j).moments(edges[low], edges[high])
        sides.append(
            dict(
                zip(
                    zip(low.tolist(), high.tolist(), strict=True),
                    np.c_[mass, variance],
                    strict=True,
                )
            )
        )

    @cache
    def best(a, b, c, d):
        """The least risk of an honest tree on the cell, and the least bias of 1 to 6 leaves."""
        (p, u), (q, v) = sides[0][a, b], sides[1][c, d]
        honest = (
            p * q * (u + v + (u + v + sigma2) * inverse_count(round(p * q, 4), n))
            if p * q * n >= 1
            else np.inf
        )
        bias = [p * q * (u + v)] * 6
        pairs = [(best(a, k, c, d), best(k, b, c, d)) for k in range(a + 1, b)]
        pairs += [(best(a, b, c, k), best(a, b, k, d)) for k in range(c + 1, d)]
        if pairs:
            left, right = np.swapaxes(pairs, 0, 1)
            honest = min(honest, (left[:, 0] + right[:, 0]).min())
            bias[1:] = [(left[:, 1 : k + 1] + right[:, k:0:-1]).min() for k in range(1, 6)]
        return np.array([honest, *bias])

    honest, *_, bias = best(0, size, 0, size)
    assert share * honest < local_floor(Honest(model, n, sigma2, "cell_mean")) < honest
    assert share * bias < local_floor(Budget(model, 6)) < bias


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, marks=[pytest.mark.slow] * (i % 11 != 5))
        for i, row in enumerate(REFERENCE)
    ],
    ids=str,
)
def test_reference_floors_are_reached(row):
    model = rd.AdditiveModel([rd.Component(*CURVES[row["model"]])] * row["d"])
    question = (
        Budget(model, row["leaves"])
        if "leaves" in row
        else Honest(model, row["n"], row["sigma2"], "ancestor")
    )
    assert local_floor(question) > 0.97 * row["floor"]


@pytest.mark.slow
def test_skewed_bits_are_bracketed_closely_for_a_budget():
    found = rd.leaf_budget(rd.BooleanModel(rd.profiles.power(50, 1), 0.1), leaves=8)
    assert found.lower_method == "local_price" and found.ratio < 1.16


@pytest.mark.slow
def test_a_weak_crowd_without_scores_keeps_the_gain():
    question = Budget(rd.LinearModel(np.append([1, 1], np.full(5000, 1e-3)), stats.lognorm(1)), 16)
    alone = local_floor(Budget(rd.LinearModel([1, 1], stats.lognorm(1)), 16))
    crowd = 5000e-6 * stats.lognorm(1).var()
    assert (
        local_floor(question) == pytest.approx(alone + crowd, rel=0.02)
        and alone > 2 * quick_floor(question).value
    )


@pytest.mark.slow
def test_the_sample_size_gains_too():
    found = rd.sample_size(rd.AdditiveModel([rd.Component(np.square)] * 2), risk=0.01, sigma2=1)
    assert found.necessary <= found.sufficient < 1.12 * found.necessary
