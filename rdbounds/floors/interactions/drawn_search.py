"""The search for a local price where features interact: a stochastic ascent on coarse bins, with its own draws."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from rdbounds._core import Array
from rdbounds.cells.runs import holding
from rdbounds.floors.interactions import drawn_fibres
from rdbounds.floors.interactions.drawn_fibres import (
    Certificate,
    Lines,
    Side,
    scoring_of,
    share,
    spread_evenly,
)
from rdbounds.floors.prices import cut_costs, local
from rdbounds.floors.prices.lines import Ramp, over_runs
from rdbounds.floors.prices.local_search import ramp_for
from rdbounds.floors.prices.search import tuned
from rdbounds.risk import Budget, Question

_STEP, _ROUNDS, _LINES = 1 / 16, 24, 128
#: The most features outside every term that get scores, and the most with scores that get all the rounds.
_MOST_ALONE, _FEW = 6, 10
#: The bins for each piece into which a line is cut, the fewest and the most: in the search, and in the certificate.
_COARSE, _FINE = (4, 12, 80), (14, 32, 240)
#: The edges of the bins in which f is first looked at.
_EDGES = np.concatenate([[0], ndtr(2 * np.sinh(np.linspace(-1.8, 1.8, 511))), [1]])


def _first_side(question: Question, j: int) -> Side:
    levels = drawn_fibres.levels_of(question.model, j)
    mass = (
        levels.parts.mass if levels else np.diff(_EDGES) if share(question.model, j) else np.ones(1)
    )
    return Side(j, mass, 0 * mass, 0 * mass, 0.0)


def _moved(side: Side, pace: Array | None, pieces: float, sizes: tuple[int, int, int]) -> Side:
    """The side on bins that suit this many pieces, and are narrow where f moves fast. Levels have no `pace`."""
    if pace is None:
        return side
    progress = np.cumsum(np.append(0, np.diff(_EDGES) + 2 * pace / (pace.sum() or 1)))
    count = int(np.clip(sizes[0] * pieces, *sizes[1:]))
    mass = np.diff(np.unique(np.interp(np.linspace(0, progress[-1], count + 1), progress, _EDGES)))
    new, old = (np.cumsum(bins) - bins / 2 for bins in (mass, side.mass))
    return side._replace(
        mass=mass, scores=np.interp(new, old, side.scores), offset=np.interp(new, old, side.offset)
    )


class _Ascent:
    def __init__(self, question: Question, features: list[int]) -> None:
        """Start from the price at which lines would pay for the depth wanted, if f were straight along each."""
        sides = tuple(_first_side(question, j) for j in features)
        shares = np.vstack([spread_evenly(len(sides), _LINES, 100), np.full(_LINES, 0.5)])
        self.question, self.paces, self.sides, variances = (
            question,
            list[Array | None](),
            list[Side](),
            [],
        )
        for side, f in zip(sides, Lines(question, sides, 0, shares).f, strict=True):
            apart, curve = f - side.mass @ f, len(side.mass) == len(_EDGES) - 1
            pace = (
                np.cbrt(side.mass * (np.gradient(f, axis=0) ** 2).mean(axis=1)) if curve else None
            )
            variance = side.mass @ (apart**2).mean(axis=1)
            variances.append(variance if pace is None else min(pace.sum() ** 3 / 12, 30 * variance))
            self.paces.append(pace)
            self.sides.append(side._replace(offset=apart.mean(axis=1) / 4))
        size = max(question.model.variance + question.sigma2, 1e-250)
        self.grid, self.start = (
            math.log(size) + np.linspace(-45, 3, 481),
            scoring_of(question, sides, 0.03 * size),
        )
        prices = np.exp(self.grid)
        #: The depth that the features without scores pay for, against log λ.
        self.rest = (
            np.gradient(
                cut_costs.prices(self.start.rest, prices, question.least_mass)[1], self.grid
            )
            / prices
        )
        pieces = np.sqrt(2 * np.outer(variances, 1 / prices)).clip(
            1, [[len(side.mass)] for side in sides]
        )
        wanted = self._wanted(
            self.grid, prices * ramp_for(question, 1.0).rate, variances @ pieces**-2
        )[0]
        over = np.log(pieces).sum(axis=0) > wanted + 1e-9
        at = np.argmin(over) if over.any() else -150
        self.prices = local.Certificate(
            prices[at], _STEP, 0.0, 0.0, *ramp_for(question, prices[at]), ()
        )
        self.pieces, self.rounds = pieces[:, at], _ROUNDS if len(sides) <= _FEW else _ROUNDS // 2
        self.sides = self.binned(_COARSE)

    def binned(self, sizes: tuple[int, int, int]) -> list[Side]:
        return [
            _moved(*three, sizes) for three in zip(self.sides, self.paces, self.pieces, strict=True)
        ]

    def _wanted(
        self, log: Array, rate: Array | float, variance: Array | float
    ) -> tuple[Array, Array]:
        """At each log price: the depth that the sides should pay for, and a leaf's h."""
        rest = np.interp(log, self.grid, self.rest)
        if isinstance(self.question, Budget):
            return np.maximum(log - np.log(rate), 0) - rest, 0 * log
        t, h, cost = self.start.steps[:, :: -1 - self.start.steps.shape[1] // 300]
        best = (cost + np.multiply.outer(variance, h) - np.exp(log)[:, None] * t).argmin(axis=1)
        return t[best] - rest, h[best]

    def advance(self, pace: float, seed: int) -> None:
        """Raise the price where the lines pay for more depth than is wanted, and move a towards f's mean course."""
        question, prices, ramp = (
            self.question,
            self.prices,
            Ramp(self.prices.rate, self.prices.bend),
        )
        lines = Lines(question, self.sides, _STEP, spread_evenly(len(self.sides) + 1, _LINES, seed))
        log, variance = (
            np.log(prices.price * lines.whole),
            sum(side.clip for side in self.sides) / 2,
        )
        (wanted, h), every = self._wanted(log, ramp.rate, variance), np.arange(_LINES)
        excess, leaves, sides = -wanted, np.maximum(ramp.rate / np.exp(log), 1), []
        for k, (side, f) in enumerate(zip(self.sides, lines.f, strict=True)):
            _, start, table = lines.along_runs(k, prices, inside=False)
            runs, g = holding(start), f - side.offset[:, None]
            totals = np.cumsum(
                np.pad(side.mass[:, None] * [f, g], [(0, 0), (1, 0), (0, 0)]), axis=1
            )
            f, g = [f, g] - (totals[:, runs[1], every] - totals[:, runs[0], every]) / table.mass[
                runs
            ]
            chance, run = (
                lines.weights[k] / lines.weights[k].sum(),
                tuple(end[lines.bins[k], every] for end in runs),
            )
            clip = side.clip + pace * (2 * side.mass @ f**2 @ chance - side.clip)
            # Where intervals are short, a's size moves too slowly bin by bin, so it gets a step of its own.
            size = np.clip(
                side.mass @ (g * (f - g)) @ chance / (side.mass @ (f - g) ** 2 @ chance + 1e-300),
                -1,
                1,
            )
            sides.append(
                side._replace(
                    offset=side.offset * (1 + pace * size / 2) + pace * g @ chance, clip=clip
                )
            )
            price = (
                over_runs(table, lines.own[k])[run]
                / table.mass[run]
                * lines.others[k]
                * prices.price
            )
            paid = ramp.turn(price, table.rarity[run])
            excess, leaves = (
                excess + paid,
                leaves + (ramp.total(table.rarity[run]) - ramp.total(paid)) / price,
            )
        lower, higher = self._wanted(log.mean() + np.array([-0.5, 0.5]), ramp.rate, variance)[0]
        stiffness, reach = (
            max(higher - lower + (1 + np.sum(self.pieces > 1)) / 2, 1.5),
            min(12, 500 / len(sides)),
        )
        shift = moved = pace * np.clip(excess.mean() / stiffness, -1, 1)
        for k, (side, at) in enumerate(zip(sides, lines.bins, strict=True)):
            sums: list[Array] = [
                np.bincount(at, values, len(side.mass)) for values in (excess - excess.mean(), None)
            ]
            extra, count = (
                sums
                if self.paces[k] is None
                else (np.convolve(x, [0.5, 1, 0.5], "same") for x in sums)
            )
            own = _STEP * side.scores + pace * np.clip(extra / (count + 1) / stiffness, -1, 1)
            centre = np.quantile(own, 0.5, weights=side.mass, method="inverted_cdf")
            self.sides[k], shift = (
                side._replace(scores=(own - centre).clip(-reach, reach) / _STEP),
                shift + centre,
            )
        if isinstance(question, Budget):
            mean_price = prices.price * math.prod(
                side.mass @ own for side, own in zip(sides, lines.own, strict=True)
            )
            over = pace * np.clip(
                math.log(leaves.mean() * mean_price / ramp.rate / question.leaves), -1, 1
            )
            prices = prices._replace(rate=ramp.rate * math.exp(moved + over * (1 - 1 / stiffness)))
            shift -= over / stiffness
        self.prices = prices._replace(
            price=prices.price * math.exp(shift), weight=float(np.quantile(h, 0.3))
        )

    def tune(self) -> None:
        """Choose the best multiples of λ₀, η and the clips."""
        prices, sides = (
            self.prices,
            [side._replace(scores=side.scores.round()) for side in self.sides],
        )
        lines = Lines(self.question, sides, _STEP, spread_evenly(len(sides) + 1, _LINES, 200))
        scoring = scoring_of(self.question, sides, prices.price)

        def loss(point: Array) -> float:
            price, weight, clip = np.exp(point.clip(-4, 4))
            self.prices = prices._replace(price=price * prices.price, weight=weight * prices.weight)
            self.sides = lines.sides = [side._replace(clip=clip * side.clip) for side in sides]
            costs = [lines.along_runs(k, self.prices, inside=False)[0] for k in range(len(sides))]
            total = np.vdot(costs, lines.weights) / _LINES
            return -scoring.with_lines(
                self.prices, total, sum(side.clip for side in self.sides), stride=5
            )

        loss(tuned(loss, np.zeros(3), [0.15, -0.4, -0.4], self.rounds))


@lru_cache(maxsize=2)
def search(question: Question) -> Certificate:
    model, joined = question.model, question.model.joined
    strongest = (
        j
        for j in np.argsort(-model.variances)[:100].tolist()
        if model.variances[j] and j not in joined
    )
    alone = [j for j in strongest if model.feature(j).ordered and model.numerical][:_MOST_ALONE]
    ascent = _Ascent(question, joined + alone)
    # Without scores a feature has exact lines, which serve better if it is cut into many pieces.
    few = [j for j, pieces in zip(alone, ascent.pieces[len(joined) :], strict=True) if pieces < 10]
    ascent = ascent if few == alone else _Ascent(question, joined + few)
    for k in range(rounds := ascent.rounds):
        ascent.advance(min(0.8, 5 / (k + 1)) * min(1, 3 * (1 - k / rounds)), 101 + k)
    if ascent.prices.weight:
        ascent.tune()
    return Certificate(ascent.prices, tuple(ascent.binned(_FINE)))
