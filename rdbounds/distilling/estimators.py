"""The tree of `fit` as scikit-learn estimators."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks, require, single_threaded
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.reading import Reading
from rdbounds.distilling.columns import Dataset, read_dataset
from rdbounds.distilling.contest import Lesson, final_training, run_contest
from rdbounds.distilling.distil import Distilled, distil
from rdbounds.distilling.folds import judging
from rdbounds.distilling.limits import LEAVES, Limits
from rdbounds.distilling.monotone import leaves_under
from rdbounds.distilling.own_model import own_teacher
from rdbounds.distilling.rivals import choose_tree
from rdbounds.distilling.rows import MIN_ROWS, Rows
from rdbounds.distilling.training import Training, teachers
from rdbounds.learners.cart import MIN_LEAF
from rdbounds.learners.smoother import MAX_FEATURES
from rdbounds.trees import Origin, Tree
from rdbounds.version import __version__

require("sklearn", "lab")
pd = require("pandas", "lab")

from scipy.sparse import issparse  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402
from sklearn.utils.class_weight import compute_sample_weight  # noqa: E402


class Features(NamedTuple):
    """The user's X, as their teacher takes it, and as a DataFrame with the tree's names."""

    cells: Any
    frame: Any


class Target(NamedTuple):
    """The user's y as numbers. For a classifier, 0 and 1 stand for its `classes`."""

    name: Any
    values: Array
    classes: Array | None = None


class _DistilledTree(BaseEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        max_leaf_nodes: int | str | None = LEAVES,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = MIN_LEAF,
        monotonic_cst: Any = None,
        teacher: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.monotonic_cst = monotonic_cst
        self.teacher = teacher
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def apply(self, X: ArrayLike) -> Array:
        """The leaf of each row, as numbered in `tree_.leaf_table()`."""
        validation.check_is_fitted(self, "tree_")
        frame = self._features(X, reset=False).frame
        return self.tree_.leaves_with_warnings(frame, self._columns_with_gaps)

    def predict(self, X: ArrayLike) -> Array:
        """The value of each row's leaf."""
        leaves = self.apply(X)
        return self.tree_.leaf_values("the tree")[leaves]

    def _features(self, X: Any, *, reset: bool) -> Features:
        """Check X as scikit-learn does. With `reset`, note its names and its width."""
        if is_frame(X):
            X = as_pandas(X)
        else:
            X = validation.check_array(
                _as_cells(X), estimator=self, dtype=None, ensure_all_finite=False
            )
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j + 1}" for j in range(X.shape[1])])
        return Features(X, pd.DataFrame(X).set_axis(list(names), axis=1).reset_index(drop=True))

    def _limits(self) -> Limits:
        """The estimator's checked limits on the leaves and the depth."""
        limits = Limits(
            min_leaf=checks.whole("min_samples_leaf", self.min_samples_leaf),
            depth=None if self.max_depth is None else checks.whole("max_depth", self.max_depth),
        )
        leaves = limits.leaves_within_depth if self.max_leaf_nodes is None else self.max_leaf_nodes
        return limits.with_leaves("max_leaf_nodes", leaves)

    def _seed(self) -> int:
        """The seed that `random_state` is, or one that is drawn from it."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = validation.check_random_state(seed).randint(2**31)
        return checks.whole("random_state", seed, 0, 2**32 - 1)

    def _fit(self, X: Any, target: Target, weights: Any, groups: Any) -> Self:
        """Read the arguments as one table, and find its tree as `fit` does."""
        limits = self._limits()
        features = self._features(X, reset=True)
        names = list(features.frame.columns)
        data = _dataset(features.frame, target, weights, groups)
        limits = limits.with_directions(self.monotonic_cst, data, names)
        with single_threaded():
            rows = Rows.of(data, self._seed())
            tree = self._distil(rows, limits, features, target).tree(names)
        tree = tree.with_changes(origin=Origin(__version__, rows.seed, len(rows.y)))
        if target.classes is not None:
            reading = Reading("yes/no", tuple(map(str, target.classes)))
            tree = tree.with_changes(target=(data.target, reading))
        self.tree_ = tree
        self._columns_with_gaps = {column.name for column in data.columns if column.has_gaps}
        self.notes_ = tuple(map(str, data.notes))
        self.feature_importances_ = _importances(tree, rows)
        return self

    def _distil(self, rows: Rows, limits: Limits, features: Features, target: Target) -> Distilled:
        """Copy the user's teacher if there is one, or else let the models compete."""
        every_row = Training(rows, np.arange(len(rows.y)))
        if self.teacher is not None:
            names = list(features.frame.columns)
            teacher = own_teacher(self.teacher, features.cells, names, target.classes)
            return distil(every_row, Lesson(teacher, faithful=True), limits)
        if len(rows.y) < MIN_ROWS:
            return distil(every_row, Lesson(), limits)
        contest = run_contest(rows, judging(rows.folds()), teachers(rows), shown=False)
        return choose_tree(contest, final_training(contest), limits, shown=False).tree


