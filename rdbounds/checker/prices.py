"""The local-price floor: docs/proofs/local-price.md. With no scores it is the interval bound of docs/proofs/floors.md.

risk ≥ E ψ(x) + Σ_j E min over the partitions of feature j's line of Σ P(I)·[v(I) + Q(t(I), λ(x))].
"""

import math
from collections import Counter, defaultdict
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
from flint import arb, arb_poly

from .balls import ONE, ZERO, above, below, least, need, total
from .fields import Fields
from .lines import CAP, DEEPEST, DOWN, STEP, UP, Array, Bins, Terms, lows, masses
from .model import Feature, Model
from .question import Honest

_MAX_SUMS = 40_000
#: No number of the proof is larger, and all its underflow is less than the inverse.
_LARGE = 1e270
#: V_min is sought at these multiples of the price.
_TRIALS = np.exp(np.arange(-384, 385) / 32)


class Scored:
    """Features of one shape, with a score for each bin. Each is charged as the weakest is."""

    def __init__(self, model: Model, fields: Fields) -> None:
        fields.only("members", "cuts", "scores", "clip")
        self.numbers, self.clip = (
            fields.wholes("members", 0, len(model.features) - 1),
            fields.number("clip", 0),
        )
        shapes, cuts = [model.features[j].shape for j in self.numbers], fields.rising("cuts")
        need(
            len(set(shapes)) == 1 and shapes[0].ordered,
            "a class must have one shape, and an ordered one",
        )
        self.count, self.variance = (
            len(shapes),
            least(model.features[j].whole.variance for j in self.numbers).lower(),
        )
        need(self.variance > 0, "a feature with scores has no effect")
        self.bins, scores = (
            Bins(shapes[0], cuts),
            fields.wholes("scores", -_MAX_SUMS, _MAX_SUMS, len(cuts) + 1),
        )
        #: Scores, and their sums, are counted from their lowest values.
        self.lowest, self.scores = min(scores), (np.array(scores) - min(scores)).tolist()
        #: The law of the score, as a polynomial. That of a sum is a product.
        self.law = arb_poly([])
        for chance, score in zip(self.bins.chances, self.scores, strict=True):
            self.law[score] += chance


@np.errstate(all="ignore")  # What overflows is capped, or ends as −∞ or NaN and proves nothing.
def local_price(question: Any, proof: Fields) -> arb:
    """Where the scores sum to S, λ is price·exp(step·S) and η is weight·exp(weight_step·S)."""
    keys = ("price", "step", "weight", "weight_step", "rate", "bend")
    proof.only("method", *keys, "classes", "cuts")
    price, step, weight, weight_step, rate, bend = (proof.number(key, 0, _LARGE) for key in keys)
    honest, classes = (
        isinstance(question, Honest),
        [Scored(question.model, one) for one in proof.parts("classes")],
    )
    used, lowest = (
        [j for one in classes for j in one.numbers],
        sum(one.count * one.lowest for one in classes),
    )
    need(len(set(used)) == len(used), "a feature has scores twice")
    need(
        sum(one.count * max(one.scores) for one in classes) <= _MAX_SUMS, "the scores span too much"
    )
    # The ramp is constant on each step, and at most rate·e^t.
    ramp, h = (
        rate / masses().clip(math.exp(-bend)) * DOWN,
        _least_h(question) if honest else np.zeros(1),
    )

    laws = [one.law**one.count for one in classes]
    before, after = (
        list(accumulate(some, mul, initial=arb_poly([1]))) for some in (laws, laws[::-1])
    )
    chances, floor = before[-1].coeffs(), ZERO
    prices = [price * (arb(step) * (lowest + s)).exp() for s in range(len(chances))]
    weights = [
        weight * honest * (arb(weight_step) * (lowest + s)).exp() for s in range(len(chances))
    ]
    for k, one in enumerate(question.track(classes, "The lines")):
        others = (before[k] * one.law ** (one.count - 1) * after[-k - 2]).coeffs()
        # No line costs less than 0, so the unlikely ones may be left out.
        sums = [s for s, chance in enumerate(others) if chance * one.variance > 1e-7 * price]
        by_line = lows(prices[s] / one.variance for s in sums), lows(weights[s] for s in sums)
        price_own, weight_own = (
            lows((arb(size) * k).exp() for k in one.scores) for size in (step, weight_step)
        )
        clip, slope = (
            (value * below(1 / one.variance)).clip(max=CAP) for value in (np.array(one.clip), ramp)
        )
        terms = Terms(
            *by_line, price_own, weight_own, clip, slope, np.minimum.accumulate(h[::-1])[::-1]
        )
        costs = one.bins.cheapest(question.least, terms)[0].tolist()
        floor += (
            one.count
            * one.variance
            * total(others[s] * cost for s, cost in zip(sums, costs, strict=True))
        )

    partition, single = _unscored(
        question, proof, question.model.others(used), lows(prices, high=_LARGE)
    )
    if honest:
        # ψ is the least over the steps of h·(σ² + V_min) − (η − h)₊·ΣB − Q(t, λ), with each term at its worse end.
        deep, kept = np.arange(1, len(h) + 1) * STEP, np.zeros(len(h))
        for trial, start in zip(price * _TRIALS, single, strict=True):
            kept = np.maximum(kept, start - trial * deep * UP)
        cost, clips = (
            h * (float(question.sigma2) + kept) * DOWN,
            sum(one.count * one.clip for one in classes),
        )
        paid = (np.maximum(ramp[: len(h)], above(own)).cumsum() * STEP for own in prices)
        owed = ((above(own) - h).clip(0) * clips for own in weights)
        psi = [arb((cost - (a + b) * UP).min()) for a, b in zip(paid, owed, strict=True)]
    else:
        # Ψ = c·(e^t − K), where c is the rate, and Ψ − Q is least where c·e^t reaches λ.
        psi = [
            own.max(rate) - question.leaves * arb(rate) - own * (own / rate).max(ONE).log()
            for own in prices
        ]
    return (
        floor
        + total(p * (a + b) for p, a, b in zip(chances, psi, partition.tolist(), strict=True))
        - 1 / _LARGE
    )


