"""The law of one feature of a copula, given the side information T.

Given T, the feature's score is N(μ, D), and μ itself is N(0, 1 − D). That law is held as *slices*,
one for each mean on a lattice, and each slice is parted into bins. The section "One feature's cost"
of docs/proofs/copula.md shows that every step errs to the safe side.

Throughout, u is the score less the slice's mean, and ψ is the component, scaled to a variance of 1.

D is called `spread`. The feature is given as a `shape`, which is its law and its function apart
from a factor. A *deviation* is the standard deviation of the score within one slice. Each bin is
integrated in a few *parts*.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rdbounds._core import Array
from rdbounds.features import Feature, latent

NEARLY_SINGULAR = "the correlation matrix is nearly singular"

#: The most ordered levels that get a bin each. A feature with more is treated as continuous.
_MAX_LEVELS = 64
_MAX_UNORDERED = 200
#: Below this D, the lattice would be too fine to afford.
_LEAST_SPREAD = 2e-5
#: With means this many deviations apart, a lattice mixture of normal densities errs by under 1e-4.
_STRIDE = 1.4
#: The limits on the share of D that lies between slices. The proof for τ needs the lower one.
_BETWEEN = (0.003, 0.5)
#: The lattice leaves out about this share of the mass and of the variance at each end.
_LEFT_OUT = 3e-4
#: Each bin is integrated in this many parts.
_PARTS = 4
#: This many deviations stand for infinity.
_FAR = 30
#: A curve's slices leave out the scores beyond this, where its steps cannot be made narrow.
_REACH = 7.5
#: The steps of a curve's staircase, for slices whose deviation is 1. A proof takes finer ones.
_STEPS = 1600
_MOST_STEPS = 2**17
_FINER = 8
_MOST_FINER_STEPS = 2**18


class Ranges(NamedTuple):
    """The least and the greatest u and ψ on each part of a bin, by end, part, bin and slice."""

    u: Array
    psi: Array


class Slices(NamedTuple):
    """One feature's slices. Arrays have a row for each bin and a column for each slice."""

    #: The chance of each slice.
    weight: Array
    #: Each bin's mass and its integrals of u, ψ, u², uψ and ψ², stacked on a first axis.
    sums: Array
    #: The bins' edges, in deviations from the slice's mean.
    edges: Array
    #: The share of D that lies between the slices, and not within them.
    between: float
    #: None if no cut can fall inside a bin, or if the slices are only for searching.
    ranges: Ranges | None
    ordered: bool
    #: The root mean square distance of ψ from the staircase that stands for it here.
    blur: float = 0.0


class _Lattice(NamedTuple):
    """The slices' means and chances, the share of D between them, and their own deviation."""

    means: Array
    weight: Array
    between: float
    deviation: float


class _Staircase(NamedTuple):
    """ψ replaced by its mean on each of many narrow steps of the score."""

    edges: Array
    height: Array
    #: The integral of the height from a score of about 0 to each edge.
    area: Array
    #: The root mean square distance from ψ, on the steps that lie at least partly within reach.
    blur: float


def slices(shape: Feature, spread: float, bins: int, most: int, *, rough: bool = False) -> Slices:
    """The feature at D = `spread`, in about `most` slices of this many `bins`.

    Levels are bins of their own. `rough` slices prove nothing, and are for searching.
    """
    if is_normal(shape):
        return _of_normal(shape, spread, bins, rough)
    lattice = _lattice(shape, spread, most, rough)
    if has_few_levels(shape):
        return _of_levels(shape, lattice)
    return _of_curve(shape, lattice, bins, rough)


def unaffordable(shape: Feature, spread: float) -> str | None:
    """Why the feature cannot be sliced, if it cannot. It is then given no cost."""
    if not shape.ordered and (shape.levels or 0) > _MAX_UNORDERED:
        return f"a correlated feature has more than {_MAX_UNORDERED} unordered levels"
    if spread < _LEAST_SPREAD and not is_normal(shape):
        return NEARLY_SINGULAR
    return None


