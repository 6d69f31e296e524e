"""Every result that applies to a model, gathered in one place."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rdbounds._core import RIGOURS, STAMP, ArrayLike, InputError, Result, checks, grade, tracked
from rdbounds.models import FullModel, Model, Structure, full_model
from rdbounds.oracle.bracket import Bracket, LeafBudget, bracket_of, leaf_budget
from rdbounds.oracle.sample_size import SampleSize, sample_size_of
from rdbounds.published import corollaries
from rdbounds.published.bounds import METHODS, Bound, bounds_on
from rdbounds.published.corollaries import Corollary, inapplicable
from rdbounds.published.problem import linear_problem, slope_problem
from rdbounds.published.slopes import choose_slopes, cube_slopes, why_no_slopes
from rdbounds.risk import RULES, Honest

Published = Bound | Corollary


@dataclass(frozen=True)
class AtSize:
    """The results for one sample size."""

    n: int
    bounds: dict[str, Published]
    brackets: dict[str, Bracket]
    #: For each published lower bound: confirmed, refuted or undecided by the bracket under `zero`.
    statuses: dict[str, str]


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """All that the command line prints. `print` it for the table."""

    model: Model
    sigma2: float
    #: Var f, or None if the model does not fix it.
    variance: float | None
    results: tuple[AtSize, ...]
    sample_size: SampleSize | None
    warnings: tuple[str, ...]
    leaf_budget: LeafBudget | None = None

    @property
    def rigour(self) -> str:
        """The weakest of its parts'."""
        parts = [
            part for at in self.results for part in (*at.bounds.values(), *at.brackets.values())
        ]
        found = (
            getattr(part, "rigour", "exact")
            for part in (*parts, self.sample_size, self.leaf_budget)
        )
        return max(found, key=RIGOURS.index)

    def to_dict(self) -> dict[str, Any]:
        model = {**self.model.describe(), "variance": self.variance}
        if self.variance is None:
            model["reason"] = "the model does not fix a finite variance of f"
        results = [{"n": at.n, "sigma2": self.sigma2, **_entries(at)} for at in self.results]
        asked = {
            key: part.to_dict()
            for key in ("sample_size", "leaf_budget")
            if (part := getattr(self, key))
        }
        doubts = {**grade(self.rigour), "warnings": list(self.warnings)}
        return {**STAMP, "model": model, "results": results, **asked, **doubts}


def _entries(at: AtSize) -> dict[str, Any]:
    statuses = {key: {"status": status} for key, status in at.statuses.items()}
    bounds = {key: bound.to_dict() | statuses.get(key, {}) for key, bound in at.bounds.items()}
    return {
        "bounds": bounds,
        "brackets": {rule: found.to_dict() for rule, found in at.brackets.items()},
    }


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
    leaves: int | None = None,
    progress: bool = False,
) -> Analysis:
    """Everything that the command line prints: published bounds, brackets, a sample size and a leaf budget.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel, InteractionModel or SlopeModel
        What is assumed.
    n : int or list of int, optional
        The sample sizes. It may be left out with a target or with `leaves`.
    sigma2 : float, optional
        The noise variance. By default the model's own, else 1.
    method : {"auto", "kkt", "cvxpy"}
        How the published bounds are solved; see `rate_distortion_bound`.
    bracket : bool
        False gives the published bounds alone.
    empty_leaf : {"ancestor", "zero", "cell_mean"}, optional
        The one rule to use. By default there are brackets for `ancestor` and `zero`, and the size is for `ancestor`.
    target_risk, target_share : float, optional
        An excess risk, or a share of Var f, for `sample_size`.
    min_leaf : float
        The samples that each leaf must expect; see `bracket`.
    leaves : int, optional
        A number of leaves, for `leaf_budget`.
    progress : bool
        Show a bar on a terminal.

    Returns
    -------
    Analysis
        It has `results`, one for each n, `sample_size`, `leaf_budget` and `warnings`. Print it for the tables.

    Examples
    --------
    >>> import rdbounds as rd
    >>> at = rd.analyze(rd.BooleanModel([1, 0.5]), n=100, method="kkt").results[0]
    >>> list(at.brackets), at.statuses["theorem_b_5"]
    (['ancestor', 'zero'], 'confirmed')
    """
    if not isinstance(model, Model):
        raise InputError("model", f"must be one of rdbounds' models; got {type(model).__name__}")
    noise, method = checks.noise(sigma2, model.sigma2), checks.choice("method", method, METHODS)
    both = ("ancestor", "zero") if checks.number("min_leaf", min_leaf, 0) else ("ancestor",)
    rules = both if empty_leaf is None else (checks.choice("empty_leaf", empty_leaf, RULES),)
    targeted = target_risk is not None or target_share is not None
    if n is None and not targeted and leaves is None:
        raise InputError("n", "must be given, unless a target risk or a number of leaves is")
    sizes = [] if n is None else checks.sample_sizes(n)
    warnings = list(model.warnings)

    known, variance = None, None
    if isinstance(model, FullModel):
        try:
            known, variance = model, model.variance
        except InputError as error:
            warnings += [f"There is no bracket: {error}."] * bracket

    def question(count: int, rule: str) -> Honest:
        return Honest.checked(model, count, noise, rule, min_leaf)

    size = None
    if targeted:
        size = sample_size_of(
            question(checks.MAX_SAMPLES, rules[0]), target_risk, target_share, prefix="target_"
        )
    budget = None if leaves is None else leaf_budget(full_model(model), leaves=leaves)
    published = list(_published(model, known is not None, sizes, noise, method)) if sizes else []

    results = []
    for i, count in enumerate(tracked(sizes, "Brackets", shown=progress)):
        bounds = {theorem: _at(theorem, found, i) for theorem, found in published}
        brackets, statuses = {}, {}
        if bracket and known is not None:
            brackets = {rule: bracket_of(question(count, rule)) for rule in rules}
            lower = {
                key: b.value
                for key, b in bounds.items()
                if b.value is not None and b.side == "lower"
            }
            if lower:
                # The published bounds speak of leaves that expect one sample.
                judge = (min_leaf == 1 and brackets.get("zero")) or bracket_of(
                    Honest(known, count, noise, "zero")
                )
                statuses = {key: _status(value, judge) for key, value in lower.items()}
            warnings += brackets[rules[0]].warnings
        warnings += _doubts(bounds, statuses, count)
        results.append(AtSize(count, bounds, brackets, statuses))
    warnings += size.warnings if size else ()
    return Analysis(
        model, noise, variance, tuple(results), size, tuple(dict.fromkeys(warnings)), budget
    )


