"""The entropy of a continuous law. A floor grows with it, so any doubt is subtracted."""

import math
from functools import lru_cache

import numpy as np

from rdbounds._core import Array, Function
from rdbounds.laws import scipy_laws
from rdbounds.laws.law import Law, refusal
from rdbounds.laws.moments import pool_all
from rdbounds.laws.quadrature import plan_quadrature
from rdbounds.laws.refinement import refine
from rdbounds.laws.standard import Standard

#: The most doubt, in nats, with which an integral may stand in for a formula.
_MOST_DOUBT = 1e-3
#: A formula further than this from the integral is not confirmed, however large the doubt.
_MOST_DISAGREEMENT = 0.05


def entropy(law: Law) -> float:
    """The entropy in nats: scipy's formula if an integral confirms it, else the integral."""
    marginal = law.marginal
    try:
        if scipy_laws.is_histogram(marginal) or scipy_laws.family(marginal) in ("norm", "uniform"):
            return float(marginal.entropy())
        return _standard_entropy(law.standard) + math.log(law.scale)
    except scipy_laws.FAILURES as error:
        raise refusal(marginal, str(error)) from None


@lru_cache(maxsize=64)
def _standard_entropy(standard: Standard) -> float:
    """The entropy of a law before it is shifted and scaled: the formula's or the integral's.

    The choice follows "Entropy" in docs/reference/laws.md.
    """
    with scipy_laws.quietly():
        integral, doubt = _integral(standard)
        formula = _formula(standard)
    doubt += 1e-10 * (1 + abs(integral))
    if math.isfinite(formula) and abs(formula - integral) <= min(doubt, _MOST_DISAGREEMENT):
        return formula
    if doubt <= _MOST_DOUBT:
        return integral - doubt
    # Floats cannot resolve a sharp pole, so the integral is too high. A formula below it is the
    # safer of the two.
    if -math.inf < formula <= integral:
        return formula
    raise ArithmeticError("the integral for its entropy does not settle")


def _formula(standard: Standard) -> float:
    """scipy's value, or NaN if it has no formula or the formula fails."""
    try:
        return float(standard.entropy()) if standard.entropy else math.nan
    except scipy_laws.FAILURES:
        return math.nan


def _integral(standard: Standard) -> tuple[float, float]:
    """The entropy as the mean of −log density, and an estimate of its error.

    The mean is taken over quantiles, so no peak is missed. A law that was rebuilt from a table of
    its density has both numbers in that table already.
    """
    if standard.table:
        return standard.table.entropy, standard.table.entropy_error

    def surprise(x: Array) -> Array:
        """−log density at each x, or NaN where that is not finite."""
        values = -standard.logpdf(x)
        return np.where(np.isfinite(values), values, np.nan)

    # `quantile[0]` is the usual quantile function, which measures from the lower tail.
    _require_matching_density(standard.quantile[0], surprise)
    # The density is 0 or infinite only at single points, where any value will do.
    quadrature = plan_quadrature(Law(standard), lambda x: np.nan_to_num(surprise(x)), surprise)
    refined = refine(quadrature, quadrature.edges, tolerance=1e-11, most=5000, least_variance=1.0)
    panels, _ = quadrature.integrate(refined.edges[:-1], refined.edges[1:])
    mean, _ = pool_all(panels)
    return mean, 4 * refined.mean_error


def _require_matching_density(quantile: Function, surprise: Function) -> None:
    """Raise an ArithmeticError unless the quantile function and the density describe one law.

    The slope of the quantile function is 1/density, so its logarithm should equal `surprise`. That
    must hold at half or more of 25 points, leaving out any where floats cannot show the slope.
    """
    step = 1e-5
    shares = np.linspace(0.02, 0.98, 25)
    before, x, after = quantile(shares + np.array([[-step], [0], [step]]))
    resolved = after - before > 1e7 * np.spacing(np.abs(x))
    mismatch = np.abs(np.log((after - before) / (2 * step)) - surprise(x))[resolved]
    if resolved.any() and np.mean(mismatch < 1e-4) < 0.5:
        raise ArithmeticError("its density does not match its quantiles")
