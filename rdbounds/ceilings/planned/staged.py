"""One planned tree: plan from the last feature back to the first, then follow the plan forwards."""

import math
from typing import Literal, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.planned.binned import BinCutter
from rdbounds.ceilings.planned.cutter import STEP, Cutter, Future, Pieces
from rdbounds.ceilings.planned.even import EvenCutter
from rdbounds.ceilings.planned.halving import HalvingCutter
from rdbounds.ceilings.stages import Stage
from rdbounds.cells.classes import tree_on
from rdbounds.cells.runs import runs
from rdbounds.risk import Question
from rdbounds.trees import LEAF, Tree

MAX_SPLITS = 250_000
#: Where leaves may have any size, a plan looks this far past the logarithm of the most leaves.
_BEYOND = 5
#: The distinct rarities times features that one tree may visit while it grows.
_MAX_VISITS = 6_000_000
#: The pairs of bins that one plan may visit, across all features.
_BIN_BUDGET = 150_000
_MOST_BINS = 720

#: Continuous features are cut into pieces of equal mass, by repeated halving, or at their bins.
Cutting = Literal["even", "halving", "bins"]


class Estimate(NamedTuple):
    """A guess at the tree to be found. Given it, a leaf's cost depends on its mass alone."""

    risk: float
    bias: float
    #: The average over the leaves of h, which is about 1 over a leaf's number of samples.
    h: float
    #: The average squared error of an empty leaf.
    miss: float


class _Batch(NamedTuple):
    """The cells that take the same pieces at one stage. Each has its own copy of the splits."""

    cells: Array
    pieces: Pieces
    #: The number, in the whole tree, of the first cell's first split.
    first_split: int

    def split_numbers(self) -> Array:
        """The numbers of the batch's splits in the whole tree, with a row for each cell."""
        n_splits = len(self.cells) * len(self.pieces.threshold)
        return (self.first_split + np.arange(n_splits)).reshape(len(self.cells), -1)


class _Step(NamedTuple):
    """What happens at one stage. Its cells are numbered from 0, one for each distinct rarity."""

    batches: list[_Batch]
    #: For each batch, cell and kind of piece in turn, the cell of the next stage that it becomes.
    next_cell: Array


def staged_tree(
    question: Question, order: list[Stage], guess: Estimate, style: Cutting
) -> tuple[Tree, bool]:
    """The permissible tree that is planned from this guess, in this style.

    The second result says whether its leaves were kept large to stay within MAX_SPLITS.
    """
    unit = max(guess.risk, 1e-60 * question.model.variance)
    cutters = _cutters(order, guess, unit, style)
    if question.min_leaf:
        most_rarity = math.log(question.most_leaves / question.min_leaf)
    else:
        most_rarity = math.log(question.most_leaves) + _BEYOND

    # A tree has fewer splits than one over its least leaf's mass, so the last limit always fits.
    for limit in (most_rarity, math.log(16 * MAX_SPLITS), math.log(MAX_SPLITS)):
        if limit > most_rarity:
            continue
        futures = _futures(cutters, _leaf_costs(question, guess, unit, limit))
        steps = _follow(cutters, futures)
        if steps is not None:
            return _assemble(question, order, cutters, steps), limit < most_rarity
    raise AssertionError("the coarsest plan has fewer than MAX_SPLITS leaves")


def _cutters(order: list[Stage], guess: Estimate, unit: float, style: Cutting) -> list[Cutter]:
    """A cutter for each stage. `unit` is the risk that counts as a cost of 1."""
    # Variance within a leaf costs 1 + h: once as bias, and h times as noise in the leaf's mean.
    # The slight tilt breaks ties between equal features in favour of the first.
    weights = [
        (1 + guess.h) * stage.factor**2 / unit * (1 - 1e-6 * k) for k, stage in enumerate(order)
    ]
    variances = [stage.shape.variance for stage in order]
    likely_pieces = np.sqrt(np.multiply(weights, variances) * min(len(order), 8))
    bin_counts = _bin_counts(order, likely_pieces, style)

    cutters: list[Cutter] = []
    for k, (_, shape, _) in enumerate(order):
        if style == "bins" or shape.levels is not None:
            cutters.append(BinCutter(runs(shape, bin_counts[k]), weights[k]))
        elif style == "even" or shape.span is not None:
            cutters.append(EvenCutter(shape, weights[k]))
        else:
            cutters.append(HalvingCutter(shape, weights[k], 3 * likely_pieces[k]))
    return cutters


def _bin_counts(order: list[Stage], likely_pieces: Array, style: Cutting) -> list[int]:
    """About 24 bins for each piece that a feature is likely to get, within the budget."""
    if_continuous = _MOST_BINS if style == "bins" else 0
    available = [stage.shape.levels or if_continuous for stage in order]
    wanted = np.minimum(np.clip(24 * likely_pieces, 36, _MOST_BINS), available)
    # The first feature is planned at a few rarities only, so its bins cost next to nothing.
    wanted[1:] *= min(1.0, math.sqrt(_BIN_BUDGET / max((wanted[1:] ** 2).sum(), 1)))
    return [12 * max(2, math.ceil(count / 12)) for count in wanted]


