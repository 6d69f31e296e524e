"""A floor for K leaves from the best tree at a price for each leaf: bias ≥ (the least bias + charges) − K·price.

It is sharper than counting depth where the best leaves differ much in mass.
"""

from rdbounds._core import RECURSION, down
from rdbounds.cells.recursion import MAX_REPEATED, TOO_MANY, best_on, complete
from rdbounds.risk import Budget, Kind


def declines(question: Budget) -> str | None:
    space = question.outside(Kind.BUDGET) or complete(question)
    return space if isinstance(space, str) else TOO_MANY if space.size > MAX_REPEATED else None


def check(question: Budget, total: float) -> float:
    """`total` is the price of the whole budget."""
    if declines(question):
        return 0.0
    total = max(total, 0)
    return down(best_on(question.priced(total), complete(question)).risk, margin=RECURSION) - total
