"""Pictures of the published bounds and the brackets for a model."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rdbounds.models import Model
from rdbounds.oracle.analysis import Analysis, AtSize
from rdbounds.oracle.bracket import Ends
from rdbounds.published.bounds import Bound, problem_of, rate
from rdbounds.report.display import leaves_text
from rdbounds.report.figure import (
    COLOURS,
    axes,
    correlation_title,
    finish,
    literal,
    one_place,
    with_gaps,
)
from rdbounds.report.published_text import THEOREMS

_STYLES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX*<>"
_BRACKET_LABELS = {
    "ancestor": "best honest tree",
    "zero": "best honest tree, empty leaves zero",
    "cell_mean": "best honest tree, ideal empty leaves",
}
# The published bounds take the colours after the first two, which are for brackets.
_FIRST_BOUND_COLOUR = 2
# More features than this are drawn as curves, and not as bars.
_MOST_BARS = 60
# Distortions that differ by more than this factor are drawn on a log axis.
_WIDEST_LINEAR_RATIO = 100
# A tree of this depth can have more leaves than any limit on leaves allows.
_DEEPEST_DRAWN = 62
_FLOOR_WIDTH = 0.6
_CEILING_WIDTH = 1.6


def draw_risk(analysis: Analysis, ax: Any) -> Any:
    """Draw the brackets as bands against n, with the published lower bounds and Var f."""
    results = _in_order(analysis)
    sizes = [result.n for result in results]
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, analysis.model)
    for index, rule in enumerate(results[0].brackets):
        brackets = [result.brackets[rule] for result in results]
        _draw_band(ax, sizes, brackets, index, _bracket_label(rule, brackets[0].min_leaf))
    _draw_published_bounds(ax, results)
    _draw_budget_floors(ax, analysis)
    _draw_variance_and_target(ax, analysis)
    _use_log_axes(ax, sizes)
    return finish(ax, analysis.warnings)


def draw_budgets(analysis: Analysis, ax: Any) -> Any:
    """Draw the brackets as bands against the number of leaves, or else against the depth.

    If there are both kinds, the bracket for depth D stands at 2^D leaves, the most that it allows.
    """
    by_leaves = sorted(analysis.leaf_budgets, key=lambda budget: budget.leaves)
    by_depth = sorted(analysis.depth_budgets, key=lambda budget: budget.depth)
    leaves = [budget.leaves for budget in by_leaves]
    depths = [budget.depth for budget in by_depth]

    ax = axes(ax, "limit on leaves" if leaves else "limit on depth", "excess risk")
    correlation_title(ax, analysis.model)
    if leaves:
        _draw_budget_band(ax, leaves, by_leaves, 0, "best tree found")
        ax.set_xscale("log", base=2)
    if leaves and depths:
        most_leaves = [2 ** min(depth, _DEEPEST_DRAWN) for depth in depths]
        label = "best tree found of depth $D$, at $2^D$ leaves"
        _draw_budget_band(ax, most_leaves, by_depth, 1, label)
    elif depths:
        _draw_budget_band(ax, depths, by_depth, 0, "best tree found")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.plot([], [], color="0.3", linewidth=_FLOOR_WIDTH, label="floor: no such tree does better")
    _draw_variance_and_target(ax, analysis)

    # A log axis would hide a risk of 0, which a large enough tree may well attain.
    if all(budget.lower > 0 for budget in (*by_leaves, *by_depth)):
        ax.set_yscale("log")
    return finish(ax, analysis.warnings)


def draw_profiles(analyses: Mapping[str, Analysis], ax: Any) -> Any:
    """Draw each named model's bracket against n, or its published bound if it has no bracket."""
    ax = axes(ax, "samples $n$", "excess risk of the best tree")
    legend = []
    for index, (name, analysis) in enumerate(analyses.items()):
        results = _in_order(analysis)
        sizes = [result.n for result in results]
        if results[0].brackets:
            brackets = [result.brackets["ancestor"] for result in results]
            curve = _draw_band(ax, sizes, brackets, index, None)
        else:
            ax.set_ylabel("lower bound on the excess risk")
            bounds = with_gaps(_first_positive_bound(result) for result in results)
            (curve,) = ax.plot(sizes, bounds, **_curve_look(index, sizes))
        legend.append((curve, literal(str(name))))

    # The models' own warnings come first, as a plot has room for only a few.
    warnings = []
    for name, analysis in analyses.items():
        warnings += [f"{name}: {text}" for text in analysis.model.warnings]
    for name, analysis in analyses.items():
        warnings += [f"{name}: {text}" for text in analysis.warnings]
    _use_log_axes(ax, sizes)
    return finish(ax, warnings, legend)


def draw_rate(model: Model, bound: Bound, ax: Any) -> Any:
    """Draw the rate-distortion function R(D), and the point on it that gives the bound."""
    largest = problem_of(model).cap or 1.0
    # R(D) is steepest near 0, so half of the points crowd there, down to below the bound's own.
    least = min(largest / 200, bound.distortion / 2 or math.inf)
    distortions = np.union1d(np.linspace(0, largest, 61), np.geomspace(least, largest, 60))

    ax = axes(ax, "distortion $D$", "rate $R(D)$ in bits")
    ax.plot(distortions, rate(model, distortions), color=COLOURS[0], label="$R(D)$")
    label = f"optimum at $n$ = {bound.n:,}"
    ax.plot(bound.distortion, bound.rate_bits, "o", color=COLOURS[1], clip_on=False, label=label)
    ax.set(xlim=(0, None), ylim=(0, None))
    return finish(ax, model.warnings)


