"""The search for a tree of few leaves with the least squared error on rows whose features are binned.

It looks ahead by finishing each promising split greedily, prunes exactly to the budget, and then chooses every split
again given the subtrees below it (Carreira-Perpiñán and Tavallali, "Alternating Optimization of Decision Trees").
All the nodes of a level are handled at once, through one histogram.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rdbounds._core import Array
from rdbounds.trees.skeleton import Skeleton

#: Looking ahead stops at a level with more nodes than this.
_WIDEST = 32
#: Cuts within this share of a feature's bins count as one, and each cut tried discounts the feature's other cuts.
_ALIKE = 0.06
_SAME_FEATURE = 0.85
_ROUNDS = 4
#: Greedy growth stops at a split that gains less than this share of a leaf's price.
_HOPEFUL = 0.4
#: The target is of order 1, so a gain below this for each row is rounding.
_NO_GAIN = 1e-14


@dataclass
class BinnedTree(Skeleton):
    """Node i sends bin b of `feature[i]` to `left[i] + goes_right[i, b]`, a later node. A leaf's `left` is −1."""

    feature: Array
    goes_right: Array
    left: Array
    roots: int = 1

    def __post_init__(self) -> None:
        self.right = self.left + 1

    def step(self, bins: Array, rows: Array, node: Array) -> Array:
        found = bins.take(rows * bins.shape[1] + self.feature.take(node))
        return self.left.take(node) + self.goes_right.take(node * self.goes_right.shape[1] + found)

    def descend(self, bins: Array, rows: Array | None = None, start: Array | None = None) -> Array:
        """The leaf that each of these rows reaches from its own starting node: by default all, from the root."""
        rows = np.arange(len(bins)) if rows is None else rows
        node = np.zeros(len(rows), dtype=np.intp) if start is None else start.copy()
        moving = np.arange(len(rows))
        while (moving := moving[self.left[node[moving]] >= 0]).size:
            node[moving] = self.step(bins, rows[moving], node[moving])
        return node


