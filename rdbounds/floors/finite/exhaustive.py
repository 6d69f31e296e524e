"""Where every tree can be searched, the best one's risk is the floor for trees."""

from typing import NamedTuple

from rdbounds._core.rounding import RECURSION, down
from rdbounds.cells.recursion import best_on, complete
from rdbounds.risk.question import UNRELATED, Question

NAME = "exhaustive"


class Certificate(NamedTuple):
    """Nothing: the recursion guesses at nothing, and is its own check."""


def declines(question: Question) -> str | None:
    # Under the other rules a partition that is no tree competes too.
    if question.rule != "ancestor":
        return UNRELATED
    space = complete(question)
    return space if isinstance(space, str) else None


def search(question: Question, scale: float) -> Certificate:
    return Certificate()


def check(question: Question, certificate: Certificate) -> float:
    space = complete(question)
    return 0.0 if isinstance(space, str) else down(best_on(question, space).risk, margin=RECURSION)
