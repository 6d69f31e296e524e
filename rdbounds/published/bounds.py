"""Lemma 4.1, Theorem B.5 and Theorem C.1, and the rate-distortion function behind them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rdbounds._core import Array, ArrayLike, Graded, checks, grade
from rdbounds.models import Model, SlopeModel, full_model
from rdbounds.published import solution
from rdbounds.published.problem import Problem, linear_problem, slope_problem
from rdbounds.published.slopes import choose_slopes, cube_slopes
from rdbounds.published.solution import Check

METHODS = ("auto", "kkt", "cvxpy")
#: The method "auto" also runs the convex program for up to this many distinct coordinates.
AUTO_COORDINATES = 1000
#: The fields of a `Bound` that are arrays if n is one.
_BY_SIZE = ("value", "distortion", "rate_bits", "n")


@dataclass(frozen=True, repr=False)
class Bound(Graded):
    """A published lower bound on the least risk. With an array of n, the numbers are arrays."""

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
        """The bound as plain data. JSON has no infinity, so an infinite rate is None."""
        data = {key: np.asarray(getattr(self, key)).tolist() for key in _BY_SIZE}
        if np.isinf(self.rate_bits).any():
            data["rate_bits"] = None
            data["reason"] = "without noise, a continuous feature's rate is infinite"
        return {
            "theorem": self.theorem,
            "side": self.side,
            **data,
            "sigma2": self.sigma2,
            "method": self.method,
            "check": self.check.to_dict() if self.check else None,
            **grade(self.rigour),
        }


def rate_distortion_bound(
    model: Model, *, n: ArrayLike, sigma2: float | None = None, method: str = "auto"
) -> Bound:
    """The bound ½ inf_D {D + σ²2^R(D)/n}: Theorem B.5 if every feature is a bit, else Lemma 4.1.

    It bounds the excess risk of an honest tree whose leaves each expect a sample and whose empty
    leaves predict zero, for a linear f of independent features (Tan, Agarwal and Yu).

    Parameters
    ----------
    model : BooleanModel, LinearModel or AdditiveModel
        f must be linear, and the features independent.
    n : int or array_like
        One sample size or several.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    method : {"auto", "kkt", "cvxpy"}
        "kkt" is the closed form and "cvxpy" the convex program. "auto" is the closed form,
        checked by the program for one n and up to 1,000 distinct coordinates.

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
    sizes = checks.sample_sizes(n)
    problem = linear_problem(model)
    noise = checks.noise(sigma2, model.sigma2)
    return _shaped(bounds_on([problem] * len(sizes), sizes, noise, method), n)


def slope_bound(
    model: Model, *, n: ArrayLike, sigma2: float | None = None, method: str = "auto"
) -> Bound:
    """inf_D {D + μ(K)σ²2^R(D)/(4n)}: Theorem C.1 of Tan, Agarwal and Yu.

    Parameters
    ----------
    model : SlopeModel, LinearModel or AdditiveModel
        Any but a `SlopeModel` must have independent, continuous, bounded features. The box K and
        the slopes are then chosen here.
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
    sizes = checks.sample_sizes(n)
    slopes = cube_slopes(model)
    if slopes is not None:
        noise = checks.noise(sigma2, model.sigma2)
        return _shaped(bounds_on([slope_problem(slopes)] * len(sizes), sizes, noise, method), n)
    model = full_model(model)
    noise = checks.noise(sigma2, model.sigma2)
    problems = [slope_problem(choose_slopes(model, size, noise)) for size in sizes]
    return _shaped(bounds_on(problems, sizes, noise, method, numerical=True), n)


def bounds_on(
    problems: list[Problem], sizes: list[int], sigma2: float, method: str, numerical: bool = False
) -> list[Bound]:
    """A bound for each sample size, on that size's own problem.

    `numerical` says that the slopes came from `choose_slopes`, so that the bounds are not exact.
    """
    method = checks.choice("method", method, METHODS)
    wants_check = method == "auto" and len(sizes) == 1 and sigma2 > 0
    bounds = []
    for problem, n in zip(problems, sizes, strict=True):
        solved = solution.solve(problem, n, sigma2, method)
        check = None
        if wants_check and problem.distinct_at_most(AUTO_COORDINATES):
            check = solution.cross_check(problem, problem.log_price(n, sigma2), solved.value)
        bound = Bound(
            theorem=problem.theorem,
            value=solved.value,
            distortion=solved.distortion,
            rate_bits=solved.rate / math.log(2),
            n=n,
            sigma2=sigma2,
            method="kkt" if method == "auto" else method,
            check=check,
            _allocate=solved.allocate,
            rigour="quadrature" if numerical else "exact",
        )
        bounds.append(bound)
    return bounds


def _shaped(bounds: list[Bound], n: ArrayLike) -> Bound:
    """One bound, whose numbers are arrays if n is one."""
    if not np.ndim(n):
        return bounds[0]
    arrays: dict[str, Any] = {}
    for key in _BY_SIZE:
        arrays[key] = np.array([getattr(bound, key) for bound in bounds])
    return replace(bounds[0], **arrays, _allocate=partial(_allocations, bounds))


def _allocations(bounds: list[Bound]) -> Array:
    return np.array([bound._allocate() for bound in bounds])


def problem_of(model: Model) -> Problem:
    """The problem whose R(D) belongs to this model."""
    return slope_problem(model) if isinstance(model, SlopeModel) else linear_problem(model)


def rate(model: Model, distortion: ArrayLike, *, method: str = "kkt") -> Any:
    """The rate-distortion function R(D) in bits, for one distortion or an array of them.

    For continuous features this is the Shannon lower bound that Lemma 4.1 uses, or Theorem C.1's
    for a `SlopeModel`.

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
    problem = problem_of(model)
    method = checks.choice("method", method, METHODS)
    distortions = checks.vector("distortion", distortion, 0, np.finfo(float).max).tolist()
    nats = np.array([solution.rate_at(problem, each, method) for each in distortions])
    bits = nats / math.log(2)
    return bits if np.ndim(distortion) else float(bits[0])
