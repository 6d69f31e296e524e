"""Rows with binned features, added up by node, feature and bin, and what each cut of them gains.

An ordered feature's bins are cut in their own order, and an unordered one's in the order of their
means. A bin's *place* is its position in that order. *Real* rows come from a table, unlike the
synthetic rows that may follow them.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array

_TINY = 1e-300


class Histograms(NamedTuple):
    """Sums over rows, each indexed by node, feature and bin."""

    weight: Array
    #: The sum of an amount that was given for each row.
    total: Array
    #: The number of real rows.
    real: Array


class CutGains(NamedTuple):
    """The cuts of every node and feature. A cut sends the bins up to some place to the left."""

    #: The fall in squared error, by node, feature and last place on the left. It is 0 if barred.
    gains: Array
    #: The place of each bin, by node, feature and bin. Only unordered features change the order.
    places: Array

    def goes_right(self, feature: Array, last: Array) -> Array:
        """For each node and bin, whether the cut of `feature` after `last` sends it right."""
        return self.places[np.arange(len(feature)), feature] > last[:, None]


class BinnedRows:
    """Rows with binned features, from which histograms are made.

    `bins[i, j]` is row i's bin of feature j, and `unordered` lists the features with no order. The
    first `real` rows come from a table, and a cut must leave `min_leaf` of them on each side.
    """

    def __init__(
        self, bins: Array, unordered: Array, weights: Array | None, real: int, min_leaf: int
    ) -> None:
        self.bins = bins
        self.unordered = unordered
        self.weights = weights
        self.real = real
        self.min_leaf = min_leaf
        self.n_features = bins.shape[1]
        #: The most bins that a feature has.
        self.width = max(int(bins.max()) + 1, 2)

    @cached_property
    def _slots(self) -> Array:
        """Where each cell of the table falls in one node's histogram, once that is flattened."""
        return self.bins + self.width * np.arange(self.n_features)

    def histograms(self, rows: Array, node: Array, n_nodes: int, amounts: Array) -> Histograms:
        """Add up these rows, which are in rising order. Each has a node and an amount."""
        shape = (n_nodes, self.n_features, self.width)
        size = n_nodes * self.n_features * self.width
        slots = self._slots.take(rows, axis=0)
        slots += (node * (self.n_features * self.width))[:, None]
        slots = slots.ravel()

        real_cells = self.n_features * rows.searchsorted(self.real)
        real = np.bincount(slots[:real_cells], minlength=size)
        if self.weights is not None:
            weight = np.bincount(slots, self.weights[rows].repeat(self.n_features), size)
        elif self.real < len(self.bins):
            weight = real + np.bincount(slots[real_cells:], minlength=size)
        else:
            weight = real
        total = np.bincount(slots, amounts.repeat(self.n_features), size)
        return Histograms(weight.reshape(shape), total.reshape(shape), real.reshape(shape))

    def cut_gains(self, rows: Array, node: Array, n_nodes: int, targets: Array) -> CutGains:
        """What every cut gains on these rows, from each row's node and its weighted target."""
        sums = self.histograms(rows, node, n_nodes, targets)
        places = np.broadcast_to(np.arange(self.width, dtype=np.int16), sums.weight.shape)
        if self.unordered.size:
            places = places.copy()
            places[:, self.unordered] = self._sort_levels(sums)

        weight = sums.weight.cumsum(axis=2, dtype=float)
        total = sums.total.cumsum(axis=2)
        real = sums.real.cumsum(axis=2)
        # The last running sum of any feature, here the first, is the sum over the whole node.
        whole_node = np.s_[:, :1, -1:]
        allowed = (real >= self.min_leaf) & (real <= real[whole_node] - self.min_leaf)
        gains = split_gain(weight, total, weight[whole_node], total[whole_node], allowed)
        return CutGains(gains, places)

    def _sort_levels(self, sums: Histograms) -> Array:
        """Sort the unordered features' bins by their means, in place, and return each bin's place.

        The best division of levels in two is a cut in that order. A level that a node has not seen
        is placed at the node's mean.
        """
        unsorted = Histograms(*(part[:, self.unordered] for part in sums))
        node_weight = unsorted.weight.sum(axis=2, keepdims=True)
        node_mean = unsorted.total.sum(axis=2, keepdims=True) / np.maximum(node_weight, _TINY)
        level_mean = unsorted.total / np.maximum(unsorted.weight, _TINY)
        order = np.where(unsorted.weight > 0, level_mean, node_mean).argsort(axis=2, kind="stable")
        for whole, part in zip(sums, unsorted, strict=True):
            whole[:, self.unordered] = np.take_along_axis(part, order, 2)
        return order.argsort(axis=2)


def split_gain(
    weight: Array, total: Array, node_weight: Array, node_total: Array, allowed: Array | bool = True
) -> Array:
    """The fall in squared error when rows of this weight and total are split from their node's.

    It is 0 where a side is empty, or the split is not `allowed`.
    """
    balance = weight * (node_weight - weight) * node_weight
    squares = (total * node_weight - node_total * weight) ** 2
    return np.divide(squares, balance, np.zeros(balance.shape), where=(balance > 0) & allowed)
