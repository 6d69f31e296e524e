"""The search for a local price: raise it where the lines pay for more depth than a leaf there should have.

The floor's derivative in log λ(x) is λ(x) times that excess. Weighting x by λ(x) leaves the features independent, so
every mean that a step needs is a convolution.
"""

import math
from dataclasses import replace

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import kinds
from rdbounds.cells.runs import holding, runs_of
from rdbounds.features import Bins
from rdbounds.floors.prices.cut_costs import cuttable, prices
from rdbounds.floors.prices.fibres import Ramp, cheapest, over_runs, rarity_charge, variance_charge
from rdbounds.floors.prices.local import FINEST, Certificate, Scored, Scoring, own_h
from rdbounds.floors.prices.search import best_interval, tuned
from rdbounds.risk import Budget, Question

_MAX_CLASSES, _MAX_CURVES, _MAX_MEMBERS = 64, 12, 200
_ROUNDS = 40
#: The bins of the search and of the certificate. Classes share them as the sides of a box share its diagonal.
_COARSE, _FINE = 72, 420
#: The search follows this many sums of scores, around their mean.
_SUMS = 2048
#: The steepest that h is in t.
_STEEPEST = 0.146


def _strong(question: Question, price: float) -> list[Array]:
    """The classes of features that may be worth cutting. A line in many pieces does better with its closed form."""
    model, kind, classes = question.model, kinds(question.model, question.least_mass), list[Array]()
    free, curves = (model.variances > 0.01 * price) & (kind > 0), 0
    while free.any() and len(classes) < _MAX_CLASSES and curves < 4 * _MAX_CURVES:
        j = int(np.where(free, model.variances, 0).argmax())
        members = np.flatnonzero(
            free & (kind == kind[j]) & (model.variances >= model.variances[j] * (1 - 1e-9))
        )
        free[members], feature = False, model.feature(j)
        many = (feature.levels or math.inf) > 8
        curves += many
        passed = (many and curves > _MAX_CURVES) or (feature.span and feature.variance > 30 * price)
        if feature.ordered and not passed and sum(map(len, classes)) + len(members) <= _MAX_MEMBERS:
            cut = feature.bins(2).cuts  # Bits of one kind may have different levels.
            classes.append(
                members[
                    [np.array_equal(model.feature(i).bins(2).cuts, cut) for i in members.tolist()]
                ]
            )
    return classes


def _starts(bins: Bins, count: float, least_mass: float) -> Array:
    """About `count` wider bins: by mass, by the best quantiser's spacing, and closely at barely permissible tails."""
    mass, mean, variance = bins.moments
    if len(bins) <= count:
        return np.arange(len(bins))
    tail = np.minimum(np.cumsum(mass), np.cumsum(mass[::-1])[::-1])
    pace = np.cbrt(mass * (variance + np.gradient(mean) ** 2 / 12)) * (tail > least_mass / 2)
    near = mass / tail * np.exp(-2 * np.log(tail / least_mass) ** 2) * pace.astype(bool)
    share = 0.3 * mass + pace / (pace.sum() or 1) + 0.1 * near
    group = np.floor((np.cumsum(share) - share / 2) * count / share.sum())
    return np.union1d(np.flatnonzero(np.diff(group, prepend=-1)), [1, len(bins) - 1])


def ramp_for(question: Question, price: float) -> Ramp:
    """A first choice of the least that depth costs."""
    if isinstance(question, Budget):
        return Ramp(price / question.leaves, 100.0)
    return Ramp(
        max(0.995 * question.sigma2, 1e-9 * price) / question.n,
        max(math.log(_STEEPEST * question.n), 0),
    )


class _Line:
    """One class on coarse bins, cut at their edges only. `log` is its part of log λ on each."""

    def __init__(self, question: Question, members: Array, share: float) -> None:
        self.members, self.finest = members, question.model.feature(int(members[0])).bins(FINEST)
        self.starts, self.fine = (
            _starts(self.finest, share * n, question.least_mass) for n in (_COARSE, _FINE)
        )
        self.table = runs_of(replace(self.finest.merged(self.starts), divisible=False))
        self.mass, self.h = self.table.bins.moments.mass, own_h(question, self.table)
        self.log, self.clip = np.zeros(len(self.mass)), 0.0

    def scored(self, step: float, starts: Array) -> Scored:
        middle = [
            edges + np.diff(edges, append=len(self.finest)) / 2 for edges in (starts, self.starts)
        ]
        scores = np.round(np.interp(middle[0], middle[1], self.log) / step).astype(int)
        return Scored(self.members, self.finest.cuts[starts[1:] - 1], scores, self.clip)


