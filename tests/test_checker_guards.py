"""What `verify` states, what it refuses to read, and the limit on its work."""

import copy
import json
import math
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from flint import ctx

import rdbounds as rd
from rdbounds.checker import fibres, work
from rdbounds.checker.fields import Unreadable
from rdbounds.checker.verdict import check

ROOT = Path(__file__).parents[1]
SAMPLES = sorted((ROOT / "tests" / "data").glob("certificate_v1_*.json"))
SPECIFICATION = (ROOT / "docs" / "reference" / "certificate.md").read_text(encoding="utf-8")
WORKED = json.loads(re.search(r"```json\n(.*?)```", SPECIFICATION, re.DOTALL)[1])
NO_PROOF = {"method": "none"}
ONE_LEAF = {"feature": [], "cut": [], "left": [], "right": [], "relative": []}
UNIFORM = {"edges": [0, 1], "probabilities": [1]}


def checked(file):
    return check(json.dumps(file).encode())


def words(verdict):
    return " ".join(verdict.statement.split())


def file_of(features, proof=NO_PROOF, tree=ONE_LEAF, **question):
    """A file that claims nothing. Without a question it is about any number of leaves."""
    file = {key: WORKED[key] for key in ("format", "format_version", "published", "reported")}
    file |= {"lower": 0, "upper": 1e300, "proof": proof, "tree": tree}
    file["model"] = {"intercept": 0, "features": features}
    if question:
        return file | {"sigma2": 0, "empty_leaf": "cell_mean", "min_leaf": 1} | question
    return file | {"leaves": 10**18}


def bits(probabilities=(0.5, 0.5), count=1, levels=(0, 1)):
    shape = {"levels": levels, "probabilities": probabilities, "effects": [0, 1], "ordered": True}
    return shape | {"factors": [1] * count}


def lines(count):
    return {"marginal": UNIFORM, "polynomial": [0, 1], "factors": [1] * count}


def local_price(cuts, classes=()):
    numbers = {"price": 1e-3, "step": 1e-4, "weight": 0, "weight_step": 0, "rate": 1e-3, "bend": 1}
    return {"method": "local_price", "classes": classes, "cuts": cuts} | numbers


def test_the_worked_file_of_the_specification_proves_a_quarter():
    verdict = checked(WORKED)
    assert verdict.holds
    assert (verdict.lower, verdict.upper) == pytest.approx((0.25, 0.25), rel=1e-12)


def test_the_statement_names_the_slack_that_the_tree_uses():
    stump = ONE_LEAF | {"feature": [0], "cut": [0], "left": [-1], "right": [-1]}
    within = checked(file_of([bits([0.90000000000005, 0.09999999999995])], tree=stump, n=10))
    assert within.holds
    assert "at least 1 of the samples, less a slack of 1e-12 times that number" in words(within)
    beyond = checked(file_of([bits([0.9000000000002, 0.0999999999998])], tree=stump, n=10))
    assert "too few samples" in beyond.failures[0]
    assert "at most infinity, as no ceiling is proved" in words(beyond)


def test_the_statement_names_the_division_by_the_sum():
    verdict = checked(file_of([bits([0.1000000005, 0.9])]))
    chance = Fraction(0.9) / (Fraction(0.1000000005) + Fraction(0.9))
    assert verdict.upper == pytest.approx(float(chance * (1 - chance)), rel=1e-14)
    assert "divided by their exact sum" in words(verdict)
    assert "at least 0, as the file has no proof of a higher floor" in words(verdict)


@pytest.mark.parametrize(
    "levels",
    [["a", "a"], [1, 1.0], [0.0, -0.0], [True, 1], ["a", math.nan], [0, math.inf], [0, None]]
    + [[0, [1]], [0, {"hidden": 1}]],
    ids=str,
)
def test_labels_must_be_distinct_text_or_numbers(levels):
    with pytest.raises(Unreadable, match=r"features\[0\]\.levels must be"):
        checked(file_of([bits(levels=levels)]))


def test_labels_that_only_look_alike_are_told_apart():
    assert "levels [1, '1']" in words(checked(file_of([bits(levels=[1, "1"])])))
    assert checked(file_of([bits(levels=[10**18, 10**18 + 1])])).holds


