"""A continuous law rebuilt from its density alone, for when scipy's quantiles are slow or lose the tails.

The support is mapped to the whole line, x = x(u), so that a power tail or a pole at an end makes the log density of u
straight. That log density is interpolated on panels that are halved until they settle, and then laid out on small
cells, on each of which it is taken as straight. So probabilities and quantiles are exact inverses of each other.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import expit

from rdbounds._core import Array

_POINTS = chebyshev.chebpts2(17)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, 16)).T
_WEIGHTS = _TO_SERIES @ chebyshev.chebval(1, chebyshev.chebint(np.eye(17), lbnd=-1))
#: The log density that stands for none at all.
_EMPTY = -200.0
#: A tail is trusted as far as its probability has this relative accuracy.
TAIL_ACCURACY = 1e-5


class _Axis:
    """The map between the support and the whole line. `quartiles` place it if the support has no end."""

    def __init__(self, support: tuple[float, float], quartiles: Array) -> None:
        self.low, self.high = support
        self.ends = math.isfinite(self.low), math.isfinite(self.high)
        self.centre, self.scale = quartiles[1], quartiles[2] - quartiles[0]

    def u(self, x: Array) -> Array:
        if not any(self.ends):
            return np.arcsinh((x - self.centre) / self.scale)
        x = np.clip(x, self.low, self.high)
        if all(self.ends):
            return np.log(x - self.low) - np.log(self.high - x)
        return np.log(x - self.low) if self.ends[0] else -np.log(self.high - x)

    def x(self, u: Array) -> Array:
        if all(self.ends):
            gap = (self.high - self.low) * expit(-np.abs(u))
            return np.where(u < 0, self.low + gap, self.high - gap)
        if any(self.ends):
            return self.low + np.exp(u) if self.ends[0] else self.high - np.exp(-u)
        return self.centre + self.scale * np.sinh(u)

    def stretch(self, u: Array) -> Array:
        """log dx/du."""
        if all(self.ends):
            return math.log(self.high - self.low) - np.logaddexp(0, u) - np.logaddexp(0, -u)
        if any(self.ends):
            return u if self.ends[0] else -u
        return math.log(self.scale / 2) + np.logaddexp(u, -u)

    def limits(self) -> Array:
        """The range of u in which floats tell x from the ends."""
        gaps = [max(1e-13 * abs(end), 1e-290) for end in (self.low, self.high)]
        inside = [
            self.low + gaps[0] if self.ends[0] else -1e150,
            self.high - gaps[1] if self.ends[1] else 1e150,
        ]
        return self.u(np.array(inside))


class _Side:
    """One tail, from cells with these edges, masses and rises in log density, in order from the outside in.

    The edges are values of `sign`·u, where the sign is −1 for the upper tail.
    """

    def __init__(
        self, axis: _Axis, sign: int, edges: Array, mass: Array, rise: Array, outside: float
    ) -> None:
        self.axis, self.sign = axis, sign
        self.edges, self.mass, self.below = edges, mass, np.cumsum(np.append(outside, mass))
        self.rise = np.where(np.abs(rise) < 1e-12, 1e-12, rise.clip(-20, 20))

    def tail(self, x: Array) -> Array:
        u = self.sign * self.axis.u(x)
        i = (np.searchsorted(self.edges, u) - 1).clip(0, len(self.mass) - 1)
        part = np.clip((u - self.edges[i]) / (self.edges[i + 1] - self.edges[i]), 0, 1)
        inside = self.below[i] + self.mass[i] * (
            np.expm1(self.rise[i] * part) / np.expm1(self.rise[i])
        )
        return np.where(u == -np.inf, 0.0, inside)

    def quantile(self, share: Array) -> Array:
        i = (np.searchsorted(self.below, share) - 1).clip(0, len(self.mass) - 1)
        part = (
            np.log1p(np.clip((share - self.below[i]) / self.mass[i], 0, 1) * np.expm1(self.rise[i]))
            / self.rise[i]
        )
        return self.axis.x(self.sign * (self.edges[i] + part * (self.edges[i + 1] - self.edges[i])))


class DensityTable:
    """The law with this log density, which is evaluated at about `budget` points at most, down to exp(−depth).

    Each row of `bulks` holds three increasing points around some of the mass. `total` is the mass that was found, and
    `error` estimates the error in any probability. `trusted` has the smallest accurate tail on each side.
    """

    def __init__(
        self,
        logpdf: Callable[[Array], Array],
        support: tuple[float, float],
        bulks: Array,
        budget: int,
        depth: float,
    ) -> None:
        self._logpdf, self._axis = logpdf, _Axis(support, bulks[0])
        start, width, values, mass, error, unsettled = self._settle(
            self._first_edges(bulks, depth), budget, depth
        )
        self.error = float(error.sum())
        self.trusted = [
            self._trusted(
                values.ravel()[::step], mass[::step], (error * unsettled)[::step], end, depth
            )
            for step, end in zip((1, -1), self._axis.ends, strict=True)
        ]
        self._lay_out(start, width, values, mass)

    def _log_density(self, u: Array) -> Array:
        values = self._logpdf(self._axis.x(u).ravel()).reshape(u.shape) + self._axis.stretch(u)
        return np.where(np.isfinite(values), np.maximum(values, _EMPTY), _EMPTY)

    def _first_edges(self, bulks: Array, depth: float) -> Array:
        """Panels that double in width away from each bulk, until the density has died out."""
        limits = self._axis.limits()
        left, centre, right = self._axis.u(bulks).clip(*limits).T
        steps = np.maximum(right - left, 1e-14)[:, None] * 2.0 ** np.arange(60)
        rungs = [centre[:, None] - steps, centre[:, None] + steps]
        for side, outermost in enumerate((centre.argmin(), centre.argmax())):
            for u in rungs[side][outermost]:
                if not limits[0] < u < limits[1]:
                    break
                if (np.abs(u - centre) >= steps[:, 0]).all() and self._log_density(np.array([u]))[
                    0
                ] < -depth:
                    limits[side] = u
        return np.unique(np.concatenate([centre, *rungs], axis=None).clip(*limits))

    def _settle(self, edges: Array, budget: int, depth: float) -> tuple[Array, ...]:
        """Each panel's start, width, log densities, mass and error, and whether it is still rough."""
        start, width, values = np.zeros(0), np.zeros(0), np.zeros((0, len(_POINTS)))
        new_start, new_width = edges[:-1], np.diff(edges)
        while True:
            fresh = self._log_density(new_start[:, None] + new_width[:, None] * (_POINTS + 1) / 2)
            budget -= fresh.size
            order = np.argsort(np.append(start, new_start))
            start, width = np.append(start, new_start)[order], np.append(width, new_width)[order]
            values = np.vstack([values, fresh])[order]
            mass = np.exp(values) @ _WEIGHTS * width / 2
            roughness = np.abs(values @ _TO_SERIES[:, -2:]).sum(axis=1)
            error = np.minimum(roughness, 1) * np.where(
                roughness < 1e-3, mass, np.exp(values.max(axis=1)) * width
            )
            # Halving does not help once the roughness is that of rounding x.
            middle = start + width / 2
            grain = np.spacing(np.abs(self._axis.x(middle))) / np.exp(self._axis.stretch(middle))
            grain = np.maximum(grain, np.spacing(np.abs(middle))) / width
            noisy = (
                roughness < grain * np.ptp(values - self._axis.stretch(middle)[:, None], axis=1)
            ) | (grain > 1e-2)
            beyond = np.minimum(
                np.cumsum(mass) - mass, np.cumsum(mass[::-1])[::-1] - mass
            ) + math.exp(-depth)
            rough = np.flatnonzero((error > 1e-10 * beyond) & (roughness > 1e-11) & ~noisy)
            # The worst panels are halved first.
            rough = rough[np.argsort(-error[rough] / np.sqrt(beyond[rough]))][
                : max(budget // (4 * len(_POINTS)), 0)
            ]
            if not len(rough):
                return start, width, values, mass, error, (roughness > 1e-7) & ~noisy
            new_start, new_width = (
                np.append(start[rough], middle[rough]),
                np.tile(width[rough] / 2, 2),
            )
            start, width, values = (
                np.delete(start, rough),
                np.delete(width, rough),
                np.delete(values, rough, axis=0),
            )

    @staticmethod
    def _trusted(values: Array, mass: Array, error: Array, has_end: bool, depth: float) -> float:
        """The smallest accurate tail, from the panels in order from the outside in."""
        doubt = np.cumsum(error) / TAIL_ACCURACY
        outside = np.cumsum(mass) - mass
        smallest = max(
            doubt[(doubt > outside) & (outside < 0.01)].max(initial=0),
            math.exp(-depth) / TAIL_ACCURACY,
        )
        # A faint density that stops dead where the support goes on has been lost to scipy's rounding.
        last = values[np.argmax(values > _EMPTY)]
        lost = not has_end and values[0] == _EMPTY and last < -15
        return max(smallest, math.exp(last) / TAIL_ACCURACY if lost else 0.0)

    def _lay_out(self, start: Array, width: Array, values: Array, panel_mass: Array) -> None:
        """Cut the panels into cells, and integrate each by Simpson's rule."""
        counts = np.where(panel_mass > 1e-9, 200, 20) * (
            2 + np.ptp(values, axis=1).clip(max=30) + width.clip(max=30)
        )
        counts = np.minimum(counts, 1 + 1e-3 * width / np.spacing(np.abs(start) + width))
        counts = np.ceil(counts * min(1, 2e5 / counts.sum())).astype(int)
        panel = np.repeat(np.arange(len(start)), counts)
        rank = np.arange(len(panel)) - np.repeat(np.cumsum(counts) - counts, counts)
        part = (rank + np.array([[0], [0.5], [1]])) / counts[panel]
        u = start[panel] + width[panel] * part
        logs = chebyshev.chebval(
            2 * part - 1, (values @ _TO_SERIES).T[:, None, panel], tensor=False
        )
        logs = logs.clip(_EMPTY, values.max(axis=1)[panel] + 0.5)
        weights = np.exp(logs) * np.array([[1], [4], [1]]) / 6 * (width / counts)[panel]
        mass, rise, edges = weights.sum(axis=0), logs[2] - logs[0], np.append(u[0], u[2, -1])
        # The mass past the last cell matters where a pole sits at an end of the support.
        ends = (0, -1), (0, -1)
        decay = np.maximum((values[[0, -1], [8, 8]] - values[ends]) / (width[[0, -1]] / 2), 1e-3)
        outside = np.exp(values[ends]) / decay
        self.total = float(mass.sum() + outside.sum())
        self.lower = _Side(self._axis, 1, edges, mass / self.total, rise, outside[0] / self.total)
        self.upper = _Side(
            self._axis,
            -1,
            -edges[::-1],
            mass[::-1] / self.total,
            -rise[::-1],
            outside[1] / self.total,
        )
        surprise = self._axis.stretch(u) - logs + math.log(self.total)
        self.entropy = float(((weights * surprise).sum() + outside @ surprise[ends]) / self.total)
        doubt = self.error + abs(self.total - 1) + outside @ (1 + 1 / decay)
        self.entropy_error = doubt * (40 + abs(self.entropy))
