"""A law before it is shifted and scaled, with probabilities and quantiles that agree.

They are scipy's own where those pass the checks of docs/reference/laws.md, and otherwise come
from a table of the density. How far out a tail lies is counted in *halvings*: a tail of
probability 2^−k lies k halvings out. A law's *rungs* are its quantiles at a ladder of such tails,
as far out as they are accurate.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rdbounds._core import Array, Function
from rdbounds.laws import scipy_laws
from rdbounds.laws.density_table import TAIL_ACCURACY, DensityTable, tabulate

#: The halvings at which tails are checked. At whole numbers, 1 − tail would be exact by luck.
HALVINGS = np.arange(1.1, 128.2, 0.5)
#: The halvings of a leaf that expects one sample in 1e18.
_RAREST_LEAF = 60
_QUARTILES = np.array([0.25, 0.5, 0.75])
#: The most values of a density that a table may use.
_BUDGET = 60_000
#: How far a table's probabilities may be in doubt, and its total from 1.
_TABLE_ACCURACY = 1e-6


@dataclass(frozen=True, eq=False)
class Standard:
    """A law before it is shifted and scaled. Each pair is for the lower and the upper side."""

    support: tuple[float, float]
    #: The probability beyond x.
    tail: tuple[Function, Function]
    #: The inverses of `tail`.
    quantile: tuple[Function, Function]
    logpdf: Function
    #: scipy's formula for the entropy, if it has one.
    entropy: Callable[[], float] | None
    table: DensityTable | None = None
    #: The quantiles at `HALVINGS`, as far out as they are accurate.
    rungs: tuple[Array, ...] = ()


def standard_law(marginal: Any, shapes: dict[str, float]) -> Standard:
    """The checked form of a scipy distribution with these shape parameters.

    Raises one of `scipy_laws.FAILURES`, with the cause, if no form passes the checks.
    """
    budget = _budget(marginal, shapes)
    costly = budget < _BUDGET
    unchecked = _from_scipy(marginal, shapes)
    with scipy_laws.quietly():
        if scipy_laws.is_histogram(marginal):
            shares = 2.0 ** -HALVINGS[HALVINGS < 35]
            rungs = tuple(quantile(shares) for quantile in unchecked.quantile)
            return replace(unchecked, rungs=rungs)
        direct = None
        if not costly and _has_formulas(marginal):
            direct = _checked(unchecked)
        if direct and not _loses_a_tail(direct):
            return direct
        try:
            tabulated = _tabulated(unchecked, marginal, budget)
        except scipy_laws.FAILURES:
            direct = direct or _last_resort(unchecked, marginal, costly)
            if direct is None:
                raise
            return direct
    if direct and _rung_count(direct) >= _rung_count(tabulated):
        return direct
    return tabulated


def _rung_count(law: Standard) -> int:
    """How many accurate quantiles the law has in both tails. More means that it reaches further."""
    return sum(map(len, law.rungs))


def _from_scipy(marginal: Any, shapes: dict[str, float]) -> Standard:
    """scipy's own functions, unchecked."""
    entropy = None
    if scipy_laws.is_newer(marginal):
        names = ("cdf", "ccdf", "icdf", "iccdf", "logpdf")
        entropy = partial(marginal.entropy, method="formula")
    else:
        names = ("cdf", "sf", "ppf", "isf", "logpdf")
        if scipy_laws.has_formula(marginal, "entropy"):
            entropy = partial(marginal.entropy, **shapes)
    cdf, sf, ppf, isf, logpdf = (partial(getattr(marginal, name), **shapes) for name in names)
    low, high = map(float, marginal.support(**shapes))
    return Standard((low, high), (cdf, sf), (ppf, isf), logpdf, entropy)


def _has_formulas(marginal: Any) -> bool:
    """Whether scipy is known to have quick formulas for both quantiles and probabilities."""
    if scipy_laws.is_newer(marginal):
        return False
    return scipy_laws.has_formula(marginal, "ppf") and scipy_laws.has_formula(marginal, "cdf")


def _last_resort(unchecked: Standard, marginal: Any, costly: bool) -> Standard | None:
    """Slow quantiles, for a law whose density cannot be tabulated. None if there are none."""
    if scipy_laws.is_newer(marginal):
        return None if costly else _checked(unchecked)
    if scipy_laws.is_named(marginal) or not scipy_laws.has_formula(marginal, "cdf"):
        return None
    cdf, sf = unchecked.tail
    inverses = partial(_invert, cdf, 1), partial(_invert, sf, -1)
    return _checked(replace(unchecked, quantile=inverses))


def _budget(marginal: Any, shapes: dict[str, float]) -> int:
    """How many values of the density a table may use: fewer if each takes scipy a millisecond."""
    description = scipy_laws.describe(marginal).lower()
    if re.search("studentized_?range|levy_stable", description):
        return 600
    if not re.search("ksone|kstwo(?!bign)", description):
        return _BUDGET
    size = shapes.get("n", getattr(marginal, "n", 1000))
    if size > 5000:
        raise ArithmeticError("scipy is too slow at it for n above 5,000")
    return int(min(4000, 3e6 / size))


