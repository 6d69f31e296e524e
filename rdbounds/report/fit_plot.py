"""The picture of `fit`: test error against the number of leaves."""

from typing import Any

from rdbounds.fitting.description import PLUG_IN
from rdbounds.fitting.result import Fit
from rdbounds.report.figure import COLOURS, axes, finish, literal
from rdbounds.report.fit import LABELS


def draw_fit(result: Fit, ax: Any = None, *, model_file: bool = False) -> Any:
    """The warnings about the additive model are shown only with its `model_file`."""
    ax = axes(ax, "most leaves", "test RMSE" + " (root of the Brier score)" * result.binary)
    leaves, floor, cart, distilled = zip(*result.by_leaves, strict=True)
    look = {"markersize": 4, "linewidth": 1.4}
    ax.plot(leaves, cart, "s-", color=COLOURS[1], label=LABELS["cart_at_leaves"], **look)
    ax.plot(leaves, distilled, "o-", color=COLOURS[0], label=LABELS["distilled"], **look)
    ax.plot(leaves, floor, "-", color="0.45", label=f"{LABELS['leaf_floor']} (estimate)", **look)
    for name, colour in (("cart", COLOURS[1]), ("floor", "0.45"), ("distilled", COLOURS[0])):
        low, high = zip(*(at[name] for at in result.intervals), strict=True)
        ax.fill_between(leaves, low, high, color=colour, alpha=0.13, linewidth=0)
    ax.axhline(result.scores["best_model"].rmse, color="k", linestyle="--", linewidth=1, label=LABELS["best_model"])
    if "yours" in result.scores:
        ax.axhline(result.scores["yours"].rmse, color=COLOURS[2], linestyle="-.", linewidth=1, label=LABELS["yours"])
    ring = {"color": COLOURS[0], "markersize": 11, "fillstyle": "none", "label": "the tree that you get"}
    ax.plot([result.leaves], [result.scores["distilled"].rmse], "o", **ring)
    ax.set_xscale("log")
    title = f"Predicting {literal(result.target)} from {result.n:,} rows, with 95% intervals"
    ax.set_title(title, loc="left", fontsize="medium")
    finish(ax, [*result.warnings, *(warning for warning in result.model.warnings if model_file and warning != PLUG_IN)])
    ticks = [size for size in leaves if size & (size - 1) == 0][:: 1 + (len(leaves) > 10)]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.set_xticks([], minor=True)
    return ax
