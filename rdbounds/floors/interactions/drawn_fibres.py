"""The local-price floor where features interact.

The floor is E[ψ + J] plus, for each feature with scores, the mean over its fibres of their least
cost. The first part is exact. Interactions make the fibres differ, so their mean comes from random
draws, unless they are few enough to list. docs/proofs/interactions.md has the proof.

A *side* is a feature whose bins have scores, which make the price λ of rarity vary with x. Each
side has an *offset*, which is a function of that feature alone, and a `clip` on the variance to
which the weight η applies. An offset can make a fibre's cost negative, and the fibre's *deficit* is
a bound on how far. The model is `numerical` if its fibres cannot all be listed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down
from rdbounds.floors.interactions import fibres
from rdbounds.floors.interactions.fibre_costs import (
    bundle_of,
    deficit_of_bins,
    deficits,
    largest_deficit,
    least_costs,
    offset_runs,
)
from rdbounds.floors.interactions.fibres import Side
from rdbounds.floors.prices import local
from rdbounds.floors.values.drawn_values import BATCHES, surely_below
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Budget, Coverage, Honest

COVERS = Coverage((Honest, Budget), (Structure.INTERACTING,))

_POINTS_PER_BATCH = 128
#: The draws are not trusted to speak for a set of fibres that expects this many of them: for the
#: costs, and for the deficits. Independent draws miss a larger set in 0.5% and 0.1% of runs.
_UNMET_COSTS = 5.3
_UNMET_DEFICITS = 7
#: The deficits, which are cheap to find, get at most this many times as many draws.
_MOST_MULTIPLE = 128
#: Their fibres are evaluated this many at a time, to bound the memory.
_CHUNK = 256


class Certificate(NamedTuple):
    """The numbers of a local price, which has no classes and a constant η, and the scored sides."""

    prices: local.Certificate
    sides: tuple[Side, ...]


def declines(question: Honest | Budget) -> str | None:
    """Why the floor does not apply, if it does not."""
    return COVERS.declines(question)


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves, or 0 if it breaks a condition of the proof."""
    prices, sides = certificate
    if declines(question) or not _prices_are_valid(question, prices):
        return 0.0
    if not _sides_are_valid(question.model, sides):
        return 0.0
    sides = tuple(side._replace(scores=side.scores.round()) for side in sides)
    total_clip = sum(side.clip for side in sides)
    scoring = scoring_of(question, sides, prices.price)
    exact_part = scoring.with_fibres(prices, fibres=0.0, clip=total_clip)
    if not math.isfinite(exact_part):
        return 0.0
    if question.model.numerical:
        fibre_cost = _cost_of_drawn_fibres(question, prices, sides, abs(exact_part))
    else:
        fibre_cost = _cost_of_all_fibres(question, prices, sides)
    return max(exact_part + fibre_cost, 0)


def scoring_of(question: Honest | Budget, sides: Sequence[Side], price: float) -> local.Scoring:
    """The law of the sum of the sides' scores, from which the exact part of the floor follows."""
    classes = []
    binned = []
    for side in sides:
        # Only the number of cuts matters here, as the bins are handed over ready made.
        classes.append(
            local.Scored(np.array([side.feature]), side.mass[1:], side.scores, side.clip)
        )
        binned.append((offset_runs(side), side.scores.astype(int)))
    return local.Scoring(question, classes, binned, price)


def allowance_for_offsets(
    question: Honest | Budget, sides: Sequence[Side], drawn: fibres.Fibres
) -> float:
    """About how much the check gives up for the sides' deficits, judged from these fibres."""
    points = BATCHES * _POINTS_PER_BATCH
    allowance = 0.0
    for side, values, weights in zip(sides, drawn.values, drawn.weights, strict=True):
        mean_deficit = np.average(deficits(question, side, values, weight=0.0), weights=weights)
        largest = largest_deficit(question, side, weight=0.0)
        allowance += _UNMET_COSTS / points * mean_deficit
        allowance += _UNMET_DEFICITS / (_MOST_MULTIPLE * points) * largest
    return allowance


def _prices_are_valid(question: Honest | Budget, prices: local.Certificate) -> bool:
    """Whether no number is negative, and the weight η is constant and one that the proof allows."""
    if min(prices.price, prices.step, prices.weight, prices.rate, prices.bend) < 0:
        return False
    # η stands for what noisy leaf means add to a cell's variance. A budget's leaves add nothing.
    if prices.weight and not question.averages_samples:
        return False
    return not prices.weight_step


def _sides_are_valid(model: FullModel, sides: Sequence[Side]) -> bool:
    """Whether no feature is a side twice, every feature in a term is one, and the bins are true."""
    features = {side.feature for side in sides}
    if len(features) < len(sides) or not all(0 <= j < model.d for j in features):
        return False
    if not all(features.issuperset(term.features) for term in model.terms):
        return False
    for side in sides:
        levels = fibres.levels_of(model, side.feature)
        true_mass = levels.parts.mass if levels else abs(side.mass / side.mass.sum())
        if side.clip < 0 or not np.allclose(side.mass, true_mass, rtol=1e-12, atol=0):
            return False
    return True


