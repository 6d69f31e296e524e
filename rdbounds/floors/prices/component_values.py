"""The value floor, applied to single components of an additive model.

The leaves that a fibre along one feature crosses sort that component's values into groups, so they
cannot do better than the best grouping. The floor is nearly exact when one feature carries f. See
"The value floor" in docs/proofs/floors.md.
"""

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, up
from rdbounds.features import Feature
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.floors.values.grouping import value_floor
from rdbounds.risk import KAPPA, UNRELATED, Budget, Kind, Question

_MOST_SHAPES = 3
_BINS = 2000
#: For an honest tree, the floor is tried only if one feature has more than this share of Var f.
_DOMINANT = 0.6


def _largest_variance(family: tuple[Feature, Array]) -> float:
    shape, weights = family
    return shape.variance * weights.max()


def _strongest(question: Question) -> list[tuple[Feature, Array]]:
    """The strongest few shapes other than bits, each with its features' squared factors."""
    families = sorted(cuttable(question).families, key=_largest_variance, reverse=True)
    return families[:_MOST_SHAPES]


def declines(question: Question) -> str | None:
    """Why the floor does not apply or is not worth computing, if that is so."""
    reason = question.outside(Kind.HONEST, Kind.BUDGET)
    if reason:
        return reason
    families = _strongest(question)
    if not families:
        return UNRELATED
    if isinstance(question, Budget):
        return None
    if _largest_variance(families[0]) > _DOMINANT * question.model.variance:
        return None
    return UNRELATED


def check(question: Question, certificate: tuple[()]) -> float:
    """The floor, which needs no certificate.

    A budget of leaves binds along every feature at once, so the components' floors add up. An
    honest tree pays for its noise only once, so that is charged along the strongest feature alone.
    """
    if declines(question):
        return 0.0
    families = _strongest(question)
    if isinstance(question, Budget):
        total = 0.0
        for shape, weights in families:
            total += weights.sum() * _grouping_error(shape, leaves=question.leaves)
        return down(total)

    shape, weights = families[0]
    weight = weights.max()
    # Less noise only lowers the floor, and this limit keeps the ratio finite.
    noise = min(down(question.sigma2, margin=QUADRATURE), 1e20 * weight * shape.variance) / weight
    error = _grouping_error(shape, price=noise / question.n, cap=KAPPA * noise)
    return down(weight * error + cuttable(question).fixed)


def _grouping_error(shape: Feature, **limits: float) -> float:
    """A lower bound on the cost of grouping a shape's values, under these `value_floor` limits.

    Each bin's mass is moved to the two ends of its range, keeping its mean. That raises no error by
    more than the variance that it adds, which is subtracted. Unbounded bins are left out.
    """
    bins = shape.bins(_BINS)
    bounded = np.isfinite(bins.high - bins.low)
    mass, mean, variance = bins.moments.take(bounded)
    low = bins.low[bounded]
    high = bins.high[bounded]

    mass_at_high = mass * np.clip((mean - low) / np.maximum(high - low, 1e-300), 0, 1)
    added_variance = mass @ ((mean - low) * (high - mean) - variance)
    if shape.numerical:
        added_variance = up(added_variance, shape.variance, QUADRATURE)
    masses = np.append(mass - mass_at_high, mass_at_high)
    error = value_floor(np.append(low, high), masses, **limits)
    return max(error * mass.sum() - added_variance, 0)
