"""Any additive model."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.features import Component, Feature, build_feature
from rdbounds.models.base import MAX_SHAPES, Bits, Family, FullModel, echo
from rdbounds.models.correlation import checked_correlation

MAX_COMPONENTS = 1_000_000


class AdditiveModel(FullModel):
    """f(x) = intercept + Σ φ_j(x_j), with one `Component` per feature.

    Parameters
    ----------
    components : iterable of Component
        The terms of f. List one several times for several features that share its law and its
        function.
    intercept : float, default 0
        The constant term of f.
    sigma2 : float, optional
        The noise variance to use when a call gives none.
    warnings : iterable of str, optional
        Doubts about the model, shown with every result.
    correlation : array_like or DataFrame, optional
        The d × d correlation matrix of a Gaussian copula that joins the features, for d up to
        1,000. It is the correlation of their normal scores. Without it they are independent.
        A DataFrame with the components' names is matched to them by name. Text levels follow
        their score in the order of their table.

    Examples
    --------
    >>> import rdbounds as rd
    >>> soil = rd.Component({"clay": 0, "sand": 1}, {"clay": 0.5, "sand": 0.5}, name="soil")
    >>> model = rd.AdditiveModel([rd.Component(lambda x: x**2, name="rain"), soil])
    >>> model.names, round(model.variance, 4)
    (('rain', 'soil'), 0.3389)
    """

    kind = "additive"

    def __init__(
        self,
        components: Iterable[Component],
        intercept: float = 0.0,
        *,
        sigma2: float | None = None,
        warnings: Iterable[str] = (),
        correlation: ArrayLike | None = None,
    ) -> None:
        if not isinstance(components, Iterable):
            raise InputError("components", f"must be a list of Component; got {components!r}")
        self.components = tuple(components)
        self.d = len(self.components)
        if not 1 <= self.d <= MAX_COMPONENTS:
            raise InputError("components", f"must number 1 to {MAX_COMPONENTS:,}; got {self.d:,}")
        self.intercept = checks.number(
            "intercept", intercept, -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE
        )
        self.sigma2 = None if sigma2 is None else checks.noise(sigma2)
        self.warnings = (warnings,) if isinstance(warnings, str) else tuple(map(str, warnings))

        groups = _groups_of_copies(self.components)
        self.names = _names(self.components)
        self.correlation = checked_correlation(correlation, self.d, self.names)
        self._groups = [self._family(index) for index in groups]
        self._group_of = np.empty(self.d, dtype=int)
        for group, index in enumerate(groups):
            self._group_of[index] = group

    def _family(self, index: Array) -> Family:
        """Integrate a component once, for all the features that are copies of it."""
        component = self.components[index[0]]
        name = f"component {self.name(index[0])!r}"
        shape = build_feature(component.phi, component.marginal, name)
        return Family(shape, index, np.ones(len(index)))

    def feature(self, j: int) -> Feature:
        return self._groups[self._group_of[j]].shape

    def bits(self) -> Bits:
        by_group = np.array([_bit(group.shape) for group in self._groups])
        beta, pi = by_group[self._group_of].T
        index = np.flatnonzero(~np.isnan(pi))
        return Bits(index, beta[index], pi[index])

    def families(self) -> list[Family]:
        return [group for group in self._groups if group.shape.levels not in (1, 2)]

    @cached_property
    def mean(self) -> float:
        means = [len(group.index) * group.shape.mean for group in self._groups]
        return math.fsum([self.intercept, *means])

    def describe(self) -> dict[str, Any]:
        return self._summary(**echo("features", self.names))


def _groups_of_copies(components: tuple[Component, ...]) -> list[Array]:
    """The indices of the features, in groups that share one function object and one law object."""
    groups: dict[tuple[int, int], list[int]] = {}
    for j, component in enumerate(components):
        if not isinstance(component, Component):
            raise InputError("components", f"must all be Component; entry {j + 1} is {component!r}")
        groups.setdefault((id(component.phi), id(component.marginal)), []).append(j)
    if len(groups) > MAX_SHAPES:
        rule = f"must include at most {MAX_SHAPES:,} distinct ones"
        raise InputError("components", f"{rule}; got {len(groups):,}")
    return [np.array(index) for index in groups.values()]


def _bit(shape: Any) -> tuple[float, float]:
    """β and π of a feature with at most two levels, and NaN for any other."""
    if shape.levels not in (1, 2):
        return np.nan, np.nan
    return shape.effect[-1] - shape.effect[0], shape.parts.mass[1:].sum()


def _names(components: tuple[Component, ...]) -> tuple[str, ...]:
    """A name per feature: x1, x2, … where none is given, and name[1], name[2], … for copies."""
    totals = Counter(component.name for component in components)
    seen: Counter[str] = Counter()
    names = []
    for j, component in enumerate(components):
        name = component.name or f"x{j + 1}"
        seen[name] += 1
        names.append(f"{name}[{seen[name]}]" if totals[name] > 1 else name)
    return tuple(names)
