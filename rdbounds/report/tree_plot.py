"""The picture of a tree: its rules as an outline on the left, and each leaf's figures on the same line."""

import textwrap
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import printable
from rdbounds.report.figure import COLOURS, axes, literal
from rdbounds.trees import CAVEAT, MAX_DEPTH, Branch, Tree, branches, condition, predicted

_MOST_LINES = 256
#: Letters in a line of a rule, and lines in a rule.
_WIDTH, _WRAPS = 80, 4
#: In points: the letters, a line, one level's indent, the plot of the leaves, and all that is not a line of rules.
_FONT, _LINE, _INDENT, _LEAVES, _MARGINS = 8.5, 13, 13, 400, 130
_TEXT = {
    "fontsize": _FONT,
    "va": "center",
    "parse_math": False,
    "usetex": False,
    "annotation_clip": False,
}
_TEXT |= {"textcoords": "offset points"}


def draw_tree(tree: Tree, max_depth: int | None, ax: Any = None) -> Any:
    values, shown = tree.leaf_values("the tree"), _shown(tree, max_depth)
    name, show = predicted(tree)
    ax = axes(ax, literal(name or "prediction"), "")
    rules = [_wrapped(condition(tree, b.feature, b.test, tree.name(b.feature))) for b in shown] or [
        "all rows"
    ]
    heights = np.array([1 + 0.8 * rule.count("\n") for rule in rules])
    lines = np.cumsum(heights) - heights / 2
    ax.set(ylim=(heights.sum(), 0), yticks=[])
    ax.spines["left"].set_visible(False)
    width = _outline(ax, shown, rules, lines)
    ends = [(b.first, b.size, y) for b, y in zip(shown, lines, strict=False) if b.last] or [
        (0, 1, lines[0])
    ]
    for first, count, y in ends:
        run, text = (
            values[first : first + count],
            f"{count:,} leaves" if count > 1 else show(values[first]),
        )
        ax.axhline(y, color="0.9", linewidth=0.6, zorder=0)
        ax.plot(
            [run.min(), run.max()],
            [y, y],
            "D:",
            color=COLOURS[0],
            markersize=4.5,
            label="prediction",
        )
        if tree.evidence:
            rows, mean, low, high = (column[first : first + count] for column in tree.evidence)
            text += f"   ({rows.sum():,} row{'s' * int(rows.sum() != 1)})"
            if count == 1:
                look = {
                    "color": "0.35",
                    "linewidth": 1.2,
                    "markevery": [1],
                    "markersize": 8,
                    "zorder": 1,
                }
                ax.plot(
                    [low[0], mean[0], high[0]],
                    [y] * 3,
                    "|-",
                    label="mean of its rows, 95% interval",
                    **look,
                )
        ax.annotate(text, (1, y), (6, 0), xycoords=("axes fraction", "data"), **_TEXT)
    entries = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
    ax.legend(entries.values(), entries, fontsize=_FONT, frameon=False, **above)
    if tree.evidence:
        look = {**_TEXT, "va": "top", "ha": "right", "color": "0.35"}
        ax.annotate(CAVEAT, (1, 0), (0, -6), xycoords=("axes fraction", ax.xaxis.label), **look)
    if hasattr(ax.figure, "rdbounds_height"):
        ax.figure.set_size_inches((width + _LEAVES) / 72, (heights.sum() * _LINE + _MARGINS) / 72)
    return ax


def _shown(tree: Tree, max_depth: int | None) -> list[Branch]:
    """The branches of as many levels as fit."""
    for depth in range(min(tree.depth, max_depth or MAX_DEPTH), 0, -1):
        if len(found := list(islice(branches(tree, depth), _MOST_LINES + 1))) <= _MOST_LINES:
            return found
    return []


def _wrapped(rule: str) -> str:
    """A rule too long to show loses its middle."""
    lines = textwrap.wrap(printable(rule), _WIDTH)
    if len(lines) > _WRAPS:
        lines[_WRAPS - 1 :] = [f"… {len(lines) - _WRAPS} more lines … {lines[-1]}"]
    return "\n".join(lines)


def _outline(ax: Any, shown: list[Branch], rules: list[str], lines: Any) -> float:
    """Write the rules left of the axes, with a line from each to its parent. Returns their width in points."""
    from matplotlib.transforms import offset_copy

    depths = [branch.depth + 1 for branch in shown] or [1]
    where = {"xycoords": ("axes fraction", "data"), **_TEXT}
    texts = [
        ax.annotate(rule, (0, y), (0, 0), **where) for rule, y in zip(rules, lines, strict=True)
    ]
    widths = [text.get_window_extent().width * 72 / ax.figure.dpi for text in texts]
    width, parents = (
        max(_INDENT * depth + size for depth, size in zip(depths, widths, strict=True)) + 10,
        [0.0],
    )
    for text, depth, y, size, last in zip(
        texts, depths, lines, widths, [b.last for b in shown] or [True], strict=True
    ):
        start = _INDENT * depth - width
        text.xyann = (start, 0)
        corner = offset_copy(
            ax.get_yaxis_transform(), ax.figure, start - _INDENT + 3, units="points"
        )
        look = {
            "color": "0.6",
            "linewidth": 0.7,
            "clip_on": False,
            "markeredgewidth": 0.7,
            "markevery": [1],
        }
        ax.plot(
            [0, 0],
            [parents[depth - 1], y],
            transform=corner,
            marker=1,
            markersize=_INDENT - 5,
            **look,
        )
        if last:
            leader = {**look, "color": "0.9", "marker": 0, "markersize": -start - size - 5}
            ax.plot([0, 0], [y, y], transform=ax.get_yaxis_transform(), **leader)
        parents[depth:] = [y + 0.5 + 0.4 * text.get_text().count("\n")]
    return float(width)
