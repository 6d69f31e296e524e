"""The legend and the warnings, which stand under a plot so that they hide none of it.

Distances are in points. This module imports matplotlib, so it is to be imported only when a plot
is drawn.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from rdbounds._core import printable
from rdbounds.report.fonts import Lettering, choose_lettering

_POINTS_PER_INCH = 72
_GAP = 5
_MOST_COLUMNS = 3
_MOST_WARNINGS = 6
_LONGEST_WARNING = 400
_WARNING_FONT_SIZE = 7.5
_WARNING_COLOUR = "#9C2A00"
# This is a generous mean width of a letter, as a share of the font's size.
_LETTER_WIDTH = 0.58
_SHORTEST_LINE = 20
# The footer takes at most this share of the height of a user's own axes.
_LARGEST_SHARE = 0.8


def add_footer(ax: Any, entries: Sequence[tuple[Any, str]], warnings: Iterable[str]) -> None:
    """Put a legend of these artists and labels under the axes, and the warnings under that."""
    warnings = list(dict.fromkeys([*_remove_earlier_warnings(ax), *warnings]))
    paragraphs = _warning_paragraphs(warnings)
    labels = [label for _, label in entries]
    lettering = _shared_lettering(ax, [*labels, *paragraphs])

    axis_box = ax.xaxis.get_tightbbox() or ax.bbox
    top = _in_points(ax, ax.bbox.y0 - axis_box.y0) + _GAP
    bottom = top
    if entries:
        legend = _add_legend(ax, entries, lettering, bottom)
        bottom += _in_points(ax, legend.get_window_extent().height) + _GAP
    if warnings:
        note = _add_note(ax, paragraphs, lettering, bottom)
        note.rdbounds_warnings = warnings
        bottom += _in_points(ax, note.get_window_extent().height)
    _make_room(ax, top, bottom)


def _in_points(ax: Any, pixels: float) -> float:
    return float(pixels * _POINTS_PER_INCH / ax.figure.dpi)


def _remove_earlier_warnings(ax: Any) -> list[str]:
    """Remove the note that an earlier plot left under these axes, and return its warnings."""
    for text in ax.texts:
        if hasattr(text, "rdbounds_warnings"):
            text.remove()
            return list(text.rdbounds_warnings)
    return []


def _warning_paragraphs(warnings: Sequence[str]) -> list[str]:
    """The first few warnings, and then how many more there are."""
    paragraphs = [f"Warning: {printable(warning)}" for warning in warnings[:_MOST_WARNINGS]]
    left_out = len(warnings) - _MOST_WARNINGS
    if left_out > 0:
        paragraphs.append(f"And {left_out:,} more; the printed result has them all.")
    return paragraphs


def _shared_lettering(ax: Any, new_texts: Sequence[str]) -> Lettering:
    """Choose fonts for the texts on the axes and for some new ones, and set those on the axes.

    They are chosen together so that a plot warns only once of letters that no font has.
    """
    unusual = [text for text in ax.findobj(Text) if not text.get_text().isascii()]
    lettering = choose_lettering([*(text.get_text() for text in unusual), *new_texts])
    for text in unusual:
        text.set(text=lettering.spelled(text.get_text()), fontfamily=lettering.families)
    return lettering


def _add_legend(
    ax: Any, entries: Sequence[tuple[Any, str]], lettering: Lettering, drop: float
) -> Any:
    """Add a legend `drop` points under the axes, in as many columns as fit their width."""
    for columns in range(_MOST_COLUMNS, 0, -1):
        legend = ax.legend(
            [artist for artist, _ in entries],
            [lettering.spelled(label) for _, label in entries],
            ncols=columns,
            prop={"size": "small", "family": lettering.families},
            frameon=False,
            loc="upper center",
            borderaxespad=0,
            bbox_to_anchor=(0.5, 0),
            bbox_transform=offset_copy(ax.transAxes, ax.figure, y=-drop, units="points"),
        )
        if legend.get_window_extent().width <= ax.bbox.width:
            break
    return legend


def _add_note(ax: Any, paragraphs: Sequence[str], lettering: Lettering, drop: float) -> Any:
    """Add paragraphs of plain text `drop` points under the axes, wrapped to their width."""
    letters = _in_points(ax, ax.bbox.width) / (_LETTER_WIDTH * _WARNING_FONT_SIZE)
    width = max(round(letters), _SHORTEST_LINE)
    wrapper = textwrap.TextWrapper(width, max_lines=1 + _LONGEST_WARNING // width)
    return ax.annotate(
        "\n".join(wrapper.fill(lettering.spelled(paragraph)) for paragraph in paragraphs),
        xy=(0, 0),
        xycoords="axes fraction",
        xytext=(0, -drop),
        textcoords="offset points",
        va="top",
        fontsize=_WARNING_FONT_SIZE,
        fontfamily=lettering.families,
        color=_WARNING_COLOUR,
        parse_math=False,
        usetex=False,
    )


def _make_room(ax: Any, top: float, bottom: float) -> None:
    """Make room for a footer that reaches from `top` to `bottom` points under the axes.

    A figure from `new_figure` grows taller. A user's own figure keeps its size, so its axes are
    shortened, unless it has a layout engine to do that.
    """
    figure = ax.figure
    if hasattr(figure, "rdbounds_height"):
        needed = figure.rdbounds_height + (bottom - top) / _POINTS_PER_INCH
        figure.set_figheight(max(figure.get_figheight(), needed))
    elif figure.figure.get_layout_engine() is None:
        _lift_axes(ax, top, bottom)


def _lift_axes(ax: Any, top: float, bottom: float) -> None:
    """Raise the lower edge of the axes, so that the footer fits in their place in the figure."""
    box = ax.get_position()
    # An earlier plot may have shortened the axes, so the work starts from their whole place.
    subplot = ax.get_subplotspec()
    place = subplot.get_position(ax.figure) if subplot else box
    # Positions are shares of the figure's height.
    figure_height = _in_points(ax, ax.figure.bbox.height)
    needed = (bottom + _GAP) / figure_height
    already_free = min(top / figure_height, place.y0)
    lift = min(needed - already_free, _LARGEST_SHARE * place.height)
    ax.set_position([box.x0, place.y0 + lift, box.width, place.height - lift])
    # `set_position` takes the axes out of any later `tight_layout`, so this puts them back.
    ax.set_in_layout(True)
