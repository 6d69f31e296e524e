"""The cheapest way to cut one feature along a fibre, when the price of rarity varies along it.

A fibre of a feature fixes all the other coordinates. An interval on it may end inside a bin, so it
is described by its pair of end bins. The pair's corners are the runs of whole bins that have each
end bin wholly in or wholly out. Every charge here is concave in the mass that the interval takes
from each end bin, so a shortest path over corners is a lower bound for all intervals. See "Cuts
inside bins" in docs/proofs/local-price.md.

The `table` describes every run of the bins, with its entry [s, e] for the bins from s to e − 1. Its
bins are `divisible` if a tree may cut inside them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, up
from rdbounds.cells.runs import Paths, Runs, shortest

#: What some pairs of end bins charge for one corner each. It takes the corners' first edges and
#: their common last edge, and gives a row for each pair and a column for each fibre.
CornerCharge = Callable[[slice, int], Array]
#: Given a bin, the charge of all the pairs whose last bin it is, in the order of their first bins.
Charge = Callable[[int], CornerCharge]


class Ramp(NamedTuple):
    """p(s) = rate·exp(min(s, bend)), the least price of further rarity for a cell of rarity s."""

    rate: float
    bend: float

    def slope(self, rarity: Array) -> Array:
        """p(t)."""
        return self.rate * np.exp(np.minimum(rarity, self.bend))

    def total(self, rarity: Array) -> Array:
        """P(t), the integral of p from 0 to t."""
        return self.slope(rarity) * (1 + np.maximum(rarity - self.bend, 0)) - self.rate

    def turn(self, price: Array, rarity: Array) -> Array:
        """The turn τ, which is the rarity at which p reaches the price, kept between 0 and t."""
        reaches_at = np.maximum(np.log(price) - np.log(self.rate), 0)
        return np.where(reaches_at > self.bend, rarity, np.minimum(reaches_at, rarity))

    def cost(self, rarity: Array, price: Array) -> Array:
        """Q(t, λ), the integral from 0 to t of the larger of λ and p."""
        turn = self.turn(price, rarity)
        return price * turn + (self.total(rarity) - self.total(turn))


def over_runs(table: Runs, values: Array) -> Array:
    """The integral over each run of a function that takes these values on the bins."""
    terms = np.append(0, table.bins.moments.mass * values)
    return np.cumsum(np.triu(np.broadcast_to(terms, table.mass.shape), 1), axis=1)


def _least_mean(table: Runs, values: Array) -> Array:
    """For each pair of end bins, the least mean on its corners of a function with these values."""
    mean = np.full(table.mass.shape, np.inf)
    np.divide(over_runs(table, values), table.mass, out=mean, where=table.mass > 0)
    if table.bins.divisible:
        corners = [mean[:-1, 1:], mean[1:, 1:], mean[:-1, :-1], mean[1:, :-1]]
        mean[:-1, 1:] = np.minimum.reduce(corners)
    return mean


def _of_pairs(by_run: Array, last: int) -> Array:
    """A column with a value for each pair that closes at bin `last`, with both end bins in."""
    return by_run[: last + 1, last + 1, None]


def rarity_charge(
    table: Runs, ramp: Ramp, own: Array, others: Array, *, jointly: bool = False
) -> Charge:
    """The charge D of the proof, which is at most an interval's mass times Q(t, λ).

    The price λ is `own` on each bin times `others` on each fibre. The charge is concave in the mass
    of each end bin. With `jointly` it is a little lower, and concave in both masses at once.
    """
    own_integral = over_runs(table, own)
    least_own = _least_mean(table, own)
    divisible = table.bins.divisible

    def pairs(last: int) -> CornerCharge:
        """Fix each pair's turn from its outer mass and its mean price."""
        outer_mass = _of_pairs(table.mass, last)
        rarity = _of_pairs(table.rarity, last)
        turn = ramp.turn(_of_pairs(own_integral, last) / outer_mass * others, rarity)
        per_own = others * turn
        per_mass = ramp.total(rarity) - ramp.total(turn)
        if divisible:
            # Rarity beyond the pair's own costs λ until the turn is reached, and p after that.
            further_per_own = np.where(turn == rarity, others, 0.0)
            further_per_mass = np.where(turn < rarity, ramp.slope(rarity), 0.0)

        def corner(first: slice, stop: int) -> Array:
            """D for one corner of each pair. `further` is the proof's missing share ε."""
            mass = table.mass[first, stop, None]
            integral = own_integral[first, stop, None]
            charge = integral * per_own + mass * per_mass
            if divisible:
                further = 1 - mass / outer_mass
                if jointly:
                    integral = mass * _of_pairs(least_own, last)
                charge += further * integral * further_per_own + further * mass * further_per_mass
            return charge

        return corner

    return pairs


def variance_charge(table: Runs, h: Array, clip: float, own: Array, others: Array) -> Charge:
    """A charge that is at most an interval's mass times (1 + h̃)·v + (η − h̃)₊·min(v, clip).

    `h` holds h̃ for each run. The weight η is `own` on each bin times `others` on each fibre.
    """
    error = table.mass * table.safe_variance
    clipped_error = np.minimum(error, table.mass * clip)
    least_own = _least_mean(table, own)

    def pairs(last: int) -> CornerCharge:
        """Fix each pair's h̃ from its outer mass, and its least mean of η."""
        least_h = _of_pairs(h, last)
        extra = np.maximum(_of_pairs(least_own, last) * others - least_h, 0)

        def corner(first: slice, stop: int) -> Array:
            run = (first, stop, None)
            return (1 + least_h) * error[run] + extra * clipped_error[run]

        return corner

    return pairs


def cheapest(table: Runs, least_mass: float, variance: Charge, rarity: Charge) -> Paths:
    """The shortest path on each fibre, where a run costs the least that any pair charges for it.

    A pair is skipped if it has less than `least_mass` with both of its end bins in.
    """
    size = len(table.bins)
    divisible = table.bins.divisible
    barred = np.where(up(table.mass, margin=QUADRATURE) >= least_mass, 0, np.inf)

    def closing_at(last: int) -> Callable[[int], Array]:
        """What the pairs that close at bin `last` charge for the runs that stop at a given edge."""
        for_variance = variance(last)
        for_rarity = rarity(last)

        def corners(first: slice, stop: int) -> Array:
            return for_variance(first, stop) + for_rarity(first, stop) + _of_pairs(barred, last)

        def stopping_at(stop: int) -> Array:
            """By first edge, the least charge for each run, with a pair's first bin in or out."""
            column = corners(slice(0, last + 1), stop)
            if divisible:
                without_first_bin = corners(slice(1, last + 2), stop)
                column[1:] = np.minimum(column[1:], without_first_bin[:-1])
            return column[:stop]

        return stopping_at

    def columns() -> Iterator[Array]:
        """For each edge in turn, the charges of all the runs that stop at it."""
        pairs = closing_at(0)
        for stop in range(1, size + 1):
            column = pairs(stop)
            if stop < size:
                pairs = closing_at(stop)
                if divisible:
                    # These pairs reach the same runs by leaving out their last bin.
                    column = np.minimum(column, pairs(stop))
            yield column

    return shortest(size, columns())
