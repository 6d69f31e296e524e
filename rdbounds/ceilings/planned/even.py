"""Cutting a feature into pieces of equal mass."""

import math
from functools import lru_cache

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.cutter import Cutter, Future, Pieces, balanced
from rdbounds.features import Feature

#: A uniform line's pieces share their splits. Any other feature needs a split for each piece.
_MAX_SHARED_PIECES = 1e18
_MAX_EXPLICIT_PIECES = 20_000


class EvenCutter(Cutter):
    """All the pieces have one rarity, so the tree stays compact at any size.

    `weight` is the cost of a unit of the shape's variance.
    """

    def __init__(self, shape: Feature, weight: float) -> None:
        self.shape = shape
        self.weight = weight
        self.relative = shape.span is not None
        self._most_pieces = _MAX_SHARED_PIECES if self.relative else _MAX_EXPLICIT_PIECES

    def plan(self, future: Future, count: int) -> Array:
        """Find the cheapest number of pieces at each grid point, and give its cost."""
        # Costs are in units of the expected risk, so about √(weight·variance) pieces are wanted.
        likely = math.sqrt(self.weight * self.shape.variance) * np.geomspace(1 / 4, 32, 120)
        options = np.concatenate([np.arange(1, 33), 2.0 ** np.arange(60), likely.round()])
        most = min(self._most_pieces, math.exp(future.grid[-1]) + 1)
        options = np.unique(options.clip(1, most).round())
        costs = self._variance_cost(options)[:, None] + future.shifted(np.log(options), count)
        self._planned_pieces = options[costs.argmin(axis=0)]
        return costs.min(axis=0)

    def choose(self, future: Future, rarity: Array) -> tuple[Array, list[Pieces]]:
        """Each cell takes the cheapest of a few numbers of pieces.

        They are 1, those planned at the two nearest grid points, some within 4% of the first of
        those, and the most that are permissible.
        """
        planned = self._planned_pieces[future.neighbours(rarity, len(self._planned_pieces))]
        near_planned = planned[0] * np.linspace(0.96, 1.04, 17)[:, None] + 0.5
        most_allowed = np.exp(future.grid[-1] - rarity + 4e-13)
        options = np.vstack([np.ones(len(rarity)), planned, near_planned, most_allowed])
        options = np.floor(options).clip(1, self._most_pieces)
        costs = self._variance_cost(options) + future.at(rarity + np.log(options))
        best = options[costs.argmin(axis=0), np.arange(len(rarity))]
        counts, which = np.unique(best, return_inverse=True)
        return which, [self._pieces(int(count)) for count in counts]

    def _variance_cost(self, n_pieces: Array) -> Array:
        """The cost of the variance that remains within this many pieces."""
        if self.relative:
            return self.weight * self.shape.variance / n_pieces**2
        tabulated_counts, scaled_variances = _scaled_variances(self.shape)
        return (
            self.weight
            * np.interp(np.log(n_pieces), np.log(tabulated_counts), scaled_variances)
            / n_pieces**2
        )

    def _pieces(self, count: int) -> Pieces:
        """A balanced tree of splits that makes this many equal pieces."""
        rarities = np.array([math.log(count)])
        if not self.relative:
            cuts = self.shape.quantile(np.arange(1, count) / count)
            splits = balanced(cuts, np.full(count, 1 / count))
            # The pieces have equal masses, so all are of kind 0, which is the child −1.
            return Pieces(splits.threshold, np.maximum(splits.children, -1), rarities)

        # A node's *size* is the number of pieces under it, and nodes of one size share a split.
        # Halving again and again meets at most two sizes at each depth.
        met = set()
        for depth in range(count.bit_length()):
            rounded_down = count >> depth
            rounded_up = -(-count >> depth)
            met.update([rounded_down, rounded_up])
        sizes = sorted(met - {0, 1}, reverse=True)
        child_of = {size: split for split, size in enumerate(sizes)} | {1: -1}
        left = [child_of[size // 2] for size in sizes]
        right = [child_of[size - size // 2] for size in sizes]
        fractions = np.array([size // 2 / size for size in sizes])
        return Pieces(fractions, np.array([left, right], dtype=int), rarities)


@lru_cache(maxsize=256)
def _scaled_variances(shape: Feature) -> tuple[Array, Array]:
    """Some numbers k of equal pieces, and k² times the mean variance within a piece."""
    counts = np.array([*range(1, 13), 16, 24, 32, 64, 256])
    cuts = [shape.quantile(np.arange(1, count) / count) for count in counts]
    low = np.concatenate([np.append(-np.inf, own) for own in cuts])
    high = np.concatenate([np.append(own, np.inf) for own in cuts])
    pieces = shape.moments(low, high)
    within = np.add.reduceat(pieces.mass * pieces.variance, np.cumsum(counts) - counts)
    return counts, within * counts**2
