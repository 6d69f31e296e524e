"""The search for a tree of few leaves with the least squared error on rows with binned features.

It looks ahead by finishing each promising split greedily, prunes exactly to the budget, and then
chooses every split again given the subtrees below it (Carreira-Perpiñán and Tavallali, "Alternating
Optimization of Decision Trees"). All the nodes of a level are handled at once, in one histogram.

A *level* here is all the nodes at one depth, except where an unordered feature's levels are meant.
A split's *gain* is the fall in the sum of squared errors, and its *profit* is what it and the
splits below it gain after each is charged the *price* of a leaf. *Real* rows come from a table,
unlike the synthetic rows that may follow them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.histograms import BinnedRows, CutGains, Histograms, split_gain
from rdbounds.trees.sized_subtrees import best_subtrees
from rdbounds.trees.skeleton import LEAF, Skeleton

#: Looking ahead stops at a level with more nodes than this.
_WIDEST = 32
#: Cuts within this share of a feature's bins count as one.
_ALIKE = 0.06
#: Each cut that is tried multiplies the promise of its feature's other cuts by this.
_SAME_FEATURE = 0.85
#: Polishing stops after this many rounds, or after one that leaves this share of the error.
_ROUNDS = 4
_STALLED = 0.998
#: When looking ahead, greedy growth stops at a split that gains less than this share of a leaf's
#: price. Otherwise it stops at one that gains this many times less than a split must.
_HOPEFUL = 0.4
_PATIENCE = 10
#: The target is of order 1, so a gain below this for each row is rounding.
_NO_GAIN = 1e-14


@dataclass
class BinnedTree(Skeleton):
    """A tree on bins, or several if it has several `roots`.

    Node i sends bin b of `feature[i]` to the later node `left[i] + goes_right[i, b]`. A leaf's
    `left` is −1.
    """

    feature: Array
    goes_right: Array
    left: Array
    roots: int = 1

    def __post_init__(self) -> None:
        self.right = self.left + 1

    def step(self, bins: Array, rows: Array, node: Array) -> Array:
        """The child to which each of these rows goes from its node, which must be a split."""
        row_bin = bins.take(rows * bins.shape[1] + self.feature.take(node))
        goes_right = self.goes_right.take(node * self.goes_right.shape[1] + row_bin)
        return self.left.take(node) + goes_right

    def descend(self, bins: Array, rows: Array | None = None, start: Array | None = None) -> Array:
        """The leaf that each of `rows` reaches from its `start`: by default all, from the root."""
        rows = np.arange(len(bins)) if rows is None else rows
        node = np.zeros(len(rows), dtype=np.intp) if start is None else start.copy()
        moving = np.flatnonzero(self.left[node] >= 0)
        while moving.size:
            node[moving] = self.step(bins, rows[moving], node[moving])
            moving = moving[self.left[node[moving]] >= 0]
        return node

    def node_depths(self) -> Array:
        """The number of splits above each node. It is 0 for a node that pruning has cut off."""
        depths = np.zeros(len(self.left), dtype=int)
        for depth, nodes in enumerate(self.layers, start=1):
            depths[self.left[nodes]] = depth
            depths[self.right[nodes]] = depth
        return depths

    def with_splits(self, leaves: Array, feature: Array, goes_right: Array) -> "BinnedTree":
        """The tree with these leaves split. Their children come last, in pairs."""
        children = _unsplit(2 * len(leaves), self.goes_right.shape[1])
        features = np.concatenate([self.feature, children.feature])
        sides = np.concatenate([self.goes_right, children.goes_right])
        left = np.concatenate([self.left, children.left])
        features[leaves] = feature
        sides[leaves] = goes_right
        left[leaves] = len(self.left) + 2 * np.arange(len(leaves))
        return BinnedTree(features, sides, left, self.roots)


class _Splits(NamedTuple):
    """One split for each node of a level, and what it gains."""

    feature: Array
    goes_right: Array
    gain: Array


class _Level(NamedTuple):
    """Some rows in rising order, and the one of a level's `n_nodes` nodes that holds each."""

    rows: Array
    node: Array
    n_nodes: int


