"""The floor from searching all trees of a small depth on every combination of a few levels.

With their chances as weights those rows are the model itself, so nothing rests on draws. See
docs/proofs/limited-depth-models.md.
"""

import math

from rdbounds._core import FEW_STEPS, SUM, down
from rdbounds.cells import depth_search
from rdbounds.cells.depth_rows import can_list, division_of
from rdbounds.floors.depth.searched import Certificate, why_no_floor
from rdbounds.floors.depth.untouched import kept_variance
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Coverage, DepthLimit

COVERS = Coverage((DepthLimit,), tuple(Structure))


def declines(question: DepthLimit) -> str | None:
    """Why the floor does not apply, if it does not."""
    if not COVERS.includes(question) or not can_list(question.model):
        return UNRELATED
    return why_no_floor(question)


def remarks(question: DepthLimit, scale: float) -> Certificate:
    """The certificate, which says whether the limit on work stopped the search."""
    settled = depth_search.on_levels(question).settled
    return Certificate(None if settled else depth_search.LIMIT_ON_WORK)


def check(question: DepthLimit, certificate: Certificate) -> float:
    """The search's floor, plus the variance that the features outside the search must keep."""
    if declines(question):
        return 0.0
    result = depth_search.on_levels(question)
    # An error in the values of f moves the root of the bias by no more than its own size.
    error_in_f = FEW_STEPS * (result.reach + abs(question.model.mean))
    searched = down(max(math.sqrt(result.floor) - error_in_f, 0) ** 2, margin=SUM)
    return searched + kept_variance(question, division_of(question.model).set_aside)