class _Ascent:
    def __init__(self, question: Question, price: float, lines: list[_Line]) -> None:
        self.question, self.lines, self.counts = (
            question,
            lines,
            np.array([len(line.members) for line in lines]),
        )
        self.step = (
            1 / (4 * math.sqrt(min(self.counts.sum(), 64))) if self.counts.sum() > 1 else 1 / 32
        )
        self.price, self.weight, self.tilt, self.variance = price, 0.0, 0.0, 0.0
        self.start, grid = self.scoring(), price * np.geomspace(1e-6, 1e6, 200)
        paid = np.diff(prices(self.start.rest, grid, question.least_mass).partition) / np.diff(grid)
        #: The depth that the features without scores pay for, against log λ.
        self.rest = (np.log(grid[1:]) + np.log(grid[:-1])) / 2, paid
        self.rate, self.bend = ramp_for(question, price)

    def certificate(self, fine: bool = False) -> Certificate:
        classes = tuple(
            line.scored(self.step, line.fine if fine else line.starts) for line in self.lines
        )
        return Certificate(
            self.price, self.step, self.weight, self.tilt * self.step, self.rate, self.bend, classes
        )

    def scoring(self) -> Scoring:
        classes = [line.scored(self.step, line.starts) for line in self.lines]
        binned = [(line.table, one.scores) for line, one in zip(self.lines, classes, strict=True)]
        return Scoring(self.question, classes, binned, self.price)

    def _wanted(self, log: Array) -> tuple[Array, Array]:
        """The depth that a leaf should have at each log price, and its h."""
        if isinstance(self.question, Budget):
            return np.maximum(log - math.log(self.rate), 0), 0 * log
        t, h, cost = self.start.steps[:, :: -1 - self.start.steps.shape[1] // 300]
        grid = math.log(self.price) + np.sinh(np.linspace(-3, 3, 121))
        best = (cost + h * self.variance - np.exp(grid)[:, None] * t).argmin(axis=1)
        return np.interp(log, grid, t[best]), np.interp(log, grid, h[best])

    def _paid(self, line: _Line, k: Array, at: Array) -> tuple[Array, Array, Array]:
        """By bin and by sum of the other scores: the depth paid for at the price, the leaves beyond it, and v."""
        own, factor, table = np.exp(self.step * k), self.price * np.exp(self.step * at), line.table
        ramp, eta = (
            Ramp(self.rate, self.bend),
            (own**self.tilt, self.weight * np.exp(self.tilt * self.step * at)),
        )
        charges = (
            variance_charge(table, line.h, line.clip, *eta),
            rarity_charge(table, ramp, own, factor),
        )
        run = holding(cheapest(table, self.question.least_mass, *charges)[1])
        price = over_runs(table, own)[run] / table.mass[run] * factor
        paid = ramp.turn(price, table.rarity[run])
        return paid, (ramp.total(table.rarity[run]) - ramp.total(paid)) / price, table.variance[run]

    def advance(self, pace: float, jitter: float) -> None:
        step, counts = self.step, self.counts
        scores = [np.round(line.log / step).astype(int) for line in self.lines]
        tilted = [line.mass * np.exp(step * k) for line, k in zip(self.lines, scores, strict=True)]
        log_mean = math.log(self.price) + counts @ np.log([mass.sum() for mass in tilted])
        tilted = [mass / mass.sum() for mass in tilted]
        first = round(counts @ list(map(np.dot, tilted, scores))) - _SUMS // 2
        sums, order = first + (np.arange(_SUMS) - first) % _SUMS, (first + np.arange(_SUMS)) % _SUMS
        spectra = (
            np.fft.rfft(
                [np.bincount(k % _SUMS, m, _SUMS) for k, m in zip(scores, tilted, strict=True)]
            )
            + 1e-12
        )
        others, log = counts - np.eye(len(counts)), math.log(self.price) + step * sums
        without = np.exp(others @ np.log(spectra))
        own, means, leaves, variance = [], [], 0.0, 0.0
        for line, k, mass, chance in zip(
            self.lines, scores, tilted, np.fft.irfft(without).clip(0), strict=True
        ):
            # A few lines stand for all, at quantiles of the other scores that shift from round to round.
            below, count = np.cumsum(chance[order]), 16 if len(mass) > 8 else 48
            levels = 1 / (
                1 + np.exp(-1.3 * np.sinh(np.linspace(-2.6, 2.6, count) + jitter * 5 / count))
            )
            at = first + np.unique(np.searchsorted(below, levels * below[-1]))
            weights = np.diff(
                np.interp(np.append(at[1:] + at[:-1], np.inf) / 2 - 0.5, sums[order], below),
                prepend=0,
            )
            paid, beyond, v = self._paid(line, k, at)
            own.append(paid @ weights)
            means.append(np.interp(sums, at, mass @ paid))
            typical = np.average(line.mass @ v, weights=weights * np.exp(step * (at[0] - at)))
            leaves += len(line.members) * mass @ beyond @ weights
            variance += len(line.members) * typical
            line.clip += pace * (min(2 * typical, line.table.variance[0, -1]) - line.clip)

        # For each class, by its own score: the depth that all other features pay for, less the depth wanted.
        (wanted, h), law = self._wanted(log), np.fft.irfft(without[0] * spectra[0]).clip(0)
        common = np.fft.rfft(np.interp(log, *self.rest) - wanted)
        across = np.fft.irfft(
            without.conj() * (others @ (np.fft.rfft(means) / spectra.conj()) + common)
        )
        excess = [paid + row[k % _SUMS] for paid, row, k in zip(own, across, scores, strict=True)]
        lower, higher = (
            tilted[0] @ across[0, (scores[0] + round(side / step)) % _SUMS] for side in (-0.5, 0.5)
        )
        mean, stiffness = tilted[0] @ excess[0], max(lower - higher, 1) + 0.5
        shift = moved = pace * np.clip(mean / stiffness, -1, 1)
        for line, extra in zip(self.lines, excess, strict=True):
            line.log += pace * np.clip((extra - mean) / stiffness, -1, 1)
            centre = np.quantile(line.log, 0.5, weights=line.mass, method="inverted_cdf")
            reach = min(12, 500 / counts.sum())
            line.log, shift = (
                (line.log - centre).clip(-reach, reach),
                shift + len(line.members) * centre,
            )
        if isinstance(self.question, Budget):
            leaves += law @ np.exp(np.clip(math.log(self.rate) - log, 0, 20))
            over = pace * np.clip(
                math.log(leaves / self.rate / self.question.leaves) + log_mean, -1, 1
            )
            self.rate, shift = (
                self.rate * math.exp(moved + over * (1 - 1 / stiffness)),
                shift - over / stiffness,
            )
        else:
            # η follows the h of the leaves that are wanted.
            plain = (
                law
                * np.exp(step * (first + _SUMS / 2 - sums).clip(max=12 / step) / 2)
                * (law > 1e-9)
            )
            spread = sums - plain @ sums / plain.sum()
            self.tilt = float(
                np.clip((plain * spread) @ np.log(h) / (step * (plain @ spread**2) + 1e-9), 0, 1)
            )
            self.weight = math.exp(np.average(np.log(h) - self.tilt * step * sums, weights=plain))
            self.variance += pace * (variance - self.variance)
        self.price *= math.exp(shift)


def _multiplied(certificate: Certificate, logs: Array) -> Certificate:
    """With λ₀, c, η₀, δ′ and the clips each multiplied by a factor."""
    factor, rate, weight, tilt, clip = np.exp(logs.clip(-3, 3)).tolist()
    price, step, *_, bend, classes = certificate
    classes = tuple(one._replace(clip=clip * one.clip) for one in classes)
    eta = weight * certificate.weight, min(tilt * certificate.weight_step, 1.2 * step)
    return Certificate(factor * price, step, *eta, rate * certificate.rate, bend, classes)


def search(question: Question, scale: float) -> Certificate:
    price = best_interval(question).price
    # On uniform lines and fair bits the best price is a constant.
    even = cuttable(question).even
    price = max(price, scale * (1e-9 if even else 1e-3), 1e-60 * question.model.variance, 1e-250)
    classes = [] if even else _strong(question, price)
    features = [question.model.feature(int(members[0])) for members in classes]
    sizes = np.array([feature.variance**0.25 * (feature.levels != 2) for feature in features])
    shares = (sizes / (np.linalg.norm(sizes) or 1)).clip(0.15)
    ascent = _Ascent(
        question, price, [_Line(question, *pair) for pair in zip(classes, shares, strict=True)]
    )
    if even:
        return ascent.certificate()
    for k in range(_ROUNDS if classes else 0):
        ascent.advance(min(0.8, 5 / (k + 1)) * min(1, 3 * (1 - k / _ROUNDS)), k * 0.618 % 1 - 0.5)

    coarse, scoring = ascent.certificate(), ascent.scoring()
    moves = np.diag([0.1, 0.1, -0.5, 0.3, -0.4])[
        [0, 1] if isinstance(question, Budget) else [0, 2, 3, 4]
    ]

    def loss(point: Array) -> float:
        return -scoring.floor(_multiplied(coarse, point @ moves), stride=5) / scale

    best = tuned(
        loss, np.zeros(len(moves)), 1, min(10 * len(moves), 10 + 200 // (1 + len(classes))), 3e-4
    )
    return _multiplied(ascent.certificate(fine=True), best @ moves)
