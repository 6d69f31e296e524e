"""Solving a `Problem` at one sample size, by either method, and checking one against the other.

This follows "Methods" in docs/proofs/published-bounds.md.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.published import convex, kkt
from rdbounds.published.problem import Problem
from rdbounds.published.sources import MAX_EXPONENT

#: The relative gap within which the two methods count as agreeing.
AGREEMENT = 1e-6


class Solution(NamedTuple):
    """A bound, with the distortion and the rate in nats at its optimum."""

    value: float
    distortion: float
    rate: float
    #: Computes each feature's distortion. This is put off, as there may be millions.
    allocate: Callable[[], Array]


@dataclass(frozen=True)
class Check:
    """The convex program's value and its relative gap from the closed form, or why it gave none."""

    cvxpy: float | None
    relative_gap: float | None
    reason: str | None = None

    @property
    def agreed(self) -> bool:
        return self.relative_gap is not None and self.relative_gap <= AGREEMENT

    def to_dict(self) -> dict[str, Any]:
        data = {**asdict(self), "agreed": self.agreed}
        if not self.reason:
            del data["reason"]
        return data


class _Judged(NamedTuple):
    """A solver's point, with two values between which the infimum lies."""

    point: convex.Feasible
    objective: float
    dual: float


def solve(problem: Problem, n: int, sigma2: float, method: str) -> Solution:
    """The bound by the convex program if `method` is "cvxpy", and else by the closed form."""
    if sigma2 == 0:
        return Solution(0.0, 0.0, problem.full_rate, partial(np.zeros, problem.d))
    log_price = problem.log_price(n, sigma2)
    if method == "cvxpy":
        point, _, dual = _by_program(problem, log_price)
        return Solution(problem.scale * dual, point.distortion, point.rate, point.allocation.copy)
    best = kkt.solve(problem, log_price)
    allocate = partial(problem.allocation, best.log_slope)
    return Solution(problem.scale * best.value, best.distortion, best.rate, allocate)


def cross_check(problem: Problem, log_price: float, value: float) -> Check:
    """Compare the closed form's `value` with the convex program's objective."""
    try:
        objective = problem.scale * _by_program(problem, log_price).objective
    except SolverError as error:
        return Check(None, None, str(error))
    return Check(objective, abs(objective - value) / objective if objective else 0.0)


def _by_program(problem: Problem, log_price: float) -> _Judged:
    """The program's best solution, or an error if none is accurate.

    The objective is at least the infimum, and the dual at the program's own multiplier is at most
    the infimum. So their gap judges a solution, and the solver's status is not used.
    """
    if not len(problem.bit_index) and not len(problem.line_index):
        point = convex.Feasible(0.0, 0.0, np.zeros(problem.d), log_price)
        return _Judged(point, math.exp(log_price), kkt.certificate(problem, log_price, log_price))
    best = None
    least_gap = math.inf
    for point in convex.minimise_tradeoff(problem, log_price):
        objective = point.distortion + math.exp(min(log_price + point.rate, MAX_EXPONENT))
        dual = kkt.certificate(problem, log_price, min(point.log_slope, MAX_EXPONENT - 10))
        gap = 1 - dual / objective if objective > 0 else math.inf
        if gap < least_gap:
            best = _Judged(point, objective, dual)
            least_gap = gap
        if least_gap <= AGREEMENT / 10:
            break
    if best is None or least_gap > AGREEMENT:
        cause = f"its duality gap is {least_gap:.1e}" if best else "the solver returned no solution"
        advice = "the kkt method needs no solver"
        raise SolverError(f"the convex program was not solved to {AGREEMENT:g}: {cause}; {advice}")
    return best


def rate_at(problem: Problem, distortion: float, method: str) -> float:
    """R(D) in nats, by the convex program if `method` is "cvxpy", and else by the closed form."""
    if distortion >= problem.cap:
        return 0.0
    if distortion == 0:
        return problem.full_rate
    if method != "cvxpy":
        return kkt.rate_at(problem, distortion)
    for point in convex.minimise_rate(problem, distortion):
        # The solver meets its constraint only to a tolerance. Its multiplier prices the difference.
        corrected = point.rate + (point.distortion - distortion) / math.exp(point.log_slope)
        dual = kkt.dual_rate(problem, distortion, point.log_slope)
        nearly_feasible = point.distortion <= distortion * (1 + 1e-4)
        if nearly_feasible and abs(corrected - dual) <= AGREEMENT * max(corrected, 1e-2):
            return max(corrected, 0.0)
    raise SolverError(
        f"the convex program for R({distortion:g}) was not solved; the kkt method needs no solver"
    )
