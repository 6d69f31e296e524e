"""The toll bound: the interval bound with each strong feature's partition cost spread over its values.

A toll b_j(x_j) is any function of one feature. With F(a, λ) = Σ_j [E b_j + min_I (a·v + λt − E[b_j | I])],

    R* ≥ E_x min_t [ max_λ (F(1 + h − θP₀, λ) − λt) + σ²h + θP₀·f(x)² ].

The search only picks the tolls, so it cannot make the bound invalid. docs/proofs/floors.md has the proof.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.rounding import RECURSION, down
from rdbounds.cells.runs import runs
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature
from rdbounds.floors.prices.cell_cost import depths_of
from rdbounds.floors.prices.cut_costs import (
    Cuttable,
    Prices,
    conjugate,
    curves_of,
    cuttable,
    ladder,
    prices,
    usable_runs,
)
from rdbounds.floors.prices.interval import best_certificate
from rdbounds.risk.question import UNRELATED, Question

NAME = "toll"
_MAX_CLASSES = 24
MAX_BINS = 720
_BINS_PER_PIECE = 64
_EVALUATIONS = 48
_COARSE = "the best tree cuts a feature more finely than the floor's bins can follow"


class _Class(NamedTuple):
    shape: Feature
    weight: float
    copies: float
    #: The mean depth of its best partition at the interval bound's price.
    entropy: float


class Certificate(NamedTuple):
    """The running total of mass·toll at each bin edge, class after class, and the grids of a and λ to be tightest on.

    The other features are partitioned at the price `base`.
    """

    potentials: Array
    factors: Array
    price: Array
    base: float
    note: str | None


class Tolled:
    """One class of features with the runs that a cell of a permissible partition can have, sorted by depth."""

    def __init__(self, shape: Feature, weight: float, bins: int, least: float) -> None:
        table = runs(shape, bins)
        self.usable = usable_runs(shape, table, least)
        self.mass, self.depth, self.variance = table.mass, table.depth, weight * table.safe_variance
        self.on_path = np.isfinite(sum(self._distances(self.depth)))
        start, stop = np.nonzero(self.usable & self.on_path & self.on_path[:, None])
        order = np.argsort(self.depth[start, stop], kind="stable")
        self.run = (start[order], stop[order])
        self.sorted = [field[self.run] for field in (self.mass, self.depth, self.variance)]

    def _distances(self, cost: Array) -> tuple[Array, Array]:
        edge = np.where(self.usable, self.mass * cost, np.inf)
        return _distances(edge), _distances(edge[::-1, ::-1].T)[::-1]

    def potential(self, cost: Array) -> Array:
        """Tolls from the shortest paths under this cost per run."""
        forward, backward = (np.where(self.on_path, distance, 0) for distance in self._distances(cost))
        return forward / 2 - backward / 2

    def floor(self, potential: Array, factors: Array, price: Array) -> Array:
        """F for each factor a and price λ."""
        (start, stop), (mass, depth, variance) = self.run, self.sorted
        toll = (potential[stop] - potential[start]) / mass
        least = np.array([_least(depth, factor * variance - toll, price) for factor in factors])
        total = potential[-1] - potential[0]
        return down(total + least, abs(total) + np.abs(least), RECURSION)


def _distances(edge: Array) -> Array:
    into, distance = np.ascontiguousarray(edge.T), np.zeros(len(edge))
    for stop in range(1, len(edge)):
        distance[stop] = (distance[:stop] + into[stop, :stop]).min()
    return distance


def _least(depth: Array, value: Array, price: Array) -> Array:
    """min(value + λ·depth) for each λ ≥ 0, given increasing depths."""
    record = np.flatnonzero(value < np.minimum.accumulate(np.append(np.inf, value[:-1])))
    return (value[record] + price[:, None] * depth[record]).min(axis=1)


class _Layout(NamedTuple):
    """The features that get tolls, J and G of the rest, and whether some feature is cut more finely than its bins."""

    classes: list[tuple[_Class, Tolled]]
    others: Prices
    coarse: bool


@lru_cache(maxsize=1)
def _layout(question: Question) -> _Layout:
    start, least = best_certificate(question), question.least_mass
    classes, rest = _strong_classes(cuttable(question)._replace(fine_above=start.fine_above), start.price, least)
    wanted = np.array([min(_BINS_PER_PIECE * math.exp(c.entropy), c.shape.levels or 1e9) for c in classes])
    bins = wanted.clip(max=MAX_BINS)
    counts = 48 * np.maximum(2, np.ceil(bins * min(1, MAX_BINS / (np.linalg.norm(bins) or 1)) / 48)).astype(int)
    coarse = any(not shape.span and shape.variance * w.max() > 1000 * start.price for shape, w in rest.families)
    return _Layout(
        [(c, Tolled(c.shape, c.weight, count, least)) for c, count in zip(classes, counts.tolist(), strict=True)],
        prices(rest, curves_of(question, start.fine_above).price, least),
        coarse or bool((wanted > 4 * counts).any()),
    )


def declines(question: Question) -> str | None:
    if cuttable(question).even:
        return UNRELATED
    layout = _layout(question)
    return None if layout.classes else _COARSE if layout.coarse else UNRELATED


def check(question: Question, certificate: Certificate) -> float:
    depths, (classes, others, _) = depths_of(question), _layout(question)
    factors, base = np.union1d(np.clip(certificate.factors, 1, 2), [1, 2]), max(certificate.base, 0)
    price = np.union1d(np.maximum(certificate.price, base), [base])
    total = _untolled(others, cuttable(question).fixed, base, factors, price)
    ends = np.cumsum([len(feature.mass) for _, feature in classes])
    for (c, feature), potential in zip(classes, np.split(certificate.potentials, ends), strict=False):
        total += c.copies * feature.floor(potential, factors, price)
    table = np.array([conjugate(price, row, depths.deep) for row in total])

    def averaged(share: float) -> float:
        factor = 1 + depths.surcharge(share)
        below = (np.searchsorted(factors, factor, "right") - 1).clip(0, len(factors) - 2)
        up, column = (factor - factors[below]) / np.diff(factors)[below], np.arange(len(below))
        # The conjugate is concave in the factor, so interpolating it errs low.
        return depths.average(table[below, column] * (1 - up) + table[below + 1, column] * up, share)

    return down(max(map(averaged, {best_certificate(question).share, depths.shares[-1]})))


def search(question: Question, scale: float) -> Certificate:
    from scipy.optimize import minimize

    start, depths, (classes, others, coarse) = best_certificate(question), depths_of(question), _layout(question)
    curves = curves_of(question, start.fine_above)
    typical = np.interp(start.price, curves.price[:-1], np.diff(curves.partition) / np.diff(curves.price))
    surcharge = max(float(np.interp(typical, depths.deep, depths.surcharge(start.share))), 1e-6)

    def certificate(point: Array) -> Certificate:
        """The tolls price variance at 1 + surcharge and depth at `centre`, rising at the rate `bend`."""
        point = point.clip(-8, 8)
        centre = start.price * (1 + surcharge) * math.exp(point[0])
        extra, bend = min(surcharge * math.exp(point[1]), 1), float(np.clip(point[2], 1e-3, 1))
        base = centre * math.exp(-abs(point[3])) if others.partition[-1] else 0.0
        potentials = []
        for c, feature in classes:
            depth_cost = centre * (np.exp(bend * (feature.depth - c.entropy)) - math.exp(-bend * c.entropy)) / bend
            potentials.append(feature.potential((1 + extra) * feature.variance + depth_cost))
        factors, price = (
            1 + np.array([extra / 2, extra, 2 * extra, 0.55]),
            np.append(base * _JUST_ABOVE, centre * _AROUND),
        )
        return Certificate(np.concatenate(potentials), factors, price, base, _COARSE if coarse else None)

    first = np.array([0, 0, min(1, 2 / (2 + sum(c.copies for c, _ in classes))), 0.7])
    first = first[: 4 if others.partition[-1] else 3]
    simplex = np.vstack([first, first + np.diag([0.3, 0.5, 0.2, -0.6][: len(first)])])
    options = {"initial_simplex": simplex, "maxfev": _EVALUATIONS, "fatol": 1e-4, "xatol": 10}
    found = minimize(lambda x: -check(question, certificate(x)) / scale, first, method="Nelder-Mead", options=options)
    return certificate(found.x)


_JUST_ABOVE = 1 + np.geomspace(1e-3, 1, 24)
_AROUND = np.exp(np.sinh(np.linspace(-3, 3, 101)) * 0.6)


def _untolled(curves: Prices, fixed: float, base: float, factors: Array, price: Array) -> Array:
    """F for the other features: J at the price `base`, and G for what a and λ add beyond 1 and `base`."""
    extra = factors[:, None] - 1
    with np.errstate(over="ignore"):
        single = extra * np.interp((price - base) / np.maximum(extra, 1e-300), curves.price, curves.single)
    return np.interp(base, curves.price, curves.partition) + single + factors[:, None] * fixed


def _strong_classes(parts: Cuttable, price: float, least: float) -> tuple[list[_Class], Cuttable]:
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
            table = parts.table(shape, weights, least)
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
