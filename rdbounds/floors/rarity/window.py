"""The constants of the rarity program for one question, and the window of rarities that it covers.

See "What is known of the nodes", "The certificate" and "A range of sizes" in
docs/proofs/rarity-program.md.

The program bounds the cost below a node by a *potential*, which is linear in the node's rarity t
between *knots*. The window runs from the first knot to the last, and a node with less rarity lies
*above* it. J(λ) is the least mean of V + λt over a partition, and G(λ) is the least for one cell.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from rdbounds._core import Array, down, up
from rdbounds.floors.prices.cut_costs import NEVER_FINE, Cuttable, costs_on_grid, cuttable, prices
from rdbounds.floors.prices.shape_costs import Prices
from rdbounds.floors.rarity import shapes
from rdbounds.risk import Honest

#: The rarity that a cell gains when its mass is halved. A range of this length is an octave.
HALVING = math.log(2)
#: The spacing of the knots where leaves may be empty.
_STEP = HALVING / 4
#: The close knots begin where a node expects this many samples, or half as many times `min_leaf`
#: if that is more.
_OPENING = 16
#: Above them, there may be a knot at each of this many octaves.
_EARLY_OCTAVES = 8
#: There are none if Var f is this many times the risk, because splits there then cost too little
#: to give the solver a margin.
STEEP = 1e4
#: With leaves of any size, children are slivers from this much rarity beyond log n, and the window
#: closes at about the second figure beyond log n.
_SLIVER = HALVING
_CLOSING = 8 * HALVING


@dataclass(frozen=True, eq=False)
class Window:
    """A question as the rarity program sees it.

    Variances and costs are in multiples of `unit`, and a node of rarity t expects n·e^−t samples.
    A range of sizes is priced at its smallest size, with every rarity lowered by `shift` and every
    cost multiplied by `discount`.
    """

    question: Honest
    #: A curve with more variance than this is also priced for intervals smaller than its bins.
    fine_above: float = NEVER_FINE

    @cached_property
    def n(self) -> int:
        """The sample size at which the program is posed, which is the smallest of a range."""
        return self.question.smallest_size

    @cached_property
    def shift(self) -> float:
        """log γ, as in "A range of sizes". It is 0 for a single size."""
        if self.n == self.question.n:
            return 0.0
        return math.log((self.question.n - 1) / (self.n - 1))

    @cached_property
    def discount(self) -> float:
        """The factor on every cost for a range of sizes. It is 1 for a single size."""
        return self.question.n / self.n * math.exp(-self.shift)

    @cached_property
    def most_rarity(self) -> float:
        """The largest rarity of a permissible node."""
        return up(self.question.most_rarity) - self.shift

    @property
    def any_size(self) -> bool:
        """Whether leaves may have any size."""
        return math.isinf(self.most_rarity)

    @property
    def opens_at_root(self) -> bool:
        """Whether no node lies above the window."""
        return not (self.shift or self.knots[0])

    @cached_property
    def _rough_leaf(self) -> tuple[float, float]:
        """The rarity and the cost of the leaf with the least V_min(t) + σ²·e^t/n."""
        question = self.question
        rarity = np.linspace(0, max(min(question.most_rarity, math.log(question.n / 3)), 0), 400)
        shifted = rarity - self.shift
        price, intercept = self._unscaled_tangent(shifted)
        noise = question.sigma2 / question.n * np.exp(rarity)
        cost = np.maximum(intercept - price * shifted, 0) + noise
        return rarity[cost.argmin()], float(cost.min())

    @property
    def leaf_size(self) -> float:
        """Roughly how many samples a good leaf expects."""
        rarity, _ = self._rough_leaf
        return self.question.n * math.exp(-rarity)

    @cached_property
    def unit(self) -> float:
        """A rough value of the risk."""
        _, cost = self._rough_leaf
        return max(cost, 1e-40 * self.question.model.variance)

    @cached_property
    def root_variance(self) -> float:
        """Var f."""
        return self.question.model.variance / self.unit

    @cached_property
    def noise(self) -> float:
        """σ²."""
        return self.question.sigma2 / self.unit

    @cached_property
    def strongest(self) -> Array:
        """For each shape of cut, the largest variance of a feature that may be cut so."""
        return np.asarray(shapes.strongest(self.question.model)) / self.unit

    @cached_property
    def cut_shapes(self) -> Array:
        """The shapes of cut that the model allows. Any model may have a feature with no effect."""
        return np.union1d(shapes.LINE, np.flatnonzero(self.strongest))

    @cached_property
    def sliver(self) -> float:
        """The rarity from which a child is a *sliver*, which expects under about half a sample.

        Only leaves of any size allow such a child. See "Leaves of any size" in the proof.
        """
        if not self.any_size:
            return math.inf
        return _STEP * round((math.log(self.n) + _SLIVER) / _STEP)

    @cached_property
    def knots(self) -> Array:
        """The rarities between which the potential is linear. They span the window."""
        one_sample = math.log(self.n)
        last = one_sample + _SLIVER if self.any_size else self.most_rarity
        opening = max(min(one_sample - math.log(_OPENING), last - math.log(_OPENING / 2)), 0)
        first = int(opening / _STEP) * _STEP
        close = np.arange(first, max(round(last / _STEP) - 0.5, 0.5) * _STEP, _STEP)
        if self.any_size:
            closing = self.sliver + np.arange(0, _CLOSING - _SLIVER, HALVING / 2)
        else:
            closing = np.array([max(last, _STEP)])
        return np.concatenate([self._early_knots(first), close, closing])

    def _early_knots(self, first_close_knot: float) -> Array:
        """Knots at whole octaves around the good leaves, above the close knots.

        A child that keeps the variance of a node above the window enters the window for free. So
        the window reaches up to where that variance is a few times the risk.
        """
        if self.root_variance >= STEEP:
            return np.zeros(0)
        octave = np.arange(first_close_knot / HALVING - 0.1)
        leaf_octave = math.log(self.n / self.leaf_size) / HALVING
        earliest = min(len(octave), leaf_octave) - _EARLY_OCTAVES
        near_leaves = (octave >= earliest) & (octave < leaf_octave + 5)
        small_variance = self.least_variance(HALVING * (octave + 1)) < 3
        return HALVING * octave[near_leaves & small_variance]

    @cached_property
    def _features(self) -> Cuttable:
        return cuttable(self.question)._replace(fine_above=self.fine_above)

    @cached_property
    def _curves(self) -> Prices:
        """J and G on a grid of prices, in the model's own units."""
        return costs_on_grid(self.question, self.fine_above, 0.0)

    @cached_property
    def _slopes(self) -> Array:
        """The slopes of G between the prices of its grid, in increasing order."""
        slopes = np.diff(self._curves.single) / np.diff(self._curves.price)
        return np.minimum.accumulate(slopes)[::-1]

    def _unscaled_tangent(self, rarity: Array) -> tuple[Array, Array]:
        """The result of `tangent`, in the model's own units of variance."""
        best = len(self._slopes) - np.searchsorted(self._slopes, rarity + self.shift, "right")
        price = self._curves.price[best]
        single = down(self._curves.single[best] + self._features.uncut_variance)
        return price, single - price * self.shift

    def tangent(self, rarity: Array) -> tuple[Array, Array]:
        """A price λ and an intercept for each of these rarities.

        Every node has V ≥ intercept − λt. The pair is the one that is best at the given rarity.
        """
        price, intercept = self._unscaled_tangent(rarity)
        return price / self.unit, intercept / self.unit

    def least_variance(self, rarity: Array) -> Array:
        """V_min, a lower bound on the variance of a node with this rarity."""
        price, intercept = self.tangent(rarity)
        return np.maximum(intercept - price * rarity, 0)

    def partition(self, price: Array) -> Array:
        """J, a lower bound on the mean of V + λt over any partition."""
        least = prices(self._features, price * self.unit, self.question.least_mass).partition
        return down(least + self._features.uncut_variance) / self.unit - price * self.shift


window_of = lru_cache(maxsize=1)(Window)
