"""The features of an additive model that are worth cutting, strongest first."""

from typing import NamedTuple

import numpy as np

from rdbounds.cells.classes import splittable
from rdbounds.features import Feature
from rdbounds.risk import Question

_MAX_BITS = 400
_MAX_OTHERS = 64


class Stage(NamedTuple):
    """A feature of the model, whose component is `factor` times that of `shape`."""

    feature: int
    shape: Feature
    factor: float


def stages(question: Question) -> list[Stage]:
    """The strongest bits that a permissible tree can cut, and the strongest other features."""
    model = question.model

    def weakness(stage: Stage) -> float:
        return -model.variances[stage.feature]

    index, beta, pi = model.bits()
    index = index[splittable(pi, question.least_mass) & (beta != 0)]
    strongest = index[np.argsort(-model.variances[index], kind="stable")[:_MAX_BITS]]
    bits = [Stage(j, model.feature(j), 1.0) for j in strongest.tolist()]

    others = []
    for shape, members, factor in model.families():
        for i in np.argsort(-np.abs(factor), kind="stable")[:_MAX_OTHERS]:
            if model.variances[members[i]] > 0:
                others.append(Stage(int(members[i]), shape, float(factor[i])))
    others.sort(key=weakness)
    return sorted(bits + others[:_MAX_OTHERS], key=weakness)
