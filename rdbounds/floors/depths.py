"""The part of a cell's cost that its depth t = −log ν decides, with every rounding down."""

import math

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.cells.classes import splittable_bits
from rdbounds.floors.square_law import square_law
from rdbounds.risk.occupancy import empty_chance
from rdbounds.risk.question import Question

_STEP = 1e-3


class Depths:
    """Intervals of t that cover every permissible cell, with each factor of the cost at its own worse end."""

    def __init__(self, question: Question) -> None:
        self.question, n = question, question.n
        pi, families = splittable_bits(question.model, n).pi, question.model.families()
        deepest = -np.log(np.minimum(pi, 1 - pi)).sum()
        deepest += sum(
            -len(index) * math.log(shape.rarest) if shape.rarest else math.inf for shape, index, _ in families
        )
        if not families and (pi == 0.5).all():
            halvings = np.arange(min(len(pi), int(question.depth / math.log(2))) + 1)
            self.deep, large = halvings * math.log(2), 0.5**halvings
            small = large
        else:
            limit = min(question.depth, deepest * (1 + 1e-12))
            edges = np.linspace(0, limit, max(2000, int(limit / _STEP)))
            self.deep, large, small = edges[1:], np.exp(-edges[:-1]), np.exp(-edges[1:])
        # h rises and then falls, so its least value on an interval is at an end.
        self.h = np.minimum(question.h(large), question.h(small))
        self._empty_least, self._empty_most = empty_chance(large, n), empty_chance(small, n)
        #: The shares θ of the empty-leaf term that are worth trying.
        self.shares = (0.0, 1.0, 0.5) if question.rule == "zero" and self._empty_least.any() else (0.0,)

    def surcharge(self, share: float) -> Array:
        """h − θP₀: what each unit of a cell's variance costs beyond 1."""
        return np.maximum(self.h - share * self._empty_most, 0)

    def average(self, cost: Array, share: float) -> float:
        """E_x min_t [cost(t) + σ²h + θP₀·f(x)²]."""
        cost = cost + self.question.sigma2 * self.h
        if not share:
            return float(cost.min())
        # P₀ rises with t, so only a depth that is cheaper than all before it can be the minimum.
        useful = np.flatnonzero(cost <= np.minimum.accumulate(cost))
        useful = useful[max(np.searchsorted(self._empty_least[useful], 0, "right") - 1, 0) :]
        square, chance = square_law(self.question.model)
        return float((cost[useful] + np.outer(share * square, self._empty_least[useful])).min(axis=1) @ chance)
