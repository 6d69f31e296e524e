"""Whatever a file holds, the checker refuses it or proves ends that hold the true optimum."""

import copy
import itertools
import json
import math
from dataclasses import replace
from functools import cache

import exhaustive
import mpmath
import numpy as np
import pytest
from flint import arb, arb_poly, ctx
from scipy import integrate, stats

import rdbounds as rd
from rdbounds.checker import fibres, floats
from rdbounds.checker.bins import binned
from rdbounds.checker.counts import SampleCounts
from rdbounds.checker.fields import Unreadable
from rdbounds.checker.histogram import Histogram
from rdbounds.checker.named_laws import Named
from rdbounds.checker.polynomials import FAR, Polynomial
from rdbounds.checker.shapes import Finite
from rdbounds.checker.verdict import check
from rdbounds.floors.methods import LOCAL_PRICE, proved, quick_floor

ONE_LEAF = {"feature": [], "cut": [], "left": [], "right": [], "relative": []}
ODD = (
    math.nan,
    math.inf,
    -math.inf,
    None,
    True,
    "1",
    [],
    {},
    0,
    -1,
    1e300,
    -1e300,
    5e-324,
    10**400,
)


@pytest.fixture(autouse=True)
def precision():
    with ctx.workprec(256):
        yield


def checked(file):
    return check(json.dumps(file).encode())


def written(result, folder):
    result.save_certificate(folder / "proof.json")
    return json.loads((folder / "proof.json").read_text())


def optimum(file):
    """The best tree's risk for the finite model that a file states, by trying every tree."""
    features = [
        (
            np.divide(e["probabilities"], sum(e["probabilities"])),
            np.multiply(e["effects"], factor),
            e["ordered"],
        )
        for e in file["model"]["features"]
        for factor in e["factors"]
    ]
    if "leaves" in file:
        return exhaustive.least_bias(
            features, min(file["leaves"], math.prod(len(p) for p, _, _ in features))
        )[-1]
    n, sigma2, rule, least = (file[key] for key in ("n", "sigma2", "empty_leaf", "min_leaf"))
    if rule == "ancestor":
        return exhaustive.best_tree(features, n, sigma2, least)

    @cache
    def cost(box):
        mass, mean, variance = exhaustive.box_moments(features, box)
        if mass * n < least * (1 - 1e-12):
            return math.inf
        own = exhaustive.cell_cost(
            mass, file["model"]["intercept"] + mean, variance, n, sigma2, rule
        )
        return min([own, *(cost(a) + cost(b) for a, b in exhaustive.halves(features, box))])

    return cost(tuple(tuple(range(len(p))) for p, _, _ in features))


def places(node, path=()):
    for key, item in (
        node.items()
        if isinstance(node, dict)
        else enumerate(node)
        if isinstance(node, list)
        else ()
    ):
        yield (*path, key)
        yield from places(item, (*path, key))


