"""What every kind of tree here does with its shape alone: adding up its nodes, and choosing the splits to keep."""

import heapq
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rdbounds._core import Array

LEAF = -1


class Skeleton:
    """Node i has the later nodes `left[i]` and `right[i]` as its children, where −1 is no node.

    Leaves may be nodes without children, as in scikit-learn, or be left out, as in a `Tree`. The first few are `roots`.
    """

    left: Array
    right: Array
    roots = 1

    @cached_property
    def layers(self) -> list[Array]:
        """The splits at each depth, from the root down."""
        nodes, layers = np.arange(self.roots), []
        while (nodes := nodes[self.left[nodes] >= 0]).size:
            layers.append(nodes)
            nodes = np.concatenate([self.left[nodes], self.right[nodes]])
        return layers

    def summed(self, values: Array) -> Array:
        """Rows of values at the leaves, in which each split is given the sum of its children's."""
        for nodes in reversed(self.layers):
            values[:, nodes] = values[:, self.left[nodes]] + values[:, self.right[nodes]]
        return values

    def profits(self, gain: Array) -> Array:
        """The most that each node's splits can `gain` together. The best pruning keeps those where this is above 0."""
        profit = np.zeros(len(gain) + 1)
        for nodes in reversed(self.layers):
            profit[nodes] = np.maximum(
                gain[nodes] + profit[self.left[nodes]] + profit[self.right[nodes]], 0
            )
        return profit[:-1]

    def reached(self, keep: Array) -> Array:
        """Whether all the splits above each node are kept."""
        reached = np.arange(len(keep) + 1) == 0
        for nodes in self.layers:
            live = nodes[reached[nodes] & keep[nodes]]
            reached[self.left[live]] = reached[self.right[live]] = True
        return reached[:-1]

    def cut_to(self, keep: Array) -> tuple[Array, Array, Array]:
        """Which nodes are still splits if only these are kept, and their children's numbers among them."""
        kept = self.reached(keep) & keep
        return kept, numbers(kept)[self.left[kept]], numbers(kept)[self.right[kept]]

    def best_first(self, gain: Array, keep: Array) -> Iterator[int]:
        """The other nodes, in the order in which the kept tree would grow if it always took the highest gain."""
        waiting = sorted((-gain[i], i) for i in np.flatnonzero(self.reached(keep) & ~keep).tolist())
        while waiting:
            yield (node := heapq.heappop(waiting)[1])
            for child in {int(self.left[node]), int(self.right[node])} - {LEAF}:
                heapq.heappush(waiting, (-gain[child], child))


def numbers(split: Array) -> Array:
    """Each node's number in a `Tree`, which counts only the nodes that are split. The last entry is for no node."""
    return np.append(np.where(split, np.cumsum(split) - 1, LEAF), LEAF)


def level_by_level(split: Array) -> Array:
    """A `Tree`'s left and right, from whether each node is split. Each level lists the children of the last in pairs.

    The last level's nodes may be left out.
    """
    return numbers(np.pad(split, (0, 2 * split.sum() + 1 - len(split))))[1:-1].reshape(-1, 2).T
