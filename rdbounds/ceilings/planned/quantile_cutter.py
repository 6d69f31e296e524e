"""A cutter that halves a feature's mass again and again, more often where its component moves fast.

Every piece has a mass of 2^−k, so few depths occur and the tree stays compact, as with equal pieces. Unlike equal
pieces, these can follow a heavy tail.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.cutters import WHOLE, Cutter, Future, Pieces, neighbours
from rdbounds.features.feature import Feature

_MAX_LEVELS = 36
_MAX_PIECES = 2**13


class _Level(NamedTuple):
    """The intervals of one mass. Those in `halved` are cut at `cuts`, into consecutive pairs of the next level."""

    error: Array
    halved: Array
    cuts: Array


@lru_cache(maxsize=128)
def _halvings(shape: Feature, pieces: int) -> list[_Level]:
    """Halve each interval until its squared error is what `pieces` pieces would leave on a line."""
    position, low, high = np.zeros(1), np.array([-np.inf]), np.array([np.inf])
    levels: list[_Level] = []
    while len(position):
        mass, _, variance = shape.moments(low, high)
        middle = 2 * position + 1
        halved = np.flatnonzero((mass * variance > shape.variance / pieces**3) & (len(levels) < _MAX_LEVELS))
        halved = halved[np.argsort(-variance[halved], kind="stable")[: 2 * pieces]]
        cuts = shape.quantile(middle[halved] / 2 ** (len(levels) + 1))
        levels.append(_Level(mass * variance, halved, cuts))
        position = np.column_stack([middle[halved] - 1, middle[halved]]).ravel()
        low, high = np.column_stack([low[halved], cuts]).ravel(), np.column_stack([cuts, high[halved]]).ravel()
    return levels


class HalvingCutter(Cutter):
    def __init__(self, shape: Feature, weight: float, pieces: float) -> None:
        super().__init__(shape, weight)
        self._levels = _halvings(shape, 2 ** math.ceil(math.log2(min(max(pieces, 8), _MAX_PIECES))))

    def plan(self, future: Future, count: int) -> Array:
        finish = future.shifted(math.log(2) * np.arange(len(self._levels)), count)
        best = np.zeros((0, count))
        self._cut: list[Array] = []
        for k, level in reversed(list(enumerate(self._levels))):
            halves = best[0::2] + best[1::2]
            best = self.weight * level.error[:, None] + finish[k] / 2**k
            self._cut.insert(0, halves < best[level.halved])
            best[level.halved] = np.minimum(halves, best[level.halved])
        return best[0]

    def choose(self, future: Future, depth: Array) -> tuple[Array, list[Pieces]]:
        # The plan for the next deeper grid point is sure to be permissible.
        near = neighbours(future, depth, self._cut[0].shape[1])
        points, which = np.unique(np.where(future.grid[near[0]] > depth - 1e-13, *near), return_inverse=True)
        return which, [self._pieces(point) for point in points]

    def _pieces(self, point: int) -> Pieces:
        reached, count, thresholds, children = np.zeros(1, dtype=int), 0, [], []
        for k, (level, cut) in enumerate(zip(self._levels, self._cut, strict=True)):
            pair = np.full(len(level.error), -1)
            pair[level.halved[cut[:, point]]] = np.flatnonzero(cut[:, point])
            pair = pair[reached]
            children.append(np.where(pair >= 0, count + np.cumsum(pair >= 0) - 1, -1 - k))
            pair = pair[pair >= 0]
            thresholds.append(level.cuts[pair])
            reached, count = np.column_stack([2 * pair, 2 * pair + 1]).ravel(), count + len(pair)
        if not count:
            return WHOLE
        links = np.concatenate(children[1:]).reshape(-1, 2).T
        levels, piece = np.unique(-1 - links[links < 0], return_inverse=True)
        links[links < 0] = -1 - piece
        return Pieces(np.concatenate(thresholds), links, math.log(2) * levels)
