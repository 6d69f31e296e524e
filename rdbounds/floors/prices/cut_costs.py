"""What it costs to cut all of a model's features, when a unit of rarity has the price λ.

See "The interval bound" in docs/proofs/floors.md. J(λ) is the least mean of variance + λ·rarity
over a feature's partitions into intervals, and G(λ) is the least for one interval. Here both are
summed over the features. Each term is concave in λ and in the feature's variance, so linear
interpolation in either gives a lower bound.

Features that are multiples of one function on one law share a *shape*, and a feature's *weight* is
the square of its multiple. A shape has a `span` only if it is a uniform line. In a table of
`Prices`, J is called `partition` and G is called `single`.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.cells.classes import splittable
from rdbounds.features import Feature
from rdbounds.floors.prices import shape_costs
from rdbounds.floors.prices.shape_costs import BINS, MAX_BINS, Prices, uniform_line_costs
from rdbounds.published.sources import entropy
from rdbounds.risk import Question

#: The value of `fine_above` with which no feature is priced for intervals smaller than its bins.
NEVER_FINE = 1e300
#: A curve whose variance is this many times the price is cut into a dozen pieces or more, and is
#: priced for intervals smaller than its bins. That is done for at most `_MOST_FINE` shapes.
_FINE_RATIO = 70
_MOST_FINE = 40

#: A question's grid of prices has this step in log λ, unless it would then have too many points.
_LOG_STEP = 0.02
_MAX_PRICES = 6000
#: The grid also has up to this many corners of J from bits, and as many from other features.
_MAX_CORNERS = 500
#: The corners of a uniform line are listed up to this many pieces. Later ones are very blunt.
_MOST_PIECES = 50
#: Features of one shape are priced at no more than this many different variances.
_MAX_RUNGS = 200


class Cuttable(NamedTuple):
    """The independent features that have an effect, and how closely they are to be priced."""

    #: The squared coefficient and the probability of each bit that can be cut.
    bit_weight: Array
    bit_pi: Array
    #: Each other shape, with the squared factor of every feature that has it.
    families: list[tuple[Feature, Array]]
    #: The variance of the bits that are too rare to be cut.
    uncut_variance: float
    #: A curve with more variance than this is also priced for intervals smaller than its bins.
    fine_above: float = NEVER_FINE
    #: If this price is positive, shapes get the bins that they need near it, up to `most_bins`.
    focus: float = 0.0
    most_bins: int = BINS

    @property
    def cuts_evenly(self) -> bool:
        """Whether all are uniform lines or fair bits, which are best cut into equal pieces."""
        return all(shape.span for shape, _ in self.families) and bool((self.bit_pi == 0.5).all())

    def focused_on(self, price: float) -> "Cuttable":
        """The same features, with more bins for the shapes that need them near this price.

        The work grows with the square of the bins, so each shape gets fewer when many need them.
        """
        if not price > 0:
            return self
        unlimited = self._replace(focus=price, most_bins=MAX_BINS)
        needy = sum(unlimited.bins(shape, weights) > BINS for shape, weights in self.families)
        if not needy:
            return self
        return unlimited._replace(most_bins=int(MAX_BINS * math.sqrt(min(2 / needy, 1))))

    def bins(self, shape: Feature, weights: Array) -> int:
        """The bins that this shape is to get. No shape gets fewer than the usual number."""
        if shape.span or not self.focus:
            return BINS
        strongest = float(shape.variance * weights.max())
        wanted = shape_costs.bins_wanted(shape, self.focus / strongest)
        return max(min(wanted, self.most_bins), BINS)

    def table(self, shape: Feature, weights: Array, least_mass: float) -> Prices:
        """J and G for a shape scaled to variance 1, which features with these `weights` share.

        It is the best of up to three lower bounds: from the usual bins, from intervals smaller than
        those bins, and from more bins at prices near `focus`.
        """
        strongest = float(shape.variance * weights.max())
        if shape.span is None and strongest > self.fine_above:
            table = shape_costs.refined_prices(shape, least_mass)
        else:
            table = shape_costs.shape_prices(shape, least_mass)
        bins = self.bins(shape, weights)
        if bins == BINS:
            return table
        relative_price = min(self.focus / strongest, table.price[-1])
        close = shape_costs.close_prices(shape, least_mass, bins, relative_price)
        return shape_costs.best_of(table, close)


@lru_cache(maxsize=2)
def cuttable(question: Question) -> Cuttable:
    """The features outside the model's correlated blocks.

    The blocks' part of J is never negative, and the copula floor supplies it.
    """
    return cuttable_without(question, question.model.blocks)


def cuttable_without(question: Question, groups: list[Array]) -> Cuttable:
    """The features that are in none of these groups."""
    model = question.model
    included = np.ones(model.d, dtype=bool)
    for group in groups:
        included[group] = False

    bits = model.bits()
    if groups:
        bits = bits.take(included[bits.index])
    can_cut = splittable(bits.pi, question.least_mass)
    uncut_variance = float(model.variances[bits.index[~can_cut]].sum())
    active = can_cut & (bits.beta**2 > 0)

    families = []
    for shape, members, factors in model.families():
        weights = factors[included[members]] ** 2
        weights = weights[weights * shape.variance > 0]
        if len(weights):
            families.append((shape, weights))
    return Cuttable(bits.beta[active] ** 2, bits.pi[active], families, uncut_variance)


def fine_threshold(question: Question, price: float) -> float:
    """The variance above which a curve is also priced for intervals smaller than its bins.

    That slower bound helps only a curve that this price cuts into many pieces. If there is no such
    curve, the result is NEVER_FINE.
    """
    variances = []
    for shape, weights in cuttable(question).families:
        if not (shape.span or shape.levels):
            variances.append(shape.variance * weights.max())
    variances.sort(reverse=True)

    threshold = _FINE_RATIO * price
    if len(variances) > _MOST_FINE:
        threshold = max(threshold, variances[_MOST_FINE])
    return threshold if max(variances, default=0) > threshold else NEVER_FINE


def ladder(weights: Array, most: int) -> tuple[Array, Array]:
    """At most `most` weights, called rungs, with fractional counts that stand for all the weights.

    Each weight is shared between the rungs on either side of it, keeping its mean. So the sum of a
    concave function over the rungs is no more than its sum over the weights.
    """
    distinct, counts = np.unique(weights, return_counts=True)
    if len(distinct) <= most:
        return distinct, counts.astype(float)

    # A third of the rungs are the largest weights themselves. The others are spaced geometrically.
    largest = distinct[-max(most // 3, 1) :]
    spaced = np.geomspace(max(distinct[0], distinct[-1] * 1e-12), distinct[-1], most - most // 3)
    rungs = np.unique(np.concatenate([distinct[:1], spaced[:-1], largest]))

    below = (np.searchsorted(rungs, distinct, "right") - 1).clip(max=len(rungs) - 2)
    share_above = (distinct - rungs[below]) / (rungs[below + 1] - rungs[below])
    rung_counts = np.bincount(below, counts * (1 - share_above), len(rungs))
    rung_counts += np.bincount(below + 1, counts * share_above, len(rungs))
    used = rung_counts > 0
    return rungs[used], rung_counts[used]


@lru_cache(maxsize=3)
def costs_on_grid(question: Question, fine_above: float, focus: float) -> Prices:
    """J and G on a grid of prices that starts at 0. Neither includes `Cuttable.uncut_variance`.

    `fine_above` and `focus` say how closely the curves are priced, as in `Cuttable`.
    """
    features = cuttable(question)._replace(fine_above=fine_above).focused_on(focus)
    return prices(features, _price_grid(question, features), question.least_mass)


def _price_grid(question: Question, features: Cuttable) -> Array:
    """Prices from 0, and from one at which every cut pays up to one at which none does."""
    family_variances = [weights * shape.variance for shape, weights in features.families]
    scales = np.concatenate([features.bit_weight, *family_variances])
    if not len(scales):
        return np.array([0.0, 1e-300])

    most_leaves = question.most_leaves
    top = 1e4 * scales.max()
    bottom = max(0.1 * question.noise / most_leaves, 1e-3 * scales.min() / most_leaves**2, 1e-300)
    bottom = min(bottom, 1e-8 * top)
    count = min(_MAX_PRICES, int((math.log(top) - math.log(bottom)) / _LOG_STEP))
    grid = np.exp(np.linspace(math.log(max(bottom, 5e-324)), math.log(top), count))

    pi = features.bit_pi
    bit_corners = np.unique(features.bit_weight * pi * (1 - pi) / entropy(pi))[-_MAX_CORNERS:]
    grid = np.unique(np.concatenate([[0.0], grid, bit_corners]))
    return _with_points(grid, _corners(features, question.least_mass))


def _corners(features: Cuttable, least_mass: float) -> Array:
    """The prices of J's sharpest corners, apart from those that bits make.

    At a corner, a feature's best cuts change and the slope of J falls. A floor's best price is
    usually at one, so the grid should hold them.
    """
    corners = [np.zeros(0)]
    falls = [np.zeros(0)]
    for shape, weights in features.families:
        if shape.span is None:
            table = features.table(shape, weights, least_mass)
            relative_price = table.price[1:-1]
            fall = -np.diff(np.diff(table.partition) / np.diff(table.price))
        else:
            # At this price, k and k + 1 equal pieces of a uniform line cost the same.
            pieces = np.arange(1, _MOST_PIECES)
            fall = np.log((pieces + 1) / pieces)
            relative_price = (1 / pieces**2 - 1 / (pieces + 1) ** 2) / fall
        variances, counts = ladder(weights * shape.variance, _MAX_RUNGS)
        # A corner matters in proportion to its price, so of equal falls the dearest are kept.
        total_fall = np.outer(counts, fall)
        sharp = total_fall > _LOG_STEP
        corners.append(np.outer(variances, relative_price)[sharp])
        falls.append(total_fall[sharp])
    corner = np.concatenate(corners)
    sharpest = np.argsort(corner * np.concatenate(falls))[-_MAX_CORNERS:]
    return corner[sharpest]


def _with_points(grid: Array, points: Array) -> Array:
    """The grid with these points added, except those too near another for a slope to be taken."""
    apart = 1e-7
    points = np.unique(points[(points > 1e-290) & (points < grid[-1])])
    points = points[np.diff(points, prepend=0) > apart * points]
    above = np.searchsorted(grid, points)
    distance = np.minimum(grid[above] - points, points - grid[above - 1])
    return np.union1d(grid, points[distance > apart * points])


def prices(features: Cuttable, price: Array, least_mass: float) -> Prices:
    """J and G at these prices. Neither includes `Cuttable.uncut_variance`."""
    pi = features.bit_pi
    bit_variance = features.bit_weight * pi * (1 - pi)
    # Cutting a bit adds its entropy to the mean rarity. The best single side is its commoner value.
    partition = _sum_of_minima(bit_variance, entropy(pi), price)
    single = _sum_of_minima(bit_variance, -np.log1p(-np.minimum(pi, 1 - pi)), price)

    for shape, weights in features.families:
        variances, counts = ladder(weights * shape.variance, _MAX_RUNGS)
        with np.errstate(over="ignore"):
            relative_price = np.minimum(price[:, None] / variances, 1e100)
        if shape.span is not None:
            own_partition, own_single = uniform_line_costs(relative_price)
        else:
            table = features.table(shape, weights, least_mass)
            own_partition = np.interp(relative_price, table.price, table.partition)
            own_single = np.interp(relative_price, table.price, table.single)
        partition += own_partition @ (variances * counts)
        single += own_single @ (variances * counts)
    return Prices(price, partition, single)


def _sum_of_minima(variance: Array, rarity: Array, price: Array) -> Array:
    """For each price λ, the sum over bits of min(variance, λ·rarity).

    A bit is cut at the prices up to its variance over its rarity. So in the order of that ratio,
    the first bits pay their variance and the others pay for their rarity.
    """
    order = np.argsort(variance / rarity)
    variance = variance[order]
    rarity = rarity[order]
    uncut = np.searchsorted(variance / rarity, price)
    variance_before = np.append(0, np.cumsum(variance))
    rarity_from = np.append(np.cumsum(rarity[::-1])[::-1], 0)
    return variance_before[uncut] + price * rarity_from[uncut]


def conjugate(price: Array, values: Array, rarity: Array) -> Array:
    """For each rarity t, the largest of values − λt over a grid of prices λ, rounded down.

    With G for `values`, this is V_min(t), the least variance of a cell of that rarity, before it is
    kept from going below 0. The slopes of `values` locate the best price. Any other price would
    give a valid, lower result.
    """
    if len(price) == 1:
        return values[0] - price[0] * rarity
    slopes_from_top = np.maximum.accumulate((np.diff(values) / np.diff(price))[::-1])
    best = len(slopes_from_top) - np.searchsorted(slopes_from_top, rarity, "right")
    return down(values[best] - price[best] * rarity, values[best])
