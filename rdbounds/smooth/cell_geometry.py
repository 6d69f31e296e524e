"""How a tree's cells share a set of points, and how wide they are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import STAMP, Array, ArrayLike, InputError, Result, checks, up
from rdbounds.smooth.points import Features, as_points
from rdbounds.trees import as_tree

SMALL = 128
TILE = 512
BATCH_ENTRIES = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Cells(Result):
    """The cells that hold a point: each one's `leaf` number, count and diameter. `empty` counts the other leaves.

    A cell's diameter is the largest Euclidean distance between two of its points, on the chosen features.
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
        scaled, n = self.counts * float(self.n_leaves), self.counts.sum()
        return (scaled * self.balance >= n) & (scaled <= n * self.balance)

    @property
    def valid(self) -> bool:
        return not self.empty and bool(self.valid_cells.all())

    @property
    def balanced(self) -> bool:
        return not self.empty and bool(self.balanced_cells.all())

    @property
    def largest_diameter(self) -> float:
        return float(self.diameters.max())

    @property
    def diameter(self) -> float:
        """The partition's diameter, √(Σ μ·diam²)."""
        largest = self.largest_diameter
        return largest and largest * math.sqrt(self.shares @ np.square(self.diameters / largest))

    @property
    def regularity(self) -> float | None:
        """The largest diameter over Σ μ·diam: 1 if the cells are equally wide, None if none has any width."""
        largest = self.largest_diameter
        return 1 / float(self.shares @ (self.diameters / largest)) if largest else None

    def risk_bound(
        self,
        lipschitz: float,
        *,
        smoothness: float = 1.0,
        sigma2: float | None = None,
        sharp: bool = False,
    ) -> float:
        """L² Σ μ·diam^(2α) + Kσ²/n, at least the mean squared error of leaf averaging at these very points.

        It holds if |f(x) − f(x′)| ≤ L‖x − x′‖^α on the chosen features, f depends on no other, the noise is centred
        and uncorrelated with variance at most σ², and the cells were chosen without looking at y. That last rules
        out a tree fitted to the same y. K counts the cells that hold a point.

        Values within a range r have variance at most r²/4, so a quarter of the first term is enough: `sharp` gives
        that bound. Cells of two points can attain it.
        """
        lipschitz, smoothness = holder_class(lipschitz, smoothness)
        with np.errstate(over="ignore"):
            bias = float(up(self.shares @ np.square(lipschitz * self.diameters**smoothness)))
        if math.isinf(bias):
            raise InputError(
                "lipschitz", f"is too large for features on this scale; got {lipschitz:g}"
            )
        return bias / (4 if sharp else 1) + len(self.counts) * checks.noise(sigma2) / int(
            self.counts.sum()
        )

    def summary(self) -> dict[str, Any]:
        """The figures for the partition as a whole."""
        entry = {
            key: getattr(self, key)
            for key in ("valid", "balanced", "diameter", "largest_diameter", "regularity")
        }
        reason = (
            {}
            if entry["regularity"]
            else {"reason": "every cell has diameter 0, so regularity is undefined"}
        )
        smallest = 0 if self.empty else int(self.counts.min())
        return {
            "leaves": self.n_leaves,
            "smallest": smallest,
            "largest": int(self.counts.max()),
            **entry,
            **reason,
        }

    def to_dict(self) -> dict[str, Any]:
        keys = ("leaf", "count", "share", "diameter", "valid", "balanced")
        columns = (
            self.leaf,
            self.counts,
            self.shares,
            self.diameters,
            self.valid_cells,
            self.balanced_cells,
        )
        cells = [
            dict(zip(keys, row, strict=True))
            for row in zip(*(c.tolist() for c in columns), strict=True)
        ]
        settings = {"empty": self.empty, "min_count": self.min_count, "balance": self.balance}
        return {**STAMP, **self.summary(), **settings, "cells": cells}

    def __repr__(self) -> str:
        state = f"valid={self.valid}, balanced={self.balanced}"
        return f"Cells({self.n_leaves:,} leaves, {self.empty:,} empty, diameter {self.diameter:.4g}, {state})"


