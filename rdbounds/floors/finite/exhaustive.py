"""Where every tree can be searched, the best one's risk is the floor for trees."""

from rdbounds._core import RECURSION, down
from rdbounds.cells.recursion import best_on, complete
from rdbounds.risk import UNRELATED, Kind, Question


def declines(question: Question) -> str | None:
    # Under the other rules a partition that is no tree competes too.
    if question.rule != "ancestor" or question.outside(Kind.HONEST, Kind.ANY_LEAF):
        return UNRELATED
    space = complete(question)
    return space if isinstance(space, str) else None


def check(question: Question, certificate: tuple[()]) -> float:
    return (
        0.0
        if declines(question)
        else down(best_on(question, complete(question)).risk, margin=RECURSION)
    )