class Search:
    """The search for trees that predict `y`, where `bins[i, j]` is row i's bin of feature j.

    The bins of an `unordered` feature may be grouped freely. A split must lower the mean squared
    error by `least`, and leave `min_leaf` of the first `real` rows on each side. No tree that is
    returned has more than `max_depth` splits above a leaf. The `weights` should be about 1.
    """

    def __init__(
        self,
        bins: Array,
        y: Array,
        unordered: Array,
        least: float = 0.0,
        *,
        weights: Array | None = None,
        real: int | None = None,
        min_leaf: int = 1,
        max_depth: int | None = None,
    ) -> None:
        self.bins = np.ascontiguousarray(bins)
        self.y = y
        self.weights = weights
        self.unordered = np.flatnonzero(unordered)
        self.real = min(real or len(y), len(y))
        self.min_leaf = min_leaf
        self.max_depth = math.inf if max_depth is None else max_depth
        #: The least gain of a split, as a sum over the rows.
        self.least = max(least, _NO_GAIN) * len(y)
        self._binned = BinnedRows(self.bins, self.unordered, weights, self.real, min_leaf)
        self._all_rows = np.arange(len(y))
        self._weighted_y = y if weights is None else weights * y
        #: The most bins that a feature has.
        self.width = self._binned.width

    def best(self, leaves: int, tries: int, halves: int = 0) -> BinnedTree:
        """A tree of at most this many leaves, no worse on these rows than the greedy one.

        Each node `tries` its most promising splits, and the middle cut of each of the first
        `halves` features.
        """
        greedy = self._at_size(_unsplit(1, self.width), leaves)
        price = self._price(self.extended(greedy, 2 * leaves), leaves)
        ahead = self._at_size(self._look_ahead(price, tries, halves), leaves)
        return self._polished(min(greedy, ahead, key=self.error), leaves)

    def resized(self, tree: BinnedTree, sizes: Sequence[int]) -> list[BinnedTree]:
        """For each size, the better of the greedy tree and this one, pruned or grown greedily."""
        reach = 2 * max(sizes)
        own = self.pruned(self.extended(tree, reach), sizes)
        greedy = self.pruned(self.extended(_unsplit(1, self.width), reach), sizes)
        return [min(pair, key=self.error) for pair in zip(own, greedy, strict=True)]

    def values(self, tree: BinnedTree) -> Array:
        """The mean of the target in every node, or 0 where a node has no rows."""
        weight, total, _ = self._node_sums(tree)
        return total / np.where(weight > 0, weight, 1)

    def error(self, tree: BinnedTree) -> float:
        """The tree's weighted mean squared error, times the number of rows."""
        errors = (self.values(tree)[tree.descend(self.bins)] - self.y) ** 2
        return float(np.average(errors, weights=self.weights)) * len(self.y)

    def extended(self, tree: BinnedTree, leaves: int) -> BinnedTree:
        """The tree grown on greedily, as far as a tree of this many leaves might reach."""
        tree = replace(tree, left=np.where(tree.node_depths() < self.max_depth, tree.left, LEAF))
        gains = self._gains(tree)
        leaf = tree.descend(self.bins)
        room = self.max_depth - tree.node_depths()[leaf]
        least = self.least / _PATIENCE
        return self._grow(tree, self._all_rows, leaf, room, least, gains[gains > 0], leaves)[0]

    def pruned(self, tree: BinnedTree, sizes: Iterable[int]) -> list[BinnedTree]:
        """For each size, the subtree of at most that many leaves with the least error."""
        subtrees = best_subtrees(tree, self._gains(tree) - self.least, list(sizes))
        return [replace(tree, left=np.where(is_split, tree.left, LEAF)) for is_split in subtrees]

    def _at_size(self, tree: BinnedTree, leaves: int) -> BinnedTree:
        """The tree grown well past this many leaves, and then pruned back to them."""
        return self.pruned(self.extended(tree, 2 * leaves), [leaves])[0]

    def _node_sums(self, tree: BinnedTree) -> Array:
        """Three rows: each node's weight, its weighted total of the target, and its real rows."""
        leaf = tree.descend(self.bins)
        amounts = (self.weights, self._weighted_y, self._all_rows < self.real)
        at_leaves = [np.bincount(leaf, amount, len(tree.left)) for amount in amounts]
        return tree.summed(np.array(at_leaves))

    def _gains(self, tree: BinnedTree) -> Array:
        """What each node's split gains: 0 at a leaf, and −∞ if the split is not allowed."""
        weight, total, real = self._node_sums(tree)
        left = np.maximum(tree.left, 0)
        allowed = np.minimum(real[left], real - real[left]) >= self.min_leaf
        allowed &= tree.node_depths() < self.max_depth
        gains = np.where(allowed, split_gain(weight[left], total[left], weight, total), -np.inf)
        return np.where(tree.left < 0, 0, gains)

    def _price(self, tree: BinnedTree, leaves: int) -> float:
        """The price of a leaf: what one more gains, in prunings with about this many leaves."""
        fewer = max(leaves * 3 // 4, 1)
        more = leaves * 5 // 4 + 1
        small, large = self.pruned(tree, [fewer, more])
        return max((self.error(small) - self.error(large)) / (more - fewer), self.least)

    def _cut_gains(self, level: _Level) -> CutGains:
        return self._binned.cut_gains(*level, self._weighted_y[level.rows])

    def _grow(
        self,
        tree: BinnedTree,
        rows: Array,
        leaf: Array,
        room: Array,
        least: float,
        top_gains: Array,
        count: int,
    ) -> tuple[BinnedTree, Array]:
        """The tree with its leaves split greedily, and the gain of each new split, by node.

        Each of `rows` lies in its `leaf`, below which there is `room` for so many more levels. A
        split must gain `least`, and rank among the best `count` gains so far, which begin as
        `top_gains`.
        """
        gains = np.zeros(len(tree.left))
        growing = room > 0
        while growing.any():
            rows = rows[growing]
            leaf = leaf[growing]
            room = room[growing]
            occupied = np.bincount(leaf) > 0
            nodes = np.flatnonzero(occupied)
            node = (occupied.cumsum() - 1)[leaf]
            splits = _greedy(self._cut_gains(_Level(rows, node, len(nodes))))

            top_gains = np.sort(np.concatenate([top_gains, splits.gain]))[-count:]
            worth = (splits.gain > least) & (splits.gain >= top_gains[0])
            tree = tree.with_splits(nodes[worth], splits.feature[worth], splits.goes_right[worth])
            gains = np.append(gains, np.zeros(2 * worth.sum()))
            gains[nodes[worth]] = splits.gain[worth]

            # A row whose leaf was not split gets no proper node here, and stops growing.
            leaf = tree.step(self.bins, rows, leaf)
            room = room - 1
            growing = worth[node] & (room > 0)
        return tree, gains

    def _look_ahead(self, price: float, tries: int, halves: int) -> BinnedTree:
        """A tree in which each split is the one that gains most with greedy subtrees below it.

        Every split, in those subtrees too, is charged this price.
        """
        tree = _unsplit(1, self.width)
        nodes = np.zeros(1, dtype=int)
        level = _Level(self._all_rows, np.zeros_like(self._all_rows), 1)
        room = self.max_depth
        while 0 < len(nodes) <= _WIDEST and room > 0:
            room -= 1
            candidates = _candidates(self._cut_gains(level), tries, halves)
            splits = self._most_profitable(level, candidates, price, room)
            kept = splits.gain > 0
            first_child = len(tree.left)
            tree = tree.with_splits(nodes[kept], splits.feature[kept], splits.goes_right[kept])

            going_on = kept[level.node]
            rows = level.rows[going_on]
            child = tree.step(self.bins, rows, nodes[level.node[going_on]])
            nodes = np.arange(first_child, len(tree.left))
            level = _Level(rows, child - first_child, len(nodes))
        return tree

    def _most_profitable(
        self, level: _Level, candidates: Iterable[_Splits], price: float, room: float
    ) -> _Splits:
        """Each node's candidate with the most profit, and that profit, which is 0 if none pays."""
        blank = _unsplit(level.n_nodes, self.width)
        best = _Splits(blank.feature, blank.goes_right, np.zeros(level.n_nodes))
        for splits in candidates:
            profit = self._profit(level, splits, price, room)
            better = profit > best.gain
            best.feature[better] = splits.feature[better]
            best.goes_right[better] = splits.goes_right[better]
            best.gain[better] = profit[better]
        return best

    def _profit(self, level: _Level, splits: _Splits, price: float, room: float) -> Array:
        """What each node gains, less the price of its splits, with greedy subtrees under these.

        The subtrees have at most `room` levels, and are pruned at that price.
        """
        roots = np.arange(level.n_nodes)
        trees = _unsplit(level.n_nodes, self.width)
        trees = trees.with_splits(roots, splits.feature, splits.goes_right)
        useful = (splits.gain > 0)[level.node]
        rows = level.rows[useful]
        leaf = trees.step(self.bins, rows, level.node[useful])
        rooms = np.full(len(rows), room)
        least = _HOPEFUL * price
        trees, gains = self._grow(trees, rows, leaf, rooms, least, np.zeros(0), len(level.rows))
        gains[roots] = splits.gain
        return trees.profits(gains - price)[roots]

    def _polished(self, tree: BinnedTree, leaves: int) -> BinnedTree:
        """Choose the splits again, and move leaves to where they gain most, while that pays."""
        for _ in range(_ROUNDS):
            # A new split near the root can leave one below it with too few real rows.
            refined = self.pruned(self._refined(self._refined(tree)), [leaves])[0]
            other = self._at_size(refined, leaves)
            before = self.error(tree)
            after = self.error(other)
            if after < before:
                tree = other
            if after >= _STALLED * before:
                break
        return tree

    def _refined(self, tree: BinnedTree) -> BinnedTree:
        """The same shape, with each split chosen again, from the root down.

        A node's subtrees and their values are held fixed. Its new split sends its rows to the
        subtree that predicts them better, as far as one split can.
        """
        values = self.values(tree)
        tree = BinnedTree(tree.feature.copy(), tree.goes_right.copy(), tree.left)
        rows = self._all_rows
        node = np.zeros_like(rows)
        for layer in tree.layers:
            at_split = tree.left[node] >= 0
            if not at_split.any():
                # The new splits above send no row this deep. Pruning removes what is left.
                break
            rows = rows[at_split]
            node = node[at_split]
            nodes = np.sort(layer)
            extra = self._extra_on_left(tree, values, rows, node)
            sums = self._binned.histograms(rows, np.searchsorted(nodes, node), len(nodes), extra)
            splits = self._cheapest(sums)

            current = sums.total[np.arange(len(nodes)), tree.feature[nodes]]
            current_cost = (current * ~tree.goes_right[nodes]).sum(axis=1)
            better = -splits.gain < current_cost - _NO_GAIN * len(self.y)
            tree.feature[nodes[better]] = splits.feature[better]
            tree.goes_right[nodes[better]] = splits.goes_right[better]
            node = tree.step(self.bins, rows, node)
        return tree

    def _extra_on_left(self, tree: BinnedTree, values: Array, rows: Array, node: Array) -> Array:
        """Each row's weighted squared error in its node's left subtree, less that in the right."""
        y = self.y[rows]
        on_left = (values[tree.descend(self.bins, rows, tree.left[node])] - y) ** 2
        on_right = (values[tree.descend(self.bins, rows, tree.right[node])] - y) ** 2
        weights = 1 if self.weights is None else self.weights[rows]
        return weights * (on_left - on_right)

    def _cheapest(self, sums: Histograms) -> _Splits:
        """Each node's best split, given how much more each bin costs on the left than on the right.

        That amount is `sums.total`. The gain is over sending every row to the right, and is −∞ if
        no split is allowed.
        """
        costs = sums.total.cumsum(axis=2)
        on_left = sums.real.cumsum(axis=2)
        in_node = on_left[:, :1, -1:].copy()
        # Each level of an unordered feature simply goes to the side on which it costs less.
        extra = sums.total[:, self.unordered]
        costs[:, self.unordered] = np.minimum(extra, 0).sum(axis=2, keepdims=True)
        real_on_left = sums.real[:, self.unordered] * (extra <= 0)
        on_left[:, self.unordered] = real_on_left.sum(axis=2, keepdims=True)
        costs[np.minimum(on_left, in_node - on_left) < self.min_leaf] = np.inf

        nodes = np.arange(len(costs))
        feature, last = _best_cut(-costs)
        by_level = _sides_of_levels(sums.weight[nodes, feature], sums.total[nodes, feature])
        by_cut = np.arange(self.width) > last[:, None]
        goes_right = np.where(np.isin(feature, self.unordered)[:, None], by_level, by_cut)
        return _Splits(feature, goes_right, -costs[nodes, feature, last])


def _unsplit(count: int, width: int) -> BinnedTree:
    """This many trees of one leaf each, for features of `width` bins."""
    feature = np.zeros(count, np.intp)
    return BinnedTree(feature, np.zeros((count, width), bool), np.full(count, LEAF), count)


def _sides_of_levels(weight: Array, extra_on_left: Array) -> Array:
    """For each node and each level of an unordered feature, whether that level goes right.

    A level goes to the side on which it costs less. One that the node has not seen goes with most
    of the node's rows.
    """
    goes_right = extra_on_left > 0
    most_go_right = 2 * (weight * goes_right).sum(axis=1) > weight.sum(axis=1)
    return goes_right | ((weight == 0) & most_go_right[:, None])


def _best_cut(scores: Array) -> tuple[Array, Array]:
    """For each node, the feature with the highest score, and the last place left of that cut."""
    n_nodes, _, width = scores.shape
    return np.divmod(scores.reshape(n_nodes, -1).argmax(axis=1), width)


def _greedy(cuts: CutGains) -> _Splits:
    """Each node's cut with the highest gain."""
    feature, last = _best_cut(cuts.gains)
    gain = cuts.gains[np.arange(len(feature)), feature, last]
    return _Splits(feature, cuts.goes_right(feature, last), gain)


def _candidates(cuts: CutGains, tries: int, halves: int) -> Iterator[_Splits]:
    """Each node's `tries` most promising cuts, and then its middle cuts of `halves` features.

    A cut much like an earlier one is passed over. A node that has no cut left gets a gain of 0.
    """
    n_nodes, n_features, width = cuts.gains.shape
    nodes = np.arange(n_nodes)
    promise = cuts.gains.copy()
    for _ in range(tries):
        feature, last = _best_cut(promise)
        gain = np.where(promise[nodes, feature, last] > 0, cuts.gains[nodes, feature, last], 0)
        yield _Splits(feature, cuts.goes_right(feature, last), gain)
        reach = _ALIKE * (cuts.gains[nodes, feature] > 0).sum(axis=1)
        far_enough = np.abs(np.arange(width) - last[:, None]) > reach[:, None]
        promise[nodes, feature] *= _SAME_FEATURE * far_enough

    # Where no cut gains by itself, as in a parity, the gains are noise. That is largest at a
    # feature's ends, so the most promising cuts would miss the middle.
    for j in range(min(halves, n_features)):
        useful_so_far = (cuts.gains[:, j] > 0).cumsum(axis=1)
        last = (2 * useful_so_far >= useful_so_far[:, -1:]).argmax(axis=1)
        feature = np.full(n_nodes, j)
        yield _Splits(feature, cuts.goes_right(feature, last), cuts.gains[nodes, j, last])
