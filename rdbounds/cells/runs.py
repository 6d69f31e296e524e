"""Runs of a feature's consecutive bins, and the cheapest way to part the bins into runs.

A partition into runs is a path from the first bin edge to the last, so the cheapest one is a
shortest path.

Bin k lies between the edges k and k + 1. Bins are `divisible` if a tree may also cut inside them,
as it may on a continuous feature.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Bins, Feature
from rdbounds.laws import Moments, pool


class Runs(NamedTuple):
    """Square arrays over pairs of bin edges. For s < e, entry [s, e] describes bins s to e − 1."""

    bins: Bins
    mass: Array
    #: t = −log(mass).
    rarity: Array
    variance: Array
    #: The variance when each end bin is charged only its distance from the centre. Floors use it
    #: because no interval that ends inside a bin is then cheaper than every run. See "Intervals
    #: that end inside a bin" in docs/proofs/floors.md.
    safe_variance: Array


class Paths(NamedTuple):
    """Shortest paths from the first bin edge, with a row for each edge at which they may end."""

    cost: Array
    #: The edge at which the path's last run starts.
    start: Array


@lru_cache(maxsize=16)
def runs(shape: Feature, count: int) -> Runs:
    """The runs of a feature that is divided into about `count` bins."""
    return runs_of(shape.in_cutting_order().bins(count))


def runs_of(bins: Bins) -> Runs:
    """The runs of these bins. Those of each length are pooled from the runs one bin shorter."""
    size = len(bins)
    table = Moments(*np.zeros((3, size + 1, size + 1)))
    of_length = bins.moments
    for length in range(1, size + 1):
        start = np.arange(size - length + 1)
        for field, values in zip(table, of_length, strict=True):
            field[start, start + length] = values
        next_bins = bins.moments.take(slice(length, None))
        of_length = pool(of_length.take(slice(None, -1)), next_bins)

    rarity = -np.log(np.where(table.mass > 0, np.minimum(table.mass, 1.0), 1.0))
    rarity[0, size] = 0
    safe_variance = _safe_variance(bins, table) if bins.divisible else table.variance
    return Runs(bins, table.mass, rarity, table.variance, safe_variance)


def _safe_variance(bins: Bins, table: Moments) -> Array:
    """A lower bound on each run's least mean squared error about any centre c.

    The inner bins are charged their squared error about c. Each end bin is charged its mass times
    the squared distance from c to its range. That distance is convex in c, so it is at least its
    tangent at the run's mean. What is left is a parabola in c, whose minimum is explicit. Runs with
    no inner bin get 0.
    """
    # These are the runs of three bins or more.
    start, stop = np.triu_indices(len(bins) + 1, 3)
    inner = Moments(*(field[start + 1, stop - 1] for field in table))
    inner_error = inner.mass * inner.variance
    centre = table.mean[start, stop]

    error = inner_error.copy()
    # The parabola's slope at the inner bins' mean is twice this.
    pull = np.zeros(len(start))
    for end in (start, stop - 1):
        distance = centre - np.clip(centre, bins.low[end], bins.high[end])
        error += bins.moments.mass[end] * distance * (distance + 2 * (inner.mean - centre))
        pull += bins.moments.mass[end] * distance
    least_error = np.maximum(error - pull**2 / inner.mass, inner_error)

    variance = np.zeros(table.mass.shape)
    variance[start, stop] = least_error / table.mass[start, stop]
    return variance


def shortest(size: int, columns: Iterable[Array]) -> Paths:
    """The cheapest runs that fill the bins up to each edge, when there are `size` bins.

    Column e − 1 holds the costs of the runs that stop at edge e, with a row for each start. Any
    further axes of a column hold separate problems, which are solved side by side.
    """
    columns = iter(columns)
    first = next(columns)
    shape = (size + 1, *first.shape[1:])
    cost = np.zeros(shape)
    start = np.zeros(shape, np.int16)
    for stop, column in enumerate(chain([first], columns), 1):
        total = cost[:stop] + column
        cost[stop] = total.min(axis=0)
        start[stop] = total.argmin(axis=0)
    return Paths(cost, start)


def path(start: Array) -> list[int]:
    """The edges of one shortest path, from the first to the last, given its `Paths.start`."""
    edges = [len(start) - 1]
    while edges[-1]:
        edges.append(int(start[edges[-1]]))
    return edges[::-1]


def runs_holding_bins(start: Array) -> tuple[Array, Array]:
    """The first and last edges of the run that holds each bin, on each of several shortest paths.

    `start` is `Paths.start`, with a column for each path. The results have a row for each bin.
    """
    last_edge = len(start) - 1
    every_path = np.arange(start.shape[1])
    # Row e is the edge at which the run that holds bin e − 1 stops.
    stop = np.full(start.shape, last_edge)
    for edge in range(last_edge - 1, 0, -1):
        is_cut = start[stop[edge + 1], every_path] == edge
        stop[edge] = np.where(is_cut, edge, stop[edge + 1])
    return np.take_along_axis(start, stop[1:], axis=0), stop[1:]
