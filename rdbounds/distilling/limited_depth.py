"""The search of all shallow trees, as a rival to the search over bins.

A `Sample` is the rows that the tree is fitted to, with the real ones first. The `Lesson` says
whether their values are a teacher's or the target. The search's *columns* are features that are cut
into bins.
"""

from collections.abc import Sequence

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.bins import Cuts, edges_of_levels
from rdbounds.distilling.contest import Lesson
from rdbounds.distilling.limits import Limits
from rdbounds.distilling.sample import Sample
from rdbounds.distilling.training import Training
from rdbounds.trees import EVERY_VALUE, LEAF, BinnedTree, Tree
from rdbounds.trees.optimal import MAX_SEARCH_DEPTH, search_depth

#: A tree needs no proof, so it gets only these shares of the work that a floor gets. A teacher's
#: values are smooth, and a longer search gains next to nothing on them.
_EFFORT_ON_THE_TARGET = 0.03
_EFFORT_ON_A_TEACHER = 0.003
#: A tree too deep to search whole starts from the best tree of this depth.
_TOP_DEPTH = 3


def searched_tree(
    training: Training, lesson: Lesson, sample: Sample, depth: int, limits: Limits
) -> Tree:
    """The best tree of this depth for the sample, as far as a short search of all trees can tell.

    If the depth is too great to search, it gives only the top levels of such a tree.
    """
    share = _EFFORT_ON_THE_TARGET if lesson.teacher is None else _EFFORT_ON_A_TEACHER
    return search_depth(
        sample.X,
        sample.target,
        depth if depth <= MAX_SEARCH_DEPTH else _TOP_DEPTH,
        weights=sample.weights,
        unordered=training.rows.unordered,
        effort=share * limits.effort,
        min_leaf=limits.min_leaf,
        counted=len(sample.real),
    ).tree


def with_cuts_of(tree: Tree, edges: dict[int, Array], training: Training) -> dict[int, Array]:
    """The bins' `edges` by feature, with every cut that the tree makes among them."""
    edges = dict(edges)
    for j in tree.features:
        if training.rows.unordered[j]:
            edges[j] = edges_of_levels(training, j)
        else:
            cuts = tree.threshold[tree.feature == j]
            edges[j] = np.union1d(edges.get(j, []), cuts[np.abs(cuts) < EVERY_VALUE])
    return edges


def over_bins(tree: Tree, columns: Sequence[Cuts], width: int) -> BinnedTree:
    """The same tree over the search's columns, which have its cuts and at most `width` bins."""
    size = 2 * len(tree.feature) + 1
    feature = np.zeros(size, np.intp)
    goes_right = np.zeros((size, width), bool)
    left = np.full(size, LEAF)
    bins = np.arange(width)
    node_of = {0: 0}
    for split in range(len(tree.feature)):
        node = node_of[split]
        left[node] = 2 * split + 1
        node_of[tree.left[split]] = left[node]
        node_of[tree.right[split]] = left[node] + 1
        feature[node] = _column_of(tree, split, columns)
        if split in tree.subsets:
            goes_right[node] = ~np.isin(bins, tree.subsets[split])
        else:
            edges = columns[feature[node]].edges
            goes_right[node] = bins > edges.searchsorted(tree.threshold[split])
    return BinnedTree(feature, goes_right, left)


def _column_of(tree: Tree, split: int, columns: Sequence[Cuts]) -> int:
    """The column for a split's feature that puts any gaps on the side that the split does."""
    own = [k for k, cuts in enumerate(columns) if cuts.feature == tree.feature[split]]
    alike = [k for k in own if columns[k].gaps_low != tree.gaps_right[split]]
    return (alike or own)[0]
