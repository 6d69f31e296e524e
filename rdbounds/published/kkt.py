"""The closed form: one root in the slope α, and a certificate that can only err low."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdbounds._core import STEP, down
from rdbounds.published.problem import Problem
from rdbounds.published.sources import BitSource, LineSource, Point

_HEAD = 128


class Optimum(NamedTuple):
    #: A certified lower bound on inf_D {D + A·e^R(D)}.
    value: float
    distortion: float
    rate: float
    log_slope: float


def _curve(bits: BitSource, lines: LineSource, lowest: float) -> Callable[[float], Point]:
    """The map from log α ≥ `lowest` to the total distortion and rate."""
    if not len(bits.weight):
        return lines.at
    head = bits.above(lowest)
    if not len(lines.log_cap):
        return head
    return lambda log_slope: Point(
        *(a + b for a, b in zip(head(log_slope), lines.at(log_slope), strict=True))
    )


def _brent(
    function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-14
) -> float:
    """The root of an increasing function, or the end nearest to it."""
    from scipy.optimize import brentq

    if function(low) >= 0:
        return low
    return (
        high
        if function(high) <= 0
        else float(brentq(function, low, high, xtol=tolerance, maxiter=500))
    )


def _root(
    curve: Callable[[float], Point], log_price: float, low: float, tolerance: float = 1e-14
) -> float:
    high = log_price + curve(low).rate
    return _brent(
        lambda slope: slope - log_price - curve(slope).rate,
        low,
        min(max(high, low), 700),
        tolerance,
    )


def solve(problem: Problem, log_price: float) -> Optimum:
    bits, lines = problem.bits, problem.lines
    if not len(bits.weight):
        log_slope = lines.root(log_price)
        return _certified(lines.at(log_slope), log_price, log_slope)
    low = log_price
    if len(bits.weight) > 4 * _HEAD:
        # The strongest bits alone give a slope below the root, above which most of the others need no visit.
        low = max(
            low, _root(_curve(bits.strongest(_HEAD), lines, low), log_price, low, 0.05) - 0.11
        )
    curve = _curve(bits, lines, low)
    log_slope = _root(curve, log_price, low)
    return _certified(curve(log_slope), log_price, log_slope)


def certificate(problem: Problem, log_price: float, log_slope: float) -> float:
    """The dual value at any slope: at most the infimum, and equal to it at the root."""
    return _certified(
        _curve(problem.bits, problem.lines, log_slope)(log_slope), log_price, log_slope
    ).value


def _certified(point: Point, log_price: float, log_slope: float) -> Optimum:
    slope = math.exp(log_slope)
    value = point.distortion + slope * (1 + (log_price - log_slope + point.rate))
    size = slope * point.work + value * (abs(log_price) + abs(log_slope) + 64)
    return Optimum(
        float(down(value, size, STEP)) if value > 1e-300 else 0.0,
        point.distortion,
        point.rate,
        log_slope,
    )


def rate_at(problem: Problem, distortion: float) -> float:
    """R(D) for 0 < D < the cap."""
    bits, lines = problem.bits, problem.lines
    largest = max(
        math.log(bits.weight.max(initial=1e-320)), float(lines.log_cap.max(initial=-np.inf))
    )
    # At the low end every bit is resolved to underflow, and every line is below its equal share of D.
    low = min(
        math.log(distortion) - math.log(problem.d), math.log(bits.weight.min(initial=1e300)) - 8
    )
    top = min(largest + 40, 700)
    log_slope = _brent(
        lambda s: min(_curve(bits, lines, s)(s).distortion / distortion, 10) - 1, low, top
    )
    return _curve(bits, lines, log_slope)(log_slope).rate


def dual_rate(problem: Problem, distortion: float, log_slope: float) -> float:
    """The tangent to R at this slope, evaluated at this distortion: at most R(D)."""
    point = _curve(problem.bits, problem.lines, log_slope)(log_slope)
    return point.rate + (point.distortion - distortion) / math.exp(log_slope)
