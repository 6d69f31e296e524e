"""What draws say of the law of f: the value floor, and a law of f² that is too small.

Neither is a proof. Each is an estimate that runs low, less an allowance for sampling.
"""

import math
import statistics
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.floors.values.grouping import value_floor
from rdbounds.models import FullModel, Structure
from rdbounds.risk import KAPPA, MOST_WEIGHT, Budget, Kind, Question, measuring_draws

BATCHES = 8
#: With 7 degrees of freedom, Student's t exceeds this as rarely as a normal exceeds 3.
_ERRORS = 4.6


def declines(question: Question) -> str | None:
    drawn = (Structure.COPULA, Structure.INTERACTING) if question.model.numerical else ()
    return question.outside(Kind.HONEST, Kind.BUDGET, structures=drawn)


def surely_below(estimates: Iterable[float]) -> float:
    """A lower confidence bound on the mean of which these are `BATCHES` independent estimates."""
    batches = list(map(float, estimates))
    return statistics.fmean(batches) - _ERRORS * statistics.stdev(batches) / math.sqrt(BATCHES)


def check(question: Question, certificate: tuple[()]) -> float:
    """The best grouping of a batch of drawn values is fitted to them, so its error is too low on average."""
    if declines(question):
        return 0.0
    sample = measuring_draws(question.model)
    noise = down(question.sigma2, margin=QUADRATURE)
    leaves = question.leaves if isinstance(question, Budget) else int(1 / question.least_mass)
    # Clipping brings values closer, so it lowers every grouping's error. It keeps the margin for rounding small.
    reach = 1e4 * math.sqrt(question.model.variance)

    def floor(f: Array, weight: Array) -> float:
        return value_floor(
            f.clip(-reach, reach),
            weight,
            price=noise / question.n,
            cap=KAPPA * noise,
            leaves=leaves,
        )

    return surely_below(map(floor, np.split(sample.f, BATCHES), np.split(sample.weight, BATCHES)))


@lru_cache(maxsize=2)
def drawn_square_law(model: FullModel) -> tuple[Array, Array]:
    """Values and probabilities of a variable U with P(U ≥ u) ≤ P(f² ≥ u), but for a chance below one in a million."""
    sample = measuring_draws(model)
    (chosen, square), weight = np.split((model.mean + sample.f) ** 2, [4096]), sample.weight[4096:]
    # The levels come from other draws than their chances, so Hoeffding's inequality holds for each of them.
    levels = np.unique(
        np.append(0, np.quantile(chosen, [1e-3, *np.arange(0.5, 96) / 96], method="lower"))
    )
    mass = np.bincount(np.searchsorted(levels, square, "right") - 1, weight, len(levels)) / len(
        square
    )
    above = np.append(
        1, (np.cumsum(mass[::-1])[-2::-1] - 3.1 * MOST_WEIGHT / math.sqrt(len(square))).clip(0, 1)
    )
    return levels, -np.diff(above, append=0)
