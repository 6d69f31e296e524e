"""A shape in bins, and the safe error of each run of bins.

See "Cuts inside bins" in docs/proofs/local-price.md. Balls give each bin's mass, mean, variance and
range, which is step 2 of "The check". The tables over runs are floats, as `floats.py` describes.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import arb

from .balls import need
from .fields import increasing
from .floats import CAP, ROUNDING_WORK, Array, lows
from .moments import Moments
from .shapes import Shape
from .work import spend

MAX_BINS = 1500
#: Underflow adds less than this to an error or to a charge.
UNDERFLOW = 1e-200
_LEAST_BIN_MASS = 1e-300
_FLOAT_BITS = 53


class Bins(NamedTuple):
    """A shape, the edges of its bins, and the moments of φ in each bin."""

    shape: Shape
    edges: list[float]
    moments: list[Moments]

    @property
    def divisible(self) -> bool:
        """Whether a tree can cut inside a bin, as it can unless each bin is a single level."""
        return len(self.moments) != self.shape.levels


def binned(shape: Shape, cuts: list[float]) -> Bins:
    """The bins between these cuts. Each must have a mass that a float holds accurately."""
    edges = [shape.ends[0], *cuts, shape.ends[1]]
    need(len(cuts) < MAX_BINS, f"a feature has more than {MAX_BINS:,} bins")
    need(increasing(edges), "a cut between bins lies outside its feature")
    spend(30 + 15 * len(edges))
    moments = [shape.moments(low, high) for low, high in pairwise(edges)]
    for mass, _, _ in moments:
        need(mass > _LEAST_BIN_MASS and mass.rel_accuracy_bits() > _FLOAT_BITS, "a bin is too rare")
    return Bins(shape, edges, moments)


def over_runs(terms: Array) -> Array:
    """The table whose entry (a, b) is the sum of the terms from a to b − 1."""
    size = len(terms)
    sums = np.triu(np.broadcast_to(terms, (size, size))).cumsum(axis=1)
    return np.pad(sums, ((0, 1), (1, 0)))


def safe_errors(bins: Bins, bin_mass: Array, run_mass: Array) -> Array:
    """The table whose entry (a, b) is at most the safe error of bins a to b − 1, if Var φ = 1.

    A run's squared error is that within its bins, plus w·w′·gap²/(the run's mass) for each two bins
    whose masses are w and w′ and whose means are a gap apart. An end bin may be cut, so it is given
    no error of its own, and its mean may be anywhere in its range.
    """
    spend(400 + 40 * len(bin_mass) + len(bin_mass) ** 2 / 5)
    shape = bins.shape
    as_inner = np.array([_standard_range(shape, [one.mean]) for one in bins.moments])
    as_end = as_inner
    if bins.divisible:
        extremes = (shape.extremes(low, high) for low, high in pairwise(bins.edges))
        as_end = np.array([_standard_range(shape, values) for values in extremes])

    # Entry (i, l) of `pair_sums` is for the run whose first bin is i and whose last bin is l. It
    # starts with the pairs that hold the first bin.
    pair_sums = _pair_terms(as_end, as_end, bin_mass)
    pair_sums[:, 1:] += _pair_terms(as_end, as_inner, bin_mass).cumsum(axis=1)[:, :-1]
    # Entry (j, l) here sums the pairs of the inner bin j with the later bins up to l.
    from_inner = _pair_terms(as_inner, as_end, bin_mass)
    from_inner[:, 1:] += _pair_terms(as_inner, as_inner, bin_mass).cumsum(axis=1)[:, :-1]
    pair_sums[:-1] += from_inner[:0:-1].cumsum(axis=0)[::-1]

    pair_sums = np.pad(pair_sums - UNDERFLOW, ((0, 1), (1, 0))).clip(0)
    errors = pair_sums / np.where(run_mass, run_mass, 1)
    within_bins = lows(one.mass * one.variance / shape.whole.variance for one in bins.moments)
    errors[:-1, 1:] += over_runs(within_bins)[1:, :-1]
    return errors


def _standard_range(shape: Shape, values: list[arb]) -> tuple[float, float]:
    """Floats below and above these values of φ, once φ is scaled to mean 0 and variance 1."""
    spend(3 * ROUNDING_WORK * len(values))
    deviation = shape.whole.variance.sqrt()
    standard = [(value - shape.whole.mean) / deviation for value in values]
    lowest = lows(standard, -CAP).min()
    highest = -lows((-value for value in standard), -CAP).min()
    return lowest, highest


def _pair_terms(earlier: Array, later: Array, bin_mass: Array) -> Array:
    """The table whose entry (i, l) is w·w′·gap² for the bins i < l, and is 0 for i ≥ l.

    `earlier` and `later` have a row (low, high) for each bin. The gap is the distance from bin i's
    range in `earlier` to bin l's range in `later`, and w and w′ are the two bins' masses.
    """
    earlier_is_above = earlier[:, :1] - later[:, 1]
    later_is_above = later[:, 0] - earlier[:, 1:]
    gap = np.maximum(earlier_is_above, later_is_above).clip(0)
    return np.triu(gap * gap * bin_mass * bin_mass[:, None], 1)
