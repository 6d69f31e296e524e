"""Trees that cut one feature at each level."""

import math
from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.planned.plans import stages
from rdbounds.cells.classes import bit_cut, by_levels
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import Question


def on_fair_bits(question: Question, floor: float) -> Iterator[Candidate]:
    """The best tree of all."""
    if all_fair(question):
        model, order = question.model, best_order(question).order
        cuts = np.array([bit_cut(model, j) for j in order.tolist()])
        yield Candidate(by_levels(model, order, cuts), "best_tree", final=True)


def halvings(question: Question, floor: float) -> Iterator[Candidate]:
    """Halve whichever uniform line varies most.

    A planned tree finishes one feature before it starts the next, so an empty leaf's ancestor is long and thin. Here
    every ancestor is nearly square, which pays when leaves hold a sample or two.
    """
    model, order = question.model, stages(question)
    if not (question.rule == "ancestor" and order and all(stage.shape.span for stage in order)):
        return
    variance, levels = model.variances[[stage.feature for stage in order]], []
    for _ in range(int(min(question.most_rarity / math.log(2), math.log2(question.n) + 2, 61))):
        k = int(variance.argmax())
        variance[k] /= 4
        levels.append(order[k])
    for depth in range(max(len(levels) - 5, 1), len(levels) + 1):
        spans = {stage.feature: stage.shape.span for stage in levels[:depth]}
        feature = np.array([stage.feature for stage in levels[:depth]])
        yield Candidate(by_levels(model, feature, np.full(depth, 0.5), spans=spans), "halvings")
