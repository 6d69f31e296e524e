"""How many samples a tree needs to reach a given risk."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rdbounds._core import MAX_SAMPLES, Graded, InputError, checks, grade
from rdbounds.ceilings.methods import Ceiling, ceiling
from rdbounds.floors.methods import floor, quick_floor
from rdbounds.models import FullModel
from rdbounds.oracle.bracket import crossed, rare_levels
from rdbounds.risk import Budget, Question, UpTo, risk_of
from rdbounds.trees import Tree

_RESTARTS = 12


@dataclass(frozen=True, repr=False)
class SampleSize(Graded):
    """No permissible honest tree reaches `risk` with fewer than `necessary` samples; `tree` does with `sufficient`.

    Either is None if it lies beyond 1e18, and `reason` then says so.
    """

    risk: float
    necessary: int | None
    #: No tree with fewer leaves reaches it, however it was trained.
    necessary_leaves: int | None
    sufficient: int | None
    tree: Tree | None
    #: The exact risk of `tree` at `sufficient` samples.
    achieved: float | None
    #: About how many samples least squares needs; None unless the model is linear.
    least_squares: int | None
    reason: str | None
    sigma2: float
    empty_leaf: str
    min_leaf: float
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        fitted = {"n": self.least_squares, "approximate": True}
        own = (
            "risk",
            "necessary",
            "necessary_leaves",
            "sufficient",
            "achieved",
            "sigma2",
            "empty_leaf",
            "min_leaf",
        )
        return {
            **{key: getattr(self, key) for key in own},
            "test_mse": self.risk + self.sigma2,
            **({"reason": self.reason} if self.reason else {}),
            "leaves": self.tree.n_leaves if self.tree else None,
            "least_squares": fitted
            if self.least_squares
            else {"n": None, "reason": "the model is not linear"},
            **grade(self.rigour),
            "warnings": list(self.warnings),
        }


def sample_size(
    model: FullModel,
    *,
    risk: float | None = None,
    share: float | None = None,
    sigma2: float | None = None,
    empty_leaf: str = "ancestor",
    min_leaf: float = 1,
) -> SampleSize:
    """The samples that an honest tree needs to reach an excess risk, and the leaves that any tree needs.

    The samples counted are those for the leaf means; finding the partition takes more.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    risk, share : float
        The target, as an excess risk (test MSE less the noise variance) or as a share of Var f. Give one of them.
    sigma2, empty_leaf, min_leaf
        As in `bracket`.

    Returns
    -------
    SampleSize
        No permissible honest tree reaches the target with fewer than `necessary` samples, and `tree` does with
        `sufficient`. No tree at all does with fewer than `necessary_leaves` leaves. Each is found to 1%, or to
        5% if `rigour` is statistical.

    Examples
    --------
    >>> import rdbounds as rd
    >>> found = rd.sample_size(rd.BooleanModel([1, 1]), risk=0.05)
    >>> found.necessary, found.sufficient, found.necessary_leaves
    (84, 84, 4)
    """
    return sample_size_of(
        Question.checked(model, MAX_SAMPLES, sigma2, empty_leaf, min_leaf), risk, share
    )


def sample_size_of(
    question: Question, risk: float | None, share: float | None, prefix: str = ""
) -> SampleSize:
    """`prefix` begins the caller's names for the risk and the share."""
    model = question.model
    if (risk is None) == (share is None):
        got = f"got risk={risk!r} and share={share!r}"
        raise InputError(f"{prefix}risk", f"or share must be given, but not both; {got}")
    if share is not None:
        risk = checks.number(f"{prefix}share", share, 0, 1, above=True) * model.variance
        if risk == 0:
            raise InputError(
                f"{prefix}share",
                "is a share of Var f, which is 0 for this model; give a risk instead",
            )
    target = checks.number(f"{prefix}risk", risk, 0, above=True)

    too_few = max(math.ceil(question.min_leaf) - 1, 0)
    ruled_out = _ruled_out(question, lambda sizes: quick_floor(sizes).value / target, too_few, 30.0)
    found = _sufficient(question, target, ruled_out) if ruled_out < MAX_SAMPLES else None
    met = found.risk.n if found else None
    gap = (met or MAX_SAMPLES) / (ruled_out + 1)
    if gap > _tolerance(model) ** 2:
        slow, stride = gap > 1.15, min(gap**0.5, 30)
        ruled_out = _ruled_out(
            question, lambda sizes: floor(sizes, slow=slow).value / target, ruled_out, stride, met
        )
    necessary = ruled_out + 1 if ruled_out < MAX_SAMPLES else None
    if found and found.risk.n <= ruled_out:
        raise crossed(found, "a real tree met the target below the necessary sample size")
    reason = None
    if necessary is None:
        reason = "the target is out of reach: no permissible honest tree meets it with up to 1e18 samples"
    elif found is None:
        reason = "no tree that meets the target with up to 1e18 samples was found"
    elif found.risk.n == 1:
        reason = "the target is met with a single sample"
    return SampleSize(
        risk=target,
        necessary=necessary,
        necessary_leaves=_necessary_leaves(model, target),
        sufficient=found.risk.n if found else None,
        tree=found.tree if found else None,
        achieved=found.risk.total if found else None,
        least_squares=_least_squares(question, target),
        reason=reason,
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        min_leaf=question.min_leaf,
        rigour=model.rigour,
        warnings=(
            *model.warnings,
            *rare_levels(replace(question, n=max((necessary or MAX_SAMPLES) - 1, too_few + 1))),
        ),
    )


