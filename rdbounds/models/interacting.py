"""Additive models with further terms in two or more features."""

import math
import numbers
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError, checks, listing
from rdbounds.features import Component, Levels, Term, cell_count, integrated
from rdbounds.models.additive import AdditiveModel
from rdbounds.models.base import Structure

MAX_TERMS = 50
#: The most features in one term, and in all the terms together.
MAX_ORDER = 20
MAX_JOINED = 64
#: The most cells over which the best tree is found by recursion.
MAX_CELLS = 3**12
_MAX_LEVELS = 100


class Interaction:
    """A term of f in two or more features.

    Parameters
    ----------
    phi : callable, float or array_like
        A vectorised function of those features, or a number: the coefficient of their product. If
        each feature has a table of levels it may be a table of effects, with an axis for each
        feature in the order of its levels. A DataFrame is matched to the levels by its labels. The
        term must have a finite variance.
    features : iterable of int or str
        The features, by position from 0 or by name. There may be up to 20, of which 4 may be
        continuous.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.Interaction(2.0, features=(0, 1))
    Interaction(2.0, features=(0, 1))
    """

    def __init__(self, phi: Any, features: Iterable[int | str]) -> None:
        if isinstance(features, str) or not isinstance(features, Iterable):
            raise InputError("features", f"must be a list of positions or names; got {features!r}")
        self.features = tuple(
            j if isinstance(j, str) else checks.whole("features", j, 0) for j in features
        )
        if not 2 <= len(self.features) <= MAX_ORDER:
            raise InputError(
                "features",
                f"of an interaction must number 2 to {MAX_ORDER}; got {len(self.features)}",
            )
        if isinstance(phi, numbers.Real):
            phi = checks.number("phi", phi, -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
        self.phi = phi

    def __repr__(self) -> str:
        if isinstance(self.phi, float):
            shown = str(self.phi)
        else:
            shown = getattr(self.phi, "__name__", type(self.phi).__name__)
        return f"Interaction({shown}, features={self.features})"


class InteractionModel(AdditiveModel):
    """f(x) = intercept + Σ φ_j(x_j) + Σ_S g_S(x_S), on independent features.

    Parameters
    ----------
    components : iterable of Component
        One for each feature, with its law. Give `Component(0)` to a feature that acts only
        through interactions.
    interactions : iterable of Interaction, optional
        Up to 50 terms g_S, on up to 64 features in all. With none, every result is that of the
        `AdditiveModel`.
    intercept : float, default 0
        The constant term of f.
    **rest
        `sigma2` and `warnings`, as in `AdditiveModel`. A `correlation` cannot go with
        interactions.

    Examples
    --------
    >>> import rdbounds as rd
    >>> bit = rd.Component(0, {-1: 0.5, 1: 0.5})
    >>> parity = rd.InteractionModel([bit] * 3, [rd.Interaction(1, features=(0, 1, 2))])
    >>> parity.variance, rd.leaf_budget(parity, leaves=4).upper
    (1.0, 0.75)
    """

    def __init__(
        self,
        components: Iterable[Component],
        interactions: Iterable[Any] = (),
        intercept: float = 0.0,
        **rest: Any,
    ) -> None:
        given = _checked_list(interactions)
        if given and rest.get("correlation") is not None:
            raise InputError(
                "correlation", "cannot go with interactions, whose floor needs independent features"
            )
        super().__init__(components, intercept, **rest)
        self.interactions = tuple(
            one for one in given if not (isinstance(one.phi, float) and one.phi == 0)
        )
        self.terms = tuple(map(self._term, self.interactions))
        if len(self.joined) > MAX_JOINED:
            raise InputError(
                "interactions", f"must join at most {MAX_JOINED} features; got {len(self.joined)}"
            )
        #: The terms' means and variances, from a grid of their features' values.
        self.grid = integrated(
            self.terms, {j: self.feature(j) for j in self.joined}, float(self.variances.sum())
        )
        if self.terms:
            self.kind = "interaction"

    def _position(self, feature: int | str) -> int:
        """The position of a feature that an interaction gives by position or by name."""
        if isinstance(feature, str):
            names = self.names or ()
            if names.count(feature) == 1:
                return names.index(feature)
            rule = f"name one of {listing(names)}"
        elif feature < self.d:
            return feature
        else:
            rule = f"be below {self.d}"
        raise InputError("an interaction's feature", f"must {rule}; got {feature!r}")

    def _term(self, given: Interaction) -> Term:
        """The interaction as a function of its features' coded values."""
        features = tuple(map(self._position, given.features))
        name = f"the interaction of {' and '.join(map(self.name, features))}"
        if len(set(features)) < len(features):
            raise InputError(
                name, "must have distinct features; a power of one feature belongs in its component"
            )
        laws = [self.components[j].marginal for j in features]
        phi = _checked(given.phi, laws, name)
        return Term(features, partial(_evaluated, phi, laws), name)

    @property
    def structure(self) -> Structure:
        return Structure.INTERACTING if self.terms else super().structure

    @cached_property
    def mean(self) -> float:
        return math.fsum([super().mean, *self.grid.means[: len(self.terms)]])

    @cached_property
    def variance(self) -> float:
        return float(self.variances.sum() + self.grid.added) if self.terms else super().variance

    @cached_property
    def influence(self) -> Array:
        """For each feature, the variances of its component and of all the terms that it is in."""
        influence = self.variances.copy()
        for term, variance in zip(self.terms, self.grid.variances, strict=False):
            influence[list(term.features)] += variance
        return influence

    def few_cells(self, features: Iterable[int]) -> bool:
        """Whether these features are finite, and every tree on them can be searched."""
        chosen = [self.feature(j) for j in islice(features, MAX_ORDER + 1)]
        if len(chosen) > MAX_ORDER:
            return False
        # The work is about the number of cells, times the number of ways to split the root.
        first_splits = 0
        for feature in chosen:
            if feature.numerical or not feature.levels or feature.levels > _MAX_LEVELS:
                return False
            if feature.ordered:
                first_splits += feature.levels - 1
            else:
                first_splits += 2 ** (feature.levels - 1) - 1
        # The work allowed is that of 12 bits, which have 12 first splits.
        return cell_count(chosen) * max(first_splits, 12) <= 12 * MAX_CELLS

    @property
    def rigour(self) -> str:
        return "exact" if self.terms and self.few_cells(self.active) else super().rigour

    def describe(self) -> dict[str, Any]:
        if not self.terms:
            return super().describe()
        names = [[self.name(j) for j in term.features] for term in self.terms]
        return super().describe() | {"interactions": names}


def _checked_list(interactions: Any) -> tuple[Interaction, ...]:
    """The interactions as a tuple, if there are not too many and each is an Interaction."""
    given = tuple(interactions) if isinstance(interactions, Iterable) else None
    if given is None or not all(isinstance(one, Interaction) for one in given):
        raise InputError("interactions", f"must be a list of Interaction; got {interactions!r:.60}")
    if len(given) > MAX_TERMS:
        raise InputError("interactions", f"must number at most {MAX_TERMS}; got {len(given):,}")
    return given


def _checked(phi: Any, laws: list[Any], name: str) -> Any:
    """An interaction's `phi`, checked against its features' laws.

    A function or a coefficient stays as it is. A table becomes an array, with the levels on each
    axis in increasing order, and text levels in the order of their own table.
    """
    if isinstance(phi, float) and any(isinstance(law, Levels) and law.is_text for law in laws):
        raise InputError(name, "cannot multiply text levels; give a table of effects")
    if callable(phi) or isinstance(phi, float):
        return phi
    if not all(isinstance(law, Levels) for law in laws):
        raise InputError(
            name, f"must be a function or a number, unless each law is a Levels; got {phi!r:.60}"
        )
    shape = tuple(len(law.values) for law in laws)
    try:
        if hasattr(phi, "columns"):
            phi = phi.loc[tuple(list(law.values) for law in laws)]
        table = np.array(phi, float)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            name, f"must have a number for each combination of levels; {error}"
        ) from None
    if table.shape != shape:
        raise InputError(
            name,
            f"must have a table of shape {shape}, with an axis for each feature; got {table.shape}",
        )
    return table[np.ix_(*(np.argsort(law.codes) for law in laws))]


def _evaluated(phi: Any, laws: list[Any], *columns: Array) -> Any:
    """The term at coded values, in which a text level is its position in its table."""
    if callable(phi):
        return phi(*map(_decoded, laws, columns))
    if np.ndim(phi) == 0:
        return math.prod(columns, start=phi)
    pairs = zip(laws, columns, strict=True)
    return phi[tuple(np.sort(law.codes).searchsorted(column) for law, column in pairs)]


def _decoded(law: Any, column: Array) -> Array:
    """A feature's values as a user's function expects them, with text levels as text."""
    if isinstance(law, Levels) and law.is_text:
        return np.take(law.values, column.astype(int))
    return column
