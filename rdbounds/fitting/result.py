"""What `fit` returns, and its scores: test errors with their 95% intervals."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from rdbounds._core import STAMP, Array, Result
from rdbounds.distilling import Rows
from rdbounds.fitting.assumptions import Check
from rdbounds.learners.scoring import EXACT, standard_error
from rdbounds.models import AdditiveModel
from rdbounds.oracle.bracket import Bracket, bracket
from rdbounds.trees import Tree, leaf_rows

#: The trees whose leaves average the table's rows. The floor is put no higher than any of them.
AVERAGING = ("best_tree", "honest_cart", "cart")
#: With less than this share of Var y as its error, the best model is no yardstick for a percentage.
_NEARLY_EXACT = 1e-6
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

    def floor(
        self, excess: float, error: float, allowance: float, trees: Iterable[Score] = ()
    ) -> Score:
        """A floor this far above the noise, with this standard `error`, and no higher than the `trees` that it binds.

        The interval reaches down by a further `allowance`, for what is known to make the estimate run high.
        """
        error = math.hypot(self.widening * standard_error(self.noise), error)
        score = self._score(float(self.noise.mean()) + excess, error, allowance)
        for tree in trees:
            lower = {
                key: getattr(tree, key)
                for key in ("rmse", "r2", "mse", "excess")
                if tree.mse < score.mse
            }
            score = replace(score, **lower, rmse_low=min(score.rmse_low, tree.rmse_low))
        return score

    def _score(self, mse: float, error: float, allowance: float = 0.0) -> Score:
        mse *= mse > EXACT
        # Squared errors are skewed, and on the log scale an interval covers better and stays above 0.
        units = max(min(len(self.noise), self.units), 2)
        # With very few units their own spread cannot be trusted to show the error.
        relative = (
            np.clip(error / mse, (units < 10 and self.widening == 1) / units, 10) if mse else 0
        )
        factor = math.exp(stdtrit(units - 1, 0.975) * relative)
        rmse, low, high = (
            math.sqrt(max(x, 0) * self.variance)
            for x in (mse, mse / factor - allowance, mse * factor)
        )
        excess = (mse - float(self.noise.mean())) * self.variance
        return Score(rmse, 1 - mse, mse * self.variance, excess, error * self.variance, low, high)


class Loss(NamedTuple):
    """The best honest tree's excess risk against today's best model, when its leaves average `n` rows."""

    n: int
    at_least: float
    at_most: float


class AtLeaves(NamedTuple):
    """Test RMSE with at most this many leaves."""

    leaves: int
    floor: float
    cart: float
    distilled: float


class Learning(NamedTuple):
    """The best model's RMSE from half the rows, and whether the other half lowered it by more than chance would."""

    rmse_at_half: float
    still_improving: bool


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The `scores` of models and trees that train on `n` rows, the distilled `tree`, and the additive `model`."""

    model: AdditiveModel
    target: str
    rows: int
    n: int
    #: Of the target.
    variance: float
    #: The held-out squared error of the best model, whose key in `scores` is `reference`.
    sigma2: float
    reference: str
    scores: dict[str, Score]
    tree: Tree
    leaves: int
    #: Whether the target is 0 or 1, so that each `mse` is a Brier score.
    binary: bool
    #: For `floor` and `leaf_floor`, the excess risk by the best model's `values` and by the additive `model`.
    floors: dict[str, dict[str, float | None]]
    by_leaves: tuple[AtLeaves, ...]
    more_rows: tuple[Loss, ...]
    learning: Learning
    checks: tuple[Check, ...]
    #: The `warnings`, and then what was skipped, dropped or merged.
    notes: tuple[str, ...]
    #: Reasons to doubt the scores, such as a column that looks like a subject or gives the target away.
    warnings: tuple[str, ...] = ()
    #: The names of the `group`, `time` and `weight` columns that were given.
    roles: dict[str, str] = field(default_factory=dict)
    #: For each RMSE in `by_leaves`, its 95% interval.
    intervals: tuple[dict[str, list[float]], ...] = ()

    @cached_property
    def bracket(self) -> Bracket:
        """The bracket of `model` at `n`. It speaks of the table only if `trusted`."""
        return bracket(self.model, n=self.n)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why `model` does not describe the table, if it does not."""
        return tuple(check.failure for check in self.checks if not check.passed)

    @property
    def trusted(self) -> bool:
        return not self.reasons

    def loss(self, excess: float) -> float | None:
        """The share by which this excess risk raises the best model's RMSE; None if that model is nearly exact."""
        exact = self.sigma2 < _NEARLY_EXACT * self.variance
        return None if exact else math.sqrt(max(1 + excess / self.sigma2, 0)) - 1

    @property
    def ceiling(self) -> Score:
        """The best score of a tree whose leaves average the table's rows."""
        return min((self.scores[name] for name in AVERAGING), key=lambda score: score.mse)

    @property
    def verdict(self) -> dict[str, float | None]:
        """The floor's cautious end; estimates of the least and the most that the best such tree loses to the best
        model; and the least by that cautious end.
        """
        floor = self.scores["floor"]
        return {
            "rmse_at_least": floor.rmse_low,
            "r2_at_most": 1 - floor.rmse_low**2 / self.variance,
            "loss_at_least": self.loss(floor.excess),
            "loss_at_most": self.loss(self.ceiling.excess),
            "loss_cautious": self.loss(max(floor.rmse_low**2 - self.sigma2, 0)),
        }

    def to_dict(self) -> dict[str, Any]:
        tree, loss, points = self.tree, self.loss, zip(self.by_leaves, self.intervals, strict=True)
        return {
            **STAMP,
            "model": self.model.describe(),
            **{
                key: getattr(self, key)
                for key in ("target", "rows", "n", "sigma2", "reference", "leaves", "binary")
            },
            "verdict": self.verdict,
            "trusted": self.trusted,
            "reason": " ".join(self.reasons) or None,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "floors": self.floors,
            "tree": {
                "leaves": tree.n_leaves,
                "depth": tree.depth,
                "features": list(map(tree.name, tree.features)),
                "leaf_table": leaf_rows(tree, tree.leaf_values("the tree").tolist()),
            },
            **{role: self.roles.get(role) for role in ("group", "time", "weight")},
            "by_leaves": [point._asdict() | {"intervals": ends} for point, ends in points],
            "more_rows": [
                {"n": n, "loss_at_least": loss(a), "loss_at_most": loss(b)}
                for n, a, b in self.more_rows
            ],
            "learning": self.learning._asdict(),
            "brackets": {"ancestor": self.bracket.to_dict()},
            "checks": {
                c.name: {k: getattr(c, k) for k in ("value", "low", "high", "passed")}
                for c in self.checks
            },
            "notes": list(self.notes),
            "warnings": [*self.warnings, *self.model.warnings],
        }
