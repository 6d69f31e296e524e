"""Where every tree can be searched, the best one's risk is the floor for trees.

The section "Exhaustive search" of docs/proofs/floors.md describes it.
"""

from rdbounds._core import RECURSION, down
from rdbounds.cells.recursion import best_on, complete
from rdbounds.risk import Coverage, Honest

#: Under the other rules, a partition that no tree makes competes too.
COVERS = Coverage((Honest,), rules=("ancestor",), any_leaf=True)


def declines(question: Honest) -> str | None:
    """Why the best tree cannot be found by trying every cell, if it cannot."""
    space = COVERS.declines(question) or complete(question)
    return space if isinstance(space, str) else None


def check(question: Honest, certificate: tuple[()]) -> float:
    """The least risk over all trees, found by recursion on the cells and rounded down."""
    if declines(question):
        return 0.0
    return down(best_on(question, complete(question)).risk, margin=RECURSION)
