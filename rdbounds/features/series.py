"""A feature with a discrete scipy.stats law, which may have too many levels to list.

Levels are listed outward from a central one until neither they nor φ matter. A tail that is still
left is summed over stretches that double in length, and then continued as a geometric series.

A level's *spread* is its probability times the squared distance of φ from the mean. A level is
*faint* if its probability is negligible. `goes_on` says whether the support continues below the
listed levels, and whether it continues above them.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features.calling import call, not_convergent, probe
from rdbounds.features.discrete import Discrete
from rdbounds.features.marginals import MAX_LEVELS
from rdbounds.laws import Moments, refusal, scipy_laws

#: A long tail is summed over this many doublings of its distance from the centre.
_DOUBLINGS = 10
#: A level of less than this probability matters only if φ is huge there.
_NEGLIGIBLE = 1e-40
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


@dataclass(frozen=True)
class _Series:
    """A component on the levels k + loc, where the whole number k follows `unshifted`.

    The shift is kept apart because scipy misses a level if k + loc − loc is rounded off k.
    """

    phi: Callable[[Array], Any]
    name: str
    marginal: Any
    unshifted: Any
    loc: float
    #: A k amid the mass.
    centre: float

    def probe(self, k: Array) -> Array:
        """φ at the levels k + loc, with NaN where it fails."""
        return probe(self.phi, k + self.loc, self.name)


class _Listed(NamedTuple):
    """What the listed levels give, against which a tail is judged."""

    mean: float
    variance: float
    #: The largest distance of φ from the mean.
    largest_distance: float


def series_feature(phi: Callable[[Array], Any], marginal: Any, name: str) -> Discrete:
    """The feature with this discrete law and component. Errors call it by `name`."""
    generic = scipy_laws.generic(marginal)
    if hasattr(generic, "xk"):
        # The law was given as a table, by rv_discrete(values=...).
        shift = marginal.support()[0] - generic.xk[0]
        x = (generic.xk + shift).astype(float)
        return Discrete(x, generic.pk / generic.pk.sum(), call(phi, x, name))
    with scipy_laws.quietly():
        shapes = {} if scipy_laws.is_newer(marginal) else scipy_laws.parameters(marginal)
        loc = float(shapes.pop("loc", 0))
        unshifted = generic(**shapes) if loc else marginal
        return _feature(_Series(phi, name, marginal, unshifted, loc, _centre(unshifted)))


def _centre(law: Any) -> float:
    """A level amid the mass. scipy's fallbacks are avoided, as they can run out of memory."""
    guesses = []
    if scipy_laws.is_newer(law):
        guesses.append(partial(law.icdf, 0.5, method="formula"))
        guesses.append(partial(law.mean, method="formula"))
    else:
        if scipy_laws.has_formula(law, "ppf"):
            guesses.append(law.median)
        if scipy_laws.has_formula(law, "stats"):
            guesses.append(law.mean)
    for guess in guesses:
        with suppress(*scipy_laws.FAILURES):
            return float(round(float(guess())))
    low, high = map(float, law.support())
    return low if math.isfinite(low) else min(high, 0.0)


def _feature(series: _Series) -> Discrete:
    """List the levels, sum the tails beyond them, and scale the probabilities to add up to 1."""
    k, mass, goes_on = _levels(series)
    # A formula may overflow far out. Those levels are left out if φ stops mattering before them.
    kept = ~np.isnan(series.probe(k)) | (mass > _NEGLIGIBLE)
    overflows = not kept.all()
    k = k[kept]
    mass = mass[kept]
    effect = call(series.phi, k + series.loc, series.name)
    mean = mass @ effect / mass.sum()
    spread = mass * (effect - mean) ** 2
    spread_at_faint_ends = spread[[0, -1]][mass[[0, -1]] < _NEGLIGIBLE].sum()
    if overflows and spread_at_faint_ends > 1e-14 * spread.sum():
        raise not_convergent(series.name)

    listed = _Listed(mean, spread.sum(), np.abs(effect - mean).max())
    tails: list[Moments | None] = [None, None]
    for end in (0, -1):
        if goes_on[end] and not overflows:
            tails[end] = _tail(series, listed, k[end])
    total = mass.sum() + sum(tail.mass[0] for tail in tails if tail)
    tails = [tail._replace(mass=tail.mass / total) if tail else None for tail in tails]
    return Discrete(k + series.loc, mass / total, effect, numerical=any(goes_on), tails=tails)


