"""Safe rounding: a floor is moved down, and a ceiling up, by more than its arithmetic can err.

Each margin is relative to the size of the terms that went into the value, not to what is left
after they cancel.
"""

from typing import Any

import numpy as np

#: One operation, for a count of operations that is kept.
STEP = 1e-15
#: A handful of operations, such as a cell's mean.
FEW_STEPS = 1e-14
#: A product of probabilities, or one row of a matrix product.
PRODUCT = 1e-13
#: A sum over features, cells or depths.
SUM = 1e-12
#: A path or a recursion whose steps are themselves sums.
RECURSION = 1e-11
#: Moments and slopes that were pooled from quadrature.
QUADRATURE = 1e-9
#: Probabilities from a fast Fourier transform. This one is absolute.
TRANSFORM = 1e-8
#: Below this a float has too few digits for its rounding to be controlled.
UNDERFLOW = 1e-290


def down(value: Any, size: Any = None, margin: float = SUM) -> Any:
    """The value less a margin, which is relative to `size` or else to the value itself."""
    return value - margin * np.abs(value if size is None else size)


def up(value: Any, size: Any = None, margin: float = SUM) -> Any:
    """The value plus a margin, which is relative to `size` or else to the value itself."""
    return value + margin * np.abs(value if size is None else size)


def flushed(floor: float) -> float:
    """The floor as it is reported: 0 for anything negative, near underflow or not finite."""
    return float(floor) if UNDERFLOW < floor < np.inf else 0.0
