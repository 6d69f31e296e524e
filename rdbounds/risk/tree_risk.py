"""The expected risk of a tree under a model."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from rdbounds._core import RECURSION, Graded, down, grade
from rdbounds.models import FullModel, Structure
from rdbounds.risk.listing import exact_cells
from rdbounds.risk.measuring import Measurement, measured_exactly, measured_on_draws
from rdbounds.risk.occupancy import KAPPA, SLACK
from rdbounds.risk.question import Honest, Question
from rdbounds.risk.walk import walk
from rdbounds.trees import Tree, as_tree


class Risk(NamedTuple):
    """A tree's risk under any question. Each part includes its allowance for the error of draws."""

    bias: float
    variance: float
    empty: float
    #: The sum of those allowances.
    allowance: float
    #: Whether the tree is one of those that compete.
    permissible: bool
    leaves: int
    #: The mass of the smallest leaf and of the largest, and a sure lower limit on the first.
    smallest_mass: float
    largest_mass: float
    least_mass: float
    #: The chance that a new point falls in a leaf with no samples.
    empty_chance: float
    rigour: str

    @property
    def total(self) -> float:
        return self.bias + self.variance + self.empty

    @property
    def on_draws(self) -> bool:
        """Whether the risk was measured on random draws."""
        return self.rigour == "statistical"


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
    question = Honest.checked(model, n, sigma2, empty_leaf)
    tree = as_tree(tree)
    if tree.names:
        tree = tree.for_features([model.name(j) for j in range(model.d)])
    return honest_risk(question, risk_of(question, tree))


@lru_cache(maxsize=8)
def risk_of(question: Question, tree: Tree) -> Risk:
    """A tree's risk in parts, and whether it competes, for any kind of question."""
    measurement, rigour = _measure(question, tree)
    bias, variance, empty = (measurement.parts + measurement.allowance).tolist()
    leaves = measurement.cells.leaves
    return Risk(
        bias=bias,
        variance=variance,
        empty=empty,
        allowance=float(measurement.allowance.sum()),
        permissible=bool(question.permits(tree, measurement.least_mass)),
        leaves=tree.n_leaves,
        smallest_mass=float(leaves.mass.min()),
        largest_mass=float(leaves.mass.max()),
        least_mass=float(measurement.least_mass),
        empty_chance=float(leaves.weight @ question.empty_chance(leaves.mass)),
        rigour=rigour,
    )


def honest_risk(question: Honest, risk: Risk) -> TreeRisk:
    """An honest tree's risk as users see it, in samples and with the bounds of Theorem 3.1."""
    n = question.n
    theorem_lower = None
    theorem_upper = None
    if risk.least_mass * n >= 1 - SLACK:
        noise = risk.leaves * question.sigma2 / n
        # `risk.bias` has its allowance added already, so a lower limit takes that off twice.
        least_bias = max(risk.bias - 2 * risk.allowance, 0)
        theorem_lower = float(down(least_bias + KAPPA * noise, margin=RECURSION))
        theorem_upper = 7 * risk.bias + 6 * noise + risk.empty

    return TreeRisk(
        total=risk.total,
        bias=risk.bias,
        variance=risk.variance,
        empty=risk.empty,
        permissible=risk.permissible,
        theorem_3_1_lower=theorem_lower,
        theorem_3_1_upper=theorem_upper,
        leaves=risk.leaves,
        min_samples_per_leaf=risk.smallest_mass * n,
        max_samples_per_leaf=risk.largest_mass * n,
        empty_chance=risk.empty_chance,
        n=n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        rigour=risk.rigour,
    )


def _measure(question: Question, tree: Tree) -> tuple[Measurement, str]:
    """The tree's risk, and its rigour.

    It comes from the features' own moments if the model is additive and they are independent.
    Otherwise it comes from a list of every combination of levels if those are few, or else from
    draws.
    """
    model = question.model
    if model.structure is Structure.INDEPENDENT:
        return measured_exactly(question, walk(model, tree)), model.rigour
    cells = exact_cells(model, tree)
    if cells is not None:
        return measured_exactly(question, cells), "exact"
    rigour = "statistical" if model.terms else model.rigour
    return measured_on_draws(question, tree), rigour
