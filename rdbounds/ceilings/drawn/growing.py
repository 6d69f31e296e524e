"""Greedy growth on weighted draws, one depth at a time. The caller prunes the tree."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from rdbounds._core import Array
from rdbounds.ceilings.drawn.columns import LEAST_DRAWS, Column, tree_from_codes
from rdbounds.risk import Question
from rdbounds.risk.sampling import Draws
from rdbounds.trees import Tree, level_by_level

_MOST_DEPTH = 128
#: Growth goes on while a cell's squared error is above this share of a leaf's noise, σ²/n.
PRICE_SHARE = 0.7
#: A child must be permissible even if its drawn mass is this many standard errors too high.
_MASS_ERRORS = 4.8


class Criterion(NamedTuple):
    """How splits are scored. No one criterion is best for all models."""

    #: The weight given to what a split explains of its own feature's effect, and not of f. That
    #: sees past components which cancel.
    own_effect: float
    #: The score is divided by this power of the split's entropy, so above 0 uneven splits gain.
    entropy_power: float


class _Frontier(NamedTuple):
    """The draws in the nodes at the current depth, sorted by node."""

    rows: Array
    node: Array
    weight: Array
    #: f less its mean in the draw's node.
    residual: Array


class _Splits(NamedTuple):
    """One split for each node of a frontier."""

    #: The position of its column, or −1 if no split is allowed; and the cut within that column.
    column: Array
    cut: Array
    score: Array
    #: The fall in bias.
    gain: Array


def grow(question: Question, sample: Draws, columns: list[Column], criterion: Criterion) -> Tree:
    """A greedy tree that is grown too far, so that it holds every split which could pay for a leaf.

    A node is split while its squared error is above the price of a leaf, however little its best
    split gains at once. f is scaled to a variance of about 1.
    """
    variance_unit = float(question.model.influence.sum()) or 1.0
    weight = sample.weight / sample.weight.sum()
    f = sample.f / math.sqrt(variance_unit)
    price = PRICE_SHARE * question.noise / question.most_leaves / variance_unit
    most_leaves = question.most_leaves

    rows = np.arange(len(f))
    node = np.zeros(len(f), dtype=np.int32)
    splits_by_depth: list[tuple[Array, Array, Array]] = []
    gains = np.zeros(0)
    while len(rows):
        frontier = _frontier(rows, node, weight[rows], f[rows])
        best = _best_splits(question, columns, criterion, frontier)
        error = np.bincount(node, frontier.weight * frontier.residual**2)
        is_split = (best.column >= 0) & (error > max(price, 1e-24))
        is_split &= len(splits_by_depth) < min(most_leaves, question.depth_limit, _MOST_DEPTH)
        splits_by_depth.append((is_split, best.column[is_split], best.cut[is_split]))

        # Once there are enough splits, a cell must be able to beat the weakest that would be kept.
        gains = np.append(gains, best.gain[is_split])
        if len(gains) > most_leaves:
            price = max(price, np.partition(gains, -most_leaves)[-most_leaves])
        rows, node = _descend(columns, frontier, best, is_split)

    is_split, column, cut = map(np.concatenate, zip(*splits_by_depth, strict=True))
    return tree_from_codes(question.model, columns, column, cut, list(level_by_level(is_split)))


def _frontier(rows: Array, node: Array, weight: Array, f: Array) -> _Frontier:
    """The frontier of these draws, each of which is given with its node, its weight and its f."""
    mean = np.bincount(node, weight * f) / np.bincount(node, weight)
    return _Frontier(rows, node, weight, f - mean[node])


def _descend(
    columns: list[Column], frontier: _Frontier, splits: _Splits, is_split: Array
) -> tuple[Array, Array]:
    """The draws of the nodes that are split, and their nodes at the next depth, sorted by those."""
    goes_on = is_split[frontier.node]
    rows = frontier.rows[goes_on]
    node = frontier.node[goes_on]
    goes_right = np.zeros(len(rows), dtype=np.int32)
    for k in np.unique(splits.column[is_split]):
        own = np.flatnonzero(splits.column[node] == k)
        goes_right[own] = columns[k].code[rows[own]] > splits.cut[node[own]]
    split_number = np.cumsum(is_split, dtype=np.int32) - 1
    child = 2 * split_number[node] + goes_right
    order = np.argsort(child, kind="stable")
    return rows[order], child[order]


def _best_splits(
    question: Question, columns: list[Column], criterion: Criterion, frontier: _Frontier
) -> _Splits:
    """Each node's best split over all the columns."""
    counts = np.bincount(frontier.node)
    moment = frontier.weight * frontier.residual
    best = _Splits(
        column=np.full(len(counts), -1),
        cut=np.zeros(len(counts), dtype=int),
        score=np.zeros(len(counts)),
        gain=np.zeros(len(counts)),
    )
    for k, column in enumerate(columns):
        bins = _bins(column, frontier, counts)
        score, gain = _scores(question, column, criterion, frontier, moment, bins)
        last_bin = score.argmax(axis=1)
        chosen = (np.arange(len(counts)), last_bin)
        better = score[chosen] > best.score
        best.column[better] = k
        best.cut[better] = _cut_after(column, bins, last_bin)[better]
        best.score[better] = score[chosen][better]
        best.gain[better] = gain[chosen][better]
    return best


