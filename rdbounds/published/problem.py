"""A published bound as a problem: scale · inf_D { D + A·e^R(D) }, with A = noise_factor · σ²/n."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.models import FullModel, Model, SlopeModel, Structure
from rdbounds.published.sources import BitSource, LineSource, entropy


@dataclass(frozen=True)
class Problem:
    theorem: str
    scale: float
    noise_factor: float
    d: int
    bits: BitSource
    lines: LineSource
    #: Which features the sources hold. Those with no distortion to trade are dropped.
    bit_index: Array
    line_index: Array

    def log_price(self, n: int, sigma2: float) -> float:
        """log A."""
        return math.log(self.noise_factor) + math.log(sigma2) - math.log(n)

    @cached_property
    def cap(self) -> float:
        """The distortion at rate 0."""
        return float(self.allocation(math.inf).sum())

    @property
    def full_rate(self) -> float:
        """The rate at distortion 0."""
        entropies = np.broadcast_to(entropy(self.bits.pi), self.bit_index.shape)
        return math.inf if len(self.line_index) else float(entropies.sum())

    def spread(self, bits: Array, lines: Array) -> Array:
        """The sources' distortions, one per feature."""
        result = np.zeros(self.d)
        result[self.bit_index], result[self.line_index] = bits, lines
        return result

    def allocation(self, log_slope: float) -> Array:
        return self.spread(self.bits.allocation(log_slope), self.lines.allocation(log_slope))

    @cached_property
    def distinct_bits(self) -> tuple[Array, Array, Array]:
        """The distinct bits as weight + iπ, which of them each bit is, and their counts."""
        return np.unique(
            self.bits.weight + 1j * self.bits.pi, return_inverse=True, return_counts=True
        )

    @cached_property
    def distinct_lines(self) -> tuple[Array, Array, Array]:
        return np.unique(self.lines.log_cap, return_inverse=True, return_counts=True)

    def distinct_at_most(self, limit: int) -> bool:
        if (
            max(
                len(np.unique(values[: 4 * limit]))
                for values in (self.bits.weight, self.lines.log_cap)
            )
            > limit
        ):
            return False
        return len(self.distinct_bits[0]) + len(self.distinct_lines[0]) <= limit


def _lines(index: Array, beta: Array, log_factor: Array | float) -> tuple[LineSource, Array]:
    with np.errstate(divide="ignore"):
        log_cap = 2 * np.log(np.abs(beta)) + log_factor
    keep = log_cap > -np.inf
    return LineSource(log_cap[keep]), index[keep]


def linear_problem(model: Model) -> Problem:
    """Theorem B.5 if every feature is a bit, else Lemma 4.1."""
    if model.structure is not Structure.INDEPENDENT:
        rule = "must be additive, on independent features, for Lemma 4.1 and Theorem B.5"
        raise InputError("model", f"{rule}; else use bracket")
    lines = model.lines() if isinstance(model, FullModel) else None
    if lines is None or not isinstance(model, FullModel):
        got = f"got this {type(model).__name__}, for which slope_bound or bracket may serve"
        raise InputError(
            "model", f"must be linear in independent bits or continuous features; {got}"
        )
    index, beta, pi = model.bits()
    if len(pi) and (not pi.strides[0] or (pi == pi[0]).all()):
        pi = pi[:1]
    weight, pi = beta * beta, np.minimum(pi, 1 - pi)
    if len(pi) and not (weight.min() > 0 and pi.min() > 0):
        keep = (weight > 0) & (pi > 0)
        index, weight, pi = index[keep], weight[keep], np.broadcast_to(pi, keep.shape)[keep]
    source, line_index = _lines(
        lines.index, lines.beta, 2 * lines.entropy - math.log(2 * math.pi * math.e)
    )
    theorem = "lemma_4_1" if len(lines.index) else "theorem_b_5"
    return Problem(theorem, 0.5, 1.0, model.d, BitSource(weight, pi), source, index, line_index)


def slope_problem(model: SlopeModel) -> Problem:
    log_factor = math.log(model.q_min) + math.log(model.volume / 12) if model.q_min else -math.inf
    source, index = _lines(np.arange(model.d), model.beta, log_factor)
    no_bits = BitSource(np.zeros(0), np.zeros(0))
    return Problem("theorem_c_1", 1.0, model.volume / 4, model.d, no_bits, source, index[:0], index)
