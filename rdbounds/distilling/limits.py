"""The limits that a user puts on a tree."""

from dataclasses import dataclass
from typing import Any

from rdbounds._core import InputError, checks
from rdbounds.learners.cart import MIN_LEAF

LEAVES = 32
MAX_LEAVES = 1024


@dataclass(frozen=True)
class Limits:
    """What the returned tree must keep to."""

    #: The most leaves. With None, cross-validation chooses how many.
    leaves: int | None = LEAVES
    #: The least number of the table's rows in a leaf.
    min_leaf: int = MIN_LEAF


def checked_leaves(argument: str, leaves: Any) -> int | None:
    """The user's limit on leaves, where "auto" becomes None."""
    if not isinstance(leaves, str):
        return checks.whole(argument, leaves, 1, MAX_LEAVES)
    if leaves != "auto":
        raise InputError(argument, f"must be a whole number or 'auto'; got {leaves!r}")
    return None
