"""The bracket: the best honest tree's risk, between a proven floor and a real tree."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rdbounds._core.errors import SolverError
from rdbounds._core.listing import listing
from rdbounds._core.results import Result
from rdbounds.ceilings.methods import Ceiling, ceiling
from rdbounds.cells.classes import splittable
from rdbounds.floors.methods import Floor, FloorSearch
from rdbounds.models.base import FullModel
from rdbounds.risk.occupancy import SLACK
from rdbounds.risk.question import Question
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
    model, search = question.model, FloorSearch(question)
    top = ceiling(question, search.quick.value)
    floor = search.best(enough=top.risk.total * (1 - 1e-9))
    if floor.value > top.risk.total * (1 + (1e-6 if model.numerical else 1e-10)):
        raise SolverError(
            f"the {floor.method} floor {floor.value!r} is above the risk of a real tree, {top.risk.total!r}; "
            "this is a bug in rdbounds"
        )
    return Bracket(
        lower=floor.value,
        upper=top.risk.total,
        tree=top.tree,
        risk=top.risk,
        lower_method=floor.method,
        upper_method=top.method,
        n=question.n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        numerical=model.numerical,
        notes=_notes(question, floor, top),
        warnings=(*model.warnings, *rare_levels(model, question.n)),
    )


def _notes(question: Question, floor: Floor, top: Ceiling) -> tuple[str, ...]:
    upper, notes = top.risk.total, []
    if upper <= _WIDE * floor.value:
        return ()
    # What a tree attains if its empty leaves are free shows how much of the width they cause.
    ideal = upper - top.risk.empty if question.rule == "ancestor" else upper
    if question.rule == "ancestor" and top.risk.min_samples_per_leaf < 30:
        ideal = min(ideal, ceiling(replace(question, rule="cell_mean"), floor.value).risk.total)
    if upper > 1.04 * ideal:
        partly = "partly " if ideal and floor.value and upper / ideal < ideal / floor.value else ""
        notes.append(
            f"The bracket is wide {partly}because the best leaves would hold only one or two samples, so some stay "
            "empty: a real tree pays for its empty leaves, and the floor does not."
        )
    if floor.limited and (ideal > _WIDE * floor.value or not notes):
        notes.append(
            "The model is too large for the covering program or for finer bins, so the floor is a cheaper valid one."
        )
    elif ideal > 1.3 * floor.value:
        notes.append("The floor is loose where the best leaves differ much in mass or in variance.")
    if top.limited:
        notes.append("The best tree is too large to search for, so the ceiling is a simpler tree.")
    return tuple(notes)


def rare_levels(model: FullModel, n: int) -> tuple[str, ...]:
    """A warning if a feature that matters has a level too rare for a permissible leaf of its own."""
    index, _, pi = model.bits()
    rare = [index[~splittable(pi, n)]]
    rare += [members for shape, members, _ in model.families() if shape.rarest and shape.rarest * n < 1 - SLACK]
    found = np.sort(np.concatenate(rare))
    found = found[model.variances[found] > 0]
    if not len(found):
        return ()
    names = listing(found.tolist(), name=model.name)
    return (
        f"At n = {n:,}, {names} {'has' if len(found) == 1 else 'have'} a level rarer than 1/n. A tree that gives "
        "such a level its own leaf is not permissible, and may do better than the floor.",
    )
