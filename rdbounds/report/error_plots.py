"""Pictures of measured errors: those of `fit` against leaves, and those of a simulation against n."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from rdbounds._core import as_plot
from rdbounds.fitting.description import PLUG_IN
from rdbounds.fitting.result import Fit
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.figure import (
    COLOURS,
    axes,
    correlation_title,
    finish,
    literal,
    new_figure,
    one_place,
)
from rdbounds.report.fit_scores import LABELS
from rdbounds.report.simulation import by_leaves, label, panel_title
from rdbounds.simulation.figures import PaperFigure
from rdbounds.simulation.results import Simulation

# Their numbers have no common factor, so that many learners can each have a pair of their own.
_COLOURS, _MARKERS = (*COLOURS, "k"), "os^Dv<>P"
_DEPTH = 300


@as_plot.register
def draw(
    result: Simulation, ax: Any = None, published: dict[str, list[float]] | None = None
) -> Any:
    """Error bars reach one standard error to each side. The legend gives each learner's log-log slope."""
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, result.model)
    n, legend, slopes = result.n, [], result.slopes
    colours = dict(zip(result.measurements, cycle(_COLOURS)))
    for (name, row), marker in zip(result.measurements.items(), cycle(_MARKERS)):
        # A risk of zero, which a log axis cannot show, becomes a gap.
        risks, errors = (
            [point.risk or np.nan for point in row],
            [point.standard_error or 0 for point in row],
        )
        bars = ax.errorbar(
            n,
            risks,
            errors,
            color=colours[name],
            marker=marker,
            markersize=4,
            linewidth=1.2,
            capsize=2,
        )
        legend.append(
            (
                bars,
                literal(label(name))
                + ("" if slopes[name] is None else f" (slope {slopes[name]:z.2f})"),
            )
        )
    # Around a single n, the bounds are drawn as short level lines.
    span, copies = ([n[0] / 1.05] * len(n) + [n[-1] * 1.05] * len(n), 2) if one_place(n) else (n, 1)
    if result.brackets:
        low, high = (
            [found.lower for found in result.brackets],
            [found.upper for found in result.brackets],
        )
        band = ax.fill_between(
            span, low * copies, high * copies, facecolor="0.82", edgecolor="0.55"
        )
        legend.append((band, "best honest tree"))
    for name, values, colour, style in _floors(result, colours, published or {}):
        if any(values):
            heights = [value or np.nan for value in values] * copies
            marker = "_" if np.isnan(heights).any() else ""
            legend.append(
                (
                    ax.plot(
                        span, heights, color=colour, linestyle=style, linewidth=1, marker=marker
                    )[0],
                    name,
                )
            )
    ax.set_xscale("log")
    if measured := [
        point.risk for row in result.measurements.values() for point in row if point.risk
    ]:
        ax.set_yscale("log")
        # A floor far under everything else would squeeze the learners together.
        lowest = min(measured + [found.upper for found in result.brackets if found.upper]) / _DEPTH
        if ax.get_ylim()[0] < lowest:
            ax.set_ylim(lowest, 1.5 * ax.dataLim.y1)
    return finish(ax, result.warnings, legend)


def _floors(
    result: Simulation, colours: dict[str, str], published: dict[str, list[float]]
) -> Iterator[tuple[str, Sequence[float | None], str, str]]:
    """Each floor's label, values, colour and line style. A learner's own floor has its colour."""
    yield "floor for any honest tree", result.honest_floors, "0.4", "-."
    for points, names in by_leaves(result).items():
        who = ", ".join(map(label, names))
        yield (
            literal(f"floor for the leaves of {who}"),
            [floor for _, floor in points],
            colours[names[0]],
            ":",
        )
    for (key, values), style in zip(published.items(), cycle(("--", ":"))):
        yield THEOREMS[key], values, "0.25", style


def picture(result: Simulation | PaperFigure) -> Any:
    """A whole matplotlib figure, ready to save."""
    if isinstance(result, Simulation):
        return draw(result, new_figure().add_subplot()).figure
    canvas = new_figure(11)
    for panel, ax in zip(result.panels, canvas.subplots(1, len(result.panels)), strict=True):
        draw(panel.simulation, ax, panel.published).set_title(
            panel_title(result, panel), fontsize="medium"
        )
    return canvas


def draw_fit(result: Fit, ax: Any = None, *, model_file: bool = False) -> Any:
    """The warnings about the additive model are shown only with its `model_file`."""
    ax = axes(ax, "most leaves", "test RMSE" + " (root of the Brier score)" * result.binary)
    leaves, floor, cart, distilled = zip(*result.by_leaves, strict=True)
    look = {"markersize": 4, "linewidth": 1.4}
    ax.plot(leaves, cart, "s-", color=COLOURS[1], label=LABELS["cart_at_leaves"], **look)
    ax.plot(leaves, distilled, "o-", color=COLOURS[0], label=LABELS["distilled"], **look)
    ax.plot(leaves, floor, "-", color="0.45", label="closest copy of the best model", **look)
    for name, colour in (("cart", COLOURS[1]), ("floor", "0.45"), ("distilled", COLOURS[0])):
        low, high = zip(*(at[name] for at in result.intervals), strict=True)
        ax.fill_between(leaves, low, high, color=colour, alpha=0.13, linewidth=0)
    ax.axhline(
        result.scores["best_model"].rmse,
        color="k",
        linestyle="--",
        linewidth=1,
        label=LABELS["best_model"],
    )
    if "yours" in result.scores:
        ax.axhline(
            result.scores["yours"].rmse,
            color=COLOURS[2],
            linestyle="-.",
            linewidth=1,
            label=LABELS["yours"],
        )
    ring = {
        "color": COLOURS[0],
        "markersize": 11,
        "fillstyle": "none",
        "label": "the tree that you get",
    }
    ax.plot([result.leaves], [result.scores["distilled"].rmse], "o", **ring)
    ax.set_xscale("log")
    title = f"Predicting {literal(result.target)} from {result.n:,} rows, with 95% intervals"
    ax.set_title(title, loc="left", fontsize="medium")
    finish(
        ax,
        [
            *result.warnings,
            *(warning for warning in result.model.warnings if model_file and warning != PLUG_IN),
        ],
    )
    ticks = [size for size in leaves if size & (size - 1) == 0][:: 1 + (len(leaves) > 10)]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.set_xticks([], minor=True)
    return ax
