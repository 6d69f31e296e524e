"""One run's data, in the model's units and in standard ones.

scikit-learn's trees hold features in single precision, and have absolute tolerances.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.learners.cart import Cart

#: Standard responses are multiples of this. Their sums are then exact, so equally good splits tie in any units.
GRID = 2.0**-32
# scikit-learn's trees do not cut between values this close.
_LEAST_GAP = 2e-7
_LARGEST = 1e30
_PROBES, _MERGED_SHARE = 1000, 0.01
# Its impurities are mean(y²) − mean(y)², and count as 0 under 2e-16. Within these limits half the digits are left.
_LEAST_SPREAD, _LARGEST_OFFSET = 1e-4, 1e4


class Scale(NamedTuple):
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, y: Array) -> "Scale":
        centre = float(np.median(y))
        return cls(centre, float((y - centre).std()) or 1.0)

    def standard(self, y: Array) -> Array:
        return np.round((y - self.centre) / self.spread / GRID) * GRID

    def restored(self, values: Array) -> Array:
        return self.centre + self.spread * values

    def suits_trees(self, intercept: float) -> bool:
        return self.spread >= max(_LEAST_SPREAD, abs(self.centre + intercept) / _LARGEST_OFFSET)


def suits_trees(column: Array) -> bool:
    """Whether a tree can tell nearly all of a feature's values apart."""
    if np.abs(column).max() > _LARGEST:
        return False
    values = np.unique(column)
    gaps = np.diff(values[:: 1 + len(values) // _PROBES].astype(np.float32))
    return (gaps <= _LEAST_GAP).sum() <= _MERGED_SHARE * len(gaps)


def standard_features(X: Array, n: int) -> Array:
    """Each column about the median of its first n rows, over their typical distance from it, in single precision.

    Where that still merges values, as under a very skewed law, the column becomes its rank among those rows.
    """
    result = np.empty(X.shape, dtype=np.float32)
    for j, column in enumerate(X.T):
        shifted = column - np.median(column[:n])
        distances = np.abs(shifted[:n])
        scaled = shifted / np.median(distances[distances > 0]) if distances.any() else np.sign(shifted)
        if not suits_trees(scaled[:n]):
            values = np.unique(column[:n])
            scaled = np.interp(column, values, np.arange(len(values)))
        result[:, j] = np.clip(scaled, -_LARGEST, _LARGEST)
    return result


class Parts(NamedTuple):
    """Only the honest tree sees the second sample, for its leaf means. The test points have no responses."""

    first: Array
    second: Array
    test: Array


@dataclass(frozen=True)
class Draw:
    """`rows` holds two samples of n and then the test points. `responses` leaves out the model's intercept."""

    rows: Array
    responses: Array
    intercept: float
    unordered: frozenset[int]
    prune: bool
    seed: int

    @property
    def n(self) -> int:
        return len(self.responses) // 2

    def parts(self, values: Array) -> Parts:
        return Parts(values[: self.n], values[self.n : 2 * self.n], values[2 * self.n :])

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.responses)

    @cached_property
    def X(self) -> Parts:
        """The features in standard units."""
        return self.parts(standard_features(self.rows, self.n))

    @cached_property
    def y(self) -> Parts:
        """The responses in standard units."""
        return self.parts(self.scale.standard(self.responses))

    @cached_property
    def cart(self) -> Cart:
        return Cart(self.X.first, self.y.first, self.seed)
