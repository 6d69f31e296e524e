"""The correlation matrix of a Gaussian copula: its checks, and its named patterns."""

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
    matrix = _as_matrix(given, d)
    if hasattr(given, "columns"):
        matrix = _matched_by_name(matrix, given, names or ())
    _check_entries(matrix)
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1.0)
    if np.count_nonzero(matrix) == d:
        return None
    _check_positive_definite(matrix)
    matrix.flags.writeable = False
    return matrix


def _as_matrix(given: Any, d: int) -> Array:
    """A d × d array of floats, with NaN for a DataFrame's empty cells."""
    rule = f"must be a {d} × {d} matrix, with a row and a column for each feature"
    if isinstance(given, str) or not isinstance(given, Sized) or getattr(given, "ndim", 2) == 0:
        raise InputError(_NAME, f"{rule}; got {given!r}")
    if len(given) != d:
        noun = "row" if len(given) == 1 else "rows"
        raise InputError(_NAME, f"{rule}; got {len(given):,} {noun}")
    rows: Any = given
    if hasattr(given, "columns") or isinstance(given, np.ndarray):
        rows = np.asarray(given)
    if hasattr(given, "isna"):
        rows = np.where(given.isna() | (given == ""), np.nan, rows)
    return np.array([_row(i, row, d, rule) for i, row in enumerate(rows)])


def _matched_by_name(matrix: Array, frame: Any, names: Sequence[str]) -> Array:
    """A labelled matrix with any missing triangle filled in, and in the order of the `names`."""
    whole = completed(
        matrix, labels(frame), labels(frame, "columns"), lambda i, j: f"is {matrix[i, j]}"
    )
    order = order_by_name(names, _NAME, "column", whole.columns, whole.index)
    if order is not None:
        return np.asarray(whole)[np.ix_(order, order)]
    if isinstance(frame, Labelled) and in_another_order(names, frame.heading):
        raise InputError(
            _NAME, "lists the features in another order, but not as a header with one cell a column"
        )
    return np.asarray(whole)


def _check_entries(matrix: Array) -> None:
    """Check that the entries could be correlations, and name the first that could not."""

    def entry(i: int, j: int) -> str:
        return f"row {i + 1}, column {j + 1} is {matrix[i, j]:.10g}"

    def require(rule: str, broken: Array) -> None:
        """Refuse the matrix, naming the first entry that breaks this rule, if any does."""
        if broken.any():
            raise InputError(_NAME, f"{rule}; {entry(*np.argwhere(broken)[0])}")

    require("must be finite", ~np.isfinite(matrix))
    require("must have 1 all along its diagonal", np.diag(np.abs(np.diag(matrix) - 1) > _ROUNDING))
    require("must lie between -1 and 1 to be positive definite", np.abs(matrix) > 1 + _ROUNDING)
    asymmetric = np.argwhere(np.abs(matrix - matrix.T) > _ROUNDING)
    if len(asymmetric):
        i, j = asymmetric[0]
        raise InputError(_NAME, f"must be symmetric; {entry(i, j)}, but {entry(j, i)}")


def _check_positive_definite(matrix: Array) -> None:
    """Refuse a matrix whose smallest eigenvalue is negative, or is 0 up to rounding."""
    eigenvalues = np.linalg.eigvalsh(matrix)
    smallest = eigenvalues[0]
    if smallest <= 1e-14 * eigenvalues[-1]:
        complaint = f"must be positive definite; its smallest eigenvalue is {smallest:.4g}"
        if 0 < abs(smallest) < 1e-10:
            complaint += ", which is 0 up to rounding"
        raise InputError(_NAME, complaint)


def _check_size(d: int) -> None:
    if d > MAX_SIZE:
        raise InputError(_NAME, f"may join at most {MAX_SIZE:,} features; the model has {d:,}")


def _row(i: int, row: Any, d: int, rule: str) -> Array:
    """Row i as d floats. `rule` says, for an error, what shape the matrix must have."""
    if isinstance(row, str) or not isinstance(row, Sized):
        raise InputError(_NAME, f"{rule}; row {i + 1} is {row}")
    if len(row) != d:
        raise InputError(_NAME, f"{rule}; row {i + 1} has length {len(row):,}")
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
