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
from rdbounds._core.errors import SolverError
from rdbounds._core.rounding import FEW_STEPS, PRODUCT, down, up
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.risk.question import UNRELATED, Question

NAME = "knapsack"
_MAX_BITS = 72
_MAX_STATES = 1500
#: The weight c of the product, in units of the risk. The search sets the a_j to suit it.
_WEIGHT = 4.0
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
    noise: Array


class Certificate(NamedTuple):
    """The b_j in units of `scale`, each log a_j(rare) − log a_j(common), and the h at which to be tightest."""

    toll: Array
    tilt: Array
    surcharge: float
    scale: float


def _counts(question: Question) -> tuple[float, Array, Array]:
    """The rarer value's probability, and the numbers of bits that a cell can fix at it and at the other."""
    pi = cuttable(question).bit_pi
    rare = float(min(pi[0], 1 - pi[0]))
    ones, zeros = (int(min(len(pi), question.depth / -math.log(p))) + 1 for p in (rare, 1 - rare))
    return rare, np.arange(ones)[:, None], np.arange(zeros)


def declines(question: Question) -> str | None:
    parts = cuttable(question)
    rare = np.minimum(parts.bit_pi, 1 - parts.bit_pi)
    if parts.families or not len(rare) or (rare == 0.5).all():
        return UNRELATED
    if np.ptp(rare) > FEW_STEPS / 5 * rare[0]:
        return "the bits have different probabilities"
    _, ones, zeros = _counts(question)
    return "a leaf can fix too many bits to count the ways" if ones.size * zeros.size > 8 * _MAX_STATES else None


def _cells(question: Question, scale: float) -> _Cells:
    parts, (pi, ones, zeros) = cuttable(question), _counts(question)
    variance = np.sort(parts.bit_weight)[::-1] * (pi * (1 - pi) / scale)
    mass, fixed = pi**ones * (1 - pi) ** zeros, ones + zeros
    kept = np.append(np.cumsum(variance[_MAX_BITS:][::-1])[::-1], 0) + parts.fixed / scale
    rest = np.where(fixed < len(kept), kept[fixed.clip(max=len(kept) - 1)], -_IMPOSSIBLE)
    # An idle feature can shrink a cell to where its cost is falling.
    h, noise, _ = (question.capped() if len(variance) < question.model.d else question).weights(mass)
    allowed = (up(mass, margin=PRODUCT) >= question.least_mass) & (fixed <= len(variance))
    return _Cells(pi, variance[:_MAX_BITS], rest, allowed, h, noise / scale)


def _in_range(question: Question, scale: float) -> bool:
    return question.model.variance < 1e12 * scale and question.sigma2 < 1e24 * scale


def _log_factors(pi: float, tilt: Array) -> Array:
    """log a_j at the common and the rare value, for log a_j(rare) − log a_j(common) = tilt_j."""
    common = -np.log1p(pi * np.expm1(tilt))
    return np.stack([common, common + tilt])


def _chords(knots: Array) -> tuple[Array, Array]:
    """The slopes and intercepts of lines whose maximum is at least c·(e^S − 1) between the outer knots."""
    slope = _WEIGHT * np.exp(knots[:-1]) * np.expm1(np.diff(knots)) / np.diff(knots)
    return slope, _WEIGHT * np.expm1(knots[:-1]) - slope * knots[:-1]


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


def check(question: Question, certificate: Certificate) -> float:
    toll, tilt, surcharge, scale = certificate
    if not _in_range(question, scale) or surcharge < 0 or np.abs(tilt).max() > 4 or np.abs(toll).max() > 1e5:
        return 0.0
    cells = _cells(question, scale)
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
    h, noise = cells.h[cells.allowed], cells.noise[cells.allowed]
    # Each state's largest excess is convex in the factor, so interpolating it errs high.
    worst = np.array([np.interp(1 + at, factors, column) for at, column in zip(h, np.transpose(excess), strict=True)])
    size = np.abs(toll).sum() + slope.max() * (low + high + 1) + np.abs(worst) + noise
    return down(noise - worst, size).min() * scale


def search(question: Question, scale: float) -> Certificate:
    if not _in_range(question, scale):
        raise SolverError("the risk is too small beside Var f or the noise to search for a floor")
    # One search serves every rule, if the scale is rounded.
    return _search(replace(question, rule="cell_mean"), 2 ** (round(4 * math.log2(scale)) / 4))


@lru_cache(maxsize=2)
def _search(question: Question, scale: float) -> Certificate:
    """Minimise a soft maximum that is sharpened in steps."""
    from scipy.optimize import minimize

    cells = _cells(question, scale)
    size, pi = len(cells.variance), cells.pi
    # Cells whose noise alone is far above the risk never bind, so the search skips them.
    near = cells.allowed & (cells.noise < 40)
    near[0, 0] = True
    rows = int(near.any(axis=1).sum())
    window = np.s_[:rows, : min(int(near.any(axis=0).sum()), _MAX_STATES // rows)]
    rest, allowed, h, noise = (table[window] for table in cells[2:])
    slope, intercept = _chords(np.array([-3, -1.6, -1.1, -0.75, -0.45, -0.15, 0.15, 0.45, 0.75, 1.1, 1.5, 2.5]))
    bias, surcharge = 0.6, min(0.4 / (question.sigma2 / scale + 0.6), 0.4)

    def soft_maximum(point: Array, temperature: float) -> tuple[float, Array]:
        toll, tilt = point[:size], point[size:] / _WEIGHT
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
        best = np.where(allowed, best - (noise + (h - surcharge) * bias) / temperature, _IMPOSSIBLE)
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
        return value, np.append(used.sum(axis=2) @ [-pi, 1 - pi], by_tilt / _WEIGHT)

    strength = np.minimum(cells.variance / (0.3 / max(int(np.count_nonzero(cells.variance > 0.01)), 1)), 1)
    point = np.append(-0.6 * strength, 0.3 * _WEIGHT * strength)
    bounds = [(-1e4, 1e4)] * size + [(-_WEIGHT, 3 * _WEIGHT)] * size
    for temperature, steps in _SCHEDULE:
        options = {"maxfun": steps, "maxiter": steps, "maxcor": 30}
        point = minimize(soft_maximum, point, (temperature,), "L-BFGS-B", True, bounds=bounds, options=options).x
    return Certificate(point[:size], point[size:] / _WEIGHT, surcharge, scale)
