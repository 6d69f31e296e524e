"""An additive regression: a penalised broken line for each numeric feature, an effect for each unordered level.

Each feature's straight part and its bends are Gaussian random effects with their own variances, which maximise the
marginal likelihood. The rows enter only through one Gram matrix, so time is linear in them and folds can be added up.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rdbounds._core import Array, InputError

MAX_FEATURES = 500
MAX_COEFFICIENTS = 4000
_USUAL_COEFFICIENTS = 1000
_CHUNK = 2_000_000
#: A feature's groups of functions: its line or its levels, its bends, and the effect of a gap.
_LINE, _BENDS, _GAPS = _GROUPS = range(3)


class Term(NamedTuple):
    """One feature's basis: `shapes[i, k]` is function k at `knots[i]`. Functions in a group share a variance.

    If the feature has gaps, the last knot is NaN, and has an effect of its own.
    """

    knots: Array
    shapes: Array
    groups: Array
    ordered: bool

    def design(self, x: Array) -> Array:
        position = interpolated(x, self.knots, np.arange(len(self.knots)))
        below = position.astype(int)
        steps = np.diff(self.shapes, axis=0, append=0)
        return self.shapes[below] + (position - below)[:, None] * steps[below]


def interpolated(x: Array, knots: Array, heights: Array) -> Array:
    """The broken line at x. A last knot of NaN gives the height at the gaps."""
    if not np.isnan(knots[-1]):
        return np.interp(x, knots, heights)
    return np.where(np.isnan(x), heights[-1], np.interp(x, knots[:-1], heights[:-1]))


def _term(x: Array, ordered: bool, most: int) -> Term:
    if (gaps := np.isnan(x)).any():
        term = _term(x[~gaps], ordered, most)
        shapes = linalg.block_diag(term.shapes, 1 / gaps.std())
        return Term(np.append(term.knots, np.nan), shapes, np.append(term.groups, _GAPS), ordered)
    values, counts = np.unique(x, return_counts=True)
    if not ordered or len(values) == 1:
        return Term(values, np.eye(len(values)), np.full(len(values), _LINE), ordered)
    knots = values
    if len(values) > most:
        # Between equal mass and equal width, so that both the bulk and the tails get knots.
        progress = 2 * np.cumsum(counts) / len(x) + (values - values[0]) / np.ptp(values)
        knots = values[
            np.unique(np.searchsorted(progress, np.linspace(progress[0], progress[-1], most)))
        ]
    line = (knots - knots[0]) / np.ptp(knots)
    spread = np.interp(x, knots, line)
    # Cosines that shrink like 1/k² amount to a penalty on second differences.
    k = np.arange(1, len(knots) if len(knots) > 2 else 1)
    bends = np.cos(np.pi * np.outer(np.linspace(0, 1, len(knots)), k)) / k**2
    shapes = np.column_stack([(line - spread.mean()) / spread.std(), bends])
    return Term(knots, shapes, np.append(_LINE, np.full(len(k), _BENDS)), ordered)


class Smooth(NamedTuple):
    """A fitted additive function: `effects[j]` holds component j at its knots."""

    intercept: float
    knots: tuple[Array, ...]
    effects: tuple[Array, ...]

    def component(self, j: int, x: Array) -> Array:
        return interpolated(x, self.knots[j], self.effects[j])

    def predict(self, X: Array) -> Array:
        return self.intercept + sum(
            (self.component(j, X[:, j]) for j in range(X.shape[1])), np.zeros(len(X))
        )


class Basis:
    """The basis for these rows. It does not look at the response, which should be of order 1."""

    def __init__(self, X: Array, unordered: Collection[int] = ()) -> None:
        rows, d = X.shape
        if d > MAX_FEATURES:
            raise InputError(
                "the additive fit", f"takes at most {MAX_FEATURES} features; got {d:,}"
            )
        most = max(4, min(round(2.5 * rows**0.25), 50, _USUAL_COEFFICIENTS // d, 2 * rows // d))
        self.terms = [_term(X[:, j], j not in unordered, most) for j in range(d)]
        ends = np.cumsum([len(term.groups) for term in self.terms])
        if ends[-1] > MAX_COEFFICIENTS:
            raise InputError(
                "the additive fit",
                f"takes at most {MAX_COEFFICIENTS:,} knots and levels; got {ends[-1]}",
            )
        self.slices = [
            slice(end - len(term.groups), end) for term, end in zip(self.terms, ends, strict=True)
        ]
        self.groups = np.concatenate(
            [len(_GROUPS) * j + term.groups for j, term in enumerate(self.terms)]
        )
        #: The functions of a linear model.
        self.straight = self.groups % len(_GROUPS) != _BENDS

    def design(self, X: Array, *, straight: bool = False) -> Array:
        pairs = zip(self.terms, X.T, strict=True)
        return np.hstack(
            [
                term.design(x)[:, term.groups != _BENDS if straight else slice(None)]
                for term, x in pairs
            ]
        )

    def gram(self, X: Array, y: Array, weights: Array | None = None) -> Array:
        """The cross-products of the columns [basis functions, y, 1]. The rows' weights should average 1."""
        size = len(self.groups) + 2
        total, step = np.zeros((size, size)), _CHUNK // size
        for part in (slice(start, start + step) for start in range(0, len(y), step)):
            design = np.column_stack([self.design(X[part]), y[part], np.ones(len(y[part]))])
            if weights is not None:
                design *= np.sqrt(weights[part])[:, None]
            total += design.T @ design
        return total

    def coefficients(self, gram: Array, *, straight: bool = False) -> Array:
        """Ridge coefficients, with each group's penalty set by MacKay's fixed-point update.

        A `straight` fit is a linear model: it has no bends, and its slopes share one penalty.
        """
        rows, moments = gram[-1, -1], centred(gram)
        cross, towards, total = moments[:-1, :-1], moments[:-1, -1], moments[-1, -1]
        groups, penalty = self.groups, np.full(self.groups[-1] + 1, 1.0)
        if straight:
            feature, kind = np.divmod(groups, len(_GROUPS))
            slope = np.array([term.ordered for term in self.terms])[feature] & (kind == _LINE)
            groups, penalty[_BENDS :: len(_GROUPS)] = (
                np.where(slope, groups[slope.argmax()], groups),
                np.inf,
            )
        before: Array = np.zeros(len(penalty))
        weights = np.zeros(len(towards))
        for _ in range(40):
            active = np.flatnonzero(penalty[groups] < 1e4 * rows)
            weights[:] = 0
            if not active.size or total <= 0:
                break
            group = groups[active]
            system = cross[np.ix_(active, active)] + np.diag(penalty[group])
            root = linalg.lapack.dtrtri(linalg.cholesky(system, lower=True), lower=1)[0]
            weights[active] = found = root.T @ (root @ towards[active])
            freedom = np.bincount(group, 1 - penalty[group] * (root**2).sum(axis=0), len(penalty))
            if np.abs(freedom - before).max() < 0.01:
                break
            residual = total - found @ towards[active] - penalty[group] @ found**2
            noise = max(residual, 0) / max(rows - 1 - freedom.sum(), 1)
            size = np.bincount(group, found**2, len(penalty))
            used = (size > 0) & (freedom > 1e-6)
            penalty = np.where(
                used, np.maximum(noise * freedom / np.where(used, size, 1), 1e-10 * rows), np.inf
            )
            before = freedom
        return weights

    def smooth(self, gram: Array, weights: Array | None = None) -> Smooth:
        """The fit to the rows behind this Gram matrix. Each component has mean zero on them."""
        weights = self.coefficients(gram) if weights is None else weights
        means = gram[-1, :-1] / gram[-1, -1]
        effects = [
            (term.shapes - means[at]) @ weights[at]
            for term, at in zip(self.terms, self.slices, strict=True)
        ]
        return Smooth(float(means[-1]), tuple(term.knots for term in self.terms), tuple(effects))


def centred(gram: Array) -> Array:
    """The cross-products of [basis functions, y] about their means."""
    return gram[:-1, :-1] - np.outer(gram[-1, :-1], gram[-1, :-1]) / gram[-1, -1]
