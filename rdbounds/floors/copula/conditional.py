"""One feature of a copula given the side information: its score is N(μ, D), and μ is N(0, 1 − D).

The law is held as slices, one for each μ on a lattice, and each slice as bins.
docs/proofs/copula.md has the proofs.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from rdbounds._core import Array, down
from rdbounds.features import Feature, latent

#: The most levels that get a bin each. A feature with more is treated as continuous.
_MAX_LEVELS = 64
_MAX_UNORDERED = 200
#: Below this D the lattice is too fine to afford.
_LEAST_SPREAD = 2e-5
#: With steps of this many deviations, a lattice mixture of normal densities errs by less than 1e-4.
_STRIDE = 1.4
#: The share of the cost given up for the lattice, and for the midpoint rule within bins.
_MARGIN = 1e-3
_PARTS = 4
NEARLY_SINGULAR = "the correlation matrix is nearly singular"


class Slices(NamedTuple):
    """Arrays with a row for each bin and a column for each slice. The component ψ has variance 1."""

    #: The chance of each slice.
    weight: Array
    #: Each bin's mass, and its sums of u, ψ, u², uψ and ψ², stacked on a first axis.
    sums: Array
    #: The bins' edges in deviations from μ, and the share of D that lies between slices.
    edges: Array
    between: float
    #: If a cut may fall inside a bin: the ends of u and of ψ on each part of it, as [u or ψ, end, part].
    ranges: Array | None
    ordered: bool


def slices(shape: Feature, spread: float, bins: int, most: int, *, rough: bool = False) -> Slices:
    """The feature at D = `spread`, in about `most` slices. `rough` ones prove nothing, and are for searching."""
    straight = is_normal(shape)
    mean, weight, between = (
        (np.zeros(1), np.ones(1), 0.0) if straight else _lattice(shape, spread, most, rough)
    )
    deviation = math.sqrt(spread * (1 - between))
    if has_few_levels(shape):
        return Slices(weight, *_levels(shape, mean, deviation), between, None, shape.ordered)
    sums, edges, ranges = _curve(shape, mean, deviation, bins, straight)
    return Slices(weight, sums, edges, between, None if rough else ranges, True)


def unaffordable(shape: Feature, spread: float) -> str | None:
    """Why the feature cannot be sliced. It is then given no cost."""
    if not shape.ordered and (shape.levels or 0) > _MAX_UNORDERED:
        return f"a correlated feature has more than {_MAX_UNORDERED} unordered levels"
    return NEARLY_SINGULAR if spread < _LEAST_SPREAD and not is_normal(shape) else None


def has_few_levels(shape: Feature) -> bool:
    return shape.levels is not None and (shape.levels <= _MAX_LEVELS or not shape.ordered)


def is_normal(shape: Feature) -> bool:
    """Whether any cut is allowed and ψ is a multiple of the score, so that every slice is alike."""
    return not has_few_levels(shape) and latent.slope(shape) ** 2 >= (1 - 1e-11) * shape.variance


@lru_cache(maxsize=1024)
def _scores_that_matter(shape: Feature) -> Array:
    table = latent.steps(shape, 256)
    matter = np.cumsum(table.mass * (1 + (table.variance + table.mean**2) / (shape.variance or 1)))
    ends = np.searchsorted(matter, np.array([3e-4, matter[-1] - 3e-4])) + np.arange(2)
    return table.edges[ends].clip([-7, 3.6], [-3.6, 7])


def _lattice(shape: Feature, spread: float, most: int, rough: bool) -> tuple[Array, Array, float]:
    low, high = _scores_that_matter(shape) * math.sqrt(1.03 - spread)
    step = (high - low) / most
    if rough:
        between, step = 0.0, max(step, 0.3 * min(spread, 1 - spread) ** 0.5)
    else:
        between = float(np.clip((step / _STRIDE) ** 2 / spread, 0.003, 0.5))
        step = _STRIDE * math.sqrt(spread * between * (1 - between))
    mean, deviation = (
        step * np.arange(low // step, high // step + 2),
        math.sqrt(1 - spread * (1 - between)),
    )
    weight = step / deviation * latent.density(mean / deviation)
    return mean[weight > 0], weight[weight > 0] / max(weight.sum(), 1), between


def _levels(shape: Feature, mean: Array, deviation: float) -> tuple[Array, Array]:
    table = latent.steps(shape, shape.levels or 1)
    z = ((table.edges[:, None] - mean) / deviation).clip(-30, 30)
    mass, height = latent.mass_between(z), latent.density(z)
    first, second = (
        -deviation * np.diff(height, axis=0),
        deviation**2 * (mass - np.diff(z * height, axis=0)),
    )
    psi = table.mean[:, None] / math.sqrt(shape.variance or 1)
    return np.array([mass, first, mass * psi, second, first * psi, mass * psi**2]), z


def _curve(
    shape: Feature, mean: Array, deviation: float, bins: int, straight: bool
) -> tuple[Array, Array, Array]:
    """Each bin is a few parts, whose mass is placed at their middle. The far tails are left out."""
    z = math.sqrt(3) * ndtri(np.linspace(1e-3, 1 - 1e-3, _PARTS * bins + 1))[:, None]
    u = deviation * z
    centre, ends = (u[1:] + u[:-1]) / 2, np.array([u[:-1], u[1:]])
    if straight:
        sign = math.copysign(1, latent.slope(shape))
        psi, reach = sign * centre, sign * ends
    else:
        at, area, low, high = _profile(shape, 2 ** min(math.ceil(math.log2(1600 / deviation)), 17))
        psi = np.diff(np.interp(u + mean, at, area), axis=0) / np.diff(u, axis=0)
        step = np.searchsorted(at, (u + mean).T.ravel()).clip(1, len(low)) - 1
        following = np.roll(step, -1)
        least = np.minimum(np.minimum.reduceat(low, step), low[following])
        reach = np.array([least, np.maximum(np.maximum.reduceat(high, step), high[following])])
        reach = reach.reshape(2, len(mean), -1)[..., :-1].swapaxes(1, 2)
    mass = latent.mass_between(z)
    terms = np.broadcast_arrays(1, centre, psi, centre**2, centre * psi, psi**2)
    sums = (mass * np.array(terms)).reshape(6, bins, _PARTS, -1).sum(axis=2)
    ranges = (
        np.array(np.broadcast_arrays(ends, reach)).reshape(2, 2, bins, _PARTS, -1).swapaxes(2, 3)
    )
    edges = z[::_PARTS].copy()
    edges[[0, -1], 0] = -30, 30
    return sums, edges, ranges


@lru_cache(maxsize=64)
def _profile(shape: Feature, count: int) -> tuple[Array, Array, Array, Array]:
    """Fine steps of the score, the integral of ψ from 0 to each edge, and the range of ψ on each step."""
    table = latent.steps(shape, count)
    at, scale = table.edges.clip(-30, 30), math.sqrt(shape.variance)
    pieces, middle = np.diff(at) * table.mean / scale, np.searchsorted(at, 0)
    area = np.concatenate(
        [-np.cumsum(pieces[:middle][::-1])[::-1], [0], np.cumsum(pieces[middle:])]
    )
    # A straight piece reaches 1.73 deviations from its mean. The nodes find a spike that reaches further.
    low, high = table.mean + np.outer([-2.5, 2.5], np.sqrt(table.variance))
    score, _, value = latent.nodes(shape, 1)
    np.minimum.at(low, step := np.searchsorted(at[1:-1], score), value)
    np.maximum.at(high, step, value)
    return at, area, low / scale, high / scale


class Terms(NamedTuple):
    """A cell costs Var(`first`·(u, ψ)) + Var(`second`·u) + `price`·t + `pivot`·½ log((1 − qx)/(1 − q)).

    Here x is the variance of the score on the cell, as a share of D, and q is averaged over `shares`.
    """

    first: Array
    second: float
    price: float
    pivot: float
    shares: Array


def terms_of(form: Array, price: float, pivot: float, shares: Array) -> Terms:
    """The terms for a positive semidefinite 2 × 2 form in (u, ψ)."""
    first = form[1] / math.sqrt(form[1, 1]) if form[1, 1] > 0 else np.zeros(2)
    return Terms(first, math.sqrt(max(form[0, 0] - first[0] ** 2, 0)), price, pivot, shares)


def revealed(between: float, shares: Array, start: Array, stop: Array) -> Array:
    """At most ½ log((1 − qx)/(1 − q)) for any interval between these edges, given in deviations."""
    mass = np.where(start > 0, ndtr(-start) - ndtr(-stop), ndtr(stop) - ndtr(start))
    low, high, divisor = latent.density(start), latent.density(stop), np.maximum(mass, 1e-12)
    variance = 1 + (start * low - stop * high) / divisor - ((low - high) / divisor) ** 2
    slack = 1e-6 + (3e-4 + 1.01 * between if between else 0)
    x = np.where(mass > 1e-12, variance * (1 - between) + slack, 1).clip(0, 1)
    return np.mean([np.log1p(q * (1 - x) / (1 - q)) for q in shares], axis=0) / 2


def least_cost(table: Slices, terms: Terms) -> float:
    """At most the mean, over μ, of the least cost of a partition into intervals."""
    mass, parts, within = table.sums[0], _coordinates(table, terms), np.zeros(1)
    if not table.ordered:
        order, parts, within = _sorted(mass, parts)
        mass = np.take_along_axis(mass, order, 0)
    count, inside = len(mass), int(table.ranges is not None)
    pivots = np.zeros((count, count, 1))
    if terms.pivot:
        index = np.arange(count)
        outer = (
            table.edges[np.maximum(index - inside, 0)],
            table.edges[np.minimum(index + 1 + inside, count), None],
        )
        pivots = terms.pivot * revealed(table.between, terms.shares, *outer)
    best = np.zeros((count + 1, mass.shape[1]))
    # Row s of each total covers the bins from s to the latest.
    run, totals = np.zeros_like(best), np.zeros((len(parts), 2, *best.shape))
    for last in range(count):
        starts, cores = slice(last + 1), slice(1, last + 2)
        error = np.zeros(1)
        for total, part in zip(totals, parts, strict=True):
            if inside:
                error = error + _with_loose_ends(
                    run[cores], total[:, cores], mass[starts], part[2:, starts]
                )
            total[:, starts] += part[:2, last, None]
        run[starts] += mass[last]
        if not inside:
            error = _error(run[starts], totals[:, 0, starts], totals[:, 1, starts]).sum(axis=0)
        cost = (
            error
            + run[starts] * pivots[last, starts]
            - terms.price * xlogy(run[starts], run[starts].clip(max=1))
        )
        best[last + 1] = (best[starts] + cost).min(axis=0)
    # Depths are relative to a slice's whole mass, which lacks the far tails.
    least = (best[-1] + within + terms.price * xlogy(run[0], run[0].clip(max=1))) * (1 - _MARGIN)
    size = terms.price + sum(part[1].sum(axis=0) for part in parts)
    return max(float(table.weight @ down(least, size)), 0.0)


def _coordinates(table: Slices, terms: Terms) -> list[Array]:
    """For each variance in the cost: the bins' sums of its variable and of its square, and their ranges of it."""
    parts, (_, u, psi, uu, upsi, psipsi) = [], table.sums
    for a, b in np.array([terms.first, (terms.second, 0.0)])[
        : 1 + (terms.second > 1e-6 * abs(terms.first[0]))
    ]:
        part = [a * u + b * psi, a * a * uu + 2 * a * b * upsi + b * b * psipsi]
        if table.ranges is not None:
            own, other = a * table.ranges[0], b * table.ranges[1]
            part += [end(end(own, axis=0) + end(other, axis=0), axis=0) for end in (np.min, np.max)]
        parts.append(np.array(part))
    return parts


