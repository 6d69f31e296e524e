"""How the trees of a forest overlap on a set of points."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from rdbounds._core import STAMP, Array, ArrayLike, InputError
from rdbounds.data.names import match_names
from rdbounds.smooth.points import as_rows
from rdbounds.trees import Tree, as_tree

MAX_LEAVES = 50_000_000
MAX_DENSE = 5000


@dataclass(frozen=True, eq=False, repr=False)
class ForestGeometry:
    """A forest's global partition on data: two points share a global cell if they share a leaf in every tree.

    `cell` gives each point's global cell. `stretching` is the sparse matrix A with a row for each global cell and a
    column for each leaf, tree after tree, and a 1 where the leaf covers the cell. `leaves` has each tree's number.
    The rest is computed when first asked for.
    """

    cell: Array
    stretching: Any
    leaves: tuple[int, ...]

    @property
    def n_cells(self) -> int:
        return int(self.stretching.shape[0])

    @cached_property
    def gram(self) -> Any:
        """AᵀA, sparse: the number of global cells that each pair of leaves shares."""
        return (self.stretching.T @ self.stretching).tocsr()

    @property
    def largest_singular_value(self) -> float:
        return self._extremes[1]

    @property
    def smallest_singular_value(self) -> float | None:
        """The smallest that is not zero. None if there are over 5,000 global cells and over 5,000 occupied leaves."""
        return self._extremes[0]

    @property
    def condition_number(self) -> float | None:
        smallest, largest = self._extremes
        return None if smallest is None else largest / smallest

    @cached_property
    def _extremes(self) -> tuple[float | None, float]:
        occupied = self.stretching[:, np.unique(self.stretching.indices)]
        size = min(occupied.shape)
        if size > MAX_DENSE:
            return None, float(
                scipy.sparse.linalg.svds(
                    occupied, k=1, v0=np.ones(size), return_singular_vectors=False
                )[0]
            )
        wide = occupied if occupied.shape[0] == size else occupied.T
        squares = np.linalg.eigvalsh((wide @ wide.T).toarray())
        nonzero = squares[squares > 4 * size * np.finfo(float).eps * squares[-1]]
        return math.sqrt(nonzero[0]), math.sqrt(nonzero[-1])

    def to_dict(self) -> dict[str, Any]:
        keys = ("smallest_singular_value", "largest_singular_value", "condition_number")
        entry: dict[str, Any] = {**STAMP, "leaves": list(self.leaves), "cells": self.n_cells}
        entry |= {key: getattr(self, key) for key in keys}
        if self.condition_number is None:
            entry["reason"] = (
                f"the smallest singular value needs at most {MAX_DENSE:,} global cells or occupied leaves"
            )
        return entry

    def __repr__(self) -> str:
        cells = f"{self.n_cells:,} global cells on {len(self.cell):,} points"
        return f"ForestGeometry({len(self.leaves):,} trees, {sum(self.leaves):,} leaves, {cells})"


def forest_geometry(forest: Any, X: ArrayLike) -> ForestGeometry:
    """The global partition that several trees make of the rows of X.

    Parameters
    ----------
    forest : list of trees, or a fitted scikit-learn ensemble of trees
    X : DataFrame or array_like
        The points. Columns are matched by name if both X and the forest have names.

    Returns
    -------
    ForestGeometry
        Each point's global `cell`, the `stretching` matrix from leaves to cells, and its singular values.

    Examples
    --------
    >>> import rdbounds as rd
    >>> stumps = [rd.Tree([j], [0.5], [-1], [-1], n_features=2) for j in (0, 1)]
    >>> found = rd.forest_geometry(stumps, [[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> found.n_cells, round(found.largest_singular_value, 3)
    (4, 2.0)
    """
    rows = as_rows(X)
    X = X if hasattr(X, "columns") else rows
    cell = np.zeros(len(rows), dtype=np.int64)
    columns, leaves, total = [], [], 0
    for tree, seen in _members(forest, X, rows):
        if total + tree.n_leaves > MAX_LEAVES:
            raise InputError("forest", f"must have at most {MAX_LEAVES:,} leaves in all")
        leaf = tree.apply(seen)
        _, first, cell = np.unique(
            cell * tree.n_leaves + leaf, return_index=True, return_inverse=True
        )
        columns.append(total + leaf)
        leaves.append(tree.n_leaves)
        total += tree.n_leaves
    if not leaves:
        raise InputError("forest", "must hold at least one tree")
    indices = np.column_stack([column[first] for column in columns]).ravel()
    starts = np.arange(len(first) + 1) * len(leaves)
    cell.flags.writeable = False
    return ForestGeometry(
        cell,
        scipy.sparse.csr_array((np.ones(len(indices)), indices, starts), (len(first), total)),
        tuple(leaves),
    )


def _members(forest: Any, X: Any, rows: Array) -> Iterator[tuple[Tree, Any]]:
    """Each tree with the columns that it sees: bagging gives every tree its own."""
    members = getattr(forest, "estimators_", None if hasattr(forest, "fit") else forest)
    if not isinstance(members, Iterable):
        kind = type(forest).__name__
        raise InputError(
            "forest",
            f"must be a list of trees or a fitted ensemble that has estimators_; got {kind}",
        )
    if hasattr(forest, "feature_names_in_") and hasattr(X, "columns"):
        # An ensemble keeps the names to itself, so its trees get the columns in its order.
        names = dict(enumerate(map(str, forest.feature_names_in_)))
        place = match_names(names, len(names), list(names), [str(name) for name in X.columns], "X")
        X = rows = rows if place is None else rows[:, list(place.values())]
    if getattr(forest, "n_features_in_", rows.shape[1]) != rows.shape[1]:
        raise InputError(
            "X",
            f"must have one column per feature ({forest.n_features_in_}); got shape {rows.shape}",
        )
    subsets = getattr(forest, "estimators_features_", None)
    for t, member in enumerate(members.flat if isinstance(members, np.ndarray) else members):
        yield as_tree(member, "forest"), X if subsets is None else rows[:, subsets[t]]
