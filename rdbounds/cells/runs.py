"""Every run of consecutive bins of a feature, with its mass and its squared error, and the shortest path over runs."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Bins, Feature
from rdbounds.laws import Moments, pool


class Runs(NamedTuple):
    """Square arrays over pairs of bin edges, in which entry [s, e] describes the bins s…e−1. Valid where s < e."""

    bins: Bins
    mass: Array
    #: t = −log(mass).
    rarity: Array
    variance: Array
    #: The variance with the end bins charged only their distance from the centre. Floors use this one: with it,
    #: no interval that ends inside a bin is cheaper than every run. docs/proofs/floors.md has the proof.
    safe_variance: Array


@lru_cache(maxsize=16)
def runs(shape: Feature, count: int) -> Runs:
    return runs_of(shape.in_cutting_order().bins(count))


def runs_of(bins: Bins) -> Runs:
    size = len(bins)
    table = Moments(*np.zeros((3, size + 1, size + 1)))
    run = bins.moments
    for length in range(1, size + 1):
        start = np.arange(size - length + 1)
        for field, values in zip(table, run, strict=True):
            field[start, start + length] = values
        run = pool(run.take(slice(None, -1)), bins.moments.take(slice(length, None)))
    rarity = -np.log(np.where(table.mass > 0, np.minimum(table.mass, 1.0), 1.0))
    rarity[0, size] = 0
    return Runs(
        bins,
        table.mass,
        rarity,
        table.variance,
        _safe(bins, table) if bins.divisible else table.variance,
    )


def shortest(size: int, columns: Iterable[Array]) -> tuple[Array, Array]:
    """The least cost of runs that fill the bins up to each edge, and the edge at which the last of them starts.

    There are `size` bins. Column e − 1 has the costs of the runs that stop at edge e, with a row for each start.
    Further axes hold problems that are solved side by side.
    """
    for stop, column in enumerate(columns, 1):
        if stop == 1:
            least, start = (
                np.zeros((size + 1, *column.shape[1:])),
                np.zeros((size + 1, *column.shape[1:]), np.int16),
            )
        total = least[:stop] + column
        least[stop], start[stop] = total.min(axis=0), total.argmin(axis=0)
    return least, start


def path(start: Array) -> list[int]:
    """The edges of one shortest path, from the first to the last."""
    edges = [len(start) - 1]
    while edges[-1]:
        edges.append(int(start[edges[-1]]))
    return edges[::-1]


def holding(start: Array) -> tuple[Array, Array]:
    """The run that holds each bin, on each line's shortest path."""
    stop = np.full(start.shape, len(start) - 1)
    for edge in range(len(start) - 2, 0, -1):
        ends = start[stop[edge + 1], np.arange(start.shape[1])] == edge
        stop[edge] = np.where(ends, edge, stop[edge + 1])
    return np.take_along_axis(start, stop[1:], axis=0), stop[1:]


def _safe(bins: Bins, table: Moments) -> Array:
    """A lower bound on min_c [ SSE(core about c) + Σ_ends mass·dist(c, range of the end bin)² ] / mass.

    Each squared distance is convex in c, so it is at least its tangent at the run's mean, and the minimum of the
    core's parabola plus two lines is explicit.
    """
    start, stop = np.triu_indices(len(bins) + 1, 3)
    core = Moments(*(field[start + 1, stop - 1] for field in table))
    centre = table.mean[start, stop]
    error, pull = core.mass * core.variance, np.zeros(len(start))
    for end in (start, stop - 1):
        distance = centre - np.clip(centre, bins.low[end], bins.high[end])
        error += bins.moments.mass[end] * distance * (distance + 2 * (core.mean - centre))
        pull += bins.moments.mass[end] * distance
    safe = np.zeros(table.mass.shape)
    safe[start, stop] = (
        np.maximum(error - pull**2 / core.mass, core.mass * core.variance) / table.mass[start, stop]
    )
    return safe
