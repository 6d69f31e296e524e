"""A small tree that copies a teacher's predictions, on the table's rows and on others like them.

A `Training` is the table's rows that may be used. A `Lesson` says what to fit: a teacher's
predictions, or the target itself. See "The search" in docs/reference/fit-method.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.bins import Cuts, binned, columns_of, useful_edges
from rdbounds.distilling.contest import Lesson
from rdbounds.distilling.export import Valuing, exported
from rdbounds.distilling.folds import judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.layout import laid_out, with_short_thresholds
from rdbounds.distilling.limited_depth import over_bins, searched_tree, with_cuts_of
from rdbounds.distilling.limits import LEAVES, Limits
from rdbounds.distilling.rows import Rows
from rdbounds.distilling.sample import sample_for
from rdbounds.distilling.training import Training
from rdbounds.learners.scoring import standard_error
from rdbounds.trees import BinnedTree, Search, Tree

#: The sizes among which `leaves="auto"` chooses.
AUTO_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
#: The least and the most splits that the search tries at each node.
_LEAST_TRIES = 4
_MOST_TRIES = 24
#: Tries times rows times columns^1.5 stay under this. The power keeps wide tables quick.
_MOST_WORK = 7_500_000
#: A leaf must gain this share of σ²/n, which is about the least that n rows could show.
_WORTH = 0.05
#: Without a teacher a leaf must gain this many times σ²/n, as it gains about that from noise.
_WORTH_ON_THE_TARGET = 8


@dataclass(frozen=True, eq=False)
class Distilled:
    """The tree that a search found, as its `nodes` over binned `columns`."""

    rows: Rows
    #: The most leaves that it was allowed.
    leaves: int
    #: The positions of the table's rows that the search saw.
    seen: Array
    columns: Sequence[Cuts]
    search: Search
    nodes: BinnedTree
    #: How the search's values become the leaves' predictions.
    valuing: Valuing

    @property
    def leaves_used(self) -> int:
        """The number of leaves that the tree has, which may be fewer than it was allowed."""
        return 1 + sum(map(len, self.nodes.layers))

    def tree(self, names: Sequence[str] = ()) -> Tree:
        """The tree for users, with the evidence of all the rows and features as in `names`."""
        layout = laid_out(self.rows, self.columns, self.nodes, np.arange(len(self.rows.y)))
        layout = with_short_thresholds(self.rows, layout)
        return exported(self.rows, layout, self.search.values(self.nodes), self.valuing, names)

    def predict(self, X: Array) -> Array:
        """The tree's predictions, on the scale of `rows.y`."""
        return self._predict_with(self.nodes, X)

    def predict_at_sizes(self, X: Array, sizes: Sequence[int]) -> list[Array]:
        """Predictions for each number of leaves. Other sizes than its own get a quick search."""
        resized = self.search.resized(self.nodes, sizes)
        return [
            self._predict_with(self.nodes if size == self.leaves else nodes, X)
            for size, nodes in zip(sizes, resized, strict=True)
        ]

    def _predict_with(self, nodes: BinnedTree, X: Array) -> Array:
        """The predictions of the finished tree with these nodes, on the scale of `rows.y`."""
        layout = laid_out(self.rows, self.columns, nodes, self.seen)
        tree = exported(self.rows, layout, self.search.values(nodes), self.valuing)
        leaves = tree.leaves_of(X)
        return (tree.leaf_values("the tree")[leaves] - self.rows.centre) / self.rows.scale


def distil(
    training: Training, lesson: Lesson, limits: Limits, most_tries: int = _MOST_TRIES
) -> Distilled:
    """The best tree that can be found for the lesson, from the training rows alone."""
    rows = training.rows
    count = len(training.y)
    leaves = limits.leaves or _smallest_good_size(training, lesson, limits)
    sample = sample_for(training, lesson, leaves, limits)
    edges = useful_edges(training, sample, leaves)
    # At a limited depth, the search of all trees proposes a rival, whose cuts the bins must have.
    shallow = None
    if limits.depth is not None:
        shallow = searched_tree(training, lesson, sample, limits.depth, limits)
        edges = with_cuts_of(shallow, edges, training)
    columns = columns_of(edges, sample.X)
    worth = _WORTH_ON_THE_TARGET if lesson.teacher is None else _WORTH
    search = Search(
        binned(sample.X, columns),
        sample.target,
        rows.unordered[[cuts.feature for cuts in columns]],
        worth * sample.noise / count,
        weights=sample.weights,
        real=len(sample.real),
        min_leaf=limits.min_leaf,
        max_depth=limits.depth,
    )
    # A model from few rows is too rough for a longer search to pay.
    affordable = min(count / 250, _MOST_WORK / len(sample.X) / len(columns) ** 1.5)
    nodes = search.best(leaves, int(np.clip(affordable, _LEAST_TRIES, most_tries)))
    if shallow is not None:
        (rival,) = search.resized(over_bins(shallow, columns, search.width), [leaves])
        nodes = min(nodes, rival, key=search.error)
    valuing = Valuing(clipped=not lesson.faithful, directions=limits.directions)
    return Distilled(rows, leaves, sample.real, columns, search, nodes, valuing)


def _smallest_good_size(training: Training, lesson: Lesson, limits: Limits) -> int:
    """The smallest size within one standard error of the best, on folds of the training rows."""
    rows = training.rows
    if len(training.index) < 2 * limits.min_leaf:
        return 1
    folds = [fold.among(training.index) for fold in rows.inner(training.index, 3)]
    if not rows.dependent:
        folds = judging(folds)
    sizes = [size for size in AUTO_SIZES if size <= limits.leaves_within_depth]
    by_fold = []
    for train, test in folds:
        tree = distil(
            Training(rows, train), lesson, limits.with_leaves("leaves", LEAVES), _LEAST_TRIES
        )
        by_fold.append(tree.predict_at_sizes(rows.X[test], sizes))
    held_out = HeldOut(rows, folds)
    errors = [held_out.squared(predictions) for predictions in zip(*by_fold, strict=True)]
    best = min(errors, key=np.mean)
    pairs = zip(sizes, errors, strict=True)
    return next(size for size, error in pairs if _within_chance(error - best))


def _within_chance(behind: Array) -> bool:
    """Whether one tree's errors less another's, on the same rows, are within a standard error of 0.

    The noise in the target is common to both trees, and so cancels in the differences.
    """
    return behind.mean() <= (standard_error(behind) if len(behind) > 1 else 0)
