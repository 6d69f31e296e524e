"""Lemma 4.1, Theorem B.5 and Theorem C.1, and the rate-distortion function behind them."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rdbounds._core import Array, ArrayLike, Graded, SolverError, checks, grade
from rdbounds.models import Model, SlopeModel, full_model
from rdbounds.published import convex, kkt
from rdbounds.published.problem import Problem, linear_problem, slope_problem
from rdbounds.published.slopes import choose_slopes, cube_slopes

METHODS = ("auto", "kkt", "cvxpy")
AUTO_COORDINATES = 1000
#: The relative gap within which the two methods count as agreeing.
AGREEMENT = 1e-6
_BY_SIZE = ("value", "distortion", "rate_bits", "n")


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
        return {key: value for key, value in data.items() if key != "reason" or value}


@dataclass(frozen=True, repr=False)
class Bound(Graded):
    """A published lower bound on the oracle risk. With an array of n, the numbers are arrays too."""

    side: ClassVar[str] = "lower"

    theorem: str
    value: Any
    #: The optimal total distortion D, and the rate R(D) there.
    distortion: Any
    rate_bits: Any
    n: Any
    sigma2: float
    method: str
    check: Check | None
    _allocate: Callable[[], Array] = field(compare=False)

    @cached_property
    def allocation(self) -> Array:
        """Each coordinate's share D_j of the distortion; with an array of n, a row for each."""
        return self._allocate()

    def to_dict(self) -> dict[str, Any]:
        data = {key: np.asarray(getattr(self, key)).tolist() for key in _BY_SIZE}
        if np.isinf(self.rate_bits).any():
            data |= {
                "rate_bits": None,
                "reason": "without noise, a continuous feature's rate is infinite",
            }
        check = self.check.to_dict() if self.check else None
        rest = {"sigma2": self.sigma2, "method": self.method, "check": check, **grade(self.rigour)}
        return {"theorem": self.theorem, "side": self.side, **data, **rest}


def rate_distortion_bound(
    model: Model, *, n: ArrayLike, sigma2: float | None = None, method: str = "auto"
) -> Bound:
    """½ inf_D {D + σ²2^R(D)/n}: Theorem B.5 for bits, and Lemma 4.1 for continuous features or a mix.

    It bounds the excess risk of an honest tree whose leaves each expect a sample and whose empty leaves predict
    zero, for a linear f of independent features (Tan, Agarwal and Yu).

    Parameters
    ----------
    model : BooleanModel, LinearModel or AdditiveModel
        f must be linear, and the features independent.
    n : int or array_like
        One sample size or several.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    method : {"auto", "kkt", "cvxpy"}
        "kkt" is the closed form and "cvxpy" the convex program. "auto" is the closed form, checked by the program for
        one n and up to 1,000 distinct coordinates.

    Returns
    -------
    Bound
        Its `value`, with the `distortion`, `rate_bits` and `allocation` at the optimum.

    Examples
    --------
    >>> import rdbounds as rd
    >>> bound = rd.rate_distortion_bound(rd.BooleanModel([1, 0.5, 0.25]), n=1000, method="kkt")
    >>> bound.theorem, round(bound.value, 4)
    ('theorem_b_5', 0.004)
    """
    sizes, problem = checks.sample_sizes(n), linear_problem(model)
    return _shaped(
        bounds_on([problem] * len(sizes), sizes, checks.noise(sigma2, model.sigma2), method), n
    )


def slope_bound(
    model: Model, *, n: ArrayLike, sigma2: float | None = None, method: str = "auto"
) -> Bound:
    """inf_D {D + μ(K)σ²2^R(D)/(4n)}: Theorem C.1 of Tan, Agarwal and Yu.

    Parameters
    ----------
    model : SlopeModel, LinearModel or AdditiveModel
        Any but a `SlopeModel` must have independent, continuous, bounded features. The box K and the slopes are then
        chosen here.
    n, sigma2, method
        As in `rate_distortion_bound`.

    Returns
    -------
    Bound
        A lower bound on the excess risk of the same trees as in `rate_distortion_bound`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> round(rd.slope_bound(rd.SlopeModel([1, 1]), n=1000, method="kkt").value, 4)
    0.0129
    """
    sizes, slopes = checks.sample_sizes(n), cube_slopes(model)
    noise = checks.noise(sigma2, (model if slopes else full_model(model)).sigma2)
    chosen = (slope_problem(choose_slopes(full_model(model), size, noise)) for size in sizes)
    problems = [slope_problem(slopes)] * len(sizes) if slopes else list(chosen)
    return _shaped(bounds_on(problems, sizes, noise, method, numerical=slopes is None), n)


def bounds_on(
    problems: list[Problem], sizes: list[int], sigma2: float, method: str, numerical: bool = False
) -> list[Bound]:
    """A bound for each size, on its own problem. They are `numerical` if the slopes came from `choose_slopes`."""
    method, rigour, bounds = (
        checks.choice("method", method, METHODS),
        "quadrature" if numerical else "exact",
        [],
    )
    for problem, n in zip(problems, sizes, strict=True):
        value, distortion, rate, allocate = _solve(problem, n, sigma2, method)
        both = (
            method == "auto"
            and len(sizes) == 1
            and sigma2 > 0
            and problem.distinct_at_most(AUTO_COORDINATES)
        )
        check = _check(problem, problem.log_price(n, sigma2), value) if both else None
        figures = value, distortion, rate / math.log(2), n, sigma2
        bounds.append(
            Bound(
                problem.theorem,
                *figures,
                method.replace("auto", "kkt"),
                check,
                allocate,
                rigour=rigour,
            )
        )
    return bounds


