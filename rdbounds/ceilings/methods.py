"""The upper end of the bracket: the best permissible tree that any method finds, with its risk."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from rdbounds._core.errors import SolverError
from rdbounds.ceilings import planned, recursion
from rdbounds.ceilings.candidate import Candidate
from rdbounds.risk.question import Question
from rdbounds.risk.tree_risk import TreeRisk, risk_of
from rdbounds.trees.tree import Tree


class CeilingMethod(Protocol):
    """A module with these functions. It only proposes trees; their risks are worked out here."""

    def declines(self, question: Any) -> str | None:
        """Why it does not apply or is too large. The reason reaches the user's notes."""

    def search(self, question: Any, floor: float) -> Iterator[Candidate]:
        """`floor` is a lower bound on the risk. It sets the scale of the search and says when to stop."""


METHODS: tuple[CeilingMethod, ...] = (recursion, planned)


class Ceiling(NamedTuple):
    tree: Tree
    risk: TreeRisk
    method: str
    #: Why methods declined or were held back.
    reasons: tuple[str, ...]


def ceiling(question: Question, floor: float) -> Ceiling:
    found: list[tuple[TreeRisk, Candidate]] = []
    reasons: list[str | None] = []
    for method in METHODS:
        reasons.append(method.declines(question))
        for candidate in () if reasons[-1] else method.search(question, floor):
            reasons.append(candidate.note)
            if (risk := risk_of(question, candidate.tree)).permissible:
                found.append((risk, candidate))
        if any(candidate.final for _, candidate in found):
            break
    if not found:
        raise SolverError("no method gave a permissible tree; this is a bug in rdbounds")
    risk, best = min(found, key=lambda pair: pair[0].total)
    return Ceiling(best.tree, risk, best.method, tuple(filter(None, reasons)))