def changed(value, rng):
    if rng.random() < 0.15:
        return ODD[rng.integers(len(ODD))]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return int(rng.choice([value + 1, value - 1, -value, 2 * value, value // 2, value + 20]))
    if isinstance(value, float):
        return float(rng.choice([-1, 0, 0.5, 0.9, 1.01, 1.2, 3, 100]) * value + 0.1 * (value == 0))
    if isinstance(value, str):
        methods = ["covering", "exhaustive", "fair_bits", "priced_leaves", "local_price"]
        return str(rng.choice(methods if value in methods else ["ancestor", "zero", "cell_mean"]))
    if isinstance(value, list):
        options = (
            value[1:],
            value[:-1],
            value[::-1],
            value + value[-1:],
            [changed(item, rng) for item in value],
        )
        return options[rng.integers(len(options))]
    return {key: item for key, item in (value or {}).items() if rng.random() < 0.8}


def mutated(file, rng):
    """A copy with a change or two. The part is drawn first, so a long list gets only its share."""
    file = copy.deepcopy(file)
    for _ in range(rng.integers(1, 3)):
        part = rng.choice([*file, *["proof"] * 6, *["model", "tree"] * 3])
        kinds = {}
        for path in (path for path in places(file) if path[0] == part):
            kinds.setdefault(tuple(key for key in path if isinstance(key, str)), []).append(path)
        paths = list(kinds.values())[rng.integers(len(kinds))]
        *above, key = paths[rng.integers(len(paths))]
        holder = file
        for step in above:
            holder = holder[step]
        if isinstance(holder[key], bool | int | float | str | list | dict):
            holder[key] = changed(holder[key], rng)
    return file


def by_local_price(result):
    """The result as it would be if the local price had won."""
    question = result._question
    found = proved(LOCAL_PRICE, question, LOCAL_PRICE.search(question, quick_floor(question).value))
    return replace(
        result, lower=found.value, lower_method=found.method, _certificate=found.certificate
    )


LEVELS = [
    ([0.6, 0.25, 0.1, 0.05], [0.0, 0.4, 1.5, 4.0], True),
    ([0.5, 0.3, 0.2], [1.0, -0.5, 0.2], False),
]
SKEWED = exhaustive.as_bits([1.0, 1.0, -0.5, 0.0], [0.2, 0.2, 0.7, 0.4])
CASES = {
    "exhaustive": (LEVELS, {"n": 40, "sigma2": 0.1}),
    "covering": (SKEWED, {"n": 30, "sigma2": 0.05, "empty_leaf": "zero"}),
    "fair_bits": (exhaustive.as_bits([1.0, -0.7, 0.2], 0.5), {"n": 12, "sigma2": 0.05}),
    "priced_leaves": (LEVELS, {"leaves": 4}),
    "local_price for n": (LEVELS, {"n": 25, "sigma2": 0.5, "empty_leaf": "cell_mean"}),
    "local_price for leaves": (SKEWED, {"leaves": 3}),
}


@pytest.mark.parametrize("count", exhaustive.quick(1, [120, 600]))
@pytest.mark.parametrize("case", CASES)
def test_no_change_to_a_certificate_proves_a_false_end(case, count, tmp_path):
    (features, asked) = CASES[case]
    rng = np.random.default_rng(count)
    result = (rd.leaf_budget if "leaves" in asked else rd.bracket)(
        exhaustive.as_model(features, 0.3), **asked
    )
    result = by_local_price(result) if case.startswith("local_price") else result
    file = written(result, tmp_path)
    untouched = checked(file)
    assert untouched.holds and untouched.lower_method == case.split()[0]
    assert (
        0.99 * result.lower
        < untouched.lower
        <= untouched.upper
        == pytest.approx(result.upper, rel=1e-9)
    )

    outcomes = set()
    for other in (mutated(file, rng) for _ in range(count)):
        try:
            verdict = checked(other)
        except Unreadable:
            outcomes.add("unreadable")
            continue
        outcomes.add(verdict.holds)
        assert repr(verdict) and json.dumps(verdict.to_dict(), allow_nan=False)
        with np.errstate(all="ignore"):
            best = optimum(other) if abs(other["model"]["intercept"]) < 1e100 else None
        if best is not None:
            assert (
                verdict.lower <= best * (1 + 1e-11) + 1e-30
                and best <= verdict.upper * (1 + 1e-11) + 1e-30
            ), other
            assert (
                not verdict.holds
                or other["lower"] <= verdict.lower <= verdict.upper <= other["upper"]
            )
    assert outcomes == {"unreadable", True, False}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_forger_who_climbs_the_local_price_stays_under_the_optimum(seed, tmp_path):
    rng = np.random.default_rng(seed)
    features = [
        (rng.dirichlet(np.ones(size)), np.sort(rng.normal(size=size) ** 3), True) for size in (5, 2)
    ]
    model = exhaustive.as_model(features)
    result = (
        rd.leaf_budget(model, leaves=3)
        if seed % 2
        else rd.bracket(model, n=12, sigma2=0.1, empty_leaf="cell_mean")
    )
    file = written(by_local_price(result), tmp_path) | {"tree": ONE_LEAF}
    best = 0.0
    for _ in range(100):
        other = copy.deepcopy(file)
        for key in ("price", "weight", "weight_step", "rate"):
            other["proof"][key] *= math.exp(0.4 * rng.normal() * (rng.random() < 0.5))
        for one in other["proof"]["classes"]:
            one["scores"] = [
                k + int(rng.integers(-3, 4) * (rng.random() < 0.3)) for k in one["scores"]
            ]
            one["clip"] *= math.exp(0.4 * rng.normal())
        if (lower := checked(other).lower) >= best:
            file = other
            best = lower
    assert 0.6 * optimum(file) < best <= optimum(file)


def interval_cost(mass, effect, own_bins, terms, fibre):
    """The cost of one interval, from its points' masses, effects and bins."""
    shares = mass / mass.sum()
    variance = shares @ (effect - shares @ effect) ** 2
    rarity = max(-math.log(mass.sum()), 0)
    price = shares @ terms.bin_price[own_bins] * terms.fibre_price[fibre]
    weight = shares @ terms.bin_weight[own_bins] * terms.fibre_weight[fibre]
    step = int(rarity / floats.STEP)
    h = terms.h[min(step, len(terms.h) - 1)]
    slope = np.maximum(terms.ramp[: step + 1], price)
    for_rarity = slope[:-1].sum() * floats.STEP + slope[-1] * (rarity - step * floats.STEP)
    return (1 + h) * variance + max(weight - h, 0) * min(variance, terms.clip) + for_rarity


def true_fibre(mass, effect, least, terms, own_bins, fibre):
    """The least cost of a fibre that may be cut between any two points, and of one interval."""
    path = np.append(0, np.full(len(mass), np.inf))
    single = np.inf
    for start, stop in itertools.combinations(range(len(mass) + 1), 2):
        run = slice(start, stop)
        if mass[run].sum() >= least:
            cost = interval_cost(mass[run], effect[run], own_bins[run], terms, fibre)
            path[stop] = min(path[stop], path[start] + mass[run].sum() * cost)
            single = min(single, cost)
    return path[-1], single


@pytest.mark.parametrize("seed", range(40))
def test_a_fibre_in_bins_costs_no_more_than_with_cuts_anywhere(seed):
    """With a bin for each level it costs the same."""
    rng = np.random.default_rng(seed)
    size = 20
    bin_for_each_level = seed % 4 == 0
    mass = rng.dirichlet(np.full(size, rng.choice([0.5, 5])))
    cut_chance = 1 if bin_for_each_level else rng.uniform(0.1, 0.7)
    cuts = np.flatnonzero(rng.random(size - 1) < cut_chance)
    own_bins = np.searchsorted(cuts, np.arange(size))
    if seed % 2:
        effect = rng.normal(size=size)[own_bins] + 1e-3 * rng.random(size)
    else:
        effect = rng.normal(size=size).cumsum()
    effect /= math.sqrt(mass @ (effect - mass @ effect) ** 2)
    rarity = np.arange(floats.STEP_COUNT) * floats.STEP
    terms = fibres.Terms(
        10 ** rng.uniform(-3, 0, 3),
        10 ** rng.uniform(-2, 0, 3),
        *np.exp(rng.normal(size=(2, len(cuts) + 1))),
        rng.random() ** 2,
        10 ** rng.uniform(-4, -1) * np.exp(np.minimum(rarity, rng.uniform(0, 4))),
        np.minimum(0.01 * np.exp(rarity[:5000]), 0.48),
    )
    least = rng.choice([0, 0.02, 0.15])
    bins = binned(Finite(mass.tolist(), effect.tolist(), True), cuts.tolist())
    with np.errstate(invalid="ignore"):
        bounds = fibres.cheapest(bins, arb(least), terms)
    truth = np.transpose([true_fibre(mass, effect, least, terms, own_bins, i) for i in range(3)])
    assert (bounds <= truth).all()
    assert not bin_for_each_level or np.allclose(bounds, truth, rtol=1e-5)


TURNS = {
    "one at zero": [0],
    "a triple one": [1, 1, 1],
    "two that nearly meet": [1, 1 + 2**-40, -3],
    "far apart in size": [-(2.0**90), 2.0**-90, 5],
    "many": list(range(-5, 6)),
}


@pytest.mark.parametrize("name", TURNS)
def test_a_polynomials_extremes_hold_its_value_at_every_turn(name):
    terms = arb_poly.from_roots([arb(turn) for turn in TURNS[name]]).integral() + 7
    curve = Polynomial(terms)
    for turn in map(arb, TURNS[name]):
        inner = curve.extremes(turn - 2**-50, turn + 2**-50)[2:]
        assert any(value.overlaps(terms(turn)) for value in inner)
    assert all(value.rel_accuracy_bits() > 50 for value in curve.extremes(-FAR, FAR))


def test_a_very_rare_level_with_a_huge_effect_costs_its_neighbours_no_digits():
    shape = Finite([1e-300, 0.5, 0.25, 0.25], [1e100, 1.0, 3.0, 3.0], True)
    assert float(shape.moments(0, 3).variance) == pytest.approx(1, rel=1e-15)
    assert float(shape.whole.mean) == pytest.approx(2, rel=1e-15)
    assert shape.moments(1, 3).variance.is_zero()


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 2, 7, 200, 201, 3000, 10**9, 10**18])
def test_h_is_enclosed_tightly(n):
    sample_counts = SampleCounts(n)
    with mpmath.workdps(60):
        for mass in {min(expected / n, 1.0) for expected in (1e-6, 0.5, 1, 30, 99.9, 100.1, 250)}:
            p = mpmath.mpf(mass)
            counts = range(1, min(n, 600) + 1)
            truth = mpmath.fsum(math.comb(n, k) * p**k * (1 - p) ** (n - k) / k for k in counts)
            ball = sample_counts.h(arb(mass))
            assert ball.overlaps(arb(str(truth)) * arb(1, 1e-40)) and ball.rad() < 1e-13 * float(
                truth
            )


CURVE = [0.5, -2.0, 0.75]
PHI = Polynomial(arb_poly(CURVE))
SHAPES = {
    "norm": (Named("norm", 1.0, 2.0, 1.0, PHI), stats.norm(1, 2)),
    "expon": (Named("expon", -1.0, 0.5, 1.0, PHI), stats.expon(-1, 0.5)),
    "lognorm": (
        Named("lognorm", -1.0, 2.0, 0.5, PHI),
        stats.lognorm(0.5, -1, 2),
    ),
    "histogram": (
        Histogram([-1.0, 0.0, 1.0, 4.0], [0.25, 0.0, 0.75], [], [PHI]),
        stats.rv_histogram(([0.25, 0, 0.75], [-1, 0, 1, 4]), density=False),
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_moments_and_ranges_match_quadrature(name):
    (shape, law) = SHAPES[name]
    phi = np.polynomial.Polynomial(CURVE)
    for low, high in itertools.pairwise([shape.ends[0], -0.5, 1.25, 3.0, shape.ends[1]]):
        knots = [low, *(x for x in (0, 1) if low < x < high), high]
        mass, first, second = (
            sum(
                integrate.quad(lambda x, k=k: phi(x) ** k * law.pdf(x), *ends)[0]
                for ends in itertools.pairwise(knots)
            )
            for k in range(3)
        )
        expected = mass, first / mass, second / mass - (first / mass) ** 2
        assert list(map(float, shape.moments(low, high))) == pytest.approx(expected, rel=1e-6)
        x = np.linspace(max(low, -50), min(high, 50), 999)
        reach = list(map(float, shape.extremes(low, high)))
        values = phi(x[1:-1][law.pdf(x[1:-1]) > 0])
        assert min(reach) == pytest.approx(values.min(), abs=0.2) and min(reach) <= values.min()
        assert max(reach) >= values.max()


def random_tree(rng, model, depth=4):
    """Cuts at random quantiles of each cell."""
    splits = []

    def grow(box, left):
        if not left or rng.random() < 0.15:
            return -1
        j = int(rng.integers(model.d))
        at = len(splits)
        share = rng.uniform(*box[j])
        splits.append([j, float(model.feature(j).quantile(np.array([share]))[0])])
        splits[at] += [
            grow(box | {j: ends}, left - 1) for ends in ((box[j][0], share), (share, box[j][1]))
        ]
        return at

    while not splits:
        grow(dict.fromkeys(range(model.d), (0.0, 1.0)), depth)
    return dict(zip(ONE_LEAF, map(list, zip(*splits, strict=True)), strict=False))


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["ancestor", "zero", "cell_mean"])
def test_any_trees_risk_is_that_of_tree_risk(rule, tmp_path):
    rng = np.random.default_rng(0)
    phi = np.polynomial.Polynomial(CURVE)
    model = rd.AdditiveModel(
        [rd.Component(phi, law) for _, law in SHAPES.values()] + [rd.Component(2.0)], -1.0
    )
    file = written(rd.leaf_budget(model, leaves=1), tmp_path) | {
        "proof": {"method": "none"},
        "lower": 0,
    }
    del file["leaves"]
    for n in (1, 5, 300, 10**6):
        tree = random_tree(rng, model)
        asked = {"n": n, "sigma2": 0.3, "empty_leaf": rule}
        risk = rd.tree_risk(model, rd.Tree(*tree.values(), n_features=model.d), **asked)
        file |= asked | {"tree": ONE_LEAF | tree}
        assert checked(file | {"min_leaf": 0}).upper == pytest.approx(risk.total, rel=1e-8)
        assert (checked(file | {"min_leaf": 1}).upper < math.inf) == risk.permissible


@pytest.mark.parametrize(
    "asked", [{"n": 60, "sigma2": 0.01, "empty_leaf": "cell_mean"}, {"leaves": 3}]
)
@pytest.mark.slow
def test_no_change_of_a_proof_on_curves_beats_a_real_tree(asked, tmp_path):
    model = rd.AdditiveModel([rd.Component(np.square, stats.expon()), rd.Component(3.0)])
    rng = np.random.default_rng(0)
    result = (rd.leaf_budget if "leaves" in asked else rd.bracket)(model, **asked)
    file = written(result, tmp_path)
    for one in file["proof"]["classes"]:
        one |= {"cuts": one["cuts"][::12], "scores": [*one["scores"][:-1][::12], one["scores"][-1]]}
    file["proof"]["cuts"] = [cuts[::30] for cuts in file["proof"]["cuts"]]
    lowers = []
    for _ in range(60):
        other = mutated(file, rng)
        try:
            verdict = checked(other)
        except Unreadable:
            continue
        assert verdict.lower <= verdict.upper
        if all(other[key] == file[key] for key in ("model", *asked)):
            lowers.append(verdict.lower)
    assert 0.5 * result.upper < max(lowers) <= result.upper
