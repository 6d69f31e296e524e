"""Trees in which all the nodes at one depth cut the same feature.

Each function is a search, which yields trees for `methods.ceiling` to score, or yields nothing if
it does not suit the model. Every search is passed the `floor`, but these do not use it.

A *stage* is one of the strongest features that a tree may cut, and its shape has a `span` if it is
a uniform line. `by_levels` builds the tree from one feature and one threshold for each depth.
"""

import math
from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.stages import stages
from rdbounds.cells.classes import bit_cut, by_levels
from rdbounds.cells.fair_bits import all_fair, best_order
from rdbounds.risk import MOST_FULL_DEPTH, DepthLimit, Honest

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
    """Trees that at each depth halve the uniform line with the most variance left.

    One is yielded for each of the last `_DEPTHS_TRIED` depths at which a leaf is permissible and
    expects at least a quarter of a sample. They serve only the rule `ancestor`, on uniform lines.

    The `planned` search finishes one feature before it starts the next, so an empty leaf's ancestor
    is long and thin. Here every ancestor is nearly square, which pays when leaves hold few samples.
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


def within_depth(question: DepthLimit, floor: float) -> Iterator[Candidate]:
    """At each depth, cut the bit or halve the uniform line that removes the most variance.

    If every feature with an effect is a bit, no tree of that depth is better.
    """
    model = question.model
    order = stages(question)
    usable = [stage for stage in order if stage.shape.span or stage.shape.levels == 2]
    # Halving a uniform line removes three quarters of its variance, and cutting a bit removes all.
    gain = np.array([model.variances[stage.feature] for stage in usable])
    gain[[bool(stage.shape.span) for stage in usable]] *= 3 / 4

    feature: list[int] = []
    threshold = []
    spans = {}
    while len(feature) < min(question.depth, MOST_FULL_DEPTH) and gain.any():
        best = int(gain.argmax())
        stage = usable[best]
        feature.append(stage.feature)
        if stage.shape.span:
            threshold.append(0.5)
            spans[stage.feature] = stage.shape.span
            gain[best] /= 4
        else:
            threshold.append(bit_cut(model, stage.feature))
            gain[best] = 0

    tree = by_levels(model, np.array(feature), np.array(threshold), spans=spans)
    only_bits = len(usable) == len(order) and not spans
    note = None
    if gain.any() and question.depth > MOST_FULL_DEPTH:
        note = f"a tree may have at most 2^{MOST_FULL_DEPTH} leaves"
    yield Candidate(tree, "levelled", final=only_bits and bool(feature), note=note)
