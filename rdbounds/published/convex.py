"""The published bounds as cvxpy programs over per-coordinate distortions.

Posed directly, these programs often come back wrong with the status `optimal`. So they are scaled
by an estimate of the optimum, and the objective is evaluated here, from the solution clipped to its
limits. Nothing here uses the closed form. docs/proofs/published-bounds.md defines the symbols.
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
#: Weights are limited to this many times the optimum. Such a bit is resolved to within e⁻⁵⁰.
_HEAVY = 50.0
#: A coordinate whose cap is this small a part of the optimum stays at its cap.
_NEGLIGIBLE = 1e-14
#: The settings of Clarabel that are tried, in order.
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


class _Bits(NamedTuple):
    """The distinct bits, how many features each stands for, and which of them each feature is."""

    weight: Array
    pi: Array
    copies: Array
    of_feature: Array


class _Lines(NamedTuple):
    """The same for the distinct lines."""

    log_cap: Array
    copies: Array
    of_feature: Array


class _Part(NamedTuple):
    """What the bits, or the lines, add to a program."""

    #: The coordinates that are variables. The others are negligible, and stay at their caps.
    free: Array
    variable: Any = None
    distortion: Any = 0
    rate: Any = 0
    limits: tuple[Any, ...] = ()


def minimise_tradeoff(problem: Problem, log_price: float) -> Iterator[Feasible]:
    """Candidates for the minimiser of D + A·e^R, one per solver setting. The caller judges them."""
    log_unit = _log_estimate(*_distinct(problem), log_price)
    return _solutions(problem, log_unit, _HEAVY, log_price)


def minimise_rate(problem: Problem, distortion: float) -> Iterator[Feasible]:
    """Candidates for the least rate at which the total distortion is at most this."""
    return _solutions(problem, math.log(distortion), 1e10, None)


def _distinct(problem: Problem) -> tuple[_Bits, _Lines]:
    """The distinct bits and lines, or an error if they are too many for the program.

    Equal coordinates get equal distortions at the optimum, so they share one variable.
    """
    if not problem.distinct_at_most(MAX_COORDINATES):
        raise InputError(
            "method", f"cvxpy takes at most {MAX_COORDINATES:,} distinct coordinates; use kkt"
        )
    pairs, bit_of, bit_copies = problem.distinct_bits
    log_cap, line_of, line_copies = problem.distinct_lines
    return _Bits(pairs.real, pairs.imag, bit_copies, bit_of), _Lines(log_cap, line_copies, line_of)


def _log_estimate(bits: _Bits, lines: _Lines, log_price: float) -> float:
    """A rough optimum, as the log of the least objective among up to 600 simple feasible points.

    Each point has a level. A bit whose weight β² is above it gets no distortion, and any other
    stays at its cap. A line's distortion is the smaller of the level and its cap.
    """
    log_weight = np.log(bits.weight)
    log_sizes = np.concatenate([log_weight, lines.log_cap])
    below_all = log_sizes.min() - np.geomspace(0.01, 3000, 150)
    levels = np.concatenate([np.unique(log_sizes), below_all])
    levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), 600)).astype(int)][:, None]
    resolved = log_weight > levels
    distortion = ~resolved @ (bits.copies * bits.weight * bits.pi)
    distortion += np.exp(np.minimum(lines.log_cap, levels)) @ lines.copies
    rate = resolved @ (bits.copies * entropy(bits.pi))
    rate = rate + np.maximum(lines.log_cap - levels, 0) @ lines.copies / 2
    with np.errstate(divide="ignore"):
        return float(np.logaddexp(np.log(distortion), log_price + rate).min())


def _bit_part(bits: _Bits, scaled_weight: Array) -> _Part:
    """The bits' part of the program, whose variables are the chances δ_j of a flip."""
    import cvxpy as cp

    free = np.flatnonzero(bits.copies * scaled_weight * bits.pi > _NEGLIGIBLE)
    if not len(free):
        return _Part(free)
    copies = bits.copies[free]
    pi = bits.pi[free]
    delta = cp.Variable(len(free))
    distortion = (copies * scaled_weight[free]) @ delta
    rate = copies @ (entropy(pi) - cp.entr(delta) - cp.entr(1 - delta))
    return _Part(free, delta, distortion, rate, (delta <= pi,))


