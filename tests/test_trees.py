"""The tree type and its file."""

import json
from pathlib import Path

import numpy as np
import pytest

import rdbounds as rd

STORED = Path(__file__).parent / "data" / "tree_v1.json"


def test_a_version_1_file_opens_whole(tmp_path):
    tree = rd.Tree.load(STORED)
    rows = [
        [1, 0, "north"],
        [1.1, 0, "north"],
        [5, 0, "north"],
        [9, 0, 1],
        [0, -2, "east"],
        [0, 0, "west"],
    ]
    assert tree.apply(rows).tolist() == [0, 1, 2, 3, 4, 5]
    assert (tree.n_leaves, tree.depth, tree.features) == (6, 3, (0, 1, 2))
    assert tree.rules(2).splitlines() == [
        "site in {'north'}",
        "|   dose <= 4: 2 leaves",
        "|   dose > 4: 2 leaves",
        "site in {'east', 'west'}",
        "|   x2 <= -1.5: leaf 4",
        "|   x2 > -1.5: leaf 5",
    ]
    tree.save(tmp_path / "again.json")
    saved = json.loads((tmp_path / "again.json").read_text())
    assert saved == json.loads(STORED.read_text()) | {"format_version": 4}


def test_a_billion_leaves_stay_small(tmp_path):
    model = rd.LinearModel(np.ones(10))
    found = rd.bracket(model, n=10**12, sigma2=0.01)
    found.tree.save(tmp_path / "tree.json")
    tree = rd.Tree.load(tmp_path / "tree.json")
    assert tree.n_leaves > 10**9 and (tmp_path / "tree.json").stat().st_size < 10_000
    assert (
        rd.tree_risk(model, tree, n=10**12, sigma2=0.01).total == found.upper < 1.02 * found.lower
    )
    leaves = tree.apply(np.vstack([np.zeros(10), model.sample(1000, 0), np.ones(10)]))
    assert (leaves[0], leaves[-1], len(set(leaves))) == (0, tree.n_leaves - 1, 1002)


def test_unordered_levels_are_grouped_by_effect():
    effects = {"a": 0.0, "b": 5.0, "c": 0.0, "d": 5.0}
    free, fixed = (
        rd.AdditiveModel([rd.Component(effects, rd.Levels(list(effects), ordered=o))])
        for o in (False, True)
    )
    tree = rd.bracket(free, n=1000).tree
    assert tree.apply([["a"], ["b"], ["c"], ["d"]]).tolist() == [0, 1, 0, 1]
    assert rd.bracket(fixed, n=1000).tree.n_leaves == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 5', "format_version is 5"),
        ('"rdbounds-tree"', '"other"', "format must be"),
        ('"span"', '"spam"', "unknown key 'spam'"),
        ("[1, 2, -1, -1]", "[1, 0, -1, -1]", "left must be -1 or a later split"),
        ("[3, 2, -1, -1]", "[2, 2, -1, -1]", "nothing leads to split 3"),
        ("[2, 0, 0, 1]", "[2, 0, 0, 7]", "feature must lie in"),
        ("0.25", "NaN", "finite"),
        ("0.25", "1.25", "strictly between"),
        ("[2, 0, 1]}", "[2, 0, 0]}", "ranks must number"),
        ("}}", "", "not valid JSON"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "tree.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        rd.Tree.load(tmp_path / "tree.json")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2]], "one column per feature"),
        ([[np.nan, 0, "east"]], "NaN"),
        ([[0, 0, "up"]], "'up'"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        rd.Tree.load(STORED).apply(rows)
