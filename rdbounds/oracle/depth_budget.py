"""The least risk of any tree of a limited depth, between a floor and a real tree."""

from dataclasses import dataclass
from typing import Any

from rdbounds._core import PathLike, checks
from rdbounds.ceilings.methods import ceiling
from rdbounds.certificates.model_entry import refusal
from rdbounds.floors.methods import DRAWN_SEARCH, floor
from rdbounds.models import FullModel, full_model
from rdbounds.oracle.bracket import ROUNDING, Ends, check_order, note_on_width
from rdbounds.risk import DepthLimit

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
    search needs the 'lab' extra.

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
    negligible = ROUNDING * model.variance
    without_search = floor(question, slow=False)
    top = ceiling(question, max(without_search.value, negligible))
    low = floor(question, top.risk.total, slow=top.risk.total > negligible)
    check_order(question, low, top)

    on_draws = low.method == DRAWN_SEARCH.name
    reasons = [*low.reasons, *top.reasons] if top.risk.total > negligible else []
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
