"""The expected risk of a tree under a model."""

from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rdbounds._core import RECURSION, Array, Graded, down, grade
from rdbounds.models import FullModel, Structure
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance
from rdbounds.risk.question import Question
from rdbounds.risk.sampled_cells import estimate, exact_cells
from rdbounds.risk.walk import Walk, walk
from rdbounds.trees import Tree, as_tree


@dataclass(frozen=True, repr=False)
class TreeRisk(Graded):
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | grade(self.rigour)


def tree_risk(
    model: FullModel,
    tree: Any,
    *,
    n: int,
    sigma2: float | None = None,
    empty_leaf: str = "ancestor",
) -> TreeRisk:
    """The excess risk of a partition whose leaves average n fresh samples from the model.

    It is exact for an additive model on independent features, and for interactions of features with few levels.
    Otherwise it is integrated on draws, three standard errors are added, and the tree counts as permissible only if
    the draws show it to be.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    tree : Tree or fitted scikit-learn tree
        Only its splits are used. Features are matched by name if both the tree and the model have names.
    n : int
        The samples for the leaf means.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    empty_leaf : {"ancestor", "zero", "cell_mean"}
        What a leaf without samples predicts: the mean of its nearest non-empty ancestor, zero, or its true mean.

    Returns
    -------
    TreeRisk
        The `total`, and its parts `bias`, `variance` and `empty`.

    Examples
    --------
    >>> import rdbounds as rd
    >>> halves = rd.Tree([0], [0.5], [-1], [-1], n_features=1)
    >>> risk = rd.tree_risk(rd.LinearModel([1]), halves, n=100)
    >>> round(risk.bias, 4), round(risk.total, 4)
    (0.0208, 0.0415)
    """
    question, tree = Question.checked(model, n, sigma2, empty_leaf), as_tree(tree)
    return risk_of(
        question, tree.for_features([model.name(j) for j in range(model.d)]) if tree.names else tree
    )


def risk_parts(question: Question, cells: Walk) -> Array:
    """The bias, the variance and the cost of empty leaves."""
    leaves = cells.leaves
    terms = question.leaf_terms(leaves.mass, leaves.square, leaves.variance)
    parts = np.array([leaves.weight @ term for term in terms])
    splits = question.split_cost(
        cells.parents.mass, cells.shares, cells.gap, cells.children.variance
    )
    parts[2] += cells.parents.weight @ splits
    return parts


@lru_cache(maxsize=8)
def risk_of(question: Question, tree: Tree) -> TreeRisk:
    model, rigour = question.model, question.model.rigour
    cells = (
        walk(model, tree) if model.structure is Structure.INDEPENDENT else exact_cells(model, tree)
    )
    if model.terms:
        rigour = "exact" if cells else "statistical"
    if cells:
        parts, allowance, least_mass = (
            risk_parts(question, cells),
            np.zeros(3),
            cells.leaves.mass.min(),
        )
    else:
        cells, parts, allowance, least_mass = estimate(model, tree, partial(risk_parts, question))
    leaves, n = cells.leaves, question.n
    bias, variance, empty = (parts + allowance).tolist()
    allowed = bool(question.permits(tree.n_leaves, least_mass))
    filled = least_mass * n >= 1 - SLACK
    noise = tree.n_leaves * question.sigma2 / n
    least = float(down(max(bias - 2 * allowance.sum(), 0) + KAPPA * noise, margin=RECURSION))
    return TreeRisk(
        total=bias + variance + empty,
        bias=bias,
        variance=variance,
        empty=empty,
        permissible=allowed,
        theorem_3_1_lower=least if filled else None,
        theorem_3_1_upper=7 * bias + 6 * noise + empty if filled else None,
        leaves=tree.n_leaves,
        min_samples_per_leaf=float(leaves.mass.min() * n),
        max_samples_per_leaf=float(leaves.mass.max() * n),
        empty_chance=float(leaves.weight @ empty_chance(leaves.mass, n)),
        n=n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        rigour=rigour,
    )
