"""The cheapest way to cut one feature along a fibre, with cuts anywhere.

This is the lemma under "Cuts inside bins" in docs/proofs/local-price.md, whose terms it uses. An
interval's first and last bins are its pair, and the pair's corners are the runs of bins that have
each of those two wholly in or wholly out. The shortest path over the corners' charges is at most
the cost of any partition.

Many fibres are priced at once. In the arrays, a row is a pair or an edge, and a column is a fibre.
All numbers are floats on their safe sides, as `floats.py` describes, and φ has variance 1.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from flint import arb

from .balls import below, need
from .bins import UNDERFLOW, Bins, over_runs, safe_errors
from .floats import DOWN, STEP, STEP_COUNT, UP, Array, lows, step_masses
from .work import spend

_MAX_BINS_TIMES_FIBRES = 5_000_000
#: Pairs are priced in batches of about this many numbers, to keep the memory small.
_BATCH_ENTRIES = 100_000


class Terms(NamedTuple):
    """What the fibres charge. With the defaults, an interval costs v + λt."""

    #: The price λ and the weight η are each a factor for the fibre times a factor for the bin.
    fibre_price: Array
    fibre_weight: Array = 0.0
    bin_price: Array = 1.0
    bin_weight: Array = 1.0
    #: The clip B.
    clip: Array = 0.0
    #: The ramp p on each step of rarity.
    ramp: Array = np.zeros(STEP_COUNT)
    #: On each step, the least h of a cell that is as rare or rarer. The last serves later steps.
    h: Array = np.zeros(1)

    @property
    def has_ramp(self) -> bool:
        """Whether p is ever above 0. It never falls."""
        return self.ramp[-1] > 0


class Cheapest(NamedTuple):
    """Lower bounds for each fibre."""

    #: The least mean cost of a partition into intervals.
    partition: Array
    #: The least cost of a single interval.
    single: Array


class _Tables(NamedTuple):
    """What all fibres share. Entry (a, b) of a table is for the run of bins from a to b − 1."""

    #: Whether a tree can cut inside a bin.
    divisible: bool
    mass: Array
    error: Array
    #: The integral of the bins' factor of λ.
    price_integral: Array
    #: The least mean of the bins' factor of η over the corners of the pair (a, b − 1).
    least_weight: Array
    #: P(t), the integral of the ramp, at the start of each step.
    ramp_integral: Array
    #: The negated masses at the steps, which rise and so can be searched.
    negated_masses: Array


class _Pairs(NamedTuple):
    """The coefficients with which some pairs charge their corners.

    The charge is (1 + h̃)·E + (η₋ − h̃)₊·min(E, qB) + D. With Λ a corner's `price_integral`, D is
    Λ·(per_price + ε·per_price_slope) + q·(per_mass + ε·per_mass_slope).
    """

    #: The mass at the start of the pair's step of rarity, which is at least its outer mass.
    step_mass: Array
    h: Array
    #: (η₋ − h̃)₊.
    extra_weight: Array
    per_price: Array
    per_price_slope: Array
    per_mass: Array
    per_mass_slope: Array


class _Corners(NamedTuple):
    """Runs of bins that stop at one edge, with their masses and their charges on each fibre."""

    starts: slice
    stop: int
    mass: Array
    charges: Array


def cheapest(bins: Bins, least_mass: arb, terms: Terms) -> Cheapest:
    """The cheapest partition and interval of each fibre, with no interval under `least_mass`.

    `distance[e]` is the least total charge of runs that lead from the first edge to edge e.
    """
    size = len(bins.moments)
    fibres = len(terms.fibre_price)
    need(size * fibres <= _MAX_BINS_TIMES_FIBRES, "there are too many bins for so many scores")
    tables = _tabulate(bins, terms)
    # For each last bin, the first bins with which it is not too rare even with both wholly in.
    permissible = np.triu(tables.mass[:-1, 1:] * UP >= below(least_mass))
    pair_counts = np.count_nonzero(permissible, axis=0).tolist()
    corner_count = 4 if bins.divisible else 1
    entries_per_unit = 60 if terms.has_ramp else 130
    spend((1 + corner_count) * (35 * size + sum(pair_counts) * (fibres + 6) / entries_per_unit))

    distance = np.full((size + 1, fibres), math.inf)
    distance[0] = 0
    single = np.full(fibres, math.inf)
    batch = max(_BATCH_ENTRIES // max(fibres, 1), 1)
    for last, pair_count in enumerate(pair_counts):
        for first in range(0, pair_count, batch):
            firsts = range(first, min(first + batch, pair_count))
            for corner in _corners(tables, terms, firsts, last):
                arrivals = (distance[corner.starts] + corner.charges).min(axis=0)
                distance[corner.stop] = np.minimum(distance[corner.stop], arrivals)
                single = np.minimum(single, (corner.charges / corner.mass).min(axis=0))
    return Cheapest(distance[-1].clip(0) * DOWN, single.clip(0) * DOWN)


def _corners(tables: _Tables, terms: Terms, firsts: range, last: int) -> Iterator[_Corners]:
    """The corners of the pairs that begin at the bins `firsts` and end at the bin `last`.

    Those that stop before the last bin come first, so that the distance to an edge is final before
    any path goes on from it.
    """
    pairs = _price_pairs(tables, terms, firsts, last)
    # A corner skips its pair's first bin or not, and stops before the last bin or after it.
    kinds = [(0, last + 1)]
    if tables.divisible:
        kinds = [(1, last), (0, last), (1, last + 1), (0, last + 1)]
    for skipped, stop in kinds:
        starts = slice(firsts.start + skipped, min(firsts.stop + skipped, stop))
        count = starts.stop - starts.start
        if count > 0:
            own_pairs = _Pairs(*(column[:count] for column in pairs))
            charges = _charges(tables, terms, own_pairs, starts, stop)
            yield _Corners(starts, stop, tables.mass[starts, stop, None], charges)


def _tabulate(bins: Bins, terms: Terms) -> _Tables:
    """The tables over all runs of bins."""
    spend(1500 + len(bins.moments) ** 2 / 8)
    bin_mass = lows(one.mass for one in bins.moments)
    mass = over_runs(bin_mass)
    # An empty run gets an infinite mean, so that the minimum over corners passes over it.
    weight = np.where(mass, over_runs(bin_mass * terms.bin_weight) / mass, math.inf)
    if bins.divisible:
        # These have both end bins, only the last, only the first, and neither.
        corners = [weight[:-1, 1:], weight[1:, 1:], weight[:-1, :-1], weight[1:, :-1]]
        weight[:-1, 1:] = np.minimum.reduce(corners)
    return _Tables(
        divisible=bins.divisible,
        mass=mass,
        error=safe_errors(bins, bin_mass, mass),
        price_integral=over_runs(bin_mass * terms.bin_price),
        least_weight=weight,
        ramp_integral=np.append(0, terms.ramp.cumsum()) * STEP,
        negated_masses=-step_masses(),
    )


def _price_pairs(tables: _Tables, terms: Terms, firsts: range, last: int) -> _Pairs:
    """The coefficients of the pairs that begin at the bins `firsts` and end at the bin `last`."""
    outer = np.s_[firsts.start : firsts.stop, last + 1, None]
    outer_mass = tables.mass[outer]
    # The rarity t₀ is taken at the start of the step in which the outer mass lies.
    step = (np.searchsorted(tables.negated_masses, -outer_mass * UP, "right") - 1).clip(0)
    h = terms.h[step.clip(max=len(terms.h) - 1)]

    # Q(t, λ) ≥ λτ + P(t) − P(τ) for any τ ≤ t. The turn τ is where p reaches the mean price.
    if terms.has_ramp:
        mean_price = tables.price_integral[outer] / outer_mass * terms.fibre_price
        turn = np.searchsorted(terms.ramp, mean_price)
    else:
        turn = np.full_like(step, STEP_COUNT)
    # If p stays under that price on t₀'s own step, the further rarity ε is charged at λ. Otherwise
    # it is charged at p(t₀). Q rises at least as fast as both, so either choice is valid.
    before_turn = turn > step
    turn = turn.clip(max=step)
    return _Pairs(
        step_mass=step_masses()[step],
        h=h,
        extra_weight=(tables.least_weight[outer] * terms.fibre_weight * DOWN - h).clip(0),
        per_price=terms.fibre_price * turn * STEP,
        per_price_slope=np.where(before_turn, terms.fibre_price, 0.0),
        per_mass=(tables.ramp_integral[step] * DOWN - tables.ramp_integral[turn]).clip(0),
        per_mass_slope=np.where(before_turn, 0.0, terms.ramp[step]),
    )


def _charges(tables: _Tables, terms: Terms, pairs: _Pairs, starts: slice, stop: int) -> Array:
    """What each pair charges its corner, which runs from an edge in `starts` to `stop`."""
    run = np.s_[starts, stop, None]
    mass = tables.mass[run]
    error = tables.error[run]
    # The corner's rarity exceeds t₀ by at least this ε.
    rarer = (1 - mass * UP / pairs.step_mass).clip(0)
    charges = tables.price_integral[run] * (pairs.per_price + rarer * pairs.per_price_slope)
    charges += (1 + pairs.h) * error + pairs.extra_weight * np.minimum(error, mass * terms.clip)
    charges += mass * (pairs.per_mass + rarer * pairs.per_mass_slope) - UNDERFLOW
    return charges
