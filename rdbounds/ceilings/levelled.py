"""Trees in which all the nodes at one depth cut the same feature."""

import math
from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.stages import stages
from rdbounds.cells.classes import bit_cut, by_levels
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import Honest

#: A tree may have at most 2^62 leaves.
_MOST_DEPTH = 61
_DEPTHS_TRIED = 6


def on_fair_bits(question: Honest, floor: float) -> Iterator[Candidate]:
    """The best tree of all, if every feature is a fair bit."""
    if not all_fair(question):
        return
    order = best_order(question).order
    cuts = np.array([bit_cut(question.model, j) for j in order.tolist()])
    yield Candidate(by_levels(question.model, order, cuts), "best_tree", final=True)


def halvings(question: Honest, floor: float) -> Iterator[Candidate]:
    """Trees that always halve whichever uniform line varies most, at the greatest few depths.

    A planned tree finishes one feature before it starts the next, so an empty leaf's ancestor is
    long and thin. Here every ancestor is nearly square, which pays when leaves hold few samples.
    """
    model = question.model
    order = stages(question)
    all_uniform_lines = bool(order) and all(stage.shape.span for stage in order)
    if question.rule != "ancestor" or not all_uniform_lines:
        return

    permissible_depth = question.most_rarity / math.log(2)
    most_depth = int(min(permissible_depth, math.log2(question.n) + 2, _MOST_DEPTH))
    variance = model.variances[[stage.feature for stage in order]]
    halved = []
    for _ in range(most_depth):
        widest = int(variance.argmax())
        variance[widest] /= 4
        halved.append(order[widest])

    for depth in range(1, most_depth + 1)[-_DEPTHS_TRIED:]:
        spans = {stage.feature: stage.shape.span for stage in halved[:depth]}
        feature = np.array([stage.feature for stage in halved[:depth]])
        yield Candidate(by_levels(model, feature, np.full(depth, 0.5), spans=spans), "halvings")
