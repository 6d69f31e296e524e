"""The user's own model as the teacher. It sees only cells that the user's table holds."""

from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, require
from rdbounds.distilling.contest import Teacher
from rdbounds.distilling.training import Predictor, Training
from rdbounds.learners.seeding import fit_copy, is_classifier, is_estimator


def own_teacher(model: Any, cells: Any, names: list[str], classes: Array | None) -> Teacher:
    """`cells` is the user's array or DataFrame, with these `names`. The target's 0 and 1 stand for any `classes`."""
    if not is_estimator(model):
        raise InputError("teacher", f"must be an instance of a scikit-learn estimator or pipeline; got {model!r:.80}")
    if (classifies := is_classifier(model)) and classes is None:
        raise InputError("teacher", "must be a regressor; for a classifier use DistilledTreeClassifier")

    def teach(training: Training) -> Predictor:
        rows, data = training.rows, training.rows.data
        place, y = np.flatnonzero(data.kept)[rows.source[training.index]], data.y[rows.source[training.index]]
        # In the user's order, on which the model's own draws and folds may depend.
        order, weights = place.argsort(), data.by_role.get("weight")
        y = classes[y.astype(int)] if classifies and classes is not None else y
        weights = None if weights is None else weights[rows.source[training.index]][order]
        fitted = fit_copy(model, rows.seed, getattr(cells, "iloc", cells)[place[order]], y[order], weights)
        if classifies and not set(getattr(fitted, "classes_", ())) <= set(np.asarray(classes)):
            raise InputError("teacher", f"must have the classes of y; it has {fitted.classes_!r:.80}")

        def predict(X: Array) -> Array:
            own = np.resize(np.arange(len(place)), len(X))
            donors = dict.fromkeys(names, own)
            for column, new, real in zip(data.columns, X.T, training.X.T, strict=True):
                donors[column.name] = np.where((new == real[own]) | np.isnan(new), own, _nearest(real, new))
            given = _assembled(cells, [place[donor] for donor in donors.values()])
            if classifies and hasattr(fitted, "predict_proba"):
                values = fitted.predict_proba(given) @ (np.asarray(fitted.classes_) == np.asarray(classes)[1])
            else:
                values = fitted.predict(given) == np.asarray(classes)[1] if classifies else fitted.predict(given)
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
