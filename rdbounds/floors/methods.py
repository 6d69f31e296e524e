"""The lower end of the bracket: the best floor that any method proves."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from rdbounds._core import InputError, SolverError, flushed
from rdbounds.floors.copula import entropy as copula_entropy
from rdbounds.floors.copula import floor as copula
from rdbounds.floors.copula import joint_covering
from rdbounds.floors.copula import search as copula_search
from rdbounds.floors.depth import last_node
from rdbounds.floors.depth import program as depth_program
from rdbounds.floors.depth import search as depth_search
from rdbounds.floors.finite import covering, exhaustive, fair_bits, joint, knapsack, knapsack_search, leaf_charge
from rdbounds.floors.finite import search as finite_search
from rdbounds.floors.prices import (
    component_values,
    drawn_lines,
    drawn_search,
    interval,
    leaf_count,
    local,
    local_search,
    toll,
    toll_search,
)
from rdbounds.floors.prices import search as price_search
from rdbounds.floors.values import drawn_values
from rdbounds.models.base import Structure
from rdbounds.risk.question import UNRELATED, Kind, Question


class FloorMethod(Protocol):
    """A proof and its search. Its certificate is a named tuple of numbers and arrays, and perhaps a `note`."""

    NAME: str

    def declines(self, question: Any) -> str | None:
        """Why the proof does not cover the question, or is too large for it. The reason reaches the user's notes."""

    def search(self, question: Any, scale: float) -> Any:
        """A certificate, by any heuristic or solver, or a SolverError. `scale` is a rough size of the risk."""

    def check(self, question: Any, certificate: Any) -> float:
        """The floor that any finite certificate proves; 0 where it declines. It is the only source of the number."""


class Searched:
    """A module that holds a proof, joined to a search that it may not import. Some proofs guess at nothing."""

    def __init__(self, proof: Any, search: Callable[..., Any] = lambda question, scale: ()) -> None:
        self.NAME, self.declines, self.check, self.search = proof.NAME, proof.declines, proof.check, search


FAIR_BITS, EXHAUSTIVE, LAST_NODE, VALUES = map(Searched, (fair_bits, exhaustive, last_node, component_values))
INTERVAL = Searched(interval, price_search.for_samples)
LEAF_COUNT = Searched(leaf_count, price_search.for_leaves)
LOCAL_PRICE = Searched(local, local_search.search)
TOLL = Searched(toll, toll_search.search)
COVERING = Searched(covering, finite_search.by_program)
COVERING_SEARCH = Searched(covering, finite_search.by_updates)
KNAPSACK = Searched(knapsack, knapsack_search.search)
PRICED_LEAVES = Searched(leaf_charge, finite_search.leaf_price)
DEPTH = Searched(depth_program, depth_search.search)
COPULA, FULL_COPULA = Searched(copula, copula_search.quick), Searched(copula, copula_search.full)
COPULA_ENTROPY = Searched(copula_entropy, copula_search.for_entropy)
JOINT_COVERING = Searched(joint_covering, copula_search.for_covering)
DRAWN_VALUES, JOINT_EXHAUSTIVE = Searched(drawn_values), Searched(joint)
DRAWN_LINES = Searched(drawn_lines, lambda question, scale: drawn_search.search(question))


class Entry(NamedTuple):
    method: FloorMethod
    #: It runs only while the ceiling is more than this many times the floor.
    worth: float = 1 + 1e-9
    slow: bool = False
    #: The methods that cannot beat it, and are skipped once it has run.
    covers: tuple[FloorMethod, ...] = ()
    #: Whether it gives the best tree's own risk, which no method can beat.
    final: bool = False


#: In each list the cheap methods come first, and give the others their scale.
HONEST = (
    Entry(FAIR_BITS, final=True),
    Entry(INTERVAL),
    Entry(EXHAUSTIVE, final=True),
    Entry(COVERING, covers=(LOCAL_PRICE, TOLL, COVERING_SEARCH, KNAPSACK)),
    Entry(TOLL),
    Entry(VALUES, 1.02),
    Entry(COVERING_SEARCH, 1.02, slow=True),
    Entry(KNAPSACK, 1.02, slow=True),
    Entry(DEPTH, 1.01, slow=True),
    Entry(LOCAL_PRICE, 1.005),
)
ANY_LEAF = (
    Entry(FAIR_BITS, final=True),
    Entry(LAST_NODE),
    Entry(EXHAUSTIVE, final=True),
    Entry(DEPTH, 1.01, slow=True),
)
BUDGET = (
    Entry(LEAF_COUNT),
    Entry(PRICED_LEAVES, 1.001, slow=True),
    Entry(VALUES, 1.02, slow=True),
    Entry(LOCAL_PRICE, 1.005),
)
CORRELATED = (
    Entry(COPULA),
    Entry(DRAWN_VALUES),
    Entry(COPULA_ENTROPY, 1.5),
    Entry(JOINT_COVERING, covers=(FULL_COPULA,)),
    Entry(FULL_COPULA, 1.02, slow=True),
)
INTERACTING = (Entry(JOINT_EXHAUSTIVE, final=True), Entry(DRAWN_LINES), Entry(DRAWN_VALUES, 1.02))


def methods_for(question: Question) -> tuple[Entry, ...]:
    independent = {Kind.HONEST: HONEST, Kind.ANY_LEAF: ANY_LEAF, Kind.BUDGET: BUDGET}[question.asks]
    lists = {Structure.INDEPENDENT: independent, Structure.COPULA: CORRELATED, Structure.INTERACTING: INTERACTING}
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


def proved(method: FloorMethod, question: Question, certificate: Any) -> Floor:
    value = flushed(method.check(question, certificate)) if _finite(certificate) else 0.0
    return Floor(value, method.NAME, certificate)


def quick_floor(question: Question) -> Floor:
    """The floor from the first method that takes the question."""
    return floor(question, 0.0)


@lru_cache(maxsize=2)
def floor(question: Question, ceiling: float = math.inf, *, slow: bool = True) -> Floor:
    """The highest floor. Methods that could gain little against `ceiling` are skipped, as are slow ones on request."""
    best, skipped = None, set[FloorMethod]()
    reasons: list[str | None] = []
    for entry in methods_for(question):
        if entry.method in skipped or (best and (best.value * entry.worth >= ceiling or entry.slow > slow)):
            continue
        reasons.append(entry.method.declines(question))
        if not reasons[-1]:
            scale = (best and best.value) or min(ceiling or math.inf, question.model.variance + question.sigma2) or 1.0
            try:
                found = proved(entry.method, question, entry.method.search(question, scale))
            except SolverError as error:
                reasons.append(str(error))
                continue
            reasons.append(getattr(found.certificate, "note", None))
            best, skipped = best if best and best.value >= found.value else found, skipped.union(entry.covers)
            if entry.final:
                break
    said = tuple(reason for reason in dict.fromkeys(reasons) if reason and reason != UNRELATED)
    if best is None:
        why = "; ".join(said) or f"this is {question.model.structure.value}"
        raise InputError("min_leaf", f"must be at least 1 here, as no floor is proven for smaller leaves: {why}")
    return best._replace(reasons=said)
