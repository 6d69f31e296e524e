"""Test errors with their 95% intervals, for what was measured and for the floors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import Array
from rdbounds.distilling.rows import Rows
from rdbounds.learners.scoring import EXACT, standard_error

#: How far the error on new rows strays beyond its standard error; benchmarks/fit_dependence.py tests these. In time the
#: folds overlap, and the next period is one more like them. And a tree from few subjects differs from its folds' trees.
_IN_TIME, _FEW_SUBJECTS = 4.0, 4


@dataclass(frozen=True)
class Score:
    """An error on noisy test data, on four scales. `excess` is `mse` less the best model's."""

    rmse: float
    r2: float
    mse: float
    excess: float
    #: Of `mse`.
    standard_error: float
    #: A 95% interval for `rmse`.
    rmse_low: float
    rmse_high: float

    @property
    def interval(self) -> list[float]:
        return [self.rmse_low, self.rmse_high]


class Scorer:
    """From errors as shares of the target's `variance` to scores. `noise` is the best model's squared errors.

    Each error is that of one unit. Their standard errors are multiplied by `widening`.
    """

    def __init__(self, rows: Rows, noise: Array) -> None:
        self.variance, self.noise = rows.scale**2, noise
        #: The number of units, where those of unequal weight count as fewer.
        self.units = len(rows.y) ** 2 / float(np.sum(np.bincount(rows.units, rows.weight) ** 2.0))
        widening = 1.0 if rows.group is None else 1 + _FEW_SUBJECTS / math.sqrt(self.units)
        self.widening = widening if rows.time is None else _IN_TIME

    def measured(self, squared: Array) -> Score:
        return self._score(float(squared.mean()), self.widening * standard_error(squared))

    def floor(self, excess: float, error: float, allowance: float, trees: Iterable[Score] = ()) -> Score:
        """A floor this far above the noise, with this standard `error`, and no higher than the `trees` that it binds.

        The interval reaches down by a further `allowance`, for what is known to make the estimate run high.
        """
        error = math.hypot(self.widening * standard_error(self.noise), error)
        score = self._score(float(self.noise.mean()) + excess, error, allowance)
        for tree in trees:
            lower = {key: getattr(tree, key) for key in ("rmse", "r2", "mse", "excess") if tree.mse < score.mse}
            score = replace(score, **lower, rmse_low=min(score.rmse_low, tree.rmse_low))
        return score

    def _score(self, mse: float, error: float, allowance: float = 0.0) -> Score:
        mse *= mse > EXACT
        # Squared errors are skewed, and on the log scale an interval covers better and stays above 0.
        units = max(min(len(self.noise), self.units), 2)
        # With very few units their own spread cannot be trusted to show the error.
        relative = np.clip(error / mse, (units < 10 and self.widening == 1) / units, 10) if mse else 0
        factor = math.exp(stdtrit(units - 1, 0.975) * relative)
        rmse, low, high = (math.sqrt(max(x, 0) * self.variance) for x in (mse, mse / factor - allowance, mse * factor))
        excess = (mse - float(self.noise.mean())) * self.variance
        return Score(rmse, 1 - mse, mse * self.variance, excess, error * self.variance, low, high)
