"""The toll bound: the interval bound with each strong feature's partition cost spread over its values.

A toll b_j(x_j) is any function of one feature. With F(a, λ) = Σ_j [E b_j + min_I (a·v + λt − E[b_j | I])],

    R* ≥ E_x min_t [ max_λ (F(1 + h − θP₀, λ) − λt) + σ²h + θP₀·f(x)² ].

The search only picks the tolls, so it cannot make the bound invalid. docs/proofs/floors.md has the proof.
"""

from typing import NamedTuple

import numpy as np

from rdbounds._core import RECURSION, Array, down
from rdbounds.cells.classes import are_classes, shape_of
from rdbounds.cells.runs import runs, shortest
from rdbounds.features import Feature
from rdbounds.floors.prices import cut_costs
from rdbounds.floors.prices.cut_costs import (
    Prices,
    conjugate,
    curves_of,
    cuttable,
    ladder,
    prices,
    usable_runs,
)
from rdbounds.floors.prices.interval import depths_of
from rdbounds.risk import Kind, Question

MAX_BINS = 720


class Tolls(NamedTuple):
    """Features of one kind, in about `bins` bins. Their sizes are shared among a ladder of at most `rungs`."""

    members: Array
    bins: int
    rungs: int
    #: For each rung, the running total of mass·toll at each bin edge.
    potentials: tuple[Array, ...]


class Certificate(NamedTuple):
    """The tolls, θ, and the grids of a and λ to be tightest on. Other features are cut at the price `base`."""

    classes: tuple[Tolls, ...]
    share: float
    factors: Array
    price: Array
    base: float
    fine_above: float
    note: str | None


class Tolled:
    """Some `copies` of one feature, with the runs that a cell of a permissible partition can have, sorted by depth."""

    def __init__(
        self, shape: Feature, variance: float, copies: float, bins: int, least: float
    ) -> None:
        table, self.copies = runs(shape, bins), copies
        self.usable = usable_runs(shape, table, least)
        self.mass, self.rarity = table.mass, table.rarity
        self.variance = variance * (table.safe_variance / shape.variance)
        self.on_path = np.isfinite(sum(self.distances(self.rarity)))
        start, stop = np.nonzero(self.usable & self.on_path & self.on_path[:, None])
        order = np.argsort(self.rarity[start, stop], kind="stable")
        self.run = (start[order], stop[order])
        self.sorted = [field[self.run] for field in (self.mass, self.rarity, self.variance)]

    def distances(self, cost: Array) -> tuple[Array, Array]:
        """From the first edge to each, and from each to the last, under this cost per run."""
        edge, size = np.where(self.usable, self.mass * cost, np.inf), len(cost) - 1
        ends = (np.ascontiguousarray(into) for into in (edge.T, edge[::-1, ::-1]))
        forward, backward = (
            shortest(size, (into[e, :e] for e in range(1, size + 1)))[0] for into in ends
        )
        return forward, backward[::-1]

    def floor(self, potential: Array, factors: Array, price: Array) -> Array:
        """F for each factor a and price λ."""
        (start, stop), (mass, depth, variance) = self.run, self.sorted
        toll = (potential[stop] - potential[start]) / mass
        least = np.array([_least(depth, factor * variance - toll, price) for factor in factors])
        total = potential[-1] - potential[0]
        return down(total + least, abs(total) + np.abs(least), RECURSION)


def _least(depth: Array, value: Array, price: Array) -> Array:
    """min(value + λ·depth) for each λ ≥ 0, given increasing depths."""
    record = np.flatnonzero(value < np.minimum.accumulate(np.append(np.inf, value[:-1])))
    return (value[record] + price[:, None] * depth[record]).min(axis=1)


def declines(question: Question) -> str | None:
    return question.outside(Kind.HONEST)


def layout(
    question: Question, classes: tuple[Tolls, ...], fine_above: float
) -> tuple[list[list[Tolled]], Prices]:
    """The rungs of each class, and J and G of the other features."""
    model, least = question.model, question.least_mass
    ladders = (
        zip(*ladder(model.variances[one.members], one.rungs), strict=True) for one in classes
    )
    rungs = [
        [Tolled(shape_of(model, int(one.members[0])), *rung, one.bins, least) for rung in sizes]
        for one, sizes in zip(classes, ladders, strict=True)
    ]
    rest = cut_costs.cuttable_without(question, [one.members for one in classes])._replace(
        fine_above=fine_above
    )
    return rungs, prices(rest, curves_of(question, fine_above).price, least)


def check(question: Question, certificate: Certificate) -> float:
    classes = certificate.classes
    if declines(question) or not are_classes(
        question.model, question.least_mass, [one.members for one in classes]
    ):
        return 0.0
    if not all(2 < one.bins <= MAX_BINS and one.rungs > 2 for one in classes):
        return 0.0
    rungs, others = layout(question, classes, certificate.fine_above)
    fits = [[len(rung.mass) for rung in one] for one in rungs] == [
        list(map(len, one.potentials)) for one in classes
    ]
    return floor_on(question, certificate, rungs, others) if fits else 0.0


def floor_on(
    question: Question, certificate: Certificate, rungs: list[list[Tolled]], others: Prices
) -> float:
    depths = depths_of(question)
    factors, base = np.union1d(np.clip(certificate.factors, 1, 2), [1, 2]), max(certificate.base, 0)
    price = np.union1d(np.maximum(certificate.price, base), [base])
    total = _untolled(others, cuttable(question).fixed, base, factors, price)
    for one, features in zip(certificate.classes, rungs, strict=True):
        total += sum(
            f.copies * f.floor(p, factors, price)
            for f, p in zip(features, one.potentials, strict=True)
        )
    table = np.array([conjugate(price, row, depths.deep) for row in total])

    def averaged(share: float) -> float:
        factor = 1 + depths.surcharge(share)
        below = (np.searchsorted(factors, factor, "right") - 1).clip(0, len(factors) - 2)
        up, column = (factor - factors[below]) / np.diff(factors)[below], np.arange(len(below))
        # The conjugate is concave in the factor, so interpolating it errs low.
        return depths.average(
            table[below, column] * (1 - up) + table[below + 1, column] * up, share
        )

    return down(max(map(averaged, {float(np.clip(certificate.share, 0, 1)), depths.shares[-1]})))


def _untolled(curves: Prices, fixed: float, base: float, factors: Array, price: Array) -> Array:
    """F for the other features: J at the price `base`, and G for what a and λ add beyond 1 and `base`."""
    extra = factors[:, None] - 1
    with np.errstate(over="ignore"):
        single = extra * np.interp(
            (price - base) / np.maximum(extra, 1e-300), curves.price, curves.single
        )
    return np.interp(base, curves.price, curves.partition) + single + factors[:, None] * fixed
