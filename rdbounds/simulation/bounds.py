"""The floors that bind the learners themselves."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from rdbounds._core.errors import InputError
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models.base import FullModel
from rdbounds.oracle.bracket import Bracket
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import Question


def honest_floor(model: FullModel, found: Bracket) -> float | None:
    """The floor for honest trees with leaves of any size, in the bracket's setting, if one is proven."""
    try:
        return floor(Question(model, found.n, found.sigma2, "ancestor", 0.0), found.upper).value
    except InputError:
        return None


class LeafFloors:
    """Floors for trees whose sizes differ from run to run."""

    def __init__(self, model: FullModel) -> None:
        self._quick = cache(lambda leaves: quick_floor(Budget(model, leaves)).value)
        self._best = cache(lambda leaves: floor(Budget(model, leaves)).value)

    def mean(self, leaves: Sequence[int]) -> float:
        """A floor for the mean risk of trees with these numbers of leaves: the mean of a floor for each.

        The floor at the mean number would not do, as the best risk need not be convex in it. A floor for more leaves
        holds for fewer, so the slow methods run only at the top of each third of the numbers.
        """
        tops = np.quantile(leaves, [1 / 3, 2 / 3, 1], method="higher")
        above = tops[np.searchsorted(tops, leaves)].tolist()
        floors = [max(self._quick(own), self._best(top)) for own, top in zip(leaves, above, strict=True)]
        return float(np.mean(floors))
