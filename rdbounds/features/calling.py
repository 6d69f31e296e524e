"""Calling a user's component, and saying what is wrong with it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rdbounds._core import MAX_MAGNITUDE, Array, InputError


def _floats(phi: Callable[..., Any], name: str, *columns: Array) -> Array:
    """A component may give one number for all. From a term in several features, that is a slip such as np.max."""
    x = columns[0]
    try:
        with np.errstate(all="ignore"):
            raw = np.asarray(phi(*(column.flatten() for column in columns)))
            if np.iscomplexobj(raw):
                raise TypeError("it gave complex values")
            return np.broadcast_to(raw.astype(float), raw.shape if columns[1:] else x.size).reshape(
                x.shape
            )
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(
            name, f"must map an array of values to as many numbers; {error}"
        ) from error


def call(phi: Callable[..., Any], x: Array | tuple[Array, ...], name: str) -> Array:
    """φ(x) as finite floats, or an error that names the term. A tuple holds several arguments of one shape."""
    columns = x if isinstance(x, tuple) else (x,)
    values = _floats(phi, name, *columns)
    bad = ~(np.abs(values) <= MAX_MAGNITUDE)
    if bad.any():
        small = f"must stay below {MAX_MAGNITUDE:g} for its variance to converge"
        rule = "must be finite" if np.isnan(values[bad][0]) else small
        where = ", ".join(str(column[bad][0]) for column in columns)
        raise InputError(name, f"{rule}; it gives {values[bad][0]} at x = {where}")
    return values


def probe(phi: Callable[[Array], Any], x: Array, name: str) -> Array:
    """φ(x), with NaN where it fails. For points that may be too far out to matter."""
    try:
        values = _floats(phi, name, x)
    except InputError:
        # A function such as math.exp raises an error where numpy's would overflow.
        if x.ndim > 1 or len(x) < 2:
            return np.full(x.shape, np.nan)
        return np.concatenate([probe(phi, half, name) for half in np.array_split(x, 2)])
    return np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)


def not_convergent(name: str) -> InputError:
    return InputError(
        name, "must have a finite variance; its variance does not converge under its marginal"
    )
