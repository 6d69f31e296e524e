"""The user's own regressor, refitted in each fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError, require
from rdbounds._core.progress import tracked
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.rows import Fold, Rows
from rdbounds.learners.seeding import is_estimator, seeded

_AS_NUMBERS = (
    "Your model could not take the columns as they are, so it was given numbers, with gaps filled and a 0/1 column "
    "for each level of a text column."
)


def check_regressor(regressor: Any) -> None:
    if not is_estimator(regressor):
        raise InputError("compare", f"must be an instance of a scikit-learn regressor or pipeline; got {regressor!r}")
    if hasattr(regressor, "__sklearn_tags__") and require("sklearn.base", "lab").is_classifier(regressor):
        raise InputError("compare", f"must be a regressor, even for a 0/1 target; got {type(regressor).__name__}")


def compared(regressor: Any, data: Dataset, rows: Rows, folds: Sequence[Fold]) -> tuple[list[Array], list[str]]:
    """Its predictions in each fold, on the scale of `rows.y`, and any note on what it was given."""

    def run(frame: Any) -> list[Array]:
        found = []
        for fold in tracked(folds, "Your model"):
            train, test = (rows.source[index] for index in fold)
            fitted = seeded(regressor, rows.seed)
            fitted.fit(frame.iloc[train], data.y[train])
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
    return found, notes


def _as_numbers(data: Dataset) -> Any:
    numbers = {}
    for column in data.columns:
        if column.ordered:
            numbers[column.name] = column.values
        else:
            numbers |= {f"{column.name}={x}": 1.0 * (column.values == k) for k, x in enumerate(column.labels or ())}
    return require("pandas", "lab").DataFrame(numbers)
