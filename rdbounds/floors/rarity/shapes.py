"""The shapes of cut that the rarity program knows, and how each lowers the children's variances.

A cut gives the share p ≤ 1/2 of a node to the smaller child A, and the rest to the larger child B.
See "The costs" and "Other features" in docs/proofs/rarity-program.md.

V is the node's variance of f, and V_A and V_B are the children's. A family of features has a
`shape` in another sense, which is the law and the function that they share.
"""

from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Curve, Feature
from rdbounds.floors.rarity.enclosure import inverse, where
from rdbounds.laws import scipy_laws
from rdbounds.models import FullModel

#: A cut of a uniform line, or of a feature with no effect.
LINE = 0
#: A cut of a fair bit.
BIT = 1
#: Cuts that lower the variance in the smaller child only, in the larger only, and equally in both.
#: Every cut that raises neither child's variance is a mixture of these three.
SMALLER = 2
LARGER = 3
BOTH = 4

#: The laws whose densities are log-concave: always, and when no shape parameter is below 1.
_LOG_CONCAVE = (
    "norm",
    "halfnorm",
    "truncnorm",
    "skewnorm",
    "expon",
    "logistic",
    "laplace",
    "gumbel_r",
    "triang",
)
_LOG_CONCAVE_FROM_ONE = ("gamma", "beta", "weibull_min")


class Drops(NamedTuple):
    """The effects of a cut, per unit of the variance u of the feature that is cut."""

    #: V − V_A.
    smaller: Any
    #: (V − V_B)/p.
    larger: Any
    #: Δ², the squared difference between the children's means.
    squared_gap: Any


def strongest(model: FullModel) -> Array | None:
    """For each shape of cut, the largest variance of a feature that may be cut in that shape.

    The result is None if the model has a feature on which a cut could raise a child's variance.
    """
    bits = model.bits()
    shape = np.full(model.d, LINE)
    shape[bits.index] = np.where(bits.pi == 0.5, BIT, BOTH)
    for family in model.families():
        # Only a uniform line has a span.
        if family.shape.span is None and model.variances[family.index].any():
            if not _is_log_concave_line(family.shape):
                return None
            shape[family.index] = SMALLER

    largest = np.zeros(BOTH + 1)
    np.maximum.at(largest, shape, model.variances)
    # A line on a log-concave law may be cut in any of the last three shapes.
    largest[LARGER] = largest[SMALLER]
    largest[BOTH] = max(largest[BOTH], largest[SMALLER])
    return largest


def _is_log_concave_line(feature: Feature) -> bool:
    """Whether the feature's function is linear, and its law is known to be log-concave."""
    if not isinstance(feature, Curve) or feature.slope is None:
        return False
    marginal = feature.law.marginal
    if not scipy_laws.is_named(marginal):
        return False
    name = scipy_laws.family(marginal)
    if name not in _LOG_CONCAVE_FROM_ONE:
        return name in _LOG_CONCAVE
    parameters = scipy_laws.parameters(marginal)
    return all(parameters[key] >= 1 for key in parameters.keys() - {"loc", "scale"})


def drops(shape: Array, share: Any) -> Drops:
    """The effects of cuts of these shapes, whose smaller children have these shares p."""
    # A line has the drops 1 − p² and 2 − p, and a fair bit has 1 and 2.
    share_if_line = share * (shape == LINE)
    smaller = np.where(shape == LARGER, 0, 1) - share_if_line * share_if_line
    larger = 2 - share_if_line
    squared_gap = np.where(shape == BIT, 4, 3)
    line_or_bit = shape <= BIT
    if line_or_bit.all():
        return Drops(smaller, larger, squared_gap)

    falls_in_larger = shape >= LARGER
    other_larger = falls_in_larger * inverse(where(falls_in_larger, share, 1.0))
    larger = where(line_or_bit, larger, other_larger)
    # The law of total variance gives pq·Δ² = p·(V − V_A) + q·(V − V_B).
    other_gap = smaller * inverse(1 - share) + larger
    return Drops(smaller, larger, where(line_or_bit, squared_gap, other_gap))
