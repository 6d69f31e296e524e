"""Ticks for a log axis that fit side by side, however narrow or wide its range. Import this only to draw."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker

from rdbounds._core.checks import Array

# In units of the font size: a digit's width, and the room that matplotlib's `get_tick_space` counts for one label.
_DIGIT = 0.64
_ROOM = {"x": 3, "y": 2}
_MOST = 10
_LEAST_RATIO = 1.3


def _plain(values: Sequence[float]) -> bool:
    return all(0.999e-4 <= value < 1e6 for value in values)


def _parts(value: float) -> tuple[str, int]:
    mantissa, exponent = f"{value:.5e}".split("e")
    return f"{float(mantissa):g}", int(exponent)


class Labels(ticker.Formatter):
    """Plain numbers where all are short, and else powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        if _plain(values):
            return [f"{value:,g}" for value in values]
        parts = [("" if mantissa == "1" else mantissa + "{×}", k) for mantissa, k in map(_parts, values)]
        return [rf"$\mathdefault{{{factor}10^{{{k}}}}}$" for factor, k in parts]

    def format_data_short(self, value: float) -> str:
        return f"{value:g}"


class Spaced(ticker.LogLocator):
    """The finest round numbers whose labels stay apart."""

    axis: Any

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        low, high = super().view_limits(vmin, vmax)
        margin = math.sqrt(max(_LEAST_RATIO * (low / high), 1))
        return low / margin, high * margin

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        if not 0 < low < high:
            return []
        length = max(self.axis.get_tick_space(), 1) * _ROOM[self.axis.axis_name]
        for candidates in _candidates(low, high):
            ticks = candidates[(low <= candidates) & (candidates <= high)]
            gaps = length * np.diff(np.log(ticks)) / (math.log(high) - math.log(low))
            if len(ticks) <= _MOST and (gaps >= self._room(ticks.tolist())).all():
                break
        return ticks

    def _room(self, ticks: list[float]) -> float:
        if self.axis.axis_name == "y":
            return _ROOM["y"]
        if _plain(ticks):
            return 1 + _DIGIT * max((len(f"{tick:,g}") for tick in ticks), default=0)
        parts = [_parts(tick) for tick in ticks]
        return 1 + _DIGIT * max((len(mantissa) + 1.5) * (mantissa != "1") + 2 + len(str(k)) for mantissa, k in parts)


def _candidates(low: float, high: float) -> Iterator[Array]:
    if high < 10 * low:
        for bins in range(7, 0, -1):
            yield np.asarray(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high))
    exponents = np.arange(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for multiples in ((1, 2, 5), (1, 3)):
        yield np.outer(10.0**exponents, multiples).ravel()
    for stride in (1, 2, 3, 5, 10, 20, 50, 100, 1000):
        yield 10.0 ** exponents[exponents % stride == 0]


def space(axis: Any) -> None:
    """Give an axis ticks that stay apart, also after its size or its limits change."""
    if axis.get_scale() == "log":
        axis.set_major_locator(Spaced())
        axis.set_major_formatter(Labels())
        axis.set_minor_formatter(ticker.NullFormatter())
    elif isinstance(formatter := axis.get_major_formatter(), ticker.ScalarFormatter):
        formatter.set_powerlimits((-2, 5))
        formatter.set_useMathText(True)
