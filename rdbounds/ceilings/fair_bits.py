"""The best tree on fair bits, which cuts one bit at each level."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.cells.classes import tree_on
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk.question import UNRELATED, Question
from rdbounds.trees.tree import LEAF


def declines(question: Question) -> str | None:
    return None if all_fair(question) else UNRELATED


def search(question: Question, floor: float) -> Iterator[Candidate]:
    model, order = question.model, best_order(question).order
    cuts = np.array([model.feature(j).in_cutting_order().bins(2).cuts[0] for j in order.tolist()])
    child = np.arange(1, len(order) + 1)
    child[-1:] = LEAF
    yield Candidate(tree_on(model, order, cuts, child, child), "best_tree", final=True)
