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
from rdbounds.models.base import Model
from rdbounds.models.linear import SlopeModel
from rdbounds.oracle.analysis import Analysis, analyze
from rdbounds.published.bounds import Bound, problem_of, rate, rate_distortion_bound, slope_bound
from rdbounds.report import plots


def plot_risk(analysis: Analysis, *, ax: Any = None) -> Any:
    """Risk against n on log axes, from `analyze`: the brackets as bands, the published lower bounds and Var f."""
    return plots.draw_risk(analysis, ax)


def plot_rate(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """R(D), with the point at which the published bound is attained."""
    bound, cap = _bound(model, n, sigma2), problem_of(model).cap or 1.0
    least = min(cap / 200, bound.distortion / 2 or math.inf)
    distortion = np.union1d(np.linspace(0, cap, 61), np.geomspace(least, cap, 60))
    return plots.draw_rate(distortion, rate(model, distortion), bound, ax)


def plot_allocation(model: Model, *, n: int, sigma2: float | None = None, ax: Any = None) -> Any:
    """Each feature's distortion at the optimum, against its distortion if it is ignored."""
    return plots.draw_allocation(_bound(model, n, sigma2).allocation, problem_of(model).allocation(math.inf), ax)


def plot_profiles(
    models: Mapping[str, Model], *, n: ArrayLike, sigma2: float | None = None, bracket: bool = True, ax: Any = None
) -> Any:
    """Risk against n for several named models: the `ancestor` bracket, or without it the published bound."""
    if not isinstance(models, Mapping) or not models:
        raise InputError("models", f"must be a non-empty dict from a name to a model; got {models!r}")
    settings: dict[str, Any] = {"n": n, "sigma2": sigma2, "method": "kkt", "bracket": bracket, "empty_leaf": "ancestor"}
    return plots.draw_profiles({name: analyze(model, **settings) for name, model in models.items()}, ax)


def _bound(model: Model, n: int, sigma2: float | None) -> Bound:
    solve = slope_bound if isinstance(model, SlopeModel) else rate_distortion_bound
    return solve(model, n=checks.whole("n", n), sigma2=sigma2, method="kkt")
