"""How far a measured error can be trusted."""

import math

from rdbounds._core import Array

#: A squared error this small, as a share of Var y, is rounding, and counts as 0.
EXACT = 1e-12


def standard_error(values: Array) -> float:
    """The standard error of the mean of these independent values."""
    return float(values.std(ddof=1) / math.sqrt(len(values)))
