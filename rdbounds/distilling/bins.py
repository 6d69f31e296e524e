"""The columns that the search for a small tree sees, and the bins into which it cuts them.

A `Training` is the table's rows that may be used, and a `Sample` is the real and synthetic rows
that the tree is fitted to. The training's `coder` turns values into ranks for CART, and back.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling.sample import Sample
from rdbounds.distilling.training import Training
from rdbounds.learners.cart import Cart
from rdbounds.trees import EVERY_VALUE

_MOST_FEATURES = 24
_LEAST_BINS = 64
_MOST_BINS = 256


class Cuts(NamedTuple):
    """A column of the search: one `feature` of the table, cut into bins at these `edges`.

    A feature with gaps takes two columns, which put the gaps under and over every value.
    """

    feature: int
    edges: Array
    gaps_low: bool

    def bins(self, x: Array) -> Array:
        """The bin of each value. A gap is in the first bin if `gaps_low`, and else in the last."""
        return np.where(self.gaps_low & np.isnan(x), 0, self.edges.searchsorted(x))


def binned(X: Array, columns: Sequence[Cuts]) -> Array:
    """Each row's bin in each of the search's columns."""
    return np.column_stack([cuts.bins(X[:, cuts.feature]) for cuts in columns])


def useful_edges(training: Training, sample: Sample, leaves: int) -> dict[int, Array]:
    """By feature, the edges of its bins, for the features that a deep greedy tree gains most from.

    A feature gets more bins the more it gains, and its bins keep that tree's strongest cuts.
    """
    coder = training.coder
    coded = coder(sample.X)
    deep = Cart(coded, sample.target, training.rows.seed, min_leaf=3, weights=sample.weights)
    feature = deep.fitted.tree_.feature
    gains = deep.gains.clip(0)
    worth = np.bincount(feature.clip(0), gains, sample.X.shape[1])
    # A feature is useful if its splits together gain as much as one of the 4·leaves best splits.
    least_gain = np.sort(gains)[-4 * leaves :][0]
    useful = (worth >= least_gain).sum()
    edges = {}
    for j in np.argsort(-worth, kind="stable")[: np.clip(useful, 2, _MOST_FEATURES)].tolist():
        if training.rows.unordered[j]:
            edges[j] = edges_of_levels(training, j)
            continue
        count = int(np.clip(8 * leaves * worth[j] / (worth.sum() or 1), _LEAST_BINS, _MOST_BINS))
        splits = np.flatnonzero(feature == j)
        strongest = splits[np.argsort(-gains[splits])[: count // 4]]
        wanted = coder.values(j, deep.fitted.tree_.threshold[strongest])
        x = sample.X[:, j]
        edges[j] = _edges(x[~np.isnan(x)], wanted, count)
    return edges


def edges_of_levels(training: Training, j: int) -> Array:
    """Edges that give each level of a text column its own bin. Levels are numbered from 0."""
    last_level = training.coder.knots[j][-1]
    return np.arange(last_level) + 0.5


def columns_of(edges: dict[int, Array], X: Array) -> list[Cuts]:
    """The search's columns for these features. Gaps get a bin of their own."""
    columns = []
    for j, between in edges.items():
        if np.isnan(X[:, j]).any():
            columns.append(Cuts(j, np.append(between, EVERY_VALUE), gaps_low=False))
            columns.append(Cuts(j, np.append(-EVERY_VALUE, between), gaps_low=True))
        else:
            columns.append(Cuts(j, between, gaps_low=False))
    return columns


def _edges(x: Array, wanted: Array, count: int) -> Array:
    """Fewer than `count` cuts between values: those `wanted`, and others spread over the range."""
    values, counts = np.unique(x, return_counts=True)
    # A cut is known by the position of the least value above it.
    above = np.arange(1, len(values))
    if len(values) > count:
        # Three quarters of the cuts follow the rows, and one quarter the range, to reach the tails.
        progress = 3 * np.cumsum(counts) / len(x) + (values - values[0]) / np.ptp(values)
        steps = np.linspace(progress[0], progress[-1], count - len(wanted))
        spread = np.searchsorted(progress, steps)[1:]
        above = np.union1d(spread, np.searchsorted(values, wanted, "right"))
        above = np.unique(above.clip(1, len(values) - 1))
    middle = (values[above - 1] + values[above]) / 2
    # Between neighbouring floats, the middle can round up to the greater one.
    return np.where(middle < values[above], middle, values[above - 1])
