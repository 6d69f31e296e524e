"""Calling a user's component φ, and saying what is wrong with it. Errors call it by `name`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rdbounds._core import MAX_MAGNITUDE, Array, InputError


def _floats(phi: Callable[..., Any], name: str, *columns: Array) -> Array:
    """φ at the columns, as floats in the columns' shape."""
    x = columns[0]
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(phi(*(column.flatten() for column in columns)))
            if np.iscomplexobj(values):
                raise TypeError("it gave complex values")
            values = values.astype(float)
        # A constant component may give one number for all rows. From a term in several features,
        # one number is more likely a slip, such as np.max for np.maximum.
        if len(columns) == 1:
            values = np.broadcast_to(values, x.size)
        return values.reshape(x.shape)
    except (TypeError, ValueError, LookupError, ArithmeticError) as error:
        rule = "must map an array of values to as many numbers"
        raise InputError(name, f"{rule}; {error}") from error


def call(phi: Callable[..., Any], x: Array | tuple[Array, ...], name: str) -> Array:
    """φ(x) as finite floats, or else an error. A tuple holds several arguments of one shape."""
    columns = x if isinstance(x, tuple) else (x,)
    values = _floats(phi, name, *columns)
    bad = ~(np.abs(values) <= MAX_MAGNITUDE)
    if not bad.any():
        return values
    value = values[bad][0]
    if np.isnan(value):
        rule = "must be finite"
    else:
        rule = f"must stay below {MAX_MAGNITUDE:g} for its variance to converge"
    where = ", ".join(str(column[bad][0]) for column in columns)
    raise InputError(name, f"{rule}; it gives {value} at x = {where}")


def probe(phi: Callable[[Array], Any], x: Array, name: str) -> Array:
    """φ(x), with NaN where it fails. This is for points that may be too far out to matter."""
    try:
        values = _floats(phi, name, x)
    except InputError:
        # A function such as math.exp raises an error where numpy's would overflow, so the points
        # at which it fails are found by halving.
        if x.ndim > 1 or len(x) < 2:
            return np.full(x.shape, np.nan)
        return np.concatenate([probe(phi, half, name) for half in np.array_split(x, 2)])
    return np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)


def not_convergent(name: str) -> InputError:
    """The error for a component whose variance is infinite, or too slow to converge."""
    return InputError(name, "must have a finite variance; the integral for it does not converge")
