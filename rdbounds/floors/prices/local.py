"""The local-price floor's certificate and its check. docs/proofs/local-price.md has the proof.

risk ≥ E ψ(x) + Σ_j E min over the partitions of feature j's line of Σ P(I)·[v(I) + Q(t(I), λ(x))].
"""

from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, up
from rdbounds.cells.classes import are_classes
from rdbounds.cells.runs import Runs, runs_of
from rdbounds.floors.prices.cut_costs import conjugate, cuttable_without, prices
from rdbounds.floors.prices.fibres import Ramp, cheapest, rarity_charge, variance_charge
from rdbounds.floors.prices.interval import depths_of
from rdbounds.models import FullModel
from rdbounds.risk import Budget, Kind, Question

#: A certificate's bins are unions of about this many.
FINEST = 4096
#: The most that the sum of scores, and the logarithm of the price, may be in size. Past that a chance could underflow.
_MAX_SUMS, _MAX_LOG = 50_000, 600
_SURE = np.ones(1)


class Scored(NamedTuple):
    """Features that differ only in size. They share these cuts in x, a whole score for each bin, and the clip B."""

    members: Array
    cuts: Array
    scores: Array
    clip: float


class Certificate(NamedTuple):
    """Where the scores sum to S, λ is price·exp(step·S) and η is weight·exp(weight_step·S)."""

    price: float
    step: float
    weight: float
    weight_step: float
    rate: float
    bend: float
    classes: tuple[Scored, ...]


def declines(question: Question) -> str | None:
    return question.outside(Kind.HONEST, Kind.BUDGET)


def check(question: Question, certificate: Certificate) -> float:
    model, (*numbers, classes) = question.model, certificate
    if declines(question) or not are_classes(
        model, question.least_mass, [one.members for one in classes]
    ):
        return 0.0
    span = sum(len(one.members) * float(np.abs(one.scores).max(initial=0)) for one in classes)
    if (
        span > _MAX_SUMS
        or span * max(certificate.step, certificate.weight_step) > _MAX_LOG
        or min(numbers) < 0
    ):
        return 0.0
    if any(len(one.scores) != len(one.cuts) + 1 or one.clip < 0 for one in classes):
        return 0.0
    with np.errstate(all="ignore"):  # What overflows ends as −∞ or NaN, and proves nothing.
        scoring = Scoring(
            question, classes, [_binned(model, one) for one in classes], certificate.price
        )
        return float(np.fmax(scoring.floor(certificate), 0))


def _binned(model: FullModel, one: Scored) -> tuple[Runs, Array]:
    """The runs of the weakest member's bins, and each bin's score. A cut goes to the finest edge at or below it."""
    finest = model.feature(int(one.members[model.variances[one.members].argmin()])).bins(FINEST)
    held = np.searchsorted(np.sort(one.cuts), np.append(finest.cuts, np.inf))
    starts = np.flatnonzero(np.diff(held, prepend=-1))
    return runs_of(finest.merged(starts)), one.scores[held[starts]].astype(int)


def own_h(question: Question, table: Runs) -> Array:
    """h̃ on each run: no cell with that side has a smaller h."""
    honest = question.asks is Kind.HONEST
    return (
        question.capped().h(np.maximum(table.mass, question.least_mass))
        if honest
        else 0 * table.mass
    )


class Scoring:
    """What the bins and the scores decide: the law of their sum, with and without one member of each class."""

    def __init__(
        self, question: Question, classes: Any, binned: list[tuple[Runs, Array]], price: float
    ) -> None:
        self.question, self.binned, self.counts = (
            question,
            binned,
            [len(one.members) for one in classes],
        )
        self.h = [own_h(question, table) for table, _ in binned]
        laws = [
            np.bincount(scores - scores.min(), table.bins.moments.mass) for table, scores in binned
        ]
        fewer = [
            reduce(np.convolve, [law] * (count - 1), _SURE)
            for law, count in zip(laws, self.counts, strict=True)
        ]
        whole = list(map(np.convolve, laws, fewer))
        before, after = (
            list(accumulate(order, np.convolve, initial=_SURE)) for order in (whole, whole[::-1])
        )
        self.chance = before[-1]
        self.others = [
            reduce(np.convolve, three) for three in zip(before, fewer, after[-2::-1], strict=False)
        ]
        self.sums = np.arange(len(self.chance)) + int(
            np.dot(self.counts, [scores.min() for _, scores in binned])
        )
        #: The features without scores.
        self.rest = cuttable_without(question, [one.members for one in classes])
        if question.asks is Kind.HONEST:
            depths, grid = depths_of(question), np.append(0, price * np.geomspace(1e-6, 1e3, 1000))
            kept = self.rest.fixed + conjugate(
                grid, prices(self.rest, grid, question.least_mass).single, depths.deep
            )
            #: t, h and h·(σ² + V_min) on each step of depth.
            self.steps = np.stack([depths.deep, depths.h, depths.noise + depths.h * kept.clip(0)])

    def floor(self, certificate: Certificate, stride: int = 1) -> float:
        """With a `stride` above 1 this is only an estimate, from some of the sums and depths."""
        price, step, weight, weight_step, rate, bend, classes = certificate
        question, ramp, total = self.question, Ramp(rate, bend), 0.0
        for one, (table, scores), h, chance in zip(
            classes, self.binned, self.h, self.others, strict=True
        ):
            # No line costs less than 0, so the unlikely ones may be left out.
            likely = np.flatnonzero(chance * table.variance[0, -1] > 1e-6 * price)
            some = np.union1d(likely[::stride], likely[-1:])
            sums = self.sums[some] - scores.min()
            eta = np.exp(weight_step * scores), h.any() * weight * np.exp(weight_step * sums)
            depth = rarity_charge(table, ramp, np.exp(step * scores), price * np.exp(step * sums))
            least = cheapest(
                table, question.least_mass, variance_charge(table, h, one.clip, *eta), depth
            )[0][-1]
            total += (
                len(one.members) * np.interp(likely, some, least) @ chance[likely]
                if len(some)
                else 0
            )
        return self.with_fibres(
            certificate, total, np.dot(self.counts, [one.clip for one in classes]), stride
        )

    def with_fibres(
        self, certificate: Certificate, lines: float, clip: float, stride: int = 1
    ) -> float:
        """The floor, given what the scored features' lines cost and the sum of their clips."""
        price, step, weight, weight_step, rate, bend, _ = certificate
        question, ramp, local = self.question, Ramp(rate, bend), price * np.exp(step * self.sums)
        total = (
            lines
            + self.rest.fixed
            + prices(self.rest, local, question.least_mass).partition @ self.chance
        )
        if isinstance(question, Budget):
            psi = (
                np.maximum(local, rate)
                - local * np.maximum(np.log(local / rate), 0)
                - rate * question.leaves
            )
        else:
            eta = weight * np.exp(weight_step * self.sums)
            t, h, cost = self.steps[:, :: -stride * stride]
            psi, likely = (
                -eta * clip - ramp.cost(t[0], local),
                np.flatnonzero(self.chance * local > 1e-8 * price),
            )
            for at in np.array_split(likely, len(likely) * len(t) // 100_000 + 1):
                paid = ramp.cost(t, local[at, None]) + np.maximum(eta[at, None] - h, 0) * clip
                psi[at] = (cost - up(paid, paid + rate)).min(axis=1)
        size = abs(total) + (np.abs(psi) + (1 + sum(self.counts)) * (local + rate)) @ self.chance
        return down(total + psi @ self.chance, size, QUADRATURE)

    with_lines = with_fibres
