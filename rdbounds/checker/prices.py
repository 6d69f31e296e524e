"""The local-price floor. See "The theorem" and "The check" in docs/proofs/local-price.md.

    risk ≥ E ψ(x) + Σ_{scored j} E L_j + E J(λ(x))

L_j is the cost of the cheapest partition of the fibre through x along feature j, and J is the same
for all the features without scores. With no scores at all, this is the interval bound.
"""

import math
from typing import NamedTuple

import numpy as np
from flint import arb

from .balls import ONE, ZERO, above, below, need, total
from .fibres import Terms, cheapest
from .fields import Fields
from .floats import CAP, DOWN, MAX_RARITY, ROUNDING_WORK, STEP, UP, Array, lows, step_masses
from .question import Budget, Honest, Question
from .scores import ScoredClass, SumLaws, read_classes
from .shapes import Shape
from .unscored import TRIAL_MULTIPLES, unscored_costs
from .work import spend

KEYS = ("price", "step", "weight", "weight_step", "rate", "bend", "classes", "cuts")
#: No number of the proof may be larger. Underflow raises the floor by less than 1/`_LARGE`, which
#: is taken off it.
_LARGE = 1e270
#: A fibre is left out if its chance times its feature's variance is under this share of the price.
_NEGLIGIBLE = 1e-7


class Proof(NamedTuple):
    """The fields of the proof, which "The certificate" explains.

    Where the scores sum to S, λ is price·exp(step·S) and η is weight·exp(weight_step·S). The ramp
    is p(t) = rate·exp(min(t, bend)).
    """

    price: float
    step: float
    weight: float
    weight_step: float
    rate: float
    bend: float
    classes: list[ScoredClass]
    #: The cuts between the bins on which a shape's J and G are found.
    cuts: dict[Shape, list[float]]


class Tables(NamedTuple):
    """What the three terms of the floor share."""

    laws: SumLaws
    #: λ and η at each value of S, from the lowest.
    prices: list[arb]
    weights: list[arb]
    #: The ramp that is used in place of p. It is constant on each step of rarity, and at most p.
    ramp: Array
    #: At most h on each step of rarity that a permissible cell can have. It is 0 for K leaves.
    h: Array
    #: For the features without scores, J at each of `prices` and G at each trial price.
    unscored_partition: Array
    unscored_single: Array


@np.errstate(all="ignore")  # What overflows is capped, or ends as −∞ or NaN and proves nothing.
def local_price(question: Question, fields: Fields) -> arb:
    """The floor E ψ + Σ_{scored j} E L_j + E J, less an allowance for underflow."""
    proof = read_proof(question, fields)
    tables = tabulate(question, proof)
    return (
        mean_of_psi(question, proof, tables)
        + scored_fibres(question, proof, tables)
        + unscored_fibres(tables)
        - 1 / _LARGE
    )


def read_proof(question: Question, fields: Fields) -> Proof:
    """Steps 1 and 2: test the fields, and find the moments of the scored features' bins."""
    entries = question.model.entries
    lists = zip(entries, fields.items("cuts", len(entries)), strict=True)
    return Proof(
        price=fields.number("price", 1 / _LARGE, _LARGE),
        step=fields.number("step", 0, _LARGE),
        weight=fields.number("weight", 0, _LARGE),
        weight_step=fields.number("weight_step", 0, _LARGE),
        rate=fields.number("rate", 0, _LARGE),
        bend=fields.number("bend", 0, _LARGE),
        cuts={entry.shape: item.rising("") for entry, item in lists},
        classes=read_classes(question.model, fields),
    )


def tabulate(question: Question, proof: Proof) -> Tables:
    """Step 3: find the law of S, and tabulate what depends on S alone or on the rarity alone."""
    if isinstance(question, Honest):
        h = _least_h(question)
        weight = proof.weight
    else:
        h = np.zeros(1)
        weight = 0.0
    laws = SumLaws(proof.classes)
    lowest = sum(len(one.members) * one.lowest_score for one in proof.classes)
    sums = range(lowest, lowest + len(laws.of_all()))
    spend(40 * len(sums))
    prices = [proof.price * (arb(proof.step) * score_sum).exp() for score_sum in sums]
    weights = [weight * (arb(proof.weight_step) * score_sum).exp() for score_sum in sums]
    # At the start t of each step, c/max(e^−t, e^−b) is p(t) = c·exp(min(t, b)).
    ramp = proof.rate / step_masses().clip(math.exp(-proof.bend)) * DOWN

    unscored = question.model.others(j for one in proof.classes for j in one.members)
    costs = unscored_costs(question, unscored, proof.cuts, proof.price, lows(prices, high=_LARGE))
    return Tables(laws, prices, weights, ramp, h, costs.partition, costs.single)


