"""One term of an additive model, as the user describes it."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.data.names import labels
from rdbounds.features import marginals
from rdbounds.features.calling import call
from rdbounds.features.curve import Curve
from rdbounds.features.discrete import Discrete, series_feature
from rdbounds.features.feature import Feature, Line
from rdbounds.features.marginals import Levels
from rdbounds.laws import continuous_law, scipy_laws


class PiecewiseLinear:
    """The function that joins the points (x, y) by straight lines and is flat beyond them."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self.x, self.y = checks.vector("x", x), checks.vector("y", y)
        if len(self.x) != len(self.y):
            raise InputError("y", f"must have one entry per x ({len(self.x)}); got {len(self.y)}")
        if (np.diff(self.x) <= 0).any():
            at = int(np.argmax(np.diff(self.x) <= 0))
            raise InputError("x", f"must increase; got {self.x[at]:g} then {self.x[at + 1]:g}")

    def __call__(self, x: Array) -> Array:
        return np.interp(x, self.x, self.y)


class Component:
    """A term φ(x) and the law of its feature x.

    Parameters
    ----------
    phi : callable, float, list or dict
        A vectorised function, or a number for a slope. With a table of levels it may also be a list or a dict that
        gives each level's effect. It must have a finite variance under the law.
    marginal : scipy.stats distribution, Levels or dict, optional
        The law of x: a continuous or discrete distribution such as `norm()` or `Normal()`, or a table, for which a
        dict maps each level to its probability. The default is uniform on [0, 1].
    name : str, optional
        What results and errors call the feature.

    Examples
    --------
    >>> import rdbounds as rd
    >>> from scipy import stats
    >>> dose = rd.Component(lambda x: x**2, stats.norm(), name="dose")
    >>> visits = rd.Component(0.5, stats.poisson(4), name="visits")
    >>> rd.AdditiveModel([dose, visits]).variances.round(6).tolist()
    [2.0, 1.0]
    """

    def __init__(self, phi: Any, marginal: Any = None, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise InputError("name", f"must be text; got {name!r}")
        if isinstance(marginal, Mapping):
            marginal = Levels(marginal)
        elif marginal is not None and not isinstance(marginal, Levels):
            marginals.distribution(marginal)
        if (
            isinstance(phi, numbers.Real)
            and not phi
            and isinstance(marginal, Levels)
            and marginal.is_text
        ):
            phi = [0.0] * len(marginal.values)
        if isinstance(phi, numbers.Real):
            phi = Polynomial(
                [0.0, checks.number("phi", phi, -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)]
            )
        if not callable(phi) and not isinstance(marginal, Levels):
            raise InputError(
                "phi", f"must be a function or a slope, unless the marginal is a table; got {phi!r}"
            )
        self.phi, self.marginal, self.name = phi, marginal, name

    def __repr__(self) -> str:
        law = self.marginal or "uniform()"
        law = law if isinstance(law, str | Levels) else marginals.describe(law)
        return f"Component({getattr(self.phi, '__name__', type(self.phi).__name__)}, {law}, name={self.name!r})"


def build_feature(phi: Any, marginal: Any, name: str) -> Feature:
    """The feature that a component describes. `name` is how errors refer to it."""
    if isinstance(marginal, Levels):
        return _from_table(phi, marginal, name)
    try:
        return _from_distribution(phi, scipy_laws.classic(marginal), name)
    except InputError as error:
        if error.argument != "marginal" or name.startswith("marginal"):
            raise
        raise InputError(f"{name}:", str(error)) from None


def _from_distribution(phi: Any, marginal: Any, name: str) -> Feature:
    if marginal is not None and scipy_laws.is_discrete(marginal):
        return series_feature(phi, marginal, name)
    slope = None
    if isinstance(phi, Polynomial) and phi.trim().degree() <= 1:
        slope = float(phi.deriv()(0.0))
        if marginal is None or scipy_laws.is_uniform(marginal):
            low, high = (0.0, 1.0) if marginal is None else map(float, marginal.support())
            call(phi, np.array([low, high]), name)
            return Line(low, high, slope, float(phi(0.0)))
    knots = (
        phi.x if isinstance(phi, PiecewiseLinear) else () if isinstance(phi, Polynomial) else None
    )
    return Curve(
        phi, continuous_law(marginal or marginals.named("uniform")), name, knots=knots, slope=slope
    )


def level_effects(phi: Any, table: Levels, name: str) -> Array:
    """φ at each level, in the table's order. A dict, or a Series whose index holds the levels, is read by level."""
    if callable(phi):
        return call(phi, np.array(table.values), name)
    missing = (
        [value for value in table.values if value not in phi] if hasattr(phi, "keys") else None
    )
    if missing and isinstance(phi, Mapping):
        raise InputError(name, f"must give an effect for every level; got none for {missing[0]!r}")
    by_level = missing == [] and (isinstance(phi, Mapping) or labels(phi))
    effect = checks.vector(name, [phi[value] for value in table.values] if by_level else phi)
    if len(effect) != len(table.values):
        raise InputError(
            name, f"must give one effect per level ({len(table.values)}); got {len(effect)}"
        )
    return effect


def _from_table(phi: Any, table: Levels, name: str) -> Feature:
    effect = level_effects(phi, table, name)
    x, order = table.codes, np.argsort(table.codes)
    labelled = table.is_text or (not table.ordered and len(x) > 2)
    shown = tuple(table.values[i] for i in order) if labelled else None
    return Discrete(
        x[order], table.probabilities[order], effect[order], labels=shown, ordered=table.ordered
    )
