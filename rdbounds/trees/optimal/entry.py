"""`search_depth`: its checks, its limit on work, and its result."""

import math
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks, require
from rdbounds.trees.optimal.table import MANY_LEVELS, Table, make_table
from rdbounds.trees.tree import Tree

MAX_SEARCH_DEPTH = 4
MAX_LEVEL_CODE = 10**7

#: A unit of work takes about a nanosecond. A default random forest takes about FOREST_OVERHEAD
#: of them, and FOREST_WORK more for each row and each bit that the ranks of its values need.
FOREST_OVERHEAD = 1e8
FOREST_WORK = 4500
#: The usual limit is this many forests, by depth, and never more than MOST_WORK.
FORESTS = (0, 25, 25, 25, 45)
MOST_WORK = 2.5e11
#: On more values than the processor's caches hold, a unit takes longer by this power of the excess,
#: up to a limit. MOST_WORK is lowered to match.
CACHED_VALUES = 300_000
SLOWDOWN_POWER = 0.4
MOST_SLOWDOWN = 5


@dataclass(frozen=True)
class DepthSearch:
    """A bracket on the least weighted mean squared error of a tree of some depth on given rows.

    Attributes
    ----------
    floor : float or None
        No tree of that depth has less error. It is None if leaves were given a least size, or if
        the tree found beats it by grouping the levels of `ordered_columns` freely.
    error : float
        The error of `tree`.
    tree : Tree
        The best tree found, with its leaves' values.
    ordered_columns : tuple of int
        The columns with more than 12 levels. The floor covers only trees that cut those levels in
        the order of their mean targets, except that a path's last split may group them freely.
    settled : bool
        Whether the search reached its tolerance before its limit on work.
    work : int
        The work counted, in units of about a nanosecond.
    """

    floor: float | None
    error: float
    tree: Tree
    ordered_columns: tuple[int, ...]
    settled: bool
    work: int


def search_depth(
    X: ArrayLike,
    y: ArrayLike,
    depth: int,
    *,
    weights: ArrayLike | None = None,
    unordered: ArrayLike | None = None,
    tolerance: float = 0.02,
    effort: float = 1.0,
    usual_work: float | None = None,
    min_leaf: int = 1,
    counted: int | None = None,
    start: Tree | None = None,
    shown: bool = False,
) -> DepthSearch:
    """Search all trees of a depth for the least weighted squared error. It needs the 'lab' extra.

    Parameters
    ----------
    X : array_like of shape (n, d)
        Numbers, with NaN for gaps.
    y, weights : array_like of shape (n,)
    depth : int
        From 0 to 4.
    unordered : array_like of bool, optional
        The columns that hold levels, as codes from 0 and without gaps.
    tolerance : float, default 0.02
        The search ends when the tree's error exceeds the floor by at most this share.
    effort : float, default 1
        A multiple of the usual limit on work. Results repeat exactly, as time plays no part.
    usual_work : float, optional
        The limit at an effort of 1, in the units of `DepthSearch.work`. By default it grows with
        the table.
    min_leaf, counted : int, optional
        If `min_leaf` is above 1, each leaf holds at least that many of the first `counted` rows.
    start : Tree, optional
        A tree of at most that depth. The result is no worse than it, nor than the greedy tree.
    shown : bool, default False
        Show progress on a terminal.

    Examples
    --------
    >>> from rdbounds.trees.optimal import search_depth
    >>> result = search_depth([[0], [1], [2], [3]], [0, 2, 10, 12], 1)
    >>> round(result.floor, 6), result.error, result.tree.threshold.tolist()
    (1.0, 1.0, [1.5])
    """
    require("numba", "lab")
    from rdbounds.trees.optimal import conversion, stages

    depth = checks.whole("depth", depth, 0, MAX_SEARCH_DEPTH)
    X = _checked_rows(X)
    y = _checked_vector("y", y, len(X))
    weights = _checked_weights(weights, len(X))
    unordered = _checked_levels(unordered, X)
    _check_settings(tolerance, effort, usual_work)
    _check_start(start, depth, X.shape[1])
    min_leaf = checks.whole("min_leaf", min_leaf)
    counted = len(X) if counted is None else checks.whole("counted", counted, 0, len(X))
    if min_leaf > max(counted, 1):
        depth = 0
    constrained = min_leaf > 1 and depth > 0

    table = make_table(X, y, weights, unordered, min_leaf if constrained else 0, counted)
    members = np.arange(len(table.weights), dtype=np.uint32)
    first = None if start is None else conversion.sketch_of(start, table, X, members)
    if usual_work is None:
        usual_work = _usual_work(table, len(X), depth)
    outcome = stages.run(table, depth, float(tolerance), float(effort * usual_work), first, shown)

    writer = conversion.TreeWriter(table, X, unordered)
    writer.add(outcome.sketch, members)
    values, error = _leaf_values(writer.tree(), X, y, weights)
    ordered_columns = _ordered_columns(table, depth)
    floor: float | None = table.rounding.safe_mse(outcome.floor)
    if constrained or (ordered_columns and floor is not None and floor > error):
        floor = None
    return DepthSearch(
        floor=floor,
        error=error,
        tree=writer.tree(values),
        ordered_columns=ordered_columns,
        settled=bool(outcome.settled),
        work=int(outcome.work),
    )