def _leaf_costs(question: Question, guess: Estimate, unit: float, most_rarity: float) -> Future:
    """The cost of a leaf at each rarity, but for its own variance, which the cutters charge."""
    grid = most_rarity - STEP * np.arange(math.ceil(most_rarity / STEP) + 1, -1, -1)
    mass = np.exp(-grid.clip(0))
    _, sampling_cost, _ = question.leaf_terms(
        mass, square=np.zeros(1), variance=np.array(guess.bias)
    )
    cost = sampling_cost + guess.miss * question.empty_chance(mass)
    return Future(grid, np.minimum(cost, 1e100 * unit) / unit)


def _futures(cutters: list[Cutter], leaf_costs: Future) -> list[Future]:
    """Let each cutter plan, from the last to the first. Gives the future that follows each."""
    grid = leaf_costs.grid
    futures = [leaf_costs]
    for cutter in reversed(cutters[1:]):
        futures.insert(0, Future(grid, cutter.plan(futures[0], len(grid))))
    # The first cutter starts at the root, whose rarity of 0 lies among the first four points.
    cutters[0].plan(futures[0], min(len(grid), 4))
    return futures


def _follow(cutters: list[Cutter], futures: list[Future]) -> list[_Step] | None:
    """Follow the plans from the root, and give each stage's step.

    Cells of equal rarity are merged, since they can share all that follows. The result is None if
    the tree would have more than MAX_SPLITS splits. Past `_MAX_VISITS`, the remaining features are
    left uncut.
    """
    rarity = np.zeros(1)
    n_splits = 0
    visits = 0
    steps = []
    for cutter, future in zip(cutters, futures, strict=True):
        visits += len(rarity)
        which, options = cutter.choose(future, rarity)
        batches = []
        reached = []
        for option in np.flatnonzero(np.bincount(which)).tolist():
            cells = np.flatnonzero(which == option)
            pieces = options[option]
            batches.append(_Batch(cells, pieces, n_splits))
            n_splits += len(cells) * len(pieces.threshold)
            if n_splits > MAX_SPLITS:
                return None
            reached.append((rarity[cells, None] + pieces.rarities).ravel())

        rarity, next_cell = _distinct(np.concatenate(reached))
        steps.append(_Step(batches, next_cell))
        if visits >= _MAX_VISITS:
            break
    return steps


def _distinct(rarity: Array) -> tuple[Array, Array]:
    """The distinct rarities, up to rounding, and which of them each given one is."""
    _, first, which = np.unique(np.round(rarity * 2e13), return_index=True, return_inverse=True)
    return rarity[first], which.astype(np.int32)


def _assemble(
    question: Question, order: list[Stage], cutters: list[Cutter], steps: list[_Step]
) -> Tree:
    """Write out the steps' splits, from the last stage back, so that each knows its children."""
    last = steps[-1].batches[-1]
    n_splits = last.first_split + len(last.cells) * len(last.pieces.threshold)
    feature = np.zeros(n_splits, dtype=int)
    threshold = np.zeros(n_splits)
    children = np.zeros((2, n_splits), dtype=int)

    # A cell's *entry* is the node at which it begins. Its *exits* are the entries of the cells that
    # its kinds of piece become at the next stage. After the last stage, all are leaves.
    entry = np.full(steps[-1].next_cell.max() + 1, LEAF)
    for stage, step in reversed(list(zip(order, steps, strict=False))):
        exits = entry[step.next_cell]
        entry = np.zeros(sum(len(batch.cells) for batch in step.batches), dtype=int)
        for batch in step.batches:
            cells, pieces, _ = batch
            n_exits = len(cells) * len(pieces.rarities)
            own_exits = exits[:n_exits].reshape(len(cells), -1)
            exits = exits[n_exits:]
            splits = batch.split_numbers()
            feature[splits] = stage.feature
            threshold[splits] = pieces.threshold
            # A child −1 − i indexes from the end, so the exits are appended in reverse.
            nodes = np.hstack([splits, own_exits[:, ::-1]])
            children[:, splits] = nodes[:, pieces.children].swapaxes(0, 1)
            entry[cells] = nodes[:, 0]

    spans = _relative_spans(order, cutters, used=set(np.unique(feature).tolist()))
    return tree_on(question.model, feature, threshold, *children, spans=spans)


def _relative_spans(
    order: list[Stage], cutters: list[Cutter], used: set[int]
) -> dict[int, tuple[float, float] | None]:
    """The range of each used feature whose thresholds are shares of the interval that they cut."""
    spans = {}
    for stage, cutter in zip(order, cutters, strict=True):
        if cutter.relative and stage.feature in used:
            spans[stage.feature] = stage.shape.span
    return spans
