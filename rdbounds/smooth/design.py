"""A design's k-d tree, of median splits that cycle through the features, and the risk that it guarantees."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import STAMP, Array, ArrayLike, InputError, Result, checks
from rdbounds.smooth.cell_geometry import Cells, cell_rules, diameters, holder_class
from rdbounds.smooth.points import Features, Points, as_points, midpoints
from rdbounds.trees import Tree, level_by_level

MAX_DEPTH = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Design(Result):
    """`cells[k]` describes the k-d tree cut at depth k, which has at most 2^k leaves.

    With a Lipschitz constant, `risk_bounds[k]` is `cells[k].risk_bound(…)`, `risk_bound` is the least of them, `depth`
    is where it is first reached, and `tree` is cut there. The `sharp_` names are the same for the sharp bound.
    Without one they are None, and `tree` is the deepest.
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
        return int(self.cells[0].counts[0])

    def to_dict(self) -> dict[str, Any]:
        keys = (
            "lipschitz",
            "smoothness",
            "sigma2",
            "depth",
            "risk_bound",
            "sharp_depth",
            "sharp_risk_bound",
        )
        depths = [{"depth": k, **cells.summary()} for k, cells in enumerate(self.cells)]
        for entry, bound, sharp in zip(
            depths, self.risk_bounds or (), self.sharp_risk_bounds or (), strict=False
        ):
            entry.update(risk_bound=bound, sharp_risk_bound=sharp)
        return {
            **STAMP,
            "n": self.n,
            "features": list(self.features),
            "min_count": self.cells[0].min_count,
            "balance": self.cells[0].balance,
            **{key: getattr(self, key) for key in keys},
            **({"reason": "a risk bound needs a Lipschitz constant"} if self.depth is None else {}),
            "depths": depths,
            "warnings": list(self.warnings),
        }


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
    """Build the k-d tree on `features`, as given and in that order, and measure its cells at every depth.

    Parameters
    ----------
    X : array_like or DataFrame of shape (n, d)
        The design's points. Features are not rescaled, so their units matter.
    features : sequence of int or str, optional
        The columns to split on, by position or by name. By default, all.
    lipschitz : float, optional
        L in |f(x) − f(x′)| ≤ L‖x − x′‖^α. With it, each depth gets a bound on the in-sample risk of leaf averaging.
        The bound needs f to depend on `features` alone, chosen without looking at y, and uncorrelated noise.
    smoothness : float, optional
        α, above 0 and at most 1, which is the default. It needs `lipschitz`.
    sigma2 : float, optional
        The noise variance, by default 1. It needs `lipschitz`.
    min_count : int, default 1
        No split leaves fewer points in a cell.
    balance : float, default 2
        A cell is called balanced if its share of the points is within this factor of an equal share.
    max_depth : int, default 40
        The depth at which splitting stops, with a warning.

    Returns
    -------
    Design
        `cells[k]` describes depth k. With `lipschitz`, `risk_bound` is the least of `risk_bounds`, `depth` is where
        it is reached and `tree` is cut there. Without it they are None, and `tree` is the deepest.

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
    growth = kd_levels(points.values, min_count)
    levels = list(islice(growth, max_depth))
    warnings = (
        (f"The k-d tree was stopped at the maximum depth, {max_depth}.",)
        if next(growth, None)
        else ()
    )
    cells = _measure(points, levels, min_count, balance)
    if lipschitz is None:
        return Design(points.names, cells, kd_tree(points, levels), warnings=warnings)

    guarantee: dict[str, Any] = {}
    for prefix, sharp in (("", False), ("sharp_", True)):
        bounds = tuple(
            each.risk_bound(lipschitz, smoothness=alpha, sigma2=sigma2, sharp=sharp)
            for each in cells
        )
        best = bounds.index(min(bounds))
        guarantee |= {
            f"{prefix}depth": best,
            f"{prefix}risk_bound": bounds[best],
            f"{prefix}risk_bounds": bounds,
        }
    tree = kd_tree(points, levels[: guarantee["depth"]])
    return Design(
        points.names, cells, tree, lipschitz, alpha, sigma2, **guarantee, warnings=warnings
    )


class Level(NamedTuple):
    """The splits made at one depth, left to right.

    Of the cells that the level above made, some are `split`. Their children, two each, hold `counts`
    points, which `rows` lists child by child.
    """

    split: Array
    feature: Array
    threshold: Array
    counts: Array
    rows: Array


def kd_levels(values: Array, min_count: int) -> Iterator[Level]:
    """Split every cell until none can be split.

    A cell is cut between two distinct values of the feature after its parent's, as near its median as ties allow. If
    that would leave fewer than `min_count` points on a side, the next feature is tried.
    """
    n, q = values.shape
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in values.T])
    rows, counts, feature = np.arange(n), np.array([n]), np.array([0])
    while True:
        cell, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
        left = np.zeros(len(counts), dtype=np.int64)
        pending = counts >= 2 * min_count
        for _ in range(q):
            at = np.flatnonzero(pending[cell])
            if not at.size:
                break
            owner = cell[at]
            key = owner * n + ranks[feature[owner], rows[at]]
            order = np.argsort(key)
            rows[at], key = rows[at][order], key[order]
            # Cutting before a position leaves `before` points on the left; the most even cut has the top score.
            before = at - starts[owner]
            smaller = np.minimum(before, counts[owner] - before) * (np.diff(key, prepend=-1) > 0)
            score = np.where(smaller >= min_count, smaller * n + before, 0)
            left[pending] = np.maximum.reduceat(score, np.flatnonzero(before == 0)) % n
            pending &= left == 0
            feature = (feature + pending) % q
        parents = np.flatnonzero(left)
        if not parents.size:
            return
        edge, feature = (starts + left)[parents], feature[parents]
        threshold = midpoints(values[rows[edge - 1], feature], values[rows[edge], feature])
        counts, rows = np.column_stack([left, counts - left])[parents].ravel(), rows[left[cell] > 0]
        yield Level(left > 0, feature, threshold, counts, rows.copy())
        feature = np.repeat((feature + 1) % q, 2)


def kd_tree(points: Points, levels: list[Level]) -> Tree:
    """The tree that these first levels make, on the table's own columns."""
    made = [
        (level.split, np.array(points.columns)[level.feature], level.threshold) for level in levels
    ]
    split, feature, threshold = map(
        np.concatenate, zip(np.zeros((3, 0), dtype=bool), *made, strict=True)
    )
    names = dict(zip(points.columns, points.names, strict=True))
    return Tree(feature, threshold, *level_by_level(split), n_features=points.width, names=names)


def _measure(
    points: Points, levels: list[Level], min_count: int, balance: float
) -> tuple[Cells, ...]:
    """The cells at each depth. Only those that a level makes are measured again."""
    counts = np.array([len(points.values)])
    widths, newest = diameters(points.values, counts), np.array([0])
    depths = [(counts, widths)]
    for level in levels:
        copies = np.ones(len(counts), dtype=int)
        copies[newest[level.split]] = 2
        counts, widths = np.repeat(counts, copies), np.repeat(widths, copies)
        newest = np.flatnonzero(np.repeat(copies, copies) == 2)
        counts[newest], widths[newest] = (
            level.counts,
            diameters(points.values[level.rows], level.counts),
        )
        depths.append((counts, widths))
    return tuple(
        Cells(np.arange(len(counts)), counts, widths, 0, min_count, balance)
        for counts, widths in depths
    )
