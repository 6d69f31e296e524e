"""What the two value floors for single components of an additive model share.

The leaves that a fibre along one feature crosses sort that component's values into groups, so they
cannot do better than the best grouping. The floor is nearly exact when one feature carries f. See
"The value floor" in docs/proofs/floors.md.

A *shape* is a law and a function that several features share. Their *weights* are the squares of
their own factors, and a *family* is a shape with those weights.
"""

import numpy as np

from rdbounds._core import QUADRATURE, Array, up
from rdbounds.features import Feature
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.floors.values.grouping import value_floor
from rdbounds.risk import Question

_MOST_SHAPES = 3
_BINS = 2000


def largest_variance(family: tuple[Feature, Array]) -> float:
    """The variance of the strongest component that has this shape."""
    shape, weights = family
    return shape.variance * weights.max()


def strongest_shapes(question: Question) -> list[tuple[Feature, Array]]:
    """The strongest few shapes other than bits, each with its features' squared factors."""
    families = sorted(cuttable(question).families, key=largest_variance, reverse=True)
    return families[:_MOST_SHAPES]


def grouping_error(shape: Feature, **limits: float) -> float:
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
