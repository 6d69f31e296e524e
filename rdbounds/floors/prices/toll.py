"""The toll bound, which spreads each strong feature's cost of cutting over the feature's values.

A toll b_j is any function of feature j. With

    F(a, λ) = Σ_j [ E b_j + min over intervals I of (a·v + λt − E[b_j | I]) ],

an honest tree has

    risk ≥ E_x min_t [ max_λ (F(1 + h − θP₀, λ) − λt) + σ²h + θP₀·f(x)² ].

This holds for any tolls, so no search can make it invalid. See "The toll bound" in
docs/proofs/floors.md.

Features of one *kind* have the same law and proportional effects. A class of them may have many
different variances, so a few variances, called *rungs*, stand for them all, each with a number of
copies that need not be whole. A rung's tolls are constant on bins, and are stored as a *potential*,
which is the running total of mass times toll at each bin edge. A *run* is some consecutive bins.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rdbounds._core import RECURSION, Array, down
from rdbounds.cells.classes import are_classes, shape_of
from rdbounds.cells.runs import Runs, runs, shortest
from rdbounds.features import Feature
from rdbounds.floors.prices.cut_costs import (
    conjugate,
    costs_on_grid,
    cuttable,
    cuttable_without,
    ladder,
    prices,
)
from rdbounds.floors.prices.rarities import Rarities, rarities_of, shares_to_try
from rdbounds.floors.prices.shape_costs import Prices, usable_runs
from rdbounds.risk import Coverage, Honest

COVERS = Coverage((Honest,))

MAX_BINS = 720


class Tolls(NamedTuple):
    """The tolls for a class of features of one kind, which are divided into about `bins` bins."""

    members: Array
    bins: int
    #: The most rungs that may stand for the members' variances.
    rungs: int
    #: For each rung, the running total of mass times toll at each bin edge.
    potentials: tuple[Array, ...]


class Certificate(NamedTuple):
    """The tolls, the share θ, and the grids of a and λ on which F is computed."""

    classes: tuple[Tolls, ...]
    share: float
    factors: Array
    price: Array
    #: The price λ₀ at which the features without tolls are cut.
    base: float
    #: A curve with more variance than this is also priced for intervals smaller than its bins.
    fine_above: float
    #: What the user should be told if the floor turns out to be loose.
    note: str | None


class _SortedRuns(NamedTuple):
    """Some runs of bins, in increasing order of rarity."""

    start: Array
    stop: Array
    mass: Array
    rarity: Array
    variance: Array


@dataclass(frozen=True, eq=False)
class Tolled:
    """One rung of a class: some `copies` of a feature with this shape and this variance."""

    shape: Feature
    total_variance: float
    copies: float
    bins: int
    least_mass: float

    @cached_property
    def table(self) -> Runs:
        """The mass, the rarity and the variance of every run of the shape's bins."""
        return runs(self.shape, self.bins)

    @property
    def rarity(self) -> Array:
        """The rarity of each run."""
        return self.table.rarity

    @cached_property
    def variance(self) -> Array:
        """The variance of each run, lowered to allow for intervals that end inside a bin."""
        return self.total_variance * (self.table.safe_variance / self.shape.variance)

    @cached_property
    def usable(self) -> Array:
        """Whether each run could be the side of a permissible cell."""
        return usable_runs(self.shape, self.table, self.least_mass)

    @cached_property
    def on_path(self) -> Array:
        """Whether each bin edge lies on some partition into usable runs."""
        forward, backward = self.distances(self.rarity)
        return np.isfinite(forward + backward)

    @cached_property
    def _possible_runs(self) -> _SortedRuns:
        """The runs that occur in some partition into usable runs."""
        start, stop = np.nonzero(self.usable & self.on_path & self.on_path[:, None])
        order = np.argsort(self.rarity[start, stop], kind="stable")
        run = (start[order], stop[order])
        return _SortedRuns(*run, self.table.mass[run], self.rarity[run], self.variance[run])

    def distances(self, cost: Array) -> tuple[Array, Array]:
        """The shortest distances from the first edge to each edge, and from each to the last.

        A usable run's length is its mass times its `cost`.
        """
        length = np.where(self.usable, self.table.mass * cost, np.inf)
        from_first = _distances(length.T)
        to_last = _distances(length[::-1, ::-1])[::-1]
        return from_first, to_last

    def floor(self, potential: Array, factors: Array, price: Array) -> Array:
        """One copy's term of F, with a row for each factor a and a column for each price λ."""
        run = self._possible_runs
        mean_toll = (potential[run.stop] - potential[run.start]) / run.mass
        rows = [_least(run.rarity, a * run.variance - mean_toll, price) for a in factors]
        least = np.array(rows)
        overall_toll = potential[-1] - potential[0]
        return down(overall_toll + least, abs(overall_toll) + np.abs(least), RECURSION)


