"""Coefficient vectors with a named pattern of decay. Any other array of numbers serves as well."""

import numpy as np

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError

__all__ = ["geometric", "power", "sparse"]


def sparse(d: int, s: int, *, norm: float | None = None) -> Array:
    """s ones followed by d − s zeros. `norm` rescales to that Euclidean norm."""
    d = _dimension(d)
    s = checks.whole("s", s, 0, d)
    return _rescaled((np.arange(d) < s).astype(float), norm)


def power(d: int, rate: float, *, norm: float | None = None) -> Array:
    """β_j = j^(−rate) for j = 1…d. `norm` rescales to that Euclidean norm."""
    return _rescaled(np.arange(1.0, _dimension(d) + 1) ** -checks.number("rate", rate, 0), norm)


def geometric(d: int, ratio: float, *, norm: float | None = None) -> Array:
    """β_j = ratio^(j−1) for j = 1…d. `norm` rescales to that Euclidean norm."""
    return _rescaled(checks.number("ratio", ratio, -1, 1) ** np.arange(_dimension(d)), norm)


def _dimension(d: int) -> int:
    return checks.whole("d", d, 1, checks.MAX_FEATURES)


def _rescaled(beta: Array, norm: float | None) -> Array:
    if norm is None:
        return beta
    norm = checks.number("norm", norm, 0, checks.MAX_MAGNITUDE)
    if not beta.any():
        raise InputError("norm", f"cannot be set for a profile that is all zero; got {norm}")
    return beta * (norm / np.linalg.norm(beta))
