"""Fibres through points of a model with interactions, and the values of f along them.

A fibre of feature j holds every other feature fixed. The section "Features in bins" of
docs/proofs/interactions.md describes how f is seen along one, and "What rests on draws" how the
points are drawn.

A *side* is a feature whose bins have *scores*, which are numbers that make the price λ of rarity
vary with x. Every feature in a *term*, which is an interaction, is a side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.lattice import MAX_LEVELS, MAX_UNORDERED
from rdbounds.features import Discrete
from rdbounds.models import FullModel

#: Each level is drawn with about this chance at least, so that a rare one is met.
_LEAST_CHANCE = 1 / 64
#: Where a feature has many levels, their least chances add up to no more than this.
_RESERVED_CHANCE = 0.25
#: Quantiles stay this far from 0 and 1, where an unbounded law has none.
_TAIL = 2.0**-52


class Side(NamedTuple):
    """A feature that has scores, parted into consecutive bins."""

    feature: int
    #: The probability of each bin.
    mass: Array
    #: Each bin's score, which the check rounds to a whole number.
    scores: Array
    #: The value on each bin of the function a_j of the proof.
    offset: Array
    #: The cap B_j on the variance that the weight η applies to.
    clip: float


class Fibres(NamedTuple):
    """Some points, and for each side the fibre along it through each point.

    Unless stated, an array has a row for each side and a column for each point.
    """

    #: The bin that holds the point.
    bins: Array
    #: The weight that makes a mean over the fibres a mean under the model's own law.
    weights: Array
    #: For each side, the factor that each of its bins contributes to the price λ.
    own_factors: list[Array]
    #: The product of the other sides' factors, which is constant along the fibre.
    other_factors: Array
    #: The product of all the factors at each point, which is λ/λ₀.
    price_factor: Array
    #: For each side, f by bin and fibre, without the terms that are constant along the fibre.
    values: list[Array]


def levels_of(model: FullModel, j: int) -> Discrete | None:
    """Feature j if it has few enough levels for each to be a bin, and otherwise None."""
    feature = model.feature(j)
    if not isinstance(feature, Discrete):
        return None
    most_levels = MAX_LEVELS if feature.ordered else MAX_UNORDERED
    return feature if len(feature.x) <= most_levels else None


def share(model: FullModel, j: int) -> float:
    """The share w_j: one over the number of features in the largest term that holds feature j.

    A feature with too many unordered levels has a share of 0 and is not counted in any term. That
    treats a tree as if it were told the feature's level at no cost.
    """

    def is_counted(i: int) -> bool:
        return bool(model.feature(i).ordered or levels_of(model, i))

    if not is_counted(j):
        return 0.0
    sizes = [sum(map(is_counted, term.features)) for term in model.terms if j in term.features]
    return 1 / max(sizes, default=1)


def spread_evenly(rows: int, count: int, seed: int) -> Array:
    """A scrambled Sobol sample of `count` points in the unit cube of `rows` dimensions.

    Each point is a column.
    """
    from scipy.stats import qmc

    return qmc.Sobol(rows, bits=52, seed=seed).random(count).T


def drawn(model: FullModel, sides: Sequence[Side], step: float, uniforms: Array) -> Fibres:
    """The fibres through random points, which are drawn more often where the price is high.

    `uniforms` has a column for each point. It has a row for each side, which places the point, and
    a last row that says where in each bin f is seen. One unit of score multiplies the price by
    exp(`step`).
    """
    own_factors = [np.exp(step * side.scores) for side in sides]
    bins = np.empty(uniforms[:-1].shape, dtype=int)
    ratios = np.empty(bins.shape)
    points = {}
    for k, side in enumerate(sides):
        chances = _drawing_chances(model, side, own_factors[k])
        below_edges = np.cumsum(np.append(0, chances))
        # The whole part of a position is a bin, and its fraction is the place within that bin.
        position = np.interp(uniforms[k], below_edges, range(len(below_edges)))
        bins[k] = np.minimum(position.astype(int), len(side.mass) - 1)
        # This is the bin's chance under the model, over the chance with which it was drawn.
        ratios[k] = side.mass[bins[k]] / chances[bins[k]]
        points[side.feature] = _value_in_bin(model, side, bins[k], position - bins[k])
    # A fibre does not depend on where the point lies along it, so that ratio is left out.
    weights = ratios.prod(axis=0) / ratios
    values = [_values_along(model, side, points, uniforms[-1]) for side in sides]
    return _with_prices(bins, weights, own_factors, values)


def listed(model: FullModel, sides: Sequence[Side], step: float) -> Fibres:
    """The fibres through every combination of the sides' levels, weighted by its probability.

    One unit of score multiplies the price by exp(`step`).
    """
    bins = np.indices([len(side.mass) for side in sides]).reshape(len(sides), -1)
    count = bins.shape[1]
    at_start = np.zeros(count)
    chance = np.ones(count)
    points = {}
    for side, own_bins in zip(sides, bins, strict=True):
        chance *= side.mass[own_bins]
        points[side.feature] = _value_in_bin(model, side, own_bins, at_start)
    weights = np.tile(chance * count, (len(sides), 1))
    own_factors = [np.exp(step * side.scores) for side in sides]
    values = [_values_along(model, side, points, at_start) for side in sides]
    return _with_prices(bins, weights, own_factors, values)


def _with_prices(
    bins: Array, weights: Array, own_factors: list[Array], values: list[Array]
) -> Fibres:
    """The `Fibres` that have these fields, with the price's factors at each point worked out."""
    factors = np.array([own[own_bins] for own, own_bins in zip(own_factors, bins, strict=True)])
    price_factor = factors.prod(axis=0)
    return Fibres(bins, weights, own_factors, price_factor / factors, price_factor, values)


def _drawing_chances(model: FullModel, side: Side, own_factors: Array) -> Array:
    """The chance that a drawn point lies in each bin: about its mass times its price."""
    chances = side.mass * own_factors / (side.mass @ own_factors)
    if levels_of(model, side.feature):
        chances = np.maximum(chances, min(_LEAST_CHANCE, _RESERVED_CHANCE / len(chances)))
    return chances / chances.sum()


def _value_in_bin(model: FullModel, side: Side, bins: Array, within: Array) -> Array:
    """The feature's value in each of these bins, with the share `within` of the bin below it."""
    levels = levels_of(model, side.feature)
    if levels:
        return levels.x[bins]
    below = (np.cumsum(side.mass) - side.mass)[bins] + within * side.mass[bins]
    return model.feature(side.feature).quantile(below.clip(_TAIL, 1 - _TAIL))


def _values_along(model: FullModel, side: Side, points: dict[int, Array], within: Array) -> Array:
    """The terms of f that depend on the side, at one place in each bin of each fibre."""
    every_bin = np.arange(len(side.mass))[:, None]
    x = _value_in_bin(model, side, every_bin, within)
    values = model.feature(side.feature).evaluate(x) + np.zeros(len(within))
    for term in model.terms:
        if side.feature in term.features:
            values = values + term.evaluate(points | {side.feature: x})
    return values
