"""What draws say of the law of f under a copula: the value floor, and a law of f² that is too small.

Neither is a proof. Each is an estimate that runs low, less an allowance for sampling.
"""

import math
import statistics
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import QUADRATURE, down
from rdbounds.floors.values.grouping import value_floor
from rdbounds.models.base import FullModel
from rdbounds.risk.budget import Budget
from rdbounds.risk.occupancy import KAPPA
from rdbounds.risk.question import Question
from rdbounds.risk.sampled_cells import measuring_draws

NAME = "drawn_values"
_BATCHES = 8
#: With 7 degrees of freedom, Student's t exceeds this as rarely as a normal exceeds 3.
_ERRORS = 4.6


class Certificate(NamedTuple):
    """There is nothing to choose."""


def declines(question: Question) -> str | None:
    return None if question.min_leaf or isinstance(question, Budget) else "the features are correlated"


def search(question: Question, scale: float) -> Certificate:
    return Certificate()


def check(question: Question, certificate: Certificate) -> float:
    """The best grouping of drawn values is fitted to them, so its error is too low on average."""
    sample, budgeted = measuring_draws(question.model), isinstance(question, Budget)
    noise = down(question.sigma2, margin=QUADRATURE)
    leaves = question.n if budgeted else int(1 / question.least_mass)

    def floor(f: Array, weight: Array) -> float:
        return value_floor(f, weight, price=noise / question.n, cap=KAPPA * noise, leaves=leaves)

    batches = list(map(floor, np.split(sample.f, _BATCHES), np.split(sample.weight, _BATCHES)))
    return floor(sample.f, sample.weight) - _ERRORS * statistics.stdev(batches) / math.sqrt(_BATCHES)


@lru_cache(maxsize=2)
def drawn_square_law(model: FullModel) -> tuple[Array, Array]:
    """Values and probabilities of a variable U with P(U ≥ u) ≤ P(f² ≥ u), but for a chance below one in a million."""
    sample = measuring_draws(model)
    square, count = (model.mean + sample.f) ** 2, len(sample.f)
    levels = np.unique(np.append(0, np.quantile(square, [1e-4, 1e-3, *np.arange(0.5, 96) / 96], method="lower")))
    weight = np.bincount(np.searchsorted(levels, square, "right") - 1, sample.weight, len(levels))
    # Weights are at most 4/3, so Hoeffding's inequality gives the allowance.
    above = np.append(1, (np.cumsum(weight[::-1])[-2::-1] / count - 4.1 / math.sqrt(count)).clip(0, 1))
    return levels, -np.diff(above, append=0)
