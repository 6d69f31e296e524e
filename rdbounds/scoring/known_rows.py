"""Reading new rows whose target is known, and finding the leaf of each."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.data.cells import Style
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.names import find_column, fold
from rdbounds.data.notes import Note, NoteKind, rows
from rdbounds.data.reading import Reading
from rdbounds.data.table import FILE_OPTIONS, read_table
from rdbounds.data.two_labels import reread_target
from rdbounds.distilling.columns import role_values
from rdbounds.trees import Tree
from rdbounds.trees.new_rows import coordinates, file_cells

#: The square of an error must stay within the range of a float.
_LARGEST_TARGET = 1e100


class KnownRows(NamedTuple):
    """The new rows that have a target and a weight above 0."""

    #: The table's own name for the column of the "target", and of any "weight" and "group".
    columns: dict[str, str]
    y: Array
    leaf: Array
    weights: Array
    #: The subject of each row, or None if the rows are independent.
    subjects: Array | None


def read_known_rows(tree: Tree, data: Any, asked: Mapping[str, str], style: Style) -> KnownRows:
    """Read a path or a frame, in which `asked` names the column of each role.

    The notes on reading it are added to the style.
    """
    cells = _cells(tree, data, list(asked.values()), style)
    columns = _find_columns(cells, asked, style)
    target = columns["target"]
    y = reread_target(cells[target], tree.target[1] if tree.target else Reading(), style)
    if (np.abs(y) > _LARGEST_TARGET).any():
        raise InputError(f"column {target!r}", f"must stay below {_LARGEST_TARGET:g}")
    has_target = ~np.isnan(y)
    if not has_target.any():
        raise InputError(style.source, f"has no row with a value of {target!r}")
    cells = _kept(cells, has_target, target, f"no value of {target!r}", style)
    y = y[has_target]

    weights = np.ones(len(y))
    if "weight" in columns:
        weights = _role(cells, "weight", columns["weight"], style)
        has_weight = weights > 0
        cells = _kept(cells, has_weight, columns["weight"], "a weight of 0", style)
        y = y[has_weight]
        weights = weights[has_weight] / weights.max()
    subjects = _role(cells, "group", columns["group"], style) if "group" in columns else None

    # Without these columns, a tree that has no names can take the others by position.
    features = {fold(tree.name(j)) for j in tree.features}
    cells = cells.drop(columns=[name for name in columns.values() if fold(name) not in features])
    return KnownRows(columns, y, tree.route(coordinates(tree, cells, style)), weights, subjects)


def _cells(tree: Tree, data: Any, also: list[str], style: Style) -> Any:
    """The table as a pandas frame whose columns have texts as their names."""
    if isinstance(data, str | os.PathLike):
        return file_cells(tree, data, style, also, tree.target[1] if tree.target else None)
    if not is_frame(data):
        got = type(data).__name__
        raise InputError("data", f"must be a data frame or the path of a table; got {got}")
    style.refuse_options("a DataFrame", *FILE_OPTIONS)
    frame = as_pandas(data)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def _find_columns(cells: Any, asked: Mapping[str, str], style: Style) -> dict[str, str]:
    """The table's own name for the column of each role."""
    columns: dict[str, str] = {}
    for role, given in asked.items():
        try:
            name = find_column(cells.columns, given, role)
        except InputError as error:
            if role != "target":
                raise
            hint = error.complaint.partition(f"{given!r}; ")[2]
            complaint = f"must hold the target {given!r}, or --target must name it; {hint}"
            raise InputError(style.source, complaint) from None
        if name in columns.values():
            raise InputError(role, f"must name a column that has no other role; got {name!r}")
        columns[role] = name
    return columns


def _kept(cells: Any, is_kept: Array, column: str, lack: str, style: Style) -> Any:
    """The marked rows. A note names the others, and says what they `lack`."""
    if is_kept.all():
        return cells
    text = f"Left out {rows(cells.index[~is_kept])} with {lack}."
    style.notes.append(Note(NoteKind.DROPPED_ROWS, column, text))
    return cells[is_kept]


def _role(cells: Any, role: str, name: str, style: Style) -> Array:
    """The weights or the subjects as numbers, read and checked as `fit` does."""
    table = read_table(
        cells[[name]],
        categorical=[name] if role == "group" else [],
        decimal=style.decimal,
        missing=style.missing,
    )
    return role_values(role, table.frame[name], table.readings[name].kind)
