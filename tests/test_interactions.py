"""Models with interactions, against exhaustive search, a fine search on a grid, and Monte Carlo."""

import itertools
import json
import math
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.floors import methods
from rdbounds.risk import UNRELATED, Budget, Honest

SAMPLE = Path(__file__).parent / "data" / "model_v3.toml"
IDLE, BIT = rd.Component(0), rd.Component(0, {-1: 0.5, 1: 0.5})


def pair(phi, first=IDLE, second=IDLE):
    return rd.InteractionModel([first, second], [rd.Interaction(phi, features=(0, 1))])


def friedman():
    parts = [
        IDLE,
        IDLE,
        rd.Component(lambda x: 20 * (x - 0.5) ** 2),
        rd.Component(10),
        rd.Component(5),
    ]
    return rd.InteractionModel(
        parts, [rd.Interaction(lambda a, b: 10 * np.sin(np.pi * a * b), (0, 1))]
    )


def drawn_fibres(question):
    return methods.DRAWN_FIBRES.proof.check(
        question, methods.DRAWN_FIBRES.search(question, question.model.variance)
    )


def random_finite(seed):
    """A model, its f and its chances on the grid of levels, and which features are ordered."""
    rng = np.random.default_rng(seed)
    sizes, ordered = (
        [(3, 3), (2, 2, 3), (4, 2), (2, 2, 2)][seed % 4],
        [seed % 3 > 0, True, seed % 2 > 0],
    )
    chances = [rng.dirichlet(np.full(size, 0.5 if seed % 5 else 5.0)) for size in sizes]
    effects, table = (
        [rng.normal(size=size) for size in sizes],
        rng.normal(size=sizes) * rng.choice([0.3, 3]),
    )
    laws = [
        rd.Levels(range(size), p, ordered=o)
        for size, p, o in zip(sizes, chances, ordered, strict=False)
    ]
    model = rd.InteractionModel(
        map(rd.Component, effects, laws), [rd.Interaction(table, range(len(sizes)))], 0.5
    )
    return model, 0.5 + table + sum(np.ix_(*effects)), math.prod(np.ix_(*chances)), ordered


def every_tree(f, chance, ordered):
    """The mass, mean and variance of a cell, and its splits."""

    @cache
    def moments(cell):
        values, mass = f[np.ix_(*cell)], chance[np.ix_(*cell)]
        mean = np.average(values, weights=mass)
        return mass.sum(), mean, np.average((values - mean) ** 2, weights=mass)

    def splits(cell):
        for j, side in enumerate(cell):
            for k in range(1, len(side)):
                for left in [side[:k]] if ordered[j] else itertools.combinations(side, k):
                    right = tuple(level for level in side if level not in left)
                    yield [(*cell[:j], part, *cell[j + 1 :]) for part in (left, right)]

    return moments, splits, tuple(tuple(range(size)) for size in f.shape)


@pytest.mark.parametrize("seed", range(8))
def test_a_budget_on_finite_features_is_the_best_of_all_trees(seed):
    model, *grid = random_finite(seed)
    moments, splits, root = every_tree(*grid)

    @cache
    def best(cell, leaves):
        below = (
            best(a, k) + best(b, leaves - k) for a, b in splits(cell) for k in range(1, leaves)
        )
        return min([moments(cell)[0] * moments(cell)[2], *below])

    assert (model.mean, model.variance) == pytest.approx(moments(root)[1:])
    for leaves in (1, 2, 3, 5, 7, 12):
        found = rd.leaf_budget(model, leaves=leaves)
        assert (found.lower, found.upper) == pytest.approx(
            [best(root, leaves)] * 2, rel=1e-7, abs=1e-25
        )
        assert found.rigour == "exact"
        assert found.tree.n_leaves <= leaves
    assert 0 <= drawn_fibres(Budget(model, 2 + seed % 3)) <= best(root, 2 + seed % 3)


