"""A tree of K leaves on uniform lines and fair bits, where a cell's bias depends on its shape and not on its place.

The strongest feature is cut into slabs that share the leaves as evenly as they can, and each slab takes the next
feature likewise. A slab with one leaf more than the others is a little wider.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.staged_tree import stages
from rdbounds.cells.classes import tree_on
from rdbounds.risk.budget import Budget
from rdbounds.risk.question import UNRELATED
from rdbounds.trees.tree import LEAF


def declines(question: Budget) -> str | None:
    even = all(shape.span or (shape.levels == 2 and shape.rarest == 0.5) for _, shape, _ in stages(question)[:64])
    return None if even else UNRELATED


def search(question: Budget, floor: float) -> Iterator[Candidate]:
    model, order = question.model, stages(question)[:64]
    variance = model.variances[[stage.feature for stage in order]]
    rest, lines = np.append(np.cumsum(variance[::-1])[::-1], 0), np.array([bool(s.shape.span) for s in order], bool)

    def counts(k: int, leaves: int) -> set[int]:
        """Numbers of slabs near the one that would leave every cut line with the same variance."""
        if not lines[k]:
            return {2}
        spent = np.cumsum(np.where(lines[k:], (np.log(variance[k:]) - math.log(variance[k])) / 2, math.log(2)))
        ideal = min(math.exp(((math.log(leaves) - spent) / np.cumsum(lines[k:])).min()), leaves)
        near = range(-1, 3) if leaves < 10**5 or ideal < 8 else (0, 1) if leaves < 10**9 else (0,)
        return {min(max(int(ideal) + step, 2), leaves) for step in near}

    @cache
    def plan(k: int, leaves: int) -> tuple[float, int, float]:
        """The least bias from feature k on, its number of slabs, and the total width of those with an extra leaf."""
        if leaves == 1 or k == len(order):
            return rest[k], 1, 0.0
        options = []
        for slabs in counts(k, leaves):
            each, more = divmod(leaves, slabs)
            poor, own = plan(k + 1, each)[0], variance[k] * lines[k]
            rich = plan(k + 1, each + 1)[0] if more else poor
            wide, fewer = more / slabs, slabs - more
            # Between slabs of many leaves one more matters little, and equal widths keep the tree compact.
            if more and lines[k] and each < 32:
                share = wide + (1 - wide) * wide * np.linspace(0, 0.95, 96)
                wide = float(
                    share[np.argmin(own * (share**3 / more**2 + (1 - share) ** 3 / fewer**2) - share * (poor - rich))]
                )
            cubes = wide**3 / max(more, 1) ** 2 + (1 - wide) ** 3 / fewer**2
            options.append((own * cubes + wide * rich + (1 - wide) * poor, slabs, wide))
        return min(options)

    splits: list[tuple[int, float, int, int]] = []

    def split(k: int, share: float, left: int, right: int) -> int:
        j = order[k].feature
        splits.append((j, share if lines[k] else model.feature(j).in_cutting_order().bins(2).cuts[0], left, right))
        return len(splits) - 1

    @cache
    def build(k: int, leaves: int) -> int:
        @cache
        def equal(slabs: int, each: int) -> int:
            if slabs == 1:
                return build(k + 1, each)
            return split(k, slabs // 2 / slabs, equal(slabs // 2, each), equal(slabs - slabs // 2, each))

        _, slabs, wide = plan(k, leaves)
        each, more = divmod(leaves, slabs)
        if more:
            return split(k, min(wide, 1 - 1e-15), equal(more, each + 1), equal(slabs - more, each))
        return equal(slabs, each) if slabs > 1 else LEAF

    build(0, question.leaves)
    # Children were made before their parents.
    feature, threshold, *children = np.array(splits[::-1]).reshape(-1, 4).T
    spans = {j: shape.span for j, shape, _ in order if shape.span and j in feature}
    left, right = (np.where(child == LEAF, LEAF, len(splits) - 1 - child) for child in children)
    yield Candidate(tree_on(model, feature, threshold, left, right, spans=spans), "slabs")
