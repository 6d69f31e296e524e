"""inf_D {D + σ²2^R(D)/n} for a rate-distortion function of the user's own."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from rdbounds._core import InputError, Result, checks, down
from rdbounds.published.sources import MAX_EXPONENT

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
        data = {"side": "lower", **asdict(self)}
        if math.isinf(self.rate_bits):
            data["rate_bits"] = None
            data["reason"] = "the rate is infinite"
        return data


def minimize_tradeoff(
    rate: Callable[[float], float], *, n: int, max_distortion: float, sigma2: float | None = None
) -> Tradeoff:
    """inf {D + σ²2^R(D)/n} over 0 < D ≤ max_distortion, without the published bounds' factor ½.

    Parameters
    ----------
    rate : callable
        R(D) in bits. It must be convex and non-increasing, and is refused if the values that are
        seen are not.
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
    n = checks.whole("n", n)
    sigma2 = checks.noise(sigma2)
    top = checks.number("max_distortion", max_distortion, _SMALLEST, 1e300)
    if not callable(rate):
        raise InputError("rate", f"must be a function of the distortion; got {rate!r}")
    if sigma2 == 0:
        return Tradeoff(0.0, 0.0, _call(rate, _SMALLEST), n, sigma2)

    objective = _Objective(rate, math.log(sigma2) - math.log(n))
    points = _descend(objective, top)
    if min(map(objective.log_at, points)) > MAX_EXPONENT:
        rule = "must be small enough for the bound to be finite"
        raise InputError("rate", f"{rule}; R({top:g}) is {objective.bits(top)}")
    centre, high, low = _least_and_neighbours(objective, points)
    while high - low > 1e-12 * high:
        grid = sorted({*np.linspace(low, high, 6).tolist(), centre})
        centre, low, high = _least_and_neighbours(objective, grid)
    _require_convex(objective.seen)
    # No point of [low, high] beats the distortion at its left end with the rate at its right end.
    value = math.exp(objective.log_sum(low, objective.bits(high)))
    return Tradeoff(float(down(value)), centre, objective.bits(centre), n, sigma2)


@dataclass(frozen=True)
class _Objective:
    """D + A·2^R(D), in logarithms. It keeps every value of R that it has `seen`."""

    rate: Callable[[float], float]
    log_price: float
    seen: dict[float, float] = field(default_factory=dict)

    def bits(self, distortion: float) -> float:
        """The rate at this distortion, in bits. Each value is computed once."""
        if distortion not in self.seen:
            self.seen[distortion] = _call(self.rate, distortion)
        return self.seen[distortion]

    def log_sum(self, distortion: float, bits: float) -> float:
        return float(np.logaddexp(math.log(distortion), self.log_price + bits * math.log(2)))

    def log_at(self, distortion: float) -> float:
        return self.log_sum(distortion, self.bits(distortion))


def _descend(objective: _Objective, top: float) -> list[float]:
    """Falling distortions that pass the minimum, first in equal steps and then in equal ratios."""
    points = [top]
    distortion = top
    least = objective.log_at(top)
    while distortion > max(_SMALLEST, 1e-14 * math.exp(min(least, MAX_EXPONENT))):
        if distortion > top / 10:
            distortion -= top / 16
        else:
            distortion /= 4
        distortion = max(distortion, _SMALLEST)
        points.append(distortion)
        least = min(least, objective.log_at(distortion))
        # A convex objective that has clearly risen will not fall again.
        if len(points) > 17 and objective.log_at(distortion) > least + 1e-9:
            break
    return points


def _least_and_neighbours(objective: _Objective, points: list[float]) -> tuple[float, float, float]:
    """The point of least objective, the point before it in the list, and the point after it."""
    i = int(np.argmin([objective.log_at(point) for point in points]))
    return points[i], points[max(i - 1, 0)], points[min(i + 1, len(points) - 1)]


def _call(rate: Callable[[float], float], distortion: float) -> float:
    """R(D) as a float, which may be +∞, or an error if the function gives anything else."""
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
    """Refuse a rate whose finite values rise, or lie above the chord of their neighbours."""
    finite = [(distortion, bits) for distortion, bits in seen.items() if bits < math.inf]
    x, y = np.array(sorted(finite)).T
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
