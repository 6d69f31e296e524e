"""inf_D {D + σ²2^R(D)/n} for a rate-distortion function of the user's own."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rdbounds._core import InputError, Result, checks, down

_SMALLEST = 1e-300


@dataclass(frozen=True, repr=False)
class Tradeoff(Result):
    """The infimum, rounded down, and the distortion and rate at which it is reached."""

    value: float
    distortion: float
    rate_bits: float
    n: int
    sigma2: float

    def to_dict(self) -> dict[str, Any]:
        infinite = (
            {"rate_bits": None, "reason": "the rate is infinite"}
            if math.isinf(self.rate_bits)
            else {}
        )
        return {"side": "lower", **asdict(self), **infinite}


def minimize_tradeoff(
    rate: Callable[[float], float], *, n: int, max_distortion: float, sigma2: float | None = None
) -> Tradeoff:
    """inf {D + σ²2^R(D)/n} over 0 < D ≤ max_distortion, without the published bounds' factor ½.

    Parameters
    ----------
    rate : callable
        R(D) in bits. It must be convex and non-increasing, and is refused if the values seen are not.
    n : int
        The sample size.
    max_distortion : float
        The largest D, such as Var f.
    sigma2 : float, default 1
        The noise variance.

    Returns
    -------
    Tradeoff
        The infimum as `value`, rounded down, with its `distortion` and `rate_bits`.

    Examples
    --------
    >>> import math
    >>> import rdbounds as rd
    >>> best = rd.minimize_tradeoff(lambda D: -math.log2(D), n=100, max_distortion=1)
    >>> round(best.value, 4), round(best.distortion, 4)
    (0.2, 0.1)
    """
    n, sigma2 = checks.whole("n", n), checks.noise(sigma2)
    top = checks.number("max_distortion", max_distortion, _SMALLEST, 1e300)
    if not callable(rate):
        raise InputError("rate", f"must be a function of the distortion; got {rate!r}")
    seen: dict[float, float] = {}

    def bits(distortion: float) -> float:
        if distortion not in seen:
            seen[distortion] = _call(rate, distortion)
        return seen[distortion]

    if sigma2 == 0:
        return Tradeoff(0.0, 0.0, bits(_SMALLEST), n, sigma2)
    log_price = math.log(sigma2) - math.log(n)

    def log_objective(distortion: float, at_rate: float | None = None) -> float:
        return float(
            np.logaddexp(
                math.log(distortion), log_price + bits(at_rate or distortion) * math.log(2)
            )
        )

    # Going down from the top, a convex objective that has clearly risen will not fall again.
    points, best = [top], 0
    while points[-1] > _SMALLEST and points[-1] > 1e-14 * math.exp(
        min(log_objective(points[best]), 700)
    ):
        points.append(
            max(points[-1] - top / 16 if points[-1] > top / 10 else points[-1] / 4, _SMALLEST)
        )
        best = min(range(len(points)), key=lambda i: log_objective(points[i]))
        if len(points) > 17 and log_objective(points[-1]) > log_objective(points[best]) + 1e-9:
            break
    if log_objective(points[best]) > 700:
        raise InputError(
            "rate", f"must be small enough for the bound to be finite; R({top:g}) is {bits(top)}"
        )
    low, high, centre = (
        points[min(best + 1, len(points) - 1)],
        points[max(best - 1, 0)],
        points[best],
    )
    while high - low > 1e-12 * high:
        grid = sorted({*np.linspace(low, high, 6).tolist(), centre})
        i = min(range(len(grid)), key=lambda i: log_objective(grid[i]))
        low, high, centre = grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)], grid[i]
    _require_convex(seen)
    # No point of [low, high] beats the distortion at its left end with the rate at its right end.
    return Tradeoff(
        float(down(math.exp(log_objective(low, high)))), centre, bits(centre), n, sigma2
    )


def _call(rate: Callable[[float], float], distortion: float) -> float:
    with np.errstate(all="ignore"):
        value = rate(distortion)
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = math.nan
    if not result > -math.inf:
        raise InputError("rate", f"must return a number; R({distortion:g}) is {value!r}")
    return result


def _require_convex(seen: dict[float, float]) -> None:
    x, y = np.array(sorted((d, r) for d, r in seen.items() if r < math.inf)).T
    slack = 1e-7 * (1 + np.abs(y))
    rising = np.diff(y) > slack[1:]
    if rising.any():
        raise InputError(
            "rate", f"must not increase with the distortion; it does near {x[1:][rising][0]:g}"
        )
    chord = y[:-2] + (y[2:] - y[:-2]) * ((x[1:-1] - x[:-2]) / (x[2:] - x[:-2]))
    bulging = y[1:-1] > chord + slack[1:-1]
    if bulging.any():
        raise InputError(
            "rate", f"must be convex; it is not near the distortion {x[1:-1][bulging][0]:g}"
        )
