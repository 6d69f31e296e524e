"""The search for the knapsack bound's covering function."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.floors.finite import knapsack
from rdbounds.floors.finite.knapsack import IMPOSSIBLE, MAX_STATES, WEIGHT, Certificate
from rdbounds.risk.question import Question

_SCHEDULE = ((0.03, 30), (0.01, 50), (0.003, 60))


def search(question: Question, scale: float) -> Certificate:
    if not knapsack.in_range(question, scale):
        raise SolverError("the risk is too small beside Var f or the noise to search for a floor")
    # One search serves every rule, if the scale is rounded.
    return _search(replace(question, rule="cell_mean"), 2 ** (round(4 * math.log2(scale)) / 4))


@lru_cache(maxsize=2)
def _search(question: Question, scale: float) -> Certificate:
    """Minimise a soft maximum that is sharpened in steps."""
    from scipy.optimize import minimize

    cells = knapsack.counted(question, scale)
    size, pi = len(cells.variance), cells.pi
    # Cells whose noise alone is far above the risk never bind, so the search skips them.
    near = cells.allowed & (cells.noise < 40)
    near[0, 0] = True
    rows = int(near.any(axis=1).sum())
    window = np.s_[:rows, : min(int(near.any(axis=0).sum()), MAX_STATES // rows)]
    rest, allowed, h, noise = (table[window] for table in cells[2:])
    slope, intercept = knapsack.chords(np.array([-3, -1.6, -1.1, -0.75, -0.45, -0.15, 0.15, 0.45, 0.75, 1.1, 1.5, 2.5]))
    bias, surcharge = 0.6, min(0.4 / (question.sigma2 / scale + 0.6), 0.4)

    def soft_maximum(point: Array, temperature: float) -> tuple[float, Array]:
        toll, tilt = point[:size], point[size:] / WEIGHT
        best = ((intercept[:, None, None] - (1 + surcharge) * rest) / temperature).astype(np.float32)
        chances = []
        for gain in (knapsack.gains_of(cells, toll, tilt, slope, 1 + surcharge) / temperature).astype(np.float32):
            options = knapsack.ways_in(best, gain)
            top = options.max(axis=0)
            options -= top
            np.exp(np.maximum(options, -30, out=options), out=options)
            total = options.sum(axis=0)
            best = top + np.log(total)
            chances.append(np.divide(options, total, out=options))
        best = np.where(allowed, best - (noise + (h - surcharge) * bias) / temperature, IMPOSSIBLE)
        weight = np.exp(best - best.max())
        value, weight = temperature * (best.max() + math.log(weight.sum())), weight / weight.sum()
        used = np.zeros((size, 2, len(slope)))
        for j in reversed(range(size)):
            flow = chances[j] * weight
            used[j] = flow[1:].sum(axis=(2, 3))
            weight = flow[0]
            weight[:, :, :-1] += flow[1, :, :, 1:]
            weight[:, :-1] += flow[2, :, 1:]
        rare = pi * np.exp(knapsack.log_factors(pi, tilt)[1])
        by_tilt = (used[:, 1] @ slope) * (1 - rare) - (used[:, 0] @ slope) * rare
        return value, np.append(used.sum(axis=2) @ [-pi, 1 - pi], by_tilt / WEIGHT)

    strength = np.minimum(cells.variance / (0.3 / max(int(np.count_nonzero(cells.variance > 0.01)), 1)), 1)
    point = np.append(-0.6 * strength, 0.3 * WEIGHT * strength)
    bounds = [(-1e4, 1e4)] * size + [(-WEIGHT, 3 * WEIGHT)] * size
    for temperature, steps in _SCHEDULE:
        options = {"maxfun": steps, "maxiter": steps, "maxcor": 30}
        point = minimize(soft_maximum, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options).x
    return Certificate(point[:size], point[size:] / WEIGHT, surcharge, scale)