def _distances(length_into: Array) -> Array:
    """The shortest distance from edge 0 to each edge, where entry [e, s] leads from s to e."""
    length_into = np.ascontiguousarray(length_into)
    size = len(length_into) - 1
    return shortest(size, (length_into[edge, :edge] for edge in range(1, size + 1))).cost


def _least(rarity: Array, value: Array, price: Array) -> Array:
    """For each price λ ≥ 0, the least value + λ·rarity. The rarities must be in order."""
    record_low = np.flatnonzero(value < np.minimum.accumulate(np.append(np.inf, value[:-1])))
    return (value[record_low] + price[:, None] * rarity[record_low]).min(axis=1)


class Layout(NamedTuple):
    """The part of a check that does not depend on the tolls' values."""

    #: The rungs of each class.
    rungs: list[list[Tolled]]
    #: J and G for the features without tolls.
    untolled: Prices


def layout(question: Honest, classes: tuple[Tolls, ...], fine_above: float) -> Layout:
    """Divide the model's features into the rungs of these classes, and the rest."""
    model = question.model
    least_mass = question.least_mass
    rungs = []
    for tolls in classes:
        shape = shape_of(model, int(tolls.members[0]))
        variances, counts = ladder(model.variances[tolls.members], tolls.rungs)
        of_class = []
        for variance, copies in zip(variances, counts, strict=True):
            of_class.append(Tolled(shape, variance, copies, tolls.bins, least_mass))
        rungs.append(of_class)

    rest = cuttable_without(question, [tolls.members for tolls in classes])
    grid = costs_on_grid(question, fine_above, 0.0).price
    return Layout(rungs, prices(rest._replace(fine_above=fine_above), grid, least_mass))


def declines(question: Honest) -> str | None:
    """Why the bound does not apply, if it does not."""
    return COVERS.declines(question)


def check(question: Honest, certificate: Certificate) -> float:
    """The floor that the certificate proves, or 0 if it does not fit the model."""
    classes = certificate.classes
    if declines(question):
        return 0.0
    if not are_classes(question.model, question.least_mass, [tolls.members for tolls in classes]):
        return 0.0
    if not all(2 < tolls.bins <= MAX_BINS and tolls.rungs > 2 for tolls in classes):
        return 0.0

    features = layout(question, classes, certificate.fine_above)
    for tolls, rungs in zip(classes, features.rungs, strict=True):
        edge_counts = [len(rung.rarity) for rung in rungs]
        if edge_counts != [len(potential) for potential in tolls.potentials]:
            return 0.0
    return floor_on(question, certificate, features)


def floor_on(question: Honest, certificate: Certificate, features: Layout) -> float:
    """The floor from a certificate that is known to fit this layout."""
    factors = np.union1d(np.clip(certificate.factors, 1, 2), [1, 2])
    base = max(certificate.base, 0)
    price = np.union1d(np.maximum(certificate.price, base), [base])

    # This is F, with a row for each factor a and a column for each price λ.
    total = _untolled(features.untolled, cuttable(question).uncut_variance, base, factors, price)
    for tolls, rungs in zip(certificate.classes, features.rungs, strict=True):
        pairs = zip(rungs, tolls.potentials, strict=True)
        total += sum(rung.copies * rung.floor(toll, factors, price) for rung, toll in pairs)

    steps = rarities_of(question)
    by_factor = np.array([conjugate(price, row, steps.rarity) for row in total])
    shares = {float(np.clip(certificate.share, 0, 1)), shares_to_try(question)[-1]}
    return down(max(_averaged(steps, factors, by_factor, share) for share in shares))


def _averaged(steps: Rarities, factors: Array, by_factor: Array, share: float) -> float:
    """The bound for one share θ, given max_λ (F(a, λ) − λt) by factor a and step of rarity t.

    Each step has its own factor 1 + h − θP₀. The best lower bound on a cell's cost is concave in
    the factor, so interpolating between the two nearest factors errs low.
    """
    factor = 1 + steps.surcharge(share)
    below = (np.searchsorted(factors, factor, "right") - 1).clip(0, len(factors) - 2)
    part_above = (factor - factors[below]) / np.diff(factors)[below]
    step = np.arange(len(below))
    cost = by_factor[below, step] * (1 - part_above) + by_factor[below + 1, step] * part_above
    return steps.average(cost, share)


def _untolled(curves: Prices, fixed: float, base: float, factors: Array, price: Array) -> Array:
    """The terms of F for the features without tolls, by factor a and price λ.

    They pay J at the price `base`, and the least (a − 1)·v + (λ − base)·t of a single interval.
    `fixed` is the variance of the bits that are too rare to be cut.
    """
    extra = factors[:, None] - 1
    with np.errstate(over="ignore"):
        relative_price = (price - base) / np.maximum(extra, 1e-300)
        single = extra * np.interp(relative_price, curves.price, curves.single)
    return np.interp(base, curves.price, curves.partition) + single + factors[:, None] * fixed
