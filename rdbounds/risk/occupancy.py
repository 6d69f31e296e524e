"""How n samples fill a cell of probability ν: N ~ Binomial(n, ν)."""

import math

import numpy as np

from rdbounds._core import Array

#: A cell may fall this share short of the least mass, so that π = 0.1 at n = 10 is not lost to
#: rounding.
SLACK = 1e-12
#: The least value of nν·h over cells that expect a sample, e⁻¹·Σ 1/(k·k!) = 0.48482…, less what
#: the slack costs.
KAPPA = sum(1 / (k * math.factorial(k)) for k in range(1, 25)) / math.e * (1 - SLACK) ** 2
_CHUNK = 16384


def empty_chance(mass: Array, n: int) -> Array:
    """P₀ = P(N = 0)."""
    return np.exp(_log_empty(mass, n))


def filled_chance(mass: Array, n: int) -> Array:
    """1 − P₀, accurate for rare cells too."""
    return -np.expm1(_log_empty(mass, n))


def _log_empty(mass: Array, n: int) -> Array:
    with np.errstate(divide="ignore"):
        return n * np.log1p(-np.minimum(mass, 1.0))


def inverse_count(mass: Array, n: int) -> Array:
    """h = E[1{N > 0} / N]."""
    distinct, index = np.unique(np.minimum(mass, 1.0), return_inverse=True)
    parts = [
        _sorted_inverse_count(distinct[i : i + _CHUNK], n) for i in range(0, len(distinct), _CHUNK)
    ]
    return np.concatenate([np.zeros(0), *parts])[index].reshape(np.shape(mass))


def _sorted_inverse_count(mass: Array, n: int) -> Array:
    """h at increasing masses, by a finite sum for a small n, and otherwise by two series."""
    if n <= 100:
        # h = Σ_k ((1−ν)^(n−k) − (1−ν)^n) / k, which stays accurate as ν nears 1.
        k = np.arange(1, n + 1)
        hit_in_k = -np.expm1(k * _log_empty(mass, 1)[:, None])
        terms = (1 - mass[:, None]) ** (n - k) * hit_in_k / k
        return terms.sum(axis=1)
    few = int(np.searchsorted(mass * n, 50, "right"))
    return np.concatenate([_binomial_sum(mass[:few], n), _factorial_series(mass[few:], n)])


def _binomial_sum(mass: Array, n: int) -> Array:
    """h = Σ P(N = k)/k, for cells that expect few samples. The negligible far terms are left out.

    The terms come by recurrence, since through log-gamma they lose all accuracy at large n.
    """
    mean = float(mass.max(initial=0)) * n
    term = empty_chance(mass, n)
    odds = mass / (1 - mass)
    total = np.zeros(len(mass))
    for k in range(1, min(n, int(mean + 9 * math.sqrt(mean) + 14)) + 1):
        term *= odds * ((n - k + 1) / k)
        total += term / k
    return total


def _factorial_series(mass: Array, n: int) -> Array:
    """h for cells that expect many samples, as Σ (r−1)! / ((n+1)…(n+r)·ν^r).

    For nν > 50, the remainder of this series is below 1e-18 of the sum.
    """
    term = 1 / ((n + 1) * mass)
    total = term.copy()
    for r in range(1, 40):
        term *= r / (n + r + 1) / mass
        total += term
        if not len(mass) or term[0] < 1e-18 * total[0]:
            break
    return total
