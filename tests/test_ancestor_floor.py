"""The floors that pay for empty leaves, against real trees, simulation and their inequalities."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from exhaustive import as_bits, best_tree, quick
from scipy import special, stats

import rdbounds as rd
from rdbounds.floors import methods
from rdbounds.floors.prices.shape_costs import uniform_line_costs
from rdbounds.floors.rarity import last_node, shapes
from rdbounds.floors.rarity.boxes import all_boxes, least_slack, quartered
from rdbounds.floors.rarity.terms import NodeSplits, Potential, split_costs
from rdbounds.floors.rarity.window import Window
from rdbounds.risk import Honest, UpTo


def best_on_a_grid(beta, pieces, n, sigma2, min_leaf, bit=0.0):
    """The best tree on one fair bit and two uniform lines, cut into these numbers of pieces.

    A point is charged the error of the deepest node above it that has a sample.
    """
    k = np.arange(1, n + 1)

    @cache
    def h(mass):
        return stats.binom.pmf(k, n, min(mass, 1)) @ (1 / k)

    @cache
    def moments(cell):
        widths = cell[0] / pieces[0], cell[1] / pieces[1]
        variance = (
            (beta[0] * widths[0]) ** 2 / 12
            + (beta[1] * widths[1]) ** 2 / 12
            + bit**2 / 4 * (cell[2] - 1)
        )
        return widths[0] * widths[1] * cell[2] / 2, variance

    @cache
    def cost(cell):
        mass, variance = moments(cell)
        if mass * n < min_leaf * (1 - 1e-12):
            return math.inf
        empty = (1 - mass) ** n
        best = mass * ((1 - empty) * variance + h(mass) * (variance + sigma2))
        gaps = beta[0] * cell[0] / pieces[0] / 2, beta[1] * cell[1] / pieces[1] / 2, bit
        for j in range(3 if bit else 2):
            for cut in range(1, cell[j] // 2 + 1):
                pair = [(*cell[:j], width, *cell[j + 1 :]) for width in (cut, cell[j] - cut)]
                total = cost(pair[0]) + cost(pair[1])
                for (a, own), (b, other) in (
                    [moments(one) for one in order] for order in (pair, pair[::-1])
                ):
                    total += a * ((1 - a) ** n - empty) * (own + gaps[j] ** 2)
                    total += a * (1 - a) ** n * h(round(b / (1 - a), 13)) * (other + sigma2)
                best = min(best, total)
        return best

    return cost((*pieces, 2))


def lines_and_a_bit(beta, bit):
    lines = [rd.Component(b, stats.uniform()) for b in beta]
    return rd.AdditiveModel([*lines, rd.Component([0.0, bit], rd.Levels([0, 1], [0.5, 0.5]))])


@pytest.mark.parametrize("seed", range(25))
def test_the_bracket_on_fair_bits_closes_on_the_best_of_all_trees(seed):
    rng = np.random.default_rng(seed)
    d, min_leaf = int(rng.integers(1, 6)), float(rng.choice([0, 0, 1, 1, 2.5]))
    beta = rng.choice([1.0, -1.0, 0.0, 0.1, rng.normal(), 5 * rng.normal()], d)
    n, sigma2 = (
        int(rng.choice([2**d, 2**d + 1, rng.integers(1, 40)])) + 2 * (min_leaf > 1),
        rng.choice([0, 0.01, 1]),
    )
    found = rd.bracket(rd.BooleanModel(beta, 0.5), n=n, sigma2=sigma2, min_leaf=min_leaf)
    truth = best_tree(as_bits(beta, 0.5), n, sigma2, min_leaf)
    assert found.lower <= truth
    assert (found.lower, found.upper) == pytest.approx((truth, truth), rel=1e-9, abs=0)


@pytest.mark.parametrize("min_leaf", [0, 1, 3])
@pytest.mark.parametrize("n", [1024, 10**5, 2**40 - 5, 10**18])
def test_the_bracket_on_many_fair_bits_is_closed(n, min_leaf):
    for beta in (np.ones(12), rd.profiles.geometric(200, 0.5), rd.profiles.sparse(3000, 10)):
        found = rd.bracket(rd.BooleanModel(beta, 0.5), n=n, sigma2=1e-30, min_leaf=min_leaf)
        assert 0 < found.lower <= found.upper <= 1.000001 * found.lower


@pytest.mark.parametrize(
    ("beta", "bit", "pieces", "n", "sigma2", "min_leaf", "width"),
    quick(
        1,
        [
            ((1, 0), 0, (120, 1), 2, 0, 0, 1.1),
            ((1, 0), 0, (120, 1), 10, 0, 0, 1.1),
            ((1, 0), 0, (120, 1), 10, 0, 1, 1.1),
            ((1, 0), 0, (120, 1), 300, 1, 0, 1.1),
            ((1, 0), 0, (48, 12), 7, 0, 0, 1.1),
            ((1, 1), 0, (24, 24), 5, 0, 0, 1.1),
            ((1, 0.6), 0, (24, 24), 100, 1e-3, 1, 1.2),
            ((1, 0.6), 0, (24, 24), 100, 1e-3, 2.5, 1.2),
            ((30, -1), 0, (96, 6), 64, 0, 1, 1.2),
            ((1, 1), 0.5, (12, 24), 30, 0.01, 0, 1.2),
            ((1, 0.2), 2, (24, 12), 16, 0, 1, 1.4),
        ],
    ),
)
def test_the_floor_on_lines_is_just_under_the_best_tree_on_a_grid(
    beta, bit, pieces, n, sigma2, min_leaf, width
):
    question = Honest(lines_and_a_bit(beta, bit), n, sigma2, "ancestor", min_leaf)
    tree, floor = (
        best_on_a_grid(beta, pieces, n, sigma2, min_leaf, bit),
        methods.floor(question).value,
    )
    assert floor <= tree <= width * floor
    assert 0 < last_node.check(replace(question, min_leaf=0), ()) <= tree


@pytest.mark.slow
@pytest.mark.parametrize(("smallest", "n", "min_leaf"), [(6, 7, 0), (5, 8, 1), (20, 24, 2)])
def test_a_floor_for_a_range_holds_at_each_size(smallest, n, min_leaf):
    for beta, pieces in (((1, 0), (60, 1)), ((1, 1), (12, 12))):
        sizes = UpTo(rd.LinearModel(beta), n, 1e-3, "ancestor", min_leaf, smallest=smallest)
        best = min(
            best_on_a_grid(beta, pieces, size, 1e-3, min_leaf) for size in range(smallest, n + 1)
        )
        assert 0.4 * best < methods.floor(sizes).value <= best


@pytest.mark.parametrize(
    ("smallest", "n"), [(2, 2), (2, 50), (7, 9), (200, 200), (150, 4000), (10**17, 10**18)]
)
def test_a_range_is_priced_below_each_of_its_sizes(smallest, n):
    rng, model = np.random.default_rng(n), rd.LinearModel([1.0])
    window = Window(UpTo(model, n, 0.0, "ancestor", 0, smallest=smallest))
    t, p = (math.log(smallest) - rng.uniform(-5, 4, 500)).clip(0), 0.5 * rng.random(500) ** 3
    per_variance, per_u = split_costs(
        window, NodeSplits(0, t, p, 0, np.full(500, shapes.LINE), False)
    )
    for size in (smallest, (smallest + n) // 2, n):
        mass, question = (
            np.exp(-t - window.shift) * n / size,
            Honest(model, size, 0.0, "ancestor", 0),
        )
        real, shares = mass <= 1, np.stack([p, 1 - p])
        for u in (0, 1):
            cost = question.split_cost(
                mass.clip(max=1), shares, np.full(500, (3 * u) ** 0.5), 1 - (1 - shares**2) * u
            )
            assert ((per_variance + u * per_u) * p <= cost * (1 + 1e-9) + 1e-15)[real].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n", "min_leaf", "rough"), [(3, 0, 0.1), (40, 1, 0.0), (40, 1, 1.0), (3000, 0, 0.01)]
)
def test_no_split_in_a_box_has_less_slack_than_was_proved(n, min_leaf, rough):
    """The slack is written out anew, from a split's exact cost and three lines' exact variances."""
    rng, beta = np.random.default_rng(n), np.array([1, 0.7, 0.1])
    question = Honest(rd.LinearModel(beta), n, 0.01, "ancestor", min_leaf)
    window = Window(question)
    knots, size = window.knots, len(window.knots)
    a, b = np.cumsum(rough * rng.normal(size=(2, size)), axis=1) + [[0], [1]]
    potential = Potential(a, b, *np.sort(rng.random((2, size)))[:, ::-1])
    boxes = all_boxes(window)
    for _ in range(4):
        boxes = quartered(boxes, rng.integers(len(boxes.rarity), size=1500))
        t = boxes.rarity + boxes.reach * rng.uniform(-1, 1, 6000)
        place, first = (
            boxes.position + boxes.spread * rng.uniform(-1, 1, 6000),
            np.maximum(boxes.low, t + math.log(2)),
        )
        s = np.where(
            np.isinf(boxes.high), first - np.log1p(-place), first + place * (boxes.high - first)
        )
        v = beta**2 / 12 / window.unit * np.exp(-2 * t[:, None] * rng.dirichlet([0.7] * 3, 6000))
        p, variance, u = (
            np.exp(t - s),
            v.sum(axis=1),
            v[np.arange(6000), rng.integers(3, size=6000)],
        )
        shares = np.stack([p, 1 - p])
        below, steps = variance - (1 - shares**2) * u, -np.log(shares)
        cost = replace(question, sigma2=window.noise).split_cost(
            np.exp(-t), shares, np.sqrt(3 * u), below
        )
        after = np.interp(t + steps, knots, a) + np.interp(t + steps, knots, b) * below
        weight, price = (values[np.searchsorted(knots, t)] for values in potential[2:])
        counts = weight * (below - variance) + price * steps
        counts[0] = np.where(boxes.low > 0, price, counts[0])
        before = np.interp(t, knots, a) + np.interp(t, knots, b) * variance
        slack = (cost + (shares * (after - before - counts)).sum(axis=0)) / p
        bound = least_slack(window, potential, boxes)
        assert (bound <= slack + 1e-12 / p).all()
    assert np.isfinite(bound).all() and np.min(slack - bound) < 0.05 + rough


@pytest.mark.parametrize(
    ("beta", "pi", "n", "sigma2"),
    quick(
        1,
        [
            ([1, 1, 1, 1], 0.45, 20, 0),
            ([1, -0.5, 0.3], [0.5, 0.3, 0.001], 12, 0.01),
            ([3, 1, 1, 0, 1], 0.4, 45, 0.01),
        ],
    ),
)
def test_the_program_on_skewed_bits_is_under_the_best_of_all_trees(beta, pi, n, sigma2):
    question = Honest(rd.BooleanModel(beta, pi), n, sigma2, "ancestor")
    floor = methods.RARITY.proof.check(question, methods.RARITY.search(question, 1.0))
    assert methods.quick_floor(question).value < floor <= best_tree(as_bits(beta, pi), n, sigma2)


@pytest.mark.parametrize(
    "law",
    [
        *(
            stats.norm(3, 0.1),
            stats.halfnorm(),
            stats.truncnorm(-1, 2),
            stats.skewnorm(5),
            stats.expon(),
        ),
        *(
            stats.logistic(),
            stats.laplace(),
            stats.gumbel_r(),
            stats.triang(0.2),
            stats.gamma(1.5, scale=0.1),
        ),
        *(stats.beta(1, 4), stats.weibull_min(1.2), stats.gamma(0.5), stats.weibull_min(0.7)),
        *(stats.t(5), stats.lognorm(1)),
    ],
)
def test_a_law_is_taken_only_if_no_cut_raises_its_variance(law):
    model = rd.LinearModel([1.0], law)
    edges = np.concatenate([[-np.inf], law.ppf(special.expit(np.linspace(-7, 7, 25))), [np.inf]])
    low, high = np.triu_indices(len(edges), 1)
    variance = np.zeros((len(edges), len(edges)))
    variance[low, high] = model.feature(0).moments(edges[low], edges[high]).variance
    raised = np.maximum(variance[low + 1, high], variance[low, high - 1]) > variance[low, high] * (
        1 + 1e-6
    )
    assert raised.any() == (shapes.strongest(model) is None)


@pytest.mark.slow
def test_the_floor_on_normal_features_pays_for_empty_leaves():
    model, setting = rd.LinearModel(np.ones(5), stats.norm()), {"n": 100, "sigma2": 1}
    found = rd.bracket(model, **setting)
    assert (
        1.1 * rd.bracket(model, empty_leaf="cell_mean", **setting).lower < found.lower < found.upper
    )


def test_slivers_that_count_one_unit_of_rarity_never_beat_whole_pieces():
    """Cover a share of a line with k equal pieces, and count the rest at G + λ."""
    price, share, k = (
        np.geomspace(1e-4, 10, 400),
        np.linspace(1e-4, 1, 500)[:, None],
        np.arange(1, 150)[:, None, None],
    )
    partition, single = uniform_line_costs(price)
    pieces = (share * ((share / k) ** 2 + price * np.log(k / share))).min(axis=0)
    assert (pieces + (1 - share) * (single + price) >= partition * (1 - 1e-12)).all()
    assert (pieces + (1 - share) * (single + 0.9 * price) < partition * (1 - 1e-6)).any()


@pytest.mark.slow
def test_a_raised_potential_proves_no_more_than_the_truth():
    rng, question = (
        np.random.default_rng(1),
        Honest(rd.LinearModel([1.0]), 12, 0.0, "ancestor", 0),
    )
    good, truth = methods.RARITY.search(question, 1.0), best_on_a_grid((1, 0), (120, 1), 12, 0.0, 0)
    assert 0.9 * truth < methods.proved(methods.RARITY, question, good).value <= truth
    cut = {"knot": np.array([3.0]), "price": np.array([0.5]), "weight": np.array([1.0])}
    for change in (
        {"a": good.a + 1},
        {"a": good.a * 1.3, "b": good.b * 1.3},
        {"a": good.a + (np.arange(len(good.a)) == 0)},
        {"b": good.b + 1e300 * rng.normal(size=len(good.b))},
        {"a": good.a[:-1]},
        {"knots": good.knots / 2},
        cut,
        cut | {"knot": np.array([1e9]), "weight": np.array([-5.0])},
        cut | {"price": np.array([-1.0])},
    ):
        assert methods.proved(methods.RARITY, question, good._replace(**change)).value <= truth


def honest_error(model, paths, n, sigma2, rng, repeats):
    """The mean error and its standard error. A point takes its deepest filled node's mean."""
    test = model.sample(2000, rng)
    on_path, errors = paths(test).tocsr(), []
    for _ in range(repeats):
        X = model.sample(n, rng)
        nodes = paths(X)
        count = np.ravel(nodes.sum(axis=0))
        total = nodes.T @ (model.evaluate(X) + math.sqrt(sigma2) * rng.normal(size=n))
        deepest = np.ravel(
            on_path.multiply(np.arange(len(count)) * (count > 0)).max(axis=1).toarray()
        )
        errors.append(np.mean((total[deepest] / count[deepest] - model.evaluate(test)) ** 2))
    return np.mean(errors), np.std(errors) / math.sqrt(repeats) + 0.03 * np.mean(errors)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [rd.LinearModel(np.ones(4)), rd.BooleanModel(0.9 ** np.arange(8), 0.5)]
)
def test_real_honest_trees_stay_above_the_floor_and_the_best_comes_close(model):
    trees = pytest.importorskip("sklearn.tree")
    rng, n, sigma2 = np.random.default_rng(0), 200, 0.005
    floor, errors = rd.bracket(model, n=n, sigma2=sigma2, min_leaf=0).lower, []
    for rows, depth in ((n, None), (20_000, 6), (20_000, 7), (20_000, 8), (20_000, 11)):
        X = model.sample(rows, rng)
        grown = trees.DecisionTreeRegressor(max_depth=depth, random_state=0).fit(
            X, model.evaluate(X)
        )
        error, doubt = honest_error(model, grown.decision_path, n, sigma2, rng, 60)
        assert error > floor - 3 * doubt
        errors.append(error)
    assert min(errors) < 1.25 * floor


