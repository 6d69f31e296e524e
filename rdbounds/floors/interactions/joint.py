"""On finite features that interact, the best tree's own risk is the floor.

The section "Finite features" of docs/proofs/interactions.md has the argument.
"""

import math
from dataclasses import replace

from rdbounds._core import FEW_STEPS, RECURSION, down
from rdbounds.cells.joint import best_joint, joint_lattice
from rdbounds.risk import Kind, Question


def declines(question: Question) -> str | None:
    space = joint_lattice(question)
    if isinstance(space, str):
        return space
    if question.asks is Kind.ANY_LEAF and len(space.axes) < question.model.d:
        return "the trees that cut features with no effect cannot all be tried"
    return None


def check(question: Question, certificate: tuple[()]) -> float:
    """The least risk over all trees, found by recursion on the cells, less its rounding error."""
    space = joint_lattice(question)
    if isinstance(space, str) or declines(question):
        return 0.0
    if question.asks is Kind.HONEST and len(space.axes) < question.model.d:
        # The features with no effect are left out. With them fixed, a tree becomes one on the
        # other features whose leaves are no smaller, so we need costs that never favour a small
        # leaf.
        rule = "zero" if question.rule == "zero" else "cell_mean"
        question = replace(question, rule=rule).capped()
    # An error in the values of f moves the root of the risk by no more than its own size.
    error_in_f = FEW_STEPS * (abs(space.values).max() + abs(question.model.mean))
    root = math.sqrt(best_joint(question, space).risk) - error_in_f
    return down(max(root, 0) ** 2, margin=RECURSION)
