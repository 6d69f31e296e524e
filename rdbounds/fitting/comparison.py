"""The user's own regressor, refitted in each fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, require, tracked
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.rows import Fold, Rows
from rdbounds.learners.seeding import estimators, fit_copy, is_classifier, is_estimator, is_frozen, weight_argument

_AS_NUMBERS = (
    "Your model could not take the columns as they are, so it was given numbers, with a 0/1 column for each level of a "
    "text column. A gap became the median, and was marked in a 0/1 column too."
)
_UNWEIGHTED = "Your model takes no sample_weight, so it was fitted without the weights, and scored with them."


def check_regressor(regressor: Any) -> None:
    if not is_estimator(regressor):
        raise InputError("compare", f"must be an instance of a scikit-learn regressor or pipeline; got {regressor!r}")
    if is_classifier(regressor):
        raise InputError("compare", f"must be a regressor, even for a 0/1 target; got {type(regressor).__name__}")
    if any(map(is_frozen, estimators(regressor))):
        raise InputError("compare", "must not be or hold a FrozenEstimator, which may have seen the rows that test it")


def compared(regressor: Any, rows: Rows, folds: Sequence[Fold]) -> tuple[list[Array], list[str]]:
    """Its predictions in each fold, on the scale of `rows.y`, and any note on what it was given."""
    data, weights = rows.data, rows.data.by_role.get("weight")

    def run(frame: Any) -> list[Array]:
        found = []
        for fold in tracked(folds, "Your model"):
            train, test = (rows.source[index] for index in fold)
            train = train if rows.time is None else train[rows.time[fold.train].argsort(kind="stable")]
            shares = None if weights is None else weights[train]
            fitted = fit_copy(regressor, rows.seed, frame.iloc[train], data.y[train], shares)
            values = np.asarray(fitted.predict(frame.iloc[test]), dtype=float).reshape(len(test))
            found.append((values - rows.centre) / rows.scale)
        return found

    frame, notes = data.frame(), []
    try:
        found = run(frame)
    except Exception as error:
        try:
            found, notes = run(_as_numbers(data)), [_AS_NUMBERS]
        except Exception:
            raise InputError("compare", f"failed on this table, with {type(error).__name__}: {error}") from error
    if not all((np.abs(values) < 1e50).all() for values in found):
        raise InputError("compare", "must predict finite numbers on the target's scale; it gave NaN or a huge value")
    return found, notes + [_UNWEIGHTED] * (weights is not None and not weight_argument(regressor))


def _as_numbers(data: Dataset) -> Any:
    numbers = {}
    for column in data.columns:
        if column.ordered:
            gaps = np.isnan(column.values)
            numbers[column.name] = np.where(gaps, np.nanmedian(column.values), column.values)
            numbers |= {f"{column.name} is missing": 1.0 * gaps} if gaps.any() else {}
        else:
            numbers |= {f"{column.name}={x}": 1.0 * (column.values == k) for k, x in enumerate(column.labels or ())}
    return require("pandas", "lab").DataFrame(numbers)
