"""The models' held-out predictions, and the average of them that a small tree should copy."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rdbounds._core import Array, tracked
from rdbounds.distilling.folds import Fold, judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.training import Predictor, Training, teachers

#: Fits a model to some of the rows.
Teacher = Callable[[Training], Predictor]
#: The returned tree's teacher is chosen on the first folds, until they have tested this many rows.
_ENOUGH_TO_JUDGE = 2000
_RESAMPLES = 20


class Contest:
    """For each of these models, its `predictions` in each fold."""

    def __init__(
        self, rows: Rows, folds: Sequence[Fold], names: Sequence[str], *, shown: bool = True
    ) -> None:
        self.rows, self.folds = rows, folds
        self.trainings = [Training(rows, fold.train, halved=True) for fold in folds]
        self.predictions: dict[str, list[Array]] = {name: [] for name in names}
        steps = [(k, name) for k in range(len(folds)) for name in names]
        for k, name in tracked(steps, "Comparing models", shown=shown):
            self.predictions[name].append(self.trainings[k].predict(name, rows.X[folds[k].test]))

    def teacher(self, known: Array | None = None) -> tuple[Teacher, float]:
        """The best average of the models, and its squared error. They are judged on any `known` rows tested."""
        folds = judging(self.folds) if known is None else self.folds
        held_out = HeldOut(self.rows, folds)
        usable = np.isin(held_out.tested, () if known is None else known)
        usable |= not usable.any()
        root = np.sqrt(held_out.weights[usable] / held_out.weights[usable].mean())
        found = {
            name: np.concatenate(self.predictions[name][: len(folds)])
            for name in teachers(self.rows)
        }
        residuals = {
            name: root * (values - held_out.truth)[usable] for name, values in found.items()
        }
        shares = _shares(residuals, self.rows.seed)

        def fitted(training: Training) -> Predictor:
            return lambda X: np.sum(
                [share * training.predict(name, X) for name, share in shares.items()], axis=0
            )

        return fitted, min(float(np.mean(errors**2)) for errors in residuals.values())


def _shares(residuals: Mapping[str, Array], seed: int) -> dict[str, float]:
    """Half the weight goes to the average with the least held-out error, over resamples of the rows. The other half
    goes evenly to the models that cannot be told from the best, as the choice among those is mostly noise.
    """
    from scipy.optimize import nnls

    errors, rng = np.column_stack(list(residuals.values())), np.random.default_rng(seed)
    errors = errors / (np.sqrt((errors**2).sum(axis=0).min()) + 1e-9)
    weights = np.zeros(errors.shape[1])
    for _ in range(_RESAMPLES):
        system = np.vstack(
            [errors * np.sqrt(rng.exponential(size=(len(errors), 1))), np.ones(len(weights))]
        )
        # Scaled to add up to 1, this is the least error over weights that add up to 1.
        found = nnls(system, np.append(np.zeros(len(errors)), 1), maxiter=1000)[0]
        weights += found / found.sum()
    behind = errors**2 - errors[:, [(errors**2).sum(axis=0).argmin()]] ** 2
    level = behind.sum(axis=0) <= 2 * behind.std(axis=0) * len(errors) ** 0.5
    weights += _RESAMPLES * level / level.sum()
    weights[weights < 0.05 * weights.sum()] = 0
    return {name: float(w / weights.sum()) for name, w in zip(residuals, weights, strict=True) if w}
