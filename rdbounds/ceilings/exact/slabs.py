"""A tree of K leaves on uniform lines and fair bits, where a cell's bias depends only on its shape.

A strong feature is cut into slabs that share the leaves as evenly as they can, and each slab takes
another feature likewise. If the leaves do not divide evenly, the *rich* slabs get one leaf more
than the *poor* ones, and are a little wider.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.stages import Stage, stages
from rdbounds.cells.classes import bit_cut, tree_on
from rdbounds.features import Feature
from rdbounds.models import FullModel
from rdbounds.risk import Budget
from rdbounds.trees import LEAF, Tree

_MAX_FEATURES = 64
#: With this many leaves, one more matters little, so the strongest feature comes first, in equal
#: slabs.
_MANY = 64


class _Plan(NamedTuple):
    """How to cut a cell, and the bias that results."""

    bias: float
    #: The position, among the stages, of the feature to cut.
    stage: int = 0
    slabs: int = 1
    #: The total width of the slabs that get an extra leaf.
    rich_width: float = 0.0


#: The best plan for a cell, given the stages that are still uncut and its number of leaves.
_Planner = Callable[[frozenset[int], int], _Plan]


def search(question: Budget, floor: float) -> Iterator[Candidate]:
    """The best tree of slabs, if every strong feature is a uniform line or a fair bit."""
    order = stages(question)[:_MAX_FEATURES]
    if not all(stage.shape.span or _is_fair_bit(stage.shape) for stage in order):
        return
    variance = question.model.variances[[stage.feature for stage in order]]
    is_line = np.array([bool(stage.shape.span) for stage in order], dtype=bool)
    yield Candidate(_tree(question, order, _planner(variance, is_line)), "slabs")


def _is_fair_bit(shape: Feature) -> bool:
    return shape.levels == 2 and shape.rarest == 0.5


def _planner(variance: Array, is_line: Array) -> _Planner:
    """The recursion for features with these variances. It remembers its plans."""

    @cache
    def plan(uncut: frozenset[int], leaves: int) -> _Plan:
        """The best way to cut a cell into this many leaves, using the `uncut` stages."""
        best = _Plan(variance[list(uncut)].sum())
        if not uncut or leaves == 1:
            return best
        for stage, slabs in _choices(variance, is_line, sorted(uncut), leaves):
            leaves_each, n_rich = divmod(leaves, slabs)
            poor_bias = plan(uncut - {stage}, leaves_each).bias
            rich_bias = plan(uncut - {stage}, leaves_each + 1).bias if n_rich else poor_bias

            rich_width = np.array([n_rich / slabs])
            if n_rich and is_line[stage] and 2 * leaves_each < _MANY:
                # Try a range of total widths for the rich slabs, from their even share upwards.
                rich_width = rich_width + (1 - rich_width) * rich_width * np.linspace(0, 0.95, 96)
            # A slab of width w keeps w³ of a line's variance. A cut bit keeps none.
            rich_cubes = rich_width**3 / max(n_rich, 1) ** 2
            poor_cubes = (1 - rich_width) ** 3 / (slabs - n_rich) ** 2
            own_bias = variance[stage] * (rich_cubes + poor_cubes) if is_line[stage] else 0.0
            bias = own_bias + rich_width * rich_bias + (1 - rich_width) * poor_bias
            best = min(best, _Plan(bias.min(), stage, slabs, rich_width[bias.argmin()]))
        return best

    return plan


def _choices(
    variance: Array, is_line: Array, uncut: list[int], leaves: int
) -> Iterator[tuple[int, int]]:
    """Stages to cut first, each with numbers of slabs that are worth trying.

    Ideally, the leaves would leave every line that is cut with the same deviation.
    """
    # If the first k stages are cut, each bit doubles the leaves, and each line multiplies them by
    # its deviation over the common one. That gives the common deviation for each k.
    log_deviation = np.log(variance[uncut]) / 2
    n_lines = np.cumsum(is_line[uncut])
    log_leaves_needed = np.cumsum(np.where(is_line[uncut], log_deviation, math.log(2)))
    log_common = (log_leaves_needed - math.log(leaves)) / np.maximum(n_lines, 1)
    log_target = log_common[n_lines > 0].max(initial=-np.inf)

    n_tried = 3 if leaves < _MANY else 1
    for stage, log_own in zip(uncut[:n_tried], log_deviation, strict=False):
        if not is_line[stage]:
            yield stage, 2
            continue
        ideal = math.exp(min(log_own - log_target, math.log(leaves)))
        counts = {min(max(int(ideal) + step, 2), leaves) for step in _steps_from(ideal, leaves)}
        for slabs in counts:
            yield stage, slabs


def _steps_from(ideal: float, leaves: int) -> range:
    """How far from the ideal number of slabs to look. A large budget can afford fewer tries."""
    if leaves < 10**4:
        return range(-1, 3)
    if leaves < 10**9 or ideal < 8:
        return range(2)
    return range(1)


class _Split(NamedTuple):
    feature: int
    threshold: float
    left: int
    right: int


def _tree(question: Budget, order: list[Stage], plan: _Planner) -> Tree:
    """The tree that follows the plans. Cells with the same plan share their splits."""
    model = question.model
    splits: list[_Split] = []

    def add_split(stage: int, left_share: float, left: int, right: int) -> int:
        """Add a split of this stage's feature between two nodes, and give its number."""
        feature, shape, _ = order[stage]
        threshold = left_share if shape.span else bit_cut(model, feature)
        splits.append(_Split(feature, threshold, left, right))
        return len(splits) - 1

    @cache
    def subtree(uncut: frozenset[int], leaves: int) -> int:
        """Add the splits of one plan, and give the node at which they begin."""
        _, stage, slabs, rich_width = plan(uncut, leaves)
        if slabs == 1:
            return LEAF

        @cache
        def equal_slabs(count: int, leaves_each: int) -> int:
            """The node that cuts a cell into `count` equal slabs with this many leaves each."""
            if count == 1:
                return subtree(uncut - {stage}, leaves_each)
            left = equal_slabs(count // 2, leaves_each)
            right = equal_slabs(count - count // 2, leaves_each)
            return add_split(stage, count // 2 / count, left, right)

        leaves_each, n_rich = divmod(leaves, slabs)
        if not n_rich:
            return equal_slabs(slabs, leaves_each)
        rich = equal_slabs(n_rich, leaves_each + 1)
        poor = equal_slabs(slabs - n_rich, leaves_each)
        return add_split(stage, min(rich_width, 1 - 1e-15), rich, poor)

    subtree(frozenset(range(len(order))), question.leaves)
    return _root_first(model, order, splits)


def _root_first(model: FullModel, order: list[Stage], splits: list[_Split]) -> Tree:
    """The tree of these splits, which are listed with children before their parents."""
    feature, threshold, *children = np.array(splits[::-1]).reshape(-1, 4).T
    left, right = (np.where(child == LEAF, LEAF, len(splits) - 1 - child) for child in children)
    spans = {j: shape.span for j, shape, _ in order if shape.span and j in feature}
    return tree_on(model, feature, threshold, left, right, spans=spans)
