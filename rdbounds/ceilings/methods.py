"""The upper end of the bracket: the best permissible tree that any method finds, with its risk."""

import math
from types import ModuleType
from typing import NamedTuple

from rdbounds._core import SolverError, down
from rdbounds.ceilings import leaf_charge, on_draws
from rdbounds.ceilings.exact import fair_bits, grid, joint, recursion, slabs
from rdbounds.ceilings.planned import halvings, plans
from rdbounds.ceilings.population import cart
from rdbounds.models.base import Structure
from rdbounds.risk.question import UNRELATED, Budget, Question
from rdbounds.risk.tree_risk import TreeRisk, risk_of
from rdbounds.trees.tree import Tree


class Entry(NamedTuple):
    #: A module whose `search(question, floor)` proposes trees, if it applies; their risks are worked out here. The
    #: floor sets its scale and says when to stop. It may have `declines(question)`, whose reason reaches the notes.
    method: ModuleType
    #: It runs only while the best tree has at most this many leaves, and is more than `worth` times the floor.
    leaves: float = math.inf
    worth: float = 1.002
    slow: bool = False


HONEST = (
    Entry(fair_bits),
    Entry(recursion),
    Entry(plans),
    Entry(halvings),
    Entry(cart, 30_000),
    Entry(grid, 1000, slow=True),
)
BUDGET = (Entry(slabs), Entry(cart), Entry(leaf_charge, worth=1.02))
ON_DRAWS = (Entry(joint), Entry(on_draws))


def methods_for(question: Question) -> tuple[Entry, ...]:
    independent = BUDGET if isinstance(question, Budget) else HONEST
    return independent if question.model.structure is Structure.INDEPENDENT else ON_DRAWS


class Ceiling(NamedTuple):
    tree: Tree
    risk: TreeRisk
    method: str
    #: Why methods declined or were held back.
    reasons: tuple[str, ...] = ()


def ceiling(question: Question, floor: float, *, slow: bool = True) -> Ceiling:
    best, final = None, False
    reasons: list[str | None] = []
    for entry in methods_for(question):
        if best and (best.risk.total <= entry.worth * floor or best.tree.n_leaves > entry.leaves or entry.slow > slow):
            continue
        reasons.append(entry.method.declines(question) if hasattr(entry.method, "declines") else None)
        for candidate in () if reasons[-1] else entry.method.search(question, floor):
            risk = risk_of(question, candidate.tree)
            if risk.permissible and (best is None or risk.total < down(best.risk.total)):
                best = Ceiling(candidate.tree, risk, candidate.method)
            reasons.append(candidate.note)
            final |= candidate.final and risk.permissible
        if final:
            break
    if best is None:
        raise SolverError("no method gave a permissible tree; this is a bug in rdbounds")
    return best._replace(reasons=tuple(reason for reason in reasons if reason and reason != UNRELATED))
