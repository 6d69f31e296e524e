"""The three general bounds of Tan, Agarwal and Yu. See docs/proofs/published-bounds.md.

Each is scale·inf {D + A·exp R(D)}, where D and R are sums over the features. For every α > 0,
A·e^R ≥ αR + α(1 + log(A/α)), so each feature's D + αR can be minimised alone. That is the dual
under "Methods", and the file supplies its α.
"""

from collections import Counter
from itertools import groupby

from flint import arb

from .balls import ONE, ZERO, Unproved, need
from .fields import SMALLEST_POSITIVE, Fields
from .histogram import PARTS, Histogram
from .model import Feature
from .question import Honest
from .shapes import Continuous
from .work import spend

THEOREMS = {"theorem_b_5": "Theorem B.5", "lemma_4_1": "Lemma 4.1", "theorem_c_1": "Theorem C.1"}
_KEYS = ("theorem", "value", "log_multiplier")


def value(question: Honest, entry: Fields) -> arb:
    """A number that is at most the bound which this entry of `published` names."""
    theorem = entry.choice("theorem", THEOREMS)
    alpha = arb(entry.number("log_multiplier")).exp()
    if theorem == "theorem_c_1":
        entry.only(*_KEYS, "slopes", "volume")
        return _slope_bound(question, entry, alpha)
    entry.only(*_KEYS)
    return _linear_bound(question, alpha, lines_allowed=theorem == "lemma_4_1")


def _dual(feature_minima: arb, rate_factor: arb, alpha: arb) -> arb:
    """Σ_j min (D_j + αR_j) + α(1 + log(A/α)), where A is `rate_factor`."""
    return feature_minima + alpha * (1 + (rate_factor / alpha).log())


def _linear_bound(question: Honest, alpha: arb, *, lines_allowed: bool) -> arb:
    """Theorem B.5, which takes only bits, or Lemma 4.1, which also takes straight lines."""
    spend(16 * len(question.model.counts))
    minima = ZERO
    for feature, count in question.model.counts.items():
        shape = feature.shape
        if not isinstance(shape, Continuous):
            minima += count * _bit_minimum(feature, alpha)
        elif lines_allowed and shape.slope is not None:
            slope = feature.factor * shape.slope
            entropy_power = (2 * shape.entropy - 1).exp() / (2 * arb.pi())
            minima += count * _line_minimum(slope * slope * entropy_power, alpha)
        else:
            raise Unproved("a feature is neither a bit nor, for Lemma 4.1, a straight line")
    return _dual(minima, question.sigma2 / question.counts.n, alpha) / 2


def _slope_bound(question: Honest, entry: Fields, alpha: arb) -> arb:
    """Theorem C.1, on a box within which each term is as steep as the entry says."""
    features = question.model.features
    volume = arb(entry.number("volume", SMALLEST_POSITIVE, 1))
    slopes = entry.numbers("slopes", 0, len(features))
    spend(3 * len(features))
    log_volume = ZERO
    minima = ZERO
    for (feature, slope), count in Counter(zip(features, slopes, strict=True)).items():
        spend(14)
        log_volume += count * _steep_mass(feature, slope).log()
        minima += count * _line_minimum(volume * slope * slope / 12, alpha)
    need(
        log_volume.is_zero() or log_volume >= volume.log(),
        "the slopes do not hold on a box of that volume",
    )
    return _dual(minima, volume * question.sigma2 / (4 * question.counts.n), alpha)


def _bit_minimum(feature: Feature, alpha: arb) -> arb:
    """The least β²δ + α(H(π) − H(δ)) for δ ≤ π, where π is the chance of the rarer level.

    Without that limit, the best δ has the odds exp(−β²/α). If that δ is above π, then π is best.
    """
    need(feature.shape.levels <= 2, "a feature has more than two levels")
    pi = arb(feature.shape.rarest)
    squared_step = feature.step * feature.step
    best_odds = (-squared_step / alpha).exp()
    if feature.shape.levels == 1 or best_odds / (1 + best_odds) > pi:
        return squared_step * pi
    entropy = -pi * pi.log() - (1 - pi) * (-pi).log1p()
    return alpha * (entropy - best_odds.log1p())


def _line_minimum(cap: arb, alpha: arb) -> arb:
    """The least D + (α/2)·log(cap/D) for D ≤ cap. Dropping that limit can only lower it."""
    if cap < alpha / 2:
        return cap
    return alpha / 2 * (1 + (2 * cap / alpha).log())


def _steep_mass(feature: Feature, slope: float) -> arb:
    """The mass of an interval on which the term rises, or falls, this fast against probability."""
    shape = feature.shape
    if not isinstance(shape, Histogram):
        raise Unproved("a feature is not continuous on a bounded interval")
    if slope == 0 or abs(feature.factor * shape.whole_pace) >= slope:
        return ONE
    spend(2 * PARTS)
    directions = [_direction(feature.factor * pace, slope) for pace in shape.part_paces]
    steep_runs = [len(list(run)) for direction, run in groupby(directions) if direction != 0]
    return arb(max(steep_runs, default=0)) / PARTS


def _direction(pace: arb, slope: float) -> int:
    """1 if the pace is certainly at least the slope, −1 if at most its negative, and else 0."""
    if pace >= slope:
        return 1
    if pace <= -slope:
        return -1
    return 0
