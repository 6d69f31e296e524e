"""The picture of a result of `fit`, which shows errors on new rows against the number of leaves."""

from typing import Any

from rdbounds.fitting.description import PLUG_IN
from rdbounds.fitting.result import Fit
from rdbounds.report.figure import COLOURS, axes, finish, literal
from rdbounds.report.fit_scores import LABELS

_TREE_COLOUR = COLOURS[0]
_CART_COLOUR = COLOURS[1]
_USERS_COLOUR = COLOURS[2]
_FLOOR_COLOUR = "0.45"


def draw_fit(result: Fit, ax: Any = None, *, model_file: bool = False) -> Any:
    """Draw the RMSE of each kind of tree against its leaves, and that of the best model.

    The warnings about the fitted additive model are shown only if `model_file` says that the user
    is saving that model.
    """
    error_name = "test RMSE (root of the Brier score)" if result.binary else "test RMSE"
    ax = axes(ax, "most leaves", error_name)
    _draw_curve(ax, result, "cart", LABELS["cart_at_leaves"], _CART_COLOUR, "s")
    _draw_curve(ax, result, "distilled", LABELS["distilled"], _TREE_COLOUR, "o")
    _draw_curve(ax, result, "floor", "closest copy of the best model", _FLOOR_COLOUR, "")
    _draw_level(ax, result, "best_model", "k", "--")
    if "yours" in result.scores:
        _draw_level(ax, result, "yours", _USERS_COLOUR, "-.")
    ax.plot(
        result.leaves,
        result.scores["distilled"].rmse,
        "o",
        color=_TREE_COLOUR,
        markersize=11,
        fillstyle="none",
        label="the tree that you get",
    )
    ax.set_xscale("log", base=2)
    title = f"Predicting {literal(result.target)} on held-out rows, with 95% intervals"
    ax.set_title(title, loc="left", fontsize="medium")

    warnings = list(result.warnings)
    if model_file:
        warnings += [warning for warning in result.model.warnings if warning != PLUG_IN]
    return finish(ax, warnings)


def _draw_curve(ax: Any, result: Fit, name: str, label: str, colour: str, marker: str) -> None:
    """Draw one field of `result.by_leaves`, and shade its 95% intervals."""
    leaves = [point.leaves for point in result.by_leaves]
    errors = [getattr(point, name) for point in result.by_leaves]
    ax.plot(leaves, errors, color=colour, marker=marker, markersize=4, linewidth=1.4, label=label)
    low, high = zip(*(intervals[name] for intervals in result.intervals), strict=True)
    ax.fill_between(leaves, low, high, color=colour, alpha=0.13, linewidth=0)


def _draw_level(ax: Any, result: Fit, name: str, colour: str, style: str) -> None:
    """Draw the RMSE of a model that has no number of leaves right across the plot."""
    rmse = result.scores[name].rmse
    ax.axhline(rmse, color=colour, linestyle=style, linewidth=1, label=LABELS[name])
