"""What floors and ceilings may ask of a model."""

import copy
from abc import ABC, abstractmethod
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from rdbounds._core import Array, ArrayLike, InputError, checks, taken
from rdbounds.features import Feature, Term, latent

#: The most values that a model's summary lists in full.
ECHOED = 100
#: The most distinct pairs of a function and a law in one model. Each is integrated on its own.
MAX_SHAPES = 2000


class Structure(Enum):
    """How a model's features combine. Each value is the phrase that messages use."""

    INDEPENDENT = "an additive model on independent features"
    COPULA = "an additive model on correlated features"
    INTERACTING = "a model with interactions"


class Bits(NamedTuple):
    """Two-level features: feature `index[i]` adds `beta[i]` to f with probability `pi[i]`."""

    index: Array  # type: ignore[assignment]
    beta: Array
    pi: Array

    def take(self, keep: Array) -> "Bits":
        return taken(self, keep)


class Lines(NamedTuple):
    """Continuous features with straight components: their slopes, and their entropies in nats."""

    index: Array  # type: ignore[assignment]
    beta: Array
    entropy: Array


class Family(NamedTuple):
    """Features with one law: the component of `index[i]` is `factor[i]` times that of `shape`."""

    shape: Feature
    index: Array  # type: ignore[assignment]
    factor: Array


NO_BITS = Bits(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0))


class Model(ABC):
    """Anything that a bound can be computed for."""

    kind: str
    d: int
    #: The noise variance to use when a call gives none.
    sigma2: float | None = None
    #: Doubts about the model itself, shown with every result.
    warnings: tuple[str, ...] = ()
    #: The correlation matrix of the Gaussian copula that joins the features; None if there is none.
    correlation: Array | None = None

    @property
    def structure(self) -> Structure:
        """How the features combine. Each method declines a structure that its proof omits."""
        return Structure.INDEPENDENT if self.correlation is None else Structure.COPULA

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """A short summary, as plain data."""

    def __repr__(self) -> str:
        summary = self.describe()
        shown = [key for key in summary if key not in ("kind", "correlation")]
        facts = ", ".join(f"{key}={summary[key]!r}" for key in shown)
        return f"{type(self).__name__}({facts})"


