"""The bounds that a simulation shows beside the measured risks."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import InputError
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models import FullModel, Structure
from rdbounds.oracle.bracket import Bracket, bracket
from rdbounds.risk import Budget, Honest


class HonestBounds(NamedTuple):
    """What is known about honest trees at one sample size."""

    #: The bracket for the best honest tree whose leaves each expect a sample.
    bracket: Bracket
    #: The floor for honest trees with leaves of any size, or None if none is proven.
    any_leaf_floor: float | None


def honest_bounds(model: FullModel, n: int, sigma2: float) -> HonestBounds:
    """Bound the risk of honest trees whose leaf means come from n samples."""
    best_tree = bracket(model, n=n, sigma2=sigma2)
    try:
        any_leaves = Honest(model, n, sigma2, "ancestor", min_leaf=0.0)
        any_leaf_floor = floor(any_leaves, best_tree.upper).value
    except InputError:
        return HonestBounds(best_tree, None)
    return HonestBounds(best_tree, any_leaf_floor)


class LeafFloors:
    """Floors for a learner whose tree has a different number of leaves in each run.

    A floor takes time, so the numbers of leaves are rounded up to a few of them. That is safe,
    because a floor for more leaves also holds for fewer. Each floor is computed only once.
    """

    def __init__(self, model: FullModel) -> None:
        # These are how many numbers of leaves get the quick floor, and how many the best one.
        # Both floors are slower to compute if the features are correlated.
        independent = model.structure is Structure.INDEPENDENT
        self._quick_count = 100 if independent else 3
        self._best_count = 3 if independent else 1
        self._quick_floor = cache(lambda leaves: quick_floor(Budget(model, leaves)).value)
        self._best_floor = cache(lambda leaves: floor(Budget(model, leaves)).value)

    def mean(self, leaves: Sequence[int]) -> float:
        """A floor for the mean risk of trees that have these numbers of leaves.

        It is the mean of a floor for each tree. The floor at the mean number of leaves could be
        too high, as the best risk need not be convex in the number of leaves.
        """
        quick = [self._quick_floor(size) for size in _rounded_up(leaves, self._quick_count)]
        best = [self._best_floor(size) for size in _rounded_up(leaves, self._best_count)]
        return float(np.maximum(quick, best).mean())


def _rounded_up(leaves: Sequence[int], count: int) -> list[int]:
    """Raise each number to the next of their `count` evenly spaced quantiles."""
    shares = np.linspace(0, 1, count + 1)[1:]
    quantiles = np.quantile(leaves, shares, method="inverted_cdf")
    return quantiles[np.searchsorted(quantiles, leaves)].tolist()
