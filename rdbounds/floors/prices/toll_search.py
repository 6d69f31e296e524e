"""The search for tolls.

It starts from the interval bound's best price and chooses the features that are worth cutting near
that price. Their tolls are differences of shortest-path distances, under a cost of runs that has a
few parameters. A simplex search then tunes those parameters on the floor itself.

See "The toll bound" in docs/proofs/floors.md. A *toll* is a function of one feature, and its
*potential* is the running total of mass times toll at each bin edge. A *run* is some consecutive
bins. Features of one *kind* have the same law and proportional effects, and those of them that get
tolls form a *class*. A few variances, called *rungs*, stand for all the members of a class. J(λ) is
the least mean of variance + λ·rarity over a feature's partitions.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds.cells.classes import kinds, shape_of
from rdbounds.features import Feature
from rdbounds.floors.prices import interval
from rdbounds.floors.prices.cut_costs import costs_on_grid, cuttable, ladder
from rdbounds.floors.prices.rarities import rarities_of
from rdbounds.floors.prices.search import best_interval, simplex_search
from rdbounds.floors.prices.shape_costs import Prices
from rdbounds.floors.prices.toll import (
    MAX_BINS,
    Certificate,
    Layout,
    Tolled,
    Tolls,
    floor_on,
    layout,
)
from rdbounds.risk import UNRELATED, Honest

#: About this many rungs get tolls, over all the classes.
_MAX_RUNGS = 24
_BINS_PER_PIECE = 64
#: Numbers of bins are multiples of this, which has many divisors.
_BIN_UNIT = 48
_EVALUATIONS = 38
#: A second simplex takes longer steps, mostly in the other direction, to leave a local peak.
_SECOND_STEPS = (-0.2, -0.4, 0.05, 0.3)
_SECOND_EVALUATIONS = 30
#: Slopes of J are taken between the prices that are this many times lower and higher.
_SLOPE_RANGE = 1.1
_TOO_COARSE = "the best tree cuts a feature more finely than the floor's bins can follow"
#: F is computed at these multiples of the base price, and of the tolls' own price.
_JUST_ABOVE = 1 + np.geomspace(1e-3, 1, 24)
_AROUND = np.exp(np.sinh(np.linspace(-3, 3, 101)) * 0.6)


class _Choice(NamedTuple):
    """The classes that get tolls, whose potentials are not yet filled in."""

    classes: tuple[Tolls, ...]
    #: For each class, the mean rarity of each rung's best partition at the starting price.
    mean_rarities: list[Array]
    #: Whether some feature is cut more finely than its bins can follow.
    too_coarse: bool


def search(question: Honest, scale: float) -> Certificate:
    """Tolls for a question whose risk is roughly `scale`."""
    start = best_interval(question)
    if cuttable(question).cuts_evenly:
        raise SolverError(UNRELATED)
    choice = _choose_classes(question, start)
    if not choice.classes:
        raise SolverError(_TOO_COARSE if choice.too_coarse else UNRELATED)

    features = layout(question, choice.classes, start.fine_above)
    family = _TollFamily(start, choice, features, _typical_surcharge(question, start))

    def loss(point: Array) -> float:
        return -floor_on(question, family.certificate(point), features) / scale

    # The floor has several local peaks, so the simplex starts from the best point of a small grid.
    tolled_features = sum(len(tolls.members) for tolls in choice.classes)
    # `_TollFamily.certificate` says what the coordinates of a point are.
    grid: list[tuple[float, ...]] = [(-0.15, 0), (-0.7, 0, 0.7), (0, 2 / (2 + tolled_features))]
    steps = [0.1, 0.2, 0.07]
    if family.has_untolled:
        grid.append((0.7,))
        steps.append(-0.6)
    first = min(map(np.array, product(*grid)), key=loss)
    best = simplex_search(loss, first, steps, _EVALUATIONS, 1e-4)
    if question.rule != "zero":
        # Without the empty-leaf term a point costs far less, so a second simplex is affordable.
        # It starts from a growth that is not negative.
        best[2] = max(best[2], 0)
        best = simplex_search(loss, best, _SECOND_STEPS[: len(best)], _SECOND_EVALUATIONS, 1e-4)
    return family.certificate(best)


def _mean_rarity(costs: Prices, price: Array | float) -> Array:
    """The mean rarity of the best partitions near this price, which is the slope of J.

    The starting price is usually at a corner of J, so the slope is taken across a short range.
    """
    low = np.maximum(price, 1e-300) / _SLOPE_RANGE
    high = low * _SLOPE_RANGE**2
    at_low = np.interp(low, costs.price, costs.partition)
    return (np.interp(high, costs.price, costs.partition) - at_low) / (high - low)


def _typical_surcharge(question: Honest, start: interval.Certificate) -> float:
    """h − θP₀ for a leaf with the mean rarity of the best leaves at the starting price.

    That rarity is the slope in λ of J less the interval bound. The slope of J alone would not tell
    it, as the starting price is usually at a corner of J.
    """
    curves = costs_on_grid(question, start.fine_above, 0.0)
    low = start.price / _SLOPE_RANGE
    high = start.price * _SLOPE_RANGE
    floor_at_low = interval.check(question, start._replace(price=low))
    floor_at_high = interval.check(question, start._replace(price=high))
    rarity = _mean_rarity(curves, start.price) - (floor_at_high - floor_at_low) / (high - low)
    steps = rarities_of(question)
    return max(float(np.interp(rarity, steps.rarity, steps.surcharge(start.share))), 1e-6)


def _strongest_kinds(question: Honest) -> list[Array]:
    """The members of the strongest kinds of feature. Kinds and members come strongest first."""
    kind = kinds(question.model, question.least_mass)
    order = np.argsort(-question.model.variances, kind="stable")
    order = order[kind[order] > 0]
    _, first_positions = np.unique(kind[order], return_index=True)
    leaders = order[np.sort(first_positions)][: 2 * _MAX_RUNGS]
    return [order[kind[order] == kind[j]] for j in leaders]


def _worth_tolls(shape: Feature, costs: Prices, variances: Array, price: float) -> Array:
    """Which features of this shape, with these variances, would gain from tolls."""
    relative_price = price / np.maximum(variances, 1e-100 * price)
    at_lower_price = np.interp(relative_price / 4, costs.price, costs.partition)
    may_be_cut = at_lower_price < 0.998 * costs.partition[-1]
    if shape.levels is not None:
        return may_be_cut
    # With more pieces than this, the costs without tolls are tighter than the bins would be.
    most_pieces = 16 if shape.span else MAX_BINS / 4
    return may_be_cut & (_mean_rarity(costs, relative_price) < math.log(most_pieces))


def _choose_classes(question: Honest, start: interval.Certificate) -> _Choice:
    """The features that are worth cutting near the starting price, with their rungs and bins."""
    price = start.price
    features = cuttable(question)._replace(fine_above=start.fine_above)
    groups = _strongest_kinds(question)

    classes: list[Tolls] = []
    mean_rarities: list[Array] = []
    wanted_bins: list[Array] = []
    too_coarse = False
    for position, members in enumerate(groups):
        shape = shape_of(question.model, int(members[0]))
        variances = question.model.variances[members]
        rungs_left = _MAX_RUNGS - sum(map(len, mean_rarities))
        chosen = np.zeros(len(members), dtype=bool)
        if shape.ordered and rungs_left > 0 and price > 0:
            costs = features.table(shape, variances / shape.variance, question.least_mass)
            chosen = _worth_tolls(shape, costs, variances, price)

        if _outruns_bins(shape, variances[~chosen], price):
            too_coarse = True
        if chosen.any():
            # The rungs that are left are shared among this kind and those after it.
            rungs = max(4, rungs_left // (len(groups) - position))
            rung_variances, _ = ladder(variances[chosen], rungs)
            rarity = _mean_rarity(costs, price / rung_variances).clip(0)
            classes.append(Tolls(members[chosen], bins=0, rungs=rungs, potentials=()))
            mean_rarities.append(rarity)
            # A partition of mean rarity t has about e^t pieces.
            wanted_bins.append(np.minimum(_BINS_PER_PIECE * np.exp(rarity), shape.levels or 1e9))

    classes, too_few_bins = _with_bins(classes, wanted_bins)
    return _Choice(tuple(classes), mean_rarities, too_coarse or too_few_bins)


def _outruns_bins(shape: Feature, variances: Array, price: float) -> bool:
    """Whether a feature without tolls, of one of these variances, is cut too finely for its bins.

    A uniform line, which has a span, and a bit have closed forms, so they need no bins.
    """
    has_closed_form = shape.span or shape.levels == 2
    return not has_closed_form and bool(variances.max(initial=0) > 1000 * price)


def _with_bins(classes: list[Tolls], wanted: list[Array]) -> tuple[list[Tolls], bool]:
    """The classes with the bins that they can afford, and whether any gets far too few."""
    binned = []
    too_few = False
    for tolls, own_wanted, bins in zip(classes, wanted, _affordable_bins(wanted), strict=True):
        binned.append(tolls._replace(bins=bins))
        if own_wanted.max() > 4 * bins:
            too_few = True
    return binned, too_few


def _affordable_bins(wanted: list[Array]) -> list[int]:
    """The bins for each class, given what its rungs want.

    The work is the sum of the rungs' squared numbers of bins, which is kept near MAX_BINS².
    """
    every_rung = np.concatenate([[0], *wanted]).clip(max=MAX_BINS)
    shrink = MAX_BINS / max(math.hypot(*every_rung), MAX_BINS)
    units = [math.ceil(min(bins.max(), MAX_BINS) * shrink / _BIN_UNIT) for bins in wanted]
    return [_BIN_UNIT * max(2, count) for count in units]


class _RunCost(NamedTuple):
    """The cost of a run from which tolls are made."""

    #: A unit of variance costs 1 and this much more.
    extra: float
    #: The price of rarity at a rung's mean rarity, and the rate at which it grows with rarity.
    price: float
    growth: float

    def potential(self, rung: Tolled, mean_rarity: float) -> Array:
        """The rung's tolls, as half the difference of each edge's distances from the two ends."""
        growth = self.growth
        # A run pays the integral of the growing price, from a rarity of 0 to its own.
        rise = np.exp(growth * (rung.rarity - mean_rarity)) - math.exp(-growth * mean_rarity)
        distances = rung.distances((1 + self.extra) * rung.variance + self.price * rise / growth)
        forward, backward = np.where(rung.on_path, distances, 0)
        return forward / 2 - backward / 2


@dataclass(frozen=True, eq=False)
class _TollFamily:
    """The certificates among which the simplex search chooses."""

    start: interval.Certificate
    choice: _Choice
    features: Layout
    #: The first guess at what a unit of variance costs beyond 1.
    surcharge: float

    @property
    def has_untolled(self) -> bool:
        """Whether any feature that has an effect and can be cut is left without tolls."""
        return bool(self.features.untolled.partition[-1])

    def certificate(self, point: Array) -> Certificate:
        """The certificate at a point of the search.

        The coordinates are the logarithms of factors on the first guesses at the price and at the
        extra cost of variance, and then the growth. If some features have no tolls, a fourth says
        how far below that price they are cut.
        """
        point = point.clip(-8, 8)
        log_price_factor, log_extra_factor, growth = point[:3]
        cost = _RunCost(
            extra=min(self.surcharge * math.exp(log_extra_factor), 1),
            price=self.start.price * (1 + self.surcharge) * math.exp(log_price_factor),
            growth=float(np.clip(growth, 1e-3, 1)),
        )
        base = cost.price * math.exp(-abs(point[3])) if self.has_untolled else 0.0

        classes = []
        for position, tolls in enumerate(self.choice.classes):
            rungs = self.features.rungs[position]
            potentials = tuple(map(cost.potential, rungs, self.choice.mean_rarities[position]))
            classes.append(tolls._replace(potentials=potentials))
        return Certificate(
            classes=tuple(classes),
            share=self.start.share,
            factors=1 + np.array([cost.extra / 2, cost.extra, 2 * cost.extra, 0.55]),
            price=np.append(base * _JUST_ABOVE, cost.price * _AROUND),
            base=base,
            fine_above=self.start.fine_above,
            note=_TOO_COARSE if self.choice.too_coarse else None,
        )
