"""The learners that `simulate` can measure. A new one is one function and one entry in `LEARNERS`."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError, checks, require
from rdbounds.learners.seeding import estimators, fit_copy, is_estimator
from rdbounds.simulation.draw import Draw, suits_trees

# Where the regressors come from whose answers do not depend on units, rounding aside, and those that only wrap others.
_TREE_MODULES = (
    "sklearn.tree.",
    "sklearn.ensemble.",
    "stochtree.",
    "sklearn.pipeline",
    "sklearn.model_selection.",
)
_BART_LEAF = 5


class Prediction(NamedTuple):
    """Values at the test points, less the model's intercept. A single tree that is not honest counts its leaves."""

    values: Array
    leaves: int | None = None


class Learner(NamedTuple):
    """`predict` learns from a draw and predicts at its test points. `needs` is a module and the extra that has it."""

    label: str
    predict: Callable[[Draw], Prediction]
    needs: tuple[str, str] = ("sklearn.ensemble", "lab")


def _tree(draw: Draw, values: Array, *, prune: bool = False) -> Prediction:
    """CART with these values at its nodes. Pruning sends each node to the one that takes its place."""
    tree, nodes = draw.cart, np.arange(len(values))
    if prune:
        nodes = tree.pruned(nodes, tree.best_price)
    leaves = len(np.unique(nodes[tree.left < 0]))
    return Prediction(draw.restored(tree.predict(values[nodes], draw.X.test)), leaves)


def _honest(draw: Draw) -> Prediction:
    """The second sample gives the leaf means, and plays no part in the splits or the pruning."""
    return Prediction(
        _tree(draw, draw.cart.honest(draw.X.second, draw.y.second), prune=draw.prune).values
    )


def _cart(draw: Draw, *, tuned: bool = False) -> Prediction:
    return _tree(draw, draw.cart.mean, prune=tuned or draw.prune)


def _forest(draw: Draw) -> Prediction:
    from sklearn.ensemble import RandomForestRegressor

    return _standard(RandomForestRegressor(n_estimators=100, max_features=0.33), draw)


def _additive(draw: Draw) -> Prediction:
    from rdbounds.learners.smoother import Basis

    X = draw.parts(draw.rows)
    basis = Basis(X.first, draw.unordered)
    return Prediction(
        draw.restored(basis.smooth(basis.gram(X.first, draw.y.first)).predict(X.test))
    )


def _bart(draw: Draw) -> Prediction:
    from stochtree import StochTreeBARTRegressor

    # stochtree wants more rows than two of its smallest leaves hold.
    leaf = {"min_samples_leaf": min(_BART_LEAF, (draw.n - 1) // 2)}
    return _standard(
        StochTreeBARTRegressor(general_params={"num_threads": 1}, mean_forest_params=leaf), draw
    )


def _spike_tree(draw: Draw) -> Prediction:
    from rdbounds.smooth.spike_tree import SpikeTreeRegressor

    return _standard(SpikeTreeRegressor(), draw)


def _standard(template: Any, draw: Draw) -> Prediction:
    regressor = fit_copy(template, draw.seed, draw.X.first.astype(float), draw.y.first)
    return Prediction(draw.restored(regressor.predict(draw.X.test.astype(float))))


def _own(template: Any, draw: Draw) -> Prediction:
    """A user's regressor sees the model's own units, unless it is made of trees and they would fail in those."""
    from sklearn.tree import DecisionTreeRegressor

    X, y, scaled = draw.parts(draw.rows), draw.responses[: draw.n] + draw.intercept, False
    unsuited = {"x": not all(map(suits_trees, X.first.T)), "y": not draw.y_suits_trees()}
    if names := " and ".join(name for name, bad in unsuited.items() if bad):
        if all(type(part).__module__.startswith(_TREE_MODULES) for part in estimators(template)):
            X, scaled = draw.X if unsuited["x"] else X, unsuited["y"]
            outcome = f"so it was given {names} in standard units"
        else:
            outcome = "and it was given them as they are, so its risk may reflect rounding; rescale the model"
        warnings.warn(
            f"the model's units of {names} are past scikit-learn's tolerances, {outcome}",
            stacklevel=1,
        )
    # Copies, as a regressor may write to them and the run's other learners come after it.
    regressor = fit_copy(
        template, draw.seed, X.first.astype(float), draw.y.first.copy() if scaled else y
    )
    values = np.ravel(regressor.predict(X.test.astype(float))).astype(float)
    tree = getattr(regressor, "best_estimator_", regressor)
    leaves = (
        int(tree.get_n_leaves()) if type(tree).predict is DecisionTreeRegressor.predict else None
    )
    return Prediction(draw.restored(values) if scaled else values - draw.intercept, leaves)


HONEST = "honest_cart"
LEARNERS = {
    HONEST: Learner("honest CART", _honest),
    "cart": Learner("CART", _cart),
    "tuned_cart": Learner("tuned CART", partial(_cart, tuned=True)),
    "forest": Learner("random forest", _forest),
    "shrunk_cart": Learner(
        "shrunk CART", lambda draw: _tree(draw, draw.cart.shrunk(draw.cart.best_strength))
    ),
    "additive": Learner("additive fit", _additive),
    "bart": Learner("BART", _bart, ("stochtree", "bart")),
    "spike_tree": Learner("spike-and-tree", _spike_tree),
}
DEFAULT = (HONEST, "cart", "tuned_cart", "forest", "shrunk_cart", "additive")


def choose(learners: Iterable[Any] | Mapping[str, Any]) -> dict[str, Learner]:
    """Learners by name, from a list of names and scikit-learn regressors, or a dict that names them."""
    if isinstance(learners, Mapping):
        pairs = [(str(name), item) for name, item in learners.items()]
    else:
        single = (
            isinstance(learners, str)
            or hasattr(learners, "fit")
            or not isinstance(learners, Iterable)
        )
        items = [learners] if single else list(learners)
        pairs = [(item if isinstance(item, str) else type(item).__name__, item) for item in items]
    chosen: dict[str, Learner] = {}
    for name, item in pairs:
        if name in chosen:
            raise InputError("learners", f"must have distinct names; got {name!r} twice")
        if isinstance(item, str):
            learner = LEARNERS[checks.choice("learners", item, list(LEARNERS))]
        elif is_estimator(item):
            learner = Learner(name, partial(_own, item))
        else:
            raise InputError(
                "learners", f"must be names or instances of scikit-learn regressors; got {item!r}"
            )
        if name in LEARNERS and learner is not LEARNERS[name]:
            raise InputError(
                "learners", f"must not reuse the built-in name {name!r} for another learner"
            )
        require(*learner.needs)
        chosen[name] = learner
    if not chosen:
        raise InputError("learners", "must not be empty")
    return chosen
