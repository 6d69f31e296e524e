"""The best tree on fair bits, which cuts one bit at each level."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.cells.classes import bit_cut, by_levels
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk.question import Question


def search(question: Question, floor: float) -> Iterator[Candidate]:
    if all_fair(question):
        model, order = question.model, best_order(question).order
        cuts = np.array([bit_cut(model, j) for j in order.tolist()])
        yield Candidate(by_levels(model, order, cuts), "best_tree", final=True)
