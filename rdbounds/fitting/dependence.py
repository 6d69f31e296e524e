"""Rows that are not independent, although `fit` was not told so.

Folds dealt at random then test a model on rows much like those that it was trained on, and the
scores are too good. `subjects.py` and `row_order.py` name suspects cheaply. A suspect is confirmed
here, if a forest's error is clearly larger once its subjects, or the later rows, are held out.

A `Validation` holds the shuffled rows, and each model's held-out predictions in the usual folds.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rdbounds._core import Array, InputError, listing, number
from rdbounds.distilling import Fold, Rows, Training, judging
from rdbounds.fitting.row_order import (
    count_wandering,
    follow_neighbours,
    looks_like_time,
    possible_series,
    sorted_blocks,
    sorted_near_target,
)
from rdbounds.fitting.subjects import Subjects, possible_subjects
from rdbounds.fitting.validation import Validation
from rdbounds.learners.scoring import EXACT, standard_error

#: Holding rows out properly must raise the RMSE by this factor, and by this many standard errors.
_CLEARLY = 1.15
_SIGNIFICANT = 3
#: Where only the values suggest subjects, the squared error must also rise by this share of Var y,
#: and by this many standard errors when each subject counts once. Filling in a held-out value of an
#: ordinary column costs less than that, or costs much at a few values only.
_LEAST_RISE = 0.01
_SIGNIFICANT_BY_SUBJECT = 2
#: The most suspects of each role that are tried, as each needs a few forests.
_MOST_TRIED = 2
#: Which folds a trial uses. In time, the first fold tests the latest rows.
_ALL_FOLDS = slice(None)
_LATEST_FOLD = slice(1)
_EVERY_OTHER_FOLD = slice(None, None, 2)


@dataclass(frozen=True)
class Dependence:
    """A confirmed suspicion that the rows belong to subjects, or follow each other in time."""

    role: Literal["group", "time"]
    #: The column that holds the subjects or the times, if one does.
    column: str | None
    #: Folds that hold the rows out properly.
    folds: tuple[Fold, ...]
    #: The same rows as were validated, with this group or time set.
    rows: Rows
    #: Where the larger error arises, such as "on later rows".
    where: str
    warning: str
    #: A forest's RMSE on `folds`, over its RMSE on the same rows as they were first held out.
    ratio: float


@dataclass(frozen=True)
class _Trial:
    """A forest's weighted squared errors on the rows `tested`, before and with `folds`."""

    rows: Rows
    folds: tuple[Fold, ...]
    tested: Array
    before: Array
    after: Array

    @property
    def ratio(self) -> float:
        """The factor by which the RMSE rose."""
        return float(np.sqrt(self.after.mean() / max(self.before.mean(), EXACT)))

    @property
    def clearly_worse(self) -> bool:
        """Whether the error rose by enough to matter, and by more than chance would raise it."""
        if self.ratio < _CLEARLY:
            return False
        rise = self.after - self.before
        return bool(rise.mean() > _SIGNIFICANT * standard_error(rise))

    @property
    def worse_for_many_subjects(self) -> bool:
        """Whether the rise is a fair share of the variance, and is spread over the subjects."""
        rise = self.after - self.before
        subject = np.unique(self.rows.units[self.tested], return_inverse=True)[1]
        by_subject = np.bincount(subject, rise) / np.bincount(subject)
        if len(by_subject) < 2 or rise.mean() < _LEAST_RISE:
            return False
        return bool(by_subject.mean() > _SIGNIFICANT_BY_SUBJECT * standard_error(by_subject))

    def sentence(self, where: str) -> str:
        """Both errors, in the target's units."""
        before = number(self.rows.scale * self.before.mean() ** 0.5, digits=3)
        after = number(self.rows.scale * self.after.mean() ** 0.5, digits=3)
        return f"A forest's RMSE is {before} in the folds of these scores, but {after} {where}."


def find_dependence(validation: Validation) -> tuple[Dependence, ...]:
    """The confirmed suspicions, at most one of each role, with the largest rise in error first."""
    rows = validation.rows
    data = rows.data
    columns = _free_columns(rows)
    kinds = {column.name: column.reading.kind for column in data.columns}
    times = {}
    others = {}
    for name, values in columns.items():
        if name in data.visible and looks_like_time(name, values, kinds.get(name)):
            times[name] = values
        else:
            others[name] = values

    in_groups = None if "group" in data.roles else _find_subjects(validation, others)
    in_time = None if "time" in data.roles else _find_time_column(validation, times)
    # Subjects in runs also make errors follow their neighbours, which then needs no other cause.
    if in_groups is None and in_time is None and not {"group", "time"} & set(data.roles):
        in_time = _find_series(validation)
    confirmed = [dependence for dependence in (in_groups, in_time) if dependence is not None]
    return tuple(sorted(confirmed, key=lambda dependence: -dependence.ratio))


def held_out_errors(validation: Validation, model: str) -> Array:
    """Each row's error when this model last held it out, or NaN if it never did."""
    errors = np.full(len(validation.rows.y), np.nan)
    predictions = np.concatenate(validation.predictions[model])
    errors[validation.held_out.tested] = predictions - validation.held_out.truth
    return errors


def _free_columns(rows: Rows) -> dict[str, Array]:
    """The columns that have no role and are mostly filled, in the shuffled order.

    Dropped columns are among them. Text is held as integers, and numbers as floats.
    """
    data = rows.data
    columns = {column.name: column.values for column in data.columns} | dict(data.originals)
    free = {}
    for name, values in columns.items():
        if name not in data.roles.values() and np.isfinite(values).mean() > 0.5:
            free[name] = values[rows.source]
    return free


