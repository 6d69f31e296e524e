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
from rdbounds.risk import Budget, Honest, Question, Risk, TreeRisk, honest_risk
from rdbounds.trees import Tree

#: Past this ratio of the ends, the notes name any limit that held a method back.
_WIDE = 1.05
#: Past this one, they also say where the floor for interactions is weak.
_VERY_WIDE = 1.5
#: A ceiling below this share of Var f is only rounding above a floor of 0.
ROUNDING = 1e-12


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
    _question: Honest | Budget | None = field(default=None, compare=False, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """The fields to pickle. The question is left out, as its model may hold a lambda."""
        return {**vars(self), "_question": None}

    def save_certificate(self, path: PathLike, *, progress: bool = False) -> float:
        """Write a proof of both ends, which `rdbounds.verify` checks with code of its own.

        It needs the `verify` extra, as the proof is checked before it is written.

        Parameters
        ----------
        path : str or path-like
            Where to write the JSON file. For a model that the checker does not cover, a ValueError
            says why.
        progress : bool
            Show a bar on a terminal.

        Returns
        -------
        float
            The floor that the file proves. If the checker does not know `lower_method`, that is the
            best floor that it does know, which may be well below `lower`.
        """
        proven = Floor(self.lower, self.lower_method, self._certificate)
        return save(self._question, proven, self.tree, path, progress)

    @property
    def ratio(self) -> float:
        """upper / lower."""
        if self.lower:
            return self.upper / self.lower
        return np.inf if self.upper else 1.0

    def _around(self, **own: Any) -> dict[str, Any]:
        """The plain data that every bracket has, with the `own` keys of its kind added."""
        width: dict[str, Any] = {"ratio": self.ratio}
        if not np.isfinite(self.ratio):
            width = {"ratio": None, "reason": "the floor is 0"}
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
    """The least excess risk of a permissible honest tree lies between `lower` and `upper`.

    A tree is permissible if each of its leaves expects at least `min_leaf` of the `n` samples.
    """

    #: The risk of `tree`, which is permissible, in parts.
    risk: TreeRisk
    n: int
    sigma2: float
    empty_leaf: str
    min_leaf: float

    def to_dict(self) -> dict[str, Any]:
        risk = self.risk
        return self._around(
            n=self.n,
            sigma2=self.sigma2,
            empty_leaf=self.empty_leaf,
            min_leaf=self.min_leaf,
            leaves=risk.leaves,
            samples_per_leaf={
                "min": risk.min_samples_per_leaf,
                "mean": self.n / risk.leaves,
                "max": risk.max_samples_per_leaf,
            },
            features=[self.tree.name(j) for j in self.tree.features],
            bias=risk.bias,
            variance=risk.variance,
            empty=risk.empty,
        )


def bracket(
    model: FullModel,
    *,
    n: int,
    sigma2: float | None = None,
    empty_leaf: str = "ancestor",
    min_leaf: float = 1,
) -> Bracket:
    """Bracket the least excess risk of an honest tree whose leaves average n fresh samples.

    The excess risk is E (f̂(x) − f(x))². Neither end speaks of forests, boosting, shrinkage,
    oblique splits or trees that are not honest; for the last, see `leaf_budget`.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    n : int
        The samples for the leaf means.
    sigma2 : float, optional
        The noise variance, the same at every x. By default the model's own, else 1.
    empty_leaf : {"ancestor", "zero", "cell_mean"}
        What a leaf without samples predicts: the mean of its nearest non-empty ancestor, zero as
        in the paper, or its true mean.
    min_leaf : float
        Only trees whose leaves each expect this many samples compete. At 0 every honest tree
        does; that needs `ancestor`, and is refused where no floor is proven.

    Returns
    -------
    Bracket
        No such tree has a risk below `lower`, and `tree` attains `upper`. `rigour` says what that
        rests on.

    Examples
    --------
    >>> import rdbounds as rd
    >>> best = rd.bracket(rd.BooleanModel([1, 0.5, 0.25]), n=1000)
    >>> round(best.lower, 5), round(best.upper, 5), best.tree.n_leaves
    (0.00806, 0.00806, 8)
    """
    return bracket_of(Honest.checked(model, n, sigma2, empty_leaf, min_leaf))


def floor_and_ceiling(question: Honest | Budget) -> tuple[Floor, Ceiling]:
    """The highest floor that any method proves, and the best tree that any search finds."""
    # With interactions even the first floor is costly, and no ceiling needs it. It is still run for
    # leaves of any size, since it is what refuses them.
    any_leaf = question.averages_samples and not question.min_leaf
    rough_floor = 0.0
    if any_leaf or not question.model.terms:
        rough_floor = quick_floor(question).value
    top = ceiling(question, rough_floor)
    low = floor(question, top.risk.total)
    check_order(question, low, top)
    return low, top


def ends(question: Honest | Budget) -> tuple[dict[str, Any], Risk]:
    """The fields of `Ends` but its warnings, and the risk of the best tree found."""
    low, top = floor_and_ceiling(question)
    fields = {
        "lower": low.value,
        "upper": top.risk.total,
        "tree": top.tree,
        "lower_method": low.method,
        "upper_method": top.method,
        "notes": note_on_width(low, top, _reasons_for_width(question, low, top)),
        "rigour": question.model.rigour,
        "_certificate": low.certificate,
        "_question": question,
    }
    return fields, top.risk


def _reasons_for_width(question: Question, low: Floor, top: Ceiling) -> list[str]:
    """What held the methods back, and where the floor for interactions is weak."""
    risk = top.risk
    reasons = [*low.reasons, *top.reasons]
    on_draws = question.model.terms and question.model.rigour != "exact"
    if on_draws and risk.total > max(_VERY_WIDE * low.value, ROUNDING * question.model.variance):
        reasons.append(
            "with interactions the floor follows one feature at a time, so it is weak where f has "
            "steps or is mostly interaction, or where one feature needs over about 50 pieces"
        )
        if risk.empty > 0.1 * risk.total:
            share = risk.empty / risk.total
            reasons.append(
                f"it charges nothing for empty leaves, which are {share:.0%} of the ceiling"
            )
    return reasons


def note_on_width(low: Floor, top: Ceiling, reasons: list[str]) -> tuple[str, ...]:
    """A note that gives these reasons, if there are any and the ends are far apart."""
    if not reasons or top.risk.total <= _WIDE * low.value:
        return ()
    return (f"Why it is not narrower: {'; '.join(dict.fromkeys(reasons))}.",)


def check_order(question: Question, low: Floor, top: Ceiling) -> None:
    """Raise a SolverError if the floor is above the ceiling by more than rounding."""
    tolerance = 1e-6 if question.model.numerical else 1e-10
    if low.value > top.risk.total * (1 + tolerance):
        how = f"the {low.method} floor {low.value!r} is above a real tree's risk"
        raise crossed(top, f"{how}, {top.risk.total!r}")


def crossed(top: Ceiling, how: str) -> SolverError:
    """The error for a floor above a real tree's risk. `how` describes it, and a cause is added."""
    if top.risk.on_draws:
        cause = "the draws have missed something rare in this model, so neither can be trusted"
    else:
        cause = "this is a bug in rdbounds"
    return SolverError(f"{how}; {cause}")


def bracket_of(question: Honest) -> Bracket:
    """The bracket for a question that is already checked."""
    fields, risk = ends(question)
    return Bracket(
        **fields,
        warnings=(*question.model.warnings, *rare_levels(question)),
        risk=honest_risk(question, risk),
        n=question.n,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        min_leaf=question.min_leaf,
    )


def rare_levels(question: Honest) -> tuple[str, ...]:
    """A warning if a feature that matters has a level too rare for a permissible leaf."""
    model = question.model
    bits, _, pi = model.bits()
    groups = [bits[~splittable(pi, question.least_mass)]]
    for shape, members, _ in model.families():
        if shape.rarest and shape.rarest < question.least_mass:
            groups.append(members)
    rare = np.sort(np.concatenate(groups))
    rare = rare[model.influence[rare] > 0]
    if not len(rare) or not question.min_leaf:
        return ()

    names = listing(rare.tolist(), name=model.name)
    verb = "has" if len(rare) == 1 else "have"
    return (
        f"At n = {question.n:,}, {names} {verb} a level rarer than {question.min_leaf:g}/n. "
        "A tree that gives such a level its own leaf is not permissible, and may do better than "
        "the floor.",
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

    The floor holds whatever the leaves predict, so it binds ordinary CART, shrunk trees and
    distilled trees, at any sample size. A tree grown on n rows has at most n / min_samples_leaf
    leaves. For a limit on depth, use `depth_budget`, whose floor can be much higher.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    leaves : int
        The most leaves that the tree may have.

    Returns
    -------
    LeafBudget
        No such tree has a risk below `lower`. `tree` has the risk `upper` if its leaves predict
        their true means.

    Examples
    --------
    >>> import rdbounds as rd
    >>> best = rd.leaf_budget(rd.LinearModel([1, 1]), leaves=16)
    >>> round(best.lower, 4), round(best.upper, 4), best.tree.n_leaves
    (0.0104, 0.0104, 16)
    """
    question = Budget(full_model(model), checks.whole("leaves", leaves))
    fields, _ = ends(question)
    return LeafBudget(**fields, leaves=question.leaves, warnings=model.warnings)
