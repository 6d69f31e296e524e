"""The error of predictions on rows that had no part in making them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array, require
from rdbounds.scoring.known_rows import KnownRows

#: With 95% confidence, an event that none of n rows shows has a chance below this over n.
_RULE_OF_THREE = 3
#: The interval's upper arm grows by this times the skewness of the mean. It was set by simulation
#: with normal, Laplace, Student and lognormal errors, and benchmarks/moved_leaves.py tests it.
_STRETCH_BY_SKEW = 1.5
#: Rows that are worth fewer independent ones than this show no spread.
LEAST_UNITS = 1.5


class Error(NamedTuple):
    """The measures of error, each of which is None where the rows cannot give it."""

    rmse: float
    rmse_low: float | None
    rmse_high: float | None
    r2: float | None
    auc: float | None
    log_loss: float | None


def measure_error(rows: KnownRows, predictions: Array, *, binary: bool) -> Error:
    """The weighted error of a prediction for each row."""
    squared = (rows.y - predictions) ** 2
    mse = float(np.average(squared, weights=rows.weights))
    low, high = _rmse_interval(squared, rows, binary=binary)
    r2 = auc = log_loss = None
    varies = np.ptp(rows.y) > 0
    if varies:
        centred = rows.y - np.average(rows.y, weights=rows.weights)
        r2 = 1 - mse / float(np.average(centred**2, weights=rows.weights))
    if binary:
        metrics = require("sklearn.metrics", "lab")
        log_loss = float(
            metrics.log_loss(rows.y, predictions, sample_weight=rows.weights, labels=[0, 1])
        )
        if varies:
            auc = float(metrics.roc_auc_score(rows.y, predictions, sample_weight=rows.weights))
    return Error(math.sqrt(mse), low, high, r2, auc, log_loss)


def by_unit(values: Array, subjects: Array | None) -> Array:
    """The sum of the values for each subject, or the values themselves without subjects."""
    if subjects is None:
        return values
    return np.bincount(np.unique(subjects, return_inverse=True)[1], values)


def effective_units(weights: Array, subjects: Array | None) -> float:
    """The number of independent rows or subjects, where those of unequal weight count as fewer."""
    return 1 / float(np.sum(by_unit(weights / weights.sum(), subjects) ** 2))


def _rmse_interval(
    squared: Array, rows: KnownRows, *, binary: bool
) -> tuple[float, float] | tuple[None, None]:
    """A 95% interval for the root of the mean of the squared errors."""
    units = effective_units(rows.weights, rows.subjects)
    if units < LEAST_UNITS:
        return None, None
    shares = rows.weights / rows.weights.sum()
    mse = float(shares @ squared)
    low = high = mse
    if np.ptp(squared) > 0 and mse > 0:
        below, above = _log_arms(by_unit(shares * (squared / mse - 1), rows.subjects), units)
        low = mse * math.exp(-below)
        high = mse * math.exp(above)
    if binary:
        # A rare outcome may be absent from these rows, and each such row would cost up to 1.
        high = min(1, max(high, mse + _RULE_OF_THREE / units * (1 - mse)))
    return math.sqrt(low), math.sqrt(high)


def _log_arms(deviations: Array, units: float) -> tuple[float, float]:
    """How far a 95% interval for the log of a mean reaches below and above it.

    The `deviations` are each unit's part in the mean's relative error. The interval is Student's,
    with Satterthwaite's smaller degrees of freedom where a few units make up most of the variance.
    A skewed sample has usually missed still larger values, so skew moves the interval upwards.
    """
    variance = float(np.sum(deviations**2))
    if variance == 0:
        return 0.0, 0.0
    standardised = deviations / math.sqrt(variance)
    freedom = min(units - 1, 2 / np.sum(standardised**4))
    arm = stdtrit(max(freedom, 1), 0.975) * math.sqrt(variance * units / (units - 1))
    stretch = 1 + _STRETCH_BY_SKEW * max(float(np.sum(standardised**3)), 0)
    return arm / math.sqrt(stretch), arm * stretch
