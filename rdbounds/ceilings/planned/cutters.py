"""Ways to cut one feature, for a tree that takes its features in a fixed order.

A cell's state is its depth t = −log ν. Given the cost of finishing from each depth, a cutter finds the cost of
starting at its own feature (`plan`), and then the pieces to cut at the depths that the tree really reaches (`choose`).
"""

import math
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rdbounds._core import Array
from rdbounds.cells.runs import path, runs, shortest
from rdbounds.features import Feature

STEP = math.log(2) / 16
_FORBIDDEN = 1e200
_MAX_EXPLICIT_PIECES = 20_000


class Pieces(NamedTuple):
    """Splits that cut one feature. A child is a later split, or −1 − i for a piece of depth `depths[i]`."""

    threshold: Array
    children: Array
    depths: Array


WHOLE = Pieces(np.zeros(0), np.zeros((2, 0), dtype=int), np.zeros(1))


class Future:
    """The cost of finishing a cell, on a grid of depths that ends at the deepest permissible one."""

    def __init__(self, grid: Array, cost: Array) -> None:
        self.grid, self.cost = grid, cost
        self._windows = sliding_window_view(
            np.append(cost, np.full(len(cost) + 1, _FORBIDDEN)), len(cost)
        )

    def at(self, depth: Array) -> Array:
        return np.where(
            depth <= self.grid[-1] + 5e-13, np.interp(depth, self.grid, self.cost), _FORBIDDEN
        )

    def shifted(self, extra: Array, count: int) -> Array:
        """The cost at the first `count` grid depths plus each extra depth, with a row per extra depth."""
        steps = np.minimum(np.round(extra / STEP, 9), len(self.cost))
        whole = steps.astype(int)
        part = (steps - whole)[:, None]
        return self._windows[whole, :count] * (1 - part) + self._windows[whole + 1, :count] * part


class Cutter(Protocol):
    #: Whether its thresholds are fractions of the cell's interval.
    relative: bool = False

    def plan(self, future: Future, count: int) -> Array:
        """The least cost from each of the first `count` grid depths."""

    def choose(self, future: Future, depth: Array) -> tuple[Array, list[Pieces]]:
        """For each depth, the index of its pieces in the list."""


