"""The distilled tree as scikit-learn estimators."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks, require
from rdbounds.data.reading import Reading
from rdbounds.distilling.columns import Column, read_dataset
from rdbounds.distilling.contest import Lesson, best_lesson, final_training, run_contest
from rdbounds.distilling.distil import distil
from rdbounds.distilling.folds import judging
from rdbounds.distilling.limits import LEAVES, Limits, checked_leaves
from rdbounds.distilling.own_model import own_teacher
from rdbounds.distilling.rows import MIN_ROWS, Rows
from rdbounds.distilling.training import Training, teachers
from rdbounds.learners.cart import MIN_LEAF

require("sklearn", "lab")
pd = require("pandas", "lab")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402
from threadpoolctl import threadpool_limits  # noqa: E402

_ANY_CELLS = {"dtype": None, "ensure_all_finite": False}


class _DistilledTree(BaseEstimator):
    def __init__(
        self,
        max_leaf_nodes: int | str = LEAVES,
        *,
        min_samples_leaf: int = MIN_LEAF,
        teacher: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_leaf_nodes, self.min_samples_leaf = max_leaf_nodes, min_samples_leaf
        self.teacher, self.random_state = teacher, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _cells(self, X: Any, *, reset: bool) -> tuple[Any, Any]:
        """X as a teacher takes it, and as a DataFrame with the tree's names."""
        if not isinstance(X, pd.DataFrame):
            # numpy would turn lists with some text in them wholly into text.
            mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US"
            X = validation.check_array(
                np.array(X, dtype=object) if mixed else X, estimator=self, **_ANY_CELLS
            )
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j + 1}" for j in range(X.shape[1])])
        return X, pd.DataFrame(X).set_axis(list(names), axis=1).reset_index(drop=True)

    def _fit(
        self,
        X: Any,
        y: Any,
        target: Any,
        sample_weight: ArrayLike | None,
        classes: Array | None = None,
    ) -> Self:
        """`y` is as the user gave it, and `target` as a table would hold it."""
        recipe = Limits(
            checked_leaves("max_leaf_nodes", self.max_leaf_nodes),
            checks.whole("min_samples_leaf", self.min_samples_leaf),
        )
        seed = self.random_state
        seed = (
            seed
            if isinstance(seed, Integral)
            else validation.check_random_state(seed).randint(2**31)
        )
        X, frame = self._cells(X, reset=True)
        validation.check_consistent_length(X, target)
        names = list(frame.columns)
        frame[name := _unused(getattr(y, "name", None), "y", names)] = target
        if (
            weight := None
            if sample_weight is None
            else _unused(None, "sample_weight", list(frame.columns))
        ):
            if (weights := np.asarray(sample_weight, dtype=float)).shape not in ((), (len(frame),)):
                raise InputError(
                    weight,
                    f"must have one number for each row ({len(frame)}); got shape {weights.shape}",
                )
            frame[weight] = weights
        data = read_dataset(frame, name, {"weight": weight}, serials=True)
        if not (names and len(data.y)):
            raise InputError(
                "X", f"must have a column, and a row with a target; got shape {X.shape}"
            )
        for note in (
            note for note in map(str, data.notes) if note.startswith(f"Column {name!r}: dropped")
        ):
            warnings.warn(note.partition("; --keep")[0] + ").", stacklevel=3)
        if not data.columns:
            data.columns.append(Column(names[0], np.zeros(len(data.y))))
        with threadpool_limits(1):
            rows = Rows.of(data, checks.whole("random_state", seed, 0, 2**32 - 1))
            training = Training(rows, np.arange(len(rows.y)))
            lesson = Lesson()
            if self.teacher is not None:
                lesson = Lesson(own_teacher(self.teacher, X, names, classes))
            elif len(rows.y) >= MIN_ROWS:
                contest = run_contest(rows, judging(rows.folds()), teachers(rows), shown=False)
                training = final_training(contest)
                lesson = best_lesson(contest)
            self.tree_ = distil(training, lesson, recipe).tree(names)
        self.notes_ = tuple(map(str, data.notes))
        return self

    def apply(self, X: ArrayLike) -> Array:
        """The leaf of each row, as numbered in `tree_.leaf_table()`."""
        validation.check_is_fitted(self, "tree_")
        return self.tree_.apply(self._cells(X, reset=False)[1])

    def predict(self, X: ArrayLike) -> Array:
        leaves = self.apply(X)
        return self.tree_.leaf_values("the tree")[leaves]


def _unused(name: Any, default: str, names: list[str]) -> str:
    name = name if isinstance(name, str) and name.strip() else default
    return _unused(f"{name}_", default, names) if name in names else name


class DistilledTreeRegressor(RegressorMixin, _DistilledTree):
    """The tree of `fit` as a scikit-learn regressor: a few leaves that copy a stronger model.

    It needs the 'lab' extra. X is an array or a DataFrame, and may hold text, dates and gaps.

    Parameters
    ----------
    max_leaf_nodes : int or "auto", default 32
        Up to 1,024. "auto" takes the smallest size within one standard error of the best.
    min_samples_leaf : int, default 5
        The least number of rows of X in a leaf.
    teacher : estimator, optional
        The model to copy. A clone is fitted to X as you give it; wrap a fitted one in `FrozenEstimator` to keep it.
        By default the best average of several models or, under 30 rows, the target itself.
    random_state : int, RandomState or None, default 0
        With the `seed` of `fit`, the tree is the same as that of `fit`.

    Attributes
    ----------
    tree_ : Tree
        With its rules, the evidence in its leaves, and its SQL.
    notes_ : tuple of str
        What was dropped, merged or taken for a gap.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import pandas as pd
    >>> X, y = pd.DataFrame({"soil": ["clay", "sand"] * 60}), [2.9, 5.1, 3.1, 4.9] * 30
    >>> rd.DistilledTreeRegressor(max_leaf_nodes=2).fit(X, y).predict(X[:2]).round(1).tolist()
    [3.0, 5.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(X, y, _target(y, float), sample_weight)


class DistilledTreeClassifier(ClassifierMixin, _DistilledTree):
    """The distilled tree for two classes. Each leaf holds the chance of the second, and the Brier score is minimised.

    Parameters
    ----------
    max_leaf_nodes, min_samples_leaf, teacher, random_state
        As for `DistilledTreeRegressor`. The teacher's `predict_proba` is copied if it has one.

    Attributes
    ----------
    classes_ : ndarray
    tree_, notes_
        As for `DistilledTreeRegressor`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> X, y = [[dose] for dose in range(60)], ["ill"] * 30 + ["well"] * 30
    >>> rd.DistilledTreeClassifier(max_leaf_nodes=2).fit(X, y).predict([[5], [50]]).tolist()
    ['ill', 'well']
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        labels = _target(y, None)
        multiclass.check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) != 2:
            found = f"{len(classes)} class{'es' * (len(classes) > 1)}"
            raise InputError(
                "y", f"must hold two classes; got {found}. Only binary classification is supported."
            )
        self._fit(X, y, codes, sample_weight, classes)
        assert self.tree_.target
        self.classes_, self.tree_.target = (
            classes,
            (self.tree_.target[0], Reading("yes/no", tuple(map(str, classes)))),
        )
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """A column for each of `classes_`."""
        chance = super().predict(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: ArrayLike) -> Array:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]


def _target(y: Any, dtype: Any) -> Array:
    if y is None:
        raise InputError("fit", "requires y to be passed, but the target y is None")
    values = validation.column_or_1d(y, dtype=dtype, warn=True)
    validation.assert_all_finite(values, input_name="y")
    return np.asarray(values)
