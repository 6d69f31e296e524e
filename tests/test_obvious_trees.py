"""The ceiling finds trees that can be written down by hand."""

import numpy as np
import pytest
from scipy import stats

import rdbounds as rd
from rdbounds.ceilings.drawn.jumps import jumps_along
from rdbounds.ceilings.methods import ceiling
from rdbounds.ceilings.refining import refined
from rdbounds.risk import Budget, Honest

IDLE = rd.Component(0)
NORMAL = rd.Component(0, stats.norm())


def with_term(phi, d=2, component=IDLE):
    return rd.InteractionModel([component] * d, [rd.Interaction(phi, range(d))])


def steps(edges, heights, **rest):
    parts = [
        rd.Component(lambda x, edge=edge, height=height: height * (x > edge))
        for edge, height in zip(edges, heights, strict=True)
    ]
    return rd.AdditiveModel(parts, **rest)


def corner():
    return with_term(lambda a, b: 1.0 * (a > 0.3) * (b >= 0.6))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("build", "leaves"),
    [
        (corner, 3),
        slow(lambda: with_term(lambda a, b: 1.0 * ((a > 0.37) ^ (b > 0.52))), 4),
        slow(lambda: with_term(lambda a, b, c: 1.0 * (a > 0.9) * (b < 0.05) * (c > 0.77), 3), 4),
        slow(lambda: with_term(lambda a, b: (abs(a - 0.4) < 0.01) * (b > 0.123) * 1.0), 4),
        slow(lambda: with_term(lambda a, b: (a > 2.9) * np.sign(b), 2, NORMAL), 3),
        slow(lambda: steps((0.3, 0.8), (1, 2), correlation=[[1, 0.5], [0.5, 1]]), 4),
    ],
    ids=["corner", "xor", "rare corner", "band", "tail", "correlated"],
)
def test_a_function_that_is_a_tree_is_found(build, leaves):
    model = build()
    assert ceiling(Budget(model, leaves), 0.0).risk.total < 1e-8 * model.variance


@pytest.mark.slow
def test_an_honest_tree_on_a_corner_pays_only_for_three_means():
    best = ceiling(Honest(corner(), 100_000, 1.0, "ancestor"), 0.0)
    assert best.risk.total == pytest.approx(3e-5, rel=0.01)


def test_jumps_are_found_only_where_they_follow_an_axis():
    model = with_term(lambda a, b: np.sin(9 * a) + (a > b) + 0.2 * np.floor(2.5 * a) * b)
    assert jumps_along(model, 0) == pytest.approx([0.4, 0.8], abs=1e-14)
    assert not len(jumps_along(model, 1))


def test_refining_moves_cuts_onto_steps_and_towards_a_smooth_optimum():
    rough = rd.Tree([0, 1], [0.31, 0.58], [-1, -1], [1, -1], n_features=2)
    assert refined(Budget(corner(), 3), rough).threshold == pytest.approx([0.3, 0.6], abs=1e-14)
    off_centre = rd.Tree([0], [0.52], [-1], [-1], n_features=1)
    assert abs(refined(Budget(rd.LinearModel([1]), 2), off_centre).threshold[0] - 0.5) < 0.008


def best_bias_of_steps(chances, variances, leaves):
    """The least bias of any tree on independent steps, by exhaustive search."""
    best = sum(variances)
    for j, chance in enumerate(chances):
        rest = (np.delete(chances, j), np.delete(variances, j))
        for left in range(1, leaves):
            below = [best_bias_of_steps(*rest, share) for share in (left, leaves - left)]
            best = min(best, chance * below[0] + (1 - chance) * below[1])
    return best


@pytest.mark.parametrize(
    ("edges", "heights", "leaves"),
    [
        ((0.3, 0.5, 0.7), (1, 1, 0.5), 3),
        ((0.1, 0.5, 0.85, 0.4), (1.5, 1, 1.2, 0.7), 5),
        ((0.05, 0.45, 0.2, 0.9), (2, 1.1, 1, 1), 6),
    ],
)
def test_additive_steps_get_their_best_small_tree(edges, heights, leaves):
    variances = [h**2 * p * (1 - p) for p, h in zip(edges, heights, strict=True)]
    best = best_bias_of_steps(edges, variances, leaves)
    assert ceiling(Budget(steps(edges, heights), leaves), best).risk.total == pytest.approx(best)


@pytest.mark.slow
def test_skewed_lines_have_their_tails_cut_off_first():
    # Greedy growth leaves 0.837.
    model = rd.LinearModel([1] * 4, stats.expon())
    best = ceiling(Budget(model, 32), 0.0)
    X = model.sample(400_000, seed=0)
    leaf = best.tree.apply(X)
    f = X.sum(axis=1)
    residual = f - (np.bincount(leaf, f) / np.bincount(leaf))[leaf]
    assert best.risk.total == pytest.approx(np.mean(residual**2), rel=0.015)
    assert best.risk.total < 0.76


@pytest.mark.slow
def test_a_very_wide_bracket_with_interactions_says_why():
    result = rd.leaf_budget(with_term(lambda a, b: 1.0 * (a > b)), leaves=8)
    assert result.ratio > 10
    assert "one feature at a time" in result.notes[0]


