"""The models that compete to be the best, each fitted to the same training rows.

The additive model is a ridge regression on `rows.basis`, which holds a line and some bends for each
column. It sees the rows only through their *Gram matrix*, the cross-products of those functions and
the target. The models that are made of trees see each value's rank, which `coder` gives.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from rdbounds._core import Array, caught_warnings, require
from rdbounds.distilling.coder import Coder
from rdbounds.distilling.rows import Rows
from rdbounds.learners.cart import Cart

Predictor = Callable[[Array], Array]

#: The models that have no interactions.
ADDITIVE = ("linear", "additive")

#: The most cells of the table that one tree of the forest is grown on.
_FOREST_CELLS = 100_000
_FOREST_TREES = 48
#: With fewer rows than this for each column, the linear model selects among the columns.
_ROWS_PER_COLUMN = 4
#: The slower fits see at most this many rows, and boosting takes longer steps beyond it.
_MANY_ROWS = 100_000


def teachers(rows: Rows) -> tuple[str, ...]:
    """The names of the models for these rows. The simplest come first, and win a tie."""
    simple = (*ADDITIVE, "logistic") if rows.data.binary else ADDITIVE
    return (*simple, "boosted", "boosting", "forest", "cart")


class Halves(NamedTuple):
    """A training on half the rows or subjects, and the positions of the other rows."""

    first: "Training"
    rest: Array


class Training:
    """The rows in `index`, and the models fitted to them.

    Each name in `teachers`, and `honest_cart`, is a property that fits that model on first use.
    If models will be fitted to the first of the `halves` too, `halved` shares the work.
    """

    def __init__(self, rows: Rows, index: Array, *, halved: bool = False) -> None:
        self.rows = rows
        self.index = index
        self.y = rows.y[index]
        self.weights = rows.weights(index)
        self.halved = halved

    @property
    def X(self) -> Array:
        return self.rows.X[self.index]

    def predict(self, name: str, X: Array) -> Array:
        """The predictions of the model with this name. Chances are kept between 0 and 1."""
        values = getattr(self, name)(X)
        if self.rows.data.binary:
            return values.clip(self.rows.y.min(), self.rows.y.max())
        return values

    @cached_property
    def halves(self) -> Halves:
        """These rows in two halves, which keep each subject together and ignore any time."""
        rest, half = self.rows.inner(self.index, 2, in_time=False)[0].among(self.index)
        return Halves(Training(self.rows, half), rest)

    @cached_property
    def coder(self) -> Coder:
        return Coder(self.X, self.y, self.rows)

    @cached_property
    def coded(self) -> Array:
        """The rows with each value replaced by its rank, as the trees are given them."""
        return self.coder(self.X)

    @cached_property
    def gram(self) -> Array:
        """The additive model's Gram matrix on these rows. It may reuse that of the first half."""
        if self.halved:
            return self.halves.first.gram + self.rows.gram(self.halves.rest)
        return self.rows.gram(self.index)

    @cached_property
    def grown(self) -> Cart:
        """CART, grown in full."""
        folds = self.rows.inner(self.index[:_MANY_ROWS], 3)
        return Cart(self.coded, self.y, self.rows.seed, weights=self.weights, folds=folds)

    @cached_property
    def linear(self) -> Predictor:
        """Ridge regression. With many columns it is an elastic net, which can leave most out."""
        basis = self.rows.basis
        if _ROWS_PER_COLUMN * len(basis.terms) <= len(self.y):
            return basis.smooth(self.gram, basis.coefficients(self.gram, straight=True)).predict
        folds = self.rows.inner(self.index, 3)
        net = self._fit_linear(
            "ElasticNetCV", self.y, l1_ratio=[0.1, 1], eps=0.01, cv=folds, tol=1e-3
        )
        return basis.smooth(self.gram, self._in_whole_basis(net.coef_)).predict

    @cached_property
    def logistic(self) -> Predictor:
        """Logistic regression with a ridge penalty, on columns of variance 1."""
        rows = self.rows
        if len(np.unique(self.y[:_MANY_ROWS])) == 1:
            return self.linear
        fitted = self._fit_linear("LogisticRegression", self.y > rows.y.min(), max_iter=300)
        coefficients = self._in_whole_basis(fitted.coef_[0])
        log_odds = rows.basis.smooth(self.gram, coefficients)
        # `smooth` centres its effects and sets an intercept for y, and both must be undone.
        mean_effect = coefficients @ self.gram[-1, :-2] / self.gram[-1, -1]
        shift = fitted.intercept_[0] + mean_effect - log_odds.intercept
        return lambda X: (expit(log_odds.predict(X) + shift) - rows.centre) / rows.scale

    @cached_property
    def additive(self) -> Predictor:
        """A smooth effect for each column."""
        return self.rows.basis.smooth(self.gram).predict

    @cached_property
    def boosted(self) -> Predictor:
        """The additive model, and boosting on what it leaves."""
        correction = self._boost(self.y - self.additive(self.X))
        return lambda X: self.additive(X) + correction(X)

    @cached_property
    def boosting(self) -> Predictor:
        return self._boost(self.y)

    @cached_property
    def forest(self) -> Predictor:
        """Extremely randomised trees."""
        forest = require("sklearn.ensemble", "lab").ExtraTreesRegressor(
            _FOREST_TREES, max_features=0.7, min_samples_leaf=2, random_state=self.rows.seed
        )
        most_rows = _FOREST_CELLS // max(self.coded.shape[1], 10)
        if len(self.y) > most_rows:
            forest.set_params(bootstrap=True, max_samples=most_rows)
        has_gaps = np.isnan(self.coded).any(axis=0)

        def with_marks(coded: Array) -> Array:
            """These trees send gaps to a side at random, so they need columns that mark them."""
            return np.hstack([coded, np.isnan(coded[:, has_gaps])])

        forest.fit(with_marks(self.coded), self.y, self.weights)
        return lambda X: forest.predict(with_marks(self.coder(X)))

    @cached_property
    def cart(self) -> Predictor:
        """CART, pruned by cross-validation."""
        values = self.grown.pruned(self.grown.mean, self.grown.best_price)
        return lambda X: self.grown.predict(values, self.coder(X))

    @cached_property
    def honest_cart(self) -> Predictor:
        """Half the rows choose the splits and the pruning, and the rest give the leaves' means."""
        half, rest = self.halves
        rows = self.rows
        tree = half.grown
        means = tree.honest(half.coder(rows.X[rest]), rows.y[rest], rows.weights(rest))
        values = tree.pruned(means, tree.best_price)
        return lambda X: tree.predict(values, half.coder(X))

    def _boost(self, y: Array) -> Predictor:
        """Gradient boosting for y, stopped by an inner fold."""
        pace = 2 if len(y) > _MANY_ROWS else 1
        model = require("sklearn.ensemble", "lab").HistGradientBoostingRegressor(
            learning_rate=0.1 * pace,
            max_iter=400 // pace,
            max_leaf_nodes=int(np.clip(len(y) // 100, 4, 31 * pace)),
            min_samples_leaf=int(np.clip(len(y) // 40, 3, 20)),
            early_stopping=True,
            n_iter_no_change=16 // pace,
            random_state=self.rows.seed,
        )
        # The tolerance for stopping is absolute, so the target is scaled.
        scale = float(y.std()) or 1.0
        y = y / scale
        train, test = self.rows.inner(self.index, 7)[0]
        X = without_empty_columns(self.coded, train)
        model.fit(
            X[train],
            y[train],
            self.rows.weights(self.index[train]),
            X_val=X[test],
            y_val=y[test],
            sample_weight_val=self.rows.weights(self.index[test]),
        )
        if self.rows.time is not None:
            # The inner fold held out the latest rows, which matter most.
            model.set_params(max_iter=model.n_iter_, early_stopping=False)
            model.fit(X, y, self.weights)
        return lambda X: scale * model.predict(self.coder(X))

    def _fit_linear(self, kind: str, y: Array, **settings: Any) -> Any:
        """Fit one of scikit-learn's linear models to the basis functions that have no bends."""
        index = self.index[:_MANY_ROWS]
        design = self.rows.basis.design(self.rows.X[index], straight=True)
        model = getattr(require("sklearn.linear_model", "lab"), kind)(**settings)
        unconverged = require("sklearn.exceptions", "lab").ConvergenceWarning
        with caught_warnings(action="ignore", category=unconverged):
            return model.fit(design, y[:_MANY_ROWS], self.rows.weights(index))

    def _in_whole_basis(self, straight: Array) -> Array:
        """Coefficients for the whole basis, from those of its functions that have no bends."""
        coefficients = np.zeros(len(self.rows.basis.groups))
        coefficients[self.rows.basis.straight] = straight
        return coefficients


def without_empty_columns(coded: Array, train: Array) -> Array:
    """The columns, with zeros in place of any that boosting could find to be all gaps.

    scikit-learn cannot bin such a column, and on a large table it bins only a sample of 200,000
    rows. So a column stays only if that sample is all but sure to meet one of its values.
    """
    filled = np.count_nonzero(~np.isnan(coded)[train], axis=0)
    sampled_share = min(200_000 / len(coded), 1)
    least = 1 if sampled_share == 1 else 25 / sampled_share
    return np.where(filled >= least, coded, 0)
