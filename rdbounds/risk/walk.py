"""The cells of a tree under a model, with those that share a split and a mass taken together."""

from typing import NamedTuple

import numpy as np

from rdbounds._core import PRODUCT, QUADRATURE, Array, InputError
from rdbounds.models.base import FullModel
from rdbounds.risk.geometry import Geometry, PathDependent, geometry
from rdbounds.trees.reshape import unshared
from rdbounds.trees.tree import LEAF, Tree

MAX_GROUPS = 3_000_000


class Nodes(NamedTuple):
    """Groups of cells. Each cell of a group has probability `mass`, and together they have `weight`."""

    node: Array
    mass: Array
    weight: Array
    #: The mean and the variance, across the group, of the cells' means of f.
    mean: Array
    scatter: Array
    #: The average variance of f within a cell.
    variance: Array

    @property
    def square(self) -> Array:
        return self.mean**2 + self.scatter

    def take(self, index: Array) -> "Nodes":
        return Nodes(*(field[index] for field in self))


class Walk(NamedTuple):
    """Every group of cells that is split, with its two children as the rows of `children`."""

    parents: Nodes
    children: Nodes
    shares: Array
    gap: Array
    leaves: Nodes


def walk(model: FullModel, tree: Tree) -> Walk:
    if tree.n_features != model.d:
        raise InputError("tree", f"must have as many features as the model ({model.d}); got {tree.n_features}")
    try:
        return _walk(model, tree, geometry(model, tree))
    except PathDependent:
        if tree.n_leaves > MAX_GROUPS:
            raise _too_large(tree) from None
        tree = unshared(tree, absolute=True)
        return _walk(model, tree, geometry(model, tree))


def _too_large(tree: Tree) -> InputError:
    rule = f"must have at most {MAX_GROUPS:,} cells that differ under this model"
    return InputError("tree", f"{rule}; it has {tree.n_leaves:,} leaves")


def _join(groups: list[Nodes]) -> Nodes:
    return Nodes(*(np.concatenate(field, axis=-1) for field in zip(*groups, strict=True)))


def _walk(model: FullModel, tree: Tree, shape: Geometry) -> Walk:
    # While a group waits for its layer, its `variance` holds the settled part only.
    root = 0 if tree.layers else LEAF
    waiting = Nodes(*(np.array([value]) for value in (root, 1.0, 1.0, model.mean, 0.0, shape.untouched)))
    none = waiting.take(np.zeros(0, dtype=int))
    parents, children = [none], [Nodes(*(np.stack([field, field]) for field in none))]
    layer_of = np.full(len(tree.left) + 1, -1)
    for depth, layer in enumerate(tree.layers):
        layer_of[layer] = depth
    # Masses that come from quadrature agree to fewer digits.
    resolution = QUADRATURE if model.numerical else PRODUCT
    leaves, count = [waiting.take(waiting.node == LEAF)], 0
    for depth in range(len(tree.layers)):
        due = layer_of[waiting.node] == depth
        cells = _merge(waiting.take(due), resolution)
        count += len(cells.node)
        if count > MAX_GROUPS:
            raise _too_large(tree)
        node, shares = cells.node, shape.shares[:, cells.node]
        below = Nodes(
            np.stack([tree.left[node], tree.right[node]]),
            cells.mass * shares,
            cells.weight * shares,
            cells.mean + np.stack([-shares[1], shares[0]]) * shape.gap[node],
            np.stack([cells.scatter, cells.scatter]),
            cells.variance + shape.child_variance[:, node],
        )
        parents.append(cells._replace(variance=cells.variance + shape.open_variance[node]))
        children.append(below)
        leaves.append(below.take(below.node == LEAF))
        onward = below._replace(variance=cells.variance + shape.settled[:, node]).take(below.node != LEAF)
        waiting = _join([waiting.take(~due), onward])
    split = _join(parents)
    return Walk(split, _join(children), shape.shares[:, split.node], shape.gap[split.node], _join(leaves))


def _merge(cells: Nodes, resolution: float) -> Nodes:
    """Pool the groups that have the same split and, to this relative resolution, the same mass."""
    cells = cells.take(np.lexsort((cells.mass, cells.node)))
    level = np.floor(np.log(np.maximum(cells.mass, np.finfo(float).tiny)) / resolution + 0.5)
    new = np.append(True, (np.diff(cells.node) != 0) | (np.diff(level) != 0))
    if new.all():
        return cells
    group = np.cumsum(new) - 1
    weight = np.bincount(group, cells.weight)
    share = cells.weight / np.where(weight > 0, weight, 1.0)[group]
    mean = np.bincount(group, share * cells.mean)
    scatter = np.bincount(group, share * (cells.scatter + (cells.mean - mean[group]) ** 2))
    return Nodes(cells.node[new], cells.mass[new], weight, mean, scatter, np.bincount(group, share * cells.variance))
