"""The cheapest way to cut each fibre of one feature, where features interact.

An interval I of a fibre costs P(I)·[u + η·min(u, B) + Q(t, λ_I)], with u = v(F) − ρ·v(a). The
sections "The floor" and "Features in bins" of docs/proofs/interactions.md define these.

In short, a *side* is a feature with scores, a is its *offset*, w is its *share* of the
interactions, and B is its `clip`. The argument `weight` is always η. An interval may end inside a
bin, so it is known by its *pair* of end bins. The pair's *outer run* holds both of them and all the
bins between, and its *corners* are the runs that hold each end bin wholly or not at all. A corner
is given by its `first` edge and its `stop` edge.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, SUM, Array, down, up
from rdbounds.cells.runs import Runs, runs_of
from rdbounds.features import Bins
from rdbounds.floors.interactions.fibres import Fibres, Side, levels_of, share
from rdbounds.floors.prices import local
from rdbounds.floors.prices.fibres import Ramp, cheapest, over_runs, rarity_charge
from rdbounds.laws import Moments
from rdbounds.risk import Question

#: Given a bin, the charge for a corner of each pair of end bins that closes there.
_Charge = Callable[[int], Callable[[slice, int], Array]]


class Bundle(NamedTuple):
    """All the fibres along one side."""

    side: Side
    #: F = √w·(f + ρ·a), by bin and fibre.
    values: Array
    #: ρ = (1 − w)/w, the multiple of the offset's variance that is taken off.
    offset_weight: float
    #: The factors of the price that come from the side's own bins, and from each fibre.
    own_factors: Array
    other_factors: Array


class Paths(NamedTuple):
    """The cheapest partition of each fibre into runs of bins."""

    cost: Array
    #: By edge and fibre, where the last run of the cheapest path to that edge starts.
    start: Array
    runs: Runs


def bundle_of(question: Question, side: Side, fibres: Fibres, k: int) -> Bundle:
    """The fibres along `side`, which is the k-th side of `fibres`."""
    offset_weight = _offset_weight(question, side)
    root_of_share = math.sqrt(share(question.model, side.feature))
    values = root_of_share * (fibres.values[k] + offset_weight * side.offset[:, None])
    return Bundle(side, values, offset_weight, fibres.own_factors[k], fibres.other_factors[k])


def offset_runs(side: Side, *, divisible: bool = False) -> Runs:
    """The mass of each run of the side's bins, and the variance of the offset a on it."""
    zeros = np.zeros(len(side.mass))
    moments = Moments(side.mass, side.offset, zeros)
    return runs_of(Bins(zeros[1:], moments, zeros, zeros, zeros, divisible))


def least_costs(question: Question, bundle: Bundle, prices: local.Certificate) -> Array:
    """An estimate of the least cost of cutting each fibre, which is never too high on average.

    The average is over the random place in each bin at which f is seen. On levels it is exact.
    """
    j = bundle.side.feature
    if not question.model.feature(j).ordered:
        return _cheapest_groupings(question, bundle, prices)
    divisible = not levels_of(question.model, j)
    return cheapest_paths(question, bundle, prices, divisible=divisible).cost


def largest_deficit(question: Question, side: Side, weight: float) -> float:
    """How far below 0 a fibre's cost can be, whatever f does on it: (1 + η)·ρ·Var a."""
    variance = side.mass @ (side.offset - side.mass @ side.offset) ** 2
    return float(up((1 + weight) * _offset_weight(question, side) * variance))


def deficits(question: Question, side: Side, values: Array, weight: float) -> Array:
    """How far below 0 the cost can be on the fibres where f has these values.

    This is the least of the three bounds under "What rests on draws". It is far below the largest
    deficit where the offset follows f, and it needs no shortest path.
    """
    own_share = share(question.model, side.feature)
    residual = values - side.offset[:, None]
    bound = (1 - own_share) * (side.mass @ (residual - side.mass @ residual) ** 2)
    if question.model.feature(side.feature).ordered:
        # u is the covariance of F − √ρ·a with F + √ρ·a, so only opposite moves make it negative.
        offset_weight = _offset_weight(question, side)
        shifted = math.sqrt(own_share) * (values + offset_weight * side.offset[:, None])
        apart = math.sqrt(offset_weight) * side.offset[:, None]
        lower_rises, lower_falls = _rises_and_falls(shifted - apart)
        upper_rises, upper_falls = _rises_and_falls(shifted + apart)
        opposed = _covariance(side.mass, lower_rises, upper_falls)
        opposed += _covariance(side.mass, lower_falls, upper_rises)
        bound = np.minimum(bound, np.maximum(opposed, 0))
    return np.minimum(up((1 + weight) * bound), largest_deficit(question, side, weight))


def _covariance(mass: Array, first: Array, second: Array) -> Array:
    """The covariance of two functions along each fibre."""
    return mass @ ((first - mass @ first) * second)


def _rises_and_falls(values: Array) -> tuple[Array, Array]:
    """The totals of the rises and of the falls along each fibre, up to each bin."""
    steps = np.diff(values, axis=0, prepend=values[:1])
    rises = np.cumsum(np.maximum(steps, 0), axis=0)
    return rises, rises - (values - values[0])


