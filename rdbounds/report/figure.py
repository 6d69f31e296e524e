"""Making, styling and saving matplotlib figures. matplotlib comes from the 'plot' extra."""

import os
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, PathLike, check_folder, printable, replacing, require
from rdbounds.models import Model, Structure
from rdbounds.report.display import correlations

FORMATS = (".png", ".svg", ".pdf")
#: Okabe and Ito's palette, which colour-blind readers can tell apart. A plot repeats each
#: distinction of colour in a line style or a marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

# A figure has this size in inches, before its legend and warnings are added.
_WIDTH = 6.8
_HEIGHT = 4.2
_DOTS_PER_INCH = 200
# A user's name for something is shown in at most this many lines of this many letters.
_NAME_LINES = 3
_NAME_WIDTH = 34
# On a log axis, sizes within this ratio of each other look like one.
_LEAST_VISIBLE_RATIO = 1.02


def ignore_backend() -> None:
    """Forget the user's choice of matplotlib backend, for a command, which opens no window.

    matplotlib cannot even be imported if MPLBACKEND names a backend that it cannot find.
    """
    os.environ.pop("MPLBACKEND", None)


def check_path(path: PathLike) -> None:
    """Refuse, before any work is done, a plot that could not be saved."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError("plot", f"must end in .png, .svg or .pdf; got {os.fspath(path)!r}")
    check_folder("plot", path)
    ignore_backend()
    require("matplotlib", "plot")


def new_figure(width: float = _WIDTH, *, pyplot: bool = False) -> Any:
    """A figure that `finish` may make taller. It needs no display, unless it is from `pyplot`."""
    if pyplot:
        make = require("matplotlib.pyplot", "plot").figure
    else:
        make = require("matplotlib.figure", "plot").Figure
    figure = make(figsize=(width, _HEIGHT), layout="constrained")
    # This attribute marks the figure as ours to resize.
    figure.rdbounds_height = _HEIGHT
    return figure


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """Label and style the Axes that is given, or else a new one from pyplot, and return it."""
    if ax is None:
        ax = new_figure(pyplot=True).add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    return ax


def finish(
    ax: Any, warnings: Iterable[str] = (), legend: Sequence[tuple[Any, str]] | None = None
) -> Any:
    """Space a plot's ticks, put its legend and its warnings under the axes, and return `ax`.

    `legend` holds pairs of an artist and its label. By default it has the artists that were given
    labels. A second plot on the same Axes keeps the first one's warnings. Every text gets a font
    that has its letters.
    """
    from rdbounds.report import footer, ticks

    ticks.space(ax.xaxis)
    ticks.space(ax.yaxis)
    ax.autoscale_view()
    if legend is None:
        legend = list(zip(*ax.get_legend_handles_labels(), strict=True))
    footer.add_footer(ax, legend, warnings)
    return ax


def save(figure: Any, path: PathLike) -> None:
    """Write a figure to a file, which is replaced only once the new one is whole."""
    check_path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=_DOTS_PER_INCH)


def correlation_title(ax: Any, model: Model) -> None:
    """If the model's features are correlated, say so above the axes."""
    if model.structure is Structure.COPULA:
        ax.set_title(f"Features with {correlations(model)}", loc="left", fontsize="small")


def one_place(n: Sequence[int]) -> bool:
    """Whether the sample sizes are too close together for a curve through them to be seen."""
    return max(n) < _LEAST_VISIBLE_RATIO * min(n)


def with_gaps(values: Iterable[float | None]) -> Array:
    """The values with NaN, which is drawn as a gap, for each that a log axis cannot show."""
    return np.array([value or np.nan for value in values], dtype=float)


def literal(text: str) -> str:
    """A user's text, wrapped to fit a legend, and escaped so that it is not read as mathematics."""
    lines = textwrap.wrap(printable(text), _NAME_WIDTH)
    shown = "\n".join(lines[:_NAME_LINES])
    if len(lines) > _NAME_LINES:
        shown += "…"
    return shown.replace("$", r"\$")