@pytest.mark.parametrize("seed", range(8))
def test_honest_ends_on_finite_features_are_the_best_of_all_trees(seed):
    model, *grid = random_finite(seed)
    (moments, splits, root), n, rule = (
        every_tree(*grid),
        (12, 40, 300)[seed % 3],
        ("zero", "cell_mean")[seed % 2],
    )

    @cache
    def best(cell):
        (mass, mean, variance), count = moments(cell), np.arange(1, n + 1)
        if mass * n < 1:
            return math.inf
        chances = stats.binom.pmf(np.arange(n + 1), n, min(mass, 1))
        own = (
            variance
            + (variance + 0.5) * (chances[1:] / count).sum()
            + (rule == "zero") * chances[0] * mean**2
        )
        return min([mass * own, *(best(a) + best(b) for a, b in splits(cell))])

    found = rd.bracket(model, n=n, sigma2=0.5, empty_leaf=rule)
    assert (found.lower, found.upper) == pytest.approx([best(root)] * 2, rel=1e-8)
    assert 0 < drawn_fibres(Honest(model, n, 0.5, rule)) <= best(root)
    assert rd.bracket(model, n=n, sigma2=0.5, min_leaf=seed % 2).ratio == pytest.approx(1, abs=1e-8)


def test_parity_needs_all_its_leaves_among_any_number_of_idle_features():
    model = rd.InteractionModel([BIT] * 4 + [IDLE] * 30, [rd.Interaction(1, range(4))])
    assert [rd.leaf_budget(model, leaves=k).upper for k in (4, 5, 16)] == [1, 0.875, 0]
    found = rd.bracket(model, n=1000)
    assert (found.tree.n_leaves, found.rigour) == (16, "exact")
    assert (found.lower, found.upper) == pytest.approx([16 / 1000] * 2, rel=0.02)
    with pytest.raises(ValueError, match="features with no effect"):
        rd.bracket(model, n=1000, min_leaf=0)


def best_on_a_grid(model, leaves, size=14):
    """The least error of a tree with cuts at `size` quantiles of two features, by quadrature."""
    shares = (np.arange(24 * size) + 0.5) / (24 * size)
    a, b = np.meshgrid(*(model.feature(j).quantile(shares) for j in (0, 1)), indexing="ij")
    f = model.evaluate(np.column_stack([a.ravel(), b.ravel()])).reshape(size, 24, size, 24)
    first, second = ((f**power).mean(axis=(1, 3)) for power in (1, 2))
    apart = np.add.outer(np.arange(leaves), np.arange(leaves)) + 1

    @cache
    def best(x0, x1, y0, y1):
        box = np.s_[x0:x1, y0:y1]
        errors = np.full(2 * leaves, second[box].sum() - first[box].sum() ** 2 / first[box].size)
        halves = [(best(x0, x, y0, y1), best(x, x1, y0, y1)) for x in range(x0 + 1, x1)]
        halves += [(best(x0, x1, y0, y), best(x0, x1, y, y1)) for y in range(y0 + 1, y1)]
        if halves:
            left, right = np.array(halves).transpose(1, 0, 2)
            np.minimum.at(errors, apart, (left[:, :, None] + right[:, None]).min(axis=0))
        return errors[:leaves]

    return best(0, size, 0, size)[-1] / size**2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "widest"),
    [
        (lambda: pair(0.5, rd.Component(1), rd.Component(-2)), 1.3),
        (lambda: pair(lambda a, b: (2 * a - 1) * (2 * b - 1)), 3),
        (lambda: pair(lambda a, b: np.abs(a - b)), 3),
    ],
)
def test_the_ends_in_two_dimensions_hold_a_fine_search(build, widest):
    model = build()
    found, best = rd.leaf_budget(model, leaves=12), best_on_a_grid(model, 12)
    assert best / widest < found.lower <= best
    assert found.upper <= 1.1 * best
    assert found.rigour == "statistical"


