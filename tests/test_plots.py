"""Plots show the numbers that were computed, and results read well."""

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import rdbounds as rd
from rdbounds.cli.main import cli
from rdbounds.report.text import number

MODEL = rd.BooleanModel([1, 0.5, 0.25], 0.3)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def test_risk_plot(ax):
    found = rd.analyze(MODEL, n=[1000, 10, 100])
    assert rd.plot_risk(found, ax=ax) is ax and (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    ordered = sorted(found.results, key=lambda at: at.n)
    assert list(line(ax, "Theorem B.5").get_ydata()) == [at.bounds["theorem_b_5"].value for at in ordered]
    band = set(ax.collections[0].get_paths()[0].vertices[:, 1])
    assert band == {end for at in ordered for end in (at.brackets["ancestor"].lower, at.brackets["ancestor"].upper)}
    assert line(ax, "Var").get_ydata()[0] == MODEL.variance


def test_the_optimum_lies_on_the_rate_curve(ax):
    rd.plot_rate(MODEL, n=30, ax=ax)
    ((distortion, rate),) = line(ax, "optimum").get_xydata()
    assert np.interp(distortion, *line(ax, "$R(D)$").get_data()) == pytest.approx(rate, rel=5e-3)


def test_allocation_plot(ax):
    heights = [bar.get_height() for bar in rd.plot_allocation(MODEL, n=30, ax=ax).patches]
    assert heights == pytest.approx([*(0.3 * MODEL.beta**2), *rd.rate_distortion_bound(MODEL, n=30).allocation])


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
    result = CliRunner().invoke(cli, ["boolean", *options.split(), "--plot", str(tmp_path / f"risk.{suffix}")])
    assert result.exit_code == 0 and [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_results_read_well_and_escape_names():
    model = rd.AdditiveModel([rd.Component(3.0, name="<b>\x1b[2J")])
    found = rd.analyze(model, n=100)
    for result in (found, found.results[0].brackets["zero"]):
        assert "<table>" in result._repr_html_() and "<b>" not in result._repr_html_() and "\x1b" not in repr(result)
    assert "value=0.0039984," in repr(rd.rate_distortion_bound(rd.BooleanModel([1, 0.5, 0.25]), n=1000))


def test_printed_bounds_stay_bounds():
    for value in 10 ** (np.random.default_rng(0).uniform(-1, 1, 200) * np.tile([9, 200], 100)):
        low, high = (float(number(value, side).replace(",", "")) for side in ("lower", "upper"))
        assert value * 0.999 <= low <= value <= high <= value * 1.001