def _invert(tail: Function, sign: int, share: Array) -> Array:
    """The x at which `tail` equals each share. `sign` is −1 for the upper tail, which falls.

    This is bisection on the binary digits of |x|, which orders floats as it orders integers.
    """
    sign_of_x = np.where(sign * (tail(np.zeros(1)) - share) < 0, 1.0, -1.0)
    digits = np.zeros(share.shape, dtype=np.int64)
    for digit in 2 ** np.arange(62, -1, -1):
        trial = sign_of_x * (digits | digit).view(float)
        falls_short = sign_of_x * sign * (tail(trial) - share) < 0
        digits[falls_short] |= digit
    return sign_of_x * digits.view(float)


def _checked(law: Standard) -> Standard | None:
    """The law with its rungs, or None if its quantiles and probabilities disagree in the body."""
    rungs = []
    for side in (0, 1):
        if not _agree_in_the_body(law.tail[side], law.quantile[side]):
            return None
        rungs.append(_accurate_rungs(law, side))
    return replace(law, rungs=tuple(rungs))


def _agree_in_the_body(tail: Function, quantile: Function) -> bool:
    """Whether `tail` undoes `quantile` to 1e-8, if x may be off by four floats."""
    shares = np.linspace(0.03, 0.5, 12)
    try:
        x = quantile(shares)
        spacing = np.maximum(np.spacing(np.abs(x)), 1e-307)
        nearby = tail(x + np.array([[-4], [4]]) * spacing)
    except scipy_laws.FAILURES:
        return False
    between = (nearby.min(axis=0) - 1e-8 <= shares) & (shares <= nearby.max(axis=0) + 1e-8)
    return bool(between.all())


def _accurate_rungs(law: Standard, side: int) -> Array:
    """One side's quantiles at `HALVINGS`, up to the first that does not give its share back."""
    tail = law.tail[side]
    quantile = law.quantile[side]
    rungs = quantile(2.0 ** -HALVINGS[:1])
    # They are asked for in batches, so that a failure far out does not cost the nearer ones.
    for shares in np.split(2.0 ** -HALVINGS[1:], [40, 100]):
        try:
            with scipy_laws.quietly() as complaints:
                x = quantile(shares)
                accurate = np.abs(tail(x) / shares - 1) <= TAIL_ACCURACY
        except scipy_laws.FAILURES:
            break
        if complaints:
            break
        if law.table:
            accurate &= shares >= law.table.trusted[side]
        rungs = np.append(rungs, x[np.logical_and.accumulate(accurate)])
        if not accurate.all():
            break
    return rungs


def _loses_a_tail(law: Standard) -> bool:
    """Whether a tail turns inaccurate where a leaf could still lie, and far from its end."""
    for rungs, end in zip(law.rungs, law.support, strict=True):
        stops_early = HALVINGS[len(rungs) - 1] < _RAREST_LEAF
        if stops_early and abs(end - rungs[-1]) > 0.1 * abs(rungs[-1] - rungs[0]):
            return True
    return False


def _bulk(law: Standard) -> Array:
    """Three increasing points amid the mass: the quartiles, or else points around the peak."""
    with suppress(*scipy_laws.FAILURES):
        quartiles = law.quantile[0](_QUARTILES)
        if np.isfinite(quartiles).all() and quartiles[0] < quartiles[2]:
            return quartiles
    grid = np.unique(np.sinh(np.linspace(-25, 25, 1001)).clip(*law.support))
    for _ in range(3):
        logs = np.nan_to_num(law.logpdf(grid[1:-1]), nan=-np.inf, posinf=-np.inf)
        near_peak = np.flatnonzero(logs >= logs.max() - 1)
        grid = np.linspace(grid[near_peak[0]], grid[near_peak[-1] + 2], 101)
    return grid[[25, 50, 75]]


def _table(law: Standard, marginal: Any, budget: int) -> DensityTable:
    """A table of the density. If it misses some mass, a second one looks at 48 quantiles."""
    mixed = getattr(marginal, "components", ())
    bulks = np.array([_bulk(law), *(part.icdf(_QUARTILES) for part in mixed)])
    costly = budget < _BUDGET
    rarity = 36 if costly else 105
    table = tabulate(law.logpdf, law.support, bulks, budget, rarity)
    if costly or abs(table.total - 1) <= _TABLE_ACCURACY:
        return table
    with suppress(*scipy_laws.FAILURES):
        more_bulks = law.quantile[0](np.arange(1, 49) / 49).reshape(-1, 3)
        table = tabulate(law.logpdf, law.support, np.vstack([bulks, more_bulks]), budget, rarity)
    return table


def _tabulated(law: Standard, marginal: Any, budget: int) -> Standard:
    """The law with probabilities and quantiles from a table of its density."""
    table = _table(law, marginal, budget)
    if not table.error <= _TABLE_ACCURACY:
        raise ArithmeticError(
            "its density, as scipy gives it, is too rough to be integrated to six digits"
        )
    if not abs(table.total - 1) <= _TABLE_ACCURACY:
        raise ArithmeticError(
            f"its density, as scipy gives it, integrates to {table.total:.7g} and not to 1"
        )
    tail = table.lower.tail, table.upper.tail
    quantile = table.lower.quantile, table.upper.quantile
    checked = _checked(replace(law, tail=tail, quantile=quantile, table=table))
    if checked is None:
        raise ArithmeticError("floating-point numbers cannot resolve it")
    return checked
