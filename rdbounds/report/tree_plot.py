"""The picture of a tree: its rules as an outline, and beside each leaf its figures.

The leaves' figures are plotted on the axes. The rules stand to their left, and the leaves' labels
to their right. Lengths are in points, except that the y axis counts lines of text from the top.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, printable
from rdbounds.report.figure import COLOURS, axes
from rdbounds.report.fonts import Lettering, choose_lettering
from rdbounds.report.outline import Entry, outline
from rdbounds.scoring.result import TreeScore
from rdbounds.trees import CAVEAT, Tree, predicted

#: The letters in one line of a rule, and the most lines in a rule.
_RULE_LETTERS = 76
_RULE_LINES = 32
#: The space before a quoted level of a set.
_BEFORE_LEVEL = re.compile(r"""(?<=['"],) (?=['"])|(?<= in) (?=\{['"])""")
_NAME_LETTERS = 50
_FONT = 8.5
_LINE = 14
#: Each further line of a rule takes this share of the first one's height.
_FURTHER_LINE = 0.85
_INDENT = 13
_GAP = 8
_TICK = 3.5
#: The width that the axes are given in a new figure, and the least in the user's own.
_AXES_WIDTH = 290
_LEAST_AXES_WIDTH = 140
#: The width that the legend and the caption need.
_LEAST_WIDTH = 470
#: The room above the axes, and how far below them the legend, the caption and the edge are.
_ABOVE = 22
_LEGEND_DROP = 36
_CAPTION_DROP = 64
_BELOW = 94
#: Old and new evidence lie so many lines above and below their leaf's line.
_APART = 0.22
_OLD_COLOUR = "0.4"
_NEW_COLOUR = COLOURS[2]
_MOVED_COLOUR = COLOURS[1]
_SCORE_CAPTION = (
    "Each leaf shows its prediction, and the mean of its fitted and of its new rows with 95% "
    "intervals.\nA leaf is marked as moved only if the two means differ by more than chance."
)


class _Row(NamedTuple):
    """An entry of the outline as it is drawn: its wrapped rule, its middle and its height."""

    entry: Entry
    rule: str
    y: float
    height: float


class _Pen(NamedTuple):
    """Writes users' text on the axes, at a `scale` of the usual size."""

    ax: Any
    lettering: Lettering
    scale: float = 1.0

    def write(
        self, text: str, place: tuple[float, float], shift: tuple[float, float], **look: Any
    ) -> Any:
        """Write at a share of the axes' width and a line, shifted by some points."""
        return self.ax.annotate(
            self.lettering.spelled(text),
            place,
            (shift[0] * self.scale, shift[1] * self.scale),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            annotation_clip=False,
            **({"va": "center"} | self.font | look),
        )

    @property
    def font(self) -> dict[str, Any]:
        return {
            "fontsize": _FONT * self.scale,
            "fontfamily": self.lettering.families,
            "parse_math": False,
            "usetex": False,
        }

    def width(self, text: str) -> float:
        """The width that the text would take, in points at the usual size."""
        drawn = self.write(text, (0, 0), (0, 0))
        width = drawn.get_window_extent().width * 72 / self.ax.figure.dpi
        drawn.remove()
        return float(width / self.scale)


def draw_tree(
    tree: Tree, max_depth: int | None, ax: Any = None, score: TreeScore | None = None
) -> Any:
    """Draw the tree down to `max_depth`, with the new rows' evidence if there is a `score`.

    A figure of our own is sized to fit. On the user's axes, the picture shrinks to fit instead.
    """
    tree.leaf_values("the tree")
    ax = axes(ax, "", "")
    entries = outline(tree, max_depth)
    name = _prediction_name(tree)
    labels = [_label(tree, entry.leaves, score) for entry in entries if entry.last]
    rules = [printable(entry.rule) for entry in entries]
    pen = _Pen(ax, choose_lettering([name, *rules, *labels]))
    rows = _rows(entries, [pen.lettering.spelled(rule) for rule in rules], score)
    n_lines = sum(row.height for row in rows)
    ax.set(ylim=(n_lines, 0), yticks=[])
    ax.spines["left"].set_visible(False)

    rule_ends = [_INDENT * (row.entry.depth + 1) + pen.width(row.rule) for row in rows]
    left = 1.03 * max(rule_ends) + _GAP
    right = 1.03 * max(map(pen.width, labels)) + 2 * _GAP
    pen = pen._replace(scale=_place_axes(ax, left, right, n_lines * _LINE))
    _draw_outline(pen, rows, rule_ends, left)
    _draw_leaf_rows(pen, tree, rows, labels, score)

    _label_axis(pen, name)
    _draw_legend(pen, right - _GAP)
    if tree.evidence:
        caption = _SCORE_CAPTION if score else CAVEAT
        shift = (right - _GAP, -_CAPTION_DROP)
        pen.write(caption, (1, n_lines), shift, ha="right", va="top", color=_OLD_COLOUR)
    return ax


