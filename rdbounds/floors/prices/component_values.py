"""The value floor for each component alone: the leaves that a line along one feature crosses group its values.

It is nearly exact when one feature carries f.
"""

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, up
from rdbounds.features import Feature
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.floors.values.grouping import value_floor
from rdbounds.risk import KAPPA, UNRELATED, Budget, Kind, Question

_MOST_SHAPES = 3


def _strongest(question: Question) -> list[tuple[Feature, Array]]:
    return sorted(cuttable(question).families, key=lambda f: -f[0].variance * f[1].max())[
        :_MOST_SHAPES
    ]


def declines(question: Question) -> str | None:
    if reason := question.outside(Kind.HONEST, Kind.BUDGET):
        return reason
    most = 0.6 * question.model.variance
    carries = (shape.variance * weights.max() > most for shape, weights in _strongest(question))
    return (
        None
        if any(carries) or (isinstance(question, Budget) and _strongest(question))
        else UNRELATED
    )


def check(question: Question, certificate: tuple[()]) -> float:
    """A budget binds along every feature at once. An honest tree's noise is charged along the strongest only."""
    if declines(question):
        return 0.0
    if isinstance(question, Budget):
        return down(
            sum(
                w.sum() * _grouped(shape, leaves=question.leaves)
                for shape, w in _strongest(question)
            )
        )
    shape, weight = next((shape, weights.max()) for shape, weights in _strongest(question))
    noise = min(down(question.sigma2, margin=QUADRATURE), 1e20 * weight * shape.variance) / weight
    return down(
        weight * _grouped(shape, price=noise / question.n, cap=KAPPA * noise)
        + cuttable(question).fixed
    )


def _grouped(shape: Feature, **terms: float) -> float:
    """Each bounded bin's mass moves to the two ends of its range, which adds at most `added` to any error."""
    bins = shape.bins(2000)
    bounded = np.isfinite(bins.high - bins.low)
    (mass, mean, variance), low, high = (
        bins.moments.take(bounded),
        bins.low[bounded],
        bins.high[bounded],
    )
    upper = mass * np.clip((mean - low) / np.maximum(high - low, 1e-300), 0, 1)
    added = up(
        mass @ ((mean - low) * (high - mean) - variance),
        shape.variance,
        QUADRATURE * shape.numerical,
    )
    error = value_floor(np.append(low, high), np.append(mass - upper, upper), **terms)
    return max(error * mass.sum() - added, 0)
