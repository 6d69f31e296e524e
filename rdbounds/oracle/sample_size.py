"""How many samples a tree needs to reach a given risk."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from rdbounds._core import MAX_SAMPLES, Graded, InputError, checks, grade
from rdbounds.ceilings.methods import Ceiling, ceiling
from rdbounds.floors.methods import Floor, floor, quick_floor
from rdbounds.models import FullModel
from rdbounds.oracle.bracket import crossed, rare_levels
from rdbounds.oracle.crossing import last_above_one
from rdbounds.risk import Budget, Honest, risk_of
from rdbounds.trees import Tree

#: The most times that the search for the necessary size starts again on a narrower range.
_RESTARTS = 12
#: The first step of that search multiplies the size by at most this.
_LONGEST_STRIDE = 30.0
#: The slow floors are tried only if the two sizes differ by more than this factor.
_WIDE = 1.15


@dataclass(frozen=True, repr=False)
class SampleSize(Graded):
    """How many samples an honest tree needs to reach the excess risk `risk`.

    No permissible honest tree reaches it with fewer than `necessary` samples, and `tree` does with
    `sufficient`. Either is None if it lies beyond 1e18, and `reason` then says so.
    """

    risk: float
    necessary: int | None
    #: No tree with fewer leaves reaches the risk, however it was trained.
    necessary_leaves: int | None
    sufficient: int | None
    tree: Tree | None
    #: The risk of `tree` at `sufficient` samples.
    achieved: float | None
    #: About how many samples least squares needs; None unless the model is linear.
    least_squares: int | None
    reason: str | None
    sigma2: float
    empty_leaf: str
    min_leaf: float
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "risk": self.risk,
            "necessary": self.necessary,
            "necessary_leaves": self.necessary_leaves,
            "sufficient": self.sufficient,
            "achieved": self.achieved,
            "sigma2": self.sigma2,
            "empty_leaf": self.empty_leaf,
            "min_leaf": self.min_leaf,
            "test_mse": self.risk + self.sigma2,
        }
        if self.reason:
            data["reason"] = self.reason
        data["leaves"] = self.tree.n_leaves if self.tree else None
        if self.least_squares:
            data["least_squares"] = {"n": self.least_squares, "approximate": True}
        else:
            data["least_squares"] = {"n": None, "reason": "the model is not linear"}
        return data | grade(self.rigour) | {"warnings": list(self.warnings)}


def sample_size(
    model: FullModel,
    *,
    risk: float | None = None,
    share: float | None = None,
    sigma2: float | None = None,
    empty_leaf: str = "ancestor",
    min_leaf: float = 1,
) -> SampleSize:
    """The samples that an honest tree needs to reach a risk, and the leaves that any tree needs.

    The samples counted are those for the leaf means; finding the partition takes more.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    risk, share : float
        The target, as an excess risk (test MSE less the noise variance) or as a share of Var f.
        Give one of them.
    sigma2, empty_leaf, min_leaf
        As in `bracket`.

    Returns
    -------
    SampleSize
        No permissible honest tree reaches the target with fewer than `necessary` samples, and
        `tree` does with `sufficient`. No tree at all does with fewer than `necessary_leaves`
        leaves. Each is found to within 1%, or 5% if `rigour` is statistical.

    Examples
    --------
    >>> import rdbounds as rd
    >>> size = rd.sample_size(rd.BooleanModel([1, 1]), risk=0.05)
    >>> size.necessary, size.sufficient, size.necessary_leaves
    (84, 84, 4)
    """
    question = Honest.checked(model, MAX_SAMPLES, sigma2, empty_leaf, min_leaf)
    return sample_size_of(question, risk, share)


class _Success(NamedTuple):
    """A sample size, and a tree that meets the target with that many samples."""

    n: int
    ceiling: Ceiling


def sample_size_of(
    question: Honest, risk: float | None, share: float | None, prefix: str = ""
) -> SampleSize:
    """`sample_size` for a checked question, whose own n plays no part.

    In errors, the names of the risk and the share begin with `prefix`.
    """
    model = question.model
    target = _checked_target(model, risk, share, prefix)

    # With fewer samples than `min_leaf`, not even the tree of one leaf is permissible.
    too_few = max(math.ceil(question.min_leaf) - 1, 0)
    ruled_out = _ruled_out(question, target, quick_floor, too_few, _LONGEST_STRIDE)
    success = _least_success(question, target, ruled_out) if ruled_out < MAX_SAMPLES else None
    sufficient = success.n if success else None
    ruled_out = _ruled_out_by_best_floors(question, target, ruled_out, sufficient)
    if success and success.n <= ruled_out:
        raise crossed(success.ceiling, "a real tree met the target below the necessary sample size")

    necessary = ruled_out + 1 if ruled_out < MAX_SAMPLES else None
    just_too_small = max((necessary or MAX_SAMPLES) - 1, too_few + 1)
    return SampleSize(
        risk=target,
        necessary=necessary,
        necessary_leaves=_necessary_leaves(model, target),
        sufficient=sufficient,
        tree=success.ceiling.tree if success else None,
        achieved=success.ceiling.risk.total if success else None,
        least_squares=_least_squares(question, target),
        reason=_reason(necessary, sufficient),
        sigma2=question.sigma2,
        empty_leaf=question.rule,
        min_leaf=question.min_leaf,
        rigour=model.rigour,
        warnings=(*model.warnings, *rare_levels(replace(question, n=just_too_small))),
    )


def _checked_target(
    model: FullModel, risk: float | None, share: float | None, prefix: str
) -> float:
    """The excess risk to reach, which is given either itself or as a share of Var f."""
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
    return checks.number(f"{prefix}risk", risk, 0, above=True)


def _reason(necessary: int | None, sufficient: int | None) -> str | None:
    """What to say if a size is missing, or is trivial."""
    reach = "with up to 1e18 samples"
    if necessary is None:
        return f"the target is out of reach: no permissible honest tree meets it {reach}"
    if sufficient is None:
        return f"no tree that meets the target {reach} was found"
    if sufficient == 1:
        return "the target is met with a single sample"
    return None


def _tolerance(model: FullModel) -> float:
    """The factor to within which a size is found. On draws each step is slow, so it is larger."""
    return 1.05 if model.rigour == "statistical" else 1.01


def _ruled_out(
    question: Honest,
    target: float,
    floor_of: Callable[[Honest], Floor],
    known: int,
    stride: float,
    sufficient: int | None = None,
) -> int:
    """The size up to which floors rule out every size, given that they do up to `known`.

    The best risk need not fall with n, so each floor covers the whole range from the sizes that
    are already ruled out. Under `ancestor` a narrower range has a higher floor, so the search
    starts again until the range that fails is a narrow one. `stride` is its first step.
    """
    tolerance = _tolerance(question.model)
    failed_narrowly = False

    def floor_over_target(n: int) -> float:
        nonlocal known, failed_narrowly
        sizes = replace(question, n=n)
        if n != known + 1:
            sizes = sizes.from_size(known + 1)
        ratio = floor_of(sizes).value / target
        if ratio > 1:
            known = n
        else:
            failed_narrowly = n <= (known + 1) * tolerance**2
        return ratio

    for _ in range(_RESTARTS):
        last_above_one(floor_over_target, known, stride, tolerance, sufficient)
        is_closed = sufficient is not None and sufficient <= (known + 1) * tolerance
        if failed_narrowly or is_closed or known == MAX_SAMPLES or question.rule != "ancestor":
            break
        stride = tolerance
    return known


def _ruled_out_by_best_floors(
    question: Honest, target: float, known: int, sufficient: int | None
) -> int:
    """Go on from `known` with costlier floors, if the sufficient size is still far above it."""
    gap = (sufficient or MAX_SAMPLES) / (known + 1)
    if gap <= _tolerance(question.model) ** 2:
        return known
    floor_of = partial(floor, slow=gap > _WIDE)
    stride = min(gap**0.5, _LONGEST_STRIDE)
    return _ruled_out(question, target, floor_of, known, stride, sufficient)


def _necessary_leaves(model: FullModel, target: float) -> int | None:
    """The fewest leaves that floors do not rule out. A floor holds for all fewer leaves too."""

    def too_few_by(floor_of: Callable[[Budget], Floor], known: int, stride: float) -> int:
        def floor_over_target(leaves: int) -> float:
            return floor_of(Budget(model, leaves)).value / target

        return last_above_one(floor_over_target, known, stride, _tolerance(model))

    too_few = too_few_by(quick_floor, known=0, stride=2.0)
    if 0 < too_few < MAX_SAMPLES:
        too_few = too_few_by(floor, known=too_few, stride=1.0)
    return too_few + 1 if too_few < MAX_SAMPLES else None


def _least_success(question: Honest, target: float, ruled_out: int) -> _Success | None:
    """About the smallest size above `ruled_out` at which a tree is found to meet the target."""
    success: _Success | None = None
    is_hopeless = False

    def ceiling_over_target(n: int) -> float:
        """The best tree's risk at n over the target. A tree that reaches the target is kept."""
        nonlocal success, is_hopeless
        if is_hopeless:
            return math.inf
        best = _best_tree(replace(question, n=n), success)
        if best.risk.total <= target:
            success = _Success(n, best)
        # On draws, a tree that was grown to its size limit keeps its bias at every larger n.
        at_size_limit = best.risk.on_draws and bool(best.reasons)
        is_hopeless = success is None and at_size_limit and best.risk.bias > target
        return best.risk.total / target

    last_above_one(ceiling_over_target, ruled_out, 1.1, _tolerance(question.model))
    return success


def _best_tree(question: Honest, earlier: _Success | None) -> Ceiling:
    """The better of the quick searches' tree and the one that met the target at a larger size."""
    searched = ceiling(question, quick_floor(question).value, slow=False)
    if earlier is None:
        return searched
    risk = risk_of(question, earlier.ceiling.tree)
    if risk.permissible and risk.total < searched.risk.total:
        return earlier.ceiling._replace(risk=risk)
    return searched


def _least_squares(question: Honest, target: float) -> int | None:
    """About the samples that least squares needs, if the model is linear.

    With an intercept and d normal features, its excess risk is σ²·[1 + d(n + 1)/(n − d − 2)]/n.
    Setting that equal to the target gives a quadratic in n.
    """
    model = question.model
    if model.lines() is None:
        return None
    d = model.d
    if question.sigma2 == 0:
        return d + 1
    # The limit keeps the square below finite.
    ratio = min(question.sigma2 / target, 1e140)
    midpoint = (d + 2 + ratio * (d + 1)) / 2
    larger_root = midpoint + math.sqrt(midpoint * midpoint - 2 * ratio)
    return max(d + 3, math.ceil(larger_root))
