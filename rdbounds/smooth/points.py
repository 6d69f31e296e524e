"""Checks on what users bring to the tools that work on data: a table of points, chosen columns, a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError

Features = Sequence[int | str] | None


@dataclass(frozen=True, eq=False)
class Points:
    """`values` holds the `columns`, called `names`, of a table that has `width` columns in all."""

    values: Array
    columns: tuple[int, ...]
    names: tuple[str, ...]
    width: int


def as_rows(X: Any) -> Array:
    try:
        rows = np.asarray(X)
    except ValueError as error:
        raise InputError("X", f"must be a table with rows of one length; {error}") from None
    if rows.ndim != 2 or rows.size == 0:
        raise InputError("X", f"must be a dense table with at least one row and one column; got shape {rows.shape}")
    return rows


def as_points(X: Any, features: Features = None) -> Points:
    """The chosen columns of X, by position from 0 or by a data frame's names; all of them by default."""
    rows = as_rows(X)
    names = [str(name) for name in getattr(X, "columns", [f"x{j + 1}" for j in range(rows.shape[1])])]
    columns = list(range(len(names))) if features is None else _positions(features, names)
    values = np.empty((len(rows), len(columns)))
    for k, j in enumerate(columns):
        values[:, k] = checks.vector(f"X column {names[j]!r}", rows[:, j])
    return Points(values, tuple(columns), tuple(names[j] for j in columns), len(names))


def _positions(features: Any, names: list[str]) -> list[int]:
    if np.ndim(features) != 1 or len(features) == 0:
        raise InputError("features", f"must be a non-empty list of column names or positions; got {features!r}")
    columns = []
    for feature in features:
        if not isinstance(feature, str):
            columns.append(checks.whole("features", feature, 0, len(names) - 1))
        elif names.count(feature) == 1:
            columns.append(names.index(feature))
        else:
            raise InputError("features", f"must each name one column of X; {feature!r} names {names.count(feature)}")
    if len(set(columns)) < len(columns):
        raise InputError("features", f"must not repeat a column; got {list(features)!r}")
    return columns


def midpoints(low: Array, high: Array) -> Array:
    """Thresholds t with low ≤ t < high, halfway unless the two are neighbouring floats."""
    middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)
