"""The value floor for each component alone: a line along one feature crosses at most K leaves, which group its values.

It is nearly exact when one feature carries f.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core.rounding import QUADRATURE, down, up
from rdbounds.floors.prices import cuttable
from rdbounds.floors.values import value_floor
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import UNRELATED

NAME = "values"
_MOST_SHAPES = 3


class Certificate(NamedTuple):
    """Nothing: there is no search."""


def declines(question: Budget) -> str | None:
    return None if cuttable(question).families else UNRELATED


def search(question: Budget, scale: float) -> Certificate:
    return Certificate()


def check(question: Budget, certificate: Certificate) -> float:
    floor = 0.0
    for shape, weights in sorted(cuttable(question).families, key=lambda f: -f[0].variance * f[1].sum())[:_MOST_SHAPES]:
        # Each bounded bin's mass moves to the two ends of its range, which adds at most `added` to any error.
        bins = shape.bins(2000)
        bounded = np.isfinite(bins.high - bins.low)
        (mass, mean, variance), low, high = bins.moments.take(bounded), bins.low[bounded], bins.high[bounded]
        upper = mass * np.clip((mean - low) / np.maximum(high - low, 1e-300), 0, 1)
        added = up(mass @ ((mean - low) * (high - mean) - variance), shape.variance, QUADRATURE * shape.numerical)
        error = value_floor(np.append(low, high), np.append(mass - upper, upper), leaves=question.leaves)
        floor += weights.sum() * max(error * mass.sum() - added, 0)
    return down(floor)
