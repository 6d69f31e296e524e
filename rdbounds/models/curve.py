"""Continuous features whose component can only be called, integrated by adaptive quadrature.

Positions are log-odds z = log(P(X ≤ x) / P(X > x)), which resolve both tails. Each panel between two positions
is integrated by a Gauss–Legendre rule in probability, so a density with poles or jumps needs no special care.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from rdbounds._core.checks import MAX_MAGNITUDE, Array
from rdbounds._core.errors import InputError
from rdbounds.models.feature import Bins, Feature
from rdbounds.models.moments import Moments, pool, pool_all, pool_ranges

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
_SMALLEST_TAIL = 2.0**-52
_FAR_TAIL = 2.0**-40
_MAX_PANELS = 60_000
# The variance counts as divergent if the far tails, or panels that never settle, hold more than this share of it.
_UNSETTLED = 5e-3


def call(phi: Callable[[Array], Any], x: Array, name: str) -> Array:
    """φ(x) as finite floats, or an error that names the component."""
    try:
        with np.errstate(all="ignore"):
            raw = np.asarray(phi(x.ravel().copy()))
            if np.iscomplexobj(raw):
                raise TypeError("it gave complex values")
            values = np.broadcast_to(raw.astype(float), (x.size,))
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(name, f"must map an array of values to as many numbers; {error}") from error
    bad = ~(np.abs(values) <= MAX_MAGNITUDE)
    if bad.any():
        rule = (
            "must be finite"
            if np.isnan(values[bad][0])
            else f"must stay below {MAX_MAGNITUDE:g} for its variance to converge"
        )
        raise InputError(name, f"{rule}; it gives {values[bad][0]} at x = {x.ravel()[bad][0]}")
    return values.reshape(x.shape)


def not_convergent(name: str) -> InputError:
    return InputError(name, "must have a finite variance; its variance does not converge under its marginal")


def _least_slopes(values: Array, mass: Array, starts: Array, deviation: float) -> Array:
    """For each group of panels, the secant nearest to 0, less the spread of the secants within its panel."""
    secants = np.diff(values) / (np.maximum(mass, 1e-300)[:, None] * np.diff([0, *_NODES, 1]))
    # The secants of a sliver are rounding noise, unless φ jumps in it.
    sliver = mass < 1e-6 * np.repeat(np.add.reduceat(mass, starts), np.diff(starts, append=len(mass)))
    sliver &= np.ptp(values, axis=1) <= 1e-11 * (np.abs(values).max(axis=1) + deviation)
    margin = 0.25 * np.ptp(secants, axis=1)
    rising = np.minimum.reduceat(np.where(sliver, np.inf, secants.min(axis=1) - margin), starts)
    falling = np.maximum.reduceat(np.where(sliver, -np.inf, secants.max(axis=1) + margin), starts)
    slope = np.where(rising > 0, rising, np.minimum(falling, 0))
    slope[[0, -1]] = 0
    slope[np.logical_and.reduceat(sliver, starts)] = 0
    return slope


class Curve(Feature):
    """Any vectorised φ of a feature with a continuous scipy.stats distribution.

    `knots` are the points where φ is known to bend; `slope` is given if φ is known to be straight.
    """

    numerical = True

    def __init__(
        self, phi: Callable[[Array], Any], marginal: Any, name: str, *, knots: Any = (), slope: float | None = None
    ) -> None:
        self.phi, self.marginal, self.name, self.slope = phi, marginal, name, slope
        tail = logit(2.0 ** -np.arange(6.5, 50.5, 0.5))
        middle = logit(np.arange(1, 256) / 256)
        self.edges = np.unique(
            np.concatenate([[-np.inf, np.inf], tail, middle, -tail, self._position(np.array(knots))])
        )
        self._refine()
        self.panels = self._integrate(self.edges[:-1], self.edges[1:])[0]
        self.mean, self.variance = pool_all(self.panels)
        far = np.minimum(expit(self.edges[1:]), expit(-self.edges[:-1])) <= _FAR_TAIL
        if self._spread()[far].sum() > _UNSETTLED * self.variance:
            raise not_convergent(name)
        self._bins: dict[int, Bins] = {}

    def _position(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(self.marginal.cdf(x), 0)) - np.log(np.maximum(self.marginal.sf(x), 0))

    def _locate(self, tail: Array, upper: Array) -> Array:
        """The x that leaves probability `tail` below it, or above it where `upper`."""
        tail, upper = np.broadcast_arrays(np.maximum(tail, _SMALLEST_TAIL), upper)
        x = np.empty(tail.shape)
        x[upper], x[~upper] = self.marginal.isf(tail[upper]), self.marginal.ppf(tail[~upper])
        return x

    def _at(self, z: Array) -> Array:
        return self._locate(expit(-np.abs(z)), z > 0)

    def _integrate(self, low: Array, high: Array) -> tuple[Moments, Array]:
        """The moments of panels that do not straddle the median, and φ at their nodes."""
        a, b = expit(-np.abs(low))[:, None], expit(-np.abs(high))[:, None]
        values = self.evaluate(self._locate(a + (b - a) * _NODES, (low >= 0)[:, None]))
        mean = values[:, 0] + (values - values[:, :1]) @ _WEIGHTS
        return Moments(np.abs(b - a)[:, 0], mean, (values - mean[:, None]) ** 2 @ _WEIGHTS), values

    def _refine(self) -> None:
        """Halve each panel whose two halves disagree with it, which finds jumps, kinks and poles."""
        _, variance = pool_all(self._integrate(self.edges[:-1], self.edges[1:])[0])
        low, high = self.edges[1:-2], self.edges[2:-1]
        for _ in range(30):
            middle = (low + high) / 2
            whole, values = self._integrate(low, high)
            halves = pool(self._integrate(low, middle)[0], self._integrate(middle, high)[0])
            error = np.abs(whole.variance - halves.variance) + np.abs(whole.mean - halves.mean) * np.sqrt(variance)
            # A jump between the outermost node and the edge is invisible to both rules, but not at the edge.
            for edge, near, far in ((low, 0, 1), (high, -1, -2)):
                step = np.abs(self.evaluate(self._at(edge)) - values[:, near])
                error += np.where(step > 4 * np.abs(values[:, near] - values[:, far]), step**2 * _NODES[0], 0)
            rounding = 1e-14 * np.abs(whole.mean) * np.sqrt(variance)
            error = whole.mass * np.maximum(error - rounding, 0)
            rough = error > 1e-12 * variance
            if not rough.any() or len(self.edges) + rough.sum() > _MAX_PANELS:
                break
            self.edges = np.union1d(self.edges, middle[rough])
            low, high = np.append(low[rough], middle[rough]), np.append(middle[rough], high[rough])
        if error.sum() > _UNSETTLED / 10 * variance:
            raise not_convergent(self.name)

    def _spread(self) -> Array:
        """Each panel's part of the variance."""
        return self.panels.mass * (self.panels.variance + (self.panels.mean - self.mean) ** 2)

    def moments(self, low: Array, high: Array) -> Moments:
        x, index = np.unique(np.concatenate([low, high]), return_inverse=True)
        z = self._position(x)
        edges = np.union1d(self.edges, z)
        start, stop = np.searchsorted(edges, z)[index].reshape(2, -1)
        return pool_ranges(self._integrate(edges[:-1], edges[1:])[0], start, stop)

    def bins(self, count: int) -> Bins:
        if count not in self._bins:
            chosen = self._bin_edges(count)
            edges = np.union1d(self.edges, chosen)
            parts, values = self._integrate(edges[:-1], edges[1:])
            at_edges = self.evaluate(self._at(edges))
            values = np.column_stack([at_edges[:-1], values, at_edges[1:]])
            # φ may turn between two nodes, so each panel's range is widened a little.
            margin = 0.05 * np.ptp(values, axis=1)
            starts = np.searchsorted(edges, np.append(-np.inf, chosen))
            low = np.minimum.reduceat(values.min(axis=1) - margin, starts)
            high = np.maximum.reduceat(values.max(axis=1) + margin, starts)
            low[[0, -1]], high[[0, -1]] = -np.inf, np.inf
            moments = pool_ranges(parts, starts, np.append(starts[1:], len(edges) - 1))
            slope = _least_slopes(values, parts.mass, starts, self.variance**0.5)
            self._bins[count] = Bins(self._at(chosen), moments, low, high, slope, divisible=True)
        return self._bins[count]

    def _bin_edges(self, count: int) -> Array:
        """Inner edges: a blend of equal mass and the best quantiser's spacing, then finer bins in heavy tails."""
        pace = np.cbrt(self.panels.mass * self.panels.variance)
        share = np.cumsum(self.panels.mass + 2 * pace / (pace.sum() or 1.0))
        targets = np.arange(1, count) / count * share[-1]
        body = np.interp(targets, share[:-1], self.edges[1:-1])
        spread = self._spread()
        steps = np.log(3) * np.arange(1, 32)
        below = np.interp(body[0] - steps, self.edges[1:-1], np.cumsum(spread)[:-1], left=0)
        above = np.interp(body[-1] + steps, self.edges[1:-1], np.cumsum(spread[::-1])[-2::-1], right=0)
        matters = 2e-5 * self.variance
        tails = (body[0] - steps[below > matters], body[-1] + steps[above > matters])
        return np.unique(np.concatenate([body, *tails, self._jumps(count // 4)]))

    def _jumps(self, most: int) -> Array:
        """Where φ jumps. Refinement has left a tiny panel there, and the best trees cut there."""
        mass, mean, _ = self.panels
        rise = np.abs(np.diff(mean))
        inside = np.abs(self.edges[1:-1]) < 12
        found = np.flatnonzero(inside & (mass[:-1] + mass[1:] < 1e-8) & (rise > 0.01 * np.sqrt(self.variance)))
        return self.edges[1:-1][found[np.argsort(-rise[found])[:most]]]

    def quantile(self, share: Array) -> Array:
        return self._locate(np.minimum(share, 1 - share), share > 0.5)

    def evaluate(self, x: Array) -> Array:
        return call(self.phi, x, self.name)

    def line(self) -> tuple[float, float] | None:
        return None if self.slope is None else (self.slope, float(self.marginal.entropy()))

    def bounded(self) -> bool:
        return bool(np.isfinite(self.marginal.support()).all())
