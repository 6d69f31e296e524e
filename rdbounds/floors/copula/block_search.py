"""Quick estimates of what a certificate for one block would prove, on coarse bins.

Nothing here is trusted. The section "The search" of docs/proofs/copula.md describes it.

Given the side information T, the block's scores are independent, and their variances are the
diagonal of D, which is called `spread`. A feature's law given T is held as *slices*, which are
normal laws with different means. Each slice is parted into bins, and a *run* is some consecutive
bins. Here u is the score less its slice's mean, and ψ is the component. The *pivots* τ bound I(C;
T), which is what T says about the cell, and each feature's τ depends on its `shares` q.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from rdbounds._core import Array
from rdbounds.cells.runs import shortest
from rdbounds.features import Feature
from rdbounds.floors.copula import floor
from rdbounds.floors.copula.blocks import Block, Frame, frame, pivot_shares
from rdbounds.floors.copula.feature_cost import Terms, in_order, revealed
from rdbounds.floors.copula.floor import Proof
from rdbounds.floors.copula.slices import Slices, has_few_levels, is_normal, slices, unaffordable

#: The columns of a table of means: Var u, Cov(u, ψ), Var ψ, the rarity t and the pivot τ.
VARIANCE, COVARIANCE, ERROR, RARITY, PIVOT = range(5)
_COLUMNS = 5
#: A run that is lighter than this has too few digits for its mean.
_LEAST_MASS = 1e-13
_MOST_ROUGH_SLICES = 400


class Attempt(NamedTuple):
    """A certificate at a price, with estimates of what it proves. Both are in the model's units."""

    proof: Proof
    price: float
    value: float
    #: The mean rarity of the cheapest partitions, which is the slope of the value in the price.
    rarity: float
    #: The means on those partitions, with a row for each feature and with ψ in the block's unit.
    means: Array


class _RoughFeature(NamedTuple):
    """One feature's rough slices, and what every run of their bins adds to each mean."""

    table: Slices
    #: The feature's q in each order of the pivots.
    shares: Array
    #: By column of the means, run and slice. Unordered levels are sorted anew for each attempt.
    runs: Array


class BlockSearch(NamedTuple):
    """What stays fixed while certificates for one block are tried."""

    block: Block
    frame: Frame
    orders: Array
    #: A feature that cannot be sliced is None here, and `notes` says why.
    features: list[_RoughFeature | None]
    notes: list[str]

    @property
    def d(self) -> int:
        return len(self.block.shapes)

    def attempt(self, proof: Proof, price: float, information: float | None = None) -> Attempt:
        """Estimate what a certificate proves at this price, and find its cheapest partitions.

        `information` is an estimate of I(C; T). Without one, the pivots stand for it.
        """
        square_unit = self.block.unit**2
        terms = floor.feature_terms(self.block, proof, self.frame.spread, price / square_unit)
        means = np.zeros((self.d, _COLUMNS))
        for j, feature in enumerate(self.features):
            if feature is not None:
                means[j] = _means_on_cheapest(feature, terms[j])
        value = floor.joint_part(self.block, proof, self.frame, price / square_unit)
        value += (means * list(map(_rates, terms))).sum()

        # So far each ψ had a variance of 1. It now gets its size within the block.
        means[:, COVARIANCE] *= self.block.scale
        means[:, ERROR] *= self.block.scale**2
        if not self.block.ordered:
            means[:, PIVOT] = 0
        if information is None:
            information = means[:, PIVOT].sum()
        rarity = means[:, RARITY].sum() + information
        return Attempt(proof, price, value * square_unit, rarity, means)

    def attempt_with_gain(self, price: float, gain: Array) -> tuple[Attempt, Array]:
        """Try the simple certificate that estimates only f from T, and uses only the pivots.

        The second result is the slope of the value in the `gain` of that estimate.
        """
        coordinates = self.frame
        unit = self.block.unit
        # This is B, where T = B·U + N(0, I) before it is rescaled.
        mixing = coordinates.basis[:-1, :-1] * coordinates.signal * coordinates.noise
        mixing = mixing.T / coordinates.spread
        of_scores = gain @ mixing / unit
        full_gain = np.zeros((self.d + 1, self.d))
        full_gain[-1] = gain / coordinates.noise / unit
        proof = Proof(
            spread=coordinates.spread,
            form=np.append(of_scores, 1)[:, None],
            tangent=np.eye(self.d),
            gain=full_gain,
            shares=np.array([0, 1]),  # The log-determinant takes none of the price.
            orders=self.orders,
            sizes=np.ones(self.d),
        )
        attempt = self.attempt(proof, price)
        covariances = attempt.means[:, VARIANCE] * of_scores + attempt.means[:, COVARIANCE]
        return attempt, 2 * (unit * mixing @ covariances - gain)

    def sized(self, attempt: Attempt, runs: float) -> Proof:
        """The attempt's certificate, with bins and slices for about this many runs a feature."""
        pieces = np.exp(attempt.means[:, RARITY])
        sizes = []
        for j, shape in enumerate(self.block.shapes):
            sizes.append(_bins_and_slices(shape, self.frame.spread[j], pieces[j], runs))
        return attempt.proof._replace(sizes=np.array(sizes, dtype=float))