def _levels(series: _Series) -> tuple[Array, Array, list[bool]]:
    """The k that matter, their probabilities, and whether the support goes on below and above."""
    low, high = map(float, series.unshifted.support())
    radius = 64
    while True:
        k = np.arange(max(low, series.centre - radius), min(high, series.centre + radius) + 1)
        mass = series.unshifted.pmf(k)
        if not (mass >= 0).all():
            raise refusal(series.marginal, f"scipy gives it a probability of {mass.min()}")
        goes_on = [bool(k[0] > low), bool(k[-1] < high)]
        faded = mass[[0, -1]][goes_on].max(initial=0) < _NEGLIGIBLE
        if not any(goes_on) or len(k) >= MAX_LEVELS:
            break
        if faded and mass.sum() > 1 - 1e-3 and not _matters_at_ends(series, k, mass, goes_on):
            break
        radius *= 2
    _require_total(series.marginal, mass.sum(), faded)
    return k[mass > 0], mass[mass > 0], goes_on


def _matters_at_ends(series: _Series, k: Array, mass: Array, goes_on: list[bool]) -> bool:
    """Whether φ is so large at an end of the list that even a faint level adds to the variance."""
    effect = series.probe(k)
    spread = mass * (effect - effect[mass.argmax()]) ** 2
    return bool((spread[[0, -1]][goes_on] > 1e-25 * spread.sum()).any())


def _require_total(marginal: Any, total: float, faded: bool) -> None:
    """Refuse a law whose listed probabilities do not add up to 1, and say which the cause is."""
    if total < 1 - 1e-6 and (not faded or total == 0):
        rule = f"must put its mass on at most {MAX_LEVELS:,} levels"
        raise InputError("marginal", f"{rule}; got {scipy_laws.describe(marginal)}")
    if abs(total - 1) > 1e-6:
        cause = f"its probabilities, as scipy gives them, sum to {total:.7g}, not to 1"
        raise refusal(marginal, cause)


def _tail(series: _Series, listed: _Listed, last: float) -> Moments | None:
    """The moments of φ on the levels past `last`, or None if they are negligible."""
    # Each row is one doubling of the distance from the centre, summed by a Gauss–Legendre rule.
    distance = last - series.centre + math.copysign(0.5, last - series.centre)
    starts = distance * 2.0 ** np.arange(_DOUBLINGS)[:, None]
    k = np.round(series.centre + starts * (3 + _NODES) / 2)
    mass = np.nan_to_num(series.unshifted.pmf(k)) * np.abs(starts) * _WEIGHTS / 2
    deviation = np.zeros(k.shape)
    deviation[mass > 0] = series.probe(k[mass > 0]) - listed.mean
    # sums[p, i] is Σ mass·deviation^p over doubling i. Only those before an overflow are used.
    sums = np.array([(mass * deviation**power).sum(axis=1) for power in range(3)])
    usable = int(np.logical_and.accumulate(np.isfinite(sums[2])).sum())
    if usable < 3 and mass.sum() > _NEGLIGIBLE:
        raise not_convergent(series.name)
    sums = sums[:, :usable]

    total = sums.sum(axis=1)
    if total[2] <= 1e-20 * listed.variance and total[0] < 1e-20:
        return None
    still_matters = sums[2, -1] > 1e-15 * listed.variance
    if still_matters and np.abs(deviation[usable - 1]).max() > 1.01 * listed.largest_distance:
        total += _geometric_remainder(sums, listed.variance + total[2], series.name)
    shift = total[1] / total[0]
    variance = max(total[2] / total[0] - shift**2, 0)
    return Moments(total[:1], np.array([listed.mean + shift]), np.array([variance]))


def _geometric_remainder(sums: Array, variance: float, name: str) -> Array:
    """What all further doublings add to the three rows of `sums`.

    Under a power law, each doubling holds a fixed share of the one before it. The last two such
    shares must give nearly the same remainder, or the component is refused.
    """
    ratios = sums[[0, 2], 1:][:, -2:] / sums[[0, 2], :-1][:, -2:]
    if sums.shape[1] < 3 or not ratios.max() < 0.98:
        raise not_convergent(name)
    of_mass, of_squares = ratios
    ratios = np.stack([of_mass, np.sqrt(of_mass * of_squares), of_squares])
    remainders = sums[:, -1:] * ratios / (1 - ratios)
    if np.ptp(remainders[2]) > 1e-5 * variance:
        raise not_convergent(name)
    return remainders[:, 1]
