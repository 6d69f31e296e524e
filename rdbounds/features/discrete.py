"""Features with finitely many levels."""

from collections.abc import Sequence

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.feature import Bins, Coding, Feature, Label
from rdbounds.laws.moments import Moments, pool, pool_all, pool_ranges


class Discrete(Feature):
    """Levels at increasing positions `x`, with their probabilities and the value of φ at each.

    `labels` names the levels where they are text or unordered. Text levels sit at x = 0, 1, 2, …
    `tails` has the moments of any further levels below the first and above the last, which go wherever those two go.
    """

    def __init__(
        self,
        x: Array,
        mass: Array,
        effect: Array,
        *,
        labels: tuple[Label, ...] | None = None,
        ordered: bool = True,
        numerical: bool = False,
        tails: Sequence[Moments | None] = (None, None),
    ) -> None:
        self.all_x, self.all_mass, self.all_effect, self.labels = x, mass, effect, labels
        self.x, self.effect = x[mass > 0], effect[mass > 0]
        self.parts = Moments(mass[mass > 0], self.effect.copy(), np.zeros(len(self.x)))
        self._open_ends = [end for end, tail in zip((0, -1), tails, strict=True) if tail]
        for end, tail in zip(self._open_ends, filter(None, tails), strict=True):
            for field, pooled in zip(self.parts, pool(self.parts.take(np.array([end])), tail), strict=True):
                field[end] = pooled[0]
        self.mean, self.variance = pool_all(self.parts)
        self.levels, self.rarest = len(self.x), float(self.parts.mass.min())
        self.ordered, self.numerical = ordered or len(self.x) <= 2, numerical

    def moments(self, low: Array, high: Array) -> Moments:
        return pool_ranges(self.parts, np.searchsorted(self.x, low, "right"), np.searchsorted(self.x, high, "right"))

    def bins(self, count: int) -> Bins:
        low, high = self.effect.copy(), self.effect.copy()
        low[self._open_ends], high[self._open_ends] = -np.inf, np.inf
        each = Bins((self.x[:-1] + self.x[1:]) / 2, self.parts, low, high, np.zeros(len(low)), bool(self._open_ends))
        return each.merged(self._starts(count)) if len(each) > count else each

    def _starts(self, count: int) -> Array:
        """The first level of each bin: one at every jump if they are few enough, and the rest by mass and pace."""
        steps = np.abs(np.diff(self.effect))
        jumps = np.flatnonzero(steps) + 1
        if len(jumps) >= count:
            padded = np.pad(steps, 1, constant_values=np.inf)
            jumps = np.flatnonzero(steps > 4 * np.maximum(padded[:-2], padded[2:])) + 1
        if len(jumps) >= count:
            jumps = jumps[:0]
        mass = self.parts.mass
        pace = np.cbrt(mass) * np.abs(np.gradient(self.effect)) ** (2 / 3)
        share = mass + pace / (pace.sum() or 1.0)
        group = np.floor((np.cumsum(share) - share / 2) * (count - len(jumps)) / share.sum())
        return np.union1d(np.flatnonzero(np.diff(group, prepend=-1)), jumps)

    def quantile(self, share: Array) -> Array:
        return self.x[np.searchsorted(np.cumsum(self.parts.mass)[:-1], share, "right")]

    def evaluate(self, x: Array) -> Array:
        index = np.searchsorted(self.all_x, x).clip(max=len(self.all_x) - 1)
        unknown = self.all_x[index] != x
        if unknown.any():
            raise InputError("X", f"holds {x[unknown][0]:g}, which is not a level of its feature")
        return self.all_effect[index]

    def coding(self) -> Coding | None:
        if self.labels is None:
            return None
        # The best grouping of unordered levels is into runs of neighbouring effects.
        order = np.arange(len(self.all_x)) if self.ordered else np.argsort(self.all_effect, kind="stable")
        return Coding(self.labels, tuple(np.argsort(order).tolist()))

    def recoded(self, coding: Coding) -> Feature | None:
        rank = dict(zip(coding.labels, coding.ranks, strict=True))
        labels = self.labels or tuple(self.all_x.tolist())
        if any(label not in rank for label in labels):
            return None
        x = np.array([rank[label] for label in labels], dtype=float)
        order = np.argsort(x)
        return Discrete(x[order], self.all_mass[order], self.all_effect[order], numerical=self.numerical)
