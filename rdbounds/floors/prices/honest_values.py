"""The value floor for honest trees on an additive model.

An honest tree pays for its noise only once, so that is charged along the strongest feature alone.
See "The value floor" in docs/proofs/floors.md.

That feature is a factor times a *shape*, and its *weight* is the square of the factor. The shape's
values are grouped, so the noise is divided by the weight and the result is multiplied by it.
"""

from rdbounds._core import QUADRATURE, down
from rdbounds.floors.prices.component_values import (
    grouping_error,
    largest_variance,
    strongest_shapes,
)
from rdbounds.floors.prices.cut_costs import cuttable
from rdbounds.risk import KAPPA, UNRELATED, Coverage, Honest

COVERS = Coverage((Honest,))
#: The floor is tried only if one feature has more than this share of Var f.
_DOMINANT = 0.6


def declines(question: Honest) -> str | None:
    """Why the floor does not apply or is not worth computing, if that is so."""
    if not COVERS.includes(question):
        return UNRELATED
    families = strongest_shapes(question)
    if families and largest_variance(families[0]) > _DOMINANT * question.model.variance:
        return None
    return UNRELATED


def check(question: Honest, certificate: tuple[()]) -> float:
    """The floor, which needs no certificate."""
    if declines(question):
        return 0.0
    shape, weights = strongest_shapes(question)[0]
    weight = weights.max()
    # Less noise only lowers the floor, and this limit keeps the ratio finite.
    noise = min(down(question.sigma2, margin=QUADRATURE), 1e20 * weight * shape.variance) / weight
    error = grouping_error(shape, price=noise / question.n, cap=KAPPA * noise)
    return down(weight * error + cuttable(question).uncut_variance)