def _shaped(bounds: list[Bound], n: ArrayLike) -> Bound:
    """One bound, whose numbers are arrays if n is one."""
    arrays: dict[str, Any] = {
        key: np.array([getattr(bound, key) for bound in bounds]) for key in _BY_SIZE
    }
    return (
        replace(bounds[0], **arrays, _allocate=partial(_stacked, bounds))
        if np.ndim(n)
        else bounds[0]
    )


def _stacked(bounds: list[Bound]) -> Array:
    return np.array([bound._allocate() for bound in bounds])


def _solve(
    problem: Problem, n: int, sigma2: float, method: str
) -> tuple[float, float, float, Callable[[], Array]]:
    """The bound, the distortion, the rate in nats, and a way to get the allocation."""
    if sigma2 == 0:
        return 0.0, 0.0, problem.full_rate, partial(np.zeros, problem.d)
    log_price = problem.log_price(n, sigma2)
    if method == "cvxpy":
        _, certified, point = _by_program(problem, log_price)
        return problem.scale * certified, point.distortion, point.rate, point.allocation.copy
    best = kkt.solve(problem, log_price)
    return (
        problem.scale * best.value,
        best.distortion,
        best.rate,
        partial(problem.allocation, best.log_slope),
    )


def _by_program(problem: Problem, log_price: float) -> tuple[float, float, convex.Feasible]:
    """The program's objective, the dual value at the program's own multiplier, and its solution.

    The first is at least the infimum and the second at most it, so their gap judges the solve; its status does not.
    """
    if not len(problem.bit_index) + len(problem.line_index):
        point = convex.Feasible(0.0, 0.0, np.zeros(problem.d), log_price)
        return math.exp(log_price), kkt.certificate(problem, log_price, log_price), point
    gap, best = math.inf, None
    for point in convex.minimise_tradeoff(problem, log_price):
        objective = point.distortion + math.exp(min(log_price + point.rate, 700))
        certified = kkt.certificate(problem, log_price, min(point.log_slope, 690))
        if objective > 0 and 1 - certified / objective < gap:
            gap, best = 1 - certified / objective, (objective, certified, point)
        if gap <= AGREEMENT / 10:
            break
    if best is None or gap > AGREEMENT:
        detail = f"its duality gap is {gap:.1e}" if best else "the solver returned no solution"
        advice = "the kkt method needs no solver"
        raise SolverError(f"the convex program was not solved to {AGREEMENT:g}: {detail}; {advice}")
    return best


def _check(problem: Problem, log_price: float, value: float) -> Check:
    try:
        objective = problem.scale * _by_program(problem, log_price)[0]
    except SolverError as error:
        return Check(None, None, str(error))
    return Check(objective, abs(objective - value) / objective if objective else 0.0)


def problem_of(model: Model) -> Problem:
    """The problem whose R(D) belongs to this model."""
    return slope_problem(model) if isinstance(model, SlopeModel) else linear_problem(model)


def rate(model: Model, distortion: ArrayLike, *, method: str = "kkt") -> Any:
    """The rate-distortion function R(D) in bits, for one distortion or an array of them.

    For continuous features this is the Shannon lower bound that Lemma 4.1 uses, or Theorem C.1's for a `SlopeModel`.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or SlopeModel
        Unless it is a `SlopeModel`, f must be linear and the features independent.
    distortion : float or array_like
        The total distortion D, in the units of f².
    method : {"kkt", "cvxpy", "auto"}
        The convex program for "cvxpy", else the closed form.

    Returns
    -------
    float or ndarray
        The rate, in the shape of `distortion`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.rate(rd.BooleanModel([1, 1]), [0, 0.22, 1]).round(2).tolist()
    [2.0, 1.0, 0.0]
    """
    problem, method = problem_of(model), checks.choice("method", method, METHODS)
    levels = checks.vector("distortion", distortion, 0, np.finfo(float).max)
    rates = np.array([_rate(problem, level, method) for level in levels.tolist()]) / math.log(2)
    return rates if np.ndim(distortion) else float(rates[0])


def _rate(problem: Problem, distortion: float, method: str) -> float:
    if distortion >= problem.cap:
        return 0.0
    if distortion == 0:
        return problem.full_rate
    if method != "cvxpy":
        return kkt.rate_at(problem, distortion)
    for point in convex.minimise_rate(problem, distortion):
        # The solver meets its constraint only to a tolerance; its multiplier prices the difference.
        slope = math.exp(point.log_slope)
        found = point.rate + (point.distortion - distortion) / slope
        dual = kkt.dual_rate(problem, distortion, point.log_slope)
        if point.distortion <= distortion * (1 + 1e-4) and abs(found - dual) <= AGREEMENT * max(
            found, 1e-2
        ):
            return max(found, 0.0)
    raise SolverError(
        f"the convex program for R({distortion:g}) was not solved; the kkt method needs no solver"
    )
