"""What it costs to cut one feature of variance 1, when a unit of rarity has the price λ.

An interval of the feature has a variance v of the component and a rarity t = −log(mass). J(λ) is
the least mean of v + λt over a partition into intervals, and G(λ) is the least v + λt of a single
interval. Both are concave in λ, so a chord between two lower bounds is a lower bound too. See "The
interval bound" and "Intervals that end inside a bin" in docs/proofs/floors.md.

The feature is given as a `shape`, whose own variance is divided out. A *run* is some consecutive
bins, and a `table` has the mass, the rarity and the variance of every run. A run's *safe* variance
is lowered to allow for intervals that end inside a bin.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import PRODUCT, QUADRATURE, Array, down, up
from rdbounds.cells.runs import Runs, runs, runs_of, shortest
from rdbounds.features import Bins, Feature
from rdbounds.laws import pool_ranges

#: The usual number of bins, and the most that one feature gets.
BINS = 96
MAX_BINS = 1400
#: With this many bins for each piece of a best partition, its end bins lose under 1% of its error.
_BINS_PER_PIECE = 40

#: Every table has these prices. It gains others until its chords are within `_TOLERANCE` of J and
#: G, relative to the variance that is left after the cuts.
_FIRST_PRICES = np.concatenate(
    [[0], np.geomspace(1e-12, 1e-5, 15)[:-1], np.geomspace(1e-5, 1e4, 150)]
)
_TOLERANCE = 1e-4
#: A price costs much more work on many bins, so those tables have a wider tolerance.
_TOLERANCE_ON_MANY_BINS = 5e-4
_MAX_REFINEMENTS = 6

#: Prices that are so low that the best intervals may be smaller than the bins.
FINE_PRICES = np.concatenate([np.geomspace(1e-40, 1e-14, 60)[:-1], np.geomspace(1e-14, 1e-2, 100)])
_FINE_BINS = (160, 1280)
#: An interval is called short if it touches at most this many bins.
_SHORT = 4


class Prices(NamedTuple):
    """Lower bounds on J and G, on an increasing grid of prices."""

    price: Array
    #: J, the least mean charge of a partition.
    partition: Array
    #: G, the least charge of a single interval.
    single: Array


class _Tangents(NamedTuple):
    """The values and slopes of J and G at some prices. Each array has a row for J and one for G."""

    value: Array
    slope: Array


def uniform_line_costs(price: Array) -> tuple[Array, Array]:
    """J and G for a uniform line: the least 1/k² + λ·log k over whole k ≥ 1 and over real k ≥ 1."""
    best = np.maximum(np.sqrt(2 / np.maximum(price, 1e-300)), 1.0)

    def cost(pieces: Array) -> Array:
        return np.where(price > 0, 1 / pieces**2 + price * np.log(pieces), 0.0)

    return np.minimum(cost(np.floor(best)), cost(np.ceil(best))), cost(best)


def usable_runs(shape: Feature, table: Runs, least_mass: float) -> Array:
    """Which runs a floor must price: those that could be the side of a permissible cell.

    If a tree may cut inside the bins, a run counts when it is large enough with one more bin at
    each end. Sorted runs stand for all sets of unordered levels only if none of them is left out.
    """
    is_run = table.mass > 0
    if not shape.ordered:
        return is_run
    reach = table.mass
    if table.bins.divisible:
        edge = np.arange(len(table.mass))
        reach = table.mass[np.ix_((edge - 1).clip(0), (edge + 1).clip(max=edge[-1]))]
    return is_run & (up(reach, margin=PRODUCT) >= least_mass)


@lru_cache(maxsize=512)
def shape_prices(shape: Feature, least_mass: float, bins: int = BINS) -> Prices:
    """J and G at all prices, from the runs of about this many bins."""
    return _tabulate(shape, runs(shape, bins), least_mass, _FIRST_PRICES, _TOLERANCE)


def bins_wanted(shape: Feature, price: float) -> int:
    """How many bins follow the best cuts closely, at this price relative to the variance."""
    if shape.levels:
        return min(shape.levels, MAX_BINS)
    pieces = math.sqrt(2 / max(price, 1e-300))
    return int(min(_BINS_PER_PIECE * pieces, MAX_BINS))


@lru_cache(maxsize=64)
def close_prices(shape: Feature, least_mass: float, bins: int, price: float) -> Prices:
    """J and G from many bins. That is slow, so only prices from a little below `price` are used."""
    table = runs_of(shape.in_cutting_order().bins(bins))
    first_prices = np.append(0, max(price, 1e-12) * np.geomspace(0.5, 512, 11))
    return _tabulate(shape, table, least_mass, first_prices, _TOLERANCE_ON_MANY_BINS, refine_from=1)


def estimated_partition(shape: Feature, least_mass: float, price: Array) -> Array:
    """A quick estimate of what J would be on any number of bins. It is not a lower bound.

    Cuts fall at the edges of the usual bins, and a single bin may also be cut as a line would be.
    """
    table = runs(shape, BINS)
    variance = np.where(table.mass > 0, table.variance / shape.variance, np.inf)
    of_bin = np.maximum(np.diag(variance, 1), 1e-200)[:, None]
    _, subdivided = uniform_line_costs(price / of_bin)
    barred = np.where(usable_runs(shape, table, least_mass), 0, np.inf)

    def charges(stop: int) -> Array:
        """The cost of each run that stops at this edge, by first edge and price."""
        error = np.tile(variance[:stop, stop, None], len(price))
        error[-1] *= subdivided[stop - 1]
        per_mass = error + table.rarity[:stop, stop, None] * price + barred[:stop, stop, None]
        return table.mass[:stop, stop, None] * per_mass

    size = len(table.bins)
    return shortest(size, map(charges, range(1, size + 1))).cost[-1]


def _tabulate(
    shape: Feature,
    table: Runs,
    least_mass: float,
    price: Array,
    tolerance: float,
    refine_from: int = 0,
) -> Prices:
    """J and G on these runs, at the given prices and at those that the chords need.

    J and G have corners where the best cuts change. The best price for a floor is usually at such a
    corner, which is also where a chord errs most. So wherever the tangents at two neighbouring
    prices meet well above their chord, the price at which they meet is added. Prices before the
    position `refine_from` are left as they are.
    """
    usable = usable_runs(shape, table, least_mass)
    variance = np.where(usable, table.safe_variance / shape.variance, np.inf)
    frontier = efficient(table.rarity[usable], variance[usable])
    best_rarity = table.rarity[usable][frontier]
    best_variance = variance[usable][frontier]

    def tangents(price: Array) -> _Tangents:
        """J and G at these prices, with their slopes, which are the best cuts' rarities."""
        partition, mean_rarity = _best_partitions(table, variance, price)
        charges = best_variance + price[:, None] * best_rarity
        value = np.stack([partition, charges.min(axis=1)])
        return _Tangents(value, np.stack([mean_rarity, best_rarity[charges.argmin(axis=1)]]))

    known = tangents(price)
    for _ in range(_MAX_REFINEMENTS):
        missing = _missing_prices(price, known, tolerance)
        missing = missing[missing > price[refine_from]]
        if not len(missing):
            break
        added = tangents(missing)
        price, order = np.unique(np.append(price, missing), return_index=True)
        value = np.hstack([known.value, added.value])[:, order]
        known = _Tangents(value, np.hstack([known.slope, added.slope])[:, order])
    return Prices(price, *known.value)


