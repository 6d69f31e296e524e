"""The strong features in fine bins, laid end to end, and the sliding of a tree's cuts along them.

A cell is then a first and a last edge for each feature.
"""

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.staged_tree import stages
from rdbounds.risk.question import Question
from rdbounds.trees.tree import Tree

_MAX_FEATURES = 128
_MAX_LEVELS = 20_000
_MAX_WORK = 200_000
#: The moves tried in turn, as shares of the bins between a cut's neighbours.
_STEPS = np.repeat(np.geomspace(0.1, 0.002, 8), 2)


class Edges:
    """At each edge: running totals of mass and of mass·φ, and the threshold. Feature k spans ends[k]…ends[k + 1]."""

    def __init__(self, question: Question) -> None:
        order = stages(question)[:_MAX_FEATURES]
        self.features = np.array([stage.feature for stage in order], dtype=int)
        count = 4096 if len(order) <= 3 else 512
        bins = [s.shape.in_cutting_order().bins(max(count, min(s.shape.levels or 0, _MAX_LEVELS))) for s in order]
        sums = [s.factor * b.moments.mass * (b.moments.mean - s.shape.mean) for s, b in zip(order, bins, strict=True)]
        self.mass = np.cumsum(np.concatenate([[0], *(b.moments.mass for b in bins)]))
        self.sum = np.cumsum(np.concatenate([[0], *sums]))
        self.cuts = np.concatenate([[0], *(np.append(b.cuts, np.inf) for b in bins)])
        self.ends = np.cumsum([0, *map(len, bins)])

    def moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Each interval's mass, and its mean of φ less the overall mean. One too light for the totals has neither."""
        mass = self.mass[high] - self.mass[low]
        mass = np.where(mass > 1e-12, mass, 0)
        return mass, (self.sum[high] - self.sum[low]) / np.where(mass > 0, mass, np.inf)

    def gain(self, low: Array, cut: Array, high: Array) -> Array:
        """The variance that each cut removes from its cell."""
        (left, first), (right, second) = self.moments(low, cut), self.moments(cut, high)
        return left * right / np.maximum(left + right, 1e-12) ** 2 * (second - first) ** 2


def polished(edges: Edges, tree: Tree, least_mass: float = 0.0) -> Tree:
    """The tree must share no splits, and cut at the edges. No leaf shrinks to below `least_mass`."""
    size, width = len(tree.left), len(edges.features)
    if not 0 < size * tree.depth <= _MAX_WORK:
        return tree
    column = np.argmax(tree.feature[:, None] == edges.features, axis=1)
    cut = np.append(np.zeros(size, dtype=int), edges.ends)
    for k in np.unique(column):
        start, stop = edges.ends[k : k + 2] + 1
        cut[:size][column == k] = start + np.searchsorted(edges.cuts[start:stop], tree.threshold[column == k])

    # By node, side and feature: the entry of `cut` that bounds it. The leaves come after the splits.
    bounds = np.zeros((2 * size + 1, 2, width), dtype=int)
    bounds[0] = size + np.arange(width) + [[0], [1]]
    children = np.stack([tree.left, tree.right])
    children[children < 0] = size + np.arange(size + 1)
    for layer in tree.layers:
        left, right = children[:, layer]
        bounds[left] = bounds[right] = bounds[layer]
        bounds[left, 1, column[layer]] = bounds[right, 0, column[layer]] = layer
    masses, means = edges.moments(*cut[bounds[size:]].swapaxes(0, 1))
    mass, mean = masses.prod(axis=1), means.sum(axis=1)
    # The splits of a layer bound different leaves, so they can move at once.
    touching = [np.nonzero(np.isin(bounds[size:], layer)) for layer in tree.layers]

    for step in _STEPS:
        for leaf, side, k in touching:
            owner, other = bounds[size + leaf, side, k], bounds[size + leaf, 1 - side, k]
            reach = np.ceil(step * np.diff(cut[bounds[owner, :, k]])[:, 0]).astype(int)
            for sign in (1, -1):
                moved = (cut[owner] + sign * reach).clip(edges.ends[k], edges.ends[k + 1])
                part, shift = edges.moments(*np.where(side, [cut[other], moved], [moved, cut[other]]))
                new_mass = mass[leaf] * part / np.maximum(masses[leaf, k], 1e-300)
                new_mean = mean[leaf] + shift - means[leaf, k]
                # The bias is Var f less the leaves' Σ mass·mean².
                allowed = (new_mass > least_mass) | ((new_mass >= mass[leaf]) & (new_mass > 0))
                gain = np.where(allowed, new_mass * new_mean**2 - mass[leaf] * mean[leaf] ** 2, -np.inf)
                take = (np.bincount(owner, gain) > 0)[owner]
                cut[owner[take]], mass[leaf[take]], mean[leaf[take]] = moved[take], new_mass[take], new_mean[take]
                masses[leaf[take], k[take]], means[leaf[take], k[take]] = part[take], shift[take]
    return tree.with_splits(tree.feature, edges.cuts[cut[:size]], tree.left, tree.right)
