"""The search for the best tree of a depth, against a search of every tree that shares no code."""

import itertools
import re
import subprocess
import sys
import threading
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds._core import InputError
from rdbounds.features import Coding
from rdbounds.trees.optimal import search_depth


def every_split(X, unordered):
    """The rows that each possible split sends left, as the bits of a number."""
    masks = []
    for values, has_levels in zip(X.T, unordered, strict=True):
        distinct = np.unique(values[~np.isnan(values)])
        if has_levels:
            for size in range(1, len(distinct)):
                masks += [
                    np.isin(values, group) for group in itertools.combinations(distinct, size)
                ]
        else:
            for value in distinct:
                masks += [values <= value, (values <= value) | np.isnan(values)]
    return {sum(1 << int(row) for row in np.flatnonzero(mask)) for mask in masks}


def least_error(X, y, weights, unordered, depth):
    """The least mean squared error of any tree, with each leaf's error in exact fractions."""
    splits = every_split(X, unordered)
    exact = [(Fraction(w), Fraction(target)) for w, target in zip(weights, y, strict=True)]
    scale = max((w * target**2).denominator * w.denominator for w, target in exact)
    moments = [[int(scale * w * target**power) for power in range(3)] for w, target in exact]
    total_weight = sum(row[0] for row in moments)

    @cache
    def best(rows, depth):
        if depth == 0:
            inside = [row for i, row in enumerate(moments) if rows >> i & 1]
            weight, total, squares = map(sum, zip(*inside, strict=True))
            return (squares * weight - total**2) / (weight * total_weight) if weight else 0.0
        error = best(rows, 0)
        for left in {rows & split for split in splits} - {0, rows}:
            error = min(error, best(left, depth - 1) + best(rows ^ left, depth - 1))
        return error

    return best((1 << len(y)) - 1, depth)


def awkward_table(seed, size):
    """A table with some of: ties, gaps, levels, heavy tails, a large offset and extreme weights."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["smooth", "ties", "gaps", "levels"], rng.integers(1, 4))
    X = rng.normal(size=(size, len(kinds)))
    for column, kind in enumerate(kinds):
        if kind == "ties":
            X[:, column] = np.round(X[:, column] * rng.choice([0.5, 2]))
        elif kind == "gaps":
            X[:, column] = np.where(rng.random(size) < 0.25, np.nan, np.round(X[:, column], 1))
        elif kind == "levels":
            chances = rng.dirichlet(np.ones(rng.integers(2, 7)))
            X[:, column] = rng.choice(len(chances), size, p=chances)
    noises = [rng.normal(size=size), rng.standard_cauchy(size), 1.0 * (rng.random(size) < 0.2)]
    y = noises[rng.integers(3)] + rng.choice([0, 3]) * np.sin(np.nansum(X, axis=1))
    y = (y + rng.choice([0, 0, 1e9])) * rng.choice([1, 1e-40, 1e40])
    weights = np.exp(rng.normal(size=size) * rng.choice([0, 1, 3]))
    weights[1:] *= rng.random(size - 1) >= rng.choice([0, 0.2])
    return X, y, weights, kinds == "levels"


def leaves_of(tree, X):
    return tree.route(X[:, list(tree.features)].copy())


def check_bracket(X, y, weights, unordered, depth, **settings):
    """Check that the floor is under the optimum, and that the error is the tree's own."""
    optimum = least_error(X, y, weights, unordered, depth)
    result = search_depth(X, y, depth, weights=weights, unordered=unordered, **settings)
    predicted = result.tree.values[leaves_of(result.tree, X)]
    assert result.error == pytest.approx(
        np.average((y - predicted) ** 2, weights=weights), rel=1e-9, abs=0
    )
    assert result.tree.depth <= depth
    assert 0 <= result.floor <= optimum <= result.error * (1 + 1e-12)
    return result, optimum


def check_settled(seed, depth, size):
    X, y, weights, unordered = awkward_table(seed, size)
    rounding = 1e-9 * least_error(X, y, weights, unordered, 0)
    for tolerance in (0, 0.02, 0.5):
        result, _ = check_bracket(X, y, weights, unordered, depth, tolerance=tolerance)
        assert result.settled
        assert result.error <= result.floor * (1 + tolerance) + rounding


