"""The public plots: each computes what it shows, draws on the Axes given or a new one, and returns it.

They need the 'plot' extra.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rdbounds._core import ArrayLike, InputError, checks
from rdbounds.fitting.result import Fit
from rdbounds.models import Model, SlopeModel
from rdbounds.oracle.analysis import Analysis, analyze
from rdbounds.published.bounds import Bound, problem_of, rate, rate_distortion_bound, slope_bound
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.error_plots import draw_fit
from rdbounds.report.figure import COLOURS, axes, correlation_title, finish, literal, one_place
from rdbounds.report.tree_plot import draw_tree
from rdbounds.trees import Tree, as_tree

_STYLES = ("-", "--", "-.", ":")
_BANDS = {
    "ancestor": "best honest tree",
    "zero": "best honest tree, empty leaves zero",
    "cell_mean": "best honest tree, ideal empty leaves",
}


def plot_risk(analysis: Analysis, *, ax: Any = None) -> Any:
    """Risk against n on log axes, from `analyze`: the brackets as bands, the published lower bounds and Var f.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`, best at several sizes.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> analysis = rd.analyze(rd.BooleanModel([1, 0.5]), n=[10, 100, 1000])
    >>> rd.plot_risk(analysis, ax=Figure().add_subplot()).get_xscale()
    'log'
    """
    results, n = _curve(analysis)
    ax = axes(ax, "samples $n$", "excess risk")
    correlation_title(ax, analysis.model)
    for k, (rule, first) in enumerate(results[0].brackets.items()):
        leaves = {0.0: ", leaves of any size", 1.0: ""}.get(
            first.min_leaf, f", leaves of {first.min_leaf:g} or more"
        )
        _band(ax, n, [at.brackets[rule] for at in results], k, _BANDS[rule] + leaves)
    positive = [key for key in results[0].bounds if any(at.bounds[key].value for at in results)]
    lower = [key for key in positive if results[0].bounds[key].side == "lower"]
    for k, key in enumerate(lower):
        values = _positive(at.bounds[key].value for at in results)
        marker = "s" if np.isfinite(values).sum() == 1 or one_place(n) else None
        ax.plot(
            n,
            values,
            color=COLOURS[2 + k],
            linestyle=_STYLES[k],
            lw=1.2,
            marker=marker,
            label=THEOREMS[key],
        )
    if analysis.variance:
        ax.axhline(analysis.variance, color="0.3", linestyle=":", linewidth=1, label="Var $f$")
    if (budget := analysis.leaf_budget) and budget.lower:
        ax.axhline(
            budget.lower,
            color="0.3",
            linestyle="-.",
            linewidth=1,
            label=f"floor for {budget.leaves:,} leaves",
        )
    if analysis.sample_size:
        ax.axhline(
            analysis.sample_size.risk, color="0.3", linestyle="--", linewidth=0.8, label="target"
        )
    return finish(_log_axes(ax, n), analysis.warnings)


def plot_rate(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """R(D), with the point at which the published bound is attained.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel, InteractionModel or SlopeModel
        A model with independent features.
    n : int
        The sample size.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> ax = rd.plot_rate(rd.BooleanModel([1, 0.5]), n=100, ax=Figure().add_subplot())
    >>> ax.has_data()
    True
    """
    bound, cap = _bound(model, n, sigma2), problem_of(model).cap or 1.0
    least = min(cap / 200, bound.distortion / 2 or math.inf)
    distortion = np.union1d(np.linspace(0, cap, 61), np.geomspace(least, cap, 60))
    ax = axes(ax, "distortion $D$", "rate $R(D)$ in bits")
    ax.plot(distortion, rate(model, distortion), color=COLOURS[0], label="$R(D)$")
    label = f"optimum at $n$ = {bound.n:,}"
    ax.plot(bound.distortion, bound.rate_bits, "o", color=COLOURS[1], clip_on=False, label=label)
    ax.set(xlim=(0, None), ylim=(0, None))
    return finish(ax, model.warnings)


def plot_allocation(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """Each feature's distortion at the optimum, against its distortion if it is ignored.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or SlopeModel
        A model with independent features.
    n : int
        The sample size.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> ax = rd.plot_allocation(rd.BooleanModel([1, 0.5]), n=100, ax=Figure().add_subplot())
    >>> ax.has_data()
    True
    """
    allocation, caps = _bound(model, n, sigma2).allocation, problem_of(model).allocation(math.inf)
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
    return finish(ax, model.warnings)


def plot_profiles(
    models: Mapping[str, Model],
    *,
    n: ArrayLike,
    sigma2: float | None = None,
    bracket: bool = True,
    ax: Any = None,
) -> Any:
    """Risk against n for several named models: the `ancestor` bracket, or without it the published bound.

    Parameters
    ----------
    models : dict
        From a name to a model.
    n : array_like
        The sample sizes.
    sigma2 : float, optional
        The noise variance. By default each model's own, else 1.
    bracket : bool, default True
        Whether to draw the bracket.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> models = {"equal": rd.BooleanModel([1, 1]), "unequal": rd.BooleanModel([1, 0.1])}
    >>> rd.plot_profiles(models, n=[10, 100], ax=Figure().add_subplot()).get_xscale()
    'log'
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError(
            "models", f"must be a non-empty dict from a name to a model; got {models!r}"
        )
    settings: dict[str, Any] = {
        "n": n,
        "sigma2": sigma2,
        "method": "kkt",
        "bracket": bracket,
        "empty_leaf": "ancestor",
    }
    analyses = {name: analyze(model, **settings) for name, model in models.items()}
    ax, handles = axes(ax, "samples $n$", "excess risk of the best tree"), []
    for k, analysis in enumerate(analyses.values()):
        results, sizes = _curve(analysis)
        first = len(ax.lines)
        if results[0].brackets:
            _band(ax, sizes, [next(iter(at.brackets.values())) for at in results], k, None)
        else:
            ax.set_ylabel("lower bound on the excess risk")
            values = _positive(
                next((b.value for b in at.bounds.values() if b.value), None) for at in results
            )
            marker = "o" * one_place(sizes)
            ax.plot(
                sizes,
                values,
                color=COLOURS[k % len(COLOURS)],
                linestyle=_STYLES[k % 4],
                marker=marker,
            )
        handles.append(ax.lines[first])
    # A model's own warnings come first, as a plot has room for only a few.
    warnings = [
        f"{name}: {text}" for name, analysis in analyses.items() for text in analysis.model.warnings
    ]
    warnings += [
        f"{name}: {text}" for name, analysis in analyses.items() for text in analysis.warnings
    ]
    names = [literal(str(name)) for name in analyses]
    return finish(_log_axes(ax, sizes), warnings, list(zip(handles, names, strict=True)))


def plot_fit(result: Fit, *, ax: Any = None) -> Any:
    """Test error against the number of leaves: the floor, CART, the distilled tree and the best model.

    Parameters
    ----------
    result : Fit
        The result of `fit`.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> import pandas as pd
    >>> table = pd.DataFrame({"soil": ["clay", "sand"] * 600, "crop": [2.9, 5.1, 3.1, 4.9] * 300})
    >>> rd.plot_fit(rd.fit(table, "crop"), ax=Figure().add_subplot()).get_ylabel()
    'test RMSE'
    """
    if not isinstance(result, Fit):
        raise InputError("result", f"must be what `fit` returns; got {type(result).__name__}")
    return draw_fit(result, ax)


def plot_tree(tree: Tree, *, max_depth: int | None = None, ax: Any = None) -> Any:
    """A tree's rules as an outline, and beside each leaf its prediction and evidence.

    Parameters
    ----------
    tree : Tree or fitted DistilledTreeRegressor or DistilledTreeClassifier
        It must have leaf values.
    max_depth : int, optional
        The levels to show. By default all, or as many as fit in 256 lines.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot, as large as the tree needs.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rdbounds as rd
    >>> from matplotlib.figure import Figure
    >>> tree = rd.Tree([0], [0.5], [-1], [-1], n_features=1, values=[3, 8])
    >>> rd.plot_tree(tree, ax=Figure().add_subplot()).has_data()
    True
    """
    return draw_tree(
        as_tree(tree), None if max_depth is None else checks.whole("max_depth", max_depth), ax
    )


def _bound(model: Model, n: int, sigma2: float | None) -> Bound:
    solve = slope_bound if isinstance(model, SlopeModel) else rate_distortion_bound
    return solve(model, n=checks.whole("n", n), sigma2=sigma2, method="kkt")


def _positive(values: Any) -> np.ndarray:
    """What a log axis cannot show becomes a gap."""
    return np.array([value if value else np.nan for value in values], dtype=float)


def _curve(analysis: Any) -> tuple[list[Any], list[int]]:
    if not isinstance(analysis, Analysis) or not analysis.results:
        raise InputError(
            "analysis",
            f"must be a result of analyze with at least one n; got {type(analysis).__name__}",
        )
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
    ax.plot(
        n, high, color=colour, linewidth=1.6, linestyle=_STYLES[k % 4], marker=marker, label=label
    )
    ax.plot(n, low, color=colour, linewidth=0.6, marker=marker)
