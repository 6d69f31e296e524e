"""The user's own model: refitted in each fold to be compared, or as the teacher of the tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, require, tracked
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.contest import Teacher
from rdbounds.distilling.rows import Fold, Rows
from rdbounds.distilling.training import Predictor, Training
from rdbounds.learners.seeding import (
    estimators,
    fit_copy,
    is_classifier,
    is_estimator,
    is_frozen,
    weight_argument,
)

_AS_NUMBERS = (
    "Your model could not take the columns as they are, so it was given numbers, with a 0/1 column for each level of a "
    "text column. A gap became the median, and was marked in a 0/1 column too."
)
_UNWEIGHTED = (
    "Your model takes no sample_weight, so it was fitted without the weights, and scored with them."
)


def check_regressor(regressor: Any) -> None:
    if not is_estimator(regressor):
        raise InputError(
            "compare",
            f"must be an instance of a scikit-learn regressor or pipeline; got {regressor!r}",
        )
    if is_classifier(regressor):
        raise InputError(
            "compare", f"must be a regressor, even for a 0/1 target; got {type(regressor).__name__}"
        )
    if any(map(is_frozen, estimators(regressor))):
        raise InputError(
            "compare",
            "must not be or hold a FrozenEstimator, which may have seen the rows that test it",
        )


def compared(regressor: Any, rows: Rows, folds: Sequence[Fold]) -> tuple[list[Array], list[str]]:
    """Its predictions in each fold, on the scale of `rows.y`, and any note on what it was given."""
    data, weights = rows.data, rows.data.by_role.get("weight")

    def run(frame: Any) -> list[Array]:
        found = []
        for fold in tracked(folds, "Your model"):
            train, test = (rows.source[index] for index in fold)
            train = (
                train if rows.time is None else train[rows.time[fold.train].argsort(kind="stable")]
            )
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
            raise InputError(
                "compare", f"failed on this table, with {type(error).__name__}: {error}"
            ) from error
    if not all((np.abs(values) < 1e50).all() for values in found):
        raise InputError(
            "compare",
            "must predict finite numbers on the target's scale; it gave NaN or a huge value",
        )
    return found, notes + [_UNWEIGHTED] * (weights is not None and not weight_argument(regressor))


def _as_numbers(data: Dataset) -> Any:
    numbers = {}
    for column in data.columns:
        if column.ordered:
            gaps = np.isnan(column.values)
            numbers[column.name] = np.where(gaps, np.nanmedian(column.values), column.values)
            numbers |= {f"{column.name} is missing": 1.0 * gaps} if gaps.any() else {}
        else:
            numbers |= {
                f"{column.name}={x}": 1.0 * (column.values == k)
                for k, x in enumerate(column.labels or ())
            }
    return require("pandas", "lab").DataFrame(numbers)


def own_teacher(model: Any, cells: Any, names: list[str], classes: Array | None) -> Teacher:
    """`cells` is the user's array or DataFrame, with these `names`. The target's 0 and 1 stand for any `classes`.

    The teacher sees only cells that the user's table holds.
    """
    if not is_estimator(model):
        raise InputError(
            "teacher",
            f"must be an instance of a scikit-learn estimator or pipeline; got {model!r:.80}",
        )
    if (classifies := is_classifier(model)) and classes is None:
        raise InputError(
            "teacher", "must be a regressor; for a classifier use DistilledTreeClassifier"
        )

    def teach(training: Training) -> Predictor:
        rows, data = training.rows, training.rows.data
        place, y = (
            np.flatnonzero(data.kept)[rows.source[training.index]],
            data.y[rows.source[training.index]],
        )
        # In the user's order, on which the model's own draws and folds may depend.
        order, weights = place.argsort(), data.by_role.get("weight")
        y = classes[y.astype(int)] if classifies and classes is not None else y
        weights = None if weights is None else weights[rows.source[training.index]][order]
        fitted = fit_copy(
            model, rows.seed, getattr(cells, "iloc", cells)[place[order]], y[order], weights
        )
        if classifies and not set(getattr(fitted, "classes_", ())) <= set(np.asarray(classes)):
            raise InputError(
                "teacher", f"must have the classes of y; it has {fitted.classes_!r:.80}"
            )

        def predict(X: Array) -> Array:
            own = np.resize(np.arange(len(place)), len(X))
            donors = dict.fromkeys(names, own)
            for column, new, real in zip(data.columns, X.T, training.X.T, strict=True):
                donors[column.name] = np.where(
                    (new == real[own]) | np.isnan(new), own, _nearest(real, new)
                )
            given = _assembled(cells, [place[donor] for donor in donors.values()])
            if classifies and hasattr(fitted, "predict_proba"):
                values = fitted.predict_proba(given) @ (
                    np.asarray(fitted.classes_) == np.asarray(classes)[1]
                )
            else:
                values = (
                    fitted.predict(given) == np.asarray(classes)[1]
                    if classifies
                    else fitted.predict(given)
                )
            if not np.isfinite(values := np.asarray(values, dtype=float).reshape(len(X))).all():
                raise InputError("teacher", "must predict finite numbers; it gave NaN or infinity")
            return (values - rows.centre) / rows.scale

        return predict

    return teach


def _nearest(real: Array, new: Array) -> Array:
    order = np.argsort(real)[: max(np.isfinite(real).sum(), 1)]
    return order[np.searchsorted((real[order][1:] + real[order][:-1]) / 2, new)]


def _assembled(cells: Any, donors: list[Array]) -> Any:
    """Column j comes from the rows `donors[j]`, in its own type."""
    if not hasattr(cells, "iloc"):
        return cells[np.column_stack(donors), np.arange(len(donors))]
    columns = [cells.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(donors)]
    return require("pandas", "lab").concat(columns, axis=1)
