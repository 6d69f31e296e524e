"""Models given by one coefficient per feature."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.data.names import labels, order_by_name
from rdbounds.features import Discrete, Feature, Scaled, build_feature, marginals
from rdbounds.models.base import (
    ECHOED,
    MAX_SHAPES,
    NO_BITS,
    Bits,
    Family,
    FullModel,
    Lines,
    Model,
    echo,
)
from rdbounds.models.correlation import checked_correlation


def _names(beta: Any) -> tuple[str, ...] | None:
    """A Series names its features, if its index holds distinct texts."""
    index: Any = getattr(beta, "index", None)
    if not hasattr(index, "unique"):
        return None
    all_texts = all(isinstance(name, str) and name for name in index)
    return tuple(index) if all_texts and index.is_unique else None


class _Coefficients(FullModel):
    """What the two linear models share."""

    def __init__(self, beta: ArrayLike, intercept: float, correlation: ArrayLike | None) -> None:
        self.beta = checks.vector("beta", beta)
        self.d = len(self.beta)
        self.names = _names(beta)
        self.intercept = checks.number(
            "intercept", intercept, -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE
        )
        if correlation is not None:
            self.correlation = checked_correlation(correlation, self.d, labels(beta))


@lru_cache(maxsize=1024)
def _bit(beta: float, pi: float) -> Feature:
    """Equal bits are one object, so that what is worked out for one serves the others."""
    return Discrete(np.array([0.0, 1.0]), np.array([1 - pi, pi]), np.array([0.0, beta]))


class BooleanModel(_Coefficients):
    """f(x) = intercept + Σ β_j x_j for features that are 0 or 1.

    Parameters
    ----------
    beta : array_like
        One coefficient for each feature. A Series names the features.
    pi : float or array_like, default 0.5
        P(x_j = 1): one number, or one for each feature.
    intercept : float, default 0
        The value of f where every feature is 0.
    correlation : array_like or DataFrame, optional
        The d × d correlation matrix of a Gaussian copula that joins the features, for d up to
        1,000. It is the correlation of their normal scores. Without it they are independent.
        A DataFrame is matched to a Series of coefficients by name, and may hold only a triangle.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.BooleanModel([1, 1]).variance
    0.5
    >>> round(rd.BooleanModel([1, 1], correlation=[[1, 0.5], [0.5, 1]]).variance, 4)
    0.6667
    """

    kind = "boolean"

    def __init__(
        self,
        beta: ArrayLike,
        pi: ArrayLike = 0.5,
        *,
        intercept: float = 0.0,
        correlation: ArrayLike | None = None,
    ) -> None:
        super().__init__(beta, intercept, correlation)
        given = checks.vector("pi", pi, 0, 1)
        if np.ndim(pi) and len(given) != self.d:
            raise InputError(
                "pi", f"must be one number, or one per coefficient ({self.d}); got {len(given)}"
            )
        if hasattr(pi, "iloc"):
            order = order_by_name(labels(beta), "pi", "entry", labels(pi))
            if order is not None:
                given = given[order]
        self.pi = np.broadcast_to(given, (self.d,))

    def feature(self, j: int) -> Feature:
        return _bit(float(self.beta[j]), float(self.pi[j]))

    def bits(self) -> Bits:
        return Bits(np.arange(self.d), self.beta, self.pi)

    def families(self) -> list[Family]:
        return []

    @cached_property
    def mean(self) -> float:
        return math.fsum(np.append(self.beta * self.pi, self.intercept))

    def describe(self) -> dict[str, Any]:
        pi = {"pi": float(self.pi[0])} if (self.pi == self.pi[0]).all() else echo("pi", self.pi)
        return self._summary(**echo("beta", self.beta), **pi)


class LinearModel(_Coefficients):
    """f(x) = intercept + Σ β_j x_j for continuous features.

    Parameters
    ----------
    beta : array_like
        One coefficient for each feature. A Series names the features.
    marginal : frozen scipy.stats distribution or list of them, optional
        The law of every feature, or of each. The default is uniform on [0, 1].
    intercept : float, default 0
        The value of f where every feature is 0.
    correlation : array_like or DataFrame, optional
        The d × d correlation matrix of a Gaussian copula that joins the features, for d up to
        1,000. It is the correlation of their normal scores. Without it they are independent.
        A DataFrame is matched to a Series of coefficients by name, and may hold only a triangle.

    Examples
    --------
    >>> import rdbounds as rd
    >>> from scipy import stats
    >>> round(rd.LinearModel([1, 1, 2]).variance, 4)
    0.5
    >>> round(rd.LinearModel([1, -1], stats.norm(), correlation=[[1, 0.9], [0.9, 1]]).variance, 4)
    0.2
    """

    kind = "linear"

    def __init__(
        self,
        beta: ArrayLike,
        marginal: Any = None,
        *,
        intercept: float = 0.0,
        correlation: ArrayLike | None = None,
    ) -> None:
        super().__init__(beta, intercept, correlation)
        self.marginal = marginal
        # The distinct laws, and which of them each feature has.
        self._laws = [marginal]
        self._law_of = np.broadcast_to(0, (self.d,))
        if isinstance(marginal, Sequence | np.ndarray) and not isinstance(marginal, str):
            if len(marginal) != self.d:
                raise InputError(
                    "marginal",
                    f"must be one, or one per coefficient ({self.d}); got {len(marginal)}",
                )
            self._laws, self._law_of = _distinct(marginal)
        self._entropies = np.array([marginals.entropy(law) for law in self._laws])
        log_largest_term = np.log(np.abs(self.beta).max() or 1.0) + self._entropies.max()
        if log_largest_term > math.log(checks.MAX_MAGNITUDE):
            raise InputError(
                "beta", f"times the scale of its feature must stay below {checks.MAX_MAGNITUDE:g}"
            )

    @cached_property
    def _shapes(self) -> list[Feature]:
        """The component φ(x) = x under each distinct law.

        These are built on first use, since Lemma 4.1 needs only the entropies, and holds even
        where the variance is infinite.
        """
        if len(self._laws) > MAX_SHAPES:
            raise InputError(
                "marginal",
                f"must hold at most {MAX_SHAPES:,} distinct laws; got {len(self._laws):,}",
            )
        shapes = []
        for law in self._laws:
            name = f"marginal {marginals.describe(law)}" if law else "marginal"
            shapes.append(build_feature(Polynomial([0.0, 1.0]), law, name))
        return shapes

    def law(self, j: int) -> Any:
        """The law of feature j, counted from 0. None is uniform on [0, 1]."""
        return self._laws[self._law_of[j]]

    def feature(self, j: int) -> Feature:
        return Scaled(self._shapes[self._law_of[j]], float(self.beta[j]))

    def bits(self) -> Bits:
        return NO_BITS

    def families(self) -> list[Family]:
        families = []
        for k, shape in enumerate(self._shapes):
            index = np.flatnonzero(self._law_of == k)
            families.append(Family(shape, index, self.beta[index]))
        return families

    def lines(self) -> Lines:
        return Lines(np.arange(self.d), self.beta, self._entropies[self._law_of])

    @cached_property
    def mean(self) -> float:
        means = np.array([shape.mean for shape in self._shapes])
        return math.fsum(np.append(self.beta * means[self._law_of], self.intercept))

    def describe(self) -> dict[str, Any]:
        laws = [_describe(law) for law in self._laws[:ECHOED]]
        marginal = {"marginal": laws[0]} if len(laws) == 1 else {"marginals": laws}
        return self._summary(**echo("beta", self.beta), **marginal)


def _describe(law: Any) -> str:
    return "uniform(0, 1)" if law is None else marginals.describe(law)


def _distinct(laws: Any) -> tuple[list[Any], Array]:
    """The distinct laws, and which of them each feature has."""
    # Laws are told apart as objects, and numbered as they are first met.
    seen: dict[int, int] = {}
    law_of = np.array([seen.setdefault(id(law), len(seen)) for law in laws])
    _, first_uses = np.unique(law_of, return_index=True)
    return [laws[j] for j in first_uses], law_of


class SlopeModel(Model):
    """Only what Theorem C.1 assumes, so the features may be dependent.

    The features lie in [0, 1]^d. On some box of this `volume` their density is at least
    `q_min`, and |φ_j′| ≥ |β_j|.

    Parameters
    ----------
    beta : array_like
        The least slope of each component within the box.
    q_min : float, default 1
        The least density of the features within the box.
    volume : float, default 1
        The volume of the box. Its product with `q_min` is at most 1.

    Examples
    --------
    >>> import rdbounds as rd
    >>> rd.SlopeModel([1, 0.5], q_min=0.5, volume=0.8)
    SlopeModel(d=2, beta=[1.0, 0.5], q_min=0.5, volume=0.8)
    """

    kind = "slopes"

    def __init__(self, beta: ArrayLike, q_min: float = 1.0, volume: float = 1.0) -> None:
        self.beta = checks.vector("beta", beta)
        self.d = len(self.beta)
        self.q_min = checks.number("q_min", q_min, 0)
        self.volume = checks.number("volume", volume, 0, 1, above=True)
        if self.q_min * self.volume > 1 + 1e-15:
            raise InputError(
                "q_min", f"times the volume is a probability, so at most 1; got {q_min} × {volume}"
            )

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "d": self.d,
            **echo("beta", self.beta),
            "q_min": self.q_min,
            "volume": self.volume,
        }
