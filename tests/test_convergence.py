"""Orders of convergence."""

import json
import math

import pytest
from click.testing import CliRunner
from scipy.optimize import minimize_scalar

import rdbounds as rd
from rdbounds.cli.main import cli


def run(options):
    return CliRunner().invoke(cli, ["convergence", *options.split()])


@pytest.mark.parametrize(("q", "alpha"), [(1, 1), (3, 0.5), (8, 0.9)])
def test_one_tree_scales_as_the_best_trade_of_bias_for_variance(q, alpha):
    small, large = (
        minimize_scalar(lambda t, n=n: math.exp(-2 * alpha * t / q) + math.exp(t) / n, (0, 9))
        for n in (1e3, 1e7)
    )
    few, many = (rd.convergence(n=n, d=q, active=q, smoothness=alpha) for n in (1e3, 1e7))
    assert many.tree / few.tree == pytest.approx(large.fun / small.fun, rel=1e-6)
    assert many.leaves / few.leaves == pytest.approx(math.exp(large.x - small.x), rel=1e-4)


def test_trees_gain_nothing_from_smoothness_past_one():
    result = run("--n 1e15 --d 10 --active 3 --smoothness 2 --json")
    document = json.loads(result.stdout)
    figures = [document[key] for key in ("tree", "leaves", "additive_forest", "minimax")]
    assert figures == pytest.approx([1e-6, 1e9, 3e-10, 3e-12], rel=1e-12, abs=0)
    assert "stay at smoothness 1" in result.stderr


def test_an_order_below_the_minimax_one_is_flagged():
    result = rd.convergence(n=1000, d=10**6, active=1)
    assert result.additive_forest < result.minimax == pytest.approx(math.log(1e6) / 1000)
    assert "Finding the active features" in result._repr_html_()
    assert not rd.convergence(n=1000, d=10, active=2).warnings


@pytest.mark.parametrize(
    "option", ["--active 11", "--n 0", "--n 2.5", "--smoothness 0", "--smoothness nan"]
)
def test_bad_input_names_its_option(option):
    result = run(f"--n 100 --d 10 --active 2 {option}")
    assert result.exit_code == 2 and result.stderr.startswith(f"Error: {option.split()[0]} must")
