"""Continuous features whose component can only be called, so that its moments come from quadrature."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.calling import call, not_convergent, probe
from rdbounds.features.feature import Bins, Feature
from rdbounds.features.marginals import bin_edges
from rdbounds.laws import Law, Moments, generic, is_histogram, pool_all, pool_ranges, refusal
from rdbounds.laws.entropy import entropy
from rdbounds.laws.quadrature import NODES, Quadrature, find_jumps, scan

_MAX_PANELS = 60_000
# The largest shares of the variance that may be in doubt: in the tails, and in panels that never settle.
_TAIL_DOUBT, _PANEL_DOUBT = 1e-5, 5e-4


def _least_slopes(values: Array, mass: Array, starts: Array, deviation: float) -> Array:
    """For each group of panels, the secant nearest to 0, less the spread of the secants within its panel."""
    secants = np.diff(values) / (np.maximum(mass, 1e-300)[:, None] * np.diff([0, *NODES, 1]))
    # The secants of a sliver are rounding noise, unless φ jumps in it.
    sliver = mass < 1e-6 * np.repeat(
        np.add.reduceat(mass, starts), np.diff(starts, append=len(mass))
    )
    sliver &= np.ptp(values, axis=1) <= 1e-11 * (np.abs(values).max(axis=1) + deviation)
    margin = 0.25 * np.ptp(secants, axis=1)
    rising = np.minimum.reduceat(np.where(sliver, np.inf, secants.min(axis=1) - margin), starts)
    falling = np.maximum.reduceat(np.where(sliver, -np.inf, secants.max(axis=1) + margin), starts)
    slope = np.where(rising > 0, rising, np.minimum(falling, 0))
    slope[[0, -1]] = 0
    slope[np.logical_and.reduceat(sliver, starts)] = 0
    return slope


class Curve(Feature):
    """Any vectorised φ of a feature with a continuous law.

    `knots` are given if φ is known to be smooth everywhere else; `slope` is given if φ is known to be straight.
    What is in doubt is left out of `variance` and `bins`, on which floors rest, and added to `moments`, which give a
    tree's risk.
    """

    numerical = True

    def __init__(
        self,
        phi: Callable[[Array], Any],
        law: Law,
        name: str,
        *,
        knots: Any = None,
        slope: float | None = None,
    ) -> None:
        self.phi, self.law, self.name, self.slope = phi, law, name, slope
        self.bounded = bool(np.isfinite(law.support).all())
        if any(
            reach < 20 and np.isinf(end) for reach, end in zip(law.reach, law.support, strict=True)
        ):
            raise refusal(
                law.marginal,
                "its tails are lost before their probability falls to one in a million",
            )
        self.evaluate(law.at(np.array([-1.0, 1.0])))
        look = partial(probe, phi, name=name)
        self._quadrature = quadrature = Quadrature(law, self.evaluate, look)
        bends = (
            scan(law, look, quadrature.rough_variance)
            if knots is None
            else law.position(np.array(knots))
        )
        if is_histogram(law.marginal):
            bends = np.append(
                bends, law.position(law.loc + law.scale * bin_edges(generic(law.marginal)))
            )
        quadrature.edges = np.union1d(quadrature.edges, self._within_reach(bends))
        unsettled, errors, _ = quadrature.refine(1e-12, _MAX_PANELS)
        self.edges = quadrature.edges
        self.panels, values = self._integrate(self.edges)
        self.mean, self.variance = pool_all(self.panels)
        doubts = np.array([tail.doubt for tail in quadrature.tails])
        if doubts.sum() > _TAIL_DOUBT * self.variance:
            raise not_convergent(name)
        if errors.sum() > _PANEL_DOUBT * self.variance:
            if len(self.edges) + len(errors) > _MAX_PANELS:
                raise InputError(
                    name,
                    f"changes too often for its variance to converge on {_MAX_PANELS:,} panels",
                )
            raise not_convergent(name)

        self._jumps = find_jumps(
            law, look, self.edges[1:-1], values[1:-1], 1e-3 * self.variance**0.5
        )
        if len(self._jumps.position):
            self.edges = np.union1d(
                self.edges[self._jumps.apart(self.edges)], np.append(self._jumps.position, 0)
            )
            self.panels = self._integrate(self.edges)[0]
            self.mean, self.variance = pool_all(self.panels)
        # Near a pole each halving finds only a part of what is missing.
        errors = 10 * errors * self._jumps.apart(unsettled)
        self._doubts = np.append([-np.inf, np.inf], unsettled), np.append(2 * doubts, errors)
        self._bins: dict[int, Bins] = {}

    def _within_reach(self, z: Array) -> Array:
        """A cut beyond the last panel of a tail that matters is moved in, so that the whole tail stays in one leaf."""
        lower, upper = (tail.growth or tail.doubt for tail in self._quadrature.tails)
        edges = self._quadrature.edges
        return np.where(
            np.isinf(z), z, z.clip(edges[1] if lower else -np.inf, edges[-2] if upper else np.inf)
        )

    def _integrate(self, edges: Array) -> tuple[Moments, Array]:
        """The moments of the panels between these edges, and φ at the ends and the nodes of each."""
        parts, values = self._quadrature.integrate(edges[:-1], edges[1:])
        ends = self._quadrature.at(edges[1:-1])
        return parts, np.column_stack(
            [np.append(values[0, 0], ends), values, np.append(ends, values[-1, -1])]
        )

    def _spread(self) -> Array:
        """Each panel's part of the variance."""
        return self.panels.mass * (self.panels.variance + (self.panels.mean - self.mean) ** 2)

    def moments(self, low: Array, high: Array) -> Moments:
        x, index = np.unique(np.concatenate([low, high]), return_inverse=True)
        z = self._within_reach(self.law.position(x))
        # A cut at a jump must not be moved across it by rounding.
        at_jump = np.isin(x, self._jumps.x)
        z[at_jump] = self._jumps.position[np.searchsorted(self._jumps.x, x[at_jump])]
        edges = np.union1d(self.edges, z)
        start, stop = np.searchsorted(edges, z)[index].reshape(2, -1)
        parts = self._quadrature.integrate(edges[:-1], edges[1:])[0]
        where, doubt = self._doubts
        doubted = np.searchsorted(edges[1:-1], where)
        np.add.at(parts.variance, doubted, doubt / np.maximum(parts.mass[doubted], 1e-300))
        return pool_ranges(parts, start, stop)

    def bins(self, count: int) -> Bins:
        if count not in self._bins:
            self._bins[count] = self._make_bins(count)
        return self._bins[count]

    def _make_bins(self, count: int) -> Bins:
        jumps = self._jumps
        if len(jumps.position) >= count:
            jumps = jumps.take(
                np.sort(
                    np.argsort(-np.abs(jumps.after - jumps.before), kind="stable")[: count // 4]
                )
            )
        smooth = self._bin_edges(count - max(len(jumps.position) - count // 4, 0))
        chosen = np.union1d(self._jumps.snap(smooth), jumps.position)
        edges = np.union1d(self.edges, chosen)
        parts, values = self._integrate(edges)
        # Each panel beside a jump gets the value on its own side.
        after = np.searchsorted(edges, self._jumps.position)
        values[after - 1, -1], values[after, 0] = self._jumps.before, self._jumps.after
        # φ may turn between two nodes, so each panel's range is widened a little.
        margin = 0.05 * np.ptp(values, axis=1)
        starts = np.searchsorted(edges, np.append(-np.inf, chosen))
        low = np.minimum.reduceat(values.min(axis=1) - margin, starts)
        high = np.maximum.reduceat(values.max(axis=1) + margin, starts)
        low[[0, -1]], high[[0, -1]] = -np.inf, np.inf
        moments = pool_ranges(parts, starts, np.append(starts[1:], len(edges) - 1))
        slope = _least_slopes(values, parts.mass, starts, self.variance**0.5)
        # Slopes of one sign promise that φ is monotone across bins, which a jump may undo.
        slope[np.searchsorted(starts, np.append(after - 1, after), "right") - 1] = 0
        cuts = self.law.at(chosen)
        cuts[np.isin(chosen, self._jumps.position)] = self._jumps.x[
            np.isin(self._jumps.position, chosen)
        ]
        return Bins(cuts, moments, low, high, slope, divisible=True)

    def _bin_edges(self, count: int) -> Array:
        """Inner edges: a blend of equal mass and the best quantiser's spacing, then finer bins in heavy tails."""
        pace = np.cbrt(self.panels.mass * self.panels.variance)
        pace[np.abs(self.edges[:-1] + self.edges[1:]) > 100 * np.log(2)] = 0
        share = np.cumsum(self.panels.mass + 2 * pace / (pace.sum() or 1.0))
        targets = np.arange(1, max(count, 2)) / max(count, 2) * share[-1]
        body = np.interp(targets, share[:-1], self.edges[1:-1])
        spread = self._spread()
        steps = np.log(3) * np.arange(1, 32)
        below = np.interp(body[0] - steps, self.edges[1:-1], np.cumsum(spread)[:-1], left=0)
        above = np.interp(
            body[-1] + steps, self.edges[1:-1], np.cumsum(spread[::-1])[-2::-1], right=0
        )
        matters = 2e-5 * self.variance
        tails = (body[0] - steps[below > matters], body[-1] + steps[above > matters])
        # Cuts stay where the law is accurate, and far enough apart for each bin to have some mass.
        lower, upper = np.log(2) * np.where(np.isinf(self.law.support), self.law.reach, 50)
        edges = np.sort(np.concatenate([body, *tails]).clip(-lower, upper))
        return edges[np.diff(edges, prepend=-np.inf) > 1e-12]

    def quantile(self, share: Array) -> Array:
        return self.law.locate(np.clip(np.minimum(share, 1 - share), 2.0**-52, None), share > 0.5)

    def evaluate(self, x: Array) -> Array:
        return call(self.phi, x, self.name)

    @cached_property
    def _entropy(self) -> float | None:
        try:
            return entropy(self.law)
        except InputError:
            return None

    def line(self) -> tuple[float, float] | None:
        return None if self.slope is None or self._entropy is None else (self.slope, self._entropy)
