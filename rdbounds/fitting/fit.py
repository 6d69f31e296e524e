"""An additive model from a table, with its floor for honest trees beside the errors of real learners."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rdbounds._core import checks
from rdbounds._core.errors import InputError, require
from rdbounds._core.results import STAMP, Result
from rdbounds.data.table import as_list, find_column, read_table
from rdbounds.fitting import assumptions
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.columns import Column, prepare
from rdbounds.fitting.validation import FOLDS, cross_validate
from rdbounds.learners.smoother import Basis
from rdbounds.models.additive import AdditiveModel
from rdbounds.oracle.bracket import Bracket, bracket

PLUG_IN = (
    "This model is a plug-in estimate from data. It treats the features as independent and the target as additive, "
    "so its floor is an estimate, not a proof."
)


@dataclass(frozen=True)
class Score:
    """An error on noisy test data, on four scales. `excess` is `mse` less the noise variance."""

    rmse: float
    r2: float
    mse: float
    excess: float
    #: Of `mse`. For the two sides of the bracket it covers the noise variance only, not the fitted components.
    standard_error: float


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """The fitted `model`, and `scores` at `n` rows for `floor`, `best_tree`, `honest_cart`, `additive` and `boosted`.

    `floor` and `best_tree` are the two sides of `bracket`. They speak of the data only if `trusted`.
    """

    model: AdditiveModel
    target: str
    rows: int
    n: int
    sigma2: float
    bracket: Bracket
    scores: dict[str, Score]
    checks: tuple[Check, ...]
    #: What was skipped, dropped, filled or merged, then the bracket's own remarks.
    notes: tuple[str, ...]

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the verdict is withheld, if it is."""
        return tuple(check.failure for check in self.checks if not check.passed)

    @property
    def trusted(self) -> bool:
        return not self.reasons

    def to_dict(self) -> dict[str, Any]:
        floor = self.scores["floor"]
        return {
            **STAMP,
            "model": self.model.describe(),
            **{key: getattr(self, key) for key in ("target", "rows", "n", "sigma2")},
            "verdict": {"rmse_at_least": floor.rmse, "r2_at_most": floor.r2} if self.trusted else None,
            "reason": " ".join(self.reasons) or None,
            "scores": {name: asdict(score) for name, score in self.scores.items()},
            "brackets": {"ancestor": self.bracket.to_dict()},
            "checks": {
                c.name: {"value": c.value, "low": c.low, "high": c.high, "passed": c.passed} for c in self.checks
            },
            "notes": list(self.notes),
            "warnings": list(self.model.warnings),
        }


def fit(data: Any, target: str, *, keep: Iterable[str] = (), seed: int = 0, **reading: Any) -> Fit:
    """Fit an additive model to a pandas DataFrame or a CSV file, and estimate the best honest tree's error.

    The estimate assumes independent features and an additive target; the result measures both. `keep` names columns to
    use even if they look like identifiers or are mostly missing. `drop` and `categorical` name columns to leave out
    and to read as labels. For a file there are also `sep`, `decimal`, `header_row` and `missing`.
    """
    require("sklearn.ensemble", "lab")
    seed = checks.whole("seed", seed, 0, 2**32 - 1)
    frame, notes = read_table(data, **reading) if isinstance(data, str | os.PathLike) else (_frame(data, **reading), ())
    target = find_column(frame.columns, target, "target")
    columns, y, cleaning = prepare(frame, target, {find_column(frame.columns, name, "keep") for name in as_list(keep)})
    del frame
    # Threads gain little here, and spin while they wait: on a busy machine they made a fit ten times slower.
    with require("threadpoolctl", "lab").threadpool_limits(1):
        return _fit(columns, y, target, seed, (*notes, *cleaning))


def _fit(columns: list[Column], y: checks.Array, target: str, seed: int, notes: tuple[str, ...]) -> Fit:
    order = np.random.default_rng(seed).permutation(len(y))
    X = np.array([column.values[order] for column in columns]).T
    centre, variance = float(y.mean()), float(y.var())
    y = (y[order] - centre) / math.sqrt(variance)
    unordered = [j for j, column in enumerate(columns) if column.labels]
    basis = Basis(X, unordered)
    grams = [basis.gram(X[k::FOLDS], y[k::FOLDS]) for k in range(FOLDS)]
    errors = cross_validate(X, y, basis, grams, unordered, seed)

    gram = np.sum(grams, axis=0)
    weights = basis.coefficients(gram)
    smooth = basis.smooth(gram, weights)
    components = [
        column.component(knots, _rounded(effects * math.sqrt(variance)))
        for column, knots, effects in zip(columns, smooth.knots, smooth.effects, strict=True)
    ]
    sigma2, n = float(errors.noise.mean()) * variance, 2 * len(y) // FOLDS
    best = bracket(AdditiveModel(components, centre), n=n, sigma2=sigma2, empty_leaf="ancestor")

    found = (
        assumptions.variance_ratio(basis, gram, weights),
        assumptions.dependence(basis, gram, weights, [column.name for column in columns]),
        assumptions.additivity(errors.additive, errors.boosted, best.lower / variance),
        assumptions.consistency(errors.honest_cart, errors.noise, best.lower / variance),
    )
    warnings = [PLUG_IN, *(check.failure for check in found if not check.passed)]
    model = AdditiveModel(components, centre, sigma2=sigma2, warnings=warnings)

    def score(excess: float, squared: checks.Array) -> Score:
        mse, error = sigma2 + excess, variance * assumptions.standard_error(squared)
        return Score(math.sqrt(mse), 1 - mse / variance, mse, excess, error)

    scores = {"floor": score(best.lower, errors.noise), "best_tree": score(best.upper, errors.noise)}
    for name in ("honest_cart", "additive", "boosted"):
        squared = getattr(errors, name)
        scores[name] = score(float(squared.mean()) * variance - sigma2, squared)
    return Fit(model, target, len(y), n, sigma2, best, scores, found, (*notes, *best.notes, *best.warnings))


def _frame(data: Any, *, drop: Iterable[str] = (), categorical: Iterable[str] = (), **others: Any) -> Any:
    if not isinstance(data, require("pandas", "lab").DataFrame):
        raise InputError("data", f"must be a pandas DataFrame or the path of a CSV file; got {type(data).__name__}")
    if others:
        raise InputError(next(iter(others)), "is not an option for a DataFrame")
    frame = data.set_axis([str(name) for name in data.columns], axis=1).infer_objects()
    for name, count in Counter(frame.columns).items():
        if count > 1:
            raise InputError("data", f"must have distinct column names; got {name!r} {count} times")
    frame = frame.astype({find_column(frame.columns, name, "categorical"): object for name in as_list(categorical)})
    return frame.drop(columns=[find_column(frame.columns, name, "drop") for name in as_list(drop)])


def _rounded(effects: checks.Array) -> checks.Array:
    """Seven digits keep the model file readable, and are far more than any data determine."""
    return np.array([float(f"{value:.7g}") + 0.0 for value in effects])
