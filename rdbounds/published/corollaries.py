"""The paper's explicit corollaries, each for the best number s of leading coefficients.

Each function gives a result for every sample size, or the reason that it does not apply. The
formulas are under "The corollaries" in docs/proofs/published-bounds.md.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rdbounds._core import STEP, SUM, Array, Result, down, up
from rdbounds.models import Bits, Lines, SlopeModel
from rdbounds.published.sources import entropy

_NO_SIGNAL = "every coefficient is 0"
_NO_NOISE = "it needs a noise variance above 0"


@dataclass(frozen=True, repr=False)
class Corollary(Result):
    """A closed-form bound, or the reason that there is none."""

    theorem: str
    side: str
    value: float | None
    #: The number of coefficients that it uses.
    s: int | None = None
    reason: str | None = None
    #: True if it applies but says nothing.
    vacuous: bool = False
    #: True if it holds only in the limit of large n.
    asymptotic: bool = False

    def to_dict(self) -> dict[str, Any]:
        data = asdict(self)
        for key in ("s", "reason"):
            if data[key] is None:
                del data[key]
        return data


def inapplicable(theorem: str, reason: str) -> Corollary:
    """The result for a theorem whose assumptions do not hold."""
    if theorem == "proposition_5_2":
        return Corollary(theorem, "upper", None, reason=reason, asymptotic=True)
    return Corollary(theorem, "lower", None, reason=reason)


def _leading(beta: Array) -> tuple[Array, Array]:
    """Each count s, and log β₀², where β₀ is the least of the s largest |β|."""
    size = np.sort(np.abs(beta[beta != 0]))[::-1]
    return np.arange(1, len(size) + 1), 2 * np.log(size)


def _power_law(
    theorem: str, s: Array, log_signal: Array, log_noise: float, log_factor: float
) -> Corollary:
    """The best over s of  factor · s · signal^(s/(s+2)) · noise^(2/(s+2))."""
    logs = log_factor + np.log(s) + (s * log_signal + 2 * log_noise) / (s + 2)
    best = int(np.argmax(logs))
    rounding_steps = 64 + abs(log_signal[best]) + abs(log_noise) + abs(log_factor)
    value = float(down(math.exp(logs[best]), margin=rounding_steps * STEP))
    return Corollary(theorem, "lower", value if value > 1e-300 else 0.0, int(s[best]))


def theorem_4_2(lines: Lines, sizes: list[int], sigma2: float) -> list[Corollary] | str:
    """The lower bound for a linear f of continuous features that have one entropy."""
    s, log_square = _leading(lines.beta)
    entropies = lines.entropy[lines.beta != 0]
    if not len(s):
        return _NO_SIGNAL
    if np.ptp(entropies) > 0:
        return "it needs one marginal for all features"
    if sigma2 == 0:
        return [Corollary("theorem_4_2", "lower", 0.0, len(s))] * len(sizes)
    signal = log_square + 2 * entropies[0] - math.log(math.pi * math.e)
    return [
        _power_law("theorem_4_2", s, signal, math.log(sigma2) - math.log(n), -math.log(4))
        for n in sizes
    ]


def theorem_5_1(model: SlopeModel, sizes: list[int], sigma2: float) -> list[Corollary] | str:
    """The lower bound for an additive f with least slopes in a box."""
    s, log_square = _leading(model.beta)
    if not len(s):
        return "every slope bound is 0"
    if sigma2 == 0 or model.q_min == 0:
        return [Corollary("theorem_5_1", "lower", 0.0, len(s))] * len(sizes)
    signal = log_square + math.log(model.q_min) - math.log(12)
    noises = (math.log(sigma2) - math.log(4 * n) for n in sizes)
    return [_power_law("theorem_5_1", s, signal, noise, math.log(model.volume)) for noise in noises]


def theorem_5_3(bits: Bits, sizes: list[int], sigma2: float) -> list[Corollary] | str:
    """The lower bound for a linear f of bits that have one probability."""
    s, log_square = _leading(bits.beta)
    # The formula divides by s − 1.
    s = s[1:]
    log_square = log_square[1:]
    pi = np.minimum(bits.pi, 1 - bits.pi)[bits.beta != 0]
    if not len(s):
        return "it needs at least two nonzero coefficients"
    if np.ptp(pi) > 1e-15:
        return "it needs one probability for all bits"
    if sigma2 == 0:
        return _NO_NOISE
    log_base = math.log(2) + log_square + s * (1 - float(entropy(pi.min()))) - math.log(sigma2)
    scale = s * np.exp(log_square) / 2
    return [_best_for_bits(s, scale, log_base + math.log(n)) for n in sizes]


def _best_for_bits(s: Array, scale: Array, log_base: Array) -> Corollary:
    """The best over s of scale · (1 − base^(1/(s−1))), rounded down."""
    values = scale * -np.expm1(np.minimum(log_base / (s - 1) + SUM, 0))
    best = int(np.argmax(values))
    if values[best] > 0:
        return Corollary("theorem_5_3", "lower", float(down(values[best])), int(s[best]))
    reason = "vacuous: its formula is positive only when the noise swamps all n samples"
    return Corollary("theorem_5_3", "lower", None, reason=reason, vacuous=True)


def proposition_5_2(slopes: Array, sizes: list[int], sigma2: float) -> list[Corollary] | str:
    """The upper bound for a linear f on the uniform cube, with the exponent of σ corrected."""
    s = int(np.count_nonzero(slopes))
    if not s:
        return _NO_SIGNAL
    if sigma2 == 0:
        return _NO_NOISE
    constant = up(168 * s * float(np.abs(slopes).max()) ** 2 + 6)
    results = []
    for n in sizes:
        log_value = math.log(constant) + (math.log(sigma2) - math.log(n)) * 2 / (s + 2)
        if log_value < 709:
            result = Corollary("proposition_5_2", "upper", math.exp(log_value), s, asymptotic=True)
        else:
            result = inapplicable("proposition_5_2", "it is too large for a float")
        results.append(result)
    return results
