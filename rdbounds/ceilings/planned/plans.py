"""Trees that take the features from strongest to weakest, planned in several styles by recursion over cell depth."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from rdbounds._core import Array, down
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.planned.cutters import (
    STEP,
    BinCutter,
    Cutter,
    EvenCutter,
    Future,
    HalvingCutter,
    Pieces,
)
from rdbounds.ceilings.pruning import best_subtree, can_prune
from rdbounds.cells.classes import one_leaf, splittable, tree_on
from rdbounds.features import Feature
from rdbounds.risk import Priced, Question, TreeRisk, empty_chance, risk_of
from rdbounds.trees import LEAF, Tree, unshared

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


def staged_tree(
    question: Question, order: list[Stage], guess: Estimate, style: Cutting
) -> tuple[Tree, bool]:
    """A permissible tree, and whether its leaves had to be kept large to hold it to MAX_SPLITS splits.

    Continuous features are cut into `even` pieces of equal mass, by repeated `halving`, or at the best of their `bins`.
    """
    unit = max(guess.risk, 1e-60 * question.model.variance)
    # The slight tilt breaks ties between equal features in favour of the first.
    weights = [
        (1 + guess.h) * stage.factor**2 / unit * (1 - 1e-6 * k) for k, stage in enumerate(order)
    ]
    pieces = np.sqrt(
        np.multiply(weights, [stage.shape.variance for stage in order]) * min(len(order), 8)
    )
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
    deepest = (
        math.log(question.n / question.min_leaf)
        if question.min_leaf
        else math.log(question.n) + _BEYOND
    )
    depths = [deepest, *(math.log(MAX_SPLITS * factor) for factor in (16, 1))]
    for depth in (depth for depth in depths if depth <= depths[0]):
        grid = depth - STEP * np.arange(math.ceil(depth / STEP) + 1, -1, -1)
        mass = np.exp(-grid.clip(0))
        # The variance itself is the cutters' to charge.
        cost = question.leaf_terms(mass, np.zeros(1), np.array(guess.bias))[1]
        cost = cost + guess.miss * empty_chance(mass, question.n)
        futures = [Future(grid, np.minimum(cost, 1e100 * unit) / unit)]
        for k in reversed(range(len(order))):
            futures.append(
                Future(grid, cutters[k].plan(futures[-1], len(grid) if k else min(len(grid), 4)))
            )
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


def _grow(
    question: Question, order: list[Stage], cutters: list[Cutter], futures: list[Future]
) -> Tree | None:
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

    feature, threshold, children = (
        np.zeros(size, dtype=int),
        np.zeros(size),
        np.zeros((2, size), dtype=int),
    )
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


#: The search stops once a tree is this close to the floor.
_CLOSE = 1.002


def search(question: Question, floor: float) -> Iterator[Candidate]:
    state = _Planner(question, floor)
    note = "the best tree is too large to search for" if state.order and state.run() else None
    yield Candidate(state.tree, "planned", note=note)


class _Planner:
    """Plans trees in several styles and keeps the one with the least exact risk."""

    def __init__(self, question: Question, floor: float) -> None:
        self.question, self.floor, self.order = question, floor, stages(question)
        self.tree = one_leaf(question.model)
        self.risk = risk_of(question, self.tree)
        self.limited = False

    def run(self) -> bool:
        """Search, and say whether a limit on the tree's size held it back."""
        model, continuous = (
            self.question.model,
            [stage.shape for stage in self.order if stage.shape.levels is None],
        )
        curved = any(shape.span is None for shape in continuous)
        start, square = self.floor or model.variance, model.mean**2 + model.variance
        first = Estimate(start, start / 2, 0.0, square if self.question.rule == "zero" else 0.0)
        guess = self._settle(first, "even")
        if self.limited and 0 < len(continuous) < len(self.order):
            # Levels of unequal mass multiply the depths, and each depth needs its own copy of all that follows.
            self.order.sort(key=lambda stage: stage.shape.levels is not None)
            guess = self._settle(first, "even")
        if self.risk.min_samples_per_leaf < 3 and not (
            self.limited or isinstance(self.question, Priced)
        ):
            # h falls again below 1.5 samples, so large leaves are a separate optimum that needs its own start.
            self._settle(Estimate(start, start, 0.1, 30 * (square + self.question.sigma2)), "even")
        large = self.limited or self.tree.n_leaves > MAX_SPLITS
        if curved and (large or self.risk.total > 2 * self.floor):
            self._settle(
                _estimate(self.risk, guess)._replace(risk=start, bias=start / 2), "halving"
            )
        if large:
            return self.limited or curved

        style: Cutting = "bins" if continuous else "even"
        for _ in range(2 if continuous else 0):
            if self._wanting():
                self._attempt(_estimate(self.risk, guess), style)
        # Empty leaves cost more in some places than in others, which the plan cannot see but pruning can.
        for discount in (1, 1 / 3, 1 / 10, 1 / 100):
            if self._wanting() and self.risk.empty > 1e-3 * self.risk.total and not self.limited:
                guess = _estimate(self.risk, guess)
                self._attempt(guess._replace(miss=guess.miss * discount), style, prune=True)
        finest = max(model.variances[stage.feature] for stage in self.order) > 1e7 * self.risk.total
        return self.limited or (curved and finest)

    def _wanting(self) -> bool:
        return self.risk.total > _CLOSE * self.floor

    def _settle(self, guess: Estimate, style: Cutting) -> Estimate:
        """Plan, measure the tree, and plan again, while that changes the risk."""
        seen: list[float] = []
        while len(seen) < (1 if self.limited else 5 if style == "even" else 2) and self._wanting():
            risk = self._attempt(guess, style)
            guess = _estimate(risk, guess)
            if any(abs(risk.total - total) <= 1e-4 * total for total in seen):
                break
            seen.append(risk.total)
        return guess

    def _attempt(self, guess: Estimate, style: Cutting, *, prune: bool = False) -> TreeRisk:
        tree, capped = staged_tree(self.question, self.order, guess, style)
        self.limited |= capped
        if prune and can_prune(tree):
            tree = best_subtree(self.question, unshared(tree))
        risk = risk_of(self.question, tree)
        if risk.permissible and risk.total < down(self.risk.total):
            self.tree, self.risk = tree, risk
        return risk


def _estimate(risk: TreeRisk, before: Estimate) -> Estimate:
    """The planner's inputs, as measured on a tree."""
    noise = risk.bias + risk.sigma2
    miss = risk.empty / risk.empty_chance if risk.empty_chance > 1e-100 else before.miss
    return Estimate(
        risk.total or before.risk, risk.bias, risk.variance / noise if noise else 0.0, miss
    )