def test_a_corrupted_certificate_proves_no_more_than_the_truth():
    question = Budget(pair(lambda a, b: a + b), 4)
    prices, sides = found = methods.DRAWN_FIBRES.search(question, 1.0)
    changes = [
        {"mass": 2 * sides[0].mass},
        {"offset": 5 * sides[0].offset},
        {"scores": sides[0].scores + 3.4},
    ]
    others = [found._replace(sides=(sides[0]._replace(**change), sides[1])) for change in changes]
    others += [
        found._replace(sides=sides[:1]),
        found._replace(prices=prices._replace(price=2 * prices.price)),
    ]
    assert all(methods.DRAWN_FIBRES.proof.check(question, other) <= 1 / 24 for other in others)


def test_the_floor_is_sharp_and_safe_where_the_best_tree_is_known():
    # The term is additive, so the best 16 leaves are squares.
    floor = drawn_fibres(Budget(pair(lambda a, b: a + b), 16))
    assert 0.9 / 96 < floor <= 1 / 96


@pytest.mark.slow
def test_friedmans_function_reaches_its_reference_figures():
    found = rd.leaf_budget(friedman(), leaves=32)
    assert 4.343 < found.lower < found.upper < 1.02 * 5.903


@pytest.mark.parametrize(
    ("build", "mean", "variance"),
    [
        (lambda: pair(1), 1 / 4, 7 / 144),
        (lambda: pair(4, rd.Component(-2), rd.Component(-2)), -1, 1 / 9),
        (lambda: pair(1, *[rd.Component(0, stats.lognorm(1))] * 2), math.e, math.e**4 - math.e**2),
        (lambda: pair(1, rd.Component(1, stats.norm()), rd.Component(0, stats.poisson(3))), 0, 19),
        (
            lambda: rd.InteractionModel([IDLE] * 4, [rd.Interaction(1, range(4))]),
            1 / 16,
            1 / 81 - 1 / 256,
        ),
        (
            lambda: rd.InteractionModel(
                [IDLE] * 3, [rd.Interaction(1, (1, 0)), rd.Interaction(1, (1, 2))]
            ),
            0.5,
            5 / 36,
        ),
        (lambda: rd.load_model(SAMPLE), 3, 13 / 36 + 1 / 3 + 1 / 2),
    ],
)
def test_moments_match_closed_forms(build, mean, variance):
    model = build()
    assert (model.mean, model.variance) == pytest.approx((mean, variance), rel=2e-3, abs=1e-9)


@pytest.mark.parametrize("build", [friedman, lambda: random_finite(1)[0]])
def test_a_trees_risk_matches_honest_runs(build):
    model, rng, n = build(), np.random.default_rng(0), 40
    tree = rd.Tree([0, 1], [0.5, 0.5], [-1, -1], [1, -1], n_features=model.d)

    def leaf(X):
        return (X[:, 0] > 0.5) * (1 + (X[:, 1] > 0.5))

    X = model.sample(20_000 * (n + 10), rng)
    f, leaves = model.evaluate(X).reshape(-1, n + 10), leaf(X).reshape(-1, n + 10)
    same = leaves[:, n:, None] == leaves[:, None, :n]
    y = f[:, None, :n] + rng.standard_normal((len(f), 1, n))
    errors = (((same * y).sum(axis=2) / same.sum(axis=2).clip(1) - f[:, n:]) ** 2).mean(axis=1)
    risk = rd.tree_risk(model, tree, n=n, empty_leaf="zero").total
    assert risk == pytest.approx(errors.mean(), abs=4 * stats.sem(errors) + 0.005 * risk)