def _prediction_name(tree: Tree) -> str:
    """What the tree predicts, cut short if it is too long for the axis."""
    name = printable(predicted(tree)[0]) or "prediction"
    if len(name) > _NAME_LETTERS:
        return name[:_NAME_LETTERS] + "…"
    return name


def _draw_leaf_rows(
    pen: _Pen, tree: Tree, rows: Sequence[_Row], labels: Sequence[str], score: TreeScore | None
) -> None:
    """Draw the leaves in each row that ends a branch, and write its label to their right."""
    leaf_rows = [row for row in rows if row.entry.last]
    for row, label in zip(leaf_rows, labels, strict=True):
        _draw_leaves(pen, tree, row, score)
        colour = _MOVED_COLOUR if _moved(row.entry.leaves, score) else "black"
        pen.write(label, (1, row.y), (_GAP, 0), color=colour)


def _label_axis(pen: _Pen, name: str) -> None:
    """Name the x axis, and size its ticks like the rest of the picture."""
    tick = _TICK * pen.scale
    pen.ax.set_xlabel(pen.lettering.spelled(name), labelpad=tick, **pen.font)
    pen.ax.tick_params(labelsize=_FONT * pen.scale, length=tick, pad=tick)
    pen.ax.xaxis.get_offset_text().set_fontsize(_FONT * pen.scale)
    pen.ax.locator_params(axis="x", nbins=5)


def _rows(entries: Sequence[Entry], rules: Sequence[str], score: TreeScore | None) -> list[_Row]:
    """Wrap the rules and stack them. A leaf with two intervals takes more room."""
    rows = []
    top = 0.0
    for entry, rule in zip(entries, rules, strict=True):
        lines = _wrapped(rule)
        height = 1 + _FURTHER_LINE * (len(lines) - 1)
        if score and entry.last:
            height = max(height, 1 + 2 * _APART)
        rows.append(_Row(entry, "\n".join(lines), top + height / 2, height))
        top += height
    return rows


def _wrapped(rule: str) -> list[str]:
    """The rule's lines. A level is broken only if it is too long for a line of its own."""
    lines: list[str] = []
    for piece in _BEFORE_LEVEL.split(rule):
        if lines and len(f"{lines[-1]} {piece}") <= _RULE_LETTERS:
            lines[-1] += f" {piece}"
        else:
            lines += textwrap.wrap(piece, _RULE_LETTERS, break_on_hyphens=False)
    if len(lines) > _RULE_LINES:
        # A rule that is too long to show loses its middle.
        skipped = f"… {len(lines) - _RULE_LINES + 1:,} more lines …"
        lines[_RULE_LINES - 2 : -1] = [skipped]
    return lines


def _moved(leaves: range, score: TreeScore | None) -> int:
    """How many of these leaves have moved."""
    return sum(leaf in leaves for leaf in score.moved) if score else 0


def _label(tree: Tree, leaves: range, score: TreeScore | None) -> str:
    """What stands to the right of a leaf, or of several leaves that are shown as one."""
    run = slice(leaves.start, leaves.stop)
    if len(leaves) > 1:
        label = f"{len(leaves):,} leaves"
    else:
        _, show = predicted(tree)
        label = printable(show(tree.leaf_values("the tree")[leaves.start]))
    counts = []
    if tree.evidence:
        old_rows = tree.evidence.rows[run].sum()
        counts.append(f"{old_rows:,} {'row' if old_rows == 1 else 'rows'}")
    if score:
        counts.append(f"{sum(new.rows for new in score.evidence[run] if new):,} new")
    if counts:
        label += f"   ({', '.join(counts)})"
    if score and len(leaves) == 1:
        label = f"leaf {leaves.start}: {label}"
    moved = _moved(leaves, score)
    if moved:
        label += "  moved" if len(leaves) == 1 else f"  {moved} moved"
    return label


