"""The exact expected risk of a tree under a model."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from rdbounds._core.results import Result
from rdbounds._core.rounding import RECURSION, down
from rdbounds.models.base import FullModel
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance
from rdbounds.risk.question import Question
from rdbounds.risk.walk import walk
from rdbounds.trees.points import as_tree
from rdbounds.trees.tree import Tree


@dataclass(frozen=True, repr=False)
class TreeRisk(Result):
    """E (f̂(x) − f(x))² for an honest tree: `total` = `bias` + `variance` + `empty`."""

    total: float
    bias: float
    variance: float
    empty: float
    #: Whether every leaf expects at least one sample.
    permissible: bool
    #: Theorem 3.1's bounds on `total`, with κ in place of ½; None unless the tree is permissible.
    theorem_3_1_lower: float | None
    theorem_3_1_upper: float | None
    leaves: int
    #: The expected number of samples in the smallest leaf and in the largest.
    min_samples_per_leaf: float
    max_samples_per_leaf: float
    #: The chance that a new point falls in a leaf with no samples.
    empty_chance: float
    n: int
    sigma2: float
    empty_leaf: str
    numerical: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def tree_risk(
    model: FullModel, tree: Any, *, n: int, sigma2: float | None = None, empty_leaf: str = "ancestor"
) -> TreeRisk:
    """The exact excess risk of a partition whose leaves average n fresh samples from the model.

    `tree` is a `Tree` or a fitted scikit-learn tree, of which only the splits are used. An empty leaf predicts
    the mean of its nearest non-empty `ancestor`, `zero`, or its true `cell_mean`.
    """
    return risk_of(Question.checked(model, n, sigma2, empty_leaf), as_tree(tree))


@lru_cache(maxsize=8)
def risk_of(question: Question, tree: Tree) -> TreeRisk:
    cells = walk(question.model, tree)
    leaves, n = cells.leaves, question.n
    terms = question.leaf_terms(leaves.mass, leaves.square, leaves.variance)
    bias, variance, empty = (float(leaves.weight @ term) for term in terms)
    splits = question.split_cost(cells.parents.mass, cells.shares, cells.gap, cells.children.variance)
    empty += float(cells.parents.weight @ splits)
    allowed = bool(question.permits(tree.n_leaves, leaves.mass.min()))
    filled = leaves.mass.min() * n >= 1 - SLACK
    noise = tree.n_leaves * question.sigma2 / n
    return TreeRisk(
        total=bias + variance + empty,
        bias=bias,
        variance=variance,
        empty=empty,
        permissible=allowed,
        theorem_3_1_lower=float(down(bias + KAPPA * noise, margin=RECURSION)) if filled else None,
        theorem_3_1_upper=7 * bias + 6 * noise + empty if filled else None,
        leaves=tree.n_leaves,
        min_samples_per_leaf=float(leaves.mass.min() * n),
        max_samples_per_leaf=float(leaves.mass.max() * n),
        empty_chance=float(leaves.weight @ empty_chance(leaves.mass, n)),
        n=n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        numerical=question.model.numerical,
    )
