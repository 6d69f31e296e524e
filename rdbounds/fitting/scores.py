"""Errors on new rows, with their 95% intervals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array, require
from rdbounds.distilling import HeldOut, Rows
from rdbounds.learners.scoring import EXACT, standard_error

# How far the error on new rows strays beyond its standard error. benchmarks/fit_dependence.py
# tests both factors.
#: In time the folds overlap, and the next period is one more like them.
_WIDENING_IN_TIME = 4.0
#: A tree from G subjects differs from its folds' trees, which widens by 1 + this/√G.
_WIDENING_BY_SUBJECTS = 4
#: With fewer units than this, their own spread cannot be trusted to show the error.
_FEW_UNITS = 10


@dataclass(frozen=True)
class Score:
    """An error on noisy test data, on four scales. `excess` is `mse` less the best model's."""

    rmse: float
    r2: float
    mse: float
    excess: float
    #: The standard error of `mse`.
    standard_error: float
    #: A 95% interval for `rmse`.
    rmse_low: float
    rmse_high: float
    #: For a yes/no target, the area under the ROC curve and the log loss of the predictions.
    auc: float | None = None
    log_loss: float | None = None

    @property
    def interval(self) -> list[float]:
        return [self.rmse_low, self.rmse_high]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Turns predictions, or squared errors as shares of Var y, into scores in the user's units."""

    rows: Rows
    held_out: HeldOut
    #: The best model's squared error in each unit.
    noise: Array

    def of_predictions(self, predictions: Sequence[Array]) -> Score:
        """The score of an array of predictions for each fold."""
        score = self.of_errors(self.held_out.squared(predictions))
        if not self.rows.data.binary:
            return score
        chances = (self.rows.centre + self.rows.scale * np.concatenate(predictions)).clip(0, 1)
        outcomes = self.rows.data.y[self.rows.source[self.held_out.tested]]
        weights = self.held_out.weights
        log_loss = require("sklearn.metrics", "lab").log_loss(
            outcomes, chances, sample_weight=weights, labels=[0, 1]
        )
        auc = _auc_within_folds(outcomes, chances, weights, self.held_out.fold)
        return replace(score, auc=auc, log_loss=float(log_loss))

    def of_errors(self, squared: Array) -> Score:
        """The score of a squared error for each unit."""
        return self._score(float(squared.mean()), self._widening * standard_error(squared))

    def above_noise(self, excess: float, error: float, trees: Iterable[Score] = ()) -> Score:
        """The score of an `excess` over the best model that has this standard `error`.

        It is lowered to the score of any of the `trees` that did better.
        """
        error = math.hypot(self._widening * standard_error(self.noise), error)
        score = self._score(float(self.noise.mean()) + excess, error)
        for tree in trees:
            if tree.mse < score.mse:
                score = replace(score, rmse=tree.rmse, r2=tree.r2, mse=tree.mse, excess=tree.excess)
            score = replace(score, rmse_low=min(score.rmse_low, tree.rmse_low))
        return score

    @cached_property
    def _units(self) -> float:
        """The number of independent units, where those of unequal weight count as fewer."""
        totals = np.bincount(self.rows.units, self.rows.weight)
        return len(self.rows.y) ** 2 / float(np.sum(totals**2.0))

    @property
    def _widening(self) -> float:
        """The factor on each standard error."""
        if self.rows.time is not None:
            return _WIDENING_IN_TIME
        if self.rows.group is not None:
            return 1 + _WIDENING_BY_SUBJECTS / math.sqrt(self._units)
        return 1.0

    def _score(self, mse: float, error: float) -> Score:
        """The score of an MSE with this standard error, both as shares of Var y."""
        if mse <= EXACT:
            mse = 0.0
        units = max(min(len(self.noise), self._units), 2)
        least_relative = 1 / units if units < _FEW_UNITS and not self.rows.dependent else 0
        relative = np.clip(error / mse, least_relative, 10) if mse else 0
        # Squared errors are skewed. On the log scale an interval covers better, and stays above 0.
        factor = math.exp(stdtrit(units - 1, 0.975) * relative)
        variance = self.rows.scale**2
        # No Brier score is above 1.
        most = 1.0 if self.rows.data.binary else math.inf
        return Score(
            rmse=math.sqrt(mse * variance),
            r2=1 - mse / self.held_out.baseline,
            mse=mse * variance,
            excess=(mse - float(self.noise.mean())) * variance,
            standard_error=error * variance,
            rmse_low=math.sqrt(mse / factor * variance),
            rmse_high=math.sqrt(min(mse * factor * variance, most)),
        )


def _auc_within_folds(outcomes: Array, chances: Array, weights: Array, fold: Array) -> float | None:
    """The mean AUC of the folds that test both outcomes, or None if there is no such fold.

    Predictions of different folds are not ranked together, as each has its own base rate.
    """
    roc_auc = require("sklearn.metrics", "lab").roc_auc_score
    areas = []
    for k in np.unique(fold):
        tested = fold == k
        if np.ptp(outcomes[tested]):
            areas.append(roc_auc(outcomes[tested], chances[tested], sample_weight=weights[tested]))
    return float(np.mean(areas)) if areas else None