class Search:
    """`bins[i, j]` is row i's bin of feature j. The bins of an `unordered` feature may be grouped freely.

    A split must lower the mean squared error by `least`, and leave `min_leaf` of the first `real` rows on each side.
    `weights` should be about 1.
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
    ) -> None:
        self.bins, self.y, self.unordered = np.ascontiguousarray(bins), y, np.flatnonzero(unordered)
        self.rows, self.d, self.width = (
            np.arange(len(y)),
            bins.shape[1],
            max(int(bins.max()) + 1, 2),
        )
        self.slots = self.bins + self.width * np.arange(self.d)
        self.least = max(least, _NO_GAIN) * len(y)
        self.weights, self.real, self.min_leaf = weights, min(real or len(y), len(y)), min_leaf
        self.weighted = y if weights is None else weights * y

    def best(self, leaves: int, tries: int, halves: int = 0) -> BinnedTree:
        """A tree of at most this many leaves, no worse on these rows than the greedy one.

        Each node `tries` its most promising splits, and the middle cut of each of the first `halves` features.
        """
        greedy = self.pruned(self.extended(self._stumps(1), 2 * leaves), [leaves])[0]
        price = self._price(self.extended(greedy, 2 * leaves), leaves)
        ahead = self.pruned(
            self.extended(self._look_ahead(price, tries, halves), 2 * leaves), [leaves]
        )[0]
        return self._polished(min(greedy, ahead, key=self.error), leaves)

    def resized(self, tree: BinnedTree, sizes: Sequence[int]) -> list[BinnedTree]:
        """For each size, the better of the greedy tree and this one, pruned or grown on greedily."""
        parts = (
            self.pruned(self.extended(start, 2 * max(sizes)), sizes)
            for start in (tree, self._stumps(1))
        )
        return [min(pair, key=self.error) for pair in zip(*parts, strict=True)]

    def values(self, tree: BinnedTree) -> Array:
        """The mean of the target in every node."""
        count, total, _ = self._sums(tree)
        return total / np.where(count > 0, count, 1)

    def error(self, tree: BinnedTree) -> float:
        errors = (self.values(tree)[tree.descend(self.bins)] - self.y) ** 2
        return float(np.average(errors, weights=self.weights)) * len(self.y)

    def extended(self, tree: BinnedTree, leaves: int) -> BinnedTree:
        """The tree grown on greedily, as far as a tree of this many leaves might reach."""
        gains = self._gains(tree)
        return self._grow(
            tree, self.rows, tree.descend(self.bins), self.least / 10, gains[gains > 0], leaves
        )[0]

    def pruned(self, tree: BinnedTree, sizes: Iterable[int]) -> list[BinnedTree]:
        """For each size, the subtree of at most that many leaves with the least error."""
        gains, most = self._gains(tree), max(sizes := list(sizes))
        # best[i][k] is what node i gains with k splits, of which lefts[i][k] lie under its left child.
        best: dict[int, Array] = {}
        lefts: dict[int, Array] = {}
        for node in [node for layer in tree.layers for node in layer.tolist()][::-1]:
            left, right = (best.pop(tree.left[node] + side, np.zeros(1)) for side in (0, 1))
            table = np.full((len(left), len(left) + len(right)), -np.inf)
            at = np.arange(len(left))[:, None]
            table[at, 1 + at + np.arange(len(right))] = (
                gains[node] - self.least + left[:, None] + right
            )
            table[0, 0] = 0
            best[node], lefts[node] = table[:, :most].max(axis=0), table[:, :most].argmax(axis=0)
        trees = []
        for size in sizes:
            child, stack = (
                np.full(len(gains), -1),
                [(0, int(best.get(0, np.zeros(1))[:size].argmax()))],
            )
            while stack:
                node, splits = stack.pop()
                if splits:
                    child[node], under = tree.left[node], lefts[node][splits]
                    stack += [(child[node], under), (child[node] + 1, splits - 1 - under)]
            trees.append(replace(tree, left=child))
        return trees

    def _stumps(self, count: int) -> BinnedTree:
        return BinnedTree(
            np.zeros(count, np.intp), np.zeros((count, self.width), bool), np.full(count, -1), count
        )

    def _sums(self, tree: BinnedTree) -> Array:
        """Each node's weight, its weighted total of the target, and its real rows."""
        leaf = tree.descend(self.bins)
        kinds = (self.weights, self.weighted, self.rows < self.real)
        return tree.summed(np.array([np.bincount(leaf, kind, len(tree.left)) for kind in kinds]))

    def _gains(self, tree: BinnedTree) -> Array:
        """What each split gains: −∞ if a side has too few real rows."""
        (count, total, real), left = self._sums(tree), np.maximum(tree.left, 0)
        allowed = np.minimum(real[left], real - real[left]) >= self.min_leaf
        return np.where(
            tree.left < 0,
            0,
            np.where(allowed, _gain(count[left], total[left], count, total), -np.inf),
        )

    def _price(self, tree: BinnedTree, leaves: int) -> float:
        """What one leaf gains, near this many."""
        fewer, more = max(leaves * 3 // 4, 1), leaves * 5 // 4 + 1
        small, large = map(self.error, self.pruned(tree, [fewer, more]))
        return max((small - large) / (more - fewer), self.least)

    def _histograms(
        self, rows: Array, node: Array, nodes: int, amounts: Array
    ) -> tuple[Array, Array, Array]:
        """By node, feature and bin: the weight of these rising rows, the total of their amounts, and the real rows."""
        shape = (nodes, self.d, self.width)
        slots = self.slots.take(rows, axis=0)
        slots += (node * (self.d * self.width))[:, None]
        flat, size, end = (
            slots.ravel(),
            nodes * self.d * self.width,
            self.d * rows.searchsorted(self.real),
        )
        count = real = np.bincount(flat[:end], minlength=size)
        if self.weights is not None:
            count = np.bincount(flat, self.weights[rows].repeat(self.d), size)
        elif self.real < len(self.y):
            count = real + np.bincount(flat[end:], minlength=size)
        return (
            count.reshape(shape),
            np.bincount(flat, amounts.repeat(self.d), size).reshape(shape),
            real.reshape(shape),
        )

    def _cuts(self, rows: Array, node: Array, nodes: int) -> tuple[Array, Array]:
        """The gain of every cut, by node, feature and last place on the left; and each bin's place."""
        count, total, real = self._histograms(rows, node, nodes, self.weighted[rows])
        places = np.broadcast_to(np.arange(self.width, dtype=np.int16), count.shape)
        if self.unordered.size:
            parts, places = (
                [part[:, self.unordered] for part in (count, total, real)],
                places.copy(),
            )
            # A level that the node has not seen goes where the node's mean would.
            seen, sums = parts[:2]
            mean = sums.sum(axis=2, keepdims=True) / np.maximum(
                seen.sum(axis=2, keepdims=True), 1e-300
            )
            order = np.where(seen > 0, sums / np.maximum(seen, 1e-300), mean).argsort(
                axis=2, kind="stable"
            )
            for whole, part in zip((count, total, real), parts, strict=True):
                whole[:, self.unordered] = np.take_along_axis(part, order, 2)
            places[:, self.unordered] = order.argsort(axis=2)
        count, total, real = (
            count.cumsum(axis=2, dtype=float),
            total.cumsum(axis=2),
            real.cumsum(axis=2),
        )
        allowed = (real >= self.min_leaf) & (real <= real[:, :1, -1:] - self.min_leaf)
        return _gain(count, total, count[:, :1, -1:], total[:, :1, -1:], allowed), places

    def _split(
        self, tree: BinnedTree, nodes: Array, feature: Array, goes_right: Array
    ) -> BinnedTree:
        """The tree with these leaves split. Their children come last, in pairs."""
        new = self._stumps(2 * len(nodes))
        features, sides, left = (
            np.r_[vars(tree)[key], vars(new)[key]] for key in ("feature", "goes_right", "left")
        )
        features[nodes], sides[nodes], left[nodes] = (
            feature,
            goes_right,
            len(tree.left) + 2 * np.arange(len(nodes)),
        )
        return BinnedTree(features, sides, left, tree.roots)

    def _grow(
        self, tree: BinnedTree, rows: Array, leaf: Array, least: float, earlier: Array, leaves: int
    ) -> tuple[BinnedTree, Array]:
        """Split leaves greedily while they gain `least`, and rank among the best `leaves` gains so far."""
        gains = np.zeros(len(tree.left))
        while rows.size:
            present = np.bincount(leaf) > 0
            nodes, node = np.flatnonzero(present), (present.cumsum() - 1)[leaf]
            cuts, places = self._cuts(rows, node, len(nodes))
            feature, last = np.divmod(cuts.reshape(len(nodes), -1).argmax(axis=1), self.width)
            gain = cuts[np.arange(len(nodes)), feature, last]
            earlier = np.sort(np.concatenate([earlier, gain]))[-leaves:]
            worth = (gain > least) & (gain >= earlier[0])
            goes_right = places[np.arange(len(nodes)), feature] > last[:, None]
            tree = self._split(tree, nodes[worth], feature[worth], goes_right[worth])
            gains = np.append(gains, np.zeros(2 * worth.sum()))
            gains[nodes[worth]] = gain[worth]
            rows, leaf = rows[worth[node]], leaf[worth[node]]
            leaf = tree.step(self.bins, rows, leaf)
        return tree, gains

    def _look_ahead(self, price: float, tries: int, halves: int) -> BinnedTree:
        """At each node, the split that gains most once its children are grown greedily, at this price for a leaf."""
        tree, nodes, rows, node = (
            self._stumps(1),
            np.zeros(1, dtype=int),
            self.rows,
            np.zeros_like(self.rows),
        )
        while 0 < len(nodes) <= _WIDEST:
            cuts, places = self._cuts(rows, node, len(nodes))
            every, best = np.arange(len(nodes)), np.zeros(len(nodes))
            chosen, goes_right = (
                np.zeros(len(nodes), dtype=np.intp),
                np.zeros((len(nodes), self.width), dtype=bool),
            )
            for feature, last, gain in _candidates(cuts, tries, halves):
                sides = places[every, feature] > last[:, None]
                trial = self._split(self._stumps(len(nodes)), every, feature, sides)
                live = (gain > 0)[node]
                leaf = trial.step(self.bins, rows[live], node[live])
                trial, worth = self._grow(
                    trial, rows[live], leaf, _HOPEFUL * price, np.zeros(0), len(rows)
                )
                worth[every] = gain
                worth = trial.profits(worth - price)
                better = worth[every] > best
                best[better], chosen[better], goes_right[better] = (
                    worth[every][better],
                    feature[better],
                    sides[better],
                )
            size, kept = len(tree.left), best > 0
            tree = self._split(tree, nodes[kept], chosen[kept], goes_right[kept])
            rows, node = rows[kept[node]], node[kept[node]]
            node, nodes = (
                tree.step(self.bins, rows, nodes[node]) - size,
                np.arange(size, len(tree.left)),
            )
        return tree

    def _polished(self, tree: BinnedTree, leaves: int) -> BinnedTree:
        """Choose the splits again and move leaves to where they gain most, until that stops paying."""
        for _ in range(_ROUNDS):
            # A new split near the root can leave one below it with too few real rows.
            refined = self.pruned(self._refined(self._refined(tree)), [leaves])[0]
            other = self.pruned(self.extended(refined, 2 * leaves), [leaves])[0]
            before, error = self.error(tree), self.error(other)
            tree = other if error < before else tree
            if error >= 0.998 * before:
                break
        return tree

    def _refined(self, tree: BinnedTree) -> BinnedTree:
        """Level by level, give each node the split that sends its rows to the subtrees that predict them best."""
        tree, values = (
            BinnedTree(tree.feature.copy(), tree.goes_right.copy(), tree.left),
            self.values(tree),
        )
        rows, at = self.rows, np.zeros_like(self.rows)
        for nodes in tree.layers:
            rows, at = rows[tree.left[at] >= 0], at[tree.left[at] >= 0]
            nodes = np.sort(nodes)
            node, y = np.searchsorted(nodes, at), self.y[rows]
            left, right = (
                (values[tree.descend(self.bins, rows, tree.left[at] + side)] - y) ** 2
                for side in (0, 1)
            )
            weights = 1 if self.weights is None else self.weights[rows]
            count, extra, real = self._histograms(rows, node, len(nodes), weights * (left - right))
            # What each cut costs beyond sending every row to the right.
            costs, sent = extra.cumsum(axis=2), real.cumsum(axis=2)
            levels, everyone = extra[:, self.unordered], sent[:, :1, -1:].copy()
            costs[:, self.unordered] = np.minimum(levels, 0).sum(axis=2, keepdims=True)
            sent[:, self.unordered] = (real[:, self.unordered] * (levels <= 0)).sum(
                axis=2, keepdims=True
            )
            costs[np.minimum(sent, everyone - sent) < self.min_leaf] = np.inf
            every = np.arange(len(nodes))
            feature, last = np.divmod(costs.reshape(len(nodes), -1).argmin(axis=1), self.width)
            now = (extra[every, tree.feature[nodes]] * ~tree.goes_right[nodes]).sum(axis=1)
            better = costs[every, feature, last] < now - _NO_GAIN * len(self.y)
            seen, levels = count[every, feature], extra[every, feature] > 0
            levels |= (seen == 0) & (2 * (seen * levels).sum(axis=1) > seen.sum(axis=1))[:, None]
            sides = np.where(
                np.isin(feature, self.unordered)[:, None],
                levels,
                np.arange(self.width) > last[:, None],
            )
            tree.feature[nodes[better]], tree.goes_right[nodes[better]] = (
                feature[better],
                sides[better],
            )
            at = tree.step(self.bins, rows, at)
        return tree


def _gain(
    count: Array, total: Array, all_count: Array, all_total: Array, allowed: Any = True
) -> Array:
    """The fall in squared error when rows of this count and total are split from the rest."""
    balance = count * (all_count - count) * all_count
    squares = (total * all_count - all_total * count) ** 2
    return np.divide(squares, balance, np.zeros(balance.shape), where=(balance > 0) & allowed)


def _candidates(cuts: Array, tries: int, halves: int) -> Iterator[tuple[Array, Array, Array]]:
    """Each node's most promising cuts, as feature, place and gain. A cut much like an earlier one is passed over."""
    nodes, _, width = cuts.shape
    every, promise = np.arange(nodes), cuts.copy()
    for _ in range(tries):
        feature, last = np.divmod(promise.reshape(nodes, -1).argmax(axis=1), width)
        gain = np.where(promise[every, feature, last] > 0, cuts[every, feature, last], 0)
        yield feature, last, gain
        reach = _ALIKE * (cuts[every, feature] > 0).sum(axis=1)
        promise[every, feature] *= _SAME_FEATURE * (
            np.abs(np.arange(width) - last[:, None]) > reach[:, None]
        )
    # Where no cut gains by itself, as in a parity, the gains are noise, which is largest at a feature's ends.
    for j, useful in enumerate((cuts[:, :halves] > 0).cumsum(axis=2).swapaxes(0, 1)):
        last = (2 * useful >= useful[:, -1:]).argmax(axis=1)
        yield np.full(nodes, j), last, cuts[every, j, last]
