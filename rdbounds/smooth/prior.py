"""The spike-and-tree prior on regression trees, and the count of trees by which it divides."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rdbounds._core import ArrayLike, InputError, checks
from rdbounds.smooth.points import as_points, as_rows
from rdbounds.trees import Tree, as_tree

KINDS = ("bound", "partitions", "trees")


@dataclass(frozen=True, kw_only=True)
class SpikeTreePrior:
    """A prior on one regression tree that also selects its features.

    A valid tree with K leaves that splits on q of d features has weight

        (c·d^a)^(−q) · 1/C(d, q) · leaf_rate^K/K! · 1/Δ_K,

    and its leaf heights are independent N(0, height_variance). The layers follow Ročková and van der Pas, *Posterior
    Concentration for Bayesian Regression Trees and Forests*; the formulas are this project's own.

    A tree is valid if each leaf holds `min_count` points. Two trees are the same if they have the same shape and each
    split divides its points alike on the same feature. Δ_K is `log_tree_count`'s bound, which overcounts, so the
    marginal of K is not Poisson: it falls faster.

    Parameters
    ----------
    c, a : float, default 1
        Each feature in use divides the weight by c·d^a. `c` is positive, and `a` is not negative.
    leaf_rate : float, default 10
        A larger rate favours more leaves. It is not their mean number.
    height_variance : float, default 1
        The variance of a leaf's height.
    min_count : int, default 1
        The fewest points in a leaf.
    exact_count : bool, default False
        For data with one feature and no ties, make Δ_K the true number of valid trees. Then K given K ≥ 2 is
        Poisson, cut off where the points run out.

    Examples
    --------
    The log odds of one stump against a single leaf, on four points:

    >>> import rdbounds as rd
    >>> X = [[0.0], [1.0], [2.0], [3.0]]
    >>> stump, leaf = (rd.design(X, max_depth=depth).tree for depth in (1, 0))
    >>> prior = rd.SpikeTreePrior(leaf_rate=12, exact_count=True)
    >>> round(prior.log_density(stump, X) - prior.log_density(leaf, X), 3)
    0.693
    """

    c: float = 1.0
    a: float = 1.0
    leaf_rate: float = 10.0
    height_variance: float = 1.0
    min_count: int = 1
    exact_count: bool = False

    def __post_init__(self) -> None:
        for name in ("c", "leaf_rate", "height_variance"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), 0, above=True))
        object.__setattr__(self, "a", checks.number("a", self.a, 0, checks.MAX_MAGNITUDE))
        object.__setattr__(self, "min_count", checks.whole("min_count", self.min_count))
        if not isinstance(self.exact_count, bool | np.bool_):
            raise InputError("exact_count", f"must be True or False; got {self.exact_count!r}")

    def log_weight(self, *, n: int, d: int, leaves: int, active: int) -> float:
        """The log weight of one valid tree with that many leaves, which splits on `active` of d features."""
        n, d = (
            checks.whole("n", n),
            checks.whole("d", d, 1, 1 if self.exact_count else checks.MAX_FEATURES),
        )
        leaves, active = checks.whole("leaves", leaves), checks.whole("active", active, 0)
        if leaves * self.min_count > n or not min(1, leaves - 1) <= active <= min(d, leaves - 1):
            return -math.inf
        kind = "trees" if self.exact_count else "bound"
        count = log_tree_count(
            n=n, leaves=leaves, active=max(active, 1), kind=kind, min_count=self.min_count
        )
        subset = -active * (math.log(self.c) + self.a * math.log(d)) - log_choose(d, active)
        return subset + leaves * math.log(self.leaf_rate) - math.lgamma(leaves + 1) - count

    def log_density(self, tree: Tree, X: ArrayLike, heights: ArrayLike | None = None) -> float:
        """The log density, up to a constant, of a tree on the points X, with its leaf heights if they are given."""
        tree, rows = as_tree(tree), as_rows(X)
        self.check_design(rows)
        n, d = rows.shape
        _, counts = np.unique(tree.apply(X), return_counts=True)
        total = -math.inf
        if len(counts) == tree.n_leaves and counts.min() >= self.min_count:
            total = self.log_weight(n=n, d=d, leaves=tree.n_leaves, active=len(tree.features))
        if heights is None:
            return total
        values = checks.vector("heights", heights)
        if len(values) != tree.n_leaves:
            raise InputError(
                "heights", f"must have one entry per leaf ({tree.n_leaves}); got {len(values)}"
            )
        variance = self.height_variance
        return (
            total
            - (len(values) * math.log(2 * math.pi * variance) + float(values @ values) / variance)
            / 2
        )

    def check_design(self, X: ArrayLike) -> None:
        """Refuse `exact_count` on points for which the count is not known."""
        if self.exact_count:
            values = as_points(X).values
            if values.shape[1] != 1:
                raise InputError(
                    "exact_count", f"needs data with one feature; got {values.shape[1]}"
                )
            if len(np.unique(values)) < len(values):
                raise InputError("exact_count", "needs a feature without ties; X repeats a value")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def log_tree_count(
    *, n: int, leaves: int, active: int = 1, kind: str = "bound", min_count: int = 1
) -> float:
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
    active, min_count = (
        checks.whole("active", active, 1, checks.MAX_FEATURES),
        checks.whole("min_count", min_count),
    )
    splits = leaves - 1
    if checks.choice("kind", kind, KINDS) == "bound":
        return splits * math.log(active) + _log_falling(n, splits) if leaves <= n else -math.inf
    if active != 1:
        raise InputError("active", f"must be 1 for an exact count; got {active}")
    if leaves * min_count > n:
        return -math.inf
    partitions = log_choose(n - leaves * min_count + splits, splits)
    return (
        partitions
        if kind == "partitions"
        else partitions + log_choose(2 * splits, splits) - math.log(leaves)
    )


def log_choose(n: int, k: int) -> float:
    k = min(k, n - k)
    return _log_falling(n, k) - math.lgamma(k + 1)


def _log_falling(n: int, k: int) -> float:
    """log n(n − 1)…(n − k + 1). For large n − k the two log-gammas cancel, so Stirling's series is subtracted."""
    rest = n - k
    if rest < 1000:
        return math.lgamma(n + 1) - math.lgamma(rest + 1)
    return k * (math.log(n) - 1) + (rest + 0.5) * math.log1p(k / rest) - k / (12 * n * rest)
