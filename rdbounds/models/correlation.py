"""The correlation matrix of a Gaussian copula: its checks, its blocks and its patterns."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, checks
from rdbounds.data.matrix_file import MAX_SIZE, completed
from rdbounds.data.names import Labelled, in_another_order, labels, order_by_name

PATTERNS = ("chain", "equal")
_NAME = "correlation"
#: A matrix computed in single precision misses symmetry and its diagonal by about this much.
_ROUNDING = 5e-7


def checked_correlation(given: Any, d: int, names: Sequence[str] | None = None) -> Array | None:
    """A private, read-only copy of the matrix, or None if it makes the features independent."""
    if given is None:
        return None
    _check_size(d)
    shape = f"must be a {d} × {d} matrix, with a row and a column for each feature"
    if isinstance(given, str) or not isinstance(given, Sized) or getattr(given, "ndim", 2) == 0:
        raise InputError(_NAME, f"{shape}; got {given!r}")
    if len(given) != d:
        raise InputError(_NAME, f"{shape}; got {len(given):,} row{'s' * (len(given) != 1)}")
    framed = hasattr(given, "columns")
    rows: Any = np.asarray(given) if framed or isinstance(given, np.ndarray) else given
    if hasattr(given, "isna"):
        rows = np.where(given.isna() | (given == ""), np.nan, rows)
    matrix = np.array([_row(i, row, d, shape) for i, row in enumerate(rows)])
    if framed:
        whole = completed(
            matrix, labels(given), labels(given, "columns"), lambda i, j: f"is {matrix[i, j]}"
        )
        order = order_by_name(names or (), _NAME, "column", whole.columns, whole.index)
        if (
            order is None
            and isinstance(given, Labelled)
            and in_another_order(names or (), given.heading)
        ):
            raise InputError(
                _NAME,
                "lists the features in another order, but not as a header with one cell a column",
            )
        matrix = np.asarray(whole)[np.ix_(order or range(d), order or range(d))]

    def entry(i: int, j: int) -> str:
        return f"row {i + 1}, column {j + 1} is {matrix[i, j]:.10g}"

    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(_NAME, f"must be finite; {entry(i, j)}")
    for i in np.flatnonzero(np.abs(np.diag(matrix) - 1) > _ROUNDING)[:1]:
        raise InputError(_NAME, f"must have 1 all along its diagonal; {entry(i, i)}")
    for i, j in np.argwhere(np.abs(matrix) > 1 + _ROUNDING)[:1]:
        raise InputError(_NAME, f"must lie between -1 and 1 to be positive definite; {entry(i, j)}")
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > _ROUNDING)[:1]:
        raise InputError(_NAME, f"must be symmetric; {entry(i, j)}, but {entry(j, i)}")
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1.0)
    if np.count_nonzero(matrix) == d:
        return None
    eigenvalues = np.linalg.eigvalsh(matrix)
    if eigenvalues[0] <= 1e-14 * eigenvalues[-1]:
        rounding = ", which is 0 up to rounding" * bool(0 < abs(eigenvalues[0]) < 1e-10)
        raise InputError(
            _NAME,
            f"must be positive definite; its smallest eigenvalue is {eigenvalues[0]:.4g}{rounding}",
        )
    matrix.flags.writeable = False
    return matrix


def _check_size(d: int) -> None:
    if d > MAX_SIZE:
        raise InputError(_NAME, f"may join at most {MAX_SIZE:,} features; the model has {d:,}")


def _row(i: int, row: Any, d: int, shape: str) -> Array:
    if isinstance(row, str) or not isinstance(row, Sized):
        raise InputError(_NAME, f"{shape}; row {i + 1} is {row}")
    if len(row) != d:
        raise InputError(_NAME, f"{shape}; row {i + 1} has length {len(row):,}")
    try:
        if np.iscomplexobj(np.asarray(row)):
            raise TypeError("they are complex")
        return np.array(row, dtype=float).reshape(d)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(_NAME, f"must hold real numbers; in row {i + 1}, {error}") from None


def patterned(kind: str, rho: float, d: int) -> Array:
    """ρ^|i − j| for a `chain`, or ρ between every pair for `equal`."""
    _check_size(d)
    rho = checks.number(_NAME, rho, -1, 1)
    apart = np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return rho ** (apart if kind == "chain" else np.minimum(apart, 1))