def _as_cells(X: Any) -> Any:
    """A sparse matrix as a dense one, and a list with text in it as objects of their own types."""
    if issparse(X):
        if X.shape[-1] > MAX_FEATURES:
            raise InputError("X", f"must have at most {MAX_FEATURES} features; got {X.shape[-1]:,}")
        return X.toarray()
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        return np.array(X, dtype=object)
    return X


def _dataset(frame: Any, target: Target, weights: Any, groups: Any) -> Dataset:
    """One table of the features, the target, and any weights and subjects."""
    validation.check_consistent_length(frame, target.values)
    if frame.empty:
        raise InputError("X", f"must have a row and a column; got shape {frame.shape}")
    table = frame.copy(deep=False)
    named = isinstance(target.name, str) and target.name.strip()
    target_name = _unused(target.name if named else "y", table.columns)
    table[target_name] = target.values
    roles = {}
    for role, argument, values in [
        ("weight", "sample_weight", weights),
        ("group", "groups", groups),
    ]:
        if values is not None:
            roles[role] = _unused(argument, table.columns)
            table[roles[role]] = _one_for_each_row(argument, values, len(table))
    data = read_dataset(table, target_name, roles, serials=True, codes=False)
    if not data.columns:
        # Nothing varies, so the tree is one leaf.
        return data.with_constant_column(frame.columns[0])
    return data


def _one_for_each_row(argument: str, values: Any, rows: int) -> Array:
    """The values as an array. A single one stands for every row."""
    array = np.asarray(values)
    if array.shape not in ((), (rows,)):
        raise InputError(
            argument, f"must have one value for each row ({rows}); got shape {array.shape}"
        )
    return np.broadcast_to(array, rows).copy()


def _unused(name: str, taken: Collection[str]) -> str:
    """The name, with as many underscores after it as it takes to differ from those taken."""
    while name in taken:
        name += "_"
    return name


def _importances(tree: Tree, rows: Rows) -> Array:
    """Each feature's share of the variance of the tree's predictions on its own rows.

    As in scikit-learn, a split is credited with the variance between its two sides.
    """
    position = {column.name: j for j, column in enumerate(rows.data.columns)}
    leaves = tree.route(rows.X[:, [position[tree.name(j)] for j in tree.features]])
    weights = np.bincount(leaves, rows.weight, tree.n_leaves)
    values = (tree.leaf_values("the tree") - rows.centre) / rows.scale
    gains = np.zeros(tree.n_features)
    for feature, sides in zip(tree.feature, leaves_under(tree), strict=True):
        left, right = (weights[side].sum() for side in sides)
        low, high = (np.average(values[side], weights=weights[side]) for side in sides)
        gains[feature] += left * right / (left + right) * (high - low) ** 2
    return gains / (gains.sum() or 1.0)


def _checked_target(y: Any, dtype: Any) -> Array:
    """y as a flat array with no gaps or infinite values, checked as scikit-learn does."""
    if y is None:
        raise InputError("fit", "requires y to be passed, but the target y is None")
    values = validation.column_or_1d(y, dtype=dtype, warn=True)
    validation.assert_all_finite(values, input_name="y")
    return np.asarray(values)


