"""The log density of u, interpolated by a Chebyshev series on each of some panels.

u is x after the change of variable of `density_axis`, which stretches the support over all real
numbers. Panels are halved until the series fits, and `density_table` then turns them into
probabilities and quantiles. A *bulk* is a place where the law has much of its mass.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from rdbounds._core import Array, Function, taken
from rdbounds.laws.density_axis import Axis

_POINTS = chebyshev.chebpts2(17)
#: The index of the point in the middle of a panel.
MIDDLE = 8
#: Multiplying a panel's values by this matrix gives the coefficients of its series.
TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, 16)).T
_WEIGHTS = TO_SERIES @ chebyshev.chebval(1, chebyshev.chebint(np.eye(17), lbnd=-1))
#: The log density that stands for a density of 0.
EMPTY = -200.0


class Panels(NamedTuple):
    """Intervals of u. `logs` has a row for each, with the log density at its Chebyshev points."""

    start: Array
    width: Array
    logs: Array


class Quality(NamedTuple):
    """How well the series fits on each panel."""

    mass: Array
    #: The estimated error in the mass.
    error: Array
    #: The size of the series' last two coefficients.
    roughness: Array
    #: Whether the roughness comes from the rounding of x, so that halving cannot help.
    noisy: Array


def settled_panels(
    logpdf: Function, axis: Axis, bulks: Array, budget: int, rarity: float
) -> tuple[Panels, Quality]:
    """Panels that cover the law out to tails of mass exp(−rarity), in increasing order.

    `logpdf` is evaluated at about `budget` points at most. Each row of `bulks` holds three
    increasing values of x around some of the mass.
    """

    def log_density(u: Array) -> Array:
        """The log density of u, which is `EMPTY` where scipy's is lower or is not finite."""
        logs = logpdf(axis.x(u).ravel()).reshape(u.shape) + axis.log_stretch(u)
        return np.where(np.isfinite(logs), np.maximum(logs, EMPTY), EMPTY)

    def evaluated(start: Array, width: Array) -> Panels:
        """These intervals as panels, with the log density at their Chebyshev points."""
        points = start[:, None] + width[:, None] * (_POINTS + 1) / 2
        return Panels(start, width, log_density(points))

    edges = _first_edges(log_density, axis, bulks, rarity)
    panels = evaluated(edges[:-1], np.diff(edges))
    budget -= panels.logs.size
    while True:
        quality = _quality(panels, axis)
        affordable = max(budget // (4 * len(_POINTS)), 0)
        rough = _worst_first(quality, rarity)[:affordable]
        if not len(rough):
            return panels, quality
        start = panels.start[rough]
        half = panels.width[rough] / 2
        halves = evaluated(np.append(start, start + half), np.tile(half, 2))
        budget -= halves.logs.size
        kept = taken(panels, np.delete(np.arange(len(panels.start)), rough))
        panels = _in_order(kept, halves)


def _in_order(first: Panels, second: Panels) -> Panels:
    """The panels of both sets, in increasing order."""
    both = Panels(*map(np.concatenate, zip(first, second, strict=True)))
    return taken(both, np.argsort(both.start))


def _first_edges(log_density: Function, axis: Axis, bulks: Array, rarity: float) -> Array:
    """The edges of panels that double in width away from each bulk, until the density dies out."""
    limits = axis.limits()
    left, centre, right = axis.u(bulks).clip(*limits).T
    distances = np.maximum(right - left, 1e-14)[:, None] * 2.0 ** np.arange(60)
    below = centre[:, None] - distances
    above = centre[:, None] + distances
    outward_edges = below[centre.argmin()], above[centre.argmax()]
    for side, edges in enumerate(outward_edges):
        for u in edges:
            if not limits[0] < u < limits[1]:
                break
            outside_bulks = (np.abs(u - centre) >= distances[:, 0]).all()
            if outside_bulks and log_density(np.array([u]))[0] < -rarity:
                limits[side] = u
    return np.unique(np.concatenate([centre, below, above], axis=None).clip(*limits))


def _quality(panels: Panels, axis: Axis) -> Quality:
    """Integrate each panel, and judge its series by the last two coefficients."""
    start, width, logs = panels
    mass = np.exp(logs) @ _WEIGHTS * width / 2
    roughness = np.abs(logs @ TO_SERIES[:, -2:]).sum(axis=1)
    # The mass of a rough panel is unreliable, so its error is scaled by the most that it may hold.
    most_mass = np.where(roughness < 1e-3, mass, np.exp(logs.max(axis=1)) * width)
    error = np.minimum(roughness, 1) * most_mass

    # The grain is the spacing of floats, in x or in u, as a share of the panel.
    middle = start + width / 2
    log_stretch = axis.log_stretch(middle)
    spacing_of_x = np.spacing(np.abs(axis.x(middle))) / np.exp(log_stretch)
    grain = np.maximum(spacing_of_x, np.spacing(np.abs(middle))) / width
    noise = grain * np.ptp(logs - log_stretch[:, None], axis=1)
    return Quality(mass, error, roughness, noisy=(roughness < noise) | (grain > 1e-2))


def _worst_first(quality: Quality, rarity: float) -> Array:
    """The panels whose error is large beside the tail beyond them, from the worst down."""
    mass, error, roughness, noisy = quality
    below = np.cumsum(mass) - mass
    above = np.cumsum(mass[::-1])[::-1] - mass
    beyond = np.minimum(below, above) + math.exp(-rarity)
    rough = np.flatnonzero((error > 1e-10 * beyond) & (roughness > 1e-11) & ~noisy)
    return rough[np.argsort(-error[rough] / np.sqrt(beyond[rough]))]
