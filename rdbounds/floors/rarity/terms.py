"""The inequalities of the rarity program, at points for the search and on boxes for the check.

Each function returns a slack that is affine in the potential.
docs/proofs/rarity-program.md has the notation and the proof.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import SUM, Array, down, up
from rdbounds.features import Curve, Feature
from rdbounds.floors.prices.cut_costs import NEVER_FINE, curves_of, cuttable, prices
from rdbounds.floors.rarity.enclosure import bent, enclosed, inverse, piecewise, where
from rdbounds.laws import scipy_laws
from rdbounds.models import FullModel
from rdbounds.risk import Question, UpTo, empty_chance, inverse_count

#: A uniform line, or a feature with no effect; a fair bit; and three shapes whose mixtures give every cut that raises
#: neither child's variance: it falls in the smaller child, in the larger, or in both.
LINE, BIT, SMALLER, LARGER, BOTH = SHAPES = range(5)
#: Laws with a log-concave density: always, and while no shape parameter is below 1.
_ALWAYS = (
    "norm",
    "halfnorm",
    "truncnorm",
    "skewnorm",
    "expon",
    "logistic",
    "laplace",
    "gumbel_r",
    "triang",
)
_FROM_ONE = ("gamma", "beta", "weibull_min")


def strongest(model: FullModel) -> Array | None:
    """For each shape, the largest variance of a feature that has it. None if a cut could raise a variance."""
    index, _, pi = model.bits()
    kind = np.full(model.d, LINE)
    kind[index] = np.where(pi == 0.5, BIT, BOTH)
    for feature, members, _ in model.families():
        if feature.span is None and model.variances[members].any():
            if not _log_concave_line(feature):
                return None
            kind[members] = SMALLER
    line, bit, lines, _, bits = (model.variances[kind == shape].max(initial=0) for shape in SHAPES)
    return np.array([line, bit, lines, lines, max(lines, bits)])


def _log_concave_line(feature: Feature) -> bool:
    if (
        not isinstance(feature, Curve)
        or feature.slope is None
        or not scipy_laws.is_named(feature.law.marginal)
    ):
        return False
    if (name := scipy_laws.family(marginal := feature.law.marginal)) not in _FROM_ONE:
        return name in _ALWAYS
    return all(
        value >= 1
        for key, value in scipy_laws.parameters(marginal).items()
        if key not in ("loc", "scale")
    )


def drops(shape: Array, p: Any) -> tuple[Any, Any, Any]:
    """Per unit of u: V − V_A for the smaller child, (V − V_B)/p for the larger, and Δ²."""
    of_line = p * (shape == LINE)
    small, large, gap = (shape != LARGER) - of_line * of_line, 2 - of_line, 3 + (shape == BIT)
    if (shape <= BIT).all():
        return small, large, gap
    large = where(shape <= BIT, large, (shape >= LARGER) * inverse(where(shape >= LARGER, p, 1.0)))
    return small, large, where(shape <= BIT, gap, small * inverse(1 - p) + large)


HALVING = math.log(2)
#: The window opens where a node expects this many samples, or half as many times `min_leaf` if that is more.
_OPENING = 16
#: It may open this many octaves earlier.
_EARLY = 8
#: But not if Var f is this many times the risk: splits there cost too little to give the solver a margin.
STEEP = 1e4
_STEP = HALVING / 4
#: With leaves of any size, the depths past log n at which children become slivers, and at which the window closes.
_SLIVER, _CLOSING = HALVING, 8 * HALVING
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_GAUSS = list(zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True))
_GAUSS_SQUARE = [(x * y, v * w * (1 + (x > y))) for x, v in _GAUSS for y, w in _GAUSS if x >= y]


class Potential(NamedTuple):
    """W = a + b·V at the knots, and the sums M and Λ over the cuts at each knot or deeper. All may have rows."""

    a: Array
    b: Array
    weight: Array
    price: Array


class NodeSplits(NamedTuple):
    """NodeSplits of a node of depth t, in this cell of the knots, whose smaller child has share p and depth s."""

    cell: Array
    t: Any
    p: Any
    s: Any
    shape: Array
    #: Whether the smaller child counts as a sliver.
    sliver: Array


class DepthProgram:
    """A question's constants. Variances are in units of `unit`, and a node of depth t expects n·e^−t samples."""

    def __init__(self, question: Question, fine_above: float = NEVER_FINE) -> None:
        self.question, self.n = question, smallest_size(question)
        # A range of sizes is priced at its smallest, where depths are `shift` less and costs `discount` times less.
        self.shift = 0.0 if self.n == question.n else math.log((question.n - 1) / (self.n - 1))
        self.discount = question.n / self.n * math.exp(-self.shift)
        self.deepest = up(question.most_rarity) - self.shift
        self.any_size = math.isinf(self.deepest)

        self._parts = cuttable(question)._replace(fine_above=fine_above)
        self._curves = curves = curves_of(question, fine_above, 0.0)
        self._turns = np.minimum.accumulate(np.diff(curves.single) / np.diff(curves.price))[::-1]
        t = np.linspace(0, max(min(question.most_rarity, math.log(question.n / 3)), 0), 400)
        self.unit = 1.0
        guess = self.least_variance(t - self.shift) + question.sigma2 / question.n * np.exp(t)
        #: The samples that a good leaf expects, roughly.
        self.leaf_size = question.n * math.exp(-t[guess.argmin()])
        self.unit = max(float(guess.min()), 1e-40 * question.model.variance)

        self.root, self.noise = question.model.variance / self.unit, question.sigma2 / self.unit
        self.strongest = np.asarray(strongest(question.model)) / self.unit
        #: The shapes of cut that the model has. Any model may be cut on a feature with no effect.
        self.shapes = np.union1d(LINE, np.flatnonzero(self.strongest))
        self.knots, self.sliver = self._knots()

    def _knots(self) -> tuple[Array, float]:
        """The knots, and the depth past which a child is a sliver. They are close where leaves may be empty."""
        single = math.log(self.n)
        last = single + _SLIVER if self.any_size else self.deepest
        opening = max(min(single - math.log(_OPENING), last - math.log(_OPENING / 2)), 0)
        first, count = int(opening / _STEP) * _STEP, round(last / _STEP)
        # A child with the variance of a node above the window enters it for free, so that variance should be large.
        leaf, above = math.log(self.n / self.leaf_size) / HALVING, np.arange(first / HALVING - 0.1)
        near = (above >= min(len(above), leaf) - _EARLY) & (above < leaf + 5) & (self.root < STEEP)
        above = HALVING * above[near & (self.least_variance(HALVING * (above + 1)) < 3)]
        knots = np.append(above, np.arange(first, max(count - 0.5, 0.5) * _STEP, _STEP))
        if not self.any_size:
            return np.append(knots, max(last, _STEP)), math.inf
        return np.append(
            knots, _STEP * count + np.arange(0, _CLOSING - _SLIVER, HALVING / 2)
        ), _STEP * count

    def tangent(self, t: Array) -> tuple[Array, Array]:
        """A price λ that suits each depth, and the value at depth 0 of the line under V that it gives."""
        at = len(self._turns) - np.searchsorted(self._turns, t + self.shift, "right")
        price = self._curves.price[at]
        return price / self.unit, (
            down(self._curves.single[at] + self._parts.fixed) - price * self.shift
        ) / self.unit

    def least_variance(self, t: Array) -> Array:
        price, start = self.tangent(t)
        return np.maximum(start - price * t, 0)

    def partition(self, price: Array) -> Array:
        """A lower bound on E[V + λt] over any partition."""
        least = prices(self._parts, price * self.unit, self.question.least_mass).partition
        return down(least + self._parts.fixed) / self.unit - price * self.shift

    def leaves(self, start: Array, stop: Array) -> Iterator[tuple[Array, Array, Array]]:
        """The corners t and V of the leaves between two depths, each with its cost."""
        h = (
            np.minimum(*(inverse_count(np.exp(-t), self.n) for t in (start, stop)))
            * self.discount
            * (start >= 0)
        )
        for variance in (self.least_variance(stop), np.full(len(start), self.root)):
            for t in (start, stop):
                yield t, variance, variance + (variance + self.noise) * h

    def entries(
        self, start: Array, stop: Array
    ) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
        """The corners of the children that enter the window between two depths.

        Each has its depth, its variance and its cost, then the depth and the variance by which the cuts count it.
        """
        opening, most = self.knots[:1], self.strongest.max()
        parent, sliver = self.least_variance(opening), start >= self.sliver
        own = self.least_variance(stop) * (stop < (self.knots[-1] if self.any_size else math.inf))
        least = np.clip(own, parent - most, parent)
        chance = empty_chance(np.exp(-start), self.n) - empty_chance(np.exp(-opening), self.n)
        per_u = self.discount * chance * (3 if self.shapes.max() <= BIT else 1)
        for corner in (
            (least, parent - least),
            (parent, 0),
            (self.root, 0),
            (least, most),
            (self.root, most),
        ):
            variance, u, _ = np.broadcast_arrays(*corner, start)
            for t in (start, stop):
                yield (
                    t,
                    variance,
                    per_u * u,
                    np.where(sliver, opening + 1, t),
                    variance + sliver * u,
                )

    def corners(self, splits: NodeSplits) -> Iterator[tuple[Any, Any]]:
        """Pairs (V, u) whose hull holds those of every node: V is at least `least`, least + (u − knee)/2, and u."""
        price, start = self.tangent(enclosed(splits.t).centre)
        least, most = start - price * splits.t, self.strongest[splits.shape]
        middle = enclosed(least).centre
        knee = np.where(splits.shape <= BIT, price * HALVING, most + np.abs(middle) + 1)
        excess = np.maximum(most - knee, 0) / 2
        last = where(most > middle + excess, most, least + excess)
        first, second = (
            where(middle < knee, least, knee),
            where(middle < knee, least, 2 * least - knee),
        )
        yield least, 0 * most
        for variance, u in ((least, first), (second, second)):
            beyond = enclosed(u).low >= most
            yield where(beyond, last, variance), where(beyond, most, u)
        yield last, most
        for u in (0 * most, most):
            yield np.full(len(u), self.root), u

    def split_costs(self, splits: NodeSplits) -> tuple[Any, Any]:
        """What a split costs per unit of V + σ² and per unit of u, over the mass of its smaller child."""
        n, q = self.n, 1 - splits.p
        mass = bent(lambda t: np.exp(-t), splits.t)
        small, large = mass * splits.p, mass * q

        def empty(mass: Any, samples: int) -> Any:
            return bent(lambda x: empty_chance(x, samples) if samples else np.ones_like(x), mass)

        def h_per_mass(mass: Array) -> Array:
            return inverse_count(mass, n) / np.where(mass > 0, np.minimum(mass, 1), np.nan)

        given_empty = large * inverse(1 - small)
        small_noise = large * empty(small, n - 1) * bent(h_per_mass, given_empty)
        # The larger child's terms are integrals over its sibling, whose mass divides out. Gauss's rule errs low.
        filled = n * large * sum(w * empty(large + small * x, n - 1) for x, w in _GAUSS)
        large_noise = n * large * sum(w * empty(mass - small * x, n - 1) for x, w in _GAUSS_SQUARE)
        gaps = empty(small, n) - splits.p * empty(mass, n) + filled
        own, other, gap = drops(splits.shape, splits.p)
        per_u = gap * gaps - small_noise * splits.p * other - large_noise * own
        return self.discount * (small_noise + large_noise), self.discount * per_u

    def rounding(self, potential: Potential, variance: Array) -> Array:
        """More than floating point can have added to a slack."""
        a, b, weight, price = (np.abs(values).max() for values in potential)
        return SUM * (
            1 + a + price * (1 + self.knots[-1] + self.shift) + (1 + b + weight) * np.abs(variance)
        )

    def worth(self, potential: Potential, t: Array, variance: Array) -> Array:
        return (
            piecewise(self.knots, potential.a, t) + piecewise(self.knots, potential.b, t) * variance
        )

    def slopes(self, potential: Potential, cell: Array, p: Any) -> list[Any]:
        """What `rises` is if a and b keep the slopes of this cell."""
        widths = np.diff(self.knots, append=np.inf)
        steps = (np.diff(values, append=values[..., -1:]) / widths for values in potential[:2])
        return [bent(_stay, p) * step[..., cell] for step in steps]

    def rises(self, potential: Potential, splits: NodeSplits) -> list[Any]:
        """q/p times the changes in a and in b from the node to its larger child."""
        odds, after = inverse(splits.p) - 1, larger_depth(splits)
        return [
            odds * (piecewise(self.knots, v, after) - piecewise(self.knots, v, splits.t))
            for v in potential[:2]
        ]

    def split_gains(
        self, potential: Potential, splits: NodeSplits, rises: list[Any]
    ) -> tuple[Any, Any, Any]:
        """What a split adds to the potential and to the cuts, over the mass of its smaller child: per 1, V and u."""
        a, b, t, s = potential.a, potential.b, splits.t, splits.s
        weight, price = (values[..., splits.cell + 1] for values in potential[2:])
        own, other, _ = drops(splits.shape, splits.p)
        small, large = piecewise(self.knots, b, s), piecewise(self.knots, b, larger_depth(splits))
        step = (s - t) * ~splits.sliver + splits.sliver + bent(_stay, splits.p)
        return (
            piecewise(self.knots, a, s) - piecewise(self.knots, a, t) + rises[0] - price * step,
            small - piecewise(self.knots, b, t) + rises[1],
            own * (weight * ~splits.sliver - small) + (1 - splits.p) * other * (weight - large),
        )


def smallest_size(question: Question) -> int:
    return question.smallest if isinstance(question, UpTo) else question.n


def counted(potential: Potential, t: Array, variance: Array) -> Array:
    """What all the cuts count for a cell at the opening of the window."""
    return potential.weight[..., :1] * variance + potential.price[..., :1] * t


def larger_depth(splits: NodeSplits) -> Any:
    return splits.t - bent(lambda p: np.log1p(-p), splits.p)


def _stay(p: Array) -> Array:
    """−q·log(q)/p, which is concave."""
    safe = np.where(p == 0, 1e-300, p)
    return (safe - 1) * np.log1p(-safe) / safe
