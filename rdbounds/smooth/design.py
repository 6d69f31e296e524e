"""The risk that a k-d tree guarantees for a smooth function on a given set of points.

Such a set of points, without their responses, is called a design.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import STAMP, ArrayLike, InputError, Result, checks
from rdbounds.smooth.cell_geometry import Cells, cell_rules, holder_class
from rdbounds.smooth.diameters import diameters
from rdbounds.smooth.kd_tree import Level, kd_levels, kd_tree
from rdbounds.smooth.points import Features, Points, as_points
from rdbounds.trees import Tree

MAX_DEPTH = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Design(Result):
    """The k-d tree of a design. `cells[k]` describes it at depth k, with at most 2^k leaves.

    If a Lipschitz constant was given, `risk_bounds[k]` is the risk bound of `cells[k]`.
    `risk_bound` is the least of them, `depth` is where it is first reached, and `tree` is cut at
    that depth. The names that start with `sharp_` are the same for the sharp form of the bound.
    Without a Lipschitz constant these figures are None, and `tree` has every split.
    """

    features: tuple[str, ...]
    cells: tuple[Cells, ...]
    tree: Tree
    lipschitz: float | None = None
    smoothness: float | None = None
    sigma2: float | None = None
    depth: int | None = None
    risk_bound: float | None = None
    risk_bounds: tuple[float, ...] | None = None
    sharp_depth: int | None = None
    sharp_risk_bound: float | None = None
    sharp_risk_bounds: tuple[float, ...] | None = None
    warnings: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        """The number of points."""
        return int(self.cells[0].counts[0])

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, which has an entry in "depths" for each depth."""
        document: dict[str, Any] = {
            **STAMP,
            "n": self.n,
            "features": list(self.features),
            "min_count": self.cells[0].min_count,
            "balance": self.cells[0].balance,
            "lipschitz": self.lipschitz,
            "smoothness": self.smoothness,
            "sigma2": self.sigma2,
            "depth": self.depth,
            "risk_bound": self.risk_bound,
            "sharp_depth": self.sharp_depth,
            "sharp_risk_bound": self.sharp_risk_bound,
        }
        if self.depth is None:
            document["reason"] = "a risk bound needs a Lipschitz constant"
        document["depths"] = [self._depth_dict(depth) for depth in range(len(self.cells))]
        document["warnings"] = list(self.warnings)
        return document

    def _depth_dict(self, depth: int) -> dict[str, Any]:
        entry = {"depth": depth, **self.cells[depth].summary()}
        if self.risk_bounds and self.sharp_risk_bounds:
            entry["risk_bound"] = self.risk_bounds[depth]
            entry["sharp_risk_bound"] = self.sharp_risk_bounds[depth]
        return entry


