"""From the search's nodes to a tree in the user's names and units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.bins import Cuts
from rdbounds.distilling.evidence import evidence_of
from rdbounds.distilling.rows import Rows
from rdbounds.features import Coding
from rdbounds.trees import EVERY_VALUE, LEAF, BinnedTree, Tree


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
    """A tree's splits from the root down and from left to right, and what lies in its leaves."""

    rules: list[Rule]
    #: The left and the right child of each split in turn.
    children: list[int]
    #: For each leaf, its node in the search's tree, and the positions of the table's rows in it.
    nodes: list[int]
    members: list[Array]


def exported(
    rows: Rows,
    columns: Sequence[Cuts],
    nodes: BinnedTree,
    values: Array,
    seen: Array | None,
    names: Sequence[str] = (),
) -> Tree:
    """The tree with these `values` at its nodes, and with the evidence of the rows `seen`.

    With None the tree is for users: all the rows count, and its thresholds are made short.
    """
    layout = _laid_out(rows, columns, nodes, np.arange(len(rows.y)) if seen is None else seen)
    if seen is None:
        layout = layout._replace(rules=[_shortened(rows, rule) for rule in layout.rules])
    predictions = np.clip(rows.centre + rows.scale * values[layout.nodes], *rows.data.limits)
    return _as_tree(rows, layout, predictions, names)


def _laid_out(rows: Rows, columns: Sequence[Cuts], nodes: BinnedTree, seen: Array) -> Layout:
    """Send the rows `seen` down the tree, and write each split as a rule on the table's values."""
    layout = Layout([], [], [], [])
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
        bins_left = np.flatnonzero(~nodes.goes_right[node, : len(cuts.edges) + 1])
        if rows.unordered[cuts.feature]:
            layout.rules.append(Rule(cuts.feature, levels=bins_left))
        else:
            layout.rules.append(_rule_on_values(cuts, bins_left[-1], x, goes_right))
        waiting.append((nodes.left[node] + 1, members[goes_right], 2 * split + 1))
        waiting.append((nodes.left[node], members[~goes_right], 2 * split))
    return layout


def _rule_on_values(cuts: Cuts, last_bin: int, x: Array, goes_right: Array) -> Rule:
    """The rule that sends bins up to `last_bin` left, at a split whose rows hold the values x."""
    threshold = float(cuts.edges[last_bin])
    if not np.isnan(x).any():
        return Rule(cuts.feature, threshold)
    beside_the_gaps = x[goes_right != cuts.gaps_low]
    if np.isnan(beside_the_gaps).all():
        threshold = -EVERY_VALUE if cuts.gaps_low else EVERY_VALUE
    return Rule(cuts.feature, threshold, gaps="left" if cuts.gaps_low else "right")


def _shortened(rows: Rows, rule: Rule) -> Rule:
    """The rule with a threshold of few digits that parts the table's rows in the same way."""
    if rule.levels is not None or abs(rule.threshold) >= EVERY_VALUE:
        return rule
    return rule._replace(threshold=rows.data.columns[rule.feature].shortened(rule.threshold))


def _as_tree(rows: Rows, layout: Layout, predictions: Array, names: Sequence[str]) -> Tree:
    """The `Tree`, whose features are numbered as in `names`, or else as the table's columns."""
    data = rows.data
    names = names or [column.name for column in data.columns]
    position = {name: j for j, name in enumerate(names)}
    columns = {position[column.name]: column for column in data.columns}
    rules = dict(enumerate(layout.rules))
    return Tree(
        [position[data.columns[rule.feature].name] for rule in layout.rules],
        [rule.threshold for rule in layout.rules],
        layout.children[::2],
        layout.children[1::2],
        n_features=len(names),
        names=dict(enumerate(names)),
        codings={j: _coding(column.labels) for j, column in columns.items() if column.labels},
        subsets={i: rule.levels for i, rule in rules.items() if rule.levels is not None},
        values=predictions,
        readings={j: column.reading for j, column in columns.items()},
        target=(data.target, data.target_reading),
        gaps={i: rule.gaps for i, rule in rules.items() if rule.gaps},
        evidence=zip(*evidence_of(rows, layout.members), strict=True),
    )


def _coding(labels: tuple[str, ...]) -> Coding:
    return Coding(labels, tuple(range(len(labels))))
