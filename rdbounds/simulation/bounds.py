"""The floors that bind the learners themselves."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rdbounds._core import InputError
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models.base import FullModel, Structure
from rdbounds.oracle.bracket import Bracket, bracket
from rdbounds.risk.question import Budget, Question


def honest_bounds(model: FullModel, n: int, sigma2: float) -> tuple[Bracket, float | None]:
    """The bracket, and the floor for honest trees with leaves of any size, if one is proven."""
    found = bracket(model, n=n, sigma2=sigma2)
    try:
        return found, floor(Question(model, n, sigma2, "ancestor", 0.0), found.upper).value
    except InputError:
        return found, None


class LeafFloors:
    """Floors for trees whose sizes differ from run to run."""

    def __init__(self, model: FullModel) -> None:
        #: At how many numbers of leaves the quick and the slow methods run. Both cost more under a copula.
        self._steps = (100, 3) if model.structure is Structure.INDEPENDENT else (3, 1)
        self._quick = cache(lambda leaves: quick_floor(Budget(model, leaves)).value)
        self._best = cache(lambda leaves: floor(Budget(model, leaves)).value)

    def mean(self, leaves: Sequence[int]) -> float:
        """A floor for the mean risk of trees with these numbers of leaves: the mean of a floor for each.

        The floor at the mean number would not do, as the best risk need not be convex in it.
        """
        quick, best = (_rounded_up(leaves, steps) for steps in self._steps)
        return float(np.mean([max(self._quick(a), self._best(b)) for a, b in zip(quick, best, strict=True)]))


def _rounded_up(leaves: Sequence[int], steps: int) -> list[int]:
    """Each number raised to one of at most `steps` of them. A floor for more leaves holds for fewer."""
    tops = np.quantile(leaves, np.linspace(0, 1, steps + 1)[1:], method="inverted_cdf")
    return tops[np.searchsorted(tops, leaves)].tolist()
