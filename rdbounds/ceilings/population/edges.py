"""The strong features in fine bins, laid end to end, so that a cell is a first and a last edge for each feature."""

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.ceilings.planned.staged_tree import stages
from rdbounds.risk.question import Question

_MAX_FEATURES = 128
_MAX_LEVELS = 20_000


class Edges:
    """At each edge: running totals of mass and of mass·φ, and the threshold. Feature k spans ends[k]…ends[k + 1]."""

    def __init__(self, question: Question) -> None:
        order = stages(question)[:_MAX_FEATURES]
        self.features = np.array([stage.feature for stage in order], dtype=int)
        count = 4096 if len(order) <= 3 else 512
        bins = [s.shape.in_cutting_order().bins(max(count, min(s.shape.levels or 0, _MAX_LEVELS))) for s in order]
        sums = [s.factor * b.moments.mass * (b.moments.mean - s.shape.mean) for s, b in zip(order, bins, strict=True)]
        self.mass = np.cumsum(np.concatenate([[0], *(b.moments.mass for b in bins)]))
        self.sum = np.cumsum(np.concatenate([[0], *sums]))
        self.cuts = np.concatenate([[0], *(np.append(b.cuts, np.inf) for b in bins)])
        self.ends = np.cumsum([0, *map(len, bins)])

    def moments(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Each interval's mass, and its mean of φ less the overall mean. One too light for the totals has neither."""
        mass = self.mass[high] - self.mass[low]
        mass = np.where(mass > 1e-12, mass, 0)
        return mass, (self.sum[high] - self.sum[low]) / np.where(mass > 0, mass, np.inf)

    def gain(self, low: Array, cut: Array, high: Array) -> Array:
        """The variance that each cut removes from its cell."""
        (left, first), (right, second) = self.moments(low, cut), self.moments(cut, high)
        return left * right / np.maximum(left + right, 1e-12) ** 2 * (second - first) ** 2
