"""What `simulate` returns, and its JSON form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import STAMP, Result, as_plot
from rdbounds.models import FullModel
from rdbounds.oracle.bracket import Bracket

# These sentences say what the figures mean, both under the printed table and in the JSON.
RISK = "Risk is the mean squared distance from the true f, without the noise."
BRACKET = (
    "The best honest tree's risk lies between floor and attained, among trees whose leaves each "
    "expect a sample, with an empty leaf using its nearest non-empty ancestor. Honest CART can "
    "grow rarer leaves, so that floor need not bind it, and learners that are not honest may go "
    "below."
)
ANY_HONEST = "The floor for any honest tree allows leaves of any size, and binds honest CART."
LEAVES = (
    "A learner's own floor binds any tree with as many leaves as it grew, however trained; it and "
    "the leaves are means over the runs."
)


@dataclass(frozen=True)
class Measurement:
    """One learner's risk at one sample size, as a mean over the runs that it finished."""

    #: The mean risk, or None if no run finished.
    risk: float | None
    #: The standard error of that mean, or None if fewer than two runs finished.
    standard_error: float | None
    runs: int
    #: The mean number of leaves, if the learner is a single tree that is not honest.
    leaves: float | None = None
    #: The mean, over the runs, of the floor for trees with as many leaves as the learner grew.
    leaf_floor: float | None = None

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            "risk": self.risk,
            "standard_error": self.standard_error,
            "runs": self.runs,
        }
        if self.leaves is not None:
            document["leaves"] = self.leaves
        if self.leaf_floor is not None:
            document["leaf_floor"] = self.leaf_floor
        if self.runs < 2:
            document["reason"] = "fewer than two runs finished"
        return document


@dataclass(frozen=True, repr=False)
class Simulation(Result):
    """The measured risks of some learners on a model, and the bounds for that model.

    `measurements[learner]`, `brackets` and `honest_floors` have one entry for each sample size in
    `n`. The last two are empty if the brackets were not asked for.
    """

    model: FullModel
    n: tuple[int, ...]
    sigma2: float
    measurements: dict[str, tuple[Measurement, ...]]
    brackets: tuple[Bracket, ...]
    runs: int
    test_size: int
    prune: bool
    seed: int
    #: Whether an interrupt ended the work early.
    interrupted: bool
    warnings: tuple[str, ...]
    #: The floor for honest trees with leaves of any size, or None where none is proven.
    honest_floors: tuple[float | None, ...] = ()

    @property
    def slopes(self) -> dict[str, float | None]:
        """Each learner's least-squares slope of log risk against log n."""
        return {name: _log_slope(self.n, row) for name, row in self.measurements.items()}

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which has an entry in "results" for each sample size."""
        return {
            **STAMP,
            "model": self.model.describe(),
            "runs": self.runs,
            "test_size": self.test_size,
            "prune": self.prune,
            "seed": self.seed,
            "interrupted": self.interrupted,
            "results": [self._size_dict(index) for index in range(len(self.n))],
            "slopes": {name: _slope_dict(slope) for name, slope in self.slopes.items()},
            "scope": " ".join((RISK, BRACKET, ANY_HONEST, LEAVES)),
            "warnings": list(self.warnings),
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw risk against n on a matplotlib Axes, and return it."""
        return as_plot(self, ax)

    def _size_dict(self, index: int) -> dict[str, Any]:
        """The JSON form of all that concerns the sample size `n[index]`."""
        document: dict[str, Any] = {
            "n": self.n[index],
            "sigma2": self.sigma2,
            "learners": {name: row[index].to_dict() for name, row in self.measurements.items()},
            "brackets": {},
        }
        if self.brackets:
            document["brackets"]["ancestor"] = self.brackets[index].to_dict()
        if self.honest_floors:
            document["honest_floor"] = self.honest_floors[index]
        return document


def _log_slope(sizes: Sequence[int], measurements: Sequence[Measurement]) -> float | None:
    """The slope of log risk against log n, or None unless two of the risks are positive."""
    log_sizes = []
    log_risks = []
    for n, measurement in zip(sizes, measurements, strict=True):
        if measurement.risk:
            log_sizes.append(math.log(n))
            log_risks.append(math.log(measurement.risk))
    if len(log_risks) < 2:
        return None
    return float(np.polyfit(log_sizes, log_risks, 1)[0])


def _slope_dict(slope: float | None) -> dict[str, Any]:
    if slope is None:
        return {"value": None, "reason": "needs a positive risk at two sizes"}
    return {"value": slope}
