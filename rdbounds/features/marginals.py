"""A feature's possible laws: a scipy.stats distribution, a histogram, or a table of levels."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy

from rdbounds._core import Array, ArrayLike, InputError, checks
from rdbounds.features.feature import Label
from rdbounds.laws import continuous_law, describe, is_discrete, scipy_laws
from rdbounds.laws.entropy import entropy as checked_entropy

MAX_LEVELS = 1_000_000
_SCIPY_NAMES = {"normal": "norm", "gaussian": "norm", "exponential": "expon"}


class Levels:
    """The law of a feature with finitely many levels.

    Parameters
    ----------
    values : iterable of float or of str, or dict
        Up to 1,000,000 distinct levels, all numbers or all text. A dict also gives their
        probabilities.
    probabilities : array_like, optional
        One for each level, summing to 1. The default is equal ones.
    ordered : bool, optional
        A tree cuts ordered levels into runs, and unordered ones into any groups. By default numbers
        are ordered, by value, and text is not. Ordered text keeps the order given.

    Examples
    --------
    >>> import rdbounds as rd
    >>> size = rd.Levels(["small", "medium", "large"], [0.25, 0.5, 0.25], ordered=True)
    >>> size
    Levels(3 ordered levels)
    >>> round(rd.AdditiveModel([rd.Component([0, 1, 2], size)]).variance, 6)
    0.5
    """

    def __init__(
        self,
        values: Iterable[Any],
        probabilities: ArrayLike | None = None,
        *,
        ordered: bool | None = None,
    ) -> None:
        if isinstance(values, Mapping) and probabilities is None:
            probabilities = list(values.values())
        self.values = _distinct_levels(values)
        self.is_text = isinstance(self.values[0], str)
        self.probabilities = _probabilities(probabilities, len(self.values))
        if ordered not in (None, True, False):
            raise InputError("ordered", f"must be true or false; got {ordered!r}")
        self.ordered = not self.is_text if ordered is None else bool(ordered)

    @property
    def codes(self) -> Array:
        """The levels as rows of features hold them: a text level is its position."""
        return np.array(range(len(self.values)) if self.is_text else self.values, dtype=float)

    def __repr__(self) -> str:
        return f"Levels({len(self.values)} {'ordered' if self.ordered else 'unordered'} levels)"


def _distinct_levels(values: Any) -> tuple[Label, ...]:
    """The levels as plain texts or plain floats, or an error that says what is wrong with them."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError("values", f"must be a list of levels; got {values!r}")
    given = list(values)
    if not 1 <= len(given) <= MAX_LEVELS:
        raise InputError("values", f"must hold 1 to {MAX_LEVELS:,} levels; got {len(given):,}")
    if all(isinstance(value, str) for value in given):
        levels = tuple(map(str, given))
    elif all(isinstance(value, numbers.Real | np.bool_) for value in given):
        levels = tuple(checks.vector("values", given).tolist())
    else:
        raise InputError("values", f"must be all numbers or all text; got {given[:6]!r}")
    if len(set(levels)) < len(levels):
        distinct, counts = np.unique(levels, return_counts=True)
        repeated = distinct[counts > 1][0].item()
        raise InputError("values", f"must be distinct; got {repeated!r} more than once")
    return levels


def _probabilities(given: ArrayLike | None, count: int) -> Array:
    """One probability for each level, rescaled to sum to 1. They are equal if none are given."""
    if given is None:
        given = np.full(count, 1 / count)
    mass = checks.vector("probabilities", given, 0, 1)
    if len(mass) != count:
        raise InputError(
            "probabilities", f"must have one entry per level ({count}); got {len(mass)}"
        )
    if abs(mass.sum() - 1) > 1e-5:
        raise InputError("probabilities", f"must sum to 1; they sum to {mass.sum():.8g}")
    return mass / mass.sum()


