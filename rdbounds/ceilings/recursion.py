"""The best tree on finite features, by recursion over all cells."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.cells.classes import tree_on
from rdbounds.cells.lattice import Lattice, WidthAxis
from rdbounds.cells.recursion import best_on, searchable
from rdbounds.risk.question import Question
from rdbounds.trees.tree import Tree


def declines(question: Question) -> str | None:
    space = searchable(question, False, True)
    return space if isinstance(space, str) else None


def search(question: Question, floor: float) -> Iterator[Candidate]:
    for idle in (True, False):
        space = searchable(question, idle, True)
        if not isinstance(space, str):
            complete = idle and all(family.shape.ordered for family in question.model.families())
            yield Candidate(best_tree(question, space), "best_tree" if complete else "recursion", final=True)
            return


def best_tree(question: Question, space: Lattice) -> Tree:
    model, best = question.model, best_on(question, space)
    feature, threshold, spans = np.zeros(len(best.axis)), np.zeros(len(best.axis)), {}
    for k in np.unique(best.axis).tolist():
        axis, at = space.axes[k], best.axis == k
        feature[at], threshold[at] = axis.split(model, best.way[at], best.cell[at])
        if isinstance(axis, WidthAxis):
            spans[int(axis.members[0])] = axis.span
    return tree_on(model, feature, threshold, *best.children, spans=spans)
