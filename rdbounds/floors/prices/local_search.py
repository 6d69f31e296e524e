"""The search for a local price.

It chooses the features that get scores, runs the ascent of `local_ascent` on coarse bins, tunes a
few overall factors, and carries the scores over to fine bins. See "The search" in
docs/proofs/local-price.md.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.classes import kinds
from rdbounds.cells.runs import runs_of
from rdbounds.features import Bins
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.floors.prices.fibres import Ramp
from rdbounds.floors.prices.local import FINEST, Certificate, Scoring, check, own_h
from rdbounds.floors.prices.local_ascent import Ascent, ScoredClass
from rdbounds.floors.prices.search import best_interval, simplex_search
from rdbounds.risk import Budget, Honest

#: Limits on the classes with scores, on those of them with many levels, and on their members.
_MAX_CLASSES = 64
_MAX_CURVES = 12
_MAX_MEMBERS = 200
#: A feature with more levels than this counts as a curve.
_FEW_LEVELS = 8
_ROUNDS = 40
#: The bins for the ascent and for the certificate. The work grows with the square of the bins, so
#: the classes get shares whose squares sum to about 1, though none gets less than `_LEAST_SHARE`.
_COARSE_BINS = 72
_FINE_BINS = 420
_LEAST_SHARE = 0.15
#: A smaller loss on the coarse bins is not worth two more checks on the fine ones.
_CLEAR_LOSS = 0.005
#: The largest slope of h against the rarity.
_STEEPEST_H = 0.146
#: Multiples of this number have fractional parts that spread evenly.
_GOLDEN = 0.618


def search(question: Honest | Budget, scale: float) -> Certificate:
    """A certificate for a question whose risk is roughly `scale`."""
    # On uniform lines and fair bits the best price is a constant.
    constant = cuttable(question).cuts_evenly
    lowest_price = scale * (1e-9 if constant else 1e-3)
    price = best_interval(question).price
    price = max(price, lowest_price, 1e-60 * question.model.variance, 1e-250)
    if constant:
        return Ascent.starting_at(question, price, ramp_for(question, price), []).certificate()

    classes = _binned_classes(question, _choose_classes(question, price))
    ascent = Ascent.starting_at(question, price, ramp_for(question, price), classes)
    if classes:
        for k in range(_ROUNDS):
            # The pace falls like 1/k, and fades to nothing over the last third of the rounds.
            pace = min(0.8, 5 / (k + 1)) * min(1, 3 * (1 - k / _ROUNDS))
            ascent.advance(pace, jitter=k * _GOLDEN % 1 - 0.5)
    coarse = ascent.certificate()
    scoring = ascent.scoring()
    factors = _best_factors(question, coarse, scoring, scale)
    untuned = ascent.certificate(fine=True)
    tuned = _multiplied(untuned, factors)
    if _lose_on_coarse_bins(coarse, scoring, factors):
        return max(tuned, untuned, key=partial(check, question))
    return tuned


def ramp_for(question: Honest | Budget, price: float) -> Ramp:
    """A first choice of the ramp, which is what one more unit of rarity costs a leaf at least.

    For a budget, the ramp reaches the price at the rarity log K. For an honest tree, it follows the
    slope of the noise term σ²h, which is about σ²·e^t/n until h is at its steepest.
    """
    if isinstance(question, Budget):
        return Ramp(rate=price / question.leaves, bend=100.0)
    rate = max(0.995 * question.sigma2, 1e-9 * price) / question.n
    return Ramp(rate, bend=max(math.log(_STEEPEST_H * question.n), 0))


def _choose_classes(question: Honest | Budget, price: float) -> list[Array]:
    """The members of each class that gets scores, strongest first.

    A class holds features of one kind and one variance that may be worth cutting near this price.
    """
    model = question.model
    kind = kinds(model, question.least_mass)
    waiting = (model.variances > 0.01 * price) & (kind > 0)
    classes: list[Array] = []
    curves_seen = 0
    while waiting.any() and len(classes) < _MAX_CLASSES and curves_seen < 4 * _MAX_CURVES:
        j = int(np.where(waiting, model.variances, 0).argmax())
        as_strong = model.variances >= model.variances[j] * (1 - 1e-9)
        members = np.flatnonzero(waiting & (kind == kind[j]) & as_strong)
        waiting[members] = False

        feature = model.feature(j)
        if (feature.levels or math.inf) > _FEW_LEVELS:
            curves_seen += 1
            if curves_seen > _MAX_CURVES:
                continue
        if feature.span and feature.variance > 30 * price:
            # A uniform line that is cut into many pieces does better with its closed form.
            continue
        if feature.ordered and sum(map(len, classes)) + len(members) <= _MAX_MEMBERS:
            # Bits of one kind may take different values, and then they cannot share their cuts.
            cut = feature.bins(2).cuts
            alike = [np.array_equal(model.feature(i).bins(2).cuts, cut) for i in members.tolist()]
            classes.append(members[alike])
    return classes


def _binned_classes(question: Honest | Budget, groups: list[Array]) -> list[ScoredClass]:
    """Each class with its coarse and fine bins, and with all its scores at 0."""
    features = [question.model.feature(int(members[0])) for members in groups]
    needs = np.array([0.0 if one.levels == 2 else one.variance**0.25 for one in features])
    shares = (needs / (np.linalg.norm(needs) or 1)).clip(_LEAST_SHARE)

    classes = []
    for members, feature, share in zip(groups, features, shares, strict=True):
        finest = feature.bins(FINEST)
        coarse_starts = _bin_starts(finest, share * _COARSE_BINS, question.least_mass)
        fine_starts = _bin_starts(finest, share * _FINE_BINS, question.least_mass)
        table = runs_of(replace(finest.merged(coarse_starts), divisible=False))
        h = own_h(question, table)
        log_factor = np.zeros(len(coarse_starts))
        classes.append(
            ScoredClass(members, finest, coarse_starts, fine_starts, table, h, log_factor)
        )
    return classes


def _bin_starts(bins: Bins, count: float, least_mass: float) -> Array:
    """Where each of about `count` wider bins starts among these bins.

    The wider bins have equal shares of a mixture of three things: the mass, the density of the best
    quantiser's cuts, and the nearness to a tail that is only just permissible.
    """
    if len(bins) <= count:
        return np.arange(len(bins))
    mass, mean, variance = bins.moments
    tail_mass = np.minimum(np.cumsum(mass), np.cumsum(mass[::-1])[::-1])
    cut_density = np.cbrt(mass * (variance + np.gradient(mean) ** 2 / 12))
    cut_density[tail_mass <= least_mass / 2] = 0
    near_limit = mass / tail_mass * np.exp(-2 * np.log(tail_mass / least_mass) ** 2)
    near_limit[cut_density == 0] = 0

    share = 0.3 * mass + cut_density / (cut_density.sum() or 1) + 0.1 * near_limit
    wide_bin = np.floor((np.cumsum(share) - share / 2) * count / share.sum())
    starts = np.flatnonzero(np.diff(wide_bin, prepend=-1))
    # The first and last bins may be unbounded, so they are kept apart.
    return np.union1d(starts, [1, len(bins) - 1])


def _best_factors(
    question: Honest | Budget, coarse: Certificate, scoring: Scoring, scale: float
) -> Array:
    """The logarithms of the factors for `_multiplied` that do best on the coarse bins.

    For a budget, the price and the rate are tuned. For an honest tree, all but the rate are.
    """
    first_steps = np.diag([0.1, 0.1, -0.5, 0.3, -0.4])
    moves = first_steps[[0, 1] if isinstance(question, Budget) else [0, 2, 3, 4]]

    def loss(point: Array) -> float:
        return -scoring.floor(_multiplied(coarse, point @ moves), stride=5) / scale

    tries = min(10 * len(moves), 10 + 200 // (1 + len(coarse.classes)))
    return simplex_search(loss, np.zeros(len(moves)), 1, tries, 3e-4) @ moves


def _lose_on_coarse_bins(coarse: Certificate, scoring: Scoring, factors: Array) -> bool:
    """Whether the factors clearly lower the floor on the coarse bins.

    They were tuned on a quick estimate of that floor, and may have followed its errors.
    """
    untuned_floor = scoring.floor(coarse)
    lost = untuned_floor - scoring.floor(_multiplied(coarse, factors))
    return lost > _CLEAR_LOSS * abs(untuned_floor)


def _multiplied(certificate: Certificate, logs: Array) -> Certificate:
    """The certificate with its price, rate, weight, weight's step and clips each times a factor."""
    on_price, on_rate, on_weight, on_weight_step, on_clip = np.exp(logs.clip(-3, 3)).tolist()
    return certificate._replace(
        price=on_price * certificate.price,
        rate=on_rate * certificate.rate,
        weight=on_weight * certificate.weight,
        weight_step=min(on_weight_step * certificate.weight_step, 1.2 * certificate.step),
        classes=tuple(one._replace(clip=on_clip * one.clip) for one in certificate.classes),
    )
