"""The knapsack bound: the covering bound for many distinct bits that share one probability.

The covering function is g(x) = Σ b_j·(x_j − π) + c·(Π a_j(x_j) − 1), where x_j is 1 at the rarer
value and E a_j = 1. So E g = 0, and

    R* ≥ min over permissible cells C of  cost(C) − E[g | C].

A cell's mass depends only on how many bits it fixes at the common value and at the rare one, so
that minimum is a knapsack over those two counts. The cost of empty leaves is left out, so the floor
serves every rule. The section "The knapsack bound" of docs/proofs/floors.md has the proof.

A bit's *toll* is its b_j, and its *tilt* is log a_j(rare) − log a_j(common). On a cell, the mean of
the product is e^S, where S is the sum of log a_j over the bits that the cell fixes. Replacing e^S
by one of its chords makes a cell's *gain*, E[g | C] − (1 + h)·V, a sum over the bits. A *state* is
a chord together with the two counts.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import FEW_STEPS, PRODUCT, Array, down, up
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.risk import UNRELATED, Coverage, Honest

COVERS = Coverage((Honest,))

#: The most bits that g depends on.
_MAX_BITS = 72
#: The most pairs of counts that the search takes. The check takes eight times as many.
MAX_STATES = 1500
#: The weight c of the product, in units of the risk. The search sets the a_j to suit it.
WEIGHT = 4.0
#: The gain of a state that no cell reaches.
IMPOSSIBLE = -1e30
#: What a cell can do with a bit: leave it free, or fix it at either value.
FREE, COMMON, RARE = range(3)
#: Past these sizes of a tilt and of a toll, rounding could not be controlled.
_MAX_TILT = 4
_MAX_TOLL = 1e5
_KNOTS = 64


class Counts(NamedTuple):
    """The problem in units of the risk.

    A table has a row for each number of bits fixed at the rare value, and a column for each number
    fixed at the common one.
    """

    #: The chance of the rare value.
    pi: float
    #: The variances of the strong bits, which g depends on.
    variance: Array
    #: The least variance that the other bits keep, by the numbers of them that are fixed.
    rest: Array
    #: Whether a cell with these counts is permissible, its h, and its cost σ²·h.
    allowed: Array
    h: Array
    noise: Array


class Certificate(NamedTuple):
    """The covering function, by strong bit, and the h at which the check is to be tightest."""

    #: b_j, in units of `scale`.
    toll: Array
    #: log a_j(rare) − log a_j(common).
    tilt: Array
    #: That h.
    surcharge: float
    #: A rough size of the risk.
    scale: float


class Chords(NamedTuple):
    """Straight lines in S, whose maximum is at least c·(e^S − 1) between the outer knots."""

    slope: Array
    intercept: Array


def declines(question: Honest) -> str | None:
    """Why the bound does not apply: it needs skewed bits with one probability, and nothing else."""
    reason = COVERS.declines(question)
    if reason:
        return reason
    parts = cuttable(question)
    rare = np.minimum(parts.bit_pi, 1 - parts.bit_pi)
    if parts.families or not len(rare) or (rare == 0.5).all():
        return UNRELATED
    if np.ptp(rare) > FEW_STEPS / 5 * rare[0]:
        return "the bits have different probabilities"
    if math.prod(_table_shape(question)) > 8 * MAX_STATES:
        return "a leaf can fix too many bits to count the ways"
    return None


def check(question: Honest, certificate: Certificate) -> float:
    """The least cost(C) − E[g | C] over the permissible cells, by an exact pass over the bits."""
    toll, tilt, surcharge, scale = certificate
    if declines(question) or not in_range(question, scale):
        return 0.0
    if surcharge < 0 or np.abs(tilt).max() > _MAX_TILT or np.abs(toll).max() > _MAX_TOLL:
        return 0.0
    cells = counted(question, scale)
    least_sum, greatest_sum = _range_of_sums(cells, tilt)
    # The knots are evenly spaced near S = 0, and geometrically far from it.
    first, last = np.arcsinh([least_sum - 1e-3, greatest_sum + 1e-3])
    lines = chords(np.sinh(np.linspace(first, last, _KNOTS)))
    excess = _largest_excess(cells, certificate, lines)
    noise = cells.noise[cells.allowed]
    size_of_g = np.abs(toll).sum() + lines.slope.max() * (greatest_sum - least_sum + 1)
    return down(noise - excess, size_of_g + np.abs(excess) + noise).min() * scale


def in_range(question: Honest, scale: float) -> bool:
    """Whether Var f and σ² are small enough beside `scale` for IMPOSSIBLE to outweigh them."""
    return question.model.variance < 1e12 * scale and question.sigma2 < 1e24 * scale


def counted(question: Honest, scale: float) -> Counts:
    """The bits' variances, and what a cell costs for each pair of counts, in units of `scale`."""
    parts = cuttable(question)
    pi = _rare_chance(question)
    at_rare, at_common = np.indices(_table_shape(question), sparse=True)
    mass = pi**at_rare * (1 - pi) ** at_common
    fixed = at_rare + at_common
    variance = np.sort(parts.bit_weight)[::-1] * (pi * (1 - pi) / scale)
    allowed = (up(mass, margin=PRODUCT) >= question.least_mass) & (fixed <= len(variance))

    # The bits that g ignores keep the least variance if the strongest of them are fixed.
    from_each_bit_on = np.cumsum(variance[_MAX_BITS:][::-1])[::-1]
    kept = np.append(from_each_bit_on, 0) + parts.uncut_variance / scale
    rest = np.where(fixed < len(kept), kept[fixed.clip(max=len(kept) - 1)], -IMPOSSIBLE)
    # A cut on an idle feature could shrink a cell to where its cost is falling.
    priced = question.capped() if len(variance) < question.model.d else question
    weights = priced.weights(mass)
    return Counts(pi, variance[:_MAX_BITS], rest, allowed, weights.variance, weights.noise / scale)


