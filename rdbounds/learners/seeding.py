"""Users' estimators, copied and made to give the same result on every run."""

from typing import Any

from rdbounds._core import Array
from rdbounds.learners.weighting import fit_weighted, is_frozen


def is_estimator(item: Any) -> bool:
    """Whether this is an instance that can be cloned, fitted and then asked to predict."""
    if isinstance(item, type) or not (hasattr(item, "fit") and hasattr(item, "get_params")):
        return False
    # A stack, and whatever ends in one, may have `predict` only once it is fitted.
    return hasattr(item, "predict") or _estimator_type(item) in ("regressor", "classifier")


def is_classifier(estimator: Any) -> bool:
    """Whether scikit-learn's tags call it a classifier."""
    return _estimator_type(estimator) == "classifier"


def _estimator_type(estimator: Any) -> str | None:
    if not hasattr(estimator, "__sklearn_tags__"):
        return None
    kind: str | None = estimator.__sklearn_tags__().estimator_type
    return kind


def estimators(item: Any) -> list[Any]:
    """The item and all estimators inside it, such as a pipeline's steps or a grid's candidates."""
    if isinstance(item, dict):
        return estimators(list(item.values()))
    if isinstance(item, list | tuple):
        return [estimator for part in item for estimator in estimators(part)]
    if isinstance(item, type) or not hasattr(item, "get_params"):
        return []
    if is_frozen(item):
        return [item]
    return [item, *estimators(item.get_params(deep=False))]


def fit_copy(template: Any, seed: int, X: Any, y: Any, weights: Array | None = None) -> Any:
    """A fitted copy of an estimator, in which whatever its owner left unseeded has this seed.

    Each of its learners that takes weights gets them.
    """
    from sklearn.base import clone

    model = clone(template)
    for part in estimators(model):
        if not is_frozen(part):
            _seed(part, seed)
    if weights is None:
        model.fit(X, y)
    else:
        fit_weighted(model, X, y, weights)
    return model


def _seed(estimator: Any, seed: int) -> None:
    """Seed this one estimator and its splitter, where they have no seed."""
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    settings = estimator.get_params(deep=False)
    if settings.get("random_state", 0) is None:
        estimator.set_params(random_state=seed)
    elif (
        isinstance(estimator, TargetEncoder)
        and isinstance(estimator.random_state, str)
        and isinstance(estimator.cv, int)
    ):
        # From scikit-learn 1.9, this encoder's shuffle takes a seed only through a splitter.
        shuffle = bool(estimator.shuffle)
        estimator.cv = KFold(estimator.cv, shuffle=shuffle, random_state=seed if shuffle else None)

    # stochtree keeps its seed in a dict of settings.
    if any(kind.__module__.startswith("stochtree.") for kind in type(estimator).__mro__):
        general = estimator.general_params or {}
        if general.get("random_seed") in (None, -1):
            estimator.general_params = {**general, "random_seed": seed}
    elif getattr(settings.get("cv"), "random_state", 0) is None:
        estimator.cv.random_state = seed