def has_few_levels(shape: Feature) -> bool:
    """Whether each level gets a bin of its own, as unordered levels always do."""
    return shape.levels is not None and (shape.levels <= _MAX_LEVELS or not shape.ordered)


def is_normal(shape: Feature) -> bool:
    """Whether any cut is allowed and ψ is a multiple of the score, so that all slices are alike."""
    return not has_few_levels(shape) and latent.slope(shape) ** 2 >= (1 - 1e-11) * shape.variance


@lru_cache(maxsize=1024)
def _scores_that_matter(shape: Feature) -> Array:
    """The two scores between which nearly all of the mass and of the variance lie."""
    steps = latent.steps(shape, 256)
    square = (steps.variance + steps.mean**2) / (shape.variance or 1)
    matter = np.cumsum(steps.mass * (1 + square))
    first, last = np.searchsorted(matter, [_LEFT_OUT, matter[-1] - _LEFT_OUT])
    return steps.edges[[first, last + 1]].clip([-7, 3.6], [-3.6, 7])


def _lattice(shape: Feature, spread: float, most: int, rough: bool) -> _Lattice:
    """About `most` equally spaced means, whose slices mix to the law of the score."""
    low, high = _scores_that_matter(shape) * math.sqrt(1.03 - spread)
    step = (high - low) / most
    if rough:
        between = 0.0
        step = max(step, 0.3 * min(spread, 1 - spread) ** 0.5)
    else:
        between = float(np.clip((step / _STRIDE) ** 2 / spread, *_BETWEEN))
        step = _STRIDE * math.sqrt(spread * between * (1 - between))
    means = step * np.arange(low // step, high // step + 2)
    within = spread * (1 - between)
    deviation_of_means = math.sqrt(1 - within)
    weight = step / deviation_of_means * latent.density(means / deviation_of_means)
    kept = weight > 0
    return _Lattice(means[kept], weight[kept] / max(weight.sum(), 1), between, math.sqrt(within))


def _of_levels(shape: Feature, lattice: _Lattice) -> Slices:
    """Slices whose bins are the feature's levels, with exact moments."""
    levels = latent.steps(shape, shape.levels or 1)
    edges = ((levels.edges[:, None] - lattice.means) / lattice.deviation).clip(-_FAR, _FAR)
    mass = latent.mass_between(edges)
    height = latent.density(edges)
    sum_u = -lattice.deviation * np.diff(height, axis=0)
    sum_uu = lattice.deviation**2 * (mass - np.diff(edges * height, axis=0))
    psi = levels.mean[:, None] / math.sqrt(shape.variance or 1)
    sums = np.array([mass, sum_u, mass * psi, sum_uu, sum_u * psi, mass * psi**2])
    return Slices(lattice.weight, sums, edges, lattice.between, None, shape.ordered)


def _of_normal(shape: Feature, spread: float, bins: int, rough: bool) -> Slices:
    """The one slice of a component that is a multiple of its score."""
    edges = _edges_of_parts(bins)
    u = math.sqrt(spread) * edges
    sign = math.copysign(1, latent.slope(shape))
    sums = _bin_sums(latent.mass_between(edges), u, sign * (u[1:] + u[:-1]) / 2)
    ranges = None if rough else _ranges(u, sign * np.array([u[:-1], u[1:]]))
    return Slices(np.ones(1), sums, _edges_of_bins(edges), 0.0, ranges, True)


def _of_curve(shape: Feature, lattice: _Lattice, bins: int, rough: bool) -> Slices:
    """Slices of any other ordered feature, in which a fine staircase stands for ψ."""
    steps = min(2 ** math.ceil(math.log2(_STEPS / lattice.deviation)), _MOST_STEPS)
    staircase = _staircase(shape, steps if rough else min(_FINER * steps, _MOST_FINER_STEPS))
    edges = _edges_of_parts(bins)
    u = lattice.deviation * edges
    scores = u + lattice.means
    psi = np.diff(np.interp(scores, staircase.edges, staircase.area), axis=0) / np.diff(u, axis=0)
    mass = latent.mass_between(edges)
    ranges = None
    if not rough:
        mass = mass * ((scores[:-1] >= -_REACH) & (scores[1:] <= _REACH))
        ranges = _ranges(u, _heights_between(staircase, scores))
    sums = _bin_sums(mass, u, psi)
    bin_edges = _edges_of_bins(edges)
    return Slices(lattice.weight, sums, bin_edges, lattice.between, ranges, True, staircase.blur)


def _edges_of_parts(bins: int) -> Array:
    """A column of edges, in deviations, at the spacing that best quantises a normal law.

    The tails beyond about 5.4 deviations are left out.
    """
    return math.sqrt(3) * ndtri(np.linspace(1e-3, 1 - 1e-3, _PARTS * bins + 1))[:, None]


def _edges_of_bins(edges_of_parts: Array) -> Array:
    """The bins' edges. The outer ones are far out, as a real interval may take in the tail."""
    edges = edges_of_parts[::_PARTS].copy()
    edges[0] = -_FAR
    edges[-1] = _FAR
    return edges


def _bin_sums(mass: Array, u: Array, psi: Array) -> Array:
    """The `sums` of `Slices`, from each part's mass, the u at its edges, and its mean of ψ.

    A part's mass is placed at its middle.
    """
    middle = (u[1:] + u[:-1]) / 2
    terms = np.array(np.broadcast_arrays(1, middle, psi, middle**2, middle * psi, psi**2))
    return (mass * terms).reshape(len(terms), len(mass) // _PARTS, _PARTS, -1).sum(axis=2)


def _ranges(u: Array, psi_ends: Array) -> Ranges:
    """The `ranges` of `Slices`, from the u at the parts' edges and the extremes of ψ on each."""
    bins = (len(u) - 1) // _PARTS
    both = np.array(np.broadcast_arrays([u[:-1], u[1:]], psi_ends))
    return Ranges(*both.reshape(2, 2, bins, _PARTS, -1).swapaxes(2, 3))


def _heights_between(staircase: _Staircase, scores: Array) -> Array:
    """The least and the greatest height of the steps that meet each part of each slice."""
    height = staircase.height
    # The slices are laid end to end, so the last entry of each is spurious, and is dropped.
    first_step = np.searchsorted(staircase.edges, scores.T.ravel()).clip(1, len(height)) - 1
    at_far_end = height[np.roll(first_step, -1)]
    least = np.minimum(np.minimum.reduceat(height, first_step), at_far_end)
    greatest = np.maximum(np.maximum.reduceat(height, first_step), at_far_end)
    by_slice = np.array([least, greatest]).reshape(2, scores.shape[1], -1)
    return by_slice[..., :-1].swapaxes(1, 2)


@lru_cache(maxsize=32)
def _staircase(shape: Feature, count: int) -> _Staircase:
    """The staircase of about `count` steps, which are equally wide and are parted at jumps."""
    steps = latent.steps(shape, count)
    edges = steps.edges.clip(-_FAR, _FAR)
    deviation = math.sqrt(shape.variance)
    pieces = np.diff(edges) * steps.mean / deviation
    # The area is summed outwards from the middle, so that a heavy tail does not swamp its digits.
    middle = np.searchsorted(edges, 0)
    below = -np.cumsum(pieces[:middle][::-1])[::-1]
    area = np.concatenate([below, [0], np.cumsum(pieces[middle:])])
    within_reach = (edges[1:] > -_REACH) & (edges[:-1] < _REACH)
    blur = math.sqrt(steps.mass[within_reach] @ steps.variance[within_reach]) / deviation
    return _Staircase(edges, steps.mean / deviation, area, blur)
