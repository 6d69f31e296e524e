"""How the trees of a forest overlap on a set of points."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from rdbounds._core import STAMP, Array, ArrayLike, InputError
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.names import match_names
from rdbounds.smooth.points import as_rows
from rdbounds.trees import Tree, as_tree

MAX_LEAVES = 50_000_000
#: The largest side of the dense matrix that the smallest singular value needs.
MAX_DENSE = 5000


class _SingularValues(NamedTuple):
    smallest: float | None
    largest: float


@dataclass(frozen=True, eq=False, repr=False)
class ForestGeometry:
    """The partition that all the trees of a forest make together of a set of points.

    Two points share a *global cell* if they share a leaf in every tree. `cell` gives each point's
    global cell, and `leaves` gives each tree's number of leaves. `stretching` is the sparse matrix
    A that has a row for each global cell and a column for each leaf, tree after tree, with a 1
    where the leaf covers the cell. The other figures are computed when they are first asked for.
    """

    cell: Array
    stretching: Any
    leaves: tuple[int, ...]

    @property
    def n_cells(self) -> int:
        """The number of global cells."""
        return int(self.stretching.shape[0])

    @cached_property
    def gram(self) -> Any:
        """The sparse matrix AᵀA, which counts the global cells that each pair of leaves shares."""
        return (self.stretching.T @ self.stretching).tocsr()

    @property
    def largest_singular_value(self) -> float:
        return self._singular_values.largest

    @property
    def smallest_singular_value(self) -> float | None:
        """The smallest singular value of A that is not zero.

        It is None if there are both over 5,000 global cells and over 5,000 leaves with a point.
        """
        return self._singular_values.smallest

    @property
    def condition_number(self) -> float | None:
        """The largest singular value over the smallest, or None if the smallest is not known."""
        smallest, largest = self._singular_values
        return None if smallest is None else largest / smallest

    @cached_property
    def _singular_values(self) -> _SingularValues:
        """The extreme nonzero singular values of A, which its empty columns do not affect."""
        occupied = self.stretching[:, np.unique(self.stretching.indices)]
        size = min(occupied.shape)
        if size > MAX_DENSE:
            (largest,) = scipy.sparse.linalg.svds(
                occupied, k=1, v0=np.ones(size), return_singular_vectors=False
            )
            return _SingularValues(None, float(largest))
        # AAᵀ and AᵀA have the same nonzero eigenvalues, so the smaller of them will do.
        wide = occupied if occupied.shape[0] == size else occupied.T
        squares = np.linalg.eigvalsh((wide @ wide.T).toarray())
        rounding = 4 * size * np.finfo(float).eps * squares[-1]
        nonzero = squares[squares > rounding]
        return _SingularValues(math.sqrt(nonzero[0]), math.sqrt(nonzero[-1]))

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which leaves out the matrices."""
        document: dict[str, Any] = {
            **STAMP,
            "leaves": list(self.leaves),
            "cells": self.n_cells,
            "smallest_singular_value": self.smallest_singular_value,
            "largest_singular_value": self.largest_singular_value,
            "condition_number": self.condition_number,
        }
        if self.condition_number is None:
            document["reason"] = (
                f"the smallest singular value needs at most {MAX_DENSE:,} global cells or "
                "occupied leaves"
            )
        return document

    def __repr__(self) -> str:
        return (
            f"ForestGeometry({len(self.leaves):,} trees, {sum(self.leaves):,} leaves, "
            f"{self.n_cells:,} global cells on {len(self.cell):,} points)"
        )


def forest_geometry(forest: Any, X: ArrayLike) -> ForestGeometry:
    """The global partition that several trees make of the rows of X.

    Parameters
    ----------
    forest : list of trees, or a fitted scikit-learn ensemble of trees
        The trees.
    X : DataFrame or array_like
        The points. Columns are matched by name if both X and the forest have names.

    Returns
    -------
    ForestGeometry
        Each point's global `cell`, the `stretching` matrix from leaves to cells, and its singular
        values.

    Examples
    --------
    >>> import rdbounds as rd
    >>> stumps = [rd.Tree([j], [0.5], [-1], [-1], n_features=2) for j in (0, 1)]
    >>> geometry = rd.forest_geometry(stumps, [[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> geometry.n_cells, round(geometry.largest_singular_value, 3)
    (4, 2.0)
    """
    table = as_pandas(X) if is_frame(X) else as_rows(X)
    cell = np.zeros(len(table), dtype=np.int64)
    leaves = []
    total_leaves = 0
    # For each tree, this has the column of A that each point's leaf has.
    matrix_columns = []
    for tree, tree_input in _trees_and_inputs(forest, table):
        if total_leaves + tree.n_leaves > MAX_LEAVES:
            raise InputError("forest", f"must have at most {MAX_LEAVES:,} leaves in all")
        leaf = tree.apply(tree_input)
        # Each tree divides the global cells so far by its own leaves.
        _, point_of_cell, cell = np.unique(
            cell * tree.n_leaves + leaf, return_index=True, return_inverse=True
        )
        matrix_columns.append(total_leaves + leaf)
        leaves.append(tree.n_leaves)
        total_leaves += tree.n_leaves
    if not leaves:
        raise InputError("forest", "must hold at least one tree")

    cell.flags.writeable = False
    covering = np.column_stack([columns[point_of_cell] for columns in matrix_columns])
    return ForestGeometry(cell, _stretching_matrix(covering, total_leaves), tuple(leaves))


def _stretching_matrix(covering: Array, total_leaves: int) -> Any:
    """The sparse matrix A, where `covering[i, t]` is the column of tree t's leaf over cell i."""
    n_cells, n_trees = covering.shape
    row_starts = np.arange(n_cells + 1) * n_trees
    entries = (np.ones(covering.size), covering.ravel(), row_starts)
    return scipy.sparse.csr_array(entries, (n_cells, total_leaves))


def _trees_and_inputs(forest: Any, table: Any) -> Iterator[tuple[Tree, Any]]:
    """Each tree, with the columns that it is to be given. `table` is an array or a pandas frame."""
    rows = as_rows(table)
    members = _members(forest)
    if hasattr(forest, "feature_names_in_") and is_frame(table):
        # An ensemble keeps the names to itself, so its trees get the columns in its order.
        names = dict(enumerate(map(str, forest.feature_names_in_)))
        headings = [str(name) for name in table.columns]
        places = match_names(names, len(names), list(names), headings, "X")
        if places is not None:
            rows = rows[:, list(places.values())]
        table = rows
    if getattr(forest, "n_features_in_", rows.shape[1]) != rows.shape[1]:
        raise InputError(
            "X",
            f"must have one column per feature ({forest.n_features_in_}); got shape {rows.shape}",
        )
    # Bagging gives every tree its own subset of the columns.
    subsets = getattr(forest, "estimators_features_", None)
    for index, member in enumerate(members):
        tree_input = table if subsets is None else rows[:, subsets[index]]
        yield as_tree(member, "forest"), tree_input


def _members(forest: Any) -> Iterable[Any]:
    """The trees of a list or of a fitted ensemble."""
    if hasattr(forest, "estimators_"):
        members = forest.estimators_
    else:
        # An ensemble that is not fitted can be iterated over too, but has no trees.
        members = None if hasattr(forest, "fit") else forest
    if not isinstance(members, Iterable):
        raise InputError(
            "forest",
            "must be a list of trees or a fitted ensemble that has estimators_; "
            f"got {type(forest).__name__}",
        )
    # Gradient boosting keeps its trees in an array of two dimensions.
    return members.flat if isinstance(members, np.ndarray) else members
