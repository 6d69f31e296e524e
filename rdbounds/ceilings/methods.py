"""The upper end of the bracket: the best permissible tree that any search finds, with its risk."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rdbounds._core import SolverError, down
from rdbounds.ceilings import leaf_charge, levelled, limited_depth, on_draws
from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.exact import recursion, slabs
from rdbounds.ceilings.greedy import population
from rdbounds.ceilings.planned import plans
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Budget, Coverage, DepthLimit, Honest, Question, Risk, risk_of
from rdbounds.trees import Tree


class Entry(NamedTuple):
    """A search, the questions that it covers, and when it is worth running."""

    #: Given a question and a floor, it proposes trees or raises `Declined`. The floor sets its
    #: scale and tells it when to stop.
    search: Callable[[Any, float], Iterator[Candidate]]
    covers: Coverage
    #: It runs only while the best tree so far has at most this many leaves.
    leaves: float = math.inf
    #: It runs only while that tree's risk is more than this many times the floor.
    worth: float = 1.002
    slow: bool = False


# A coverage lists kinds of question and structures of model, by default only the additive model on
# independent features. With `any_leaf`, it includes the questions whose `min_leaf` is 0.
_HONEST = Coverage((Honest,), any_leaf=True)
_BUDGET = Coverage((Budget,))
_JOINT = Coverage((Honest, Budget), (Structure.COPULA, Structure.INTERACTING), any_leaf=True)
_ADDITIVE_DEPTH = Coverage((DepthLimit,))
_JOINT_DEPTH = Coverage((DepthLimit,), (Structure.COPULA, Structure.INTERACTING))
_DEPTH = Coverage((DepthLimit,), tuple(Structure))

#: Every search. Those that cover a question run in this order.
SEARCHES = (
    Entry(levelled.on_fair_bits, _HONEST),
    Entry(recursion.on_levels, _HONEST),
    Entry(plans.search, _HONEST),
    Entry(levelled.halvings, _HONEST),
    Entry(population.for_sample, _HONEST, leaves=30_000),
    Entry(recursion.on_grid, _HONEST, leaves=1000, slow=True),
    Entry(slabs.search, _BUDGET),
    Entry(population.for_budget, _BUDGET),
    Entry(leaf_charge.search, _BUDGET, worth=1.02),
    Entry(recursion.on_joint_levels, _JOINT),
    Entry(on_draws.search, _JOINT),
    Entry(levelled.within_depth, _ADDITIVE_DEPTH),
    Entry(population.for_depth, _ADDITIVE_DEPTH, worth=1 + 1e-9),
    Entry(limited_depth.grown, _JOINT_DEPTH),
    Entry(limited_depth.on_levels, _DEPTH, worth=1 + 1e-9),
    Entry(limited_depth.on_draws, _DEPTH, worth=1.02),
)


class Ceiling(NamedTuple):
    """The best tree found, and the name of the search that found it."""

    tree: Tree
    risk: Risk
    method: str
    #: Why searches declined or were held back.
    reasons: tuple[str, ...] = ()


def ceiling(
    question: Question, floor: float, *, slow: bool = True, known: Ceiling | None = None
) -> Ceiling:
    """Run the question's searches in turn, and score every tree that they propose.

    A search is skipped if it could gain little against `floor`, or is slow and `slow` is False.
    A permissible tree that is already `known` competes with theirs.
    """
    best = known
    reasons: list[str | None] = []
    for entry in SEARCHES:
        if not entry.covers.includes(question):
            continue
        if best is not None and not _worth_running(entry, best, floor, slow):
            continue
        is_final = False
        try:
            for candidate in entry.search(question, floor):
                reasons.append(candidate.note)
                risk = risk_of(question, candidate.tree)
                if not risk.permissible:
                    continue
                is_final |= candidate.final
                if best is None or risk.total < down(best.risk.total):
                    best = Ceiling(candidate.tree, risk, candidate.method)
        except Declined as reason:
            reasons.append(str(reason))
        if is_final:
            break
    if best is None:
        raise SolverError("no method gave a permissible tree; this is a bug in rdbounds")
    worth_saying = tuple(reason for reason in reasons if reason and reason != UNRELATED)
    return best._replace(reasons=worth_saying)


def _worth_running(entry: Entry, best: Ceiling, floor: float, slow: bool) -> bool:
    """Whether the method is allowed, and the best tree so far is loose and small enough for it."""
    if entry.slow and not slow:
        return False
    return best.risk.total > entry.worth * floor and best.tree.n_leaves <= entry.leaves
