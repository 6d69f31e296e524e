"""The commands `boolean`, `linear` and `additive`, as people type them."""

import csv
import errno
import json
import os
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.cli.options import COUNT, COUNTS
from rdbounds.published import convex

QUICK = "--no-bracket --method kkt --json"


def run(command, stdin=None):
    return CliRunner().invoke(cli, shlex.split(command), input=stdin, catch_exceptions=False)


def answer(command, stdin=None):
    result = run(command, stdin)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def test_the_table_says_what_it_bounds_and_rounds_outwards():
    text = run("boolean --beta 1,0.5,0.25 --n 1000").stdout
    for words in (
        "Theorem B.5",
        ">= 0.003998",
        "Var f = 0.3281",
        "cvxpy agrees",
        "confirmed",
        "vacuous",
        "honest",
    ):
        assert words in text
    assert "0.008056  0.008057" in text


def test_json_is_what_python_gives():
    expected = rd.analyze(
        rd.BooleanModel([1, -0.5], [0.3, 0.5]), n=[10, 100], sigma2=2, target_risk=0.1
    ).to_dict()
    assert (
        answer("boolean --beta 1,-0.5 --pi 0.3 0.5 --n 10 100 --sigma2 2 --target-risk 0.1 --json")
        == expected
    )


@pytest.mark.slow
def test_csv_has_a_row_for_each_size_and_quantity():
    command = "linear --beta 1 --n 10,100 --target-risk 10% --empty-leaf zero"
    rows, document = (
        list(csv.DictReader(run(f"{command} --csv").stdout.splitlines())),
        answer(f"{command} --json"),
    )
    value = {(row["n"], row["quantity"]): float(row["value"]) for row in rows}
    assert len(value) == len(rows) == 2 * 7 + 4
    assert value["100", "bracket_zero_lower"] == document["results"][1]["brackets"]["zero"]["lower"]
    assert value["", "target_risk"] == pytest.approx(1 / 120, rel=1e-12)


@pytest.mark.parametrize(
    "typed",
    [
        "1 -0.5 0.25",
        "1,-0.5,0.25",
        '"[1, -0.5, 0.25]"',
        "1, -0.5, .25",
        "[1, -5e-1, 0.25]",
        '"1;−0.5;0.25"',
    ],
)
def test_ways_to_type_coefficients(typed):
    assert answer(f"boolean --beta {typed} --n 5 {QUICK}")["model"]["beta"] == [1, -0.5, 0.25]


@pytest.mark.parametrize(
    ("typed", "sizes"),
    [
        ("1e6", [10**6]),
        ("100,1000", [100, 1000]),
        ("100:1e4", [100, 1000, 10000]),
        ("10:1000:5", [10, 32, 100, 316, 1000]),
        ("999999999999999999", [10**18 - 1]),
    ],
)
def test_ways_to_type_sizes(typed, sizes):
    assert [at["n"] for at in answer(f"linear --beta -1 --n {typed} {QUICK}")["results"]] == sizes


def test_a_size_that_may_hold_a_thousands_comma_is_pointed_out():
    assert "write 2500" in run(f"linear --beta 1 --n 2,500 {QUICK}").stderr


def test_profiles_and_marginals():
    model = answer(
        f"linear --profile geometric:0.75 --d 2 --norm 10 --marginal beta:2,5 --n 5 {QUICK}"
    )["model"]
    assert (model["beta"], model["marginal"]) == ([8, 6], "beta(2.0, 5.0)")
    assert answer(f"linear --beta 1 --marginal 'Normal(scale=3)' --n 5 {QUICK}")["model"][
        "variance"
    ] == pytest.approx(9)


