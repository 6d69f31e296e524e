"""The knapsack bound: the covering bound for many distinct bits that share one probability.

The covering function is g(x) = Σ b_j·(x_j − π) + c·(Π a_j(x_j) − 1) with E a_j = 1, so E g = 0 and

    R* ≥ min over permissible cells C of  cost(C) − E[g | C].

A cell's mass depends only on how many bits it fixes at the common and at the rare value, so that minimum is a
knapsack over those two counts. A smoothed search picks g; an exact pass then gives the floor, whatever was picked.
The empty-leaf term is left out, so the floor serves every rule.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.floors.prices import terms
from rdbounds.risk.occupancy import permissible
from rdbounds.risk.question import Question

_MAX_BITS = 72
_MAX_STATES = 1500
#: The weight c of the product, in units of the risk. The search sets the a_j to suit it.
_PRODUCT = 4.0
_IMPOSSIBLE = -1e30
_SCHEDULE = ((0.03, 30), (0.01, 50), (0.003, 60))


class _Cells(NamedTuple):
    """The problem in units of the risk. Tables have a row per count of rare values and a column per count of common."""

    pi: float
    #: The variances of the strong bits, which g depends on.
    variance: Array
    #: The least variance that the other bits keep, by the numbers of them that are fixed.
    rest: Array
    allowed: Array
    h: Array
    sigma2: float


def knapsack_floor(question: Question, scale: float) -> float | None:
    """The floor, or None unless the model is made of bits with one probability. `scale` is a rough size of the risk."""
    return _cached(replace(question, rule="cell_mean"), 2 ** (round(4 * math.log2(scale)) / 4))


@lru_cache(maxsize=4)
def _cached(question: Question, scale: float) -> float | None:
    cells = _cells(question, scale)
    if cells is None:
        return None
    toll, tilt, surcharge = _search(cells)
    return _verified(cells, toll, tilt, surcharge) * scale


def _cells(question: Question, scale: float) -> _Cells | None:
    parts = terms(question)
    rare = np.minimum(parts.bit_pi, 1 - parts.bit_pi)
    if parts.families or not len(rare) or np.ptp(rare) > 2e-15 * rare[0]:
        return None
    pi, size = float(rare[0]), len(rare)
    variance = np.sort(parts.bit_weight)[::-1] * (pi * (1 - pi) / scale)
    if variance[0] > 1e12 or question.sigma2 > 1e24 * scale:
        return None
    ones = np.arange(min(size, int(question.depth / -math.log(pi))) + 1)[:, None]
    zeros = np.arange(min(size, int(question.depth / -math.log1p(-pi))) + 1)
    if ones.size * zeros.size > 8 * _MAX_STATES:
        return None
    mass, fixed = pi**ones * (1 - pi) ** zeros, ones + zeros
    kept = np.append(np.cumsum(variance[_MAX_BITS:][::-1])[::-1], 0) + parts.fixed / scale
    rest = np.where(fixed < len(kept), kept[fixed.clip(max=len(kept) - 1)], -_IMPOSSIBLE)
    # Features with β = 0 can shrink a cell to where h is falling; capping h at κ allows for that.
    h = replace(question, monotone=question.monotone or size < question.model.d).h(mass)
    allowed = permissible(mass * (1 + 1e-13), question.n) & (fixed <= size)
    return _Cells(pi, variance[:_MAX_BITS], rest, allowed, h, question.sigma2 / scale)


def _log_factors(pi: float, tilt: Array) -> Array:
    """log a_j at the common and the rare value, for log a_j(rare) − log a_j(common) = tilt_j."""
    common = -np.log1p(pi * np.expm1(tilt))
    return np.stack([common, common + tilt])


def _chords(knots: Array) -> tuple[Array, Array]:
    """The slopes and intercepts of lines whose maximum is at least c·(e^S − 1) between the outer knots."""
    slope = _PRODUCT * np.exp(knots[:-1]) * np.expm1(np.diff(knots)) / np.diff(knots)
    return slope, _PRODUCT * np.expm1(knots[:-1]) - slope * knots[:-1]


def _gains(cells: _Cells, toll: Array, tilt: Array, slope: Array, factor: float) -> Array:
    """What each bit adds to E[g | C] − factor·V if it is free, common or rare: by bit, choice and chord."""
    fixed = _log_factors(cells.pi, tilt)[:, :, None] * slope + np.outer([-cells.pi, 1 - cells.pi], toll)[:, :, None]
    free = np.broadcast_to(-factor * cells.variance[:, None], fixed.shape[1:])
    return np.stack([free, *fixed], axis=1)[..., None, None]


def _options(best: Array, gain: Array) -> Array:
    """The three ways into each state."""
    options = np.full((3, *best.shape), _IMPOSSIBLE, dtype=best.dtype)
    np.add(best, gain[0], out=options[0])
    np.add(best[:, :, :-1], gain[1], out=options[1, :, :, 1:])
    np.add(best[:, :-1], gain[2], out=options[2, :, 1:])
    return options


def _verified(cells: _Cells, toll: Array, tilt: Array, surcharge: float) -> float:
    logs = _log_factors(cells.pi, tilt)
    # No cell fixes more bits at either value than the tables have rows or columns, so these ends cover every S.
    counts = (cells.h.shape[1] - 1, cells.h.shape[0] - 1)
    low, high = (
        sum(np.sort(np.maximum(sign * row, 0))[::-1][:k].sum() for row, k in zip(logs, counts, strict=True))
        for sign in (-1, 1)
    )
    slope, intercept = _chords(np.sinh(np.linspace(np.arcsinh(-low - 1e-3), np.arcsinh(high + 1e-3), 64)))
    factors = np.unique(np.minimum([1, 1 + surcharge / 2, 1 + surcharge, 1 + 2 * surcharge, 1.3, 2], 2))
    excess = []
    for factor in factors:
        best = -factor * cells.rest + intercept[:, None, None]
        for gain in _gains(cells, toll, tilt, slope, factor):
            best = _options(best, gain).max(axis=0)
        excess.append(best.max(axis=0)[cells.allowed])
    h = cells.h[cells.allowed]
    # Each state's largest excess is convex in the factor, so interpolating it errs high.
    worst = np.array([np.interp(1 + at, factors, column) for at, column in zip(h, np.transpose(excess), strict=True)])
    rounding = 1e-12 * (np.abs(toll).sum() + slope.max() * (low + high + 1) + np.abs(worst) + cells.sigma2 * h)
    return float((cells.sigma2 * h - worst - rounding).min())


def _search(cells: _Cells) -> tuple[Array, Array, float]:
    """Tolls b, tilts, and the typical h, found by minimising a soft maximum that is sharpened in steps."""
    from scipy.optimize import minimize

    size, pi = len(cells.variance), cells.pi
    # Cells whose noise alone is far above the risk never bind, so the search skips them.
    near = cells.allowed & (cells.sigma2 * cells.h < 40)
    near[0, 0] = True
    rows = int(near.any(axis=1).sum())
    window = np.s_[:rows, : min(int(near.any(axis=0).sum()), _MAX_STATES // rows)]
    allowed, h, rest = cells.allowed[window], cells.h[window], cells.rest[window]
    slope, intercept = _chords(np.array([-3, -1.6, -1.1, -0.75, -0.45, -0.15, 0.15, 0.45, 0.75, 1.1, 1.5, 2.5]))
    bias, surcharge = 0.6, min(0.4 / (cells.sigma2 + 0.6), 0.4)

    def soft_maximum(point: Array, temperature: float) -> tuple[float, Array]:
        toll, tilt = point[:size], point[size:] / _PRODUCT
        best = ((intercept[:, None, None] - (1 + surcharge) * rest) / temperature).astype(np.float32)
        chances = []
        for gain in (_gains(cells, toll, tilt, slope, 1 + surcharge) / temperature).astype(np.float32):
            options = _options(best, gain)
            top = options.max(axis=0)
            options -= top
            np.exp(np.maximum(options, -30, out=options), out=options)
            total = options.sum(axis=0)
            best = top + np.log(total)
            chances.append(np.divide(options, total, out=options))
        best = np.where(allowed, best - (cells.sigma2 * h + (h - surcharge) * bias) / temperature, _IMPOSSIBLE)
        weight = np.exp(best - best.max())
        value, weight = temperature * (best.max() + math.log(weight.sum())), weight / weight.sum()
        used = np.zeros((size, 2, len(slope)))
        for j in reversed(range(size)):
            flow = chances[j] * weight
            used[j] = flow[1:].sum(axis=(2, 3))
            weight = flow[0]
            weight[:, :, :-1] += flow[1, :, :, 1:]
            weight[:, :-1] += flow[2, :, 1:]
        rare = pi * np.exp(_log_factors(pi, tilt)[1])
        by_tilt = (used[:, 1] @ slope) * (1 - rare) - (used[:, 0] @ slope) * rare
        return value, np.append(used.sum(axis=2) @ [-pi, 1 - pi], by_tilt / _PRODUCT)

    strength = np.minimum(cells.variance / (0.3 / max(int(np.count_nonzero(cells.variance > 0.01)), 1)), 1)
    point = np.append(-0.6 * strength, 0.3 * _PRODUCT * strength)
    bounds = [(-1e4, 1e4)] * size + [(-_PRODUCT, 3 * _PRODUCT)] * size
    for temperature, steps in _SCHEDULE:
        options = {"maxfun": steps, "maxiter": steps, "maxcor": 30}
        point = minimize(soft_maximum, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options).x
    return point[:size], point[size:] / _PRODUCT, surcharge
