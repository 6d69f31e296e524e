"""The floor from searching all trees of a small depth on batches of noise-free draws.

The model's best tree is one of those searched, so a batch's floor is on average at most that tree's
bias. See docs/proofs/limited-depth-models.md.
"""

import math
import statistics

import scipy

from rdbounds.cells import depth_search
from rdbounds.cells.depth_rows import can_list, division_of
from rdbounds.cells.depth_search import Searched
from rdbounds.floors.depth.searched import Certificate, why_no_floor
from rdbounds.floors.depth.untouched import kept_variance
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, Coverage, DepthLimit

COVERS = Coverage((DepthLimit,), tuple(Structure))
#: The chance of error that Student's margin allows. A result's floor is the highest of several that
#: rest on draws, so each takes only a part of the 1% that the result may be wrong.
_CHANCE = 0.002
_LIMIT_ON_DRAWS = (
    "all trees were searched on batches of draws, which give a low floor where heavy tails, rare "
    "levels or oblique steps hold much of the error; a larger `effort` (`--effort`) may allow "
    "larger batches"
)


def declines(question: DepthLimit) -> str | None:
    """Why the floor does not apply, or is not needed because the levels can be listed."""
    if not COVERS.includes(question) or can_list(question.model):
        return UNRELATED
    return why_no_floor(question)


def remarks(question: DepthLimit, scale: float) -> Certificate:
    """The certificate, which says whether the limit on work or the draws hold the floor down."""
    if all(batch.settled for batch in depth_search.on_draws(question)):
        return Certificate(_LIMIT_ON_DRAWS)
    return Certificate(depth_search.LIMIT_ON_WORK)


def check(question: DepthLimit, certificate: Certificate) -> float:
    """The batches' floor, plus the variance that the features outside the search must keep."""
    if declines(question):
        return 0.0
    searched = lower_confidence_bound(depth_search.on_draws(question))
    return searched + kept_variance(question, division_of(question.model).set_aside)


def lower_confidence_bound(batches: list[Searched]) -> float:
    """The mean of the batches' floors, less Student's margin and less one draw's share.

    The share is an empirical allowance. Sobol batches often give a rare level the same number of
    draws, which may be one too many. They then agree, and the margin alone would be 0.
    """
    floors = [batch.floor for batch in batches]
    standard_error = statistics.stdev(floors) / math.sqrt(len(floors))
    margin = scipy.special.stdtrit(len(floors) - 1, 1 - _CHANCE) * standard_error
    one_draw = max(batch.largest_share for batch in batches)
    return max(statistics.fmean(floors) - margin - one_draw, 0.0)
