"""The lower end of the bracket: the best floor that any method proves."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import InputError, SolverError, flushed
from rdbounds.floors.copula import entropy as copula_entropy
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula import joint_covering
from rdbounds.floors.copula import search as copula_search
from rdbounds.floors.finite import covering, exhaustive, fair_bits, knapsack, leaf_charge
from rdbounds.floors.finite import search as finite_search
from rdbounds.floors.interactions import drawn_fibres, drawn_search, joint
from rdbounds.floors.prices import (
    component_values,
    interval,
    local,
    local_search,
    toll,
    toll_search,
)
from rdbounds.floors.prices.search import best_interval, on_more_bins
from rdbounds.floors.rarity import last_node
from rdbounds.floors.rarity import program as rarity_program
from rdbounds.floors.rarity import search as rarity_search
from rdbounds.floors.values import drawn_values
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Kind, Question


class Method(NamedTuple):
    """A module that holds a `proof`, joined to a `search` that it may not import. Some proofs guess at nothing.

    `proof.declines(question)` says why the proof does not cover the question, or is too large for it. The reason
    reaches the user's notes. `search(question, scale)` gives a certificate by any heuristic or solver, from a rough
    size of the risk, or raises a SolverError. A certificate is a named tuple of numbers and arrays, and perhaps a
    `note`. `proof.check(question, certificate)` gives the floor that any finite certificate proves, or 0 where the
    proof declines. It is the only source of the number.
    """

    name: str
    proof: Any
    search: Callable[[Any, float], Any] = lambda question, scale: ()
    #: It runs only while the ceiling is more than this many times the floor.
    worth: float = 1 + 1e-9
    slow: bool = False
    #: The methods that cannot beat it, and are skipped once it has run.
    covers: tuple[Any, ...] = ()
    #: Whether it gives the best tree's own risk, which no method can beat.
    final: bool = False


FAIR_BITS = Method("fair_bits", fair_bits, final=True)
EXHAUSTIVE = Method("exhaustive", exhaustive, final=True)
INTERVAL = Method("interval", interval, lambda question, scale: best_interval(question))
LEAF_COUNT = INTERVAL._replace(name="leaf_count")
CLOSE_INTERVAL = Method("interval", interval, on_more_bins, 1.001, slow=True)
CLOSE_LEAF_COUNT = CLOSE_INTERVAL._replace(name="leaf_count")
LOCAL_PRICE = Method("local_price", local, local_search.search, 1.001)
TOLL = Method("toll", toll, toll_search.search)
VALUES = Method("values", component_values, worth=1.02)
COVERING_SEARCH = Method("covering", covering, finite_search.by_updates, 1.02, slow=True)
KNAPSACK = Method("knapsack", knapsack, finite_search.for_knapsack, 1.02, slow=True)
COVERING = Method(
    "covering",
    covering,
    finite_search.by_program,
    covers=(LOCAL_PRICE, TOLL, COVERING_SEARCH, KNAPSACK),
)
PRICED_LEAVES = Method("priced_leaves", leaf_charge, finite_search.leaf_price, 1.001, slow=True)
RARITY = Method("rarity", rarity_program, rarity_search.search, 1.01, slow=True)
COPULA = Method("copula", copula, copula_search.quick)
FULL_COPULA = Method("copula", copula, copula_search.full, 1.02, slow=True)
COPULA_ENTROPY = Method("copula_entropy", copula_entropy, copula_search.for_entropy, 1.5)
JOINT_COVERING = Method(
    "joint_covering", joint_covering, copula_search.for_covering, covers=(FULL_COPULA,)
)
DRAWN_VALUES = Method("drawn_values", drawn_values)
DRAWN_FIBRES = Method(
    "drawn_fibres", drawn_fibres, lambda question, scale: drawn_search.search(question)
)

#: In each list the cheap methods come first, and give the others their scale.
HONEST = (
    FAIR_BITS,
    INTERVAL,
    EXHAUSTIVE,
    COVERING,
    TOLL,
    VALUES,
    COVERING_SEARCH,
    KNAPSACK,
    RARITY,
    LOCAL_PRICE,
    CLOSE_INTERVAL,
)
ANY_LEAF = (FAIR_BITS, Method("last_node", last_node), EXHAUSTIVE, RARITY)
BUDGET = (LEAF_COUNT, PRICED_LEAVES, VALUES._replace(slow=True), LOCAL_PRICE, CLOSE_LEAF_COUNT)
CORRELATED = (COPULA, DRAWN_VALUES, COPULA_ENTROPY, JOINT_COVERING, FULL_COPULA)
INTERACTING = (
    Method("joint_exhaustive", joint, final=True),
    DRAWN_FIBRES,
    DRAWN_VALUES._replace(worth=1.02),
)


def methods_for(question: Question) -> tuple[Method, ...]:
    independent = {Kind.HONEST: HONEST, Kind.ANY_LEAF: ANY_LEAF, Kind.BUDGET: BUDGET}[question.asks]
    lists = {
        Structure.INDEPENDENT: independent,
        Structure.COPULA: CORRELATED,
        Structure.INTERACTING: INTERACTING,
    }
    return lists[question.model.structure]


class Floor(NamedTuple):
    value: float
    method: str
    certificate: Any
    #: Why methods declined or were held back.
    reasons: tuple[str, ...] = ()


def _finite(field: Any) -> bool:
    if isinstance(field, tuple):
        return all(map(_finite, field))
    return isinstance(field, str | None) or bool(np.isfinite(field).all())


def proved(method: Method, question: Question, certificate: Any) -> Floor:
    value = flushed(method.proof.check(question, certificate)) if _finite(certificate) else 0.0
    return Floor(value, method.name, certificate)


def quick_floor(question: Question) -> Floor:
    """The floor from the first method that takes the question."""
    return floor(question, 0.0)


@lru_cache(maxsize=2)
def floor(question: Question, ceiling: float = math.inf, *, slow: bool = True) -> Floor:
    """The highest floor. Methods that could gain little against `ceiling` are skipped, as are slow ones on request."""
    best, skipped = None, set[Method]()
    reasons: list[str | None] = []
    for method in methods_for(question):
        if method in skipped or (
            best and (best.value * method.worth >= ceiling or method.slow > slow)
        ):
            continue
        reasons.append(method.proof.declines(question))
        if not reasons[-1]:
            scale = (
                (best and best.value)
                or min(ceiling or math.inf, question.model.variance + question.sigma2)
                or 1.0
            )
            try:
                found = proved(method, question, method.search(question, scale))
            except SolverError as error:
                reasons.append(str(error))
                continue
            reasons.append(getattr(found.certificate, "note", None))
            best, skipped = (
                best if best and best.value >= found.value else found,
                skipped.union(method.covers),
            )
            if method.final:
                break
    said = tuple(reason for reason in dict.fromkeys(reasons) if reason and reason != UNRELATED)
    if best is None:
        why = "; ".join(said) or f"this is {question.model.structure.value}"
        raise InputError(
            "min_leaf", f"must be at least 1 here, as no floor is proven for smaller leaves: {why}"
        )
    return best._replace(reasons=said)
