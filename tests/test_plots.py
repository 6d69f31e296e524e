"""Plots show the numbers that were computed, and results read well."""

import os
import subprocess
import sys
from itertools import combinations, pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import rdbounds as rd
from rdbounds._core.text import number
from rdbounds.cli.main import cli
from rdbounds.report.figure import new_figure

MODEL = rd.BooleanModel([1, 0.5, 0.25], 0.3)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def test_risk_plot(ax):
    analysis = rd.analyze(MODEL, n=[1000, 10, 100])
    assert rd.plot_risk(analysis, ax=ax) is ax and (ax.get_xscale(), ax.get_yscale()) == (
        "log",
        "log",
    )
    ordered = sorted(analysis.results, key=lambda at: at.n)
    assert list(line(ax, "Theorem B.5").get_ydata()) == [
        at.bounds["theorem_b_5"].value for at in ordered
    ]
    band = set(ax.collections[0].get_paths()[0].vertices[:, 1])
    assert band == {
        end
        for at in ordered
        for end in (at.brackets["ancestor"].lower, at.brackets["ancestor"].upper)
    }
    assert line(ax, "Var").get_ydata()[0] == MODEL.variance


def test_risk_plot_shows_the_leaf_budget_and_the_least_leaf(ax):
    analysis = rd.analyze(MODEL, n=[30, 100], leaves=2, min_leaf=5)
    rd.plot_risk(analysis, ax=ax)
    assert line(ax, "floor for 2 leaves").get_ydata()[0] == analysis.leaf_budget.lower
    assert line(ax, "best honest tree").get_label().endswith("leaves of 5 or more")


def test_the_optimum_lies_on_the_rate_curve(ax):
    rd.plot_rate(MODEL, n=30, ax=ax)
    ((distortion, rate),) = line(ax, "optimum").get_xydata()
    assert np.interp(distortion, *line(ax, "$R(D)$").get_data()) == pytest.approx(rate, rel=5e-3)


def test_allocation_plot(ax):
    heights = [bar.get_height() for bar in rd.plot_allocation(MODEL, n=30, ax=ax).patches]
    assert heights == pytest.approx(
        [*(0.3 * MODEL.beta**2), *rd.rate_distortion_bound(MODEL, n=30).allocation]
    )


def test_profile_names_stay_text(ax, tmp_path):
    rd.plot_profiles({r"$\oops$": MODEL, "_slopes": rd.SlopeModel([1])}, n=[10, 100], ax=ax)
    ax.figure.savefig(tmp_path / "profiles.png")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$\oops\$", "_slopes"]


@pytest.mark.parametrize(
    ("options", "suffix", "start"),
    [
        ("--beta 1 --n 100", "png", b"\x89PNG"),
        ("--beta 1 --target-risk 0.1", "svg", b"<?xml"),
        ("--beta 0 --sigma2 0 --n 5,9", "PDF", b"%PDF"),
    ],
)
def test_plot_files(tmp_path, options, suffix, start):
    result = CliRunner().invoke(
        cli, ["boolean", *options.split(), "--plot", str(tmp_path / f"risk.{suffix}")]
    )
    assert result.exit_code == 0
    (path,) = tmp_path.iterdir()
    assert path.read_bytes().startswith(start)


def test_results_read_well_and_escape_names():
    model = rd.AdditiveModel([rd.Component(3.0, name="<b>\x1b[2J")])
    analysis = rd.analyze(model, n=100)
    for result in (analysis, analysis.results[0].brackets["zero"]):
        assert (
            "<table>" in result._repr_html_()
            and "<b>" not in result._repr_html_()
            and "\x1b" not in repr(result)
        )
    assert "value=0.0039984," in repr(
        rd.rate_distortion_bound(rd.BooleanModel([1, 0.5, 0.25]), n=1000)
    )


def test_printed_bounds_stay_bounds():
    for value in 10 ** (np.random.default_rng(0).uniform(-1, 1, 200) * np.tile([9, 200], 100)):
        low, high = (float(number(value, side).replace(",", "")) for side in ("lower", "upper"))
        assert value * 0.999 <= low <= value <= high <= value * 1.001


