"""Users' regressors, made to give the same result on every run."""

from typing import Any


def is_estimator(item: Any) -> bool:
    """Whether this is an instance that can be cloned, fitted and asked to predict."""
    return not isinstance(item, type) and all(hasattr(item, method) for method in ("fit", "predict", "get_params"))


def estimators(regressor: Any) -> list[Any]:
    """The regressor and all those inside it."""
    return [regressor, *(value for value in regressor.get_params().values() if hasattr(value, "fit"))]


def seeded(template: Any, seed: int) -> Any:
    """A copy of a scikit-learn regressor, with whatever its owner left unseeded seeded."""
    from sklearn.base import clone

    regressor = clone(template)
    unseeded = [key for key, value in regressor.get_params().items() if key.endswith("random_state") and value is None]
    regressor.set_params(**dict.fromkeys(unseeded, seed))
    for part in estimators(regressor):
        if any(kind.__module__.startswith("stochtree.") for kind in type(part).__mro__):
            settings = part.general_params or {}
            if settings.get("random_seed") in (None, -1):
                part.general_params = {**settings, "random_seed": seed}
        elif getattr(splitter := getattr(part, "cv", None), "random_state", 0) is None:
            splitter.random_state = seed  # type: ignore[union-attr]
    return regressor
