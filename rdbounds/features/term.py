"""A term of f in several independent features, and the moments of a sum of such terms by quadrature."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import STEP, Array, InputError
from rdbounds.features import latent
from rdbounds.features.calling import call, not_convergent
from rdbounds.features.discrete import Discrete
from rdbounds.features.feature import Feature

#: The most points of one term's grid, and the nodes that a continuous feature may have on it.
MAX_POINTS, FEWEST_NODES, _MOST_NODES = 2**20, 32, 512
#: The values drawn to check the grid.
_DRAWN = 2**22
#: The share by which two grids may differ on the variance of an unbounded term, and that of Var f that may be in doubt.
_UNSETTLED, _DOUBT = 0.05, 0.15


class Term(NamedTuple):
    """`phi` takes an array for each of `features`, coded as by `sample`. `name` is how errors refer to it."""

    features: tuple[int, ...]
    phi: Callable[..., Any]
    name: str

    def evaluate(self, columns: Any) -> Array:
        """`columns[j]` holds values of feature j. They are broadcast together."""
        return call(
            self.phi, tuple(np.broadcast_arrays(*(columns[j] for j in self.features))), self.name
        )

    def on_grid(self, points: Mapping[int, Array]) -> Array:
        return self.evaluate(
            dict(zip(self.features, np.ix_(*(points[j] for j in self.features)), strict=True))
        )


class Rule(NamedTuple):
    """A quadrature rule for one feature. Node i stands for the normal scores between `edges` i and i + 1."""

    x: Array
    weight: Array
    edges: Array


def rule(feature: Feature, count: int, reach: float, shift: float) -> Rule:
    """A feature's levels, or `count` nodes out to a score of `reach`, closest in the middle and moved by `shift`."""
    if isinstance(feature, Discrete):
        table = latent.steps(feature, len(feature.x))
        kept = np.flatnonzero(table.mass > feature.numerical * latent.density(np.array(reach + 1)))
        x, weight, inner = feature.x[kept], table.mass[kept], table.edges[kept[1:]]
    else:
        both = 2 * np.sinh(math.asinh(reach / 2) * ((np.arange(1, 2 * count) + shift) / count - 1))
        score, inner = both[::2], both[1::2]
        x, weight = latent.value_at(feature, score), latent.density(score) * np.hypot(score, 2)
    return Rule(x, weight / weight.sum(), np.concatenate([[-np.inf], inner, [np.inf]]))


class Grid:
    """Each term's mean and variance, and the variance that they add to that of the components, on one set of rules."""

    def __init__(
        self, terms: Sequence[Term], features: Mapping[int, Feature], rules: dict[int, Rule]
    ) -> None:
        self.rules, points = rules, {j: found.x for j, found in rules.items()}
        self.parts = parts = [
            *terms,
            *(Term((j,), feature.evaluate, "a component") for j, feature in features.items()),
        ]
        tables, self.means, variances, self.added = [], [], [], 0.0
        for term in parts:
            table, chance = term.on_grid(points), self.chance(term.features)
            self.means.append(
                table.flat[chance.argmax()] + np.vdot(chance, table - table.flat[chance.argmax()])
            )
            tables.append(table - self.means[-1])
            variances.append((spread := chance * tables[-1] ** 2).sum())
            if any(
                _grows(spread, k) for k, j in enumerate(term.features) if not features[j].levels
            ):
                raise not_convergent(term.name)
        #: The variances of the terms, and then those of the components.
        self.variances, self.peaks = np.array(variances), [np.ptp(table) for table in tables]
        for pair in combinations(zip(parts, tables, strict=True), 2):
            if shared := [j for j in pair[0][0].features if j in pair[1][0].features]:
                first, second = (self._given(shared, term.features, table) for term, table in pair)
                self.added += 2 * np.vdot(self.chance(shared), first * second)
        self.added += self.variances[: len(terms)].sum()

    def chance(self, features: Sequence[int]) -> Array:
        return reduce(np.multiply.outer, [self.rules[j].weight for j in features])

    def _given(self, shared: list[int], features: tuple[int, ...], table: Array) -> Array:
        """The table's mean over all its features but the shared ones."""
        table = np.moveaxis(table, [features.index(j) for j in shared], range(len(shared)))
        return reduce(
            np.matmul, [self.rules[j].weight for j in reversed(features) if j not in shared], table
        )


def _grows(spread: Array, axis: int) -> bool:
    """Whether a feature's outermost nodes hold more of a variance than those further in, as if it had no end."""
    own = np.moveaxis(spread, axis, 0).reshape(spread.shape[axis], -1).sum(axis=1)
    return own[[0, -1]].sum() > max(
        own[[len(own) // 16, -1 - len(own) // 16]].sum(), 1e-9 * own.sum()
    )


def integrated(terms: Sequence[Term], features: Mapping[int, Feature], additive: float) -> Grid:
    """The grid, checked by one of half the nodes that reaches less far. `additive` is the variance of all components.

    Where steps make random draws the surer, or they meet a spike that the nodes miss, they give the added variance.
    """
    counts = dict.fromkeys(features, _MOST_NODES)
    levels = {j: len(rule(feature, 1, latent.REACH, 0).x) for j, feature in features.items()}
    for term in terms:
        curves = sum(not features[j].levels for j in term.features)
        room = MAX_POINTS / math.prod(levels[j] for j in term.features)
        if room < FEWEST_NODES**curves:
            limit = f"at most {MAX_POINTS:,} combinations of levels, with {FEWEST_NODES} for a continuous feature"
            raise InputError(
                term.name, f"must have {limit}; so at most 4 of its features can be continuous"
            )
        counts |= {
            j: min(counts[j], int(room ** (1 / max(curves, 1)) + 1e-9)) for j in term.features
        }
    # Each feature has its own shift, so that no node lies on a diagonal, where a term such as sin(a − b)/(a − b) fails.
    fine, coarse = (
        Grid(
            terms,
            features,
            {j: rule(features[j], counts[j] // k, reach, j * 0.618 % 1 - 0.4) for j in features},
        )
        for k, reach in ((1, latent.REACH), (2, 6.5))
    )
    apart = np.abs(fine.variances - coarse.variances)
    for k, term in enumerate(terms):
        if apart[k] > _UNSETTLED * fine.variances[k] and not math.isclose(
            fine.peaks[k], coarse.peaks[k], rel_tol=0.09
        ):
            raise not_convergent(term.name)
    exact = np.array([feature.variance for feature in features.values()])
    doubt = 2 * abs(fine.added - coarse.added) + np.abs(fine.variances[len(terms) :] - exact).sum()
    if not all(feature.levels for feature in features.values()):
        shares = np.random.default_rng(0).random((len(features), _DRAWN // max(len(features), 4)))
        x = {
            j: feature.quantile(row)
            for (j, feature), row in zip(features.items(), shares, strict=True)
        }
        f = sum(part.evaluate(x) for part in fine.parts)
        error = (
            4 * np.std((f - np.mean(f)) ** 2 / (np.var(f) or 1)) * np.var(f) / math.sqrt(np.size(f))
        )
        if error < doubt or np.var(f) - exact.sum() > fine.added + doubt + error:
            fine.added, doubt = np.var(f) - exact.sum(), error
    if doubt + STEP * fine.variances.sum() > _DOUBT * (additive + fine.added):
        cause = "has a spike, or nearly cancels other terms, so that Var f does not converge"
        raise InputError(terms[apart[: len(terms)].argmax()].name, cause)
    return fine
