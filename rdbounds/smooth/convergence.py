"""How fast the squared error of a tree, a sum of trees and the best estimator can fall with n."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from rdbounds._core import STAMP, InputError, Result, checks


@dataclass(frozen=True)
class Convergence(Result):
    """Orders of squared error, without constants or the trees' log factors. They are not bounds.

    With α = `smoothness`, a = min(α, 1) and q = `active`:

    - `tree` is n^(−2a/(2a + q)). One tree reaches it with `leaves` = n^(q/(2a + q)).
    - `additive_forest` is q·n^(−2a/(2a + 1)), for a sum of trees on an additive f.
    - `selection` is q·log(d/q)/n, the cost of finding the active features. The two orders above
      leave it out.
    - `minimax` is the larger of `selection` and q·n^(−2α/(2α + 1)). No estimator of an additive f
      has a better order.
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
    """The orders of error for an f of Hölder smoothness α that depends on `active` of d features.

    The setting is that of Ročková and van der Pas, *Posterior Concentration for Bayesian Regression
    Trees and Forests*.

    Parameters
    ----------
    n : int
        The sample size.
    d : int
        The number of features.
    active : int
        The number of features that f depends on, from 1 to `d`.
    smoothness : float, default 1
        The Hölder exponent α, which is 1 for a Lipschitz f. Trees gain nothing from more than 1.

    Returns
    -------
    Convergence
        The orders of squared error `tree`, `additive_forest`, `minimax` and `selection`, the order
        of the tree's `leaves`, and `warnings`. They have no constants, and are not bounds.

    Examples
    --------
    >>> import rdbounds as rd
    >>> orders = rd.convergence(n=10_000, d=100, active=2)
    >>> round(orders.tree, 4), round(orders.leaves), round(orders.additive_forest, 4)
    (0.01, 100, 0.0043)
    """
    n = checks.whole("n", n)
    d = checks.whole("d", d)
    active = checks.whole("active", active)
    if active > d:
        raise InputError(
            "active", f"must be at most the number of features ({d:,}); got {active:,}"
        )
    smoothness = checks.number("smoothness", smoothness, 0, checks.MAX_MAGNITUDE, above=True)

    # A step function cannot make use of any smoothness beyond 1.
    usable = min(smoothness, 1.0)
    tree = _order(n, usable, active)
    forest = active * _order(n, usable, 1)
    selection = active * math.log(d / active) / n
    return Convergence(
        n=n,
        d=d,
        active=active,
        smoothness=smoothness,
        tree=tree,
        leaves=n ** (active / (2 * usable + active)),
        additive_forest=forest,
        minimax=max(active * _order(n, smoothness, 1), selection),
        selection=selection,
        warnings=_warnings(smoothness, tree, forest, selection),
    )


def _order(n: int, smoothness: float, dimension: int) -> float:
    """The order of squared error for a function of this smoothness in this many variables."""
    return n ** (-2 * smoothness / (2 * smoothness + dimension))


def _warnings(smoothness: float, tree: float, forest: float, selection: float) -> tuple[str, ...]:
    """Explain each comparison of the orders that would mislead."""
    warnings = []
    if smoothness > 1:
        warnings.append(
            "Trees and their sums are step functions, so their orders stay at smoothness 1; "
            f"only the minimax order uses {smoothness:g}."
        )
    if selection > min(tree, forest):
        warnings.append(
            "Finding the active features costs more than a tree's or a sum's order, which leaves "
            "that cost out. Neither can beat the minimax order."
        )
    if tree < forest:
        warnings.append(
            "One tree's order is below the sum's only because its constant, which grows with the "
            "number of active features, is left out."
        )
    return tuple(warnings)
