"""The user's own model: refitted in each fold to be compared, or as the teacher of the tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, listing, require, tracked
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.contest import Teacher
from rdbounds.distilling.folds import Fold
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.training import Predictor, Training
from rdbounds.learners.seeding import estimators, fit_copy, is_classifier, is_estimator
from rdbounds.learners.weighting import is_frozen, unweighted_parts

_AS_NUMBERS = (
    "Your model could not take the columns as they are, so it was given numbers, with a 0/1 column "
    "for each level of a text column. A gap became the median, and was marked in a 0/1 column too."
)
_NO_CHANCES = "Your classifier has no predict_proba, so it was scored on answers of 0 and 1."
#: A prediction this many standard deviations from the target's mean would overflow the scores.
_HUGE = 1e50


def check_compared(model: Any, binary: bool) -> None:
    """Refuse a model that cannot be scored on a numeric target, or on a `binary` one."""
    if not is_estimator(model):
        complaint = f"must be an instance of a scikit-learn estimator or pipeline; got {model!r}"
        raise InputError("compare", complaint)
    if is_classifier(model) and not binary:
        raise InputError(
            "compare",
            f"must be a regressor unless the target is yes/no or 0/1; got {type(model).__name__}",
        )
    if any(map(is_frozen, estimators(model))):
        raise InputError(
            "compare",
            "must not be or hold a FrozenEstimator, which may have seen the rows that test it",
        )


def compared(model: Any, rows: Rows, folds: Sequence[Fold]) -> tuple[list[Array], list[str]]:
    """The model's predictions in each fold, on the scale of `rows.y`, and notes on how it was used.

    It is given the user's own columns or, if it fails on those, the same columns as numbers. A
    classifier learns 1 for yes and 0 for no, and predicts the chance of yes.
    """
    frame = rows.data.frame()
    try:
        predictions, notes = _cross_validated(model, frame, rows, folds)
    except Exception as error:
        try:
            predictions, notes = _cross_validated(model, _as_numbers(rows.data), rows, folds)
        except Exception:
            complaint = f"failed on this table, with {type(error).__name__}: {error}"
            raise InputError("compare", complaint) from error
        notes.insert(0, _AS_NUMBERS)
    if not all((np.abs(values) < _HUGE).all() for values in predictions):
        raise InputError(
            "compare",
            "must predict finite numbers on the target's scale; it gave NaN or a huge value",
        )
    unweighted = sorted(set(unweighted_parts(model)))
    if unweighted and "weight" in rows.data.by_role:
        notes.append(
            f"Your model takes no sample_weight in {listing(unweighted, name=str)}, so that was "
            "fitted without the weights. The scores use them."
        )
    return predictions, notes


def _cross_validated(
    model: Any, frame: Any, rows: Rows, folds: Sequence[Fold]
) -> tuple[list[Array], list[str]]:
    """The result of `compared` for one form of the columns, which are in the table's order."""
    classifies = is_classifier(model)
    y = rows.data.y.astype(int) if classifies else rows.data.y
    predictions = []
    for fold in tracked(folds, "Your model"):
        train = rows.source[fold.train]
        if rows.time is not None:
            # A model that tunes itself on later rows needs them in order.
            train = train[rows.time[fold.train].argsort(kind="stable")]
        fitted = fit_copy(model, rows.seed, frame.iloc[train], y[train], _weights(rows.data, train))
        values = _predicted(fitted, frame.iloc[rows.source[fold.test]], 1 if classifies else None)
        predictions.append((values - rows.centre) / rows.scale)
    if classifies and not hasattr(fitted, "predict_proba"):
        return predictions, [_NO_CHANCES]
    return predictions, []


def _weights(data: Dataset, index: Array) -> Array | None:
    """The weights of these rows, as the user gave them."""
    weights = data.by_role.get("weight")
    return None if weights is None else weights[index]


def _predicted(fitted: Any, cells: Any, yes: Any) -> Array:
    """A regressor's predictions if `yes` is None, and otherwise a classifier's chances of it."""
    if yes is None:
        values = fitted.predict(cells)
    elif hasattr(fitted, "predict_proba"):
        values = fitted.predict_proba(cells) @ (np.asarray(fitted.classes_) == yes)
    else:
        values = fitted.predict(cells) == yes
    return np.asarray(values, dtype=float).reshape(len(cells))


