"""The certificate of the local-price floor, and its check.

The price λ(x) of rarity varies with x through a sum of whole scores, one for each strong feature.
The floor is the sum of three terms:

    risk ≥ E ψ(x) + E J(λ(x)) + Σ_j E L_j.

Here ψ is what a leaf at x costs beyond the price of its rarity, J is the cost of cutting the
features without scores, and L_j is the cost of the cheapest partition of a fibre along the scored
feature j. See docs/proofs/local-price.md.

The weight η(x) is an extra charge on variance, which applies up to each feature's `clip`. The
*ramp* is the least price of further rarity for a cell that is already rare, and Q(t, λ) is the
total that a cell of rarity t pays. A minimum over t is taken on short *steps* of rarity. A `table`
holds the mass and the variance of every run of a feature's consecutive bins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, up
from rdbounds.cells.classes import are_classes
from rdbounds.cells.runs import Runs, runs_of
from rdbounds.floors.prices.cut_costs import Cuttable, conjugate, cuttable_without, prices
from rdbounds.floors.prices.fibres import Ramp, cheapest, rarity_charge, variance_charge
from rdbounds.floors.prices.rarities import rarities_of
from rdbounds.models import FullModel
from rdbounds.risk import Budget, Coverage, Honest, Question

COVERS = Coverage((Honest, Budget))

#: A certificate's bins are made by merging about this many.
FINEST = 4096
#: Limits on the size of the sum of scores, and of the logarithm of a price's or a weight's factor.
#: Beyond them, a chance that matters could underflow.
_MAX_SUM = 50_000
_MAX_LOG = 600
#: The law of a sum of no scores.
_SURE = np.ones(1)
#: ψ is computed on blocks of about this many pairs of a sum and a step, to limit the memory.
_BLOCK = 100_000


class Scored(NamedTuple):
    """A class of features of one kind, which share their bins, their scores and their clip."""

    members: Array
    #: The values of x that separate the bins.
    cuts: Array
    #: A whole number for each bin.
    scores: Array
    #: B_j, the most variance on which the weight η is charged.
    clip: float


class Certificate(NamedTuple):
    """Where the scores sum to S, λ is price·exp(step·S) and η is weight·exp(weight_step·S)."""

    price: float
    step: float
    weight: float
    weight_step: float
    #: The two parameters of the `Ramp`.
    rate: float
    bend: float
    classes: tuple[Scored, ...]


def declines(question: Honest | Budget) -> str | None:
    """Why the floor does not apply, if it does not."""
    return COVERS.declines(question)


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves, or 0 if it does not fit the model."""
    if declines(question) or not _is_well_formed(question, certificate):
        return 0.0
    classes = certificate.classes
    # Whatever overflows ends as −∞ or NaN, and proves nothing.
    with np.errstate(all="ignore"):
        binned = [_binned(question.model, scored) for scored in classes]
        scoring = Scoring(question, classes, binned, certificate.price, more_bins=True)
        return float(np.fmax(scoring.floor(certificate), 0))


def _is_well_formed(question: Honest | Budget, certificate: Certificate) -> bool:
    """Whether the certificate meets the conditions of the proof, and the limits on its size."""
    *numbers, classes = certificate
    if min(numbers) < 0:
        return False
    if not are_classes(question.model, question.least_mass, [scored.members for scored in classes]):
        return False

    largest_sum = 0.0
    for scored in classes:
        if len(scored.scores) != len(scored.cuts) + 1 or scored.clip < 0:
            return False
        largest_sum += len(scored.members) * float(np.abs(scored.scores).max())
    largest_log = largest_sum * max(certificate.step, certificate.weight_step)
    return largest_sum <= _MAX_SUM and largest_log <= _MAX_LOG


