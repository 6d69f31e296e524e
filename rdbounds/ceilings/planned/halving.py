"""Cutting a feature by repeated halving of its mass, more often where its component moves fast."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.cutter import WHOLE, Cutter, Future, Pieces
from rdbounds.features import Feature

_MAX_DEPTH = 36
_MAX_PIECES = 2**13


class _Layer(NamedTuple):
    """The intervals that k halvings make, for one k. Each has a mass of 2^−k."""

    #: Each interval's mass times its variance.
    error: Array
    #: The intervals that may be halved, at `cuts`, into consecutive pairs of the next layer.
    halved: Array
    cuts: Array


class HalvingCutter(Cutter):
    """Every piece has a mass of 2^−k, so few rarities occur and the tree stays compact.

    Unlike equal pieces, these can follow a heavy tail. `weight` is the cost of a unit of the
    shape's variance, and `pieces` is about the most that will be wanted.
    """

    def __init__(self, shape: Feature, weight: float, pieces: float) -> None:
        self.shape = shape
        self.weight = weight
        self.pieces = 2 ** math.ceil(math.log2(min(max(pieces, 8), _MAX_PIECES)))

    def plan(self, future: Future, count: int) -> Array:
        """Decide which intervals to halve at each grid point, and give the least cost.

        It goes from the finest layer up. An interval is halved if its two halves cost less than it
        does whole.
        """
        self._layers = _halvings(self.shape, self.pieces)
        future_cost = future.shifted(math.log(2) * np.arange(len(self._layers)), count)
        #: For each layer: whether to halve each interval that may be, at each planned rarity.
        self._halves: list[Array] = []
        least = np.zeros((0, count))
        for depth, layer in reversed(list(enumerate(self._layers))):
            as_halves = least[0::2] + least[1::2]
            least = self.weight * layer.error[:, None] + future_cost[depth] / 2**depth
            self._halves.insert(0, as_halves < least[layer.halved])
            least[layer.halved] = np.minimum(as_halves, least[layer.halved])
        return least[0]

    def choose(self, future: Future, rarity: Array) -> tuple[Array, list[Pieces]]:
        """Each cell takes the pieces that were planned at its rarity, or at the next above it."""
        # The plan for the next rarer grid point is sure to be permissible.
        below, above = future.neighbours(rarity, self._halves[0].shape[1])
        safe_point = np.where(future.grid[below] > rarity - 1e-13, below, above)
        points, which = np.unique(safe_point, return_inverse=True)
        return which, [self._pieces(point) for point in points]

    def _pieces(self, point: int) -> Pieces:
        """The splits that the plan makes at one grid point."""
        reached = np.zeros(1, dtype=int)
        n_splits = 0
        thresholds = []
        nodes = []
        for depth, (layer, halves) in enumerate(zip(self._layers, self._halves, strict=True)):
            # The pair of the next layer into which each interval is cut, or −1 if it stays whole.
            pair_of = np.full(len(layer.error), -1)
            pair_of[layer.halved[halves[:, point]]] = np.flatnonzero(halves[:, point])
            is_split = pair_of[reached] >= 0
            pairs = pair_of[reached][is_split]
            nodes.append(np.where(is_split, n_splits + np.cumsum(is_split) - 1, -1 - depth))
            thresholds.append(layer.cuts[pairs])
            reached = np.column_stack([2 * pairs, 2 * pairs + 1]).ravel()
            n_splits += len(pairs)
        if not n_splits:
            return WHOLE

        # Pieces at the same depth are of one kind.
        children = np.concatenate(nodes[1:]).reshape(-1, 2).T
        depths, kind = np.unique(-1 - children[children < 0], return_inverse=True)
        children[children < 0] = -1 - kind
        return Pieces(np.concatenate(thresholds), children, math.log(2) * depths)


@lru_cache(maxsize=128)
def _halvings(shape: Feature, pieces: int) -> list[_Layer]:
    """Halve each interval until its error is what this many pieces would leave on a line."""
    layers: list[_Layer] = []
    # An interval at depth k holds the quantiles from position/2^k to (position + 1)/2^k.
    position = np.zeros(1)
    low = np.array([-np.inf])
    high = np.array([np.inf])
    while len(position):
        mass, _, variance = shape.moments(low, high)
        too_coarse = mass * variance > shape.variance / pieces**3
        halved = np.flatnonzero(too_coarse & (len(layers) < _MAX_DEPTH))
        halved = halved[np.argsort(-variance[halved], kind="stable")[: 2 * pieces]]
        middle = 2 * position[halved] + 1
        cuts = shape.quantile(middle / 2 ** (len(layers) + 1))
        layers.append(_Layer(mass * variance, halved, cuts))

        position = np.column_stack([middle - 1, middle]).ravel()
        low = np.column_stack([low[halved], cuts]).ravel()
        high = np.column_stack([cuts, high[halved]]).ravel()
    return layers
