"""The learners that `simulate` can measure. A new one is one function and one entry in `LEARNERS`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError, require
from rdbounds.learners.cart import Cart, honest_cart


@dataclass(frozen=True)
class Draw:
    """One run's data. Only the honest tree sees the second sample, for its leaf means."""

    X: Array
    y: Array
    second_X: Array
    second_y: Array
    test: Array
    unordered: frozenset[int]
    prune: bool
    seed: int

    @cached_property
    def cart(self) -> Cart:
        return Cart(self.X, self.y, self.seed)


class Learner(NamedTuple):
    """`predict` learns from a draw and predicts at its test points. `needs` is a module and the extra that has it."""

    label: str
    predict: Callable[[Draw], Array]
    needs: tuple[str, str] = ("sklearn.ensemble", "lab")


def _honest(draw: Draw) -> Array:
    return honest_cart(draw.cart, draw.second_X, draw.second_y, draw.test, prune=draw.prune)


def _cart(draw: Draw) -> Array:
    tree = draw.cart
    return tree.predict(tree.pruned(tree.mean, tree.best_price) if draw.prune else tree.mean, draw.test)


def _shrunk(draw: Draw) -> Array:
    return draw.cart.predict(draw.cart.shrunk(draw.cart.best_strength), draw.test)


def _forest(draw: Draw) -> Array:
    from sklearn.ensemble import RandomForestRegressor

    return _regressor(RandomForestRegressor(n_estimators=100, max_features=0.33), draw)


def _additive(draw: Draw) -> Array:
    from rdbounds.learners.smoother import Basis

    centre, scale = draw.y.mean(), draw.y.std() or 1.0
    basis = Basis(draw.X, draw.unordered)
    return centre + scale * basis.smooth(basis.gram(draw.X, (draw.y - centre) / scale)).predict(draw.test)


def _bart(draw: Draw) -> Array:
    from stochtree import StochTreeBARTRegressor

    settings = {"random_seed": draw.seed, "num_threads": 1}
    return StochTreeBARTRegressor(general_params=settings).fit(draw.X, draw.y).predict(draw.test)


def _spike_tree(draw: Draw) -> Array:
    from rdbounds.learners.spike_tree import SpikeTreeRegressor

    return _regressor(SpikeTreeRegressor(), draw)


def _regressor(template: Any, draw: Draw) -> Array:
    """Fit a copy of a scikit-learn regressor, seeding whatever its owner left unseeded."""
    from sklearn.base import clone

    regressor = clone(template)
    unseeded = [key for key, value in regressor.get_params().items() if key.endswith("random_state") and value is None]
    regressor.set_params(**dict.fromkeys(unseeded, draw.seed))
    regressor.fit(draw.X, draw.y)
    return regressor.predict(draw.test)


HONEST = "honest_cart"
LEARNERS = {
    HONEST: Learner("honest CART", _honest),
    "cart": Learner("CART", _cart),
    "forest": Learner("random forest", _forest),
    "shrunk_cart": Learner("shrunk CART", _shrunk),
    "additive": Learner("additive fit", _additive),
    "bart": Learner("BART", _bart, ("stochtree", "bart")),
    "spike_tree": Learner("spike-and-tree", _spike_tree),
}
DEFAULT = (HONEST, "cart", "forest", "shrunk_cart", "additive")


def choose(learners: Iterable[Any] | Mapping[str, Any]) -> dict[str, Learner]:
    """Learners by name, from a list of names and scikit-learn regressors, or a dict that names them."""
    if isinstance(learners, Mapping):
        pairs = [(str(name), item) for name, item in learners.items()]
    else:
        single = isinstance(learners, str) or hasattr(learners, "fit") or not isinstance(learners, Iterable)
        items = [learners] if single else list(learners)
        pairs = [(item if isinstance(item, str) else type(item).__name__, item) for item in items]
    chosen: dict[str, Learner] = {}
    for name, item in pairs:
        if name in chosen:
            raise InputError("learners", f"must have distinct names; got {name!r} twice")
        if isinstance(item, str):
            learner = LEARNERS[checks.choice("learners", item, list(LEARNERS))]
        elif not isinstance(item, type) and all(hasattr(item, method) for method in ("fit", "predict", "get_params")):
            learner = Learner(name, partial(_regressor, item))
        else:
            raise InputError("learners", f"must be names or instances of scikit-learn regressors; got {item!r}")
        if name in LEARNERS and learner is not LEARNERS[name]:
            raise InputError("learners", f"must not reuse the built-in name {name!r} for another learner")
        require(*learner.needs)
        chosen[name] = learner
    if not chosen:
        raise InputError("learners", "must not be empty")
    return chosen
