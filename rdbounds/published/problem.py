"""The three general bounds in one form, as docs/proofs/published-bounds.md tabulates them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.models import Bits, FullModel, Model, SlopeModel, Structure
from rdbounds.published.sources import BitSource, LineSource, entropy


@dataclass(frozen=True)
class Problem:
    """The bound scale · inf_D {D + A·e^R(D)}, at the price A = noise_factor · σ²/n."""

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
        result[self.bit_index] = bits
        result[self.line_index] = lines
        return result

    def allocation(self, log_slope: float) -> Array:
        """Each feature's distortion at this slope."""
        return self.spread(self.bits.allocation(log_slope), self.lines.allocation(log_slope))

    @cached_property
    def distinct_bits(self) -> tuple[Array, Array, Array]:
        """The distinct bits as weight + iπ, which of them each bit is, and their counts."""
        return np.unique(
            self.bits.weight + 1j * self.bits.pi, return_inverse=True, return_counts=True
        )

    @cached_property
    def distinct_lines(self) -> tuple[Array, Array, Array]:
        """The distinct log caps, which of them each line has, and their counts."""
        return np.unique(self.lines.log_cap, return_inverse=True, return_counts=True)

    def distinct_at_most(self, limit: int) -> bool:
        """Whether there are at most this many distinct coordinates."""
        # A look at the first few usually spares the sorting of a very long list.
        for values in (self.bits.weight, self.lines.log_cap):
            if len(np.unique(values[: 4 * limit])) > limit:
                return False
        return len(self.distinct_bits[0]) + len(self.distinct_lines[0]) <= limit


def _bits(bits: Bits) -> tuple[BitSource, Array]:
    """The source of the bits that vary and have an effect, and which features those are."""
    index, beta, pi = bits
    # Equal probabilities are kept as one number. A stride of 0 shows that without a comparison.
    if len(pi) and (pi.strides[0] == 0 or (pi == pi[0]).all()):
        pi = pi[:1]
    weight = beta * beta
    pi = np.minimum(pi, 1 - pi)
    if not len(pi) or (weight.min() > 0 and pi.min() > 0):
        return BitSource(weight, pi), index
    keep = (weight > 0) & (pi > 0)
    return BitSource(weight[keep], np.broadcast_to(pi, keep.shape)[keep]), index[keep]


def _lines(index: Array, beta: Array, log_factor: Array | float) -> tuple[LineSource, Array]:
    """The source with the caps β²·e^log_factor that are not 0, and which features have them."""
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
    bit_source, bit_index = _bits(model.bits())
    log_entropy_power = 2 * lines.entropy - math.log(2 * math.pi * math.e)
    line_source, line_index = _lines(lines.index, lines.beta, log_entropy_power)
    return Problem(
        theorem="lemma_4_1" if len(lines.index) else "theorem_b_5",
        scale=0.5,
        noise_factor=1.0,
        d=model.d,
        bits=bit_source,
        lines=line_source,
        bit_index=bit_index,
        line_index=line_index,
    )


def slope_problem(model: SlopeModel) -> Problem:
    """Theorem C.1, whose coordinates are all lines."""
    log_factor = math.log(model.q_min) + math.log(model.volume / 12) if model.q_min else -math.inf
    line_source, line_index = _lines(np.arange(model.d), model.beta, log_factor)
    return Problem(
        theorem="theorem_c_1",
        scale=1.0,
        noise_factor=model.volume / 4,
        d=model.d,
        bits=BitSource(np.zeros(0), np.zeros(0)),
        lines=line_source,
        bit_index=np.zeros(0, dtype=int),
        line_index=line_index,
    )