def _place_axes(ax: Any, left: float, right: float, height: float) -> float:
    """Place the axes with so much room to their left and right. Returns the picture's scale."""
    from matplotlib.transforms import Bbox

    figure = ax.figure
    whole_height = _ABOVE + height + _BELOW
    if hasattr(figure, "rdbounds_height"):
        figure.set_layout_engine("none")
        whole_width = max(left + _AXES_WIDTH + right, _LEAST_WIDTH)
        figure.set_size_inches(whole_width / 72, whole_height / 72)
    room = Bbox.unit() if len(figure.axes) == 1 else ax.get_position()
    figure_width, figure_height = figure.bbox.size * 72 / figure.dpi
    least_width = max(left + _LEAST_AXES_WIDTH + right, _LEAST_WIDTH)
    scale = min(
        1, room.width * figure_width / least_width, room.height * figure_height / whole_height
    )
    ax.set_position(
        Bbox.from_extents(
            room.x0 + scale * left / figure_width,
            room.y0 + scale * _BELOW / figure_height,
            room.x1 - scale * right / figure_width,
            room.y1 - scale * _ABOVE / figure_height,
        )
    )
    return float(scale)


def _draw_outline(
    pen: _Pen, rows: Sequence[_Row], rule_ends: Sequence[float], width: float
) -> None:
    """Write each rule, join it to the rule above it in the tree, and lead a leaf to the axes."""
    from matplotlib.markers import TICKLEFT, TICKRIGHT
    from matplotlib.transforms import offset_copy

    ax = pen.ax
    edge = ax.get_yaxis_transform()
    thin = {"linewidth": 0.7, "markeredgewidth": 0.7, "markevery": [1], "clip_on": False}
    # The lower edge of the latest rule at each depth, after the top of the picture.
    parents = [0.0]
    for row, rule_end in zip(rows, rule_ends, strict=True):
        depth = row.entry.depth
        start = _INDENT * (depth + 1) - width
        pen.write(row.rule, (0, row.y), (start, 0))
        corner = offset_copy(edge, ax.figure, (start - _INDENT + 3) * pen.scale, units="points")
        elbow = {"marker": TICKRIGHT, "markersize": (_INDENT - 5) * pen.scale, "color": "0.6"}
        ax.plot([0, 0], [parents[depth], row.y], transform=corner, **elbow, **thin)
        if row.entry.last:
            length = (width - rule_end - _GAP) * pen.scale
            leader = {"marker": TICKLEFT, "markersize": length, "color": "0.9"}
            ax.plot([0, 0], [row.y, row.y], transform=edge, **leader, **thin)
        parents[depth + 1 :] = [row.y + row.height / 2]


def _draw_leaves(pen: _Pen, tree: Tree, row: _Row, score: TreeScore | None) -> None:
    """Plot a leaf's prediction and evidence, or the range of several leaves' predictions."""
    leaves = row.entry.leaves
    values = tree.leaf_values("the tree")[leaves.start : leaves.stop]
    pen.ax.axhline(row.y, color="0.9", linewidth=0.6, zorder=0)
    diamond = {"color": COLOURS[0], "markersize": 4.5 * pen.scale, "label": "prediction"}
    pen.ax.plot([values.min(), values.max()], [row.y, row.y], "D:", **diamond)
    if len(leaves) > 1:
        return
    leaf = leaves.start
    if tree.evidence:
        old = [tree.evidence.low[leaf], tree.evidence.mean[leaf], tree.evidence.high[leaf]]
        if score:
            _draw_interval(pen, old, row.y - _APART, "|", _OLD_COLOUR, "fitted rows")
        else:
            _draw_interval(pen, old, row.y, "|", _OLD_COLOUR, "mean of its rows, 95% interval")
    new = score.evidence[leaf] if score else None
    if new:
        figures = [new.low, new.mean, new.high] if new.rows > 1 else [new.mean] * 3
        if _moved(leaves, score):
            _draw_interval(pen, figures, row.y + _APART, "X", _MOVED_COLOUR, "new rows, moved")
        else:
            _draw_interval(pen, figures, row.y + _APART, ".", _NEW_COLOUR, "new rows")


def _draw_interval(
    pen: _Pen, figures: Sequence[float] | Array, y: float, marker: str, colour: str, label: str
) -> None:
    """A line through a low end, a mean and a high end, with a marker at the mean."""
    look = {"linewidth": 1.2 * pen.scale, "markersize": 7 * pen.scale, "markevery": [1]}
    pen.ax.plot(figures, np.full(3, y), marker=marker, color=colour, label=label, zorder=1, **look)


def _draw_legend(pen: _Pen, overhang: float) -> None:
    """One entry for each kind of mark, under the axes and ending `overhang` to their right."""
    from matplotlib.transforms import offset_copy

    ax = pen.ax
    artists, labels = ax.get_legend_handles_labels()
    artist_of = dict(zip(labels, artists, strict=True))
    shift = (overhang * pen.scale, -_LEGEND_DROP * pen.scale)
    ax.legend(
        artist_of.values(),
        artist_of.keys(),
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure, *shift, units="points"),
        ncols=len(artist_of),
        fontsize=_FONT * pen.scale,
        frameon=False,
    )