DOUBTED = rd.AdditiveModel(
    [rd.Component([0, 1], rd.Levels(["a", "b"]))], warnings=[r"Costs $\5 or $6. " + "Hm. " * 40]
)


def assert_legible(ax):
    """No tick labels touch, and the legend and warnings lie apart between the axes and the edge."""
    ax.figure.draw_without_rendering()
    for axis in (ax.xaxis, ax.yaxis):
        low, high = sorted(axis.get_view_interval())
        every_tick = [*axis.get_major_ticks(), *axis.get_minor_ticks()]
        ticks = [tick for tick in every_tick if low <= tick.get_loc() <= high]
        labels = [tick.label1 for tick in ticks if tick.label1.get_text()]
        assert len({label.get_text() for label in labels}) == len(labels) >= 2
        assert not any(
            a.get_window_extent().overlaps(b.get_window_extent())
            for a, b in combinations(labels, 2)
        )
    boxes = [
        ax.bbox,
        *(artist.get_window_extent() for artist in (ax.xaxis.label, ax.get_legend(), *ax.texts)),
    ]
    assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
    assert all(box.x0 >= 0 and box.y0 >= 0 and box.x1 <= ax.figure.bbox.x1 for box in boxes)


@pytest.mark.slow
@pytest.mark.parametrize(
    "n",
    [[100], [1000, 1001], [100, 900], [2e4, 1.1e5], [2e6, 9e6], [1, 1e15], [1e15 - 1, 1e15]],
    ids=str,
)
def test_ticks_and_legend_stay_clear_on_any_range(n):
    analysis = rd.analyze(MODEL, n=n, bracket=False, method="kkt")
    for figure in (new_figure(), Figure(figsize=(4, 4))):
        assert_legible(rd.plot_risk(analysis, ax=figure.add_subplot()))


def test_many_long_names_leave_the_curves_their_room():
    models = {f"{k} " + "long name " * k: rd.BooleanModel([k]) for k in range(1, 16)}
    ax = rd.plot_profiles(models, n=[10, 100], bracket=False, ax=new_figure().add_subplot())
    assert_legible(ax)
    assert ax.bbox.height > 3 * ax.figure.dpi


@pytest.mark.parametrize(
    "plot",
    [
        lambda ax: rd.plot_risk(rd.analyze(DOUBTED, n=[10, 100]), ax=ax),
        lambda ax: rd.plot_profiles({"mine": DOUBTED}, n=[10, 100], ax=ax),
        lambda ax: rd.simulate(DOUBTED, n=20, runs=2, learners="cart").plot(ax),
        lambda ax: rd.plot_risk(
            rd.analyze(MODEL, n=50), ax=rd.plot_risk(rd.analyze(DOUBTED, n=50), ax=ax)
        ),
    ],
)
def test_a_models_warnings_show_in_its_plots(plot, ax):
    assert_legible(plot(ax))
    (note,) = ax.texts
    assert DOUBTED.warnings[0].strip() in note.get_text().replace("\n", " ")


@pytest.mark.slow
def test_plots_need_no_backend(tmp_path):
    options = "boolean --beta 1 --n 5,9 --no-bracket --plot"
    command = [sys.executable, "-m", "rdbounds", *options.split()]
    environment = {**os.environ, "MPLBACKEND": "not_installed"}
    done = subprocess.run(
        [*command, tmp_path / "p.png"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and (tmp_path / "p.png").exists(), done.stderr


def test_letters_that_no_font_has_are_spelled_out_with_one_warning(ax):
    """Unicode has assigned no letter to either of these codes."""
    model = rd.AdditiveModel(DOUBTED.components, warnings=["About \u0378."])
    ax.set_title("Title \u0379")
    with pytest.warns(UserWarning, match="No installed font") as caught:
        rd.plot_profiles({"name": model}, n=[10, 100], bracket=False, ax=ax)
        ax.figure.draw_without_rendering()
    assert len(caught) == 1
    assert ax.get_title() == r"Title \u0379"
    assert r"About \u0378." in ax.texts[0].get_text()
