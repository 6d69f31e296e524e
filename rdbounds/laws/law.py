"""A continuous law whose probabilities and quantiles are quick, and have been checked against each other.

Positions are log-odds z = log(P(X ≤ x) / P(X > x)), which resolve both tails. A tail's depth is −log₂ of its mass.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import expit

from rdbounds._core import Array, InputError
from rdbounds.laws import scipy_laws
from rdbounds.laws.density_table import TAIL_ACCURACY, DensityTable

Function = Callable[[Array], Array]

# Not whole numbers, at which 1 − tail would be exact by luck.
_DEPTHS = np.arange(1.1, 128.2, 0.5)
#: The depth of a leaf that expects one sample in 1e18.
_DEEPEST_LEAF = 60
_QUARTILES = np.array([0.25, 0.5, 0.75])
#: The most values of a density that a table may use.
_BUDGET = 60_000


@dataclass(frozen=True, eq=False)
class Standard:
    """A law before it is shifted and scaled. Pairs are for the lower and the upper side."""

    support: tuple[float, float]
    tail: tuple[Function, Function]
    quantile: tuple[Function, Function]
    logpdf: Function
    #: scipy's formula for the entropy, if it has one.
    entropy: Callable[[], float] | None
    table: DensityTable | None = None
    #: The quantiles at `_DEPTHS`, as deep as they are accurate.
    rungs: tuple[Array, ...] = ()


class Law:
    """A continuous scipy.stats distribution of either kind. `reach` is the depth to which each tail is accurate."""

    def __init__(
        self, standard: Standard, loc: float = 0.0, scale: float = 1.0, marginal: Any = None
    ) -> None:
        self.standard, self.loc, self.scale, self.marginal = standard, loc, scale, marginal
        self.support = tuple(self.loc + self.scale * end for end in self.standard.support)
        self.reach, self._smallest = [], []
        for rungs, end in zip(standard.rungs, self.support, strict=True):
            depth = _depth(
                np.abs(loc + scale * rungs - end) >= (1e-11 * abs(end) if math.isfinite(end) else 0)
            )
            self.reach.append(depth)
            # Near an end, a quantile that is inaccurate is still close.
            self._smallest.append(2.0 ** -(max(depth, 52) if math.isfinite(end) else depth))
        self._inside = np.nextafter(self.support, self.support[::-1])

    def position(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            x = (x - self.loc) / self.scale
            below, above = (np.log(np.maximum(tail(x), 0)) for tail in self.standard.tail)
            beyond = np.where(x > self.standard.rungs[1][0], np.inf, -np.inf)
            z = np.where(np.isnan(below - above), beyond, below - above)
        return np.select(
            [x <= self.standard.support[0], x >= self.standard.support[1]], [-np.inf, np.inf], z
        )

    def locate(self, tail: Array, upper: Array) -> Array:
        """The x that leaves probability `tail` below it, or above it where `upper`."""
        tail, upper = np.broadcast_arrays(tail, upper)
        x = np.empty(tail.shape)
        with np.errstate(all="ignore"):
            for side, at in enumerate((~upper, upper)):
                if at.any():
                    x[at] = self.standard.quantile[side](np.maximum(tail[at], self._smallest[side]))
            x = np.clip(self.loc + self.scale * x, *self._inside)
        if np.isnan(x).any():
            raise refusal(
                self.marginal,
                f"scipy gives no quantile for a tail of {tail[np.isnan(x)].max():.3g}",
            )
        return x

    def at(self, z: Array) -> Array:
        return self.locate(expit(-np.abs(z)), z > 0)


def continuous_law(marginal: Any) -> Law:
    marginal = scipy_laws.classic(marginal)
    try:
        # A stable law is not always a shifted and scaled copy of its standard form.
        if not scipy_laws.is_named(marginal) or scipy_laws.family(marginal) == "levy_stable":
            return Law(_standard(marginal, {}), marginal=marginal)
        shapes = {key: float(value) for key, value in scipy_laws.parameters(marginal).items()}
        loc, scale = shapes.pop("loc", 0.0), shapes.pop("scale", 1.0)
        return Law(_named(scipy_laws.family(marginal), **shapes), loc, scale, marginal)
    except scipy_laws.FAILURES as error:
        raise refusal(marginal, str(error)) from None


def refusal(marginal: Any, cause: str) -> InputError:
    return InputError(
        "marginal", f"{scipy_laws.describe(marginal)} cannot be computed reliably: {cause}"
    )


def _depth(good: Array) -> float:
    """The last depth before the first bad one."""
    return float(_DEPTHS[max(int(np.argmin(np.append(good, False))) - 1, 0)])


@lru_cache(maxsize=64)
def _named(name: str, **shapes: float) -> Standard:
    from scipy import stats

    # scipy repeats the von Mises density along the whole line, though it draws from one period.
    return _standard(vars(stats)["vonmises_line" if name == "vonmises" else name], shapes)


def _standard(marginal: Any, shapes: dict[str, float]) -> Standard:
    """scipy's own functions where it has formulas that pass the checks, else a table built from its density."""
    newer, budget = scipy_laws.is_newer(marginal), _budget(marginal, shapes)
    costly = budget < _BUDGET
    names = ("cdf", "ccdf", "icdf", "iccdf") if newer else ("cdf", "sf", "ppf", "isf")
    cdf, sf, ppf, isf, logpdf = (
        partial(getattr(marginal, name), **shapes) for name in (*names, "logpdf")
    )
    entropy = partial(marginal.entropy, **({"method": "formula"} if newer else shapes))
    low, high = map(float, marginal.support(**shapes))
    has_entropy = newer or scipy_laws.has_formula(marginal, "entropy")
    own = Standard((low, high), (cdf, sf), (ppf, isf), logpdf, entropy if has_entropy else None)
    with scipy_laws.quietly():
        if scipy_laws.is_histogram(marginal):
            return replace(
                own,
                rungs=tuple(quantile(2.0 ** -_DEPTHS[_DEPTHS < 35]) for quantile in own.quantile),
            )
        formulas = (
            not newer
            and not costly
            and all(scipy_laws.has_formula(marginal, name) for name in ("ppf", "cdf"))
        )
        direct = _checked(own) if formulas else None
        if direct and not _loses_a_tail(direct):
            return direct
        try:
            table = _tabulated(own, marginal, budget)
        except scipy_laws.FAILURES:
            if newer and not costly:
                direct = _checked(own)
            elif (
                not newer
                and not scipy_laws.is_named(marginal)
                and scipy_laws.has_formula(marginal, "cdf")
            ):
                inverses = partial(_invert, cdf, 1), partial(_invert, sf, -1)
                direct = direct or _checked(replace(own, quantile=inverses))
            if direct is None:
                raise
            return direct
    return max(filter(None, (direct, table)), key=lambda law: sum(map(len, law.rungs)))


