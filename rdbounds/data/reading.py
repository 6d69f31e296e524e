"""How a column's cells stand for the numbers that models and trees see."""

import math
from dataclasses import dataclass, field

import numpy as np

KINDS = ("number", "date", "time", "yes/no", "levels")
#: The labels of a text column's gaps, and of its rare levels together.
GAP, OTHER = "(missing)", "(other)"
_SECONDS = {"date": 86_400, "time": 3600}


@dataclass(frozen=True)
class Reading:
    """Dates are days since 1970, times are hours, no and yes are 0 and 1, and levels are positions in `labels`."""

    kind: str = "number"
    #: The levels, or the user's words for 0 and 1.
    labels: tuple[str, ...] = ()
    #: What stands before and after a number.
    unit: tuple[str, str] = ("", "")
    #: How the fitted table settled 1,234 and 01/02/2024, where it did.
    decimal: str | None = None
    date_order: str | None = None
    #: Texts that mean no value, beyond the usual ones.
    missing: tuple[str, ...] = ()
    #: Other texts with a known value.
    aliases: dict[str, float] = field(default_factory=dict)
    #: The value of a gap, or None if it stays a gap, and the value of a level that was never seen.
    fill: float | None = 0.0
    unseen: float = 0.0

    def show(self, value: float, digits: int = 15) -> str:
        """A value in the user's own terms."""
        value = float(value)
        if self.labels:
            return self.labels[int(value)]
        if self.kind in _SECONDS and abs(value) < 1e6:
            seconds = round(value * _SECONDS[self.kind])
            if self.kind == "date":
                return str(np.datetime64(seconds, "s")).replace("T", " ").removesuffix(" 00:00:00")
            minutes, second = divmod(abs(seconds), 60)
            return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{second:02}"
        before, after = self.unit
        size = f"{float(f'{abs(value):.{digits}g}'):.15g}" if digits <= 15 else repr(abs(value))
        return f"{'-' * (value < 0)}{before}{' ' * before[-1:].isalpha()}{size}{' ' * after[:1].isalpha()}{after}"

    def roundings(self, value: float) -> list[float]:
        """Values near this one that are shorter to write, the shortest first."""
        if self.kind in _SECONDS:
            seconds = _SECONDS[self.kind]
            return [
                math.floor(value * seconds / step) * step / seconds for step in (seconds, 60, 1)
            ]
        return [float(f"{value:.{digits}g}") for digits in range(4, 16)]
