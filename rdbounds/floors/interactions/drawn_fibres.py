"""The local-price floor where features interact, so that lines differ and are drawn.

docs/proofs/interactions.md has the notation and the proof.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, up
from rdbounds.cells.lattice import MAX_LEVELS, MAX_UNORDERED
from rdbounds.cells.runs import Runs, runs_of
from rdbounds.features import Bins, Discrete
from rdbounds.floors.prices import local
from rdbounds.floors.prices.lines import Ramp, cheapest, depth_charge, over_runs
from rdbounds.floors.values.drawn_values import BATCHES, surely_below
from rdbounds.laws import Moments
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Kind, Question

_LINES = 64 * BATCHES


class Side(NamedTuple):
    """A scored feature in consecutive bins: their masses, their scores before rounding, and a on each."""

    feature: int
    mass: Array
    scores: Array
    offset: Array
    clip: float


class Certificate(NamedTuple):
    """`prices` has no classes, and its η is constant."""

    prices: local.Certificate
    sides: tuple[Side, ...]


def declines(question: Question) -> str | None:
    return question.outside(Kind.HONEST, Kind.BUDGET, structures=(Structure.INTERACTING,))


def levels_of(model: FullModel, j: int) -> Discrete | None:
    """The feature, if it has few enough levels for each to be a bin."""
    one = model.feature(j)
    return (
        one
        if isinstance(one, Discrete)
        and len(one.x) <= (MAX_LEVELS if one.ordered else MAX_UNORDERED)
        else None
    )


def share(model: FullModel, j: int) -> float:
    """w_j. A feature with too many unordered levels has none, as if a tree were told its level for nothing."""
    sets = [(j,), *(term.features for term in model.terms if j in term.features)]
    counts = [
        sum(bool(model.feature(i).ordered or levels_of(model, i)) for i in features)
        for features in sets
    ]
    return counts[0] / max(*counts, 1)


def spread_evenly(rows: int, count: int, seed: int) -> Array:
    """A scrambled Sobol sample, in which each column alone is uniform."""
    from scipy.stats import qmc

    return qmc.Sobol(rows, bits=52, seed=seed).random(count).T


def _table(side: Side, divisible: bool = False) -> Runs:
    nothing = 0 * side.mass
    return runs_of(
        Bins(
            nothing[1:],
            Moments(side.mass, side.offset, nothing),
            nothing,
            nothing,
            nothing,
            divisible,
        )
    )


def scoring_of(question: Question, sides: Sequence[Side], price: float) -> local.Scoring:
    classes = [
        local.Scored(np.array([side.feature]), side.mass[1:], side.scores, side.clip)
        for side in sides
    ]
    return local.Scoring(
        question, classes, [(_table(side), side.scores.astype(int)) for side in sides], price
    )


def _drawn(model: FullModel, side: Side, own: Array) -> Array:
    """The chance that a point lies in each bin: in proportion to its price, but enough for a rare level to be met."""
    least = min(BATCHES / _LINES, 0.25 / len(own)) if levels_of(model, side.feature) else 0
    chance = np.maximum(side.mass * own / (side.mass @ own), least)
    return chance / chance.sum()


class Lines:
    """For each side, the lines along it through some points. `shares` has a row for each side, and one more.

    On a line, f is seen at one place in each bin, at the same share of every bin's mass. Without `shares`, the points
    are all that the sides' levels have.
    """

    def __init__(
        self, question: Question, sides: Sequence[Side], step: float, shares: Array | None
    ) -> None:
        self.question, self.sides, model = question, sides, question.model
        self.own = [np.exp(step * side.scores) for side in sides]
        if shares is None:
            place = self.bins = np.indices([len(side.mass) for side in sides]).reshape(
                len(sides), -1
            )
            chance = np.prod([side.mass[at] for side, at in zip(sides, place, strict=True)], axis=0)
            shares, self.weights = (
                np.zeros((1, len(chance))),
                np.tile(chance * len(chance), (len(sides), 1)),
            )
        else:
            drawn = [_drawn(model, side, own) for side, own in zip(sides, self.own, strict=True)]
            totals = (np.cumsum(np.append(0, chance)) for chance in drawn)
            place = np.array(
                [np.interp(u, t, range(len(t))) for u, t in zip(shares, totals, strict=False)]
            )
            self.bins = np.minimum(place.astype(int), [[len(side.mass) - 1] for side in sides])
            undo = np.array(
                [side.mass[at] / p[at] for side, p, at in zip(sides, drawn, self.bins, strict=True)]
            )
            self.weights = undo.prod(axis=0) / undo
        factors = np.array([own[at] for own, at in zip(self.own, self.bins, strict=True)])
        #: At each point λ/λ₀, and what the other sides contribute to it.
        self.whole, self.others = factors.prod(axis=0), factors.prod(axis=0) / factors

        def value(side: Side, at: Array, within: Array) -> Array:
            if levels := levels_of(model, side.feature):
                return levels.x[at]
            below = (np.cumsum(side.mass) - side.mass)[at] + within * side.mass[at]
            return model.feature(side.feature).quantile(below.clip(2.0**-52, 1 - 2.0**-52))

        points = {
            side.feature: value(side, at, u - at)
            for side, at, u in zip(sides, self.bins, place, strict=True)
        }
        #: f by bin and line, less what is constant along the line.
        self.f: list[Array] = []
        for side in sides:
            x = value(side, np.arange(len(side.mass))[:, None], shares[-1])
            terms = [
                term.evaluate(points | {side.feature: x})
                for term in model.terms
                if side.feature in term.features
            ]
            self.f.append(sum(terms, model.feature(side.feature).evaluate(x) + 0 * shares[-1]))

    def _parts(self, k: int) -> tuple[Array, float]:
        """F by bin and line, and ρ. The variance along side k counts as that of F, less ρ times that of a."""
        w = share(self.question.model, self.sides[k].feature)
        ratio = (1 - w) / w if w else 0.0
        return math.sqrt(w) * (self.f[k] + ratio * self.sides[k].offset[:, None]), ratio

    def along_runs(
        self, k: int, prices: local.Certificate, *, inside: bool
    ) -> tuple[Array, Array, Runs]:
        """Each line's least cost and its shortest path, with the runs of side k. Cuts may fall `inside` bins."""
        side, table, (f, ratio) = self.sides[k], _table(self.sides[k], inside), self._parts(k)
        centre = over_runs(table, side.offset) / np.where(table.mass > 0, table.mass, 1)

        @lru_cache(maxsize=2)
        def errors(stop: int) -> Array:
            """The squared error of F on the runs that stop at this edge. It is 0 on those that start there or later."""
            apart, found = f[:stop] - f[stop - 1], np.zeros((stop + 2, f.shape[1]))
            first, second = (
                np.cumsum((side.mass[:stop, None] * x)[::-1], axis=0)[::-1]
                for x in (apart, apart**2)
            )
            found[:stop] = down(second) - first**2 / table.mass[:stop, stop, None]
            return found

        def corner(last: int, first: slice, stop: int) -> Array:
            spread = (
                table.variance[first, stop]
                + (centre[first, stop] - centre[: last + 1, last + 1]) ** 2
            )
            mass = table.mass[first, stop, None]
            error = errors(stop)[first] - up(ratio) * mass * spread[:, None]
            return (
                error + prices.weight * np.minimum(error, mass * side.clip)
                if prices.weight
                else error
            )

        ramp = Ramp(prices.rate, prices.bend)
        depth = depth_charge(table, ramp, self.own[k], prices.price * self.others[k], jointly=True)
        cost, start = cheapest(
            table, self.question.least_mass, lambda last: partial(corner, last), depth
        )
        return cost[-1], start, table

    def least(self, k: int, prices: local.Certificate) -> Array:
        """At most each line's least cost, on average. Unordered levels are grouped in every way."""
        side, model, (f, ratio) = self.sides[k], self.question.model, self._parts(k)
        if model.feature(side.feature).ordered:
            return self.along_runs(k, prices, inside=not levels_of(model, side.feature))[0]
        cost, best = np.zeros((2, 2 ** len(f), f.shape[1]))
        for whole in range(1, len(best)):
            chance = side.mass * (whole >> np.arange(len(f)) & 1)
            mass, parts = min(chance.sum(), 1), np.arange(1, whole + 1)
            own, shared = (chance @ (x - chance @ x / mass) ** 2 for x in (f, side.offset))
            error, price = (
                down(own) - ratio * up(shared),
                chance @ self.own[k] / mass * prices.price * self.others[k],
            )
            depth = mass * Ramp(prices.rate, prices.bend).cost(-np.log(mass), price)
            barred = 0 if up(mass, margin=QUADRATURE) >= self.question.least_mass else np.inf
            cost[whole] = (
                error + prices.weight * np.minimum(error, mass * side.clip) + depth + barred
            )
            parts = parts[(parts & ~whole == 0) & (parts > whole ^ parts)]
            best[whole] = (cost[parts] + best[whole ^ parts]).min(axis=0)
        return best[-1]


