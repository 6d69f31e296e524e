"""The additive model that goes into the model file, and whether it describes the table."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import FOLDS, Coder, Column, Rows, Training
from rdbounds.features import Component
from rdbounds.fitting import assumptions
from rdbounds.fitting.column_laws import component, without_gaps
from rdbounds.fitting.copula import estimate_copula
from rdbounds.fitting.validation import Validation, excess_on_rows
from rdbounds.floors.methods import quick_floor
from rdbounds.learners.cart import Cart
from rdbounds.models import AdditiveModel
from rdbounds.risk import Question

PLUG_IN = "This model is a plug-in estimate from data, so its floors are estimates, not proofs."
MISFIT = "The fitted additive model does not describe its table, so results from its model file may not hold there."

#: Trees are compared on at most this many rows, and scored on about this many.
_MOST_ROWS, _SCORED_ROWS = 10_000, 2000
_MOST_CORRELATED = 100


class Description:
    """The additive fit to all the rows, as a `model` in the user's units, with the `checks` of it.

    Its floors bind trees on the table if it `applies`. `question` prices a leaf on the scale of `rows.y`.
    """

    def __init__(self, found: Validation, final: Training) -> None:
        self.rows = rows = found.rows
        basis, noise, variance = rows.basis, float(found.noise.mean()), rows.scale**2
        names = [column.name for column in rows.data.columns]
        gram = final.gram + rows.gram(np.setdiff1d(np.arange(len(rows.y)), final.index))
        weights = basis.coefficients(gram)
        self.smooth = basis.smooth(gram, weights)

        joint = (
            assumptions.variance_ratio(basis, gram, weights),
            assumptions.dependence(basis, gram, weights, names),
        )
        columns, self.stand_ins = zip(*map(without_gaps, rows.data.columns), strict=True)
        dependent, unordered = (
            not all(c.passed for c in joint),
            np.array([not c.ordered for c in columns]),
        )
        correlation, self.orders = estimate_copula(
            *_typical(rows, columns), unordered, dependent=dependent
        )
        components = [self._component(j, column) for j, column in enumerate(columns)]
        self.model = AdditiveModel(
            components, rows.centre, sigma2=noise * variance, correlation=correlation
        )
        # Rows of unequal weight count as fewer.
        n = found.n if rows.weight is None else math.ceil(found.n / np.mean(rows.weight**2))
        self.question = Question(self.model, n, noise, "ancestor")
        size = min(len(rows.y), _MOST_ROWS)
        drawn = self._draw(size * math.ceil(_SCORED_ROWS / size))
        if correlation is not None:
            expected = (
                self.model.variance / self.model.variances.sum() if self.model.variance else 1.0
            )
            missed = assumptions.dependence(
                basis, gram, weights, names, basis.gram(drawn, np.zeros(len(drawn)))
            )
            joint = assumptions.variance_ratio(basis, gram, weights, expected), missed
        on_model = np.concatenate(
            [self._tree_risks(X) for X in np.split(drawn, len(drawn) // size)]
        )
        alike = assumptions.trees(
            on_model, self._tree_risks(rows.X[:size], rows.weights(slice(size)))
        )
        #: The correlated features, by whose number the model's floors grow dearer.
        self.correlated = sum(map(len, self.model.blocks))
        affordable = self.correlated <= _MOST_CORRELATED
        joined = correlation is not None or all(c.passed for c in joint)
        self.applies = affordable and alike.passed and joined and rows.time is None
        #: The share by which the model's floors may be too high for the table.
        self.overshoot = max(1 - 1 / alike.value, 0.0)

        floor = (
            quick_floor(replace(self.question, sigma2=noise * variance)).value / variance
            if affordable
            else 0.0
        )
        additive = assumptions.additivity(found.additive, found.flexible, floor)
        consistent = assumptions.consistency(found.errors["honest_cart"], found.noise, floor)
        self.checks = (*joint, additive, consistent, alike)
        failures = [check.failure for check in self.checks if not check.passed]
        self.model.warnings = (PLUG_IN, *[MISFIT] * bool(failures), *failures)

    def _component(self, j: int, column: Column) -> Component:
        knots, effects, rows = self.smooth.knots[j], self.smooth.effects[j], self.rows
        if self.stand_ins[j] is not None:
            knots, effects = (
                np.arange(len(self.stand_ins[j])),
                self.smooth.component(j, self.stand_ins[j]),
            )
        if column.labels and j in self.orders:
            order = self.orders[j]
            values, labels = (
                np.argsort(order)[column.values.astype(int)],
                tuple(column.labels[k] for k in order),
            )
            column, effects = (
                replace(column, values=values.astype(float), labels=labels),
                effects[order],
            )
        # Seven digits keep the model file readable, and are far more than any data determine.
        effects = np.array([float(f"{value:.7g}") + 0.0 for value in effects * rows.scale])
        return component(column, knots, effects, rows.weights(rows.source.argsort()))

    def _draw(self, size: int) -> Array:
        """Rows from the model, with levels coded as in the table."""
        X = self.model.sample(size, np.random.default_rng([self.rows.seed, 4]))
        for j, order in self.orders.items():
            X[:, j] = order[X[:, j].astype(int)]
        for j, values in enumerate(self.stand_ins):
            X[:, j] = X[:, j] if values is None else values[X[:, j].astype(int)]
        return X

    def _tree_risks(self, X: Array, weights: Array | None = None) -> Array:
        """The cross-validated excess risk, row by row, of an honest tree grown on the additive fit's values."""
        values, risks = self.smooth.predict(X), []
        coded, weights = (
            Coder(X, values, self.rows)(X),
            np.ones(len(X)) if weights is None else weights,
        )
        for k in range(min(FOLDS, math.ceil(FOLDS * _SCORED_ROWS / len(X)))):
            test = np.arange(len(X)) % FOLDS == k
            tree = Cart(
                coded[~test], values[~test], self.rows.seed, min_leaf=2, weights=weights[~test]
            )
            excess = excess_on_rows(tree, self.question, coded[test], values[test])
            risks.append(excess * weights[test] / weights[test].mean())
        return np.concatenate(risks)


def _typical(rows: Rows, columns: Sequence[Column]) -> tuple[Array, Array | None]:
    """The rows as the laws hold them, with the median for the few gaps that those leave out; and their weights."""
    X = np.array([column.values[rows.source] for column in columns]).T
    for x in X.T:
        x[np.isnan(x)] = np.nanmedian(x) if np.isnan(x).any() else 0
    return X, rows.weight