def draw_allocation(model: Model, bound: Bound, ax: Any) -> Any:
    """Draw each feature's distortion in the bound, over its distortion if it is ignored."""
    if_ignored = problem_of(model).allocation(math.inf)
    features = np.arange(1, len(if_ignored) + 1)
    ax = axes(ax, "feature $j$", "distortion $D_j$")
    if len(features) <= _MOST_BARS:
        ax.bar(features, if_ignored, color="0.85", label="if the feature is ignored")
        ax.bar(features, bound.allocation, color=COLOURS[0], label="at the optimum")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    else:
        ax.plot(features, if_ignored, color="0.6", label="if the feature is ignored")
        ax.plot(features, bound.allocation, color=COLOURS[0], label="at the optimum")
        ax.set_xscale("log")

    positive = if_ignored[if_ignored > 0]
    if positive.size and positive.max() > _WIDEST_LINEAR_RATIO * positive.min():
        ax.set_yscale("log")
        ax.set_ylim(positive.min() / 10, positive.max() * 2)
    return finish(ax, model.warnings)


def _in_order(analysis: Analysis) -> list[AtSize]:
    return sorted(analysis.results, key=lambda result: result.n)


def _first_positive_bound(result: AtSize) -> float | None:
    return next((bound.value for bound in result.bounds.values() if bound.value), None)


def _bracket_label(rule: str, min_leaf: float) -> str:
    """The label of a bracket, which names its least leaf unless that is the usual one."""
    label = _BRACKET_LABELS[rule]
    if min_leaf == 1:
        return label
    if min_leaf == 0:
        return f"{label}, leaves of any size"
    return f"{label}, leaves of {min_leaf:g} or more"


def _curve_look(index: int, sizes: Sequence[int]) -> dict[str, Any]:
    """The colour and line style of a plot's curve number `index`, and a marker if it is a point."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _STYLES[index % len(_STYLES)],
        "marker": "o" if one_place(sizes) else None,
    }


def _draw_band(
    ax: Any, sizes: Sequence[int], brackets: Sequence[Ends], index: int, label: str | None
) -> Any:
    """Shade the brackets, between a thin floor and a thick ceiling. Returns the ceiling's curve."""
    floors = [bracket.lower for bracket in brackets]
    ceilings = with_gaps(bracket.upper for bracket in brackets)
    look = _curve_look(index, sizes)
    ax.fill_between(sizes, floors, ceilings, color=look["color"], alpha=0.25, linewidth=0)
    (curve,) = ax.plot(sizes, ceilings, linewidth=_CEILING_WIDTH, label=label, **look)
    ax.plot(
        sizes, with_gaps(floors), linewidth=_FLOOR_WIDTH, color=look["color"], marker=look["marker"]
    )
    return curve


def _draw_budget_band(
    ax: Any, places: Sequence[int], budgets: Sequence[Ends], index: int, label: str
) -> None:
    """Shade the brackets for some limits on a tree's size, with a marker at each end."""
    floors = [budget.lower for budget in budgets]
    ceilings = [budget.upper for budget in budgets]
    colour = COLOURS[index]
    ceiling_look = {"linestyle": _STYLES[index], "marker": "os"[index], "markersize": 4}
    ax.fill_between(places, floors, ceilings, color=colour, alpha=0.25, linewidth=0)
    ax.plot(places, ceilings, color=colour, linewidth=_CEILING_WIDTH, label=label, **ceiling_look)
    ax.plot(places, floors, color=colour, linewidth=_FLOOR_WIDTH, marker="_")


def _draw_published_bounds(ax: Any, results: Sequence[AtSize]) -> None:
    """Draw each of the paper's lower bounds that is positive at some n."""
    sizes = [result.n for result in results]
    curves = {}
    for theorem, bound in results[0].bounds.items():
        values = [result.bounds[theorem].value for result in results]
        if bound.side == "lower" and any(values):
            curves[theorem] = with_gaps(values)
    for index, (theorem, heights) in enumerate(curves.items()):
        is_point = np.isfinite(heights).sum() == 1 or one_place(sizes)
        ax.plot(
            sizes,
            heights,
            color=COLOURS[_FIRST_BOUND_COLOUR + index],
            linestyle=_STYLES[index],
            linewidth=1.2,
            marker="s" if is_point else None,
            label=THEOREMS[theorem],
        )


def _draw_budget_floors(ax: Any, analysis: Analysis) -> None:
    """Draw the floor for each number of leaves and each depth, which holds at every n."""
    floors = {leaves_text(budget.leaves): budget.lower for budget in analysis.leaf_budgets}
    floors |= {f"depth {budget.depth}": budget.lower for budget in analysis.depth_budgets}
    for index, (limit, floor) in enumerate(floors.items()):
        if floor <= 0:
            continue
        level = ax.axhline(floor, color="0.3", ls="-.", linewidth=1, label=f"floor for {limit}")
        # Each floor has its own marker in its own place, since two may lie at one height.
        level.set_data([0, (index + 1) / (len(floors) + 1), 1], [floor] * 3)
        level.set(marker=_MARKERS[index % len(_MARKERS)], markevery=[1], markersize=5)


def _draw_variance_and_target(ax: Any, analysis: Analysis) -> None:
    if analysis.variance:
        ax.axhline(analysis.variance, color="0.3", linestyle=":", linewidth=1, label="Var $f$")
    if analysis.sample_size:
        target = analysis.sample_size.risk
        ax.axhline(target, color="0.3", linestyle="--", linewidth=0.8, label="target")


def _use_log_axes(ax: Any, sizes: Sequence[int]) -> None:
    """Put all the sizes on a log axis, and the risks too if any of them is positive."""
    ax.update_datalim([(n, 1) for n in sizes], updatey=False)
    ax.set_xscale("log")
    if any(np.isfinite(line.get_ydata()).any() for line in ax.lines):
        ax.set_yscale("log")
