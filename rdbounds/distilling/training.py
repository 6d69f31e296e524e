"""The models that compete to be the reference, each fitted to the same training rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from rdbounds._core import Array, caught_warnings, require
from rdbounds.distilling.rows import Rows
from rdbounds.learners.cart import Cart

Predictor = Callable[[Array], Array]

ADDITIVE = ("linear", "additive")

_KNOTS = 2000
#: In a table this large, ranks are rounded to the knots: ties sort faster, and no tree cuts many columns that finely.
_MANY_CELLS, _FEW_COLUMNS = 3_000_000, 3
#: The most cells of the table that one tree of the forest is grown on.
_FOREST_CELLS = 100_000
_ROWS_PER_COLUMN = 4
_MANY_ROWS = 100_000


def teachers(rows: Rows) -> tuple[str, ...]:
    """The models for these rows. The simplest come first, and win a tie."""
    return (*ADDITIVE, *["logistic"] * rows.data.binary, "boosted", "boosting", "forest", "cart")


class Coder:
    """Columns for scikit-learn's trees, whose single precision ranks survive where values may not. Gaps stay NaN.

    Unordered levels are ranked by their mean response, so that a threshold can group them.
    """

    def __init__(self, X: Array, y: Array, rows: Rows) -> None:
        self.knots, self.ranks, self.whole = (
            [],
            [],
            X.size > _MANY_CELLS and X.shape[1] > _FEW_COLUMNS,
        )
        for column, term in zip(X.T, rows.basis.terms, strict=True):
            if term.ordered:
                knots = np.unique(np.append(column[:: len(y) // _KNOTS + 1], term.knots))
                knots = knots[~np.isnan(knots)]
                ranks = np.arange(len(knots))
            else:
                knots, codes = term.knots, np.searchsorted(term.knots, column)
                means = np.bincount(codes, y, len(knots)) / (
                    np.bincount(codes, minlength=len(knots)) + 1
                )
                ranks = np.argsort(np.argsort(means, kind="stable"))
            self.knots.append(knots)
            self.ranks.append(ranks)

    def __call__(self, X: Array) -> Array:
        coded = np.empty(X.shape, dtype=np.float32)
        for j, column in enumerate(X.T):
            coded[:, j] = np.interp(column, self.knots[j], self.ranks[j])
        coded[np.isnan(X)] = np.nan
        return coded.round(out=coded) if self.whole else coded


class Training:
    """Some of the rows. Each of `teachers`, and `honest_cart`, is a property that fits that model to them, once.

    If models will be fitted to the first of the `halves` too, `halved` shares the work.
    """

    def __init__(self, rows: Rows, index: Array, *, halved: bool = False) -> None:
        self.rows, self.index, self.y, self.halved = rows, index, rows.y[index], halved
        self.weights, self.coder = rows.weights(index), Coder(self.X, self.y, rows)

    @property
    def X(self) -> Array:
        return self.rows.X[self.index]

    def predict(self, name: str, X: Array) -> Array:
        values, rows = getattr(self, name)(X), self.rows
        return values.clip(rows.y.min(), rows.y.max()) if rows.data.binary else values

    @cached_property
    def halves(self) -> tuple["Training", Array]:
        """Half the rows or subjects, and the rest."""
        rest, half = self.rows.inner(self.index, 2, in_time=False)[0]
        return Training(self.rows, self.index[half]), self.index[rest]

    @cached_property
    def coded(self) -> Array:
        return self.coder(self.X)

    @cached_property
    def gram(self) -> Array:
        return (
            self.halves[0].gram + self.rows.gram(self.halves[1])
            if self.halved
            else self.rows.gram(self.index)
        )

    @cached_property
    def grown(self) -> Cart:
        folds = self.rows.inner(self.index[:_MANY_ROWS], 3)
        return Cart(self.coded, self.y, self.rows.seed, weights=self.weights, folds=folds)

    @cached_property
    def linear(self) -> Predictor:
        """Ridge regression or, with many columns for these rows, an elastic net, which can leave most of them out."""
        basis = self.rows.basis
        if _ROWS_PER_COLUMN * len(basis.terms) <= len(self.y):
            return basis.smooth(self.gram, basis.coefficients(self.gram, straight=True)).predict
        folds, weights = self.rows.inner(self.index, 3), np.zeros(len(basis.groups))
        net = self._straight(
            "ElasticNetCV", self.y, l1_ratio=[0.1, 1], eps=0.01, cv=folds, tol=1e-3
        )
        weights[basis.straight] = net.coef_
        return basis.smooth(self.gram, weights).predict

    @cached_property
    def logistic(self) -> Predictor:
        """Logistic regression with a ridge penalty, on columns of variance 1."""
        rows = self.rows
        if len(np.unique(self.y[:_MANY_ROWS])) == 1:
            return self.linear
        fitted = self._straight("LogisticRegression", self.y > rows.y.min(), max_iter=300)
        weights = np.zeros(len(rows.basis.groups))
        weights[rows.basis.straight] = fitted.coef_[0]
        odds = rows.basis.smooth(self.gram, weights)
        shift = (
            fitted.intercept_[0] + weights @ self.gram[-1, :-2] / self.gram[-1, -1] - odds.intercept
        )
        return lambda X: (expit(odds.predict(X) + shift) - rows.centre) / rows.scale

    def _straight(self, kind: str, y: Array, **settings: Any) -> Any:
        """One of scikit-learn's linear models, on the functions of the basis that have no bends."""
        basis, index = self.rows.basis, self.index[:_MANY_ROWS]
        design = basis.design(self.rows.X[index], straight=True)
        maker = getattr(require("sklearn.linear_model", "lab"), kind)
        with caught_warnings(
            action="ignore", category=require("sklearn.exceptions", "lab").ConvergenceWarning
        ):
            return maker(**settings).fit(design, y[:_MANY_ROWS], self.rows.weights(index))

    @cached_property
    def additive(self) -> Predictor:
        return self.rows.basis.smooth(self.gram).predict

    @cached_property
    def boosted(self) -> Predictor:
        correction = self._boost(self.y - self.additive(self.X))
        return lambda X: self.additive(X) + correction(X)

    @cached_property
    def boosting(self) -> Predictor:
        return self._boost(self.y)

    @cached_property
    def forest(self) -> Predictor:
        most = _FOREST_CELLS // max(self.coded.shape[1], 10)
        sampling = {"bootstrap": True, "max_samples": most} if len(self.y) > most else {}
        maker = require("sklearn.ensemble", "lab").ExtraTreesRegressor
        forest = maker(
            48, max_features=0.7, min_samples_leaf=2, random_state=self.rows.seed, **sampling
        )
        # These trees send gaps to a side at random, so they need a column that marks them too.
        gappy = np.isnan(self.coded).any(axis=0)
        forest.fit(np.hstack([self.coded, np.isnan(self.coded[:, gappy])]), self.y, self.weights)
        return lambda X: forest.predict(np.hstack([self.coder(X), np.isnan(X[:, gappy])]))

    @cached_property
    def cart(self) -> Predictor:
        values = self.grown.pruned(self.grown.mean, self.grown.best_price)
        return lambda X: self.grown.predict(values, self.coder(X))

    @cached_property
    def honest_cart(self) -> Predictor:
        """Half the rows choose the splits and the pruning, and the other half give the leaf means."""
        (half, rest), rows = self.halves, self.rows
        tree = half.grown
        values = tree.pruned(
            tree.honest(half.coder(rows.X[rest]), rows.y[rest], rows.weights(rest)), tree.best_price
        )
        return lambda X: tree.predict(values, half.coder(X))

    def _boost(self, y: Array) -> Predictor:
        """Stopped by an inner fold. Its tolerance is absolute, so the target is scaled."""
        pace, scale, weights = 2 if len(y) > _MANY_ROWS else 1, float(y.std()) or 1.0, self.weights
        model = require("sklearn.ensemble", "lab").HistGradientBoostingRegressor(
            learning_rate=0.1 * pace,
            max_iter=400 // pace,
            max_leaf_nodes=int(np.clip(len(y) // 100, 4, 31 * pace)),
            min_samples_leaf=int(np.clip(len(y) // 40, 3, 20)),
            early_stopping=True,
            n_iter_no_change=16 // pace,
            random_state=self.rows.seed,
        )
        train, test = self.rows.inner(self.index, 7)[0]
        # scikit-learn cannot bin a column that is all gaps.
        used = ~np.isnan(self.coded).all(axis=0, where=np.isin(np.arange(len(y)), train)[:, None])
        X, y = np.where(used, self.coded, 0), y / scale
        fitting, testing = (None, None) if weights is None else (weights[train], weights[test])
        model.fit(
            X[train], y[train], fitting, X_val=X[test], y_val=y[test], sample_weight_val=testing
        )
        if self.rows.time is not None:
            # The inner fold held out the latest rows, which matter most.
            model.set_params(max_iter=model.n_iter_, early_stopping=False).fit(X, y, weights)
        return lambda X: scale * model.predict(self.coder(X))