@pytest.mark.parametrize(("depth", "size"), [(0, 9), (1, 150), (2, 36), (3, 17), (4, 13)])
@pytest.mark.parametrize("seed", range(6))
def test_the_bracket_holds_the_optimum_and_meets_the_tolerance(seed, depth, size):
    check_settled(seed, depth, size)


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "size"), [(2, 90), (3, 32), (4, 22)])
@pytest.mark.parametrize("seed", range(6, 10))
def test_larger_tables_too(seed, depth, size):
    check_settled(seed, depth, size)


def best_gain_on_a_grid(weights, sums, depth):
    """The largest Σ (Σwy)²/Σw over a tree's leaves, from Σw and Σwy at each point of a grid."""
    best = 0.0
    for axis in range(3):
        grids = [np.moveaxis(grid, axis, 0) for grid in (weights, sums)]
        if depth == 2:
            below = stump_gains(*grids)
            above = stump_gains(*[grid[::-1] for grid in grids])
            best = max(best, np.max(below + above[::-1]))
            continue
        for cut in range(1, len(grids[0])):
            left = best_gain_on_a_grid(*[grid[:cut] for grid in grids], depth - 1)
            right = best_gain_on_a_grid(*[grid[cut:] for grid in grids], depth - 1)
            best = max(best, left + right)
    return best


def stump_gains(weights, sums):
    """The gain of the best single split on a grid's first k layers, for each k from 0."""

    def below_each_cut(grid):
        along_first = np.tri(len(grid)) * grid.sum(axis=(1, 2))
        along_others = [grid.sum(axis=axis).cumsum(axis=0) for axis in (1, 2)]
        return np.hstack([margin.cumsum(axis=1) for margin in (along_first, *along_others)])

    left_weights = below_each_cut(weights)
    left_sums = below_each_cut(sums)
    gains = left_sums**2 / (left_weights + 1e-12)
    gains += (left_sums[:, -1:] - left_sums) ** 2 / (left_weights[:, -1:] - left_weights + 1e-12)
    return np.append(0, gains.max(axis=1))


@pytest.mark.parametrize("noise", ["normal", "heavy", "rare"])
def test_the_optimum_is_met_when_bins_hold_many_thresholds(noise):
    rng = np.random.default_rng(0)
    shape = (120, 40, 3)
    X = rng.integers(shape, size=(800, 3))
    noises = {
        "normal": rng.normal(size=800),
        "heavy": rng.standard_t(2, size=800),
        "rare": rng.random(800) < 0.03,
    }
    y = noises[noise] + 0.1 * np.sin(X[:, 0] * X[:, 1] / 500)
    weights = rng.integers(1, 9, size=800)
    grids = [np.histogramdd(X, shape, weights=moment)[0] for moment in (weights, weights * y)]
    optimum = (np.sum(weights * y**2) - best_gain_on_a_grid(*grids, 3)) / weights.sum()

    exact = search_depth(X, y, 3, weights=weights, tolerance=0)
    assert exact.floor == pytest.approx(optimum, rel=1e-9)
    assert exact.error == pytest.approx(optimum, rel=1e-9)
    for effort in (0.002, 1):
        assert 0 < search_depth(X, y, 3, weights=weights, effort=effort).floor <= optimum


@pytest.mark.parametrize("effort", [1e-9, 3e-4, 1e-3, 3e-3])
@pytest.mark.parametrize("depth", [2, 3, 4])
def test_the_floor_holds_when_the_limit_strikes(depth, effort):
    for seed in range(20, 23):
        check_bracket(*awkward_table(seed, 16), depth, effort=effort)


@pytest.mark.parametrize("seed", range(8))
def test_the_floor_holds_with_extreme_weights_and_outliers(seed):
    X, y, _, unordered = awkward_table(seed, 14)
    rng = np.random.default_rng(seed)
    weights = 10.0 ** rng.uniform(-12, 12, 14)
    y[0] *= 10.0 ** rng.integers(12)
    check_bracket(X, y, weights, unordered, 2 + seed % 2, tolerance=0)


