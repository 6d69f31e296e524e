"""CART on the population itself, where each cell takes the cut that removes most variance.

The tree is then pruned by its exact risk, and its cuts are polished.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.greedy.edges import MAX_WORK, Edges
from rdbounds.ceilings.greedy.polishing import polished
from rdbounds.ceilings.greedy.reordering import MOST_LEAVES, reordered
from rdbounds.ceilings.pruning import best_subtree, within_budget
from rdbounds.cells.classes import tree_on
from rdbounds.risk import Budget, DepthLimit, Honest
from rdbounds.trees import Tree, level_by_level

_MAX_SPLITS = 150_000
_MAX_DEPTH = 3000
_MAX_POLISHED = 1500
#: A gain below this share of Var f is rounding.
_NO_GAIN = 1e-24


class _Cells(NamedTuple):
    """The cells at one depth. The first three fields have a column for each feature."""

    low: Array
    high: Array
    #: The best cut of each interval, if leaves could have any size.
    best_cut: Array
    mass: Array


class _Growth(NamedTuple):
    """A greedy tree, and what held its growth back."""

    tree: Tree
    #: Whether a lower limit on the gain would add splits.
    could_grow: bool
    #: Whether the least mass of a leaf changed a cut, or came close to doing so.
    cramped: bool


def for_budget(question: Budget, floor: float) -> Iterator[Candidate]:
    """Greedy trees within a budget of leaves."""
    if question.leaves > _MAX_SPLITS:
        raise Declined("the tree is too large to grow leaf by leaf")
    if question.model.variance:
        for tree in _for_budget(question, Edges.of(question)):
            yield Candidate(tree, "greedy")


def for_sample(question: Honest, floor: float) -> Iterator[Candidate]:
    """Greedy trees whose leaves are to average a sample."""
    if question.model.variance:
        for tree in _for_sample(question, Edges.of(question), floor):
            yield Candidate(tree, "greedy")


def for_depth(question: DepthLimit, floor: float) -> Iterator[Candidate]:
    """The greedy tree that splits every cell until it reaches the depth."""
    if question.model.variance:
        edges = Edges.of(question)
        growth = _grow(edges, least_gain=0.0, least_mass=0.0, depth=min(question.depth, _MAX_DEPTH))
        yield Candidate(polished(edges, growth.tree), "greedy")


def _for_budget(question: Budget, edges: Edges) -> Iterator[Tree]:
    """Grow to twice the budget and prune. A small tree is also sought with its cuts reordered."""
    least_gain = question.model.variance / question.leaves
    for _ in range(40):
        growth = _grow(edges, least_gain, least_mass=0.0)
        if not growth.could_grow or growth.tree.n_leaves >= 2 * question.leaves:
            break
        least_gain /= 4
    for tree in within_budget(question, growth.tree):
        yield polished(edges, tree)
    if 2 < question.leaves <= MOST_LEAVES and growth.tree.n_leaves > question.leaves:
        yield polished(edges, reordered(edges, question.leaves, least_gain))


def _for_sample(question: Honest, edges: Edges, floor: float) -> Iterator[Tree]:
    """Grow while a cut repays a good part of a leaf's noise, and prune.

    Under `ancestor`, a tiny leaf can spoil a good cut, so larger least leaves are tried as well.
    """
    least_gain = 0.2 * (question.sigma2 + floor / 2) / question.n
    for least_samples in sorted({max(question.min_leaf, size) for size in (1, 3, 6)}):
        least_mass = least_samples / question.n
        growth = _grow(edges, least_gain, least_mass)
        tree = best_subtree(question, growth.tree)
        yield tree
        if tree.n_leaves <= _MAX_POLISHED:
            yield polished(edges, tree, least_mass)
        if not growth.cramped:
            break


def _grow(edges: Edges, least_gain: float, least_mass: float, depth: int = _MAX_DEPTH) -> _Growth:
    """The greedy tree, grown one depth at a time.

    Each cut removes more than `least_gain` from the bias, and each leaf has at least `least_mass`.
    """
    low = edges.ends[None, :-1]
    high = edges.ends[None, 1:]
    cells = _Cells(low, high, edges.best_cuts(low, high), np.ones(1))
    no_gain = _NO_GAIN * edges.model.variance
    splits_to_spare = min(_MAX_SPLITS * 3, MAX_WORK // max(len(edges.features), 1))
    layers = [(np.zeros(0, dtype=bool), np.zeros(0), np.zeros(0))]
    refused_a_gain = False
    cramped = False

    while cells.low.size and splits_to_spare > 0 and len(layers) <= depth:
        cuts = _allowed_cuts(edges, cells, least_mass)
        gains = edges.gain(cells.low, cuts, cells.high) * cells.mass[:, None]
        gain = gains.max(axis=1)
        is_split = gain > max(least_gain, no_gain)
        refused_a_gain |= bool((gain[~is_split] > no_gain).any())

        parent = np.flatnonzero(is_split)
        column = gains.argmax(axis=1)[parent]
        cut = cuts[parent, column]
        has_small_cell = (cells.mass < 8 * least_mass).any()
        has_moved_cut = (cut != cells.best_cut[parent, column]).any()
        cramped |= bool(has_small_cell or has_moved_cut)
        layers.append((is_split, edges.features[column], edges.cuts[cut]))
        splits_to_spare -= len(parent)
        cells = _children(edges, cells, parent, column, cut)

    is_split, feature, threshold = map(np.concatenate, zip(*layers, strict=True))
    tree = tree_on(edges.model, feature, threshold, *level_by_level(is_split))
    return _Growth(tree, could_grow=refused_a_gain and not cells.low.size, cramped=cramped)


def _allowed_cuts(edges: Edges, cells: _Cells, least_mass: float) -> Array:
    """Each best cut, moved inwards until both children have `least_mass`; or else the low edge."""
    least_share = least_mass * (1 + 1e-6) / cells.mass
    margin = edges.mass_between(cells.low, cells.high) * least_share[:, None]
    first = np.searchsorted(edges.mass, edges.mass[cells.low] + margin)
    last = np.searchsorted(edges.mass, edges.mass[cells.high] - margin, "right") - 1
    cuts = np.where(first <= last, cells.best_cut.clip(first, last), cells.low)
    return cuts.clip(cells.low, cells.high)


def _children(edges: Edges, cells: _Cells, parent: Array, column: Array, cut: Array) -> _Cells:
    """The left and right child of each `parent` in turn, which is cut at `cut` in its `column`."""
    start = cells.low[parent, column]
    end = cells.high[parent, column]
    low = np.column_stack([start, cut]).ravel()
    high = np.column_stack([cut, end]).ravel()

    children = _Cells(*(field[parent.repeat(2)] for field in cells))
    changed = (np.arange(2 * len(parent)), column.repeat(2))
    children.low[changed] = low
    children.high[changed] = high
    children.best_cut[changed] = edges.best_cuts(low, high)
    children.mass[:] *= edges.mass_between(low, high) / edges.mass_between(start, end).repeat(2)
    return children