def _fit(model: FullModel, sides: Sequence[Side]) -> bool:
    """Whether each feature in a term is a side once, and the bins have their true masses."""
    for j, mass, _, _, clip in sides:
        true = levels.parts.mass if (levels := levels_of(model, j)) else abs(mass / mass.sum())
        if clip < 0 or not np.allclose(mass, true, rtol=1e-12, atol=0):
            return False
    features = {side.feature for side in sides}
    return len(features) == len(sides) and all(
        features.issuperset(term.features) for term in model.terms
    )


def check(question: Question, certificate: Certificate) -> float:
    model, (prices, sides) = question.model, certificate
    if declines(question) or prices.weight_step or min(prices[:-1]) < 0 or not _fit(model, sides):
        return 0.0
    sides = tuple(side._replace(scores=side.scores.round()) for side in sides)
    # The seeds follow from the price's digits, so that no gap between the points is the same for every model.
    seeds = [hash(prices.price) + batch for batch in range(BATCHES)]
    shares = np.hstack([spread_evenly(len(sides) + 1, _LINES // BATCHES, seed) for seed in seeds])
    lines = Lines(question, sides, prices.step, shares if model.numerical else None)
    costs = np.array([lines.least(k, prices) for k in range(len(sides))]) * lines.weights
    batches = costs.sum(axis=0).reshape(BATCHES if model.numerical else 1, -1).mean(axis=1)
    size = np.abs(costs).mean(axis=1).sum()
    total = down(surely_below(batches) if model.numerical else batches[0], size, QUADRATURE)
    found = scoring_of(question, sides, prices.price).with_lines(
        prices, total, sum(side.clip for side in sides)
    )
    # Lines of a kind that no draw has met may hold half this share of the mass, and cost less than nothing.
    return max(found, 0) * (1 - 10 / _LINES * model.numerical)
