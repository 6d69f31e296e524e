"""Turning a model of coefficients into components, so that it can be saved or extended."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import InputError
from rdbounds.features import Component, Levels
from rdbounds.models.additive import MAX_COMPONENTS
from rdbounds.models.base import MAX_SHAPES
from rdbounds.models.linear import BooleanModel, LinearModel


def components_of(model: BooleanModel | LinearModel) -> Iterator[Component]:
    """The model term by term. Equal terms share one function and one law."""
    changes = np.diff(model.beta) != 0
    if isinstance(model, BooleanModel):
        changes |= np.diff(model.pi) != 0
    if model.d > MAX_COMPONENTS or changes.sum() >= MAX_SHAPES:
        limits = f"{MAX_COMPONENTS:,} features, in at most {MAX_SHAPES:,} runs of equal ones"
        raise InputError(
            "model", f"must have at most {limits}, to be saved or to have interactions"
        )
    functions = map(cache(_line), model.beta.tolist())
    laws: Iterable[Any]
    if isinstance(model, BooleanModel):
        laws = map(cache(_bit), model.pi.tolist())
    else:
        laws = map(model.law, range(model.d))
    return map(Component, functions, laws, model.names or [None] * model.d)


def _line(beta: float) -> Polynomial:
    return Polynomial([0.0, beta])


def _bit(pi: float) -> Levels:
    return Levels([0, 1], [1 - pi, pi])
