"""From the search's nodes to a tree in the user's names and units.

See "Finishing the tree" and "Directions" in docs/reference/fit-method.md. A `Layout` holds a tree's
splits, and the table's rows that fall in each leaf.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.evidence import evidence_of
from rdbounds.distilling.layout import Layout
from rdbounds.distilling.monotone import in_order, leaves_under, ordered_pairs
from rdbounds.distilling.rows import Rows
from rdbounds.features import Coding
from rdbounds.trees import Tree


class Valuing(NamedTuple):
    """How the search's values become the leaves' predictions."""

    #: Whether a prediction is clipped to its leaf's interval.
    clipped: bool
    #: By feature, the direction in which predictions may move. This outranks the clipping.
    directions: Mapping[int, int]


def exported(
    rows: Rows, layout: Layout, node_values: Array, valuing: Valuing, names: Sequence[str] = ()
) -> Tree:
    """The tree with this layout, with a prediction and the evidence for each leaf.

    `node_values` has the search's value for each of its nodes, on the standardised scale of
    `rows.y`. The leaves' values are put back in the user's units, and are then clipped and put in
    order as `valuing` asks. Features are numbered as in `names`, or else as in `rows`.
    """
    evidence = np.array(evidence_of(rows, layout.members))
    values = np.clip(rows.centre + rows.scale * node_values[layout.nodes], *rows.data.limits)
    if valuing.clipped:
        _, _, low, high = evidence.T
        values = values.clip(low, high)
    if valuing.directions:
        tree = _as_tree(rows, layout, values, evidence)
        pairs = ordered_pairs(tree, valuing.directions)
        values = in_order(values, _leaf_weights(rows, layout), pairs)
        layout, values = _with_equal_leaves_merged(tree, layout, values)
        evidence = np.array(evidence_of(rows, layout.members))
    return _as_tree(rows, layout, values, evidence, names)


def _leaf_weights(rows: Rows, layout: Layout) -> Array:
    """The total weight of the rows in each leaf."""
    weights = np.ones(len(rows.y)) if rows.weight is None else rows.weight
    return np.array([weights[members].sum() for members in layout.members])


def _with_equal_leaves_merged(tree: Tree, layout: Layout, values: Array) -> tuple[Layout, Array]:
    """The layout and the values without the splits under which all leaves predict the same."""
    sides = leaves_under(tree)
    needed = np.array([np.ptp(values[left.start : right.stop]) > 0 for left, right in sides], bool)
    if needed.all():
        return layout, values
    kept, left, right = tree.cut_to(needed)
    splits = np.flatnonzero(kept)
    # A new leaf begins at the first old leaf, and wherever a split that stays parts two old ones.
    starts = sorted([0, *(sides[split][1].start for split in splits)])
    stops = [*starts[1:], len(values)]
    merged = Layout(
        rules=[layout.rules[split] for split in splits],
        children=np.column_stack([left, right]).ravel().tolist(),
        nodes=[layout.nodes[start] for start in starts],
        members=[np.concatenate(layout.members[a:b]) for a, b in zip(starts, stops, strict=True)],
    )
    return merged, values[starts]


def _as_tree(
    rows: Rows, layout: Layout, values: Array, evidence: Array, names: Sequence[str] = ()
) -> Tree:
    """The `Tree`, which also knows how to read new cells of each column."""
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
        values=values,
        readings={j: column.reading for j, column in columns.items()},
        target=(data.target, data.target_reading),
        gaps={i: rule.gaps for i, rule in rules.items() if rule.gaps},
        evidence=evidence.T,
    )


def _coding(labels: tuple[str, ...]) -> Coding:
    """The coding in which a tree's splits know each level by its position among these labels."""
    return Coding(labels, tuple(range(len(labels))))