def _binned(model: FullModel, scored: Scored) -> tuple[Runs, Array]:
    """The runs of a class's bins, and the score of each bin.

    Every member is charged as the weakest is. Each cut moves down to an edge of the finest bins.
    """
    weakest = int(scored.members[model.variances[scored.members].argmin()])
    finest = model.feature(weakest).bins(FINEST)
    # For each of the finest bins, this is the certificate's bin that holds its upper end.
    wide_bin = np.searchsorted(np.sort(scored.cuts), np.append(finest.cuts, np.inf))
    starts = np.flatnonzero(np.diff(wide_bin, prepend=-1))
    return runs_of(finest.merged(starts)), scored.scores[wide_bin[starts]].astype(int)


def own_h(question: Question, table: Runs) -> Array:
    """h̃ on each run, which is at most the h of any cell with that side. A budget has 0."""
    return question.capped().h(np.maximum(table.mass, question.least_mass))


class LeafCosts(NamedTuple):
    """For each step of rarity: its largest t, its least h, and h·(σ² + V_min)."""

    rarity: Array
    h: Array
    cost: Array

    def thinned(self, stride: int) -> "LeafCosts":
        """One step in every `stride`, taken backwards so that the largest rarity is always kept."""
        return LeafCosts(*(field[::-stride] for field in self))

    def about(self, count: int) -> "LeafCosts":
        """The steps thinned to at most `count`."""
        return self.thinned(1 + len(self.rarity) // count)


class _SumLaws(NamedTuple):
    """Laws of sums of scores. Each lists the chances of consecutive sums, from the lowest."""

    sums: Array
    #: The chance of each of the `sums` over all scored features.
    chance: Array
    #: For each class, the law of the sum over all scored features but one of its members.
    without_one: list[Array]


@dataclass(frozen=True, eq=False)
class Scoring:
    """The floor for fixed bins and scores, as a function of a certificate's other numbers."""

    question: Honest | Budget
    classes: Sequence[Scored]
    #: For each class, the runs of its bins and the score of each bin.
    binned: list[tuple[Runs, Array]]
    #: A price near those that will be tried.
    price: float
    #: Whether the features without scores get as many bins as they need, which is slower.
    more_bins: bool = False

    @cached_property
    def rest(self) -> Cuttable:
        """The features without scores."""
        rest = cuttable_without(self.question, [scored.members for scored in self.classes])
        return rest.focused_on(self.price) if self.more_bins else rest

    @cached_property
    def leaf_costs(self) -> LeafCosts:
        """What an honest leaf costs on each step of rarity."""
        steps = rarities_of(self.question)
        grid = np.append(0, self.price * np.geomspace(1e-6, 1e3, 1000))
        single = prices(self.rest, grid, self.question.least_mass).single
        least_variance = (self.rest.uncut_variance + conjugate(grid, single, steps.rarity)).clip(0)
        return LeafCosts(steps.rarity, steps.h, steps.noise + steps.h * least_variance)

    @cached_property
    def _counts(self) -> list[int]:
        return [len(scored.members) for scored in self.classes]

    @cached_property
    def _own_h(self) -> list[Array]:
        return [own_h(self.question, table) for table, _ in self.binned]

    @cached_property
    def _laws(self) -> _SumLaws:
        """The features are independent, so the law of a sum of their scores is a convolution."""
        lowest_sum = 0
        all_but_one = []
        whole_class = []
        for (table, scores), count in zip(self.binned, self._counts, strict=True):
            lowest_sum += count * int(scores.min())
            one_member = np.bincount(scores - scores.min(), table.bins.moments.mass)
            all_but_one.append(reduce(np.convolve, [one_member] * (count - 1), _SURE))
            whole_class.append(np.convolve(one_member, all_but_one[-1]))

        # Entry k is the law for the classes before class k, or for class k and those after it.
        before = list(accumulate(whole_class, np.convolve, initial=_SURE))
        onward = list(accumulate(whole_class[::-1], np.convolve, initial=_SURE))[::-1]
        without_one = [
            np.convolve(np.convolve(before[k], own), onward[k + 1])
            for k, own in enumerate(all_but_one)
        ]
        return _SumLaws(lowest_sum + np.arange(len(before[-1])), before[-1], without_one)

    def floor(self, certificate: Certificate, stride: int = 1) -> float:
        """The floor. With a `stride` above 1 it is only an estimate, from some sums and steps."""
        fibres = sum(self._fibre_cost(certificate, k, stride) for k in range(len(self.classes)))
        total_clip = np.dot(self._counts, [scored.clip for scored in certificate.classes])
        return self.with_fibres(certificate, fibres, total_clip, stride)

    def _fibre_cost(self, certificate: Certificate, k: int, stride: int) -> float:
        """Σ E L_j over the members of class k."""
        table, scores = self.binned[k]
        chance = self._laws.without_one[k]
        # No fibre costs less than 0, so the unlikely ones may be left out.
        likely = np.flatnonzero(chance * table.variance[0, -1] > 1e-6 * certificate.price)
        if not len(likely):
            return 0.0
        computed = np.union1d(likely[::stride], likely[-1:])
        other_scores = self._laws.sums[computed] - scores.min()

        weight = certificate.weight if self.question.averages_samples else 0.0
        for_variance = variance_charge(
            table,
            self._own_h[k],
            certificate.classes[k].clip,
            own=np.exp(certificate.weight_step * scores),
            others=weight * np.exp(certificate.weight_step * other_scores),
        )
        for_rarity = rarity_charge(
            table,
            Ramp(certificate.rate, certificate.bend),
            own=np.exp(certificate.step * scores),
            others=certificate.price * np.exp(certificate.step * other_scores),
        )
        cost = cheapest(table, self.question.least_mass, for_variance, for_rarity).cost[-1]
        return self._counts[k] * np.interp(likely, computed, cost) @ chance[likely]

    def with_fibres(
        self, certificate: Certificate, fibres: float, clip: float, stride: int = 1
    ) -> float:
        """The floor, given Σ E L_j as `fibres` and the sum B of the scored features' clips."""
        question = self.question
        chance = self._laws.chance
        price = certificate.price * np.exp(certificate.step * self._laws.sums)
        unscored = prices(self.rest, price, question.least_mass).partition @ chance
        cuts = fibres + self.rest.uncut_variance + unscored
        if isinstance(question, Budget):
            psi = _psi_for_budget(price, certificate.rate, question.leaves)
        else:
            psi = self._psi_for_honest_tree(certificate, price, clip, stride)

        # The rounding error is in proportion to the terms' sizes before they cancel.
        price_terms = (1 + sum(self._counts)) * (price + certificate.rate)
        size = abs(cuts) + (np.abs(psi) + price_terms) @ chance
        return down(cuts + psi @ chance, size, QUADRATURE)

    def _psi_for_honest_tree(
        self, certificate: Certificate, price: Array, clip: float, stride: int
    ) -> Array:
        """For each sum of scores, the least over t of h·(σ² + V_min) − (η − h)₊·B − Q(t, λ)."""
        ramp = Ramp(certificate.rate, certificate.bend)
        weight = certificate.weight * np.exp(certificate.weight_step * self._laws.sums)
        rarity, h, leaf_cost = self.leaf_costs.thinned(stride * stride)

        # This crude bound serves for the unlikely sums.
        psi = -weight * clip - ramp.cost(rarity[0], price)
        likely = np.flatnonzero(self._laws.chance * price > 1e-8 * certificate.price)
        for block in np.array_split(likely, len(likely) * len(rarity) // _BLOCK + 1):
            excess_weight = np.maximum(weight[block, None] - h, 0)
            charged = ramp.cost(rarity, price[block, None]) + excess_weight * clip
            psi[block] = (leaf_cost - up(charged, charged + ramp.rate)).min(axis=1)
        return psi


def _psi_for_budget(price: Array, rate: float, leaves: int) -> Array:
    """For each price λ, the least over t of c·(e^t − K) − Q(t, λ), where c is the rate."""
    return np.maximum(price, rate) - price * np.maximum(np.log(price / rate), 0) - rate * leaves
