"""On finite features that interact, the best tree's own risk is the floor."""

import math
from dataclasses import replace

from rdbounds._core import FEW_STEPS, RECURSION, down
from rdbounds.cells.recursion import best_joint, joint_lattice
from rdbounds.risk import Kind, Question


def declines(question: Question) -> str | None:
    space = joint_lattice(question)
    if isinstance(space, str):
        return space
    partial = question.asks is Kind.ANY_LEAF and len(space.axes) < question.model.d
    return "the trees that cut features with no effect cannot all be tried" if partial else None


def check(question: Question, certificate: tuple[()]) -> float:
    space = joint_lattice(question)
    if isinstance(space, str) or declines(question):
        return 0.0
    if question.asks is Kind.HONEST and len(space.axes) < question.model.d:
        # With the other features fixed, a tree is one on these features, whose leaves are no smaller.
        question = replace(
            question, rule="zero" if question.rule == "zero" else "cell_mean"
        ).capped()
    error = FEW_STEPS * (abs(space.values).max() + abs(question.model.mean))
    return down(max(math.sqrt(best_joint(question, space).risk) - error, 0) ** 2, margin=RECURSION)
