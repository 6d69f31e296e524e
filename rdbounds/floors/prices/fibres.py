"""The cheapest way to cut one feature along a line, when the price of depth varies along it.

docs/proofs/local-price.md has the notation and the proof.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, up
from rdbounds.cells.runs import Runs, shortest

#: Given the pairs of end bins that close at one bin, what they charge for a corner, by its first and last edges.
#: Each array has a row for each pair, and a column for each line.
Charge = Callable[[int], Callable[[slice, int], Array]]


class Ramp(NamedTuple):
    """p(s) = rate·exp(min(s, bend)), the least that depth costs at a depth of s."""

    rate: float
    bend: float

    def slope(self, t: Array) -> Array:
        return self.rate * np.exp(np.minimum(t, self.bend))

    def total(self, t: Array) -> Array:
        return self.slope(t) * (1 + np.maximum(t - self.bend, 0)) - self.rate

    def turn(self, price: Array, t: Array) -> Array:
        """The depth τ ≤ t down to which the price is above p."""
        meets = np.maximum(np.log(price) - np.log(self.rate), 0)
        return np.where(meets > self.bend, t, np.minimum(meets, t))

    def cost(self, t: Array, price: Array) -> Array:
        """Q(t, λ)."""
        turn = self.turn(price, t)
        return price * turn + (self.total(t) - self.total(turn))


def over_runs(table: Runs, values: Array) -> Array:
    """The integral over each run of a positive function that is constant on bins."""
    terms = np.append(0, table.bins.moments.mass * values)
    return np.cumsum(np.triu(np.broadcast_to(terms, table.mass.shape), 1), axis=1)


def _least_mean(table: Runs, values: Array) -> Array:
    """For each pair of end bins, the least mean of such a function on its corners."""
    mean = np.divide(
        over_runs(table, values),
        table.mass,
        out=np.full(table.mass.shape, np.inf),
        where=table.mass > 0,
    )
    if table.bins.divisible:
        mean[:-1, 1:] = np.minimum.reduce(
            [mean[:-1, 1:], mean[1:, 1:], mean[:-1, :-1], mean[1:, :-1]]
        )
    return mean


def rarity_charge(
    table: Runs, ramp: Ramp, own: Array, others: Array, *, jointly: bool = False
) -> Charge:
    """At most mass·Q, and concave in each end's mass, or `jointly` in both.

    The price is `own` on each bin times `others` on each line.
    """
    integral, least = over_runs(table, own), _least_mean(table, own)

    def pairs(last: int) -> Callable[[slice, int], Array]:
        outer, t, whole = (
            field[: last + 1, last + 1, None] for field in (table.mass, table.rarity, integral)
        )
        turn = ramp.turn(whole / outer * others, t)
        by_price, by_mass = others * turn, ramp.total(t) - ramp.total(turn)
        if table.bins.divisible:
            further = others * (turn == t), ramp.slope(t) * (turn < t)

        def corner(first: slice, stop: int) -> Array:
            mass, price = table.mass[first, stop, None], integral[first, stop, None]
            charge = price * by_price + mass * by_mass
            if table.bins.divisible:
                deeper = 1 - mass / outer
                price = mass * least[: last + 1, last + 1, None] if jointly else price
                charge += deeper * price * further[0] + deeper * mass * further[1]
            return charge

        return corner

    return pairs


def variance_charge(table: Runs, h: Array, clip: float, own: Array, others: Array) -> Charge:
    """At most mass·[(1 + h̃)·v + (η − h̃)₊·min(v, clip)]. `h` is h̃ on each run, and η is `own` times `others`."""
    error = table.mass * table.safe_variance
    clipped, mean = np.minimum(error, table.mass * clip), _least_mean(table, own)

    def pairs(last: int) -> Callable[[slice, int], Array]:
        least = h[: last + 1, last + 1, None]
        extra = np.maximum(mean[: last + 1, last + 1, None] * others - least, 0)
        return lambda first, stop: (
            (1 + least) * error[first, stop, None] + extra * clipped[first, stop, None]
        )

    return pairs


def cheapest(
    table: Runs, least_mass: float, variance: Charge, depth: Charge
) -> tuple[Array, Array]:
    """The shortest path for each line, in which a run costs the least that any pair of end bins charges for it."""
    size, barred = (
        len(table.bins),
        np.where(up(table.mass, margin=QUADRATURE) >= least_mass, 0, np.inf),
    )

    def ends(last: int) -> Iterator[Array]:
        """What the pairs that close at this bin charge for the runs that hold it, and for those that stop before it."""
        charges = variance(last), depth(last)

        def corner(skip: int, stop: int) -> Array:
            first = slice(skip, skip + last + 1)
            return (
                charges[0](first, stop)
                + charges[1](first, stop)
                + barred[: last + 1, last + 1, None]
            )

        for stop in (last + 1, last):
            column = corner(0, stop)
            if table.bins.divisible:
                column[1:] = np.minimum(column[1:], corner(1, stop)[:-1])
            yield column[:stop]

    def columns() -> Iterator[Array]:
        column = next(ends(0))
        for last in range(1, size):
            following = ends(last)
            held = next(following)
            yield np.minimum(column, next(following)) if table.bins.divisible else column
            column = held
        yield column

    return shortest(size, columns())
