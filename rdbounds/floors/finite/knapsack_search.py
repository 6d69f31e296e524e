"""The search for the knapsack bound's covering function. Nothing here is trusted.

The function is g(x) = Σ b_j·(x_j − π) + c·(Π a_j(x_j) − 1), as in "The knapsack bound" of
docs/proofs/floors.md. A bit's *toll* is its b_j, and its *tilt* is log a_j(rare) − log a_j(common).
A cell's *excess* is E[g | C] − cost(C), and the floor is minus the largest excess. A cell *binds*
if its excess is the largest.

The search minimises a *soft maximum* of the excesses, T·log Σ exp(excess/T), which is smooth and
nears the maximum as the temperature T falls. That weighs the cells as if one were drawn at random,
with a chance in proportion to exp(excess/T), and the gradient is a mean under that draw.

The cells are too many to list, so they are gathered into *states*. A state is a chord that stands
for the product in g, with the numbers of bits that a cell fixes at the rare value and at the common
one. One pass over the bits gives the soft maximum, and a pass backwards gives its gradient. Costs
are in units of `scale`, which is a rough size of the risk.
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
    """The tolls and tilts that minimise the soft maximum, by L-BFGS at falling temperatures."""
    cells = _likely_to_bind(knapsack.counted(question, scale))
    # A cell with the guessed bias V costs V + h·(σ² + V), which equals the risk at this h.
    binding_h = (1 - _BIAS) / (question.sigma2 / scale + _BIAS)
    problem = _Problem(cells, surcharge=min(binding_h, 1 - _BIAS))

    bits = len(cells.variance)
    toll_bounds = [(-1e4, 1e4)] * bits
    tilt_bounds = [(-WEIGHT, 3 * WEIGHT)] * bits
    point = _first_point(cells.variance)
    for temperature, steps in _SCHEDULE:
        point = scipy.optimize.minimize(
            _soft_maximum,
            point,
            args=(problem, temperature),
            method="L-BFGS-B",
            jac=True,
            bounds=toll_bounds + tilt_bounds,
            options={"maxfun": steps, "maxiter": steps, "maxcor": 30},
        ).x
    toll, tilt = _toll_and_tilt(point)
    return knapsack.Certificate(toll, tilt, problem.surcharge, scale)


def _first_point(variance: Array) -> Array:
    """Where the search starts. A bit's toll and tilt grow in size with its variance, to a limit."""
    strong_bits = max(int(np.count_nonzero(variance > 0.01)), 1)
    strength = np.minimum(variance / (0.3 / strong_bits), 1)
    return np.append(-0.6 * strength, 0.3 * WEIGHT * strength)


def _toll_and_tilt(point: Array) -> tuple[Array, Array]:
    """The tolls and the tilts at a point of the search.

    A point holds the tolls, and then the tilts times c, so that both move g about equally.
    """
    toll, weighted_tilt = np.split(point, 2)
    return toll, weighted_tilt / WEIGHT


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
    toll, tilt = _toll_and_tilt(point)
    state_gain, choice_chances = _forwards(problem, toll, tilt, temperature)

    # The gains allow for (1 + surcharge)·V. A state also pays for its noise, and for the rest of
    # its own h on the guessed bias.
    own_cost = cells.noise + (cells.h - surcharge) * _BIAS
    excess = np.where(cells.allowed, state_gain - own_cost / temperature, IMPOSSIBLE)
    weight = np.exp(excess - excess.max())
    value = temperature * (excess.max() + math.log(weight.sum()))

    chance_fixed = _backwards(weight / weight.sum(), choice_chances)
    return value, _gradient(cells.pi, tilt, chance_fixed)


def _gradient(pi: float, tilt: Array, chance_fixed: Array) -> Array:
    """The soft maximum's gradient, from the chance that each bit is fixed, by value and chord."""
    # Fixing a bit adds its toll times x − π to the excess.
    by_toll = chance_fixed.sum(axis=2) @ [-pi, 1 - pi]

    # It also adds log a_j times the chord's slope. The derivative of log a_j in the tilt is
    # x − π·a_j(rare).
    _, log_at_rare = knapsack.log_factors(pi, tilt)
    tilted_pi = pi * np.exp(log_at_rare)
    at_common = chance_fixed[:, 0] @ _CHORDS.slope
    at_rare = chance_fixed[:, 1] @ _CHORDS.slope
    by_tilt = at_rare * (1 - tilted_pi) - at_common * tilted_pi
    return np.append(by_toll, by_tilt / WEIGHT)


def _forwards(
    problem: _Problem, toll: Array, tilt: Array, temperature: float
) -> tuple[Array, list[Array]]:
    """For each state, the soft maximum of E[g | C] − (1 + surcharge)·V over its cells, over T.

    The bits are taken in turn, and each is left free or is fixed at either value. The second result
    has an array for each bit, with the chance of each of those choices given the state after it.
    """
    cells = problem.cells
    per_variance = 1 + problem.surcharge
    # Before the first bit, a state has its chord's intercept and the bits that g ignores.
    first = (_CHORDS.intercept[:, None, None] - per_variance * cells.rest) / temperature
    gains = knapsack.gains_of(cells, toll, tilt, _CHORDS.slope, per_variance) / temperature

    state_gain = first.astype(np.float32)
    choice_chances = []
    for gain in gains.astype(np.float32):
        options = knapsack.ways_in(state_gain, gain)
        top = options.max(axis=0)
        # These arrays are the search's main cost, so they are changed in place.
        options -= top
        np.maximum(options, -30, out=options)
        np.exp(options, out=options)
        total = options.sum(axis=0)
        state_gain = top + np.log(total)
        options /= total
        choice_chances.append(options)
    return state_gain, choice_chances


def _backwards(state_chance: Array, choice_chances: list[Array]) -> Array:
    """The chance that each bit is fixed, by bit, value and chord. The common value comes first.

    `state_chance` is the chance of each state after the last bit. It is carried back one bit at a
    time, along the choices that `_forwards` recorded.
    """
    chance_fixed = np.zeros((len(choice_chances), 2, len(state_chance)))
    for j in reversed(range(len(choice_chances))):
        by_choice = choice_chances[j] * state_chance
        chance_fixed[j] = by_choice[COMMON:].sum(axis=(2, 3))
        # Before a bit was fixed, the count for its value was 1 less.
        state_chance = by_choice[FREE]
        state_chance[:, :, :-1] += by_choice[COMMON, :, :, 1:]
        state_chance[:, :-1] += by_choice[RARE, :, 1:]
    return chance_fixed
