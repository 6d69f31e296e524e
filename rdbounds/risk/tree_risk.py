"""The expected risk of a tree under a model."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from rdbounds._core import RECURSION, Graded, down, grade
from rdbounds.models import FullModel, Structure
from rdbounds.risk.listing import exact_cells
from rdbounds.risk.measuring import Measurement, measured_exactly, measured_on_draws
from rdbounds.risk.occupancy import KAPPA, SLACK, empty_chance
from rdbounds.risk.question import Question
from rdbounds.risk.walk import walk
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

    It is exact for an additive model on independent features, and for interactions of features with
    few levels. Otherwise it is measured on random draws. Three standard errors are then added, with
    a charge for what the draws can miss, and the tree counts as permissible only if the draws show
    it to be.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    tree : Tree or fitted scikit-learn tree
        Only its splits are used. Features are matched by name if both the tree and the model have
        names.
    n : int
        The samples for the leaf means.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    empty_leaf : {"ancestor", "zero", "cell_mean"}
        What a leaf without samples predicts: the mean of its nearest non-empty ancestor, zero, or
        its true mean.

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
    question = Question.checked(model, n, sigma2, empty_leaf)
    tree = as_tree(tree)
    if tree.names:
        tree = tree.for_features([model.name(j) for j in range(model.d)])
    return risk_of(question, tree)


@lru_cache(maxsize=8)
def risk_of(question: Question, tree: Tree) -> TreeRisk:
    """A tree's risk under any question, with any allowance for draws already added."""
    measurement, rigour = _measure(question, tree)
    bias, variance, empty = (measurement.parts + measurement.allowance).tolist()
    leaves = measurement.cells.leaves
    n = question.n

    theorem_lower = None
    theorem_upper = None
    if measurement.least_mass * n >= 1 - SLACK:
        noise = tree.n_leaves * question.sigma2 / n
        least_bias = max(bias - 2 * measurement.allowance.sum(), 0)
        theorem_lower = float(down(least_bias + KAPPA * noise, margin=RECURSION))
        theorem_upper = 7 * bias + 6 * noise + empty

    return TreeRisk(
        total=bias + variance + empty,
        bias=bias,
        variance=variance,
        empty=empty,
        permissible=bool(question.permits(tree.n_leaves, measurement.least_mass)),
        theorem_3_1_lower=theorem_lower,
        theorem_3_1_upper=theorem_upper,
        leaves=tree.n_leaves,
        min_samples_per_leaf=float(leaves.mass.min() * n),
        max_samples_per_leaf=float(leaves.mass.max() * n),
        empty_chance=float(leaves.weight @ empty_chance(leaves.mass, n)),
        n=n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        rigour=rigour,
    )


def _measure(question: Question, tree: Tree) -> tuple[Measurement, str]:
    """The tree's risk by the surest means that the model allows, and the rigour of that means."""
    model = question.model
    if model.structure is Structure.INDEPENDENT:
        return measured_exactly(question, walk(model, tree)), model.rigour
    cells = exact_cells(model, tree)
    if cells is not None:
        return measured_exactly(question, cells), "exact"
    rigour = "statistical" if model.terms else model.rigour
    return measured_on_draws(question, tree), rigour
