"""Ticks whose labels fit side by side, however narrow or wide an axis's range is.

On a log axis of less than two decades, matplotlib labels the minor ticks too, and those labels run
into each other. So the major ticks are chosen here to suit the range, and only they are labelled.

This module imports matplotlib, so it is to be imported only when a plot is drawn.
"""

import math
from typing import Any

from matplotlib import ticker

# The upper end of a log axis is at least this many times the lower end.
_LEAST_RATIO = 1.3
# Labels are plain numbers if both ends of the axis are within this range.
_SMALLEST_PLAIN = 1e-4
_LARGEST_PLAIN = 1e6


class _SpacedLogLocator(ticker.LogLocator):
    """A locator that gives about four ticks on a range of up to two decades."""

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        """Widen a range that is too narrow for its ticks to have different labels."""
        low, high = super().view_limits(vmin, vmax)
        margin = math.sqrt(max(_LEAST_RATIO * (low / high), 1))
        return low / margin, high * margin

    def tick_values(self, vmin: float, vmax: float) -> Any:
        """Equal steps on a narrow range, and multiples of the powers of ten on a wider one."""
        low, high = sorted((vmin, vmax))
        if high < 5 * low:
            return ticker.MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
        if high < 20 * low:
            self.set_params(subs=[1, 2, 5])
        elif high < 200 * low:
            self.set_params(subs=[1, 3])
        else:
            self.set_params(subs=[1])
        return super().tick_values(low, high)


def space(axis: Any) -> None:
    """Give an axis ticks that stay apart. Long numbers are written with powers of ten."""
    if axis.get_scale() == "log":
        base = axis.get_transform().base
        # An axis of powers of two keeps matplotlib's own ticks.
        if base == 10:
            axis.set_major_locator(_SpacedLogLocator())
        axis.set_minor_formatter(ticker.NullFormatter())
        if all(_SMALLEST_PLAIN < end < _LARGEST_PLAIN for end in axis.get_view_interval()):
            axis.set_major_formatter("{x:,g}")
        else:
            every_tick = (math.inf, math.inf)
            axis.set_major_formatter(
                ticker.LogFormatterSciNotation(base, minor_thresholds=every_tick)
            )
    elif isinstance(axis.get_major_formatter(), ticker.ScalarFormatter):
        axis.axes.ticklabel_format(axis=axis.axis_name, scilimits=(-2, 5), useMathText=True)