@pytest.mark.slow
def test_the_floor_follows_the_units():
    floors = [
        methods.floor(Honest(rd.LinearModel([c, c, 0]), 60, 1e-3 * c * c, "ancestor", 0)).value
        / c
        / c
        for c in (1e-70, 1e70)
    ]
    assert floors[0] == pytest.approx(floors[1], rel=2e-3) and floors[0] > 0


@pytest.mark.parametrize(
    ("beta", "n", "sigma2", "min_leaf", "width"),
    quick(
        1,
        [
            (np.ones(10), 1000, 0.01, 1, 1.1),
            (np.ones(10), 100, 0.01, 0, 1.1),
            (np.ones(5), 10**18, 0, 1, 1.2),
            (np.ones(3), 10**18, 1, 0, 1.1),
            (np.ones(1), 8 * 10**9, 0, 0, 1.1),
            (rd.profiles.power(10**5, 2), 10**4, 0, 1, 1.2),
            (np.zeros(3), 50, 1, 0, 1.001),
            (np.ones(3), 1, 0.01, 0, 1.001),
            (np.ones(1), 2830, 1e-6, 0, 1.1),
        ],
    ),
)
def test_the_bracket_on_lines_is_narrow(beta, n, sigma2, min_leaf, width):
    assert rd.bracket(rd.LinearModel(beta), n=n, sigma2=sigma2, min_leaf=min_leaf).ratio < width


def test_leaves_of_any_size_are_refused_where_nothing_is_proven():
    with pytest.raises(ValueError, match="min_leaf.*uniform features"):
        rd.bracket(rd.LinearModel([1, 1], stats.norm()), n=100, min_leaf=0)
