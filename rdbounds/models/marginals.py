"""The laws that a feature may have: a scipy.stats distribution, or a table of levels."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rdbounds._core import checks
from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError
from rdbounds.models.feature import Label

MAX_LEVELS = 1_000_000


class Levels:
    """A table of levels: numbers or text, with their probabilities (equal if left out).

    A tree cuts ordered levels into runs, and unordered ones into any groups. Numbers are ordered by value unless
    `ordered=False`; text is unordered unless `ordered=True`, which keeps the order given.
    """

    def __init__(
        self, values: Iterable[Any], probabilities: ArrayLike | None = None, *, ordered: bool | None = None
    ) -> None:
        if isinstance(values, Mapping) and probabilities is None:
            probabilities = list(values.values())
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError("values", f"must be a list of levels; got {values!r}")
        given = list(values)
        if not 1 <= len(given) <= MAX_LEVELS:
            raise InputError("values", f"must hold 1 to {MAX_LEVELS:,} levels; got {len(given):,}")
        self.is_text = all(isinstance(value, str) for value in given)
        if not self.is_text and not all(isinstance(value, numbers.Real | np.bool_) for value in given):
            raise InputError("values", f"must be all numbers or all text; got {given[:6]!r}")
        self.values: tuple[Label, ...] = tuple(
            map(str, given) if self.is_text else checks.vector("values", given).tolist()
        )
        if len(set(self.values)) < len(given):
            distinct, counts = np.unique(self.values, return_counts=True)
            raise InputError("values", f"must be distinct; got {distinct[counts > 1][0].item()!r} more than once")
        self.probabilities = _probabilities(probabilities, len(given))
        if ordered not in (None, True, False):
            raise InputError("ordered", f"must be true or false; got {ordered!r}")
        self.ordered = not self.is_text if ordered is None else bool(ordered)

    def __repr__(self) -> str:
        return f"Levels({len(self.values)} {'ordered' if self.ordered else 'unordered'} levels)"


def _probabilities(given: ArrayLike | None, count: int) -> Array:
    mass = np.full(count, 1 / count) if given is None else checks.vector("probabilities", given, 0, 1)
    if len(mass) != count:
        raise InputError("probabilities", f"must have one entry per level ({count}); got {len(mass)}")
    if abs(mass.sum() - 1) > 1e-5:
        raise InputError("probabilities", f"must sum to 1; they sum to {mass.sum():.8g}")
    return mass / mass.sum()


def distribution(marginal: Any, name: str = "marginal") -> Any:
    """Check that this is a univariate scipy.stats distribution with valid parameters."""
    try:
        low, high = marginal.support()
        valid = np.ndim(low) == 0 and low <= marginal.ppf(0.5) <= high and callable(marginal.isf)
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            name, f"must be a frozen scipy.stats distribution, such as scipy.stats.norm(); got {marginal!r}"
        ) from None
    if not valid:
        raise InputError(name, f"must have valid, scalar parameters; got {describe(marginal)}")
    return marginal


def is_discrete(marginal: Any) -> bool:
    return hasattr(getattr(marginal, "dist", marginal), "pmf")


def family(marginal: Any) -> str:
    """The distribution's name in scipy.stats."""
    return str(getattr(getattr(marginal, "dist", marginal), "name", "distribution"))


def is_uniform(marginal: Any) -> bool:
    return type(getattr(marginal, "dist", marginal)).__name__ == "uniform_gen"


def describe(marginal: Any) -> str:
    arguments = [str(value) for value in getattr(marginal, "args", ())]
    arguments += [f"{key}={value}" for key, value in getattr(marginal, "kwds", {}).items()]
    return f"{family(marginal)}({', '.join(arguments)})"


def entropy(law: Any) -> float:
    if law is None:
        return 0.0
    if is_discrete(distribution(law)):
        raise InputError("marginal", f"must be continuous (AdditiveModel takes discrete ones); got {describe(law)}")
    entropy = float(law.entropy())
    if not math.isfinite(entropy):
        raise InputError("marginal", f"must have a finite entropy; {describe(law)} has {entropy}")
    return entropy


def named(name: str, parameters: Iterable[float] = (), keywords: Mapping[str, float] | None = None) -> Any:
    """The scipy.stats distribution of this name, frozen at these parameters."""
    from scipy import stats

    name = {"normal": "norm", "gaussian": "norm", "exponential": "expon"}.get(name.lower(), name.lower())
    law = vars(stats).get(name)
    if not isinstance(law, stats.rv_continuous | stats.rv_discrete):
        raise InputError("marginal", f"must name a scipy.stats distribution, such as norm or expon; got {name!r}")
    try:
        return distribution(law(*parameters, **(keywords or {})))
    except TypeError:
        optional = "loc" if is_discrete(law) else "loc, scale"
        takes = f"{law.shapes} and optionally {optional}" if law.shapes else f"only {optional}"
        raise InputError("marginal", f"has the wrong parameters: {name} takes {takes}") from None


def enumerate_levels(marginal: Any) -> tuple[Array, Array, bool]:
    """The levels and probabilities of a discrete distribution, and whether negligible tails were cut off."""
    table = getattr(marginal, "dist", marginal)
    low, high = marginal.support()
    if hasattr(table, "xk"):
        return table.xk + (low - table.xk[0]) + 0.0, table.pk / table.pk.sum(), False
    centre, reach = float(marginal.ppf(0.5)), 64
    while True:
        x = np.arange(max(low, centre - reach), min(high, centre + reach) + 1, dtype=float)
        mass = marginal.pmf(x)
        open_ends = [mass[end] for end, limit in ((0, low), (-1, high)) if x[end] != limit]
        if max(open_ends, default=0) < 1e-40 or len(x) >= MAX_LEVELS:
            break
        reach *= 2
    if abs(mass.sum() - 1) > 1e-6:
        raise InputError("marginal", f"must put its mass on at most {MAX_LEVELS:,} levels; got {describe(marginal)}")
    return x[mass > 0], mass[mass > 0] / mass.sum(), bool(open_ends)
