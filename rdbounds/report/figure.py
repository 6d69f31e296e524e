"""Making and saving matplotlib figures. matplotlib comes from the 'plot' extra."""

import os
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rdbounds._core import InputError, PathLike, check_folder, printable, replacing, require
from rdbounds.models import Model, Structure
from rdbounds.report.display import correlations

FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's palette, which survives colour blindness. Plots repeat each distinction in a line style or a marker.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_WIDTH, _HEIGHT = 6.8, 4.2
_NAME_WIDTH, _NAME_LINES = 34, 3
_WARNINGS, _WARNING_LENGTH = 6, 400
_WARNING_POINTS, _GAP_POINTS = 7.5, 5


def ignore_backend() -> None:
    """For commands, which open no window: matplotlib fails to import if MPLBACKEND names a backend it cannot find."""
    os.environ.pop("MPLBACKEND", None)


def check_path(path: PathLike) -> None:
    """Refuse, before any work is done, a plot that could not be saved."""
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError("plot", f"must end in {', '.join(FORMATS)}; got {os.fspath(path)!r}")
    check_folder("plot", path)
    ignore_backend()
    require("matplotlib", "plot")


def new_figure(width: float = _WIDTH, *, pyplot: bool = False) -> Any:
    """A figure that `finish` may make taller. Unless it comes from `pyplot`, it needs no display."""
    make = (
        require("matplotlib.pyplot", "plot").figure
        if pyplot
        else require("matplotlib.figure", "plot").Figure
    )
    figure = make(figsize=(width, _HEIGHT), layout="constrained")
    figure.rdbounds_height = _HEIGHT
    return figure


def axes(ax: Any, xlabel: str, ylabel: str) -> Any:
    """The Axes given, or a new one from pyplot, labelled and styled."""
    if ax is None:
        ax = new_figure(pyplot=True).add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    return ax


def finish(
    ax: Any, warnings: Iterable[str] = (), legend: Sequence[tuple[Any, str]] | None = None
) -> Any:
    """End a plot: space its ticks, and put the legend and then the warnings under the axes. Returns `ax`.

    `legend` holds pairs of an artist and its label; by default, the artists that have labels. A second plot on the
    same Axes keeps the first one's warnings.
    """
    from rdbounds.report import ticks

    ticks.space(ax.xaxis)
    ticks.space(ax.yaxis)
    ax.autoscale_view()
    points = 72 / ax.figure.dpi
    top = bottom = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) * points + _GAP_POINTS
    entries = list(zip(*ax.get_legend_handles_labels(), strict=True)) if legend is None else legend
    if entries:
        bottom += _legend(ax, entries, bottom).get_window_extent().height * points + _GAP_POINTS
    if note := _warn(ax, warnings, bottom):
        bottom += note.get_window_extent().height * points
    _make_room(ax, top, bottom)
    return ax


def _legend(ax: Any, entries: Sequence[tuple[Any, str]], drop: float) -> Any:
    """In as many columns as fit, `drop` points under the axes."""
    from matplotlib.transforms import ScaledTranslation

    under = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
    place = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": under,
        "borderaxespad": 0,
    }
    for columns in (3, 2, 1):
        drawn = ax.legend(
            *zip(*entries, strict=True), ncols=columns, fontsize="small", frameon=False, **place
        )
        if drawn.get_window_extent().width <= ax.bbox.width:
            break
    return drawn


def _warn(ax: Any, warnings: Iterable[str], drop: float) -> Any:
    """The first few warnings, wrapped to the axes' width, `drop` points under them."""
    for earlier in [text for text in ax.texts if hasattr(text, "rdbounds_warnings")]:
        warnings = [*earlier.rdbounds_warnings, *warnings]
        earlier.remove()
    if not (warnings := list(dict.fromkeys(warnings))):
        return None
    shown = [f"Warning: {printable(warning)}" for warning in warnings[:_WARNINGS]]
    if len(warnings) > _WARNINGS:
        shown.append(f"And {len(warnings) - _WARNINGS:,} more; the printed result has them all.")
    width = max(round(ax.bbox.width * 72 / ax.figure.dpi / (0.58 * _WARNING_POINTS)), 20)
    text = "\n".join(
        textwrap.fill(line, width, max_lines=1 + _WARNING_LENGTH // width) for line in shown
    )
    look = {
        "fontsize": _WARNING_POINTS,
        "color": "#9C2A00",
        "va": "top",
        "parse_math": False,
        "usetex": False,
    }
    note = ax.annotate(
        text, (0, 0), (0, -drop), xycoords="axes fraction", textcoords="offset points", **look
    )
    note.rdbounds_warnings = warnings
    return note


def _make_room(ax: Any, top: float, bottom: float) -> None:
    """Room for what lies from `top` to `bottom` points under the axes. The user's own figure keeps its size."""
    figure = ax.figure
    if hasattr(figure, "rdbounds_height"):
        figure.set_figheight(
            max(figure.get_figheight(), figure.rdbounds_height + (bottom - top) / 72)
        )
    elif figure.figure.get_layout_engine() is None:
        box, place = ax.get_position(), ax.get_subplotspec()
        whole = place.get_position(figure) if place else box
        point = figure.dpi / 72 / figure.bbox.height
        lift = min((bottom + _GAP_POINTS) * point - min(top * point, whole.y0), 0.8 * whole.height)
        ax.set_position([box.x0, whole.y0 + lift, box.width, whole.height - lift])
        # `set_position` opts out of a later `tight_layout`.
        ax.set_in_layout(True)


def save(figure: Any, path: PathLike) -> None:
    check_path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=200)


def correlation_title(ax: Any, model: Model) -> None:
    """Say so above the axes if the model's features are correlated."""
    if model.structure is Structure.COPULA:
        ax.set_title(f"Features with {correlations(model)}", loc="left", fontsize="small")


def one_place(n: Sequence[int]) -> bool:
    """Whether the sizes are too close for a line between them to be seen."""
    return max(n) < 1.02 * min(n)


def literal(text: str) -> str:
    """Users' text, wrapped to fit a legend and escaped so that matplotlib does not read it as mathematics."""
    lines = textwrap.wrap(printable(text), _NAME_WIDTH)
    shown = "\n".join(lines[:_NAME_LINES]) + "…" * (len(lines) > _NAME_LINES)
    return shown.replace("$", r"\$")
