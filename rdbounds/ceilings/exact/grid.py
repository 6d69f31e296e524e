"""The best tree whose cuts lie on a grid, for a few features. Unlike a planned tree, it sees what empty leaves cost."""

from collections.abc import Iterator

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.exact.recursion import best_tree
from rdbounds.cells.lattice import lattice
from rdbounds.risk.question import Question

#: Bins for each feature, finest first. They have many divisors, so that equal pieces lie on the grid.
_BINS = (360, 120, 60, 36, 24, 18, 12, 8, 6, 4)
_MAX_MOVES = 1_200_000


def search(question: Question, floor: float) -> Iterator[Candidate]:
    few = question.model.families() and (question.model.variances > 0).sum() <= 8
    for bins in _BINS if few else ():
        space = lattice(question, idle=False, sort=True, bins=bins)
        if not isinstance(space, str) and space.moves <= _MAX_MOVES:
            yield Candidate(best_tree(question, space), "grid")
            return
