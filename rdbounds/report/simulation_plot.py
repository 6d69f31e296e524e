"""Pictures of simulations: measured risk against n, over the bracket."""

from itertools import cycle
from typing import Any

import numpy as np

from rdbounds._core.results import as_plot
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.figure import COLOURS, axes, correlation_title, finish, literal, new_figure, one_place
from rdbounds.report.simulation import label, panel_title
from rdbounds.simulation.figures import PaperFigure
from rdbounds.simulation.simulate import Simulation

# Their numbers have no common factor, so that many learners can each have a pair of their own.
_COLOURS, _MARKERS = (*COLOURS, "k"), "os^Dv<>P"


@as_plot.register
def draw(result: Simulation, ax: Any = None, published: dict[str, list[float]] | None = None) -> Any:
    """Error bars reach one standard error to each side. The legend gives each learner's log-log slope."""
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, result.model)
    n, legend, slopes = result.n, [], result.slopes
    for (name, row), colour, marker in zip(result.measurements.items(), cycle(_COLOURS), cycle(_MARKERS)):
        # A risk of zero, which a log axis cannot show, becomes a gap.
        risks, errors = [point.risk or np.nan for point in row], [point.standard_error or 0 for point in row]
        bars = ax.errorbar(n, risks, errors, color=colour, marker=marker, markersize=4, linewidth=1.2, capsize=2)
        legend.append((bars, literal(label(name)) + ("" if slopes[name] is None else f" (slope {slopes[name]:z.2f})")))
    span, copies = ([n[0] / 1.05] * len(n) + [n[-1] * 1.05] * len(n), 2) if one_place(n) else (n, 1)
    if result.brackets:
        low, high = [found.lower for found in result.brackets], [found.upper for found in result.brackets]
        band = ax.fill_between(span, low * copies, high * copies, facecolor="0.82", edgecolor="0.55")
        legend.append((band, "best honest tree"))
    for (key, values), style in zip((published or {}).items(), cycle(("--", ":"))):
        legend.append((ax.plot(n, values, color="0.25", linestyle=style, linewidth=1)[0], THEOREMS[key]))
    ax.set_xscale("log")
    if any(point.risk for row in result.measurements.values() for point in row):
        ax.set_yscale("log")
    return finish(ax, result.warnings, legend)


def picture(result: Simulation | PaperFigure) -> Any:
    """A whole matplotlib figure, ready to save."""
    if isinstance(result, Simulation):
        return draw(result, new_figure().add_subplot()).figure
    canvas = new_figure(11)
    for panel, ax in zip(result.panels, canvas.subplots(1, len(result.panels)), strict=True):
        draw(panel.simulation, ax, panel.published).set_title(panel_title(result, panel), fontsize="medium")
    return canvas
