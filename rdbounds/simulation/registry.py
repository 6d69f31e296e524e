"""The learners that `simulate` knows by name, and the reading of its `learners` argument.

A new learner takes one function in `predictors` and one entry in `LEARNERS`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from rdbounds._core import InputError, checks, require
from rdbounds.learners.seeding import is_estimator
from rdbounds.simulation import predictors
from rdbounds.simulation.draw import Draw


class Learner(NamedTuple):
    """A learner that a simulation can measure."""

    #: Its name in tables and plots.
    label: str
    #: The function that trains it on a draw and predicts at the test points.
    predict: Callable[[Draw], predictors.Prediction]
    #: A module that it imports, and the extra that installs that module.
    needs: tuple[str, str] = ("sklearn.ensemble", "lab")


HONEST = "honest_cart"
LEARNERS = {
    HONEST: Learner("honest CART", predictors.honest_cart),
    "cart": Learner("CART", predictors.cart),
    "tuned_cart": Learner("tuned CART", predictors.tuned_cart),
    "forest": Learner("random forest", predictors.forest),
    "shrunk_cart": Learner("shrunk CART", predictors.shrunk_cart),
    "additive": Learner("additive fit", predictors.additive),
    "bart": Learner("BART", predictors.bart, ("stochtree", "bart")),
    "spike_tree": Learner("spike-and-tree", predictors.spike_tree),
}
DEFAULT = (HONEST, "cart", "tuned_cart", "forest", "shrunk_cart", "additive")


def choose(learners: Iterable[Any] | Mapping[str, Any]) -> dict[str, Learner]:
    """The learners that the user asked for, by name.

    `learners` is a built-in name or a scikit-learn regressor, a list of them, or a dict that gives
    them names.
    """
    chosen: dict[str, Learner] = {}
    for name, item in _named_items(learners):
        if name in chosen:
            raise InputError("learners", f"must have distinct names; got {name!r} twice")
        learner = _as_learner(name, item)
        if name in LEARNERS and learner is not LEARNERS[name]:
            raise InputError(
                "learners", f"must not reuse the built-in name {name!r} for another learner"
            )
        require(*learner.needs)
        chosen[name] = learner
    if not chosen:
        raise InputError("learners", "must not be empty")
    return chosen


def _named_items(learners: Any) -> list[tuple[str, Any]]:
    """Pair each item with its name. Outside a dict, a regressor is named after its class."""
    if isinstance(learners, Mapping):
        return [(str(name), item) for name, item in learners.items()]
    # A pipeline or an ensemble can be iterated over, and is still one learner.
    if isinstance(learners, str) or hasattr(learners, "fit") or not isinstance(learners, Iterable):
        learners = [learners]
    return [(item if isinstance(item, str) else type(item).__name__, item) for item in learners]


def _as_learner(name: str, item: Any) -> Learner:
    if isinstance(item, str):
        return LEARNERS[checks.choice("learners", item, list(LEARNERS))]
    if is_estimator(item):
        return Learner(name, partial(predictors.users_regressor, item))
    raise InputError(
        "learners", f"must be names or instances of scikit-learn regressors; got {item!r}"
    )