def _error(mass: Array, first: Array, second: Array) -> Array:
    return np.maximum(second - first * (first / np.maximum(mass, 1e-300)), 0)


def _with_loose_ends(core: Array, sums: Array, mass: Array, ends: Array) -> Array:
    """The least squared error of each run whose two end bins are charged only their distance from its centre."""
    (first, second), inverse = sums, 1 / np.maximum(core, 1e-300) * (core > 0)
    centre = first * inverse
    near = centre - np.minimum(np.maximum(centre, ends[0]), ends[1])
    far = centre - np.minimum(np.maximum(centre, ends[0, -1]), ends[1, -1])
    left, right = mass * near, mass[-1] * far
    extra = np.maximum(left * near + right * far - (left + right) ** 2 * inverse, 0)
    return (second - first * centre + extra) * (core > 0)


def _sorted(mass: Array, parts: list[Array]) -> tuple[Array, list[Array], Array]:
    """Unordered levels along the direction in which their means differ most, and the error within levels.

    Leaving out the other direction lowers every grouping's cost, and along one direction the best groups are runs.
    """
    means = np.array([part[0] for part in parts]) / np.maximum(mass, 1e-300)
    apart = means - (means * mass).sum(axis=1, keepdims=True)
    direction = np.linalg.eigh(np.einsum("ils,jls,ls->sij", apart, apart, mass))[1][..., -1]
    along = np.einsum("si,ils->ls", direction, apart)
    order = np.argsort(along, axis=0)
    part = np.take_along_axis(np.array([mass * along, mass * along**2]), order[None], 1)
    return order, [part], np.sum([_error(mass, *part[:2]) for part in parts], axis=(0, 1))


def in_order(table: Slices, terms: Terms) -> Slices:
    """Unordered levels in the order in which these terms would group them."""
    order = _sorted(table.sums[0], _coordinates(table, terms))[0]
    return table._replace(sums=np.take_along_axis(table.sums, order[None], 1))
