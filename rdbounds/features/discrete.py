"""Features with levels: those of a table, or of a discrete scipy.stats law, with sums over a tail too long to list."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.calling import call, not_convergent, probe
from rdbounds.features.feature import Bins, Coding, Feature, Label
from rdbounds.features.marginals import MAX_LEVELS
from rdbounds.laws import Moments, pool, pool_all, pool_ranges, refusal, scipy_laws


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
            for field, pooled in zip(
                self.parts, pool(self.parts.take(np.array([end])), tail), strict=True
            ):
                field[end] = pooled[0]
        self.mean, self.variance = pool_all(self.parts)
        self.levels, self.rarest = len(self.x), float(self.parts.mass.min())
        self.ordered, self.numerical = ordered or len(self.x) <= 2, numerical

    def moments(self, low: Array, high: Array) -> Moments:
        return pool_ranges(
            self.parts,
            np.searchsorted(self.x, low, "right"),
            np.searchsorted(self.x, high, "right"),
        )

    def bins(self, count: int) -> Bins:
        low, high = self.effect.copy(), self.effect.copy()
        low[self._open_ends], high[self._open_ends] = -np.inf, np.inf
        each = Bins(
            (self.x[:-1] + self.x[1:]) / 2,
            self.parts,
            low,
            high,
            np.zeros(len(low)),
            bool(self._open_ends),
        )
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
        order = (
            np.arange(len(self.all_x))
            if self.ordered
            else np.argsort(self.all_effect, kind="stable")
        )
        return Coding(self.labels, tuple(np.argsort(order).tolist()))

    def recoded(self, coding: Coding) -> Feature | None:
        rank = dict(zip(coding.labels, coding.ranks, strict=True))
        labels = self.labels or tuple(self.all_x.tolist())
        if any(label not in rank for label in labels):
            return None
        x = np.array([rank[label] for label in labels], dtype=float)
        order = np.argsort(x)
        return Discrete(
            x[order], self.all_mass[order], self.all_effect[order], numerical=self.numerical
        )


#: A long tail is summed over this many doublings of its distance from the centre, and then continued as a power.
_DOUBLINGS = 10
_NEGLIGIBLE = 1e-40
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def series_feature(phi: Callable[[Array], Any], marginal: Any, name: str) -> Discrete:
    generic = scipy_laws.generic(marginal)
    if hasattr(generic, "xk"):
        x = generic.xk + (marginal.support()[0] - generic.xk[0]) + 0.0
        return Discrete(x, generic.pk / generic.pk.sum(), call(phi, x, name))
    with scipy_laws.quietly():
        return _Series(phi, marginal, name).feature()


class _Series:
    """The levels k are listed before they are shifted by `loc`, as scipy misses a k that k + loc − loc rounds off."""

    def __init__(self, phi: Callable[[Array], Any], marginal: Any, name: str) -> None:
        self.phi, self.marginal, self.name = phi, marginal, name
        shapes = {} if scipy_laws.is_newer(marginal) else scipy_laws.parameters(marginal)
        self.loc = float(shapes.pop("loc", 0))
        self.law = scipy_laws.generic(marginal)(**shapes) if self.loc else marginal
        self.low, self.high = map(float, self.law.support())
        self.centre = self._centre()

    def _centre(self) -> float:
        """A level in the bulk. scipy's fallbacks, which add up the levels one by one, can run out of memory."""
        law = self.law
        if scipy_laws.is_newer(law):
            guesses = [
                partial(law.icdf, 0.5, method="formula"),
                partial(law.mean, method="formula"),
            ]
        else:
            formulas = {"ppf": law.median, "stats": law.mean}
            guesses = [
                guess for method, guess in formulas.items() if scipy_laws.has_formula(law, method)
            ]
        for guess in guesses:
            with suppress(*scipy_laws.FAILURES):
                return float(round(float(guess())))
        return self.low if math.isfinite(self.low) else min(self.high, 0.0)

    def _probe(self, k: Array) -> Array:
        return probe(self.phi, k + self.loc, self.name)

    def feature(self) -> Discrete:
        k, mass, cut_off = self._levels()
        effect = self._probe(k)
        # A formula may overflow far out. Those levels are left out if φ has stopped mattering before them.
        kept = ~np.isnan(effect) | (mass > _NEGLIGIBLE)
        overflows = not kept.all()
        k, mass = k[kept], mass[kept]
        effect = call(self.phi, k + self.loc, self.name)
        mean = mass @ effect / mass.sum()
        spread = mass * (effect - mean) ** 2
        if overflows and spread[[0, -1]][mass[[0, -1]] < _NEGLIGIBLE].sum() > 1e-14 * spread.sum():
            raise not_convergent(self.name)
        rest = partial(self._rest, mean, spread.sum(), np.abs(effect - mean).max())
        tails = [rest(k[end]) if cut_off[end] and not overflows else None for end in (0, -1)]
        total = mass.sum() + sum(tail.mass[0] for tail in tails if tail)
        tails = [tail and tail._replace(mass=tail.mass / total) for tail in tails]
        return Discrete(k + self.loc, mass / total, effect, numerical=any(cut_off), tails=tails)

    def _levels(self) -> tuple[Array, Array, list[bool]]:
        """The levels and their probabilities, until neither they nor φ matter, and whether each side goes on."""
        reach = 64
        while True:
            k = np.arange(
                max(self.low, self.centre - reach), min(self.high, self.centre + reach) + 1
            )
            mass, cut_off = self.law.pmf(k), [bool(k[0] > self.low), bool(k[-1] < self.high)]
            if not (mass >= 0).all():
                raise refusal(self.marginal, f"scipy gives it a probability of {mass.min()}")
            edge = mass[[0, -1]][cut_off].max(initial=0)
            if not any(cut_off) or len(k) >= MAX_LEVELS:
                break
            if edge < _NEGLIGIBLE and mass.sum() > 1 - 1e-3:
                effect = self._probe(k)
                spread = mass * (effect - effect[mass.argmax()]) ** 2
                if not (spread[[0, -1]][cut_off] > 1e-25 * spread.sum()).any():
                    break
            reach *= 2
        if mass.sum() < 1 - 1e-6 and (edge > _NEGLIGIBLE or not mass.any()):
            law = scipy_laws.describe(self.marginal)
            raise InputError(
                "marginal", f"must put its mass on at most {MAX_LEVELS:,} levels; got {law}"
            )
        if abs(mass.sum() - 1) > 1e-6:
            raise refusal(
                self.marginal,
                f"its probabilities, as scipy gives them, sum to {mass.sum():.7g}, not to 1",
            )
        return k[mass > 0], mass[mass > 0], cut_off

    def _rest(self, mean: float, variance: float, largest: float, last: float) -> Moments | None:
        """The moments of φ on the levels past `last`, or None if they are negligible.

        The listed levels have this mean and variance, and this largest distance from the mean.
        """
        distance = last - self.centre + math.copysign(0.5, last - self.centre)
        starts = distance * 2.0 ** np.arange(_DOUBLINGS)[:, None]
        k = np.round(self.centre + starts * (3 + _NODES) / 2)
        mass = np.nan_to_num(self.law.pmf(k)) * np.abs(starts) * _WEIGHTS / 2
        gap = np.zeros(k.shape)
        gap[mass > 0] = self._probe(k[mass > 0]) - mean
        sums = np.array([(mass * gap**power).sum(axis=1) for power in range(3)])
        count = int(np.logical_and.accumulate(np.isfinite(sums[2])).sum())
        if count < 3 and mass.sum() > _NEGLIGIBLE:
            raise not_convergent(self.name)
        sums = sums[:, :count]
        total = sums.sum(axis=1)
        if total[2] <= 1e-20 * variance and total[0] < 1e-20:
            return None
        if sums[2, -1] > 1e-15 * variance and np.abs(gap[count - 1]).max() > 1.01 * largest:
            # Under a power law each doubling holds a fixed share of the one before it.
            ratios = sums[[0, 2], 1:][:, -2:] / sums[[0, 2], :-1][:, -2:]
            if count < 3 or not ratios.max() < 0.98:
                raise not_convergent(self.name)
            ratios = np.stack([ratios[0], np.sqrt(ratios[0] * ratios[1]), ratios[1]])
            remainders = sums[:, -1:] * ratios / (1 - ratios)
            if np.ptp(remainders[2]) > 1e-5 * (variance + total[2]):
                raise not_convergent(self.name)
            total += remainders[:, 1]
        shift = total[1] / total[0]
        return Moments(
            *np.array([[total[0]], [mean + shift], [max(total[2] / total[0] - shift**2, 0)]])
        )