def _budget(marginal: Any, shapes: dict[str, float]) -> int:
    """Fewer values for the laws that take scipy a millisecond or more for each, by either of their names."""
    text = scipy_laws.describe(marginal).lower()
    if re.search("studentized_?range|levy_stable", text):
        return 600
    if not re.search("ksone|kstwo(?!bign)", text):
        return _BUDGET
    size = shapes.get("n", getattr(marginal, "n", 1000))
    if size > 5000:
        raise ArithmeticError("scipy is too slow at it for n above 5,000")
    return int(min(4000, 3e6 / size))


def _invert(tail: Function, sign: int, share: Array) -> Array:
    """The x at which a tail has this probability, found one bit of x at a time. `sign` is −1 for the upper tail."""
    side = np.where(sign * (tail(np.zeros(1)) - share) < 0, 1.0, -1.0)
    bits = np.zeros(share.shape, dtype=np.int64)
    for bit in 2 ** np.arange(62, -1, -1):
        short = side * sign * (tail(side * (bits | bit).view(float)) - share) < 0
        bits[short] |= bit
    return side * bits.view(float)


def _checked(law: Standard) -> Standard | None:
    """The law with its rungs, or None if its quantiles and probabilities disagree outside the tails."""
    rungs, body = [], np.linspace(0.03, 0.5, 12)
    for side, (tail, quantile) in enumerate(zip(law.tail, law.quantile, strict=True)):
        try:
            x = quantile(body)
            near = tail(x + np.array([[-4], [4]]) * np.maximum(np.spacing(np.abs(x)), 1e-307))
        except scipy_laws.FAILURES:
            return None
        if not ((near.min(axis=0) - 1e-8 <= body) & (body <= near.max(axis=0) + 1e-8)).all():
            return None
        good = quantile(2.0 ** -_DEPTHS[:1])
        for shares in np.split(2.0 ** -_DEPTHS[1:], [40, 100]):
            try:
                with scipy_laws.quietly() as complaints:
                    x = quantile(shares)
                    agree = (np.abs(tail(x) / shares - 1) <= TAIL_ACCURACY) & (not complaints)
            except scipy_laws.FAILURES:
                break
            if law.table:
                agree &= shares >= law.table.trusted[side]
            good = np.append(good, x[np.logical_and.accumulate(agree)])
            if not agree.all():
                break
        rungs.append(good)
    return replace(law, rungs=tuple(rungs))


