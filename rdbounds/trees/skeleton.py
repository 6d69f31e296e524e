"""What every kind of tree does with its shape alone: adding up its nodes, and pruning."""

import heapq
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rdbounds._core import Array

LEAF = -1


class Skeleton:
    """A tree in which node i has the later nodes `left[i]` and `right[i]` as its children.

    A child of −1 is no node. Leaves may be nodes without children, as in scikit-learn, or may be
    left out, as in a `Tree`. Several trees may be held together, with their `roots` first.

    The methods give their working arrays one extra entry at the end, which the child −1 indexes.
    """

    left: Array
    right: Array
    roots = 1

    @cached_property
    def layers(self) -> list[Array]:
        """The splits at each depth, from the root down."""
        layers: list[Array] = []
        nodes = np.arange(self.roots)
        while True:
            splits = nodes[self.left[nodes] >= 0]
            if splits.size == 0:
                return layers
            layers.append(splits)
            nodes = np.concatenate([self.left[splits], self.right[splits]])

    def summed(self, values: Array) -> Array:
        """Give each split the sum of its children's values, in place. A node has a column."""
        for splits in reversed(self.layers):
            values[:, splits] = values[:, self.left[splits]] + values[:, self.right[splits]]
        return values

    def profits(self, gain: Array) -> Array:
        """For each node, the most that it and the splits below it can `gain` together.

        The best pruning keeps the splits where this is above 0.
        """
        profit = np.zeros(len(gain) + 1)
        for splits in reversed(self.layers):
            if_kept = gain[splits] + profit[self.left[splits]] + profit[self.right[splits]]
            profit[splits] = np.maximum(if_kept, 0)
        return profit[:-1]

    def reached(self, keep: Array) -> Array:
        """Whether all the splits above each node are kept."""
        reached = np.zeros(len(keep) + 1, dtype=bool)
        reached[0] = True
        for splits in self.layers:
            parents = splits[reached[splits] & keep[splits]]
            reached[self.left[parents]] = True
            reached[self.right[parents]] = True
        return reached[:-1]

    def cut_to(self, keep: Array) -> tuple[Array, Array, Array]:
        """Prune the splits that are not kept.

        The result says which nodes are still splits, and gives the `left` and the `right` of the
        `Tree` that they make.
        """
        kept = self.reached(keep) & keep
        number = numbers(kept)
        return kept, number[self.left[kept]], number[self.right[kept]]

    def best_first(self, gain: Array, keep: Array) -> Iterator[int]:
        """Yield the nodes below the kept tree, as it would grow by always taking the best gain."""
        frontier = np.flatnonzero(self.reached(keep) & ~keep).tolist()
        waiting = sorted((-gain[node], node) for node in frontier)
        while waiting:
            _, node = heapq.heappop(waiting)
            yield node
            for child in {int(self.left[node]), int(self.right[node])} - {LEAF}:
                heapq.heappush(waiting, (-gain[child], child))


def numbers(split: Array) -> Array:
    """Each node's number in a `Tree`, which counts only the nodes that are `split`.

    The others get `LEAF`, and so does an extra last entry, which the child −1 indexes.
    """
    return np.append(np.where(split, np.cumsum(split) - 1, LEAF), LEAF)


def level_by_level(split: Array) -> Array:
    """A `Tree`'s `left` and `right`, from whether each node is `split`.

    The nodes are listed one depth after another, and each depth has the children of the one before
    in pairs. The nodes at the greatest depth may be left out, as they are all leaves.
    """
    n_nodes = 2 * split.sum() + 1
    number = numbers(np.pad(split, (0, n_nodes - len(split))))
    # Every node but the root is a child.
    return number[1:n_nodes].reshape(-1, 2).T
