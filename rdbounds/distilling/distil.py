"""A small tree that copies the best models' predictions, on the table's rows and on others like them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.distilling.columns import Dataset
from rdbounds.distilling.synthetic import more_rows
from rdbounds.distilling.training import Training
from rdbounds.learners.cart import Cart
from rdbounds.trees.search import Search
from rdbounds.trees.tree import Tree

_MOST_ROWS = 200_000
_MOST_FEATURES = 24
_BINS = 64
#: The splits tried at each node, times rows times features^1.5, stay under this. The power keeps wide tables quick.
_EFFORT = 7_500_000
_RESAMPLES = 20
#: A leaf must gain this share of σ²/n, which is about the least that n rows could show.
_WORTH = 0.05


def teachers(residuals: Mapping[str, Array], seed: int) -> dict[str, float]:
    """The weights of the models' average that has the least held-out error, averaged over resamples of the rows."""
    from scipy.optimize import nnls

    errors, rng = np.column_stack(list(residuals.values())), np.random.default_rng(seed)
    errors = errors / (np.sqrt((errors**2).sum(axis=0).min()) + 1e-9)
    weights = np.zeros(errors.shape[1])
    for _ in range(_RESAMPLES):
        system = np.vstack([errors * np.sqrt(rng.exponential(size=(len(errors), 1))), np.ones(len(weights))])
        # Scaled to add up to 1, this is the least error over weights that add up to 1.
        found = nnls(system, np.append(np.zeros(len(errors)), 1), maxiter=1000)[0]
        weights += found / found.sum()
    weights[weights < 0.05 * _RESAMPLES] = 0
    return {name: float(w / weights.sum()) for name, w in zip(residuals, weights, strict=True) if w}


class Lesson:
    """Noise-free rows: the training rows and new ones, with a deep `tree` grown on the `reference` model's values."""

    def __init__(self, training: Training, reference: str) -> None:
        self.training, rows = training, training.rows
        size = int(np.clip(20 * len(training.y), 6000, 24_000))
        self.X = more_rows(
            rows.X[training.index[:_MOST_ROWS]], rows.unordered, size, np.random.default_rng([rows.seed, 2])
        )
        self.reference, self.values = reference, training.predict(reference, self.X)
        self.tree = Cart(training.coder(self.X), self.values, rows.seed, min_leaf=3)

    def predict(self, name: str, rows: int) -> Array:
        return self.values[:rows] if name == self.reference else self.training.predict(name, self.X[:rows])


class Distilled:
    """The best tree found with at most `leaves` leaves, for the average of the models with these weights."""

    def __init__(self, lesson: Lesson, weights: Mapping[str, float], leaves: int, noise: float) -> None:
        training, self.leaves = lesson.training, leaves
        self.rows, real = training.rows, len(training.y)
        X = lesson.X[: max(np.clip(3 * real, 5000, 8000), min(real, 30_000), 40 * leaves)]
        deep, feature = lesson.tree, lesson.tree.fitted.tree_.feature
        worth = np.bincount(feature.clip(0), deep.gains, X.shape[1])
        # A feature whose splits all together gain less than one of the weaker splits needed cannot earn a place.
        useful = (worth >= np.sort(deep.gains)[-4 * leaves :][0]).sum()
        self.features = np.argsort(-worth, kind="stable")[: np.clip(useful, 2, _MOST_FEATURES)]
        self.edges = []
        for j in self.features:
            count = int(np.clip(8 * leaves * worth[j] / (worth.sum() or 1), _BINS, 4 * _BINS))
            splits = np.flatnonzero(feature == j)
            strongest = deep.fitted.tree_.threshold[splits[np.argsort(-deep.gains[splits])[: count // 4]]]
            knots, ranks = training.coder.knots[j], training.coder.ranks[j]
            if self.rows.unordered[j]:
                self.edges.append(np.arange(knots[-1]) + 0.5)
            else:
                self.edges.append(_edges(X[:, j], np.interp(strongest, ranks, knots), count))
        target = np.sum([weight * lesson.predict(name, len(X)) for name, weight in weights.items()], axis=0)
        self.search = Search(self._bins(X), target, self.rows.unordered[self.features], _WORTH * noise / real)
        # A model from few rows is too rough for a longer search to pay.
        tries = int(np.clip(min(real / 250, _EFFORT / len(X) / len(self.features) ** 1.5), 4, 24))
        self.nodes = self.search.best(leaves, tries)

    def _bins(self, X: Array) -> Array:
        return np.column_stack(
            [edges.searchsorted(X[:, j]) for j, edges in zip(self.features, self.edges, strict=True)]
        )

    def predict(self, X: Array, sizes: Sequence[int]) -> Iterator[Array]:
        """Predictions of the tree, and at the other sizes of the best part of it as grown on greedily."""
        search, bins = self.search, self._bins(X)
        others = search.pruned(search.extended(self.nodes, 2 * max(sizes)), sizes)
        for size, other in zip(sizes, others, strict=True):
            nodes = self.nodes if size == self.leaves else other
            yield search.values(nodes)[nodes.descend(bins)]

    def tree(self, data: Dataset) -> Tree:
        """The tree in the user's names and units."""
        nodes, thresholds, subsets = self.nodes, np.zeros(len(self.nodes.child)), {}
        for node in (node for layer in nodes.layers() for node in layer.tolist()):
            edges = self.edges[nodes.feature[node]]
            left = np.flatnonzero(~nodes.goes_right[node, : len(edges) + 1])
            if self.rows.unordered[self.features[nodes.feature[node]]]:
                subsets[node] = left.tolist()
            else:
                thresholds[node] = edges[left[-1]]
        values = self.rows.centre + self.rows.scale * self.search.values(nodes)
        values = values.clip(0, 1) if self.rows.binary else values
        return data.tree(self.features[nodes.feature], thresholds, nodes.child, nodes.child + 1, values, subsets)


def _edges(x: Array, wanted: Array, count: int) -> Array:
    """At most `count` − 1 cuts between the values: those `wanted`, and others spread over the bulk and the tails."""
    values, counts = np.unique(x, return_counts=True)
    above = np.arange(1, len(values))
    if len(values) > count:
        progress = 3 * np.cumsum(counts) / len(x) + (values - values[0]) / np.ptp(values)
        spread = np.searchsorted(progress, np.linspace(progress[0], progress[-1], count - len(wanted)))[1:]
        above = np.union1d(spread, np.searchsorted(values, wanted, "right"))
        above = np.unique(above.clip(1, len(values) - 1))
    middle = (values[above - 1] + values[above]) / 2
    return np.where(middle < values[above], middle, values[above - 1])
