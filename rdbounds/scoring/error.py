"""The error of predictions on rows that had no part in making them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array, require
from rdbounds.scoring.known_rows import KnownRows

#: With 95% confidence, an event that none of n rows shows has a chance below this over n.
_RULE_OF_THREE = 3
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
    """A 95% interval for the root of the mean of the squared errors.

    It is Student's interval on the log scale, as squared errors are skewed. Where a few of them
    make up most of the variance, it takes Satterthwaite's smaller degrees of freedom.
    """
    units = effective_units(rows.weights, rows.subjects)
    if units < LEAST_UNITS:
        return None, None
    shares = rows.weights / rows.weights.sum()
    mse = float(shares @ squared)
    factor = 1.0
    if np.ptp(squared) > 0 and mse > 0:
        parts = by_unit(shares * (squared / mse - 1), rows.subjects) ** 2
        if parts.any():
            freedom = min(units - 1, 2 / np.sum((parts / parts.sum()) ** 2))
            relative_error = math.sqrt(parts.sum() * units / (units - 1))
            factor = math.exp(stdtrit(max(freedom, 1), 0.975) * relative_error)
    high = mse * factor
    if binary:
        # A rare outcome may be absent from these rows, and each such row would cost up to 1.
        high = min(1, max(high, mse + _RULE_OF_THREE / units * (1 - mse)))
    return math.sqrt(mse / factor), math.sqrt(high)
