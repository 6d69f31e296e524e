"""The learners of a simulation. Each one trains on a draw, and predicts at its test points.

A `Draw` holds one run's data: two samples and the test points. Its `X` and `y` are in *standard
units*, which are centred and have a spread of about 1, and its `rows` are in the model's own.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.learners.seeding import estimators, fit_copy
from rdbounds.simulation.draw import Draw, suits_trees

# The regressors of these modules are made of trees, whose answers depend on units only through
# rounding, or they merely wrap other regressors.
_TREE_MODULES = (
    "sklearn.tree.",
    "sklearn.ensemble.",
    "stochtree.",
    "sklearn.pipeline",
    "sklearn.model_selection.",
)
_BART_LEAST_LEAF = 5


class Prediction(NamedTuple):
    """What a learner made of one draw."""

    #: The predictions at the test points, less the model's intercept.
    values: Array
    #: The number of leaves, if the learner is a single tree that is not honest.
    leaves: int | None = None


def honest_cart(draw: Draw) -> Prediction:
    """CART with leaf means from the second sample, which has no part in splitting or pruning."""
    means = draw.cart.honest(draw.X.second, draw.y.second)
    return Prediction(_cart_with_values(draw, means, prune=draw.prune).values)


def cart(draw: Draw) -> Prediction:
    """CART, which is pruned only if the experiment asks for that."""
    return _cart_with_values(draw, draw.cart.mean, prune=draw.prune)


def tuned_cart(draw: Draw) -> Prediction:
    """CART, pruned by cross-validated cost-complexity."""
    return _cart_with_values(draw, draw.cart.mean, prune=True)


def shrunk_cart(draw: Draw) -> Prediction:
    """CART with hierarchical shrinkage, whose strength is chosen by cross-validation."""
    return _cart_with_values(draw, draw.cart.shrunk(draw.cart.best_strength), prune=False)


def forest(draw: Draw) -> Prediction:
    """A random forest of 100 trees, which tries a third of the features at each split."""
    from sklearn.ensemble import RandomForestRegressor

    return _in_standard_units(RandomForestRegressor(n_estimators=100, max_features=0.33), draw)


def additive(draw: Draw) -> Prediction:
    """A sum of one smooth function of each feature."""
    from rdbounds.learners.smoother import Basis

    X = draw.parts(draw.rows)
    basis = Basis(X.first, draw.unordered)
    fitted = basis.smooth(basis.gram(X.first, draw.y.first))
    return Prediction(draw.restored(fitted.predict(X.test)))


def bart(draw: Draw) -> Prediction:
    """Bayesian additive regression trees, from stochtree."""
    from stochtree import StochTreeBARTRegressor

    # stochtree needs more rows than two of its smallest leaves hold.
    least_leaf = min(_BART_LEAST_LEAF, (draw.n - 1) // 2)
    regressor = StochTreeBARTRegressor(
        general_params={"num_threads": 1}, mean_forest_params={"min_samples_leaf": least_leaf}
    )
    return _in_standard_units(regressor, draw)


def spike_tree(draw: Draw) -> Prediction:
    """The posterior mean under the spike-and-tree prior."""
    from rdbounds.smooth.spike_tree import SpikeTreeRegressor

    return _in_standard_units(SpikeTreeRegressor(), draw)


def users_regressor(template: Any, draw: Draw) -> Prediction:
    """A copy of the user's regressor, trained in the model's own units.

    If scikit-learn's trees would fail in those units, there is a warning. A regressor that is made
    of trees then gets standard units, which change nothing for it but the rounding.
    """
    X = draw.parts(draw.rows)
    x_unsuited = not all(suits_trees(column) for column in X.first.T)
    y_unsuited = not draw.y_suits_trees()
    rescale = (x_unsuited or y_unsuited) and _is_made_of_trees(template)
    if x_unsuited or y_unsuited:
        warnings.warn(_units_warning(x_unsuited, y_unsuited, rescale), stacklevel=1)

    if rescale and x_unsuited:
        X = draw.X
    standard_y = rescale and y_unsuited
    # The regressor gets copies, as it may write to them and other learners come after it.
    y = draw.y.first.copy() if standard_y else draw.responses[: draw.n] + draw.intercept
    regressor = fit_copy(template, draw.seed, X.first.astype(float), y)

    values = np.ravel(regressor.predict(X.test.astype(float))).astype(float)
    values = draw.restored(values) if standard_y else values - draw.intercept
    return Prediction(values, _leaves_of(regressor))


def _cart_with_values(draw: Draw, node_values: Array, *, prune: bool) -> Prediction:
    """Predict with the draw's CART, given a value in standard units for each of its nodes."""
    tree = draw.cart
    # Each node takes its value from itself or, once it is pruned, from the leaf that replaces it.
    source = np.arange(len(node_values))
    if prune:
        source = tree.pruned(source, tree.best_price)
    is_leaf = tree.left < 0
    values = tree.predict(node_values[source], draw.X.test)
    return Prediction(draw.restored(values), len(np.unique(source[is_leaf])))


def _in_standard_units(template: Any, draw: Draw) -> Prediction:
    """Train a seeded copy of a regressor on the first sample in standard units, and predict."""
    regressor = fit_copy(template, draw.seed, draw.X.first.astype(float), draw.y.first)
    return Prediction(draw.restored(regressor.predict(draw.X.test.astype(float))))


def _is_made_of_trees(regressor: Any) -> bool:
    """Whether every estimator inside the regressor is made of trees, or only wraps others."""
    return all(type(part).__module__.startswith(_TREE_MODULES) for part in estimators(regressor))


def _units_warning(x_unsuited: bool, y_unsuited: bool, rescaled: bool) -> str:
    """Say which units do not suit scikit-learn, and what the regressor was given."""
    unsuited = []
    if x_unsuited:
        unsuited.append("x")
    if y_unsuited:
        unsuited.append("y")
    names = " and ".join(unsuited)
    problem = f"the model's units of {names} are past scikit-learn's tolerances"
    if rescaled:
        return f"{problem}, so it was given {names} in standard units"
    return (
        f"{problem}, and it was given them as they are, so its risk may reflect rounding; "
        "rescale the model"
    )


def _leaves_of(regressor: Any) -> int | None:
    """The number of leaves of a scikit-learn tree or a search's best one, and otherwise None."""
    from sklearn.tree import DecisionTreeRegressor

    tree = getattr(regressor, "best_estimator_", regressor)
    # A subclass with a `predict` of its own need not be constant on its leaves.
    if type(tree).predict is DecisionTreeRegressor.predict:
        return int(tree.get_n_leaves())
    return None
