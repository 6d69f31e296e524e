"""The lower end of a bracket: the methods for each question, and the best floor that they prove.

A method is a proof, together with a search for that proof's certificate. `Method` explains the
options that each is given below.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import InputError, SolverError, flushed
from rdbounds.floors.copula import entropy as copula_entropy
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula import joint_covering
from rdbounds.floors.copula import search as copula_search
from rdbounds.floors.depth import on_draws, on_levels, untouched
from rdbounds.floors.finite import covering, exhaustive, fair_bits, knapsack, leaf_charge
from rdbounds.floors.finite import search as finite_search
from rdbounds.floors.interactions import drawn_fibres, drawn_search, joint
from rdbounds.floors.method import Method, no_search
from rdbounds.floors.prices import (
    budget_values,
    honest_values,
    interval,
    local,
    local_search,
    toll,
    toll_search,
)
from rdbounds.floors.prices import search as interval_search
from rdbounds.floors.rarity import last_node
from rdbounds.floors.rarity import program as rarity_program
from rdbounds.floors.rarity import search as rarity_search
from rdbounds.floors.values import drawn_values
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Budget, Coverage, DepthLimit, Honest, Question

# The methods for additive models on independent features.
FAIR_BITS = Method("fair_bits", fair_bits, no_search, final=True)
EXHAUSTIVE = Method("exhaustive", exhaustive, no_search, final=True)
LAST_NODE = Method("last_node", last_node, no_search)
INTERVAL = Method("interval", interval, interval_search.on_usual_bins)
CLOSE_INTERVAL = Method("interval", interval, interval_search.on_more_bins, worth=1.001, slow=True)
LEAF_COUNT = INTERVAL._replace(name="leaf_count")
CLOSE_LEAF_COUNT = CLOSE_INTERVAL._replace(name="leaf_count")
LOCAL_PRICE = Method("local_price", local, local_search.search, worth=1.001)
TOLL = Method("toll", toll, toll_search.search)
HONEST_VALUES = Method("values", honest_values, no_search, worth=1.02)
BUDGET_VALUES = Method("values", budget_values, no_search, worth=1.02, slow=True)
COVERING_SEARCH = Method("covering", covering, finite_search.by_updates, worth=1.02, slow=True)
KNAPSACK = Method("knapsack", knapsack, finite_search.for_knapsack, worth=1.02, slow=True)
COVERING = Method(
    "covering",
    covering,
    finite_search.by_program,
    supersedes=(LOCAL_PRICE, TOLL, COVERING_SEARCH, KNAPSACK),
)
PRICED_LEAVES = Method(
    "priced_leaves", leaf_charge, finite_search.leaf_price, worth=1.001, slow=True
)
RARITY = Method("rarity", rarity_program, rarity_search.search, worth=1.01, slow=True)

# The methods for correlated features and for interactions.
COPULA = Method("copula", copula, copula_search.quick)
FULL_COPULA = Method("copula", copula, copula_search.full, worth=1.02, slow=True)
COPULA_ENTROPY = Method("copula_entropy", copula_entropy, copula_search.for_entropy, worth=1.5)
JOINT_COVERING = Method(
    "joint_covering", joint_covering, copula_search.for_covering, supersedes=(FULL_COPULA,)
)
JOINT_EXHAUSTIVE = Method("joint_exhaustive", joint, no_search, final=True)
DRAWN_VALUES = Method("drawn_values", drawn_values, no_search)
DRAWN_FIBRES = Method(
    "drawn_fibres", drawn_fibres, lambda question, _: drawn_search.search(question)
)

# The methods for a limit on depth. The two searches need the 'lab' extra.
UNTOUCHED = Method("untouched", untouched, no_search)
LISTED_SEARCH = Method("listed_search", on_levels, on_levels.remarks, slow=True)
DRAWN_SEARCH = Method("drawn_search", on_draws, on_draws.remarks, worth=1.02, slow=True)

#: Methods in the order in which they run. The cheap ones come first, and give the others a scale.
Methods = tuple[Method[Any, Any], ...]
HONEST: Methods = (
    FAIR_BITS,
    INTERVAL,
    EXHAUSTIVE,
    COVERING,
    TOLL,
    HONEST_VALUES,
    COVERING_SEARCH,
    KNAPSACK,
    RARITY,
    LOCAL_PRICE,
    CLOSE_INTERVAL,
)
ANY_LEAF: Methods = (FAIR_BITS, LAST_NODE, EXHAUSTIVE, RARITY)
BUDGET: Methods = (LEAF_COUNT, PRICED_LEAVES, BUDGET_VALUES, LOCAL_PRICE, CLOSE_LEAF_COUNT)
CORRELATED: Methods = (COPULA, DRAWN_VALUES, COPULA_ENTROPY, JOINT_COVERING, FULL_COPULA)
INTERACTING: Methods = (JOINT_EXHAUSTIVE, DRAWN_FIBRES, DRAWN_VALUES._replace(worth=1.02))
DEPTH: Methods = (UNTOUCHED, LISTED_SEARCH, DRAWN_SEARCH)

#: A question gets the first of these lists whose coverage includes it.
_LISTS = {
    Coverage((Honest,)): HONEST,
    Coverage((Honest,), any_leaf=True): ANY_LEAF,
    Coverage((Budget,)): BUDGET,
    Coverage((Honest, Budget), (Structure.COPULA,), any_leaf=True): CORRELATED,
    Coverage((Honest, Budget), (Structure.INTERACTING,), any_leaf=True): INTERACTING,
    Coverage((DepthLimit,), tuple(Structure)): DEPTH,
}


def methods_for(question: Question) -> Methods:
    """The methods to try on a question. Each may still decline it."""
    return next(listed for coverage, listed in _LISTS.items() if coverage.includes(question))


class Floor(NamedTuple):
    """A proven floor, the name of the method that proved it, and that method's certificate."""

    value: float
    method: str
    certificate: Any
    #: Why methods declined or were held back.
    reasons: tuple[str, ...] = ()


