"""The models that compete to be the reference, each fitted to the same training rows."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rdbounds._core.checks import Array
from rdbounds._core.errors import require
from rdbounds.distilling.rows import Rows
from rdbounds.learners.cart import Cart
from rdbounds.learners.smoother import Smooth

Predictor = Callable[[Array], Array]

#: The simplest come first, and win a tie. The two trees win only on a table that is close to being a tree.
ADDITIVE = ("linear", "additive")
MODELS = (*ADDITIVE, "boosted", "boosting", "forest", "cart", "honest_cart")

_KNOTS = 2000
#: In a table this large, ranks are rounded to the knots: ties sort faster, and no tree cuts many columns that finely.
_MANY_CELLS, _FEW_COLUMNS = 3_000_000, 3
#: The most cells of the table that one tree of the forest is grown on.
_FOREST_CELLS = 100_000
_ROWS_PER_COLUMN = 4
_MANY_ROWS = 100_000


class Coder:
    """Columns for scikit-learn's trees, whose single precision ranks survive where values may not.

    Unordered levels are ranked by their mean response, so that a threshold can group them.
    """

    def __init__(self, X: Array, y: Array, rows: Rows) -> None:
        self.knots, self.ranks, self.whole = [], [], X.size > _MANY_CELLS and X.shape[1] > _FEW_COLUMNS
        for column, term in zip(X.T, rows.basis.terms, strict=True):
            if term.ordered:
                knots = np.unique(np.append(column[:: len(y) // _KNOTS + 1], term.knots[[0, -1]]))
                ranks = np.arange(len(knots))
            else:
                knots, codes = term.knots, np.searchsorted(term.knots, column)
                means = np.bincount(codes, y, len(knots)) / (np.bincount(codes, minlength=len(knots)) + 1)
                ranks = np.argsort(np.argsort(means, kind="stable"))
            self.knots.append(knots)
            self.ranks.append(ranks)

    def __call__(self, X: Array) -> Array:
        coded = np.empty(X.shape, dtype=np.float32)
        for j, column in enumerate(X.T):
            coded[:, j] = np.interp(column, self.knots[j], self.ranks[j])
        return coded.round(out=coded) if self.whole else coded


class Training:
    """Some of the rows. Each name in `MODELS` is a property that fits that model to them, once.

    If models will be fitted to the first `half` too, `halved` shares the work.
    """

    def __init__(self, rows: Rows, index: Array, *, halved: bool = False) -> None:
        self.rows, self.index, self.y, self.halved = rows, index, rows.y[index], halved
        self.coder = Coder(self.X, self.y, rows)

    @property
    def X(self) -> Array:
        return self.rows.X[self.index]

    def predict(self, name: str, X: Array) -> Array:
        values, rows = getattr(self, name)(X), self.rows
        return values.clip(*(np.array([0, 1]) - rows.centre) / rows.scale) if rows.binary else values

    @cached_property
    def half(self) -> "Training":
        return Training(self.rows, self.index[::2])

    @cached_property
    def coded(self) -> Array:
        return self.coder(self.X)

    @cached_property
    def gram(self) -> Array:
        rest = self.index[1::2] if self.halved else self.index
        gram = self.rows.basis.gram(self.rows.X[rest], self.rows.y[rest])
        return gram + self.half.gram if self.halved else gram

    @cached_property
    def smooth(self) -> Smooth:
        return self.rows.basis.smooth(self.gram)

    @cached_property
    def grown(self) -> Cart:
        return Cart(self.coded, self.y, self.rows.seed, tuning_rows=_MANY_ROWS)

    @cached_property
    def linear(self) -> Predictor:
        """Ridge regression or, with many columns for these rows, an elastic net, which can leave most of them out."""
        basis = self.rows.basis
        if _ROWS_PER_COLUMN * len(basis.terms) <= len(self.y):
            return basis.smooth(self.gram, basis.coefficients(self.gram, straight=True)).predict
        blocks = [term.design(column) for term, column in zip(basis.terms, self.X.T, strict=True)]
        straight, weights = basis.groups % 2 == 0, np.zeros(len(basis.groups))
        net = require("sklearn.linear_model", "lab").ElasticNetCV(l1_ratio=[0.1, 1], eps=0.01, cv=3, tol=1e-3)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", require("sklearn.exceptions", "lab").ConvergenceWarning)
            weights[straight] = net.fit(np.hstack(blocks)[:, straight], self.y).coef_
        return basis.smooth(self.gram, weights).predict

    @property
    def additive(self) -> Predictor:
        return self.smooth.predict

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
        return self._ensemble("ExtraTrees", self.y, n_estimators=48, max_features=0.7, min_samples_leaf=2, **sampling)

    @cached_property
    def cart(self) -> Predictor:
        values = self.grown.pruned(self.grown.mean, self.grown.best_price)
        return lambda X: self.grown.predict(values, self.coder(X))

    @cached_property
    def honest_cart(self) -> Predictor:
        """Half the rows choose the splits and the pruning, and the other half give the leaf means."""
        tree, coder, means = self.half.grown, self.half.coder, self.index[1::2]
        values = tree.pruned(tree.honest(coder(self.rows.X[means]), self.rows.y[means]), tree.best_price)
        return lambda X: tree.predict(values, coder(X))

    def _boost(self, y: Array) -> Predictor:
        pace = 2 if len(y) > _MANY_ROWS else 1
        return self._ensemble(
            "HistGradientBoosting",
            y,
            learning_rate=0.1 * pace,
            max_iter=400 // pace,
            max_leaf_nodes=int(np.clip(len(y) // 100, 4, 31 * pace)),
            min_samples_leaf=int(np.clip(len(y) // 40, 3, 20)),
            early_stopping=True,
            validation_fraction=0.15,
            n_iter_no_change=16 // pace,
        )

    def _ensemble(self, kind: str, y: Array, **settings: Any) -> Predictor:
        maker = getattr(require("sklearn.ensemble", "lab"), f"{kind}Regressor")
        fitted = maker(random_state=self.rows.seed, **settings).fit(self.coded, y)
        return lambda X: fitted.predict(self.coder(X))
