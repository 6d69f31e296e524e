"""The interval bound: a floor for every permissible partition into boxes, at any size.

R* ≥ J(λ) + E_x min_t [ (h − θP₀)·V_min(t) + σ²h + θP₀·f(x)² − λt ]     for all λ ≥ 0 and θ in [0, 1].

A tree of K leaves has a mean depth of at most log K, so its bias is at least J(λ) − λ·log K.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import conjugate, curves_of, cuttable
from rdbounds.models import Structure
from rdbounds.risk import Budget, Kind, Question


class Certificate(NamedTuple):
    """λ and θ, and the variance above which a curved feature is priced finely."""

    price: float
    share: float
    fine_above: float


def declines(question: Question) -> str | None:
    """Correlated features are charged nothing here, so the copula floor can add their part."""
    return question.outside(Kind.HONEST, Kind.BUDGET, structures=(Structure.INDEPENDENT, Structure.COPULA))


def mean_depth(question: Budget) -> float:
    """The largest mean depth. With independent fair bits depths are multiples of log 2, so it is on a chord of log."""
    model, whole = question.model, question.leaves.bit_length() - 1
    if model.structure is not Structure.INDEPENDENT or model.families() or (model.bits().pi != 0.5).any():
        return math.log(question.leaves)
    return math.log(2) * (whole + question.leaves / 2**whole - 1)


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    price, curves = max(certificate.price, 0), curves_of(question, certificate.fine_above)
    cuts = cuttable(question).fixed + np.interp(price, curves.price, curves.partition)
    if isinstance(question, Budget):
        return down(cuts - price * mean_depth(question), cuts)
    depths, share = depths_of(question), float(np.clip(certificate.share, 0, 1))
    surcharge = depths.surcharge(share) * least_variance(question, certificate.fine_above)
    rest = depths.average(surcharge - price * depths.deep, share)
    return down(cuts + rest, cuts + abs(rest))


@lru_cache(maxsize=2)
def least_variance(question: Question, fine_above: float) -> Array:
    """V_min at each of the question's depths."""
    curves = curves_of(question, fine_above)
    return cuttable(question).fixed + np.maximum(conjugate(curves.price, curves.single, depths_of(question).deep), 0)
