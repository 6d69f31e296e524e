"""The exact cells of a tree under an additive model on independent features.

Cells that share a split and a mass are taken together as a group, so a tree with a billion leaves
can be walked in a few thousand steps. See "Computation" in docs/proofs/exact-risk.md.

A split is *shared* if several paths lead to it. `splits` says what each split does to any cell that
reaches it. A cell's *settled* variance is that of the features which the tree does not cut again,
there or below. The tree's `layers` group its splits so that parents come before their children.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import PRODUCT, QUADRATURE, Array, InputError, taken
from rdbounds.models import FullModel
from rdbounds.risk.geometry import Geometry, PathDependent, geometry
from rdbounds.trees import LEAF, Tree, unshared

MAX_GROUPS = 3_000_000


class Nodes(NamedTuple):
    """Groups of cells, each of which is at one split of the tree or at a leaf."""

    #: The split, or LEAF.
    node: Array
    #: The probability of one cell of the group, and that of all its cells together.
    mass: Array
    weight: Array
    #: The mean and the variance, across the group, of the cells' means of f.
    mean: Array
    scatter: Array
    #: The average variance of f within a cell.
    variance: Array

    @property
    def square(self) -> Array:
        """The average over the group of a cell's squared mean."""
        return self.mean**2 + self.scatter

    def take(self, index: Array) -> "Nodes":
        return taken(self, index)


class Walk(NamedTuple):
    """All the cells of a tree: every group that is split, its two children, and the leaves."""

    parents: Nodes
    #: A row for the left children and one for the right, as in `shares` of the parent's mass.
    children: Nodes
    shares: Array
    #: The mean of f on the right child minus that on the left.
    gap: Array
    leaves: Nodes


def walk(model: FullModel, tree: Tree) -> Walk:
    """The mass and the moments of f for all of a tree's nodes.

    Shared splits are copied apart if the model tells their paths apart.
    """
    if tree.n_features != model.d:
        raise InputError(
            "tree", f"must have as many features as the model ({model.d}); got {tree.n_features}"
        )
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


def _walk(model: FullModel, tree: Tree, splits: Geometry) -> Walk:
    """Carry groups of cells down the tree, one layer of splits at a time."""
    # While a group waits for its split's layer, its `variance` holds the settled part only.
    waiting = _root(model, tree, splits)
    nothing = waiting.take(np.zeros(0, dtype=int))
    parents = [nothing]
    children = [Nodes(*(np.stack([field, field]) for field in nothing))]
    leaves = [waiting.take(waiting.node == LEAF)]

    depth_of = np.full(len(tree.left) + 1, -1)
    for depth, layer in enumerate(tree.layers):
        depth_of[layer] = depth
    # Masses that come from quadrature agree to fewer digits.
    resolution = QUADRATURE if model.numerical else PRODUCT
    n_groups = 0
    for depth in range(len(tree.layers)):
        due = depth_of[waiting.node] == depth
        cells = _merge(waiting.take(due), resolution)
        n_groups += len(cells.node)
        if n_groups > MAX_GROUPS:
            raise _too_large(tree)
        below = _children_of(cells, tree, splits)
        parents.append(cells._replace(variance=cells.variance + splits.open_variance[cells.node]))
        children.append(below)
        leaves.append(below.take(below.node == LEAF))
        onward = below._replace(variance=cells.variance + splits.settled[:, cells.node])
        waiting = _join([waiting.take(~due), onward.take(below.node != LEAF)])

    all_parents = _join(parents)
    return Walk(
        parents=all_parents,
        children=_join(children),
        shares=splits.shares[:, all_parents.node],
        gap=splits.gap[all_parents.node],
        leaves=_join(leaves),
    )


def _root(model: FullModel, tree: Tree, splits: Geometry) -> Nodes:
    """The whole space, with the variance of the features that the tree never cuts."""
    return Nodes(
        node=np.array([0 if tree.layers else LEAF]),
        mass=np.ones(1),
        weight=np.ones(1),
        mean=np.array([model.mean]),
        scatter=np.zeros(1),
        variance=np.array([splits.untouched]),
    )


def _children_of(cells: Nodes, tree: Tree, splits: Geometry) -> Nodes:
    """Both children of groups whose `variance` is the settled part, with their whole variance."""
    node = cells.node
    shares = splits.shares[:, node]
    return Nodes(
        node=np.stack([tree.left[node], tree.right[node]]),
        mass=cells.mass * shares,
        weight=cells.weight * shares,
        mean=cells.mean + np.stack([-shares[1], shares[0]]) * splits.gap[node],
        scatter=np.stack([cells.scatter, cells.scatter]),
        variance=cells.variance + splits.child_variance[:, node],
    )


def _join(groups: list[Nodes]) -> Nodes:
    """These groups in one record."""
    return Nodes(*(np.concatenate(field, axis=-1) for field in zip(*groups, strict=True)))


def _merge(cells: Nodes, resolution: float) -> Nodes:
    """Pool the groups that have the same split and, to this relative resolution, the same mass."""
    cells = cells.take(np.lexsort((cells.mass, cells.node)))
    log_mass = np.log(np.maximum(cells.mass, np.finfo(float).tiny))
    mass_class = np.floor(log_mass / resolution + 0.5)
    starts_group = np.append(True, (np.diff(cells.node) != 0) | (np.diff(mass_class) != 0))
    if starts_group.all():
        return cells

    group = np.cumsum(starts_group) - 1
    weight = np.bincount(group, cells.weight)
    share = cells.weight / np.where(weight > 0, weight, 1.0)[group]
    mean = np.bincount(group, share * cells.mean)
    scatter = np.bincount(group, share * (cells.scatter + (cells.mean - mean[group]) ** 2))
    variance = np.bincount(group, share * cells.variance)
    return Nodes(
        cells.node[starts_group], cells.mass[starts_group], weight, mean, scatter, variance
    )
