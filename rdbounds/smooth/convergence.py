"""Orders of squared error for one tree, a sum of trees and the best estimator of a sparse additive function."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from rdbounds._core import STAMP, InputError, Result, checks


@dataclass(frozen=True)
class Convergence(Result):
    """Orders without constants or the trees' log factors: they are not bounds. With a = min(α, 1) and q = `active`:

    - `tree` is n^(−2a/(2a + q)), reached with `leaves` = n^(q/(2a + q))
    - `additive_forest` is q·n^(−2a/(2a + 1)), for a sum of trees on an additive f
    - `selection` is q·log(d/q)/n, the cost of finding the active features, which the two above leave out
    - `minimax` is the larger of `selection` and q·n^(−2α/(2α + 1)), for any estimator of an additive f
    """

    n: int
    d: int
    active: int
    smoothness: float
    tree: float
    leaves: float
    additive_forest: float
    minimax: float
    selection: float
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {**STAMP, **asdict(self), "warnings": list(self.warnings)}


def convergence(*, n: int, d: int, active: int, smoothness: float = 1.0) -> Convergence:
    """The orders for an f of Hölder smoothness α that depends on `active` of d features.

    The setting is that of Ročková and van der Pas, *Posterior Concentration for Bayesian Regression Trees and Forests*.

    Parameters
    ----------
    n : int
        The sample size.
    d : int
        The number of features.
    active : int
        The number of features that f depends on, from 1 to `d`.
    smoothness : float, default 1
        The Hölder exponent α; 1 is Lipschitz. Trees gain nothing from more than 1.

    Returns
    -------
    Convergence
        The orders of squared error `tree`, `additive_forest`, `minimax` and `selection`, the order of the tree's
        `leaves`, and `warnings`. They have no constants, and are not bounds.

    Examples
    --------
    >>> import rdbounds as rd
    >>> orders = rd.convergence(n=10_000, d=100, active=2)
    >>> round(orders.tree, 4), round(orders.leaves), round(orders.additive_forest, 4)
    (0.01, 100, 0.0043)
    """
    n, d, q = checks.whole("n", n), checks.whole("d", d), checks.whole("active", active)
    if q > d:
        raise InputError("active", f"must be at most the number of features ({d:,}); got {q:,}")
    alpha = checks.number("smoothness", smoothness, 0, checks.MAX_MAGNITUDE, above=True)
    a = min(alpha, 1.0)
    tree, leaves = n ** (-2 * a / (2 * a + q)), n ** (q / (2 * a + q))
    forest, selection = q * n ** (-2 * a / (2 * a + 1)), q * math.log(d / q) / n
    minimax = max(q * n ** (-2 * alpha / (2 * alpha + 1)), selection)
    warnings = []
    if alpha > 1:
        why = "Trees and their sums are step functions, so their orders stay at smoothness 1"
        warnings.append(f"{why}; only the minimax order uses {alpha:g}.")
    if selection > min(tree, forest):
        why = "Finding the active features costs more than a tree's or a sum's order, which leaves that cost out"
        warnings.append(f"{why}. Neither can beat the minimax order.")
    if tree < forest:
        why = "its constant, which grows with the number of active features, is left out"
        warnings.append(f"One tree's order is below the sum's only because {why}.")
    return Convergence(n, d, q, alpha, tree, leaves, forest, minimax, selection, tuple(warnings))
