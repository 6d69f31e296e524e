"""The steps of rarity over which an honest tree's floors take their minimum.

A cell of mass ν has the rarity t = −log ν. On each step, every cost is taken at the end where it is
least, so a minimum over the steps is at most the minimum over all permissible cells. See "Every
rounding goes down" in docs/proofs/floors.md.

For a cell that gets N samples, h is the mean of 1/N and P₀ is the chance that N = 0. Under the rule
`zero`, a floor keeps the `share` θ of what an empty leaf costs.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rdbounds._core import Array, up
from rdbounds.cells.classes import splittable
from rdbounds.floors.values.drawn_values import drawn_square_law
from rdbounds.floors.values.square_law import square_law
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Question

_STEP = 1e-3
_FEWEST_EDGES = 2000


@dataclass(frozen=True, eq=False)
class Rarities:
    """Steps of t that cover every permissible cell. Each array has an entry for each step."""

    model: FullModel
    #: The largest t on the step.
    rarity: Array
    #: The least h, and the least σ²h.
    h: Array
    noise: Array
    #: The least and the largest weight P₀ of the empty-leaf term. It is 0 except under `zero`.
    least_empty: Array
    most_empty: Array

    def surcharge(self, share: float) -> Array:
        """h − θP₀, which is what each unit of a cell's variance costs beyond 1."""
        return np.maximum(self.h - share * self.most_empty, 0)

    def average(self, cost: Array, share: float) -> float:
        """The mean over x of the least over t of cost(t) + σ²h + θP₀·f(x)²."""
        cost = cost + self.noise
        if not (share and self.least_empty.any()):
            return float(cost.min())

        # P₀ rises with t, so only a step that is cheaper than all before it can be the minimum.
        # Of the steps on which P₀ is 0, the last of those is the cheapest.
        useful = np.flatnonzero(cost <= np.minimum.accumulate(cost))
        never_empty = int(np.searchsorted(self.least_empty[useful], 0, "right"))
        useful = useful[max(never_empty - 1, 0) :]

        if self.model.structure is Structure.INDEPENDENT:
            square, chance = square_law(self.model)
        else:
            square, chance = drawn_square_law(self.model)
        totals = cost[useful] + np.outer(share * square, self.least_empty[useful])
        return float(totals.min(axis=1) @ chance)


@lru_cache(maxsize=2)
def rarities_of(question: Question) -> Rarities:
    """The steps for a question. With only fair bits, each step is one multiple of log 2."""
    model = question.model
    pi = model.bits().pi
    pi = pi[splittable(pi, question.least_mass)]
    independent = model.structure is Structure.INDEPENDENT

    if independent and not model.families() and (pi == 0.5).all():
        halvings = np.arange(min(len(pi), int(question.most_rarity / math.log(2))) + 1)
        rarity = halvings * math.log(2)
        largest_mass = smallest_mass = 0.5**halvings
    else:
        limit = question.most_rarity
        if independent:
            limit = min(limit, up(_rarity_of_rarest_point(model, pi)))
        edges = np.linspace(0, limit, max(_FEWEST_EDGES, int(limit / _STEP)))
        rarity = edges[1:]
        largest_mass = np.exp(-edges[:-1])
        smallest_mass = np.exp(-edges[1:])

    # h rises and then falls, so its least value on a step is at one of the step's ends.
    at_smallest = question.weights(smallest_mass)
    h, noise, least_empty = np.minimum(question.weights(largest_mass), at_smallest)
    return Rarities(model, rarity, h, noise, least_empty, at_smallest.square)


def shares_to_try(question: Question) -> tuple[float, ...]:
    """The shares θ of the empty-leaf term that are worth trying."""
    if question.empty_predicts_zero and rarities_of(question).least_empty.any():
        return (0.0, 1.0, 0.5)
    return (0.0,)


def _rarity_of_rarest_point(model: FullModel, pi: Array) -> float:
    """The largest rarity that cuts can reach, where `pi` lists the bits that can be cut."""
    rarity = -np.log(np.minimum(pi, 1 - pi)).sum()
    for family in model.families():
        if not family.shape.rarest:
            return math.inf
        rarity += -len(family.index) * math.log(family.shape.rarest)
    return rarity
