"""Moving the cuts of a given tree to better places, on noise-free draws from any model.

With the leaves' values held fixed, each draw near a cut has one error if it goes left and another
if it goes right, so running sums give the best threshold. That is then moved onto a jump of f, if
one lies within a few draws of it.

A split's *window* is the range of thresholds that it may move to. A `Tally` is a set of draws
sorted into a tree's nodes, which it numbers with the splits first and then the leaves.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, taken
from rdbounds.ceilings.drawn.jumps import jumps_along
from rdbounds.ceilings.drawn.lookahead import MASS_MARGIN
from rdbounds.models import FullModel
from rdbounds.risk import Question, Tally, ranked
from rdbounds.risk.sampling import first_growing_draws
from rdbounds.trees import Tree

#: A larger tree has too few draws beside each cut to place it better.
_MOST_LEAVES = 1024
#: One sweep moves a cut across at most this much of its feature's mass.
_WINDOW = 1 / 64
#: A cut moves onto a jump of f if no more than this many of its cell's draws lie between them.
_SNAP_DRAWS = 16


class _Nearby(NamedTuple):
    """Draws that lie in a split's cell and near its cut."""

    rows: Array
    split: Array
    #: Each draw's value of its split's feature.
    value: Array
    #: The leaf that it reaches if it goes left at its split, and if it goes right.
    left_leaf: Array
    right_leaf: Array


def refined(question: Question, tree: Tree, sweeps: int = 2) -> Tree:
    """The tree with the same shape, whose cuts on continuous features give it less bias.

    The draws are not those that measure a tree, so the result can be scored as any other is. A move
    is not made if it would leave a leaf near the question's least mass.
    """
    model = question.model
    if tree.n_leaves > _MOST_LEAVES or all(model.feature(j).levels for j in tree.features):
        return tree
    sample = first_growing_draws(model)
    for _ in range(sweeps):
        tree = _swept(question, Tally.of(model, tree, sample))
    return tree


def _swept(question: Question, tally: Tally) -> Tree:
    """Move every cut once, from the root down. Splits at one depth have disjoint cells."""
    tree = tally.tree
    leaf = tally.node - len(tree.left)
    windows = _windows(tally.model, tree)
    for layer in tally.tree.layers:
        nearby = _nearby(tally, tree, layer, leaf, windows)
        threshold = _moved_thresholds(question, tally, nearby, leaf, windows, tree.threshold)
        tree = tree.with_splits(
            tree.feature, threshold, tree.left, tree.right, subsets=tree.subsets
        )
    return tree


def _moved_thresholds(
    question: Question, tally: Tally, nearby: _Nearby, leaf: Array, windows: Array, current: Array
) -> Array:
    """The thresholds after moving those that have `nearby` draws. It updates each draw's `leaf`."""
    mass = tally.sample.weight / tally.sample.weight.sum()
    leaf_mass = np.bincount(leaf, mass, tally.tree.n_leaves)
    gain_if_left = mass[nearby.rows] * _error_saved_on_left(tally, nearby)

    threshold = current.copy()
    splits, starts = np.unique(nearby.split, return_index=True)
    for split, own in zip(splits, np.split(np.arange(len(nearby.rows)), starts[1:]), strict=False):
        draws = taken(nearby, own)
        jumps = jumps_along(tally.model, int(tally.tree.feature[split]))
        jumps = jumps[(windows[0, split] <= jumps) & (jumps <= windows[1, split])]
        cut = _best_cut(draws.value, gain_if_left[own], threshold[split], jumps)
        new_leaf = np.where(draws.value <= cut, draws.left_leaf, draws.right_leaf)
        if not _cramps(question, leaf_mass, leaf[draws.rows], new_leaf, mass[draws.rows]):
            threshold[split] = cut
            leaf[draws.rows] = new_leaf
    return threshold