def log_factors(pi: float, tilt: Array) -> Array:
    """log a_j at the common value and at the rare one, which the tilt and E a_j = 1 decide."""
    common = -np.log1p(pi * np.expm1(tilt))
    return np.stack([common, common + tilt])


def chords(knots: Array) -> Chords:
    """The chords of c·(e^S − 1) between neighbouring knots."""
    slope = WEIGHT * np.exp(knots[:-1]) * np.expm1(np.diff(knots)) / np.diff(knots)
    return Chords(slope, WEIGHT * np.expm1(knots[:-1]) - slope * knots[:-1])


def gains_of(cells: Counts, toll: Array, tilt: Array, slope: Array, factor: float) -> Array:
    """What each bit adds to E[g | C] − `factor`·V, by bit, choice and chord.

    Two last axes of length 1 let the gains be added to tables.
    """
    from_product = log_factors(cells.pi, tilt)[:, :, None] * slope
    from_toll = np.outer([-cells.pi, 1 - cells.pi], toll)[:, :, None]
    at_common, at_rare = from_product + from_toll
    free = np.broadcast_to(-factor * cells.variance[:, None], at_common.shape)
    return np.stack([free, at_common, at_rare], axis=1)[..., None, None]


def ways_in(best: Array, gain: Array) -> Array:
    """The total gain of each state after one more bit, for each of the three choices for it.

    `best` has the gains before this bit, by chord, count of rare values and count of common ones.
    `gain` is the bit's entry of `gains_of`. Fixing the bit raises one of the counts by 1.
    """
    options = np.full((3, *best.shape), IMPOSSIBLE, dtype=best.dtype)
    np.add(best, gain[FREE], out=options[FREE])
    np.add(best[:, :, :-1], gain[COMMON], out=options[COMMON, :, :, 1:])
    np.add(best[:, :-1], gain[RARE], out=options[RARE, :, 1:])
    return options


def _rare_chance(question: Honest) -> float:
    """The chance of the rarer value, which all the bits share."""
    pi = cuttable(question).bit_pi[0]
    return float(min(pi, 1 - pi))


def _table_shape(question: Honest) -> tuple[int, int]:
    """One more than the most bits that a permissible cell can fix at each value, the rare first."""
    bits = len(cuttable(question).bit_pi)
    pi = _rare_chance(question)
    most_rare = int(min(bits, question.most_rarity / -math.log(pi)))
    most_common = int(min(bits, question.most_rarity / -math.log(1 - pi)))
    return most_rare + 1, most_common + 1


def _range_of_sums(cells: Counts, tilt: Array) -> tuple[float, float]:
    """Limits on S, the sum of log a_j over the bits that a cell in the tables fixes."""
    rows, columns = cells.h.shape
    at_common, at_rare = log_factors(cells.pi, tilt)

    def largest_sum(values: Array, count: int) -> float:
        """The largest sum of at most `count` of these values."""
        return np.sort(np.maximum(values, 0))[::-1][:count].sum()

    least = -largest_sum(-at_common, columns - 1) - largest_sum(-at_rare, rows - 1)
    greatest = largest_sum(at_common, columns - 1) + largest_sum(at_rare, rows - 1)
    return least, greatest


def _largest_excess(cells: Counts, certificate: Certificate, lines: Chords) -> Array:
    """For each allowed pair of counts, at least the largest E[g | C] − (1 + h)·V on its cells.

    The knapsack is solved for a few factors in place of 1 + h. Its value is convex in the factor,
    so interpolating between them errs high.
    """
    surcharge = certificate.surcharge
    factors = [1, 1 + surcharge / 2, 1 + surcharge, 1 + 2 * surcharge, 1.3, 2]
    distinct_factors = np.unique(np.minimum(factors, 2))
    by_factor = []
    for factor in distinct_factors:
        best = -factor * cells.rest + lines.intercept[:, None, None]
        for gain in gains_of(cells, certificate.toll, certificate.tilt, lines.slope, factor):
            best = ways_in(best, gain).max(axis=0)
        by_factor.append(best.max(axis=0)[cells.allowed])
    states = zip(cells.h[cells.allowed], np.transpose(by_factor), strict=True)
    return np.array([np.interp(1 + h, distinct_factors, values) for h, values in states])