def test_every_grouping_of_twelve_levels_is_covered():
    rng = np.random.default_rng(0)
    X = np.array(list(itertools.product(range(12), range(2))), dtype=float)
    y = rng.normal(size=24)
    result, optimum = check_bracket(X, y, np.ones(24), [True, False], 2, tolerance=0)
    assert result.ordered_columns == ()
    assert result.floor == pytest.approx(optimum, rel=1e-9)


def test_many_levels_are_named_and_grouped_freely_in_the_tree():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(20, size=2000), rng.integers(2, size=2000)])
    y = (X[:, 0] + X[:, 1]) % 2 + 0.1 * rng.normal(size=2000)
    result = search_depth(X, y, 2, unordered=[True, False])
    assert result.ordered_columns == (0,)
    assert result.floor <= result.error < 0.011


def test_the_floor_is_withdrawn_when_freely_grouped_levels_beat_it():
    X = np.array(list(itertools.product(range(14), repeat=2)), dtype=float)
    y = (X[:, 0] + X[:, 1]) % 2 + 0.001 * X.sum(axis=1)
    coding = Coding(tuple(range(14)), tuple(range(14)))
    start = rd.Tree(
        [0, 1, 1],
        [0, 0, 0],
        [1, -1, -1],
        [2, -1, -1],
        n_features=2,
        codings={0: coding, 1: coding},
        subsets=dict.fromkeys(range(3), range(0, 14, 2)),
    )
    result = search_depth(X, y, 2, unordered=[True, True], start=start)
    assert result.ordered_columns == (0, 1)
    assert result.error < 1e-4
    assert result.floor is None


def test_the_tolerance_is_met_when_the_greedy_tree_is_far_from_the_best():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    y = ((X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)) + 0.01 * rng.normal(size=3000)
    result = search_depth(X, y, 2)
    assert result.floor <= result.error <= 1.02 * result.floor < 2e-4


@pytest.mark.parametrize("depth", [3, 4])
def test_a_small_effort_finds_a_parity_and_adds_no_useless_split(depth):
    X = np.random.default_rng(0).integers(2, size=(600, 20))
    y = X[:, [3, 11, 17]].sum(axis=1) % 2
    result = search_depth(X, y, depth, effort=0.02, min_leaf=5)
    assert result.error == 0
    assert result.tree.features == (3, 11, 17)
    assert result.tree.n_leaves == 8


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(4))
def test_leaves_hold_enough_of_the_counted_rows(seed, depth):
    X, y, weights, unordered = awkward_table(seed, 120)
    settings = {"weights": weights, "unordered": unordered, "effort": 0.02}
    start = search_depth(X, y, depth, **settings).tree
    result = search_depth(X, y, depth, min_leaf=5, counted=60, start=start, **settings)
    counts = np.bincount(leaves_of(result.tree, X)[:60], minlength=result.tree.n_leaves)
    assert counts.min() >= 5
    assert result.floor is None


@pytest.mark.parametrize("outlier", [0, 1e10])
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_the_tree_is_no_worse_than_cart_at_any_effort(depth, outlier):
    rng = np.random.default_rng(depth)
    X = rng.integers(1000, size=(300, 4)).astype(float)
    y = np.sin(X[:, 0] / 100) + rng.normal(size=300)
    X[0, 0] = -1
    y[0] = outlier
    cart = DecisionTreeRegressor(max_depth=depth, random_state=0).fit(X, y)
    result = search_depth(X, y, depth, effort=1e-9)
    assert result.error <= np.mean((y - cart.predict(X)) ** 2) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_the_tree_is_no_worse_than_the_start(seed):
    X, y, weights, unordered = awkward_table(seed, 60)
    best = search_depth(X, y, 3, weights=weights, unordered=unordered)
    again = search_depth(
        X, y, 3, weights=weights, unordered=unordered, effort=1e-9, start=best.tree
    )
    assert again.error <= best.error * (1 + 1e-9)


