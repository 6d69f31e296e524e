"""From a component and a law, as the user gives them, to the `Feature` that computes with them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import Array, InputError, checks
from rdbounds.data.names import labels
from rdbounds.features import marginals
from rdbounds.features.calling import call
from rdbounds.features.component import PiecewiseLinear
from rdbounds.features.curve import Curve
from rdbounds.features.curve_panels import integrate_curve
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature, Line
from rdbounds.features.marginals import Levels
from rdbounds.features.series import series_feature
from rdbounds.laws import continuous_law, scipy_laws


def build_feature(phi: Any, marginal: Any, name: str) -> Feature:
    """The feature that a component describes. `name` is how errors refer to it."""
    if isinstance(marginal, Levels):
        return _from_table(phi, marginal, name)
    try:
        return _from_distribution(phi, scipy_laws.classic(marginal), name)
    except InputError as error:
        if error.argument != "marginal" or name.startswith("marginal"):
            raise
        # An error about the law does not yet say which feature has that law.
        raise InputError(f"{name}:", str(error)) from None


def _from_distribution(phi: Any, marginal: Any, name: str) -> Feature:
    """A `Discrete` for a discrete law, a `Line` for a straight φ on a uniform one, or a `Curve`."""
    if marginal is not None and scipy_laws.is_discrete(marginal):
        return series_feature(phi, marginal, name)
    slope = None
    if isinstance(phi, Polynomial) and phi.trim().degree() <= 1:
        slope = float(phi.deriv()(0.0))
        if marginal is None or scipy_laws.is_uniform(marginal):
            low, high = (0.0, 1.0) if marginal is None else map(float, marginal.support())
            call(phi, np.array([low, high]), name)  # This refuses values that are too large.
            return Line(low, high, slope, float(phi(0.0)))
    law = continuous_law(marginal or marginals.named("uniform"))
    return Curve(phi, integrate_curve(phi, law, name, _knots(phi)), name, slope)


def _knots(phi: Any) -> Array | None:
    """The only x at which φ may fail to be smooth, or None if they are not known."""
    if isinstance(phi, PiecewiseLinear):
        return phi.x
    if isinstance(phi, Polynomial):
        return np.zeros(0)
    return None


def level_effects(phi: Any, table: Levels, name: str) -> Array:
    """φ at each level, in the table's order."""
    if callable(phi):
        return call(phi, np.array(table.values), name)
    if _is_keyed_by_level(phi, table, name):
        phi = [phi[level] for level in table.values]
    effect = checks.vector(name, phi)
    if len(effect) != len(table.values):
        rule = f"must give one effect per level ({len(table.values)})"
        raise InputError(name, f"{rule}; got {len(effect)}")
    return effect


def _is_keyed_by_level(effects: Any, table: Levels, name: str) -> bool:
    """Whether the effects are a dict, or a Series whose index holds the levels."""
    if not hasattr(effects, "keys"):
        return False
    missing = [level for level in table.values if level not in effects]
    if not isinstance(effects, Mapping):
        return not missing and bool(labels(effects))
    if missing:
        raise InputError(name, f"must give an effect for every level; got none for {missing[0]!r}")
    return True


def _from_table(phi: Any, table: Levels, name: str) -> Feature:
    """The feature whose law is a table of levels, with those in increasing order of x.

    A text level's x is its position in the table. The feature keeps the levels' labels if they are
    text or unordered, since a tree cannot then simply cut at a value of x.
    """
    effect = level_effects(phi, table, name)
    x = table.codes
    order = np.argsort(x)
    names = None
    if table.is_text or (not table.ordered and len(x) > 2):
        names = tuple(table.values[i] for i in order)
    return Discrete(
        x[order], table.probabilities[order], effect[order], labels=names, ordered=table.ordered
    )