def objects_in(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for item in node:
            yield from objects_in(item)


def sample_files():
    files = {path.stem: json.loads(path.read_text()) for path in SAMPLES}
    slope_bound = {"theorem": "theorem_c_1", "value": 0, "log_multiplier": 0}
    slope_bound |= {"slopes": [1], "volume": 1}
    return files | {"none": file_of([lines(1)], n=10, sigma2=1) | {"published": [slope_bound]}}


@pytest.mark.parametrize("name", sample_files())
def test_an_unknown_key_is_refused_in_every_object(name):
    file = copy.deepcopy(sample_files()[name])
    for holder in list(objects_in(file)):
        holder["other"] = 1
        with pytest.raises(Unreadable, match="'other' must be left out"):
            checked(file)
        del holder["other"]


@pytest.mark.parametrize("depth", [50, 900, 990, 5000])
def test_deeply_nested_values_are_refused(depth):
    text = json.dumps(file_of([bits(levels=[0, "deep"])]))
    with pytest.raises(Unreadable):
        check(text.replace('"deep"', "[" * depth + "]" * depth).encode())


def test_a_verdict_survives_pickling():
    verdict = rd.verify(SAMPLES[0])
    restored = pickle.loads(pickle.dumps(verdict))
    assert restored == verdict
    assert repr(restored).startswith("The certificate holds.")


def test_checks_in_threads_agree_and_restore_the_precision():
    paths = [path for path in SAMPLES if "local_price" not in path.name] * 8
    expected = [rd.verify(path) for path in paths]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ctx.workprec(20), ThreadPoolExecutor(4) as pool:
            assert list(pool.map(rd.verify, paths)) == expected
            assert ctx.prec == 20
    finally:
        sys.setswitchinterval(interval)


def test_an_interrupt_passes_through_and_restores_the_precision():
    def interrupt(steps, label):
        raise KeyboardInterrupt

    before = ctx.prec
    with pytest.raises(KeyboardInterrupt):
        check(SAMPLES[0].read_bytes(), interrupt)
    assert ctx.prec == before


def test_a_table_among_edges_of_every_size_is_checked_in_little_work(monkeypatch):
    """φ(x) = x here, so the variance is that of the histogram."""
    monkeypatch.setattr(work, "UNITS", 500_000)
    rng = np.random.default_rng(0)
    edges = np.sort(10 ** rng.uniform(-300, 0, 1001))
    knots = [0, *np.sort(10 ** rng.uniform(-300, 0, 1000)).tolist(), 1]
    marginal = {"edges": edges.tolist(), "probabilities": [0.001] * 1000}
    feature = {"marginal": marginal, "table": {"x": knots, "y": knots}, "factors": [1]}
    variance = np.var((edges[1:] + edges[:-1]) / 2) + np.mean(np.diff(edges) ** 2) / 12
    assert checked(file_of([feature])).upper == pytest.approx(variance, rel=1e-12)


def costly_files():
    """Short files whose checks would each be long."""
    later = [*range(1, 40), -1]
    unlike_cells = {"feature": list(range(40)), "left": later, "right": later, "relative": []}
    unlike_cells["cut"] = np.random.default_rng(0).uniform(0.1, 0.9, 40).tolist()
    many_cells = {"method": "priced_leaves", "charge": 1, "axes": [{"members": list(range(900))}]}
    wide_scores = [{"members": list(range(400)), "cuts": [0], "scores": [0, 100], "clip": 0}]
    many_lines = [lines(1) | {"polynomial": [0, slope]} for slope in range(1, 100)]
    return {
        "unlike cells at shared splits": file_of([lines(40)], tree=unlike_cells),
        "many cells": file_of([bits(count=900)], many_cells),
        "many sums of scores": file_of([bits(count=400)], local_price([[0]], wide_scores)),
        "many shapes": file_of(many_lines, local_price([[]] * len(many_lines))),
    }


@pytest.mark.parametrize("name", costly_files())
def test_an_end_that_is_too_much_work_is_not_proved(name, monkeypatch):
    monkeypatch.setattr(work, "UNITS", 100_000)
    (failure,) = checked(costly_files()[name]).failures
    assert work.TOO_MUCH in failure


def test_more_effort_checks_a_file_that_was_too_much_work(monkeypatch):
    stored = Path(__file__).parent / "data" / "certificate_v1_exhaustive.json"
    monkeypatch.setattr(work, "UNITS", 1000)
    assert work.TOO_MUCH in rd.verify(stored).failures[-1]
    assert rd.verify(stored, effort=1000).holds


def test_a_model_that_is_too_much_work_is_refused(monkeypatch):
    monkeypatch.setattr(work, "UNITS", 10_000)
    with pytest.raises(Unreadable, match=work.TOO_MUCH):
        checked(file_of([lines(1) | {"factors": list(range(1000))}]))


def test_long_paths_are_refused_before_they_start(monkeypatch):
    monkeypatch.setattr(fibres, "_price_pairs", lambda *given: pytest.fail("the paths began"))
    cuts = np.linspace(0, 1, 1001)[1:-1].tolist()
    scored = {"members": [0, 1, 2], "cuts": cuts, "scores": list(range(1000)), "clip": 0}
    (failure,) = checked(file_of([lines(3)], local_price([[]], [scored]))).failures
    assert work.TOO_MUCH in failure


@pytest.mark.slow
@pytest.mark.parametrize(("units", "method"), [(500_000, "local_price"), (60_000, "none")])
def test_a_weaker_proof_is_written_if_the_best_is_too_much_work(
    units, method, tmp_path, monkeypatch
):
    bracket = rd.bracket(rd.BooleanModel(np.linspace(1, 2, 8), 0.3), n=1000, sigma2=1)
    assert bracket.lower_method == "exhaustive"
    monkeypatch.setattr(work, "UNITS", units)
    floor = bracket.save_certificate(tmp_path / "proof.json")
    verdict = rd.verify(tmp_path / "proof.json")
    assert verdict.holds and verdict.lower_method == method
    assert floor < bracket.lower
    assert method == "none" or floor > 0.5 * bracket.lower