def _tolerance(model: FullModel) -> float:
    """On draws each step takes a second or more."""
    return 1.05 if model.rigour == "statistical" else 1.01


def _ruled_out(
    question: Question,
    excess: Callable[[Question], float],
    low: int,
    stride: float,
    met: int | None = None,
) -> int:
    """The size up to which floors rule out every size, given that they do up to `low`, and that a tree does at `met`.

    The risk need not fall with n, so each floor covers all the sizes from those already ruled out. Under `ancestor` a
    floor for a narrower range is higher, so the search starts again until it is a narrow one that fails.
    """
    tolerance, narrow = _tolerance(question.model), False

    def extended(n: int) -> float:
        nonlocal low, narrow
        at = replace(question, n=n)
        value = excess(
            at
            if n == low + 1
            else UpTo(at.model, n, at.sigma2, at.rule, at.min_leaf, smallest=low + 1)
        )
        if value > 1:
            low = n
        else:
            narrow = n <= (low + 1) * tolerance**2
        return value

    for _ in range(_RESTARTS):
        _crossing(extended, low, stride, tolerance, met)
        if (
            narrow
            or low == MAX_SAMPLES
            or question.rule != "ancestor"
            or (met or math.inf) <= (low + 1) * tolerance
        ):
            break
        stride = tolerance
    return low


def _necessary_leaves(model: FullModel, target: float) -> int | None:
    """A floor for some number of leaves is one for every smaller number too."""
    tolerance = _tolerance(model)
    too_few = _crossing(
        lambda leaves: quick_floor(Budget(model, leaves)).value / target, 0, 2.0, tolerance
    )
    if 0 < too_few < MAX_SAMPLES:
        too_few = _crossing(
            lambda leaves: floor(Budget(model, leaves)).value / target, too_few, 1.0, tolerance
        )
    return too_few + 1 if too_few < MAX_SAMPLES else None


def _sufficient(question: Question, target: float, ruled_out: int) -> Ceiling | None:
    best: list[Ceiling] = []
    hopeless = False

    def excess(n: int) -> float:
        nonlocal hopeless
        if hopeless:
            return math.inf
        at = replace(question, n=n)
        found = ceiling(at, quick_floor(at).value, slow=False)
        if best:
            # The search is a heuristic, so the tree that met the target at a larger n gets its chance too.
            again = risk_of(at, best[-1].tree)
            if again.permissible and again.total < found.risk.total:
                found = best[-1]._replace(risk=again)
        if found.risk.total <= target:
            best.append(found)
        # On draws, a tree that was grown to its size limit keeps its bias at every larger n.
        hopeless = (
            bool(found.risk.confidence and found.reasons and not best) and found.risk.bias > target
        )
        return found.risk.total / target

    _crossing(excess, ruled_out, 1.1, _tolerance(question.model))
    return best[-1] if best else None


def _crossing(
    excess: Callable[[int], float],
    low: int,
    stride: float,
    tolerance: float,
    high: int | None = None,
) -> int:
    """A size at which `excess` is above 1, within `tolerance` of one at which it is not.

    `low` is known to be above, or is 0, and `high` is known not to be. The first step multiplies n by `stride`. The
    others follow the secant on log axes, with bisection as a safeguard.
    """
    points = []
    n, widths = min(MAX_SAMPLES, max(low + 1, int(low * stride))), [math.inf, math.inf]
    while True:
        value = excess(n)
        points.append((math.log(n), math.log(min(max(value, 1e-300), 1e300))))
        low, high = (n, high) if value > 1 else (low, n)
        if low == MAX_SAMPLES or (high is not None and high <= max(low + 1, low * tolerance)):
            return low
        (x0, y0), (x1, y1) = points[-2:] if len(points) > 1 else points * 2
        guess = x1 - y1 * (x1 - x0) / (y1 - y0) if (y1 - y0) * (x1 - x0) < 0 else None
        left, nudge = math.log(max(low, 1)), 0.9 * math.log(tolerance)
        if high is None:
            stride = max(stride, 1.1) ** (1 if len(points) == 1 else 2)
            reach = math.log(stride)
            step = (
                reach
                if guess is None
                else min(max(1.2 * (guess - left), reach / 8, nudge), max(4 * reach, 2))
            )
            stride = min(stride, 1e9)
            n = min(MAX_SAMPLES, max(low + 1, int(math.exp(min(left + step, 42)))))
        else:
            right = math.log(high)
            if guess is None or not left < guess < right or right - left > widths[-2] / 2:
                guess = (left + right) / 2
            widths.append(right - left)
            n = min(
                max(round(math.exp(min(max(guess, left + nudge), right - nudge))), low + 1),
                high - 1,
            )


def _least_squares(question: Question, target: float) -> int | None:
    """With an intercept and d Gaussian features the excess risk is σ²[1 + d(n+1)/(n−d−2)]/n; solve that for n."""
    model = question.model
    if model.lines() is None:
        return None
    d = model.d
    if question.sigma2 == 0:
        return d + 1
    ratio = min(question.sigma2 / target, 1e140)
    half = (d + 2 + ratio * (d + 1)) / 2
    return max(d + 3, math.ceil(half + math.sqrt(half * half - 2 * ratio)))
