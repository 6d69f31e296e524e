"""The additive model that goes into the model file, and whether it describes the table."""

from dataclasses import replace

import numpy as np

from rdbounds._core.checks import Array
from rdbounds.fitting import assumptions
from rdbounds.fitting.columns import Dataset
from rdbounds.fitting.rows import Rows
from rdbounds.fitting.validation import Validation
from rdbounds.floors.methods import quick_floor
from rdbounds.models.additive import AdditiveModel
from rdbounds.risk.question import Question

PLUG_IN = "This model is a plug-in estimate from data, so its floors are estimates, not proofs."
MISFIT = "The fitted additive model does not describe its table, so results from its model file may not hold there."


class Description:
    """The additive fit to all the rows, as a `model` in the user's units, with the `checks` of it.

    Its floors bind trees on the table if it `applies`. `question` prices a leaf on the scale of `rows.y`.
    """

    def __init__(self, data: Dataset, rows: Rows, found: Validation) -> None:
        basis, noise, variance = rows.basis, float(found.noise.mean()), rows.scale**2
        gram = basis.gram(rows.X, rows.y)
        weights = basis.coefficients(gram)
        smooth = basis.smooth(gram, weights)
        parts = zip(data.columns, smooth.knots, smooth.effects, strict=True)
        components = [column.component(knots, _rounded(effects * rows.scale)) for column, knots, effects in parts]
        self.model = AdditiveModel(components, rows.centre, sigma2=noise * variance)
        self.question = Question(self.model, rows.n, noise, "ancestor")
        joint = (
            assumptions.variance_ratio(basis, gram, weights),
            assumptions.dependence(basis, gram, weights, [column.name for column in data.columns]),
        )
        self.applies = all(check.passed for check in joint)
        floor = quick_floor(replace(self.question, sigma2=noise * variance)).value / variance
        self.checks = (
            *joint,
            assumptions.additivity(found.additive, found.flexible, floor),
            assumptions.consistency(found.errors["honest_cart"], found.noise, floor),
        )
        failures = [check.failure for check in self.checks if not check.passed]
        self.model.warnings = (PLUG_IN, *[MISFIT] * bool(failures), *failures)


def _rounded(effects: Array) -> Array:
    """Seven digits keep the model file readable, and are far more than any data determine."""
    return np.array([float(f"{value:.7g}") + 0.0 for value in effects])
