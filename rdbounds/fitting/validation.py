"""The held-out errors of the models that `fit` compares, all on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import ADDITIVE, FOLDS, Contest, HeldOut, Rows, run_contest, teachers


@dataclass(frozen=True, eq=False)
class Validation(Contest):
    """The models that were fitted in each fold, with their held-out squared errors.

    Each model has one error for each independent unit, which is a row, a subject or, in time, a
    fold. The errors are shares of Var y.
    """

    held_out: HeldOut
    errors: Mapping[str, Array]

    @property
    def n(self) -> int:
        """The rows that a model trains on in a fold."""
        return sum(len(fold.train) for fold in self.folds) // len(self.folds)

    @property
    def reference(self) -> str:
        """The name of the best model."""
        return min(self.errors, key=lambda name: self.errors[name].mean())

    @property
    def noise(self) -> Array:
        """The errors of the best model."""
        return self.errors[self.reference]

    @property
    def additive(self) -> Array:
        """The errors of the best model without interactions."""
        return min((self.errors[name] for name in ADDITIVE), key=np.mean)

    @property
    def flexible(self) -> Array:
        """The errors of the best model that may have interactions."""
        others = [errors for name, errors in self.errors.items() if name not in ADDITIVE]
        return min(others, key=np.mean)

    @property
    def interactions(self) -> float:
        """The variance of the best model's part that is not additive."""
        return float(self.additive.mean() - self.noise.mean())

    def unseen_values(self) -> tuple[Array, Array]:
        """The positions of the held-out rows, once each, and the best model's values for them."""
        folds = FOLDS if self.rows.time is None else 1
        values = np.concatenate(self.predictions[self.reference][:folds])
        return self.held_out.tested[: len(values)], values

    def leaves(self, name: str) -> int:
        """The most leaves of this tree that the held-out rows reached in any fold."""
        return max(len(np.unique(values)) for values in self.predictions[name])


def compare_models(rows: Rows) -> Validation:
    """Cross-validate every model."""
    folds = rows.folds()
    contest = run_contest(rows, folds, (*teachers(rows), "honest_cart"))
    held_out = HeldOut(rows, folds)
    errors = {name: held_out.squared(values) for name, values in contest.predictions.items()}
    return Validation(rows, folds, contest.trainings, contest.predictions, held_out, errors)