def _cost_of_all_fibres(
    question: Honest | Budget, prices: local.Certificate, sides: Sequence[Side]
) -> float:
    """The sum over the sides of their fibres' mean cost, where every fibre can be listed."""
    listed = fibres.listed(question.model, sides, prices.step)
    costs = listed.weights.copy()
    for k, side in enumerate(sides):
        costs[k] *= least_costs(question, bundle_of(question, side, listed, k), prices)
    size = np.abs(costs).mean(axis=1).sum()
    return down(costs.sum(axis=0).mean(), size, QUADRATURE)


def _cost_of_drawn_fibres(
    question: Honest | Budget, prices: local.Certificate, sides: Sequence[Side], scale: float
) -> float:
    """A lower confidence bound on the sum over the sides of their fibres' mean cost.

    A fibre's cost L can be negative, but only by its deficit d, which is at most a constant m. So
    L = (L + d) + (m − d) − m, where neither bracket is negative. That lets the fibres which no draw
    met count as 0 in each bracket. "What rests on draws" in the proofs has the argument.

    `scale` is a rough size of the result. It only decides how many draws are worth making.
    """
    total_deficit = sum(largest_deficit(question, side, prices.weight) for side in sides)
    from_bins = [deficit_of_bins(question, side, prices.weight) for side in sides]
    # Where even the largest deficits are small, d = m will do, and the second bracket is 0.
    refine = total_deficit > scale
    # The seed follows from the price, so that the gaps between the points differ between models.
    # Only its leading digits count, since the last ones depend on the machine's rounding.
    seed = hash(float(f"{prices.price:.5e}"))

    raised_costs = _raised_costs(question, prices, sides, from_bins, seed, refine=refine)
    batch_means = raised_costs.reshape(BATCHES, -1).mean(axis=1)
    total = _least_mean(batch_means, unmet=_UNMET_COSTS / len(raised_costs))
    if refine:
        # With so many times the draws, the second bracket loses a quarter as much as the first.
        multiple = 5 * total_deficit / max(total, scale, 5 * total_deficit / _MOST_MULTIPLE)
        points = _POINTS_PER_BATCH * 2 ** math.ceil(math.log2(max(multiple, 1)))
        total += _unused_deficit(question, prices, sides, points, seed + BATCHES)
    size = np.abs(raised_costs).mean() + total_deficit
    return down(total - total_deficit - sum(from_bins), size, QUADRATURE)


def _raised_costs(
    question: Honest | Budget,
    prices: local.Certificate,
    sides: Sequence[Side],
    from_bins: list[float],
    seed: int,
    *,
    refine: bool,
) -> Array:
    """At each drawn point, the weighted sum of L + d over the fibres through it, batch by batch.

    With `refine`, d is each fibre's own deficit, and otherwise it is the largest, m. Each side's
    entry of `from_bins` is added too, which is the constant c_j of the proof.
    """
    uniforms = [_uniforms(sides, _POINTS_PER_BATCH, seed + batch) for batch in range(BATCHES)]
    drawn = fibres.drawn(question.model, sides, prices.step, np.hstack(uniforms))
    raised_costs = np.zeros(BATCHES * _POINTS_PER_BATCH)
    for k, side in enumerate(sides):
        raised = least_costs(question, bundle_of(question, side, drawn, k), prices) + from_bins[k]
        if refine:
            raised += deficits(question, side, drawn.values[k], prices.weight)
        else:
            raised += largest_deficit(question, side, prices.weight)
        raised_costs += drawn.weights[k] * raised
    return raised_costs


def _unused_deficit(
    question: Honest | Budget,
    prices: local.Certificate,
    sides: Sequence[Side],
    points: int,
    seed: int,
) -> float:
    """A lower confidence bound on the sides' total mean of m − d, from batches of `points`."""
    # The sides outside every term have no deficit, and no other side's fibres depend on them.
    joined = [side for side in sides if side.feature in question.model.joined]
    batch_means = np.zeros(BATCHES)
    for batch in range(BATCHES):
        uniforms = _uniforms(joined, points, seed + batch)
        for chunk in np.split(uniforms, max(points // _CHUNK, 1), axis=1):
            drawn = fibres.drawn(question.model, joined, 0.0, chunk)
            for side, values, weights in zip(joined, drawn.values, drawn.weights, strict=True):
                largest = largest_deficit(question, side, prices.weight)
                unused = largest - deficits(question, side, values, prices.weight)
                batch_means[batch] += weights @ unused / points
    return _least_mean(batch_means, unmet=_UNMET_DEFICITS / (BATCHES * points))


def _uniforms(sides: Sequence[Side], points: int, seed: int) -> Array:
    """One batch of random numbers: a row for each side, and one for the place within the bins."""
    return fibres.spread_evenly(len(sides) + 1, points, seed)


def _least_mean(batch_means: Array, unmet: float) -> float:
    """A lower confidence bound on the mean of a quantity that is never negative.

    Student's bound speaks only for the kinds of fibre that the draws met. The rest, whose share
    is at most `unmet`, count as 0.
    """
    return (1 - unmet) * max(surely_below(batch_means), 0)
