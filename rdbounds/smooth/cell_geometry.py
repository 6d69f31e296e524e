"""How a tree's cells share a set of points, and how wide they are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import STAMP, Array, ArrayLike, InputError, Result, checks, up
from rdbounds.smooth.diameters import diameters
from rdbounds.smooth.points import Features, as_points
from rdbounds.trees import as_tree


@dataclass(frozen=True, eq=False, repr=False)
class Cells(Result):
    """The cells of a tree on a set of points.

    `leaf`, `counts` and `diameters` have an entry for each cell that holds a point: its leaf
    number, its number of points, and the largest Euclidean distance between two of them on the
    chosen features. `empty` is the number of leaves that hold no point. `min_count` and `balance`
    say which cells are called valid and balanced.
    """

    leaf: Array
    counts: Array
    diameters: Array
    empty: int
    min_count: int
    balance: float

    def __post_init__(self) -> None:
        for values in (self.leaf, self.counts, self.diameters):
            values.flags.writeable = False

    @property
    def n_leaves(self) -> int:
        """K, the number of leaves, with the empty ones."""
        return len(self.counts) + self.empty

    @property
    def shares(self) -> Array:
        """μ, each cell's share of the points."""
        return self.counts / self.counts.sum()

    @property
    def valid_cells(self) -> Array:
        """Whether each cell holds at least `min_count` points."""
        return self.counts >= self.min_count

    @property
    def balanced_cells(self) -> Array:
        """Whether each cell's share is within a factor `balance` of 1/K."""
        # Comparing K times the count with n needs no division, so a tie at the limit is exact.
        scaled = self.counts * float(self.n_leaves)
        n = self.counts.sum()
        return (scaled * self.balance >= n) & (scaled <= n * self.balance)

    @property
    def valid(self) -> bool:
        """Whether no leaf is empty and every cell is valid."""
        return not self.empty and bool(self.valid_cells.all())

    @property
    def balanced(self) -> bool:
        """Whether no leaf is empty and every cell is balanced."""
        return not self.empty and bool(self.balanced_cells.all())

    @property
    def largest_diameter(self) -> float:
        return float(self.diameters.max())

    @property
    def diameter(self) -> float:
        """The partition's diameter, √(Σ μ·diam²)."""
        largest = self.largest_diameter
        if largest == 0:
            return 0.0
        # Dividing by the largest first keeps the squares of tiny diameters from underflowing.
        return largest * math.sqrt(self.shares @ np.square(self.diameters / largest))

    @property
    def regularity(self) -> float | None:
        """The largest diameter over the mean one, Σ μ·diam.

        It is 1 if the cells are equally wide, and None if none of them has any width.
        """
        largest = self.largest_diameter
        if largest == 0:
            return None
        return 1 / float(self.shares @ (self.diameters / largest))

    def risk_bound(
        self,
        lipschitz: float,
        *,
        smoothness: float = 1.0,
        sigma2: float | None = None,
        sharp: bool = False,
    ) -> float:
        """An upper bound on the mean squared error, at these very points, of averaging y by cell.

        The bound is L² Σ μ·diam^(2α) + Kσ²/n, where K counts the cells that hold a point. It holds
        under these conditions:

        - |f(x) − f(x′)| ≤ L‖x − x′‖^α on the chosen features, and f depends on no others.
        - The noise is centred and uncorrelated, with variance at most σ².
        - The cells were chosen without looking at y, which rules out a tree fitted to the same y.

        Values within a range r have variance at most r²/4, so a quarter of the first term is
        enough. `sharp` gives that smaller bound, which cells of two points can attain.
        """
        lipschitz, smoothness = holder_class(lipschitz, smoothness)
        with np.errstate(over="ignore"):
            ranges_of_f = lipschitz * self.diameters**smoothness
            squared_bias = float(up(self.shares @ np.square(ranges_of_f)))
        if math.isinf(squared_bias):
            raise InputError(
                "lipschitz", f"is too large for features on this scale; got {lipschitz:g}"
            )
        if sharp:
            squared_bias /= 4
        variance = len(self.counts) * checks.noise(sigma2) / int(self.counts.sum())
        return squared_bias + variance

    def summary(self) -> dict[str, Any]:
        """The figures for the partition as a whole."""
        figures: dict[str, Any] = {
            "leaves": self.n_leaves,
            "smallest": 0 if self.empty else int(self.counts.min()),
            "largest": int(self.counts.max()),
            "valid": self.valid,
            "balanced": self.balanced,
            "diameter": self.diameter,
            "largest_diameter": self.largest_diameter,
            "regularity": self.regularity,
        }
        if self.regularity is None:
            figures["reason"] = "every cell has diameter 0, so regularity is undefined"
        return figures

    def each_cell(self, most: int | None = None) -> list[dict[str, Any]]:
        """The figures for each cell that holds a point, or for the first `most` of them."""
        columns = {
            "leaf": self.leaf,
            "count": self.counts,
            "share": self.shares,
            "diameter": self.diameters,
            "valid": self.valid_cells,
            "balanced": self.balanced_cells,
        }
        rows = zip(*(column[:most].tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_dict(self) -> dict[str, Any]:
        return {
            **STAMP,
            **self.summary(),
            "empty": self.empty,
            "min_count": self.min_count,
            "balance": self.balance,
            "cells": self.each_cell(),
        }

    def __repr__(self) -> str:
        return (
            f"Cells({self.n_leaves:,} leaves, {self.empty:,} empty, diameter {self.diameter:.4g}, "
            f"valid={self.valid}, balanced={self.balanced})"
        )


def cell_rules(min_count: int, balance: float) -> tuple[int, float]:
    """Check the two arguments that say which cells are valid and balanced."""
    min_count = checks.whole("min_count", min_count)
    balance = checks.number("balance", balance, 1, checks.MAX_SAMPLES)
    return min_count, balance


def holder_class(lipschitz: float, smoothness: float) -> tuple[float, float]:
    """Check L and α of the Hölder condition |f(x) − f(x′)| ≤ L‖x − x′‖^α."""
    lipschitz = checks.number("lipschitz", lipschitz, 0, checks.MAX_MAGNITUDE)
    if checks.number("smoothness", smoothness, 0, above=True) > 1:
        raise InputError(
            "smoothness",
            f"must be at most 1, which is also right for a smoother f; got {smoothness}",
        )
    return lipschitz, float(smoothness)


def cell_geometry(
    tree: Any, X: ArrayLike, *, features: Features = None, min_count: int = 1, balance: float = 2.0
) -> Cells:
    """The cells of a `Tree`, or of a fitted scikit-learn tree, on the rows of X.

    Parameters
    ----------
    tree : Tree or fitted scikit-learn tree
        The tree whose leaves are the cells.
    X : DataFrame or array_like
        The points. Columns are matched by name if both X and the tree have names.
    features : sequence of int or str, optional
        The columns on which diameters are measured. By default these are all the columns, even
        those that the tree does not split on.
    min_count : int, default 1
        The fewest points in a valid cell.
    balance : float, default 2
        A balanced cell's share of the points is within this factor of 1/K, for K leaves.

    Returns
    -------
    Cells
        Each occupied cell's count and diameter, and `risk_bound` for a smooth function.

    Examples
    --------
    >>> import rdbounds as rd
    >>> stump = rd.Tree([0], [2], [-1], [-1], n_features=1)
    >>> cells = rd.cell_geometry(stump, [[0], [1], [3], [6]])
    >>> cells.counts.tolist(), cells.diameters.round(3).tolist()
    ([2, 2], [1.0, 3.0])
    """
    tree = as_tree(tree)
    points = as_points(X, features)
    min_count, balance = cell_rules(min_count, balance)
    leaf_of_row = tree.apply(X)
    occupied, counts = np.unique(leaf_of_row, return_counts=True)
    widths = diameters(points.values[np.argsort(leaf_of_row)], counts)
    return Cells(occupied, counts, widths, tree.n_leaves - len(occupied), min_count, balance)
