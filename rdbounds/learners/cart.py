"""scikit-learn's CART with other leaf values: honest, pruned, or shrunk towards the ancestors."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import Array, require
from rdbounds.trees import Skeleton

MIN_LEAF = 5
_FOLDS = 3
_ENOUGH_ROWS = 10_000


class Cart(Skeleton):
    """A tree grown greedily on (X, y). Its methods give one value per node; `predict` looks them up.

    Pruning and shrinkage are tuned on `folds`, which are pairs of training and test rows. By default the rows must be
    in random order, and are dealt into three.
    """

    def __init__(
        self,
        X: Array,
        y: Array,
        seed: int,
        min_leaf: int = MIN_LEAF,
        *,
        weights: Array | None = None,
        folds: Sequence[tuple[Array, Array]] | None = None,
    ) -> None:
        self.X, self.y, self.seed, self.min_leaf, self.folds = X, y, seed, min_leaf, folds
        self.weights = np.ones(len(y)) if weights is None else weights
        grower = require("sklearn.tree", "lab").DecisionTreeRegressor(
            min_samples_leaf=min_leaf, random_state=seed
        )
        self.fitted: Any = grower.fit(X, y, weights)
        tree = self.fitted.tree_
        self.left, self.right = tree.children_left, tree.children_right
        self.count, self.mean = tree.weighted_n_node_samples, tree.value[:, 0, 0]
        self.error = tree.impurity * self.count

    def predict(self, values: Array, X: Array) -> Array:
        return values[self.fitted.apply(X)]

    def honest(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        """The mean of fresh rows in each node; a node with none takes its nearest non-empty ancestor's."""
        leaf = self.fitted.apply(X)
        kinds = (None, y) if weights is None else (weights, weights * y)
        count, total = self.summed(
            np.array([np.bincount(leaf, kind, len(self.left)) for kind in kinds])
        )
        return self._inherit(total / np.where(count > 0, count, 1), count == 0)

    def pruned(self, values: Array, price: float) -> Array:
        """The values in the subtree with the least squared error on the growing rows plus `price` per leaf."""
        return self.cheapest(values, self.error + price, np.zeros(len(self.left)))[0]

    def cheapest(self, values: Array, as_leaf: Array, as_split: Array) -> tuple[Array, float]:
        """The values in the subtree of least cost, and that cost, given what each node costs in either role."""
        profit = self.profits(as_leaf - as_split - as_leaf[self.left] - as_leaf[self.right])
        return self._inherit(values, ~self.reached(profit > 0)), float(as_leaf[0] - profit[0])

    @cached_property
    def gains(self) -> Array:
        """The fall in squared error at each split; 0 at a leaf."""
        return np.where(
            self.left < 0, 0, self.error - self.error[self.left] - self.error[self.right]
        )

    def at_sizes(self, sizes: Sequence[int]) -> Iterator[Array]:
        """The means in the tree that `max_leaf_nodes` would grow, for each of these sizes."""
        for size in sizes:
            keep = np.zeros(len(self.left), dtype=bool)
            keep[
                list(
                    islice(
                        (i for i in self.best_first(self.gains, keep) if self.left[i] >= 0),
                        size - 1,
                    )
                )
            ] = True
            yield self._inherit(self.mean, ~self.reached(keep))

    def shrunk(self, strength: float) -> Array:
        """Hierarchical shrinkage: each step from a parent of N rows is divided by 1 + strength/N."""
        values = self.mean.copy()
        for nodes in self.layers:
            for child in (self.left[nodes], self.right[nodes]):
                step = self.mean[child] - self.mean[nodes]
                values[child] = values[nodes] + step / (1 + strength / self.count[nodes])
        return values

    @cached_property
    def best_price(self) -> float:
        prices = np.append(0, self.y.var() * np.geomspace(1e-3, len(self.y), 40))
        return self._tune(lambda tree, price: tree.pruned(tree.mean, price), prices)

    @cached_property
    def best_strength(self) -> float:
        return self._tune(Cart.shrunk, np.append(0, np.geomspace(1, 10 * len(self.y), 25)))

    def _inherit(self, values: Array, where: Array) -> Array:
        values = values.copy()
        for nodes in self.layers:
            for child in (self.left[nodes], self.right[nodes]):
                values[child] = np.where(where[child], values[nodes], values[child])
        return values

    def _tune(self, values: Callable[["Cart", float], Array], settings: Array) -> float:
        """The setting that cross-validates best on the growing rows."""
        errors, part = np.zeros(len(settings)), np.arange(len(self.y)) % _FOLDS
        for train, test in self.folds or [(part != k, part == k) for k in range(_FOLDS)]:
            tree = Cart(
                self.X[train], self.y[train], self.seed, self.min_leaf, weights=self.weights[train]
            )
            leaf, truth, weights = tree.fitted.apply(self.X[test]), self.y[test], self.weights[test]
            errors += [weights @ (values(tree, setting)[leaf] - truth) ** 2 for setting in settings]
            if len(truth) >= _ENOUGH_ROWS:
                break
        return float(settings[np.argmin(errors)])
