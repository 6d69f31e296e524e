"""One feature's term k_j in the copula floor: the mean cost of its cheapest partition, given T.

The section "One feature's cost" of docs/proofs/copula.md has the proof.

Given the side information T, the feature's score is normal, with a random mean μ and the variance
D. That law is held as a `table` of *slices*, which are normal laws with different means. Each is
parted into bins, and a *run* is some consecutive bins. Here u is the score less its slice's mean, ψ
is the component, and t is an interval's rarity. The *pivot* τ is the interval's part of a bound on
what T says about the cell.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, xlogy

from rdbounds._core import Array, down
from rdbounds.features import latent
from rdbounds.floors.copula.slices import Slices

#: The share of the cost that is given up for the lattice, and for the midpoint rule within bins.
_MARGIN = 1e-3
#: Below this mass an interval's variance has too few digits, and it is taken to reveal nothing.
_LEAST_MASS = 1e-12
_TINY = 1e-300


class Terms(NamedTuple):
    """What a cell costs for each unit of its mass:

        Var(`first`·(u, ψ)) + Var(`second`·u) + `price`·t + `pivot`·τ.

    Here τ = ½ log((1 − qx)/(1 − q)), averaged over the values q in `shares`, and x is the variance
    of the score on the cell, as a share of D.
    """

    first: Array
    second: float
    price: float
    pivot: float
    shares: Array


class _Variable(NamedTuple):
    """A combination of u and ψ whose variance is part of the cost, by bin and slice."""

    #: Its integral over each bin, and that of its square.
    sums: Array
    squares: Array
    #: Its least and greatest values on each bin, if a cut may fall inside one.
    ends: tuple[Array, Array] | None = None


def terms_of(form: Array, price: float, pivot: float, shares: Array) -> Terms:
    """The terms for a positive semidefinite 2 × 2 form in (u, ψ), written as two squares."""
    first = form[1] / math.sqrt(form[1, 1]) if form[1, 1] > 0 else np.zeros(2)
    second = math.sqrt(max(form[0, 0] - first[0] ** 2, 0))
    return Terms(first, second, price, pivot, shares)


def revealed(between: float, shares: Array, start: Array, stop: Array) -> Array:
    """The τ that a slice is charged for an interval between these edges, given in deviations.

    It follows from the variance x of a standard normal law on the interval, and is averaged over
    the values q in `shares`. `between` is the share of D that lies between slices. The proof, under
    "The pivots on the lattice", needs 1 − x to be at most 1 − `between` times its value on the
    slice.
    """
    mass = np.where(start > 0, ndtr(-start) - ndtr(-stop), ndtr(stop) - ndtr(start))
    at_start = latent.density(start)
    at_stop = latent.density(stop)
    divisor = np.maximum(mass, _LEAST_MASS)
    mean = (at_start - at_stop) / divisor
    variance = 1 + (start * at_start - stop * at_stop) / divisor - mean**2
    slack = 1e-6
    if between:
        slack += 3e-4 + 1.01 * between
    x = np.where(mass > _LEAST_MASS, variance * (1 - between) + slack, 1).clip(0, 1)
    return np.mean([np.log1p(q * (1 - x) / (1 - q)) for q in shares], axis=0) / 2


def least_cost(table: Slices, terms: Terms) -> float:
    """At most the mean, over μ, of the least cost of a partition of the feature into intervals."""
    mass = table.sums[0]
    variables = _variables(table, terms)
    within_levels = np.zeros(1)
    if not table.ordered:
        # Every grouping pays the error within each level. For the rest, the levels become points
        # on a line, where the best groups are runs.
        errors = [_squared_error(mass, variable.sums, variable.squares) for variable in variables]
        within_levels = np.sum(errors, axis=(0, 1))
        position = _position(mass, variables)
        order = np.argsort(position, axis=0)
        mass = np.take_along_axis(mass, order, 0)
        position = np.take_along_axis(position, order, 0)
        variables = [_Variable(mass * position, mass * position**2)]
    cheapest = _cheapest_partitions(mass, variables, terms.price, _pivot_charges(table, terms))
    size = terms.price + sum(variable.squares.sum(axis=0) for variable in variables)
    by_slice = down((cheapest + within_levels) * (1 - _MARGIN), size)
    for_staircase = max(float(table.weight @ by_slice), 0.0)
    # By Minkowski's inequality, the root of the cost moves by no more than the component does.
    return max(math.sqrt(for_staircase) - abs(terms.first[1]) * table.blur, 0) ** 2


def in_order(table: Slices, terms: Terms) -> Slices:
    """Unordered levels in the order in which these terms would group them."""
    order = np.argsort(_position(table.sums[0], _variables(table, terms)), axis=0)
    return table._replace(sums=np.take_along_axis(table.sums, order[None], 1))


def _variables(table: Slices, terms: Terms) -> list[_Variable]:
    """The one or two variables whose variances are in the cost. A negligible second is dropped."""
    variables = [_variable(table, *terms.first)]
    if terms.second > 1e-6 * abs(terms.first[0]):
        variables.append(_variable(table, terms.second, 0.0))
    return variables


def _variable(table: Slices, of_u: float, of_psi: float) -> _Variable:
    """The variable `of_u`·u + `of_psi`·ψ."""
    _, u, psi, uu, upsi, psipsi = table.sums
    sums = of_u * u + of_psi * psi
    squares = of_u * of_u * uu + 2 * of_u * of_psi * upsi + of_psi * of_psi * psipsi
    if table.ranges is None:
        return _Variable(sums, squares)
    from_u = of_u * table.ranges.u
    from_psi = of_psi * table.ranges.psi
    least = (from_u.min(axis=0) + from_psi.min(axis=0)).min(axis=0)
    greatest = (from_u.max(axis=0) + from_psi.max(axis=0)).max(axis=0)
    return _Variable(sums, squares, (least, greatest))


def _position(mass: Array, variables: list[_Variable]) -> Array:
    """Where each unordered level lies along the direction in which the levels' means differ most.

    Leaving out the other direction lowers every grouping's cost, and along one direction the best
    groups are runs.
    """
    means = np.array([variable.sums for variable in variables]) / np.maximum(mass, _TINY)
    apart = means - (means * mass).sum(axis=1, keepdims=True)
    covariance = np.einsum("ils,jls,ls->sij", apart, apart, mass)
    direction = np.linalg.eigh(covariance).eigenvectors[..., -1]
    return np.einsum("si,ils->ls", direction, apart)


def _pivot_charges(table: Slices, terms: Terms) -> Array:
    """The charge for τ on each unit of a run's mass, by its last bin, its first bin and slice.

    τ falls as an interval grows. So where cuts may fall inside bins, a run is charged as if it had
    one more bin at each end.
    """
    count = table.sums.shape[1]
    if not terms.pivot:
        return np.zeros((count, count, 1))
    extra = 0 if table.ranges is None else 1
    bins = np.arange(count)
    starts = table.edges[np.maximum(bins - extra, 0)]
    stops = table.edges[np.minimum(bins + 1 + extra, count), None]
    return terms.pivot * revealed(table.between, terms.shares, starts, stops)


def _cheapest_partitions(
    mass: Array, variables: list[_Variable], price: float, pivot_charges: Array
) -> Array:
    """The least cost of a partition of each slice into runs of bins, as a shortest path."""
    count, slices = mass.shape
    # Row e is the least cost of the bins before edge e.
    best = np.zeros((count + 1, slices))
    for last, (held, error) in enumerate(_runs_by_last_bin(mass, variables)):
        starts = slice(last + 1)
        cost = error + held * pivot_charges[last, starts] - price * xlogy(held, held.clip(max=1))
        best[last + 1] = (best[starts] + cost).min(axis=0)
    # Rarity is measured against the slice's own mass, which lacks the far tails.
    whole = held[0]
    return best[-1] + price * xlogy(whole, whole.clip(max=1))


def _runs_by_last_bin(mass: Array, variables: list[_Variable]) -> Iterator[tuple[Array, Array]]:
    """For each bin in turn, the mass and the squared error of the runs that end with it.

    Both have a row for each first bin and a column for each slice. The error is summed over the
    variables. The mass is overwritten by the next step.
    """
    count, slices = mass.shape
    # Row s of each of these totals covers the bins from s to the latest one that was added.
    run_mass = np.zeros((count + 1, slices))
    run_sums = np.zeros((len(variables), count + 1, slices))
    run_squares = np.zeros_like(run_sums)
    for last in range(count):
        starts = slice(last + 1)
        # Until the last bin is added, row s + 1 covers the inner bins of the run from s to it.
        inner = slice(1, last + 2)
        error = np.zeros(1)
        for variable, sums, squares in zip(variables, run_sums, run_squares, strict=True):
            if variable.ends is not None:
                # A cut may fall inside a bin, so the end bins are charged less.
                ends = [end[starts] for end in variable.ends]
                inner_moments = (run_mass[inner], sums[inner], squares[inner])
                error = error + _safe_error(inner_moments, mass[starts], *ends)
            sums[starts] += variable.sums[last]
            squares[starts] += variable.squares[last]
        run_mass[starts] += mass[last]
        if variables[0].ends is None:
            # Cuts fall only between the bins, so each run is charged its exact error.
            for sums, squares in zip(run_sums, run_squares, strict=True):
                error = error + _squared_error(run_mass[starts], sums[starts], squares[starts])
        yield run_mass[starts], error


def _squared_error(mass: Array, sums: Array, squares: Array) -> Array:
    """A variable's squared error about its mean, from its integral and that of its square."""
    return np.maximum(squares - sums * (sums / np.maximum(mass, _TINY)), 0)


def _safe_error(
    inner_moments: tuple[Array, Array, Array], mass: Array, least: Array, greatest: Array
) -> Array:
    """The least squared error of each run, if its end bins pay only their distance from its centre.

    The runs all close at one bin, and there is a row for each first bin. `inner_moments` has the
    mass of the bins in between, and the integrals there of the variable and of its square. `mass`,
    `least` and `greatest` describe the first bins, so their last row describes the closing bin. The
    section "Intervals that end inside a bin" of docs/proofs/floors.md has the lemma.
    """
    inner_mass, sums, squares = inner_moments
    inverse = (inner_mass > 0) / np.maximum(inner_mass, _TINY)
    centre = sums * inverse
    from_first = centre - np.minimum(np.maximum(centre, least), greatest)
    from_last = centre - np.minimum(np.maximum(centre, least[-1]), greatest[-1])
    first_pull = mass * from_first
    last_pull = mass[-1] * from_last
    # The end bins pull the best centre away from the inner bins' mean, which saves this much.
    saving = (first_pull + last_pull) ** 2 * inverse
    for_ends = np.maximum(first_pull * from_first + last_pull * from_last - saving, 0)
    return (squares - sums * centre + for_ends) * (inner_mass > 0)
