"""The closed form for the published bounds ("Methods" in docs/proofs/published-bounds.md).

The optimum of D + A·e^R(D) is at the slope α that solves log α = log A + R(α). The value reported
is the dual at that slope, which is at most the infimum even if the root is inexact.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdbounds._core import STEP, down
from rdbounds.published.problem import Problem
from rdbounds.published.sources import MAX_EXPONENT, BitSource, LineSource, Point

#: With many bits, a first estimate of the root uses only this many of the strongest.
_STRONGEST = 128

#: The total distortion and rate as a function of log α.
_Curve = Callable[[float], Point]


class Optimum(NamedTuple):
    """The solution at one slope."""

    #: A certified lower bound on inf_D {D + A·e^R(D)}.
    value: float
    distortion: float
    rate: float
    log_slope: float


def solve(problem: Problem, log_price: float) -> Optimum:
    """The optimum for the price A, before the problem's scale is applied."""
    bits = problem.bits
    lines = problem.lines
    if not len(bits.weight):
        log_slope = lines.root(log_price)
        return _certified(lines.at(log_slope), log_price, log_slope)
    lowest = log_price
    if len(bits.weight) > 4 * _STRONGEST:
        # Fewer bits have a lower root. Above it, most of the others are weak and are summed once.
        fewer = _curve(bits.strongest(_STRONGEST), lines, lowest)
        estimate = _optimal_slope(fewer, log_price, lowest, tolerance=0.05)
        lowest = max(lowest, estimate - 0.11)  # The margin covers that tolerance.
    curve = _curve(bits, lines, lowest)
    log_slope = _optimal_slope(curve, log_price, lowest)
    return _certified(curve(log_slope), log_price, log_slope)


def certificate(problem: Problem, log_price: float, log_slope: float) -> float:
    """The dual value at any slope. It is at most the infimum, and equal to it at the root."""
    return _certified(_point(problem, log_slope), log_price, log_slope).value


def rate_at(problem: Problem, distortion: float) -> float:
    """R(D) in nats, for a distortion strictly between 0 and the problem's cap."""
    weight = problem.bits.weight
    # At the low end every bit is resolved to underflow, and every line is below its share of D.
    log_equal_share = math.log(distortion) - math.log(problem.d)
    low = min(log_equal_share, math.log(weight.min(initial=1e300)) - 8)
    # At the high end every coordinate is at its cap.
    log_heaviest_bit = math.log(weight.max(initial=1e-320))
    log_heaviest_line = float(problem.lines.log_cap.max(initial=-np.inf))
    high = min(max(log_heaviest_bit, log_heaviest_line) + 40, MAX_EXPONENT)

    def excess(log_slope: float) -> float:
        return min(_point(problem, log_slope).distortion / distortion, 10) - 1

    return _point(problem, _root(excess, low, high)).rate


def dual_rate(problem: Problem, distortion: float, log_slope: float) -> float:
    """The tangent to R at this slope, evaluated at this distortion. It is at most R(D)."""
    point = _point(problem, log_slope)
    return point.rate + (point.distortion - distortion) / math.exp(log_slope)


def _curve(bits: BitSource, lines: LineSource, lowest: float) -> _Curve:
    """The map from any log α ≥ `lowest` to the total distortion and rate."""
    if not len(bits.weight):
        return lines.at
    of_bits = bits.above(lowest)
    if not len(lines.log_cap):
        return of_bits.at
    return lambda log_slope: of_bits.at(log_slope).plus(lines.at(log_slope))


def _point(problem: Problem, log_slope: float) -> Point:
    return _curve(problem.bits, problem.lines, log_slope)(log_slope)


def _optimal_slope(curve: _Curve, log_price: float, low: float, tolerance: float = 1e-14) -> float:
    """The root of log α = log A + R(α) above `low`. R falls with α, which bounds it from above."""
    high = min(max(log_price + curve(low).rate, low), MAX_EXPONENT)

    def excess(log_slope: float) -> float:
        return log_slope - log_price - curve(log_slope).rate

    return _root(excess, low, high, tolerance)


def _root(
    function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-14
) -> float:
    """The root of an increasing function, or the end of the interval that is nearest to it."""
    from scipy.optimize import brentq

    if function(low) >= 0:
        return low
    if function(high) <= 0:
        return high
    return float(brentq(function, low, high, xtol=tolerance, maxiter=500))


def _certified(point: Point, log_price: float, log_slope: float) -> Optimum:
    """The dual value D + α(1 + log A − log α + R), less a bound on its rounding error."""
    slope = math.exp(log_slope)
    dual = point.distortion + slope * (1 + (log_price - log_slope + point.rate))
    rounding_scale = slope * point.work + dual * (abs(log_price) + abs(log_slope) + 64)
    value = float(down(dual, rounding_scale, STEP)) if dual > 1e-300 else 0.0
    return Optimum(value, point.distortion, point.rate, log_slope)
