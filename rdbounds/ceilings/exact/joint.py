"""The best tree on finite features that interact."""

from collections.abc import Iterator

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.exact.recursion import best_tree, with_subsets
from rdbounds.cells.joint import best_joint, joint_lattice
from rdbounds.risk.question import Question
from rdbounds.trees.reshape import unshared


def declines(question: Question) -> str | None:
    space = joint_lattice(question)
    return space if isinstance(space, str) else None


def search(question: Question, floor: float) -> Iterator[Candidate]:
    space = joint_lattice(question)
    assert not isinstance(space, str)
    tree = best_tree(question, space, best_joint(question, space))
    yield Candidate(with_subsets(question, unshared(tree)), "best_tree", final=True)
