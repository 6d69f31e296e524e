"""Users' regressors, made to give the same result on every run."""

from typing import Any


def is_estimator(item: Any) -> bool:
    """Whether this is an instance that can be cloned, fitted and asked to predict."""
    return not isinstance(item, type) and all(
        hasattr(item, method) for method in ("fit", "predict", "get_params")
    )


def estimators(regressor: Any) -> list[Any]:
    """The regressor and all the estimators inside it, such as a pipeline's steps and a search's candidates."""
    if isinstance(regressor, dict | list | tuple):
        parts = regressor.values() if isinstance(regressor, dict) else regressor
        return [found for part in parts for found in estimators(part)]
    if isinstance(regressor, type) or not hasattr(regressor, "get_params"):
        return []
    return [
        regressor,
        *([] if is_frozen(regressor) else estimators(regressor.get_params(deep=False))),
    ]


def is_frozen(estimator: Any) -> bool:
    """Whether it keeps what it has learned when it is cloned and fitted again."""
    from sklearn.frozen import FrozenEstimator

    return isinstance(estimator, FrozenEstimator)


def fit_copy(template: Any, seed: int, X: Any, y: Any, weights: Any = None) -> Any:
    """A copy of a regressor, with whatever its owner left unseeded seeded, fitted with the weights if it takes any."""
    from sklearn.base import clone
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    regressor = clone(template)
    for part in [part for part in estimators(regressor) if not is_frozen(part)]:
        settings = part.get_params(deep=False)
        if settings.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        elif (
            isinstance(part, TargetEncoder)
            and isinstance(part.random_state, str)
            and isinstance(part.cv, int)
        ):
            # From scikit-learn 1.9 its shuffle takes a seed only through a splitter.
            part.cv = KFold(
                part.cv, shuffle=bool(part.shuffle), random_state=seed if part.shuffle else None
            )
        if any(kind.__module__.startswith("stochtree.") for kind in type(part).__mro__):
            general = part.general_params or {}
            if general.get("random_seed") in (None, -1):
                part.general_params = {**general, "random_seed": seed}
        elif getattr(settings.get("cv"), "random_state", 0) is None:
            part.cv.random_state = seed
    argument = None if weights is None else weight_argument(template)
    regressor.fit(X, y, **({argument: weights} if argument else {}))
    return regressor


def is_classifier(estimator: Any) -> bool:
    return (
        hasattr(estimator, "__sklearn_tags__")
        and estimator.__sklearn_tags__().estimator_type == "classifier"
    )


def weight_argument(estimator: Any) -> str | None:
    """The argument by which its `fit` takes the rows' weights, if there is one."""
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        last = weight_argument(steps[-1][1])
        return last and f"{steps[-1][0]}__{last}"
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    return weight_argument(estimator.estimator) if hasattr(estimator, "refit") else None
