"""The picture of a simulation, which shows each learner's risk and the bounds against n."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import as_plot
from rdbounds.report.figure import (
    COLOURS,
    axes,
    correlation_title,
    finish,
    literal,
    new_figure,
    one_place,
    with_gaps,
)
from rdbounds.report.published_text import THEOREMS
from rdbounds.report.simulation import label, leaf_groups, panel_title
from rdbounds.simulation.figures import PaperFigure
from rdbounds.simulation.results import Simulation

# Seven colours and eight markers give each of 56 learners a pair of its own.
_COLOURS = (*COLOURS, "k")
_MARKERS = "os^Dv<>P"
# The axis goes down to at most this factor under the least risk that anything attains.
_ROOM_FOR_FLOORS = 300
# At a single n, a bound is drawn as a level stroke that reaches this factor to each side.
_STROKE = 1.05
_TWO_PANELS_WIDTH = 11

#: An artist and its label in the legend.
_Entry = tuple[Any, str]


class _Floor(NamedTuple):
    """A lower bound at each n, and how to draw it."""

    label: str
    values: Sequence[float | None]
    colour: str
    style: str


@as_plot.register
def draw_simulation(
    result: Simulation, ax: Any = None, published: Mapping[str, list[float]] | None = None
) -> Any:
    """Draw the risks with error bars of one standard error, the bracket and the floors.

    `published` holds any of the paper's bounds that are to be drawn too.
    """
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, result.model)
    colours = dict(zip(result.measurements, cycle(_COLOURS)))
    legend = _draw_learners(ax, result, colours)
    if result.brackets:
        legend.append(_draw_bracket(ax, result))
    for floor in _floors(result, colours, published or {}):
        if any(floor.values):
            legend.append(_draw_floor(ax, result.n, floor))
    _scale_axes(ax, result)
    return finish(ax, result.warnings, legend)


def draw_paper_figure(result: PaperFigure) -> Any:
    """A new matplotlib figure that has the panels side by side."""
    figure = new_figure(_TWO_PANELS_WIDTH)
    for panel, ax in zip(result.panels, figure.subplots(1, len(result.panels)), strict=True):
        draw_simulation(panel.simulation, ax, panel.published)
        ax.set_title(panel_title(result, panel), fontsize="medium")
    return figure


def _draw_learners(ax: Any, result: Simulation, colours: Mapping[str, str]) -> list[_Entry]:
    """Draw each learner's risks. Its entry in the legend gives its log-log slope."""
    entries = []
    slopes = result.slopes
    for (name, row), marker in zip(result.measurements.items(), cycle(_MARKERS)):
        bars = ax.errorbar(
            result.n,
            with_gaps(point.risk for point in row),
            [point.standard_error or 0 for point in row],
            color=colours[name],
            marker=marker,
            markersize=4,
            linewidth=1.2,
            capsize=2,
        )
        text = literal(label(name))
        if slopes[name] is not None:
            text += f" (slope {slopes[name]:z.2f})"
        entries.append((bars, text))
    return entries


def _draw_bracket(ax: Any, result: Simulation) -> _Entry:
    positions = _bound_positions(result.n)
    lower = np.resize([bracket.lower for bracket in result.brackets], len(positions))
    upper = np.resize([bracket.upper for bracket in result.brackets], len(positions))
    band = ax.fill_between(positions, lower, upper, facecolor="0.82", edgecolor="0.55")
    return band, "best honest tree"


def _draw_floor(ax: Any, n: Sequence[int], floor: _Floor) -> _Entry:
    positions = _bound_positions(n)
    heights = np.resize(with_gaps(floor.values), len(positions))
    # A value between two gaps could not be seen without a marker.
    marker = "_" if np.isnan(heights).any() else ""
    (curve,) = ax.plot(
        positions, heights, color=floor.colour, linestyle=floor.style, linewidth=1, marker=marker
    )
    return curve, floor.label


def _bound_positions(n: Sequence[int]) -> list[float]:
    """Where on the x axis to draw a bound's values.

    These are the sizes, unless they are all in one place. Then there are twice as many positions,
    so that the values, repeated, make a short level stroke.
    """
    if one_place(n):
        return np.repeat([n[0] / _STROKE, n[-1] * _STROKE], len(n)).tolist()
    return list(n)


def _floors(
    result: Simulation, colours: Mapping[str, str], published: Mapping[str, list[float]]
) -> Iterator[_Floor]:
    """All the floors that may be drawn. A learner's own floor has that learner's colour."""
    yield _Floor("floor for any honest tree", result.honest_floors, "0.4", "-.")
    for group in leaf_groups(result):
        text = literal(f"floor for the leaves of {group.labels}")
        yield _Floor(text, group.floors, colours[group.names[0]], ":")
    for (theorem, values), style in zip(published.items(), cycle(("--", ":"))):
        yield _Floor(THEOREMS[theorem], values, "0.25", style)


def _scale_axes(ax: Any, result: Simulation) -> None:
    """Make the axes logarithmic, and cut off floors that would squeeze the learners together."""
    ax.set_xscale("log")
    risks = [point.risk for row in result.measurements.values() for point in row if point.risk]
    if not risks:
        return
    ax.set_yscale("log")
    ceilings = [bracket.upper for bracket in result.brackets if bracket.upper]
    lowest = min(risks + ceilings) / _ROOM_FOR_FLOORS
    if ax.get_ylim()[0] < lowest:
        ax.set_ylim(lowest, 1.5 * ax.dataLim.y1)
