"""The tree that f itself is, if f is a tree with a different value in each leaf.

The draws that share a value of f form a *piece*. A cut that passes through no piece wastes no leaf,
so such cuts give one leaf for each piece, however little each of them gains by itself.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.drawn.columns import Column, tree_from_codes
from rdbounds.models import FullModel
from rdbounds.risk.sampling import Draws
from rdbounds.trees import LEAF, Tree

_MOST_PIECES = 512
#: This many draws show most functions to have too many values.
_FIRST_LOOK = 4 * _MOST_PIECES


class _Cut(NamedTuple):
    """A cut that passes through no piece, with the pieces on each side of it."""

    column: int
    cut: int
    sides: tuple[Array, Array]


def tree_of_pieces(model: FullModel, sample: Draws, columns: list[Column]) -> Tree | None:
    """The tree with a leaf for each value of f on the draws, or None if there is no such tree."""
    if not columns or not 1 < len(np.unique(sample.f[:_FIRST_LOOK])) <= _MOST_PIECES:
        return None
    order = np.argsort(sample.f)
    starts = np.unique(sample.f[order], return_index=True)[1]
    if len(starts) > _MOST_PIECES:
        return None
    low = np.array([np.minimum.reduceat(column.code[order], starts) for column in columns])
    high = np.array([np.maximum.reduceat(column.code[order], starts) for column in columns])

    # The splits are numbered from the root down, as their cells join this list.
    cells = [np.arange(len(starts))]
    cuts = []
    children = []
    for pieces in cells:
        cut = min(_clean_cuts(columns, low, high, pieces), key=_larger_side, default=None)
        if cut is None:
            return None
        cuts.append(cut)
        for side in cut.sides:
            children.append(len(cells) if len(side) > 1 else LEAF)
            if len(side) > 1:
                cells.append(side)
    column = np.array([cut.column for cut in cuts])
    code = np.array([cut.cut for cut in cuts])
    return tree_from_codes(model, columns, column, code, list(np.reshape(children, (-1, 2)).T))


def _clean_cuts(columns: list[Column], low: Array, high: Array, pieces: Array) -> Iterator[_Cut]:
    """Each cut between these pieces. `low` and `high` have their extreme codes, by column."""
    for k, column in enumerate(columns):
        in_order = pieces[np.argsort(low[k, pieces])]
        end_so_far = np.maximum.accumulate(high[k, in_order])[:-1]
        next_start = low[k, in_order[1:]]
        for last in np.flatnonzero(end_so_far < next_start):
            cut = _cut_between(column, end_so_far[last], next_start[last])
            yield _Cut(k, cut, (in_order[: last + 1], in_order[last + 1 :]))


def _cut_between(column: Column, left_code: int, right_code: int) -> int:
    """A cut that parts two codes: at a jump of f if one is known there, and otherwise midway."""
    jumps = column.jumps[(left_code <= column.jumps) & (column.jumps < right_code)]
    return int(jumps[0] if len(jumps) else (left_code + right_code - 1) // 2)


def _larger_side(cut: _Cut) -> int:
    """The pieces on a cut's fuller side. Keeping that small keeps the tree shallow."""
    return max(map(len, cut.sides))
