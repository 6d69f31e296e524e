"""How a component behaves far out in a tail of its feature, beyond the last point at which it can be evaluated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox, expit

from rdbounds._core import Array
from rdbounds.laws.law import Law

#: Panels always go this deep, in halvings of the tail's probability.
_LEAST_DEPTH = 50.0
#: A tail whose growth is this fast has no variance, or has nearly all of it out of reach.
_STEEPEST = 0.495
_RUNGS, _STRIDE = 128, 8


class Growth(NamedTuple):
    """φ = value + slope·((start/q)^power − 1)/power at tail probabilities q < start: a generalised Pareto tail."""

    start: float
    value: float
    slope: float
    power: float

    def at(self, tail: Array) -> Array:
        return self.value + self.slope * boxcox(self.start / tail, self.power)

    def beyond(self, tail: float) -> tuple[float, float]:
        """The mean and the variance of φ where q < tail."""
        gain = self.slope * (self.start / tail) ** self.power / (1 - self.power)
        return float(self.at(np.array(tail))) + gain, gain**2 / (1 - 2 * self.power)


class Tail(NamedTuple):
    """Panels must go to `depth`. If φ still matters there, `growth` continues it.

    `doubt` and `mean_doubt` estimate what that may add to, or take from, the whole variance and mean.
    """

    depth: float
    growth: Growth | None = None
    doubt: float = 0.0
    mean_doubt: float = 0.0


def follow(law: Law, probe: Callable[[Array], Array], upper: bool, variance: float) -> Tail:
    """Follow φ out along one tail. `probe` gives NaN where φ fails."""
    end, reach = law.support[upper], law.reach[upper]
    if np.isinf(end) or reach >= _LEAST_DEPTH:
        return _by_growth(law, probe, upper, variance)
    # Some of the mass is closer to this end than floats can tell, which does no harm if φ has settled there.
    x = end + np.spacing(abs(end)) * np.array([1, 4]) * (-1 if upper else 1)
    change = float(np.nan_to_num(np.ptp(probe(x)), nan=1e150))
    mass = max(float(expit(law.position(x)[1] * (-1 if upper else 1))), 2.0**-_LEAST_DEPTH)
    settled = Tail(_LEAST_DEPTH, None, 100 * mass * change**2, 100 * mass * change)
    if settled.doubt <= 1e-15 * variance or reach < 2:
        return settled
    tail = _by_growth(law, probe, upper, variance)
    pole = tail.growth and tail.growth.power > -0.5 and tail.doubt < settled.doubt
    return tail if pole else settled


def _by_growth(law: Law, probe: Callable[[Array], Array], upper: bool, variance: float) -> Tail:
    """Go as deep as φ matters. If it still does where the law's accuracy ends, continue it as a power."""
    depths = np.linspace(1.05, law.reach[upper], _RUNGS)
    values = probe(law.locate(2.0**-depths, np.array(upper)))
    # A formula may overflow where its value does not; such a tail is continued from the last good values.
    count = max(int(np.argmax(np.isnan(np.append(values, np.nan)))), 3 * _STRIDE + 1)
    depths, values = depths[:count], np.nan_to_num(values[:count])
    tails = 2.0**-depths
    moves = tails[1:] * np.diff(values) ** 2
    matters = moves > 1e-17 * variance
    if not matters[-_STRIDE:].any():
        return Tail(max(_LEAST_DEPTH, min(depths[1:][matters].max(initial=0) + 2, depths[-1])))

    points = slice(count - 1 - 3 * _STRIDE, None, _STRIDE)
    steps = np.diff(values[points])
    if not ((steps > 0).all() or (steps < 0).all()):
        doubt = 10 * float(moves[-3 * _STRIDE :].sum())
        return Tail(max(_LEAST_DEPTH, depths[-1]), None, doubt, (doubt * tails[-1]) ** 0.5)
    ratio = tails[-1 - _STRIDE] / tails[-1]
    powers = np.log(steps[1:] / steps[:-1]) / np.log(ratio)
    if powers.max() >= _STEEPEST:
        return Tail(_LEAST_DEPTH, None, np.inf, np.inf)
    earlier, growth = (
        Growth(start, value, -step / boxcox(1 / ratio, power), power)
        for start, value, step, power in zip(tails[points][2:], values[points][2:], steps[1:], powers, strict=True)
    )
    # The same fit, made one stride earlier, shows how far the growth is from a steady power.
    (mean, spread), (other_mean, other_spread) = growth.beyond(tails[-1]), earlier.beyond(tails[-1])
    shift = abs(mean - other_mean)
    doubt = abs(spread - other_spread) + shift * (shift + 2 * abs(mean - values[0]))
    return Tail(max(depths[-1], 64), growth, 4 * tails[-1] * doubt, 4 * tails[-1] * shift)
