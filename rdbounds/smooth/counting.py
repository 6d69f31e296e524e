"""How many trees with K leaves there are on n points."""

import math

from rdbounds._core import checks
from rdbounds._core.errors import InputError

KINDS = ("bound", "partitions", "trees")


def log_tree_count(*, n: int, leaves: int, active: int = 1, kind: str = "bound", min_count: int = 1) -> float:
    """The natural log of a count of trees with `leaves` non-empty leaves on n points and `active` features.

    "bound" is Δ_K = Δ_(K−1)·(n − K + 2)·q with Δ_1 = 1, the recursion behind Lemma 3.1 of Ročková and van der Pas,
    *Posterior Concentration for Bayesian Regression Trees and Forests*. It is at least the number of trees, and so at
    least the number of partitions of the points that they give. It ignores `min_count`.

    The other two are exact, for one feature with n distinct values and at least `min_count` points in each leaf.
    "partitions" counts the ways to cut the points into intervals; "trees" also tells apart the ways to nest the cuts.

    Parameters
    ----------
    n, leaves : int
    active : int, default 1
        The number of features that may be split.
    kind : {"bound", "partitions", "trees"}, default "bound"
    min_count : int, default 1

    Returns
    -------
    float
        −inf where there is no such tree.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import math
    >>> round(math.exp(rd.log_tree_count(n=5, leaves=3, kind="partitions")))
    6
    """
    n, leaves = checks.whole("n", n), checks.whole("leaves", leaves)
    active, min_count = checks.whole("active", active, 1, checks.MAX_FEATURES), checks.whole("min_count", min_count)
    splits = leaves - 1
    if checks.choice("kind", kind, KINDS) == "bound":
        return splits * math.log(active) + _log_falling(n, splits) if leaves <= n else -math.inf
    if active != 1:
        raise InputError("active", f"must be 1 for an exact count; got {active}")
    if leaves * min_count > n:
        return -math.inf
    partitions = log_choose(n - leaves * min_count + splits, splits)
    return partitions if kind == "partitions" else partitions + log_choose(2 * splits, splits) - math.log(leaves)


def log_choose(n: int, k: int) -> float:
    k = min(k, n - k)
    return _log_falling(n, k) - math.lgamma(k + 1)


def _log_falling(n: int, k: int) -> float:
    """log n(n − 1)…(n − k + 1). For large n − k the two log-gammas cancel, so Stirling's series is subtracted."""
    rest = n - k
    if rest < 1000:
        return math.lgamma(n + 1) - math.lgamma(rest + 1)
    return k * (math.log(n) - 1) + (rest + 0.5) * math.log1p(k / rest) - k / (12 * n * rest)
