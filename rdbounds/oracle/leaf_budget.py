"""The leaf budget: how well any tree of K leaves can do, however it was trained."""

from dataclasses import dataclass
from typing import Any

from rdbounds._core import checks
from rdbounds.models.base import FullModel, full_model
from rdbounds.oracle.bracket import Ends, ends
from rdbounds.risk.question import Budget


@dataclass(frozen=True, repr=False)
class LeafBudget(Ends):
    """`lower` ≤ the least excess risk of any tree with at most `leaves` leaves ≤ `upper`.

    `tree` is within the budget, and has the risk `upper` when each leaf predicts its true mean.
    """

    leaves: int

    def to_dict(self) -> dict[str, Any]:
        return {"leaves": self.leaves, **self._around(tree_leaves=self.tree.n_leaves)}


def leaf_budget(model: FullModel, *, leaves: int) -> LeafBudget:
    """Bracket the least excess risk of any tree with at most this many leaves.

    The floor holds whatever the leaves predict, so it binds ordinary CART, shrunk trees and distilled trees, at any
    sample size. A tree of depth D has at most 2^D leaves, and one grown on n rows at most n / min_samples_leaf.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    leaves : int
        The most leaves that the tree may have.

    Returns
    -------
    LeafBudget
        No such tree has a risk below `lower`. `tree` has the risk `upper` if its leaves predict their true means.

    Examples
    --------
    >>> import rdbounds as rd
    >>> found = rd.leaf_budget(rd.LinearModel([1, 1]), leaves=16)
    >>> round(found.lower, 4), round(found.upper, 4), found.tree.n_leaves
    (0.0104, 0.0104, 16)
    """
    question = Budget(full_model(model), checks.whole("leaves", leaves))
    return LeafBudget(**ends(question)[0], leaves=question.leaves, warnings=model.warnings)
