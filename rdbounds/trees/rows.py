"""From the rows that users bring to the values that a tree's splits compare."""

from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, require
from rdbounds.data.cells import Style
from rdbounds.data.interpret import reread
from rdbounds.data.names import match_names
from rdbounds.trees.splits import Splits


def match_columns(tree: Splits, names: list[str], source: str) -> dict[int, int] | None:
    """The position in `names` of each feature that the tree splits on, or None if features go by position."""
    return match_names(tree.names, tree.n_features, tree.features, names, source, strict=bool(tree.readings))


def coordinates(tree: Splits, X: Any, style: Style) -> Array:
    """A column for each of `tree.features`."""
    named = hasattr(X, "columns")
    place = match_columns(tree, [str(name) for name in X.columns], style.source) if named else None
    if not hasattr(X, "iloc"):
        X = np.asarray(X, dtype=object if tree.codings or tree.readings else None)
    if X.ndim != 2 or (place is None and X.shape[1] != tree.n_features):
        raise InputError(style.source, f"must have one column per feature ({tree.n_features}); got shape {X.shape}")
    values = np.empty((len(X), len(tree.features)))
    for k, j in enumerate(tree.features):
        column = getattr(X, "iloc", X)[:, j if place is None else place[j]]
        if j in tree.readings:
            series = require("pandas", "lab").Series(column, name=tree.name(j))
            values[:, k] = reread(series, tree.readings[j], style, coded=not named)
        else:
            values[:, k] = _strictly(tree, j, np.asarray(column))
    return values


def _strictly(tree: Splits, j: int, column: Array) -> Array:
    """A column without gaps or unknown levels."""
    if j in tree.codings:
        labels, ranks = tree.codings[j]
        rank: dict[Any, int] = dict(enumerate(ranks)) if isinstance(labels[0], str) else {}
        rank.update(zip(labels, ranks, strict=True))
        try:
            return np.array([rank[value] for value in column.tolist()], dtype=float)
        except KeyError as error:
            raise InputError("X", f"holds {error.args[0]!r}, which is not a level of {tree.name(j)}") from None
    try:
        x = column.astype(np.float32 if tree.single_precision else float).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError("X", f"must hold numbers for {tree.name(j)}; {error}") from None
    if np.isnan(x).any():
        raise InputError("X", f"must not hold NaN; row {np.argmax(np.isnan(x))} does for {tree.name(j)}")
    if j in tree.spans:
        low, high = tree.spans[j]
        return np.clip((x - low) / (high - low), 0, 1)
    return x
