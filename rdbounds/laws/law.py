"""A continuous law whose probabilities and quantiles are quick, and agree with each other.

The *position* of x is its log-odds, z = log(P(X ≤ x) / P(X > x)). Unlike a probability, it keeps
its digits in both tails. A tail of probability 2^−k is said to lie k *halvings* out.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit

from rdbounds._core import Array, InputError
from rdbounds.laws import scipy_laws
from rdbounds.laws.standard import HALVINGS, Standard, standard_law


class Law:
    """The law of loc + scale·X, where X follows `standard`.

    `marginal` is the scipy.stats distribution that it stands for. `reach` says for how many
    halvings the lower and the upper tail are accurate.
    """

    def __init__(
        self, standard: Standard, loc: float = 0.0, scale: float = 1.0, marginal: Any = None
    ) -> None:
        self.standard = standard
        self.loc = loc
        self.scale = scale
        self.marginal = marginal
        self.support = tuple(loc + scale * end for end in standard.support)
        self.reach: list[float] = []
        self._smallest_tail: list[float] = []
        for rungs, end in zip(standard.rungs, self.support, strict=True):
            reach = _reach(loc + scale * rungs, end)
            self.reach.append(reach)
            # Near a finite end, a quantile that is inaccurate is still close.
            usable = max(reach, 52) if math.isfinite(end) else reach
            self._smallest_tail.append(2.0**-usable)
        self._just_inside = np.nextafter(self.support, self.support[::-1])

    def position(self, x: Array) -> Array:
        """The log-odds of each x. It is infinite outside the support, and where a tail is lost."""
        with np.errstate(all="ignore"):
            x = (x - self.loc) / self.scale
            log_below, log_above = (np.log(np.maximum(tail(x), 0)) for tail in self.standard.tail)
            log_odds = log_below - log_above
            near_median = self.standard.rungs[1][0]
            if_lost = np.where(x > near_median, np.inf, -np.inf)
            log_odds = np.where(np.isnan(log_odds), if_lost, log_odds)
        low, high = self.standard.support
        return np.select([x <= low, x >= high], [-np.inf, np.inf], log_odds)

    def locate(self, tail: Array, upper: Array) -> Array:
        """The x that leaves probability `tail` below it, or above it where `upper` is true."""
        tail, upper = np.broadcast_arrays(tail, upper)
        x = np.empty(tail.shape)
        with np.errstate(all="ignore"):
            for side, on_side in enumerate((~upper, upper)):
                if on_side.any():
                    shares = np.maximum(tail[on_side], self._smallest_tail[side])
                    x[on_side] = self.standard.quantile[side](shares)
            x = np.clip(self.loc + self.scale * x, *self._just_inside)
        if np.isnan(x).any():
            largest = tail[np.isnan(x)].max()
            raise refusal(self.marginal, f"scipy gives no quantile for a tail of {largest:.3g}")
        return x

    def at(self, z: Array) -> Array:
        """The x at each position."""
        return self.locate(expit(-np.abs(z)), z > 0)


def continuous_law(marginal: Any) -> Law:
    """The checked law of a continuous scipy.stats distribution, or an error that says why not."""
    marginal = scipy_laws.classic(marginal)
    family = scipy_laws.family(marginal)
    try:
        # A stable law is not always a shifted and scaled copy of its standard form.
        if not scipy_laws.is_named(marginal) or family == "levy_stable":
            return Law(standard_law(marginal, {}), marginal=marginal)
        shapes = {key: float(value) for key, value in scipy_laws.parameters(marginal).items()}
        loc = shapes.pop("loc", 0.0)
        scale = shapes.pop("scale", 1.0)
        return Law(_named(family, **shapes), loc, scale, marginal)
    except scipy_laws.FAILURES as error:
        raise refusal(marginal, str(error)) from None


def refusal(marginal: Any, cause: str) -> InputError:
    """The error for a law whose numbers cannot be trusted."""
    description = scipy_laws.describe(marginal)
    return InputError("marginal", f"{description} cannot be computed reliably: {cause}")


def _reach(rungs: Array, end: float) -> float:
    """For how many halvings a tail is accurate, once the law is shifted and scaled.

    `rungs` are the tail's accurate quantiles at `HALVINGS`. They count up to the first that floats
    cannot tell from this `end` of the support.
    """
    least_gap = 1e-11 * abs(end) if math.isfinite(end) else 0
    distinct = np.abs(rungs - end) >= least_gap
    count = int(np.logical_and.accumulate(distinct).sum())
    return float(HALVINGS[max(count - 1, 0)])


@lru_cache(maxsize=64)
def _named(name: str, **shapes: float) -> Standard:
    """The checked standard form of a law that scipy.stats has by name."""
    from scipy import stats

    if name == "vonmises":
        # scipy repeats this density over all real numbers, though it draws from one period.
        name = "vonmises_line"
    return standard_law(vars(stats)[name], shapes)
