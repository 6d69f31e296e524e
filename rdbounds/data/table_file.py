"""Opening a table's file. The end of its name says what kind it is."""

import os
from typing import Any

from rdbounds._core import PathLike
from rdbounds.data.cells import Style
from rdbounds.data.csv_file import STANDARD_INPUT, read_csv
from rdbounds.data.grid import Fitted, Grid
from rdbounds.data.parquet_file import read_parquet
from rdbounds.data.workbook import read_workbook


def read_file(path: PathLike, style: Style, fitted: Fitted | None = None) -> Grid | Any:
    """A grid of texts for a CSV file or a sheet, and a pandas frame for a Parquet file.

    What is found out goes into `style`. Rows to predict come with what their tree was `fitted` on.
    """
    style.source = "standard input" if path == STANDARD_INPUT else os.fspath(path)
    name = os.fspath(path).lower()
    if name.endswith(".parquet"):
        style.refuse_options("a Parquet file", "sep", "header_row", "encoding", "sheet")
        return read_parquet(path, style.source)
    if name.endswith((".xlsx", ".xlsm")):
        style.refuse_options("an xlsx file", "sep", "encoding")
        return read_workbook(path, style, fitted)
    style.refuse_options("a CSV file", "sheet")
    return read_csv(path, style, fitted)
