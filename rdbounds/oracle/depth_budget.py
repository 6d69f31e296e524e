"""The least risk of any tree of a limited depth, between a floor and a real tree."""

from dataclasses import dataclass
from typing import Any

from rdbounds._core import MAX_SAMPLES, PathLike, checks
from rdbounds.ceilings.limited_depth import cut_to_depth
from rdbounds.ceilings.methods import Ceiling, ceiling
from rdbounds.cells.depth_search import why_not_searched
from rdbounds.certificates.model_entry import refusal
from rdbounds.floors.depth import untouched
from rdbounds.floors.methods import DRAWN_SEARCH, Floor, floor
from rdbounds.models import FullModel, full_model
from rdbounds.oracle.bracket import ROUNDING, Ends, check_order, floor_and_ceiling, note_on_width
from rdbounds.risk import Budget, DepthLimit, risk_of

_MOST_EFFORT = 1e6


@dataclass(frozen=True, repr=False)
class DepthBudget(Ends):
    """`lower` ≤ the least excess risk of any tree of at most this `depth` ≤ `upper`.

    `tree` is within that depth, and has the risk `upper` when each leaf predicts its true mean.
    """

    depth: int

    def to_dict(self) -> dict[str, Any]:
        own = self._around(tree_leaves=self.tree.n_leaves, tree_depth=self.tree.depth)
        return {"depth": self.depth, **own}

    def save_certificate(self, path: PathLike, *, progress: bool = False) -> float:
        """Raise a ValueError, as certificates do not cover a limit on depth."""
        raise refusal(
            "a limit on depth is not covered; only a sample size or a number of leaves has one"
        )


def depth_budget(
    model: FullModel, *, depth: int, effort: float = 1.0, progress: bool = False
) -> DepthBudget:
    """Bracket the least excess risk of any tree of at most this depth.

    The floor holds whatever the leaves predict, so it binds CART with this `max_depth` at any
    sample size. It is never below the floor of `leaf_budget` for 2^depth leaves, and it is exact
    for an additive model on independent bits.

    Up to depth 4, all trees are searched unless a simpler floor already closes the bracket. That
    search needs the 'lab' extra. Without it, an additive model on independent features gets the
    simpler floors alone, and any other model gets an error that names the extra.

    Certificates do not cover a limit on depth, so the result's `save_certificate` raises an error.

    Parameters
    ----------
    model : BooleanModel, LinearModel, AdditiveModel or InteractionModel
        The features' law and f.
    depth : int
        The most splits on a path from the root to a leaf.
    effort : float, default 1
        A multiple of the search's usual limit on work. If that limit leaves the bracket wide, the
        result's `notes` say so. Time plays no part, so results repeat exactly.
    progress : bool, default False
        Show a bar on a terminal.

    Returns
    -------
    DepthBudget
        No such tree has a risk below `lower`. `tree` has the risk `upper` if its leaves predict
        their true means. `rigour` is "statistical" if either end rests on random draws.

    Examples
    --------
    >>> import rdbounds as rd
    >>> best = rd.depth_budget(rd.BooleanModel([1] * 10, 0.1), depth=4)
    >>> round(best.lower, 4), round(best.upper, 4), best.tree.depth, best.rigour
    (0.54, 0.54, 4, 'exact')
    """
    question = DepthLimit(
        full_model(model),
        checks.whole("depth", depth, 0),
        checks.number("effort", effort, 0, _MOST_EFFORT, above=True),
        progress,
    )
    # This raises at once if the model needs a search that is not installed.
    why_not_searched(question)
    low, top = _floor_and_ceiling(question)

    is_negligible = top.risk.total <= ROUNDING * model.variance
    reasons = [] if is_negligible else [*low.reasons, *top.reasons]
    if question.most_leaves > MAX_SAMPLES and not untouched.is_exact(model):
        reasons.append(f"the floor for a number of leaves takes at most {MAX_SAMPLES:,}")
    on_draws = low.method == DRAWN_SEARCH.name or top.risk.on_draws
    return DepthBudget(
        lower=low.value,
        upper=top.risk.total,
        tree=top.tree,
        lower_method=low.method,
        upper_method=top.method,
        notes=note_on_width(low, top, reasons),
        warnings=model.warnings,
        rigour="statistical" if on_draws else model.rigour,
        depth=question.depth,
    )


def _floor_and_ceiling(question: DepthLimit) -> tuple[Floor, Ceiling]:
    """Start from the bracket for 2^depth leaves, and narrow it with the methods for a depth."""
    leaves_floor = None
    leaves_ceiling = None
    if not untouched.is_exact(question.model):
        leaves_floor, leaves_ceiling = _from_leaf_budget(question)

    # No search is worth running for a risk that is only rounding.
    negligible = ROUNDING * question.model.variance
    without_search = floor(question, slow=False, known=leaves_floor)
    top = ceiling(question, max(without_search.value, negligible), known=leaves_ceiling)
    low = floor(question, top.risk.total, slow=top.risk.total > negligible, known=leaves_floor)
    check_order(question, low, top)
    return low, top


def _from_leaf_budget(question: DepthLimit) -> tuple[Floor | None, Ceiling | None]:
    """The floor of `leaf_budget` for 2^depth leaves, and its tree cut to that depth.

    Either is None if it would be too large to work out.
    """
    leaves = min(question.most_leaves, MAX_SAMPLES)
    low, top = floor_and_ceiling(Budget(question.model, leaves))
    # What held that bracket back matters only if no search will replace it.
    reasons = (*low.reasons, *top.reasons) if why_not_searched(question) else ()
    leaves_floor = None
    if leaves == question.most_leaves:
        leaves_floor = Floor(low.value, "leaves", certificate=None, reasons=reasons)
    tree = cut_to_depth(top.tree, question.depth)
    if tree is None:
        return leaves_floor, None
    return leaves_floor, Ceiling(tree, risk_of(question, tree), "cut_short")
