"""What `fit` returns."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rdbounds._core import STAMP, Result, as_text
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.depth_floor import DepthFloor
from rdbounds.fitting.scores import Score
from rdbounds.models import AdditiveModel
from rdbounds.oracle.bracket import Bracket, bracket
from rdbounds.trees import Tree, leaf_rows

#: The trees whose leaves average the table's rows.
AVERAGING = ("best_tree", "honest_cart", "cart")
#: With less than this share of Var y as its error, the best model is no yardstick for a percentage.
_NEARLY_EXACT = 1e-6


class Loss(NamedTuple):
    """The best honest tree's excess risk over today's best model, if its leaves average n rows."""

    n: int
    at_least: float
    at_most: float


class AtLeaves(NamedTuple):
    """RMSEs on new rows with at most this many leaves.

    `floor` estimates that of the closest copy of the best model.
    """

    leaves: int
    floor: float
    cart: float
    distilled: float


class Learning(NamedTuple):
    """The best model's RMSE from half the rows, and whether the other half clearly lowered it."""

    rmse_at_half: float
    still_improving: bool


class Doubt(NamedTuple):
    """The returned tree's error once rows that turned out to be related are held out together."""

    #: "group" for subjects, or "time", and the column that holds them if there is one.
    role: str
    column: str | None
    #: The rows that this error is for, such as "on later rows".
    where: str
    rmse: float
    r2: float


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """A small `tree` for a table, and the `scores` of trees and models that train on `n` rows."""

    tree: Tree
    #: Each is a `Score`, except that "depth_floor" is a `DepthFloor`.
    scores: dict[str, Any]
    target: str
    #: Whether the target is yes or no, so that each `mse` is a Brier score.
    binary: bool
    rows: int
    n: int
    #: The mean of the target, which for yes or no is the base rate, and its variance.
    mean: float
    variance: float
    #: The held-out squared error of the best model, whose key in `scores` is `reference`.
    sigma2: float
    reference: str
    #: The most leaves that the tree was allowed, and any limit on its depth.
    leaves: int
    depth: int | None
    #: By column, 1 if the prediction may only rise with it, and -1 if it may only fall.
    monotonic_cst: dict[str, int]
    #: The names of the `group`, `time` and `weight` columns that were given.
    roles: dict[str, str]
    #: Reasons to doubt the scores, such as a column that looks like a subject.
    warnings: tuple[str, ...]
    #: The error that is likelier to hold, if the rows turned out not to be independent.
    doubt: Doubt | None
    #: What was skipped, dropped or merged.
    notes: tuple[str, ...]
    #: For `floor` and `leaf_floor`, the excess risk by the best model's `values` and by `model`.
    floors: dict[str, dict[str, float | None]]
    by_leaves: tuple[AtLeaves, ...]
    #: For each RMSE in `by_leaves`, its 95% interval.
    intervals: tuple[dict[str, list[float]], ...]
    more_rows: tuple[Loss, ...]
    learning: Learning
    #: The additive fit to the table, and the checks of whether it describes the table.
    model: AdditiveModel
    checks: tuple[Check, ...]

    @property
    def positive(self) -> str | None:
        """For a yes/no target, the label whose chance the tree predicts."""
        return self.tree.target[1].labels[1] if self.binary and self.tree.target else None

    @property
    def depth_floor(self) -> DepthFloor | None:
        """What no tree of this depth gets under, if the depth is small enough to search."""
        return self.scores.get("depth_floor")

    def details(self) -> str:
        """The report, with the scores of every model and of honest trees."""
        return as_text(self, details=True)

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
        """Whether the additive `model` passed every check against the table."""
        return not self.reasons

    def loss(self, excess: float) -> float | None:
        """The share by which an excess risk raises the best model's RMSE.

        It is None if that model is nearly exact.
        """
        if self.sigma2 < _NEARLY_EXACT * self.variance:
            return None
        return math.sqrt(max(1 + excess / self.sigma2, 0)) - 1

    @property
    def ceiling(self) -> Score:
        """The best score of a tree whose leaves average the table's rows."""
        return min((self.scores[name] for name in AVERAGING), key=lambda score: score.mse)

    @property
    def verdict(self) -> dict[str, float | None]:
        """Estimates of the least and the most that an honest copy of the best model loses to it."""
        return {
            "loss_at_least": self.loss(self.scores["floor"].excess),
            "loss_at_most": self.loss(self.ceiling.excess),
        }

    def to_dict(self) -> dict[str, Any]:
        """The result as the plain data that `fit --json` prints."""
        points = zip(self.by_leaves, self.intervals, strict=True)
        return {
            **STAMP,
            "model": self.model.describe(),
            "target": self.target,
            "rows": self.rows,
            "n": self.n,
            "sigma2": self.sigma2,
            "reference": self.reference,
            "leaves": self.leaves,
            "depth": self.depth,
            "monotonic_cst": self.monotonic_cst,
            "binary": self.binary,
            "positive": self.positive,
            "mean": self.mean,
            "doubt": self.doubt and self.doubt._asdict(),
            "verdict": self.verdict,
            "trusted": self.trusted,
            "reason": " ".join(self.reasons) or None,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "floors": self.floors,
            "tree": _tree_summary(self.tree),
            **{role: self.roles.get(role) for role in ("group", "time", "weight")},
            "by_leaves": [point._asdict() | {"intervals": ends} for point, ends in points],
            "more_rows": [self._loss_summary(loss) for loss in self.more_rows],
            "learning": self.learning._asdict(),
            "brackets": {"ancestor": self.bracket.to_dict()},
            "checks": {check.name: _check_summary(check) for check in self.checks},
            "notes": list(self.notes),
            "warnings": [*self.warnings, *self.model.warnings],
        }

    def _loss_summary(self, loss: Loss) -> dict[str, float | None]:
        return {
            "n": loss.n,
            "loss_at_least": self.loss(loss.at_least),
            "loss_at_most": self.loss(loss.at_most),
        }


def _tree_summary(tree: Tree) -> dict[str, Any]:
    return {
        "leaves": tree.n_leaves,
        "depth": tree.depth,
        "features": [tree.name(j) for j in tree.features],
        "leaf_table": leaf_rows(tree, tree.leaf_values("the tree").tolist()),
    }


def _check_summary(check: Check) -> dict[str, Any]:
    return {"value": check.value, "low": check.low, "high": check.high, "passed": check.passed}