def tree_function(leaves, d, seed):
    """A random tree on the unit cube, with a different value in each leaf."""
    rng = np.random.default_rng(seed)
    boxes = [np.array([[0.0, 1.0]] * d)]
    while len(boxes) < leaves:
        box = boxes.pop(0)
        j = rng.integers(d)
        left, right = box.copy(), box.copy()
        left[j, 1] = right[j, 0] = np.interp(rng.uniform(0.15, 0.85), [0, 1], box[j])
        boxes += [left, right]
    values = rng.normal(size=leaves)

    def phi(*x):
        total = 0.0
        for box, value in zip(boxes, values, strict=True):
            sides = [(low < own) & (own <= high) for own, (low, high) in zip(x, box, strict=True)]
            total = total + value * np.all(sides, axis=0)
        return total

    return phi


@pytest.mark.slow
def test_a_function_that_is_a_larger_tree_is_found():
    model = with_term(tree_function(20, 2, seed=0))
    assert ceiling(Budget(model, 20), 0.0).risk.total < 1e-8 * model.variance
    honest = ceiling(Honest(model, 10**6, 1.0, "ancestor"), 0.0)
    assert honest.risk.total < 1.01 * 20 / 10**6


@pytest.mark.parametrize(
    ("phi", "jumps"),
    [
        (lambda a, b: np.where(b > 0.4, 1.0 * (a > 0.3), 2.0 * (a > 0.3001)), [0.3, 0.3001]),
        (lambda a, b: b * (a > 0.3) + 2 * b * (a > 0.30001), [0.3, 0.30001]),
    ],
)
def test_jumps_that_lie_close_together_are_all_found(phi, jumps):
    assert jumps_along(with_term(phi), 0) == pytest.approx(jumps, abs=1e-14)


def test_a_step_that_is_too_fine_for_the_grid_is_not_taken_for_a_tail():
    model = with_term(lambda a, b, c: a * b * (c > 1), 3, NORMAL)
    assert model.variance == pytest.approx(stats.norm.sf(1), rel=0.03)


@pytest.mark.slow
def test_a_band_between_the_grids_nodes_has_its_mean_and_its_tree():
    model = with_term(
        lambda a, b, c, d: 1.0 * (abs(a - 0.45) < 0.02) * (b > 0.2) * (c > 0.2) * (d > 0.2), 4
    )
    assert model.mean == pytest.approx(0.04 * 0.8**3, rel=0.03)
    assert ceiling(Budget(model, 6), 0.0).risk.total < 1e-8 * model.variance


def test_a_constant_term_gets_one_leaf():
    best = ceiling(Budget(with_term(lambda a, b: 0 * a + 0.1), 4), 0.0)
    assert best.tree.n_leaves == 1
    assert best.risk.total < 1e-20


@pytest.mark.parametrize("index", [3.2, 4.5])
def test_leaves_beyond_every_draw_are_not_charged_more_mass_than_their_parents(index):
    parts = [rd.Component(0, stats.pareto(index)), rd.Component(0, {-1: 0.5, 1: 0.5})]
    model = rd.InteractionModel(parts, [rd.Interaction(1, features=(0, 1))])
    cuts = np.geomspace(1.3, 1e7, 60).tolist()
    left = [1] + [-1] * 60
    right = [1, *range(2, 61), -1]
    tree = rd.Tree([1] + [0] * 60, [0.0, *cuts], left, right, n_features=2)
    edges = np.array([1, *cuts, np.inf])
    mass, first, second = (-np.diff(index / (index - k) * edges ** (k - index)) for k in range(3))
    bias = (second - first**2 / mass).sum()
    assert bias <= rd.tree_risk(model, tree, n=1000).bias < 1.05 * bias


@pytest.mark.parametrize("edge", [4.6, 5.0, 5.5])
def test_var_f_counts_a_step_that_lies_beyond_the_plain_draws(edge):
    height = (stats.norm.sf(edge) / 2) ** -0.5
    term = rd.Interaction(lambda a, b: height * (a > edge) * (b > 0.5), (0, 1))
    try:
        variance = rd.InteractionModel([NORMAL, rd.Component(1)], [term]).variance
    except ValueError as error:
        assert "x1 and x2" in str(error)
    else:
        assert variance == pytest.approx(1 + 1 / 12, rel=0.15)


@pytest.mark.parametrize("in_term", [True, False])
def test_var_f_counts_a_level_that_no_plain_draw_meets(in_term):
    rare = rd.Component(0 if in_term else 1e4, {0: 1 - 1e-8, 1: 1e-8})
    height = 1e4 if in_term else 0
    term = rd.Interaction(lambda a, b, k: (a > 0.37) * (b > 0.61) + height * k, (0, 1, 2))
    corner_mass = 0.63 * 0.39
    model = rd.InteractionModel([IDLE, IDLE, rare], [term])
    assert model.variance == pytest.approx(1 + corner_mass * (1 - corner_mass), rel=0.01)
