"""The additive model that goes into the model file, and whether it describes the table."""

import math
from dataclasses import replace

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.distilling.columns import Column, Dataset
from rdbounds.distilling.rows import FOLDS, Rows
from rdbounds.distilling.training import Coder
from rdbounds.features.component import Component
from rdbounds.fitting import assumptions
from rdbounds.fitting.copula import estimate_copula
from rdbounds.fitting.row_ceiling import excess_on_rows
from rdbounds.fitting.validation import Validation
from rdbounds.floors.methods import quick_floor
from rdbounds.learners.cart import Cart
from rdbounds.models.additive import AdditiveModel
from rdbounds.risk.question import Question

PLUG_IN = "This model is a plug-in estimate from data, so its floors are estimates, not proofs."
MISFIT = "The fitted additive model does not describe its table, so results from its model file may not hold there."

#: Trees are compared on at most this many rows, and scored on about this many.
_MOST_ROWS, _SCORED_ROWS = 10_000, 2000
_MOST_CORRELATED = 100


class Description:
    """The additive fit to all the rows, as a `model` in the user's units, with the `checks` of it.

    Its floors bind trees on the table if it `applies`. `question` prices a leaf on the scale of `rows.y`.
    """

    def __init__(self, data: Dataset, rows: Rows, found: Validation) -> None:
        basis, noise, variance = rows.basis, float(found.noise.mean()), rows.scale**2
        self.rows, names = rows, [column.name for column in data.columns]
        rest = found.folds[0].test
        gram = found.trainings[0].gram + basis.gram(rows.X[rest], rows.y[rest])
        weights = basis.coefficients(gram)
        self.smooth = basis.smooth(gram, weights)

        joint = assumptions.variance_ratio(basis, gram, weights), assumptions.dependence(basis, gram, weights, names)
        correlation, self.orders = estimate_copula(rows.X, rows.unordered, dependent=not all(c.passed for c in joint))
        components = [self._component(j, column) for j, column in enumerate(data.columns)]
        self.model = AdditiveModel(components, rows.centre, sigma2=noise * variance, correlation=correlation)
        self.question = Question(self.model, rows.n, noise, "ancestor")
        size = min(len(rows.y), _MOST_ROWS)
        drawn = self._draw(size * math.ceil(_SCORED_ROWS / size))
        if correlation is not None:
            expected = self.model.variance / self.model.variances.sum() if self.model.variance else 1.0
            joint = (
                assumptions.variance_ratio(basis, gram, weights, expected),
                assumptions.dependence(basis, gram, weights, names, basis.gram(drawn, np.zeros(len(drawn)))),
            )
        on_model = np.concatenate([self._tree_risks(X) for X in np.split(drawn, len(drawn) // size)])
        alike = assumptions.trees(on_model, self._tree_risks(rows.X[:size]))
        #: The correlated features, by whose number the model's floors grow dearer.
        self.correlated = sum(map(len, self.model.blocks))
        affordable = self.correlated <= _MOST_CORRELATED
        self.applies = affordable and alike.passed and (correlation is not None or all(c.passed for c in joint))
        #: The share by which the model's floors may be too high for the table.
        self.overshoot = max(1 - 1 / alike.value, 0.0)

        floor = quick_floor(replace(self.question, sigma2=noise * variance)).value / variance if affordable else 0.0
        self.checks = (
            *joint,
            assumptions.additivity(found.additive, found.flexible, floor),
            assumptions.consistency(found.errors["honest_cart"], found.noise, floor),
            alike,
        )
        failures = [check.failure for check in self.checks if not check.passed]
        self.model.warnings = (PLUG_IN, *[MISFIT] * bool(failures), *failures)

    def _component(self, j: int, column: Column) -> Component:
        effects = _rounded(self.smooth.effects[j] * self.rows.scale)
        if column.labels and j in self.orders:
            order = self.orders[j]
            values, labels = np.argsort(order)[column.values.astype(int)], tuple(column.labels[k] for k in order)
            column, effects = replace(column, values=values.astype(float), labels=labels), effects[order]
        return column.component(self.smooth.knots[j], effects)

    def _draw(self, size: int) -> Array:
        """Rows from the model, with levels coded as in the table."""
        X = self.model.sample(size, np.random.default_rng([self.rows.seed, 4]))
        for j, order in self.orders.items():
            X[:, j] = order[X[:, j].astype(int)]
        return X

    def _tree_risks(self, X: Array) -> Array:
        """The cross-validated excess risk, row by row, of an honest tree grown on the additive fit's values."""
        values, risks = self.smooth.predict(X), []
        coded = Coder(X, values, self.rows)(X)
        for k in range(min(FOLDS, math.ceil(FOLDS * _SCORED_ROWS / len(X)))):
            test = np.arange(len(X)) % FOLDS == k
            tree = Cart(coded[~test], values[~test], self.rows.seed, min_leaf=2)
            risks.append(excess_on_rows(tree, self.question, coded[test], values[test]))
        return np.concatenate(risks)


def _rounded(effects: Array) -> Array:
    """Seven digits keep the model file readable, and are far more than any data determine."""
    return np.array([float(f"{value:.7g}") + 0.0 for value in effects])
