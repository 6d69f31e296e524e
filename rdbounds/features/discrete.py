"""Features with levels."""

from collections.abc import Sequence

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.feature import Bins, Coding, Feature, Label
from rdbounds.laws import Moments, pool, pool_all, pool_ranges


class Discrete(Feature):
    """Levels at increasing values `x`, with their probabilities and the value of φ at each.

    `labels` names the levels where they are text or unordered. Text levels sit at x = 0, 1, 2, …
    `tails` has the moments of any further levels below the first and above the last. A tree sends
    those wherever it sends the first and the last. `numerical` says that the moments come from a
    truncated series or from quadrature, and so are not exact.

    The attributes `all_x`, `all_mass` and `all_effect` hold every level given. `x`, `effect` and
    `parts` hold only those of positive probability, and `parts` includes the tails.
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
        self.all_x = x
        self.all_mass = mass
        self.all_effect = effect
        self.labels = labels
        self.numerical = numerical
        occurs = mass > 0
        self.x = x[occurs]
        self.effect = effect[occurs]
        self.parts = Moments(mass[occurs], self.effect.copy(), np.zeros(len(self.x)))
        self._open_ends: list[int] = []
        for end, tail in zip((0, -1), tails, strict=True):
            if tail is not None:
                self._add_tail(end, tail)
        self.mean, self.variance = pool_all(self.parts)
        self.levels = len(self.x)
        self.rarest = float(self.parts.mass.min())
        self.ordered = ordered or len(self.x) <= 2

    def _add_tail(self, end: int, tail: Moments) -> None:
        """Pool a tail into the first level, if `end` is 0, or into the last, if it is −1."""
        self._open_ends.append(end)
        pooled = pool(self.parts.take(np.array([end])), tail)
        for field, values in zip(self.parts, pooled, strict=True):
            field[end] = values[0]

    def moments(self, low: Array, high: Array) -> Moments:
        start = np.searchsorted(self.x, low, "right")
        stop = np.searchsorted(self.x, high, "right")
        return pool_ranges(self.parts, start, stop)

    def bins(self, count: int) -> Bins:
        """A bin for each level, or for each run of levels if there are more than `count`."""
        low = self.effect.copy()
        high = self.effect.copy()
        # An end level that holds a tail has no known range, and a tree could cut inside it.
        low[self._open_ends] = -np.inf
        high[self._open_ends] = np.inf
        one_per_level = Bins(
            cuts=(self.x[:-1] + self.x[1:]) / 2,
            moments=self.parts,
            low=low,
            high=high,
            slope=np.zeros(len(low)),
            divisible=bool(self._open_ends),
        )
        if len(one_per_level) <= count:
            return one_per_level
        return one_per_level.merged(self._bin_starts(count))

    def _bin_starts(self, count: int) -> Array:
        """The first level of each of at most `count` bins.

        A bin starts at each jump. The other starts are spread half by mass and half by how densely
        a best partition would cut, so bins are narrow where the levels are common or φ is steep.
        """
        jumps = self._jumps(count)
        mass = self.parts.mass
        # For the least squared error, cuts have a density of (mass · slope²)^(1/3).
        pace = np.cbrt(mass) * np.abs(np.gradient(self.effect)) ** (2 / 3)
        share = mass + pace / (pace.sum() or 1.0)
        bin_of = np.floor((np.cumsum(share) - share / 2) * (count - len(jumps)) / share.sum())
        return np.union1d(np.flatnonzero(np.diff(bin_of, prepend=-1)), jumps)

    def _jumps(self, count: int) -> Array:
        """The positions of the levels that φ jumps to, of which there are fewer than `count`.

        Every change of φ counts if there are so few. Otherwise only a change that is over four
        times those beside it counts, and if those are still too many, none does.
        """
        steps = np.abs(np.diff(self.effect))
        jumps = np.flatnonzero(steps) + 1
        if len(jumps) >= count:
            padded = np.pad(steps, 1, constant_values=np.inf)
            larger_neighbour = np.maximum(padded[:-2], padded[2:])
            jumps = np.flatnonzero(steps > 4 * larger_neighbour) + 1
        return jumps if len(jumps) < count else jumps[:0]

    def quantile(self, share: Array) -> Array:
        return self.x[np.searchsorted(np.cumsum(self.parts.mass)[:-1], share, "right")]

    def evaluate(self, x: Array) -> Array:
        index = np.searchsorted(self.all_x, x).clip(max=len(self.all_x) - 1)
        unknown = self.all_x[index] != x
        if unknown.any():
            raise InputError("X", f"holds {x[unknown][0]:g}, which is not a level of its feature")
        return self.all_effect[index]

    def coding(self) -> Coding | None:
        """The order in which a tree's thresholds see labelled levels, as a rank for each.

        Ordered levels keep their order, and unordered ones are ranked by their effects.
        """
        if self.labels is None:
            return None
        if self.ordered:
            return Coding(self.labels, tuple(range(len(self.all_x))))
        # The best grouping of unordered levels is into runs of neighbouring effects.
        order = np.argsort(self.all_effect, kind="stable")
        return Coding(self.labels, tuple(np.argsort(order).tolist()))

    def recoded(self, coding: Coding) -> Feature | None:
        """The ordered feature whose x is each level's rank, or None if a level has no rank."""
        rank = dict(zip(coding.labels, coding.ranks, strict=True))
        labels = self.labels or tuple(self.all_x.tolist())
        if any(label not in rank for label in labels):
            return None
        x = np.array([rank[label] for label in labels], dtype=float)
        order = np.argsort(x)
        return Discrete(
            x[order], self.all_mass[order], self.all_effect[order], numerical=self.numerical
        )