def _least_h(question: Honest) -> Array:
    """On each step of depth that a permissible cell can have. As h has a single peak, it is least at an end."""
    need(question.least > math.exp(1 - DEEPEST), "this floor needs a min_leaf above 0")
    rarest = (
        (min(feature.shape.chances, default=0), times)
        for feature, times in question.model.counts.items()
    )
    smallest = math.prod((arb(chance) ** times for chance, times in rarest), start=ONE).max(
        question.least
    )
    ends = lows(
        question.h(arb(-k * STEP).exp().max(smallest))
        for k in range(int(above(-smallest.log()) / STEP) + 2)
    )
    return np.minimum(ends[:-1], ends[1:])


def _unscored(
    question: Any, proof: Fields, features: Counter[Feature], prices: Array
) -> tuple[Array, Array]:
    """For the features without scores: J at these prices, and G at the trials. Both are concave, so chords err low."""
    entries, families, price = (
        question.model.entries,
        defaultdict(list),
        proof.number("price", 1 / _LARGE),
    )
    lists = proof.items("cuts", len(entries))
    cuts = {
        shape: lists.rising(key) for (shape, *_), key in zip(entries, lists.content, strict=True)
    }
    for feature, times in features.items():
        if feature.whole.variance > 0:
            families[feature.shape].append((below(feature.whole.variance), times))
    partition, single = np.zeros(len(prices)), np.zeros(len(_TRIALS))
    for shape, members in question.track(families.items(), "The features"):
        # These only choose the prices, relative to a feature's variance, at which J and G are found.
        centres = np.sort([price / np.float64(variance) for variance, _ in members]).clip(
            1 / CAP, CAP / 1e6
        )
        count = min(len(_TRIALS) * len(members), max(2_000_000 // (len(cuts[shape]) + 9) ** 2, 150))
        grid = np.union1d(
            np.geomspace(centres[0] * _TRIALS[0], centres[-1] * _TRIALS[-1], count), centres[:count]
        )
        if question.uncuttable(shape):
            curves: Any = np.ones((2, len(grid)))
        elif shape.rise is not None:
            curves = np.transpose(
                [lows(_uniform_line(arb(relative))) for relative in grid.tolist()]
            )
        else:
            # The best sets of unordered levels are runs of their effects, if no set is barred as too rare.
            need(
                shape.ordered or shape.effects == sorted(shape.effects),
                "unordered levels must be sorted by effect",
            )
            curves = Bins(shape, cuts[shape]).cheapest(
                question.least if shape.ordered else ZERO, Terms(grid)
            )
        for variance, times in members:
            partition += times * variance * np.interp(prices / variance, grid, curves[0], left=0)
            single += (
                times * variance * np.interp(price * _TRIALS / variance, grid, curves[1], left=0)
            )
    return partition * DOWN, single * DOWN


def _uniform_line(price: arb) -> tuple[arb, arb]:
    """J and G for variance 1: the least 1/k² + λ·log k over whole k ≥ 1, and over real k ≥ 1."""
    best = (2 / price).sqrt().max(ONE)
    costs = [1 / (k * k) + price * k.log() for k in (best.floor().max(ONE), best.ceil(), best)]
    return costs[0].min(costs[1]), costs[2]
