"""The spike-and-tree prior on regression trees."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rdbounds._core import ArrayLike, InputError, checks
from rdbounds.smooth.points import as_points, as_rows
from rdbounds.smooth.tree_count import log_choose, log_tree_count
from rdbounds.trees import Tree, as_tree


@dataclass(frozen=True, kw_only=True)
class SpikeTreePrior:
    """A prior on one regression tree that also selects its features.

    A valid tree with K leaves that splits on q of d features has the weight

        (c·d^a)^(−q) · 1/C(d, q) · leaf_rate^K/K! · 1/Δ_K,

    and its leaf heights are independent N(0, height_variance). The layers follow Ročková and van
    der Pas, *Posterior Concentration for Bayesian Regression Trees and Forests*, but the formulas
    are this project's own.

    A tree is valid if each leaf holds at least `min_count` points. Two trees are the same if they
    have the same shape, and each split divides its points alike on the same feature. Δ_K is the
    bound of `log_tree_count` on the number of trees. As it counts too many, the marginal law of K
    is not Poisson, but falls faster.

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
        For data with one feature and no ties, make Δ_K the true number of valid trees. Then K,
        given that K ≥ 2, is Poisson up to the most leaves that the points can fill.

    Examples
    --------
    The log odds of one stump against a single leaf, on four points:

    >>> import rdbounds as rd
    >>> X = [[0.0], [1.0], [2.0], [3.0]]
    >>> stump = rd.design(X, max_depth=1).tree
    >>> leaf = rd.design(X, max_depth=0).tree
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
        """The log weight of one valid tree on n points, which splits on `active` of d features.

        It is −inf if no valid tree has that many leaves and features.
        """
        n = checks.whole("n", n)
        d = checks.whole("d", d, 1, 1 if self.exact_count else checks.MAX_FEATURES)
        leaves = checks.whole("leaves", leaves)
        active = checks.whole("active", active, 0)
        splits = leaves - 1
        if leaves * self.min_count > n or not min(1, splits) <= active <= min(d, splits):
            return -math.inf

        for_features = -active * (math.log(self.c) + self.a * math.log(d)) - log_choose(d, active)
        for_leaves = leaves * math.log(self.leaf_rate) - math.lgamma(leaves + 1)
        log_count = log_tree_count(
            n=n,
            leaves=leaves,
            active=max(active, 1),
            kind="trees" if self.exact_count else "bound",
            min_count=self.min_count,
        )
        return for_features + for_leaves - log_count

    def log_density(self, tree: Tree, X: ArrayLike, heights: ArrayLike | None = None) -> float:
        """The log density of a tree on the points X, up to a constant.

        It includes the density of the leaves' `heights`, if they are given. It is −inf if the tree
        is not valid.
        """
        tree = as_tree(tree)
        rows = as_rows(X)
        self.check_design(rows)
        n, d = rows.shape
        counts = np.bincount(tree.apply(X), minlength=tree.n_leaves)
        log_density = -math.inf
        if counts.min() >= self.min_count:
            log_density = self.log_weight(n=n, d=d, leaves=tree.n_leaves, active=len(tree.features))
        if heights is not None:
            log_density += self._log_density_of_heights(heights, tree.n_leaves)
        return log_density

    def check_design(self, X: ArrayLike) -> None:
        """Refuse `exact_count` on points for which the exact number of trees is not known."""
        if not self.exact_count:
            return
        values = as_points(X).values
        if values.shape[1] != 1:
            raise InputError("exact_count", f"needs data with one feature; got {values.shape[1]}")
        if len(np.unique(values)) < len(values):
            raise InputError("exact_count", "needs a feature without ties; X repeats a value")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def _log_density_of_heights(self, heights: ArrayLike, n_leaves: int) -> float:
        values = checks.vector("heights", heights)
        if len(values) != n_leaves:
            raise InputError(
                "heights", f"must have one entry per leaf ({n_leaves}); got {len(values)}"
            )
        log_normaliser = n_leaves * math.log(2 * math.pi * self.height_variance)
        return -(log_normaliser + float(values @ values) / self.height_variance) / 2
