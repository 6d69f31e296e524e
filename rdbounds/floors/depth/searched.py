"""What the two floors that search all trees of a small depth share."""

from typing import NamedTuple

from rdbounds._core import listing
from rdbounds.cells.depth_rows import division_of
from rdbounds.cells.depth_search import why_not_searched
from rdbounds.risk import DepthLimit
from rdbounds.trees.optimal import MAX_FREE_LEVELS


class Certificate(NamedTuple):
    """The search is itself the proof, so this holds only what is to be said of it."""

    note: str | None = None


def why_no_floor(question: DepthLimit) -> str | None:
    """Why a search would not cover every tree of the depth, if it would not."""
    reason = why_not_searched(question)
    # A single split groups any number of levels exactly, by sorting them.
    if reason or question.depth <= 1:
        return reason
    model = question.model
    too_many = []
    for j in division_of(model).searched:
        feature = model.feature(j)
        if not feature.ordered and (feature.levels or 0) > MAX_FREE_LEVELS:
            too_many.append(j)
    if not too_many:
        return None
    return (
        f"the search over all trees gives no floor if a feature has over {MAX_FREE_LEVELS} "
        f"unordered levels, which is true of {listing(too_many, name=model.name)}"
    )
