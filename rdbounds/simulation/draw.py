"""One run's data, in the model's units and in standard ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rdbounds._core.checks import Array
from rdbounds.learners.cart import Cart
from rdbounds.simulation.units import Scale, standard_features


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
