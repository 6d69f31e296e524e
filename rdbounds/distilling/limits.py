"""The limits that a user puts on a tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rdbounds._core import InputError, checks
from rdbounds.data.names import find_column
from rdbounds.distilling.columns import Dataset
from rdbounds.learners.cart import MIN_LEAF

LEAVES = 32
MAX_LEAVES = 1024


@dataclass(frozen=True)
class Limits:
    """What the returned tree must keep to, and how much work the search for it may take."""

    #: The most leaves. With None, cross-validation chooses how many.
    leaves: int | None = LEAVES
    #: The least number of the table's rows in a leaf.
    min_leaf: int = MIN_LEAF
    #: The most splits on the way to a leaf.
    depth: int | None = None
    #: By position among the features, 1 if the prediction may only rise, and -1 if only fall.
    directions: Mapping[int, int] = field(default_factory=dict)
    #: The work of the search at a limited depth, as a multiple of the usual.
    effort: float = 1.0

    @property
    def leaves_within_depth(self) -> int:
        """The most leaves that the depth allows, and never more than `MAX_LEAVES`."""
        if self.depth is None:
            return MAX_LEAVES
        return 2 ** min(self.depth, MAX_LEAVES.bit_length() - 1)

    def with_leaves(self, argument: str, leaves: Any) -> "Limits":
        """These limits with the user's `leaves`, a number or "auto". Errors call it `argument`."""
        if not isinstance(leaves, str):
            most = checks.whole(argument, leaves, 1, MAX_LEAVES)
            return replace(self, leaves=min(most, self.leaves_within_depth))
        if leaves != "auto":
            raise InputError(argument, f"must be a whole number or 'auto'; got {leaves!r}")
        return replace(self, leaves=None)

    def with_directions(self, monotonic_cst: Any, data: Dataset, names: Sequence[str]) -> "Limits":
        """These limits with the user's directions, given by name or as one for each of `names`."""
        position = {column.name: j for j, column in enumerate(data.columns)}
        directions: dict[int, int] = {}
        for name, direction in _by_name(monotonic_cst, names):
            # A column that was dropped cannot move the prediction at all.
            if direction == 0 or name not in position:
                continue
            if not data.columns[position[name]].ordered:
                raise InputError(
                    "monotonic_cst",
                    f"must name columns whose values have an order; {name!r} holds text levels",
                )
            if directions.setdefault(position[name], direction) != direction:
                raise InputError("monotonic_cst", f"must give {name!r} only one direction")
        return replace(self, directions=directions)


def _by_name(monotonic_cst: Any, names: Sequence[str]) -> list[tuple[str, int]]:
    """The user's directions, each with the table's own spelling of its column's name."""
    if monotonic_cst is None:
        return []
    if isinstance(monotonic_cst, Mapping):
        given = [find_column(names, str(name), "monotonic_cst") for name in monotonic_cst]
        directions = list(monotonic_cst.values())
    elif np.ndim(monotonic_cst) == 1 and len(monotonic_cst) == len(names):
        given = list(names)
        directions = list(monotonic_cst)
    else:
        raise InputError(
            "monotonic_cst",
            f"must be a dict from columns to 1 or -1, or a list with one entry for each of the "
            f"{len(names)} features; got {monotonic_cst!r:.60}",
        )
    for name, direction in zip(given, directions, strict=True):
        if np.ndim(direction) or direction not in (-1, 0, 1):
            raise InputError("monotonic_cst", f"must be 1, -1 or 0; got {direction!r} for {name!r}")
    return list(zip(given, map(int, directions), strict=True))