def _find_subjects(validation: Validation, columns: dict[str, Array]) -> Dependence | None:
    """The first of the likeliest divisions into subjects that is confirmed."""
    errors = held_out_errors(validation, "linear")
    for subjects in possible_subjects(validation.rows, columns, errors)[:_MOST_TRIED]:
        trial = _try(validation, replace(validation.rows, group=subjects.group), _ALL_FOLDS)
        if trial and trial.clearly_worse and (subjects.named or trial.worse_for_many_subjects):
            return _about_subjects(subjects, trial)
    return None


def _about_subjects(subjects: Subjects, trial: _Trial) -> Dependence:
    """The record of confirmed subjects, with its words."""
    names = listing(subjects.columns, name=repr)
    if subjects.labelled:
        column = subjects.columns[0]
        sign = f"Column {names} looks like a subject."
        advice = "name the column with --group"
    else:
        column = None
        count = subjects.group.max() + 1
        repeat = "repeat together" if len(subjects.columns) > 1 else "repeat"
        sign = f"The values of {names} {repeat}, as if the rows came from {count:,} subjects."
        advice = "add a column that identifies them, and name it with --group"
    errors = trial.sentence("on subjects that it has not seen")
    warning = f"{sign} {errors} If the tree is for new subjects, {advice}."
    where = f"on new subjects (by {names})"
    return Dependence("group", column, trial.folds, trial.rows, where, warning, trial.ratio)


def _find_time_column(validation: Validation, times: dict[str, Array]) -> Dependence | None:
    """The first column of times that is confirmed. Those with the most values are tried."""
    rows = validation.rows
    errors = held_out_errors(validation, "linear")
    finest = sorted(times, key=lambda name: -len(np.unique(times[name])))
    for name in finest[:_MOST_TRIED]:
        time = _gaps_filled(times[name], rows.source)
        # The earlier folds train on fewer rows, which alone can raise the error. They are used only
        # if the errors drift, for then the last stretch of time can be an easy one by luck.
        drifts = follow_neighbours(errors[time.argsort(kind="stable")], np.zeros(len(time), int))
        trial = _try(
            validation, replace(rows, time=time), _EVERY_OTHER_FOLD if drifts else _LATEST_FOLD
        )
        if trial and trial.clearly_worse:
            warning = (
                f"Column {name!r} looks like a time. {trial.sentence('on later rows')} "
                "If the tree is for the future, name the column with --time."
            )
            where = f"on later rows (by {name!r})"
            return Dependence("time", name, trial.folds, trial.rows, where, warning, trial.ratio)
    return None


def _gaps_filled(values: Array, source: Array) -> Array:
    """The shuffled values, in which each gap has the value that comes before it in the table.

    `source` has each shuffled row's position in the table.
    """
    in_table = values[source.argsort()]
    known = np.isfinite(in_table)
    return in_table[known][(known.cumsum() - 1).clip(0)][source]


def _looks_like_a_series(validation: Validation) -> bool:
    """Whether rows follow their neighbours in the table, in a way that no sorting explains."""
    data = validation.rows.data
    wandering = count_wandering(data)
    blocks = sorted_blocks(data, wandering)
    if blocks is None:
        return False
    in_table = validation.rows.source.argsort()
    y = validation.rows.y[in_table]
    errors = held_out_errors(validation, validation.reference)[in_table]
    if not wandering and sorted_near_target(y, errors):
        return False
    # A model can learn the target's course from features that wander, which hides it in the errors.
    signs = [errors, y] if wandering else [errors]
    for order, runs in possible_series(data, blocks):
        if any(follow_neighbours(values[order], runs) for values in signs):
            return True
    return False


def _find_series(validation: Validation) -> Dependence | None:
    """The rows' own order as a time, if it looks like one and that is confirmed."""
    rows = validation.rows
    if not _looks_like_a_series(validation):
        return None
    trial = _try(validation, replace(rows, time=rows.source.astype(float)), _EVERY_OTHER_FOLD)
    if not (trial and trial.clearly_worse):
        return None
    where = "on later rows"
    warning = (
        "Neighbouring rows are alike, as in a series or in runs of one subject's rows. "
        f"{trial.sentence(where)} If the tree is for the future or for new subjects, add a column "
        "of times or of subjects, and name it with --time or --group. If the rows are only sorted, "
        "by something that is not in the table, shuffle them."
    )
    return Dependence("time", None, trial.folds, trial.rows, where, warning, trial.ratio)


def _try(validation: Validation, rows: Rows, used: slice) -> _Trial | None:
    """Fit a forest in the `used` folds of these rows. It is None if they allow no folds."""
    try:
        folds = tuple(judging(rows.folds()[used]))
    except InputError:
        return None
    after = np.full(len(rows.y), np.nan)
    # A row that two folds test keeps its error from the first, which trains on the most rows.
    for train, test in reversed(folds):
        after[test] = Training(rows, train).predict("forest", rows.X[test]) - rows.y[test]
    before = held_out_errors(validation, "forest")
    tested = np.flatnonzero(np.isfinite(before + after))
    if len(tested) < 2:
        return None
    weights = 1.0 if rows.weight is None else rows.weight[tested] / rows.weight[tested].mean()
    return _Trial(rows, folds, tested, weights * before[tested] ** 2, weights * after[tested] ** 2)
