"""A tree that takes the features from strongest to weakest, planned by dynamic programming over cell depth."""

import math
from typing import Literal, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.cutters import STEP, BinCutter, Cutter, EvenCutter, Future, HalvingCutter, Pieces
from rdbounds.cells.classes import splittable, tree_on
from rdbounds.features.feature import Feature
from rdbounds.risk.occupancy import empty_chance
from rdbounds.risk.question import Question
from rdbounds.trees.tree import LEAF, Tree

MAX_SPLITS = 250_000
_MAX_BITS = 400
#: Where leaves may have any size, a plan looks this far past the depth log n.
_BEYOND = 5
#: Cell depths times features that one tree may visit while it grows.
_MAX_VISITS = 6_000_000
_MAX_OTHERS = 64
#: Pairs of bins that one plan may visit, across all features.
_BIN_BUDGET = 150_000

Cutting = Literal["even", "halving", "bins"]


class Estimate(NamedTuple):
    """The planner's picture of the tree that it is about to find: with it, a leaf's cost depends on its mass alone."""

    risk: float
    bias: float
    #: The average of h over the leaves, and the average squared error of an empty leaf.
    h: float
    miss: float


class Stage(NamedTuple):
    feature: int
    shape: Feature
    factor: float


def stages(question: Question) -> list[Stage]:
    """The features that are worth cutting, strongest first."""
    model = question.model
    index, beta, pi = model.bits()
    index = index[splittable(pi, question.least_mass) & (beta != 0)]
    strongest = index[np.argsort(-model.variances[index], kind="stable")[:_MAX_BITS]]
    bits = [Stage(j, model.feature(j), 1.0) for j in strongest.tolist()]
    others = [
        Stage(int(members[i]), shape, float(factor[i]))
        for shape, members, factor in model.families()
        for i in np.argsort(-np.abs(factor), kind="stable")[:_MAX_OTHERS]
        if model.variances[members[i]] > 0
    ]

    def weakness(stage: Stage) -> float:
        return -model.variances[stage.feature]

    return sorted(bits + sorted(others, key=weakness)[:_MAX_OTHERS], key=weakness)


def staged_tree(question: Question, order: list[Stage], guess: Estimate, style: Cutting) -> tuple[Tree, bool]:
    """A permissible tree, and whether its leaves had to be kept large to hold it to MAX_SPLITS splits.

    Continuous features are cut into `even` pieces of equal mass, by repeated `halving`, or at the best of their `bins`.
    """
    unit = max(guess.risk, 1e-60 * question.model.variance)
    # The slight tilt breaks ties between equal features in favour of the first.
    weights = [(1 + guess.h) * stage.factor**2 / unit * (1 - 1e-6 * k) for k, stage in enumerate(order)]
    pieces = np.sqrt(np.multiply(weights, [stage.shape.variance for stage in order]) * min(len(order), 8))
    cutters: list[Cutter] = []
    for (_, shape, _), weight, likely, bins in zip(
        order, weights, pieces, _bin_counts(order, pieces, style), strict=True
    ):
        if style == "bins" or shape.levels is not None:
            cutters.append(BinCutter(shape, weight, bins))
        elif style == "even" or shape.span is not None:
            cutters.append(EvenCutter(shape, weight))
        else:
            cutters.append(HalvingCutter(shape, weight, 3 * likely))
    # A tree has fewer splits than 1/(its least leaf mass), so the last of these depths always fits.
    deepest = math.log(question.n / question.min_leaf) if question.min_leaf else math.log(question.n) + _BEYOND
    depths = [deepest, *(math.log(MAX_SPLITS * factor) for factor in (16, 1))]
    for depth in (depth for depth in depths if depth <= depths[0]):
        grid = depth - STEP * np.arange(math.ceil(depth / STEP) + 1, -1, -1)
        mass = np.exp(-grid.clip(0))
        # The variance itself is the cutters' to charge.
        cost = question.leaf_terms(mass, np.zeros(1), np.array(guess.bias))[1]
        cost = cost + guess.miss * empty_chance(mass, question.n)
        futures = [Future(grid, np.minimum(cost, 1e100 * unit) / unit)]
        for k in reversed(range(len(order))):
            futures.append(Future(grid, cutters[k].plan(futures[-1], len(grid) if k else min(len(grid), 4))))
        tree = _grow(question, order, cutters, futures[-2::-1])
        if tree is not None:
            return tree, depth < depths[0]
    raise AssertionError("the shallowest plan has fewer than MAX_SPLITS leaves")


def _bin_counts(order: list[Stage], pieces: Array, style: Cutting) -> list[int]:
    """About 24 bins for each piece that a feature is likely to get, within the budget."""
    available = [stage.shape.levels or 720 * (style == "bins") for stage in order]
    wanted = np.minimum(np.clip(24 * pieces, 36, 720), available)
    # The first feature is planned at a few depths only, so its bins cost next to nothing.
    wanted[1:] *= min(1.0, math.sqrt(_BIN_BUDGET / max((wanted[1:] ** 2).sum(), 1)))
    return [12 * max(2, math.ceil(count / 12)) for count in wanted]


def _grow(question: Question, order: list[Stage], cutters: list[Cutter], futures: list[Future]) -> Tree | None:
    """Follow the plan from the root. Cells of equal depth share their subtree."""
    depth, size, visits = np.zeros(1), 0, 0
    steps: list[tuple[list[tuple[Array, Pieces, int]], Array]] = []
    for cutter, future in zip(cutters, futures, strict=True):
        visits += len(depth)
        which, options = cutter.choose(future, depth)
        batches, reached = [], []
        for i in np.flatnonzero(np.bincount(which)).tolist():
            cells, pieces = np.flatnonzero(which == i), options[i]
            batches.append((cells, pieces, size))
            size += len(cells) * len(pieces.threshold)
            if size > MAX_SPLITS:
                return None
            reached.append((depth[cells, None] + pieces.depths).ravel())
        depth = np.concatenate(reached)
        _, first, state = np.unique(np.round(depth * 2e13), return_index=True, return_inverse=True)
        steps.append((batches, state.astype(np.int32)))
        depth = depth[first]
        if visits >= _MAX_VISITS:
            break

    feature, threshold, children = np.zeros(size, dtype=int), np.zeros(size), np.zeros((2, size), dtype=int)
    entry = np.full(len(depth), LEAF)
    for stage, (batches, state) in reversed(list(zip(order, steps, strict=False))):
        exits, entry = entry[state], np.zeros(sum(len(batch[0]) for batch in batches), dtype=int)
        for cells, pieces, start in batches:
            count = len(cells) * len(pieces.depths)
            targets, exits = exits[:count].reshape(len(cells), -1), exits[count:]
            nodes = start + np.arange(len(cells) * len(pieces.threshold)).reshape(len(cells), -1)
            feature[nodes], threshold[nodes] = stage.feature, pieces.threshold
            # A negative child −1 − i indexes from the end, so the pieces' targets are appended in reverse.
            lookup = np.hstack([nodes, targets[:, ::-1]])
            children[:, nodes] = lookup[:, pieces.children].swapaxes(0, 1)
            entry[cells] = lookup[:, 0]
    used = set(np.unique(feature).tolist())
    pairs = zip(order, cutters, strict=True)
    spans = {j: shape.span for (j, shape, _), cutter in pairs if cutter.relative and j in used}
    return tree_on(question.model, feature, threshold, *children, spans=spans)