def test_a_rare_combination_of_levels_is_not_missed():
    rare = rd.Component(0, {0: 1 - 1e-5, 1: 1e-5})
    model = rd.InteractionModel([rare, rare, rd.Component(1)], [rd.Interaction(1e4, (0, 1))])
    risk = rd.tree_risk(model, rd.Tree([2], [0.5], [-1], [-1], n_features=3), n=10**12)
    assert 1 <= risk.bias / (1 / 48 + 0.01) < 1.02
    # Three leaves could set the combination apart, and leave 1/12; two can halve the line.
    assert methods.floor(Budget(model, 2)).value <= 1 / 48 + 0.01


def test_without_a_term_the_results_are_the_additive_ones():
    parts = [rd.Component(1, {0: 0.5, 1: 0.5}), rd.Component(0.5, {0: 0.3, 1: 0.7})]
    plain, same = rd.AdditiveModel(parts), rd.InteractionModel(parts, [rd.Interaction(0, (0, 1))])
    assert (
        rd.analyze(same, n=100, method="kkt").to_dict()
        == rd.analyze(plain, n=100, method="kkt").to_dict()
    )


def test_no_additive_floor_or_published_bound_takes_interactions(tmp_path):
    model = pair(-2, *[rd.Component(1, {0: 0.5, 1: 0.5})] * 2)
    for method in (*methods.HONEST, *methods.ANY_LEAF, *methods.BUDGET, *methods.CORRELATED):
        for question in (Honest(model, 50, 1.0, "ancestor"), Budget(model, 2)):
            assert method.proof.declines(question) == UNRELATED
    assert all(bound.value is None for bound in rd.analyze(model, n=50).results[0].bounds.values())
    for bound in (rd.rate_distortion_bound, rd.slope_bound):
        with pytest.raises(ValueError, match="additive"):
            bound(model, n=50)
    with pytest.raises(ValueError, match="interactions"):
        rd.bracket(model, n=50).save_certificate(tmp_path / "proof.json")


def test_the_sample_size_of_parity():
    found = rd.sample_size(pair(1, BIT, BIT), risk=0.05)
    assert (found.necessary_leaves, found.necessary, found.sufficient) == (4, 84, 84)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pair(lambda a, b: np.sqrt(a - b)), "interaction of x1 and x2 must be finite"),
        (
            lambda: pair(lambda a, b: b / np.sqrt(a)),
            "interaction of x1 and x2 .* does not converge",
        ),
        (lambda: pair(lambda a, b: 1 / (a - b)), "does not converge"),
        (lambda: pair(1, rd.Component(0, stats.t(2))), "does not converge"),
        (lambda: pair(lambda a: a), "must map an array"),
        (lambda: pair([[1, 2], [3, 4]]), "unless each law is a Levels"),
        (lambda: pair([[1, 2, 3]], BIT, BIT), r"shape \(2, 2\)"),
        (lambda: pair(1, rd.Component([0, 0], rd.Levels(["a", "b"]))), "text levels"),
        (lambda: rd.Interaction(1, [0]), "2 to 20"),
        (lambda: rd.InteractionModel([IDLE] * 2, [rd.Interaction(1, (0, 2))]), "must be below 2"),
        (
            lambda: rd.InteractionModel(
                [rd.Component(1, name="dose"), IDLE], [rd.Interaction(1, ("Dose", 1))]
            ),
            "dose",
        ),
        (lambda: pair(lambda a, b: np.max([a, b])), "must map an array"),
        (lambda: rd.InteractionModel([IDLE] * 2, [rd.Interaction(1, (0, "x1"))]), "distinct"),
        (lambda: rd.InteractionModel([IDLE] * 5, [rd.Interaction(1, range(5))]), "at most 4"),
        (lambda: rd.InteractionModel([IDLE] * 2, [rd.Interaction(1, (0, 1))] * 51), "at most 50"),
        (
            lambda: rd.InteractionModel(
                [IDLE] * 2, [rd.Interaction(1, (0, 1))], correlation=np.eye(2)
            ),
            "independent",
        ),
        (lambda: rd.bracket(pair(1), n=100, min_leaf=0), "interactions"),
        (lambda: rd.save_model(pair(np.minimum), "unwritten.toml"), "Python function"),
    ],
)
def test_what_cannot_be_answered_is_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_tables_follow_the_order_of_levels_or_their_labels():
    import pandas as pd

    parts = rd.Component([0, 0], rd.Levels(["b", "a"])), rd.Component(0, rd.Levels([5, 2]))
    frame, rows = (
        pd.DataFrame({2: [4, 2], 5: [3, 1]}, index=["a", "b"]),
        [[0, 5], [0, 2], [1, 5], [1, 2]],
    )
    for phi in ([[1, 2], [3, 4]], frame, lambda s, x: 1 + 2 * (s == "a") + (x == 2)):
        assert pair(phi, *parts).evaluate(rows).tolist() == [1, 2, 3, 4]


