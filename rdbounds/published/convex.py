"""The published bounds as cvxpy programs over per-coordinate distortions.

Posed directly, these programs often come back wrong with the status `optimal`. So they are scaled by an estimate of
the optimum, and the objective is evaluated here from the clipped solution. Nothing here uses the closed form.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds._core.solving import solve
from rdbounds.published.problem import Problem
from rdbounds.published.sources import entropy

MAX_COORDINATES = 20_000
#: A bit whose weight is this many times the optimum is resolved to within e⁻⁵⁰, so its weight is capped there.
_HEAVY = 50.0
#: A coordinate whose cap is this small a part of the optimum stays at its cap.
_NEGLIGIBLE = 1e-14
_SETTINGS: tuple[dict[str, Any], ...] = (
    {
        "max_step_fraction": 0.8,
        "tol_gap_abs": 1e-11,
        "tol_gap_rel": 1e-11,
        "tol_feas": 1e-11,
        "max_iter": 400,
    },
    {"max_step_fraction": 0.8},
    {"max_step_fraction": 0.6, "equilibrate_enable": False, "max_iter": 600},
    {"max_step_fraction": 0.95, "min_switch_step_length": 0.01, "max_iter": 600},
)


class Feasible(NamedTuple):
    """A feasible point, with its distortion and rate evaluated outside the solver."""

    distortion: float
    rate: float
    allocation: Array
    #: The slope α that the solver's multiplier implies, as log α.
    log_slope: float


class _Coordinates:
    """The distinct coordinates and their counts."""

    def __init__(self, problem: Problem) -> None:
        if not problem.distinct_at_most(MAX_COORDINATES):
            raise InputError(
                "method", f"cvxpy takes at most {MAX_COORDINATES:,} distinct coordinates; use kkt"
            )
        self.problem = problem
        bits, self.bit_of, self.bit_count = problem.distinct_bits
        self.weight, self.pi = bits.real, bits.imag
        self.log_cap, self.line_of, self.line_count = problem.distinct_lines

    def log_estimate(self, log_price: float) -> float:
        """The best of some feasible points: resolve the strongest bits fully, and the strongest lines to one level."""
        strength = np.log(self.weight)
        top = np.concatenate([strength, self.log_cap])
        levels = np.concatenate([np.unique(top), top.min() - np.geomspace(0.01, 3000, 150)])
        levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), 600)).astype(int)][:, None]
        resolved = strength > levels
        distortion = ~resolved @ (self.bit_count * self.weight * self.pi)
        distortion += np.exp(np.minimum(self.log_cap, levels)) @ self.line_count
        rate = resolved @ (self.bit_count * entropy(self.pi))
        rate = rate + np.maximum(self.log_cap - levels, 0) @ self.line_count / 2
        with np.errstate(divide="ignore"):
            return float(np.logaddexp(np.log(distortion), log_price + rate).min())


def _solutions(
    c: _Coordinates, log_unit: float, heavy: float, log_price: float | None
) -> Iterator[Feasible]:
    """A point for each solver setting that gives one. The program has distortions in units of e^log_unit.

    With a price A it minimises D + A·e^R, and without one the rate at a distortion of one unit.
    """
    import cvxpy as cp

    weight = np.exp(np.minimum(np.log(c.weight) - log_unit, math.log(heavy)))
    bits = np.flatnonzero(c.bit_count * weight * c.pi > _NEGLIGIBLE)
    lines = np.flatnonzero(np.log(c.line_count) + c.log_cap - log_unit > math.log(_NEGLIGIBLE))
    distortion: Any = cp.Constant(0)
    rate: Any = cp.Constant(0)
    box = []
    if len(bits):
        count, pi = c.bit_count[bits], c.pi[bits]
        flips = cp.Variable(len(pi))
        distortion += (count * weight[bits]) @ flips
        rate += count @ (entropy(pi) - cp.entr(flips) - cp.entr(1 - flips))
        box.append(flips <= pi)
    if len(lines):
        count, log_cap = c.line_count[lines], c.log_cap[lines] - log_unit
        log_share = cp.Variable(len(count))
        distortion += cp.sum(cp.exp(log_share + np.log(count)))
        rate += count @ (log_cap - log_share) / 2
        box.append(log_share <= log_cap)
    if log_price is None:
        objective, constraint = rate, distortion <= 1
    else:
        exponent = cp.Variable()
        objective, constraint = (
            distortion + cp.exp(exponent),
            exponent >= log_price - log_unit + rate,
        )

    for settings in _SETTINGS:
        program = cp.Problem(cp.Minimize(objective), [constraint, *box])
        if not solve(program, cp.CLARABEL, **settings) or constraint.dual_value is None:
            continue
        delta, log_distortion = c.pi.copy(), c.log_cap.copy()
        if len(bits):
            delta[bits] = np.clip(np.asarray(flips.value), 0, c.pi[bits])
            delta[weight >= heavy * (1 - 1e-12)] = 0
        if len(lines):
            log_distortion[lines] = np.minimum(
                np.asarray(log_share.value) + log_unit, c.log_cap[lines]
            )
        nats = (
            c.bit_count @ (entropy(c.pi) - entropy(delta))
            + c.line_count @ (c.log_cap - log_distortion) / 2
        )
        allocation = c.problem.spread(
            (c.weight * delta)[c.bit_of], np.exp(log_distortion)[c.line_of]
        )
        if np.isfinite(nats) and float(constraint.dual_value) > 0:
            log_slope = log_unit + math.log(float(constraint.dual_value)) * (
                -1 if log_price is None else 1
            )
            yield Feasible(float(allocation.sum()), max(float(nats), 0.0), allocation, log_slope)


def minimise_tradeoff(problem: Problem, log_price: float) -> Iterator[Feasible]:
    """Candidates for the minimiser of D + A·e^R, one per solver setting. The caller judges them."""
    coordinates = _Coordinates(problem)
    return _solutions(coordinates, coordinates.log_estimate(log_price), _HEAVY, log_price)


def minimise_rate(problem: Problem, distortion: float) -> Iterator[Feasible]:
    """Candidates for the least rate at which the total distortion is at most this."""
    return _solutions(_Coordinates(problem), math.log(distortion), 1e10, None)
