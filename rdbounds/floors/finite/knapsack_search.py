"""The search for the knapsack bound's tolls and tilts. Nothing here is trusted.

It minimises a soft maximum, over all cells, of E[g | C] − cost(C). One pass over the bits gives
that maximum, and a pass backwards gives its gradient.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from rdbounds._core import Array
from rdbounds.floors.finite import knapsack
from rdbounds.floors.finite.knapsack import COMMON, FREE, IMPOSSIBLE, MAX_STATES, RARE, WEIGHT
from rdbounds.risk import Honest

#: The temperatures of the soft maximum, and the number of steps at each.
_SCHEDULE = ((0.03, 30), (0.01, 50), (0.003, 60))
#: The search uses only these few chords of the exponential.
_CHORDS = knapsack.chords(
    np.array([-3, -1.6, -1.1, -0.75, -0.45, -0.15, 0.15, 0.45, 0.75, 1.1, 1.5, 2.5])
)
#: A guess at the bias of a binding cell, as a share of the risk.
_BIAS = 0.6
#: A cell whose noise alone is this many times the risk never binds, so it is skipped.
_HOPELESS_NOISE = 40


class _Problem(NamedTuple):
    """The cells that may bind, and the h that stands for every cell's own in the knapsack."""

    cells: knapsack.Counts
    surcharge: float


@lru_cache(maxsize=2)
def best_certificate(question: Honest, scale: float) -> knapsack.Certificate:
    """Minimise the soft maximum by L-BFGS, at falling temperatures."""
    cells = _likely_to_bind(knapsack.counted(question, scale))
    surcharge = min((1 - _BIAS) / (question.sigma2 / scale + _BIAS), 1 - _BIAS)
    problem = _Problem(cells, surcharge)

    # A point holds the tolls, and then the tilts times WEIGHT. Strong bits start with more of each.
    bits = len(cells.variance)
    strong_bits = max(int(np.count_nonzero(cells.variance > 0.01)), 1)
    strength = np.minimum(cells.variance / (0.3 / strong_bits), 1)
    point = np.append(-0.6 * strength, 0.3 * WEIGHT * strength)
    bounds = [(-1e4, 1e4)] * bits + [(-WEIGHT, 3 * WEIGHT)] * bits
    for temperature, steps in _SCHEDULE:
        point = scipy.optimize.minimize(
            _soft_maximum,
            point,
            args=(problem, temperature),
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxfun": steps, "maxiter": steps, "maxcor": 30},
        ).x
    return knapsack.Certificate(point[:bits], point[bits:] / WEIGHT, surcharge, scale)


def _likely_to_bind(cells: knapsack.Counts) -> knapsack.Counts:
    """The tables cut down to the counts at which the noise is not hopeless, within MAX_STATES."""
    near = cells.allowed & (cells.noise < _HOPELESS_NOISE)
    near[0, 0] = True
    rows = int(near.any(axis=1).sum())
    columns = min(int(near.any(axis=0).sum()), MAX_STATES // rows)
    return cells._replace(
        rest=cells.rest[:rows, :columns],
        allowed=cells.allowed[:rows, :columns],
        h=cells.h[:rows, :columns],
        noise=cells.noise[:rows, :columns],
    )


def _soft_maximum(point: Array, problem: _Problem, temperature: float) -> tuple[float, Array]:
    """The soft maximum of the cells' excess, and its gradient at this point."""
    cells, surcharge = problem
    toll, weighted_tilt = np.split(point, 2)
    tilt = weighted_tilt / WEIGHT
    first = (_CHORDS.intercept[:, None, None] - (1 + surcharge) * cells.rest) / temperature
    gains = knapsack.gains_of(cells, toll, tilt, _CHORDS.slope, 1 + surcharge) / temperature
    best, choice_chances = _forwards(first.astype(np.float32), gains.astype(np.float32))

    own_cost = cells.noise + (cells.h - surcharge) * _BIAS
    excess = np.where(cells.allowed, best - own_cost / temperature, IMPOSSIBLE)
    weight = np.exp(excess - excess.max())
    value = temperature * (excess.max() + math.log(weight.sum()))

    # The rest is the gradient, from the chance that the soft maximum's cell fixes each bit.
    fixed = _backwards(weight / weight.sum(), choice_chances)
    by_toll = fixed.sum(axis=2) @ [-cells.pi, 1 - cells.pi]
    tilted_pi = cells.pi * np.exp(knapsack.log_factors(cells.pi, tilt)[1])
    at_common = fixed[:, 0] @ _CHORDS.slope
    at_rare = fixed[:, 1] @ _CHORDS.slope
    by_tilt = at_rare * (1 - tilted_pi) - at_common * tilted_pi
    return value, np.append(by_toll, by_tilt / WEIGHT)


def _forwards(best: Array, gains: Array) -> tuple[Array, list[Array]]:
    """The knapsack with soft maxima, and for each bit the chance of each way into each state."""
    choice_chances = []
    for gain in gains:
        options = knapsack.ways_in(best, gain)
        top = options.max(axis=0)
        # These arrays are the search's main cost, so they are changed in place.
        options -= top
        np.exp(np.maximum(options, -30, out=options), out=options)
        total = options.sum(axis=0)
        best = top + np.log(total)
        choice_chances.append(np.divide(options, total, out=options))
    return best, choice_chances


def _backwards(weight: Array, choice_chances: list[Array]) -> Array:
    """The chance that each bit is fixed, by bit, value and chord, from the last states' weights."""
    fixed = np.zeros((len(choice_chances), 2, len(weight)))
    for j in reversed(range(len(choice_chances))):
        flow = choice_chances[j] * weight
        fixed[j] = flow[COMMON:].sum(axis=(2, 3))
        weight = flow[FREE]
        weight[:, :, :-1] += flow[COMMON, :, :, 1:]
        weight[:, :-1] += flow[RARE, :, 1:]
    return fixed
