"""A floor for K leaves, from the best tree when each leaf has a price.

Any tree of at most K leaves has a bias of at least (the least bias plus charges) − K·price. That is
sharper than a bound on the mean rarity where the best leaves differ much in mass. The section "A
budget of leaves" of docs/proofs/floors.md has the proof.
"""

from rdbounds._core import RECURSION, down
from rdbounds.cells.lattice import TOO_MANY
from rdbounds.cells.recursion import MAX_REPEATED, best_on, complete
from rdbounds.risk import Budget, Coverage

COVERS = Coverage((Budget,))


def declines(question: Budget) -> str | None:
    """Why the search of all trees cannot be run at many prices, if it cannot."""
    space = COVERS.declines(question) or complete(question)
    if isinstance(space, str):
        return space
    return TOO_MANY if space.size > MAX_REPEATED else None


def check(question: Budget, total: float) -> float:
    """The floor when the whole budget of leaves has the price `total`."""
    if declines(question):
        return 0.0
    total = max(total, 0)
    with_charges = best_on(question.priced(total), complete(question)).risk
    return down(with_charges, margin=RECURSION) - total
