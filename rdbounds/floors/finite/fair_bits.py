"""On fair bits the best tree is known, so its risk is the floor for trees."""

from typing import NamedTuple

from rdbounds._core.rounding import RECURSION, down
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk.question import UNRELATED, Question

NAME = "fair_bits"


class Certificate(NamedTuple):
    """Nothing: sorting guesses at nothing."""


def declines(question: Question) -> str | None:
    return None if all_fair(question) else UNRELATED


def search(question: Question, scale: float) -> Certificate:
    return Certificate()


def check(question: Question, certificate: Certificate) -> float:
    return down(best_order(question).risk, margin=RECURSION) if all_fair(question) else 0.0
