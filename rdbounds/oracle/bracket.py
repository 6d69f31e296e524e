"""The best tree's risk, between a proven floor and a real tree: for n samples, and for K leaves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rdbounds._core import Graded, PathLike, SolverError, checks, grade, listing
from rdbounds.ceilings.methods import Ceiling, ceiling
from rdbounds.cells.classes import splittable
from rdbounds.certificates.write import save
from rdbounds.floors.methods import Floor, floor, quick_floor
from rdbounds.models import FullModel, full_model
from rdbounds.risk import Budget, Kind, Question, TreeRisk
from rdbounds.trees import Tree

_WIDE = 1.05


@dataclass(frozen=True, repr=False)
class Ends(Graded):
    """A floor, and a real `tree` whose risk is the ceiling."""

    lower: float
    upper: float
    tree: Tree
    lower_method: str
    upper_method: str
    #: Why the bracket is as wide as it is.
    notes: tuple[str, ...]
    #: Reasons to doubt that it answers the user's question.
    warnings: tuple[str, ...]
    _certificate: Any = field(default=None, compare=False, kw_only=True)
    _question: Question | None = field(default=None, compare=False, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """A model may hold a lambda, which must not keep the result from being pickled."""
        return {**vars(self), "_question": None}

    def save_certificate(self, path: PathLike, *, progress: bool = False) -> float:
        """Write a proof of both ends, which `rdbounds.verify` checks with none of the code that found them.

        It needs the `verify` extra, as the proof is checked before it is written.

        Parameters
        ----------
        path : str or path-like
            Where to write the JSON file. For a model that the checker does not cover, a ValueError says why.
        progress : bool
            Show a bar on a terminal.

        Returns
        -------
        float
            The floor that the file proves. If the checker does not know `lower_method`, that is the best floor that
            it does know, which may be well below `lower`.
        """
        return save(
            self._question,
            Floor(self.lower, self.lower_method, self._certificate),
            self.tree,
            path,
            progress,
        )

    @property
    def ratio(self) -> float:
        """upper / lower."""
        return self.upper / self.lower if self.lower else (np.inf if self.upper else 1.0)

    def _around(self, **own: Any) -> dict[str, Any]:
        """What `to_dict` gives, around the keys that belong to one kind of result."""
        width = (
            {"ratio": self.ratio}
            if np.isfinite(self.ratio)
            else {"ratio": None, "reason": "the floor is 0"}
        )
        methods = {"lower_method": self.lower_method, "upper_method": self.upper_method}
        remarks = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return {
            "lower": self.lower,
            "upper": self.upper,
            **width,
            **own,
            **methods,
            **grade(self.rigour),
            **remarks,
        }


@dataclass(frozen=True, repr=False)
class Bracket(Ends):
    """`lower` ≤ the least excess risk of an honest tree whose leaves each expect `min_leaf` samples ≤ `upper`."""

    #: The risk of `tree`, which is permissible, in parts.
    risk: TreeRisk
    n: int
    sigma2: float
    empty_leaf: str
    min_leaf: float

    def to_dict(self) -> dict[str, Any]:
        risk, mean = self.risk, self.n / self.risk.leaves
        return self._around(
            **{key: getattr(self, key) for key in ("n", "sigma2", "empty_leaf", "min_leaf")},
            leaves=risk.leaves,
            samples_per_leaf={
                "min": risk.min_samples_per_leaf,
                "mean": mean,
                "max": risk.max_samples_per_leaf,
            },
            features=[self.tree.name(j) for j in self.tree.features],
            **{key: getattr(risk, key) for key in ("bias", "variance", "empty")},
        )


def bracket(
    model: FullModel,
    *,
    n: int,
    sigma2: float | None = None,
    empty_leaf: str = "ancestor",
    min_leaf: float = 1,
) -> Bracket:
    """Bracket the least excess risk, E (f̂(x) − f(x))², of an honest tree whose leaves average n fresh samples.

    Neither end speaks of forests, boosting, shrinkage, oblique splits or trees that are not honest; for the last,
    see `leaf_budget`.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    n : int
        The samples for the leaf means.
    sigma2 : float, optional
        The noise variance, the same at every x. By default the model's own, else 1.
    empty_leaf : {"ancestor", "zero", "cell_mean"}
        What a leaf without samples predicts: the mean of its nearest non-empty ancestor, zero as in the paper, or its
        true mean.
    min_leaf : float
        Only trees whose leaves each expect this many samples compete. At 0 every honest tree does; that needs
        `ancestor`, and is refused where no floor is proven.

    Returns
    -------
    Bracket
        No such tree has a risk below `lower`, and `tree` attains `upper`. `rigour` says what that rests on.

    Examples
    --------
    >>> import rdbounds as rd
    >>> found = rd.bracket(rd.BooleanModel([1, 0.5, 0.25]), n=1000)
    >>> round(found.lower, 5), round(found.upper, 5), found.tree.n_leaves
    (0.00806, 0.00806, 8)
    """
    return bracket_of(Question.checked(model, n, sigma2, empty_leaf, min_leaf))


def ends(question: Question) -> tuple[dict[str, Any], TreeRisk]:
    """The fields of `Ends` but its warnings, and the best tree's risk. Ends far apart get the methods' reasons."""
    # With interactions even the first floor is dear, and no ceiling needs it; but it refuses leaves of any size early.
    dear = question.model.terms and question.asks is not Kind.ANY_LEAF
    top = ceiling(question, 0.0 if dear else quick_floor(question).value)
    low = floor(question, top.risk.total)
    if low.value > top.risk.total * (1 + (1e-6 if question.model.numerical else 1e-10)):
        raise crossed(
            top,
            f"the {low.method} floor {low.value!r} is above a real tree's risk, {top.risk.total!r}",
        )
    said = "; ".join(dict.fromkeys((*low.reasons, *top.reasons)))
    return {
        "lower": low.value,
        "upper": top.risk.total,
        "tree": top.tree,
        "lower_method": low.method,
        "upper_method": top.method,
        "notes": (f"Why it is not narrower: {said}.",)
        if said and top.risk.total > _WIDE * low.value
        else (),
        "rigour": question.model.rigour,
        "_certificate": low.certificate,
        "_question": question,
    }, top.risk


def crossed(top: Ceiling, how: str) -> SolverError:
    """The error for ends in the wrong order."""
    drawn = "the draws have missed something rare in this model, so neither can be trusted"
    return SolverError(f"{how}; {drawn if top.risk.confidence else 'this is a bug in rdbounds'}")


def bracket_of(question: Question) -> Bracket:
    (fields, risk), warnings = ends(question), (*question.model.warnings, *rare_levels(question))
    setting: dict[str, Any] = {
        "n": question.n,
        "sigma2": question.sigma2,
        "min_leaf": question.min_leaf,
    }
    return Bracket(**fields, **setting, empty_leaf=question.rule, risk=risk, warnings=warnings)


def rare_levels(question: Question) -> tuple[str, ...]:
    """A warning if a feature that matters has a level too rare for a permissible leaf of its own."""
    model, n, least = question.model, question.n, question.least_mass
    index, _, pi = model.bits()
    rare = [index[~splittable(pi, least)]]
    rare += [
        members for shape, members, _ in model.families() if shape.rarest and shape.rarest < least
    ]
    found = np.sort(np.concatenate(rare))
    found = found[model.influence[found] > 0]
    if not (len(found) and question.min_leaf):
        return ()
    names = listing(found.tolist(), name=model.name)
    return (
        f"At n = {n:,}, {names} {'has' if len(found) == 1 else 'have'} a level rarer than {question.min_leaf:g}/n. "
        "A tree that gives such a level its own leaf is not permissible, and may do better than the floor.",
    )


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