def cell_rules(min_count: int, balance: float) -> tuple[int, float]:
    return checks.whole("min_count", min_count), checks.number(
        "balance", balance, 1, checks.MAX_SAMPLES
    )


def holder_class(lipschitz: float, smoothness: float) -> tuple[float, float]:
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
    X : DataFrame or array_like
        The points. Columns are matched by name if both X and the tree have names.
    features : sequence of int or str, optional
        The columns on which diameters are measured. By default every column, whichever the tree splits on.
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
    >>> cells = rd.cell_geometry(rd.Tree([0], [2], [-1], [-1], n_features=1), [[0], [1], [3], [6]])
    >>> cells.counts.tolist(), cells.diameters.round(3).tolist()
    ([2, 2], [1.0, 3.0])
    """
    tree, points = as_tree(tree), as_points(X, features)
    min_count, balance = cell_rules(min_count, balance)
    leaves = tree.apply(X)
    leaf, counts = np.unique(leaves, return_counts=True)
    widths = diameters(points.values[np.argsort(leaves)], counts)
    return Cells(leaf, counts, widths, tree.n_leaves - len(leaf), min_count, balance)


def diameters(values: Array, counts: Array) -> Array:
    """The largest Euclidean distance within each run of `counts[k]` consecutive rows, exactly and in linear memory."""
    starts = np.cumsum(counts) - counts
    result = np.zeros(len(counts))
    for size in np.unique(counts[(counts > 1) & (counts <= SMALL)]).tolist():
        cells = np.flatnonzero(counts == size)
        step = max(1, BATCH_ENTRIES // (size * max(size, values.shape[1])))
        for batch in np.split(cells, range(step, len(cells), step)):
            points, scale = _centred(values[starts[batch, None] + np.arange(size)])
            left, right = _factors(points)
            result[batch] = scale * np.sqrt((left @ right.swapaxes(1, 2)).max(axis=(1, 2)))
    for cell in np.flatnonzero(counts > SMALL):
        points, scale = _centred(values[None, starts[cell] : starts[cell] + counts[cell]])
        result[cell] = scale[0] * _large(points[0])
    return result


def _centred(groups: Array) -> tuple[Array, Array]:
    """Each group about its mean and in units of its own extent, so that squares neither cancel nor underflow."""
    points = groups - groups[:, :1]
    scale = np.abs(points).max(axis=(1, 2))
    points /= np.where(scale > 0, scale, 1)[:, None, None]
    return points - points.mean(axis=1, keepdims=True), scale


def _factors(points: Array) -> tuple[Array, Array]:
    """Two matrices whose rows' inner products are the squared distances."""
    squares = np.square(points).sum(axis=-1, keepdims=True)
    ones = np.ones_like(squares)
    return np.concatenate([points, squares, ones], axis=-1), np.concatenate(
        [-2 * points, ones, squares], axis=-1
    )


def _large(points: Array) -> float:
    """Two points are no further apart than the sum of their radii, so most pairs need not be compared."""
    radius = np.linalg.norm(points, axis=1)
    best = float(np.linalg.norm(points - points[radius.argmax()], axis=1).max())
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))
    points = points[radius + radius.max() > best]
    if len(points) > TILE:
        points = np.unique(points, axis=0)
    radius = np.linalg.norm(points, axis=1)
    order = np.argsort(-radius)
    radius, (left, right) = radius[order], _factors(points[order])
    for i in range(0, len(radius), TILE):
        # Binary features make the radii all alike, but there two points often span the whole box.
        if best >= diagonal * (1 - 1e-14):
            return diagonal
        for j in range(i, len(radius), TILE):
            if radius[i] + radius[j] <= best:
                break
            best = max(
                best, float(np.sqrt(max((left[i : i + TILE] @ right[j : j + TILE].T).max(), 0)))
            )
    return best
