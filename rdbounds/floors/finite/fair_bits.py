"""On fair bits the best tree is known, so its risk is the floor for trees."""

from rdbounds._core import RECURSION, down
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import UNRELATED, Kind, Question


def declines(question: Question) -> str | None:
    if not all_fair(question):
        return UNRELATED
    return question.outside(Kind.HONEST, Kind.ANY_LEAF)


def check(question: Question, certificate: tuple[()]) -> float:
    """The risk of the best tree, rounded down."""
    if declines(question):
        return 0.0
    return down(best_order(question).risk, margin=RECURSION)
