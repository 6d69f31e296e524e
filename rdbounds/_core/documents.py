"""Checks on the tables of a stored file, whether it is JSON or TOML."""

import difflib
from collections.abc import Sequence
from typing import Any

from rdbounds._core.errors import InputError

_KINDS = {str: "text", list: "a list in square brackets", bool: "true or false", dict: "a table of keys and values"}


def typed(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InputError(name, f"must be {_KINDS[kind]}; got {value!r:.60}")
    return value


def keys(name: str, table: Any, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, Any]:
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
