"""Reading the rows that a tree is asked about, from an array, a data frame or a file.

See "Rows to predict" in docs/reference/tables.md. A tree from `fit` has a *reading* for each
column, which says how its cells become numbers. Other trees take numbers, or levels that their
*codings* list. A `Style` holds the options for reading a table, and collects the notes on it.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, PathLike, require
from rdbounds.data.cells import Style
from rdbounds.data.frames import as_pandas, is_frame
from rdbounds.data.grid import Fitted, Grid
from rdbounds.data.interpret import reread
from rdbounds.data.names import fold, match_names, positions
from rdbounds.data.reading import Reading
from rdbounds.data.table_file import read_file
from rdbounds.trees.splits import Splits


def match_columns(tree: Splits, names: list[str], source: str) -> dict[int, int] | None:
    """Where in `names` each feature that the tree splits on is, or None if they go by position."""
    return match_names(
        tree.names, tree.n_features, tree.features, names, source, strict=bool(tree.readings)
    )


def file_cells(
    tree: Splits,
    path: PathLike,
    style: Style,
    also: Collection[str] = (),
    target: Reading | None = None,
) -> Any:
    """The rows of a file as a pandas frame, ready for `coordinates`.

    Of a CSV file or a sheet, only the columns that the tree needs are filled in. `also` names the
    further columns that scoring needs, which are kept as text. `target` is the reading of the
    fitted target, if that is among them.
    """
    require("pandas", "lab")
    readings = [*tree.readings.values(), target or Reading()]
    file = read_file(path, style, _fitted(readings, is_scored=bool(also)))
    if not isinstance(file, Grid):
        return file.rename(columns=str)
    column_of = match_columns(tree, file.names, file.source) if tree.readings else None
    if column_of is None:
        wanted = set(range(len(file.names)))
    else:
        wanted = {*column_of.values(), *positions(file.names, also).values()}

    levelled = [j for j, reading in tree.readings.items() if reading.kind == "levels"]
    text_columns = positions(file.names, [*map(tree.name, levelled), *also]).values()
    return file.written_rows(wanted, [file.names[k] for k in text_columns])


def _fitted(readings: Collection[Reading], *, is_scored: bool) -> Fitted:
    """What the readings of a tree's columns say about the table that it was fitted on."""
    marks = (reading.decimal for reading in readings if reading.decimal)
    levelled = [reading for reading in readings if reading.kind == "levels"]
    return Fitted(
        decimal=next(marks, None),
        levels={fold(label) for reading in levelled for label in reading.labels},
        has_percentages=any("%" in reading.unit for reading in readings),
        is_scored=is_scored,
    )


def coordinates(tree: Splits, X: Any, style: Style) -> Array:
    """The values that the splits compare, in a column for each of `tree.features`.

    The notes on reading them are added to the style.
    """
    has_names = is_frame(X)
    if has_names:
        X = as_pandas(X)
        column_of = match_columns(tree, [str(name) for name in X.columns], style.source)
    else:
        X = _as_array(tree, X, style.source)
        column_of = None
    if X.ndim != 2 or (column_of is None and X.shape[1] != tree.n_features):
        raise InputError(
            style.source,
            f"must have one column per feature ({tree.n_features}); got shape {X.shape}",
        )

    values = np.empty((len(X), len(tree.features)))
    for k, j in enumerate(tree.features):
        position = j if column_of is None else column_of[j]
        column = X.iloc[:, position] if has_names else X[:, position]
        if j in tree.readings:
            series = require("pandas", "lab").Series(column, name=tree.name(j))
            values[:, k] = reread(series, tree.readings[j], style, coded=not has_names)
        elif j in tree.codings:
            values[:, k] = _ranks(tree, j, np.asarray(column))
        else:
            values[:, k] = _numbers(tree, j, np.asarray(column))
    return values


def _as_array(tree: Splits, X: Any, source: str) -> Array:
    """Rows that are no frame as an array. A path, a dict or a lazy query is refused."""
    array = np.asarray(X, dtype=object if tree.codings or tree.readings else None)
    if array.ndim == 0:
        complaint = f"must be a data frame in memory, or an array of rows; got {type(X).__name__}"
        raise InputError(source, complaint)
    return array


def _ranks(tree: Splits, j: int, column: Array) -> Array:
    """The ranks of feature j's levels, in a tree that has no rule for gaps or new levels."""
    labels, ranks = tree.codings[j]
    rank_of: dict[Any, int] = {}
    if isinstance(labels[0], str):
        # A level that is text may also be given by its position.
        rank_of.update(enumerate(ranks))
    rank_of.update(zip(labels, ranks, strict=True))
    try:
        return np.array([rank_of[cell] for cell in column.tolist()], dtype=float)
    except KeyError as error:
        complaint = f"holds {error.args[0]!r}, which is not a level of {tree.name(j)}"
        raise InputError("X", complaint) from None


def _numbers(tree: Splits, j: int, column: Array) -> Array:
    """Feature j's numbers, in a tree that has no rule for gaps.

    If the tree cuts the feature at fractions of a range, its *span*, the numbers become fractions
    of that range too.
    """
    try:
        values = column.astype(np.float32 if tree.single_precision else float).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError("X", f"must hold numbers for {tree.name(j)}; {error}") from None
    is_gap = np.isnan(values)
    if is_gap.any():
        raise InputError("X", f"must not hold NaN; row {np.argmax(is_gap)} does for {tree.name(j)}")
    if j in tree.spans:
        low, high = tree.spans[j]
        return np.clip((values - low) / (high - low), 0, 1)
    return values
