"""An additive regression, with a penalised curve for each number and an effect for each level.

A curve is straight between its knots. Each feature's straight part and its bends are Gaussian
random effects with their own variances, which maximise the marginal likelihood. The rows enter only
through one Gram matrix, so the time is linear in them, and folds can be added up.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rdbounds._core import Array, InputError

MAX_FEATURES = 500
MAX_COEFFICIENTS = 4000
#: The curves together have about this many knots at most, and each has between the next two.
_USUAL_COEFFICIENTS = 1000
_LEAST_KNOTS = 4
_MOST_KNOTS = 50
#: The design matrix is built this many cells at a time.
_CHUNK = 2_000_000
#: A feature's groups of functions: its line or its levels, its bends, and the effect of a gap.
_LINE, _BENDS, _GAPS = _GROUPS = range(3)
#: The penalties are updated at most this often, until no group's degrees of freedom move this much.
_MOST_UPDATES = 40
_SETTLED = 0.01
#: The limits on a group's penalty for each row. A group that passes the upper one is left out.
_LEAST_PENALTY = 1e-10
_MOST_PENALTY = 1e4


class Term(NamedTuple):
    """One feature's basis, in which `shapes[i, k]` is the value of function k at `knots[i]`.

    Functions in the same one of the `groups` share a variance. If the feature has gaps, the last
    knot is NaN, and has an effect of its own.
    """

    knots: Array
    shapes: Array
    groups: Array
    ordered: bool

    def design(self, x: Array) -> Array:
        """The functions at these values, with one row for each value."""
        position = interpolated(x, self.knots, np.arange(len(self.knots)))
        below = position.astype(int)
        steps = np.diff(self.shapes, axis=0, append=0)
        return self.shapes[below] + (position - below)[:, None] * steps[below]


def interpolated(x: Array, knots: Array, heights: Array) -> Array:
    """The heights, interpolated at x. A last knot of NaN gives the height at the gaps."""
    if not np.isnan(knots[-1]):
        return np.interp(x, knots, heights)
    return np.where(np.isnan(x), heights[-1], np.interp(x, knots[:-1], heights[:-1]))


def _term(x: Array, ordered: bool, most_knots: int) -> Term:
    """The basis for a feature with these values."""
    gaps = np.isnan(x)
    if gaps.any():
        term = _term(x[~gaps], ordered, most_knots)
        shapes = linalg.block_diag(term.shapes, 1 / gaps.std())
        return Term(np.append(term.knots, np.nan), shapes, np.append(term.groups, _GAPS), ordered)
    values, counts = np.unique(x, return_counts=True)
    if not ordered or len(values) == 1:
        return Term(values, np.eye(len(values)), np.full(len(values), _LINE), ordered)

    knots = _knots(values, counts, most_knots)
    line = (knots - knots[0]) / np.ptp(knots)
    on_rows = np.interp(x, knots, line)
    # Cosines that shrink like 1/k² amount to a penalty on second differences.
    frequencies = np.arange(1, len(knots) if len(knots) > 2 else 1)
    angles = np.pi * np.outer(np.linspace(0, 1, len(knots)), frequencies)
    bends = np.cos(angles) / frequencies**2
    shapes = np.column_stack([(line - on_rows.mean()) / on_rows.std(), bends])
    return Term(knots, shapes, np.append(_LINE, np.full(len(frequencies), _BENDS)), ordered)


def _knots(values: Array, counts: Array, most: int) -> Array:
    """At most this many of the sorted values, which have these counts.

    Their spacing is between equal mass and equal width, so both the bulk and the tails get knots.
    """
    if len(values) <= most:
        return values
    progress = 2 * np.cumsum(counts) / counts.sum() + (values - values[0]) / np.ptp(values)
    chosen = np.searchsorted(progress, np.linspace(progress[0], progress[-1], most))
    return values[np.unique(chosen)]


class Smooth(NamedTuple):
    """A fitted additive function, in which `effects[j]` holds component j at its knots."""

    intercept: float
    knots: tuple[Array, ...]
    effects: tuple[Array, ...]

    def component(self, j: int, x: Array) -> Array:
        """Component j at these values of its feature."""
        return interpolated(x, self.knots[j], self.effects[j])

    def predict(self, X: Array) -> Array:
        """The function at each row."""
        total = np.zeros(len(X))
        for j, x in enumerate(X.T):
            total += self.component(j, x)
        return self.intercept + total


class Basis:
    """The basis functions of all the features, with knots that are chosen from the rows X.

    They do not depend on the response, which should be of order 1. To fit, make a `gram` matrix
    from some rows, and pass it to `smooth`.
    """

    def __init__(self, X: Array, unordered: Collection[int] = ()) -> None:
        self.terms = _terms(X, unordered)
        sizes = [len(term.groups) for term in self.terms]
        ends = np.cumsum(sizes)
        #: Each feature's place among the functions.
        self.slices = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        #: Each function's group, numbered across all the features.
        self.groups = np.concatenate(
            [len(_GROUPS) * j + term.groups for j, term in enumerate(self.terms)]
        )
        #: Whether each function is one of a linear model's.
        self.straight = self.groups % len(_GROUPS) != _BENDS

    def design(self, X: Array, *, straight: bool = False) -> Array:
        """All the functions at each row, or only the `straight` ones."""
        blocks = []
        for term, x in zip(self.terms, X.T, strict=True):
            block = term.design(x)
            blocks.append(block[:, term.groups != _BENDS] if straight else block)
        return np.hstack(blocks)

    def gram(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        """The cross-products of the columns [basis functions, y, 1]. Weights should average 1."""
        size = len(self.groups) + 2
        total = np.zeros((size, size))
        step = _CHUNK // size
        for start in range(0, len(y), step):
            part = slice(start, start + step)
            design = np.column_stack([self.design(X[part]), y[part], np.ones(len(y[part]))])
            if weights is not None:
                design *= np.sqrt(weights[part])[:, None]
            total += design.T @ design
        return total

    def coefficients(self, gram: Array, *, straight: bool = False) -> Array:
        """Ridge coefficients, with each group's penalty set by MacKay's fixed-point update.

        A `straight` fit is a linear model: it has no bends, and its slopes share one penalty.
        """
        groups = self.groups
        penalty = np.ones(groups[-1] + 1)
        if straight:
            groups = self._with_slopes_joined()
            penalty[_BENDS :: len(_GROUPS)] = np.inf
        total_weight = gram[-1, -1]
        return _tuned_ridge(centred(gram), total_weight, groups, penalty)

    def _with_slopes_joined(self) -> Array:
        """The `groups`, with every ordered feature's line in the group of the first."""
        feature, kind = np.divmod(self.groups, len(_GROUPS))
        is_slope = np.array([term.ordered for term in self.terms])[feature] & (kind == _LINE)
        return np.where(is_slope, self.groups[is_slope.argmax()], self.groups)

    def smooth(self, gram: Array, coefficients: Array | None = None) -> Smooth:
        """The fit to the rows behind this Gram matrix. Each component has mean zero on them."""
        if coefficients is None:
            coefficients = self.coefficients(gram)
        # The last row holds the sums of the functions and of y, and then the total weight.
        means = gram[-1, :-1] / gram[-1, -1]
        effects = []
        for term, own in zip(self.terms, self.slices, strict=True):
            effects.append((term.shapes - means[own]) @ coefficients[own])
        return Smooth(float(means[-1]), tuple(term.knots for term in self.terms), tuple(effects))


