"""Theorem C.1's inputs for a model of known components: an interval and a least slope for each.

Each feature is put on its quantile scale, where it is uniform on [0, 1]. A tree's cells are the
same on either scale. See "The three general bounds" in docs/proofs/published-bounds.md.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Feature
from rdbounds.models import FullModel, Model, SlopeModel, Structure
from rdbounds.models.base import Family
from rdbounds.published import kkt
from rdbounds.published.problem import slope_problem

#: Slopes are measured on this many steps, and intervals are made of whole parts.
_STEPS = 4096
_PARTS = 64
_LENGTHS = np.arange(1, _PARTS + 1) / _PARTS
#: The boxes that are tried: each `length_weight` of `_candidate`, with each `least_rise` as a share
#: of the largest rise.
_LENGTH_WEIGHTS = np.geomspace(1, 64, 13)
_RISE_SHARES = np.array([0, 0.01, 0.1, 0.3, 0.6, 0.9, 2])


def why_no_slopes(model: Model) -> str | None:
    """The reason that Theorem C.1 does not apply to this model, or None if it does."""
    if model.structure is Structure.COPULA:
        return (
            "it needs a least density, and that of correlated features falls to 0 in some corners"
        )
    if model.structure is not Structure.INDEPENDENT:
        return "it needs an additive model"
    if not isinstance(model, FullModel):
        return None
    bounded = all(family.shape.bounded for family in model.families())
    if len(model.bits().index) or not bounded:
        return "it needs every feature to be continuous on a bounded interval"
    return None


def cube_slopes(model: Model) -> SlopeModel | None:
    """The model as a SlopeModel, if it is one or is linear in uniform features. Otherwise None."""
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
    slopes = [_least_slopes(family.shape) for family in families]
    largest_rise = max(map(_largest_rise, families, slopes))
    settings = product(_LENGTH_WEIGHTS, largest_rise * _RISE_SHARES)
    candidates = (_candidate(model.d, families, slopes, *setting) for setting in settings)

    def bound(candidate: SlopeModel) -> float:
        problem = slope_problem(candidate)
        return kkt.solve(problem, problem.log_price(n, sigma2 or 1.0)).value

    return max(candidates, key=bound)


def _largest_rise(family: Family, slopes: Array) -> float:
    """The largest product of an interval's length and its least slope, within a family."""
    return float(np.abs(family.factor).max() * (slopes * _LENGTHS).max())


def _candidate(
    d: int, families: list[Family], slopes: list[Array], length_weight: float, least_rise: float
) -> SlopeModel:
    """A box in which each feature has the interval that maximises slope · length^length_weight.

    A feature whose slope · length would be below `least_rise` is not worth any of the box's volume,
    so it keeps its whole range.
    """
    beta = np.zeros(d)
    log_volume = 0.0
    for family, by_length in zip(families, slopes, strict=True):
        best = int(np.argmax(by_length * _LENGTHS**length_weight))
        size = np.abs(family.factor)
        slope = size * by_length[best]
        narrowed = (slope > 0) & (slope * _LENGTHS[best] >= least_rise)
        beta[family.index] = np.where(narrowed, slope, size * by_length[-1])
        log_volume += np.count_nonzero(narrowed) * np.log(_LENGTHS[best])
    if log_volume <= -600:
        # The volume is close to underflow, so the box is of no use.
        return SlopeModel(np.zeros(d))
    return SlopeModel(beta, volume=np.exp(log_volume))


@lru_cache(maxsize=512)
def _least_slopes(shape: Feature) -> Array:
    """For each of `_LENGTHS`, the highest least |φ′| that any interval of that length has."""
    secant = np.diff(shape.evaluate(shape.quantile(np.linspace(0, 1, _STEPS + 1)))) * _STEPS
    # φ′ may stray from a secant by about as much as the secant differs from its neighbours.
    bend = np.abs(np.diff(secant, prepend=secant[0], append=secant[-1]))
    safe = np.maximum(np.abs(secant) - 2 * np.maximum(bend[:-1], bend[1:]), 0)
    # `least` has an entry for each interval of the current length, which grows by a part a round.
    least = safe.reshape(_PARTS, -1).min(axis=1)
    best = []
    while len(least):
        best.append(least.max())
        least = np.minimum(least[:-1], least[1:])
    return np.array(best)
