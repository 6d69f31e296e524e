"""The rows and the values that a small tree is fitted to.

A `Training` is the table's rows that may be used. A `Lesson` says where the values come from: a
teacher's predictions, or the target itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rdbounds._core import Array, require
from rdbounds.distilling.contest import Lesson
from rdbounds.distilling.limits import Limits
from rdbounds.distilling.synthetic import more_rows
from rdbounds.distilling.training import Training, without_empty_columns
from rdbounds.learners.cart import MIN_LEAF

#: A teacher is asked about three times as many rows as there are, but within these limits.
_LEAST_ROWS = 5000
_MOST_SYNTHETIC = 8000
_ROWS_PER_LEAF = 40
#: The search sees no more of a large table than this many times the least leaf.
_ROWS_PER_LEAST_ROW = 6000


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with a `target` for each. Rows of the table come first, and synthetic ones follow."""

    X: Array
    target: Array
    weights: Array | None
    #: The positions in `Rows` of the rows that come from the table.
    real: Array
    #: The squared error that even the best model has, as a share of Var y.
    noise: float


def sample_for(training: Training, lesson: Lesson, leaves: int, limits: Limits) -> Sample:
    """The training rows with their target or, with a teacher, more rows with its predictions."""
    count = len(training.y)
    most_real = _ROWS_PER_LEAST_ROW * max(limits.min_leaf, MIN_LEAF)
    size = max(
        int(np.clip(3 * count, _LEAST_ROWS, _MOST_SYNTHETIC)),
        min(count, most_real),
        _ROWS_PER_LEAF * leaves,
    )
    real = training.index[:size]
    truth = training.y[:size]
    if lesson.teacher is None:
        X, weights = more_rows(training, len(real))
        target = truth
    else:
        X, weights = more_rows(training, size)
        target = lesson.teacher(training)(X).clip(training.y.min(), training.y.max())
    noise = lesson.noise
    if noise is None:
        noise = float(np.mean((target[: len(real)] - truth) ** 2))
    sample = Sample(X, target, weights, real, noise)
    if limits.directions and lesson.teacher is not None:
        return replace(sample, target=_monotone_target(training, sample, limits.directions))
    return sample


def _monotone_target(training: Training, sample: Sample, directions: Mapping[int, int]) -> Array:
    """The teacher's values as boosting fits them under these directions.

    A tree that copies those wastes no leaves on effects that it may not have.
    """
    coded = without_empty_columns(training.coder(sample.X), np.arange(len(sample.X)))
    model = require("sklearn.ensemble", "lab").HistGradientBoostingRegressor(
        learning_rate=0.25,
        max_iter=60,
        min_samples_leaf=10,
        early_stopping=False,
        monotonic_cst=[directions.get(j, 0) for j in range(coded.shape[1])],
        random_state=training.rows.seed,
    )
    return model.fit(coded, sample.target, sample.weights).predict(coded)