def test_a_saved_model_loads_as_the_same_function(tmp_path):
    for model in (rd.load_model(SAMPLE), random_finite(3)[0], pair(np.maximum, BIT, BIT)):
        rd.save_model(model, tmp_path / "model.toml")
        X = model.sample(100, 0)
        assert rd.load_model(tmp_path / "model.toml").evaluate(X) == pytest.approx(
            model.evaluate(X)
        )
    assert rd.load_model(SAMPLE).evaluate([[0.5, 1, 1, 0]]) == [5.5]
    rd.save_model(rd.InteractionModel([IDLE]), tmp_path / "model.toml")
    assert "version = 3" in (tmp_path / "model.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 3", "version = 2", "needs version = 3"),
        ("coefficient", "coeficient", "did you mean 'coefficient'"),
        ('"x4"', '"x9"', "x9"),
        ("[0, 2]", "[0]", "only numbers"),
        ("[0, 2]", '[0, "2"]', "only numbers"),
    ],
)
def test_a_damaged_interaction_names_its_cause(tmp_path, old, new, message):
    (tmp_path / "model.toml").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        rd.load_model(tmp_path / "model.toml")


def test_products_on_the_command_line(tmp_path):
    def run(line):
        return CliRunner().invoke(cli, line.split())

    found = json.loads(run("boolean --beta 1,1 --product 1,2:-2 --leaves 3 --json").stdout)
    assert (found["model"]["variance"], found["leaf_budget"]["upper"]) == (0.25, 0.125)
    assert (
        "x1:x2"
        in run(f"boolean --beta 1,1 --product 1,2:-2 --n 100 --plot {tmp_path / 'risk.svg'}").stdout
    )
    assert (tmp_path / "risk.svg").exists()
    assert (
        "Var f = 0.25 "
        in run(
            "simulate --beta 1,1 --pi 0.5 --product 1,2:-2 --n 50 --runs 2 --learners cart"
        ).stdout
    )
    for wrong in (
        "1,3:1",
        "1:1",
        "1,2",
        "0,1:1",
        "1,2:much",
        "1,2:nan",
        "1,2:1 --correlation equal:0.5",
    ):
        failed = run(f"linear --beta 1,1 --n 100 --product {wrong}")
        assert failed.exit_code == 2
        assert "--product" in failed.output


@pytest.mark.parametrize("before", [0.1, 0.45, 0.74])
def test_a_rare_level_that_flips_an_effect_does_not_lift_the_floor(before):
    levels = rd.Component(0, {0: before, 1: 0.015, 2: 0.985 - before})
    flip = rd.Interaction(lambda x, z: np.where(z == 1, -x, x), (0, 1))
    assert (
        0.9
        < drawn_fibres(Budget(rd.InteractionModel([BIT, levels, rd.Component(1e-3)], [flip]), 1))
        <= 1
    )


