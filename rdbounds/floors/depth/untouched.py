"""A path of D splits touches at most D features, and the other features keep their variance.

So a tree's bias is at least the sum of all but the D largest variances of the components. That
holds for the features that are in no interaction and are correlated with no other. On independent
additive bits it is the best tree's own bias. See docs/proofs/limited-depth-models.md.
"""

import numpy as np

from rdbounds._core import FEW_STEPS, QUADRATURE, Array, down
from rdbounds.cells.depth_rows import separate_features
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Coverage, DepthLimit

COVERS = Coverage((DepthLimit,), tuple(Structure))


def declines(question: DepthLimit) -> str | None:
    """Why the floor does not apply, if it does not."""
    return COVERS.declines(question)


def check(question: DepthLimit, certificate: tuple[()]) -> float:
    """The floor, which needs no certificate."""
    if declines(question):
        return 0.0
    return kept_variance(question, separate_features(question.model))


def kept_variance(question: DepthLimit, separate: Array) -> float:
    """The least variance that these separate features have together in any leaf."""
    largest_first = np.sort(question.model.variances[separate])[::-1]
    margin = QUADRATURE if question.model.numerical else FEW_STEPS
    return float(down(largest_first[question.depth :].sum(), margin=margin))


def is_exact(model: FullModel) -> bool:
    """Whether the model is additive on independent bits, so that no other floor can be higher."""
    if model.structure is not Structure.INDEPENDENT:
        return False
    return not any(model.variances[family.index].any() for family in model.families())
