"""The interval bound: a floor for every permissible partition into boxes, at any size.

R* ≥ J(λ) + E_x min_t [ (h − θP₀)·V_min(t) + σ²h + θP₀·f(x)² − λt ]     for all λ ≥ 0 and θ in [0, 1].

A tree of K leaves has a mean depth of at most log K, so its bias is at least J(λ) − λ·log K.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down, up
from rdbounds.cells.classes import splittable
from rdbounds.floors.prices.cut_costs import conjugate, curves_of, cuttable
from rdbounds.floors.values.drawn_values import drawn_square_law
from rdbounds.floors.values.square_law import square_law
from rdbounds.models import Structure
from rdbounds.risk import Budget, Kind, Question

_STEP = 1e-3


class Depths:
    """Intervals of the depth t = −log ν that cover every permissible cell, with each cost at its worse end."""

    def __init__(self, question: Question) -> None:
        self.model, pi, families = (
            question.model,
            question.model.bits().pi,
            question.model.families(),
        )
        self.independent = self.model.structure is Structure.INDEPENDENT
        pi = pi[splittable(pi, question.least_mass)]
        deepest = -np.log(np.minimum(pi, 1 - pi)).sum()
        for shape, index, _ in families:
            deepest += -len(index) * math.log(shape.rarest) if shape.rarest else math.inf
        if self.independent and not families and (pi == 0.5).all():
            halvings = np.arange(min(len(pi), int(question.most_rarity / math.log(2))) + 1)
            self.deep, large = halvings * math.log(2), 0.5**halvings
            small = large
        else:
            limit = min(question.most_rarity, up(deepest) if self.independent else math.inf)
            edges = np.linspace(0, limit, max(2000, int(limit / _STEP)))
            self.deep, large, small = edges[1:], np.exp(-edges[:-1]), np.exp(-edges[1:])
        # h rises and then falls, so its least value on an interval is at an end.
        ends = question.weights(large), question.weights(small)
        self.h, self.noise, self._empty_least = np.minimum(*ends)
        self._empty_most = ends[1].square
        #: The shares θ of the empty-leaf term that are worth trying.
        self.shares = (0.0, 1.0, 0.5) if self._empty_least.any() else (0.0,)

    def surcharge(self, share: float) -> Array:
        """h − θP₀: what each unit of a cell's variance costs beyond 1."""
        return np.maximum(self.h - share * self._empty_most, 0)

    def average(self, cost: Array, share: float) -> float:
        """E_x min_t [cost(t) + σ²h + θP₀·f(x)²]."""
        cost = cost + self.noise
        if not (share and self._empty_least.any()):
            return float(cost.min())
        # P₀ rises with t, so only a depth that is cheaper than all before it can be the minimum.
        useful = np.flatnonzero(cost <= np.minimum.accumulate(cost))
        useful = useful[max(np.searchsorted(self._empty_least[useful], 0, "right") - 1, 0) :]
        square, chance = (square_law if self.independent else drawn_square_law)(self.model)
        return float(
            (cost[useful] + np.outer(share * square, self._empty_least[useful])).min(axis=1)
            @ chance
        )


depths_of = lru_cache(maxsize=2)(Depths)


class Certificate(NamedTuple):
    """λ and θ, and the variance above which a curved feature is priced finely."""

    price: float
    share: float
    fine_above: float


def declines(question: Question) -> str | None:
    """Correlated features are charged nothing here, so the copula floor can add their part."""
    return question.outside(
        Kind.HONEST, Kind.BUDGET, structures=(Structure.INDEPENDENT, Structure.COPULA)
    )


def mean_depth(question: Budget) -> float:
    """The largest mean depth. With independent fair bits depths are multiples of log 2, so it is on a chord of log."""
    model, whole = question.model, question.leaves.bit_length() - 1
    if (
        model.structure is not Structure.INDEPENDENT
        or model.families()
        or (model.bits().pi != 0.5).any()
    ):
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
    return cuttable(question).fixed + np.maximum(
        conjugate(curves.price, curves.single, depths_of(question).deep), 0
    )
