"""The floor under a Gaussian copula: the interval bound, plus each block's part of J(λ)."""

from functools import lru_cache
from typing import NamedTuple

from rdbounds.floors.copula.block import Block, Proof, block_of, proved
from rdbounds.floors.prices import interval
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Kind, Question

#: Below the first eigenvalue rounding could spoil the proof, so the block is left out. Below the second it is weak.
_SINGULAR, _WEAK = 1e-9, 0.005


class Certificate(NamedTuple):
    #: The certificate for the features outside the blocks and for the depths. It holds λ.
    outer: interval.Certificate
    proofs: tuple[Proof, ...]
    note: str | None = None


@lru_cache(maxsize=2)
def sound_blocks(model: FullModel) -> tuple[list[Block], bool]:
    """The blocks that add to f, strongest first, and whether any is so nearly singular as to weaken the floor."""
    blocks = [block_of(model, index) for index in model.blocks if model.variances[index].any()]
    sound = [block for block in blocks if block.least_eigenvalue >= _SINGULAR]
    return sorted(sound, key=lambda block: -block.unit), any(block.least_eigenvalue < _WEAK for block in blocks)


def declines(question: Question) -> str | None:
    if question.asks is Kind.ANY_LEAF and question.model.structure is Structure.COPULA:
        return "the features are correlated"
    return question.outside(Kind.HONEST, Kind.BUDGET, structures=(Structure.COPULA,))


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    price, blocks = max(certificate.outer.price, 0), sound_blocks(question.model)[0]
    inner = sum(proved(block, proof, price) for block, proof in zip(blocks, certificate.proofs, strict=True))
    return interval.check(question, certificate.outer) + inner
