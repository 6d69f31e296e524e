"""A floor under a copula for trees too fine for the bins: Shannon's lower bound for each line.

It is loose by a constant factor, but it falls at the right rate for any n. The section "Very fine
trees" of docs/proofs/copula.md has the proof.

A *line* is a continuous feature whose function is linear. Given the side information T, the scores
are independent, and `spreads` holds their variances for each block. The `outer` certificate is that
of the interval bound, which covers the other features and the leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula.blocks import frame, sound_blocks
from rdbounds.floors.prices import interval
from rdbounds.risk import UNRELATED, Budget, Honest

COVERS = copula.COVERS


class Certificate(NamedTuple):
    """The interval bound's certificate, which holds λ, and the diagonal of each block's D."""

    outer: interval.Certificate
    spreads: tuple[Array, ...]


def declines(question: Honest | Budget) -> str | None:
    """Why the floor does not apply, if it does not. It needs a line in some block."""
    reason = copula.declines(question)
    if reason:
        return reason
    for block in sound_blocks(question.model):
        if any(shape.line() for shape in block.shapes):
            return None
    return UNRELATED


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves."""
    if declines(question):
        return 0.0
    return floor_of(question, certificate.outer, entropy_powers(question, certificate.spreads))


def entropy_powers(question: Honest | Budget, spreads: tuple[Array, ...]) -> Array:
    """exp(2h)/(2πe) for each line that has an effect, where h is its entropy given T."""
    powers = []
    for block, spread in zip(sound_blocks(question.model), spreads, strict=True):
        variances_given_t = frame(block, spread).spread
        for shape, scale, given_t in zip(block.shapes, block.scale, variances_given_t, strict=True):
            line = shape.line() if scale else None
            if line is None:
                continue
            slope, entropy_of_x = line
            entropy = entropy_of_x + math.log(abs(slope))
            # The entropy power as a share of the variance, which is 1 for a normal law.
            share = math.exp(2 * entropy - math.log(2 * math.pi * math.e * shape.variance))
            powers.append((scale * block.unit) ** 2 * share * given_t)
    return down(np.array([power for power in powers if power > 0]), margin=1e3 * QUADRATURE)


def floor_of(question: Honest | Budget, outer: interval.Certificate, powers: Array) -> float:
    """The interval bound, plus the least of v + (λ/2)·log₊(w/v) for each entropy power w."""
    price = max(outer.price, 0)
    errors = np.minimum(powers, price / 2)
    from_lines = 0.0
    if errors.all():
        from_lines = errors.sum() + price / 2 * (np.log(powers) - np.log(errors)).sum()
    return interval.check(question, outer) + down(from_lines)
