"""The upper end of the bracket: the best permissible tree that any method finds, with its risk."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rdbounds._core import SolverError, down
from rdbounds.ceilings import leaf_charge, levelled, on_draws, population
from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.exact import recursion, slabs
from rdbounds.ceilings.planned import plans
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Budget, Question, TreeRisk, risk_of
from rdbounds.trees import Tree


class Entry(NamedTuple):
    #: Given a question and a floor, it proposes trees, whose risks are worked out here; or it raises `Declined`. The
    #: floor sets its scale and says when to stop.
    search: Callable[[Any, float], Iterator[Candidate]]
    #: It runs only while the best tree has at most this many leaves, and is more than `worth` times the floor.
    leaves: float = math.inf
    worth: float = 1.002
    slow: bool = False


_FIRST = map(Entry, (levelled.on_fair_bits, recursion.on_levels, plans.search, levelled.halvings))
HONEST = (*_FIRST, Entry(population.search, 30_000), Entry(recursion.on_grid, 1000, slow=True))
BUDGET = (Entry(slabs.search), Entry(population.search), Entry(leaf_charge.search, worth=1.02))
ON_DRAWS = (Entry(recursion.on_joint_levels), Entry(on_draws.search))


class Ceiling(NamedTuple):
    tree: Tree
    risk: TreeRisk
    method: str
    #: Why methods declined or were held back.
    reasons: tuple[str, ...] = ()


def ceiling(question: Question, floor: float, *, slow: bool = True) -> Ceiling:
    best, final = None, False
    reasons: list[str | None] = []
    independent = BUDGET if isinstance(question, Budget) else HONEST
    for entry in independent if question.model.structure is Structure.INDEPENDENT else ON_DRAWS:
        if best and (
            best.risk.total <= entry.worth * floor
            or best.tree.n_leaves > entry.leaves
            or entry.slow > slow
        ):
            continue
        try:
            for candidate in entry.search(question, floor):
                risk = risk_of(question, candidate.tree)
                if risk.permissible and (best is None or risk.total < down(best.risk.total)):
                    best = Ceiling(candidate.tree, risk, candidate.method)
                reasons.append(candidate.note)
                final |= candidate.final and risk.permissible
        except Declined as reason:
            reasons.append(str(reason))
        if final:
            break
    if best is None:
        raise SolverError("no method gave a permissible tree; this is a bug in rdbounds")
    return best._replace(
        reasons=tuple(reason for reason in reasons if reason and reason != UNRELATED)
    )
