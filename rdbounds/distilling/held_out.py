"""Errors on the rows that folds test, gathered so that their standard error is honest."""

from collections.abc import Sequence

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.folds import Fold
from rdbounds.distilling.rows import Rows
from rdbounds.learners.scoring import EXACT


class HeldOut:
    """Turns a number for each tested row into one for each independent unit.

    A unit is a row, a subject or, for rows in time, a fold. The units' plain mean is the rows'
    weighted mean, and their standard error is that mean's.
    """

    def __init__(self, rows: Rows, folds: Sequence[Fold]) -> None:
        #: The rows that the folds test, fold after fold, with their targets and weights.
        self.tested = np.concatenate([fold.test for fold in folds])
        self.truth = rows.y[self.tested]
        self.weights = np.ones(len(self.tested))
        if rows.weight is not None:
            self.weights = rows.weight[self.tested]
        #: The fold and the unit of each tested row.
        self.fold = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        units = rows.units[self.tested] if rows.time is None else self.fold
        self.units = np.unique(units, return_inverse=True)[1]

    @property
    def baseline(self) -> float:
        """The MSE on the tested rows of always predicting the table's mean.

        It is 1 if the folds test every row. Later rows, or a sample of a large table, can vary much
        more or less than that, as a rare outcome's rate can differ.
        """
        return float(np.average(self.truth**2, weights=self.weights)) or 1.0

    def among(self, known: Array | None) -> Array:
        """Whether each tested row is one of the `known` rows. If none is, all of them count."""
        usable = np.isin(self.tested, () if known is None else known)
        return usable if usable.any() else ~usable

    def by_unit(self, parts: Sequence[Array]) -> Array:
        """One value for each unit, from each fold's array of values for the rows that it tests.

        A unit's value is the overall mean, plus its rows' weighted deviations from that mean,
        divided by the weight of an average unit.
        """
        values = np.concatenate(parts)
        mean = np.average(values, weights=self.weights)
        totals = np.bincount(self.units, self.weights * (values - mean))
        return mean + totals * len(totals) / self.weights.sum()

    def squared(self, predictions: Sequence[Array]) -> Array:
        """Each unit's squared error. Errors that are only rounding count as 0."""
        errors = self.by_unit([(np.concatenate(predictions) - self.truth) ** 2])
        return errors if errors.mean() > EXACT else np.zeros_like(errors)
