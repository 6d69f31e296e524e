"""The searches that give each floor on finite features its certificate. Nothing here is trusted.

Each takes a question and a rough size of its risk, as `floors.methods` asks.

A covering function is one whose mean on each cell is at most that cell's cost, so that its overall
mean is a floor. See "The covering program" in docs/proofs/floors.md. An *idle* feature is one that
has no effect.
"""

import math
from dataclasses import replace

import numpy as np
import scipy

from rdbounds._core import SolverError
from rdbounds.cells.lattice import TOO_MANY, lattice
from rdbounds.floors.finite import covering, knapsack, knapsack_search, leaf_charge
from rdbounds.floors.finite.cover_program import best_cover
from rdbounds.floors.finite.cover_updates import updated_cover
from rdbounds.risk import Budget, Honest

#: The most cells that the linear program takes.
_MAX_CELLS = 7000


def by_program(question: Honest, scale: float) -> covering.Certificate:
    """The best covering function, with the features that have no effect if there is room."""
    for idle in (True, False):
        costs = _costs_for_program(question, idle)
        if costs:
            cover = best_cover(costs, scale)
            return covering.Certificate(cover.g, cover.scale, idle)
    raise SolverError(TOO_MANY)


def by_updates(question: Honest, scale: float) -> covering.Certificate:
    """A good covering function, for more cells than the linear program can take."""
    costs = covering.costs(question, False)
    if costs is None:
        raise SolverError(TOO_MANY)
    return covering.Certificate(updated_cover(costs, scale), scale, False)


def leaf_price(question: Budget, scale: float) -> float:
    """The price of the whole budget at which `priced_leaves` is highest."""

    def loss(log_multiple: float) -> float:
        return -leaf_charge.check(question, scale * math.exp(log_multiple)) / scale

    options = {"maxiter": 24, "xatol": 1e-4}
    best = scipy.optimize.minimize_scalar(loss, bounds=(-5, 7), options=options)
    return scale * math.exp(best.x)


def for_knapsack(question: Honest, scale: float) -> knapsack.Certificate:
    """A certificate for the knapsack bound."""
    if not knapsack.in_range(question, scale):
        raise SolverError("the risk is too small beside Var f or the noise to search for a floor")
    # The bound is the same under every rule, so with a rounded scale one cached search serves all.
    rounded_scale = 2 ** (round(4 * math.log2(scale)) / 4)
    return knapsack_search.best_certificate(replace(question, rule="cell_mean"), rounded_scale)


def _costs_for_program(question: Honest, idle: bool) -> covering.Costs | None:
    """The cells' costs, or None if the linear program on them would be too large."""
    space = lattice(question, idle=idle)
    if isinstance(space, str) or space.size > _MAX_CELLS:
        return None
    costs = covering.costs(question, idle)
    if costs is None:
        return None
    entries = math.prod(int(np.count_nonzero(law)) for law in costs.laws)
    return costs if entries <= covering.MAX_ENTRIES else None