def distribution(marginal: Any, name: str = "marginal") -> Any:
    """Check that this is a scipy.stats distribution of one variable, with valid parameters."""
    try:
        with scipy_laws.quietly():
            low, high = marginal.support()
        given = [] if scipy_laws.is_newer(marginal) else scipy_laws.parameters(marginal).items()
        has_finite_loc_and_scale = all(
            np.isfinite(value).all() for key, value in given if key in ("loc", "scale")
        )
    except (AttributeError, TypeError, ValueError):
        rule = "must be a frozen scipy.stats distribution, such as scipy.stats.norm()"
        raise InputError(name, f"{rule}; got {marginal!r}") from None
    if not (np.ndim(low) == np.ndim(high) == 0 and low <= high and has_finite_loc_and_scale):
        raise InputError(name, f"must have valid, scalar parameters; got {describe(marginal)}")
    return marginal


def entropy(law: Any) -> float:
    """The entropy of a continuous distribution, in nats. None is uniform on [0, 1]."""
    if law is None:
        return 0.0
    if is_discrete(distribution(law)):
        raise InputError(
            "marginal",
            f"must be continuous (AdditiveModel takes discrete ones); got {describe(law)}",
        )
    return checked_entropy(continuous_law(law))


def named(
    name: str, parameters: Iterable[float] = (), keywords: Mapping[str, Any] | None = None
) -> Any:
    """The scipy.stats distribution of this name, frozen at these parameters."""
    name = _SCIPY_NAMES.get(name.lower(), name.lower())
    law = vars(scipy.stats).get(name)
    if not isinstance(law, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise InputError(
            "marginal", f"must name a scipy.stats distribution, such as norm or expon; got {name!r}"
        )
    try:
        return distribution(law(*parameters, **(keywords or {})))
    except TypeError:
        optional = "loc" if is_discrete(law) else "loc, scale"
        takes = f"{law.shapes} and optionally {optional}" if law.shapes else f"only {optional}"
        raise InputError("marginal", f"has the wrong parameters: {name} takes {takes}") from None


def histogram(edges: Array, probabilities: Array | None = None, name: str = "edges") -> Any:
    """The continuous law that is uniform inside each bin. By default they are equally likely."""
    if len(edges) < 2 or (np.diff(edges) <= 0).any():
        raise InputError(name, "must be two or more increasing numbers")
    if probabilities is not None and len(probabilities) != len(edges) - 1:
        raise InputError(
            name,
            f"must number one more than the probabilities ({len(probabilities)}); got {len(edges)}",
        )
    mass = Levels(range(len(edges) - 1), probabilities).probabilities
    return scipy.stats.rv_histogram((mass, edges), density=False, name="histogram")


def bin_edges(law: Any) -> Array:
    """The ends of an rv_histogram and the points where its density steps.

    scipy does not publish them, so they are searched for.
    """
    edges = np.array(law.support(), dtype=float)
    points = 0
    # Steps that cancel can hide between two points, so the grid must be much finer than the bins.
    while points < 8 * len(edges):
        points = max(4096, 16 * len(edges))
        # Floats are so dense around 0 that a search for a step there would be long.
        around_zero = [-5e-324, 0]
        grid = np.concatenate([edges, law.ppf(np.linspace(0, 1, points)), around_zero])
        grid = np.unique(grid.clip(edges[0], edges[-1]))
        edges = np.union1d(edges, _density_steps(law, grid))
    return edges


def _density_steps(law: Any, grid: Array) -> Array:
    """The first float after each step of a histogram's density.

    Each interval of the grid is narrowed for as long as it may hold a step, which is while the
    density differs at its ends or the distribution function bends in it.
    """
    low = grid[:-1]
    high = grid[1:]
    steps = [np.zeros(0)]
    while len(low):
        inner = np.maximum(low + 0.45 * (high - low), np.nextafter(low, np.inf))
        start, between, end = law.cdf([low, inner, high])
        bent = np.abs(between - start - (end - start) * ((inner - low) / (high - low))) > 1e-14
        stepped = law.pdf(low) != law.pdf(high)
        steps.append(high[stepped & (inner == high)])
        split = (stepped | bent) & (inner < high)
        low = np.append(low[split], inner[split])
        high = np.append(inner[split], high[split])
    return np.concatenate(steps)