def test_an_interrupt_stops_the_threads(monkeypatch):
    stop_flags = []

    def interrupted(runner, question, known, earlier_work):
        stop_flags.append(question.stop)
        assert threading.active_count() > threads
        raise KeyboardInterrupt

    monkeypatch.setattr("rdbounds.trees.optimal.running.THREADED_SIZE", 0)
    monkeypatch.setattr("rdbounds.trees.optimal.stages._proved", interrupted)
    threads = threading.active_count()
    rng = np.random.default_rng(0)
    with pytest.raises(KeyboardInterrupt):
        search_depth(rng.random((200, 4)), rng.random(200), 3)
    assert stop_flags[0].all()
    assert threading.active_count() == threads


@pytest.mark.parametrize("shown", [False, True])
def test_a_terminal_shows_the_share_of_the_limit_that_is_spent(monkeypatch, capsys, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    rng = np.random.default_rng(0)
    search_depth(rng.random((300, 6)), rng.random(300), 4, usual_work=4e7, shown=shown)
    percents = [int(text) for text in re.findall(r"(\d+)/100", capsys.readouterr().err)]
    if shown:
        assert percents[0] == 0
        assert percents[-1] >= 90
    else:
        assert not percents


@pytest.mark.parametrize("depth", [3, 4])
def test_results_do_not_depend_on_the_threads(monkeypatch, depth):
    rng = np.random.default_rng(0)
    X = rng.random((300, 6))
    y = X[:, 0] * X[:, 1] + rng.normal(size=300)
    results = set()
    for threads, size in [(1, 10**18), (1, 0), (4, 0)]:
        monkeypatch.setattr("rdbounds.trees.optimal.running.THREADS", threads)
        monkeypatch.setattr("rdbounds.trees.optimal.running.THREADED_SIZE", size)
        result = search_depth(X, y, depth, effort=0.01, tolerance=0)
        assert not result.settled
        results.add((result.floor, result.error, result.work, result.tree.rules()))
    assert len(results) == 1


def test_the_limit_is_the_effort_times_the_usual_work():
    rng = np.random.default_rng(0)
    result = search_depth(rng.random((300, 6)), rng.random(300), 4, effort=4, usual_work=1e7)
    assert not result.settled
    assert result.work == pytest.approx(4e7, rel=0.1)


def test_thresholds_lie_midway_and_gaps_can_go_alone():
    X = np.array([[1.0], [2.0], [6.0], [7.0], [np.nan]])
    tree = search_depth(X, [0, 0, 1, 1, 9], 2).tree
    assert 4.0 in tree.threshold
    assert tree.values[leaves_of(tree, X)].tolist() == [0, 0, 1, 1, 9]


@pytest.mark.parametrize("X", [np.ones((5, 2)), np.arange(10.0).reshape(5, 2), np.ones((1, 1))])
def test_a_constant_target_needs_no_split(X):
    result = search_depth(X, np.full(len(X), 0.1), 3)
    assert (result.floor, result.error, result.tree.n_leaves) == (0, 0, 1)
    assert result.settled


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"depth": 5}, "depth"),
        ({"y": [1, np.nan]}, "y"),
        ({"X": [[np.inf], [0]]}, "infinite"),
        ({"weights": [0, 0]}, "weights"),
        ({"unordered": [True]}, "level codes"),
        ({"effort": 0}, "effort"),
        ({"usual_work": 0}, "usual_work"),
        ({"tolerance": -1}, "tolerance"),
        ({"start": rd.Tree([0], [1], [-1], [-1], n_features=2)}, "start"),
    ],
)
def test_bad_input_is_refused_by_name(settings, named):
    with pytest.raises(InputError, match=named):
        search_depth(**{"X": [[0.5], [1]], "y": [0, 1], "depth": 1, **settings})


@pytest.mark.slow
def test_without_numba_the_import_works_and_a_call_names_the_extra():
    program = (
        "import sys; sys.modules['numba'] = None\n"
        "from rdbounds.trees.optimal import search_depth\n"
        "search_depth([[0]], [0], 1)"
    )
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs numba, from the 'lab' extra" in process.stderr
