"""Continuous features whose component can only be called, so that quadrature gives its moments.

A *position* is the log-odds of a value of x, and a *panel* is an interval of positions.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.calling import call
from rdbounds.features.curve_bins import curve_bins
from rdbounds.features.curve_panels import CurvePanels, within_reach
from rdbounds.features.feature import Bins, Feature
from rdbounds.laws import Moments, pool_all, pool_ranges
from rdbounds.laws.entropy import entropy


class Curve(Feature):
    """Any vectorised φ of a feature with a continuous law.

    `panels` come from `integrate_curve`, and `slope` is given if φ is known to be straight.
    Variance that is in doubt is left out of `variance` and `bins`, on which floors rest. It is
    added to `moments`, which give a tree's risk.
    """

    numerical = True

    def __init__(
        self, phi: Callable[[Array], Any], panels: CurvePanels, name: str, slope: float | None
    ) -> None:
        self.phi = phi
        self.name = name
        self.slope = slope
        self.law = panels.quadrature.law
        self.edges = panels.edges
        self.bounded = bool(np.isfinite(self.law.support).all())
        self.mean, self.variance = pool_all(panels.moments)
        self._panels = panels
        self._bins: dict[int, Bins] = {}

    def moments(self, low: Array, high: Array) -> Moments:
        """The moments of φ on each interval low < x ≤ high, with any variance in doubt added.

        The panels are cut at the intervals' ends, integrated again, and pooled.
        """
        panels = self._panels
        cuts, index = np.unique(np.concatenate([low, high]), return_inverse=True)
        positions = self._positions(cuts)
        edges = np.union1d(self.edges, positions)
        parts, _ = panels.quadrature.integrate(edges[:-1], edges[1:])
        doubted = np.searchsorted(edges[1:-1], panels.doubt_positions)
        np.add.at(parts.variance, doubted, panels.doubts / np.maximum(parts.mass[doubted], 1e-300))
        start, stop = np.searchsorted(edges, positions)[index].reshape(2, -1)
        return pool_ranges(parts, start, stop)

    def _positions(self, cuts: Array) -> Array:
        """The positions of these values of x. Rounding does not move a cut across a jump."""
        jumps = self._panels.jumps
        positions = within_reach(self._panels.quadrature, self.edges, self.law.position(cuts))
        at_jump = np.isin(cuts, jumps.x)
        positions[at_jump] = jumps.position[np.searchsorted(jumps.x, cuts[at_jump])]
        return positions

    def bins(self, count: int) -> Bins:
        if count not in self._bins:
            self._bins[count] = curve_bins(self._panels, count)
        return self._bins[count]

    def quantile(self, share: Array) -> Array:
        tail = np.maximum(np.minimum(share, 1 - share), 2.0**-52)
        return self.law.locate(tail, share > 0.5)

    def evaluate(self, x: Array) -> Array:
        return call(self.phi, x, self.name)

    @cached_property
    def _entropy(self) -> float | None:
        """The law's entropy in nats, or None if it cannot be computed."""
        try:
            return entropy(self.law)
        except InputError:
            return None

    def line(self) -> tuple[float, float] | None:
        if self.slope is None or self._entropy is None:
            return None
        return self.slope, self._entropy
