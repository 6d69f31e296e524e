"""Ticks for a log axis that fit side by side, however narrow or wide its range. Import this only to draw."""

import math
from typing import Any

from matplotlib import ticker

_LEAST_RATIO = 1.3


class _Spaced(ticker.LogLocator):
    """Equal steps on a narrow range, a few multiples of each power of ten on a wider one, and else the powers."""

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        low, high = super().view_limits(vmin, vmax)
        margin = math.sqrt(max(_LEAST_RATIO * (low / high), 1))
        return low / margin, high * margin

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        if high < 5 * low:
            return ticker.MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
        self.set_params(subs=[1, 2, 5] if high < 20 * low else [1, 3] if high < 200 * low else [1])
        return super().tick_values(low, high)


def space(axis: Any) -> None:
    """Give an axis ticks that stay apart: plain numbers where all are short, and else powers of ten."""
    if axis.get_scale() == "log":
        axis.set_major_locator(_Spaced())
        axis.set_minor_formatter(ticker.NullFormatter())
        powers = ticker.LogFormatterSciNotation(minor_thresholds=(math.inf, math.inf))
        axis.set_major_formatter(
            "{x:,g}" if all(1e-4 < end < 1e6 for end in axis.get_view_interval()) else powers
        )
    elif isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
        formatter.set_powerlimits((-2, 5))
        formatter.set_useMathText(True)
