"""A tree of K leaves has a mean depth of at most log K, so its bias is at least J(λ) − λ·log K for every λ ≥ 0."""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import down
from rdbounds.floors.prices.cut_costs import curves_of, cuttable
from rdbounds.models.base import Structure
from rdbounds.risk.question import Budget, Kind

NAME = "leaf_count"


class Certificate(NamedTuple):
    """λ, and the variance above which a curved feature is priced finely."""

    price: float
    fine_above: float


def declines(question: Budget) -> str | None:
    return question.outside(Kind.BUDGET, structures=(Structure.INDEPENDENT, Structure.COPULA))


def mean_depth(question: Budget) -> float:
    """The largest mean depth. With independent fair bits depths are multiples of log 2, so it is on a chord of log."""
    model, whole = question.model, question.leaves.bit_length() - 1
    if model.structure is not Structure.INDEPENDENT or model.families() or (model.bits().pi != 0.5).any():
        return math.log(question.leaves)
    return math.log(2) * (whole + question.leaves / 2**whole - 1)


def check(question: Budget, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    price, curves = max(certificate.price, 0), curves_of(question, certificate.fine_above)
    cuts = cuttable(question).fixed + np.interp(price, curves.price, curves.partition)
    return down(cuts - price * mean_depth(question), cuts)
