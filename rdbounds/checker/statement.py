"""What was proved, as numbers and in words."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from .model import listed, written
from .published import THEOREMS
from .question import Question

_SHOWN = 200


@dataclass(frozen=True, repr=False)
class Verdict:
    """`lower` ≤ the least excess risk ≤ `upper`, whatever the file claims. An end with no proof is 0 or infinity."""

    lower: float
    upper: float
    lower_method: str
    #: The file's `leaves`, or its `n`, `sigma2`, `empty_leaf` and `min_leaf`.
    question: dict[str, Any]
    #: For each published bound in the file, a number that its formula reaches.
    published: dict[str, float]
    #: The claims that were not proved, with the reasons.
    failures: tuple[str, ...]
    claimed_lower: float
    claimed_upper: float
    #: The best floor that rdbounds found, and its method. Neither is checked.
    reported_lower: float
    reported_method: str
    sha256: str
    _asked: Question

    @property
    def holds(self) -> bool:
        """Whether every claim of the file is proved."""
        return not self.failures

    def to_dict(self) -> dict[str, Any]:
        plain = {
            key: None if value == math.inf else value
            for key, value in vars(self).items()
            if key[0] != "_"
        }
        return {
            "holds": self.holds,
            **plain,
            "failures": list(self.failures),
            "statement": repr(self),
        }

    def __repr__(self) -> str:
        lines = (
            textwrap.fill(line, 100, subsequent_indent="  " * line.startswith("-"))
            for line in self._lines()
        )
        return "\n".join(lines)

    def _lines(self) -> Iterator[str]:
        model, start = self._asked.model, 1
        yield f"The certificate {'holds' if self.holds else 'does not hold'}."
        yield from (f"- {failure}" for failure in self.failures)
        yield from (
            "",
            f"Let f(x) be {written(model.intercept)} plus the effects of these independent features:",
        )
        for shape, factors, name in model.entries[:_SHOWN]:
            numbers = f"x{start}" + f" to x{start + len(factors) - 1}" * (len(factors) > 1)
            times = f", times {listed(factors)}" * (set(factors) != {1})
            yield f"- {numbers}{f' ({name!r:.60})' * bool(name)}: {shape.words}{times}"
            start += len(factors)
        yield from [f"- x{start} to x{len(model.features)}: see the file"] * (
            len(model.entries) > _SHOWN
        )
        yield from (
            "",
            f"Consider {self._asked.words}. The least excess risk E (prediction - f(x))^2 among them is",
        )
        yield from ("", f"    at least {_rounded(self.lower)}, by the {self.lower_method} floor;")
        yield from (
            f"    at most {_rounded(self.upper, ROUND_CEILING)}, by the tree in the file.",
            "",
        )
        if self.reported_lower > self.claimed_lower * 1.01:
            yield (
                f"The file also reports the floor {_rounded(self.reported_lower)}, by the method "
                f"{self.reported_method!r:.40}. That higher floor is not checked."
            )
        yield from (
            f"The formula of {THEOREMS[key]} reaches {_rounded(low)}."
            for key, low in self.published.items()
        )
        yield "Taken on trust:"
        yield "- FLINT's balls, IEEE 754 floats, and the proofs in the rdbounds manual, which are not peer reviewed."
        if self.lower_method == "local_price" and any(
            feature.shape.rise is not None for feature in model.counts
        ):
            yield '- Gyorgy and Linder, "Optimal entropy-constrained scalar quantization of a uniform source".'
        if self.published:
            yield (
                f"- For those formulas alone, {' and '.join(map(THEOREMS.__getitem__, self.published))} of Tan, "
                'Agarwal and Yu, "A cautionary tale on fitting decision trees to data from additive models". They '
                "concern leaves that expect one sample and predict zero when empty, on features in the unit cube."
            )
        yield f"SHA-256 of the file: {self.sha256}"


def _rounded(bound: float, rounding: str = ROUND_FLOOR) -> str:
    """Six digits that are still a bound."""
    return f"{Context(prec=6, rounding=rounding).plus(Decimal(bound)):g}"
