"""What random draws say of the law of f: the value floor, and a law of f² that is too small.

Each is an estimate that runs low, less an allowance for sampling, so it holds with high confidence
and not surely. The section "The value floor on draws" of docs/proofs/copula.md describes both.
"""

import math
import statistics
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.floors.values.grouping import value_floor
from rdbounds.models import FullModel, Structure
from rdbounds.risk import (
    KAPPA,
    MOST_WEIGHT,
    UNRELATED,
    Budget,
    Coverage,
    Honest,
    Question,
    measuring_draws,
)

COVERS = Coverage((Honest, Budget), (Structure.COPULA, Structure.INTERACTING))

BATCHES = 8
#: With 7 degrees of freedom, Student's t exceeds this as rarely as a normal exceeds 3.
_STANDARD_ERRORS = 4.6
#: Values are clipped at this many standard deviations of f.
_REACH = 1e4
#: One draw too many matters among fewer draws than this, or if it can add 1 over this to the floor.
_FEW_DRAWS = 100
#: The law of f² has its values at these quantiles of this many draws.
_QUANTILES = (1e-3, *np.arange(0.5, 96) / 96)
_CHOOSING_DRAWS = 4096
#: By Hoeffding's inequality, a mean of N numbers in [0, 1] is this many times 1/√N too high with a
#: chance below 5e-9.
_HOEFFDING = 3.1


def declines(question: Question) -> str | None:
    """Why the floor does not apply, if it does not. An exact result may not rest on draws."""
    return COVERS.declines(question) if question.model.numerical else UNRELATED


def check(question: Question, certificate: tuple[()]) -> float:
    """A lower confidence bound on the value floor, from the value floors of batches of draws.

    A batch's best grouping is fitted to that batch, so its error is too low on average.
    """
    if declines(question):
        return 0.0
    sample = measuring_draws(question.model)
    noise = down(question.noise, margin=QUADRATURE)
    leaves = min(question.most_leaves, int(1 / question.least_mass))
    # Clipping brings values closer, so it lowers every grouping's error. It keeps the margin for
    # rounding small.
    reach = _REACH * math.sqrt(question.model.variance)
    value_batches = np.split(sample.f.clip(-reach, reach), BATCHES)
    weight_batches = np.split(sample.weight, BATCHES)
    # An honest leaf of mass ν pays at least σ²·min(1/n, κν) for noise. A budget's leaves pay none.
    price = noise / question.most_leaves
    floor_of = partial(value_floor, price=price, cap=KAPPA * noise, leaves=leaves)
    floors = []
    for values, weights in zip(value_batches, weight_batches, strict=True):
        floors.append(lightened_floor(floor_of, values, weights))
    return surely_below(floors)


def lightened_floor(
    floor_of: Callable[[Array, Array], float], values: Array, weights: Array
) -> float:
    """A batch's floor, once each cluster of values has lost a draw's weight if any is small.

    A rare value may be worth a group only because every batch has a draw too many of it. The
    batches then agree on a floor that is too high.
    """
    floor = floor_of(values, weights)
    order = np.argsort(values)
    shares = weights[order] / weights.sum()
    cost_of_crossing = np.diff(values[order]) ** 2 * np.maximum(shares[:-1], shares[1:])
    cluster = np.append(0, np.cumsum(cost_of_crossing > floor / _FEW_DRAWS))
    sizes = np.bincount(cluster)
    if not floor or sizes.min() >= _FEW_DRAWS:
        return floor
    lightened = shares * (1 - 1 / sizes[cluster])
    if not lightened.any():
        return 0.0
    return floor_of(values[order], lightened) * float(lightened.sum())


def surely_below(estimates: Iterable[float]) -> float:
    """A lower confidence bound on the mean of which these are `BATCHES` independent estimates."""
    batches = list(map(float, estimates))
    margin = _STANDARD_ERRORS * statistics.stdev(batches) / math.sqrt(BATCHES)
    return statistics.fmean(batches) - margin


@lru_cache(maxsize=2)
def drawn_square_law(model: FullModel) -> tuple[Array, Array]:
    """The values and probabilities of a variable U that has P(U ≥ u) ≤ P(f² ≥ u) for every u.

    The chance that the draws make this false is below one in a million.
    """
    sample = measuring_draws(model)
    # The values come from other draws than their chances, so Hoeffding's inequality holds for each.
    choosing, squares = np.split((model.mean + sample.f) ** 2, [_CHOOSING_DRAWS])
    weights = sample.weight[_CHOOSING_DRAWS:]
    values = np.unique(np.append(0, np.quantile(choosing, _QUANTILES, method="lower")))
    rounded_down = np.searchsorted(values, squares, "right") - 1
    mass = np.bincount(rounded_down, weights, len(values)) / len(squares)
    at_least = np.cumsum(mass[::-1])[::-1]
    allowance = _HOEFFDING * MOST_WEIGHT / math.sqrt(len(squares))
    surely_at_least = np.append(1, (at_least[1:] - allowance).clip(0, 1))
    return values, -np.diff(surely_at_least, append=0)
