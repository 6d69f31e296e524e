"""A floor under a copula for trees too fine for the bins: Shannon's lower bound for each line, given T.

It is loose by a constant factor, but it falls at the right rate for any n. docs/proofs/copula.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula.floor import frame
from rdbounds.floors.prices import interval
from rdbounds.risk import UNRELATED, Question


class Certificate(NamedTuple):
    #: The certificate for the features outside the blocks and for the depths, and each block's D.
    outer: interval.Certificate
    spreads: tuple[Array, ...]


def declines(question: Question) -> str | None:
    shapes = (shape for block in copula.sound_blocks(question.model)[0] for shape in block.shapes)
    return copula.declines(question) or (
        None if any(shape.line() for shape in shapes) else UNRELATED
    )


def powers_of(question: Question, spreads: tuple[Array, ...]) -> Array:
    """exp(2h)/(2πe) for each straight component that is not 0, with h its entropy given T."""
    found = []
    for block, spread in zip(copula.sound_blocks(question.model)[0], spreads, strict=True):
        for shape, scale, given in zip(
            block.shapes, block.scale, frame(block, spread).spread, strict=True
        ):
            if scale and (line := shape.line()):
                entropy = line[1] + math.log(abs(line[0]))
                share = math.exp(2 * entropy - math.log(2 * math.pi * math.e * shape.variance))
                found.append((scale * block.unit) ** 2 * share * given)
    return down(np.array([power for power in found if power > 0]), margin=1e3 * QUADRATURE)


def floor_of(question: Question, outer: interval.Certificate, powers: Array) -> float:
    price = max(outer.price, 0)
    errors = np.minimum(powers, price / 2)
    inner = (
        errors.sum() + price / 2 * (np.log(powers) - np.log(errors)).sum() if errors.all() else 0.0
    )
    return interval.check(question, outer) + down(inner)


def check(question: Question, certificate: Certificate) -> float:
    outer, spreads = certificate
    return 0.0 if declines(question) else floor_of(question, outer, powers_of(question, spreads))
