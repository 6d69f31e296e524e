"""The best small tree that cuts only where f jumps, by recursion over the boxes between jumps.

It finds a first cut that gains nothing by itself, wherever in its feature that cut lies.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.drawn.columns import Column, tree_from_codes
from rdbounds.models import FullModel
from rdbounds.risk.sampling import Draws
from rdbounds.trees import LEAF, Tree

#: The most boxes times the square of the leaves.
_MAX_WORK = 50_000
#: For each column, the first interval between jumps that a box holds, and one past the last.
_Box = tuple[tuple[int, int], ...]


class _Plan(NamedTuple):
    """The best subtree for a box. One with no children is a leaf."""

    #: The sum over its leaves of weight times squared mean. The more it is, the less is the bias.
    explained: float
    column: int = 0
    cut: int = 0
    children: tuple["_Plan", ...] = ()


def best_at_jumps(
    model: FullModel, sample: Draws, columns: list[Column], leaves: int
) -> Tree | None:
    """The best tree on the draws that cuts only at jumps of f and has at most this many leaves.

    It is None if f has no jumps, or if the recursion would take too long.
    """
    columns = [column for column in columns if len(column.jumps)]
    shape = tuple(len(column.jumps) + 1 for column in columns)
    leaves = min(leaves, math.prod(shape))
    n_boxes = math.prod(size * (size + 1) // 2 for size in shape)
    if not columns or n_boxes * leaves**2 > _MAX_WORK:
        return None
    root = _best_plan(sample, columns, shape, leaves)
    return _tree_of(model, columns, root)


def _sums_between_jumps(
    sample: Draws, columns: list[Column], shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The draws' weight, and their weighted sum of f, in each cell of the grid of jumps."""
    intervals = [np.searchsorted(column.jumps, column.code) for column in columns]
    cell = np.ravel_multi_index(intervals, shape)
    weight = np.bincount(cell, sample.weight, math.prod(shape))
    moment = np.bincount(cell, sample.weight * sample.f, math.prod(shape))
    return weight.reshape(shape), moment.reshape(shape)


def _best_plan(sample: Draws, columns: list[Column], shape: tuple[int, ...], leaves: int) -> _Plan:
    """The best plan for the whole grid, which has `shape` intervals between the columns' jumps."""
    weight, moment = _sums_between_jumps(sample, columns, shape)

    @cache
    def plan(box: _Box, most_leaves: int) -> _Plan:
        """A box's best subtree: one leaf, or any cut with any sharing of the leaves."""
        inside = tuple(slice(*ends) for ends in box)
        best = _Plan(moment[inside].sum() ** 2 / (weight[inside].sum() or 1.0))
        for k, middle, left_box, right_box in _cuts_of(box):
            for left_leaves in range(1, most_leaves):
                left = plan(left_box, left_leaves)
                right = plan(right_box, most_leaves - left_leaves)
                explained = left.explained + right.explained
                if explained > best.explained * (1 + 1e-12):
                    best = _Plan(explained, k, columns[k].jumps[middle - 1], (left, right))
        return best

    return plan(tuple((0, size) for size in shape), leaves)


def _cuts_of(box: _Box) -> Iterator[tuple[int, int, _Box, _Box]]:
    """Each cut of a box: its column, the first interval on its right, and the two boxes made."""
    for k, (start, stop) in enumerate(box):
        for middle in range(start + 1, stop):
            left = (*box[:k], (start, middle), *box[k + 1 :])
            right = (*box[:k], (middle, stop), *box[k + 1 :])
            yield k, middle, left, right


def _tree_of(model: FullModel, columns: list[Column], root: _Plan) -> Tree:
    """The tree that a plan describes, with its splits numbered from the root down."""
    splits = [root] if root.children else []
    children = []
    # The list is a queue: it grows as the loop meets further splits.
    for split in splits:
        for child in split.children:
            children.append(len(splits) if child.children else LEAF)
            if child.children:
                splits.append(child)
    column = np.array([split.column for split in splits])
    cut = np.array([split.cut for split in splits])
    return tree_from_codes(model, columns, column, cut, list(np.reshape(children, (-1, 2)).T))