class EvenCutter(Cutter):
    """k pieces of equal mass. All share one depth, so the tree stays compact at any size."""

    def __init__(self, shape: Feature, weight: float) -> None:
        self.shape, self.weight, self.relative = shape, weight, shape.span is not None
        self._most = 1e18 if self.relative else _MAX_EXPLICIT_PIECES

    def _variance(self, k: Array) -> Array:
        if self.relative:
            return self.weight * self.shape.variance / k**2
        known, scaled = _even_variances(self.shape)
        return self.weight * np.interp(np.log(k), np.log(known), scaled) / k**2

    def plan(self, future: Future, count: int) -> Array:
        # Costs are in units of the expected risk, so about √(weight·variance) pieces are wanted.
        likely = math.sqrt(self.weight * self.shape.variance) * np.geomspace(1 / 4, 32, 120)
        ladder = np.concatenate([np.arange(1, 33), 2.0 ** np.arange(60), likely.round()])
        ladder = np.unique(ladder.clip(1, min(self._most, math.exp(future.grid[-1]) + 1)).round())
        costs = self._variance(ladder)[:, None] + future.shifted(np.log(ladder), count)
        self._policy = ladder[costs.argmin(axis=0)]
        return costs.min(axis=0)

    def choose(self, future: Future, depth: Array) -> tuple[Array, list[Pieces]]:
        planned = self._policy[neighbours(future, depth, len(self._policy))]
        finest = np.exp(future.grid[-1] - depth + 4e-13)
        near = planned[0] * np.linspace(0.96, 1.04, 17)[:, None] + 0.5
        options = np.vstack([np.ones(len(depth)), planned, near, finest])
        options = np.floor(options).clip(1, self._most)
        best = (self._variance(options) + future.at(depth + np.log(options))).argmin(axis=0)
        counts, which = np.unique(options[best, np.arange(len(depth))], return_inverse=True)
        return which, [self._pieces(int(k)) for k in counts]

    def _pieces(self, k: int) -> Pieces:
        if not self.relative:
            split = _balanced(self.shape.quantile(np.arange(1, k) / k), np.full(k, 1 / k))
            return Pieces(split.threshold, np.maximum(split.children, -1), np.array([math.log(k)]))
        # Halving k pieces again and again meets at most two sizes per level.
        sizes = sorted(
            {size for i in range(k.bit_length()) for size in (k >> i, -(-k >> i)) if size > 1},
            reverse=True,
        )
        number = {size: i for i, size in enumerate(sizes)} | {1: -1}
        children = [
            [number[size // 2] for size in sizes],
            [number[size - size // 2] for size in sizes],
        ]
        fractions = np.array([size // 2 / size for size in sizes])
        return Pieces(fractions, np.array(children, dtype=int), np.array([math.log(k)]))


@lru_cache(maxsize=256)
def _even_variances(shape: Feature) -> tuple[Array, Array]:
    """Some numbers of equal-mass pieces k, and k² times the mean variance within a piece."""
    counts = np.array([*range(1, 13), 16, 24, 32, 64, 256])
    edges = [
        np.concatenate([[-np.inf], shape.quantile(np.arange(1, k) / k), [np.inf]]) for k in counts
    ]
    pieces = shape.moments(
        np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges])
    )
    return counts, np.add.reduceat(
        pieces.mass * pieces.variance, np.cumsum(counts) - counts
    ) * counts**2


class BinCutter(Cutter):
    """The best cuts at bin edges, as a shortest path for each depth."""

    def __init__(self, shape: Feature, weight: float, bins: int) -> None:
        self.weight, self.runs = weight, runs(shape, bins)

    def plan(self, future: Future, count: int) -> Array:
        def column(stop: int) -> Array:
            costs = future.shifted(self.runs.rarity[:stop, stop], count)
            costs += self.weight * self.runs.variance[:stop, stop, None]
            return np.multiply(costs, self.runs.mass[:stop, stop, None], out=costs)

        best, self._previous = shortest(
            len(self.runs.bins), map(column, range(1, len(self.runs.mass)))
        )
        return best[-1]

    def choose(self, future: Future, depth: Array) -> tuple[Array, list[Pieces]]:
        size, table = len(self.runs.bins), self.runs
        near = neighbours(future, depth, self._previous.shape[1])
        paths: dict[tuple[int, ...], int] = {(0, size): 0}
        path_at = np.zeros(self._previous.shape[1], dtype=int)
        for point in np.flatnonzero(np.bincount(near.ravel())).tolist():
            path_at[point] = paths.setdefault(tuple(path(self._previous[:, point])), len(paths))
        which, least, pieces = np.zeros(len(depth), dtype=int), np.full(len(depth), np.inf), []
        for i, edges in enumerate(paths):
            run = (np.array(edges[:-1]), np.array(edges[1:]))
            at = np.flatnonzero((path_at[near] == i).any(axis=0) | (i == 0))
            cost = (
                self.weight * table.variance[run] + future.at(depth[at, None] + table.rarity[run])
            ) @ table.mass[run]
            better = cost < least[at]
            which[at[better]], least[at[better]] = i, cost[better]
            pieces.append(_balanced(table.bins.cuts[run[0][1:] - 1], table.mass[run]))
        return which, pieces


def neighbours(future: Future, depth: Array, count: int) -> Array:
    """The planned grid points on either side of each depth."""
    below = np.floor((depth - future.grid[0]) / STEP + 1e-9).astype(int)
    return np.stack([below, below + 1]).clip(0, count - 1)


def _balanced(cuts: Array, masses: Array) -> Pieces:
    """Splits at these cuts, each of which divides its cell's mass as evenly as it can."""
    if not len(cuts):
        return WHOLE
    total = np.append(0, np.cumsum(masses))
    start, stop, count, layers = np.array([0]), np.array([len(masses)]), 1, []
    while start.size:
        edge = np.rint(
            np.interp((total[start] + total[stop]) / 2, total, np.arange(len(total)))
        ).astype(int)
        edge = edge.clip(start + 1, stop - 1)
        start, stop = np.stack([start, edge]), np.stack([edge, stop])
        inner = stop - start > 1
        layers.append(
            (
                cuts[edge - 1],
                np.where(inner, count + np.cumsum(inner).reshape(2, -1) - 1, -1 - start),
            )
        )
        start, stop, count = start[inner], stop[inner], count + int(inner.sum())
    thresholds, children = zip(*layers, strict=True)
    return Pieces(np.concatenate(thresholds), np.concatenate(children, axis=1), -np.log(masses))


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
        halved = np.flatnonzero(
            (mass * variance > shape.variance / pieces**3) & (len(levels) < _MAX_LEVELS)
        )
        halved = halved[np.argsort(-variance[halved], kind="stable")[: 2 * pieces]]
        cuts = shape.quantile(middle[halved] / 2 ** (len(levels) + 1))
        levels.append(_Level(mass * variance, halved, cuts))
        position = np.column_stack([middle[halved] - 1, middle[halved]]).ravel()
        low, high = (
            np.column_stack([low[halved], cuts]).ravel(),
            np.column_stack([cuts, high[halved]]).ravel(),
        )
    return levels


class HalvingCutter(Cutter):
    """Halves a feature's mass again and again, more often where its component moves fast.

    Every piece has a mass of 2^−k, so few depths occur and the tree stays compact, as with equal pieces. Unlike equal
    pieces, these can follow a heavy tail.
    """

    def __init__(self, shape: Feature, weight: float, pieces: float) -> None:
        self.weight = weight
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
        points, which = np.unique(
            np.where(future.grid[near[0]] > depth - 1e-13, *near), return_inverse=True
        )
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
