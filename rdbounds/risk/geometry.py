"""What each split of a tree does to an additive model on independent features.

A feature is *open* at a split if the tree still cuts it there or below. Paths may share a split
when they agree on the intervals of its open features. They then differ only in their mass, their
mean and the variance already settled, so the split does the same to each of them.

Throughout, `column` says which feature each split cuts, counted among the features that the tree
uses. A tree's `layers` group its splits so that parents come before their children. A feature is
*relative* if it is among the tree's `spans`, which means that its thresholds are fractions of the
cell's own interval and not values of x.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Feature, Line
from rdbounds.laws import Moments, pool_all
from rdbounds.models import FullModel
from rdbounds.trees import LEAF, Tree

#: Limits on splits times features: in all, and in one batch.
MAX_CELLS = 10**8
_BATCH_CELLS = 2**21


class PathDependent(Exception):
    """The tree shares a split between paths that this model tells apart."""


class Geometry(NamedTuple):
    """What each split does, whichever path leads to it. Arrays with two rows have one per child."""

    #: Each child's share of the cell's mass.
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


class _Intervals(NamedTuple):
    """The intervals that a tree with S splits makes.

    Split i makes intervals i and S + i. The whole supports of the features in use come last.
    """

    low: Array
    high: Array
    #: The interval of each feature in use, at each split.
    at_split: Array


def geometry(model: FullModel, tree: Tree) -> Geometry:
    """Each split's shares, gap and variances. Raises PathDependent if they depend on the path."""
    used, column = np.unique(tree.feature, return_inverse=True)
    n_splits = len(column)
    if n_splits * len(used) > MAX_CELLS:
        raise InputError(
            "tree",
            f"must have at most {MAX_CELLS:,} splits × features; got {n_splits:,} × {len(used):,}",
        )
    features = [_as_cut(model, tree, j) for j in used.tolist()]
    is_open = _open_features(tree, column, len(used))
    intervals = _intervals(tree, column, np.isin(used, list(tree.spans)), is_open)
    moments = _moments_of(intervals, tree, column, features)

    open_variance, child_variance, settled = _variances(tree, column, is_open, intervals, moments)
    child_mass = moments.mass[: 2 * n_splits].reshape(2, n_splits)
    child_mean = moments.mean[: 2 * n_splits].reshape(2, n_splits)
    total = child_mass.sum(axis=0)
    return Geometry(
        shares=child_mass / np.where(total > 0, total, 1.0),
        gap=child_mean[1] - child_mean[0],
        open_variance=open_variance,
        child_variance=child_variance,
        settled=settled,
        untouched=float(np.delete(model.variances, used).sum()),
    )


def _variances(
    tree: Tree, column: Array, is_open: Array, intervals: _Intervals, moments: Moments
) -> tuple[Array, Array, Array]:
    """The `open_variance`, `child_variance` and `settled` of a Geometry, in batches of splits."""
    n_splits = len(column)
    open_variance = np.zeros(n_splits)
    child_variance = np.zeros((2, n_splits))
    settled = np.zeros((2, n_splits))
    n_batches = intervals.at_split.size // _BATCH_CELLS + 1
    for batch in np.array_split(np.arange(n_splits), n_batches):
        by_feature = moments.variance[intervals.at_split[batch]] * is_open[batch]
        open_variance[batch] = by_feature.sum(axis=1)
        cut_entries = (np.arange(len(batch)), column[batch])
        for side, child in enumerate((tree.left, tree.right)):
            by_feature[cut_entries] = moments.variance[side * n_splits + batch]
            child_variance[side, batch] = by_feature.sum(axis=1)
            settled[side, batch] = (by_feature * ~is_open[child[batch]]).sum(axis=1)
    return open_variance, child_variance, settled


def exact_thresholds(tree: Tree) -> Array:
    """The largest value that each split sends left, allowing for a tree that rounds to float32."""
    rounded = tree.single_precision & ~np.isin(tree.feature, list(tree.codings))
    return np.where(rounded, _before_rounding(tree.threshold), tree.threshold)


def _before_rounding(threshold: Array) -> Array:
    """The largest value that is still at most the threshold once it is rounded to float32."""
    with np.errstate(over="ignore"):
        below = threshold.astype(np.float32)
        below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
        above = np.nextafter(below, np.float32(np.inf))
        middle = below.astype(float) / 2 + above.astype(float) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))


def _as_cut(model: FullModel, tree: Tree, j: int) -> Feature:
    """Feature j in the coordinates that the tree's thresholds use.

    Levels become their ranks in the tree's coding, and a relative feature becomes a line on [0, 1].
    If the model's feature is not a uniform line on the tree's span, PathDependent is raised.
    """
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


