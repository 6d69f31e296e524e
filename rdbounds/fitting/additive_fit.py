"""The additive fit to all of a table's rows, as a model in the user's units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import Column, Rows
from rdbounds.features import Component
from rdbounds.fitting.column_laws import component, without_gaps
from rdbounds.fitting.copula import estimate_copula
from rdbounds.learners.smoother import Smooth
from rdbounds.models import AdditiveModel


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """A `model` of the table, and how its features' levels stand for the table's values."""

    model: AdditiveModel
    #: For a text column that the copula has put in an order, the table's code of each level.
    orders: Mapping[int, Array]
    #: For a column whose gaps made it into levels, a value of the table for each level.
    stand_ins: Sequence[Array | None]

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Rows from the model, with values and levels as the table has them."""
        X = self.model.sample(size, rng)
        for j, order in self.orders.items():
            X[:, j] = order[X[:, j].astype(int)]
        for j, values in enumerate(self.stand_ins):
            if values is not None:
                X[:, j] = values[X[:, j].astype(int)]
        return X


def additive_fit(rows: Rows, smooth: Smooth, noise: float, *, dependent: bool) -> AdditiveFit:
    """Give each column a law, join the laws by a copula, and take the effects from `smooth`.

    `noise` is a share of Var y. `dependent` says that the columns are known to be dependent.

    `smooth` is the fitted additive function, with each column's effects at its knots.
    """
    columns, stand_ins = zip(*map(without_gaps, rows.data.columns), strict=True)
    unordered = np.array([not column.ordered for column in columns])
    correlation, orders = estimate_copula(
        _filled(rows, columns), rows.weight, unordered, dependent=dependent
    )
    components = []
    for j, column in enumerate(columns):
        knots = smooth.knots[j]
        effects = smooth.effects[j]
        if stand_ins[j] is not None:
            knots = np.arange(len(stand_ins[j]))
            effects = smooth.component(j, stand_ins[j])
        if column.labels and j in orders:
            column = _in_order(column, column.labels, orders[j])
            effects = effects[orders[j]]
        components.append(_component(rows, column, knots, effects))
    sigma2 = noise * rows.scale**2
    model = AdditiveModel(components, rows.centre, sigma2=sigma2, correlation=correlation)
    return AdditiveFit(model, orders, stand_ins)


def _filled(rows: Rows, columns: Sequence[Column]) -> Array:
    """The columns as an array in the shuffled order, with the median in place of each gap.

    Only rare gaps are left by now, since a column with more has been turned into levels.
    """
    X = np.array([column.values[rows.source] for column in columns]).T
    for values in X.T:
        gaps = np.isnan(values)
        if gaps.any():
            values[gaps] = np.nanmedian(values)
    return X


def _in_order(column: Column, labels: Sequence[str], order: Array) -> Column:
    """A text column with its levels numbered in this order."""
    values = np.argsort(order)[column.values.astype(int)].astype(float)
    return replace(column, values=values, labels=tuple(labels[k] for k in order))


def _component(rows: Rows, column: Column, knots: Array, effects: Array) -> Component:
    """The column's law with these effects, which are on the scale of `rows.y`."""
    # Seven digits keep the model file readable, and are far more than any data determine.
    rounded = np.array([float(f"{value:z.7g}") for value in effects * rows.scale])
    return component(column, knots, rounded, rows.weights(rows.source.argsort()))