def _ordered_columns(table: Table, depth: int) -> tuple[int, ...]:
    """The features whose groupings are not all covered. A path's last split covers every one."""
    if depth <= 1:
        return ()
    return tuple(table.features[table.rows.kinds == MANY_LEVELS].tolist())


def _usual_work(table: Table, size: int, depth: int) -> float:
    """The limit on work at an effort of 1, for a table that had `size` rows before merging."""
    _, one_per_feature = np.unique(table.features, return_index=True)
    distinct_values = table.rows.codes.max(axis=1)[one_per_feature] + 1.0
    forest = FOREST_OVERHEAD + FOREST_WORK * size * float(np.log2(distinct_values).sum())
    excess = max(table.rows.codes.size / CACHED_VALUES, 1)
    slowdown = min(excess**SLOWDOWN_POWER, MOST_SLOWDOWN)
    return min(FORESTS[depth] * forest, MOST_WORK / slowdown)


def _leaf_values(tree: Tree, X: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """Each leaf's weighted mean, and the mean squared error of predicting those."""
    leaves = tree.leaves_of(X)
    shares = weights / weights.max()
    shares /= shares.sum()
    values = np.empty(tree.n_leaves)
    for leaf in range(tree.n_leaves):
        targets = y[leaves == leaf]
        leaf_weights = weights[leaves == leaf]
        # Averaging the differences from one target keeps a constant leaf exact.
        anchor = targets[leaf_weights.argmax()]
        values[leaf] = anchor + np.average(
            targets - anchor, weights=leaf_weights / leaf_weights.max()
        )
    with np.errstate(over="ignore"):
        return values, float(np.sum((np.sqrt(shares) * (y - values[leaves])) ** 2))


def _checked_rows(X: ArrayLike) -> Array:
    rows = np.asarray(X, dtype=float)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError("X", f"must have at least one row and one column; got shape {rows.shape}")
    if np.isinf(rows).any():
        raise InputError("X", "must not hold infinite values")
    return rows


def _checked_vector(name: str, values: ArrayLike, size: int) -> Array:
    vector = np.asarray(values, dtype=float)
    if vector.shape != (size,):
        raise InputError(name, f"must have one number per row ({size}); got shape {vector.shape}")
    if not np.isfinite(vector).all():
        raise InputError(name, "must hold only finite numbers")
    return vector


def _checked_weights(weights: ArrayLike | None, size: int) -> Array:
    if weights is None:
        return np.ones(size)
    vector = _checked_vector("weights", weights, size)
    if vector.min() < 0 or vector.max() == 0:
        raise InputError("weights", "must not be negative, nor all 0")
    return vector


def _checked_levels(unordered: ArrayLike | None, X: Array) -> Array:
    if unordered is None:
        return np.zeros(X.shape[1], dtype=bool)
    mask = np.asarray(unordered, dtype=bool)
    if mask.shape != (X.shape[1],):
        raise InputError("unordered", f"must have one entry per column ({X.shape[1]})")
    for column in np.flatnonzero(mask):
        codes = X[:, column]
        if not np.array_equal(codes, np.clip(np.rint(codes), 0, MAX_LEVEL_CODE)):
            raise InputError("X", f"must hold level codes 0, 1, 2, … in unordered column {column}")
    return mask


def _check_settings(tolerance: float, effort: float, usual_work: float | None) -> None:
    if not 0 <= tolerance < math.inf:
        raise InputError("tolerance", f"must be a finite number of at least 0; got {tolerance}")
    if not 0 < effort < math.inf:
        raise InputError("effort", f"must be a finite number above 0; got {effort}")
    if usual_work is not None and not 0 < usual_work < math.inf:
        raise InputError("usual_work", f"must be a finite number above 0; got {usual_work}")


def _check_start(start: Tree | None, depth: int, columns: int) -> None:
    if start is not None and (start.depth > depth or start.n_features != columns or start.spans):
        raise InputError(
            "start", f"must have plain splits on {columns} columns, and a depth of at most {depth}"
        )