def efficient(rarity: Array, value: Array) -> Array:
    """The positions of the items whose value is below that of every item of less rarity.

    Only these can minimise value + λ·rarity for some λ ≥ 0.
    """
    order = np.argsort(rarity, kind="stable")
    least_before = np.minimum.accumulate(np.append(np.inf, value[order][:-1]))
    return order[value[order] < least_before]


def _best_partitions(table: Runs, variance: Array, price: Array) -> tuple[Array, Array]:
    """At each price, the least mean of `variance` + λt over runs, and the mean of t that it has."""
    size = len(table.bins)

    def charges(stop: int) -> Array:
        """The cost of each run that stops at this edge, by first edge and price."""
        per_mass = variance[:stop, stop, None] + table.rarity[:stop, stop, None] * price
        return table.mass[:stop, stop, None] * per_mass

    paths = shortest(size, map(charges, range(1, size + 1)))
    # Walk back along all the prices' paths at once. A path that is done waits at edge 0.
    mean_rarity = np.zeros(len(price))
    stop = np.full(len(price), size)
    while stop.any():
        start = paths.start[stop, np.arange(len(price))]
        mean_rarity += table.mass[start, stop] * table.rarity[start, stop]
        stop = start
    return paths.cost[-1], mean_rarity


def _missing_prices(price: Array, known: _Tangents, tolerance: float) -> Array:
    """The prices at which neighbouring tangents to J or G meet too far above their chord."""
    width = np.diff(price)
    chord = np.diff(known.value) / width
    steeper_by = (known.slope[:, :-1] - chord).clip(0)
    flatter_by = (chord - known.slope[:, 1:]).clip(0)
    # The tangents meet at this distance from the lower price, and `steeper_by` times as far above
    # the chord.
    distance = width * flatter_by / np.maximum(steeper_by + flatter_by, 1e-300)
    variance_left = (known.value - price * known.slope)[:, 1:]
    too_far = steeper_by * distance > tolerance * np.maximum(variance_left, 1e-3 * price[1:])
    return np.unique((price[:-1] + distance)[too_far])


