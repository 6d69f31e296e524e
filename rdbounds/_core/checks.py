"""Checks of users' arguments, and of the tables in a stored file.

Each returns the value in the form that the code needs, or raises an error that names the rule and
the value.
"""

import difflib
import math
import numbers
from collections.abc import Sequence, Sized
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rdbounds._core.errors import InputError

Array = NDArray[Any]

MAX_FEATURES = 10_000_000
MAX_SAMPLES = 10**18
# Squares of these, summed over MAX_FEATURES, stay well inside the range of a float.
MAX_MAGNITUDE = 1e120
MAX_VARIANCE = 1e250


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """A finite real number in [low, high], or in (low, high] with `above`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(name, f"must be a number; got {value!r}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise InputError(name, f"must be finite; got {result}")
    if above and result <= low:
        raise InputError(name, f"must be above {low:g}; got {value}")
    if result < low:
        raise InputError(name, f"must be at least {low:g}; got {value}")
    if result > high:
        raise InputError(name, f"must be at most {high:g}; got {value}")
    return result


def whole(name: str, value: Any, low: int = 1, high: int = MAX_SAMPLES) -> int:
    """A whole number in [low, high]; 1e6 counts as one."""
    number(name, value)
    if value != int(value):
        raise InputError(name, f"must be a whole number; got {value}")
    if int(value) < low:
        raise InputError(name, f"must be at least {low}; got {value}")
    if int(value) > high:
        raise InputError(name, f"must be at most {high:,}; got {value}")
    return int(value)


def sample_sizes(n: Any) -> list[int]:
    """One sample size or several, as a list."""
    values = np.atleast_1d(np.asarray(n, dtype=object))
    if values.ndim != 1 or values.size == 0:
        raise InputError(
            "n", f"must be one sample size or a flat, non-empty list of them; got {n!r}"
        )
    return [whole("n", value) for value in values]


def vector(
    name: str, values: ArrayLike, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> Array:
    """A private, read-only copy of a non-empty list of finite numbers in [low, high]."""
    if isinstance(values, Sized) and getattr(values, "ndim", 1) > 0 and len(values) > MAX_FEATURES:
        raise InputError(name, f"must have at most {MAX_FEATURES:,} entries; got {len(values):,}")
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        result = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(name, f"must be a list of real numbers; {error}") from None
    if result.ndim != 1:
        raise InputError(name, f"must be a flat list; got shape {result.shape}")
    if result.size == 0:
        raise InputError(name, "must not be empty")
    if not (result.min() >= low and result.max() <= high):
        _refuse_entry(name, result, low, high)
    result.flags.writeable = False
    return result


def _refuse_entry(name: str, values: Array, low: float, high: float) -> NoReturn:
    """Name the first of the values that is not in [low, high]."""
    first = int(np.argmin((values >= low) & (values <= high)))
    rule = f"lie in [{low:g}, {high:g}]" if np.isfinite(values[first]) else "be finite"
    place = f" as entry {first + 1}" if values.size > 1 else ""
    raise InputError(name, f"must {rule}; got {values[first]}{place}")


def choice(name: str, value: Any, options: Sequence[str]) -> str:
    """One of the options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(name, f"must be one of {', '.join(options)}; got {value!r}")
    return value


def noise(sigma2: Any, default: float | None = None) -> float:
    """The noise variance: the caller's, else the model's own, else 1."""
    if sigma2 is None:
        return 1.0 if default is None else default
    # Adding zero turns -0.0 into 0.0.
    return number("sigma2", sigma2, 0, MAX_VARIANCE) + 0.0


_KINDS = {
    str: "text",
    list: "a list in square brackets",
    bool: "true or false",
    dict: "a table of keys and values",
}


def typed(name: str, value: Any, kind: type) -> Any:
    """A value from a stored file, if it is a text, list, boolean or table as `kind` says."""
    if not isinstance(value, kind):
        raise InputError(name, f"must be {_KINDS[kind]}; got {value!r:.60}")
    return value


def keys(
    name: str, table: Any, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Any]:
    """The table, if it has all the required keys and no unknown one."""
    known = (*required, *optional)
    for key in typed(name, table, dict):
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(name, f"has the unknown key {key!r}; {hint}")
    for key in required:
        if key not in table:
            raise InputError(name, f"needs the key {key!r}")
    return table
