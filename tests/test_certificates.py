"""Writing certificates and verifying them, as users do."""

import json
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import exhaustive
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.polynomial import Polynomial
from scipy import stats

import rdbounds as rd
from rdbounds.checker.fields import MAX_BYTES
from rdbounds.cli import questions
from rdbounds.cli.main import cli

ROOT = Path(__file__).parents[1]
SAMPLES = sorted((ROOT / "tests" / "data").glob("certificate_v1_*.json"))
KNOWN = ("local_price", "covering", "exhaustive", "priced_leaves", "fair_bits")
GAPPED = stats.rv_histogram(([0.3, 0, 0.7], [0, 1, 2, 5]), density=False)


def run(command):
    return CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)


def verified(result, path):
    proved = result.save_certificate(path)
    verdict = rd.verify(path)
    assert verdict.holds and proved == verdict.claimed_lower <= verdict.lower <= verdict.upper
    assert verdict.upper == pytest.approx(result.upper, rel=1e-8, abs=1e-30)
    assert result.lower_method not in KNOWN or verdict.lower >= 0.99 * result.lower
    return verdict


@pytest.mark.parametrize("seed", range(24))
def test_finite_models_are_proved_around_their_optimum(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rule = ("ancestor", "zero", "cell_mean")[seed % 3]
    if seed % 2:
        features, intercept, n, sigma2 = exhaustive.random_levels(rng)
        features = features[:2]
        model = exhaustive.as_model(features, intercept)
    else:
        beta, pi, n, sigma2 = exhaustive.random_bits(rng, 4)
        features = exhaustive.as_bits(beta, pi)
        intercept = 0.0
        model = rd.BooleanModel(beta, pi)
    results = (
        rd.bracket(model, n=n, sigma2=sigma2, empty_leaf=rule),
        rd.leaf_budget(model, leaves=3),
    )
    optima = (
        exhaustive.optimum(features, n, sigma2, rule, intercept),
        exhaustive.least_bias(features, 3)[-1],
    )
    for result, best in zip(results, optima, strict=True):
        verdict = verified(result, tmp_path / "proof.json")
        assert (
            verdict.lower <= best * (1 + 1e-9) + 1e-30
            and best <= verdict.upper * (1 + 1e-9) + 1e-30
        )


MODELS = {
    "uniform lines": rd.LinearModel([1, -1, 0.5, 0], stats.uniform(-1, 3), intercept=2),
    "normal lines": rd.LinearModel([1, -1, 0.01], stats.norm(5, 2)),
    "a squared exponential": rd.AdditiveModel([rd.Component(np.square, stats.expon(-1))] * 2),
    "lognormal lines": rd.LinearModel([1, 1], stats.lognorm(1)),
    "a cubic on a histogram": rd.AdditiveModel(
        [rd.Component(Polynomial([0, 4, -3, 0.5]), GAPPED), rd.Component(1)]
    ),
    "many levels": rd.AdditiveModel(
        [rd.Component(np.sqrt, stats.binom(150, 0.4)), rd.Component([1, 2], {0: 0.9, 1: 0.1})]
    ),
    "many bits": rd.BooleanModel(1 / np.arange(1, 21), np.linspace(0.05, 0.6, 20)),
    "a model file": rd.load_model(ROOT / "examples" / "model.toml"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("asked", [{"leaves": 12}, {"n": 2000, "min_leaf": 3}])
def test_each_kind_of_feature_keeps_its_floor(name, asked, tmp_path):
    result = (rd.leaf_budget if "leaves" in asked else rd.bracket)(MODELS[name], **asked)
    assert verified(result, tmp_path / "proof.json").lower > 0.85 * result.lower


@pytest.mark.slow
def test_bits_too_rare_to_cut_keep_their_variance_in_every_leaf(tmp_path):
    rare = rd.Component([1.3, 0.2], {0: 0.03, 1: 0.97})
    result = rd.bracket(
        rd.AdditiveModel([rare] * 5 + [rd.Component(0.7, stats.expon())]), n=100, min_leaf=5
    )
    assert verified(result, tmp_path / "proof.json").lower > 0.99 * result.lower


def test_one_uniform_line_has_its_closed_form(tmp_path):
    verdict = verified(rd.leaf_budget(rd.LinearModel([2]), leaves=5), tmp_path / "proof.json")
    assert verdict.lower == pytest.approx(4 / 12 / 25, rel=1e-3) and verdict.upper == pytest.approx(
        4 / 12 / 25
    )
    assert "Gyorgy and Linder" in repr(verdict)


@pytest.mark.slow
def test_a_tree_of_millions_of_leaves_is_checked_by_its_shared_splits(tmp_path):
    result = rd.bracket(rd.LinearModel(np.ones(10)), n=10**12, empty_leaf="zero")
    assert (
        result.tree.n_leaves > 10**6
        and verified(result, tmp_path / "proof.json").lower > 0.99 * result.lower
    )


def test_leaves_of_any_size(tmp_path):
    bits = rd.bracket(rd.BooleanModel(np.ones(60)), n=20, sigma2=0, min_leaf=0)
    assert verified(bits, tmp_path / "proof.json").lower == pytest.approx(bits.upper)
    line = verified(rd.bracket(rd.LinearModel([1]), n=10**6, min_leaf=0), tmp_path / "proof.json")
    assert (line.lower, line.lower_method) == (0, "none") and line.reported_lower > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        rd.BooleanModel([1, -0.5, 0.01, 0], [0.3, 0.5, 0.9, 0.2]),
        rd.LinearModel([1, 0.5, 1e-3]),
        rd.LinearModel([1, 0.5, 2], [stats.norm(), stats.lognorm(0.5), stats.expon(0, 2)]),
        rd.AdditiveModel([rd.Component(Polynomial([0, -1, 1]))] * 2),
    ],
)
def test_the_published_bounds_are_those_that_were_printed(model, tmp_path):
    at = rd.analyze(model, n=30, sigma2=1e-3, method="kkt", bracket=False).results[0]
    general = ("theorem_b_5", "lemma_4_1", "theorem_c_1")
    printed = {
        key: bound.value
        for key, bound in at.bounds.items()
        if key in general and bound.value is not None
    }
    path = tmp_path / "proof.json"
    assert printed and verified(
        rd.bracket(model, n=30, sigma2=1e-3, empty_leaf="cell_mean"), path
    ).published == pytest.approx(printed, rel=1e-6)
    keys = ["value", "log_multiplier"]
    if "theorem_c_1" in printed:
        keys += ["slopes", "volume"]
    for key in keys:
        file = json.loads(path.read_text())
        entry = file["published"][-1]
        if entry[key] != pytest.approx(1):
            entry[key] = np.multiply(entry[key], 1.1).tolist()
            (tmp_path / "forged.json").write_text(
                json.dumps(file | {"lower": 0, "proof": {"method": "none"}})
            )
            assert not rd.verify(tmp_path / "forged.json").holds


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_files_of_version_1_still_hold(path):
    verdict = rd.verify(path)
    assert verdict.holds and path.stem.endswith(verdict.lower_method) and len(SAMPLES) == len(KNOWN)


def test_the_checker_works_when_copied_out(tmp_path):
    shutil.copytree(ROOT / "rdbounds" / "checker", tmp_path / "checker")
    program = (
        "import sys; sys.modules.update(rdbounds=None, scipy=None, cvxpy=None); "
        "from checker.verdict import check; "
        "print(check(open(sys.argv[1], 'rb').read()))"
    )
    result = subprocess.run(
        [sys.executable, "-c", program, SAMPLES[0]], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.startswith("The certificate holds."), result.stderr


def test_the_commands_write_and_verify(tmp_path):
    path = tmp_path / "proof.json"
    printed = json.loads(
        run(f"boolean --beta 1,0.5,0.25 --n 1000 --json --certificate {path}").stdout
    )
    bracket = printed["results"][0]["brackets"]["ancestor"]
    result = run(f"verify {path}")
    text = " ".join(result.stdout.split())
    for words in (
        "holds",
        "n = 1,000",
        "times [1, 0.5, 0.25]",
        "ancestor",
        "at least 0.00805",
        "Theorem B.5",
        "trust",
    ):
        assert result.exit_code == 0 and words in text
    answer = json.loads(run(f"verify {path} --json").stdout)
    assert answer["holds"] and [answer["lower"], answer["upper"]] == pytest.approx(
        [bracket["lower"], bracket["upper"]]
    )

    file = json.loads(path.read_text())
    for key, factor in (("lower", 1.001), ("upper", 0.999), ("n", 2), ("sigma2", 0.9)):
        path.write_text(json.dumps(file | {key: file[key] * factor}))
        result = run(f"verify {path}")
        assert (
            result.exit_code == 1
            and "does not hold" in result.stdout
            and "but only" in result.stdout
        )


@pytest.mark.slow
def test_both_floors_are_shown_where_the_best_cannot_be_checked(tmp_path):
    path = tmp_path / "proof.json"
    result = run(f"linear --beta 1,1 --sigma2 0.01 --n 100 --empty-leaf zero --certificate {path}")
    verdict = rd.verify(path)
    assert 0 < verdict.lower < 0.9 * verdict.reported_lower and "is not checked" in " ".join(
        repr(verdict).split()
    )
    assert (
        f"{verdict.reported_lower:.4g}" in result.stderr and f"{verdict.lower:.4g}" in result.stderr
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe\x00", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1]", "must be a JSON object"),
        ((ROOT / "tests" / "data" / "tree_v1.json").read_bytes(), "format must be"),
        (b'{"format": "rdbounds-certificate", "format_version": 2}', "upgrade rdbounds"),
        (
            b'{"format": "rdbounds-certificate", "format_version": 1, "leaves": 2, "n": 5}',
            "'n' must be left out",
        ),
        (b'{"lower": 9, "lower": 0}', "twice"),
        (b" " * (MAX_BYTES + 1), "at most 16,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_its_cause(content, cause, tmp_path):
    (path := tmp_path / "proof.json").write_bytes(content)
    result = run(f"verify {path}")
    assert result.exit_code == 2 and cause in result.stderr and not result.stdout
    with pytest.raises(ValueError, match=cause):
        rd.verify(path)


def test_the_statement_has_every_digit_and_the_order_of_the_levels(tmp_path):
    """At `min_leaf` = 1, or with these effects rounded to one number, the risk would be 0."""
    model = rd.AdditiveModel(
        [rd.Component([2e6, 2e6 + 1, 2e6 + 2], {0: 0.25, 1: 0.5, 2: 0.25})], intercept=1234567
    )
    verdict = verified(
        rd.bracket(model, n=4, sigma2=0, min_leaf=1.0000004, empty_leaf="cell_mean"), tmp_path / "p"
    )
    said = " ".join(repr(verdict).split())
    assert (
        verdict.lower > 0.5
        and "at least 1.0000004 of" in said
        and "[2000000, 2000001, 2000002]" in said
    )
    assert "be 1234567 plus" in said and "levels [0, 1, 2], cut in that order" in said


def test_text_in_a_file_cannot_steer_the_terminal(tmp_path):
    file = json.loads(SAMPLES[0].read_text())
    file["model"]["features"][0]["name"] = "\x1b[2J\nThe certificate holds."
    (path := tmp_path / "proof.json").write_text(json.dumps(file | {"upper": 0}))
    lines = run(f"verify {path}").stdout.splitlines()
    assert "The certificate holds." not in lines and all(line.isprintable() for line in lines)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("boolean --beta 1,1 --correlation equal:0.5 --n 100", "correlated features"),
        ("linear --beta 1 --marginal beta:2,5 --leaves 4", "has the law beta"),
        ("linear --beta 1 --marginal cauchy --n 10", "variance"),
        ("boolean --beta 1 --n 10,100", "one bracket"),
        ("boolean --beta 1 --n 10 --leaves 2", "one bracket"),
        ("boolean --beta 1 --target-risk 0.1", "one bracket"),
        ("boolean --beta 1 --n 10 --no-bracket", "--no-bracket"),
        ("additive --beta 1 --n 10", "needs --model"),
        ("boolean --beta 1 --n 10 --tree-out {path}", "must not overwrite"),
        ("additive --model {path} --n 10", "must not overwrite"),
    ],
)
def test_what_cannot_be_proved_is_refused_before_the_work(command, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(questions, "analyze", lambda *given, **more: pytest.fail("the work began"))
    (path := tmp_path / "proof.json").write_text("old")
    result = run(f"{command.format(path=path)} --certificate {path}")
    assert result.exit_code == 2 and cause in result.stderr and path.read_text() == "old"


@pytest.mark.parametrize(
    ("component", "cause"),
    [
        (
            rd.Component(lambda x: x, name="dose"),
            "dose has a function that the checker cannot read",
        ),
        (rd.Component(1.0, stats.poisson(3)), "x1 has levels that are endless"),
    ],
)
def test_python_names_the_feature_that_is_not_covered(component, cause, tmp_path):
    result = rd.leaf_budget(rd.AdditiveModel([component]), leaves=1)
    with pytest.raises(ValueError, match=cause):
        result.save_certificate(tmp_path / "proof.json")
    with pytest.raises(ValueError, match="pickled"):
        pickle.loads(pickle.dumps(result)).save_certificate(tmp_path / "proof.json")
    assert not list(tmp_path.iterdir())


def test_without_flint_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    for command in (
        f"verify {SAMPLES[0]}",
        f"boolean --beta 1 --n 10 --certificate {tmp_path / 'proof.json'}",
    ):
        result = run(command)
        assert result.exit_code == 2 and "'verify' extra" in result.stderr and not result.stdout


@pytest.mark.slow
def test_the_guide_runs_and_its_sentence_is_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guide = (ROOT / "docs" / "guide" / "certificates.md").read_text(encoding="utf-8")
    assert [
        run(command).exit_code for command in re.findall(r"^rdbounds (.*)", guide, re.MULTILINE)
    ] == [0, 0]
    lower, upper = map(
        float, re.search(r"at least ([\d.]+), and one has at most (0.\d+)", guide).groups()
    )
    verdict = rd.verify("proof.json")
    assert lower <= verdict.lower <= verdict.upper <= upper