class _Bins(NamedTuple):
    """One column's codes in each node, divided into `per_node` bins of equal width."""

    per_node: int
    #: Each node's lowest code, and the number of codes from there to its highest.
    low: Array
    n_codes: Array
    #: Each draw's bin, counted across all the nodes.
    of_draw: Array

    def running_sums(self, values: Array | None) -> Array:
        """For each node and bin, the sum of the draws' values up to that bin, or their count."""
        sums = np.bincount(self.of_draw, values, len(self.low) * self.per_node)
        return sums.reshape(-1, self.per_node).cumsum(axis=1)


def _bins(column: Column, frontier: _Frontier, counts: Array) -> _Bins:
    """Bins that hold about 16 draws each. `counts` has the number of draws in each node."""
    per_node = int(np.clip(len(frontier.rows) // (16 * len(counts)), 16, 256))
    starts = np.cumsum(counts) - counts
    code = column.code[frontier.rows]
    low = np.minimum.reduceat(code, starts)
    n_codes = np.maximum.reduceat(code, starts) - low + 1
    within_node = (code - np.repeat(low, counts)) * per_node // np.repeat(n_codes, counts)
    return _Bins(per_node, low, n_codes, frontier.node * np.intp(per_node) + within_node)


def _scores(
    question: Question,
    column: Column,
    criterion: Criterion,
    frontier: _Frontier,
    moment: Array,
    bins: _Bins,
) -> tuple[Array, Array]:
    """The score and the fall in bias of a cut after each bin of each node, or 0 if not allowed.

    `moment` is each draw's weight times its residual.
    """
    count = bins.running_sums(None)
    mass = bins.running_sums(frontier.weight)
    node_mass = mass[:, -1:]
    allowed = _large_enough(question, count, mass)
    allowed &= _large_enough(question, count[:, -1:] - count, node_mass - mass)

    left_share = np.where(allowed, mass / node_mass, 0.5).clip(1e-300, 1 - 1e-16)
    # A cut gains the square of the left side's centred moment, times this scale.
    scale = allowed / (node_mass * left_share * (1 - left_share))
    gain = bins.running_sums(moment) ** 2 * scale
    score = (1 - criterion.own_effect) * gain
    if criterion.own_effect:
        own_moment = bins.running_sums(frontier.weight * column.own_effect[frontier.rows])
        score += criterion.own_effect * (own_moment - left_share * own_moment[:, -1:]) ** 2 * scale
    score /= (entr(left_share) + entr(1 - left_share)) ** criterion.entropy_power
    return score, gain


def _large_enough(question: Question, count: Array, mass: Array) -> Array:
    """Whether a child with this many draws and this drawn mass is safely permissible."""
    least_mass = mass * (1 - _MASS_ERRORS / np.sqrt(count + 1))
    return (count >= LEAST_DRAWS) & (least_mass >= question.least_mass)


def _cut_after(column: Column, bins: _Bins, last_bin: Array) -> Array:
    """The cut that ends each node's `last_bin`, or a jump of f that lies within a bin of it."""
    cut = bins.low + ((last_bin + 1) * bins.n_codes - 1) // bins.per_node
    if not len(column.jumps):
        return cut
    jump = column.jumps[np.abs(column.jumps - cut[:, None]).argmin(axis=1)]
    is_near = np.abs(jump - cut) <= bins.n_codes // bins.per_node + 1
    is_inside = (bins.low <= jump) & (jump < bins.low + bins.n_codes - 1)
    return np.where(is_near & is_inside, jump, cut)
