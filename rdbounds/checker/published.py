"""The three general bounds of Tan, Agarwal and Yu, each from its multiplier: docs/proofs/published-bounds.md.

Each is scale·inf {D + A·e^R(D)}. As A·e^R ≥ αR + α(1 + log(A/α)) for every α > 0, each feature can be minimised alone.
"""

from collections import Counter
from itertools import groupby, pairwise

from flint import arb, fmpq

from .balls import ONE, ZERO, need, total
from .fields import Fields
from .model import Feature
from .question import Honest
from .shapes import Histogram

THEOREMS = {"theorem_b_5": "Theorem B.5", "lemma_4_1": "Lemma 4.1", "theorem_c_1": "Theorem C.1"}
_PARTS = 64


def value(question: Honest, fields: Fields) -> arb:
    """A number that is at most the bound."""
    theorem, model = fields.choice("theorem", THEOREMS), question.model
    fields.only(
        "theorem", "value", "log_multiplier", *("slopes", "volume") * (theorem == "theorem_c_1")
    )
    alpha, price = arb(fields.number("log_multiplier")).exp(), question.sigma2 / question.n
    if theorem == "theorem_c_1":
        scale, volume = ONE, arb(fields.number("volume", 5e-324, 1))
        entries = Counter(
            zip(model.features, fields.numbers("slopes", 0, len(model.features)), strict=True)
        ).items()
        box = total(times * _longest(feature, slope).log() for (feature, slope), times in entries)
        need(box.is_zero() or box >= volume.log(), "the slopes do not hold on a box of that volume")
        price *= volume / 4
        parts = total(
            times * _line(volume * slope * slope / 12, alpha) for (_, slope), times in entries
        )
    else:
        scale, parts = ONE / 2, ZERO
        for feature, times in model.counts.items():
            parts += times * _linear(feature, alpha, lines=theorem == "lemma_4_1")
    return scale * (parts + alpha * (1 + (price / alpha).log()))


def _linear(feature: Feature, alpha: arb, *, lines: bool) -> arb:
    """The least D + αR of a bit or of a straight line."""
    shape = feature.shape
    if not shape.chances:
        need(
            lines and shape.slope is not None,
            "a feature is neither a bit nor, for Lemma 4.1, a straight line",
        )
        return _line(
            (feature.factor * shape.slope) ** 2 * (2 * shape.entropy() - 1).exp() / (2 * arb.pi()),
            alpha,
        )
    need(shape.size <= 2, "a feature has more than two levels")
    pi, weight = arb(min(shape.chances)), feature.step * feature.step
    odds = (-weight / alpha).exp()
    if shape.size == 1 or odds / (1 + odds) > pi:
        return weight * pi
    return alpha * (-pi * pi.log() - (1 - pi) * (-pi).log1p() - odds.log1p())


def _line(cap: arb, alpha: arb) -> arb:
    """The least D + (α/2)·log(w/D) for D ≤ w. Dropping that limit can only lower it."""
    return cap if cap < alpha / 2 else alpha / 2 * (1 + (2 * cap / alpha).log())


def _longest(feature: Feature, slope: float) -> arb:
    """The mass of an interval on which φ rises or falls this fast against probability."""
    shape = feature.shape
    need(isinstance(shape, Histogram), "a feature is not continuous on a bounded interval")
    if not slope or abs(feature.factor * shape.pace(*shape.ends)) >= slope:
        return ONE
    edges = [shape.ends[0], *(shape.quantile(fmpq(k, _PARTS)) for k in range(1, _PARTS + 1))]
    paces = (feature.factor * shape.pace(*ends) for ends in pairwise(edges))
    signs = [(pace >= slope) - (pace <= -slope) for pace in paces]
    return arb(max((len(list(run)) for sign, run in groupby(signs) if sign), default=0)) / _PARTS
