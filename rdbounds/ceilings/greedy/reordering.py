"""The best small tree that can be made from a few good cuts in each cell, taken in any order.

Greedy growth takes the cut that gains most first. A weaker cut can be the better start, if it is so
uneven that one further leaf serves most of the mass. So the heavier cells are given several
*moves*, and a recursion shares the leaves between the two children of each.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.greedy.edges import Edges
from rdbounds.cells.classes import tree_on
from rdbounds.trees import Tree, level_by_level

MOST_LEAVES = 64
_MOST_FEATURES = 12
#: At each depth, this many cells have their best cut in this many features as moves. The others
#: have only their greedy move.
_BRANCHING_CELLS = 100
_FEATURES_TRIED = 4


class _Cells(NamedTuple):
    """Distinct cells at one depth, with a column of `low` and `high` edges for each feature."""

    low: Array
    high: Array
    mass: Array


class _Moves(NamedTuple):
    """The ways in which the cells at one depth may be cut."""

    cell: Array
    column: Array
    cut: Array
    #: The fall in the tree's bias.
    gain: Array


class _Layer(NamedTuple):
    """The cells at one depth, and their moves."""

    n_cells: int
    moves: _Moves
    #: Each move's left and right child, among the cells of the next layer.
    children: Array


def reordered(edges: Edges, leaves: int, least_gain: float) -> Tree:
    """The best tree within this many leaves. A cell is cut only if it can gain `least_gain`."""
    ends = edges.ends[: _MOST_FEATURES + 1]
    cells = _Cells(ends[None, :-1], ends[None, 1:], np.ones(1))
    layers: list[_Layer] = []
    while len(cells.mass) and len(layers) < leaves - 1:
        moves = _moves(edges, cells, least_gain)
        n_cells = len(cells.mass)
        cells, children = _children(edges, cells, moves)
        layers.append(_Layer(n_cells, moves, children))

    # Entry [c, k] of a layer's table is the most that k splits or fewer can gain in its cell c.
    tables = [np.zeros((len(cells.mass), 1))]
    for depth in reversed(range(len(layers))):
        tables.insert(0, _best_gains(layers[depth], tables[0], leaves - 1 - depth))
    return _traced(edges, layers, tables)


def _moves(edges: Edges, cells: _Cells, least_gain: float) -> _Moves:
    """Each cell's greedy cut, and further cuts for the cells that have most to gain."""
    cuts = edges.best_cuts(cells.low, cells.high)
    gains = edges.gain(cells.low, cuts, cells.high) * cells.mass[:, None]
    columns = np.argsort(-gains, axis=1, kind="stable")[:, :_FEATURES_TRIED]
    best_gain = gains.max(axis=1)
    worth_cutting = np.flatnonzero(best_gain > least_gain)
    branching = worth_cutting[np.argsort(-best_gain[worth_cutting], kind="stable")]
    branching = branching[:_BRANCHING_CELLS]

    cell = np.concatenate([worth_cutting, branching.repeat(columns.shape[1] - 1)])
    column = np.concatenate([columns[worth_cutting, 0], columns[branching, 1:].ravel()])
    cut = cuts[cell, column]

    # In its strongest feature, a branching cell may also take the best cut of either half.
    strongest = columns[branching, 0]
    middle = cuts[branching, strongest]
    in_left = edges.best_cuts(cells.low[branching, strongest], middle)
    in_right = edges.best_cuts(middle, cells.high[branching, strongest])
    cell = np.concatenate([cell, branching, branching])
    column = np.concatenate([column, strongest, strongest])
    cut = np.concatenate([cut, in_left, in_right])

    gain = edges.gain(cells.low[cell, column], cut, cells.high[cell, column]) * cells.mass[cell]
    useful = gain > 0
    return _Moves(cell[useful], column[useful], cut[useful], gain[useful])


def _children(edges: Edges, cells: _Cells, moves: _Moves) -> tuple[_Cells, Array]:
    """The distinct cells that the moves make, and each move's two children among them."""
    n_moves = len(moves.cell)
    low = np.tile(cells.low[moves.cell], (2, 1))
    high = np.tile(cells.high[moves.cell], (2, 1))
    high[np.arange(n_moves), moves.column] = moves.cut
    low[n_moves + np.arange(n_moves), moves.column] = moves.cut

    # Each box is viewed as one string of bytes, which sorts much faster than a row does.
    boxes = np.hstack([low, high])
    keys = boxes.view(f"V{boxes.itemsize * boxes.shape[1]}").ravel()
    _, first, child = np.unique(keys, return_index=True, return_inverse=True)
    mass = edges.mass_between(low[first], high[first]).prod(axis=1)
    return _Cells(low[first], high[first], mass), child.reshape(2, n_moves)


def _best_gains(layer: _Layer, below: Array, most_splits: int) -> Array:
    """The most that each of a layer's cells can gain, with a column for each number of splits.

    `below` is the same table for the next layer. A move uses one split, and shares the others
    between its two children.
    """
    left, right = below[layer.children]
    width = min(2 * below.shape[1], most_splits + 1)
    by_move = np.zeros((len(left), width))
    for left_splits in range(min(below.shape[1], width - 1)):
        best_so_far = by_move[:, 1 + left_splits : 1 + left_splits + below.shape[1]]
        total = (layer.moves.gain + left[:, left_splits])[:, None] + right[
            :, : best_so_far.shape[1]
        ]
        np.maximum(best_so_far, total, out=best_so_far)
    table = np.zeros((layer.n_cells, width))
    np.maximum.at(table, layer.moves.cell, by_move)
    return table


def _traced(edges: Edges, layers: list[_Layer], tables: list[Array]) -> Tree:
    """The tree that takes the best moves from the root down. `tables` are from `_best_gains`."""
    is_split = []
    features = []
    thresholds = []
    # Each node of the tree is a cell, with the number of splits that it may use.
    nodes = [(0, tables[0].shape[1] - 1)]
    for depth, layer in enumerate(layers):
        below = tables[depth + 1]
        next_nodes = []
        for cell, splits in nodes:
            is_split.append(tables[depth][cell, splits] > 0)
            if not is_split[-1]:
                continue
            move, left_splits = _best_move(layer, below, cell, splits)
            features.append(edges.features[layer.moves.column[move]])
            thresholds.append(edges.cuts[layer.moves.cut[move]])
            next_nodes.append((layer.children[0, move], left_splits))
            next_nodes.append((layer.children[1, move], splits - 1 - left_splits))
        nodes = next_nodes
    children = level_by_level(np.array(is_split))
    return tree_on(edges.model, np.array(features), np.array(thresholds), *children)


def _best_move(layer: _Layer, below: Array, cell: int, splits: int) -> tuple[int, int]:
    """A cell's best move for this many splits, and how many of the others go to its left child."""
    moves = np.flatnonzero(layer.moves.cell == cell)
    left_splits = np.arange(max(splits - below.shape[1], 0), min(splits, below.shape[1]))
    left, right = below[layer.children[:, moves]]
    total = layer.moves.gain[moves, None] + left[:, left_splits]
    total += right[:, splits - 1 - left_splits]
    best_move, best_share = np.unravel_index(total.argmax(), total.shape)
    return int(moves[best_move]), int(left_splits[best_share])
