"""Limits on depth and on leaves, on the command line and in `analyze`.

A tree of depth D on independent fair bits does best to split on the D largest coefficients, which
leaves a quarter of the other coefficients' squares.
"""

import csv
import io
import json
import shlex
import sys

import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.cli.options import COUNTS, DEPTHS

BITS = "boolean --beta 3,2,1"
MODEL = rd.BooleanModel([3, 2, 1])
RISK_AT_DEPTH = [14 / 4, 5 / 4, 1 / 4, 0]


def run(command):
    return CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)


def answer(command):
    result = run(f"{command} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def curves(ax):
    """The points of each curve, by its label."""
    return {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_one_depth_needs_no_sample_size_and_saves_its_tree(tmp_path):
    document = answer(f"{BITS} --depth 2 --tree-out {tmp_path / 'tree.json'}")
    budget = document["depth_budget"]
    assert [budget["lower"], budget["upper"]] == pytest.approx([1 / 4, 1 / 4], rel=1e-9)
    assert document["results"] == []
    assert "depth_budgets" not in document
    assert rd.Tree.load(tmp_path / "tree.json").depth == budget["depth"] == 2


def test_lists_give_what_python_gives():
    document = answer(f"{BITS} --depth 0:3 --leaves 2 4")
    assert document == rd.analyze(MODEL, depth=range(4), leaves=[2, 4]).to_dict()
    floors = [budget["lower"] for budget in document["depth_budgets"]]
    assert floors == pytest.approx(RISK_AT_DEPTH, rel=1e-9)
    assert [budget["leaves"] for budget in document["leaf_budgets"]] == [2, 4]


def test_a_repeated_limit_is_answered_once():
    assert answer(f"{BITS} --depth 2,2") == answer(f"{BITS} --depth 2")


def test_the_table_has_a_row_for_each_depth():
    text = run(f"{BITS} --depth 1,2").stdout
    rows = [line.split() for line in text.splitlines()]
    assert "Risk of the best tree of depth at most D" in text
    assert [(row[0], row[-2:]) for row in rows if row[:1] in (["1"], ["2"])] == [
        ("1", ["35.7%", "2"]),
        ("2", ["7.14%", "4"]),
    ]
    assert text.count("Rigour: exact") == 1


def test_rules_print_the_tree_of_that_depth():
    rules = run(f"{BITS} --depth 1 --rules 3").stdout.split("\n\n")[-1]
    assert "x1" in rules
    assert "x2" not in rules


def test_csv_has_both_ends_for_each_limit():
    rows = list(csv.DictReader(run(f"{BITS} --depth 1,2 --leaves 2,4 --csv").stdout.splitlines()))
    values = {(row["quantity"], row["depth"] or row["leaves"]): float(row["value"]) for row in rows}
    expected = {}
    for side in ("lower", "upper"):
        for depth in (1, 2):
            expected[f"depth_budget_{side}", str(depth)] = RISK_AT_DEPTH[depth]
            expected[f"leaf_budget_{side}", str(2**depth)] = RISK_AT_DEPTH[depth]
    assert values == pytest.approx(expected, rel=1e-9)


def test_csv_without_a_depth_keeps_its_columns():
    assert run(f"{BITS} --leaves 2 --csv").stdout.splitlines()[0] == (
        "n,sigma2,quantity,side,value,status,method,distortion,rate_bits,leaves,reason,rigour,"
        "confidence"
    )


def test_ranges_double_the_leaves_and_list_every_depth():
    assert COUNTS.convert("4:32", None, None) == [4, 8, 16, 32]
    assert DEPTHS.convert("0:2,5", None, None) == [0, 1, 2, 5]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{BITS} --depth -1", "--depth must be at least 0; got -1\n"),
        (f"{BITS} --depth nan", "--depth must be a whole number from 0"),
        (f"{BITS} --depth 2.5", "--depth must be a whole number"),
        (f"{BITS} --depth deep", "--depth must be a whole number; got 'deep'"),
        (f"{BITS} --depth 3:1", "--depth must give a range"),
        (f"{BITS} --depth 0:1e9", "--depth must give at most"),
        (f"{BITS} --leaves 4,many", "--leaves must be a whole number; got 'many'"),
        (f"{BITS} --leaves 0,4", "--leaves must"),
        (f"{BITS} --leaves 4 --effort 2", "--effort needs --depth"),
        (f"{BITS} --depth 2 --effort 0", "--effort must"),
        (f"{BITS} --depth 2 --effort nan", "--effort must"),
        (f"{BITS} --depth 2 --no-bracket", "--depth cannot go with --no-bracket"),
        (f"{BITS} --depth 2 --min-leaf 5", "--min-leaf needs --n"),
        (f"{BITS} --depth 2 --plot risk.png", "--plot needs a curve"),
        (f"{BITS} --depth 2 --certificate proof.json", "but not --depth"),
        (f"{BITS} --leaves 2,4 --certificate proof.json", "--certificate proves one bracket"),
        (f"{BITS} --depth 1,2 --rules 2", "--rules needs one tree"),
        (f"{BITS} --depth 2 --leaves 4 --tree-out tree.json", "--tree-out needs one tree"),
        ("additive --beta 1 --depth 2", "--depth needs --model"),
        ("additive --model friedman4 --depth 2", "or one of friedman1, friedman2, friedman3"),
        ("simulate --model friedman4 --n 20", "or one of friedman1, friedman2, friedman3"),
    ],
)
def test_bad_input_gets_one_line(command, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(command)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_a_benchmarks_name_gives_way_to_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = "additive --model friedman1 --n 10 --no-bracket"
    assert answer(command)["model"]["variance"] == pytest.approx(23.83, rel=1e-3)
    rd.save_model(rd.AdditiveModel([rd.Component(1.0)]), "friedman1")
    assert answer(f"{command} --method kkt")["model"]["variance"] == pytest.approx(1 / 12)


@pytest.mark.slow
def test_a_search_cut_short_says_that_effort_narrows_it():
    command = "additive --model friedman1 --depth 3 --effort"
    low_effort = answer(f"{command} 0.001")["depth_budget"]
    assert low_effort["ratio"] > 1.1
    assert "--effort" in low_effort["notes"][0]
    assert answer(f"{command} 0.5")["depth_budget"]["lower"] > low_effort["lower"]


def test_ctrl_c_in_a_list_of_depths_leaves_no_output(tmp_path, monkeypatch):
    def interrupt(*arguments, **settings):
        raise KeyboardInterrupt

    monkeypatch.setattr("rdbounds.oracle.analysis.depth_budget", interrupt)
    result = run(f"{BITS} --depth 1,2 --plot {tmp_path / 'risk.png'}")
    assert (result.exit_code, result.stdout, result.stderr.strip()) == (130, "", "Interrupted.")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", ["leaves", "depth"])
def test_a_list_shows_progress_on_a_terminal(limit, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    rd.analyze(MODEL, **{limit: [2, 4]}, progress=True)
    assert "1/2" in sys.stderr.getvalue()


def test_the_plot_against_depth_shows_a_risk_of_zero():
    ax = rd.plot_risk(rd.analyze(MODEL, depth=[3, 1, 2]), ax=Figure().add_subplot())
    depths, risks = zip(*curves(ax)["best tree found"], strict=True)
    assert depths == (1, 2, 3)
    assert risks == pytest.approx(RISK_AT_DEPTH[1:], rel=1e-9)
    assert ax.get_yscale() == "linear"


def test_the_plot_against_leaves_puts_each_depth_at_its_most_leaves():
    analysis = rd.analyze(rd.LinearModel([1, 1, 1]), leaves=[3, 5], depth=[1, 2])
    ax = rd.plot_risk(analysis, ax=Figure().add_subplot())
    drawn = list(curves(ax).values())
    for end in ("lower", "upper"):
        assert [[b.leaves, getattr(b, end)] for b in analysis.leaf_budgets] in drawn
        assert [[2**b.depth, getattr(b, end)] for b in analysis.depth_budgets] in drawn
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


@pytest.mark.parametrize(("n", "xlabel"), [(100, "limit on depth"), ([50, 100], "samples $n$")])
def test_the_plot_is_against_n_only_if_there_are_several(n, xlabel):
    analysis = rd.analyze(MODEL, n=n, depth=[1, 2], method="kkt")
    ax = rd.plot_risk(analysis, ax=Figure().add_subplot())
    assert ax.get_xlabel() == xlabel
    assert ("floor for depth 2" in curves(ax)) == (xlabel == "samples $n$")


@pytest.mark.parametrize("limits", ["--leaves 2,4,8", "--depth 1,2"])
def test_a_list_can_be_plotted_without_a_sample_size(limits, tmp_path):
    assert run(f"{BITS} {limits} --plot {tmp_path / 'risk.png'}").exit_code == 0
    assert (tmp_path / "risk.png").read_bytes().startswith(b"\x89PNG")
