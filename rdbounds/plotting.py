"""The public plots. Each draws on the Axes that is given, or on a new one, and returns it.

They need the 'plot' extra. This module checks their arguments and computes what they show, and the
modules of `rdbounds.report` do the drawing.
"""

from collections.abc import Mapping
from typing import Any

from rdbounds._core import ArrayLike, InputError, checks
from rdbounds.fitting.result import Fit
from rdbounds.models import Model, SlopeModel
from rdbounds.oracle.analysis import Analysis, analyze
from rdbounds.published.bounds import Bound, rate_distortion_bound, slope_bound
from rdbounds.report.bound_plots import (
    draw_allocation,
    draw_budgets,
    draw_profiles,
    draw_rate,
    draw_risk,
)
from rdbounds.report.fit_plot import draw_fit
from rdbounds.report.tree_plot import draw_tree
from rdbounds.scoring.result import TreeScore
from rdbounds.trees import Tree, as_tree


def plot_risk(analysis: Analysis, *, ax: Any = None) -> Any:
    """Plot the brackets, the published lower bounds and Var f against n, on log axes.

    An analysis that has leaves or depths but no n is plotted against those instead. So is one that
    has several of them and a single n.

    Parameters
    ----------
    analysis : Analysis
        The result of `analyze`, best with several sample sizes, numbers of leaves or depths.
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
    if not isinstance(analysis, Analysis):
        kind = type(analysis).__name__
        raise InputError("analysis", f"must be what `analyze` returns; got {kind}")
    if analysis.results and not analysis.sweeps_tree_size:
        return draw_risk(analysis, ax)
    if analysis.leaf_budgets or analysis.depth_budgets:
        return draw_budgets(analysis, ax)
    raise InputError("analysis", "must have at least one n, number of leaves or depth")


def plot_rate(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """Plot the rate-distortion function R(D), and the point that gives the published bound.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel, InteractionModel or SlopeModel
        A model with independent features.
    n : int
        The sample size.
    sigma2 : float, optional
        The noise variance. By default it is the model's own, or 1 if the model has none.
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
    return draw_rate(model, _published_bound(model, n, sigma2), ax)


def plot_allocation(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """Plot each feature's distortion in the published bound, and its distortion if ignored.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or SlopeModel
        A model with independent features.
    n : int
        The sample size.
    sigma2 : float, optional
        The noise variance. By default it is the model's own, or 1 if the model has none.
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
    return draw_allocation(model, _published_bound(model, n, sigma2), ax)


def plot_profiles(
    models: Mapping[str, Model],
    *,
    n: ArrayLike,
    sigma2: float | None = None,
    bracket: bool = True,
    ax: Any = None,
) -> Any:
    """Plot the best honest tree's risk against n, for each of several named models.

    Parameters
    ----------
    models : dict
        The models, each under its name.
    n : array_like
        The sample sizes.
    sigma2 : float, optional
        The noise variance. By default it is each model's own, or 1 if the model has none.
    bracket : bool, default True
        Whether to draw each model's bracket, under the `ancestor` rule for empty leaves. Otherwise
        its published lower bound is drawn.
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
    sizes = checks.sample_sizes(n)
    analyses = {}
    for name, model in models.items():
        analyses[name] = analyze(
            model, n=sizes, sigma2=sigma2, method="kkt", bracket=bracket, empty_leaf="ancestor"
        )
    return draw_profiles(analyses, ax)


def plot_fit(result: Fit, *, ax: Any = None) -> Any:
    """Plot the test error of the fitted tree and of CART against the number of leaves.

    The plot also shows the best model, and its closest copy that has each number of leaves.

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
    >>> crops = [2.9, 5.1, 3.1, 4.9] * 300
    >>> table = pd.DataFrame({"soil": ["clay", "sand"] * 600, "crop": crops})
    >>> rd.plot_fit(rd.fit(table, "crop"), ax=Figure().add_subplot()).get_ylabel()
    'test RMSE'
    """
    if not isinstance(result, Fit):
        raise InputError("result", f"must be what `fit` returns; got {type(result).__name__}")
    return draw_fit(result, ax)


def plot_tree(tree: Tree | TreeScore, *, max_depth: int | None = None, ax: Any = None) -> Any:
    """Draw a tree's rules as an outline, with each leaf's prediction and evidence beside it.

    Parameters
    ----------
    tree : Tree, fitted DistilledTreeRegressor or DistilledTreeClassifier, or result of `score`
        The tree must have leaf values. A result of `score` adds the new rows' evidence.
    max_depth : int, optional
        The levels to show. By default all, or as many as fit in 256 lines.
    ax : matplotlib Axes, optional
        Where to draw. By default on a new figure from pyplot, as large as the tree needs. On your
        own axes the picture shrinks to fit.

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
    if max_depth is not None:
        max_depth = checks.whole("max_depth", max_depth)
    if isinstance(tree, TreeScore):
        return draw_tree(tree.tree, max_depth, ax, tree)
    return draw_tree(as_tree(tree), max_depth, ax)


def _published_bound(model: Model, n: int, sigma2: float | None) -> Bound:
    solve = slope_bound if isinstance(model, SlopeModel) else rate_distortion_bound
    return solve(model, n=checks.whole("n", n), sigma2=sigma2, method="kkt")