def _error_saved_on_left(tally: Tally, nearby: _Nearby) -> Array:
    """How much less squared error each draw has if it goes left than if it goes right."""
    leaf_value = tally.means()[len(tally.tree.left) :]
    f = tally.sample.f[nearby.rows]
    left_error = (f - leaf_value[nearby.left_leaf]) ** 2
    right_error = (f - leaf_value[nearby.right_leaf]) ** 2
    return right_error - left_error


def _windows(model: FullModel, tree: Tree) -> Array:
    """Two rows: the least and greatest threshold to try for each split. NaN for one on levels."""
    windows = np.full((2, len(tree.left)), np.nan)
    for j in tree.features:
        feature = model.feature(j)
        if feature.levels:
            continue
        own = tree.feature == j
        below = feature.moments(np.full(own.sum(), -np.inf), tree.threshold[own]).mass
        reach = np.minimum(_WINDOW, np.minimum(below, 1 - below) / 2)
        windows[:, own] = feature.quantile(np.stack([below - reach, below + reach]))
    return windows


def _nearby(tally: Tally, tree: Tree, layer: Array, leaf: Array, windows: Array) -> _Nearby:
    """The draws within the windows of a layer's splits, sorted by split and then by value.

    `tree` has the shape of the tally's tree, and puts each draw in its `leaf`.
    """
    split_above = np.full(tree.n_leaves, -1)
    for split in layer:
        first = tally.first_leaf[split]
        split_above[first : first + tree.leaf_counts[split]] = split
    split = split_above[leaf]
    value = tally.sample.columns[tree.feature[split], np.arange(len(leaf))]
    rows = np.flatnonzero((split >= 0) & (windows[0, split] < value) & (value <= windows[1, split]))
    rows = rows[np.lexsort((value[rows], split[rows]))]
    split = split[rows]
    value = value[rows]

    # To find the leaf on the other side, each draw is moved just across its split's threshold.
    threshold = tree.threshold[split]
    is_left = value <= threshold
    moved = np.empty((len(rows), len(tree.features)))
    for k, j in enumerate(tree.features):
        moved[:, k] = ranked(tally.model, j, tree.codings.get(j), tally.sample.columns[j, rows])
    column = np.searchsorted(tree.features, tree.feature[split])
    moved[np.arange(len(rows)), column] = np.where(
        is_left, np.nextafter(threshold, np.inf), threshold
    )
    other_leaf = tree.route(moved)
    left_leaf = np.where(is_left, leaf[rows], other_leaf)
    right_leaf = np.where(is_left, other_leaf, leaf[rows])
    return _Nearby(rows, split, value, left_leaf, right_leaf)


def _best_cut(value: Array, gain_if_left: Array, current: float, jumps: Array) -> float:
    """The best threshold among draws with these sorted values, or a jump of f beside it."""
    # Entry i is the gain if the first i draws go left.
    gain = np.append(0, np.cumsum(gain_if_left))
    n_left = int(np.searchsorted(value, current, "right"))
    cut = current
    if gain.max() > gain[n_left]:
        n_left = int(gain.argmax())
        padded = np.concatenate([[np.nextafter(value[0], -np.inf)], value, value[-1:]])
        cut = padded[n_left] / 2 + padded[n_left + 1] / 2

    draws_between = np.abs(np.searchsorted(value, jumps, "right") - n_left)
    close = jumps[draws_between <= _SNAP_DRAWS]
    if len(close):
        cut = close[np.abs(close - cut).argmin()]
    return float(cut)


def _cramps(
    question: Question, leaf_mass: Array, old_leaf: Array, new_leaf: Array, mass: Array
) -> bool:
    """Whether moving draws of these masses between leaves shrinks one to near the least mass."""
    if not question.min_leaf:
        return False
    lost = np.bincount(old_leaf, mass * (old_leaf != new_leaf), len(leaf_mass))
    return bool((leaf_mass - lost < MASS_MARGIN * question.least_mass)[lost > 0].any())
