"""A small tree from the search that `fit` uses, which finds splits that pay only through others."""

import math

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.drawn.columns import LEAST_DRAWS, Column, tree_from_codes
from rdbounds.ceilings.drawn.growing import PRICE_SHARE
from rdbounds.models import FullModel
from rdbounds.risk import Question
from rdbounds.risk.sampling import Draws
from rdbounds.trees import BinnedTree, Search, Tree

#: The search sees this many draws times columns, and at most this many draws, for each unit of
#: effort.
_VALUES = 2**18
_MOST_ROWS = 2**16
_BINS = 256
#: A leaf's drawn mass must exceed the least permissible mass by this factor.
MASS_MARGIN = 1.3


def looked_ahead(question: Question, sample: Draws, columns: list[Column], leaves: int) -> Tree:
    """The search's tree of at most this many leaves, on fixed bins. It is not yet pruned."""
    model = question.model
    # Interactions gain most from looking ahead, so a small search on them gets twice the work.
    effort = 2 if model.terms and len(columns) <= 10 and leaves <= 256 else 1
    n_rows = effort * min(_VALUES // len(columns), _MOST_ROWS)
    edges = [_bin_edges(column, _bin_count(model)) for column in columns]
    bins = np.column_stack(
        [np.searchsorted(own, one.code[:n_rows]) for own, one in zip(edges, columns, strict=True)]
    )

    variance = float(np.var(sample.f)) or 1.0
    search = Search(
        bins,
        y=sample.f[:n_rows] / math.sqrt(variance),
        unordered=np.zeros(len(columns), dtype=bool),
        least=PRICE_SHARE * (question.noise / question.most_leaves / variance),
        weights=sample.weight[:n_rows],
        min_leaf=max(LEAST_DRAWS, int(MASS_MARGIN * question.least_mass * n_rows)),
    )
    nodes = search.best(leaves, tries=4 * effort, halves=4)

    return _tree_of(model, columns, edges, nodes)


def _tree_of(
    model: FullModel, columns: list[Column], edges: list[Array], nodes: BinnedTree
) -> Tree:
    """A tree on bins as one on the features. `edges` has the cuts that end each column's bins."""
    is_split, *children = nodes.cut_to(nodes.left >= 0)
    column = nodes.feature[is_split]
    last_bin_left = (~nodes.goes_right[is_split]).sum(axis=1) - 1
    cut = np.array([edges[k][last] for k, last in zip(column, last_bin_left, strict=True)])
    return tree_from_codes(model, columns, column, cut, children)


def _bin_count(model: FullModel) -> int:
    """The number of bins for each column.

    Where many features interact and none leads, each is cut seldom, so fewer bins are enough.
    """
    if model.terms and model.influence.max() < 0.1 * model.influence.sum():
        return _BINS // 4
    return _BINS


def _bin_edges(column: Column, count: int) -> Array:
    """The cuts that end each bin but the last: evenly spaced, with the jumps in place of some."""
    stride = (len(column.cuts) - len(column.jumps)) // count + 1
    even = np.arange(stride - 1, len(column.cuts), stride)[: count - 1]
    if not len(column.jumps):
        return even
    distance_to_jump = np.abs(even[:, None] - column.jumps).min(axis=1)
    kept = np.argsort(distance_to_jump, kind="stable")[len(column.jumps) :]
    return np.union1d(even[kept], column.jumps)
