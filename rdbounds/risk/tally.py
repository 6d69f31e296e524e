"""The draws in each node of a tree, and the cells' moments as estimated from them.

The estimates are returned as a `Walk`, which is the record that also holds a tree's exact cells.
See "A ceiling on draws" in docs/proofs/exact-risk.md.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Coding
from rdbounds.models import FullModel
from rdbounds.risk.sampling import Draws
from rdbounds.risk.walk import Nodes, Walk
from rdbounds.trees import LEAF, Tree, unshared

#: The chance that a normal error exceeds three standard errors.
_CHANCE = 0.00135


def ranked(model: FullModel, j: int, coding: Coding | None, column: Array) -> Array:
    """Values of feature j, as the numbers that a tree compares with its thresholds.

    The tree's `coding` gives each of the feature's levels a rank, which replaces the level. Without
    a coding, the values stay as they are.
    """
    if coding is None:
        return column
    feature = model.feature(j)
    if feature.recoded(coding) is None:
        raise InputError(
            "tree", f"must know every level of {model.name(j)}; it has {coding.labels}"
        )
    levels, level_of_row = np.unique(column, return_inverse=True)
    labels = levels.tolist()
    own_coding = feature.coding()
    if own_coding and isinstance(own_coding.labels[0], str):
        # A text level is drawn as its position in the feature's table.
        labels = [own_coding.labels[int(position)] for position in levels]
    rank_of = dict(zip(coding.labels, coding.ranks, strict=True))
    return np.array([rank_of[label] for label in labels], dtype=float)[level_of_row]


class _Sums(NamedTuple):
    """Sums over the draws in each node, where w is a draw's weight."""

    draws: Array
    weight: Array
    weight_squared: Array
    #: The sums of w·f and of w·f².
    first: Array
    second: Array


@dataclass(frozen=True, eq=False)
class Tally:
    """Draws sorted into the nodes of a tree that shares no splits. Make one with `Tally.of`.

    The nodes are numbered with the splits first, and then the leaves from left to right.
    """

    model: FullModel
    tree: Tree
    sample: Draws
    #: The node of the leaf that holds each draw.
    node: Array
    #: The nodes of each split's children: a row for the left ones, and a row for the right ones.
    children: Array
    #: The number, counted among the leaves, of the leftmost leaf under each node.
    first_leaf: Array

    @staticmethod
    def of(model: FullModel, tree: Tree, sample: Draws) -> "Tally":
        """Send the draws down the tree, after copying any shared splits apart."""
        if tree.spans or tree.n_leaves > len(tree.left) + 1:
            tree = unshared(tree, absolute=True)
        n_splits = len(tree.left)

        values = np.empty((len(sample.f), len(tree.features)))
        for k, j in enumerate(tree.features):
            values[:, k] = ranked(model, j, tree.codings.get(j), sample.columns[j])
        if tree.single_precision:
            values = values.astype(np.float32).astype(float)
        node = n_splits + tree.route(values)

        # Going down the tree, each child that is a leaf gets the number of its node.
        children = np.array([tree.left, tree.right])
        first_leaf = np.zeros(2 * n_splits + 1, dtype=int)
        for layer in tree.layers:
            leaves_on_left = tree.leaf_counts[tree.left[layer]]
            starts = first_leaf[layer] + np.outer([0, 1], leaves_on_left)
            below = np.where(children[:, layer] == LEAF, n_splits + starts, children[:, layer])
            children[:, layer] = below
            first_leaf[below] = starts
        return Tally(model, tree, sample, node, children, first_leaf)

    @cached_property
    def _sums(self) -> Array:
        return self._sums_over(slice(None))

    def _sums_over(self, part: slice) -> Array:
        """The sums over a part of the draws, with a row for each field of `_Sums`."""
        f = self.sample.f[part]
        weight = self.sample.weight[part]
        square = f * f + self.sample.unmet[part]
        terms = _Sums(np.ones(len(f)), weight, weight**2, weight * f, weight * square)
        n_nodes = len(self.first_leaf)
        sums = np.array([np.bincount(self.node[part], term, n_nodes) for term in terms])
        for layer in reversed(self.tree.layers):
            sums[:, layer] = sums[:, self.children[:, layer]].sum(axis=1)
        return sums

    def least_masses(self) -> Array:
        """Lower confidence bounds on the masses of all nodes, which hold together at 99.9%."""
        sums = _Sums(*self._sums)
        margin = np.sqrt(2 * math.log(len(sums.draws) / _CHANCE) * sums.weight_squared)
        least = (sums.weight - margin) / sums.draws[0]
        # The root's mass is known to be 1.
        return np.append(1.0, least[1:].clip(0))

    def means(self) -> Array:
        """The weighted mean of the draws' f in each node, or 0 where there is no draw."""
        sums = _Sums(*self._sums)
        return sums.first / np.maximum(sums.weight, 1e-300)

    def cells(self, without: slice = slice(0)) -> Walk:
        """The cells as estimated from the draws, leaving out those in `without`."""
        sums = _Sums(*(self._sums - self._sums_over(without)))
        # A node with no draw is given the mass of one, or that of its parent if that is less.
        mass = np.where(sums.draws > 0, sums.weight.clip(1e-300), 1) / sums.weight[0]
        divisor = np.maximum(sums.weight, 1e-300)
        mean = sums.first / divisor
        # For weighted draws, this is the divisor that makes a variance unbiased.
        freedom = sums.weight - sums.weight_squared / divisor
        variance = (sums.second - sums.first * mean).clip(0) / np.maximum(freedom, 1e-300)

        # A node with too few draws takes its parent's moments. That variance is larger on average.
        has_variance = (sums.draws > 1) & (freedom > 0)
        for layer in self.tree.layers:
            below = self.children[:, layer]
            mass[below] = np.minimum(mass[below], mass[layer])
            mean[below] = np.where(sums.draws[below] > 0, mean[below], mean[layer])
            variance[below] = np.where(has_variance[below], variance[below], variance[layer])
        return self.as_walk(mass, mean, variance)

    def as_walk(self, mass: Array, mean: Array, variance: Array) -> Walk:
        """The cells whose nodes have these masses, and these moments of f less its mean."""
        n_splits = len(self.tree.left)
        split_number = np.append(np.arange(n_splits), np.full(n_splits + 1, LEAF))
        scatter = np.zeros(len(mass))
        nodes = Nodes(split_number, mass, mass, self.model.mean + mean, scatter, variance)
        children = nodes.take(self.children)
        return Walk(
            parents=nodes.take(np.arange(n_splits)),
            children=children,
            shares=children.mass / children.mass.sum(axis=0),
            gap=children.mean[1] - children.mean[0],
            leaves=nodes.take(np.flatnonzero(split_number == LEAF)),
        )
