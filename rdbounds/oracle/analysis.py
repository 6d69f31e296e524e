"""Every result that applies to a model, gathered in one place."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rdbounds._core import (
    MAX_SAMPLES,
    RIGOURS,
    STAMP,
    ArrayLike,
    Graded,
    InputError,
    Result,
    checks,
    grade,
    tracked,
)
from rdbounds.models import FullModel, Model, full_model
from rdbounds.oracle.bracket import Bracket, Ends, LeafBudget, bracket_of, leaf_budget
from rdbounds.oracle.depth_budget import DepthBudget, depth_budget
from rdbounds.oracle.sample_size import SampleSize, sample_size_of
from rdbounds.oracle.theorems import Published, published_bounds
from rdbounds.published.bounds import METHODS, Bound
from rdbounds.risk import RULES, Honest

#: The multiples of one sample size over which `widened` draws a curve: two decades each way.
_CURVE_FACTORS = np.logspace(-2, 2, 9)


@dataclass(frozen=True)
class AtSize:
    """The results for one sample size."""

    n: int
    #: The published bounds, by theorem.
    bounds: dict[str, Published]
    #: The brackets, by the rule for empty leaves.
    brackets: dict[str, Bracket]
    #: Whether the bracket has "confirmed" or "refuted" each lower bound, or left it "undecided".
    statuses: dict[str, str]


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """All that the command line prints. `print` it for the tables."""

    model: Model
    sigma2: float
    #: Var f, or None if the model does not fix it.
    variance: float | None
    results: tuple[AtSize, ...]
    sample_size: SampleSize | None
    warnings: tuple[str, ...]
    #: A bracket for each number of leaves that was asked for.
    leaf_budgets: tuple[LeafBudget, ...] = ()
    #: A bracket for each depth that was asked for.
    depth_budgets: tuple[DepthBudget, ...] = ()

    @property
    def leaf_budget(self) -> LeafBudget | None:
        """The bracket for a number of leaves, if exactly one was asked for."""
        return self.leaf_budgets[0] if len(self.leaf_budgets) == 1 else None

    @property
    def depth_budget(self) -> DepthBudget | None:
        """The bracket for a depth, if exactly one was asked for."""
        return self.depth_budgets[0] if len(self.depth_budgets) == 1 else None

    @property
    def sweeps_tree_size(self) -> bool:
        """Whether it has several numbers of leaves or several depths, but not several n."""
        several_limits = len(self.leaf_budgets) > 1 or len(self.depth_budgets) > 1
        return several_limits and len(self.results) <= 1

    @property
    def rigour(self) -> str:
        """The weakest rigour among its parts."""
        parts: list[object] = [self.sample_size, *self.leaf_budgets, *self.depth_budgets]
        for at_size in self.results:
            parts.extend(at_size.bounds.values())
            parts.extend(at_size.brackets.values())
        rigours = [part.rigour for part in parts if isinstance(part, Graded)]
        return max(rigours, key=RIGOURS.index, default="exact")

    def to_dict(self) -> dict[str, Any]:
        """The analysis as plain data, which is what the commands print with --json."""
        model = {**self.model.describe(), "variance": self.variance}
        if self.variance is None:
            model["reason"] = "the model does not fix a finite variance of f"
        results = [_size_entry(at_size, self.sigma2) for at_size in self.results]

        document = {**STAMP, "model": model, "results": results}
        if self.sample_size:
            document["sample_size"] = self.sample_size.to_dict()
        document |= _budget_entries("leaf_budget", self.leaf_budgets)
        document |= _budget_entries("depth_budget", self.depth_budgets)
        document |= grade(self.rigour)
        document["warnings"] = list(self.warnings)
        return document


def _size_entry(at_size: AtSize, sigma2: float) -> dict[str, Any]:
    """The results for one sample size as plain data."""
    bounds = {theorem: bound.to_dict() for theorem, bound in at_size.bounds.items()}
    for theorem, status in at_size.statuses.items():
        bounds[theorem]["status"] = status
    brackets = {rule: bracket.to_dict() for rule, bracket in at_size.brackets.items()}
    return {"n": at_size.n, "sigma2": sigma2, "bounds": bounds, "brackets": brackets}


def _budget_entries(key: str, budgets: Sequence[Ends]) -> dict[str, Any]:
    """One budget under `key`, or a list of several under its plural."""
    if not budgets:
        return {}
    if len(budgets) == 1:
        return {key: budgets[0].to_dict()}
    return {f"{key}s": [budget.to_dict() for budget in budgets]}


def analyze(
    model: Model,
    *,
    n: ArrayLike | None = None,
    sigma2: float | None = None,
    method: str = "auto",
    bracket: bool = True,
    empty_leaf: str | None = None,
    target_risk: float | None = None,
    target_share: float | None = None,
    min_leaf: float = 1,
    leaves: ArrayLike | None = None,
    depth: ArrayLike | None = None,
    effort: float = 1.0,
    progress: bool = False,
) -> Analysis:
    """Compute everything that the command line prints for a model.

    Each of `n`, the target, `leaves` and `depth` asks a question of its own, and does not limit
    the trees of the others. Give at least one of them.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel, InteractionModel or SlopeModel
        What is assumed about the features and f.
    n : int or list of int, optional
        The sample sizes, for the published bounds and for `bracket`.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    method : {"auto", "kkt", "cvxpy"}
        How the published bounds are solved; see `rate_distortion_bound`.
    bracket : bool
        False gives only the published bounds at each n.
    empty_leaf : {"ancestor", "zero", "cell_mean"}, optional
        What a leaf without samples predicts. By default there are brackets for `ancestor` and
        `zero`, and the sample size is for `ancestor`.
    target_risk, target_share : float, optional
        An excess risk, or a share of Var f, for `sample_size`.
    min_leaf : float
        The samples that each leaf must expect; see `bracket`.
    leaves : int or list of int, optional
        The numbers of leaves, for `leaf_budget`.
    depth : int or list of int, optional
        The depths, for `depth_budget`.
    effort : float
        A multiple of the usual limit on work in the search for each depth.
    progress : bool
        Show a bar on a terminal.

    Returns
    -------
    Analysis
        It has `results`, with an entry for each n, `sample_size`, `leaf_budgets`, `depth_budgets`
        and `warnings`. A budget that is the only one of its kind is also `leaf_budget` or
        `depth_budget`. Print the analysis for the tables.

    Examples
    --------
    >>> import rdbounds as rd
    >>> result = rd.analyze(rd.BooleanModel([1, 0.5]), n=100, method="kkt").results[0]
    >>> list(result.brackets), result.statuses["theorem_b_5"]
    (['ancestor', 'zero'], 'confirmed')
    >>> analysis = rd.analyze(rd.BooleanModel([1, 1, 1]), depth=[1, 2])
    >>> [round(budget.lower, 4) for budget in analysis.depth_budgets]
    [0.5, 0.25]
    """
    if not isinstance(model, Model):
        raise InputError("model", f"must be one of rdbounds' models; got {type(model).__name__}")
    noise = checks.noise(sigma2, model.sigma2)
    method = checks.choice("method", method, METHODS)
    honest = _HonestTrees(model, noise, _rules(empty_leaf, min_leaf), min_leaf)
    has_target = target_risk is not None or target_share is not None
    sizes = [] if n is None else checks.sample_sizes(n)
    leaf_counts = _limits("leaves", leaves, least=1)
    depths = _limits("depth", depth, least=0)
    if not (sizes or has_target or leaf_counts or depths):
        raise InputError("n", "must be given, unless a target risk, leaves or a depth is")

    warnings = list(model.warnings)
    try:
        variance = model.variance if isinstance(model, FullModel) else None
    except InputError as error:
        variance = None
        if bracket:
            warnings.append(f"There is no bracket: {error}.")

    depth_budgets = _depth_budgets(model, depths, effort, progress)
    size = honest.sample_size(target_risk, target_share) if has_target else None
    leaf_budgets = _leaf_budgets(model, leaf_counts, progress)
    bounds = published_bounds(model, sizes, noise, method, finite_variance=variance is not None)
    if bracket and variance is not None:
        results = _with_brackets(honest, sizes, bounds, progress)
    else:
        results = [AtSize(count, own, {}, {}) for count, own in zip(sizes, bounds, strict=True)]

    for at_size in results:
        warnings.extend(_warnings_at(at_size))
    if size:
        warnings.extend(size.warnings)
    return Analysis(
        model=model,
        sigma2=noise,
        variance=variance,
        results=tuple(results),
        sample_size=size,
        warnings=tuple(dict.fromkeys(warnings)),
        leaf_budgets=leaf_budgets,
        depth_budgets=depth_budgets,
    )


def _rules(empty_leaf: str | None, min_leaf: float) -> tuple[str, ...]:
    """The rules for empty leaves that get a bracket. The first also serves for the sample size."""
    any_leaf_size = checks.number("min_leaf", min_leaf, 0) == 0
    if empty_leaf is not None:
        return (checks.choice("empty_leaf", empty_leaf, RULES),)
    if any_leaf_size:
        return ("ancestor",)
    return ("ancestor", "zero")


def _limits(name: str, given: ArrayLike | None, least: int) -> list[int]:
    """One whole number or several, as a list without repeats. None gives an empty list."""
    if given is None:
        return []
    values = np.atleast_1d(np.asarray(given, dtype=object))
    if values.ndim != 1 or values.size == 0:
        raise InputError(name, f"must be a whole number or a list of them; got {given!r:.60}")
    return list(dict.fromkeys(checks.whole(name, value, least) for value in values))


def _leaf_budgets(model: Model, counts: list[int], progress: bool) -> tuple[LeafBudget, ...]:
    """The bracket for each number of leaves."""
    steps = tracked(counts, "Numbers of leaves", shown=progress and bool(counts))
    return tuple(leaf_budget(full_model(model), leaves=count) for count in steps)


def _depth_budgets(
    model: Model, depths: list[int], effort: float, progress: bool
) -> tuple[DepthBudget, ...]:
    """The bracket for each depth. While a search runs, its own bar takes the place of this one."""
    steps = tracked(depths, "Depths", shown=progress and bool(depths))
    return tuple(
        depth_budget(full_model(model), depth=depth, effort=effort, progress=progress)
        for depth in steps
    )


@dataclass(frozen=True)
class _HonestTrees:
    """What all the questions about honest trees in one analysis have in common."""

    model: Model
    sigma2: float
    rules: tuple[str, ...]
    min_leaf: float

    def question(self, n: int, rule: str) -> Honest:
        """The question for one sample size and one rule for empty leaves."""
        return Honest.checked(self.model, n, self.sigma2, rule, self.min_leaf)

    def sample_size(self, risk: float | None, share: float | None) -> SampleSize:
        """The samples that reach the target, under the first rule."""
        question = self.question(MAX_SAMPLES, self.rules[0])
        return sample_size_of(question, risk, share, prefix="target_")

    def papers_bracket(self, n: int, brackets: dict[str, Bracket]) -> Bracket:
        """The bracket for the trees that the paper bounds, from `brackets` if it is among them.

        Their leaves expect at least one sample, and predict zero if they get none.
        """
        if self.min_leaf == 1 and "zero" in brackets:
            return brackets["zero"]
        return bracket_of(replace(self, min_leaf=1).question(n, "zero"))


def _with_brackets(
    honest: _HonestTrees, sizes: list[int], bounds: list[dict[str, Published]], progress: bool
) -> list[AtSize]:
    """For each size: its published bounds, its brackets, and how the two compare."""
    results = []
    steps = tracked(sizes, "Brackets", shown=progress and bool(sizes))
    for n, published in zip(steps, bounds, strict=True):
        brackets = {rule: bracket_of(honest.question(n, rule)) for rule in honest.rules}
        lower_bounds = _lower_bounds(published)
        statuses = {}
        if lower_bounds:
            judge = honest.papers_bracket(n, brackets)
            statuses = {theorem: _status(value, judge) for theorem, value in lower_bounds.items()}
        results.append(AtSize(n, published, brackets, statuses))
    return results


def _lower_bounds(published: dict[str, Published]) -> dict[str, float]:
    """The value of each lower bound that applies."""
    values = {}
    for theorem, bound in published.items():
        if bound.side == "lower" and bound.value is not None:
            values[theorem] = bound.value
    return values


def _status(lower_bound: float, judge: Bracket) -> str:
    """What a bracket for the same trees says of a published lower bound."""
    if lower_bound <= judge.lower:
        return "confirmed"
    if lower_bound > judge.upper:
        return "refuted"
    return "undecided"


def _warnings_at(at_size: AtSize) -> Iterator[str]:
    """The first bracket's warnings, and one for each published bound that is in doubt."""
    if at_size.brackets:
        yield from next(iter(at_size.brackets.values())).warnings
    for theorem, bound in at_size.bounds.items():
        if isinstance(bound, Bound) and bound.check and not bound.check.agreed:
            detail = bound.check.reason or f"the methods differ by {bound.check.relative_gap:.1e}"
            yield (
                f"For {theorem}, cvxpy did not confirm the closed form, whose certified value is "
                f"shown: {detail}."
            )
        if at_size.statuses.get(theorem) == "refuted":
            yield (
                f"At n = {at_size.n:,}, {theorem} is above the risk of a real tree; do not cite it."
            )


def widened(analysis: Analysis, **settings: Any) -> Analysis:
    """The analysis over enough sample sizes to draw a curve.

    One that has several sizes, numbers of leaves or depths is returned as it is. Otherwise
    `analyze` runs with these settings on four decades around its one size, or around the size that
    its target needs.
    """
    if len(analysis.results) > 1 or analysis.sweeps_tree_size:
        return analysis
    if analysis.results:
        centre = analysis.results[0].n
    elif analysis.sample_size and analysis.sample_size.necessary:
        centre = analysis.sample_size.necessary
    else:
        centre = MAX_SAMPLES
    least = max(math.ceil(settings.get("min_leaf", 1)), 1)
    sizes = {min(max(round(centre * factor), least), MAX_SAMPLES) for factor in _CURVE_FACTORS}
    curve = analyze(analysis.model, n=sorted(sizes), **settings)
    return replace(analysis, results=curve.results, warnings=curve.warnings)
