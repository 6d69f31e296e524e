"""One run's data, both in the model's units and in standard units.

scikit-learn's trees hold features in single precision and have absolute tolerances, so their
results depend on the units of the data. In standard units, each feature and the response are
centred and have a spread of about 1.
"""

import copy
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.learners.cart import Cart
from rdbounds.models import FullModel

#: Responses in standard units are multiples of this. Their sums are then exact, so splits that are
#: equally good tie, whatever the model's units.
GRID = 2.0**-32

# scikit-learn's trees do not cut between two values that are this close.
_LEAST_GAP = 2e-7
# Features up to this size are safely within the range of single precision.
_LARGEST_FEATURE = 1e30
# A feature is judged by the gaps between about this many of its values. It suits trees if at most
# `_MERGED_SHARE` of those gaps are too narrow to cut.
_PROBES = 1000
_MERGED_SHARE = 0.01

# scikit-learn computes an impurity as mean(y²) − mean(y)², and takes it for 0 below 2e-16. Half of
# its digits are right if y has at least this standard deviation, and is within this many standard
# deviations of 0.
_LEAST_SPREAD = 1e-4
_LARGEST_OFFSET = 1e4
# A model is refused if rounding moves y by more than this share of its standard deviation.
_COARSEST_ROUNDING = 1e-4


class Parts(NamedTuple):
    """An array cut into the first sample, the second sample and the test points.

    Only the honest tree sees the second sample, which gives its leaf means.
    """

    first: Array
    second: Array
    test: Array


@dataclass(frozen=True)
class Draw:
    """Two samples of n rows with their noisy responses, and test points with the true f.

    `responses` and `truth` leave out the model's intercept, as a large one would round the rest
    of f away.
    """

    n: int
    #: The features of the first sample, the second sample and the test points, in that order.
    rows: Array
    responses: Array
    truth: Array
    intercept: float
    #: The median and the standard deviation of the responses, which define their standard units.
    centre: float
    spread: float
    #: The indices of the features whose levels have no order.
    unordered: set[int]
    #: The seed for the learners.
    seed: int
    #: Whether CART and honest CART are to be pruned.
    prune: bool

    def parts(self, values: Array) -> Parts:
        """Cut an array that is in the order of `rows` into its three parts."""
        return Parts(*np.split(values, [self.n, 2 * self.n]))

    def restored(self, values: Array) -> Array:
        """Convert predictions from standard units to those of `responses`."""
        return self.centre + self.spread * values

    def y_suits_trees(self) -> bool:
        """Whether scikit-learn's trees can work with the responses in the model's own units."""
        offset = abs(self.centre + self.intercept)
        return self.spread >= max(_LEAST_SPREAD, offset / _LARGEST_OFFSET)

    @cached_property
    def X(self) -> Parts:
        """The features in standard units, in single precision."""
        standard = np.empty(self.rows.shape, dtype=np.float32)
        for j, column in enumerate(self.rows.T):
            standard[:, j] = _standard_feature(column, self.n)
        return self.parts(standard)

    @cached_property
    def y(self) -> Parts:
        """The responses in standard units. The test points have none."""
        standard = (self.responses - self.centre) / self.spread
        return self.parts(np.round(standard / GRID) * GRID)

    @cached_property
    def cart(self) -> Cart:
        """CART grown on the first sample, which several learners share."""
        return Cart(self.X.first, self.y.first, self.seed)


def draw_data(
    model: FullModel, sigma2: float, n: int, test_size: int, prune: bool, rng: np.random.Generator
) -> Draw:
    """Draw two samples of n rows with Gaussian noise of variance `sigma2`, and the test points."""
    no_intercept = copy.copy(model)
    no_intercept.intercept = 0.0
    samples = no_intercept.sample(2 * n, rng)
    responses = no_intercept.evaluate(samples) + math.sqrt(sigma2) * rng.standard_normal(2 * n)
    learner_seed = int(rng.integers(2**31 - 1))
    test_points = no_intercept.sample(test_size, rng)

    centre = float(np.median(responses))
    coarsest_rounding = _COARSEST_ROUNDING * math.sqrt(model.variance + sigma2)
    if 0 < coarsest_rounding < np.spacing(abs(centre)):
        raise InputError(
            "the mean of f",
            "is so far from 0 that rounding hides its spread; centre the features and components",
        )
    return Draw(
        n=n,
        rows=np.vstack([samples, test_points]),
        responses=responses,
        truth=no_intercept.evaluate(test_points),
        intercept=model.intercept,
        centre=centre,
        spread=float((responses - centre).std()) or 1.0,
        unordered=_unordered_features(model),
        seed=learner_seed,
        prune=prune,
    )


def suits_trees(column: Array) -> bool:
    """Whether scikit-learn's trees can tell nearly all of a feature's values apart."""
    if np.abs(column).max() > _LARGEST_FEATURE:
        return False
    values = np.unique(column)
    spaced_values = values[:: 1 + len(values) // _PROBES]
    distances = np.diff(spaced_values.astype(np.float32))
    return (distances <= _LEAST_GAP).sum() <= _MERGED_SHARE * len(distances)


def _unordered_features(model: FullModel) -> set[int]:
    """The positions of the features whose levels have no order."""
    unordered: set[int] = set()
    for family in model.families():
        if not family.shape.ordered:
            unordered.update(int(j) for j in family.index)
    return unordered


def _standard_feature(column: Array, n: int) -> Array:
    """Centre a feature at the median of its first n rows, and divide by their typical distance.

    If a tree would still merge its values, as under a very skewed law, each value is replaced by
    its rank among those rows.
    """
    centred = column - np.median(column[:n])
    distances = np.abs(centred[:n])
    if distances.any():
        standard = centred / np.median(distances[distances > 0])
    else:
        standard = np.sign(centred)
    if not suits_trees(standard[:n]):
        values = np.unique(column[:n])
        standard = np.interp(column, values, np.arange(len(values)))
    return np.clip(standard, -_LARGEST_FEATURE, _LARGEST_FEATURE)
