"""Moving a tree's cuts from edge to edge while that lowers its exact bias.

The bias is Var f less the sum over the leaves of mass times squared mean. Moving a cut changes only
the leaves that it bounds, and each of those in one feature.

A *bound* is what ends a cell on one side: a split, or an end of a feature. Bounds are numbered with
the splits first. A *face* is one side of a leaf, in one feature.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.greedy.edges import MAX_WORK, Edges
from rdbounds.trees import Tree

#: The moves tried in turn, as shares of the bins in the interval that a cut divides.
_STEPS = np.repeat(np.geomspace(0.1, 0.002, 8), 2)


class _Leaves(NamedTuple):
    """The leaves' masses and centred means: whole, and in each feature. They change in place."""

    mass: Array
    mean: Array
    feature_mass: Array
    feature_mean: Array


class _Faces(NamedTuple):
    """The faces of leaves that the splits at one depth make. No leaf has two of them."""

    leaf: Array
    column: Array
    #: Whether the face is the leaf's upper end in that column.
    is_upper: Array
    #: The bound that makes the face, which is a split; and the one at the leaf's other end.
    split: Array
    opposite: Array
    #: The two bounds of the interval that the split divides.
    divided: Array


def polished(edges: Edges, tree: Tree, least_mass: float = 0.0) -> Tree:
    """The tree with better cuts. It must share no splits, and cut only at the edges.

    No leaf shrinks to below `least_mass`.
    """
    n_splits = len(tree.left)
    if not 0 < n_splits * tree.depth <= MAX_WORK // 10:
        return tree
    column = np.argmax(tree.feature[:, None] == edges.features, axis=1)
    # The edge at which each bound lies.
    edge_of = np.append(_edges_of_splits(edges, tree, column), edges.ends)
    bounds = _bounds(tree, column, len(edges.features))

    leaf_edges = edge_of[bounds[n_splits:]]
    masses, means = edges.moments(leaf_edges[:, 0], leaf_edges[:, 1])
    leaves = _Leaves(masses.prod(axis=1), means.sum(axis=1), masses, means)
    faces_by_depth = [_faces(bounds, n_splits, layer) for layer in tree.layers]

    for step in _STEPS:
        for faces in faces_by_depth:
            distance = np.ceil(step * np.diff(edge_of[faces.divided])[:, 0]).astype(int)
            _try_moving(edges, edge_of, leaves, faces, distance, least_mass)
            _try_moving(edges, edge_of, leaves, faces, -distance, least_mass)
    return tree.with_splits(tree.feature, edges.cuts[edge_of[:n_splits]], tree.left, tree.right)


def _edges_of_splits(edges: Edges, tree: Tree, column: Array) -> Array:
    """The edge at which each split cuts."""
    edge = np.zeros(len(column), dtype=int)
    for k in np.unique(column):
        start, stop = edges.ends[k : k + 2] + 1
        own = column == k
        edge[own] = start + np.searchsorted(edges.cuts[start:stop], tree.threshold[own])
    return edge


def _bounds(tree: Tree, column: Array, n_columns: int) -> Array:
    """The bound of each node, at each end, in each column. The leaves come after the splits."""
    n_splits = len(column)
    bounds = np.zeros((2 * n_splits + 1, 2, n_columns), dtype=int)
    bounds[0, 0] = n_splits + np.arange(n_columns)
    bounds[0, 1] = bounds[0, 0] + 1
    children = np.stack([tree.left, tree.right])
    children[children < 0] = n_splits + np.arange(n_splits + 1)
    for layer in tree.layers:
        left, right = children[:, layer]
        bounds[left] = bounds[layer]
        bounds[right] = bounds[layer]
        bounds[left, 1, column[layer]] = layer
        bounds[right, 0, column[layer]] = layer
    return bounds


def _faces(bounds: Array, n_splits: int, layer: Array) -> _Faces:
    """The leaves' faces that the splits in `layer` make, from each node's `bounds`."""
    leaf, end, column = np.nonzero(np.isin(bounds[n_splits:], layer))
    split = bounds[n_splits + leaf, end, column]
    opposite = bounds[n_splits + leaf, 1 - end, column]
    return _Faces(leaf, column, end == 1, split, opposite, bounds[split, :, column])


def _try_moving(
    edges: Edges, edge_of: Array, leaves: _Leaves, faces: _Faces, shift: Array, least_mass: float
) -> None:
    """Move each of these faces' splits by `shift` edges if that gains, and update the leaves."""
    moved = (edge_of[faces.split] + shift).clip(
        edges.ends[faces.column], edges.ends[faces.column + 1]
    )
    fixed = edge_of[faces.opposite]
    feature_mass, feature_mean = edges.moments(
        np.where(faces.is_upper, fixed, moved), np.where(faces.is_upper, moved, fixed)
    )
    entry = (faces.leaf, faces.column)
    old_mass = leaves.mass[faces.leaf]
    old_mean = leaves.mean[faces.leaf]
    mass = old_mass * feature_mass / np.maximum(leaves.feature_mass[entry], 1e-300)
    mean = old_mean + feature_mean - leaves.feature_mean[entry]

    allowed = (mass > least_mass) | ((mass >= old_mass) & (mass > 0))
    gain = np.where(allowed, mass * mean**2 - old_mass * old_mean**2, -np.inf)
    gain_of_split = np.bincount(faces.split, gain)
    taken = gain_of_split[faces.split] > 0
    leaf = faces.leaf[taken]
    edge_of[faces.split[taken]] = moved[taken]
    leaves.mass[leaf] = mass[taken]
    leaves.mean[leaf] = mean[taken]
    leaves.feature_mass[leaf, faces.column[taken]] = feature_mass[taken]
    leaves.feature_mean[leaf, faces.column[taken]] = feature_mean[taken]
