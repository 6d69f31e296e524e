"""How far a measured error can be trusted."""

import math

from rdbounds._core.checks import Array


def standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values)))