def _checked_weights(sample_weight: ArrayLike | None) -> Array | None:
    return None if sample_weight is None else np.asarray(sample_weight, dtype=float)


class DistilledTreeRegressor(RegressorMixin, _DistilledTree):
    """The tree of `fit` as a scikit-learn regressor: a few leaves that copy a stronger model.

    It needs the 'lab' extra. X is an array, a sparse matrix or any kind of data frame, and may
    hold text, dates and gaps. Numbers are taken as they are, so −999 is no gap here.

    Parameters
    ----------
    max_leaf_nodes : int, "auto" or None, default 32
        Up to 1,024. "auto" takes the smallest size within one standard error of the best, and None
        allows as many as `max_depth` does.
    max_depth : int, optional
        The most splits on the way to a leaf.
    min_samples_leaf : int, default 5
        The least number of rows of X in a leaf.
    monotonic_cst : dict or array_like, optional
        By a column's name, or for each column in turn: 1 if the prediction may only rise with it,
        -1 if it may only fall, and 0 if it is free.
    teacher : estimator, optional
        The model to copy. A clone is fitted to X as you give it. To copy a model that is fitted
        already, wrap it in `FrozenEstimator`. By default the teacher is the best average of
        several models, and a tree grown on y itself is returned where that does better.
    random_state : int, RandomState or None, default 0
        With the `seed` of `fit`, the tree is the same as that of `fit`.

    Attributes
    ----------
    tree_ : Tree
        With its rules, the evidence in its leaves, and its SQL.
    feature_importances_ : ndarray
        Each column's share of the variance of the predictions.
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find the tree. Rows with the same one of `groups` stay together in every inner fold."""
        target = Target(getattr(y, "name", None), _checked_target(y, float))
        return self._fit(X, target, _checked_weights(sample_weight), groups)


class DistilledTreeClassifier(ClassifierMixin, _DistilledTree):
    """The tree of `fit` for two classes. Each leaf holds the chance of the second class.

    The tree is chosen to have a low Brier score.

    Parameters
    ----------
    max_leaf_nodes, max_depth, min_samples_leaf, monotonic_cst, teacher, random_state
        As for `DistilledTreeRegressor`. The directions are those of the second class's chance.
        The teacher's `predict_proba` is copied if it has one.
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies the rows' own. The leaves then hold chances for
        the classes so weighted.

    Attributes
    ----------
    classes_ : ndarray
        The two labels, sorted.
    tree_, feature_importances_, notes_
        As for `DistilledTreeRegressor`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> X, y = [[dose] for dose in range(60)], ["ill"] * 30 + ["well"] * 30
    >>> rd.DistilledTreeClassifier(max_leaf_nodes=2).fit(X, y).predict([[5], [50]]).tolist()
    ['ill', 'well']
    """

    def __init__(
        self,
        max_leaf_nodes: int | str | None = LEAVES,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = MIN_LEAF,
        monotonic_cst: Any = None,
        class_weight: Any = None,
        teacher: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            max_leaf_nodes,
            max_depth=max_depth,
            min_samples_leaf=min_samples_leaf,
            monotonic_cst=monotonic_cst,
            teacher=teacher,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find the tree. Rows with the same one of `groups` stay together in every inner fold."""
        labels = _checked_target(y, None)
        multiclass.check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) != 2:
            count = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
            raise InputError(
                "y", f"must hold two classes; got {count}. Only binary classification is supported."
            )
        weights = _checked_weights(sample_weight)
        if self.class_weight is not None:
            own = (
                1.0 if weights is None else _one_for_each_row("sample_weight", weights, len(codes))
            )
            weights = own * compute_sample_weight(self.class_weight, labels)
        self._fit(X, Target(getattr(y, "name", None), codes, classes), weights, groups)
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """A column of chances for each of `classes_`."""
        chance = super().predict(X)
        return np.column_stack([1 - chance, chance])

    def predict(self, X: ArrayLike) -> Array:
        """The likelier class for each row."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]