def design(
    X: ArrayLike,
    *,
    features: Features = None,
    lipschitz: float | None = None,
    smoothness: float | None = None,
    sigma2: float | None = None,
    min_count: int = 1,
    balance: float = 2.0,
    max_depth: int = 40,
) -> Design:
    """Build the k-d tree of the rows of X, and measure its cells at every depth.

    Parameters
    ----------
    X : array_like or DataFrame of shape (n, d)
        The design's points. Features are not rescaled, so their units matter.
    features : sequence of int or str, optional
        The columns to split on, by position or by name, in the order in which they take turns. By
        default these are all the columns.
    lipschitz : float, optional
        L in |f(x) − f(x′)| ≤ L‖x − x′‖^α. With it, each depth gets a bound on the in-sample risk of
        averaging y in each leaf. The bound assumes that f depends on `features` alone, that they
        were chosen without looking at y, and that the noise is uncorrelated.
    smoothness : float, optional
        α, which is above 0 and at most 1, and by default 1. It needs `lipschitz`.
    sigma2 : float, optional
        The noise variance, by default 1. It needs `lipschitz`.
    min_count : int, default 1
        No split leaves fewer points in a cell.
    balance : float, default 2
        A cell is called balanced if its share of the points is within this factor of an equal one.
    max_depth : int, default 40
        The depth at which splitting stops, with a warning.

    Returns
    -------
    Design
        `cells[k]` describes depth k. With `lipschitz`, `risk_bound` is the least of `risk_bounds`,
        `depth` is where it is reached, and `tree` is cut there. Without it they are None, and
        `tree` has every split.

    Examples
    --------
    >>> import rdbounds as rd
    >>> result = rd.design([[i / 64] for i in range(64)], lipschitz=1, sigma2=0.1)
    >>> result.depth, result.tree.n_leaves, round(result.risk_bound, 4)
    (3, 8, 0.0245)
    """
    min_count, balance = cell_rules(min_count, balance)
    max_depth = checks.whole("max_depth", max_depth, 0, MAX_DEPTH)
    if lipschitz is not None:
        lipschitz, alpha = holder_class(lipschitz, 1.0 if smoothness is None else smoothness)
        sigma2 = checks.noise(sigma2)
    elif smoothness is not None or sigma2 is not None:
        raise InputError(
            "lipschitz",
            "is needed for a risk bound, which is all that smoothness and sigma2 are for",
        )
    points = as_points(X, features)

    # A level is all the splits at one depth. One more than is allowed shows whether the limit
    # stopped the tree.
    levels = list(islice(kd_levels(points.values, min_count), max_depth + 1))
    warnings: tuple[str, ...] = ()
    if len(levels) > max_depth:
        levels.pop()
        warnings = (f"The k-d tree was stopped at the maximum depth, {max_depth}.",)
    cells = _cells_by_depth(points, levels, min_count, balance)
    if lipschitz is None:
        return Design(points.names, cells, kd_tree(points, levels), warnings=warnings)

    bounds = _risk_bounds(cells, lipschitz, alpha, sigma2, sharp=False)
    sharp_bounds = _risk_bounds(cells, lipschitz, alpha, sigma2, sharp=True)
    best_depth = int(np.argmin(bounds))
    return Design(
        features=points.names,
        cells=cells,
        tree=kd_tree(points, levels[:best_depth]),
        lipschitz=lipschitz,
        smoothness=alpha,
        sigma2=sigma2,
        depth=best_depth,
        risk_bound=min(bounds),
        risk_bounds=bounds,
        sharp_depth=int(np.argmin(sharp_bounds)),
        sharp_risk_bound=min(sharp_bounds),
        sharp_risk_bounds=sharp_bounds,
        warnings=warnings,
    )


def _risk_bounds(
    cells: Sequence[Cells], lipschitz: float, alpha: float, sigma2: float | None, *, sharp: bool
) -> tuple[float, ...]:
    """The bound on the risk of the partition at each depth."""
    return tuple(
        partition.risk_bound(lipschitz, smoothness=alpha, sigma2=sigma2, sharp=sharp)
        for partition in cells
    )


def _cells_by_depth(
    points: Points, levels: Sequence[Level], min_count: int, balance: float
) -> tuple[Cells, ...]:
    """The cells of the tree at each depth from 0. A cell that is not split is measured once."""
    counts = np.array([len(points.values)])
    widths = diameters(points.values, counts)
    by_depth = [Cells(np.arange(1), counts, widths, 0, min_count, balance)]
    # These are the positions of the cells that the last level made. Only they can be split.
    newest = np.array([0])
    for level in levels:
        # A cell that is split takes two places in the next depth's arrays, and any other takes one.
        places = np.ones(len(counts), dtype=int)
        places[newest[level.split]] = 2
        newest = np.flatnonzero(np.repeat(places == 2, places))
        counts = np.repeat(counts, places)
        counts[newest] = level.counts
        widths = np.repeat(widths, places)
        widths[newest] = diameters(points.values[level.rows], level.counts)
        by_depth.append(Cells(np.arange(len(counts)), counts, widths, 0, min_count, balance))
    return tuple(by_depth)
