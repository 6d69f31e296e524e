"""scikit-learn's CART with other leaf values: honest, pruned, or shrunk towards the ancestors.

A pruned tree keeps all its nodes: those below a new leaf simply take that leaf's value. `Skeleton`
supplies the walks over the tree, such as `profits`, `reached` and `layers`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import Array, require
from rdbounds.trees import Skeleton

MIN_LEAF = 5
_FOLDS = 3
#: Tuning stops after a fold that tests this many rows.
_ENOUGH_ROWS = 10_000


class Cart(Skeleton):
    """A tree grown greedily on (X, y). Its methods give a value per node, which `predict` looks up.

    No leaf has more than `max_depth` splits above it. Pruning and shrinkage are tuned on `folds`,
    which are pairs of training and test rows. By default the rows must be in random order, and are
    dealt into three.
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
        max_depth: int | None = None,
    ) -> None:
        self.X = X
        self.y = y
        self.seed = seed
        self.min_leaf = min_leaf
        self.weights = np.ones(len(y)) if weights is None else weights
        self.folds = folds
        self.max_depth = max_depth

        grower = require("sklearn.tree", "lab").DecisionTreeRegressor(
            min_samples_leaf=min_leaf,
            max_depth=max_depth,
            random_state=seed,
        )
        self.fitted: Any = grower.fit(X, y, weights)
        nodes = self.fitted.tree_
        self.left = nodes.children_left
        self.right = nodes.children_right
        #: Each node's weight of growing rows, their mean, and their sum of squared errors.
        self.count = nodes.weighted_n_node_samples
        self.mean = nodes.value[:, 0, 0]
        self.error = nodes.impurity * self.count

    def predict(self, values: Array, X: Array) -> Array:
        """The value of the leaf that each row reaches."""
        return values[self.fitted.apply(X)]

    def honest(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        """The mean of fresh rows in each node, or in its nearest ancestor that has any."""
        leaf = self.fitted.apply(X)
        weighted_y = y if weights is None else weights * y
        at_leaves = [np.bincount(leaf, amount, len(self.left)) for amount in (weights, weighted_y)]
        count, total = self.summed(np.array(at_leaves))
        return self._inherit(total / np.where(count > 0, count, 1), count == 0)

    def pruned(self, values: Array, price: float) -> Array:
        """The nodes' values after cost-complexity pruning, at this price for each leaf.

        The subtree that is kept has the least training error plus `price` times its leaves. A node
        that is pruned away takes the value of the new leaf above it.
        """
        return self.cheapest(values, self.error + price, np.zeros(len(self.left)))[0]

    def cheapest(self, values: Array, as_leaf: Array, as_split: Array) -> tuple[Array, float]:
        """The values in the subtree of least cost, and that cost.

        Each node of the subtree costs `as_leaf` or `as_split`. The nodes below it take the value of
        the leaf that they fall in.
        """
        saved_by_split = as_leaf - as_split - as_leaf[self.left] - as_leaf[self.right]
        profit = self.profits(saved_by_split)
        is_cut_off = ~self.reached(profit > 0)
        return self._inherit(values, is_cut_off), float(as_leaf[0] - profit[0])

    @cached_property
    def gains(self) -> Array:
        """The fall in squared error at each split, and 0 at each leaf."""
        fall = self.error - self.error[self.left] - self.error[self.right]
        return np.where(self.left < 0, 0, fall)

    def at_sizes(self, sizes: Sequence[int]) -> Iterator[Array]:
        """For each size, the nodes' means once the tree is cut back to that many leaves.

        The splits that are kept are those that scikit-learn's `max_leaf_nodes` would grow.
        """
        for size in sizes:
            keep = np.zeros(len(self.left), dtype=bool)
            splits = (node for node in self.best_first(self.gains, keep) if self.left[node] >= 0)
            keep[list(islice(splits, size - 1))] = True
            yield self._inherit(self.mean, ~self.reached(keep))

    def shrunk(self, strength: float) -> Array:
        """Hierarchical shrinkage: a step from a parent of N rows is divided by 1 + strength/N."""
        values = self.mean.copy()
        for nodes in self.layers:
            for child in (self.left[nodes], self.right[nodes]):
                step = self.mean[child] - self.mean[nodes]
                values[child] = values[nodes] + step / (1 + strength / self.count[nodes])
        return values

    @cached_property
    def best_price(self) -> float:
        """The price for `pruned` that cross-validates best."""
        prices = np.append(0, self.y.var() * np.geomspace(1e-3, len(self.y), 40))
        return self._tune(lambda tree, price: tree.pruned(tree.mean, price), prices)

    @cached_property
    def best_strength(self) -> float:
        """The strength for `shrunk` that cross-validates best."""
        return self._tune(Cart.shrunk, np.append(0, np.geomspace(1, 10 * len(self.y), 25)))

    def _inherit(self, values: Array, where: Array) -> Array:
        """The values, with each node in `where` given that of its nearest ancestor outside it."""
        values = values.copy()
        for nodes in self.layers:
            for child in (self.left[nodes], self.right[nodes]):
                values[child] = np.where(where[child], values[nodes], values[child])
        return values

    def _tune(self, values: Callable[["Cart", float], Array], settings: Array) -> float:
        """The setting at which the `values` of a tree cross-validate best on the growing rows."""
        part = np.arange(len(self.y)) % _FOLDS
        folds = self.folds or [(part != k, part == k) for k in range(_FOLDS)]
        errors = np.zeros(len(settings))
        for train, test in folds:
            tree = self._regrown(train)
            leaf = tree.fitted.apply(self.X[test])
            truth = self.y[test]
            weights = self.weights[test]
            errors += [weights @ (values(tree, setting)[leaf] - truth) ** 2 for setting in settings]
            if len(truth) >= _ENOUGH_ROWS:
                break
        return float(settings[np.argmin(errors)])

    def _regrown(self, rows: Array) -> "Cart":
        """A tree with the same limits, grown on some of the rows."""
        return Cart(
            self.X[rows],
            self.y[rows],
            self.seed,
            self.min_leaf,
            weights=self.weights[rows],
            max_depth=self.max_depth,
        )
