"""J and G, summed over the features that have no scores.

See "The interval bound" in docs/proofs/floors.md. J(λ) is the least E[v + λt] of a partition of a
feature, and G(λ) is the least v + λt of one interval. Each is found once for a shape, at variance 1
and on a grid of prices. Both are concave in λ and never fall, so a chord between grid points errs
low, as do 0 before the grid and the last value after it.
"""

from collections import Counter, defaultdict

import numpy as np
from flint import arb

from .balls import ONE, ZERO, below, need
from .bins import binned
from .fibres import Cheapest, Terms, cheapest
from .floats import CAP, DOWN, Array, lows
from .model import Feature
from .question import Question
from .shapes import Finite, Shape
from .work import spend

#: G is found at these multiples of the proof's price.
TRIAL_MULTIPLES = np.exp(np.arange(-384, 385) / 32)
#: A shape's grid has about this many prices times squared bins, but at least `_FEWEST_PRICES`.
_GRID_BUDGET = 2_000_000
_FEWEST_PRICES = 150


def unscored_costs(
    question: Question,
    features: Counter[Feature],
    cuts: dict[Shape, list[float]],
    base_price: float,
    prices: Array,
) -> Cheapest:
    """J at each of `prices`, and G at each trial multiple of `base_price`, for these features."""
    spend(len(features) * (25 + (len(prices) + len(TRIAL_MULTIPLES)) / 80))
    families: dict[Shape, list[tuple[float, int]]] = defaultdict(list)
    for feature, count in features.items():
        if feature.whole.variance > 0:
            families[feature.shape].append((below(feature.whole.variance), count))

    trial_prices = base_price * TRIAL_MULTIPLES
    partition = np.zeros(len(prices))
    single = np.zeros(len(trial_prices))
    for shape, members in question.track(families.items(), "The features"):
        variances = np.array([variance for variance, _ in members])
        grid = _price_grid(base_price / variances, len(cuts[shape]))
        curves = _at_unit_variance(question, shape, cuts[shape], grid)
        # A feature of variance u has J(λ) = u·J₁(λ/u), where J₁ is for variance 1, and so for G.
        for variance, count in members:
            scale = count * variance
            partition += scale * np.interp(prices / variance, grid, curves.partition, left=0)
            single += scale * np.interp(trial_prices / variance, grid, curves.single, left=0)
    return Cheapest(partition * DOWN, single * DOWN)


def _price_grid(relative_prices: Array, cut_count: int) -> Array:
    """The prices at which a shape's J and G are found, at variance 1. Any grid is valid.

    `relative_prices` has λ₀/v for each of the shape's features, where v is its variance. These are
    the centres under "The grids" in docs/reference/certificate.md. The grid is geometric, from the
    least trial multiple of the lowest centre to the greatest of the highest. The centres themselves
    are added, as many of the lowest as the grid has prices.
    """
    centres = np.sort(relative_prices).clip(1 / CAP, CAP / 1e6)
    affordable = max(_GRID_BUDGET // (cut_count + 9) ** 2, _FEWEST_PRICES)
    count = min(len(TRIAL_MULTIPLES) * len(centres), affordable)
    spend(200 + count / 5)
    spaced = np.geomspace(centres[0] * TRIAL_MULTIPLES[0], centres[-1] * TRIAL_MULTIPLES[-1], count)
    return np.union1d(spaced, centres[:count])


def _at_unit_variance(question: Question, shape: Shape, cuts: list[float], grid: Array) -> Cheapest:
    """J and G of a shape that is scaled to variance 1, at each price of the grid."""
    if question.uncuttable(shape):
        return Cheapest(np.ones(len(grid)), np.ones(len(grid)))
    if shape.rise is not None:
        spend(22 * len(grid))
        partition, single = zip(
            *(_uniform_line(arb(price)) for price in grid.tolist()), strict=True
        )
        return Cheapest(lows(partition), lows(single))
    if shape.ordered:
        return cheapest(binned(shape, cuts), question.least_mass, Terms(grid))
    # The best sets of unordered levels are runs of their effects, if no set is barred as too rare.
    assert isinstance(shape, Finite)
    need(shape.effects == sorted(shape.effects), "unordered levels must be sorted by effect")
    return cheapest(binned(shape, cuts), ZERO, Terms(grid))


def _uniform_line(price: arb) -> tuple[arb, arb]:
    """J and G of a uniform line: the least 1/k² + λ·log k over whole k ≥ 1, and over real k ≥ 1."""

    def cost(pieces: arb) -> arb:
        return 1 / (pieces * pieces) + price * pieces.log()

    best = (2 / price).sqrt().max(ONE)
    return cost(best.floor().max(ONE)).min(cost(best.ceil())), cost(best)
