"""Adaptive quadrature of a function of a continuous feature, out into its tails and around its jumps.

Each panel between two positions is integrated by a Gauss–Legendre rule in probability, so a density with poles or
jumps needs no special care.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox, expit, logit

from rdbounds._core import Array
from rdbounds.laws.law import Law
from rdbounds.laws.moments import Moments, pool

NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
NODES, _WEIGHTS = (NODES + 1) / 2, _WEIGHTS / 2
_BODY = logit(np.arange(1, 256) / 256)
#: Panels always go this deep, in halvings of the tail's probability.
_LEAST_DEPTH = 50.0
#: A tail whose growth is this fast has no variance, or has nearly all of it out of reach.
_STEEPEST = 0.495
_RUNGS, _STRIDE = 128, 8


def panel_edges(lower: float = 50, upper: float = 50) -> Array:
    """Panels of equal mass, and then ever smaller ones out to these depths in the two tails."""
    depths = (
        np.concatenate([np.arange(6.5, 50, 0.5), np.arange(50, end - 0.1), [end]])
        for end in (lower, upper)
    )
    low, high = (logit(2.0**-side) for side in depths)
    return np.unique(np.concatenate([[-np.inf, np.inf], low, _BODY, -high]))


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


def _follow(law: Law, probe: Callable[[Array], Array], upper: bool, variance: float) -> Tail:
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
        for start, value, step, power in zip(
            tails[points][2:], values[points][2:], steps[1:], powers, strict=True
        )
    )
    # The same fit, made one stride earlier, shows how far the growth is from a steady power.
    (mean, spread), (other_mean, other_spread) = growth.beyond(tails[-1]), earlier.beyond(tails[-1])
    shift = abs(mean - other_mean)
    doubt = abs(spread - other_spread) + shift * (shift + 2 * abs(mean - values[0]))
    return Tail(max(depths[-1], 64), growth, 4 * tails[-1] * doubt, 4 * tails[-1] * shift)


class Quadrature:
    """φ on panels with these `edges`. `evaluate` raises an error where φ fails, and `probe` gives NaN there."""

    def __init__(
        self, law: Law, evaluate: Callable[[Array], Array], probe: Callable[[Array], Array]
    ) -> None:
        self.law, self.evaluate = law, evaluate
        values = probe(law.at(_BODY))
        self.rough_variance = (
            float(np.var(values[~np.isnan(values)])) if not np.isnan(values).all() else 0.0
        )
        self.tails = [_follow(law, probe, upper, self.rough_variance) for upper in (False, True)]
        self.edges = panel_edges(*(tail.depth for tail in self.tails))
        sides = zip((1, -1), self.tails, strict=True)
        starts = [sign * logit(tail.growth.start) for sign, tail in sides if tail.growth]
        self.edges = np.union1d(self.edges, starts)

    def _values(self, tail: Array, upper: Array) -> Array:
        tail, upper = np.broadcast_arrays(np.maximum(tail, 1e-300), upper)
        starts = [
            side.growth.start if side.growth else 2.0 ** -(side.depth + 2) for side in self.tails
        ]
        values = self.evaluate(
            self.law.locate(np.maximum(tail, np.where(upper, starts[1], starts[0])), upper)
        )
        for side, (_, growth, *_) in enumerate(self.tails):
            if growth:
                values = np.where((upper == side) & (tail < growth.start), growth.at(tail), values)
        return values

    def at(self, z: Array) -> Array:
        """φ at these positions."""
        return self._values(expit(-np.abs(z)), z > 0)

    def integrate(self, low: Array, high: Array) -> tuple[Moments, Array]:
        """The moments of panels that do not straddle the median, and φ at their nodes."""
        a, b = expit(-np.abs(low))[:, None], expit(-np.abs(high))[:, None]
        values = self._values(a + (b - a) * NODES, (low >= 0)[:, None])
        mass, mean = np.abs(b - a)[:, 0], values[:, 0] + (values - values[:, :1]) @ _WEIGHTS
        variance = (values - mean[:, None]) ** 2 @ _WEIGHTS
        for (_, growth, doubt, _), last in zip(
            self.tails, (low == -np.inf, high == np.inf), strict=True
        ):
            if growth and last.any():
                mean[last], spread = growth.beyond(mass[last][0])
                variance[last] = max(spread - doubt / mass[last][0], 0)
        return Moments(mass, mean, variance), values

    def refine(
        self, tolerance: float, most: int, least_variance: float = 0.0
    ) -> tuple[Array, Array, float]:
        """Halve each panel whose two halves disagree with it, which finds jumps, kinks and poles.

        Returns the middles of the panels that never settle, their errors in the variance, and the error in the mean.
        """
        low, high = self.edges[1:-2], self.edges[2:-1]
        centre, settled, mean_error, unsettled = None, 0.0, 0.0, []
        while len(low):
            middle = (low + high) / 2
            parts, values = self.integrate(
                np.concatenate([low, low, middle]), np.concatenate([high, middle, high])
            )
            whole, *two = (parts.take(slice(k * len(low), (k + 1) * len(low))) for k in range(3))
            halves, values = pool(*two), values[: len(low)]
            # The variance is estimated afresh each time, since the first panels can all miss a narrow peak.
            centre = halves.mass @ halves.mean if centre is None else centre
            spread = halves.mass * (halves.variance + (halves.mean - centre) ** 2)
            variance = max(settled + spread.sum(), least_variance)
            shift = np.maximum(np.abs(whole.mean - halves.mean) - 1e-14 * np.abs(whole.mean), 0)
            error = np.abs(whole.variance - halves.variance) + shift * np.sqrt(variance)
            # A jump between the outermost node and the edge is invisible to both rules, but not at the edge.
            for edge, near, far in zip(
                self.at(np.stack([low, high])), (0, -1), (1, -2), strict=True
            ):
                step = np.abs(edge - values[:, near])
                step *= step > 4 * np.abs(values[:, near] - values[:, far]) + 1e-14 * np.abs(edge)
                error, shift = error + step**2 * NODES[0], shift + step * NODES[0]
            error = whole.mass * np.maximum(
                error - 1e-14 * np.abs(whole.mean) * np.sqrt(variance), 0
            )
            rough = error > tolerance * variance
            stuck = rough & ((high - low < 5e-12) | (len(self.edges) + rough.sum() > most))
            unsettled.append([middle[stuck], error[stuck]])
            rough &= ~stuck
            self.edges = np.union1d(self.edges, middle[rough])
            settled, mean_error = (
                settled + spread[~rough].sum(),
                mean_error + whole.mass[~rough] @ shift[~rough],
            )
            low, high = np.append(low[rough], middle[rough]), np.append(middle[rough], high[rough])
        middle, error = np.hstack(unsettled)
        return middle, error, float(mean_error + sum(tail.mean_doubt for tail in self.tails))


#: Edges nearer than this to a jump give way to it.
NEAR = 1e-10


class Jumps(NamedTuple):
    """Increasing positions, the last x before each, and φ just before and after."""

    position: Array
    x: Array
    before: Array
    after: Array

    def take(self, index: Array) -> "Jumps":
        return Jumps(*(field[index] for field in self))

    def apart(self, z: Array) -> Array:
        """Whether each position is clear of all the jumps."""
        return np.searchsorted(self.position, z - NEAR) == np.searchsorted(self.position, z + NEAR)

    def snap(self, z: Array) -> Array:
        """The positions, with those that are near a jump moved onto it."""
        return np.where(
            self.apart(z), z, np.append(self.position, 0)[np.searchsorted(self.position, z - NEAR)]
        )


def scan(law: Law, probe: Callable[[Array], Array], variance: float) -> Array:
    """The positions at which φ bends abruptly, on a grid far finer than the nodes of quadrature."""
    # A component that still looks constant gets a second, finer look.
    for points, reach in ((256, 12), (8192, 40)):
        edges = panel_edges()
        edges = law.at(edges[np.abs(edges) < reach])
        x = edges[:-1, None] + np.diff(edges)[:, None] * np.linspace(0, 1, points + 1)
        values = probe(x)
        bend = np.nan_to_num(np.abs(np.diff(values, 2)), copy=False)
        least = 8 * bend.mean(axis=1) + 1e-6 * variance**0.5 + 1e-13 * np.abs(values[:, 0])
        found = x[:, 1:-1][bend > least[:, None]]
        if len(found) or (values != values.flat[0]).any():
            break
    return law.position(found) if len(found) else found


def find_jumps(
    law: Law, probe: Callable[[Array], Array], edges: Array, values: Array, least: float
) -> Jumps:
    """The jumps of at least this size. `values` has φ at the ends and the nodes of each panel between the edges."""
    steps = np.abs(np.diff(values))
    size = steps.max(axis=1)
    at = np.flatnonzero(
        (size > least) & (size > 0.8 * steps.sum(axis=1)) & (np.abs(edges[:-1] + edges[1:]) < 60)
    )
    low, high, before, after, size = (
        edges[at],
        edges[at + 1],
        values[at, 0],
        values[at, -1],
        size[at],
    )
    while (wide := np.flatnonzero(high - low > 1e-15 * np.maximum(np.abs(low), 0.25))).size:
        middle = (low[wide] + high[wide]) / 2
        value = probe(law.at(middle))
        left = np.abs(value - before[wide]) > np.abs(after[wide] - value)
        high[wide[left]], after[wide[left]] = middle[left], value[left]
        low[wide[~left]], before[wide[~left]] = middle[~left], value[~left]
        # A steep stretch flattens as its panel shrinks, and a pole grows.
        real = np.abs(np.abs(after - before) - size) < size / 2
        low, high, before, after, size = (field[real] for field in (low, high, before, after, size))
    # The median must stay an edge.
    jumps = Jumps(np.where(np.abs(low) < 1e-13, 0.0, low), law.at(low), before, after)
    return jumps.take(np.diff(jumps.position, prepend=-np.inf) > NEAR)
