"""The entropy of a continuous law. A floor grows with it, so any doubt is subtracted."""

import math
from functools import lru_cache

import numpy as np

from rdbounds._core import Array
from rdbounds.laws import scipy_laws
from rdbounds.laws.law import Law, Standard, refusal
from rdbounds.laws.moments import pool_all
from rdbounds.laws.quadrature import Quadrature

#: The most doubt, in nats, with which an integral may stand in for a formula.
_MOST_DOUBT = 1e-3


def entropy(law: Law) -> float:
    """In nats: scipy's formula if an integral confirms it, else that integral less its error."""
    try:
        if scipy_laws.is_histogram(law.marginal) or scipy_laws.family(law.marginal) in (
            "norm",
            "uniform",
        ):
            return float(law.marginal.entropy())
        return _standard_entropy(law.standard) + math.log(law.scale)
    except scipy_laws.FAILURES as error:
        raise refusal(law.marginal, str(error)) from None


@lru_cache(maxsize=64)
def _standard_entropy(standard: Standard) -> float:
    with scipy_laws.quietly():
        table = standard.table
        integral, doubt = (table.entropy, table.entropy_error) if table else _integral(standard)
        doubt += 1e-10 * (1 + abs(integral))
        try:
            formula = float(standard.entropy()) if standard.entropy else math.nan
        except scipy_laws.FAILURES:
            formula = math.nan
    if math.isfinite(formula) and abs(formula - integral) <= min(doubt, 0.05):
        return formula
    if doubt <= _MOST_DOUBT:
        return integral - doubt
    # Floats cannot resolve a sharp pole, so the integral is too high; a formula below it is the safer of the two.
    if -math.inf < formula <= integral:
        return formula
    raise ArithmeticError("the integral for its entropy does not settle")


def _integral(standard: Standard) -> tuple[float, float]:
    """The mean of −log density over the quantiles, which no peak can hide from, and its error."""
    law = Law(standard)

    def probe(x: Array) -> Array:
        values = -standard.logpdf(x)
        return np.where(np.isfinite(values), values, np.nan)

    shares = np.linspace(0.02, 0.98, 25)
    x = standard.quantile[0](shares + np.array([[-1e-5], [0], [1e-5]]))
    resolved = x[2] - x[0] > 1e7 * np.spacing(np.abs(x[1]))
    mismatch = np.abs(np.log((x[2] - x[0]) / 2e-5) - probe(x[1]))[resolved]
    if resolved.any() and np.mean(mismatch < 1e-4) < 0.5:
        raise ArithmeticError("its density does not match its quantiles")
    # The density is 0 or infinite only at single points, where any value will do.
    quadrature = Quadrature(law, lambda x: np.nan_to_num(probe(x)), probe)
    error = quadrature.refine(1e-11, 5000, least_variance=1.0)[2]
    return pool_all(quadrature.integrate(quadrature.edges[:-1], quadrature.edges[1:])[0])[
        0
    ], 4 * error
