"""The toll bound: the interval bound with each strong feature's partition cost spread over its values.

A toll b_j(x_j) is any function of one feature. With F(a, λ) = Σ_j [E b_j + min_I (a·v + λt − E[b_j | I])],

    R* ≥ E_x min_t [ max_λ (F(1 + h − θP₀, λ) − λt) + σ²h + θP₀·f(x)² ].

The search only picks the tolls, so it cannot make the bound invalid. docs/floors.md has the proof.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.cells.runs import runs
from rdbounds.floors.depths import Depths
from rdbounds.floors.interval import IntervalFloor
from rdbounds.floors.prices import Prices, Terms, conjugate, ladder, prices, usable_runs
from rdbounds.models.discrete import Discrete
from rdbounds.models.feature import Feature

_MAX_CLASSES = 24
MAX_BINS = 720
_BINS_PER_PIECE = 64
_EVALUATIONS = 48


class _Class(NamedTuple):
    shape: Feature
    weight: float
    copies: float
    #: The mean depth of its best partition at the interval bound's price.
    entropy: float


class Tolled:
    """One class of features with its runs, sorted by depth."""

    def __init__(self, shape: Feature, weight: float, bins: int, n: int) -> None:
        table = runs(shape, bins)
        self.usable = usable_runs(shape, table, n)
        self.mass, self.depth, self.variance = table.mass, table.depth, weight * table.safe_variance
        start, stop = np.nonzero(self.usable)
        order = np.argsort(self.depth[start, stop], kind="stable")
        self.run = (start[order], stop[order])
        self.sorted = [field[self.run] for field in (self.mass, self.depth, self.variance)]

    def floor(self, cost: Array, factors: Array, price: Array) -> Array:
        """F for each factor a and price λ, with tolls from the shortest paths under this cost per run."""
        edge = np.where(self.usable, self.mass * cost, np.inf)
        forward, backward = _distances(edge), _distances(edge[::-1, ::-1].T)[::-1]
        # An edge that lies on no path cannot be the end of a cell in a permissible partition.
        on_path = np.isfinite(forward + backward)
        potential = np.where(on_path, forward, 0) / 2 - np.where(on_path, backward, 0) / 2
        (start, stop), (mass, depth, variance) = self.run, self.sorted
        toll = np.where(on_path[start] & on_path[stop], (potential[stop] - potential[start]) / mass, -np.inf)
        least = np.array([_least(depth, factor * variance - toll, price) for factor in factors])
        total = potential[-1] - potential[0]
        return total + least - 1e-11 * (abs(total) + np.abs(least))


def _distances(edge: Array) -> Array:
    into, distance = np.ascontiguousarray(edge.T), np.zeros(len(edge))
    for stop in range(1, len(edge)):
        distance[stop] = (distance[:stop] + into[stop, :stop]).min()
    return distance


def _least(depth: Array, value: Array, price: Array) -> Array:
    """min(value + λ·depth) for each λ ≥ 0, given increasing depths."""
    record = np.flatnonzero(value < np.minimum.accumulate(np.append(np.inf, value[:-1])))
    return (value[record] + price[:, None] * depth[record]).min(axis=1)


def toll_floor(depths: Depths, parts: Terms, curves: Prices, start: IntervalFloor) -> tuple[float, bool]:
    """The floor, and whether some curved feature is cut more finely than its bins can follow."""
    from scipy.optimize import minimize

    n = depths.question.n
    classes, rest = _strong_classes(parts, start.price, n)
    finest = 1000 * start.price
    coarse = any(not shape.span and shape.variance * weights.max() > finest for shape, weights in rest.families)
    if not classes:
        return 0.0, coarse
    others = prices(rest, curves.price, n)
    wanted = np.array([min(_BINS_PER_PIECE * math.exp(c.entropy), c.shape.levels or 1e9) for c in classes])
    bins = wanted.clip(max=MAX_BINS)
    bins = bins * min(1, MAX_BINS / np.linalg.norm(bins))
    counts = [48 * max(2, math.ceil(count / 48)) for count in bins]
    tolled = [Tolled(c.shape, c.weight, count, n) for c, count in zip(classes, counts, strict=True)]
    typical = np.interp(start.price, curves.price[:-1], np.diff(curves.partition) / np.diff(curves.price))
    surcharge = max(float(np.interp(typical, depths.deep, depths.surcharge(start.share))), 1e-6)

    shares = sorted({start.share, depths.shares[-1]})

    def bound(point: Array) -> float:
        """The tolls price variance at 1 + surcharge and depth at `centre`, rising at the rate `bend`."""
        point = point.clip(-8, 8)
        centre = start.price * (1 + surcharge) * math.exp(point[0])
        extra, bend = min(surcharge * math.exp(point[1]), 1), float(np.clip(point[2], 1e-3, 1))
        base = centre * math.exp(-abs(point[3])) if others.partition[-1] else 0.0
        factors = np.unique(np.minimum([1, 1 + extra / 2, 1 + extra, 1 + 2 * extra, 1.55, 2], 2))
        price = np.unique(np.concatenate([[base], base * _JUST_ABOVE, centre * _AROUND]))
        price = price[price >= base]
        total = _untolled(others, rest.fixed, base, factors, price)
        for c, feature in zip(classes, tolled, strict=True):
            depth_cost = centre * (np.exp(bend * (feature.depth - c.entropy)) - math.exp(-bend * c.entropy)) / bend
            total += c.copies * feature.floor((1 + extra) * feature.variance + depth_cost, factors, price)
        table = np.array([conjugate(price, row, depths.deep) for row in total])
        return max(averaged(factors, table, share) for share in shares)

    def averaged(factors: Array, table: Array, share: float) -> float:
        factor = 1 + depths.surcharge(share)
        below = (np.searchsorted(factors, factor, "right") - 1).clip(0, len(factors) - 2)
        up, column = (factor - factors[below]) / np.diff(factors)[below], np.arange(len(below))
        # The conjugate is concave in the factor, so interpolating it errs low.
        return depths.average(table[below, column] * (1 - up) + table[below + 1, column] * up, share)

    first = np.array([0, 0, min(1, 2 / (2 + sum(c.copies for c in classes))), 0.7])
    first = first[: 4 if others.partition[-1] else 3]
    simplex = np.vstack([first, first + np.diag([0.3, 0.5, 0.2, -0.6][: len(first)])])
    options = {"initial_simplex": simplex, "maxfev": _EVALUATIONS, "fatol": 1e-4, "xatol": 10}
    found = minimize(lambda point: -bound(point) / start.value, first, method="Nelder-Mead", options=options)
    coarse |= any(want > 4 * count for want, count in zip(wanted, counts, strict=True))
    return float(-found.fun * start.value) * (1 - 1e-12), coarse


_JUST_ABOVE = 1 + np.geomspace(1e-3, 1, 24)
_AROUND = np.exp(np.sinh(np.linspace(-3, 3, 101)) * 0.6)


def _untolled(curves: Prices, fixed: float, base: float, factors: Array, price: Array) -> Array:
    """F for the other features: J at the price `base`, and G for what a and λ add beyond 1 and `base`."""
    extra = factors[:, None] - 1
    with np.errstate(over="ignore"):
        single = extra * np.interp((price - base) / np.maximum(extra, 1e-300), curves.price, curves.single)
    return np.interp(base, curves.price, curves.partition) + single + factors[:, None] * fixed


def _strong_classes(parts: Terms, price: float, n: int) -> tuple[list[_Class], Terms]:
    """The strongest features that are worth cutting near this price, and all the others."""
    variance = parts.bit_weight * parts.bit_pi * (1 - parts.bit_pi)
    plain = np.ones(len(variance), dtype=bool)
    families = list(parts.families)
    for pi in dict.fromkeys(parts.bit_pi[np.argsort(-variance)[:_MAX_CLASSES]].tolist()):
        plain &= parts.bit_pi != pi
        bit = Discrete(np.arange(2.0), np.array([1 - pi, pi]), np.arange(2.0))
        families.append((bit, parts.bit_weight[parts.bit_pi == pi]))
    families.sort(key=lambda family: -family[0].variance * family[1].max())

    classes: list[_Class] = []
    rest = []
    for k, (shape, weights) in enumerate(families):
        strong = np.zeros(len(weights), dtype=bool)
        if shape.ordered and len(classes) < _MAX_CLASSES and price > 0:
            table = parts.table(shape, weights, n)
            with np.errstate(over="ignore"):
                relative = price / (weights * shape.variance)
            strong = np.interp(relative / 4, table.price, table.partition) < 0.998 * table.partition[-1]
            slope = np.diff(table.partition) / np.diff(table.price)
            if shape.levels is None:
                # With more pieces than this, the untolled prices are tighter than the bins.
                strong &= np.interp(relative, table.price[:-1], slope) < math.log(16 if shape.span else MAX_BINS / 4)
            quota = max(4, (_MAX_CLASSES - len(classes)) // (len(families) - k))
            for weight, copies in zip(*ladder(weights[strong], quota), strict=True):
                entropy = np.interp(price / (weight * shape.variance), table.price[:-1], slope)
                classes.append(_Class(shape, float(weight), float(copies), max(float(entropy), 0)))
        if not strong.all():
            rest.append((shape, weights[~strong]))
    return classes, parts._replace(bit_weight=parts.bit_weight[plain], bit_pi=parts.bit_pi[plain], families=rest)