def _terms(X: Array, unordered: Collection[int]) -> list[Term]:
    """Each feature's basis, with as many knots as the rows can support."""
    rows, d = X.shape
    if d > MAX_FEATURES:
        raise InputError("the additive fit", f"takes at most {MAX_FEATURES} features; got {d:,}")
    affordable = min(round(2.5 * rows**0.25), _MOST_KNOTS, _USUAL_COEFFICIENTS // d, 2 * rows // d)
    terms = [_term(X[:, j], j not in unordered, max(affordable, _LEAST_KNOTS)) for j in range(d)]
    size = sum(len(term.groups) for term in terms)
    if size > MAX_COEFFICIENTS:
        complaint = f"takes at most {MAX_COEFFICIENTS:,} knots and levels; got {size}"
        raise InputError("the additive fit", complaint)
    return terms


def _tuned_ridge(moments: Array, rows: float, groups: Array, penalty: Array) -> Array:
    """Ridge coefficients from the centred cross-products, starting from each group's `penalty`.

    Each update sets a group's penalty to the noise variance, times the group's degrees of freedom,
    over the sum of its squared coefficients.
    """
    coefficients = np.zeros(len(groups))
    last_freedom: Array = np.zeros(len(penalty))
    for _ in range(_MOST_UPDATES):
        coefficients[:] = 0
        active = np.flatnonzero(penalty[groups] < _MOST_PENALTY * rows)
        if not active.size or moments[-1, -1] <= 0:
            break
        group = groups[active]
        ridge = _ridge(moments, active, penalty[group])
        coefficients[active] = ridge.coefficients
        freedom = np.bincount(group, ridge.freedom, len(penalty))
        if np.abs(freedom - last_freedom).max() < _SETTLED:
            break
        last_freedom = freedom

        noise = max(ridge.residual, 0) / max(rows - 1 - freedom.sum(), 1)
        squares = np.bincount(group, ridge.coefficients**2, len(penalty))
        used = (squares > 0) & (freedom > 1e-6)
        updated = noise * freedom / np.where(used, squares, 1)
        penalty = np.where(used, np.maximum(updated, _LEAST_PENALTY * rows), np.inf)
    return coefficients


class _Ridge(NamedTuple):
    """A ridge fit's coefficients, the degrees of freedom of each, and its sum of squared errors."""

    coefficients: Array
    freedom: Array
    residual: float


def _ridge(moments: Array, active: Array, penalty: Array) -> _Ridge:
    """The ridge regression of y on the `active` functions, each with its own penalty."""
    with_y = moments[active, -1]
    system = moments[np.ix_(active, active)] + np.diag(penalty)
    inverse_root = linalg.lapack.dtrtri(linalg.cholesky(system, lower=True), lower=1)[0]
    coefficients = inverse_root.T @ (inverse_root @ with_y)
    freedom = 1 - penalty * (inverse_root**2).sum(axis=0)
    residual = moments[-1, -1] - coefficients @ with_y - penalty @ coefficients**2
    return _Ridge(coefficients, freedom, residual)


def centred(gram: Array) -> Array:
    """The cross-products of [basis functions, y] about their means."""
    return gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1]) / gram[-1, -1]
