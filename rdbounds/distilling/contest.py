"""The models' held-out predictions, and the average of the models that a small tree copies.

That average is the *teacher*. A `Training` is the rows that one fold trains on, with the models
that are fitted to them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.distilling.folds import Fold, judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.training import Predictor, Training, teachers

#: Fits a model to some of the rows.
Teacher = Callable[[Training], Predictor]
_RESAMPLES = 20
#: A model with less than this share of the average is left out of it.
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Lesson:
    """What a small tree is fitted to: the predictions of a `teacher`, or else the target."""

    teacher: Teacher | None = None
    #: About the teacher's squared error on new rows. Without it, that on the training rows serves.
    noise: float | None = None
    #: Whether the user asked for a copy of this teacher, even where the table disagrees with it.
    faithful: bool = False


@dataclass(frozen=True, eq=False)
class Contest:
    """Models fitted in each fold, and by name their `predictions` for the rows that it tests."""

    rows: Rows
    folds: Sequence[Fold]
    trainings: Sequence[Training]
    predictions: Mapping[str, Sequence[Array]]


def run_contest(
    rows: Rows, folds: Sequence[Fold], names: Sequence[str], *, shown: bool = True
) -> Contest:
    """Fit the models with these names in each fold, under a progress bar if `shown`."""
    trainings = tuple(Training(rows, fold.train, halved=True) for fold in folds)
    predictions: dict[str, list[Array]] = {name: [] for name in names}
    steps = [(k, name) for k in range(len(folds)) for name in names]
    for k, name in tracked(steps, "Comparing models", shown=shown):
        predictions[name].append(trainings[k].predict(name, rows.X[folds[k].test]))
    return Contest(rows, folds, trainings, predictions)


def final_training(contest: Contest) -> Training:
    """The rows that the returned tree is trained on, with their models.

    They are all the rows, unless the table is so large that it gets only one fold. That fold's rows
    and models are then used again.
    """
    if len(contest.rows.folds()) == 1:
        return contest.trainings[0]
    return Training(contest.rows, np.arange(len(contest.rows.y)))


def best_lesson(contest: Contest, known: Array | None = None) -> Lesson:
    """The lesson whose teacher is the best average of the models, by their held-out errors.

    A fold passes its training rows as `known`, so that the rows which test it have no say.
    """
    residuals = _residuals(contest, known)
    shares = _shares(residuals, contest.rows.seed)

    def teacher(training: Training) -> Predictor:
        """The weighted average of the models, as they are fitted to these training rows."""
        return lambda X: np.sum(
            [share * training.predict(name, X) for name, share in shares.items()], axis=0
        )

    return Lesson(teacher, min(float(np.mean(errors**2)) for errors in residuals.values()))


def _residuals(contest: Contest, known: Array | None) -> dict[str, Array]:
    """Each model's held-out errors, times the roots of the rows' weights."""
    folds = judging(contest.folds) if known is None else contest.folds
    held_out = HeldOut(contest.rows, folds)
    usable = held_out.among(known)
    root_weights = np.sqrt(held_out.weights[usable] / held_out.weights[usable].mean())
    residuals = {}
    for name in teachers(contest.rows):
        predictions = np.concatenate(contest.predictions[name][: len(folds)])
        residuals[name] = root_weights * (predictions - held_out.truth)[usable]
    return residuals


def _shares(residuals: Mapping[str, Array], seed: int) -> dict[str, float]:
    """Each model's share of the teacher.

    Half goes to the average with the least held-out error. The other half goes evenly to the
    models that cannot be told from the best, as the choice among those is mostly noise.
    """
    errors = np.column_stack(list(residuals.values()))
    errors = errors / (np.sqrt((errors**2).sum(axis=0).min()) + 1e-9)
    tied = _tied_with_the_best(errors**2)
    shares = _best_average(errors, np.random.default_rng(seed)) + tied / tied.sum()
    shares[shares < _LEAST_SHARE * shares.sum()] = 0
    shares /= shares.sum()
    return {name: float(share) for name, share in zip(residuals, shares, strict=True) if share}


def _best_average(errors: Array, rng: np.random.Generator) -> Array:
    """The shares of the models whose weighted average has the least squared error.

    `errors` has a column for each model. The shares are found for several random reweightings of
    the rows, and are averaged to make them steadier.
    """
    from scipy.optimize import nnls

    rows, models = errors.shape
    total = np.zeros(models)
    for _ in range(_RESAMPLES):
        resampled = errors * np.sqrt(rng.exponential(size=(rows, 1)))
        # The last equation asks for a sum of 1. Scaled to that sum, the solution is the best.
        system = np.vstack([resampled, np.ones(models)])
        solution = nnls(system, np.append(np.zeros(rows), 1), maxiter=1000)[0]
        total += solution / solution.sum()
    return total / _RESAMPLES


def _tied_with_the_best(squared: Array) -> Array:
    """Whether each column's sum is within two paired standard errors of the least."""
    behind = squared - squared[:, [squared.sum(axis=0).argmin()]]
    return behind.sum(axis=0) <= 2 * behind.std(axis=0) * len(squared) ** 0.5