@pytest.mark.parametrize("splits", [0, 1])
def test_a_trees_risk_does_not_lean_on_a_grid_that_misjudges_a_step(splits):
    box = rd.Interaction(lambda *x: 1.0 * np.all(np.array(x) > 0.85, axis=0), range(3))
    tree = rd.Tree([0] * splits, [0.85] * splits, [-1] * splits, [-1] * splits, n_features=3)
    truth = 0.15**3 * (1 - 0.15 ** (3 - splits))
    assert (
        truth
        <= rd.tree_risk(rd.InteractionModel([IDLE] * 3, [box]), tree, n=10**12).bias
        < 1.05 * truth
    )


def test_terms_that_cancel_past_the_accuracy_of_floats_are_refused():
    far = rd.Component(-1e8, {1e8 - 1: 0.3, 1e8 + 1: 0.7})
    with pytest.raises(ValueError, match="cancel"):
        pair(1, far, far)


def test_var_f_holds_where_the_grid_misjudges_a_step_or_misses_a_spike():
    step, mostly = rd.Component(lambda x: 1.0 * (x > 0.25)), rd.Component(0, {0: 0.001, 1: 0.999})
    left = pair(lambda x, y: -1.0 * (x > 0.25) * y, step, mostly)
    assert left.variance == pytest.approx(0.00075 * 0.99925, rel=0.1)
    for corner, order in ((0.5, 4), (0.7, 3)):
        box = rd.Interaction(
            lambda *x, corner=corner: 1.0 * np.all(np.array(x) > corner, axis=0), range(order)
        )
        chance = (1 - corner) ** order
        assert rd.InteractionModel([IDLE] * order, [box]).variance == pytest.approx(
            chance * (1 - chance), rel=0.03
        )
    spike = rd.Interaction(
        lambda a, b, c, d: a * b + 10.0 * (np.abs(c - 0.5) < 0.002) * (d > 0), range(4)
    )
    assert rd.InteractionModel([IDLE] * 4, [spike]).variance == pytest.approx(
        7 / 144 + 0.4 * 0.996, rel=0.06
    )


def test_a_model_goes_to_another_process_whole():
    model = random_finite(1)[0]
    assert (
        rd.leaf_budget(pickle.loads(pickle.dumps(model)), leaves=3).upper
        == rd.leaf_budget(model, leaves=3).upper
    )
    assert pickle.loads(pickle.dumps(pair(np.minimum))).variance == pytest.approx(1 / 18, rel=1e-3)


@pytest.mark.slow
def test_unordered_levels_are_grouped_by_how_they_interact():
    groups, signs = rd.Component(0, rd.Levels(list("abcdefghijklmn"))), np.resize([1.0, -1.0], 14)
    found = rd.leaf_budget(pair(np.outer(signs, [-1, 1]), groups, BIT), leaves=4)
    assert found.lower == 0
    assert found.upper < 1e-9
    slopes = pair(
        lambda group, x: np.where(np.isin(group, list("acegikm")), 1, -1) * (x - 0.5), groups
    )
    found = rd.leaf_budget(slopes, leaves=4)
    assert found.lower <= 1 / 48 <= found.upper < 1.05 / 48


@pytest.mark.parametrize(("law", "scale"), [(stats.t(2), 0.05), (stats.cauchy(), 1e-9)])
def test_an_infinite_variance_is_refused_beside_a_large_finite_part(law, scale):
    with pytest.raises(ValueError, match="x1 and x2 must have a finite variance"):
        pair(lambda x, y: y * (1 + scale * x), rd.Component(0, law), BIT)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-100, 0.0])
def test_a_tiny_term_has_the_bracket_of_its_scale(scale):
    found = rd.leaf_budget(pair(lambda x, y: scale * x * y, IDLE, BIT), leaves=2)
    assert found.lower <= scale**2 / 12 <= found.upper <= 1.02 * scale**2 / 12


def test_text_levels_may_act_only_through_a_term():
    soil = rd.Component(0, rd.Levels(["clay", "loam", "sand"]))
    assert pair([[1, -1], [0, 0], [2, -2]], soil, BIT).variance == pytest.approx(5 / 3)
