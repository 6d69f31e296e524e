"""A quick floor for leaves of any size, on uniform lines and fair bits.

Each point is charged at the last node on its path that expects half a sample.
docs/proofs/rarity-program.md has the proof.
"""

import math

import numpy as np

from rdbounds._core import down
from rdbounds.floors.prices.cut_costs import NEVER_FINE, conjugate, curves_of
from rdbounds.risk import KAPPA, UNRELATED, Kind, Question, inverse_count


def declines(question: Question) -> str | None:
    if question.rule != "ancestor" or question.outside(Kind.HONEST, Kind.ANY_LEAF):
        return UNRELATED
    model = question.model
    index, _, pi = model.bits()
    others = [
        index[pi != 0.5],
        *(members for shape, members, _ in model.families() if shape.span is None),
    ]
    if model.variances[np.concatenate(others)].any():
        return "some features are neither fair bits nor straight lines on uniform features"
    return None


def check(question: Question, certificate: tuple[()]) -> float:
    if declines(question):
        return 0.0
    if question.n == 1:
        return down(2 * question.model.variance + question.sigma2)
    n, curves = question.n, curves_of(question, NEVER_FINE, 0.0)
    t = np.linspace(0, max(math.log(n / 2), 0), 20_000)
    h = np.minimum(inverse_count(np.exp(-t), n), KAPPA)
    # The last entry is for the nodes that expect from half a sample to two.
    h, deepest = np.append(np.minimum(h[:-1], h[1:]), 2 / 9), np.append(t[1:], math.log(20 * n))
    variance = np.maximum(conjugate(curves.price, curves.single, deepest), 0)
    return down(float((variance + question.sigma2 * h).min()))
