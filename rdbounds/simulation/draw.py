"""One run's data, in the model's units and in standard ones.

scikit-learn's trees hold features in single precision, and have absolute tolerances.
"""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.learners.cart import Cart
from rdbounds.models import FullModel

#: Standard responses are multiples of this. Their sums are then exact, so equally good splits tie in any units.
GRID = 2.0**-32
# scikit-learn's trees do not cut between values this close.
_LEAST_GAP = 2e-7
_LARGEST = 1e30
_PROBES, _MERGED_SHARE = 1000, 0.01
# Its impurities are mean(y²) − mean(y)², and count as 0 under 2e-16. Within these limits half the digits are left.
_LEAST_SPREAD, _LARGEST_OFFSET = 1e-4, 1e4
# The coarsest rounding of y that is put up with, as a share of its standard deviation.
_COARSEST = 1e-4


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
        scaled = (
            shifted / np.median(distances[distances > 0]) if distances.any() else np.sign(shifted)
        )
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


class Draw:
    """`rows` holds two samples of n and then the test points, where f is `truth`.

    That and the `responses` leave out the model's `intercept`, as a large one would round the rest of f away.
    """

    def __init__(
        self,
        model: FullModel,
        sigma2: float,
        n: int,
        test_size: int,
        prune: bool,
        rng: np.random.Generator,
    ) -> None:
        self.n, self.prune, self.intercept = n, prune, model.intercept
        model = copy.copy(model)
        model.intercept = 0.0
        X = model.sample(2 * n, rng)
        self.responses = model.evaluate(X) + math.sqrt(sigma2) * rng.standard_normal(2 * n)
        self.unordered = {
            int(j) for family in model.families() if not family.shape.ordered for j in family.index
        }
        self.seed, test = int(rng.integers(2**31 - 1)), model.sample(test_size, rng)
        self.centre = float(np.median(self.responses))
        self.spread = float((self.responses - self.centre).std()) or 1.0
        if 0 < _COARSEST * math.sqrt(model.variance + sigma2) < np.spacing(abs(self.centre)):
            advice = "centre the features and components"
            raise InputError(
                "the mean of f", f"is so far from 0 that rounding hides its spread; {advice}"
            )
        self.rows, self.truth = np.vstack([X, test]), model.evaluate(test)

    def parts(self, values: Array) -> Parts:
        return Parts(values[: self.n], values[self.n : 2 * self.n], values[2 * self.n :])

    def restored(self, values: Array) -> Array:
        """From standard units to those of `responses`."""
        return self.centre + self.spread * values

    def y_suits_trees(self) -> bool:
        return self.spread >= max(
            _LEAST_SPREAD, abs(self.centre + self.intercept) / _LARGEST_OFFSET
        )

    @cached_property
    def X(self) -> Parts:
        """The features in standard units."""
        return self.parts(standard_features(self.rows, self.n))

    @cached_property
    def y(self) -> Parts:
        """The responses in standard units."""
        return self.parts(np.round((self.responses - self.centre) / self.spread / GRID) * GRID)

    @cached_property
    def cart(self) -> Cart:
        return Cart(self.X.first, self.y.first, self.seed)