def refined_prices(shape: Feature, least_mass: float) -> Prices:
    """J and G from runs of bins, or from intervals smaller than bins wherever that gives more."""
    coarse = shape_prices(shape, least_mass)
    if shape.levels is not None or least_mass * BINS > 0.999:
        return coarse
    partition, single = fine_prices(shape)
    fine = Prices(np.append(0, FINE_PRICES), np.append(0, partition), np.append(0, single))
    return best_of(coarse, fine)


def best_of(first: Prices, second: Prices) -> Prices:
    """The best concave bounds that follow from two tables, both of which start at the price 0."""
    price = np.union1d(first.price, second.price)

    def combined(from_first: Array, from_second: Array) -> Array:
        """The least concave curve that is at least both tables' values of J, or of G."""
        larger = np.maximum(
            np.interp(price, first.price, from_first), np.interp(price, second.price, from_second)
        )
        return _concave_hull(price, larger)

    partition = combined(first.partition, second.partition)
    return Prices(price, partition, combined(first.single, second.single))


def _concave_hull(x: Array, y: Array) -> Array:
    """The least concave function that is at least y, at each x."""
    kept = np.arange(len(x))
    while True:
        slopes = np.diff(y[kept]) / np.diff(x[kept])
        sagging = np.diff(slopes) > 0
        if not sagging.any():
            return np.interp(x, x[kept], y[kept])
        kept = kept[np.concatenate([[True], ~sagging, [True]])]


@lru_cache(maxsize=256)
def fine_prices(shape: Feature) -> tuple[Array, Array]:
    """J and G at FINE_PRICES, by a bound that also serves intervals smaller than the bins.

    If b(x) is at most v + λt for every interval that holds x, then J ≥ E b and G ≥ min b. Here b is
    constant on bins, and the best result from a few numbers of bins is taken.
    """
    partitions = []
    singles = []
    for count in _FINE_BINS:
        bins = shape.bins(count)
        least_charge = np.minimum(
            _least_short_charge(bins, shape.variance), _least_long_charge(bins, shape.variance)
        )
        partitions.append(down(bins.moments.mass @ least_charge, margin=QUADRATURE))
        singles.append(down(least_charge.min(axis=0), margin=QUADRATURE))
    return np.max(partitions, axis=0), np.max(singles, axis=0)


def _least_short_charge(bins: Bins, variance: float) -> Array:
    """By bin and price, a lower bound on v + λt for the short intervals that touch the bin.

    Where the component is monotone with a slope of at least s against probability, an interval of
    mass p has v ≥ (s·p)²/12.
    """
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    reach = 2 * _SHORT - 1
    least_rise = minimum_filter1d(bins.slope, reach)
    least_fall = -maximum_filter1d(bins.slope, reach)
    slope = np.maximum(np.maximum(least_rise, least_fall), 0)
    per_squared_mass = slope[:, None] ** 2 / (12 * variance)
    best_mass = np.sqrt(np.minimum(FINE_PRICES / 2 / np.maximum(per_squared_mass, 1e-200), 1))
    return per_squared_mass * best_mass**2 - FINE_PRICES * np.log(best_mass)


def _least_long_charge(bins: Bins, variance: float) -> Array:
    """By bin and price, a lower bound on v + λt for the other intervals that touch the bin.

    Intervals are taken in groups that touch from `shortest_length` to `longest_length` bins. Such
    an interval holds all but the two end bins of some window of `shortest_length` bins around the
    bin, which bounds its error. It lies within a window of `longest_length`, which bounds its mass.
    """
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    size = len(bins)
    start = np.arange(size)
    charge = np.full((size, len(FINE_PRICES)), np.inf)
    shortest_length = _SHORT + 1
    while shortest_length <= size:
        longest_length = shortest_length + shortest_length // 4

        window = start[: size - shortest_length + 1]
        inner = pool_ranges(bins.moments, window + 1, window + shortest_length - 1)
        errors = inner.mass * inner.variance / variance
        errors = np.pad(errors, shortest_length - 1, constant_values=np.inf)
        least_error = minimum_filter1d(errors, shortest_length, origin=-(shortest_length // 2))

        masses = pool_ranges(bins.moments, start, np.minimum(start + longest_length, size)).mass
        origin = (longest_length - 1) // 2
        most_mass = maximum_filter1d(masses, longest_length, origin=origin, mode="nearest")
        most_mass = np.minimum(most_mass, 1)[:, None]

        in_group = least_error[:size, None] / most_mass - FINE_PRICES * np.log(most_mass)
        charge = np.minimum(charge, in_group)
        shortest_length = longest_length + 1
    return charge