def proved(method: Method[Any, Any], question: Question, certificate: Any) -> Floor:
    """The floor that a certificate proves. One that holds an infinity or a NaN proves only 0."""
    value = 0.0
    if _is_finite(certificate):
        value = flushed(method.proof.check(question, certificate))
    return Floor(value, method.name, certificate)


def _is_finite(field: Any) -> bool:
    """Whether every number in a certificate, or in one of its fields, is finite."""
    if isinstance(field, tuple):
        return all(map(_is_finite, field))
    return isinstance(field, str | None) or bool(np.isfinite(field).all())


def quick_floor(question: Question) -> Floor:
    """The floor from the first method that takes the question."""
    return floor(question, 0.0)


@lru_cache(maxsize=3)
def floor(
    question: Question, ceiling: float = math.inf, *, slow: bool = True, known: Floor | None = None
) -> Floor:
    """Run the question's methods in turn, and return the highest floor that they prove.

    Once there is a floor, a method is skipped if it could gain little against `ceiling`, or if it
    is slow and `slow` is False. A floor that is already `known` competes with theirs.
    """
    best = known
    skipped: set[Method[Any, Any]] = set()
    reasons: list[str | None] = list(known.reasons) if known else []
    for method in methods_for(question):
        if method in skipped or not _worth_running(method, best, ceiling, slow):
            continue
        refusal = method.proof.declines(question)
        if refusal:
            reasons.append(refusal)
            continue
        try:
            certificate = method.search(question, _scale(question, best, ceiling))
            proven = proved(method, question, certificate)
        except SolverError as error:
            reasons.append(str(error))
            continue

        reasons.append(getattr(certificate, "note", None))
        if best is None or proven.value > best.value:
            best = proven
        skipped.update(method.supersedes)
        if method.final:
            break

    worth_saying = [reason for reason in dict.fromkeys(reasons) if reason and reason != UNRELATED]
    if best is None:
        # Only leaves of any size can be left without a method.
        why = "; ".join(worth_saying) or f"this is {question.model.structure.value}"
        raise InputError(
            "min_leaf", f"must be at least 1 here, as no floor is proven for smaller leaves: {why}"
        )
    return best._replace(reasons=tuple(worth_saying))


def _worth_running(
    method: Method[Any, Any], best: Floor | None, ceiling: float, slow: bool
) -> bool:
    """Whether the method is allowed, and the best floor so far is far enough under the ceiling."""
    if best is None:
        return True
    if method.slow and not slow:
        return False
    return best.value * method.worth < ceiling


def _scale(question: Question, best: Floor | None, ceiling: float) -> float:
    """A rough size of the risk, which is above 0, for a search to start from."""
    if best is not None and best.value:
        return best.value
    one_leaf = question.model.variance + question.noise
    return min(ceiling or math.inf, one_leaf) or 1.0
