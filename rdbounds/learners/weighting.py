"""Passing the rows' weights to a user's model, however its parts are nested.

scikit-learn's voting, stacking, transformed-target and search estimators hand `sample_weight` to
their members as it is. A pipeline refuses that argument, and so does a model that takes no weights.
Metadata routing does not help, since some estimators refuse it. So each such part of our own copy
is given a `fit` that takes `sample_weight`, and sends it to where it can be used.
"""

from typing import Any

from rdbounds._core import Array

_WEIGHT = "sample_weight"


def is_frozen(estimator: Any) -> bool:
    """Whether it keeps what it has learned when it is cloned and fitted again."""
    from sklearn.frozen import FrozenEstimator

    return isinstance(estimator, FrozenEstimator)


def unweighted_parts(model: Any) -> list[str]:
    """The class names of the model's learners that cannot take weights."""
    if is_frozen(model) or _takes_weights(model):
        return []
    members = _members(model)
    if members is None:
        return [type(model).__name__]
    return [name for member in members for name in unweighted_parts(member)]


def fit_weighted(model: Any, X: Any, y: Any, weights: Array) -> None:
    """Fit the model, with the weights in every learner that takes them. It must be our own copy."""
    from sklearn import config_context

    _accept_weights(model)
    with config_context(enable_metadata_routing=False):
        model.fit(X, y, sample_weight=weights)


def _takes_weights(estimator: Any) -> bool:
    from sklearn.utils.validation import has_fit_parameter

    return bool(has_fit_parameter(estimator, _WEIGHT))


def _members(model: Any) -> list[Any] | None:
    """The learners to which this model hands its weights, or None if it is not of such a kind."""
    from sklearn import compose, ensemble, pipeline

    if isinstance(model, pipeline.Pipeline):
        members = [model.steps[-1][1]]
    elif isinstance(model, compose.TransformedTargetRegressor):
        members = [model.regressor]
    elif isinstance(model, ensemble.VotingRegressor | ensemble.VotingClassifier):
        members = [member for _, member in model.estimators]
    elif isinstance(model, ensemble.StackingRegressor | ensemble.StackingClassifier):
        members = [member for _, member in model.estimators] + [model.final_estimator]
    elif hasattr(model, "param_grid"):
        members = [model.estimator, *_candidates(model.param_grid)]
    elif hasattr(model, "param_distributions"):
        members = [model.estimator, *_candidates(model.param_distributions)]
    else:
        return None
    # A member can also be "drop", or None for a default that takes weights.
    return [member for member in members if hasattr(member, "fit")]


def _candidates(grids: Any) -> list[Any]:
    """The learners that a search's grid, or list of grids, may put in place of others."""
    candidates = []
    for grid in grids if isinstance(grids, list | tuple) else [grids]:
        for name, options in grid.items():
            # Bagging and boosting see for themselves whether their `estimator` takes weights.
            if isinstance(options, list | tuple) and name.split("__")[-1] != "estimator":
                candidates += [option for option in options if hasattr(type(option), "predict")]
    return candidates


def _accept_weights(model: Any) -> None:
    """Change the model and its members, so that the `fit` of each takes `sample_weight`."""
    if is_frozen(model) or _takes_weights(model):
        return
    for member in _members(model) or ():
        _accept_weights(member)
    kind = type(model)

    def fit(self: Any, X: Any, y: Any, sample_weight: Array | None = None) -> Any:
        return kind.fit(self, X, y, **dict.fromkeys(_weight_arguments(self), sample_weight))

    # A subclass, unlike a wrapper, survives cloning and keeps the names that a grid refers to.
    model.__class__ = type(kind.__name__, (kind,), {"fit": fit})


def _weight_arguments(model: Any) -> list[str]:
    """The arguments by which the model's original `fit` takes the weights.

    In a pipeline they go to the last step, and to any other step that has requested them.
    """
    from sklearn.pipeline import Pipeline
    from sklearn.utils.metadata_routing import get_routing_for_object

    if not isinstance(model, Pipeline):
        return [] if _members(model) is None else [_WEIGHT]
    names = [model.steps[-1][0]]
    for name, step in model.steps[:-1]:
        if _takes_weights(step) and get_routing_for_object(step).consumes("fit", [_WEIGHT]):
            names.append(name)
    return [f"{name}__{_WEIGHT}" for name in names]
