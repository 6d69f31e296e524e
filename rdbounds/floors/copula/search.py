"""The searches that give each floor under a copula its certificate. Nothing here is trusted.

Each takes a question and a rough size of its risk, as `floors.methods` asks.

The search for the floor `copula` has two stages, which "The search" in docs/proofs/copula.md
describes. A quick *ascent* chooses the price of rarity and a first certificate for each block, and
a convex *program* then improves the blocks one at a time. An *attempt* is a block's certificate
with an estimate of what it proves. The *outer* certificate is that of the interval bound, which
covers the other features and the leaves.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import scipy

from rdbounds._core import SolverError
from rdbounds.floors.copula import entropy, floor, joint_covering, log_det_program
from rdbounds.floors.copula.ascent import (
    ascend,
    has_many_features,
    outer_at,
    outer_value,
    searches_of,
)
from rdbounds.floors.copula.block_search import Attempt
from rdbounds.floors.copula.blocks import is_nearly_singular
from rdbounds.floors.copula.slices import NEARLY_SINGULAR
from rdbounds.floors.finite.cover_program import best_cover
from rdbounds.floors.prices.cut_costs import NEVER_FINE, fine_threshold
from rdbounds.risk import Budget, Honest


class _Effort(NamedTuple):
    """How much work a search may spend."""

    #: The most features in a block that goes to the log-det program.
    largest_block: int
    #: The runs of bins that the check may price, over all features.
    runs: float


_QUICK = _Effort(largest_block=8, runs=2e6)
_FULL = _Effort(largest_block=30, runs=2e7)
_MOST_PROGRAMS = 12
_LEAST_RUNS_A_FEATURE = 5e4
_LIMITS = (
    f"the best floor takes correlated groups of up to {_FULL.largest_block} features, "
    "and only a few large ones"
)


class _Outcome(NamedTuple):
    """The best price and each block's best attempt at it, with what held the program back."""

    price: float
    attempts: list[Attempt]
    notes: list[str]


def quick(question: Honest | Budget, scale: float) -> floor.Certificate:
    """A certificate for `copula` that sends only small blocks to the program."""
    outcome = _with_programs(question, _QUICK)
    # What holds the program back is for the full search to say. This one speaks of the model.
    notes = [NEARLY_SINGULAR] if is_nearly_singular(question.model) else []
    for search in searches_of(question.model):
        notes += search.notes
    return _certificate(question, outcome._replace(notes=notes), _QUICK)


def full(question: Honest | Budget, scale: float) -> floor.Certificate:
    """A certificate for `copula` that sends larger blocks to the program, and has finer bins."""
    if has_many_features(question.model):
        raise SolverError(_LIMITS)
    return _certificate(question, _with_programs(question, _FULL), _FULL)


def for_entropy(question: Honest | Budget, scale: float) -> entropy.Certificate:
    """A certificate for `copula_entropy`, with the quick search's D and the best price."""
    spreads = tuple(search.frame.spread for search in searches_of(question.model))
    powers = entropy.entropy_powers(question, spreads)
    unit = question.model.variances.max()

    def loss(log_price: float) -> float:
        outer = outer_at(question, unit * math.exp(log_price), NEVER_FINE)
        # The floor spans many orders of magnitude and both signs, so it is compressed.
        return -math.asinh(entropy.floor_of(question, outer, powers) / unit * 1e40)

    best = scipy.optimize.minimize_scalar(loss, bounds=(-85, 2), options={"xatol": 0.01})
    price = unit * math.exp(best.x)
    return entropy.Certificate(outer_at(question, price, fine_threshold(question, price)), spreads)


def for_covering(question: Honest | Budget, scale: float) -> joint_covering.Certificate:
    """A certificate for `joint_covering`. If leaves are limited, the program also prices them."""
    if question.leaf_limit == math.inf:
        cover = best_cover(joint_covering.costs(question, 0.0), scale)
        return joint_covering.Certificate(cover.g, cover.scale, 0.0)
    points = len(joint_covering.joint_law(question.model).f)
    leaves = min(question.most_leaves, points)
    first_price = scale / leaves
    cover = best_cover(joint_covering.costs(question, first_price), scale, leaves)
    return joint_covering.Certificate(cover.g, cover.scale, first_price + cover.surcharge)


def _with_programs(question: Honest | Budget, effort: _Effort) -> _Outcome:
    """Improve on the ascent's best trial, block by block, while the effort lasts.

    Only the strongest block's program may move the price, and the others then follow it.
    """
    searches = searches_of(question.model)
    trials, fine_above = ascend(question)
    price = trials[-1].price
    best = list(trials[-1].attempts)
    notes = []
    work = 0
    for k, search in enumerate(searches):
        fits = search.d <= effort.largest_block
        if fits:
            work += search.d**3
        if not fits or k >= _MOST_PROGRAMS or work > 2 * effort.largest_block**3:
            notes.append(_LIMITS)
            continue
        seen = [trial.attempts[k] for trial in trials] + [best[k]]
        elsewhere = _rest_of_floor(question, fine_above, price, best[1:]) if k == 0 else None
        try:
            best[k] = log_det_program.improved(search, seen, elsewhere)
        except SolverError as error:
            notes.append(str(error))
        if best[k].price != price:
            price = best[k].price
            for other in range(1, len(searches)):
                best[other] = searches[other].attempt(best[other].proof, price)
    return _Outcome(price, best, notes)


def _rest_of_floor(
    question: Honest | Budget, fine_above: float, first_price: float, others: list[Attempt]
) -> Callable[[float], float]:
    """The floor apart from the strongest block, as a function of the price, up to a constant.

    It is the interval bound, plus the other blocks' change along their tangent at `first_price`.
    """
    slope = sum(attempt.rarity for attempt in others)
    return lambda price: outer_value(question, price, fine_above) + (price - first_price) * slope


def _certificate(
    question: Honest | Budget, outcome: _Outcome, effort: _Effort
) -> floor.Certificate:
    """The outcome as a certificate, with the check's work shared equally among the features."""
    searches = searches_of(question.model)
    features = max(sum(search.d for search in searches), 1)
    runs = max(effort.runs / features, _LEAST_RUNS_A_FEATURE)
    pairs = zip(searches, outcome.attempts, strict=True)
    proofs = tuple(search.sized(attempt, runs) for search, attempt in pairs)
    outer = outer_at(question, outcome.price, ascend(question).fine_above)
    return floor.Certificate(outer, proofs, "; ".join(dict.fromkeys(outcome.notes)) or None)
