"""Leaf values that never move the wrong way as a column rises, whatever the other columns hold.

A row that rises along one column passes from leaf to leaf across the faces of their boxes. So it
is enough, and it is needed, that each pair of leaves which share such a face is in order.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees import EVERY_VALUE, LEAF, Tree

#: Values of a solved program that are this close, as a share of their range, count as equal.
_TIE = 1e-9


class Extents(NamedTuple):
    """For each leaf, which entries of one column can reach it: values, levels and gaps."""

    #: The values above `low` and up to `high`.
    low: Array
    high: Array
    #: For a column that is split into sets of levels, whether each level can.
    levels: Array | None
    gaps: Array

    def overlaps(self) -> Array:
        """For each pair of leaves, whether some entry of this column can reach both."""
        if self.levels is None:
            shared = np.maximum.outer(self.low, self.low) < np.minimum.outer(self.high, self.high)
        else:
            shared = self.levels.astype(float) @ self.levels.T > 0
        return shared | np.outer(self.gaps, self.gaps)

    def steps(self) -> Array:
        """For each pair of leaves, whether the second one's values begin where the first's end."""
        has_values = self.low < self.high
        return np.equal.outer(self.high, self.low) & np.outer(has_values, has_values)


def ordered_pairs(tree: Tree, directions: Mapping[int, int]) -> Array:
    """Pairs of leaves, of which the first may not predict more than the second."""
    extents = _extents(tree)
    # For each pair of leaves, the number of columns in which no entry reaches both.
    apart = np.zeros((tree.n_leaves, tree.n_leaves), dtype=int)
    for extent in extents.values():
        apart += ~extent.overlaps()
    pairs = [np.empty((0, 2), dtype=int)]
    for j in directions.keys() & extents.keys():
        # The other columns all overlap if column j alone accounts for the count.
        others_overlap = apart == ~extents[j].overlaps()
        rising = np.argwhere(extents[j].steps() & others_overlap)
        pairs.append(rising if directions[j] > 0 else rising[:, ::-1])
    return np.concatenate(pairs)


def _extents(tree: Tree) -> dict[int, Extents]:
    """The leaves' extents in each column that the tree splits on."""
    count = tree.n_leaves
    grouped = {int(tree.feature[split]) for split in tree.subsets}
    extents = {}
    for j in tree.features:
        levels = np.ones((count, len(tree.codings[j].ranks)), bool) if j in grouped else None
        ends = np.full(count, EVERY_VALUE)
        extents[j] = Extents(-ends, ends, levels, np.ones(count, bool))
    for split, (left, right) in enumerate(leaves_under(tree)):
        extent = extents[int(tree.feature[split])]
        extent.gaps[left if tree.gaps_right[split] else right] = False
        if extent.levels is None:
            extent.high[left] = extent.high[left].clip(max=tree.threshold[split])
            extent.low[right] = extent.low[right].clip(min=tree.threshold[split])
        else:
            goes_left = np.isin(np.arange(extent.levels.shape[1]), tree.subsets[split])
            extent.levels[left] &= goes_left
            extent.levels[right] &= ~goes_left
    return extents


def leaves_under(tree: Tree) -> list[tuple[slice, slice]]:
    """For each split, the leaves under its left child and those under its right child."""
    first_leaf = {0: 0}
    sides = []
    for split, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
        start = first_leaf[split]
        middle = start + int(tree.leaf_counts[left])
        sides.append((slice(start, middle), slice(middle, start + int(tree.leaf_counts[split]))))
        if left != LEAF:
            first_leaf[left] = start
        if right != LEAF:
            first_leaf[right] = middle
    return sides


def in_order(values: Array, weights: Array, pairs: Array) -> Array:
    """The values nearest to these, in weighted squares, that keep every pair in order.

    This is isotonic regression. The order holds exactly, whatever the solver's accuracy.
    """
    lower, upper = pairs.T
    if (values[lower] <= values[upper]).all():
        return values
    solved = _projected(values, weights, pairs)
    tied = solved[upper] - solved[lower] <= _TIE * np.ptp(values)
    values = _pooled(values, weights, pairs[tied])
    while (values[lower] > values[upper]).any():
        np.maximum.at(values, upper, values[lower])
    return values


def _projected(values: Array, weights: Array, pairs: Array) -> Array:
    """The isotonic regression up to rounding, from its dual: non-negative least squares."""
    from scipy.optimize import nnls

    root = np.sqrt(weights / weights.max())
    centred = values - values.mean()
    # A pair's multiplier pushes its first leaf down and its second leaf up.
    push = np.zeros((len(values), len(pairs)))
    push[pairs[:, 0], np.arange(len(pairs))] = -1
    push[pairs[:, 1], np.arange(len(pairs))] = 1
    scaled = -root * centred / np.ptp(values)
    multipliers = nnls(push / root[:, None], scaled, maxiter=50 * len(pairs))[0]
    return centred + np.ptp(values) * (push @ multipliers) / root**2


def _pooled(values: Array, weights: Array, ties: Array) -> Array:
    """The values, with each set of leaves that `ties` connect given its weighted mean."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(ties)), tuple(ties.T)), shape=(len(values), len(values)))
    pool = connected_components(graph, directed=False)[1]
    means = np.bincount(pool, weights * values) / np.bincount(pool, weights)
    return means[pool].clip(values.min(), values.max())