def _least_h(question: Honest) -> Array:
    """The least h on each step of rarity, up to that of the rarest permissible cell.

    h has a single peak, so on a step it is at least the smaller of its values at the two ends.
    """
    need(question.least_mass > math.exp(1 - MAX_RARITY), "this floor needs a min_leaf above 0")
    rarest_point = ONE
    for feature, count in question.model.counts.items():
        rarest_point *= arb(feature.shape.rarest) ** count
    smallest = rarest_point.max(question.least_mass)
    step_count = int(above(-smallest.log()) / STEP) + 1
    spend(2 * ROUNDING_WORK * step_count)
    masses = (arb(-step * STEP).exp().max(smallest) for step in range(step_count + 1))
    at_ends = lows(map(question.counts.h, masses))
    return np.minimum(at_ends[:-1], at_ends[1:])


def scored_fibres(question: Question, proof: Proof, tables: Tables) -> arb:
    """Step 4: Σ E L_j over the scored features, from a shortest path for each likely fibre."""
    # This h̃ is at most the h of every cell within an interval of that rarity.
    h_of_any_rarer = np.minimum.accumulate(tables.h[::-1])[::-1]
    floor = ZERO
    classes = question.track(proof.classes, "The fibres")
    for one, chances in zip(classes, tables.laws.of_others(), strict=True):
        # A fibre is known by the sum of the other scores. None costs less than 0, so the unlikely
        # ones may be left out.
        spend(500 + 2 * len(chances))
        threshold = _NEGLIGIBLE * proof.price
        likely = [s for s, chance in enumerate(chances) if chance * one.variance > threshold]
        spend(3 * ROUNDING_WORK * (len(likely) + len(one.scores)))

        # Sums are counted from their lowest values. So `prices[s]` is λ where the others' sum is s
        # and this member has its lowest score, and each bin's own score multiplies it.
        # The path is found at variance 1, so all that has the unit of a variance is divided by it.
        per_variance = below(1 / one.variance)
        terms = Terms(
            fibre_price=lows(tables.prices[s] / one.variance for s in likely),
            fibre_weight=lows(tables.weights[s] for s in likely),
            bin_price=lows((arb(proof.step) * score).exp() for score in one.scores),
            bin_weight=lows((arb(proof.weight_step) * score).exp() for score in one.scores),
            clip=np.minimum(one.clip * per_variance, CAP),
            ramp=np.minimum(tables.ramp * per_variance, CAP),
            h=h_of_any_rarer,
        )
        costs = cheapest(one.bins, question.least_mass, terms).partition.tolist()
        mean_cost = total(chances[s] * cost for s, cost in zip(likely, costs, strict=True))
        floor += len(one.members) * one.variance * mean_cost
    return floor


def unscored_fibres(tables: Tables) -> arb:
    """Step 5, for J: the mean of J(λ(x)) over the values of S."""
    return _mean_over_sums(tables, [arb(cost) for cost in tables.unscored_partition.tolist()])


def mean_of_psi(question: Question, proof: Proof, tables: Tables) -> arb:
    """Step 5, for ψ: its mean over the values of S. None is left out, as ψ can be negative."""
    if isinstance(question, Honest):
        return _mean_over_sums(tables, _honest_psi(question, proof, tables))
    assert isinstance(question, Budget)
    return _mean_over_sums(tables, _budget_psi(question, proof, tables))


def _mean_over_sums(tables: Tables, values: list[arb]) -> arb:
    """The mean of a function of S, which has these values from the lowest S up."""
    chances = tables.laws.of_all()
    return total(chance * value for chance, value in zip(chances, values, strict=True))


def _budget_psi(question: Budget, proof: Proof, tables: Tables) -> list[arb]:
    """ψ = max(λ, c) − λ·(log(λ/c))₊ − cK at each value of S, where c is the rate."""
    need(proof.rate > 0, "the rate must be above 0 for a budget of leaves")
    rate = arb(proof.rate)
    return [
        price.max(rate) - price * (price / rate).max(ONE).log() - question.leaves * rate
        for price in tables.prices
    ]


def _honest_psi(question: Honest, proof: Proof, tables: Tables) -> list[arb]:
    """ψ = min over t of h·(σ² + V_min(t)) − (η − h)₊·ΣB − Q(t, λ), at each value of S.

    On each step of rarity, h takes its least value, and V_min and Q are taken at the larger t.
    """
    h = tables.h
    spend(len(tables.prices) * (25 + len(h) / 70) + len(TRIAL_MULTIPLES) * len(h) / 200)
    noise_cost = h * (float(question.sigma2) + _least_variance(proof, tables)) * DOWN
    clip_sum = sum(len(one.members) * one.clip for one in proof.classes)
    ramp = tables.ramp[: len(h)]
    psi = []
    for price, weight in zip(tables.prices, tables.weights, strict=True):
        rarity_term = np.maximum(ramp, above(price)).cumsum() * STEP
        weight_term = (above(weight) - h).clip(0) * clip_sum
        psi.append(arb((noise_cost - (rarity_term + weight_term) * UP).min()))
    return psi


def _least_variance(proof: Proof, tables: Tables) -> Array:
    """V_min(t) = max(0, G(λ) − λt) over the trial prices λ, at the end of each step of rarity."""
    rarities = np.arange(1, len(tables.h) + 1) * STEP
    variance = np.zeros(len(rarities))
    for price, single in zip(proof.price * TRIAL_MULTIPLES, tables.unscored_single, strict=True):
        variance = np.maximum(variance, single - price * rarities * UP)
    return variance
