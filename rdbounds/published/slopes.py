"""Theorem C.1's inputs for a model whose components are known: an interval and a least slope per feature.

Each feature is put on its quantile scale, where it is uniform on [0, 1]. A tree's cells are the same on either scale.
"""

from functools import lru_cache

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Feature
from rdbounds.models import FullModel, Model, SlopeModel, Structure
from rdbounds.published import kkt
from rdbounds.published.problem import slope_problem

_STEPS = 4096
_PARTS = 64


def why_no_slopes(model: Model) -> str | None:
    if model.structure is Structure.COPULA:
        return (
            "it needs a least density, and that of correlated features falls to 0 in some corners"
        )
    if model.structure is not Structure.INDEPENDENT:
        return "it needs an additive model"
    if isinstance(model, FullModel) and (
        len(model.bits().index) or not all(f.shape.bounded for f in model.families())
    ):
        return "it needs every feature to be continuous on a bounded interval"
    return None


def cube_slopes(model: Model) -> SlopeModel | None:
    """The model as a SlopeModel, if that takes no choice: it is one, or it is linear in uniform features."""
    if not isinstance(model, FullModel):
        return model if isinstance(model, SlopeModel) else None
    if why_no_slopes(model) or not all(family.shape.span for family in model.families()):
        return None
    beta = np.zeros(model.d)
    for shape, index, factor in model.families():
        beta[index] = factor * np.diff(shape.evaluate(np.array(shape.span)))
    return SlopeModel(beta)


def choose_slopes(model: FullModel, n: int, sigma2: float) -> SlopeModel:
    """The intervals and slopes that give the highest Theorem C.1 bound that we can find."""
    reason = why_no_slopes(model)
    if reason:
        raise InputError("model", f"does not fit Theorem C.1: {reason}")
    families = model.families()
    menus = [_least_slopes(family.shape) for family in families]
    lengths = np.arange(1, _PARTS + 1) / _PARTS

    def candidate(patience: float, weakest: float) -> SlopeModel:
        """Each feature maximises log slope + patience · log length, or is left out if it is weak."""
        beta, log_volume = np.zeros(model.d), 0.0
        for (_, index, factor), slopes in zip(families, menus, strict=True):
            best = int(np.argmax(slopes * lengths**patience))
            slope = np.abs(factor) * slopes[best]
            narrowed = (slope > 0) & (slope * lengths[best] >= weakest)
            beta[index] = np.where(narrowed, slope, np.abs(factor) * slopes[-1])
            log_volume += np.count_nonzero(narrowed) * np.log(lengths[best])
        return (
            SlopeModel(beta, volume=np.exp(log_volume))
            if log_volume > -600
            else SlopeModel(np.zeros(model.d))
        )

    def value(slopes: SlopeModel) -> float:
        problem = slope_problem(slopes)
        return kkt.solve(problem, problem.log_price(n, sigma2 or 1.0)).value

    pairs = zip(families, menus, strict=True)
    reach = max(np.abs(family.factor).max() * (slopes * lengths).max() for family, slopes in pairs)
    thresholds = reach * np.array([0, 0.01, 0.1, 0.3, 0.6, 0.9, 2])
    tried = (
        candidate(patience, weakest)
        for patience in np.geomspace(1, 64, 13)
        for weakest in thresholds
    )
    return max(tried, key=value)


@lru_cache(maxsize=512)
def _least_slopes(shape: Feature) -> Array:
    """For intervals of length 1/64, 2/64, … 1: the highest least |φ′| that any of them has, by differences."""
    secant = np.diff(shape.evaluate(shape.quantile(np.linspace(0, 1, _STEPS + 1)))) * _STEPS
    # φ′ may stray from a secant by about as much as the secant differs from its neighbours.
    bend = np.abs(np.diff(secant, prepend=secant[0], append=secant[-1]))
    safe = np.maximum(np.abs(secant) - 2 * np.maximum(bend[:-1], bend[1:]), 0)
    least, best = safe.reshape(_PARTS, -1).min(axis=1), []
    while len(least):
        best.append(least.max())
        least = np.minimum(least[:-1], least[1:])
    return np.array(best)
