"""Which of the published theorems concern a model, and what each gives at each sample size.

The theorems are stated in docs/proofs/published-bounds.md.
"""

from rdbounds.models import FullModel, Model, SlopeModel, Structure, full_model
from rdbounds.published import corollaries
from rdbounds.published.bounds import Bound, bounds_on
from rdbounds.published.corollaries import Corollary, inapplicable
from rdbounds.published.problem import linear_problem, slope_problem
from rdbounds.published.slopes import choose_slopes, cube_slopes, why_no_slopes

Published = Bound | Corollary
#: A theorem's result for each sample size, or the reason that it does not apply.
Outcome = list[Bound] | list[Corollary] | str

_NEEDS_INDEPENDENCE = "it needs an additive model on independent features"
_NEEDS_UPPER_BOUNDS = "it needs upper bounds on the slopes and the density"


def published_bounds(
    model: Model, sizes: list[int], sigma2: float, method: str, *, finite_variance: bool
) -> list[dict[str, Published]]:
    """For each sample size, the result of every theorem that concerns the model, by its key.

    `finite_variance` says whether the model fixes Var f at a finite value.
    """
    if not sizes:
        return []
    if isinstance(model, FullModel):
        outcomes = _for_full_model(model, sizes, sigma2, method, finite_variance)
    else:
        outcomes = _on_slopes(model, sizes, sigma2, method, finite_variance)
    return [
        {theorem: _entry(theorem, outcome, index) for theorem, outcome in outcomes.items()}
        for index in range(len(sizes))
    ]


def _entry(theorem: str, outcome: Outcome, index: int) -> Published:
    """The theorem's result at one of the sizes."""
    if isinstance(outcome, str):
        return inapplicable(theorem, outcome)
    return outcome[index]


def _for_full_model(
    model: FullModel, sizes: list[int], sigma2: float, method: str, finite_variance: bool
) -> dict[str, Outcome]:
    """The theorems on linear models, and then those on slopes unless all features are bits."""
    if model.structure is not Structure.INDEPENDENT:
        return _for_dependent_model(model)

    outcomes: dict[str, Outcome] = {}
    lines = model.lines()
    if lines is not None:
        general = bounds_on([linear_problem(model)] * len(sizes), sizes, sigma2, method)
        if len(lines.index) == 0:
            on_bits = corollaries.theorem_5_3(model.bits(), sizes, sigma2)
            return {"theorem_b_5": general, "theorem_5_3": on_bits}
        outcomes["lemma_4_1"] = general
        outcomes["theorem_4_2"] = corollaries.theorem_4_2(lines, sizes, sigma2)
    elif finite_variance:
        outcomes["lemma_4_1"] = "it needs f to be linear in bits or continuous features"

    obstacle = why_no_slopes(model) if finite_variance else "it needs features of finite variance"
    if obstacle:
        return outcomes | {"theorem_c_1": obstacle}
    return outcomes | _on_slopes(model, sizes, sigma2, method, finite_variance)


def _for_dependent_model(model: FullModel) -> dict[str, Outcome]:
    """Why each theorem fails for a model with correlated features or with interactions."""
    lines = model.lines()
    if lines is not None and len(lines.index) == 0:
        return {"theorem_b_5": _NEEDS_INDEPENDENCE, "theorem_5_3": _NEEDS_INDEPENDENCE}
    outcomes: dict[str, Outcome] = {"lemma_4_1": _NEEDS_INDEPENDENCE}
    if lines is not None:
        outcomes["theorem_4_2"] = _NEEDS_INDEPENDENCE
    outcomes["theorem_c_1"] = why_no_slopes(model) or _NEEDS_INDEPENDENCE
    return outcomes


def _on_slopes(
    model: Model, sizes: list[int], sigma2: float, method: str, finite_variance: bool
) -> dict[str, Outcome]:
    """The theorems that start from bounds on the components' slopes."""
    slopes = cube_slopes(model)
    if slopes is None:
        return _on_chosen_slopes(full_model(model), sizes, sigma2, method)

    outcomes: dict[str, Outcome] = {
        "theorem_c_1": bounds_on([slope_problem(slopes)] * len(sizes), sizes, sigma2, method),
        "theorem_5_1": corollaries.theorem_5_1(slopes, sizes, sigma2),
        "proposition_5_2": _NEEDS_UPPER_BOUNDS,
    }
    if finite_variance:
        outcomes["proposition_5_2"] = corollaries.proposition_5_2(slopes.beta, sizes, sigma2)
    return outcomes


def _on_chosen_slopes(
    model: FullModel, sizes: list[int], sigma2: float, method: str
) -> dict[str, Outcome]:
    """The same theorems, on a box and slopes that are chosen numerically for each size."""
    chosen = [choose_slopes(model, n, sigma2) for n in sizes]
    problems = [slope_problem(slopes) for slopes in chosen]
    return {
        "theorem_c_1": bounds_on(problems, sizes, sigma2, method, numerical=True),
        "theorem_5_1": [
            _theorem_5_1(slopes, n, sigma2) for slopes, n in zip(chosen, sizes, strict=True)
        ],
        "proposition_5_2": _NEEDS_UPPER_BOUNDS,
    }


def _theorem_5_1(slopes: SlopeModel, n: int, sigma2: float) -> Corollary:
    """Theorem 5.1 at a single sample size."""
    outcome = corollaries.theorem_5_1(slopes, [n], sigma2)
    if isinstance(outcome, str):
        return inapplicable("theorem_5_1", outcome)
    return outcome[0]
