"""The knapsack bound: the covering bound for many distinct bits that share one probability.

The covering function is g(x) = Σ b_j·(x_j − π) + c·(Π a_j(x_j) − 1) with E a_j = 1, so E g = 0 and

    R* ≥ min over permissible cells C of  cost(C) − E[g | C].

A cell's mass depends only on how many bits it fixes at the common and at the rare value, so that minimum is a
knapsack over those two counts. A smoothed search picks g; an exact pass then gives the floor, whatever was picked.
The empty-leaf term is left out, so the floor serves every rule.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, PRODUCT, Array, down, up
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.risk import UNRELATED, Kind, Question

_MAX_BITS = 72
MAX_STATES = 1500
#: The weight c of the product, in units of the risk. The search sets the a_j to suit it.
WEIGHT = 4.0
IMPOSSIBLE = -1e30


class Counts(NamedTuple):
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
    ones, zeros = (
        int(min(len(pi), question.most_rarity / -math.log(p))) + 1 for p in (rare, 1 - rare)
    )
    return rare, np.arange(ones)[:, None], np.arange(zeros)


def declines(question: Question) -> str | None:
    if reason := question.outside(Kind.HONEST):
        return reason
    parts = cuttable(question)
    rare = np.minimum(parts.bit_pi, 1 - parts.bit_pi)
    if parts.families or not len(rare) or (rare == 0.5).all():
        return UNRELATED
    if np.ptp(rare) > FEW_STEPS / 5 * rare[0]:
        return "the bits have different probabilities"
    _, ones, zeros = _counts(question)
    return (
        "a leaf can fix too many bits to count the ways"
        if ones.size * zeros.size > 8 * MAX_STATES
        else None
    )


def counted(question: Question, scale: float) -> Counts:
    parts, (pi, ones, zeros) = cuttable(question), _counts(question)
    variance = np.sort(parts.bit_weight)[::-1] * (pi * (1 - pi) / scale)
    mass, fixed = pi**ones * (1 - pi) ** zeros, ones + zeros
    kept = np.append(np.cumsum(variance[_MAX_BITS:][::-1])[::-1], 0) + parts.fixed / scale
    rest = np.where(fixed < len(kept), kept[fixed.clip(max=len(kept) - 1)], -IMPOSSIBLE)
    # An idle feature can shrink a cell to where its cost is falling.
    h, noise, _ = (question.capped() if len(variance) < question.model.d else question).weights(
        mass
    )
    allowed = (up(mass, margin=PRODUCT) >= question.least_mass) & (fixed <= len(variance))
    return Counts(pi, variance[:_MAX_BITS], rest, allowed, h, noise / scale)


def in_range(question: Question, scale: float) -> bool:
    return question.model.variance < 1e12 * scale and question.sigma2 < 1e24 * scale


def log_factors(pi: float, tilt: Array) -> Array:
    """log a_j at the common and the rare value, for log a_j(rare) − log a_j(common) = tilt_j."""
    common = -np.log1p(pi * np.expm1(tilt))
    return np.stack([common, common + tilt])


def chords(knots: Array) -> tuple[Array, Array]:
    """The slopes and intercepts of lines whose maximum is at least c·(e^S − 1) between the outer knots."""
    slope = WEIGHT * np.exp(knots[:-1]) * np.expm1(np.diff(knots)) / np.diff(knots)
    return slope, WEIGHT * np.expm1(knots[:-1]) - slope * knots[:-1]


def gains_of(cells: Counts, toll: Array, tilt: Array, slope: Array, factor: float) -> Array:
    """What each bit adds to E[g | C] − factor·V if it is free, common or rare: by bit, choice and chord."""
    fixed = (
        log_factors(cells.pi, tilt)[:, :, None] * slope
        + np.outer([-cells.pi, 1 - cells.pi], toll)[:, :, None]
    )
    free = np.broadcast_to(-factor * cells.variance[:, None], fixed.shape[1:])
    return np.stack([free, *fixed], axis=1)[..., None, None]


def ways_in(best: Array, gain: Array) -> Array:
    """The three ways into each state."""
    options = np.full((3, *best.shape), IMPOSSIBLE, dtype=best.dtype)
    np.add(best, gain[0], out=options[0])
    np.add(best[:, :, :-1], gain[1], out=options[1, :, :, 1:])
    np.add(best[:, :-1], gain[2], out=options[2, :, 1:])
    return options


def check(question: Question, certificate: Certificate) -> float:
    toll, tilt, surcharge, scale = certificate
    if declines(question) or not in_range(question, scale):
        return 0.0
    if surcharge < 0 or np.abs(tilt).max() > 4 or np.abs(toll).max() > 1e5:
        return 0.0
    cells = counted(question, scale)
    logs = log_factors(cells.pi, tilt)
    # No cell fixes more bits at either value than the tables have rows or columns, so these ends cover every S.
    counts = (cells.h.shape[1] - 1, cells.h.shape[0] - 1)
    low, high = (
        sum(
            np.sort(np.maximum(sign * row, 0))[::-1][:k].sum()
            for row, k in zip(logs, counts, strict=True)
        )
        for sign in (-1, 1)
    )
    slope, intercept = chords(
        np.sinh(np.linspace(np.arcsinh(-low - 1e-3), np.arcsinh(high + 1e-3), 64))
    )
    factors = np.unique(
        np.minimum([1, 1 + surcharge / 2, 1 + surcharge, 1 + 2 * surcharge, 1.3, 2], 2)
    )
    excess = []
    for factor in factors:
        best = -factor * cells.rest + intercept[:, None, None]
        for gain in gains_of(cells, toll, tilt, slope, factor):
            best = ways_in(best, gain).max(axis=0)
        excess.append(best.max(axis=0)[cells.allowed])
    h, noise = cells.h[cells.allowed], cells.noise[cells.allowed]
    # Each state's largest excess is convex in the factor, so interpolating it errs high.
    worst = np.array(
        [
            np.interp(1 + at, factors, column)
            for at, column in zip(h, np.transpose(excess), strict=True)
        ]
    )
    size = np.abs(toll).sum() + slope.max() * (low + high + 1) + np.abs(worst) + noise
    return down(noise - worst, size).min() * scale
