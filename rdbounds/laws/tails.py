"""How far into each tail a function φ must be integrated, and how it goes on from there.

A tail of probability 2^−k lies k *halvings* out. Throughout, `probe` is φ with NaN where it
fails, and `variance` is a rough Var φ, against which a change in φ is judged to matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import boxcox, expit

from rdbounds._core import Array, Function
from rdbounds.laws.law import Law

#: Panels always go at least this many halvings into a tail.
LEAST_HALVINGS = 50.0
#: A tail that grows with this power has no variance, or has nearly all of it out of reach.
_STEEPEST = 0.495
#: φ is sampled at this many points of a tail. A power is fitted to points one stride apart.
_SAMPLES = 128
_STRIDE = 8


class Growth(NamedTuple):
    """A generalised Pareto tail, which stands for φ at tail probabilities q below `start`.

    φ = value + slope·((start/q)^power − 1)/power.
    """

    start: float
    value: float
    slope: float
    power: float

    def at(self, tail: Array) -> Array:
        """φ at these tail probabilities."""
        return self.value + self.slope * boxcox(self.start / tail, self.power)

    def beyond(self, tail: float) -> tuple[float, float]:
        """The mean and the variance of φ where q < tail."""
        gain = self.slope * (self.start / tail) ** self.power / (1 - self.power)
        return float(self.at(np.array(tail))) + gain, gain**2 / (1 - 2 * self.power)


class Tail(NamedTuple):
    """The plan for one tail."""

    #: How far out the panels must go.
    halvings: float
    #: The continuation of φ, if it still matters where the law stops being accurate.
    growth: Growth | None = None
    #: Estimates of the error that this tail may cause in the whole variance and the whole mean.
    doubt: float = 0.0
    mean_doubt: float = 0.0


def follow_tail(law: Law, probe: Function, upper: bool, variance: float) -> Tail:
    """The plan for the upper or the lower tail."""
    reach = law.reach[upper]
    if np.isinf(law.support[upper]) or reach >= LEAST_HALVINGS:
        return _by_growth(law, probe, upper, variance)
    # Some mass is closer to this end than floats can tell. That does no harm if φ settles there.
    settled = _as_settled(law, probe, upper)
    if settled.doubt <= 1e-15 * variance or reach < 2:
        return settled
    growing = _by_growth(law, probe, upper, variance)
    has_pole = growing.growth is not None and growing.growth.power > -0.5
    if has_pole and growing.doubt < settled.doubt:
        return growing
    return settled


def _as_settled(law: Law, probe: Function, upper: bool) -> Tail:
    """Take φ as constant at a finite end. The doubt is from its change over the last floats."""
    end = law.support[upper]
    inward = -1 if upper else 1
    x = end + np.spacing(abs(end)) * np.array([1, 4]) * inward
    change = float(np.nan_to_num(np.ptp(probe(x)), nan=1e150))
    mass = max(float(expit(law.position(x)[1] * inward)), 2.0**-LEAST_HALVINGS)
    return Tail(LEAST_HALVINGS, doubt=100 * mass * change**2, mean_doubt=100 * mass * change)


def _by_growth(law: Law, probe: Function, upper: bool, variance: float) -> Tail:
    """Go as far as φ matters. If it still does where the law's accuracy ends, fit a power."""
    halvings = np.linspace(1.05, law.reach[upper], _SAMPLES)
    values = probe(law.locate(2.0**-halvings, np.array(upper)))
    # A formula may overflow where its value does not, so only the values before a NaN are used.
    good = int(np.logical_and.accumulate(~np.isnan(values)).sum())
    count = max(good, 3 * _STRIDE + 1)
    halvings = halvings[:count]
    values = np.nan_to_num(values[:count])
    tails = 2.0**-halvings

    added_variance = tails[1:] * np.diff(values) ** 2
    matters = added_variance > 1e-17 * variance
    if not matters[-_STRIDE:].any():
        last_that_matters = halvings[1:][matters].max(initial=0)
        return Tail(max(LEAST_HALVINGS, min(last_that_matters + 2, halvings[-1])))

    last_four = slice(count - 1 - 3 * _STRIDE, None, _STRIDE)
    steps = np.diff(values[last_four])
    if not ((steps > 0).all() or (steps < 0).all()):
        # φ wavers, so no power fits it.
        doubt = 10 * float(added_variance[-3 * _STRIDE :].sum())
        return Tail(max(LEAST_HALVINGS, halvings[-1]), None, doubt, (doubt * tails[-1]) ** 0.5)
    return _as_power(halvings[last_four], values[last_four], central_value=values[0])


def _as_power(halvings: Array, values: Array, central_value: float) -> Tail:
    """Continue φ as a power, from four monotone values at equal steps of halvings.

    The last three give the power. The first three give another, and the difference between the two
    continuations gives the doubt.
    """
    tails = 2.0**-halvings
    steps = np.diff(values)
    ratio = tails[-2] / tails[-1]
    powers = np.log(steps[1:] / steps[:-1]) / np.log(ratio)
    if powers.max() >= _STEEPEST:
        return Tail(LEAST_HALVINGS, doubt=np.inf, mean_doubt=np.inf)
    slopes = -steps[1:] / boxcox(1 / ratio, powers)
    earlier = Growth(tails[2], values[2], slopes[0], powers[0])
    growth = Growth(tails[3], values[3], slopes[1], powers[1])

    mass = tails[-1]
    mean, variance = growth.beyond(mass)
    other_mean, other_variance = earlier.beyond(mass)
    shift = abs(mean - other_mean)
    doubt = abs(variance - other_variance) + shift * (shift + 2 * abs(mean - central_value))
    return Tail(max(halvings[-1], 64), growth, 4 * mass * doubt, 4 * mass * shift)