def deficit_of_bins(question: Question, side: Side, weight: float) -> float:
    """The most that `least_costs` adds to a deficit by allowing for cuts inside bins.

    It measures the offset's error on a corner about the mean on the outer run, not about the
    corner's own mean. This is the most that the difference adds up to along any path.
    """
    offset_weight = up(_offset_weight(question, side))
    if not offset_weight or levels_of(question.model, side.feature):
        return 0.0
    runs = offset_runs(side, divisible=True)
    mean_offset = _mean_offsets(side, runs)

    def corner(last: int, first: slice, stop: int) -> Array:
        """The difference on one corner of each pair, negated so that a shortest path serves."""
        shift = mean_offset[first, stop] - mean_offset[: last + 1, last + 1]
        return -(runs.mass[first, stop] * shift**2)[:, None]

    cost, _ = cheapest(runs, question.least_mass, lambda last: partial(corner, last), _no_charge)
    return -float(cost[-1, 0]) * (1 + weight) * offset_weight


def cheapest_paths(
    question: Question, bundle: Bundle, prices: local.Certificate, *, divisible: bool
) -> Paths:
    """The shortest path along each fibre. If bins are `divisible`, it allows for cuts in them."""
    runs = offset_runs(bundle.side, divisible=divisible)
    for_variance = _variance_charge(bundle, runs, prices.weight)
    ramp = Ramp(prices.rate, prices.bend)
    fibre_prices = prices.price * bundle.other_factors
    for_rarity = rarity_charge(runs, ramp, bundle.own_factors, fibre_prices, jointly=True)
    cost, start = cheapest(runs, question.least_mass, for_variance, for_rarity)
    return Paths(cost[-1], start, runs)


def _offset_weight(question: Question, side: Side) -> float:
    """ρ = (1 − w)/w. A side with no share has no offset either."""
    own_share = share(question.model, side.feature)
    return (1 - own_share) / own_share if own_share else 0.0


def _mean_offsets(side: Side, runs: Runs) -> Array:
    """The mean of the side's offset on each run of bins."""
    return over_runs(runs, side.offset) / np.where(runs.mass > 0, runs.mass, 1)


def _no_charge(last: int) -> Callable[[slice, int], Array]:
    """A charge of 0 for every corner."""
    return lambda first, stop: np.zeros(1)


def _variance_charge(bundle: Bundle, runs: Runs, weight: float) -> _Charge:
    """The charge E + η·min(E, q·B) for the corners of each pair of end bins. `weight` is η."""
    side = bundle.side
    mean_offset = _mean_offsets(side, runs)
    # Measuring F from its first value keeps the digits of the differences along a fibre.
    values = bundle.values - bundle.values[0]

    @lru_cache(maxsize=3)
    def moments(stop: int) -> tuple[Array, Array]:
        """The mean and the squared error of F on the runs that stop here, by start and fibre.

        They follow from those at the edge before, by Welford's update. The last two rows are the
        empty runs, which start at this edge or after it.
        """
        means, errors = np.zeros((2, stop + 2, values.shape[1]))
        if stop:
            old_means, old_errors = moments(stop - 1)
            new_share = side.mass[stop - 1] / runs.mass[:stop, stop, None]
            gap = values[stop - 1] - old_means[:stop]
            means[:stop] = old_means[:stop] + new_share * gap
            old_mass = runs.mass[:stop, stop - 1, None]
            errors[:stop] = old_errors[:stop] + new_share * old_mass * gap**2
        return means, errors

    def corner(last: int, first: slice, stop: int) -> Array:
        """The charge for one corner of each pair whose last bin is `last`, by pair and fibre."""
        # The offset's error is taken about its mean on the pair's outer run.
        shift = mean_offset[first, stop] - mean_offset[: last + 1, last + 1]
        offset_error = (runs.variance[first, stop] + shift**2)[:, None]
        mass = runs.mass[first, stop, None]
        _, errors = moments(stop)
        error = (1 - SUM) * errors[first] - up(bundle.offset_weight) * mass * offset_error
        if weight:
            error += weight * np.minimum(error, mass * side.clip)
        return error

    return lambda last: partial(corner, last)


def _cheapest_groupings(question: Question, bundle: Bundle, prices: local.Certificate) -> Array:
    """Each fibre's least cost over all groupings of unordered levels.

    A set of levels is numbered by the binary digits that say which levels it holds.
    """
    levels, fibres = bundle.values.shape
    as_one_group = np.zeros((2**levels, fibres))
    best = np.zeros((2**levels, fibres))
    for subset in range(1, 2**levels):
        is_member = subset >> np.arange(levels) & 1
        as_one_group[subset] = _group_cost(question, bundle, prices, is_member)
        # A grouping is the group that holds the subset's last level, and a grouping of the rest.
        groups = np.arange(1, subset + 1)
        within_subset = (groups & ~subset) == 0
        holds_last_level = groups > (subset ^ groups)
        groups = groups[within_subset & holds_last_level]
        best[subset] = (as_one_group[groups] + best[subset ^ groups]).min(axis=0)
    return best[-1]


def _group_cost(
    question: Question, bundle: Bundle, prices: local.Certificate, is_member: Array
) -> Array:
    """What one group of levels costs on each fibre. It is infinite if the group is too rare."""
    chances = bundle.side.mass * is_member
    mass = min(chances.sum(), 1)
    if up(mass, margin=QUADRATURE) < question.least_mass:
        return np.full(bundle.values.shape[1], np.inf)

    def squared_error(values: Array) -> Array:
        return chances @ (values - chances @ values / mass) ** 2

    error = down(squared_error(bundle.values))
    error -= bundle.offset_weight * up(squared_error(bundle.side.offset))
    mean_price = chances @ bundle.own_factors / mass * prices.price * bundle.other_factors
    for_rarity = mass * Ramp(prices.rate, prices.bend).cost(-np.log(mass), mean_price)
    return error + prices.weight * np.minimum(error, mass * bundle.side.clip) + for_rarity
