"""Features with finitely many levels."""

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds.models.feature import Bins, Bit, Coding, Feature, Label
from rdbounds.models.moments import Moments, pool_all, pool_ranges


class Discrete(Feature):
    """Levels at increasing positions `x`, with their probabilities and the value of φ at each.

    `labels` names the levels where they are text or unordered. Text levels sit at x = 0, 1, 2, …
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
    ) -> None:
        self.all_x, self.all_mass, self.all_effect, self.labels = x, mass, effect, labels
        self.x, self.effect = x[mass > 0], effect[mass > 0]
        self.parts = Moments(mass[mass > 0], self.effect, np.zeros(len(self.x)))
        self.mean, self.variance = pool_all(self.parts)
        self.levels, self.rarest = len(self.x), float(self.parts.mass.min())
        self.ordered, self.numerical = ordered or len(self.x) <= 2, numerical

    def moments(self, low: Array, high: Array) -> Moments:
        return pool_ranges(self.parts, np.searchsorted(self.x, low, "right"), np.searchsorted(self.x, high, "right"))

    def bins(self, count: int) -> Bins:
        size = len(self.x)
        starts = np.arange(size)
        if size > count:
            mass = self.parts.mass
            pace = np.cbrt(mass) * np.abs(np.gradient(self.effect)) ** (2 / 3)
            share = mass + pace / (pace.sum() or 1.0)
            group = np.floor((np.cumsum(share) - share / 2) * count / share.sum())
            starts = np.flatnonzero(np.diff(group, prepend=-1))
        return Bins(
            cuts=(self.x[starts[1:] - 1] + self.x[starts[1:]]) / 2,
            moments=pool_ranges(self.parts, starts, np.append(starts[1:], size)),
            low=np.minimum.reduceat(self.effect, starts),
            high=np.maximum.reduceat(self.effect, starts),
            slope=np.zeros(len(starts)),
            divisible=len(starts) < size,
        )

    def quantile(self, share: Array) -> Array:
        return self.x[np.searchsorted(np.cumsum(self.parts.mass)[:-1], share, "right")]

    def evaluate(self, x: Array) -> Array:
        index = np.searchsorted(self.all_x, x).clip(max=len(self.all_x) - 1)
        unknown = self.all_x[index] != x
        if unknown.any():
            raise InputError("X", f"holds {x[unknown][0]:g}, which is not a level of its feature")
        return self.all_effect[index]

    def bit(self) -> Bit | None:
        if len(self.x) > 2:
            return None
        pi = float(self.parts.mass[1]) if len(self.x) == 2 else 0.0
        return Bit(float(self.effect[0]), float(self.effect[-1] - self.effect[0]), pi, float(self.x.mean()))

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
