"""The additive model that goes into the model file, and whether it describes the table.

`models` holds the cross-validated models, and `final` holds the rows that the returned tree is
trained on. The additive fit needs only a *Gram matrix*, which has the cross-products of its basis
functions and the target, and which can be added up over sets of rows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from rdbounds._core import Array
from rdbounds.distilling import FOLDS, Coder, Rows, Training
from rdbounds.fitting import assumptions
from rdbounds.fitting.additive_fit import additive_fit
from rdbounds.fitting.assumptions import Check
from rdbounds.fitting.honest_trees import excess_on_rows
from rdbounds.fitting.validation import Validation
from rdbounds.floors.methods import quick_floor
from rdbounds.learners.cart import Cart
from rdbounds.learners.smoother import Smooth
from rdbounds.models import AdditiveModel, FullModel
from rdbounds.risk import Honest

PLUG_IN = "This model is a plug-in estimate from data, so its floors are estimates, not proofs."
MISFIT = (
    "The fitted additive model does not describe its table, so results from its model file may "
    "not hold there."
)

#: Trees are compared on at most this many rows, and scored on about this many.
_MOST_ROWS = 10_000
_SCORED_ROWS = 2000
#: With more correlated features than this, the model's floors cost too much to compute.
_MOST_CORRELATED = 100


@dataclass(frozen=True, eq=False)
class Description:
    """The additive fit to all the rows, as a `model` in the user's units, with `checks` of it."""

    model: AdditiveModel
    checks: tuple[Check, ...]
    #: Whether the model's features are so like the table's that its floors speak of the table.
    applies: bool
    #: What a leaf of an honest tree costs, on the scale of `rows.y`.
    question: Honest


def correlated_features(model: FullModel) -> int:
    """The number of features that are correlated with some other."""
    return sum(map(len, model.blocks))


def describe(models: Validation, final: Training) -> Description:
    """Fit the additive model to all the rows, and check it against them."""
    rows = models.rows
    noise = float(models.noise.mean())
    gram = final.gram + rows.gram(np.setdiff1d(np.arange(len(rows.y)), final.index))
    coefficients = rows.basis.coefficients(gram)
    smooth = rows.basis.smooth(gram, coefficients)

    joint_checks = _joint_checks(rows, gram, coefficients)
    independent = all(check.passed for check in joint_checks)
    fitted = additive_fit(rows, smooth, noise, dependent=not independent)
    model = fitted.model
    question = Honest(model, _effective_size(models), noise, "ancestor")

    size = min(len(rows.y), _MOST_ROWS)
    rng = np.random.default_rng([rows.seed, 4])
    drawn = fitted.draw(size * math.ceil(_SCORED_ROWS / size), rng)
    if model.correlation is not None:
        joint_checks = _joint_checks_of_copula(rows, gram, coefficients, model, drawn)
    trees_alike = _check_trees(rows, smooth, question, drawn, size)

    checks = (*joint_checks, *_checks_against_the_floor(models, question), trees_alike)
    failures = [check.failure for check in checks if not check.passed]
    model.warnings = (PLUG_IN, MISFIT, *failures) if failures else (PLUG_IN,)
    # Whether this model's floors may stand for the table's. See docs/reference/fit-method.md.
    applies = (
        correlated_features(model) <= _MOST_CORRELATED
        and trees_alike.passed
        and (independent or model.correlation is not None)
        and rows.time is None
    )
    return Description(model, checks, applies, question)


def _effective_size(models: Validation) -> int:
    """The rows that a fold trains on, where rows of unequal weight count as fewer."""
    weights = models.rows.weight
    return models.n if weights is None else math.ceil(models.n / np.mean(weights**2))


def _names(rows: Rows) -> list[str]:
    return [column.name for column in rows.data.columns]


def _joint_checks(rows: Rows, gram: Array, coefficients: Array) -> tuple[Check, Check]:
    """Whether the columns vary together as independent features would."""
    return (
        assumptions.variance_ratio(rows.basis, gram, coefficients),
        assumptions.dependence(rows.basis, gram, coefficients, _names(rows)),
    )


def _joint_checks_of_copula(
    rows: Rows, gram: Array, coefficients: Array, model: AdditiveModel, drawn: Array
) -> tuple[Check, Check]:
    """Whether the columns vary together as they do in the rows `drawn` from the model."""
    expected_ratio = model.variance / model.variances.sum() if model.variance else 1.0
    drawn_gram = rows.basis.gram(drawn, np.zeros(len(drawn)))
    return (
        assumptions.variance_ratio(rows.basis, gram, coefficients, expected_ratio),
        assumptions.dependence(rows.basis, gram, coefficients, _names(rows), drawn_gram),
    )


def _checks_against_the_floor(models: Validation, question: Honest) -> tuple[Check, Check]:
    """Whether interactions are small beside the model's floor, and honest CART stays above it."""
    variance = models.rows.scale**2
    floor = 0.0
    if correlated_features(question.model) <= _MOST_CORRELATED:
        in_users_units = replace(question, sigma2=question.sigma2 * variance)
        floor = quick_floor(in_users_units).value / variance
    return (
        assumptions.additivity(models.additive, models.flexible, floor),
        assumptions.consistency(models.errors["honest_cart"], models.noise, floor),
    )


def _check_trees(rows: Rows, smooth: Smooth, question: Honest, drawn: Array, size: int) -> Check:
    """Whether a tree does as well on `size` rows drawn from the model as on the table's."""
    batches = np.split(drawn, len(drawn) // size)
    on_model = np.concatenate([_tree_risks(rows, smooth, question, X, None) for X in batches])
    on_table = _tree_risks(rows, smooth, question, rows.X[:size], rows.weights(slice(size)))
    return assumptions.trees(on_model, on_table)


def _tree_risks(
    rows: Rows, smooth: Smooth, question: Honest, X: Array, weights: Array | None
) -> Array:
    """Row by row, the held-out excess risk of an honest tree for the additive fit's values on X."""
    values = smooth.predict(X)
    coded = Coder(X, values, rows)(X)
    weights = np.ones(len(X)) if weights is None else weights
    risks = []
    for k in range(min(FOLDS, math.ceil(FOLDS * _SCORED_ROWS / len(X)))):
        test = np.arange(len(X)) % FOLDS == k
        tree = Cart(coded[~test], values[~test], rows.seed, min_leaf=2, weights=weights[~test])
        excess = excess_on_rows(tree, question, coded[test], values[test])
        risks.append(excess * weights[test] / weights[test].mean())
    return np.concatenate(risks)
