"""The number of trees with a given number of leaves on n points."""

import math

from rdbounds._core import InputError, checks

KINDS = ("bound", "partitions", "trees")
# From here on, three terms of Stirling's series give log m! to about the last digit.
_STIRLING_FROM = 1000


def log_tree_count(
    *, n: int, leaves: int, active: int = 1, kind: str = "bound", min_count: int = 1
) -> float:
    """The natural log of a count of the trees that have `leaves` non-empty leaves on n points.

    The kind "bound" is Δ_K = Δ_(K−1)·(n − K + 2)·q with Δ_1 = 1, for K leaves and q active
    features. This is the recursion behind Lemma 3.1 of Ročková and van der Pas, *Posterior
    Concentration for Bayesian Regression Trees and Forests*. Δ_K is at least the number of trees,
    and so at least the number of partitions of the points that they give. It ignores `min_count`.

    The other two kinds are exact, for one feature with n distinct values. "partitions" counts the
    ways to cut the points into intervals, and "trees" also tells apart the ways to nest the cuts.

    Parameters
    ----------
    n : int
        The number of points.
    leaves : int
        The number of leaves.
    active : int, default 1
        The number of features that may be split.
    kind : {"bound", "partitions", "trees"}, default "bound"
        What to count.
    min_count : int, default 1
        The fewest points in a leaf.

    Returns
    -------
    float
        The log of the count, which is −inf if there is no such tree.

    Examples
    --------
    >>> import rdbounds as rd
    >>> import math
    >>> round(math.exp(rd.log_tree_count(n=5, leaves=3, kind="partitions")))
    6
    """
    n = checks.whole("n", n)
    leaves = checks.whole("leaves", leaves)
    active = checks.whole("active", active, 1, checks.MAX_FEATURES)
    min_count = checks.whole("min_count", min_count)
    splits = leaves - 1
    if checks.choice("kind", kind, KINDS) == "bound":
        if leaves > n:
            return -math.inf
        return splits * math.log(active) + _log_falling_factorial(n, splits)

    if active != 1:
        raise InputError("active", f"must be 1 for an exact count; got {active}")
    # Once each leaf has its least number of points, the spare ones are shared out freely.
    spare_points = n - leaves * min_count
    if spare_points < 0:
        return -math.inf
    log_partitions = log_choose(spare_points + splits, splits)
    if kind == "partitions":
        return log_partitions
    # The cuts of a partition can be nested in a Catalan number of ways.
    return log_partitions + log_choose(2 * splits, splits) - math.log(leaves)


def log_choose(n: int, k: int) -> float:
    """The log of the binomial coefficient C(n, k), which keeps its digits for very large n."""
    k = min(k, n - k)
    return _log_falling_factorial(n, k) - math.lgamma(k + 1)


def _log_falling_factorial(n: int, k: int) -> float:
    """The log of n(n − 1)…(n − k + 1), which is log n! − log (n − k)!."""
    rest = n - k
    if rest < _STIRLING_FROM:
        return math.lgamma(n + 1) - math.lgamma(rest + 1)
    # The two logs would nearly cancel, so their Stirling series are subtracted term by term.
    return k * (math.log(n) - 1) + (rest + 0.5) * math.log1p(k / rest) - k / (12 * n * rest)
