"""Pictures of results. Each function draws on the Axes given, or on a new one, and returns it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rdbounds._core.errors import InputError
from rdbounds.oracle.analysis import Analysis
from rdbounds.published.bounds import Bound
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.figure import COLOURS, axes, correlation_title, finish, literal, one_place

_STYLES = ("-", "--", "-.", ":")
_BANDS = {
    "ancestor": "best tree, as used",
    "zero": "best tree, empty leaves zero",
    "cell_mean": "best tree, ideal empty leaves",
}


def _positive(values: Any) -> np.ndarray:
    """What a log axis cannot show becomes a gap."""
    return np.array([value if value else np.nan for value in values], dtype=float)


def _curve(analysis: Any) -> tuple[list[Any], list[int]]:
    if not isinstance(analysis, Analysis) or not analysis.results:
        raise InputError("analysis", f"must be a result of analyze with at least one n; got {type(analysis).__name__}")
    results = sorted(analysis.results, key=lambda at: at.n)
    return results, [at.n for at in results]


def _log_axes(ax: Any, n: list[int]) -> Any:
    ax.update_datalim([(size, 1) for size in n], updatey=False)
    ax.set_xscale("log")
    if any(np.isfinite(line.get_ydata()).any() for line in ax.lines):
        ax.set_yscale("log")
    return ax


def _band(ax: Any, n: list[int], brackets: list[Any], k: int, label: str | None) -> None:
    low, high = _positive(b.lower for b in brackets), _positive(b.upper for b in brackets)
    colour, marker = COLOURS[k % len(COLOURS)], "o" if one_place(n) else None
    ax.fill_between(n, [b.lower for b in brackets], high, color=colour, alpha=0.25, linewidth=0)
    ax.plot(n, high, color=colour, linewidth=1.6, linestyle=_STYLES[k % 4], marker=marker, label=label)
    ax.plot(n, low, color=colour, linewidth=0.6, marker=marker)


def draw_risk(analysis: Analysis, ax: Any = None) -> Any:
    """Risk against n on log axes: each bracket as a band, the published lower bounds, and Var f."""
    results, n = _curve(analysis)
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, analysis.model)
    for k, (rule, first) in enumerate(results[0].brackets.items()):
        leaves = {0.0: ", leaves of any size", 1.0: ""}.get(first.min_leaf, f", leaves of {first.min_leaf:g} or more")
        _band(ax, n, [at.brackets[rule] for at in results], k, _BANDS[rule] + leaves)
    lower = [
        key
        for key, bound in results[0].bounds.items()
        if bound.side == "lower" and any(at.bounds[key].value for at in results)
    ]
    for k, key in enumerate(lower):
        values = _positive(at.bounds[key].value for at in results)
        marker = "s" if np.isfinite(values).sum() == 1 or one_place(n) else None
        ax.plot(
            n, values, color=COLOURS[2 + k], linestyle=_STYLES[k], linewidth=1.2, marker=marker, label=THEOREMS[key]
        )
    if analysis.variance:
        ax.axhline(analysis.variance, color="0.3", linestyle=":", linewidth=1, label="Var $f$")
    if (budget := analysis.leaf_budget) and budget.lower:
        ax.axhline(budget.lower, color="0.3", linestyle="-.", linewidth=1, label=f"floor for {budget.leaves:,} leaves")
    if analysis.sample_size:
        ax.axhline(analysis.sample_size.risk, color="0.3", linestyle="--", linewidth=0.8, label="target")
    return finish(_log_axes(ax, n), analysis.warnings)


def draw_profiles(analyses: Mapping[str, Analysis], ax: Any = None) -> Any:
    """One band per named model, or its first published bound where it has no bracket."""
    ax, handles = axes(ax, "samples $n$", "excess risk of the best tree"), []
    for k, analysis in enumerate(analyses.values()):
        results, n = _curve(analysis)
        first = len(ax.lines)
        if results[0].brackets:
            _band(ax, n, [next(iter(at.brackets.values())) for at in results], k, None)
        else:
            ax.set_ylabel("lower bound on the excess risk")
            values = _positive(next((b.value for b in at.bounds.values() if b.value), None) for at in results)
            ax.plot(n, values, color=COLOURS[k % len(COLOURS)], linestyle=_STYLES[k % 4], marker="o" * one_place(n))
        handles.append(ax.lines[first])
    # A model's own warnings come first, as a plot has room for only a few.
    warnings = [f"{name}: {text}" for name, analysis in analyses.items() for text in analysis.model.warnings]
    warnings += [f"{name}: {text}" for name, analysis in analyses.items() for text in analysis.warnings]
    names = [literal(str(name)) for name in analyses]
    return finish(_log_axes(ax, n), warnings, list(zip(handles, names, strict=True)))


def draw_rate(
    distortion: np.ndarray, rate_bits: np.ndarray, bound: Bound, ax: Any = None, warnings: Iterable[str] = ()
) -> Any:
    ax = axes(ax, "distortion $D$", "rate $R(D)$ in bits")
    ax.plot(distortion, rate_bits, color=COLOURS[0], label="$R(D)$")
    ax.plot(
        bound.distortion, bound.rate_bits, "o", color=COLOURS[1], clip_on=False, label=f"optimum at $n$ = {bound.n:,}"
    )
    ax.set(xlim=(0, None), ylim=(0, None))
    return finish(ax, warnings)


def draw_allocation(allocation: np.ndarray, caps: np.ndarray, ax: Any = None, warnings: Iterable[str] = ()) -> Any:
    ax = axes(ax, "feature $j$", "distortion $D_j$")
    feature = np.arange(1, len(caps) + 1)
    if len(caps) <= 60:
        ax.bar(feature, caps, color="0.85", label="if the feature is ignored")
        ax.bar(feature, allocation, color=COLOURS[0], label="at the optimum")
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    else:
        ax.plot(feature, caps, color="0.6", label="if the feature is ignored")
        ax.plot(feature, allocation, color=COLOURS[0], label="at the optimum")
        ax.set_xscale("log")
    if caps.any() and caps.max() > 100 * caps[caps > 0].min():
        ax.set_yscale("log")
        ax.set_ylim(bottom=caps[caps > 0].min() / 10, top=caps.max() * 2)
    return finish(ax, warnings)
