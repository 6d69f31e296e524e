"""The starting point of the search for drawn fibres: bins for each side, and a first price.

Nothing here is trusted. The section "The search" of docs/proofs/interactions.md describes it.

A *side* is a feature whose bins have scores, which make the price λ of rarity vary with x. Its
*pieces* are the intervals into which a fibre along it is best cut. The *target* is the rarity that
the sides' cuts should add up to at a price. The *ramp* is the least price of further rarity for a
cell that is already rare, and for a budget its `rate` is the price of one leaf.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from rdbounds._core import Array
from rdbounds.floors.interactions import fibres
from rdbounds.floors.interactions.drawn_fibres import scoring_of
from rdbounds.floors.interactions.fibres import Side
from rdbounds.floors.prices import cut_costs, local
from rdbounds.floors.prices.local_search import ramp_for
from rdbounds.risk import Budget, Honest

#: One unit of score multiplies the price by exp(STEP).
STEP = 1 / 16
#: The points that the search draws at a time.
POINTS = 128
_SEED = 100
#: The edges, in probability, of the fine bins on which f is first looked at. They crowd the tails.
_SURVEY_EDGES = np.concatenate([[0], ndtr(2 * np.sinh(np.linspace(-1.8, 1.8, 511))), [1]])
#: The logarithms of the prices that are tabulated, relative to Var f + σ².
_LOG_PRICES = np.linspace(-45, 3, 481)
#: The place in that table of the first price, if the fibres never pay for the rarity wanted.
_FALLBACK_PRICE = -150
#: About this many rarities are tried for a leaf.
_RARITIES = 300


class BinCounts(NamedTuple):
    """A side gets `per_piece` bins for each piece of its fibres, within these limits."""

    per_piece: int
    fewest: int
    most: int


class Target(NamedTuple):
    """The rarity that the sides together should pay for, and the h of a leaf with that rarity."""

    rarity: Array
    h: Array


class Plan(NamedTuple):
    """What stays fixed during the search."""

    question: Honest | Budget
    #: For each side, how many bins each fine bin deserves, in any unit. Levels have None.
    densities: list[Array | None]
    #: For each side, about how many pieces its fibres are cut into.
    pieces: Array
    #: The rarity that the features without scores pay for, at each of these logarithms of a price.
    log_prices: Array
    unscored_rarity: Array
    #: The scoring with all scores 0, which holds an honest leaf's cost at each rarity.
    scoring: local.Scoring

    def target(self, log_price: Array, rate: Array | float, variance: Array | float) -> Target:
        """The target at each price, for this `rate` of the ramp and this `variance` in a leaf."""
        unscored = np.interp(log_price, self.log_prices, self.unscored_rarity)
        if isinstance(self.question, Budget):
            # A leaf is worth cutting until its mass is rate/λ.
            rarity = np.maximum(log_price - np.log(rate), 0)
            return Target(rarity - unscored, np.zeros(len(log_price)))
        # An honest leaf takes the rarity t with the least h·(σ² + V) − λt.
        rarities, h, cost = self.scoring.leaf_costs.about(_RARITIES)
        net_cost = cost + np.multiply.outer(variance, h) - np.exp(log_price)[:, None] * rarities
        best = net_cost.argmin(axis=1)
        return Target(rarities[best] - unscored, h[best])

    def rebinned(self, sides: list[Side], counts: BinCounts) -> list[Side]:
        """The sides on new bins, which are narrow where f moves fast. Levels stay as they are."""
        rebinned = list(sides)
        for k, density in enumerate(self.densities):
            if density is not None:
                count = int(np.clip(counts.per_piece * self.pieces[k], counts.fewest, counts.most))
                rebinned[k] = _on_new_bins(sides[k], density, count)
        return rebinned


class Start(NamedTuple):
    """The plan, the first prices, and the sides on the fine bins with all scores 0."""

    plan: Plan
    prices: local.Certificate
    sides: list[Side]


class _Survey(NamedTuple):
    """What a first look at the fibres says of one side."""

    #: The side, with a quarter of f's mean course along it as the offset.
    side: Side
    density: Array | None
    #: The variance of the straight component that would be as costly to cut finely.
    variance: float


def start(question: Honest | Budget, features: list[int]) -> Start:
    """The start of a search in which these features have scores."""
    blank_sides = [_blank_side(question, j) for j in features]
    surveys = _surveys(question, blank_sides)
    size = max(question.model.variance + question.noise, 1e-250)
    log_prices = math.log(size) + _LOG_PRICES
    prices = np.exp(log_prices)
    scoring = scoring_of(question, blank_sides, 0.03 * size)
    # The slope of J in the price is the mean rarity of the partitions that attain it.
    unscored_cost = cut_costs.prices(scoring.rest, prices, question.least_mass).partition
    unscored_rarity = np.gradient(unscored_cost, log_prices) / prices
    densities = [survey.density for survey in surveys]
    plan = Plan(question, densities, np.ones(len(features)), log_prices, unscored_rarity, scoring)

    price, pieces = _first_price(plan, surveys)
    ramp = ramp_for(question, price)
    return Start(
        plan._replace(pieces=pieces),
        local.Certificate(
            price, STEP, weight=0.0, weight_step=0.0, rate=ramp.rate, bend=ramp.bend, classes=()
        ),
        [survey.side for survey in surveys],
    )


def _first_price(plan: Plan, surveys: list[_Survey]) -> tuple[float, Array]:
    """The price at which straight fibres would pay for just the target, and their pieces there."""
    prices = np.exp(plan.log_prices)
    variances = np.array([survey.variance for survey in surveys])
    # A uniform line of variance v is best cut into √(2v/λ) pieces. There is a column per price.
    most_pieces = [[len(survey.side.mass)] for survey in surveys]
    pieces = np.sqrt(2 * np.outer(variances, 1 / prices)).clip(1, most_pieces)
    rates = prices * ramp_for(plan.question, 1.0).rate
    leaf_variance = variances @ pieces**-2
    target = plan.target(plan.log_prices, rates, leaf_variance)
    too_cheap = np.log(pieces).sum(axis=0) > target.rarity + 1e-9
    first = np.argmin(too_cheap) if too_cheap.any() else _FALLBACK_PRICE
    return prices[first], pieces[:, first]


def _blank_side(question: Honest | Budget, j: int) -> Side:
    """Feature j on its levels or on the fine bins, with no scores and no offset."""
    levels = fibres.levels_of(question.model, j)
    if levels:
        mass = levels.parts.mass
    elif fibres.share(question.model, j):
        mass = np.diff(_SURVEY_EDGES)
    else:
        # A feature with too many unordered levels is charged nothing, so one bin is enough.
        mass = np.ones(1)
    return Side(j, mass, scores=np.zeros(len(mass)), offset=np.zeros(len(mass)), clip=0.0)


def _surveys(question: Honest | Budget, sides: list[Side]) -> list[_Survey]:
    """Look at f in the middle of each bin, on a sample of each side's fibres."""
    uniforms = np.vstack([fibres.spread_evenly(len(sides), POINTS, _SEED), np.full(POINTS, 0.5)])
    drawn = fibres.drawn(question.model, sides, 0, uniforms)
    surveys = []
    for side, values in zip(sides, drawn.values, strict=True):
        centred = values - side.mass @ values
        variance = side.mass @ (centred**2).mean(axis=1)
        density = None
        on_fine_bins = len(side.mass) == len(_SURVEY_EDGES) - 1
        if on_fine_bins:
            # The best cuts have a density of the cube root of the mass times the squared slope.
            density = np.cbrt(side.mass * (np.gradient(values, axis=0) ** 2).mean(axis=1))
            variance = min(density.sum() ** 3 / 12, 30 * variance)
        surveys.append(_Survey(side._replace(offset=centred.mean(axis=1) / 4), density, variance))
    return surveys


def _on_new_bins(side: Side, density: Array, count: int) -> Side:
    """The side on `count` bins, of which a third follow the mass and two thirds the `density`."""
    effort = np.diff(_SURVEY_EDGES) + 2 * density / (density.sum() or 1)
    progress = np.cumsum(np.append(0, effort))
    edges = np.interp(np.linspace(0, progress[-1], count + 1), progress, _SURVEY_EDGES)
    mass = np.diff(np.unique(edges))
    new_middles = np.cumsum(mass) - mass / 2
    old_middles = np.cumsum(side.mass) - side.mass / 2
    return side._replace(
        mass=mass,
        scores=np.interp(new_middles, old_middles, side.scores),
        offset=np.interp(new_middles, old_middles, side.offset),
    )
