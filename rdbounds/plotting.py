"""The public plots: each computes what it shows, draws on the Axes given or a new one, and returns it.

They need the 'plot' extra.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdbounds._core import checks
from rdbounds._core.errors import InputError
from rdbounds.fitting.result import Fit
from rdbounds.models.base import Model
from rdbounds.models.linear import SlopeModel
from rdbounds.oracle.analysis import Analysis, analyze
from rdbounds.published.bounds import Bound, problem_of, rate, rate_distortion_bound, slope_bound
from rdbounds.report import plots
from rdbounds.report.fit_plot import draw_fit
from rdbounds.report.tree_plot import draw_tree
from rdbounds.trees.tree import Tree, as_tree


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
    return plots.draw_risk(analysis, ax)


def plot_rate(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """R(D), with the point at which the published bound is attained.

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
    >>> ax = rd.plot_rate(rd.BooleanModel([1, 0.5]), n=100, ax=Figure().add_subplot())
    >>> ax.has_data()
    True
    """
    bound, cap = _bound(model, n, sigma2), problem_of(model).cap or 1.0
    least = min(cap / 200, bound.distortion / 2 or math.inf)
    distortion = np.union1d(np.linspace(0, cap, 61), np.geomspace(least, cap, 60))
    return plots.draw_rate(distortion, rate(model, distortion), bound, ax, warnings=model.warnings)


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
    chosen, ignored = _bound(model, n, sigma2).allocation, problem_of(model).allocation(math.inf)
    return plots.draw_allocation(chosen, ignored, ax, warnings=model.warnings)


def plot_profiles(
    models: Mapping[str, Model], *, n: ArrayLike, sigma2: float | None = None, bracket: bool = True, ax: Any = None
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
        raise InputError("models", f"must be a non-empty dict from a name to a model; got {models!r}")
    settings: dict[str, Any] = {"n": n, "sigma2": sigma2, "method": "kkt", "bracket": bracket, "empty_leaf": "ancestor"}
    return plots.draw_profiles({name: analyze(model, **settings) for name, model in models.items()}, ax)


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
    return draw_tree(as_tree(tree), None if max_depth is None else checks.whole("max_depth", max_depth), ax)


def _bound(model: Model, n: int, sigma2: float | None) -> Bound:
    solve = slope_bound if isinstance(model, SlopeModel) else rate_distortion_bound
    return solve(model, n=checks.whole("n", n), sigma2=sigma2, method="kkt")
