"""The picture of a tree and of its score: no text covers another, and every letter can be read."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rdbounds as rd
from rdbounds.cli.pictures import write_plot
from rdbounds.features import Coding
from rdbounds.report.figure import new_figure
from rdbounds.report.outline import outline
from rdbounds.report.tree_plot import draw_tree

LEVELS = tuple(f"South_and_West_of_the_river_{k:02}" for k in range(28))
#: DejaVu Sans lacks this letter, and the STIX fonts that come with matplotlib have it.
SCRIPT_G = "\N{SCRIPT SMALL G}"


@pytest.fixture
def tree():
    """Of 28 levels 20 go left, and of those 9 go left again."""
    return rd.Tree(
        [0, 0, 1],
        [0, 0, 0.5],
        [1, -1, -1],
        [2, -1, -1],
        n_features=2,
        names={0: "area", 1: "$size$"},
        codings={0: Coding(LEVELS, tuple(range(28)))},
        subsets={0: range(20), 1: range(9)},
        values=[1, 2, 3, 4],
        evidence=([9, 9, 9, 9], [1, 2, 3, 4], [0, 1, 2, 3], [2, 3, 4, 5]),
    )


def named(name):
    return rd.Tree([0], [0.5], [-1], [-1], n_features=1, names={0: name}, values=[3, 8])


def test_the_shorter_set_is_written_and_the_rest_are_other_levels(tree):
    entries = outline(tree, None)
    assert [list(entry.leaves) for entry in entries] == [[2, 3], [2], [3], [0, 1], [0], [1]]
    assert [level for level in LEVELS if level in entries[0].rule] == list(LEVELS[20:])
    assert [level for level in LEVELS if level in entries[4].rule] == list(LEVELS[:9])
    assert entries[3].rule == entries[5].rule == "area in other levels"


@pytest.mark.slow
@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize(
    "new_axes",
    [
        lambda: new_figure().add_subplot(),
        lambda: Figure().add_subplot(),
        lambda: Figure((12, 4), layout="constrained").subplots(1, 2)[1],
    ],
)
def test_no_text_is_cut_off_or_covers_another(tree, new_axes, scored):
    rows = pd.DataFrame({"area": LEVELS * 4, "$size$": 0, "y": np.arange(112) % 2 + 9})
    result = rd.score(tree, rows, target="y") if scored else None
    ax = draw_tree(tree, None, new_axes(), result)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in [*ax.texts, ax.xaxis.label, ax.get_legend()]]
    assert len(boxes) == 13
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.filterwarnings("error")
def test_an_installed_font_supplies_a_letter():
    ax = rd.plot_tree(named(SCRIPT_G), ax=new_figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert ax.texts[0].get_text() == f"{SCRIPT_G} <= 0.5"


def test_a_letter_that_no_font_has_is_reported_once(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("rdbounds.report.fonts._installed_fonts", list)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ax = rd.plot_tree(named("地区"), ax=new_figure().add_subplot())
        ax.figure.draw_without_rendering()
    assert len(caught) == 1
    assert ax.texts[0].get_text() == r"\u5730\u533a <= 0.5"
    write_plot(tmp_path / "tree.svg", lambda axes: draw_tree(named("地区"), None, axes))
    said = capsys.readouterr().err
    assert said.startswith("Warning: No installed font has the letters")
    assert said.count("Warning") == 1


def test_the_shorter_side_of_28_long_levels_is_written_whole_and_unbroken():
    names = [
        f"Department of Regional Affairs and Rural Roads, district office no. {k}"
        for k in range(28)
    ]
    tree = rd.Tree(
        *([0], [13.5], [-1], [-1]),
        n_features=1,
        codings={0: Coding(tuple(names), tuple(range(28)))},
        values=[1, 2],
    )
    written = "\n".join(text.get_text() for text in draw_tree(tree, None, Figure().gca()).texts)
    assert [name for name in names if repr(name) in written] == names[:14]
