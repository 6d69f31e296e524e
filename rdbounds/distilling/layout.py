"""A tree's splits as rules on the table's values, with the table's rows in each leaf.

The search's tree splits on bins. Its *columns* are features that are cut into bins, and a feature
with missing values has two, which put those values at opposite ends.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.bins import Cuts
from rdbounds.distilling.rows import Rows
from rdbounds.trees import EVERY_VALUE, LEAF, BinnedTree


class Rule(NamedTuple):
    """What sends a row to the left at a split on one of the table's features."""

    feature: int
    #: For ordered values, the greatest that goes left.
    threshold: float = 0.0
    #: For unordered levels, those that go left.
    levels: Array | None = None
    #: The side that gaps take, if any of the table's rows at this split has one.
    gaps: str | None = None


class Layout(NamedTuple):
    """A tree's splits, each before those under it, and its leaves from left to right."""

    rules: list[Rule]
    #: The left and the right child of each split in turn, as the number of a split or `LEAF`.
    children: list[int]
    #: For each leaf, its node in the search's tree, and the positions of the table's rows in it.
    nodes: list[int]
    members: list[Array]


def laid_out(rows: Rows, columns: Sequence[Cuts], nodes: BinnedTree, seen: Array) -> Layout:
    """Send the rows `seen` down the search's tree, and write each split as a rule."""

    @cache
    def level_means(j: int) -> Array:
        return _level_means(rows, j, seen)

    layout = Layout([], [], [], [])
    # Each item is a node, its rows, and the place in `children` that is to refer to it.
    waiting = [(0, seen, LEAF)]
    while waiting:
        node, members, slot = waiting.pop()
        if nodes.left[node] == LEAF:
            layout.nodes.append(node)
            layout.members.append(members)
            continue
        split = len(layout.rules)
        if slot != LEAF:
            layout.children[slot] = split
        layout.children.extend([LEAF, LEAF])
        cuts = columns[nodes.feature[node]]
        x = rows.X[members, cuts.feature]
        goes_right = nodes.goes_right[node, cuts.bins(x)]
        if rows.unordered[cuts.feature]:
            levels = _levels_on_the_left(x.astype(int), goes_right, level_means(cuts.feature))
            layout.rules.append(Rule(cuts.feature, levels=levels))
        else:
            last_bin = np.flatnonzero(~nodes.goes_right[node, : len(cuts.edges) + 1])[-1]
            layout.rules.append(_rule_on_values(cuts, last_bin, x, goes_right))
        waiting.append((nodes.left[node] + 1, members[goes_right], 2 * split + 1))
        waiting.append((nodes.left[node], members[~goes_right], 2 * split))
    return layout


def _rule_on_values(cuts: Cuts, last_bin: int, x: Array, goes_right: Array) -> Rule:
    """The rule that sends bins up to `last_bin` left, at a split whose rows hold the values x."""
    threshold = float(cuts.edges[last_bin])
    if not np.isnan(x).any():
        return Rule(cuts.feature, threshold)
    # If the gaps are alone on their side, the split asks only whether the value is missing.
    beside_the_gaps = x[goes_right != cuts.gaps_low]
    if np.isnan(beside_the_gaps).all():
        threshold = -EVERY_VALUE if cuts.gaps_low else EVERY_VALUE
    return Rule(cuts.feature, threshold, gaps="left" if cuts.gaps_low else "right")


def _level_means(rows: Rows, j: int, seen: Array) -> Array:
    """The mean target of each level of column j. A level with no rows gets the overall mean, 0."""
    codes = rows.X[seen, j].astype(int)
    count = len(rows.data.columns[j].labels or ())
    weights = np.ones(len(seen)) if rows.weight is None else rows.weight[seen]
    totals = np.bincount(codes, weights, count)
    return np.bincount(codes, weights * rows.y[seen], count) / np.where(totals > 0, totals, 1)


def _levels_on_the_left(codes: Array, goes_right: Array, means: Array) -> Array:
    """The levels that go left, at a split whose rows hold these `codes`.

    A level with no rows here goes with the levels that it resembles in the whole table. Those
    that have rows are put in the order of their overall `means`, and the cut in that order which
    best agrees with their sides decides for the others.
    """
    on_left = np.bincount(codes[~goes_right], minlength=len(means))
    on_right = np.bincount(codes[goes_right], minlength=len(means))
    present = np.flatnonzero(on_left + on_right)
    left_is_lower = means[codes[~goes_right]].mean() <= means[codes[goes_right]].mean()
    height = means if left_is_lower else -means
    order = present[np.argsort(height[present], kind="stable")]
    agreement = np.cumsum(on_left[order] - on_right[order])[:-1]
    last = int(agreement.argmax())
    cut = (height[order[last]] + height[order[last + 1]]) / 2
    return np.flatnonzero(np.where(on_left + on_right > 0, on_left > 0, height <= cut))


def with_short_thresholds(rows: Rows, layout: Layout) -> Layout:
    """The layout with thresholds of few digits, which part the table's rows in the same way."""
    rules = []
    for rule in layout.rules:
        if rule.levels is None and abs(rule.threshold) < EVERY_VALUE:
            column = rows.data.columns[rule.feature]
            rule = rule._replace(threshold=column.shortened(rule.threshold))
        rules.append(rule)
    return layout._replace(rules=rules)
