"""The best tree on finite features, by recursion over all cells."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.cells.classes import tree_on
from rdbounds.cells.lattice import Lattice, lattice
from rdbounds.cells.recursion import fits, solve
from rdbounds.risk.question import Question


def _space(question: Question) -> tuple[Lattice, bool] | str:
    """The largest lattice that the recursion can take, and whether it has every cell."""
    for idle in (True, False):
        space = lattice(question, idle=idle, sort=True)
        if not isinstance(space, str) and fits(space):
            return space, idle and all(family.shape.ordered for family in question.model.families())
    return space if isinstance(space, str) else "the model has too many cells to search every tree"


def declines(question: Question) -> str | None:
    found = _space(question)
    return found if isinstance(found, str) else None


def search(question: Question, floor: float) -> Iterator[Candidate]:
    found = _space(question)
    assert not isinstance(found, str)
    space, complete = found
    best = solve(question, space)
    feature, threshold = np.zeros((2, len(best.axis)))
    for k, axis in enumerate(space.axes):
        at = best.axis == k
        feature[at], threshold[at] = axis.split(question.model, best.way[at], best.cell[at])
    tree = tree_on(question.model, feature, threshold, *best.children)
    yield Candidate(tree, "best_tree" if complete else "recursion", final=True)
