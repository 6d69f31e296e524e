"""Finding the size at which a falling ratio crosses 1, with few evaluations of that ratio.

A risk is close to a power of the size, so the steps follow secants on logarithmic axes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from rdbounds._core import MAX_SAMPLES

#: The limits on the factor by which one step may raise the size.
_SHORTEST_STRIDE = 1.1
_LONGEST_STRIDE = 1e9
#: A step outwards goes this many times as far as the secant says, in order to pass the crossing.
_OVERSHOOT = 1.2
#: The logarithm of a size just above MAX_SAMPLES.
_LOG_BEYOND = 42


class _Point(NamedTuple):
    log_size: float
    log_ratio: float


def last_above_one(
    ratio_at: Callable[[int], float],
    low: int,
    stride: float,
    tolerance: float,
    high: int | None = None,
) -> int:
    """A size at which the ratio is above 1, within a factor `tolerance` of one at which it is not.

    The ratio is known to be above 1 at `low`, unless that is 0, and not to be at `high`. The first
    step multiplies `low` by `stride`. If the ratio never falls to 1, the result is MAX_SAMPLES.
    """
    points: list[_Point] = []
    widths = [math.inf, math.inf]
    # Each step stays this far, in its logarithm, from the sizes that are already known.
    least_step = 0.9 * math.log(tolerance)
    size = min(MAX_SAMPLES, max(low + 1, int(low * stride)))
    while True:
        ratio = ratio_at(size)
        points.append(_Point(math.log(size), math.log(min(max(ratio, 1e-300), 1e300))))
        if ratio > 1:
            low = size
        else:
            high = size
        if low == MAX_SAMPLES or (high is not None and high <= max(low + 1, low * tolerance)):
            return low

        guess = _secant_root(points)
        if high is None:
            stride = max(stride, _SHORTEST_STRIDE)
            if len(points) > 1:
                stride **= 2
            size = _step_outwards(low, guess, math.log(stride), least_step)
            stride = min(stride, _LONGEST_STRIDE)
            continue

        width = math.log(high) - math.log(max(low, 1))
        if width > widths[-2] / 2:
            # Two steps have not halved the range, so this one bisects it.
            guess = None
        widths.append(width)
        size = _step_inwards(low, high, guess, least_step)


def _secant_root(points: list[_Point]) -> float | None:
    """The log size at which the line through the last two points crosses, if that line falls."""
    if len(points) < 2:
        return None
    before, last = points[-2:]
    run = last.log_size - before.log_size
    rise = last.log_ratio - before.log_ratio
    if rise * run >= 0:
        return None
    return last.log_size - last.log_ratio * run / rise


def _step_outwards(low: int, guess: float | None, usual_step: float, least_step: float) -> int:
    """The next size while none is known to lie past the crossing. The steps are logarithms."""
    log_low = math.log(max(low, 1))
    step = usual_step
    if guess is not None:
        step = max(_OVERSHOOT * (guess - log_low), usual_step / 8, least_step)
        step = min(step, max(4 * usual_step, 2))
    size = int(math.exp(min(log_low + step, _LOG_BEYOND)))
    return min(MAX_SAMPLES, max(low + 1, size))


def _step_inwards(low: int, high: int, guess: float | None, least_step: float) -> int:
    """The next size strictly between two others: the guess if it lies there, else the middle."""
    log_low = math.log(max(low, 1))
    log_high = math.log(high)
    if guess is None or not log_low < guess < log_high:
        guess = (log_low + log_high) / 2
    log_size = min(max(guess, log_low + least_step), log_high - least_step)
    return min(max(round(math.exp(log_size)), low + 1), high - 1)
