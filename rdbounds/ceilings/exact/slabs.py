"""A tree of K leaves on uniform lines and fair bits, where a cell's bias depends on its shape and not on its place.

A strong feature is cut into slabs that share the leaves as evenly as they can, and each slab takes another feature
likewise. A slab with one leaf more than the others is a little wider.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.planned.plans import stages
from rdbounds.cells.classes import bit_cut, tree_on
from rdbounds.risk import Budget
from rdbounds.trees import LEAF

_MAX_FEATURES = 64
#: With this many leaves or more, one more matters little: the strongest feature comes first, in equal slabs.
_MANY = 64


class _Plan(NamedTuple):
    """The least bias, the position of the feature to cut, its slabs, and the width of those with an extra leaf."""

    bias: float
    k: int = 0
    slabs: int = 1
    wide: float = 0.0


def search(question: Budget, floor: float) -> Iterator[Candidate]:
    model, order = question.model, stages(question)[:_MAX_FEATURES]
    if not all(shape.span or (shape.levels == 2 and shape.rarest == 0.5) for _, shape, _ in order):
        return
    variance = model.variances[[stage.feature for stage in order]]
    lines = np.array([bool(stage.shape.span) for stage in order], dtype=bool)

    def choices(free: list[int], leaves: int) -> Iterator[tuple[int, int]]:
        """Features, with numbers of slabs near those that would leave every cut line with the same variance."""
        logs, count = np.log(variance[free]) / 2, np.cumsum(lines[free])
        spent = np.cumsum(np.where(lines[free], logs, math.log(2)))
        level = ((spent - math.log(leaves)) / np.maximum(count, 1))[count > 0].max(initial=-np.inf)
        for k, log in list(zip(free, logs, strict=True))[: 3 if leaves < _MANY else 1]:
            ideal = math.exp(min(log - level, math.log(leaves)))
            near = (
                range(-1, 3) if leaves < 10**4 else (0, 1) if leaves < 10**9 or ideal < 8 else (0,)
            )
            counts = {min(max(int(ideal) + step, 2), leaves) for step in near} if lines[k] else {2}
            yield from ((k, slabs) for slabs in counts)

    @cache
    def plan(free: frozenset[int], leaves: int) -> _Plan:
        best = _Plan(variance[list(free)].sum())
        for k, slabs in choices(sorted(free), leaves) if free and leaves > 1 else ():
            each, more = divmod(leaves, slabs)
            poor, rich = plan(free - {k}, each).bias, plan(free - {k}, each + (more > 0)).bias
            wide = np.array([more / slabs])
            if more and lines[k] and 2 * each < _MANY:
                wide = wide + (1 - wide) * wide * np.linspace(0, 0.95, 96)
            cubes = wide**3 / max(more, 1) ** 2 + (1 - wide) ** 3 / (slabs - more) ** 2
            bias = variance[k] * lines[k] * cubes + wide * rich + (1 - wide) * poor
            best = min(best, _Plan(bias.min(), k, slabs, wide[bias.argmin()]))
        return best

    splits: list[tuple[int, float, int, int]] = []

    @cache
    def build(free: frozenset[int], leaves: int) -> int:
        _, k, slabs, wide = plan(free, leaves)

        def split(share: float, left: int, right: int) -> int:
            j = order[k].feature
            splits.append((j, share if lines[k] else bit_cut(model, j), left, right))
            return len(splits) - 1

        @cache
        def equal(count: int, each: int) -> int:
            if count == 1:
                return build(free - {k}, each)
            return split(
                count // 2 / count, equal(count // 2, each), equal(count - count // 2, each)
            )

        each, more = divmod(leaves, slabs)
        if more:
            return split(min(wide, 1 - 1e-15), equal(more, each + 1), equal(slabs - more, each))
        return equal(slabs, each) if slabs > 1 else LEAF

    build(frozenset(range(len(order))), question.leaves)
    # Children were made before their parents.
    feature, threshold, *children = np.array(splits[::-1]).reshape(-1, 4).T
    spans = {j: shape.span for j, shape, _ in order if shape.span and j in feature}
    left, right = (np.where(child == LEAF, LEAF, len(splits) - 1 - child) for child in children)
    yield Candidate(tree_on(model, feature, threshold, left, right, spans=spans), "slabs")
