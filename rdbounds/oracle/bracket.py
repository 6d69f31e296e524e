"""The bracket: the best honest tree's risk, between a proven floor and a real tree."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rdbounds._core.errors import SolverError
from rdbounds._core.listing import listing
from rdbounds._core.results import Result
from rdbounds.ceilings.methods import ceiling
from rdbounds.cells.classes import splittable
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models.base import FullModel
from rdbounds.risk.question import UNRELATED, Question
from rdbounds.risk.tree_risk import TreeRisk
from rdbounds.trees.tree import Tree

_WIDE = 1.05


@dataclass(frozen=True, repr=False)
class Bracket(Result):
    """`lower` ≤ the least excess risk of an honest tree whose leaves each expect a sample ≤ `upper`."""

    lower: float
    upper: float
    #: A permissible tree whose exact risk is `upper`, and that risk in parts.
    tree: Tree
    risk: TreeRisk
    lower_method: str
    upper_method: str
    n: int
    sigma2: float
    empty_leaf: str
    #: Whether both ends rest on quadrature, and so are not proofs.
    numerical: bool
    #: Why the bracket is as wide as it is.
    notes: tuple[str, ...]
    #: Reasons to doubt that it answers the user's question.
    warnings: tuple[str, ...]
    _certificate: Any = field(default=None, compare=False)

    @property
    def ratio(self) -> float:
        """upper / lower."""
        return self.upper / self.lower if self.lower else (np.inf if self.upper else 1.0)

    def to_dict(self) -> dict[str, Any]:
        risk = self.risk
        width = {"ratio": self.ratio} if np.isfinite(self.ratio) else {"ratio": None, "reason": "the floor is 0"}
        return {
            "lower": self.lower,
            "upper": self.upper,
            **width,
            "n": self.n,
            "sigma2": self.sigma2,
            "empty_leaf": self.empty_leaf,
            "leaves": risk.leaves,
            "samples_per_leaf": {
                "min": risk.min_samples_per_leaf,
                "mean": self.n / risk.leaves,
                "max": risk.max_samples_per_leaf,
            },
            "features": [self.tree.name(j) for j in self.tree.features],
            "bias": risk.bias,
            "variance": risk.variance,
            "empty": risk.empty,
            "lower_method": self.lower_method,
            "upper_method": self.upper_method,
            "numerical": self.numerical,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }


def bracket(model: FullModel, *, n: int, sigma2: float | None = None, empty_leaf: str = "ancestor") -> Bracket:
    """Bracket the least E (f̂(x) − f(x))² over honest trees whose leaves each expect at least one of n samples.

    The features are independent. No partition into boxes does better than `lower`, and `tree` attains `upper`.
    Neither end speaks of forests, boosting, shrinkage, oblique splits or trees that are not honest. An empty leaf
    predicts the mean of its nearest non-empty `ancestor`, `zero` (as in the paper), or its true `cell_mean`.
    """
    return bracket_of(Question.checked(model, n, sigma2, empty_leaf))


def bracket_of(question: Question) -> Bracket:
    model, top = question.model, ceiling(question, quick_floor(question).value)
    found = floor(question, top.risk.total)
    if found.value > top.risk.total * (1 + (1e-6 if model.numerical else 1e-10)):
        raise SolverError(
            f"the {found.method} floor {found.value!r} is above the risk of a real tree, {top.risk.total!r}; "
            "this is a bug in rdbounds"
        )
    return Bracket(
        lower=found.value,
        upper=top.risk.total,
        tree=top.tree,
        risk=top.risk,
        lower_method=found.method,
        upper_method=top.method,
        n=question.n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        numerical=model.numerical,
        notes=notes(found.value, top.risk.total, (*found.reasons, *top.reasons)),
        warnings=(*model.warnings, *rare_levels(question)),
        _certificate=found.certificate,
    )


def notes(lower: float, upper: float, reasons: Iterable[str]) -> tuple[str, ...]:
    """If the bracket is wide, the reasons that the methods gave."""
    said = "; ".join(reason for reason in dict.fromkeys(reasons) if reason != UNRELATED)
    return (f"What keeps the bracket wide: {said}.",) if said and upper > _WIDE * lower else ()


def rare_levels(question: Question) -> tuple[str, ...]:
    """A warning if a feature that matters has a level too rare for a permissible leaf of its own."""
    model, n, least = question.model, question.n, question.least_mass
    index, _, pi = model.bits()
    rare = [index[~splittable(pi, least)]]
    rare += [members for shape, members, _ in model.families() if shape.rarest and shape.rarest < least]
    found = np.sort(np.concatenate(rare))
    found = found[model.variances[found] > 0]
    if not len(found):
        return ()
    names = listing(found.tolist(), name=model.name)
    return (
        f"At n = {n:,}, {names} {'has' if len(found) == 1 else 'have'} a level rarer than 1/n. A tree that gives "
        "such a level its own leaf is not permissible, and may do better than the floor.",
    )
