"""Predicting the rows of a table's file with a saved tree."""

import os
from typing import Any

from rdbounds._core import Array, PathLike
from rdbounds.data.cells import Style
from rdbounds.trees.new_rows import coordinates, file_cells
from rdbounds.trees.tree import Tree


def predict_file(
    tree_path: PathLike, data_path: PathLike, **spelling: Any
) -> tuple[Array, list[str]]:
    """One prediction for each data row, and the notes on how the rows were read.

    `spelling` holds the options for reading the table, such as its decimal mark.
    """
    tree = Tree.load(tree_path)
    leaf_values = tree.leaf_values(os.fspath(tree_path))
    style = Style(**spelling)
    cells = file_cells(tree, data_path, style)
    leaves = tree.route(coordinates(tree, cells, style))
    return leaf_values[leaves], [str(note) for note in style.notes]