def block_search(block: Block, bins: int) -> BlockSearch:
    """Choose D and the pivots' orders, and slice each feature into about this many bins."""
    coordinates = frame(block, _largest_diagonal(block.correlation, np.abs(block.scale)))
    # Both orders put the weakest features first. They break ties in opposite ways.
    strength = np.round(np.abs(block.scale) * np.sqrt(coordinates.spread), 2)
    orders = strength + 1e-6 * np.outer([1, -1], np.arange(len(strength)))
    shares = pivot_shares(block, coordinates.spread, orders)
    features: list[_RoughFeature | None] = []
    notes = []
    for j, shape in enumerate(block.shapes):
        reason = unaffordable(shape, coordinates.spread[j])
        if reason:
            notes.append(reason)
            features.append(None)
        else:
            features.append(_rough_feature(shape, coordinates.spread[j], shares[:, j], bins))
    return BlockSearch(block, coordinates, orders, features, notes)


def _largest_diagonal(correlation: Array, weights: Array) -> Array:
    """The diagonal D ≼ R with about the largest Σ w·log D, by Newton's method on a barrier."""
    weights = weights / weights.mean() + 0.01
    spread = np.full(len(weights), np.linalg.eigvalsh(correlation)[0] / 2)
    for barrier in (0.1, 0.01, 0.001):
        for _ in range(40):
            root = np.sqrt(np.outer(spread, spread))
            inverse = np.linalg.inv(correlation / root - np.eye(len(spread)))
            slope = weights - barrier * np.diag(inverse)
            step = np.linalg.solve(np.diag(weights) + barrier * inverse**2, slope)
            # Within a length of 1 in the barrier's own norm, the matrix stays positive definite.
            length = np.sqrt(step @ inverse**2 @ step)
            spread = spread * (1 + step / max(1, 1.5 * length, -2 * step.min()))
            if length < 0.1:
                break
    return spread


def _rough_feature(shape: Feature, spread: float, shares: Array, bins: int) -> _RoughFeature:
    """Slice a feature. One with few levels has few runs, so it can afford more slices."""
    affordable = bins**3 // 3 // (shape.levels or bins) ** 2
    most_slices = int(np.clip(affordable, bins // 3, _MOST_ROUGH_SLICES))
    if is_normal(shape):
        bins *= 3
    table = slices(shape, spread, bins, most_slices, rough=True)
    return _RoughFeature(table, shares, _runs(table, shares))


def _runs(table: Slices, shares: Array) -> Array:
    """What each run adds to each mean. Runs are listed by their last edge, and then their first."""
    stop, start = np.tril_indices(table.sums.shape[1] + 1, -1)
    totals = np.pad(np.cumsum(table.sums, axis=1), ((0, 0), (1, 0), (0, 0)))
    mass, u, psi, uu, upsi, psipsi = totals[:, stop] - totals[:, start]
    inverse = (mass > _LEAST_MASS) / np.maximum(mass, _LEAST_MASS)
    return np.array(
        [
            uu - u * u * inverse,
            upsi - u * psi * inverse,
            psipsi - psi * psi * inverse,
            -xlogy(mass, mass),
            mass * revealed(0.0, shares, table.edges[start], table.edges[stop]),
        ]
    )


def _rates(terms: Terms) -> Array:
    """What one unit of each of the five means costs."""
    of_u, of_psi = terms.first
    of_variance = of_u * of_u + terms.second**2
    return np.array([of_variance, 2 * of_u * of_psi, of_psi * of_psi, terms.price, terms.pivot])


def _means_on_cheapest(feature: _RoughFeature, terms: Terms) -> Array:
    """The five means, over the slices, on each slice's cheapest partition."""
    table = feature.table
    runs = feature.runs if table.ordered else _runs(in_order(table, terms), feature.shares)
    bins, slice_count = table.sums.shape[1:]
    costs = np.tensordot(_rates(terms), runs, 1)
    by_last_edge = np.split(costs, np.arange(1, bins).cumsum())
    best_start = shortest(bins, by_last_edge).start

    # Walk back along all the slices' paths at once. A slice that is done waits at edge 0.
    every_slice = np.arange(slice_count)
    stop = np.full(slice_count, bins)
    means = np.zeros(_COLUMNS)
    while stop.any():
        start = best_start[stop, every_slice].astype(int)
        # This is the run's position in the list that `_runs` makes.
        run = stop * (stop - 1) // 2 + start
        means += runs[:, run, every_slice] @ (table.weight * (stop > 0))
        stop = start
    return means


def _bins_and_slices(
    shape: Feature, spread: float, pieces: float, runs: float
) -> tuple[float, float]:
    """The numbers of bins and slices that lose least, for a feature cut into so many pieces.

    The check's work is the slices times half the square of the bins, and `runs` bounds that.
    """
    if is_normal(shape):
        return min(450 * pieces, math.sqrt(runs / 4) + 60), 1
    if has_few_levels(shape):
        affordable = min(2 * runs / (shape.levels or 1) ** 2, floor.MOST_SLICES)
        # Levels are their own bins, so the first size only says whether to price the feature.
        is_worthwhile = affordable * spread**0.5 > 0.2
        return (floor.LEAST_BINS if is_worthwhile else 0), affordable
    slice_counts = np.geomspace(1, 20, 20) * 11 / math.sqrt(spread)
    bins = np.sqrt(2 * runs / slice_counts).clip(12, 400)
    # The relative loss from the variance between slices, and from the bins at a run's ends.
    loss = 25 / (slice_counts**2 * spread) + 30 * (pieces / bins) ** 2 + pieces / bins
    best = np.argmin(loss)
    return bins[best], slice_counts[best]