def _loses_a_tail(law: Standard) -> bool:
    """Whether a tail turns inaccurate while it still has far to go."""
    return any(
        _DEPTHS[len(rungs) - 1] < _DEEPEST_LEAF
        and abs(end - rungs[-1]) > 0.1 * abs(rungs[-1] - rungs[0])
        for rungs, end in zip(law.rungs, law.support, strict=True)
    )


def _bulk(law: Standard) -> Array:
    """Three increasing points amid the mass: the quartiles if scipy finds them, else around the density's peak."""
    with suppress(*scipy_laws.FAILURES):
        points = law.quantile[0](_QUARTILES)
        if np.isfinite(points).all() and points[0] < points[2]:
            return points
    x = np.unique(np.sinh(np.linspace(-25, 25, 1001)).clip(*law.support))
    for _ in range(3):
        logs = np.nan_to_num(law.logpdf(x[1:-1]), nan=-np.inf, posinf=-np.inf)
        high = np.flatnonzero(logs >= logs.max() - 1)
        x = np.linspace(x[high[0]], x[high[-1] + 2], 101)
    return x[[25, 50, 75]]


def _tabulated(law: Standard, marginal: Any, budget: int) -> Standard:
    parts = getattr(marginal, "components", ())
    bulks = np.array([_bulk(law), *(part.icdf(_QUARTILES) for part in parts)])
    costly = budget < _BUDGET
    depth = 36 if costly else 105
    table = DensityTable(law.logpdf, law.support, bulks, budget, depth)
    if not abs(table.total - 1) <= 1e-6 and not costly:
        # Some peak was missed.
        with suppress(*scipy_laws.FAILURES):
            bulks = np.vstack([bulks, law.quantile[0](np.arange(1, 49) / 49).reshape(-1, 3)])
            table = DensityTable(law.logpdf, law.support, bulks, budget, depth)
    if not table.error <= 1e-6:
        raise ArithmeticError(
            "its density, as scipy gives it, is too rough to be integrated to six digits"
        )
    if not abs(table.total - 1) <= 1e-6:
        raise ArithmeticError(
            f"its density, as scipy gives it, integrates to {table.total:.7g} and not to 1"
        )
    tail, quantile = (
        (table.lower.tail, table.upper.tail),
        (table.lower.quantile, table.upper.quantile),
    )
    checked = _checked(replace(law, tail=tail, quantile=quantile, table=table))
    if checked is None:
        raise ArithmeticError("floating-point numbers cannot resolve it")
    return checked