def _as_numbers(data: Dataset) -> Any:
    """The features as a frame of numbers with no gaps, which any estimator can take."""
    numbers = {}
    for column in data.columns:
        if column.ordered:
            gaps = np.isnan(column.values)
            numbers[column.name] = np.where(gaps, np.nanmedian(column.values), column.values)
            if gaps.any():
                numbers[f"{column.name} is missing"] = gaps.astype(float)
        else:
            for code, label in enumerate(column.labels or ()):
                numbers[f"{column.name}={label}"] = (column.values == code).astype(float)
    return require("pandas", "lab").DataFrame(numbers)


def own_teacher(model: Any, cells: Any, names: list[str], classes: Array | None) -> Teacher:
    """The user's model as a teacher, which sees only cells that the user's table holds.

    `cells` is the user's array or pandas frame, whose columns have these `names`. If there are
    `classes`, the target's 0 and 1 stand for them.
    """
    if not is_estimator(model):
        raise InputError(
            "teacher",
            f"must be an instance of a scikit-learn estimator or pipeline; got {model!r:.80}",
        )
    if not is_classifier(model):
        return _OwnTeacher(model, cells, names, None)
    if classes is None:
        complaint = "must be a regressor; for a classifier use DistilledTreeClassifier"
        raise InputError("teacher", complaint)
    return _OwnTeacher(model, cells, names, np.asarray(classes))


@dataclass(frozen=True)
class _OwnTeacher:
    """The arguments of `own_teacher`, with `classes` only if the model is a classifier."""

    model: Any
    cells: Any
    names: list[str]
    classes: Array | None

    def __call__(self, training: Training) -> Predictor:
        """Fit a copy of the model to the training rows, to predict on the scale of `rows.y`."""
        rows = training.rows
        in_data = rows.source[training.index]
        in_cells = np.flatnonzero(rows.data.kept)[in_data]
        fitted = self._fitted(rows, np.sort(in_data), np.sort(in_cells))
        yes = None if self.classes is None else self.classes[1]

        def predict(X: Array) -> Array:
            """The model's predictions for X, once its values are turned into the user's cells."""
            donors = [in_cells[donor] for donor in self._donors(training, X)]
            values = _predicted(fitted, _assembled(self.cells, donors), yes)
            if not np.isfinite(values).all():
                raise InputError("teacher", "must predict finite numbers; it gave NaN or infinity")
            return (values - rows.centre) / rows.scale

        return predict

    def _fitted(self, rows: Rows, in_data: Array, in_cells: Array) -> Any:
        """A copy fitted to some rows, which are given by their places in the data and the cells.

        They are in the user's order, on which the model's own draws and folds may depend.
        """
        y = rows.data.y[in_data]
        if self.classes is not None:
            y = self.classes[y.astype(int)]
        X = getattr(self.cells, "iloc", self.cells)[in_cells]
        fitted = fit_copy(self.model, rows.seed, X, y, _weights(rows.data, in_data))
        if self.classes is not None and set(getattr(fitted, "classes_", ())) - set(self.classes):
            complaint = f"must have the classes of y; it has {fitted.classes_!r:.80}"
            raise InputError("teacher", complaint)
        return fitted

    def _donors(self, training: Training, X: Array) -> list[Array]:
        """For each of the user's columns, the training rows whose cells stand for those of X.

        Row i of X was made from training row i mod n, as `more_rows` does. It keeps that row's cell
        unless its value differs, and then it takes the cell with the nearest value.
        """
        own = np.arange(len(X)) % len(training.index)
        donors = dict.fromkeys(self.names, own)
        for column, new, real in zip(training.rows.data.columns, X.T, training.X.T, strict=True):
            unchanged = (new == real[own]) | np.isnan(new)
            donors[column.name] = np.where(unchanged, own, _nearest(real, new))
        return list(donors.values())


def _nearest(real: Array, new: Array) -> Array:
    """For each new value, the place of the nearest real one that is no gap."""
    order = np.argsort(real)[: max(np.isfinite(real).sum(), 1)]
    midpoints = (real[order][1:] + real[order][:-1]) / 2
    return order[np.searchsorted(midpoints, new)]


def _assembled(cells: Any, donors: list[Array]) -> Any:
    """An array or frame like `cells`, whose column j comes from the rows `donors[j]`."""
    if not hasattr(cells, "iloc"):
        return cells[np.column_stack(donors), np.arange(len(donors))]
    columns = [cells.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(donors)]
    return require("pandas", "lab").concat(columns, axis=1)