def _open_features(tree: Tree, column: Array, n_used: int) -> Array:
    """Whether each feature in use is open at each split. The last row, for leaves, is all False."""
    is_open = np.zeros((len(column) + 1, n_used), dtype=bool)
    for layer in reversed(tree.layers):
        is_open[layer] = is_open[tree.left[layer]] | is_open[tree.right[layer]]
        is_open[layer, column[layer]] = True
    return is_open


def _moments_of(
    intervals: _Intervals, tree: Tree, column: Array, features: list[Feature]
) -> Moments:
    """Each interval's mass, and the mean and variance on it of its own feature's component."""
    mass, mean, variance = np.zeros((3, len(intervals.low)))
    owner = np.concatenate([column, column, np.arange(len(features))])
    by_owner = np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner)))
    for feature, own in zip(features, by_owner, strict=False):
        mass[own], mean[own], variance[own] = feature.moments(
            intervals.low[own], intervals.high[own]
        )
    # Where a child holds a set of levels, its moments are pooled from those of the single levels.
    for split, sides in tree.level_sets().items():
        for entry, side in zip((split, len(column) + split), sides, strict=True):
            ranks = np.array(side)
            levels = features[column[split]].moments(ranks - 0.5, ranks + 0.5)
            mass[entry] = levels.mass.sum()
            mean[entry], variance[entry] = pool_all(levels)
    return Moments(mass, mean, variance)


def _intervals(tree: Tree, column: Array, relative: Array, is_open: Array) -> _Intervals:
    """The interval of each feature at each split, found by following the tree from its root.

    It raises PathDependent if two paths reach one split with different intervals of an open
    feature.
    """
    n_splits = len(column)
    intervals = _Intervals(
        low=np.concatenate([np.zeros(2 * n_splits), np.where(relative, 0, -np.inf)]),
        high=np.concatenate([np.zeros(2 * n_splits), np.where(relative, 1, np.inf)]),
        at_split=np.full((n_splits + 1, len(relative)), -1, dtype=np.int32),
    )
    intervals.at_split[0] = 2 * n_splits + np.arange(len(relative))
    # The remainder turns LEAF into the number of the last row, which stands for all leaves.
    every_child = np.concatenate([tree.left, tree.right]) % (n_splits + 1)
    is_shared = np.bincount(every_child, minlength=n_splits + 1) > 1
    is_shared[LEAF] = False
    threshold = exact_thresholds(tree)

    for layer in tree.layers:
        # A box is a row with the number of each feature's interval.
        boxes = intervals.at_split[layer]
        cut_entries = (np.arange(len(layer)), column[layer])
        _divide(intervals, layer, boxes[cut_entries], threshold[layer], relative[column[layer]])
        for side, children in enumerate((tree.left[layer], tree.right[layer])):
            boxes[cut_entries] = side * n_splits + layer
            first_visit = (children != LEAF) & (intervals.at_split[children, 0] < 0)
            intervals.at_split[children[first_visit]] = boxes[first_visit]
            # A shared child keeps the box of the first path to it, and the others must agree.
            shared = children[is_shared[children]]
            by_this_path = boxes[is_shared[children]]
            same = _same(intervals, by_this_path, intervals.at_split[shared], relative)
            if (is_open[shared] & ~same).any():
                raise PathDependent
    return intervals


def _divide(
    intervals: _Intervals, splits: Array, parent: Array, threshold: Array, relative: Array
) -> None:
    """Record the two intervals into which each of these splits divides its `parent` interval."""
    start = intervals.low[parent]
    end = intervals.high[parent]
    cut = np.clip(threshold, start, end)
    # On a uniform line only the width matters, so the interval moves to 0, where floats are dense.
    end[relative] -= start[relative]
    start[relative] = 0
    cut[relative] = threshold[relative] * end[relative]

    right = len(intervals.at_split) - 1 + splits
    intervals.low[splits] = start
    intervals.high[splits] = cut
    intervals.low[right] = cut
    intervals.high[right] = end


def _same(intervals: _Intervals, ours: Array, theirs: Array, relative: Array) -> Array:
    """Whether two sets of boxes agree on each feature: in its ends, or if `relative` its width."""
    low, high, _ = intervals
    same = (low[ours] == low[theirs]) & (high[ours] == high[theirs])
    our_width = high[ours[:, relative]] - low[ours[:, relative]]
    their_width = high[theirs[:, relative]] - low[theirs[:, relative]]
    same[:, relative] = np.isclose(our_width, their_width, rtol=1e-13, atol=0)
    return same