def widened(analysis: Analysis, **settings: Any) -> Analysis:
    """The analysis over enough sizes to draw a curve: its own if it has several, else four decades around it."""
    if len(analysis.results) > 1:
        return analysis
    size = analysis.sample_size
    centre = (
        analysis.results[0].n
        if analysis.results
        else (size and size.necessary) or checks.MAX_SAMPLES
    )
    least = max(math.ceil(settings.get("min_leaf", 1)), 1)
    sizes = {
        min(max(round(centre * factor), least), checks.MAX_SAMPLES)
        for factor in np.logspace(-2, 2, 9)
    }
    wide = analyze(analysis.model, n=sorted(sizes), **settings)
    return replace(wide, sample_size=size, leaf_budget=analysis.leaf_budget)


def _published(
    model: Model, finite: bool, sizes: list[int], sigma2: float, method: str
) -> Iterator[tuple[str, Any]]:
    """Each theorem that concerns the model, with its results by size or why there is none. `finite` is of Var f."""
    if isinstance(model, FullModel):
        joint = (
            model.structure is not Structure.INDEPENDENT
            and "it needs an additive model on independent features"
        )
        lines = model.lines()
        if lines is not None:
            linear = joint or bounds_on([linear_problem(model)] * len(sizes), sizes, sigma2, method)
            if not len(lines.index):
                yield "theorem_b_5", linear
                yield "theorem_5_3", joint or corollaries.theorem_5_3(model.bits(), sizes, sigma2)
                return
            yield "lemma_4_1", linear
            yield "theorem_4_2", joint or corollaries.theorem_4_2(lines, sizes, sigma2)
        elif joint or finite:
            yield "lemma_4_1", joint or "it needs f to be linear in bits or continuous features"
        if (
            reason := why_no_slopes(model)
            if joint or finite
            else "it needs features of finite variance"
        ):
            yield "theorem_c_1", reason
            return

    cube = cube_slopes(model)
    if cube is not None:
        yield "theorem_c_1", bounds_on([slope_problem(cube)] * len(sizes), sizes, sigma2, method)
        yield "theorem_5_1", corollaries.theorem_5_1(cube, sizes, sigma2)
    else:
        chosen = [choose_slopes(full_model(model), n, sigma2) for n in sizes]
        yield (
            "theorem_c_1",
            bounds_on(list(map(slope_problem, chosen)), sizes, sigma2, method, numerical=True),
        )
        each = (
            corollaries.theorem_5_1(slopes, [n], sigma2)
            for slopes, n in zip(chosen, sizes, strict=True)
        )
        yield "theorem_5_1", [_at("theorem_5_1", found, 0) for found in each]
    if cube is not None and finite:
        yield "proposition_5_2", corollaries.proposition_5_2(cube.beta, sizes, sigma2)
    else:
        yield "proposition_5_2", "it needs upper bounds on the slopes and the density"


def _at(theorem: str, found: list[Any] | str, i: int) -> Published:
    return inapplicable(theorem, found) if isinstance(found, str) else found[i]


def _status(value: float, judge: Bracket) -> str:
    return (
        "confirmed" if value <= judge.lower else "refuted" if value > judge.upper else "undecided"
    )


def _doubts(bounds: dict[str, Any], statuses: dict[str, str], n: int) -> Iterator[str]:
    for key, bound in bounds.items():
        check = getattr(bound, "check", None)
        if check and not check.agreed:
            detail = check.reason or f"the methods differ by {check.relative_gap:.1e}"
            yield f"For {key}, cvxpy did not confirm the closed form, whose certified value is shown: {detail}."
        if statuses.get(key) == "refuted":
            yield f"At n = {n:,}, {key} is above the risk of a real tree; do not cite it."
