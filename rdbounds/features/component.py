"""One term of an additive model, as the user describes it."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.features import marginals
from rdbounds.features.marginals import Levels


class PiecewiseLinear:
    """The function that joins the points (x, y) by straight lines and is flat beyond them."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        self.x = checks.vector("x", x)
        self.y = checks.vector("y", y)
        if len(self.x) != len(self.y):
            raise InputError("y", f"must have one entry per x ({len(self.x)}); got {len(self.y)}")
        falls = np.flatnonzero(np.diff(self.x) <= 0)
        if len(falls):
            i = falls[0]
            raise InputError("x", f"must increase; got {self.x[i]:g} then {self.x[i + 1]:g}")

    def __call__(self, x: Array) -> Array:
        return np.interp(x, self.x, self.y)


class Component:
    """A term φ(x) and the law of its feature x.

    Parameters
    ----------
    phi : callable, float, list or dict
        A vectorised function, or a number for a slope. With a table of levels it may also be a
        list or a dict that gives each level's effect. It must have a finite variance under the law.
    marginal : scipy.stats distribution, Levels or dict, optional
        The law of x. It is a continuous or discrete distribution, such as `norm()` or `Normal()`,
        or a table of levels. A dict maps each level to its probability. The default is uniform on
        [0, 1].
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
        if isinstance(phi, numbers.Real):
            phi = _from_slope(phi, marginal)
        if not callable(phi) and not isinstance(marginal, Levels):
            rule = "must be a function or a slope, unless the marginal is a table"
            raise InputError("phi", f"{rule}; got {phi!r}")
        self.phi = phi
        self.marginal = marginal
        self.name = name

    def __repr__(self) -> str:
        if self.marginal is None:
            law = "uniform()"
        elif isinstance(self.marginal, Levels):
            law = repr(self.marginal)
        else:
            law = marginals.describe(self.marginal)
        function = getattr(self.phi, "__name__", type(self.phi).__name__)
        return f"Component({function}, {law}, name={self.name!r})"


def _from_slope(slope: Any, marginal: Any) -> Any:
    """The component that a number stands for. On text levels, 0 means that they have no effect."""
    if slope == 0 and isinstance(marginal, Levels) and marginal.is_text:
        return [0.0] * len(marginal.values)
    slope = checks.number("phi", slope, -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
    return Polynomial([0.0, slope])
