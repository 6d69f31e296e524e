"""On finite features that interact, the best tree's own risk is the floor.

The section "Finite features" of docs/proofs/interactions.md has the argument.

Here `space` is the set of all cells, with an axis for each feature that it covers. If it has fewer
axes than the model has features, then those with no effect were left out.
"""

import math
from dataclasses import replace

from rdbounds._core import FEW_STEPS, RECURSION, down
from rdbounds.cells.joint import best_joint, joint_lattice
from rdbounds.models import Structure
from rdbounds.risk import Budget, Coverage, Honest, Question

COVERS = Coverage((Honest, Budget), (Structure.INTERACTING,), any_leaf=True)


def declines(question: Question) -> str | None:
    """Why the best tree cannot be found, if it cannot."""
    space = COVERS.declines(question) or joint_lattice(question)
    if isinstance(space, str):
        return space
    if question.averages_samples and not question.min_leaf and len(space.axes) < question.model.d:
        return "the trees that cut features with no effect cannot all be tried"
    return None


def check(question: Question, certificate: tuple[()]) -> float:
    """The least risk over all trees, found by recursion on the cells, less its rounding error."""
    space = joint_lattice(question)
    if isinstance(space, str) or declines(question):
        return 0.0
    if isinstance(question, Honest) and len(space.axes) < question.model.d:
        # The features with no effect are left out. With them fixed, a tree becomes one on the
        # other features whose leaves are no smaller, so we need costs that never favour a small
        # leaf.
        rule = "zero" if question.rule == "zero" else "cell_mean"
        question = replace(question, rule=rule).capped()
    # An error in the values of f moves the root of the risk by no more than its own size.
    error_in_f = FEW_STEPS * (abs(space.values).max() + abs(question.model.mean))
    root = math.sqrt(best_joint(question, space).risk) - error_in_f
    return down(max(root, 0) ** 2, margin=RECURSION)
