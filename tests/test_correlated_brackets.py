"""Brackets, leaf budgets, sample sizes and trees' risks for correlated features."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import rdbounds as rd
from rdbounds.ceilings.methods import ceiling
from rdbounds.ceilings.on_draws import _without_doubtful_splits
from rdbounds.cli.bounds import boolean
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models.correlation import patterned
from rdbounds.risk import Budget, Honest

ROWS = json.loads((Path(__file__).parent / "data" / "correlated_brackets.json").read_text())


@pytest.mark.parametrize("row", [ROWS[2], ROWS[5]], ids=lambda row: row["shape"])
@pytest.mark.slow
def test_against_the_reference_figures(row):
    law = stats.norm() if row["marginal"] == "norm" else None
    matrix = patterned(row["shape"], row["rho"], 5)
    model = rd.LinearModel(row["beta"], law, correlation=matrix)
    settings = {"n": row["n"], "sigma2": row["sigma2"], "empty_leaf": "cell_mean"}
    result = rd.bracket(model, **settings)
    assert 0.9 * row["lower"] <= result.lower <= result.upper <= 1.03 * row["upper"]
    assert result.rigour == "statistical"
    assert result.risk.permissible
    twin = rd.LinearModel(row["beta"], law, correlation=matrix)
    assert rd.tree_risk(twin, result.tree, **settings).total == result.upper


def mixed(matrix):
    soil = rd.Component([2, -1, 0.5], {"clay": 0.2, "sand": 0.5, "peat": 0.3})
    return rd.AdditiveModel(
        [rd.Component(lambda x: np.sin(6 * x)), soil, rd.Component(0.3, stats.poisson(3))],
        1.0,
        correlation=matrix,
    )


@pytest.mark.parametrize("rule", ["ancestor", "zero", "cell_mean"])
@pytest.mark.slow
def test_a_drawn_risk_is_just_above_the_exact_one_when_correlation_vanishes(rule):
    joined = mixed(patterned("equal", 1e-9, 3))
    tree = rd.bracket(joined.independent, n=60, sigma2=0.1).tree
    exact, drawn = (
        rd.tree_risk(m, tree, n=60, sigma2=0.1, empty_leaf=rule)
        for m in (joined.independent, joined)
    )
    assert exact.total <= drawn.total <= 1.015 * exact.total
    assert drawn.empty == pytest.approx(exact.empty, rel=0.03)


def test_a_drawn_risk_matches_a_closed_form():
    rho = -0.7
    halves = rd.Tree([0], [0.0], [-1], [-1], n_features=2)
    model = rd.LinearModel([1, 2], stats.norm(), correlation=[[1, rho], [rho, 1]])
    bias = 5 + 4 * rho - (1 + 2 * rho) ** 2 * 2 / math.pi
    assert bias <= rd.tree_risk(model, halves, n=100).bias <= 1.003 * bias


def test_a_level_too_rare_to_be_drawn_plainly_still_counts():
    model = rd.BooleanModel([1, 1000], [0.5, 1e-8], correlation=patterned("chain", 0.5, 2))
    assert rd.tree_risk(
        model, rd.Tree([0], [0.5], [-1], [-1], n_features=2), n=100
    ).bias == pytest.approx(0.01, rel=0.01)


def test_permissibility_errs_to_the_safe_side():
    model = rd.LinearModel([1, 1], correlation=patterned("chain", 0.5, 2))
    trees = [rd.Tree([0], [cut], [-1], [-1], n_features=2) for cut in (0.00999, 0.012, 1e-9)]
    assert [rd.tree_risk(model, tree, n=100).permissible for tree in trees] == [False, True, False]


def test_a_split_that_is_too_thin_does_not_take_its_subtree_with_it():
    model = rd.LinearModel([1, 1], correlation=patterned("chain", 0.5, 2))
    tree = rd.Tree([0, 1, 0], [0.005, 0.5, 0.999], [-1, -1, -1], [1, 2, -1], n_features=2)
    assert _without_doubtful_splits(Honest(model, 100, 1.0, "zero"), tree).threshold.tolist() == [
        0.5
    ]


@pytest.mark.parametrize("rho", [-0.45, 0.995])
@pytest.mark.slow
def test_no_tree_grown_on_noise_free_draws_beats_the_leaf_floor(rho):
    model = mixed(patterned("equal", rho, 3))
    rows = model.sample(40_000, seed=0)
    fresh = model.sample(40_000, seed=1)
    cart = DecisionTreeRegressor(max_leaf_nodes=12, random_state=0).fit(rows, model.evaluate(rows))
    error = np.mean((cart.predict(fresh) - model.evaluate(fresh)) ** 2)
    result = rd.leaf_budget(model, leaves=12)
    assert 0.2 * error <= result.lower <= error
    assert result.upper <= 1.1 * error
    assert result.tree.n_leaves == 12


@pytest.mark.slow
def test_uncorrelated_blocks_add_up():
    """Features outside the blocks keep their exact prices, and barely correlated ones nearly do."""
    matrix = np.eye(6)
    matrix[0, 1] = matrix[1, 0] = matrix[2, 3] = matrix[3, 2] = 1e-9
    model = rd.LinearModel([1] * 6, correlation=matrix)
    assert (
        0.95
        <= floor(Budget(model, 100)).value / quick_floor(Budget(model.independent, 100)).value
        <= 1
    )


@pytest.mark.slow
def test_a_block_past_the_limit_gets_a_floor_and_a_reason():
    model = rd.LinearModel([1] * 32, stats.norm(), correlation=patterned("chain", 0.3, 32))
    result = floor(Honest(model, 100, 1.0, "cell_mean"))
    assert 0.5 * model.variance <= result.value <= model.variance
    assert "up to 30 features" in result.reasons[0]


@pytest.mark.parametrize("rho", [0.999, 1 - 1e-11])
@pytest.mark.slow
def test_components_that_nearly_cancel(rho):
    model = rd.LinearModel([1, -1], correlation=patterned("equal", rho, 2))
    result = rd.bracket(model, n=100, sigma2=model.variance / 100)
    assert 0 < result.lower <= result.upper <= 1.02 * model.variance
    assert "nearly singular" in result.notes[0]


@pytest.mark.slow
def test_the_sample_size_for_two_bits():
    """With all four leaves the risk is close to 4σ²/n, and with fewer it is above 0.04."""
    result = rd.sample_size(
        rd.BooleanModel([1, 2], correlation=patterned("chain", 0.5, 2)), risk=0.01
    )
    assert (
        380 <= result.necessary <= 405 <= result.sufficient <= 430 and result.necessary_leaves == 4
    )


@pytest.mark.slow
def test_the_command_line_takes_patterns_and_files(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text('"","a","b"\n"a",1,0.5\n"b",0.5,1\n')
    common = ["--beta", "1,1", "--n", "100", "--json", "--correlation"]
    chain, read = (
        json.loads(CliRunner().invoke(boolean, [*common, text]).stdout)
        for text in ("Chain:0.5", str(path))
    )
    assert chain == read and chain["model"]["variance"] == pytest.approx(2 / 3)
    assert "independent" in chain["results"][0]["bounds"]["theorem_b_5"]["reason"]
    assert "chain:RHO" in str(CliRunner().invoke(boolean, [*common, "0.5"]).exception)


@pytest.mark.slow
def test_looking_ahead_beats_greedy_growth_on_a_chain_of_bits():
    """Greedy growth alone gives 1.21."""
    model = rd.BooleanModel([1] * 10, correlation=patterned("chain", 0.5, 10))
    assert ceiling(Budget(model, 32), 0).risk.total < 1.16


def test_draws_tell_the_rarest_upper_levels_apart():
    """The second feature is idle, so the correlation cannot change a stump's bias on the first."""
    rare = rd.Component([0, 1, 0, 5e7], rd.Levels(range(4), [0.5, 0.5, 1e-15, 4e-16]))
    model = rd.AdditiveModel(
        [rare, rd.Component([0, 0], {0: 0.5, 1: 0.5})], correlation=[[1, 0.5], [0.5, 1]]
    )
    stump = rd.Tree([0], [2.5], [-1], [-1], n_features=2)
    assert 0.25 <= rd.tree_risk(model, stump, n=1).bias < 0.251