class FullModel(Model):
    """f(x) = intercept + Σ φ_j(x_j) + any further `terms`, for features of known laws.

    The features are independent, or joined by a Gaussian copula.
    """

    intercept: float = 0.0
    names: tuple[str, ...] | None = None
    #: The further terms of f, each in several features.
    terms: tuple[Term, ...] = ()

    @abstractmethod
    def feature(self, j: int) -> Feature:
        """Feature j, counted from 0."""

    @abstractmethod
    def bits(self) -> Bits:
        """The features with at most two levels."""

    @abstractmethod
    def families(self) -> list[Family]:
        """All the other features."""

    def lines(self) -> Lines | None:
        """The families as straight lines, or None unless f is linear."""
        if self.structure not in (Structure.INDEPENDENT, Structure.COPULA):
            return None
        parts = [Lines(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0))]
        for shape, index, factor in self.families():
            line = shape.line()
            if line is None:
                return None
            slope, entropy = line
            parts.append(Lines(index, factor * slope, np.full(len(index), entropy)))
        return Lines(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def variances(self) -> Array:
        """Var φ_j for each feature."""
        result = np.empty(self.d)
        index, beta, pi = self.bits()
        result[index] = beta * beta * (pi * (1 - pi))
        for shape, index, factor in self.families():
            result[index] = factor * factor * shape.variance
        result.flags.writeable = False
        return result

    @property
    def influence(self) -> Array:
        """For each feature, the variances of the terms that hold it, added up."""
        return self.variances

    @cached_property
    def variance(self) -> float:
        """Var f. Under a copula, whatever is in doubt is added."""
        if self.structure is Structure.INDEPENDENT:
            return float(self.variances.sum())
        assert self.correlation is not None
        return latent.checked_variance([self.feature(j) for j in range(self.d)], self.correlation)

    @cached_property
    def joined(self) -> list[int]:
        """The features that occur in some term."""
        return sorted({j for term in self.terms for j in term.features})

    @cached_property
    def active(self) -> list[int]:
        """The features on which f may depend."""
        return np.union1d(np.flatnonzero(self.variances), self.joined).astype(int).tolist()

    @cached_property
    def blocks(self) -> list[Array]:
        """The groups of two or more correlated features that are independent of all others."""
        if self.correlation is None:
            return []
        linked = self.correlation != 0
        _, block_of = scipy.sparse.csgraph.connected_components(linked, directed=False)
        sizes = np.bincount(block_of)
        return [np.flatnonzero(block_of == block) for block in np.flatnonzero(sizes > 1)]

    @cached_property
    def independent(self) -> "FullModel":
        """The model with the same components and marginals, and no correlation."""
        twin = copy.copy(self)
        # The copy must also forget the cached values that depend on the correlation.
        for name in ("correlation", "variance", "blocks"):
            vars(twin).pop(name, None)
        return twin

    def _summary(self, **own: Any) -> dict[str, Any]:
        """What `describe` gives, around the facts that belong to one kind of model."""
        facts = {"kind": self.kind, "d": self.d, **own, "intercept": self.intercept}
        if self.correlation is None:
            return facts
        pairs = self.correlation[np.triu_indices(self.d, 1)]
        if self.d <= ECHOED:
            facts["correlation"] = self.correlation.tolist()
        facts["correlation_range"] = [float(pairs.min()), float(pairs.max())]
        return facts

    @property
    @abstractmethod
    def mean(self) -> float:
        """E f."""

    @property
    def rigour(self) -> str:
        """What this model's results rest on: exact formulas, quadrature, or random draws."""
        if self.structure is not Structure.INDEPENDENT:
            return "statistical"
        integrated = any(shape.numerical and factor.any() for shape, _, factor in self.families())
        return "quadrature" if integrated else "exact"

    @property
    def numerical(self) -> bool:
        """Whether results rest on quadrature or draws."""
        return self.rigour != "exact"

    def name(self, j: int) -> str:
        """What results call feature j, counted from 0."""
        return self.names[j] if self.names else f"x{j + 1}"

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Array:
        """n rows of features. A text level is given as its position in its table."""
        n = checks.whole("n", n, 1, 10**9 // self.d)
        rng = np.random.default_rng(seed)
        if self.correlation is not None:
            scores = np.linalg.cholesky(self.correlation) @ rng.standard_normal((self.d, n))
            return self.rows_at(scores)
        shares = rng.random((self.d, n))
        return np.column_stack([self.feature(j).quantile(shares[j]) for j in range(self.d)])

    def rows_at(self, scores: Array) -> Array:
        """The rows that have these normal scores, which come as one row for each feature."""
        return np.array([latent.value_at(self.feature(j), scores[j]) for j in range(self.d)]).T

    def evaluate(self, X: ArrayLike) -> Array:
        """f at each row of X, coded as by `sample`."""
        rows = np.asarray(X, dtype=float)
        if rows.ndim != 2 or rows.shape[1] != self.d:
            raise InputError(
                "X", f"must have one column per feature ({self.d}); got shape {rows.shape}"
            )
        total = np.full(len(rows), self.intercept)
        for j in range(self.d):
            total += self.feature(j).evaluate(rows[:, j])
        for term in self.terms:
            total += term.evaluate(rows.T)
        return total


def echo(name: str, values: Any) -> dict[str, Any]:
    """A summary's entry: all the values if they are few, else ten under the key `name`_head."""
    shown = np.array(values[: ECHOED + 1], dtype=object).tolist()
    return {name: shown} if len(shown) <= ECHOED else {f"{name}_head": shown[:10]}


def full_model(model: Any) -> FullModel:
    """Check that the model gives the full law of its features."""
    if not isinstance(model, FullModel):
        kinds = "BooleanModel, LinearModel or AdditiveModel, or an InteractionModel"
        raise InputError("model", f"must be a {kinds}; got {type(model).__name__}")
    return model