@pytest.mark.parametrize(
    "text",
    [
        "1,-0.5,0.25",
        "beta\r\n1\r\n-0.5\r\n0.25\r\n",
        "\ufeffb1;b2;b3\n1;-0.5;0.25\n",
        "Coefficients of 2024\n\nBETA\n1,\n\n-0.5,\n0.25,\n,\n",
        '"a","b","c"\n"1","-0.5","0.25"',
        "# fitted\n1\t-0.5\t.25",
        "[1, -0.5, 0.25]",
    ],
)
def test_beta_files(text, tmp_path):
    (tmp_path / "beta.csv").write_text(text, encoding="utf-8", newline="")
    for source, stdin in ((tmp_path / "beta.csv", None), ("-", text.encode())):
        assert answer(f"boolean --beta-file {source} --n 5 {QUICK}", stdin)["model"]["beta"] == [
            1,
            -0.5,
            0.25,
        ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"1,5\n2,5\n", "decimal comma"),
        (b"beta\n1,5\n", "decimal comma"),
        (b"1\n0,5\n", "decimal comma"),
        (b'"1,5"\n"2,5"\n', "decimal comma"),
        (b"1,5;2,5", "decimal comma"),
        (b"1,5 2,5", "decimal comma"),
        (b"1.5,2\n3,4.5", "one row or one column"),
        (b"nan\n1\n", "finite"),
        (b"1.O\n1\n", "line 1 has '1.O'"),
        (b"1\nn/a\n2", "line 2"),
        (b"1.0,,2", "line 1"),
        (b"beta\nabout 1\n2", "line 2"),
        (b'beta\n""\n2', "line 2"),
        (b"a,b\n#DIV/0!,2", "line 2"),
        (b"a,b,c\n,1.0,2", "an empty value"),
        (b"beta\n", "no numbers"),
        ("1\n2".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_beta_files(text, cause):
    result = run("boolean --beta-file - --n 5", text)
    assert result.exit_code == 2 and "--beta-file" in result.stderr and cause in result.stderr


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("boolean --beta 1,nan --n 5", "--beta"),
        ("boolean --beta 1 -inf --n 5", "--beta"),
        ("boolean --beta '' --n 5", "--beta"),
        ("boolean --beta 1,,2 --n 5", "--beta"),
        ("boolean --beta 1,5 2,5 --n 5", "--beta"),
        ("boolean --beta 1 --beta 2 --n 5", "--beta"),
        ("boolean --beta --n 5", "--beta"),
        ("boolean --n 5", "--beta"),
        ("boolean --beta 1 --profile power:1 --d 3 --n 5", "--profile"),
        ("boolean --profile power:1 --d 1e12 --n 5", "--d"),
        ("boolean --profile sparse:9 --d 3 --n 5", "--profile"),
        ("boolean --beta 1 --d 3 --n 5", "--d"),
        ("boolean --beta 1,2,3 --pi 0.1,0.2 --n 5", "--pi"),
        ("boolean --beta 1 --pi 1.5 --n 5", "--pi"),
        ("boolean --beta 1 --n 5 --sigma2 -1", "--sigma2"),
        ("boolean --beta 1 --n 5 --sigma2 inf", "--sigma2"),
        ("boolean --beta 1", "--n"),
        ("boolean --beta 1 --n 0", "--n"),
        ("boolean --beta 1 --n 2.5", "--n"),
        ("boolean --beta 1 --n 1,000", "--n"),
        ("boolean --beta 1 --n 1e19", "--n"),
        ("boolean --beta 1 --n 1:1e9:1e9", "--n"),
        ("boolean --beta 1 --n 5 --json --csv", "--csv"),
        ("boolean --beta 1 --n 5 --no-bracket --empty-leaf zero", "--empty-leaf"),
        ("boolean --beta 1 --n 5,6 --tree-out t.json", "--tree-out"),
        ("boolean --beta 1 --n 5 --plot risk.bmp", "--plot"),
        ("boolean --beta 1 --target-risk 0", "--target-risk"),
        ("boolean --beta 0 --target-risk 5%", "--target-risk"),
        ("boolean --beta-file missing.csv --n 5", "--beta-file"),
        ("linear --beta 1 --marginal nosuch --n 5", "--marginal"),
        ("linear --beta 1 --marginal poisson:2 --n 5", "--marginal"),
        ("linear --beta 1 --marginal gamma --n 5", "--marginal"),
        ("additive --beta 1 --q-min -1 --n 5", "--q-min"),
        ("additive --beta 1 --volume 0 --n 5", "--volume"),
        ("additive --beta 1 --q-min 3 --volume 0.5 --n 5", "--q-min"),
        ("additive --beta 1 --target-risk 0.1", "--target-risk"),
        ("additive --beta 1 --model m.toml --n 5", "--model"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_option(command, option):
    result = run(command)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert option in result.stderr


def test_a_failed_solve_exits_1(monkeypatch):
    monkeypatch.setattr(convex, "minimise_tradeoff", lambda *_: [])
    result = run("boolean --beta 1 --n 5 --method cvxpy")
    assert result.exit_code == 1 and "not solved" in result.stderr


def test_the_saved_tree_has_the_printed_risk(tmp_path):
    found = answer(f"linear --beta 2,1 --n 500 --json --tree-out {tmp_path / 't.json'}")["results"][
        0
    ]["brackets"]
    risk = rd.tree_risk(rd.LinearModel([2, 1]), rd.Tree.load(tmp_path / "t.json"), n=500)
    assert (risk.total, risk.leaves) == (found["ancestor"]["upper"], found["ancestor"]["leaves"])


def test_a_model_files_noise_and_warnings_are_used(tmp_path):
    rd.save_model(
        rd.AdditiveModel([rd.Component(2.0)], sigma2=0.3, warnings=["Features depend."]),
        tmp_path / "m.toml",
    )
    result = run(f"additive --model {tmp_path / 'm.toml'} --n 50 --json")
    document = json.loads(result.stdout)
    assert "Features depend." in result.stderr and document["warnings"] == ["Features depend."]
    assert (
        document["results"][0]["sigma2"] == 0.3 and "lemma_4_1" in document["results"][0]["bounds"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "--version",
        "boolean --help",
        "linear --beta 1 --n 5 --method kkt",
        "boolean --beta 1,0.5 --pi 0.2 --n 90 --method kkt",
    ],
)
def test_cvxpy_and_the_extras_stay_unloaded(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rdbounds", *arguments.split()],
        capture_output=True,
        text=True,
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "rdbounds.cli.main" in loaded
    assert not loaded & {"cvxpy", "pandas", "sklearn", "matplotlib"}


def test_a_leaf_budget_needs_no_sample_size(tmp_path):
    document = answer(f"linear --beta 1,1 --leaves 16 --json --tree-out {tmp_path / 'tree.json'}")
    assert document["results"] == [] and document["rdbounds_version"] == rd.__version__
    assert [document["leaf_budget"][key] for key in ("leaves", "lower", "upper")] == pytest.approx(
        [16, 1 / 96, 1 / 96], rel=1e-4
    )
    assert rd.Tree.load(tmp_path / "tree.json").n_leaves == 16


def test_min_leaf_reaches_the_bracket_and_is_stated():
    command = "boolean --beta 1 --pi 0.009 --sigma2 0.01 --n 100"
    every, usual = (
        answer(f"{command} --min-leaf {m} --json")["results"][0]["brackets"] for m in (0, 1)
    )
    assert (
        list(every) == ["ancestor"] and every["ancestor"]["upper"] < usual["ancestor"]["lower"] / 2
    )
    assert "at least 5 samples" in " ".join(run(f"{command} --min-leaf 5").stdout.split())
    refused = run("linear --beta 1 --marginal norm --n 100 --min-leaf 0")
    assert refused.exit_code == 2 and "--min-leaf" in refused.stderr


def test_a_target_is_shown_as_excess_risk_and_as_test_mse():
    assert (
        "excess risk of 0.05 (10% of Var f), a test MSE of 0.35"
        in run("boolean --beta 1,1 --sigma2 .3 --target-risk .05").stdout
    )


@pytest.mark.parametrize("command", ["boolean", "linear"])
@pytest.mark.parametrize("flag", ["--tree-out", "--plot"])
def test_no_output_overwrites_the_correlation_file(command, flag, tmp_path):
    matrix = tmp_path / "matrix.svg"
    matrix.write_text("1,0.5\n0.5,1\n")
    result = run(f"{command} --beta 1,1 --n 50 --correlation {matrix} {flag} {matrix}")
    assert (
        result.exit_code == 2
        and "--correlation" in result.stderr
        and matrix.read_text() == "1,0.5\n0.5,1\n"
    )


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run(f"boolean --beta 1 --n 5 --plot {tmp_path / 'a.png'}")
    assert result.exit_code == 2 and '".[plot]"' in result.stderr


@pytest.mark.parametrize("command", sorted(cli.commands))
def test_ctrl_c_exits_130(command, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(cli.commands[command], "parse_args", lambda context, arguments: [])
    monkeypatch.setattr(cli.commands[command], "invoke", interrupt)
    assert CliRunner().invoke(cli, [command]).exit_code == 130


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch):
    def open_outside_the_folder(path, *arguments, **settings):
        # Permissions do not stop root, who may be running the tests.
        if os.fspath(path).startswith(str(tmp_path / "locked")):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, *arguments, **settings)

    real_open = os.open
    (tmp_path / "locked").mkdir()
    (tmp_path / "empty.csv").touch()
    monkeypatch.setattr(os, "open", open_outside_the_folder)
    output = str(tmp_path / "locked" / "tree.json")
    arguments = ["fit", str(tmp_path / "empty.csv"), "--target", "y", "--tree-out", output]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 2
    assert f"--tree-out must be in a folder that can be written to; got {output!r}" in result.stderr


def test_whole_numbers_one_at_a_time_and_in_lists():
    assert (
        COUNTS.convert("4,8,16", None, None) == COUNTS.convert("4:16:3", None, None) == [4, 8, 16]
    )
    assert COUNT.convert("1e3", None, None) == 1000
    with pytest.raises(ValueError, match="takes one whole number, not a list; got '4,8,16'"):
        COUNT.convert("4,8,16", None, None)
    with pytest.raises(ValueError, match="must be a whole number; got 'many'"):
        COUNT.convert("many", None, None)
