"""What cutting the features costs when a unit of depth has price λ.

For an interval I of feature j, v is the variance of φ_j on it and t = −log P(I). J(λ) sums over the features the
least E[v + λt] of a partition into intervals, and G(λ) the least v + λt of a single interval. Both are concave, so
interpolating them linearly, in λ or in a feature's weight, errs low.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import PRODUCT, QUADRATURE, Array, down, up
from rdbounds.cells.classes import splittable
from rdbounds.cells.runs import Runs, runs, shortest
from rdbounds.features import Bins, Feature
from rdbounds.laws import pool_ranges
from rdbounds.published.sources import entropy
from rdbounds.risk import Budget, Question

BINS = 96
NEVER_FINE = 1e300
_MAX_PRICES = 6000
#: A feature whose variance is this many times the price gets a dozen pieces or more.
_FINE = 70
_MOST_FINE = 40


class Cuttable(NamedTuple):
    """The features that can be cut, by squared coefficient, and the variance of those that cannot."""

    bit_weight: Array
    bit_pi: Array
    families: list[tuple[Feature, Array]]
    fixed: float
    #: A curved feature with more variance than this may be cut more finely than its bins, and is priced for that.
    fine_above: float = NEVER_FINE

    @property
    def even(self) -> bool:
        """Whether they are all uniform lines and fair bits, whose best pieces are equal."""
        return all(shape.span for shape, _ in self.families) and bool((self.bit_pi == 0.5).all())

    def table(self, shape: Feature, weights: Array, least: float) -> "Prices":
        fine = shape.span is None and shape.variance * weights.max() > self.fine_above
        return refined_prices(shape, least) if fine else shape_prices(shape, least)


class Prices(NamedTuple):
    """J and G on a grid of λ that starts at 0. Neither includes `Cuttable.fixed`."""

    price: Array
    partition: Array
    single: Array


@lru_cache(maxsize=2)
def cuttable(question: Question) -> Cuttable:
    """Correlated features are left out. Their part of J is never negative, and the copula floor supplies it."""
    return cuttable_without(question, question.model.blocks)


def cuttable_without(question: Question, groups: list[Array]) -> Cuttable:
    model, alone = question.model, np.ones(question.model.d, dtype=bool)
    for group in groups:
        alone[group] = False
    bits = model.bits()
    index, beta, pi = bits.take(alone[bits.index]) if groups else bits
    cut = splittable(pi, question.least_mass)
    fixed, active = float(model.variances[index[~cut]].sum()), cut & (beta**2 > 0)
    families = [(shape, factor[alone[members]] ** 2) for shape, members, factor in model.families()]
    families = [(shape, weight[weight * shape.variance > 0]) for shape, weight in families]
    return Cuttable(
        beta[active] ** 2, pi[active], [family for family in families if len(family[1])], fixed
    )


def fine_threshold(question: Question, price: float) -> float:
    """The variance above which curved features are worth pricing finely near this price."""
    curved = [
        shape.variance * w.max()
        for shape, w in cuttable(question).families
        if not (shape.span or shape.levels)
    ]
    threshold = max([_FINE * price, *sorted(curved)[-_MOST_FINE - 1 : -_MOST_FINE]])
    return threshold if max(curved, default=0) > threshold else NEVER_FINE


def ladder(weights: Array, most: int) -> tuple[Array, Array]:
    """At most `most` weights with fractional counts. Each weight is split between its two neighbours on the ladder."""
    distinct, counts = np.unique(weights, return_counts=True)
    if len(distinct) <= most:
        return distinct, counts.astype(float)
    spaced = np.geomspace(max(distinct[0], distinct[-1] * 1e-12), distinct[-1], most - most // 3)[
        :-1
    ]
    rungs = np.unique(np.concatenate([distinct[:1], spaced, distinct[-max(most // 3, 1) :]]))
    below = (np.searchsorted(rungs, distinct, "right") - 1).clip(max=len(rungs) - 2)
    up = (distinct - rungs[below]) / (rungs[below + 1] - rungs[below])
    shares = np.bincount(below, counts * (1 - up), len(rungs)) + np.bincount(
        below + 1, counts * up, len(rungs)
    )
    return rungs[shares > 0], shares[shares > 0]


def _price_grid(question: Question, parts: Cuttable) -> Array:
    """Prices from one at which every cut pays to one at which none does."""
    scales = np.concatenate(
        [parts.bit_weight, *(weight * shape.variance for shape, weight in parts.families)]
    )
    if not len(scales):
        return np.array([0.0, 1e-300])
    top, most = 1e4 * scales.max(), question.leaves if isinstance(question, Budget) else question.n
    bottom = max(0.1 * question.sigma2 / question.n, 1e-3 * scales.min() / most**2, 1e-300)
    bottom = min(bottom, 1e-8 * top)
    count = min(_MAX_PRICES, int((math.log(top) - math.log(bottom)) / 0.02))
    kinks = parts.bit_weight * parts.bit_pi * (1 - parts.bit_pi) / entropy(parts.bit_pi)
    grid = np.exp(np.linspace(math.log(max(bottom, 5e-324)), math.log(top), count))
    return np.unique(np.concatenate([[0.0], grid, np.unique(kinks)[-500:]]))


@lru_cache(maxsize=2)
def curves_of(question: Question, fine_above: float) -> Prices:
    parts = cuttable(question)._replace(fine_above=fine_above)
    return prices(parts, _price_grid(question, parts), question.least_mass)


def prices(parts: Cuttable, price: Array, least: float) -> Prices:
    pi = parts.bit_pi
    variance = parts.bit_weight * pi * (1 - pi)
    partition = _sum_of_minima(variance, entropy(pi), price)
    single = _sum_of_minima(variance, -np.log1p(-np.minimum(pi, 1 - pi)), price)
    for shape, weights in parts.families:
        weight, count = ladder(weights * shape.variance, 200)
        with np.errstate(over="ignore"):
            relative = np.minimum(price[:, None] / weight, 1e100)
        if shape.span is not None:
            curves = _uniform_line(relative)
        else:
            table = parts.table(shape, weights, least)
            curves = (
                np.interp(relative, table.price, table.partition),
                np.interp(relative, table.price, table.single),
            )
        partition += curves[0] @ (weight * count)
        single += curves[1] @ (weight * count)
    return Prices(price, partition, single)


def _sum_of_minima(variance: Array, depth: Array, price: Array) -> Array:
    """Σ min(variance, λ·depth) for each λ."""
    order = np.argsort(variance / depth)
    variance, depth = variance[order], depth[order]
    uncut = np.searchsorted(variance / depth, price)
    return (
        np.append(0, np.cumsum(variance))[uncut]
        + price * np.append(np.cumsum(depth[::-1])[::-1], 0)[uncut]
    )


def _uniform_line(price: Array) -> tuple[Array, Array]:
    """min of 1/k² + λ·log k over whole k ≥ 1, and over real k ≥ 1: J and G for a uniform line of variance 1."""
    best = np.maximum(np.sqrt(2 / np.maximum(price, 1e-300)), 1.0)

    def cost(k: Array) -> Array:
        return np.where(price > 0, 1 / k**2 + price * np.log(k), 0.0)

    return np.minimum(cost(np.floor(best)), cost(np.ceil(best))), cost(best)


def usable_runs(shape: Feature, table: Runs, least: float) -> Array:
    """The runs that a floor must price: those that a permissible cell can have, or reach by moving its ends."""
    if not shape.ordered:
        return table.mass > 0
    index = np.arange(len(table.mass))
    reach = table.mass[np.ix_((index - 1).clip(0), (index + 1).clip(max=index[-1]))]
    return (table.mass > 0) & (
        up(reach if table.bins.divisible else table.mass, margin=PRODUCT) >= least
    )


def refined_prices(shape: Feature, least: float) -> Prices:
    """The better of the prices from runs of bins and the prices for intervals smaller than bins."""
    coarse = shape_prices(shape, least)
    if shape.levels is not None or least * BINS > 0.999:
        return coarse
    price = np.union1d(coarse.price, PRICES)
    pairs = zip(coarse[1:], fine_prices(shape), strict=True)
    best = (
        np.maximum(np.interp(price, coarse.price, a), np.interp(price, [0, *PRICES], [0, *b]))
        for a, b in pairs
    )
    # Any chord of a lower bound on a concave function is a lower bound too.
    return Prices(price, *(_concave_hull(price, values) for values in best))


def _concave_hull(x: Array, y: Array) -> Array:
    kept = np.arange(len(x))
    while (sagging := np.diff(np.diff(y[kept]) / np.diff(x[kept])) > 0).any():
        kept = kept[np.concatenate([[True], ~sagging, [True]])]
    return np.interp(x, x[kept], y[kept])


@lru_cache(maxsize=512)
def shape_prices(shape: Feature, least: float, bins: int = BINS) -> Prices:
    """J and G for a feature scaled to variance 1, from runs of its bins."""
    table = runs(shape, bins)
    usable = usable_runs(shape, table, least)
    price = np.concatenate([[0], np.geomspace(1e-12, 1e-5, 15)[:-1], np.geomspace(1e-5, 1e4, 150)])
    variance, stops = (
        np.where(usable, table.safe_variance / shape.variance, np.inf),
        range(1, len(usable)),
    )

    def cost(stop: int) -> Array:
        return variance[:stop, stop, None] + table.rarity[:stop, stop, None] * price

    best = shortest(len(stops), (table.mass[:stop, stop, None] * cost(stop) for stop in stops))[0]
    return Prices(price, best[-1], np.min([cost(stop).min(axis=0) for stop in stops], axis=0))


def conjugate(price: Array, values: Array, depth: Array) -> Array:
    """For each t, max over the grid of values − λt. Any grid point gives a valid bound; the slopes find the best."""
    if len(price) == 1:
        return values[0] - price[0] * depth
    slopes = np.maximum.accumulate((np.diff(values) / np.diff(price))[::-1])
    best = len(slopes) - np.searchsorted(slopes, depth, "right")
    return down(values[best] - price[best] * depth, values[best])


#: An interval is short if it touches at most this many bins.
_SHORT = 4
PRICES = np.concatenate([np.geomspace(1e-40, 1e-14, 60)[:-1], np.geomspace(1e-14, 1e-2, 100)])


@lru_cache(maxsize=256)
def fine_prices(shape: Feature) -> tuple[Array, Array]:
    """J and G at PRICES, which are so low that the best intervals are smaller than bins. The variance is scaled to 1.

    Let b(x) be at most v + λt for every interval that holds x. Then J ≥ E b and G ≥ min b. An interval that touches
    only a few bins has v ≥ (slope·mass)²/12, and a longer one has at least the squared error of the bins inside it.
    """
    partition, single = np.max(
        [_on_bins(shape.bins(count), shape.variance) for count in (160, 1280)], axis=0
    )
    return partition, single


def _on_bins(bins: Bins, variance: float) -> tuple[Array, Array]:
    from scipy.ndimage import maximum_filter1d, minimum_filter1d

    size, reach = len(bins), 2 * _SHORT - 1
    rising, falling = minimum_filter1d(bins.slope, reach), -maximum_filter1d(bins.slope, reach)
    square = np.maximum(np.maximum(rising, falling), 0)[:, None] ** 2 / (12 * variance)
    mass = np.sqrt(np.minimum(PRICES / 2 / np.maximum(square, 1e-200), 1))
    toll = square * mass**2 - PRICES * np.log(mass)

    length, start = _SHORT + 1, np.arange(size)
    while length <= size:
        # An interval that touches `length` to `longest` bins, bin i among them, holds a window of `length` bins
        # around bin i except for that window's two ends, and lies within `longest` bins of it.
        longest = length + length // 4
        window = start[: size - length + 1]
        core = pool_ranges(bins.moments, window + 1, window + length - 1)
        errors = np.pad(core.mass * core.variance / variance, length - 1, constant_values=np.inf)
        error = minimum_filter1d(errors, length, origin=-(length // 2))[:size]
        spans = pool_ranges(bins.moments, start, np.minimum(start + longest, size)).mass
        most = np.minimum(
            maximum_filter1d(spans, longest, origin=(longest - 1) // 2, mode="nearest"), 1
        )
        toll = np.minimum(toll, (error / most)[:, None] - PRICES * np.log(most)[:, None])
        length = longest + 1
    return down(bins.moments.mass @ toll, margin=QUADRATURE), down(
        toll.min(axis=0), margin=QUADRATURE
    )