def _line_part(lines: _Lines, log_unit: float) -> _Part:
    """The lines' part of the program, whose variables are the logs of their scaled distortions."""
    import cvxpy as cp

    free = np.flatnonzero(np.log(lines.copies) + lines.log_cap - log_unit > math.log(_NEGLIGIBLE))
    if not len(free):
        return _Part(free)
    copies = lines.copies[free]
    log_cap = lines.log_cap[free] - log_unit
    log_share = cp.Variable(len(free))
    distortion = cp.sum(cp.exp(log_share + np.log(copies)))
    rate = copies @ (log_cap - log_share) / 2
    return _Part(free, log_share, distortion, rate, (log_share <= log_cap,))


def _multipliers(bits: _Part, lines: _Part, log_price: float | None) -> Iterator[float]:
    """Solve under each setting, and yield the log α that the main constraint's multiplier implies.

    The price and α are in the program's units. Each solution is left in the parts' variables.
    """
    import cvxpy as cp

    distortion = cp.Constant(0) + bits.distortion + lines.distortion
    rate = cp.Constant(0) + bits.rate + lines.rate
    if log_price is None:
        objective = rate
        constraint = distortion <= 1
    else:
        exponent = cp.Variable()
        objective = distortion + cp.exp(exponent)
        constraint = exponent >= log_price + rate
    for settings in _SETTINGS:
        program = cp.Problem(cp.Minimize(objective), [constraint, *bits.limits, *lines.limits])
        if not solve(program, cp.CLARABEL, **settings) or constraint.dual_value is None:
            continue
        multiplier = float(constraint.dual_value)
        if multiplier > 0:
            yield -math.log(multiplier) if log_price is None else math.log(multiplier)


def _solutions(
    problem: Problem, log_unit: float, heavy: float, log_price: float | None
) -> Iterator[Feasible]:
    """A point for each solver setting that gives one.

    The program has distortions in units of e^log_unit, and weights of at most `heavy` units. With a
    price A it minimises D + A·e^R. Without one it minimises the rate at a distortion of one unit.
    """
    bits, lines = _distinct(problem)
    scaled_weight = np.exp(np.minimum(np.log(bits.weight) - log_unit, math.log(heavy)))
    bit_part = _bit_part(bits, scaled_weight)
    line_part = _line_part(lines, log_unit)
    scaled_price = None if log_price is None else log_price - log_unit
    for scaled_slope in _multipliers(bit_part, line_part, scaled_price):
        delta = bits.pi.copy()
        if len(bit_part.free):
            delta[bit_part.free] = np.maximum(bit_part.variable.value, 0)
            delta[scaled_weight >= heavy * (1 - 1e-12)] = 0
        log_distortion = lines.log_cap.copy()
        if len(line_part.free):
            log_distortion[line_part.free] = line_part.variable.value + log_unit
        # The solver may overstep the caps by its tolerance.
        delta = np.minimum(delta, bits.pi)
        log_distortion = np.minimum(log_distortion, lines.log_cap)

        rate = bits.copies @ (entropy(bits.pi) - entropy(delta))
        rate += lines.copies @ (lines.log_cap - log_distortion) / 2
        allocation = problem.spread(
            (bits.weight * delta)[bits.of_feature], np.exp(log_distortion)[lines.of_feature]
        )
        if np.isfinite(rate):
            distortion = float(allocation.sum())
            yield Feasible(distortion, max(float(rate), 0.0), allocation, log_unit + scaled_slope)
