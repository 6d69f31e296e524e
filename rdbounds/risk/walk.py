"""The cells of a tree under a model, with those that share a split and a mass taken together.

A feature is *open* at a split if the tree still cuts it there or below. Paths may share a split when they agree on
the intervals of its open features; they then differ only in their mass, their mean and the variance already settled.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import PRODUCT, QUADRATURE, Array, InputError
from rdbounds.features import Feature, Line
from rdbounds.laws import pool_all
from rdbounds.models import FullModel
from rdbounds.trees import LEAF, Tree, unshared

MAX_CELLS = 10**8
_CHUNK_CELLS = 2**21


class PathDependent(Exception):
    """The tree shares a split between paths that this model tells apart."""


class Geometry(NamedTuple):
    """What each split does, whichever path leads to it. Arrays with two rows have one per child."""

    shares: Array
    #: The mean of f on the right child minus that on the left.
    gap: Array
    #: The variance of the features open at the split: on its own cell, and on each child.
    open_variance: Array
    child_variance: Array
    #: The part of `child_variance` that belongs to features no longer open at the child.
    settled: Array
    #: The variance of the features that the tree never cuts.
    untouched: float


def geometry(model: FullModel, tree: Tree) -> Geometry:
    used, column = np.unique(tree.feature, return_inverse=True)
    size = len(column)
    if size * len(used) > MAX_CELLS:
        raise InputError(
            "tree",
            f"must have at most {MAX_CELLS:,} splits × features; got {size:,} × {len(used):,}",
        )
    features = [_as_cut(model, tree, j) for j in used.tolist()]
    is_open = np.zeros((size + 1, len(used)), dtype=bool)
    for layer in reversed(tree.layers):
        is_open[layer] = is_open[tree.left[layer]] | is_open[tree.right[layer]]
        is_open[layer, column[layer]] = True
    low, high, interval_of = _intervals(tree, column, np.isin(used, list(tree.spans)), is_open)

    mass, mean, variance = np.zeros((3, len(low)))
    owner = np.concatenate([column, column, np.arange(len(used))])
    order = np.argsort(owner, kind="stable")
    for feature, at in zip(features, np.split(order, np.cumsum(np.bincount(owner))), strict=False):
        mass[at], mean[at], variance[at] = feature.moments(low[at], high[at])
    for i, sides in tree.level_sets().items():
        for entry, ranks in zip((i, size + i), map(np.array, sides), strict=True):
            levels = features[column[i]].moments(ranks - 0.5, ranks + 0.5)
            mass[entry], (mean[entry], variance[entry]) = levels.mass.sum(), pool_all(levels)
    mass, mean = mass[: 2 * size].reshape(2, size), mean[: 2 * size].reshape(2, size)
    total = mass.sum(axis=0)

    open_variance, child_variance, settled = (
        np.zeros(size),
        np.zeros((2, size)),
        np.zeros((2, size)),
    )
    for at in np.array_split(np.arange(size), size * len(used) // _CHUNK_CELLS + 1):
        parts = variance[interval_of[at]] * is_open[at]
        open_variance[at] = parts.sum(axis=1)
        for side, child in enumerate((tree.left, tree.right)):
            parts[np.arange(len(at)), column[at]] = variance[side * size + at]
            child_variance[side, at] = parts.sum(axis=1)
            settled[side, at] = (parts * ~is_open[child[at]]).sum(axis=1)
    untouched = float(np.delete(model.variances, used).sum())
    shares = mass / np.where(total > 0, total, 1.0)
    return Geometry(shares, mean[1] - mean[0], open_variance, child_variance, settled, untouched)


def _as_cut(model: FullModel, tree: Tree, j: int) -> Feature:
    """Feature j in the coordinates that the tree's thresholds use."""
    feature = model.feature(j)
    if j in tree.codings:
        recoded = feature.recoded(tree.codings[j])
        if recoded is None:
            raise InputError(
                "tree", f"must know every level of {model.name(j)}; it has {tree.codings[j].labels}"
            )
        return recoded
    if j in tree.spans:
        if feature.span != tree.spans[j]:
            raise PathDependent
        start, end = feature.evaluate(np.array(feature.span))
        return Line(slope=float(end - start))
    return feature


def _before_rounding(threshold: Array) -> Array:
    """The largest value that is still at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        middle = below.astype(float) / 2 + np.nextafter(below, np.float32(np.inf)).astype(float) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def _intervals(
    tree: Tree, column: Array, relative: Array, is_open: Array
) -> tuple[Array, Array, Array]:
    """The ends of every interval, and the interval that each feature has at each split.

    Split i makes the intervals i and size + i; the features' whole supports come last.
    """
    size, width = len(column), len(relative)
    low = np.concatenate([np.zeros(2 * size), np.where(relative, 0, -np.inf)])
    high = np.concatenate([np.zeros(2 * size), np.where(relative, 1, np.inf)])
    interval_of = np.full((size + 1, width), -1, dtype=np.int32)
    interval_of[0] = 2 * size + np.arange(width)
    shared = (
        np.bincount(np.concatenate([tree.left, tree.right]) % (size + 1), minlength=size + 1) > 1
    )
    shared[LEAF] = False
    rounded = tree.single_precision & ~np.isin(tree.feature, list(tree.codings))
    threshold = np.where(rounded, _before_rounding(tree.threshold), tree.threshold)
    for layer in tree.layers:
        rows, k = interval_of[layer], column[layer]
        a, b = low[rows[np.arange(len(layer)), k]], high[rows[np.arange(len(layer)), k]]
        cut = np.clip(threshold[layer], a, b)
        # On a uniform line only the width matters, so each interval is moved to 0, where floats are densest.
        zoom = relative[k]
        a[zoom], b[zoom] = 0, b[zoom] - a[zoom]
        cut[zoom] = tree.threshold[layer[zoom]] * b[zoom]
        low[layer], high[layer], low[size + layer], high[size + layer] = a, cut, cut, b
        for side, children in enumerate((tree.left[layer], tree.right[layer])):
            rows[np.arange(len(layer)), k] = side * size + layer
            fresh = (children != LEAF) & (interval_of[children, 0] < 0)
            interval_of[children[fresh]] = rows[fresh]
            again = shared[children]
            ours, theirs = rows[again], interval_of[children[again]]
            same = (low[ours] == low[theirs]) & (high[ours] == high[theirs])
            widths = [high[ids[:, relative]] - low[ids[:, relative]] for ids in (ours, theirs)]
            same[:, relative] = np.isclose(widths[0], widths[1], rtol=1e-13, atol=0)
            if (is_open[children[again]] & ~same).any():
                raise PathDependent
    return low, high, interval_of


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


def _join(groups: list[Nodes]) -> Nodes:
    return Nodes(*(np.concatenate(field, axis=-1) for field in zip(*groups, strict=True)))


def _walk(model: FullModel, tree: Tree, shape: Geometry) -> Walk:
    # While a group waits for its layer, its `variance` holds the settled part only.
    root = 0 if tree.layers else LEAF
    waiting = Nodes(
        *(np.array([value]) for value in (root, 1.0, 1.0, model.mean, 0.0, shape.untouched))
    )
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
        onward = below._replace(variance=cells.variance + shape.settled[:, node]).take(
            below.node != LEAF
        )
        waiting = _join([waiting.take(~due), onward])
    split = _join(parents)
    return Walk(
        split, _join(children), shape.shares[:, split.node], shape.gap[split.node], _join(leaves)
    )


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
    return Nodes(
        cells.node[new],
        cells.mass[new],
        weight,
        mean,
        scatter,
        np.bincount(group, share * cells.variance),
    )
