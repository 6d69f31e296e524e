"""On fair bits the best tree is known, so its risk is the floor for trees."""

from rdbounds._core import RECURSION, down
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import UNRELATED, Kind, Question


def declines(question: Question) -> str | None:
    return question.outside(Kind.HONEST, Kind.ANY_LEAF) if all_fair(question) else UNRELATED


def check(question: Question, certificate: tuple[()]) -> float:
    return 0.0 if declines(question) else down(best_order(question).risk, margin=RECURSION)
