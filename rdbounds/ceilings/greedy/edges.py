"""The strong features of an additive model, divided into fine bins and laid end to end.

An interval of a feature is then a first and a last edge, and its moments are differences of running
totals. A cell is one such interval for each feature.
"""

from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.stages import stages
from rdbounds.models import FullModel
from rdbounds.risk import Question

#: The most cuts that one call compares, and the most splits times features in a tree.
MAX_WORK = 2_000_000
_MAX_FEATURES = 128
_MAX_LEVELS = 20_000
#: An interval with less mass is lost in the rounding of the running totals.
_LEAST_MASS = 1e-12


@dataclass(frozen=True, eq=False)
class Edges:
    """The edges of the bins. A *column* is a position in `features`, the strongest first."""

    model: FullModel
    features: Array
    #: Column k has the edges from `ends[k]` to `ends[k + 1]`.
    ends: Array
    #: At each edge: the threshold, and the running totals of mass and of mass times centred φ.
    cuts: Array
    mass: Array
    moment: Array

    @staticmethod
    def of(question: Question) -> "Edges":
        """The edges for a question's strongest features. A few features get finer bins."""
        order = stages(question)[:_MAX_FEATURES]
        least_bins = 4096 if len(order) <= 3 else 512
        cuts = [np.zeros(1)]
        masses = [np.zeros(1)]
        moments = [np.zeros(1)]
        ends = [0]
        for _, shape, factor in order:
            count = max(least_bins, min(shape.levels or 0, _MAX_LEVELS))
            bins = shape.in_cutting_order().bins(count)
            cuts.append(np.append(bins.cuts, np.inf))
            masses.append(bins.moments.mass)
            moments.append(factor * bins.moments.mass * (bins.moments.mean - shape.mean))
            ends.append(ends[-1] + len(bins))
        return Edges(
            model=question.model,
            features=np.array([stage.feature for stage in order], dtype=int),
            ends=np.array(ends),
            cuts=np.concatenate(cuts),
            mass=np.cumsum(np.concatenate(masses)),
            moment=np.cumsum(np.concatenate(moments)),
        )

    def mass_between(self, low: Array, high: Array) -> Array:
        return self.mass[high] - self.mass[low]

    def moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Each interval's mass, and its mean of centred φ. Both are 0 if it is too light."""
        mass = self.mass_between(low, high)
        mass = np.where(mass > _LEAST_MASS, mass, 0)
        return mass, (self.moment[high] - self.moment[low]) / np.where(mass > 0, mass, np.inf)

    def gain(self, low: Array, cut: Array, high: Array) -> Array:
        """The variance that each cut removes from its interval."""
        left_mass, left_mean = self.moments(low, cut)
        right_mass, right_mean = self.moments(cut, high)
        mass = np.maximum(left_mass + right_mass, _LEAST_MASS)
        return left_mass * right_mass / mass**2 * (right_mean - left_mean) ** 2

    def best_cuts(self, low: Array, high: Array) -> Array:
        """The edge that gains most in each interval. Past MAX_WORK, only some edges are tried."""
        if not low.size:
            return low
        distinct, which = np.unique((low * len(self.mass) + high).ravel(), return_inverse=True)
        first, last = np.divmod(distinct, len(self.mass))
        stride = int((last - first).sum() // MAX_WORK) + 1

        # The edges to try in all the distinct intervals are laid out in one array.
        counts = (last - first - 1) // stride + 1
        starts = np.cumsum(counts) - counts
        owner = np.repeat(np.arange(len(distinct)), counts)
        cuts = first[owner] + stride * (np.arange(len(owner)) - starts[owner])
        gains = self.gain(first[owner], cuts, last[owner])
        is_best = gains == np.maximum.reduceat(gains, starts)[owner]
        return np.maximum.reduceat(np.where(is_best, cuts, 0), starts)[which].reshape(low.shape)
