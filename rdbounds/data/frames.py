"""Data frames of any library that narwhals knows, such as polars and pyarrow, as pandas frames."""

from typing import Any

import numpy as np

from rdbounds._core import require


def is_frame(data: Any) -> bool:
    """Whether this is a data frame that is held in memory. A lazy query is not."""
    # Arrays and lists are told apart first, as they must work without the 'lab' extra.
    if isinstance(data, np.ndarray) or not hasattr(type(data), "columns"):
        return False
    if isinstance(data, require("pandas", "lab").DataFrame):
        return True
    return bool(require("narwhals.dependencies", "lab").is_into_dataframe(data))


def as_pandas(data: Any) -> Any:
    """A frame as a pandas DataFrame, with the same names, dates, categories and gaps.

    A pandas frame is returned as it is. An enum becomes an ordered category.
    """
    pd = require("pandas", "lab")
    if isinstance(data, pd.DataFrame):
        return data
    frame = require("narwhals", "lab").from_native(data, eager_only=True)
    if not frame.implementation.is_polars():
        return frame.to_pandas()
    # The conversion that polars offers needs pyarrow, which its users need not have.
    return pd.DataFrame({column.name: _pandas_column(column) for column in frame.iter_columns()})


def _pandas_column(column: Any) -> Any:
    """A narwhals series as a pandas series."""
    import narwhals as nw
    import pandas as pd

    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), list(dtype.categories), ordered=True))
    if dtype == nw.Categorical:
        return pd.Series(column.to_list(), dtype="category")
    if dtype == nw.Boolean:
        return pd.Series(column.to_list(), dtype="boolean" if column.null_count() else bool)
    if dtype == nw.Datetime and dtype.time_zone:
        return pd.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype.is_float() or dtype.is_integer() or dtype in (nw.Date, nw.Datetime, nw.Duration):
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)
