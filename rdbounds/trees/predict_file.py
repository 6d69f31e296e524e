"""A saved tree's predictions for the rows of a CSV file."""

import os
from typing import Any

from rdbounds._core import Array, PathLike, require
from rdbounds.data.cells import Style
from rdbounds.data.csv_file import CsvFile
from rdbounds.data.names import fold, positions
from rdbounds.trees.rows import coordinates, match_columns
from rdbounds.trees.tree import Tree


def predict_file(tree_path: PathLike, data_path: PathLike, **spelling: Any) -> tuple[Array, list[str]]:
    """One prediction for each data row, and notes on how the rows were read."""
    require("pandas", "lab")
    tree = Tree.load(tree_path)
    values, style = tree.leaf_values(os.fspath(tree_path)), Style(**spelling)
    usual = next((reading.decimal for reading in tree.readings.values() if reading.decimal), None)
    file = CsvFile(data_path, style, usual)
    labelled = {tree.name(j): reading.labels for j, reading in tree.readings.items() if reading.kind == "levels"}
    place = match_columns(tree, file.names, file.source) if tree.readings else None
    wanted = range(len(file.names)) if place is None else set(place.values())
    verbatim = [file.names[k] for k in positions(file.names, labelled).values()]
    cells = file.written_rows(wanted, verbatim, {fold(label) for labels in labelled.values() for label in labels})
    return values[tree.route(coordinates(tree, cells, style))], style.notes
