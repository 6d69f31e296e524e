"""Coefficient vectors with a named pattern of decay. Any other array of numbers serves as well.

Examples
--------
>>> import rdbounds as rd
>>> rd.BooleanModel(rd.profiles.sparse(100, 4)).variance
1.0
"""

import numpy as np

from rdbounds._core import Array, InputError, checks

__all__ = ["geometric", "power", "sparse"]


def sparse(d: int, s: int, *, norm: float | None = None) -> Array:
    """s ones followed by d − s zeros.

    Parameters
    ----------
    d : int
        The number of coefficients.
    s : int
        How many are not zero.
    norm : float, optional
        Rescale them to this Euclidean norm.

    Returns
    -------
    numpy.ndarray
        The d coefficients.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.profiles.sparse(4, 2).round(6).tolist()
    [1.0, 1.0, 0.0, 0.0]
    """
    d = _dimension(d)
    s = checks.whole("s", s, 0, d)
    return _rescaled((np.arange(d) < s).astype(float), norm)


def power(d: int, rate: float, *, norm: float | None = None) -> Array:
    """β_j = j^(−rate) for j = 1…d.

    Parameters
    ----------
    d : int
        The number of coefficients.
    rate : float
        How fast they decay; at least 0.
    norm : float, optional
        Rescale them to this Euclidean norm.

    Returns
    -------
    numpy.ndarray
        The d coefficients.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.profiles.power(4, 2).round(6).tolist()
    [1.0, 0.25, 0.111111, 0.0625]
    """
    return _rescaled(np.arange(1.0, _dimension(d) + 1) ** -checks.number("rate", rate, 0), norm)


def geometric(d: int, ratio: float, *, norm: float | None = None) -> Array:
    """β_j = ratio^(j−1) for j = 1…d.

    Parameters
    ----------
    d : int
        The number of coefficients.
    ratio : float
        Each coefficient over the one before it; from −1 to 1.
    norm : float, optional
        Rescale them to this Euclidean norm.

    Returns
    -------
    numpy.ndarray
        The d coefficients.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.profiles.geometric(2, 0.75, norm=10).round(6).tolist()
    [8.0, 6.0]
    """
    return _rescaled(checks.number("ratio", ratio, -1, 1) ** np.arange(_dimension(d)), norm)


def _dimension(d: int) -> int:
    return checks.whole("d", d, 1, checks.MAX_FEATURES)


def _rescaled(beta: Array, norm: float | None) -> Array:
    """The coefficients, scaled to this Euclidean norm if one is given."""
    if norm is None:
        return beta
    norm = checks.number("norm", norm, 0, checks.MAX_MAGNITUDE)
    if not beta.any():
        raise InputError("norm", f"cannot be set for a profile that is all zero; got {norm}")
    return beta * (norm / np.linalg.norm(beta))
